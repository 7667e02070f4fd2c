#include "hone/ir/simplify.h"

#include <gtest/gtest.h>

#include "hone/core/fail.h"
#include "hone/ir/interpreter.h"
#include "hone/ir/printer.h"
#include "hone/random.h"

namespace hone {
namespace {

std::string simplified(const Expr& expr) { return to_string(simplify(expr)); }

TEST(Simplify, UndoesSplitsAndFuses) {
  const Var i("i", 5);
  const Var j("j", 8);
  const Var x("x", 120);
  EXPECT_EQ(simplified((i * 8 + j) / 8), "i");
  EXPECT_EQ(simplified((i * 8 + j) % 8), "j");
  EXPECT_EQ(simplified((i * 8 + j) / 16), "i / 2");
  EXPECT_EQ(simplified(x / 4 * 4 + x % 4), "x");
  EXPECT_EQ(simplified(x / 20 * 20 + x / 4 % 5 * 4 + x % 4), "x");
  EXPECT_EQ(simplified(x / 2 / 3), "x / 6");
  EXPECT_EQ(simplified((Var("k", 4) * 2 + j % 2 + j / 2 * 8) / 8), "j / 2");
  EXPECT_EQ(simplified(j + 3 - (i + j) + 4), "7 - i");
  EXPECT_EQ(simplified(minimum(j, 8)), "j");
}

TEST(Simplify, ReasonsAboutSymbols) {
  const Var m = Var::symbol("m");
  const Var n = Var::symbol("n");
  const Var i("i", m);
  const Var j("j", n);
  EXPECT_EQ(simplified((i * n + j) / n), "i");
  EXPECT_EQ(simplified(m * n * 384 / (n * 12)), "m * 32");
  EXPECT_TRUE(can_prove(i * n + j < m * n));
  EXPECT_FALSE(can_prove(i < n));

  const Var tile("tile", ceil_div(n, 8));
  const Var within("within", minimum(8, n - tile * 8));
  EXPECT_TRUE(can_prove(tile < ceil_div(n, 8)));
  EXPECT_FALSE(can_prove(tile + 1 < ceil_div(n, 8)));
  EXPECT_TRUE(can_prove(tile * 8 + within < n));
  EXPECT_FALSE(can_prove(tile * 8 + 7 < n));
}

TEST(Simplify, LeavesFloatsAndWrappingIntegersAlone) {
  const Tensor x("x", DType::F32, {1});
  EXPECT_EQ(simplified(x(0) * constant(DType::F32, 0.0)), "x[0] * f32(0)");
  const Tensor y("y", DType::I64, {1});
  const Expr two = constant(DType::I64, int64_t{2});
  EXPECT_EQ(simplified(y(0) * two / two), "y[0] * i64(2) / i64(2)");
}

TEST(Simplify, RefusesAnExtentThatOverflows) {
  EXPECT_THROW(element_count({int64_t{1} << 40, int64_t{1} << 40}), Refusal);
}

Expr random_index(Random& random, const std::vector<Var>& variables, int depth) {
  if (depth == 0 || random.chance(0.1)) {
    return random.chance(0.3) ? Expr(random.between(-4, 9)) : Expr(random.pick(variables));
  }
  const auto next = [&] { return random_index(random, variables, depth - 1); };
  const Expr a = next();
  const Expr positive = random.chance(0.7)
                            ? Expr(random.between(1, 8))
                            : variables[0] * random.between(1, 2) + random.between(0, 1);
  switch (random.below(10)) {
    case 0: return a + next();
    case 1: return a - next();
    case 2: return a * positive + next();
    case 3: return a / positive;
    case 4: return a % positive;
    case 5: return minimum(a, next());
    case 6: return maximum(a, next());
    case 7: return a / positive * positive + a % positive * random.between(0, 1);
    case 8: return a * random.pick(variables);
    default:
      return select(
          binary(random.pick(std::vector{BinaryOp::Lt, BinaryOp::Le, BinaryOp::Eq, BinaryOp::Ne}),
                 a, next()),
          1, a);
  }
}

TEST(Simplify, KeepsTheValueAndRangeOfRandomExpressions) {
  const Var n = Var::symbol("n");
  const Var tile("tile", ceil_div(n, 4));
  const std::vector<Var> variables{
      n, tile, Var("within", minimum(4, n - tile * 4)), Var("i", 7), Var("j", n), Var("unit", 1)};
  Random random(1);
  for (int round = 0; round < 5000; ++round) {
    const Expr before = random_index(random, variables, 4);
    const Expr after = simplify(before);
    for (int point = 0; point < 8; ++point) {
      std::vector<int64_t> values(variables.size(), random.between(1, 13));
      for (size_t v = 1; v < variables.size(); ++v) {
        values[v] = random.between(0, evaluate(variables[v].extent(), variables, values) - 1);
      }
      const int64_t want = evaluate(before, variables, values);
      ASSERT_EQ(evaluate(after, variables, values), want) << to_string(before) << "\n"
                                                          << to_string(after);
      ASSERT_TRUE(after.range().min <= want && want <= after.range().max) << to_string(after);
    }
  }
}

}  // namespace
}  // namespace hone
