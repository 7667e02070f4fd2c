#include <algorithm>
#include <chrono>
#include <new>

#include "binding.h"
#include "hone/core/error.h"
#include "hone/runtime/pooled_host.h"
#include "model_state.h"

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
      : model(std::move(loaded)), binding(model->manifest), host(threads) {}

  void grow_arena() {
    if (arena.data() != nullptr && arena.size() >= binding.arena_bytes()) return;
    arena = {};
    try {
      arena = Pages::allocate(binding.arena_bytes());
    } catch (const std::bad_alloc&) {
      fail("cannot allocate {} bytes for intermediate tensors", binding.arena_bytes());
    }
  }

  [[nodiscard]] void* base_of(const Manifest::Argument& argument, Tensors inputs,
                              Tensors outputs) const {
    switch (argument.space) {
      case Manifest::Space::Input: return inputs[argument.index].data;
      case Manifest::Space::Output: return outputs[argument.index].data;
      case Manifest::Space::Weights: return model->weights.data();
      case Manifest::Space::Arena: return arena.data();
      case Manifest::Space::None: break;
    }
    return nullptr;
  }

  void run_call(size_t position, Tensors inputs, Tensors outputs) {
    const Manifest::Call& call = model->manifest.calls[position];
    const Binding::Call& bound = binding.calls()[position];
    buffers.clear();
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      auto* base = static_cast<std::byte*>(base_of(call.arguments[i], inputs, outputs));
      buffers.push_back(base == nullptr ? nullptr : base + bound.offsets[i]);
    }
    const KernelStatus status =
        model->kernels[position](buffers.data(), bound.symbols.data(), &host);
    if (status != KernelStatus::Done) fail("the kernel for {} {}", call.label, describe(status));
    if (observer) observer({position, buffers, bound.symbols});
  }

  std::shared_ptr<const Model::State> model;
  Binding binding;
  PooledHost host;
  Pages arena;
  std::vector<void*> buffers;
  std::function<void(const FinishedCall&)> observer;
};

TensorView view_of(const Array& array) {
  return {array.type, array.shape, const_cast<std::byte*>(array.bytes.data())};
}

Context::Context(const Model& model, int threads) {
  if (threads == 0) threads = std::min(model.manifest().target.threads, available_cores());
  state_ = std::make_unique<State>(model.state_, threads);
}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

int Context::threads() const { return state_->host.threads(); }

void Context::observe(std::function<void(const FinishedCall&)> observer) {
  state_->observer = std::move(observer);
}

const std::vector<std::vector<int64_t>>& Context::output_shapes(Tensors inputs) {
  state_->binding.bind(inputs);
  return state_->binding.output_shapes();
}

void Context::run(Tensors inputs, Tensors outputs, std::span<double> call_seconds) {
  using Clock = std::chrono::steady_clock;
  const Manifest& manifest = state_->model->manifest;
  const bool profiled = !call_seconds.empty();
  ensure(!profiled || call_seconds.size() == manifest.calls.size(),
         "a profile has one time for each call");
  state_->binding.bind(inputs);
  state_->binding.check_outputs(outputs);
  check_memory(manifest, inputs, outputs);
  state_->grow_arena();

  for (size_t i = 0; i < manifest.calls.size(); ++i) {
    const Clock::time_point start = profiled ? Clock::now() : Clock::time_point();
    state_->run_call(i, inputs, outputs);
    if (profiled) call_seconds[i] = std::chrono::duration<double>(Clock::now() - start).count();
  }
}

std::vector<Array> Context::run(std::span<const Array> inputs) {
  const auto views_of = [](std::span<const Array> arrays) {
    std::vector<TensorView> views(arrays.size());
    std::ranges::transform(arrays, views.begin(), view_of);
    return views;
  };
  const std::vector<TensorView> input_views = views_of(inputs);
  std::vector<Array> outputs;
  for (const std::vector<int64_t>& shape : output_shapes(input_views)) {
    outputs.push_back(Array::zeros(state_->model->manifest.outputs[outputs.size()].type, shape));
  }
  run(input_views, views_of(outputs));
  return outputs;
}

}  // namespace hone
