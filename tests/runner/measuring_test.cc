// The runner's parts, without processes or clocks.
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "hone/array.h"
#include "hone/core/fail.h"
#include "race.h"
#include "recent_cache.h"
#include "values.h"
#include "wire.h"

namespace hone {
namespace {

Sampler steady(double seconds) {
  return [seconds] { return seconds; };
}

TEST(Race, DropsTheSlowAtOnceAndRunsTheCloseLonger) {
  const auto runs = [](double seconds, Effort effort) {
    return race(steady(seconds), steady(1e-3), seconds, effort).runs;
  };
  EXPECT_EQ(runs(2e-3, Effort::Search), 1);
  EXPECT_EQ(runs(1.2e-3, Effort::Search), 2);
  EXPECT_EQ(runs(1.001e-3, Effort::Search), 3);
  EXPECT_EQ(runs(0.5e-3, Effort::Search), 5);
  EXPECT_EQ(runs(1e-3, Effort::Search), 11);
  EXPECT_EQ(runs(2e-3, Effort::Confirm), 25);
  EXPECT_EQ(race(steady(1), steady(1), 1, Effort::Search).runs, 3);
}

TEST(Race, SeesThroughDriftAndOneDisturbedSample) {
  int samples = 0;
  const auto machine = [&] { return ++samples <= 6 ? 1e-3 : 1.8e-3; };
  const Sampler candidate = [&] { return machine() * (samples == 2 ? 5 : 0.9); };
  EXPECT_NEAR(race(candidate, machine, 1e-3, Effort::Search).ratio, 0.9, 1e-9);
}

TEST(Race, CombinesCasesByGeometricMean) {
  const Measurement total =
      combine({{.seconds = 1, .ratio = 0.5, .runs = 2}, {.seconds = 9, .ratio = 8, .runs = 3}});
  EXPECT_DOUBLE_EQ(total.seconds, 3);
  EXPECT_DOUBLE_EQ(total.ratio, 2);
  EXPECT_EQ(total.runs, 5);
}

/// Whether `actual` passes for `expected` among 999 ones, in a whole block and in the last one.
bool passes(DType type, Scalar actual, Scalar expected) {
  std::set<bool> verdicts;
  for (const int64_t position : {300, 999}) {
    Array array = Array::zeros(type, {1000});
    for (int64_t i = 0; i < array.size(); ++i) array.set(i, int64_t{1});
    array.set(position, expected);
    const ExpectedResult reference(array.bytes, type, {.relative = 0.01, .rms_share = 0.001});
    array.set(position, actual);
    verdicts.insert(!reference.first_difference(array.bytes.data()));
  }
  EXPECT_EQ(verdicts.size(), 1);
  return *verdicts.begin();
}

TEST(Comparison, AllowsFloatsTheirToleranceAndNoMore) {
  const double nan = std::nan("");
  const double infinity = HUGE_VAL;
  const std::vector<std::tuple<double, double, bool>> rows = {
      {2.019, 2, true},     {2.024, 2, false},
      {0.0009, 0, true},    {0.0011, 0, false},
      {-nan, nan, true},    {nan, 1, false},
      {1, nan, false},      {infinity, infinity, true},
      {1, infinity, false}, {-infinity, infinity, false}};
  for (const DType type : {DType::F16, DType::F32, DType::F64}) {
    for (const auto& [actual, expected, verdict] : rows) {
      EXPECT_EQ(passes(type, actual, expected), verdict) << actual << " for " << expected;
    }
  }
}

TEST(Comparison, IsExactForIntegers) {
  const int64_t large = int64_t{1} << 60;
  EXPECT_TRUE(passes(DType::I64, large, large));
  EXPECT_FALSE(passes(DType::I64, large + 1, large));
}

TEST(Comparison, AllowsFewRoundingFlipsOfOneStep) {
  Array array = Array::zeros(DType::U8, {2000});
  const ExpectedResult reference(array.bytes, DType::U8, {.flip_share = 1e-3});
  const auto passes_with = [&](int64_t element, int64_t value) {
    array.set(element, value);
    return !reference.first_difference(array.bytes.data());
  };
  EXPECT_FALSE(passes_with(5, 2));
  EXPECT_TRUE(passes_with(5, 1));
  EXPECT_TRUE(passes_with(900, 1));
  EXPECT_FALSE(passes_with(1999, 1));
}

TEST(Comparison, TellsAnUnwrittenElementFromANaN) {
  Array computed = Array::zeros(DType::F32, {1});
  computed.set(0, std::nan(""));
  Array unwritten = computed;
  poison(unwritten.bytes, DType::F32);
  EXPECT_TRUE(ExpectedResult(computed.bytes, DType::F32, {}).first_difference(&unwritten.bytes[0]));
  EXPECT_TRUE(ExpectedResult(unwritten.bytes, DType::F32, {}).first_difference(&computed.bytes[0]));
}

std::set<double> drawn(const OperandSpec& spec, uint64_t seed = 0) {
  Array array = Array::zeros(spec.type, {spec.elements});
  fill_operand(array.bytes, spec, seed);
  std::set<double> values;
  for (int64_t i = 0; i < array.size(); ++i) values.insert(to_double(array.get(i)));
  return values;
}

TEST(Operands, FollowTheirRuleAndSeed) {
  EXPECT_EQ(drawn({DType::I32, 200, -2, 2}), (std::set<double>{-2, -1, 0, 1, 2}));
  EXPECT_EQ(drawn({DType::U8, 200, -5, 2}), (std::set<double>{0, 1, 2}));
  EXPECT_EQ(drawn({DType::Bool, 200, -5, 5}), (std::set<double>{0, 1}));

  EXPECT_THROW(drawn({DType::U8, 1, -3, -1}), Error);

  const OperandSpec floats = {DType::F32, 200, 3, 4};
  EXPECT_NEAR(*drawn(floats).begin(), 3.05, 0.05);
  EXPECT_NEAR(*drawn(floats).rbegin(), 3.95, 0.05);
  EXPECT_EQ(drawn(floats), drawn(floats));
  EXPECT_NE(drawn(floats), drawn(floats, 1));
}

TEST(Wire, CarriesARequestAndRefusesAnyPartOfOne) {
  const RunnerCase spec = {{5}, {{DType::I8, 3, -4, 4, true}}, {{DType::F16, 2}}, false};
  const Request request = {{"reference", 3, {0.5, 0.25}, 9, {spec}},
                           {"candidate", {64}, {0}},
                           RunnerProgram{"control"},
                           Effort::Confirm,
                           1,
                           2};
  const std::string bytes = encode(request);
  EXPECT_EQ(decode<Request>(bytes), request);
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(decode<Request>(bytes.substr(0, size)), Error);
  }
  EXPECT_THROW(decode<Request>(bytes + "x"), Error);
}

TEST(RecentCache, ForgetsTheLeastRecentlyUsed) {
  RecentCache<int> cache(10);
  cache.insert("a", 1, 4);
  cache.insert("b", 2, 4);
  cache.find("a");
  cache.insert("c", 3, 4);
  EXPECT_EQ(cache.find("b"), nullptr);
  ASSERT_NE(cache.find("a"), nullptr);
  EXPECT_EQ(cache.insert("huge", 4, 100), 4);
  EXPECT_EQ(cache.find("a"), nullptr);
}

}  // namespace
}  // namespace hone
