#pragma once
// The steps of attention. All work on [batch, heads, length, size].
#include "operators/operator.h"

namespace hone {

/// `x` with its heads apart: as it is, or from [batch, length, heads * size].
Tensor split_heads(GraphBuilder& graph, const Tensor& x, int64_t heads);
/// The inverse of `split_heads`.
Tensor join_heads(GraphBuilder& graph, const Tensor& y);

/// The keys or values of the `past`, and then the `fresh` ones.
Tensor appended(GraphBuilder& graph, const Tensor& past, const Tensor& fresh);

/// The widened product of each query with each key, times `scale`, or else over the root of their
/// size. Several heads of `q` may share one of `k`.
Tensor scaled_scores(GraphBuilder& graph, const Tensor& q, const Tensor& k,
                     std::optional<double> scale);
/// `cap * tanh(scores / cap)`, if `cap` is positive.
Tensor capped_scores(GraphBuilder& graph, const Tensor& scores, double cap);
/// `score` plus `bias`. Minus infinity hides a score that is infinite or NaN too, which adding it
/// would not.
Expr biased_score(const Expr& score, const Expr& bias);
/// For each query, the sum of the values under its `weights`. Several heads may share one of `v`.
Tensor mixed_values(GraphBuilder& graph, const Tensor& weights, const Tensor& v);

}  // namespace hone
