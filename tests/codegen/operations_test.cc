// Every operation on every type, scalar and vectorized, against the interpreter.
#include <gmock/gmock.h>

#include <limits>

#include "hone/ir/printer.h"
#include "support/run_kernel.h"

namespace hone {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

std::vector<Scalar> awkward_values(DType type) {
  if (is_float(type))
    return {0.0, -0.0, 1.0, -2.5, 0.5, 3.5, 300.25, -1e20, infinity, -infinity, std::nan("")};
  std::vector<Scalar> values{infinity, -infinity};
  for (const int64_t value : {0, 1, -1, 2, 7, -7, 100, -128, 70000}) values.emplace_back(value);
  return values;
}

/// Each pair of awkward values, through each formula that accepts `type`.
std::pair<Workload, Arrays> exact_operations(DType type) {
  const std::vector<Scalar> values = awkward_values(type);
  const int64_t count = std::ssize(values);
  const Tensor a("a", type, {count * count});
  const Tensor b("b", type, {count * count});
  Arrays operands{allocate(a), allocate(b)};
  for (int64_t i = 0; i < count * count; ++i) {
    operands[0].set(i, values[i / count]);
    operands[1].set(i, values[i % count]);
  }

  std::vector<Stage> stages;
  std::vector<Tensor> results;
  const auto add = [&](const std::function<Expr(const Indices&)>& formula) {
    try {
      stages.push_back(compute("t", a.shape(), formula));
      results.push_back(stages.back().tensor);
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): not an operation on this type
    }
  };
  using enum UnaryOp;
  for (const UnaryOp op : {Neg, Abs, Not, Sqrt, Floor, Ceil, Round})
    add([&](const Indices& i) { return unary(op, a(i)); });
  using enum BinaryOp;
  for (const BinaryOp op : {Add, Sub, Mul, Div, Mod, Min, Max, And, Or, Eq, Ne, Lt, Le}) {
    add([&](const Indices& i) { return binary(op, a(i), b(i)); });
  }
  for (const DType to :
       {DType::Bool, DType::I8, DType::U8, DType::I32, DType::U64, DType::F16, DType::F32}) {
    add([&](const Indices& i) { return cast(to, a(i)); });
  }
  add([&](const Indices& i) { return maximum(constant(type, int64_t{0}), a(i)); });
  add([&](const Indices& i) { return cast(DType::I32, (i[0] - 50) / 7 * 10 + (i[0] - 50) % 7); });
  return {Workload({{a}, {b}}, stages, results), operands};
}

Kernel vectorized(const Workload& workload, int64_t lanes) {
  Schedule schedule(workload);
  for (const Stage& stage : workload.stages()) {
    schedule.apply(Vectorize{schedule.apply(Split{{stage.tensor.name(), "i0"}, lanes}).second});
  }
  return lower(schedule);
}

class Operations : public testing::TestWithParam<DType> {};

TEST_P(Operations, MatchTheInterpreter) {
  const auto [workload, operands] = exact_operations(GetParam());
  SCOPED_TRACE(workload.text());
  const Arrays want = interpret(workload, operands);
  ASSERT_GE(want.size(), 17);
  for (const int64_t lanes : {1, 8})
    EXPECT_TRUE(same_values(CompiledKernel(vectorized(workload, lanes))(operands), want));
}

INSTANTIATE_TEST_SUITE_P(Types, Operations,
                         testing::Values(DType::Bool, DType::I8, DType::U8, DType::I32, DType::I64,
                                         DType::U64, DType::F16, DType::F32, DType::F64),
                         [](const auto& type) { return std::string(to_string(type.param)); });

TEST(InlineMaths, StaysWithinItsStatedError) {
  std::vector<double> points{0, infinity, -infinity, std::nan(""), 1e-30, -1e38, 1e38, 88.7, 88.8};
  for (int i = -20000; i <= 20000; ++i) points.push_back(100 * std::pow(i / 20000.0, 3));
  const Tensor x = samples::f32({points.size()});
  Array input = allocate(x);
  for (int64_t i = 0; i < input.size(); ++i) input.set(i, points[i]);

  for (const UnaryOp op : {UnaryOp::Exp, UnaryOp::Erf, UnaryOp::Tanh}) {
    const Stage stage = compute("y", x.shape(), [&](const Indices& i) { return unary(op, x(i)); });
    const Workload workload({{x}}, {stage}, {stage.tensor});
    const Array want = interpret(workload, {input}).at(0);
    const Array got = CompiledKernel(vectorized(workload, 16))({input}).at(0);
    for (int64_t i = 0; i < want.size(); ++i) {
      const double exact = to_double(want.get(i));
      const bool is_special = !std::isfinite(exact) || points[i] == 0 || std::isinf(points[i]);
      const double error = is_special ? 0 : std::max(1e-6 * std::abs(exact), 2e-38);
      ASSERT_THAT(to_double(got.get(i)), testing::NanSensitiveDoubleNear(exact, error))
          << to_string(op) << " of " << points[i];
    }
  }
}

TEST(CheckedIndex, FailsOnlyWhereItIsEvaluated) {
  const Tensor table = samples::f32({4});
  const Tensor picks("picks", DType::I64, {11});
  const Stage gather = compute("gather", {11}, [&](const Indices& i) {
    const Expr pick = cast(DType::Index, picks(i));
    return select(pick >= 0, table(binary(BinaryOp::Checked, pick, 4)), samples::real(9));
  });
  const Workload workload({{table}, {picks}}, {gather}, {gather.tensor});
  for (const int64_t lanes : {1, 8}) {
    const CompiledKernel kernel(vectorized(workload, lanes));
    Arrays operands{allocate(table), allocate(picks)};
    operands[1].set(3, int64_t{-1} << 40);
    EXPECT_EQ(kernel(operands).at(0).get(3), Scalar(9.0));
    operands[1].set(10, int64_t{1} << 40);
    EXPECT_THAT([&] { kernel(operands); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("out of range")));
  }
}

TEST(Generate, UsesEachTargetsVectors) {
  const Workload workload = samples::dense(4, 64, 32);
  const auto assembly = [&](const std::string& name) {
    const Target target = resolve_target(name, 1);
    Schedule schedule(workload);
    schedule.apply(RewriteLayout{"t0", "x1", {{1, 1}, {0, 1}}});
    const LoopRef lanes = schedule.apply(Split{{"t0", "i1"}, target.vector_bytes() / 4}).second;
    schedule.apply(Reorder{{{"t0", "k0"}, lanes}});
    schedule.apply(Vectorize{lanes});
    return generate({{{"run", lower(schedule).run}}}, target, CodeForm::Assembly);
  };
  EXPECT_THAT(assembly("x86-64-v3"), testing::ContainsRegex("vfmadd[0-9]+ps[^\n]*%ymm"));
  EXPECT_THAT(assembly("skylake-avx512"), testing::ContainsRegex("vfmadd[0-9]+ps[^\n]*%zmm"));
  EXPECT_THAT(assembly("neoverse-n1"), testing::ContainsRegex("fmla[^\n]*\\.4s"));
  EXPECT_EQ(assembly("skylake-avx512"), assembly("skylake-avx512"));
}

}  // namespace
}  // namespace hone
