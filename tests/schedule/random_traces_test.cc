// Any sequence of steps that is accepted must compute what the formulas say.
#include <gtest/gtest.h>

#include <set>

#include "hone/ir/printer.h"
#include "hone/ir/verifier.h"
#include "support/attention_workloads.h"
#include "support/random_steps.h"
#include "support/run_kernel.h"

namespace hone {
namespace {

class RandomTraces : public testing::TestWithParam<samples::Sample> {};

TEST_P(RandomTraces, SurviveJsonAndPreserveResults) {
  const Workload& workload = GetParam().workload;
  const Oracle oracle(GetParam());
  for (uint64_t seed = 0; seed < 25; ++seed) {
    const Trace trace = RandomSteps(workload, seed).draw(30);
    SCOPED_TRACE(to_string(trace));
    const LoweredKernel kernel = lower(replay(workload, parse_trace(to_json(trace))));
    verify(kernel.run);
    ASSERT_EQ(to_string(kernel.run), to_string(lower(replay(workload, trace)).run));
    ASSERT_TRUE(
        oracle.agrees_with([&](const Arrays& operands,
                               const Sizes& sizes) { return interpret(kernel, operands, sizes); },
                           rounding_of(trace)));
    ASSERT_TRUE(oracle.agrees_with(CpuKernelRunner(kernel), rounding_of(trace)))
        << to_string(kernel.run);
  }
}

INSTANTIATE_TEST_SUITE_P(Samples, RandomTraces, testing::ValuesIn(samples::all()),
                         testing::PrintToStringParamName());

TEST(RandomStepsTest, UseEveryPrimitive) {
  // No draw would meet their conditions. The random points of the GPU's space have them.
  std::set<size_t> used{Step(Swizzle{}).index(), Step(BulkCopy{}).index(),
                        Step(LaunchEarly{}).index()};
  for (const Workload& workload :
       {samples::convolution(5, 7, 3, 17, 1), samples::gram(2, 7, 13), samples::dense(13, 37, 11),
        samples::attention({}), samples::spread(11, 3)}) {
    for (uint64_t seed = 0; seed < 25; ++seed) {
      for (const char* target : {"x86-64", "opencl"}) {
        for (const Step& step :
             RandomSteps(workload, seed, resolve_target(target, 1)).draw(30).steps)
          used.insert(step.index());
      }
    }
  }
  EXPECT_EQ(used.size(), std::variant_size_v<Step>) << "add a case to support/random_steps.h";
}

}  // namespace
}  // namespace hone
