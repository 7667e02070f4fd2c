// Every operation on every type, scalar and vectorized, against the interpreter.
#include <gmock/gmock.h>

#include "hone/ir/printer.h"
#include "support/exact_operations.h"

namespace hone {
namespace {

LoweredKernel vectorized(const Workload& workload, int64_t lanes) {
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
    EXPECT_TRUE(same_values(CpuKernelRunner(vectorized(workload, lanes))(operands), want));
}

INSTANTIATE_TEST_SUITE_P(Types, Operations, element_types, name_of_type);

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
    const Array got = CpuKernelRunner(vectorized(workload, 16))({input}).at(0);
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
    const CpuKernelRunner kernel(vectorized(workload, lanes));
    Arrays operands{allocate(table), allocate(picks)};
    operands[1].set(3, int64_t{-1} << 40);
    EXPECT_EQ(kernel(operands).at(0).get(3), Scalar(9.0));
    operands[1].set(10, int64_t{1} << 40);
    EXPECT_THAT([&] { kernel(operands); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("out of range")));
  }
}

TEST(Generate, LoadsNeighbouringNibblesWithoutGathering) {
  const auto source = [](int64_t columns) {
    Schedule schedule(samples::nibble_product(DType::I4, 1, columns, 8));
    const LoopRef lanes = schedule.apply(Split{{"t0", "i1"}, 8}).second;
    schedule.apply(Reorder{{{"t0", "k0"}, lanes}});
    schedule.apply(Vectorize{lanes});
    return generate({{{"run", lower(schedule).run}}}, resolve_target("x86-64-v3", 1),
                    CodeForm::Source);
  };
  EXPECT_THAT(source(32), testing::HasSubstr("load <4 x i8>"));
  EXPECT_THAT(source(30), testing::Not(testing::HasSubstr("gather")));
  // Every other row begins in the middle of a byte.
  EXPECT_THAT(source(31), testing::HasSubstr("gather"));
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
