#include "binding.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/core/arithmetic.h"
#include "hone/core/cache_line.h"
#include "hone/core/fail.h"
#include "hone/core/wording.h"

namespace hone {
namespace {

constexpr int64_t max_arena_bytes = int64_t{1} << 60;

std::string shape_text(std::span<const int64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

void check_count_and_types(std::string_view role, const std::vector<Manifest::Port>& ports,
                           std::span<const TensorView> tensors) {
  if (tensors.size() != ports.size()) {
    fail("the model has {}, but was given {}", counted(std::ssize(ports), role), tensors.size());
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (tensors[i].type != ports[i].type) {
      fail("{} '{}' must have type {}, not {}", role, ports[i].name, ports[i].type,
           tensors[i].type);
    }
  }
}

void check_fixed_extents(const Manifest& manifest, const Manifest::Port& port,
                         std::span<const int64_t> shape) {
  const auto fits = [](const Formula& wanted, int64_t given) {
    return given >= 0 && (wanted.op != Formula::Op::Constant || wanted.value == given);
  };
  if (!std::ranges::equal(port.shape, shape, fits)) {
    fail("input '{}' must have shape {}, not {}", port.name, shape_text(manifest, port),
         shape_text(shape));
  }
}

}  // namespace

Binding::Binding(const Manifest& manifest)
    : manifest_(&manifest),
      symbols_(manifest.symbols.size()),
      sources_(manifest.symbols.size()),
      output_shapes_(manifest.outputs.size()),
      calls_(manifest.calls.size()) {}

void Binding::bind(std::span<const TensorView> inputs) {
  check_count_and_types("input", manifest_->inputs, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_fixed_extents(*manifest_, manifest_->inputs[i], inputs[i].shape);
  }
  read_symbols(inputs);
  check_extents(inputs);
  if (!current_) evaluate_all();
  current_ = true;
}

void Binding::read_symbols(std::span<const TensorView> inputs) {
  std::ranges::fill(sources_, nullptr);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Manifest::Port& port = manifest_->inputs[i];
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      if (port.shape[axis].op != Formula::Op::Symbol) continue;
      const int64_t position = port.shape[axis].value;
      const Manifest::Symbol& symbol = manifest_->symbols[position];
      const int64_t given = inputs[i].shape[axis];
      if (given < symbol.min || given > symbol.max) {
        fail("input '{}' has {} = {}, outside the range {}..{} that the model was compiled for",
             port.name, symbol.name, given, symbol.min, symbol.max);
      }
      if (sources_[position] != nullptr && given != symbols_[position]) {
        fail("input '{}' has {} = {}, but input '{}' has {} = {}", port.name, symbol.name, given,
             sources_[position]->name, symbol.name, symbols_[position]);
      }
      current_ = current_ && given == symbols_[position];
      symbols_[position] = given;
      sources_[position] = &port;
    }
  }
}

void Binding::check_extents(std::span<const TensorView> inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Manifest::Port& port = manifest_->inputs[i];
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      if (const int64_t extent = port.shape[axis].evaluate(symbols_);
          extent != inputs[i].shape[axis]) {
        fail("input '{}' has shape {}, but the other extents make its axis {} have {}", port.name,
             shape_text(inputs[i].shape), axis, extent);
      }
    }
  }
}

void Binding::evaluate_all() {
  for (const auto& [left, right, message] : manifest_->conditions) {
    const int64_t a = left.evaluate(symbols_);
    const int64_t b = right.evaluate(symbols_);
    if (a != b) fail("{} ({} is not {})", message, a, b);
  }
  for (size_t i = 0; i < output_shapes_.size(); ++i) {
    evaluate(manifest_->outputs[i].shape, output_shapes_[i]);
    if (std::ranges::any_of(output_shapes_[i], [](int64_t extent) { return extent < 0; })) {
      fail("the inputs are too small: output '{}' would have shape {}", manifest_->outputs[i].name,
           shape_text(output_shapes_[i]));
    }
  }

  slot_offsets_.clear();
  arena_bytes_ = 0;
  for (const Formula& slot : manifest_->arena_slots) {
    const int64_t bytes = slot.evaluate(symbols_);
    if (bytes < 0 || bytes > max_arena_bytes - arena_bytes_) {
      fail("these shapes give an intermediate tensor the impossible size of {} bytes", bytes);
    }
    slot_offsets_.push_back(arena_bytes_);
    arena_bytes_ += round_up(bytes, cache_line_bytes);
  }

  for (size_t i = 0; i < calls_.size(); ++i) {
    evaluate(manifest_->calls[i].symbols, calls_[i].symbols);
    calls_[i].offsets.clear();
    for (const auto& [space, index, offset, by_value] : manifest_->calls[i].arguments) {
      const int64_t base = space == Manifest::Space::Arena ? slot_offsets_[index] : 0;
      calls_[i].offsets.push_back(base + offset.evaluate(symbols_));
    }
  }
}

void Binding::evaluate(const std::vector<Formula>& formulas, std::vector<int64_t>& values) const {
  values.clear();
  for (const Formula& formula : formulas) values.push_back(formula.evaluate(symbols_));
}

void Binding::check_outputs(std::span<const TensorView> outputs) const {
  check_count_and_types("output", manifest_->outputs, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!std::ranges::equal(outputs[i].shape, output_shapes_[i])) {
      fail("output '{}' must have shape {}, not {}", manifest_->outputs[i].name,
           shape_text(output_shapes_[i]), shape_text(outputs[i].shape));
    }
  }
}

}  // namespace hone
