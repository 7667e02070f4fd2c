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

inline bool is_byte(DType type) { return type == DType::I8 || type == DType::U8; }
/// Whether `expr` is the same for every element: it uses symbols at most.
bool is_uniform(const Expr& expr);
/// The axes of `stage`, then those that it reduces.
std::vector<Var> all_axes(const Stage& stage);

/// Whether `stage` only rearranges or repeats the elements of one tensor.
bool is_view(const Stage& stage);
/// The same, if others may read past it. The last state of a recurrence stays a tensor of its own,
/// so that the earlier ones need not be kept.
inline bool is_view(const Definition& definition) {
  return is_view(definition.stage) && !definition.recurrence;
}
/// Whether `stage` takes copies in place of views. A product that is repeated at every step needs
/// weights that plain axes index, since only those can be packed.
inline bool keeps_views(const Stage& stage) { return stage.scan_axis && stage.is_reduction(); }
/// Whether `stage` is `select(in bounds, x[...], the same value everywhere)`.
bool is_padding(const Stage& stage);
/// Whether `stage` reads at a position that it has loaded.
bool is_gather(const Stage& stage);
/// Whether `stage` is a reduction in which each result has a row of its own. A product shares rows.
bool is_statistic(const Stage& stage);
/// Whether `stage` is a sum of products, and neither a statistic nor a scan.
bool is_product(const Stage& stage);

/// The tensors that hold a product for each block of a longer sum; see `sums_blocks`. Each is given
/// with the position of the definition that adds them up.
std::unordered_map<Tensor, size_t> block_products(const Graph& graph);

/// Whether `expr` is `x[axes]`, for an `x` whose shape is that of `axes`.
bool is_same_element(const Expr& expr, const std::vector<Var>& axes);

/// If `load` reads each element of its tensor once, by plain `axes`, the axis that indexes each
/// dimension; none for a unit dimension.
using AxisOfDim = std::vector<std::optional<size_t>>;
std::optional<AxisOfDim> as_permutation(const Load& load, const std::vector<Var>& axes);

/// The axes, outermost first, with which `index` counts from 0 up to `extent`.
///   h * 8 + d  ->  (h, d)
std::optional<std::vector<Var>> walking_axes(const Expr& index, const Expr& extent);

/// If `load` reads each element of its tensor once as `axes` run, and divides none of them, the
/// axes that walk each dimension.
using AxesOfDim = std::vector<std::vector<Var>>;
std::optional<AxesOfDim> as_bijection(const Load& load, const std::vector<Var>& axes);

/// The indices of the element at `offset` in a dense tensor of `shape`.
Indices unflatten(Expr offset, const Shape& shape);
/// The inverse of `unflatten`.
Expr flatten(const Indices& indices, const Shape& shape);
/// The position of `load` in its tensor, were that dense in `order`.
Expr offset_in(const Load& load, const DimOrder& order);

/// Whether `expr` is a quotient or a remainder of indices that is worked out for each element.
bool is_division(const Expr& expr);
int count_divisions(const Expr& expr);

/// The symbols in the extents and formulas of `stages` and in the shapes of what they read, in
/// order of appearance.
std::vector<Var> symbols_in(const std::vector<Stage>& stages);

/// `expr` with each load for which `replacement` has an answer replaced.
Expr replace_loads(const Expr& expr,
                   const std::function<std::optional<Expr>(const Load&)>& replacement);

}  // namespace hone
