// Online softmax and one-pass variance against the formulas that they replace; scans and updates.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "hone/space/defaults.h"
#include "support/attention_workloads.h"
#include "support/error_of.h"
#include "support/random_steps.h"
#include "support/run_kernel.h"

namespace hone {
namespace {

using testing::HasSubstr;

/// A point of the space with `fixed` decisions: the others are random, or for seed 0 the defaults.
LoweredKernel point_with(const Workload& workload, const Sizes& sizes, const Decisions& fixed,
                         uint64_t seed) {
  Random random(seed);
  Schedule schedule(workload, {fixed, seed == 0 ? nullptr : &random});
  built_in_space(schedule, {resolve_target("x86-64-v3,l2=64", 2), sizes});
  return lower(schedule);
}

LoweredKernel online(const Workload& workload, const Sizes& sizes, uint64_t seed = 0) {
  const std::string& mix = workload.stages().back().tensor.name();
  LoweredKernel kernel =
      point_with(workload, sizes, {{mix + ".online", 1}, {mix + ".keys", 64}}, seed);
  EXPECT_THAT(to_string(kernel), HasSubstr("_running"));
  return kernel;
}

class Online : public testing::TestWithParam<samples::Sample> {};

TEST_P(Online, SoftmaxIsRightThroughoutTheSpace) {
  const Oracle oracle(GetParam());
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const LoweredKernel kernel = online(GetParam().workload, GetParam().sizes[0], seed);
    EXPECT_TRUE(oracle.agrees_with(CpuKernelRunner(kernel), GetParam().margin)) << seed;
  }
}

TEST_P(Online, SoftmaxIsRightUnderRandomSteps) {
  const Oracle oracle(GetParam());
  for (uint64_t seed = 0; seed < 6; ++seed) {
    const Trace trace = RandomSteps(GetParam().workload, seed).draw(40);
    const LoweredKernel kernel = lower(replay(GetParam().workload, parse_trace(to_json(trace))));
    EXPECT_TRUE(oracle.agrees_with(CpuKernelRunner(kernel), GetParam().margin)) << to_string(trace);
  }
}

TEST_P(Online, SoftmaxSpreadsWhatIsNotFiniteAsTheFormulaDoes) {
  const auto& [name, workload, sizes, margin] = GetParam();
  const CpuKernelRunner run(online(workload, sizes[0]));
  for (const double odd : {double{NAN}, HUGE_VAL}) {
    for (const size_t operand : {0, 1, 2}) {
      Arrays operands = samples::small_integers(workload, sizes[0], 1);
      // The last key is in a block that causal attention skips for the first queries.
      operands[operand].set(operands[operand].size() - 1, odd);
      EXPECT_TRUE(
          same_values(run(operands, sizes[0]), interpret(workload, operands, sizes[0]), margin))
          << odd << " in operand " << operand;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Attentions, Online, testing::ValuesIn(samples::attentions()),
                         testing::PrintToStringParamName());

TEST(OnlineSoftmaxRange, AveragesHugeValuesExactly) {
  const Workload workload = samples::attention({.queries = 3, .keys = 512});
  Arrays operands;
  for (const Operand& operand : workload.operands()) operands.push_back(allocate(operand.tensor));
  for (int64_t i = 0; i < operands[2].size(); ++i) operands[2].set(i, 0x1p127);
  const Array mixed = CpuKernelRunner(online(workload, {}))(operands)[0];
  for (int64_t i = 0; i < mixed.size(); ++i) ASSERT_EQ(to_double(mixed.get(i)), 0x1p127);
}

/// How often `stmt` allocates the stage whose name ends in `part`.
int64_t count_allocations(const Stmt& stmt, const std::string& part, std::vector<Var> loops = {},
                          Sizes values = {}) {
  const auto count = [&](const Stmt& inner) {
    return count_allocations(inner, part, loops, values);
  };
  const auto is_it = [&](const Stmt& inner) {
    return inner.as<Allocate>() != nullptr && inner.as<Allocate>()->tensor.name().ends_with(part);
  };
  if (is_it(stmt) || !contains(stmt, is_it)) return is_it(stmt) ? 1 : 0;
  if (const auto* branch = stmt.as<If>())
    return count(evaluate(branch->condition, loops, values) != 0 ? branch->then
                                                                 : branch->otherwise);
  int64_t total = 0;
  if (const auto* loop = stmt.as<For>()) {
    const int64_t extent = evaluate(loop->var.extent(), loops, values);
    loops.push_back(loop->var);
    for (values.push_back(0); values.back() < extent; ++values.back()) total += count(loop->body);
  } else {
    for_each_child(stmt, [&](const Stmt& child) { total += count(child); });
  }
  return total;
}

TEST(OnlineSoftmaxWork, CausalAttentionSkipsItsEmptyHalf) {
  const auto blocks = [](samples::Mask mask) {
    const Workload workload =
        samples::attention({.queries = 3072, .keys = 3072, .mask = mask, .heads = 1});
    return static_cast<double>(count_allocations(online(workload, {}).run.body, "_powers"));
  };
  EXPECT_NEAR(blocks(samples::Mask::Causal) / blocks(samples::Mask::None), 0.5, 0.03);
  EXPECT_LT(blocks(samples::Mask::Window) / blocks(samples::Mask::None), 0.06);
}

TEST(OnlineSoftmaxWork, LongAttentionKeepsNoRowOfScoresByDefault) {
  constexpr int64_t length = 16384;
  const Workload workload =
      samples::attention({.queries = length, .keys = length, .heads = 1, .depth = 64});
  for (const char* target : {"x86-64-v3", "cuda:sm_80"}) {
    const Trace trace = default_trace(workload, {resolve_target(target, 2)});
    EXPECT_THAT(to_string(trace), HasSubstr("online_softmax")) << target;
    visit(lower(replay(workload, trace)).run.body, [&](const Stmt& stmt) {
      const auto* scope = stmt.as<Allocate>();
      if (scope == nullptr) return;
      EXPECT_LT(scope->tensor.span().range().max, 2 * length * 64) << scope->tensor.name();
    });
  }
}

TEST(OnlineSoftmaxStep, RefusesAnotherProduct) {
  EXPECT_THAT(
      error_of([] { return Schedule(samples::dense(3, 4, 5)).apply(OnlineSoftmax{"t0", 2}); }),
      HasSubstr("does not sum products of values with a softmax"));
}

class OnePass : public testing::Test {
 protected:
  static constexpr int64_t channels = 5;

  /// The greatest relative error, against doubles, for `element(position)` in every channel.
  static double error(int64_t length, const std::function<double(int64_t)>& element) {
    static const Var n = Var::symbol("n");
    static const Workload workload = samples::spread(n, channels, {n});
    static const LoweredKernel kernel = point_with(workload, {50'000}, {}, 0);
    static const CpuKernelRunner run(kernel);
    EXPECT_THAT(to_string(kernel), HasSubstr("_moments"));
    Array x = Array::zeros(DType::F32, {length, channels});
    for (int64_t i = 0; i < x.size(); ++i) x.set(i, element(i / channels));
    const auto at = [&](int64_t i) { return to_double(x.get(i * channels)); };
    double mean = 0;
    double squares = 0;
    for (int64_t i = 0; i < length; ++i) mean += at(i);
    mean /= static_cast<double>(length);
    for (int64_t i = 0; i < length; ++i) squares += std::pow(at(i) - mean, 2);
    const Array got = run({x}, {length})[0];
    return std::abs(to_double(got.get(channels - 1)) - squares) / std::max(squares, 1e-30);
  }
};

TEST_F(OnePass, VarianceLosesNothingToALargeMeanOrAnOutlier) {
  const auto noise = [](int64_t i) { return std::sin(static_cast<double>(i) * 12.9898); };
  for (const int64_t length : {1, 3, 50'001}) {
    EXPECT_LT(error(length, [&](int64_t i) { return 1000.3 + noise(i); }), 2e-6) << length;
    EXPECT_LT(error(length, [&](int64_t i) { return i == 0 ? 1e6 : noise(i); }), 1e-5) << length;
    EXPECT_LT(error(length, [&](int64_t i) { return i == 0 ? 0 : 0.45; }), 1e-5) << length;
  }
}

TEST_F(OnePass, VarianceOfWholeNumbersIsExact) {
  EXPECT_EQ(error(49'000, [](int64_t i) { return static_cast<double>(i % 7); }), 0);
}

TEST(Sequences, KeepTheOrderOfTheirSteps) {
  const auto refusal = [](const Workload& workload, const Step& step) {
    return error_of([&] { return lower(replay(workload, {{step}})); });
  };
  const Workload paths = samples::cheapest_paths(2, 5, 11);
  const Workload updates = samples::row_updates(5, 19, 4, Reducer::Last);
  EXPECT_THAT(refusal(paths, Parallel{{"t0", "i1"}}), HasSubstr("must run in order"));
  EXPECT_THAT(refusal(paths, Reorder{{{"t0", "i2"}, {"t0", "i1"}}}),
              HasSubstr("must run inside t0.i1"));
  EXPECT_EQ(refusal(paths, Reorder{{{"t0", "i0"}, {"t0", "i1"}}}), "no error");
  EXPECT_THAT(refusal(updates, Reorder{{{"t1", "k1"}, {"t1", "k0"}}}),
              HasSubstr("must run inside t1.k0"));
  EXPECT_THAT(refusal(updates, FactorReduction{{"t1", "k1"}, 2}), HasSubstr("in order"));
  EXPECT_THAT(refusal(samples::recurrent_cell(4, 3), Inline{"t1"}), HasSubstr("kept whole"));
}

TEST(Sequences, AnUpdateInPlaceMakesOnlyItsWrites) {
  const Workload workload = samples::row_updates(500, 19, 2, Reducer::Sum);
  const LoweredKernel kernel = point_with(workload, {}, {}, 0);
  Arrays operands = samples::small_integers(workload, {}, 0);
  const Array expected = interpret(workload, operands)[0];
  EXPECT_THAT(to_string(kernel), HasSubstr("if not(same_address(x0[0, 0], t1[0, 0])):"));
  const SharedLibrary library(
      link_library({generate({{{"run", kernel.run}}}, resolve_target("native", 1))}));
  std::vector<void*> buffers;
  for (const size_t operand : {0, 1, 2, 0}) buffers.push_back(operands[operand].bytes.data());
  PooledHost host(1);
  ASSERT_EQ(library.kernel("run")(buffers.data(), nullptr, &host), KernelStatus::Done);
  EXPECT_EQ(operands[0], expected);
}

}  // namespace
}  // namespace hone
