#include "graph_builder.h"

#include <algorithm>

#include "formula.h"
#include "hone/core/fail.h"
#include "hone/ir/polynomial.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

constexpr int64_t max_folded_elements = 16;
constexpr size_t max_inlined_nodes = 32;

constexpr size_t max_size_terms = 256;  // in a tensor's size, multiplied out

Expr zero(DType type) { return constant(type, int64_t{0}); }

/// An index for each of `axes`: 0 if it has no other value. An empty axis gets 0 too, so that the
/// formula can still tell its type.
Indices indices_for(const std::vector<Var>& axes) {
  Indices indices;
  for (const Var& axis : axes) indices.push_back(is_unit(axis.extent()) ? Expr(0) : Expr(axis));
  return indices;
}

std::vector<Var> nonempty_axes(const std::string& prefix, Shape extents) {
  std::ranges::replace(extents, Expr(0), Expr(1));
  return make_axes(prefix, extents);
}

/// The extents of `axes`, with 1 for those along which `value` does not vary.
Shape varying_extents(const Expr& value, const std::vector<Var>& axes) {
  Shape shape;
  shape.reserve(axes.size());
  for (const Var& axis : axes) shape.push_back(uses(value, axis) ? axis.extent() : 1);
  return shape;
}

/// Whether `value` reads nothing, and is cheaper to compute than to fetch.
bool is_cheap_count(const Expr& value) {
  bool cheap = true;
  visit(value, [&](const Expr& part) {
    const bool is_float_work = part.as<Unary>() != nullptr || part.as<Binary>() != nullptr;
    cheap = cheap && part.as<Load>() == nullptr && !(is_float_work && is_float(part.type()));
  });
  return cheap;
}

bool is_short(const Tensor& tensor) {
  const int64_t limit = is_float(tensor.type()) ? 1 : max_folded_elements;
  return element_count(tensor.shape()).as_int().value_or(INT64_MAX) <= limit;
}

/// Other types may be weights, whose values must not reach a formula.
bool is_short_list(const Tensor& tensor) {
  const DType type = tensor.type();
  return (type == DType::I64 || type == DType::I32 || type == DType::Bool) && is_short(tensor);
}

/// `value` as arithmetic on indices, if it only adds and multiplies those, as 64-bit integers or
/// not.
std::optional<Expr> as_size(const Expr& value) {
  if (value.type() != DType::Index && value.type() != DType::I64) return std::nullopt;
  if (value.as_int()) return *value.as_int();
  if (Var::from(value)) return value;
  if (const auto* conversion = value.as<Cast>()) return as_size(conversion->value);
  const auto* node = value.as<Binary>();
  if (node == nullptr || (!is_additive(node->op) && node->op != BinaryOp::Mul)) return std::nullopt;
  const std::optional<Expr> a = as_size(node->a);
  const std::optional<Expr> b = as_size(node->b);
  return a && b ? std::optional(binary(node->op, *a, *b)) : std::nullopt;
}

}  // namespace

Expr piecewise(const Expr& position, std::span<const Expr> starts, std::span<const Expr> pieces) {
  if (pieces.size() == 1) return pieces.front();
  const size_t half = pieces.size() / 2;
  return select(position < starts[half], piecewise(position, starts, pieces.first(half)),
                piecewise(position, starts.subspan(half), pieces.subspan(half)));
}

Expr element_at(const Expr& position, const std::vector<Expr>& elements) {
  Indices starts;
  while (starts.size() < elements.size()) starts.emplace_back(starts.size());
  return piecewise(position, starts, elements);
}

Tensor GraphBuilder::input(const TensorInfo& info) {
  check_shape(info.shape);
  const Tensor& tensor = graph_.inputs.emplace_back(info.name, info.type, info.shape);
  evaluator_.note_varying(tensor, fmt::format("the values of input '{}'", info.name));
  return tensor;
}

Tensor GraphBuilder::source(SourceConstant constant) {
  Tensor tensor(constant.info.name, constant.info.type, constant.info.shape);
  graph_.sources.emplace(tensor, std::move(constant));
  if (is_short_list(tensor)) short_lists_.insert(tensor);
  return tensor;
}

Tensor GraphBuilder::compute(const Shape& shape, const Formula& formula) {
  return reduce(shape, Reducer::Sum, {},
                [&](const Indices& i, const Indices& /*k*/) { return formula(i); });
}

