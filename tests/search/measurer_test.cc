#include "hone/search/measurer.h"

#include <gmock/gmock.h>

#include "cases.h"
#include "hone/database/ranking.h"
#include "hone/runner/local_runner.h"
#include "hone/search/tuner.h"
#include "hone/target/names.h"
#include "support/scratch_folder.h"
#include "workloads.h"

namespace hone {
namespace {

using testing::ElementsAre;

std::vector<OperandSpec> operands_of(const Workload& workload) {
  return make_cases({workload}).at(0).operands;
}

TEST(Tolerance, AllowsFlipsOnlyWhereAFloatSumIsRounded) {
  const auto flip_share = [](DType type) {
    const Tensor x("x", type, {8});
    const Stage sum =
        compute("sum", {8}, [&](const Indices& i) { return cast(DType::U8, x(i) * x(i) + x(i)); });
    return tolerance_for(Workload({{x}}, {sum}, {sum.tensor})).flip_share;
  };
  EXPECT_EQ(flip_share(DType::F32), 1e-3);
  EXPECT_EQ(flip_share(DType::I32), 0);
}

TEST(Tolerance, AllowsFewerFlipsAtAThresholdAndNoneAtABend) {
  const Tensor x("x", DType::F32, {8});
  const auto flip_share = [&](const std::function<Expr(const Expr&)>& finish) {
    return tolerance_for(elementwise({{x}}, {8},
                                     [&](const Indices& i) { return finish(x(i) * x(i) + x(i)); }))
        .flip_share;
  };
  const Expr zero = constant(DType::F32, 0.0);
  EXPECT_EQ(flip_share([&](const Expr& sum) { return sum > zero; }), 1e-4);
  EXPECT_EQ(flip_share([&](const Expr& sum) { return select(sum < zero, sum * sum, sum); }), 0);
}

TEST(Cases, KeepALongSumNearOne) {
  const auto operands = operands_of(dense(4, 4, 900));
  EXPECT_EQ(operands[0].high, 1);
  EXPECT_DOUBLE_EQ(operands[1].high, 0.1);
}

/// y[i] = table[ids[i] + shift]
Workload lookup(int64_t shift) {
  const Tensor table("table", DType::F32, {50});
  const Tensor ids("ids", DType::I64, {200});
  return elementwise({{table}, {ids}}, {200}, [&](const Indices& i) {
    return table(
        binary(BinaryOp::Checked, cast(DType::Index, ids(i) + constant(DType::I64, shift)), 50));
  });
}

TEST(Cases, KeepIndicesInRange) {
  const OperandSpec ids = operands_of(lookup(0))[1];
  EXPECT_EQ(ids.low, 0);
  EXPECT_EQ(ids.high, 49);
  const OperandSpec shifted = operands_of(lookup(30))[1];
  EXPECT_GT(shifted.high, 0);
  EXPECT_LT(shifted.high + 30, 50);
}

TEST(Cases, MakeOnlyDivisorsAndRadicandsPositive) {
  const Tensor x("x", DType::F32, {8});
  const Tensor variance("variance", DType::F32, {8});
  const auto operands = operands_of(elementwise({{x}, {variance}}, {8}, [&](const Indices& i) {
    return x(i) / unary(UnaryOp::Sqrt, x(i) * x(i) + variance(i));
  }));
  EXPECT_LT(operands[0].low, 0);
  EXPECT_GT(operands[1].low, 0);
}

TEST(Cases, LeaveRoomBetweenTheLimitsOfAClamp) {
  const Tensor x("x", DType::F32, {8});
  const Tensor low("low", DType::F32, {});
  const Tensor high("high", DType::F32, {});
  const auto operands = operands_of(elementwise({{x}, {low}, {high}}, {8}, [&](const Indices& i) {
    return minimum(maximum(x(i), low()), high());
  }));
  EXPECT_LT(operands[1].high, 0);
  EXPECT_GT(operands[2].low, 0);
}

TEST(Cases, TimeOneSizeAndCheckTheOthers) {
  std::vector<std::pair<int64_t, bool>> sizes;
  for (const RunnerCase& one :
       make_cases({dense(Var::symbol("n"), 8, 8), "", 1, {64}, true, {{1}, {64}, {71}}})) {
    sizes.emplace_back(one.symbols.at(0), one.timed);
    EXPECT_EQ(one.operands[0].elements, one.symbols[0] * 8);
    EXPECT_FALSE(one.operands[0].cold);
    EXPECT_TRUE(one.operands[1].cold);
  }
  using testing::Pair;
  EXPECT_THAT(sizes, ElementsAre(Pair(64, true), Pair(1, false), Pair(71, false)));
}

class RealRunner : public testing::Test {
 protected:
  LocalRunner runner;
  RunnerPool pool{runner.access()};
  Target target = resolve_target("native", 2);
  RunnerMeasurer measurer{pool, target};
};

TEST_F(RealRunner, CatchesOneTermDroppedFromALongSum) {
  constexpr int64_t depth = 4608;
  const Tensor x("x", DType::F32, {4, depth});
  const Tensor w("w", DType::F32, {16, depth});
  const Stage y =
      reduce("y", {4, 16}, Reducer::Sum, {depth - 1},
             [&](const Indices& i, const Indices& k) { return x(i[0], k[0]) * w(i[1], k[0]); });
  const Workload one_short({{x}, {w, true}}, {y}, {y.tensor});
  const Measurement measured = measurer.measure(
      {dense(4, 16, depth)}, measurer.build(Schedule(one_short)), nullptr, Effort::Search);
  EXPECT_EQ(measured.status, Measurement::Status::Wrong);
}

TEST_F(RealRunner, BuildsNoReferenceForATaskThatIsOnlySpotChecked) {
  const auto same_reference = [&](int64_t extent) {
    return measurer.describe({dense(extent, extent, extent)}).reference ==
           measurer.describe({dense(extent, extent, 2 * extent)}).reference;
  };
  EXPECT_FALSE(same_reference(16));
  EXPECT_TRUE(same_reference(2048));
}

TEST_F(RealRunner, TunesFixedSymbolicAndIndexedWorkloads) {
  const std::vector<TuningTask> tasks{
      {dense(37, 53, 41), "primes", 1, {}, true},
      {dense(Var::symbol("n"), 24, 16), "symbolic", 1, {64}, false, {{1}, {37}}},
      {lookup(30), "lookup"}};
  const ScratchFolder folder;
  DatabaseWriter writer(folder.path());
  const TuningSummary summary = tune_tasks(tasks, {{.trials = 18}, target}, {}, writer, measurer);
  EXPECT_EQ(summary.trials, 18);
  EXPECT_EQ(summary.failed, 0);
  EXPECT_EQ(summary.wrong, 0);
  const Database database = Database::load(folder.path());
  for (const TaskFigures& task : summary.tasks) {
    const RankedSchedule best = rank_schedules(database.records(task.key), target).at(0);
    EXPECT_TRUE(best.confirmed);
    EXPECT_NEAR(best.ratio * task.gain, 1, 1e-6);
  }
}

}  // namespace
}  // namespace hone
