#include "executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>

#include "hone/core/arithmetic.h"
#include "hone/core/cache_line.h"
#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/core/scalar.h"

namespace hone {
namespace {

using program::Place;
using program::Space;

constexpr int64_t max_bytes = int64_t{1} << 50;

std::span<std::byte> bytes_of(const TensorView& tensor) {
  return {static_cast<std::byte*>(tensor.data),
          static_cast<size_t>(byte_size(tensor.type, tensor.shape))};
}

}  // namespace

Executor::Executor(const Model::State& model, std::unique_ptr<Machine> machine)
    : model_(model),
      machine_(std::move(machine)),
      outputs_(model.manifest.outputs.size()),
      slots_(model.manifest.program.slots) {}

void Executor::run(Binding& binding, const OutputAllocator& allocate,
                   std::span<double> call_seconds) try {
  binding_ = &binding;
  allocate_ = &allocate;
  call_seconds_ = call_seconds;
  std::ranges::fill(call_seconds, 0);
  is_interrupted = false;
  host_operations_.start_run();
  machine_->run([this] {
    const Manifest& manifest = model_.manifest;
    inputs_.clear();
    for (const TensorView& input : binding_->inputs()) {
      const size_t i = inputs_.size();
      inputs_.push_back(binding_->keeps_default(i)
                            ? machine_->weights() +
                                  manifest.defaults[i - manifest.inputs.size()].offset
                            : machine_->input(i, bytes_of(input)));
    }
    program::run(manifest.program, binding_->symbols(), binding_->names(), *this);
  });
} catch (const std::bad_alloc&) {
  fail("there is not enough memory for these inputs");
}

void Executor::iterate() {
  if (is_interrupted) throw Interrupted();
  if (watcher) watcher();
}

void Executor::call(int64_t position) {
  iterate();
  const Manifest::Call& call = model_.manifest.calls[position];
  buffers_.clear();
  for (const auto& [space, index, offset, by_value] : call.arguments) {
    const int64_t bytes = offset.evaluate(binding_->symbols());
    std::byte* base = by_value > 0 ? host_address_of({space, index}, 0, bytes + by_value)
                                   : address_of({space, index});
    buffers_.push_back(base == nullptr ? nullptr : base + bytes);
  }
  evaluate(call.symbols);
  const KernelCall bound{static_cast<size_t>(position), buffers_, numbers_};
  if (call_seconds_.empty()) {
    machine_->call(bound);
  } else {
    call_seconds_[position] += machine_->time(bound);
  }
  if (observer) show_to_observer(position);
}

void Executor::show_to_observer(int64_t position) {
  buffers_.clear();
  for (const auto& [space, index, offset, by_value] : model_.manifest.calls[position].arguments) {
    buffers_.push_back(
        host_address_of({space, index}, offset.evaluate(binding_->symbols()), max_bytes));
  }
  observer({static_cast<size_t>(position), buffers_, numbers_});
}

int64_t Executor::read(const program::Read& step) {
  const std::byte* elements = host_address_of(step.tensor, 0, size_of(step.type, step.element + 1));
  return std::get<int64_t>(read_element(elements, step.type, step.element));
}

void Executor::lay_out(const program::LayOut& step) {
  numbers_.clear();
  int64_t end = 0;
  for (const SizeFormula& slot : step.bytes) {
    numbers_.push_back(end);
    end = std::min(end + round_up(bytes_for(slot), cache_line_bytes), max_bytes);
  }
  std::byte* arena = reserve(step.arena, end, 0);
  for (size_t i = 0; i < numbers_.size(); ++i) slots_[step.first_slot + i] = arena + numbers_[i];
}

void Executor::deliver(const program::Deliver& step) {
  const Manifest::Port& port = model_.manifest.outputs[step.output];
  binding_->evaluate_shape(step, numbers_);
  try {
    const TensorView output{port.type, numbers_, (*allocate_)(step.output, numbers_)};
    outputs_[step.output] = machine_->output(step.output, bytes_of(output));
  } catch (const std::bad_alloc&) {
    fail("cannot allocate the output '{}', of shape [{}]", port.name,
         fmt::to_string(fmt::join(numbers_, ", ")));
  }
}

void Executor::copy(const program::Copy& step) {
  const int64_t kept = bytes_for(step.kept);
  const int64_t bytes = bytes_for(step.bytes);
  slots_[step.slot] = reserve(step.arena, kept + bytes, kept);
  machine_->copy(slots_[step.slot] + kept, address_of(step.from), bytes);
}

void Executor::compute(const program::Host& step) {
  std::vector<std::byte*> tensors;
  for (const auto& [place, type, bytes] : step.operands) {
    tensors.push_back(host_address_of(place, 0, bytes_for(bytes)));
  }
  for (const auto& [place, type, bytes] : step.results) {
    tensors.push_back(host_address_of(place, 0, 0));
  }
  evaluate(step.numbers);
  host_operations_.compute(step, tensors, numbers_);
  for (const auto& [place, type, bytes] : step.results) {
    if (bytes_for(bytes) > 0) machine_->publish(address_of(place), bytes_for(bytes));
  }
}

void Executor::evaluate(const std::vector<SizeFormula>& formulas) {
  numbers_.clear();
  for (const SizeFormula& formula : formulas) {
    numbers_.push_back(formula.evaluate(binding_->symbols()));
  }
}

int64_t Executor::bytes_for(const SizeFormula& formula) const {
  const int64_t bytes = formula.evaluate(binding_->symbols());
  if (bytes < 0 || bytes > max_bytes) {
    fail("these inputs give an intermediate tensor the impossible size of {} bytes", bytes);
  }
  return bytes;
}

std::byte* Executor::reserve(int64_t arena, int64_t bytes, int64_t kept) try {
  return machine_->arena(arena, bytes, kept);
} catch (const std::bad_alloc&) {
  fail("cannot allocate {} bytes for intermediate tensors", bytes);
}

std::byte* Executor::address_of(const Place& place) const {
  switch (place.space) {
    case Space::Input: return inputs_[place.index];
    case Space::Output: return outputs_[place.index];
    case Space::Weights: return machine_->weights();
    case Space::Arena: return slots_[place.index];
    case Space::None: break;
  }
  return nullptr;
}

std::byte* Executor::host_address_of(const Place& place, int64_t offset, int64_t bytes) {
  switch (place.space) {
    case Space::Input:
      return static_cast<std::byte*>(binding_->inputs()[place.index].data) + offset;
    case Space::Weights: return model_.weights.data() + offset;
    case Space::None: return nullptr;
    default: return machine_->on_host(address_of(place) + offset, bytes);
  }
}

}  // namespace hone