Tensor GraphBuilder::reduce(const Shape& shape, Reducer reducer, const Shape& extents,
                            const ReducedFormula& formula, std::optional<DimOrder> order) {
  const Shape dims = checked_extents(shape);
  const Shape reduced_dims = checked_extents(extents);
  const std::vector<Var> axes = nonempty_axes("i", dims);
  std::vector<Var> reduced = nonempty_axes("k", reduced_dims);
  Expr value = formula(indices_for(axes), indices_for(reduced));
  Tensor tensor = Tensor::holding(graph_.origins.back().name, value, dims);
  if (is_empty(dims)) return tensor;

  std::erase_if(reduced, [](const Var& axis) { return is_unit(axis.extent()); });
  const auto* writes = value.as<Update>();
  if (writes != nullptr && reduced.empty()) reduced = make_axes("k", {1});
  if (is_empty(reduced_dims)) {
    value = writes != nullptr ? Expr(writes->initial) : identity(reducer, value.type());
    reduced.clear();
  }
  Stage stage{tensor, axes, std::move(reduced), reducer, value};
  const std::vector<Tensor> inputs = stage.inputs();
  stage.value = simplify(with_trivial_inputs_inlined(value, stage.is_reduction()));
  check_last_index(stage, stage.value);
  if (!stage.is_reduction()) {
    if (is_same_element(stage.value, axes)) return stage.value.as<Load>()->tensor;
    // What is computed from broadcasts is computed once, and broadcast in turn.
    const Shape varying = varying_extents(stage.value, axes);
    if (varying != dims && !order && !is_view(stage) && !stage.inputs().empty()) {
      const Tensor once = compute(varying, [&](const Indices& i) { return stage.value_at(i); });
      Indices indices = as_indices(axes);
      for (size_t dim = 0; dim < dims.size(); ++dim) {
        if (is_unit(varying[dim])) indices[dim] = 0;
      }
      stage.value = once(indices);
    }
  }
  define(std::move(stage), inputs, std::move(order));
  return tensor;
}

Tensor GraphBuilder::scan(const Shape& shape, size_t axis, DType type,
                          const std::function<Expr(const Indices&, const Expr&)>& step) {
  const Shape dims = checked_extents(shape);
  if (is_empty(dims) || is_unit(dims[axis]))
    return compute(dims, [&](const Indices& i) { return step(i, zero(type)); });
  const Tensor tensor(graph_.origins.back().name, type, dims);
  const std::vector<Var> axes = make_axes("i", dims);
  Indices before = indices_for(axes);
  before[axis] = axes[axis] - 1;
  Stage stage{.tensor = tensor,
              .axes = axes,
              .value = step(indices_for(axes), select(axes[axis] > 0, tensor(before), zero(type))),
              .scan_axis = axes[axis]};
  const std::vector<Tensor> inputs = stage.inputs();
  stage.value = simplify(with_trivial_inputs_inlined(stage.value, false));
  define(std::move(stage), inputs);
  return tensor;
}

States GraphBuilder::recur(const Shape& shape, DType type, const Formula& initial,
                           const std::function<Formula(const Formula&)>& step) {
  const Shape dims = checked_extents(shape);
  const auto without_step = [](const Indices& i) { return Indices(i.begin() + 1, i.end()); };
  const auto last_of = [&](const Tensor& states) {
    return compute(without_step(dims), [&](Indices i) {
      if (is_empty(dims)) return initial(i);
      i.insert(i.begin(), dims[0] - 1);
      return states(i);
    });
  };
  const Formula at_first = [&](const Indices& i) { return initial(without_step(i)); };
  if (is_empty(dims) || is_unit(dims[0])) {
    const Tensor states = compute(dims, step(at_first));
    return {states, last_of(states)};
  }

  const Tensor state(graph_.origins.back().name, type, dims);
  const size_t first = graph_.definitions.size();
  const Formula after = step([&](const Indices& i) {
    Indices earlier = i;
    earlier[0] = i[0] - 1;
    return select(i[0] > 0, state(earlier), at_first(i));
  });
  Stage stage{.tensor = state, .axes = make_axes("i", dims), .value = 0};
  stage.value = simplify(with_trivial_inputs_inlined(after(indices_for(stage.axes)), false));
  stage.scan_axis = stage.axes[0];
  define(stage, {state});
  const Tensor last = last_of(state);

  std::unordered_set<Tensor> parts{state};
  for (Definition& part : std::span(graph_.definitions).subspan(first)) {
    const auto is_part = [&](const Tensor& tensor) { return parts.contains(tensor); };
    if (!is_part(part.stage.tensor) && std::ranges::none_of(part.stage.inputs(), is_part)) continue;
    parts.insert(part.stage.tensor);
    part.recurrence = state;
    part.order = onnx_order(part.stage.axes.size());
    if (part.stage.tensor != last) part.stage.scan_axis = part.stage.axes[0];
  }
  return {state, last};
}

