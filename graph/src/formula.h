#pragma once
// What a formula does, read off its shape. Passes ask these questions, never an operator's name.
#include <functional>
#include <optional>
#include <vector>

#include "graph.h"

namespace hone {

inline bool is_unit(const Expr& extent) { return extent.as_int() == 1; }
bool is_empty(const Shape& shape);
bool provably_equal(const Expr& a, const Expr& b);

/// Whether `stage` only rearranges or repeats the elements of one tensor.
bool is_view(const Stage& stage);
/// Whether `stage` is `select(in bounds, x[...], constant)`.
bool is_padding(const Stage& stage);

/// Whether `expr` is `x[axes]`, for an `x` whose shape is that of `axes`.
bool is_same_element(const Expr& expr, const std::vector<Var>& axes);

/// If `load` reads each element of its tensor once, by plain `axes`, the axis that indexes each
/// dimension; none for a unit dimension.
using AxisOfDim = std::vector<std::optional<size_t>>;
std::optional<AxisOfDim> as_permutation(const Load& load, const std::vector<Var>& axes);

/// The position of `load` in its tensor, were that dense in `order`.
Expr offset_in(const Load& load, const DimOrder& order);

/// How many divisions and remainders of indices `expr` holds.
int count_divisions(const Expr& expr);

/// The symbols in the extents and formulas of `stages` and in the shapes of what they read, in
/// order of appearance.
std::vector<Var> symbols_in(const std::vector<Stage>& stages);

/// `expr` with each load for which `replacement` has an answer replaced.
Expr replace_loads(const Expr& expr,
                   const std::function<std::optional<Expr>(const Load&)>& replacement);

}  // namespace hone
