#include "executor.h"

#include <chrono>
#include <new>

#include "hone/core/fail.h"
#include "hone/runtime/pooled_host.h"

namespace hone {
namespace {

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const Model::State& model, int threads) : model_(model), host_(threads) {
    bases_.weights = model.weights.data();
  }

  void run(const RunRequest& inference) override {
    using Clock = std::chrono::steady_clock;
    bases_.point_at(inference);
    bases_.arena = grow_arena(arena_, inference.binding);
    const bool profiled = !inference.call_seconds.empty();
    for (size_t i = 0; i < model_.kernels.size(); ++i) {
      const Clock::time_point start = profiled ? Clock::now() : Clock::time_point();
      run_call(i, inference);
      if (profiled)
        inference.call_seconds[i] = std::chrono::duration<double>(Clock::now() - start).count();
    }
  }

 private:
  void run_call(size_t position, const RunRequest& inference) {
    const Manifest::Call& call = model_.manifest.calls[position];
    const Binding::Call& bound = inference.binding.calls()[position];
    buffers_.clear();
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      buffers_.push_back(bases_.address_of(call.arguments[i], bound.offsets[i]));
    }
    const KernelStatus status =
        model_.kernels[position](buffers_.data(), bound.symbols.data(), &host_);
    if (status != KernelStatus::Done)
      fail("the kernel for {} {}", call.label, host_.explain(status));
    if (inference.observer) inference.observer({position, buffers_, bound.symbols});
  }

  const Model::State& model_;
  PooledHost host_;
  Pages arena_;
  Bases bases_;
  std::vector<void*> buffers_;
};

}  // namespace

void Bases::point_at(const RunRequest& inference) {
  inputs.clear();
  outputs.clear();
  for (const TensorView& input : inference.inputs) inputs.push_back(input.data);
  for (const TensorView& output : inference.outputs) outputs.push_back(output.data);
}

void* Bases::address_of(const Manifest::Argument& argument, int64_t offset) const {
  void* base = nullptr;
  switch (argument.space) {
    case Manifest::Space::Input: base = inputs[argument.index]; break;
    case Manifest::Space::Output: base = outputs[argument.index]; break;
    case Manifest::Space::Weights: base = weights; break;
    case Manifest::Space::Arena: base = arena; break;
    case Manifest::Space::None: break;
  }
  return base == nullptr ? nullptr : static_cast<std::byte*>(base) + offset;
}

void* grow_arena(Pages& pages, const Binding& binding) {
  if (pages.data() != nullptr && pages.size() >= binding.arena_bytes()) return pages.data();
  pages = {};
  try {
    pages = Pages::allocate(binding.arena_bytes());
  } catch (const std::bad_alloc&) {
    fail("cannot allocate {} bytes for intermediate tensors", binding.arena_bytes());
  }
  return pages.data();
}

std::unique_ptr<Executor> make_cpu_executor(const Model::State& model, int threads) {
  return std::make_unique<CpuExecutor>(model, threads);
}

}  // namespace hone
