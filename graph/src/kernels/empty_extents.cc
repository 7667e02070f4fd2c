#include "kernels/empty_extents.h"

#include <algorithm>

#include "formula.h"
#include "hone/ir/simplify.h"
#include "hone/ir/symbols.h"

namespace hone {
namespace {

/// What is known of the symbols while none of some extents is 0.
class Filled {
 public:
  Filled(Shape extents, const std::vector<Var>& symbols, const Limits& limits)
      : extents_(std::move(extents)) {
    for (const Var& symbol : symbols) {
      Interval range = limits.contains(symbol) ? limits.at(symbol) : symbol.range();
      const auto needs_it = [&](const Expr& extent) {
        return can_prove(substitute(extent, {{symbol, 0}}) <= 0);
      };
      if (range.min == 0 && range.max > 0 && std::ranges::any_of(extents_, needs_it)) range.min = 1;
      stand_ins_.emplace(symbol, symbol_within("v", range));
    }
  }

  [[nodiscard]] const Shape& extents() const { return extents_; }
  [[nodiscard]] bool is_at_least(const Expr& expr, int64_t least) const {
    return can_prove(substitute(expr, stand_ins_) >= least);
  }
  [[nodiscard]] bool is_positive(const Expr& expr) const {
    return std::ranges::count(extents_, expr) > 0 || is_at_least(expr, 1);
  }

 private:
  Shape extents_;
  Substitution stand_ins_;
};

/// The extents of all loops that are not fixed, each once.
Shape loop_extents(const RawWorkload& raw) {
  Shape extents;
  for (const Stage& stage : raw.stages) {
    for (const Expr& extent : extents_of(all_axes(stage))) {
      if (!extent.as_int() && std::ranges::count(extents, extent) == 0) extents.push_back(extent);
    }
  }
  return extents;
}

/// Whether those of `extents` that `known` leaves in doubt are positive.
Expr are_positive(const Shape& extents, const Filled& known) {
  Expr all = boolean(true);
  for (const Expr& extent : extents) {
    if (!known.is_positive(extent)) all = all && 0 < extent;
  }
  return all;
}

/// Chooses a workload's symbols.
class Renamer {
 public:
  Renamer(const RawWorkload& raw, const std::vector<Var>& symbols, const Filled& known)
      : raw_(raw) {
    for (const Var& symbol : symbols) {
      if (known.is_at_least(symbol, 1)) renamed_.emplace(symbol, stand_for(symbol));
    }
    for (const Var& symbol : symbols) {
      if (renamed_.contains(symbol)) continue;
      if (!known.is_at_least(symbol, 0)) {
        const Var above = stand_for(maximum(symbol, 0) + 1);
        renamed_.emplace(symbol, above - stand_for(maximum(-symbol, 0) + 1));
      } else if (!absorb(symbol, known.extents())) {
        renamed_.emplace(symbol, stand_for(symbol + 1) - 1);
      }
    }
  }

  PositiveWorkload finish(const Expr& when) && {
    if (!renamed_.empty()) substitute_symbols(raw_, renamed_);
    return {std::move(raw_), std::move(values_), when};
  }

 private:
  Var stand_for(const Expr& value) {
    Var symbol = Var::symbol("n");
    values_.emplace(symbol, value);
    return symbol;
  }

  /// Takes an extent `symbol + rest` for a symbol, if no other extent is the worse for it.
  bool absorb(const Var& symbol, const Shape& extents) {
    for (const Expr& extent : extents) {
      const Expr rest = simplify(extent - symbol);
      const auto is_renamed = [&](const Var& other) { return renamed_.contains(other); };
      if (!std::ranges::all_of(variables_in(rest), is_renamed)) continue;
      const Expr value = stand_for(extent) - substitute(rest, renamed_);
      Substitution trial = renamed_;
      trial.emplace(symbol, value);
      const auto stays_positive = [&](const Tensor& tensor) {
        return std::ranges::all_of(tensor.shape(), [&](const Expr& dim) {
          return !uses(dim, symbol) || simplify(substitute(dim, trial)).range().min >= 1;
        });
      };
      if (!std::ranges::all_of(raw_.tensors(), stays_positive)) continue;
      renamed_ = std::move(trial);
      return true;
    }
    return false;
  }

  RawWorkload raw_;
  Substitution renamed_;
  Substitution values_;
};

}  // namespace

std::vector<PositiveWorkload> with_positive_symbols(RawWorkload raw, const Limits& limits) {
  std::vector<Var> symbols = symbols_of(raw);
  if (symbols.empty()) return {{std::move(raw), {}, boolean(true)}};
  // The order of their ids is that of the factors in a product.
  std::ranges::sort(symbols, {}, &Var::id);

  const Shape loops = loop_extents(raw);
  const Filled always({}, symbols, limits);
  const Expr is_full = are_positive(loops, always);
  std::vector<PositiveWorkload> workloads;
  workloads.push_back(Renamer(raw, symbols, Filled(loops, symbols, limits)).finish(is_full));

  Expr is_needed = boolean(false);
  for (const Tensor& result : raw.results) {
    if (are_positive(loops, Filled(result.shape(), symbols, limits)) == boolean(true)) continue;
    is_needed = is_needed || are_positive(result.shape(), always);
  }
  if (is_needed == boolean(false)) return workloads;
  const Filled some(raw.results.size() == 1 ? raw.results[0].shape() : Shape{}, symbols, limits);
  workloads.push_back(Renamer(raw, symbols, some).finish(is_needed && !is_full));
  return workloads;
}

}  // namespace hone
