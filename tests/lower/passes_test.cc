// After every pass, a loop nest is well formed, survives being printed and parsed, and computes
// what the formulas say.
#include <gmock/gmock.h>

#include "hone/ir/parser.h"
#include "hone/ir/printer.h"
#include "hone/ir/verifier.h"
#include "hone/target/instructions.h"
#include "support/error_of.h"
#include "support/gpu_workloads.h"
#include "support/random_steps.h"
#include "support/run_on_gpu.h"

namespace hone {
namespace {

/// A pass may make plain bytes of a buffer of 4-bit elements.
void interpret_on_same_bytes(const LoopNest& nest, Arrays& buffers, const Sizes& sizes) {
  Arrays passed = buffers;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (nest.buffers[i].type() != buffers[i].type)
      passed[i] = {nest.buffers[i].type(), {std::ssize(buffers[i].bytes)}, buffers[i].bytes};
  }
  interpret(nest, passed, sizes);
  for (size_t i = 0; i < buffers.size(); ++i) buffers[i].bytes = passed[i].bytes;
}

void check_each_pass(const samples::Sample& sample, const Oracle& oracle, const Target& target,
                     const Trace& trace) {
  SCOPED_TRACE(to_string(trace));
  const LoweredKernel lowered = lower(replay(sample.workload, trace));
  std::string before;
  for (const std::string_view pass : pass_names(target)) {
    const LoopNest nest = run_passes(lowered.run, target, pass);
    const std::string text = to_string(nest);
    if (text == std::exchange(before, text)) continue;
    SCOPED_TRACE(fmt::format("after {}:\n{}", pass, text));
    verify(nest);
    const LoopNest parsed = parse_loop_nest(text, all_instructions());
    ASSERT_EQ(to_string(parsed), text);
    const auto run = [&](const Arrays& operands, const Sizes& sizes) {
      return run_with(
          lowered, operands, sizes,
          [&](std::string_view name, const LoopNest& own, Arrays& buffers, const Sizes& values) {
            interpret_on_same_bytes(name == "run" ? parsed : own, buffers, values);
          });
    };
    ASSERT_TRUE(oracle.agrees_with(run, std::max(sample.margin, rounding_of(trace))));
  }
}

class EachPass : public testing::TestWithParam<samples::Sample> {};

TEST_P(EachPass, KeepsTheMeaningOfRandomTraces) {
  const Oracle oracle(GetParam());
  for (const char* name : {"x86-64-v3", "cuda:sm_80"}) {
    const Target target = resolve_target(name, 1);
    for (uint64_t seed = 0; seed < 3; ++seed)
      check_each_pass(GetParam(), oracle, target,
                      RandomSteps(GetParam().workload, seed, target).draw(30));
  }
}

TEST_P(EachPass, KeepsTheMeaningOfTheSpacesPoints) {
  const Oracle oracle(GetParam());
  for (const auto& [name, seed] :
       {std::pair("cascadelake", 0), {"cuda:sm_75", 1}, {"cuda:sm_80", 0}}) {
    const Target target = resolve_target(name, 1);
    check_each_pass(GetParam(), oracle, target, point_of_space(GetParam(), target, seed));
  }
}

INSTANTIATE_TEST_SUITE_P(Samples, EachPass, testing::ValuesIn(samples::for_gpus()),
                         testing::PrintToStringParamName());

TEST(Passes, AreListedWhenOneIsNotKnown) {
  EXPECT_THAT(error_of([] { (void)run_passes({}, resolve_target("x86-64", 1), "barriers"); }),
              testing::ContainsRegex("no pass 'barriers'; its passes are .*tensorize, nibbles"));
}

}  // namespace
}  // namespace hone
