#include <algorithm>

#include "hone/ir/simplify.h"
#include "kernels/raw_workload.h"

namespace hone {
namespace {

/// Every extent, stride and formula.
std::vector<Expr> expressions_of(const RawWorkload& raw) {
  std::vector<Expr> all;
  for (const Tensor& tensor : raw.tensors()) {
    std::ranges::copy(tensor.shape(), std::back_inserter(all));
  }
  for (const Tensor& tensor : raw.tensors()) {
    std::ranges::copy(tensor.strides(), std::back_inserter(all));
  }
  for (const Stage& stage : raw.stages) {
    std::ranges::copy(extents_of(stage.reduced), std::back_inserter(all));
    all.push_back(stage.value);
  }
  return all;
}

/// Symbols that are whole extents come first: their order within a product is the model's own.
std::vector<Var> symbols_among(std::vector<Expr> expressions) {
  std::ranges::stable_partition(expressions,
                                [](const Expr& expr) { return Var::from(expr).has_value(); });
  std::vector<Var> symbols;
  for (const Expr& expr : expressions) {
    for (const Var& var : variables_in(expr)) {
      if (var.is_symbol() && std::ranges::count(symbols, var) == 0) symbols.push_back(var);
    }
  }
  return symbols;
}

bool appear_only_as_product(const Var& a, const Var& b, const std::vector<Expr>& expressions) {
  return std::ranges::all_of(expressions, [&](const Expr& expr) {
    return simplify(substitute(expr, {{a, a * b}, {b, 1}})) == simplify(expr);
  });
}

}  // namespace

std::vector<Var> symbols_of(const RawWorkload& raw) { return symbols_among(expressions_of(raw)); }

void substitute_symbols(RawWorkload& raw, const Substitution& symbols) {
  const auto substituted = [&](Shape shape) {
    for (Expr& extent : shape) extent = simplify(substitute(extent, symbols));
    return shape;
  };
  for (const Tensor& old : raw.tensors()) {
    raw.replace(old, old.alike(old.name(), substituted(old.shape()), substituted(old.strides())),
                std::identity{});
  }
  for (Stage& stage : raw.stages) {
    Substitution scope = symbols;
    for (std::vector<Var>* axes : {&stage.axes, &stage.reduced}) {
      const std::vector<Var> fresh = make_axes("i", substituted(extents_of(*axes)));
      for (size_t i = 0; i < fresh.size(); ++i) scope.emplace((*axes)[i], fresh[i]);
      *axes = fresh;
    }
    stage.value = simplify(substitute(stage.value, scope));
    if (stage.scan_axis) stage.scan_axis = Var::from(scope.at(*stage.scan_axis));
  }
}

BoundSymbols bind_symbols(RawWorkload& raw) {
  const std::vector<Expr> expressions = expressions_of(raw);
  BoundSymbols bound;
  Substitution absorbed;
  for (const Var& symbol : symbols_among(expressions)) {
    const auto partner = std::ranges::find_if(bound.symbols, [&](const Var& earlier) {
      return appear_only_as_product(earlier, symbol, expressions);
    });
    if (partner == bound.symbols.end()) {
      bound.symbols.push_back(symbol);
      bound.values.push_back(symbol);
    } else {
      Expr& value = bound.values[static_cast<size_t>(partner - bound.symbols.begin())];
      value = simplify(value * symbol);
      absorbed.emplace(symbol, 1);
    }
  }
  if (!absorbed.empty()) substitute_symbols(raw, absorbed);
  return bound;
}

}  // namespace hone
