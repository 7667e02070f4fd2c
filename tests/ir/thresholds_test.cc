#include "hone/ir/thresholds.h"

#include <gtest/gtest.h>

#include <cmath>

#include "hone/ir/parser.h"
#include "support/sample_workloads.h"

namespace hone {
namespace {

using samples::real;

/// Whether `x` is before a threshold, when `finish` reads a sum over it.
bool is_at_stake(const ExprFunction& term, const ExprFunction& finish) {
  const Tensor x("x", DType::F32, {8});
  const Stage sum = reduce("sum", {}, Reducer::Sum, {8},
                           [&](const Indices&, const Indices& k) { return term(x(k)); });
  const Stage last = compute("last", {}, [&](const Indices&) { return finish(sum.tensor()); });
  return before_thresholds({sum, last}).contains(x);
}

bool is_at_stake(const ExprFunction& finish) { return is_at_stake(std::identity{}, finish); }

TEST(Thresholds, AreComparisonsRoundingsAndRemainders) {
  EXPECT_TRUE(is_at_stake([](const Expr& v) { return v > real(0); }));
  EXPECT_TRUE(is_at_stake([](const Expr& v) { return unary(UnaryOp::Exp, v) <= real(1); }));
  EXPECT_TRUE(is_at_stake([](const Expr& v) { return select(v < real(1), real(0), v); }));
  EXPECT_TRUE(is_at_stake([](const Expr& v) { return unary(UnaryOp::Floor, v); }));
  EXPECT_TRUE(is_at_stake([](const Expr& v) { return cast(DType::I32, v); }));
  EXPECT_TRUE(is_at_stake([](const Expr& v) { return cast(DType::Bool, v); }));
  EXPECT_TRUE(is_at_stake([](const Expr& v) { return v % real(2); }));
  const Tensor other("other", DType::F32, {2});
  EXPECT_TRUE(is_at_stake([&](const Expr& v) { return select(v > real(0), other(0), other(1)); }));
}

TEST(Thresholds, AreNoBendsAndNoTestsForNanOrInfinity) {
  EXPECT_FALSE(is_at_stake([](const Expr& v) { return maximum(v, real(0)); }));
  EXPECT_FALSE(is_at_stake([](const Expr& v) { return select(v < real(0), v * real(0.1), v); }));
  EXPECT_FALSE(
      is_at_stake([](const Expr& v) { return select(equal(v, real(0)), v, real(1) / v); }));
  EXPECT_FALSE(is_at_stake([](const Expr& v) { return not_equal(v, v); }));
  EXPECT_FALSE(is_at_stake([](const Expr& v) { return equal(v, real(-HUGE_VAL)); }));
}

TEST(Thresholds, IncludeTheRootOfWhatCouldFallBelowZero) {
  const ExprFunction root = std::bind_front(unary, UnaryOp::Sqrt);
  EXPECT_TRUE(is_at_stake(root));
  EXPECT_FALSE(is_at_stake([](const Expr& v) { return v * v; }, root));
}

TEST(Thresholds, MarkASumInItsKeyAndText) {
  const Tensor x("x", DType::F32, {8});
  Stage sum =
      reduce("sum", {}, Reducer::Sum, {8}, [&](const Indices&, const Indices& k) { return x(k); });
  const Workload plain({{x}}, {sum}, {sum.tensor});
  sum.term_by_term = true;
  const Workload marked({{x}}, {sum}, {sum.tensor});
  EXPECT_NE(marked.key(), plain.key());
  EXPECT_EQ(parse_workload(marked.text()).key(), marked.key());
}

}  // namespace
}  // namespace hone
