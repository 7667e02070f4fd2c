#include <algorithm>

#include "executor.h"
#include "hone/core/fail.h"
#include "hone/core/host.h"
#include "hone/core/scalar.h"

namespace hone {
namespace {

using Tensors = std::span<const TensorView>;

void check_data(std::string_view role, const Manifest::Port& port, const TensorView& tensor) {
  if (byte_size(tensor.type, tensor.shape) == 0) return;
  if (tensor.data == nullptr) fail("{} '{}' has no data", role, port.name);
  if (reinterpret_cast<uintptr_t>(tensor.data) % size_of(tensor.type) != 0) {
    fail("{} '{}' is not aligned to its elements", role, port.name);
  }
}

bool overlap(const TensorView& a, const TensorView& b) {
  const auto begin = [](const TensorView& t) { return reinterpret_cast<uintptr_t>(t.data); };
  const auto end = [&](const TensorView& t) {
    const int64_t bytes = byte_size(t.type, t.shape);
    if (!t.gaps) return begin(t) + bytes;
    const int64_t row = size_of(t.type, t.gaps->row);
    return begin(t) + (bytes / row - 1) * size_of(t.type, t.gaps->pitch) + row;
  };
  return std::max(begin(a), begin(b)) < std::min(end(a), end(b));
}

void check_output_memory(const Manifest::Port& port, const TensorView& output, Tensors inputs,
                         Tensors earlier_outputs) {
  check_data("output", port, output);
  const auto overlaps = [&](const TensorView& other) { return overlap(output, other); };
  if (std::ranges::any_of(inputs, overlaps) || std::ranges::any_of(earlier_outputs, overlaps)) {
    fail("output '{}' overlaps an input or another output", port.name);
  }
}

}  // namespace

struct Context::State {
  State(std::shared_ptr<const Model::State> loaded, int threads)
      : model(std::move(loaded)),
        binding(*model),
        threads(model->gpu ? 1 : threads),
        executor(*model,
                 model->gpu ? make_gpu_machine(*model) : make_cpu_machine(*model, threads)) {}

  void bind(Tensors inputs) {
    binding.bind(inputs);
    for (size_t i = 0; i < binding.inputs().size(); ++i) {
      check_data("input", binding.port(i), binding.inputs()[i]);
    }
  }

  void require_cuda(std::string_view what) const {
    if (model->device.kind != DeviceKind::Cuda)
      fail("{} only for CUDA, and the model is for {}", what, model->manifest.target.name);
  }

  void run(const OutputAllocator& allocate, std::span<double> call_seconds) {
    ensure(call_seconds.empty() || call_seconds.size() == model->manifest.calls.size(),
           "a profile has one time for each call");
    executor.run(binding, allocate, call_seconds);
  }

  std::shared_ptr<const Model::State> model;
  Binding binding;
  int threads;
  Executor executor;
};

TensorView view_of(const Array& array) {
  return {array.type, array.shape, const_cast<std::byte*>(array.bytes.data())};
}

std::vector<TensorView> views_of(std::span<const Array> arrays) {
  std::vector<TensorView> views(arrays.size());
  std::ranges::transform(arrays, views.begin(), [](const Array& array) { return view_of(array); });
  return views;
}

Context::Context(const Model& model, int threads) {
  if (threads == 0) threads = std::min(model.manifest().target.threads, available_cores());
  state_ = std::make_unique<State>(model.state_, threads);
}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

int Context::threads() const { return state_->threads; }

void Context::observe(std::function<void(const FinishedCall&)> observer) {
  state_->executor.observer = std::move(observer);
}

void Context::watch(std::function<void()> watcher) {
  state_->executor.watcher = std::move(watcher);
}

void Context::interrupt() { state_->executor.is_interrupted = true; }

void Context::replace_default(size_t index, const std::optional<TensorView>& value) {
  state_->binding.replace_default(index, value);
}

std::vector<int64_t> Context::output_shape(Tensors inputs, size_t output) {
  state_->binding.bind(inputs);
  return state_->binding.output_shape(output);
}

void Context::run(Tensors inputs, const OutputAllocator& allocate, std::span<double> call_seconds) {
  state_->bind(inputs);
  state_->run(allocate, call_seconds);
}

void Context::run(Tensors inputs, Tensors outputs, std::span<double> call_seconds) {
  const Manifest& manifest = state_->model->manifest;
  state_->bind(inputs);
  check_count_and_types("output", manifest.outputs, outputs);
  const auto given = [&](size_t i, std::span<const int64_t> shape) {
    if (!std::ranges::equal(outputs[i].shape, shape)) {
      fail("output '{}' must have shape {}, not {}", manifest.outputs[i].name, shape_text(shape),
           shape_text(outputs[i].shape));
    }
    check_output_memory(manifest.outputs[i], outputs[i], state_->binding.inputs(),
                        outputs.first(i));
    return Location(outputs[i].data, outputs[i].on_device);
  };

  state_->run(std::ref(given), call_seconds);
}

void Context::run_into(Tensors inputs, std::vector<Array>& outputs,
                       std::span<double> call_seconds) {
  const std::vector<Manifest::Port>& ports = state_->model->manifest.outputs;
  outputs.resize(ports.size());
  const auto resized = [&](size_t i, std::span<const int64_t> shape) -> void* {
    Array& output = outputs[i];
    output.type = ports[i].type;
    output.shape.assign(shape.begin(), shape.end());
    output.bytes.resize(byte_size(output.type, shape));
    return output.bytes.data();
  };
  run(inputs, std::ref(resized), call_seconds);
}

std::vector<OwnedTensor> Context::run_owned(Tensors inputs, bool on_device) {
  if (on_device) state_->require_cuda("outputs stay on the device");
  state_->bind(inputs);
  return state_->executor.run_owned(state_->binding, on_device);
}

void Context::use_stream(void* stream) {
  if (stream != nullptr) state_->require_cuda("a stream is");
  state_->executor.stream = stream;
}

Lender Context::lender() const {
  state_->require_cuda("a stream is");
  return state_->executor.queue().lender();
}

std::vector<Array> Context::run(std::span<const Array> inputs) {
  for (const Array& input : inputs) {
    const int64_t bytes = byte_size(input.type, input.shape);
    if (bytes != std::ssize(input.bytes)) {
      fail("input {} has {} bytes, but its type and shape take {}", &input - inputs.data(),
           input.bytes.size(), bytes);
    }
  }
  std::vector<Array> outputs;
  run_into(views_of(inputs), outputs);
  return outputs;
}

}  // namespace hone
