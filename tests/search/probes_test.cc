// Programs that are right on random operands near 1, and wrong on others, meet a real runner.
#include <gmock/gmock.h>

#include "hone/runner/local_runner.h"
#include "hone/search/measurer.h"
#include "hone/space/defaults.h"
#include "hone/target/names.h"
#include "support/attention_workloads.h"
#include "workloads.h"

namespace hone {
namespace {

using samples::real;
using testing::HasSubstr;
using Status = Measurement::Status;

class Probes : public testing::Test {
 protected:
  using Pair = std::function<Expr(const Expr& own, const Expr& neighbour)>;

  /// finish(sum of `term` over each row), where a term also sees the next row.
  static Workload row_sums(const Pair& term, const ExprFunction& finish = std::identity{}) {
    const Tensor x = samples::f32({4001, 8});
    const Stage sum = reduce(
        "sum", {4000}, Reducer::Sum, {8},
        [&](const Indices& i, const Indices& k) { return term(x(i[0], k[0]), x(i[0] + 1, k[0])); });
    const Stage y = compute("y", {4000}, [&](const Indices& i) { return finish(sum.tensor(i)); });
    return {{{x}}, {sum, y}, {y.tensor}};
  }
  static Expr own(const Expr& value, const Expr& /*neighbour*/) { return value; }

  [[nodiscard]] RunnerProgram default_of(const Workload& workload) const {
    return measurer.build(replay(workload, default_trace(workload, {target})));
  }
  /// Runs `actual` alone, in the place of `wanted`.
  Measurement check(const Workload& wanted, const Workload& actual) {
    return measurer.measure({wanted}, default_of(actual), nullptr, Effort::Search);
  }

  LocalRunner runner;
  RunnerPool pool{runner.access()};
  Target target = resolve_target("native", 2);
  RunnerMeasurer measurer{pool, target};
};

TEST_F(Probes, CatchASumOfZerosThatIsNotZero) {
  const Workload offset = row_sums(own, [](const Expr& sum) { return sum + real(1e-7); });
  const Measurement measured = check(row_sums(own), offset);
  EXPECT_EQ(measured.status, Status::Wrong);
  EXPECT_THAT(measured.detail, HasSubstr("given zeros"));
}

TEST_F(Probes, CatchAnInexactSumOfWholeNumbersThatIsRounded) {
  const ExprFunction floor = std::bind_front(unary, UnaryOp::Floor);
  const Pair thirds = [](const Expr& value, const Expr&) { return value * real(0.9999999); };
  EXPECT_THAT(check(row_sums(own, floor), row_sums(thirds, floor)).detail,
              HasSubstr("given small whole numbers"));
}

TEST_F(Probes, CatchAnOutlierThatReachesOtherResults) {
  const Pair mixed = [](const Expr& value, const Expr& next) {
    return select(equal(value, real(0)), value, value + next - next);
  };
  EXPECT_THAT(check(row_sums(own), row_sums(mixed)).detail, HasSubstr("given an outlier"));
}

TEST_F(Probes, CatchANanThatReachesOtherResults) {
  const Pair mixed = [](const Expr& value, const Expr& next) { return value + next * real(0); };
  EXPECT_THAT(check(row_sums(own), row_sums(mixed)).detail, HasSubstr("given a NaN"));
}

TEST_F(Probes, AreMetByACandidateOnlyWhenItIsAboutToLead) {
  const Pair mixed = [](const Expr& value, const Expr& next) { return value + next * real(0); };
  const Pair slow = [](const Expr& value, const Expr&) {
    const Expr one = unary(UnaryOp::Cos, value * real(0));
    return value * one;
  };
  const TuningTask task{row_sums(own)};
  const RunnerProgram candidate = default_of(row_sums(mixed));
  const RunnerProgram control = default_of(row_sums(slow));
  EXPECT_EQ(measurer.measure(task, candidate, &control, Effort::Search).status, Status::Ok);
  EXPECT_EQ(measurer.measure(task, candidate, &control, Effort::Confirm).status, Status::Wrong);
}

TEST_F(Probes, PassRightSchedules) {
  for (const Workload& workload : {samples::convolution(30, 30, 96, 96, 1), samples::rows(300, 411),
                                   samples::pooled_product(40, 40, 64, 64)}) {
    const Measurement measured = check(workload, workload);
    EXPECT_EQ(measured.status, Status::Ok) << measured.detail;
  }
}

TEST_F(Probes, PassAProductOfTwoValuesThatWinogradTakesOffZero) {
  const Workload plain = samples::convolution(30, 30, 64, 64, 1);
  std::vector<Stage> stages = plain.stages();
  const Tensor sum = stages.back().tensor;
  stages.push_back(compute("gated", sum.shape(),
                           [&](const Indices& i) { return sum(i) * maximum(sum(i), real(0)); }));
  const Workload gated(plain.operands(), stages, {stages.back().tensor});
  const Measurement measured = check(gated, gated);
  EXPECT_EQ(measured.status, Status::Ok) << measured.detail;
}

// The plain loops of this product would take a minute.
TEST_F(Probes, ANaNThatFillsAPartIsNotTakenForAnUnwrittenResult) {
  const Workload large =
      samples::attention({.queries = 2048, .keys = 2048, .heads = 8, .depth = 64});
  const Measurement measured = check(large, large);
  EXPECT_EQ(measured.status, Status::Ok) << measured.detail;
}

TEST_F(Probes, ALargeKernelIsRunInPartAndStillChecked) {
  constexpr int64_t depth = 4096;
  const Workload large = dense(2048, 2048, depth);
  const Measurement measured = check(large, large);
  EXPECT_EQ(measured.status, Status::Ok) << measured.detail;

  Stage short_sum = large.stages()[0];
  const Var term("k", depth - 1);
  short_sum.value = substitute(short_sum.value, {{short_sum.reduced[0], term}});
  short_sum.reduced = {term};
  EXPECT_EQ(check(large, {large.operands(), {short_sum}, large.results()}).status, Status::Wrong);
  EXPECT_THAT(check(large, dense(1900, 2048, depth)).detail, HasSubstr("unwritten"));
}

}  // namespace
}  // namespace hone
