#pragma once
#include <cstdint>
#include <utility>
#include <vector>

#include "hone/ir/stmt.h"

namespace hone {

/// The elements that an access reaches along one dimension.
struct Reach {
  int64_t distinct = 1;
  int64_t width = 1;  // from the first to the last
};

/// A value, or a range of values, for some variables. Any other is 0, as is anything loaded.
/// Numbers answer a cost model's questions much faster than the simplifier would.
class Bindings {
 public:
  Bindings() = default;
  Bindings(const std::vector<Var>& symbols, const std::vector<int64_t>& sizes);

  /// Hides any earlier binding of `var` until the matching `pop`.
  void push(const Var& var, Interval values) { bound_.emplace_back(var.id(), values); }
  void pop() { bound_.pop_back(); }

  [[nodiscard]] Interval bounds(const Expr& expr) const;
  /// The least value of `expr`; conditions give 0 or 1.
  [[nodiscard]] int64_t value(const Expr& expr) const { return bounds(expr).min; }
  [[nodiscard]] int64_t offset(const Tensor& tensor, const Indices& indices) const;
  [[nodiscard]] Reach reach(const Expr& index, const Expr& extent) const;

 private:
  [[nodiscard]] Interval lookup(uint64_t id) const;
  /// How many combinations of values the variables in `expr` have.
  [[nodiscard]] double combinations(const Expr& expr) const;

  std::vector<std::pair<uint64_t, Interval>> bound_;
};

}  // namespace hone
