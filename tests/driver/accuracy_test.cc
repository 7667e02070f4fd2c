// What "right" asks of a whole model, and of the records that it is compiled from.
#include <cmath>

#include "driver_fixture.h"
#include "hone/database/writer.h"
#include "hone/driver/show.h"
#include "hone/search/space.h"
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
    made.anchor = made.hash;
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

TEST_F(Accuracy, ARecordTimedAtOtherSizesServesOnlyIfItKeepsUpWithTheDefault) {
  const std::string x = model.input("x", DType::F32, {"n", 256});
  model.output(model.node("MatMul", {x, model.constant("w", filled({256, 256}, 1))}));
  const TuningTask task = job_of(model).tasks().at(0);
  const Trace plain{{Split{{"t0", "i0"}, 2}}};
  record(plain, HONE_VERSION, {2});
  EXPECT_NE(chosen_trace(), to_string(plain));
  EXPECT_THAT(notices, Contains(HasSubstr("tuned for the sizes 2")));
  EXPECT_THAT(error_of([&] { compile(job_of(model), {library, true}); }),
              HasSubstr("at these sizes"));

  record(default_trace(task.workload, {options.target, typical_sizes(task)}), HONE_VERSION, {4});
  EXPECT_TRUE(compile(job_of(model), {library, true}).kernels.at(0).from_database);
}

}  // namespace
}  // namespace hone
