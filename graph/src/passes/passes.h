#pragma once
// The passes, in the order in which they run. Each takes time in proportion to the graph's size.
#include "graph.h"
#include "plan_sampler.h"

namespace hone {

/// Drops what no output needs, and orders the rest by a walk from the outputs. That order follows
/// from the formulas alone, whatever the names and the order of the nodes in the file.
void keep_needed(Graph& graph);

/// Makes one tensor of those with the same formula. Sources are never compared by value.
void merge_duplicates(Graph& graph);

/// Makes each output that appends to an input a `Cache`, to which only the new part is written.
///   y[i] = select(i < n, x[i], f(i))   ->   y = update(x's memory);  y[n + k] = f(n + k)
void grow_caches_in_place(Graph& graph);

/// Makes a product of dequantised bytes, or of bytes less their zero points, an exact 32-bit sum of
/// products of bytes. Against a constant, the varying side becomes u8 and the constant i8.
///   sum((a - za) * sa * (w - zw) * sw)
///     ->   (sum(a * w) - za * sum(w - zw) - zw * sum(a)) * sa * sw
/// It reads a small initializer `zw`, and leaves out the last sum if that is all zero. Terms beyond
/// the 33,025 that cannot overflow are a sum of their own, in floats.
void make_products_integer(Graph& graph);

/// Says in the formula of such a product that its weights lie within 64 of zero, where they do, as
/// quantisers make them with `reduce_range`. Some CPUs have a quicker instruction for those.
///   sum(a * w)   ->   sum(a * min(max(w, -64), 64))
void clamp_narrow_weights(Graph& graph);

/// Moves constant scales and shifts that follow a sum of products into new constants.
///   (sum(x * w) + b) * s + t   ->   sum(x * w') + b'
/// That rounds differently, so what is later compared or rounded is left as it is.
/// Expects no dead definitions, and leaves some.
void fold_scales_and_shifts(Graph& graph);

/// Rounds the operands of each f32 product to f16, where they are computed, so that they are stored
/// and moved as such. Sums stay in f32, as does all that anything else reads.
///   sum(x * w)   ->   h = f16(x);  v = f16(w);  sum(f32(h) * f32(v))
void round_product_operands(Graph& graph, DType type);

/// Puts the formula that dequantises a 4-bit constant into its readers, through any constant steps
/// between them, so that the floats are neither prepared nor stored. A gather does so for any
/// table.
///   v = f32(w) * s;  sum(x * v)   ->   sum(x * (f32(w) * s))
/// Leaves dead definitions.
void keep_weights_packed(Graph& graph);

/// Does the same for 16-bit floats, and for bytes in blocks, where a matrix product or a gather
/// reads them. Leaves dead definitions.
void widen_weights_in_products(Graph& graph);

/// Makes a gather from dequantised bytes dequantise just the elements that it picks.
///   v = f32(w) * s;  v[ids[i], j]   ->   f32(w[ids[i], j]) * s
/// Leaves dead definitions.
void gather_before_dequantizing(Graph& graph);

/// May make one product of those that project the same input, as for queries, keys and values. It
/// does by default in a model with caches, whose steps leave threads only columns to share out.
///   q = x * wq;  k = x * wk   ->   y = x * [wq | wk],  and q and k are views of y
void join_products(Graph& graph, PlanSampler& sampler);

/// May store what passes from a product to other reductions with its channels first, or in blocks.
///   y[p, c]   ->   y'[c / 32, p, c % 32],  and y is a view of y'
void vary_layouts(Graph& graph, PlanSampler& sampler);

/// Makes formulas read past views, and cuts their axes where a reshape would. So a producer and its
/// elementwise reader come to share plain axes, which a kernel joins again wherever it can.
///   y[i] = f(x[i / 8, i % 8])   ->   y'[a, b] = f(x[a, b]),  and y is a view of y'
/// A formula that would still divide keeps its views.
void split_axes(Graph& graph);

/// Chooses the tensor that is stored in each output. An output that rearranges a computed tensor is
/// that tensor, stored in the order that makes it so. One that has no tensor to itself gets a copy.
void place_outputs(Graph& graph);

/// Orders the axes of every definition, reduced ones too, and the dimensions of every tensor.
/// Unless its operator chose, a formula follows the main tensor that it reads. The dimensions that
/// a later product sums over are stored side by side.
void choose_layouts(Graph& graph);

/// Replaces each read of a view by a read of what it views, unless that puts a division into a
/// reduction's loops. Expects layouts, and leaves dead definitions.
void inline_views(Graph& graph);

/// Marks the convolutions whose results are later compared or rounded, to be summed term by term.
/// For a GPU, it marks such matrix products too.
void mark_exact_products(Graph& graph, bool for_gpu);

}  // namespace hone
