// What "right" asks of a whole model, and of the records that it is compiled from.
#include <cmath>

#include "driver_fixture.h"
#include "hone/database/writer.h"
#include "hone/driver/show.h"
#include "hone/space/defaults.h"
#include "support/error_of.h"

namespace hone {
namespace {

using namespace testing;
using Ints = OnnxBuilder::Ints;

Array filled(const std::vector<int64_t>& shape, double value) {
  Array array = Array::zeros(DType::F32, shape);
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, value);
  return array;
}

class Accuracy : public DriverTest {
 protected:
  Array run(const Array& input, bool strict = false) {
    compile(job_of(model), {library, strict});
    return Context(Model(library)).run(std::vector{input}).at(0);
  }

  /// Adds an input of 16 channels and its 3x3 convolution with `filters`.
  std::string convolution(const Array& filters) {
    const std::string x = model.input("x", DType::F32, {1, 16, 18, 18});
    return model.node("Conv", {x, model.constant("w", filters)});
  }
  std::string number(const std::string& name, double value) {
    return model.constant(name, filled({}, value));
  }

  void record(const Trace& trace, const std::string& version, const Sizes& sizes = {}) {
    const TuningTask task = job_of(model).tasks().at(0);
    Record made = make_record(task.workload.key(), options.target, trace);
    made.baseline = made.hash;
    made.sizes = sizes;
    made.version = version;
    DatabaseWriter(*options.database).append({made.key, task.name, task.workload.text()}, {{made}});
  }
  std::string chosen_trace() { return show(job_of(model), {0}, View::Trace).at(0); }

