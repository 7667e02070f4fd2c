#include "graph_builder.h"

#include <algorithm>
#include <set>

#include "formula.h"
#include "hone/core/error.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

Expr zero(DType type) { return constant(type, int64_t{0}); }

Shape simplified(Shape shape) {
  for (Expr& extent : shape) extent = simplify(extent);
  check_shape(shape);
  return shape;
}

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

/// The size of `shape`, which is to be enumerated while importing.
int64_t small_count(const Tensor& tensor, const Shape& shape) {
  constexpr int64_t limit = 1024;
  const std::optional<int64_t> count = element_count(shape).as_int();
  require(count && *count <= limit, "'{}' decides a shape, so it may have at most {} elements",
          tensor.name(), limit);
  return count.value_or(0);
}

std::vector<Expr> constants_of(const Array& array) {
  std::vector<Expr> elements;
  for (int64_t i = 0; i < array.size(); ++i) elements.push_back(constant(array.type, array.get(i)));
  return elements;
}

Substitution point_at(int64_t offset, const std::vector<Var>& axes) {
  const Indices indices = unflatten(offset, extents_of(axes));
  Substitution point;
  for (size_t i = 0; i < axes.size(); ++i) point.emplace(axes[i], indices[i]);
  return point;
}

}  // namespace

Indices unflatten(Expr offset, const Shape& shape) {
  Indices indices(shape.size());
  for (size_t dim = shape.size(); dim-- > 0;) {
    indices[dim] = dim == 0 ? offset : offset % shape[dim];
    offset = offset / shape[dim];
  }
  return indices;
}

Expr flatten(const Indices& indices, const Shape& shape) {
  Expr offset = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) offset = offset * shape[dim] + indices[dim];
  return offset;
}

Tensor GraphBuilder::source(SourceConstant constant) {
  Tensor tensor(constant.info.name, constant.info.type, constant.info.shape);
  graph_.sources.emplace(tensor, std::move(constant));
  return tensor;
}

Tensor GraphBuilder::compute(const Shape& shape, const Formula& formula) {
  return reduce(shape, Reducer::Sum, {},
                [&](const Indices& i, const Indices& /*k*/) { return formula(i); });
}

Tensor GraphBuilder::reduce(const Shape& shape, Reducer reducer, const Shape& extents,
                            const ReducedFormula& formula, std::optional<DimOrder> order) {
  const Shape dims = simplified(shape);
  const Shape reduced_dims = simplified(extents);
  std::vector<Var> axes = nonempty_axes("i", dims);
  std::vector<Var> reduced = nonempty_axes("k", reduced_dims);
  Expr value = formula(indices_for(axes), indices_for(reduced));
  Tensor tensor(graph_.origins.back().name, value.type(), dims);
  if (is_empty(dims)) return tensor;

  std::erase_if(reduced, [](const Var& axis) { return is_unit(axis.extent()); });
  if (is_empty(reduced_dims)) {
    value = identity(reducer, value.type());
    reduced.clear();
  }
  // A load from an empty tensor is behind a guard that never holds.
  value = simplify(replace_loads(value, [](const Load& load) {
    return is_empty(load.tensor.shape()) ? std::optional(zero(load.tensor.type())) : std::nullopt;
  }));
  if (reduced.empty() && is_same_element(value, axes)) return value.as<Load>()->tensor;
  positions_.emplace(tensor, graph_.definitions.size());
  graph_.definitions.push_back({Stage{tensor, std::move(axes), std::move(reduced), reducer, value},
                                graph_.origins.size() - 1, std::move(order)});
  return tensor;
}

const std::vector<Expr>& GraphBuilder::elements_of(const Tensor& tensor) {
  std::set<size_t> needed;
  for (std::vector<Tensor> pending{tensor}; !pending.empty();) {
    const Tensor next = pending.back();
    pending.pop_back();
    if (elements_.contains(next)) continue;
    if (is_empty(next.shape())) {
      elements_.try_emplace(next);
    } else if (const auto source = graph_.sources.find(next); source != graph_.sources.end()) {
      small_count(next, next.shape());
      elements_.emplace(next, constants_of(source->second.read()));
    } else {
      require(positions_.contains(next), "a shape or an axis depends on the values of input '{}'",
              next.name());
      const size_t position = positions_.at(next);
      if (!needed.insert(position).second) continue;
      std::ranges::copy(graph_.definitions[position].stage.inputs(), std::back_inserter(pending));
    }
  }
  for (const size_t position : needed) {
    const Stage& stage = graph_.definitions[position].stage;
    elements_.emplace(stage.tensor, evaluate(stage));
  }
  return elements_.at(tensor);
}

std::vector<Expr> GraphBuilder::evaluate(const Stage& stage) const {
  const auto look_up = [&](const Load& load) {
    const std::vector<Expr>& elements = elements_.at(load.tensor);
    const std::optional<int64_t> offset = load.tensor.offset(load.indices).as_int();
    require(offset.has_value(), "'{}' decides a shape, but is read at an unknown position",
            load.tensor.name());
    const auto position = static_cast<size_t>(offset.value_or(0));
    return position < elements.size() ? elements[position] : zero(load.tensor.type());  // guarded
  };
  const int64_t count = small_count(stage.tensor, stage.tensor.shape());
  const int64_t terms = small_count(stage.tensor, extents_of(stage.reduced));
  std::vector<Expr> elements;
  for (int64_t i = 0; i < count; ++i) {
    const Expr formula = substitute(stage.value, point_at(i, stage.axes));
    Expr element;
    for (int64_t k = 0; k < terms; ++k) {
      const Expr term = replace_loads(substitute(formula, point_at(k, stage.reduced)), look_up);
      element = k == 0 ? term : binary(combiner(stage.reducer), element, term);
    }
    elements.push_back(simplify(element));
  }
  return elements;
}

}  // namespace hone
