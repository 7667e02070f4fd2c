#include <gmock/gmock.h>

#include <algorithm>
#include <map>

#include "hone/core/host.h"
#include "hone/ir/printer.h"
#include "hone/lower/passes.h"
#include "hone/space/defaults.h"
#include "hone/target/instructions.h"
#include "support/error_of.h"
#include "support/rounding_cases.h"

namespace hone {
namespace {

std::vector<samples::Sample> space_samples() {
  std::vector<samples::Sample> all = samples::all();
  all.push_back({"deep_dense", samples::dense(9, 70, 300)});
  all.push_back({"deep_convolution", samples::convolution(3, 4, 40, 35, 1)});
  all.push_back({"deep_nibble_product", samples::nibble_product(DType::U4, 2, 70, 128)});
  return all;
}

class CpuSpace : public testing::TestWithParam<samples::Sample> {};

/// `trace`, leaving the choice open where it names an instruction that this machine lacks.
Trace for_this_machine(Trace trace) {
  const Target native = resolve_target("native", 1);
  for (Step& step : trace.steps) {
    auto* tensorize = std::get_if<Tensorize>(&step);
    if (tensorize != nullptr && !tensorize->instruction.empty() &&
        !instruction_named(tensorize->instruction).needs.are_met_by(native)) {
      tensorize->instruction.clear();
    }
  }
  return trace;
}

// Schedules for 4, 8 and 16 lanes are all compiled for this machine, and run.
TEST_P(CpuSpace, HoldsOnlyRightSchedules) {
  const Oracle oracle(GetParam());
  Random random(1);
  for (const char* target : {"neoverse-n1,l1=4", "x86-64-v3,l1=4", "skylake-avx512,l1=4"}) {
    for (int point = 0; point < 6; ++point) {
      Schedule schedule(GetParam().workload, {.random = point == 0 ? nullptr : &random});
      built_in_space(schedule, {resolve_target(target, 2), GetParam().sizes[0]});
      SCOPED_TRACE(to_string(schedule.trace()));
      EXPECT_NO_THROW((void)fit_to_target(lower(schedule).run, resolve_target(target, 2)));
      const Trace trace = for_this_machine(schedule.trace());
      ASSERT_TRUE(oracle.agrees_with(CpuKernelRunner(lower(replay(GetParam().workload, trace))),
                                     rounding_of(trace)));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Samples, CpuSpace, testing::ValuesIn(space_samples()),
                         testing::PrintToStringParamName());

TEST(CpuSpaceRounding, IsCarefulAtEveryPoint) {
  const auto runner_of = [](const samples::Sample& sample, int seed) {
    Random random(seed);
    Schedule schedule(sample.workload, {.random = seed == 0 ? nullptr : &random});
    built_in_space(schedule, {resolve_target("x86-64-v3", 2), sample.sizes[0]});
    return CpuKernelRunner(lower(schedule));
  };
  EXPECT_TRUE(samples::rounds_carefully(runner_of, 8));
}

/// softmax(q * transpose(k)) * v, short of the exponentials, over `n` keys and queries.
Workload attention(const Var& n) {
  const Tensor q = samples::f32({n, 64});
  const Tensor k = samples::f32({n, 64});
  const Tensor v = samples::f32({n, 64});
  const Stage scores =
      reduce("scores", {n, n}, Reducer::Sum, {64},
             [&](const Indices& i, const Indices& d) { return q(i[0], d[0]) * k(i[1], d[0]); });
  const Stage top = reduce("top", {n}, Reducer::Max, {n}, [&](const Indices& i, const Indices& j) {
    return scores.tensor(i[0], j[0]);
  });
  const Stage weights = compute("weights", {n, n}, [&](const Indices& i) {
    return unary(UnaryOp::Exp, scores.tensor(i) - top.tensor(i[0]));
  });
  const Stage out =
      reduce("out", {n, 64}, Reducer::Sum, {n}, [&](const Indices& i, const Indices& j) {
        return weights.tensor(i[0], j[0]) * v(j[0], i[1]);
      });
  return {{{q}, {k}, {v}}, {scores, top, weights, out}, {out.tensor}, {n}};
}

TEST(Growth, AScheduleThatRepeatsAStageForEachPartOfASymbolicAxisIsRefused) {
  Schedule schedule(attention(Var::symbol("n")));
  const LoopRef columns = schedule.apply(Split{{"t2", "i1"}, 16}).first;
  schedule.apply(ComputeAt{"t1", columns});
  EXPECT_THAT(error_of([&] { (void)lower(schedule); }), testing::HasSubstr("power 3 of [n0]"));
}

TEST(Growth, NoPointOfTheSpaceIsCubicThoughItIsMadeForSmallSizes) {
  const Workload workload = attention(Var::symbol("n"));
  const SpaceContext context{resolve_target("x86-64-v3", 2), {4}};
  EXPECT_THAT(to_string(default_trace(workload, context)),
              testing::HasSubstr("compute_at(stage=t0, loop=t3."));
  Random random(1);
  for (int point = 0; point < 50; ++point) {
    Schedule schedule(workload, {.random = &random});
    built_in_space(schedule, context);
    EXPECT_EQ(error_of([&] { (void)lower(schedule); }), "no error");
  }
}

TEST(DefaultSchedule, MultipliesBytesWithEachTargetsDotProducts) {
  const std::map<std::string, std::string> instructions{
      {"cascadelake", "vpdpbusd"}, {"alderlake", "vpdpbusd"}, {"skylake-avx512", "vpmaddwd"},
      {"haswell", "vpmaddwd"},     {"x86-64", "pmaddwd"},     {"neoverse-n1", "dot\t"}};
  for (const DType left : {DType::U8, DType::I8}) {
    for (const DType right : {DType::U8, DType::I8}) {
      const samples::Sample sample{"", samples::byte_product(left, right, 3, 27, 30)};
      const Oracle oracle(sample);
      for (const auto& [name, instruction] : instructions) {
        const Target target = resolve_target(name, 1);
        const LoweredKernel kernel =
            lower(replay(sample.workload, default_trace(sample.workload, {target})));
        EXPECT_THAT(generate({{{"run", kernel.run}}}, target, CodeForm::Assembly),
                    testing::HasSubstr(instruction))
            << name;
        const bool runs_here = std::ranges::includes(host_features(), target.features) &&
                               target.architecture == host_architecture();
        LoweredKernel fitted = kernel;
        fitted.run = run_passes(kernel.run, target);
        const auto interpreted = [&](const Arrays& operands, const Sizes& sizes) {
          return interpret(fitted, operands, sizes);
        };
        EXPECT_TRUE(runs_here ? oracle.agrees_with(CpuKernelRunner(kernel, target))
                              : oracle.agrees_with(interpreted))
            << name;
      }
    }
  }
}

TEST(DefaultSchedule, WidensBytesOnceWhereTheTargetHasNoDotProducts) {
  const auto widens = [](const char* target) {
    const Workload workload = samples::byte_product(DType::U8, DType::I8, 30, 70, 100);
    return to_string(default_trace(workload, {resolve_target(target, 1)})).find("widen(") !=
           std::string::npos;
  };
  EXPECT_TRUE(widens("haswell"));
  EXPECT_FALSE(widens("cascadelake"));
  EXPECT_FALSE(widens("neoverse-n1"));
}

TEST(DefaultSchedule, GathersNeitherSumsNorGroups) {
  const Workload workload = samples::grouped_product(30, 6);
  const Target target = resolve_target("skylake-avx512", 2);
  const LoweredKernel kernel = lower(replay(workload, default_trace(workload, {target})));
  EXPECT_THAT(generate({{{"run", kernel.run}}}, target, CodeForm::Source),
              testing::Not(testing::HasSubstr("gather")));
}

TEST(DefaultSchedule, KeepsAProductsSumsInRegistersAndRewritesOnlyItsConstant) {
  const Workload workload = samples::dense(197, 384, 384);
  for (const char* name : {"x86-64-v3", "skylake-avx512", "neoverse-n1"}) {
    const Target target = resolve_target(name, 2);
    const LoweredKernel kernel = lower(replay(workload, default_trace(workload, {target})));
    EXPECT_THAT(kernel.rewritten, testing::ElementsAre(1));
    EXPECT_THAT(to_string(kernel.run), testing::HasSubstr("parallel for"));
    // Scratch memory and gathers would both show as these.
    const std::string code = generate({{{"run", kernel.run}}}, target, CodeForm::Source);
    EXPECT_THAT(code, testing::Not(testing::HasSubstr("gather")));
    EXPECT_THAT(code, testing::Not(testing::HasSubstr("= call ptr")));
  }
}

}  // namespace
}  // namespace hone
