// Any sequence of steps that is accepted must compute what the formulas say.
#include <gtest/gtest.h>

#include <set>

#include "hone/ir/printer.h"
#include "hone/ir/verifier.h"
#include "hone/schedule/winograd.h"
#include "support/run_kernel.h"

namespace hone {
namespace {

class RandomSteps {
 public:
  RandomSteps(const Workload& workload, uint64_t seed)
      : random_(seed), schedule_(workload, {.random = &random_}) {}

  /// Keeps each step that applies and still lowers.
  Trace draw(int attempts) {
    // It applies only to a stage that nothing else has touched.
    for (const Stage& stage : schedule_.workload().stages()) {
      if (match_convolution_3x3(schedule_.draft(), stage) && random_.chance(0.3))
        schedule_.apply(Winograd{stage.tensor.name(), random_.chance(0.5) ? 2 : 4});
    }
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const Schedule before = schedule_;
      try {
        step();
        (void)lower(schedule_);
      } catch (const Refusal&) {
        schedule_ = before;
      }
    }
    return schedule_.trace();
  }

 private:
  void step() {
    const StageSchedule stage = random_.pick(schedule_.draft().stages());
    const std::vector<Tensor> inputs = stage.stage.inputs();
    if (stage.order.empty() || inputs.empty()) return;
    const size_t place = random_.below(stage.order.size());
    const LoopRef loop = stage.ref(stage.order[place]);
    const Tensor input = random_.pick(inputs);
    const Tail tail = random_.chance(0.5) ? Tail::Peel : Tail::Clamp;
    switch (random_.below(21)) {
      case 0:
        schedule_.apply(Split{loop, schedule_.sample_tile(to_string(loop), 20, 4), tail});
        break;
      case 1:
      case 2: schedule_.apply(Split{loop, random_.between(1, 9), tail}); break;
      case 3:
        schedule_.apply(Fuse{{loop, stage.ref(stage.order[(place + 1) % stage.order.size()])}});
        break;
      case 4:
      case 5: schedule_.apply(Reorder{{stage.ref(random_.pick(stage.order)), loop}}); break;
      case 6: schedule_.apply(Parallel{loop}); break;
      case 7: schedule_.apply(Vectorize{stage.ref(stage.order.back())}); break;
      case 8:
        // Small enough to compile quickly.
        if (stage.loops[stage.order[place]].split_from && place + 2 >= stage.order.size())
          schedule_.apply(Unroll{loop});
        break;
      case 9: schedule_.apply(Inline{stage.name()}); break;
      case 10: schedule_.sample_compute_location(input.name(), {loop}, loop); break;
      case 11:
        schedule_.apply(ComputeAt{random_.pick(schedule_.draft().stages()).name(), loop});
        break;
      case 12: schedule_.apply(ComputeAt{input.name(), loop}); break;
      case 13: schedule_.apply(CacheRead{stage.name(), input.name(), layout(input)}); break;
      case 14: schedule_.apply(RewriteLayout{stage.name(), input.name(), layout(input)}); break;
      case 15: schedule_.apply(CacheWrite{loop}); break;
      case 16: schedule_.apply(FactorReduction{loop, random_.between(1, 8)}); break;
      case 17:
        if (stage.loops[stage.order[place]].split_from) schedule_.apply(Tensorize{loop});
        break;
      case 18: schedule_.apply(PrefetchNext{loop, input.name()}); break;
      case 19: schedule_.apply(Specialize{loop}); break;

      default: schedule_.apply(PrefetchAhead{loop, input.name(), 1000, 2});
    }
  }

  Layout layout(const Tensor& tensor) {
    Layout dims;
    const auto insert = [&](PackedDim dim) {
      dims.insert(dims.begin() + random_.between(0, std::ssize(dims)), dim);
    };
    for (int64_t dim = 0; dim < std::ssize(tensor.shape()); ++dim) {
      insert({dim, 1});
      if (tensor.rank() < 5 && random_.chance(0.3)) insert({dim, random_.between(2, 4)});
    }
    return dims;
  }

  Random random_;
  Schedule schedule_;
};

class RandomTraces : public testing::TestWithParam<samples::Sample> {};

TEST_P(RandomTraces, SurviveJsonAndPreserveResults) {
  const Workload& workload = GetParam().workload;
  const Oracle oracle(GetParam());
  for (uint64_t seed = 0; seed < 25; ++seed) {
    const Trace trace = RandomSteps(workload, seed).draw(30);
    SCOPED_TRACE(to_string(trace));
    const Kernel kernel = lower(replay(workload, parse_trace(to_json(trace))));
    verify(kernel.run);
    ASSERT_EQ(to_string(kernel.run), to_string(lower(replay(workload, trace)).run));
    ASSERT_TRUE(
        oracle.agrees_with([&](const Arrays& operands,
                               const Sizes& sizes) { return interpret(kernel, operands, sizes); },
                           rounding_of(trace)));
    ASSERT_TRUE(oracle.agrees_with(CompiledKernel(kernel), rounding_of(trace)))
        << to_string(kernel.run);
  }
}

INSTANTIATE_TEST_SUITE_P(Samples, RandomTraces, testing::ValuesIn(samples::all()),
                         testing::PrintToStringParamName());

TEST(RandomStepsTest, UseEveryPrimitive) {
  std::set<size_t> used;
  for (const Workload& workload : {samples::convolution(5, 7, 3, 17, 1), samples::gram(2, 7, 13)}) {
    for (uint64_t seed = 0; seed < 25; ++seed) {
      for (const Step& step : RandomSteps(workload, seed).draw(30).steps) used.insert(step.index());
    }
  }
  EXPECT_EQ(used.size(), std::variant_size_v<Step>);
}

}  // namespace
}  // namespace hone
