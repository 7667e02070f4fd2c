#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "hone/array.h"
#include "hone/runtime/device.h"
#include "hone/runtime/manifest.h"

namespace hone {

/// A compiled library and its weights. It is immutable; copies share one loaded model.
class Model {
 public:
  /// Throws Error if the file is not a compiled model, if this machine cannot run it, or if its
  /// weights are missing or not its own. `device` counts the GPUs of its target's kind.
  explicit Model(const std::filesystem::path& library, int device = 0);

  [[nodiscard]] const Manifest& manifest() const;
  [[nodiscard]] DeviceChoice device() const;

  struct State;

 private:
  friend class Context;
  std::shared_ptr<const State> state_;
};

/// A row-major tensor lies in rows of so many elements, whose starts are `pitch` elements apart.
struct Gaps {
  int64_t row = 0;
  int64_t pitch = 0;
};

/// Somebody else's row-major tensor. Only an input may have gaps.
struct TensorView {
  DType type = DType::F32;
  std::span<const int64_t> shape;
  void* data = nullptr;
  std::optional<Gaps> gaps;
  /// Whether it lies in the memory of the model's CUDA device.
  bool on_device = false;
};

/// An address of the host, or of the model's CUDA device.
struct Location {
  Location(void* start, bool is_on_device = false)  // NOLINT(*-explicit-*)
      : data(static_cast<std::byte*>(start)), on_device(is_on_device) {}

  std::byte* data;
  bool on_device;
};

/// An output in memory that the runtime found, aligned to a cache line.
struct OwnedTensor {
  DType type = DType::F32;
  std::vector<int64_t> shape;
  std::shared_ptr<std::byte> memory;
  /// In elements.
  std::vector<int64_t> strides;
  /// If so, it shares memory with its shorter and longer versions, and must not be written.
  bool is_cache = false;
  bool on_device = false;
};

/// A view of `array`, which is written only if it is given as an output.
TensorView view_of(const Array& array);
std::vector<TensorView> views_of(std::span<const Array> arrays);

/// One of the manifest's calls, just done, with what its kernel was given.
struct FinishedCall {
  size_t position = 0;
  std::span<void* const> buffers;
  std::span<const int64_t> symbols;
};

/// Gives the memory for an output, once a run knows its shape. It is asked again if the run starts
/// again with another variant of the model, and the earlier memory is then not needed.
using OutputAllocator = std::function<Location(size_t output, std::span<const int64_t> shape)>;

/// The memory and threads with which one caller at a time runs a model, which it keeps loaded.
/// Tensors come in the manifest's order; one that does not fit is an Error that names it.
class Context {
 public:
  /// With 0 threads, takes the smaller of the model's count and the cores available.
  explicit Context(const Model& model, int threads = 0);
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  [[nodiscard]] int threads() const;

  /// Later runs take `value`, whose data must last, for one of the manifest's `defaults`. With
  /// none, they take the model's own again.
  void replace_default(size_t index, const std::optional<TensorView>& value);

  /// Reads only the inputs' types and shapes, and throws Error if those do not decide it.
  std::vector<int64_t> output_shape(std::span<const TensorView> inputs, size_t output);

  /// One inference. It allocates only when larger shapes need more memory. `call_seconds` is
  /// empty, or receives the time that the run spent in each of the manifest's calls.
  void run(std::span<const TensorView> inputs, const OutputAllocator& allocate,
           std::span<double> call_seconds = {});
  /// The same, into tensors that must have the right shapes.
  void run(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
           std::span<double> call_seconds = {});
  /// The same, into arrays that are made to fit.
  void run_into(std::span<const TensorView> inputs, std::vector<Array>& outputs,
                std::span<double> call_seconds = {});
  std::vector<Array> run(std::span<const Array> inputs);
  /// The same, into new tensors. A cache that comes back as an input grows where it lies, unless it
  /// has grown already.
  std::vector<OwnedTensor> run_owned(std::span<const TensorView> inputs, bool on_device = false);

  /// Queues later runs on a CUDA stream of the caller's, and waits for one only if the host needs
  /// something of it. With null, they take the context's own again, and each is waited for.
  void use_stream(void* stream);
  /// For the outputs of the last run on a CUDA device. It may outlive the context.
  [[nodiscard]] Lender lender() const;

  /// Shows `observer` each call of every later inference, before the next call can overwrite it.
  void observe(std::function<void(const FinishedCall&)> observer);
  /// Calls `watcher` before each kernel and each iteration of a loop. It may throw to end the run.
  void watch(std::function<void()> watcher);
  /// Makes the run that is under way throw `Interrupted`. Any thread or signal handler may call it.
  void interrupt();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
