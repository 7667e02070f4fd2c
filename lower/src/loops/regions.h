#pragma once
// Bounds inference: which part of a tensor a part of a stage reads.
#include <unordered_map>
#include <vector>

#include "hone/ir/simplify.h"
#include "hone/ir/stage.h"

namespace hone {

/// A span for each dimension. They may depend on the loops further out.
using Region = std::vector<Span>;

/// Simplifies an extent without hiding its constant bound, on which unrolling and allocation rest.
Expr simplify_extent(const Expr& extent);

Region whole_region(const Shape& shape);

/// How a footprint is kept within its tensor.
enum class Clamping : uint8_t {
  WhereNeeded,  // the reader stays within its own bounds
  Always,
  Never,
};

/// A box around what `reader` reads of `tensor` while its axes, then its reduced axes, range over
/// `domain`. It grows with the domain.
Region footprint(const Stage& reader, const Region& domain, const Tensor& tensor,
                 Clamping clamping);

/// The smallest box around both.
Region hull(const Region& a, const Region& b);

/// The most that `extent` can be, in terms of symbols alone, given that it is at most `limit`.
Expr upper_bound(const Expr& extent, const Expr& limit);

}  // namespace hone
