#include "hone/ir/stage.h"

#include <algorithm>
#include <limits>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"

namespace hone {

Expr identity(Reducer reducer, DType type) {
  if (reducer == Reducer::Sum) return constant(type, int64_t{0});
  if (reducer == Reducer::Product) return constant(type, int64_t{1});
  if (type == DType::Bool) return boolean(reducer == Reducer::Min);
  // Infinity saturates to an integer type's extreme.
  const double infinity = std::numeric_limits<double>::infinity();
  return constant(type, reducer == Reducer::Min ? infinity : -infinity);
}

BinaryOp combiner(Reducer reducer) {
  switch (reducer) {
    case Reducer::Sum: return BinaryOp::Add;
    case Reducer::Product: return BinaryOp::Mul;
    case Reducer::Min: return BinaryOp::Min;
    default: return BinaryOp::Max;
  }
}

Expr identity(const Stage& stage) {
  if (stage.combiner) return stage.combiner->identity();
  if (stage.tensor.type() != DType::Tuple)
    return identity(stage.is_reduction() ? stage.reducer : Reducer::Sum, stage.tensor.type());
  std::vector<Expr> zeros;
  for (const DType type : stage.tensor.fields()) zeros.push_back(identity(Reducer::Sum, type));
  return tuple_of(zeros);
}

Expr combine(const Stage& stage, const Expr& total, const Expr& term) {
  if (stage.combiner) return (*stage.combiner)(total, term);
  return stage.reducer == Reducer::Last ? term : binary(combiner(stage.reducer), total, term);
}

Combiner::Combiner(Expr identity, const std::function<Expr(const Expr&, const Expr&)>& combine)
    : identity_(std::move(identity)),
      a_(Tensor::holding("a", identity_, {})),
      b_(Tensor::holding("b", identity_, {})),
      result_(simplify(combine(a_(), b_()))) {
  require(loads_in(identity_).empty() && variables_in(identity_).empty(),
          "the identity of a combiner must be a constant, and {} is not", identity_);
  require(have_same_type(result_, identity_),
          "a combiner gives {}, which is not of the type of its identity {}", result_, identity_);
  const auto is_argument = [&](const Load& load) { return load.tensor == a_ || load.tensor == b_; };
  require(std::ranges::all_of(loads_in(result_), is_argument) && variables_in(result_).empty(),
          "a combiner may use only its two arguments, and {} uses more", result_);
}

Expr Combiner::operator()(const Expr& a, const Expr& b) const {
  return rewrite(result_, [&](const Expr& node) {
    const auto* load = node.as<Load>();
    if (load != nullptr && load->tensor == a_) return a;
    return load != nullptr && load->tensor == b_ ? b : node;
  });
}

Expr Stage::value_at(const Indices& indices) const {
  Substitution substitution;
  for (size_t i = 0; i < axes.size(); ++i) substitution.emplace(axes[i], indices.at(i));
  return substitute(value, substitution);
}

std::vector<Tensor> Stage::inputs() const {
  std::vector<Tensor> tensors;
  visit(value, [&](const Expr& node) {
    const auto* load = node.as<Load>();
    if (load != nullptr && load->tensor != tensor &&
        std::ranges::find(tensors, load->tensor) == tensors.end()) {
      tensors.push_back(load->tensor);
    }
  });
  return tensors;
}

Stage compute(std::string name, const Shape& shape,
              const std::function<Expr(const Indices&)>& formula) {
  return reduce(std::move(name), shape, Reducer::Sum, {},
                [&](const Indices& i, const Indices&) { return formula(i); });
}

Stage reduce(std::string name, const Shape& shape, Reducer reducer, const Shape& extents,
             const std::function<Expr(const Indices&, const Indices&)>& formula) {
  std::vector<Var> axes = make_axes("i", shape);
  std::vector<Var> reduced = make_axes("k", extents);
  const Expr value = formula(as_indices(axes), as_indices(reduced));
  return {Tensor::holding(std::move(name), value, shape), std::move(axes), std::move(reduced),
          reducer, value};
}

Stage compute(std::string name, std::vector<Var> axes, const Expr& value) {
  return reduce(std::move(name), std::move(axes), Reducer::Sum, {}, value);
}

Stage reduce(std::string name, std::vector<Var> axes, Reducer reducer, std::vector<Var> reduced,
             const Expr& value) {
  return {Tensor::holding(std::move(name), value, extents_of(axes)), std::move(axes),
          std::move(reduced), reducer, value};
}

Stage reduce(std::string name, const Shape& shape, const Combiner& combiner, const Shape& extents,
             const std::function<Expr(const Indices&, const Indices&)>& formula) {
  Stage stage = reduce(std::move(name), shape, Reducer::Custom, extents, formula);
  stage.combiner = combiner;
  return stage;
}

Stage scan(const Tensor& state, size_t axis, Stage stage) {
  require(axis < stage.axes.size(), "scan {} has no dimension {}", state.name(), axis);
  stage.tensor = state;
  stage.scan_axis = stage.axes[axis];
  return stage;
}

Expr update_at(const Indices& element, const Expr& initial, const Write& write) {
  require(write.at.size() == element.size(), "an update of {} dimensions is given {} indices",
          element.size(), write.at.size());
  Update formula{.initial = initial, .term = write.value};
  for (size_t dim = 0; dim < element.size(); ++dim) {
    if (write.at[dim] == element[dim]) continue;
    formula.axes.push_back(element[dim]);
    formula.positions.push_back(write.at[dim]);
  }
  return make_update(formula);
}

Stage update(std::string name, const Shape& shape,
             const std::function<Expr(const Indices&)>& initial, Reducer reducer,
             const Shape& extents,
             const std::function<Write(const Indices&, const Indices&)>& write) {
  // A single write is a loop of one.
  return reduce(
      std::move(name), shape, reducer, extents.empty() ? Shape{1} : extents,
      [&](const Indices& i, const Indices& k) { return update_at(i, initial(i), write(i, k)); });
}

std::vector<Var> iterated_axes(const Stage& stage) {
  std::vector<Var> axes = stage.axes;
  if (const auto* update = stage.value.as<Update>())
    std::erase_if(axes,
                  [&](const Expr& axis) { return std::ranges::count(update->axes, axis) > 0; });
  axes.insert(axes.end(), stage.reduced.begin(), stage.reduced.end());
  return axes;
}

std::pair<Indices, Expr> write_target(const Stage& stage, const Update& update, Indices element) {
  const Indices& axes = stage.value.as<Update>()->axes;
  Expr is_reached = boolean(true);
  for (size_t i = 0; i < axes.size(); ++i) {
    const std::optional<Var> axis = Var::from(axes[i]);
    if (axis) element[position_of(*axis, stage.axes)] = update.positions[i];
    // As indices, the two would be proved equal, and the check would be lost.
    if (!axis)
      is_reached = is_reached && equal(cast(DType::I64, update.positions[i]), cast(DType::I64, 0));
  }
  return {element, simplify(is_reached)};
}

std::optional<Tensor> overwritten_operand(const Workload& workload, const Tensor& result) {
  const Stage& stage = *std::ranges::find(workload.stages(), result, &Stage::tensor);
  const Load* initial = is_update(stage) ? stage.value.as<Update>()->initial.as<Load>() : nullptr;
  if (initial == nullptr) return std::nullopt;
  const Tensor& source = initial->tensor;
  int reads = 0;
  for (const Stage& reader : workload.stages()) {
    visit(reader.value, [&](const Expr& node) {
      reads += node.as<Load>() != nullptr && node.as<Load>()->tensor == source ? 1 : 0;
    });
  }
  const auto operand = std::ranges::find(workload.operands(), source, &Operand::tensor);
  const bool fits = operand != workload.operands().end() && !operand->layout_free &&
                    !operand->by_value && source.shape() == result.shape() &&
                    source.strides() == result.strides() &&
                    initial->indices == as_indices(stage.axes);
  return fits && reads == 1 ? std::optional(source) : std::nullopt;
}

std::vector<DType> field_types(const Tensor& tensor) {
  return tensor.fields().empty() ? std::vector{tensor.type()} : tensor.fields();
}

size_t position_of(const Var& axis, const std::vector<Var>& axes) {
  return std::ranges::find(axes, axis) - axes.begin();
}

std::vector<Recurrence> find_recurrences(const std::vector<Stage>& stages) {
  std::vector<Recurrence> found;
  for (size_t position = 0; position < stages.size(); ++position) {
    if (!stages[position].scan_axis) continue;
    if (found.empty() || found.back().last < position) found.push_back({position, position});
    for (const Tensor& input : stages[position].inputs()) {
      const size_t source = std::ranges::find(stages, input, &Stage::tensor) - stages.begin();
      if (source < stages.size()) found.back().last = std::max(found.back().last, source);
    }
  }
  return found;
}

std::vector<Var> make_axes(const std::string& prefix, const Shape& extents) {
  std::vector<Var> axes;
  axes.reserve(extents.size());
  for (const Expr& extent : extents) {
    axes.emplace_back(prefix + std::to_string(axes.size()), simplify(extent));
  }
  return axes;
}

Shape extents_of(const std::vector<Var>& axes) {
  Shape extents;
  extents.reserve(axes.size());
  for (const Var& axis : axes) extents.push_back(axis.extent());
  return extents;
}

Expr inline_stage(const Expr& expr, const Stage& producer) {
  return rewrite(expr, [&](const Expr& node) {
    const auto* load = node.as<Load>();
    return load != nullptr && load->tensor == producer.tensor ? producer.value_at(load->indices)
                                                              : node;
  });
}

}  // namespace hone
