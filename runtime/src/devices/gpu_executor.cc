#include <new>
#include <optional>
#include <utility>

#include "executor.h"
#include "hone/core/arithmetic.h"
#include "hone/core/fail.h"
#include "hone/core/scalar.h"
#include "hone/runtime/device_host.h"

namespace hone {
namespace {

std::span<std::byte> bytes_of(const TensorView& tensor) {
  return {static_cast<std::byte*>(tensor.data),
          static_cast<size_t>(byte_size(tensor.type, tensor.shape))};
}

std::byte* bytes_at(void* address) { return static_cast<std::byte*>(address); }

class GpuExecutor final : public Executor {
 public:
  explicit GpuExecutor(const Model::State& model) : model_(model), device_(*model.gpu->device) {
    const std::scoped_lock turn(model.gpu->turn);
    held_.emplace(device_, model.kernels.size());
    on_host_.weights = model.weights.data();
    on_device_.weights = model.gpu->weights.data();
  }
  ~GpuExecutor() override {
    const std::scoped_lock turn(model_.gpu->turn);
    held_.reset();
  }

  void run(const RunRequest& inference) override {
    const std::scoped_lock turn(model_.gpu->turn);
    on_host_.point_at(inference);
    lay_out(inference);
    for (size_t i = 0; i < inference.inputs.size(); ++i) {
      device_.upload(bytes_at(on_device_.inputs[i]), bytes_of(inference.inputs[i]));
    }
    if (inference.call_seconds.empty() && !inference.observer) {
      queue_all(inference);
    } else {
      run_one_by_one(inference);
    }
    download_outputs(inference);
    finish();
  }

 private:
  /// What must be given back to the device in the model's turn.
  struct Held {
    Held(Device& device, size_t calls) : host(device, calls), memory(device) {}
    DeviceHost host;
    DeviceMemory memory;
    /// What the last inference's launches depended on, and a way to repeat them.
    std::optional<std::string> circumstances;
    Device::Work replay;
  };

  /// The arena, the inputs and the outputs share one allocation.
  void lay_out(const RunRequest& inference) {
    const auto room_for = [](const TensorView& tensor) {
      return round_up(std::ssize(bytes_of(tensor)), cache_line_bytes);
    };
    int64_t bytes = inference.binding.arena_bytes();
    for (const TensorView& input : inference.inputs) bytes += room_for(input);
    for (const TensorView& output : inference.outputs) bytes += room_for(output);
    if (bytes > held_->memory.capacity()) held_->circumstances.reset();
    try {
      on_device_.arena = held_->memory.reserve(bytes);
    } catch (const std::bad_alloc&) {
      fail("cannot allocate {} bytes on the GPU", bytes);
    }
    std::byte* next = bytes_at(on_device_.arena) + inference.binding.arena_bytes();
    const auto place = [&](std::span<const TensorView> tensors, std::vector<void*>& bases) {
      bases.clear();
      for (const TensorView& tensor : tensors)
        bases.push_back(std::exchange(next, next + room_for(tensor)));
    };
    place(inference.inputs, on_device_.inputs);
    place(inference.outputs, on_device_.outputs);
  }

  /// The inputs' shapes, and the values that kernels take from them as arguments.
  [[nodiscard]] std::string circumstances_of(const RunRequest& inference) const {
    std::string text;
    const auto add = [&](std::span<const std::byte> bytes) {
      text.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    };
    for (const TensorView& input : inference.inputs) add(std::as_bytes(input.shape));
    for (size_t position = 0; position < model_.kernels.size(); ++position) {
      const std::vector<Manifest::Argument>& arguments = model_.manifest.calls[position].arguments;
      for (size_t i = 0; i < arguments.size(); ++i) {
        if (arguments[i].by_value == 0 || arguments[i].space != Manifest::Space::Input) continue;
        void* value =
            on_host_.address_of(arguments[i], inference.binding.calls()[position].offsets[i]);
        add({bytes_at(value), static_cast<size_t>(arguments[i].by_value)});
      }
    }
    return text;
  }

  /// The first inference at some sizes loads and allocates. The second is recorded, and any after
  /// it are replayed.
  void queue_all(const RunRequest& inference) {
    std::string now = circumstances_of(inference);
    if (std::exchange(held_->circumstances, std::nullopt) != now) {
      held_->replay = {};
      queue_calls(inference.binding);
    } else {
      if (!held_->replay)
        held_->replay =
            device_.record([this, &binding = inference.binding] { queue_calls(binding); });
      held_->replay();
    }
    held_->circumstances = std::move(now);
  }

  void queue_calls(const Binding& binding) {
    for (size_t i = 0; i < model_.kernels.size(); ++i) queue_call(i, binding);
  }

  void queue_call(size_t position, const Binding& binding) {
    held_->host.begin_call(position);
    const KernelStatus status =
        model_.kernels[position](buffers_of(position, binding, on_device_).data(),
                                 binding.calls()[position].symbols.data(), &held_->host);
    if (status != KernelStatus::Done) fail_in(position, status);
  }

  const std::vector<void*>& buffers_of(size_t position, const Binding& binding,
                                       const Bases& bases) {
    buffers_.clear();
    for (const Manifest::Argument& argument : model_.manifest.calls[position].arguments) {
      const int64_t offset = binding.calls()[position].offsets[buffers_.size()];
      buffers_.push_back((argument.by_value > 0 ? on_host_ : bases).address_of(argument, offset));
    }
    return buffers_;
  }

  void run_one_by_one(const RunRequest& inference) {
    held_->circumstances.reset();
    const Binding& binding = inference.binding;
    for (size_t i = 0; i < model_.kernels.size(); ++i) {
      const double seconds = device_.time([&] { queue_call(i, binding); });
      if (!inference.call_seconds.empty()) inference.call_seconds[i] = seconds;
      if (!inference.observer) continue;
      finish();
      on_host_.arena = grow_arena(observed_arena_, binding);
      device_.download({observed_arena_.data(), static_cast<size_t>(binding.arena_bytes())},
                       bytes_at(on_device_.arena));
      download_outputs(inference);
      inference.observer({i, buffers_of(i, binding, on_host_), binding.calls()[i].symbols});
    }
  }

  void download_outputs(const RunRequest& inference) {
    for (size_t i = 0; i < inference.outputs.size(); ++i) {
      device_.download(bytes_of(inference.outputs[i]), bytes_at(on_device_.outputs[i]));
    }
  }

  void finish() {
    if (const auto call = held_->host.finish()) fail_in(*call, KernelStatus::IndexOutOfRange);
  }

  [[noreturn]] void fail_in(size_t position, KernelStatus status) const {
    fail("the kernel for {} {}", model_.manifest.calls[position].label,
         held_->host.explain(status));
  }

  const Model::State& model_;
  Device& device_;
  std::optional<Held> held_;
  Bases on_host_, on_device_;
  Pages observed_arena_;
  std::vector<void*> buffers_;
};

}  // namespace

std::unique_ptr<Executor> make_gpu_executor(const Model::State& model) {
  return std::make_unique<GpuExecutor>(model);
}

}  // namespace hone
