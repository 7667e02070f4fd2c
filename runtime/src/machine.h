#pragma once
#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "caches.h"
#include "model_state.h"

namespace hone {

/// One of the manifest's calls, with the addresses and sizes of this run.
struct KernelCall {
  size_t position = 0;
  std::span<void* const> buffers;
  std::span<const int64_t> symbols;
};

/// An output that appends to an input. The caller's memory for it already starts with that input.
struct CacheOutput {
  Location memory, past;
  /// From the input to the output.
  Rows rows;
  /// The bytes of each row that the run may change, and how many it then has.
  Stretch written;
  int64_t filled = 0;
  /// Empty unless the runtime owns the memory, and so knows that nobody else writes to it.
  std::weak_ptr<std::byte> owner;
};

/// Where a context's tensors lie and its kernels run: the CPU, or a GPU. Its addresses may be added
/// to, but only those from `on_host` may be read through. Work may be queued until a result is
/// needed. What finds memory throws `std::bad_alloc`.
class Machine {
 public:
  virtual ~Machine() = default;

  /// Null for the CPU.
  virtual Device* queue() = 0;
  /// Does the work that `steps` asks for, and leaves the outputs with the caller. See
  /// `Context::use_stream`.
  virtual void run(void* stream, const std::function<void()>& steps) = 0;

  /// The run starts again, with other outputs, so work that still waits is dropped.
  virtual void restart() {}

  virtual std::byte* weights() = 0;
  /// The address for kernels of a tensor that the caller has at `memory`.
  virtual std::byte* input(size_t index, Location memory, int64_t bytes) = 0;
  virtual std::byte* output(size_t index, Location memory, int64_t bytes) = 0;
  virtual std::byte* cache(size_t index, const CacheOutput& cache) = 0;
  /// Makes room for `bytes` in an arena, whose first `kept` bytes stay as they are.
  virtual std::byte* arena(size_t index, int64_t bytes, int64_t kept) = 0;

  virtual void call(const KernelCall& call) = 0;
  /// Returns the seconds that it took.
  virtual double time(const KernelCall& call) = 0;
  virtual void copy(std::byte* to, const std::byte* from, int64_t bytes) = 0;

  /// Where the host can read `bytes` of any tensor but a weight, or as many as there are.
  virtual std::byte* on_host(std::byte* address, int64_t bytes) = 0;
  /// Passes on to kernels what the host wrote at `on_host(address, 0)`.
  virtual void publish(std::byte* address, int64_t bytes) = 0;
};

/// `model` must outlive either.
std::unique_ptr<Machine> make_cpu_machine(const Model::State& model, int threads);
std::unique_ptr<Machine> make_gpu_machine(const Model::State& model);

/// The room to make for `bytes`. What is appended to doubles, so that appending takes linear time.
inline int64_t room_for(int64_t bytes, int64_t kept) { return std::max(bytes, 2 * kept); }

}  // namespace hone
