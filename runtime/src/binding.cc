#include "binding.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "hone/core/fail.h"
#include "hone/core/wording.h"

namespace hone {
namespace {

void check_type(std::string_view role, const Manifest::Port& port, DType type) {
  if (type != port.type)
    fail("{} '{}' must have type {}, not {}", role, port.name, port.type, type);
}

void check_fixed_extents(const Manifest& manifest, const Manifest::Port& port,
                         std::span<const int64_t> shape) {
  const auto fits = [](const SizeFormula& wanted, int64_t given) {
    return given >= 0 && (wanted.op != SizeFormula::Op::Constant || wanted.value == given);
  };
  if (!std::ranges::equal(port.shape, shape, fits)) {
    fail("input '{}' must have shape {}, not {}", port.name, shape_text(manifest, port),
         shape_text(shape));
  }
}

/// A run that computes nothing, to see which shape an output is given.
class DryRun final : public program::Effects {
 public:
  /// It can go no further.
  struct NeedsValues {};

  DryRun(const Binding& binding, size_t output) : binding_(binding), output_(output) {}
  const program::Deliver* delivery = nullptr;
  int variants_tried = 0;

 private:
  void start() override { ++variants_tried; }
  void agree(const program::Agree& step) override { binding_.check(step); }
  void call(int64_t /*position*/) override {}
  int64_t read(const program::Read& /*step*/) override { throw NeedsValues(); }
  void iterate() override { throw NeedsValues(); }
  void lay_out(const program::LayOut& /*step*/) override {}
  void deliver(const program::Deliver& step) override {
    if (std::cmp_equal(step.output, output_)) delivery = &step;
  }
  void copy(const program::Copy& /*step*/) override {}
  void compute(const program::Host& /*step*/) override {}

  const Binding& binding_;
  size_t output_;
};

/// Whether the first `known` symbols alone send a run of `steps` on to another variant.
bool leaves_variant(const program::Steps& steps, std::span<const int64_t> symbols, int64_t known) {
  bool leaves = false;
  program::for_each_step(steps, [&](const program::Step& step) {
    const auto* check = std::get_if<program::Check>(&step);
    if (check != nullptr && check->otherwise &&
        std::ranges::all_of(check->holds.symbols(), [&](int64_t one) { return one < known; }))
      leaves |= check->holds.evaluate(symbols) == 0;
  });
  return leaves;
}

}  // namespace

std::string shape_text(std::span<const int64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

void check_count_and_types(std::string_view role, const std::vector<Manifest::Port>& ports,
                           std::span<const TensorView> tensors) {
  if (tensors.size() != ports.size()) {
    fail("the model has {}, but was given {}", counted(std::ssize(ports), role), tensors.size());
  }
  for (size_t i = 0; i < ports.size(); ++i) check_type(role, ports[i], tensors[i].type);
}

Binding::Binding(const Model::State& model)
    : model_(model),
      manifest_(model.manifest),
      replacements_(manifest_.defaults.size()),
      names_(symbol_names(manifest_)),
      symbols_(names_.size()),
      sources_(manifest_.symbols.size()) {}

const Manifest::Port& Binding::port(size_t input) const {
  const size_t required = manifest_.inputs.size();
  return input < required ? manifest_.inputs[input] : manifest_.defaults[input - required].port;
}

bool Binding::keeps_default(size_t input) const {
  return input >= manifest_.inputs.size() && !replacements_[input - manifest_.inputs.size()];
}

void Binding::replace_default(size_t index, const std::optional<TensorView>& value) {
  if (index >= replacements_.size()) fail("the model has no default {}", index);
  if (!value) return replacements_[index].reset();
  check_type("input", manifest_.defaults[index].port, value->type);
  replacements_[index] = {value->type,
                          {value->shape.begin(), value->shape.end()},
                          value->data,
                          value->gaps,
                          value->on_device};
}

void Binding::bind(std::span<const TensorView> inputs) {
  check_count_and_types("input", manifest_.inputs, inputs);
  inputs_.assign(inputs.begin(), inputs.end());
  std::ranges::fill(symbols_, 0);
  for (size_t i = 0; i < replacements_.size(); ++i) {
    const auto& [port, shape, offset, flag] = manifest_.defaults[i];
    if (const std::optional<Replacement>& given = replacements_[i]) {
      inputs_.push_back({given->type, given->shape, given->data, given->gaps, given->on_device});
      symbols_[flag] = 1;
    } else {
      inputs_.push_back({port.type, shape, model_.weights.data() + offset});
    }
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    check_fixed_extents(manifest_, port(i), inputs_[i].shape);
  }
  read_symbols();
}

void Binding::read_symbols() {
  std::ranges::fill(sources_, nullptr);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Manifest::Port& input = port(i);
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis].op != SizeFormula::Op::Symbol) continue;
      const int64_t position = input.shape[axis].value;
      // An empty input may be a stand-in, which the run does not use.
      if (sources_[position] != nullptr && symbols_[position] != 0) continue;
      const Manifest::Symbol& symbol = manifest_.symbols[position];
      const int64_t given = inputs_[i].shape[axis];
      if (given < symbol.min && symbol.max == INT64_MAX) {
        fail("input '{}' has {} = {}, but the model needs at least {}", input.name, symbol.name,
             given, symbol.min);
      }
      if (given < symbol.min || given > symbol.max) {
        fail("input '{}' has {} = {}, outside the range {}..{} that the model was compiled for",
             input.name, symbol.name, given, symbol.min, symbol.max);
      }
      symbols_[position] = given;
      sources_[position] = &input;
    }
  }
}

