#include "hone/search/space.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>

#include "hone/core/host.h"
#include "hone/ir/printer.h"
#include "support/run_kernel.h"

namespace hone {
namespace {

std::vector<samples::Sample> space_samples() {
  std::vector<samples::Sample> all = samples::all();
  all.push_back({"deep_dense", samples::dense(9, 70, 300)});
  all.push_back({"deep_convolution", samples::convolution(3, 4, 40, 35, 1)});
  return all;
}

class CpuSpace : public testing::TestWithParam<samples::Sample> {};

// Schedules for 4, 8 and 16 lanes are all compiled for this machine, and run.
TEST_P(CpuSpace, HoldsOnlyRightSchedules) {
  const Oracle oracle(GetParam());
  Random random(1);
  for (const char* target : {"neoverse-n1,l1=4", "x86-64-v3,l1=4", "skylake-avx512,l1=4"}) {
    for (int point = 0; point < 6; ++point) {
      Schedule schedule(GetParam().workload, {.random = point == 0 ? nullptr : &random});
      built_in_space(schedule, {resolve_target(target, 2), GetParam().sizes[0]});
      ASSERT_TRUE(
          oracle.agrees_with(CpuKernelRunner(lower(schedule)), rounding_of(schedule.trace())))
          << to_string(schedule.trace());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Samples, CpuSpace, testing::ValuesIn(space_samples()),
                         testing::PrintToStringParamName());

TEST(Winograd, IsRightForEachTileAndEveryRemainderOfTheImage) {
  Random random(2);
  for (const int64_t tile : {2, 4}) {
    for (const auto& [height, width] : {std::pair(8, 12), {9, 14}, {11, 7}}) {
      const samples::Sample sample{"", samples::convolution(height, width, 29, 31, 1)};
      const Oracle oracle(sample);
      const std::string decision = sample.workload.results()[0].name() + ".winograd";
      for (const char* target : {"x86-64-v3", "skylake-avx512"}) {
        Schedule schedule(sample.workload, {{{decision, tile}}, &random});
        built_in_space(schedule, {resolve_target(target, 2)});
        const Trace& trace = schedule.trace();
        ASSERT_EQ(trace.decisions().at(decision), tile) << height << "x" << width;
        ASSERT_TRUE(oracle.agrees_with(CpuKernelRunner(lower(schedule)), rounding_of(trace)))
            << to_string(trace);
      }
    }
  }
}

TEST(Winograd, KeepsOneBandOfASymbolicImageInEachTask) {
  const Var height = Var::symbol("height");
  const Var width = Var::symbol("width");
  const Tensor x("x", DType::F32, {height + 2, width + 2, 64});
  const Tensor w("w", DType::F32, {64, 64, 3, 3});
  const Stage y = reduce("y", {height, width, 64}, Reducer::Sum, {64, 3, 3},
                         [&](const Indices& i, const Indices& k) {
                           return x(i[0] + k[1], i[1] + k[2], k[0]) * w(i[2], k[0], k[1], k[2]);
                         });
  const Workload workload({{x}, {w, true}}, {y}, {y.tensor}, {height, width});
  const Kernel kernel =
      lower(replay(workload, default_trace(workload, {resolve_target("x86-64-v3", 2), {64, 64}})));
  int bounded = 0;
  visit(kernel.run.body, [&](const Stmt& stmt) {
    const auto* scope = stmt.as<Allocate>();
    if (scope == nullptr) return;
    EXPECT_TRUE(scope->tensor.span().as_int()) << scope->tensor.name();
    ++bounded;
  });
  EXPECT_GE(bounded, 4);
}

TEST(Winograd, IsTheDefaultOnlyForDeepConvolutionsThatMoveByOnes) {
  const auto transforms = [](const Workload& workload) {
    return std::ranges::any_of(
        default_trace(workload, {resolve_target("x86-64-v3", 2)}).steps,
        [](const Step& step) { return std::holds_alternative<Winograd>(step); });
  };
  EXPECT_TRUE(transforms(samples::convolution(30, 30, 96, 96, 1)));
  EXPECT_FALSE(transforms(samples::convolution(30, 30, 96, 96, 2)));
  EXPECT_FALSE(transforms(samples::convolution(30, 30, 1, 96, 1)));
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
        const Kernel kernel =
            lower(replay(sample.workload, default_trace(sample.workload, {target})));
        EXPECT_THAT(generate({{{"run", kernel.run}}}, target, CodeForm::Assembly),
                    testing::HasSubstr(instruction))
            << name;
        const bool runs_here = std::ranges::includes(host_features(), target.features) &&
                               target.architecture == host_architecture();
        EXPECT_TRUE(oracle.agrees_with(runs_here ? CpuKernelRunner(kernel, target)
                                                 : CpuKernelRunner(kernel)))
            << name;
      }
    }
  }
}

TEST(DefaultSchedule, GathersNeitherSumsNorGroups) {
  const Workload workload = samples::grouped_product(30, 6);
  const Target target = resolve_target("skylake-avx512", 2);
  const Kernel kernel = lower(replay(workload, default_trace(workload, {target})));
  EXPECT_THAT(generate({{{"run", kernel.run}}}, target, CodeForm::Source),
              testing::Not(testing::HasSubstr("gather")));
}

TEST(DefaultSchedule, KeepsAProductsSumsInRegistersAndRewritesOnlyItsConstant) {
  const Workload workload = samples::dense(197, 384, 384);
  for (const char* name : {"x86-64-v3", "skylake-avx512", "neoverse-n1"}) {
    const Target target = resolve_target(name, 2);
    const Kernel kernel = lower(replay(workload, default_trace(workload, {target})));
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
