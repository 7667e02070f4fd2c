#pragma once
// Building and taking apart stages.
#include <string>
#include <vector>

#include "hone/ir/traverse.h"
#include "hone/workload.h"

namespace hone {

/// What a reduction over nothing gives.
Expr identity(Reducer reducer, DType type);
BinaryOp combiner(Reducer reducer);

/// Fresh variables `prefix`0, `prefix`1, ... over `extents`.
std::vector<Var> make_axes(const std::string& prefix, const Shape& extents);
Shape extents_of(const std::vector<Var>& axes);
inline Indices as_indices(const std::vector<Var>& axes) { return {axes.begin(), axes.end()}; }

/// `expr` with each load of `producer`'s tensor replaced by its formula, not simplified.
Expr inline_stage(const Expr& expr, const Stage& producer);

}  // namespace hone
