#include <gmock/gmock.h>

#include "hone/space/defaults.h"
#include "support/run_kernel.h"

namespace hone {
namespace {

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

Workload byte_convolution(DType image, DType filter, int64_t channels) {
  const Tensor x("x", image, {9, 12, channels});
  const Tensor w("w", filter, {19, channels, 3, 3});
  const Stage y = reduce("y", {7, 10, 19}, Reducer::Sum, {channels, 3, 3},
                         [&](const Indices& i, const Indices& k) {
                           return cast(DType::I32, x(i[0] + k[1], i[1] + k[2], k[0])) *
                                  cast(DType::I32, w(i[2], k[0], k[1], k[2]));
                         });
  return {{{x}, {w, true}}, {y}, {y.tensor}};
}

TEST(Winograd, IsExactForBytesUpToTheMostChannelsThatItTakes) {
  Random random(4);
  for (const auto& [image, filter, channels] : {std::tuple(DType::U8, DType::I8, 1827),
                                                {DType::U8, DType::U8, 917},
                                                {DType::I8, DType::I8, 33}}) {
    const Workload workload = byte_convolution(image, filter, channels);
    Schedule schedule(workload, {{{"t0.winograd", 2}}});
    built_in_space(schedule, {resolve_target("x86-64", 2)});
    ASSERT_EQ(schedule.trace().decisions().at("t0.winograd"), 2);
    const CpuKernelRunner transformed(lower(schedule));
    const CpuKernelRunner plain(lower(Schedule(workload)));
    // Every element at the end of its range, then at either end, then anywhere.
    for (const double share_at_an_end : {2.0, 1.0, 0.0}) {
      Arrays operands{Array::zeros(image, {9, 12, channels}),
                      Array::zeros(filter, {19, channels, 3, 3})};
      for (Array& array : operands) {
        const int64_t furthest = array.type == DType::U8 ? 255 : -128;
        for (int64_t i = 0; i < array.size(); ++i) {
          const int64_t end = random.chance(share_at_an_end / 2) ? furthest : ~furthest;
          array.bytes[i] =
              static_cast<std::byte>(share_at_an_end > 0 ? end : random.between(0, 255));
        }
      }
      EXPECT_TRUE(transformed(operands) == plain(operands)) << channels << " " << share_at_an_end;
    }
  }
  Schedule too_deep(byte_convolution(DType::U8, DType::I8, 1828));
  EXPECT_THROW(too_deep.apply(Winograd{"t0", 2}), Refusal);
  Schedule too_wide(byte_convolution(DType::U8, DType::I8, 32));
  EXPECT_THROW(too_wide.apply(Winograd{"t0", 4}), Refusal);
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
  const LoweredKernel kernel =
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

/// A convolution by Winograd, beside its sums and their terms' magnitudes in double precision.
class GuardedWinograd : public testing::TestWithParam<int64_t> {
 protected:
  static constexpr int64_t side = 14;
  static constexpr int64_t channels = 24;

  GuardedWinograd() {
    for (Array* array : {&x, &w}) {
      for (int64_t i = 0; i < array->size(); ++i) array->set(i, 2 * random.unit() - 1);
    }
  }

  static int64_t pixel(int64_t h, int64_t column, int64_t channel) {
    return (h * side + column) * channels + channel;
  }

  /// The greatest error of any result, as a share of the sum of its terms' magnitudes.
  double worst_error() {
    Schedule schedule(workload, {{{"t1.winograd", GetParam()}}});
    built_in_space(schedule, {resolve_target("x86-64-v3", 2)});
    EXPECT_EQ(schedule.trace().decisions().at("t1.winograd"), GetParam());
    result = CpuKernelRunner(lower(schedule))({x, w})[0];
    double worst = 0;
    for (int64_t i = 0; i < result.size(); ++i) {
      const auto [sum, magnitude] = direct(i / channels / side, i / channels % side, i % channels);
      const double got = to_double(result.get(i));
      if (got == sum || (std::isnan(got) && std::isnan(sum))) continue;
      const double error = std::abs(got - sum) / magnitude;
      worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
    }
    return worst;
  }

  [[nodiscard]] std::pair<double, double> direct(int64_t h, int64_t column, int64_t filter) const {
    double sum = 0;
    double magnitude = 0;
    for (int64_t tap = 0; tap < channels * 9; ++tap) {
      const int64_t down = h + tap / 3 % 3 - 1;
      const int64_t across = column + tap % 3 - 1;
      if (down < 0 || down >= side || across < 0 || across >= side) continue;
      const double term = to_double(x.get(pixel(down, across, tap / 9))) *
                          to_double(w.get(filter * channels * 9 + tap));
      sum += term;
      magnitude += std::abs(term);
    }
    return {sum, magnitude};
  }

  static constexpr double bound = 1e-4;
  Random random{3};
  Workload workload = samples::convolution(side, side, channels, channels, 1);
  Array x = allocate(workload.operands()[0].tensor);
  Array w = allocate(workload.operands()[1].tensor);
  Array result;
};

TEST_P(GuardedWinograd, TransformsOrdinaryImages) {
  EXPECT_LT(worst_error(), bound / 100);
  // A NaN in every tile forces the direct sums, which round otherwise.
  const Array transformed = result;
  for (int64_t h = 0; h < side; h += 4) {
    for (int64_t column = 0; column < side; column += 4) x.set(pixel(h, column, 0), std::nan(""));
  }
  EXPECT_LT(worst_error(), bound);
  int differing = 0;
  for (int64_t filter = 0; filter < channels; ++filter) {
    const int64_t far_from_nan = pixel(2, 2, filter);
    differing += result.get(far_from_nan) != transformed.get(far_from_nan) ? 1 : 0;
  }
  EXPECT_GT(differing, channels / 2);
}

TEST_P(GuardedWinograd, KeepsAStrayValueToTheWindowsThatHoldIt) {
  for (const double stray : {std::nan(""), HUGE_VAL, -9999.0, 300.0, 1e6, 3e38}) {
    x.set(pixel(5, 5, 1), stray);
    x.set(pixel(13, 0, 2), stray);
    EXPECT_LT(worst_error(), bound) << stray;
  }
}

TEST_P(GuardedWinograd, GivesZeroWhereEveryTermIsZero) {
  x = allocate(workload.operands()[0].tensor);
  x.set(pixel(5, 5, 0), 0.7);
  x.set(pixel(12, 3, 9), 1e-30);
  EXPECT_LT(worst_error(), bound);
}

TEST_P(GuardedWinograd, KeepsAnOutlierFromTheTapsThatAreZero) {
  // Each filter looks only at its last column, and every window of these tiles holds an outlier.
  for (int64_t i = 0; i < w.size(); ++i) {
    if (i % 3 != 2) w.set(i, 0.0);
  }
  for (int64_t h = 0; h < side; ++h) {
    for (int64_t column = 0; column < 7; ++column) x.set(pixel(h, column, 0), -9999.0);
  }
  EXPECT_LT(worst_error(), bound);
}

TEST_P(GuardedWinograd, SeesAnOutlierBesideAChannelThatIsLargeEverywhere) {
  for (int64_t i = 0; i < x.size(); i += channels) x.set(i, 1e6);
  for (int64_t i = 0; i < w.size(); ++i) {
    if (i / 9 % channels == 0) w.set(i, 1e-6 * to_double(w.get(i)));
  }
  x.set(pixel(5, 5, 1), 1e6);
  EXPECT_LT(worst_error(), bound);
}

INSTANTIATE_TEST_SUITE_P(Tiles, GuardedWinograd, testing::Values(2, 4));

Workload before_threshold(const Workload& plain) {
  std::vector<Stage> stages = plain.stages();
  const Tensor sum = stages.back().tensor;
  stages.push_back(compute("whole", sum.shape(),
                           [&](const Indices& i) { return unary(UnaryOp::Floor, sum(i)); }));
  return {plain.operands(), stages, {stages.back().tensor}};
}

TEST(Winograd, IsNotOfferedForASumThatIsRoundedHereOrLater) {
  const Workload plain = samples::convolution(30, 30, 96, 96, 1);
  const auto default_of = [](const Workload& workload) {
    return to_string(default_trace(workload, {resolve_target("x86-64-v3", 2)}));
  };
  std::vector<Stage> marked = plain.stages();
  marked.back().term_by_term = true;
  EXPECT_THAT(default_of(plain), testing::HasSubstr("winograd"));
  EXPECT_THAT(default_of({plain.operands(), marked, plain.results()}),
              testing::Not(testing::HasSubstr("winograd")));
  EXPECT_THAT(default_of(before_threshold(plain)), testing::Not(testing::HasSubstr("winograd")));
}

TEST(Winograd, AskedForByHandIsStillExactBeforeAThreshold) {
  const samples::Sample sample{"", before_threshold(samples::convolution(8, 8, 16, 16, 1))};
  Schedule schedule(sample.workload);
  schedule.apply(Winograd{"t1", 4});
  EXPECT_TRUE(Oracle(sample).agrees_with(CpuKernelRunner(lower(schedule))));
}

TEST(Winograd, TakesItsGuardAlongWhenOnlyTheTransformsAreMoved) {
  const samples::Sample sample{"", samples::convolution(8, 8, 16, 16, 1)};
  Schedule schedule(sample.workload);
  const WinogradStages stages = schedule.apply(Winograd{"t1", 2});
  const LoopRef band = schedule.apply(Split{{"t1", "i0"}, 2}).first;
  for (const std::string& stage :
       {stages.half_sums, stages.products, stages.images, stages.half_images, std::string("t0")}) {
    schedule.apply(ComputeAt{stage, band});
  }
  EXPECT_EQ(schedule.state().stage(stages.direct).location, band);
  EXPECT_TRUE(Oracle(sample).agrees_with(CpuKernelRunner(lower(schedule))));
}

}  // namespace
}  // namespace hone