Tensor GraphBuilder::update(const Shape& shape, const Formula& initial, Reducer reducer,
                            const Shape& extents,
                            const std::function<Write(const Indices&, const Indices&)>& write,
                            const std::optional<Combiner>& combiner) {
  Tensor tensor = reduce(shape, reducer, extents, [&](const Indices& i, const Indices& k) {
    return update_at(i, initial(i), write(i, k));
  });
  if (combiner && positions_.contains(tensor))
    graph_.definitions[positions_.at(tensor)].stage.combiner = combiner;
  return tensor;
}

void GraphBuilder::define(Stage stage, const std::vector<Tensor>& inputs,
                          std::optional<DimOrder> order) {
  evaluator_.note(stage);
  positions_.emplace(stage.tensor, graph_.definitions.size());
  graph_.definitions.push_back({std::move(stage), graph_.origins.size() - 1, std::move(order)});
  fold_if_shape_arithmetic(graph_.definitions.back().stage, inputs);
}

void GraphBuilder::check_last_index(const Stage& stage, const Expr& part) {
  if (part.as<Select>() != nullptr) return;
  const Binary* checked = as_binary(part, BinaryOp::Checked);
  if (checked == nullptr)
    return for_each_child(part, [&](const Expr& child) { check_last_index(stage, child); });
  // A choice is between an index and the same counted from the end.
  const auto* choice = checked->a.as<Select>();
  const std::optional<Expr> index = as_size(choice != nullptr ? choice->if_false : checked->a);
  if (!index || (choice != nullptr && choice->condition != simplify(choice->if_false < 0))) return;
  Substitution last;
  Expr is_reached = boolean(true);
  for (const Var& axis : iterated_axes(stage)) {
    last.emplace(axis, axis.extent() - 1);
    is_reached = is_reached && 0 < axis.extent();
  }
  const Expr reach = simplify(substitute(*index, last));
  const Expr holds = simplify(select(is_reached, reach, -1) < checked->b);
  if (assumptions_.is_in_scope(holds) && !assumptions_.truth_of(holds))
    assumptions_.check(holds, fmt::format("its index {} to be below {}", reach, checked->b));
}

Shape GraphBuilder::checked_extents(Shape shape) {
  size_t terms = 1;
  for (Expr& extent : shape) {
    if (extent.as_int()) continue;
    extent = assumptions_.as_extent(extent);
    const Polynomial sum = Polynomial::of(extent);
    terms *= std::max<size_t>(sum.terms.size() + (sum.constant != 0 ? 1 : 0), 1);
    require(terms <= max_size_terms, "its symbolic shape is too intricate; fix it with --dim");
  }
  check_shape(shape);
  return shape;
}

const Stage* GraphBuilder::stage_of(const Tensor& tensor) const {
  const auto found = positions_.find(tensor);
  return found == positions_.end() ? nullptr : &graph_.definitions[found->second].stage;
}

Expr GraphBuilder::with_trivial_inputs_inlined(const Expr& value, bool in_reduction) const {
  return replace_loads(value, [&](const Load& load) -> std::optional<Expr> {
    // A load from an empty tensor is behind a guard that never holds.
    if (is_empty(load.tensor.shape())) return zero(load.tensor.type());
    const Stage* stage = stage_of(load.tensor);
    if (stage == nullptr || stage->is_reduction()) return std::nullopt;
    if (stage->value.as<Constant>() != nullptr) return stage->value;
    if (in_reduction || node_count(stage->value) > max_inlined_nodes) return std::nullopt;
    const bool is_broadcast =
        is_view(*stage) && varying_extents(stage->value, stage->axes) != load.tensor.shape();
    if (!is_broadcast && !is_cheap_count(stage->value)) return std::nullopt;
    return stage->value_at(load.indices);
  });
}

/// `inputs` are what the stage read before any was inlined.
void GraphBuilder::fold_if_shape_arithmetic(Stage& stage, const std::vector<Tensor>& inputs) try {
  bool reads_shapes = inputs.empty();
  for (const Tensor& input : inputs) {
    if (is_empty(input.shape()) || short_lists_.contains(input)) continue;
    if (!shape_values_.contains(input)) return;
    reads_shapes = true;
  }
  if (!reads_shapes) {
    if (is_short_list(stage.tensor)) short_lists_.insert(stage.tensor);
    return;
  }
  if (!is_short(stage.tensor)) return;
  if (!inputs.empty()) {
    const Expr position = flatten(indices_for(stage.axes), stage.tensor.shape());
    stage.value = simplify(element_at(position, elements_of(stage.tensor)));
    stage.reduced.clear();
    stage.scan_axis.reset();
  }
  shape_values_.insert(stage.tensor);
} catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): a kernel computes it instead
}

}  // namespace hone
