#pragma once
#include "graph.h"

namespace hone {

/// A definition whose axes are being cut into parts.
class AxisSplit {
 public:
  explicit AxisSplit(const Definition& definition);

  [[nodiscard]] const Stage& stage() const { return fine_; }

  /// Puts an axis for each of `extents` in the place of `axis`.
  void cut(const Var& axis, const Shape& extents);
  /// The definition over its new axes, then a view that gives it the old shape if that differs.
  [[nodiscard]] std::vector<Definition> definitions() const;

 private:
  [[nodiscard]] DimOrder fine_order(const DimOrder& order) const;

  Definition whole_;
  Stage fine_;
  std::vector<std::vector<Var>> parts_;  // of each old axis
};

}  // namespace hone
