#pragma once
// Statistics of integers that are exact whenever the result fits, though the sums behind it do not.
#include "operators/reductions.h"

namespace hone {

/// Given a function of one integer, reads its sum over the integers that make up each result.
using Summation = std::function<Formula(const ExprFunction& term)>;

enum class Rounding : uint8_t { Down, TowardZero };

/// Reads the mean of integers of `type`. Each result has `count` of them, and none over `most`.
Formula integer_mean(DType type, const Summation& sum_of, const Formula& count, const Expr& most,
                     Rounding rounding);

// These reduce the rows of `x`, which holds integers, and round toward zero.
Tensor integer_mean(GraphBuilder& graph, const Rows& rows, const Tensor& x);
Tensor integer_norm(GraphBuilder& graph, const Rows& rows, const Tensor& x);
Tensor integer_log_sum(GraphBuilder& graph, const Rows& rows, const Tensor& x);
Tensor integer_log_sum_exp(GraphBuilder& graph, const Rows& rows, const Tensor& x);

}  // namespace hone
