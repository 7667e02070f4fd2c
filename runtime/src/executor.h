#pragma once
#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "binding.h"
#include "hone/runtime/host_operations.h"
#include "machine.h"

namespace hone {

/// Runs a model's program on a machine, and keeps track of where each tensor lies.
class Executor final : program::Effects {
 public:
  Executor(const Model::State& model, std::unique_ptr<Machine> machine);

  /// One inference, on the inputs of `binding`. See `Context::run`.
  void run(Binding& binding, const OutputAllocator& allocate, std::span<double> call_seconds);

  std::vector<OwnedTensor> run_owned(Binding& binding, bool on_device);

  /// Only for a GPU.
  [[nodiscard]] const Device& queue() const { return *machine_->queue(); }

  void* stream = nullptr;
  std::function<void(const FinishedCall&)> observer;
  std::function<void()> watcher;
  std::atomic<bool> is_interrupted = false;

 private:
  void run(Binding& binding, std::span<double> call_seconds);

  void start() override;
  void iterate() override;
  void agree(const program::Agree& step) override { binding_->check(step); }
  void call(int64_t position) override;
  int64_t read(const program::Read& step) override;
  void lay_out(const program::LayOut& step) override;
  void deliver(const program::Deliver& step) override;
  void copy(const program::Copy& step) override;
  void compute(const program::Host& step) override;

  void show_to_observer(int64_t position);
  void evaluate(const std::vector<SizeFormula>& formulas);
  [[nodiscard]] int64_t bytes_for(const SizeFormula& formula) const;
  std::byte* reserve(int64_t arena, int64_t bytes, int64_t kept);
  Location find_memory(const program::Deliver& step, DType type);
  CacheOutput find_cache(const program::Deliver& step, DType type);
  /// An input with gaps is copied, once something needs it without them.
  const TensorView& without_gaps(size_t input);
  std::byte* address_of_input(size_t index);
  std::byte* address_of(const program::Place& place);
  std::byte* host_address_of(const program::Place& place, int64_t offset, int64_t bytes);

  const Model::State& model_;
  std::unique_ptr<Machine> machine_;
  HostOperations host_operations_;
  /// The machine's addresses. An input has none until it is first needed.
  std::vector<std::byte*> inputs_, outputs_, slots_;

  // Those of the current run.
  Binding* binding_ = nullptr;
  std::vector<TensorView> given_;
  std::vector<std::shared_ptr<std::byte>> dense_copies_;
  const OutputAllocator* allocate_ = nullptr;  // with none, the outputs go to `owned_`
  std::vector<OwnedTensor> owned_;
  CallerMemory owned_memory_;
  std::span<double> call_seconds_;

  // Those of the current step.
  std::vector<void*> buffers_;
  std::vector<int64_t> numbers_;
};

}  // namespace hone
