#pragma once
// The instructions that sum several terms in each lane, and the layouts that they need.
#include "analysis.h"
#include "hone/ir/instruction.h"

namespace hone {

struct DotProduct {
  const Instruction* row;
  int64_t terms;
  /// The factor that must be packed for it.
  Tensor columns;

  /// The innermost dimensions of that factor, in a panel of `width` columns.
  [[nodiscard]] Layout layout(int64_t column_dim, int64_t summed_dim, int64_t width) const;
};

/// The quickest that suits the factors of `core`, in vectors of `lanes`: x0 must be contiguous
/// along `summed`, and x1 such that it can be packed.
std::optional<DotProduct> choose_dot_product(const Sizer& size, const Stage& core,
                                             const Var& vector_axis, const Var& summed,
                                             int64_t lanes);

/// The instruction that does for two rows of x0 what `dot` does for one, if the target has one.
const Instruction* for_two_rows(const Target& target, const DotProduct& dot);

/// The quickest for a block of `terms` weights and as many signed bytes, if the target has one.
std::optional<DotProduct> block_dot_product(const Target& target, const Tensor& weights,
                                            int64_t terms);

/// For a vector of sums of `term`, with the quickest instruction. Infinite if there is none.
double cycles_per_term(const Target& target, const Expr& term);
/// The same for products of integers of these types.
double cycles_per_term(const Target& target, DType a, DType b);

/// Where the target must widen bytes to multiply them, may do that once for a product's
/// activations.
void widen_activations(Schedule& schedule, const Sizer& size, const Group& group);

}  // namespace hone
