#include "regions.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/polynomial.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// Bounds index expressions while a stage's axes range over spans.
class Bounder {
 public:
  Bounder(const Stage& stage, const Region& domain) {
    for (const Var& axis : stage.axes) spans_.emplace(axis, domain[spans_.size()]);
    for (const Var& axis : stage.reduced) spans_.emplace(axis, domain[spans_.size()]);
  }

  /// None if nothing is known. Extents are summed, never subtracted, so they stay simple.
  [[nodiscard]] std::optional<Span> bound(const Expr& index) const {
    const Polynomial sum = Polynomial::of(index);
    Span total{sum.constant, 1};
    for (const Term& term : sum.terms) {
      const auto part = bound(term);
      if (!part) return std::nullopt;
      total = {total.min + part->min, total.extent + part->extent - 1};
    }
    return Span{simplify(total.min), simplify_extent(total.extent)};
  }

 private:
  [[nodiscard]] std::optional<Span> bound(const Term& term) const {
    Expr scale = term.coefficient;
    std::optional<Span> varying;
    for (const Expr& atom : term.atoms) {
      const auto span = bound_atom(atom);
      if (!span || (varying && span->extent != 1)) return std::nullopt;
      if (span->extent == 1) {
        scale = scale * span->min;
      } else {
        varying = span;
      }
    }
    if (!varying) return Span{scale, 1};
    const Expr width = (varying->extent - 1) * scale;
    if (scale.range().min >= 0) return Span{varying->min * scale, width + 1};
    if (scale.range().max <= 0) return Span{varying->min * scale + width, 1 - width};
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Span> bound_atom(const Expr& atom) const {
    if (const auto var = Var::from(atom)) return var->is_symbol() ? Span{atom, 1} : spans_.at(*var);
    const auto* node = atom.as<Binary>();
    if (node == nullptr || node->op == BinaryOp::Checked) return std::nullopt;
    const auto a = bound(node->a);
    const auto b = bound(node->b);
    if (!a || !b || b->extent != 1) return std::nullopt;
    if (a->extent == 1) return Span{binary(node->op, a->min, b->min), 1};
    if (b->min.range().min <= 0) return std::nullopt;
    if (node->op == BinaryOp::Mod) return Span{0, b->min};
    if (node->op != BinaryOp::Div) return std::nullopt;
    const Expr quotients = simplify((a->min % b->min + a->extent - 1) / b->min + 1);
    // Exactly one, rather than at most one, stays bounded when it is scaled by a symbol.
    return Span{a->min / b->min, quotients.range().max == 1 ? 1 : quotients};
  }

  std::unordered_map<Var, Span> spans_;
};

bool is_affine(const Expr& index) {
  return std::ranges::all_of(Polynomial::of(index).terms, [](const Term& term) {
    return term.atoms.size() == 1 && Var::from(term.atoms[0]);
  });
}

Span clamp(const Span& span, const Expr& size) {
  const Expr min = simplify(maximum(span.min, 0));
  const Expr end = span.min + span.extent;
  if (min == span.min && can_prove(end <= size)) return span;
  // The outer minimum changes no value, but keeps the extent's bound plain to see.
  const Expr clamped = simplify(minimum(end, size) - min);
  return {min, clamped.as_int() ? maximum(clamped, 0) : minimum(span.extent, clamped)};
}

void for_each_load(const Expr& expr, bool guarded,
                   const std::function<void(const Load&, bool)>& use) {
  if (const auto* load = expr.as<Load>()) use(*load, guarded);
  guarded |= expr.as<Select>() != nullptr;
  for_each_child(expr, [&](const Expr& child) { for_each_load(child, guarded, use); });
}

}  // namespace

Expr simplify_extent(const Expr& extent) {
  const Expr simple = simplify(extent);
  return simple.range().has_max() || !extent.range().has_max()
             ? simple
             : minimum(simple, extent.range().max);
}

Region whole_region(const Shape& shape) {
  Region region;
  for (const Expr& extent : shape) region.push_back({0, extent});
  return region;
}

Region footprint(const Stage& reader, const Region& domain, const Tensor& tensor,
                 Clamping clamping) {
  const Bounder bounder(reader, domain);
  std::optional<Region> total;
  std::vector<bool> may_overreach(tensor.rank(), clamping == Clamping::Always);
  for_each_load(reader.value, false, [&](const Load& load, bool guarded) {
    if (load.tensor != tensor) return;
    Region region;
    for (size_t dim = 0; dim < tensor.rank(); ++dim) {
      region.push_back(bounder.bound(load.indices[dim]).value_or(Span{0, tensor.dim(dim)}));
      const Expr& index = load.indices[dim];
      // A choice need not be a guard: LeakyRelu's is not.
      if (!is_affine(index) || (guarded && !can_prove(0 <= index && index < tensor.dim(dim))))
        may_overreach[dim] = true;
    }
    total = total ? hull(*total, region) : region;
  });
  if (!total) fail<Bug>("stage {} does not read {}", reader.tensor.name(), tensor.name());
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    if (may_overreach[dim] && clamping != Clamping::Never)
      (*total)[dim] = clamp((*total)[dim], tensor.dim(dim));
  }
  return *total;
}

Region hull(const Region& a, const Region& b) {
  Region both;
  for (size_t dim = 0; dim < a.size(); ++dim) {
    if (a[dim].min == b[dim].min && a[dim].extent == b[dim].extent) {
      both.push_back(a[dim]);
      continue;
    }
    const Expr min = simplify(minimum(a[dim].min, b[dim].min));
    both.push_back({min, simplify(maximum(a[dim].min - min + a[dim].extent,
                                          b[dim].min - min + b[dim].extent))});
  }
  return both;
}

Expr upper_bound(const Expr& extent, const Expr& limit) {
  // A division by a symbol can leave a constant bound that is far beyond the tensor.
  constexpr int64_t surely_modest = 1 << 16;
  if (!extent.range().has_max()) return limit;
  const int64_t most = std::clamp<int64_t>(extent.range().max, 0, limit.range().max);
  return most <= surely_modest ? most : simplify(minimum(most, limit));
}

}  // namespace hone
