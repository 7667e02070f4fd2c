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
  const auto end = [&](const TensorView& t) { return begin(t) + byte_size(t.type, t.shape); };
  return std::max(begin(a), begin(b)) < std::min(end(a), end(b));
}

void check_memory(const Manifest& manifest, Tensors inputs, Tensors outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) check_data("input", manifest.inputs[i], inputs[i]);
  for (size_t i = 0; i < outputs.size(); ++i) {
    check_data("output", manifest.outputs[i], outputs[i]);
    const auto overlaps = [&](const TensorView& other) { return overlap(outputs[i], other); };
    if (std::ranges::any_of(inputs, overlaps) || std::ranges::any_of(outputs.first(i), overlaps)) {
      fail("output '{}' overlaps an input or another output", manifest.outputs[i].name);
    }
  }
}

}  // namespace

struct Context::State {
  State(std::shared_ptr<const Model::State> loaded, int threads)
      : model(std::move(loaded)),
        binding(model->manifest),
        threads(model->gpu ? 1 : threads),
        executor(model->gpu ? make_gpu_executor(*model) : make_cpu_executor(*model, threads)) {}

  std::shared_ptr<const Model::State> model;
  Binding binding;
  int threads;
  std::unique_ptr<Executor> executor;
  std::function<void(const FinishedCall&)> observer;
};

TensorView view_of(const Array& array) {
  return {array.type, array.shape, const_cast<std::byte*>(array.bytes.data())};
}

std::vector<TensorView> views_of(std::span<const Array> arrays) {
  std::vector<TensorView> views(arrays.size());
  std::ranges::transform(arrays, views.begin(), view_of);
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
  state_->observer = std::move(observer);
}

const std::vector<std::vector<int64_t>>& Context::output_shapes(Tensors inputs) {
  state_->binding.bind(inputs);
  return state_->binding.output_shapes();
}

void Context::run(Tensors inputs, Tensors outputs, std::span<double> call_seconds) {
  const Manifest& manifest = state_->model->manifest;
  ensure(call_seconds.empty() || call_seconds.size() == manifest.calls.size(),
         "a profile has one time for each call");
  state_->binding.bind(inputs);
  state_->binding.check_outputs(outputs);
  check_memory(manifest, inputs, outputs);
  state_->executor->run({state_->binding, inputs, outputs, call_seconds, state_->observer});
}

std::vector<Array> Context::run(std::span<const Array> inputs) {
  for (const Array& input : inputs) {
    const int64_t bytes = byte_size(input.type, input.shape);
    if (bytes != std::ssize(input.bytes)) {
      fail("input {} has {} bytes, but its type and shape take {}", &input - inputs.data(),
           input.bytes.size(), bytes);
    }
  }
  const std::vector<TensorView> input_views = views_of(inputs);
  std::vector<Array> outputs;
  for (const std::vector<int64_t>& shape : output_shapes(input_views)) {
    outputs.push_back(Array::zeros(state_->model->manifest.outputs[outputs.size()].type, shape));
  }
  run(input_views, views_of(outputs));
  return outputs;
}

}  // namespace hone
