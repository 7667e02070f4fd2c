#pragma once
// The passes, in the order in which they run. Each takes time in proportion to the graph's size.
#include "graph.h"

namespace hone {

/// Drops what no output needs, and orders the rest by a walk from the outputs. That order follows
/// from the formulas alone, whatever the names and the order of the nodes in the file.
void keep_needed(Graph& graph);

/// Makes one tensor of those with the same formula. Sources are never compared by value.
void merge_duplicates(Graph& graph);

/// Moves constant scales and shifts that follow a sum of products into new constants.
///   (sum(x * w) + b) * s + t   ->   sum(x * w') + b'
/// Expects no dead definitions, and leaves some.
void fold_scales_and_shifts(Graph& graph);

/// Chooses the tensor that is stored in each output. An output that rearranges a computed tensor is
/// that tensor, stored in the order that makes it so. One that has no tensor to itself gets a copy.
void place_outputs(Graph& graph);

/// Orders the axes of every definition, reduced ones too, and the dimensions of every tensor.
/// Unless its operator chose, a formula follows the main tensor that it reads.
void choose_layouts(Graph& graph);

/// Replaces each read of a view by a read of what it views, unless that puts a division into a
/// reduction's loops. Expects layouts, and leaves dead definitions.
void inline_views(Graph& graph);

}  // namespace hone
