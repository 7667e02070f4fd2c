#include <gmock/gmock.h>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/lower/lower.h"
#include "support/sample_workloads.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Lower, PeelsATileAndShrinksWhatIsComputedInIt) {
  const Workload workload = samples::dense(7, 8, 5);
  Schedule schedule(workload);
  schedule.apply(RewriteLayout{"t0", "x1", {{1, 1}, {0, 1}}});
  const auto [tiles, rows] = schedule.apply(Split{{"t1", "i0"}, 4, Tail::Peel});
  schedule.apply(Parallel{tiles});
  schedule.apply(ComputeAt{"t0", rows});
  schedule.apply(Reorder{{{"t0", "k0"}, {"t0", "i1"}}});
  schedule.apply(Vectorize{{"t0", "i1"}});
  const LoweredKernel kernel = lower(schedule);
  const auto tile = [](const std::string& count) {
    return "    for t1_i0i < " + count +
           ":\n"
           "      allocate t0: f32[1, 8]\n"
           "      vectorized for t0_i1 < 8:\n"
           "        t0[0, t0_i1] = f32(0)\n"
           "      for t0_k0 < 5:\n"
           "        vectorized for t0_i1 < 8:\n"
           "          t0[0, t0_i1] += x0[t1_i0o * 4 + t1_i0i, t0_k0] * x1_packed[t0_k0, t0_i1]\n"
           "      for t1_i1 < 8:\n"
           "        t1[t1_i0o * 4 + t1_i0i, t1_i1] = max(t0[0, t1_i1] + x2[t1_i1], f32(0))\n";
  };
  EXPECT_EQ(to_string(kernel.run.body), "parallel for t1_i0o < 2:\n  if 4 <= 7 - t1_i0o * 4:\n" +
                                            tile("4") + "  else:\n" + tile("3"));
  EXPECT_THAT(kernel.rewritten, ElementsAre(1));
  EXPECT_THAT(used_buffers(kernel.run), ElementsAre(true, false, true, true, true));
}

TEST(Steps, SayWhatStoodInTheWay) {
  const Workload workload = samples::dense(7, 8, 5);
  Schedule schedule(workload);
  const auto refuses = [&](const auto& step, const std::string& reason) {
    EXPECT_THAT([&] { schedule.apply(step); }, ThrowsMessage<Refusal>(HasSubstr(reason)));
  };
  refuses(Split{{"t0", "j"}, 2}, "its loops are: i0 i1 k0");
  refuses(Split{{"t0", "i0"}, 0}, "the factor must be");
  refuses(Parallel{{"t0", "k0"}}, "it reduces");
  refuses(Vectorize{{"t0", "i0"}}, "not the innermost");
  refuses(Fuse{{{"t0", "i1"}, {"t0", "k0"}}}, "only one of them reduces");
  refuses(Inline{"t0"}, "it reduces");
  refuses(Inline{"t1"}, "it is a result");
  refuses(RewriteLayout{"t0", "x0", {{1, 1}, {0, 1}}}, "it is not a constant");
  refuses(CacheRead{"t0", "x0", {{0, 1}}}, "lacks dimension 1");
  EXPECT_TRUE(schedule.trace().steps.empty());

  const auto [outer, inner] = schedule.apply(Split{{"t1", "i0"}, 4});
  schedule.apply(Reorder{{inner, outer}});
  EXPECT_THAT([&] { (void)lower(schedule); },
              ThrowsMessage<Refusal>(HasSubstr("t1.i0i must run inside t1.i0o")));
}

TEST(Sampling, KeepsDecisionsThatStillFit) {
  const Workload workload = samples::dense(7, 8, 5);
  Schedule schedule(workload, {.decisions = {{"kept", 3}, {"stale", 9}}});
  EXPECT_EQ(schedule.sample_category("kept", {1, 2, 3}, 1), 3);
  EXPECT_EQ(schedule.sample_category("stale", {1, 2, 3}, 2), 2);
  EXPECT_EQ(schedule.sample_tile("tile", 197, 64), 66);
  EXPECT_EQ(schedule.trace().decisions(), (Decisions{{"kept", 3}, {"stale", 2}, {"tile", 66}}));
  EXPECT_EQ(schedule.trace().hash(), Trace().hash());
}

// Every later release must read this.
TEST(Trace, ReadsFormatOne) {
  const std::string stored =
      R"({"version":1,"steps":[{"step":"sample","decision":"d","options":[2,4],"value":4},)"
      R"({"step":"split","loop":"t1.i0","factor":4,"tail":"peel"},)"
      R"({"step":"rewrite_layout","stage":"t0","tensor":"x1","layout":[[1,1],[0,1]]}]})";
  const Trace trace = parse_trace(stored);
  EXPECT_EQ(to_json(trace), stored);
  EXPECT_EQ(to_string(trace.steps.at(1)), "split(loop=t1.i0, factor=4, tail=peel)");
}

TEST(Trace, NamesTheStepAtFault) {
  const auto rejects = [](const std::string& json, const std::string& reason) {
    EXPECT_THAT([&] { parse_trace(json); }, ThrowsMessage<Error>(HasSubstr(reason)));
  };
  rejects("{", "cannot read a trace");
  rejects(R"({"version":2,"steps":[]})", "it has format 2");
  rejects(R"({"version":1,"steps":[{"step":"twist"}]})",
          "step 1 of a trace: there is no primitive");
  rejects(R"({"version":1,"steps":[{"step":"sample","decision":"d","options":[1e99],"value":4}]})",
          "not written as a whole number");
  const Workload workload = samples::dense(7, 8, 5);
  EXPECT_THAT([&] { (void)replay(workload, Trace{{Inline{"t9"}}}); },
              ThrowsMessage<Refusal>(HasSubstr("step 1, inline(stage=t9)")));
}

}  // namespace
}  // namespace hone
