#include "executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>

#include "caches.h"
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

Location location_of(const TensorView& tensor) { return {tensor.data, tensor.on_device}; }

}  // namespace

Executor::Executor(const Model::State& model, std::unique_ptr<Machine> machine)
    : model_(model),
      machine_(std::move(machine)),
      outputs_(model.manifest.outputs.size()),
      slots_(model.manifest.program.slots) {}

void Executor::run(Binding& binding, const OutputAllocator& allocate,
                   std::span<double> call_seconds) {
  allocate_ = &allocate;
  run(binding, call_seconds);
}

std::vector<OwnedTensor> Executor::run_owned(Binding& binding, bool on_device) try {
  allocate_ = nullptr;
  owned_memory_ = {machine_->queue(), on_device};
  owned_.assign(outputs_.size(), {});
  run(binding, {});
  return std::move(owned_);
} catch (...) {
  owned_.clear();
  throw;
}

void Executor::run(Binding& binding, std::span<double> call_seconds) try {
  // These are freed on the caller's stream, which need not outlast the run.
  const auto let_go = [](Executor* self) { self->dense_copies_.clear(); };
  const std::unique_ptr<Executor, decltype(let_go)> under_way(this, let_go);
  binding_ = &binding;
  given_ = binding.inputs();
  call_seconds_ = call_seconds;
  std::ranges::fill(call_seconds, 0);
  is_interrupted = false;
  host_operations_.start_run();
  const Manifest& manifest = model_.manifest;
  inputs_.assign(given_.size(), nullptr);
  for (size_t i = manifest.inputs.size(); i < given_.size(); ++i) {
    if (binding.keeps_default(i))
      inputs_[i] = machine_->weights() + manifest.defaults[i - manifest.inputs.size()].offset;
  }
  machine_->run(stream, [this] {
    program::run(model_.manifest.program, binding_->symbols(), binding_->names(), *this);
  });
} catch (const std::bad_alloc&) {
  fail("there is not enough memory for these inputs");
}

void Executor::start() {
  host_operations_.restart_run();
  machine_->restart();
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
    outputs_[step.output] = step.growth
                                ? machine_->cache(step.output, find_cache(step, port.type))
                                : machine_->output(step.output, find_memory(step, port.type),
                                                   byte_size(port.type, numbers_));
  } catch (const std::bad_alloc&) {
    fail("cannot allocate the output '{}', of shape [{}]", port.name,
         fmt::to_string(fmt::join(numbers_, ", ")));
  }
}

Location Executor::find_memory(const program::Deliver& step, DType type) {
  if (allocate_ != nullptr) return (*allocate_)(step.output, numbers_);
  const OwnedTensor& output =
      owned_[step.output] = {type,
                             numbers_,
                             owned_memory_.allocate(byte_size(type, numbers_)),
                             strides_of(numbers_),
                             false,
                             owned_memory_.on_device};
  return {output.memory.get(), output.on_device};
}

CacheOutput Executor::find_cache(const program::Deliver& step, DType type) {
  const auto& [input, axis, kept, end, spare] = *step.growth;
  if (!has_rows_from(given_[input], axis)) without_gaps(input);
  const TensorView& past = given_[input];
  const int64_t length = numbers_[axis];
  const Stretch written{kept.evaluate(binding_->symbols()), end.evaluate(binding_->symbols())};
  const int64_t position_bytes = byte_size(type, std::span(numbers_).subspan(axis + 1));
  const auto described = [&](Location memory, int64_t room) {
    binding_->symbols()[spare] = room - length;
    return CacheOutput{memory,
                       location_of(past),
                       rows_of_cache(past, axis, room),
                       {written.begin * position_bytes, written.end * position_bytes},
                       length * position_bytes};
  };
  if (allocate_ != nullptr) {
    CacheOutput cache = described(find_memory(step, type), length);
    CallerMemory{machine_->queue(), cache.memory.on_device}.copy(cache.memory.data, cache.past,
                                                                 cache.rows);
    return cache;
  }
  auto [memory, room] = grow_cache(past, axis, length, written, owned_memory_);
  CacheOutput cache = described({memory.get(), owned_memory_.on_device}, room);
  cache.owner = memory;
  std::vector<int64_t> stored = numbers_;
  stored[axis] = room;
  owned_[step.output] = {
      type, numbers_, std::move(memory), strides_of(stored), true, owned_memory_.on_device};
  return cache;
}

const TensorView& Executor::without_gaps(size_t input) {
  TensorView& tensor = given_[input];
  if (!tensor.gaps) return tensor;
  const CallerMemory place{machine_->queue(), tensor.on_device};
  const Rows rows = rows_without_gaps(tensor);
  std::byte* dense = dense_copies_.emplace_back(place.allocate(rows.total())).get();
  place.copy(dense, location_of(tensor), rows);
  tensor.data = dense;
  tensor.gaps.reset();
  return tensor;
}

void Executor::copy(const program::Copy& step) {
  const int64_t kept = bytes_for(step.kept);
  const int64_t bytes = bytes_for(step.bytes);
  slots_[step.slot] = reserve(step.arena, kept + bytes, kept);
  machine_->copy(slots_[step.slot] + kept, address_of(step.from), bytes);
}

void Executor::compute(const program::Host& step) {
  std::vector<std::byte*> tensors;
  tensors.reserve(step.operands.size());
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

std::byte* Executor::address_of_input(size_t index) {
  if (inputs_[index] != nullptr) return inputs_[index];
  const TensorView& input = without_gaps(index);
  return inputs_[index] =
             machine_->input(index, location_of(input), byte_size(input.type, input.shape));
}

std::byte* Executor::address_of(const Place& place) {
  switch (place.space) {
    case Space::Input: return address_of_input(place.index);
    case Space::Output: return outputs_[place.index];
    case Space::Weights: return machine_->weights();
    case Space::Arena: return slots_[place.index];
    case Space::None: break;
  }
  return nullptr;
}

std::byte* Executor::host_address_of(const Place& place, int64_t offset, int64_t bytes) {
  if (place.space == Space::None) return nullptr;
  if (place.space == Space::Weights) return model_.weights.data() + offset;
  if (place.space == Space::Input && !given_[place.index].on_device)
    return static_cast<std::byte*>(without_gaps(place.index).data) + offset;
  return machine_->on_host(address_of(place) + offset, bytes);
}

}  // namespace hone