void Binding::check(const program::Agree& step) const {
  for (const int64_t i : step.inputs) {
    const Manifest::Port& input = port(i);
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      const int64_t extent = input.shape[axis].evaluate(symbols_);
      if (extent == inputs_[i].shape[axis]) continue;
      if (const auto name = extent_name(manifest_, input.shape[axis])) {
        fail("input '{}' has {} = {}, but input '{}' has {} = {}", input.name, *name,
             inputs_[i].shape[axis], sources_[input.shape[axis].value]->name, *name, extent);
      }
      fail("input '{}' has shape {}, but the other extents make its axis {} have {}", input.name,
           shape_text(inputs_[i].shape), axis, extent);
    }
  }
}

void Binding::evaluate_shape(const program::Deliver& output, std::vector<int64_t>& shape) const {
  constexpr int64_t max_elements = int64_t{1} << 46;
  const std::string& name = manifest_.outputs[output.output].name;
  shape.clear();
  double elements = 1;
  for (const SizeFormula& extent : output.shape) {
    elements *= static_cast<double>(shape.emplace_back(extent.evaluate(symbols_)));
  }
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
    fail("the inputs are too small: output '{}' would have shape {}", name, shape_text(shape));
  }
  if (elements > max_elements) {
    fail("cannot allocate the output '{}', of shape {}", name, shape_text(shape));
  }
}

std::vector<int64_t> Binding::output_shape(size_t index) {
  if (index >= manifest_.outputs.size()) fail("the model has no output {}", index);
  std::vector<int64_t> shape;
  DryRun run(*this, index);
  try {
    program::run(manifest_.program, symbols_, names_, run);
    evaluate_shape(*run.delivery, shape);
  } catch (const DryRun::NeedsValues&) {
    const Manifest::Port& output = manifest_.outputs[index];
    if (depends_on_values(manifest_, output)) {
      fail("the shape of output '{}' depends on the inputs' values; use hone_infer", output.name);
    }
    // The manifest's shapes do not hold for rare variants.
    if (run.variants_tried > 1 ||
        leaves_variant(manifest_.program.variants[0], symbols_, std::ssize(manifest_.symbols)))
      fail("for these inputs, only a run can tell the shape of '{}'; use hone_infer", output.name);
    evaluate_shape({static_cast<int64_t>(index), output.shape}, shape);
  }
  return shape;
}

}  // namespace hone