  OnnxBuilder model;
};

TEST_F(Accuracy, WholeSumsStayWholeForAThresholdInALaterKernel) {
  const std::string sums = convolution(filled({16, 16, 3, 3}, 1));
  const std::string pooled = model.node("MaxPool", {sums}, {{"kernel_shape", Ints{3, 3}}});
  model.output(model.node("Floor", {pooled}));
  ASSERT_GT(job_of(model).tasks().size(), 1);
  EXPECT_EQ(run(filled({1, 16, 18, 18}, 3)), filled({1, 16, 14, 14}, 3 * 144));
}

TEST_F(Accuracy, AScaleIsNotFoldedIntoWeightsBeforeAThreshold) {
  const std::string sums = convolution(filled({16, 16, 3, 3}, 1));
  model.output(model.node("Floor", {model.node("Mul", {sums, number("share", 1.0 / 144)})}));
  const float mean = 144.0F * (1.0F / 144);
  EXPECT_EQ(run(filled({1, 16, 18, 18}, 1)), filled({1, 16, 16, 16}, std::floor(mean)));
}

TEST_F(Accuracy, ALongRunningSumDoesNotDrift) {
  constexpr int64_t length = 3'000'001;
  model.output(model.node("CumSum", {model.input("x", DType::F32, {length}),
                                     model.constant("axis", array_of(DType::I64, {}, {0}))}));
  EXPECT_NEAR(to_double(run(filled({length}, 0.1)).get(length - 1)), 0.1 * length,
              1e-5 * 0.1 * length);
}

TEST_F(Accuracy, ManyWritesToOneElementDoNotDrift) {
  constexpr int64_t writes = 3'000'001;
  const OnnxBuilder::Names inputs{model.constant("data", filled({2}, 0)),
                                  model.constant("places", Array::zeros(DType::I32, {writes})),
                                  model.input("x", DType::F32, {writes})};
  model.output(model.node("ScatterElements", inputs, {{"reduction", "add"}}));
  EXPECT_NEAR(to_double(run(filled({writes}, 0.1)).get(0)), 0.1 * writes, 1e-6 * 0.1 * writes);
}

TEST_F(Accuracy, ALargeScatterAsksAheadForWhatItAddsTo) {
  constexpr int64_t length = 1'000'000;
  const std::string x = model.input("x", DType::F32, {length});
  model.output(model.node("ScatterElements", {x, model.input("places", DType::I64, {length}), x},
                          {{"reduction", "add"}}));
  EXPECT_THAT(show(job_of(model), {0}, View::Loops).at(0), HasSubstr("prefetch t0["));
}

TEST_F(Accuracy, AScatterChecksItsIndicesAlongAUnitAxis) {
  const std::string places = model.constant("places", array_of(DType::I64, {1, 1}, {5}));
  model.output(model.node("ScatterND", {model.input("x", DType::F32, {1, 4}), places,
                                        model.constant("rows", filled({1, 4}, 1))}));
  EXPECT_THAT(error_of([&] { return run(filled({1, 4}, 0)); }), HasSubstr("out of range"));
}

TEST_F(Accuracy, AScatterOverwritesOnlyWhatNothingElseReads) {
  const auto scatter = [&](const std::string& data, int64_t place) {
    const std::string suffix = std::to_string(place);
    return model.node(
        "ScatterElements",
        {data,
         model.constant("place" + suffix, array_of(DType::I64, {1}, {static_cast<double>(place)})),
         model.constant("value" + suffix, filled({1}, 10))});
  };
  const std::string first = scatter(model.input("x", DType::F32, {5}), 0);
  const std::string second = scatter(first, 1);
  const std::string fourth = scatter(scatter(second, 2), 3);
  model.output(model.node("Add", {scatter(fourth, 4), second}));
  const Plan plan = job_of(model).plan();
  const auto is_in_place = [](const Call& call) {
    return call.results[0].storage == call.operands[0].storage;
  };
  EXPECT_EQ(std::ranges::count_if(plan.calls, is_in_place), 2);
  EXPECT_EQ(run(filled({5}, 1)), array_of(DType::F32, {5}, {20, 20, 11, 11, 11}));
}

TEST_F(Accuracy, TheAverageOfEqualWholeNumbersIsThatNumber) {
  const std::string x = model.input("x", DType::F32, {1, 2, 9, 50});
  model.output(model.node("AveragePool", {x},
                          {{"kernel_shape", Ints{1, 41}}, {"pads", Ints{0, 20, 0, 20}}}));
  EXPECT_EQ(run(filled({1, 2, 9, 50}, 1)), filled({1, 2, 9, 50}, 1));
}

TEST_F(Accuracy, SubnormalWeightsOfAProductBecomeZeros) {
  const std::string x = model.input("x", DType::F32, {3, 8});
  model.output(model.node("MatMul", {x, model.constant("w", filled({8, 20}, 1e-40))}));
  EXPECT_EQ(run(filled({3, 8}, 1e30)), filled({3, 20}, 0));
}

TEST_F(Accuracy, OtherSubnormalConstantsStay) {
  const std::string x = model.input("x", DType::F32, {3, 8});
  model.output(model.node("Add", {x, model.constant("b", filled({8}, 1e-40))}));
  EXPECT_EQ(run(filled({3, 8}, 0)), filled({3, 8}, 1e-40));
}

TEST_F(Accuracy, AWinogradRecordOfTheFirstReleaseGetsTheGuardAndKeepsItsDecisions) {
  model.output(convolution(filled({16, 16, 3, 3}, 1)));
  const Trace unguarded{{Winograd{"t0", 4}, Sample{"t0.band", {2, 16}, 2}}};
  record(unguarded, "0.1.0");
  EXPECT_THAT(chosen_trace(),
              AllOf(HasSubstr("t0.band, value=2)"), HasSubstr("compute_at(stage=t0_direct")));
  Array input = filled({1, 16, 18, 18}, 0);
  input.set(0, std::nan(""));
  const Array result = run(input, /*strict=*/true);
  EXPECT_TRUE(std::isnan(to_double(result.get(0))));
  EXPECT_EQ(to_double(result.get(1)), 0);

  const Trace later{{Split{{"t0", "i0"}, 2}}};
  record(later, HONE_VERSION);
  EXPECT_EQ(chosen_trace(), to_string(later));
}

TEST_F(Accuracy, ASlowRecordServesOnlyTheSizesNearItsOwn) {
  const std::string x = model.input("x", DType::F32, {"n", 256});
  model.output(model.node("MatMul", {x, model.constant("w", filled({256, 256}, 1))}));
  const Trace plain{{Split{{"t0", "i0"}, 2}}};
  record(plain, HONE_VERSION, {2});
  EXPECT_THAT(chosen_trace(),
              AllOf(StartsWith("# schedule 0, for sizes near 2, within 1..4\n" + to_string(plain)),
                    HasSubstr("# schedule 1, for sizes near 512")));
  for (const int64_t rows : {3, 5})
    EXPECT_EQ(run(filled({rows, 256}, 1), /*strict=*/true), filled({rows, 256}, 256));
}

}  // namespace
}  // namespace hone
