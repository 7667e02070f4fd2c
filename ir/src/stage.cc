#include "hone/ir/stage.h"

#include <algorithm>
#include <limits>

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

Expr Stage::value_at(const Indices& indices) const {
  Substitution substitution;
  for (size_t i = 0; i < axes.size(); ++i) substitution.emplace(axes[i], indices.at(i));
  return substitute(value, substitution);
}

std::vector<Tensor> Stage::inputs() const {
  std::vector<Tensor> tensors;
  visit(value, [&](const Expr& node) {
    const auto* load = node.as<Load>();
    if (load != nullptr && std::ranges::find(tensors, load->tensor) == tensors.end()) {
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
  Expr value = formula(as_indices(axes), as_indices(reduced));
  return {Tensor(std::move(name), value.type(), shape), std::move(axes), std::move(reduced),
          reducer, std::move(value)};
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
