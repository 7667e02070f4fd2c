// The alternatives of a plan, and the records that choose among them.
#include <fmt/format.h>

#include "driver_fixture.h"
#include "hone/database/database.h"
#include "hone/database/upkeep.h"
#include "hone/database/writer.h"
#include "hone/driver/closeness.h"
#include "hone/driver/made_up_inputs.h"
#include "hone/driver/model_race.h"
#include "hone/driver/nightly.h"
#include "hone/driver/plan_search.h"
#include "hone/driver/show.h"
#include "hone/driver/tune.h"
#include "hone/driver/verify.h"

namespace hone {
namespace {

using namespace std::chrono_literals;
using namespace testing;
using Ints = OnnxBuilder::Ints;

class Network {
 public:
  explicit Network(uint64_t seed) : random_(seed) {}

  std::string weight(const Ints& shape) {
    return onnx.constant(fmt::format("w{}", weights_++),
                         random_array(DType::F32, shape, random_.next()));
  }
  std::string convolve(const std::string& x, int64_t from, int64_t to, int64_t window,
                       int64_t stride = 1) {
    const int64_t groups = window == 1 ? 1 : from;
    const std::string sums = onnx.node(
        "Conv", {x, weight({to, from / groups, window, window}), weight({to})},
        {{"group", groups}, {"strides", Ints{stride, stride}}, {"pads", Ints(4, window / 2)}});
    return onnx.node("Relu", {sums});
  }
  std::string project(const std::string& x, int64_t from, int64_t to) {
    return onnx.node("Add", {onnx.node("MatMul", {x, weight({from, to})}), weight({to})});
  }

  OnnxBuilder onnx;

 private:
  Random random_;
  int weights_ = 0;
};

/// A depthwise convolution between pointwise ones, and a pool.
OnnxBuilder inverted_block(const OnnxBuilder::Dim& side = 22, uint64_t seed = 0) {
  Network net(seed);
  std::string x = net.onnx.input("x", DType::F32, {1, 12, side, side});
  x = net.convolve(net.convolve(net.convolve(x, 12, 96, 1), 96, 96, 3, 2), 96, 20, 1);
  net.onnx.output(
      net.onnx.node("MaxPool", {x},
                    {{"kernel_shape", Ints{3, 3}}, {"strides", Ints{2, 2}}, {"pads", Ints(4, 1)}}));
  return net.onnx;
}

/// Attention, and two products with an activation between them.
OnnxBuilder encoder(const OnnxBuilder::Dim& length = 19) {
  Network net(0);
  OnnxBuilder& onnx = net.onnx;
  const std::string x = onnx.input("x", DType::F32, {length, 8});
  const std::string keys = onnx.node("Transpose", {net.project(x, 8, 16)});
  const std::string scores = onnx.node("MatMul", {net.project(x, 8, 16), keys});
  const std::string mixed =
      onnx.node("MatMul", {onnx.node("Softmax", {scores}), net.project(x, 8, 16)});
  onnx.output(net.project(onnx.node("Tanh", {net.project(mixed, 16, 128)}), 128, 8));
  return onnx;
}

std::vector<std::string> keys_of(const Job& job) {
  std::vector<std::string> keys;
  for (const TuningTask& task : job.tasks()) keys.push_back(task.workload.key());
  return keys;
}

PlanDecisions all_of_kind(const Job& job, Alternative::Kind kind) {
  PlanDecisions names;
  for (const Alternative& alternative : job.plan().alternatives) {
    if (alternative.kind == kind) names.insert(alternative.name);
  }
  return names;
}

class PlanChoices : public DriverTest {
 protected:
  PlanChoices() { options.plan.check_passes = true; }

  Array result_of(const Job& job, bool strict = false) {
    compile(job, {library, strict});
    const Model model(library);
    inputs = made_up_inputs(model.manifest(), std::vector<int64_t>(job.plan().symbols.size(), 13));
    return Context(model).run(inputs).at(0);
  }

  std::vector<Array> inputs;

  /// Records the plan that takes all of `kind`, and returns the job that has it.
  Job record_plan(const OnnxBuilder& model, Alternative::Kind kind = Alternative::Kind::Chain) {
    const Job job = job_of(model);
    Job planned = job.with_decisions(all_of_kind(job, kind));
    DatabaseWriter(*options.database).append(planned.next_plan_record());
    return planned;
  }
};

TEST_F(PlanChoices, EveryAlternativeGivesTheSameResults) {
  using enum Alternative::Kind;
  std::set<Alternative::Kind> offered;
  for (const OnnxBuilder& model :
       {inverted_block(), inverted_block("side"), encoder(), encoder("n")}) {
    const Job job = job_of(model);
    const Array expected = result_of(job);
    PlanDecisions all;
    for (const Alternative& alternative : job.plan().alternatives) {
      SCOPED_TRACE(alternative.name);
      offered.insert(alternative.kind);
      all.insert(alternative.name);
      if (alternative.is_about_threads()) continue;
      const Job other = job.with_decisions({alternative.name});
      EXPECT_NE(keys_of(other), keys_of(job));
      EXPECT_THAT(differing_elements(result_of(other), expected, DType::F32), IsEmpty());
    }
    EXPECT_THAT(differing_elements(result_of(job.with_decisions(all)), expected, DType::F32),
                IsEmpty());
    EXPECT_EQ(verify(Model(library), folder / "model.onnx", inputs, {}).difference, std::nullopt);
  }
  EXPECT_THAT(offered, ElementsAre(Chain, Join, Rows, Serial, Cut, Block, Transpose));
}

TEST_F(PlanChoices, TheProductsOfADecoderAreJoinedUnlessParted) {
  Network net(0);
  OnnxBuilder& onnx = net.onnx;
  const std::string x = onnx.input("x", DType::F32, {2, "n", 8});
  const std::string past = onnx.input("past", DType::F32, {2, "m", 16});
  const std::string keys = onnx.node("Concat", {past, net.project(x, 8, 16)}, {{"axis", 1}});
  onnx.output(onnx.node("MatMul", {net.project(x, 8, 16),
                                   onnx.node("Transpose", {keys}, {{"perm", Ints{0, 2, 1}}})}));
  onnx.output(keys);
  const Job job = job_of(onnx);
  const Job parted = job.with_decisions(all_of_kind(job, Alternative::Kind::Part));
  EXPECT_NE(keys_of(parted), keys_of(job));
  EXPECT_THAT(differing_elements(result_of(parted), result_of(job), DType::F32), IsEmpty());
}

TEST_F(PlanChoices, ThoseAboutThreadsChangeSchedulesAndNoKey) {
  const Job job = job_of(dense_layer(48, 64, 256));
  const auto trace_with = [&](Alternative::Kind kind) {
    const Job other = job.with_decisions(all_of_kind(job, kind));
    EXPECT_EQ(keys_of(other), keys_of(job));
    EXPECT_THAT(differing_elements(result_of(other), result_of(job), DType::F32), IsEmpty());
    return show(other, {0}, View::Trace).at(0);
  };
  EXPECT_THAT(trace_with(Alternative::Kind::Cut),
              AllOf(HasSubstr("columns_first, value=1"), HasSubstr("parallel(")));
  EXPECT_THAT(trace_with(Alternative::Kind::Rows), HasSubstr("columns_first, value=0"));
  EXPECT_THAT(trace_with(Alternative::Kind::Serial), Not(HasSubstr("parallel(")));
}

TEST_F(PlanChoices, AChainHasAtMostThreeLinksAndOnlyRightSchedules) {
  const Job job = record_plan(inverted_block());
  EXPECT_THAT(job.plan().decisions,
              ElementsAre("chain 96x11x11/3x3 20x11x11/96", "chain 96x22x22/12 96x11x11/3x3"));
  EXPECT_EQ(job.plan().calls.size(), 2);
  const TuningSummary summary = tune(job, {.trials = 36, .make_strategy = make_random_search});
  EXPECT_EQ(summary.trials, 36);
  EXPECT_EQ(summary.wrong + summary.failed, 0);
}

TEST_F(PlanChoices, ARecordReplaysToTheSameKeysAfterRetrainingAndCompaction) {
  const std::vector<std::string> default_keys = keys_of(job_of(inverted_block()));
  const std::vector<std::string> keys = keys_of(record_plan(inverted_block()));
  ASSERT_NE(keys, default_keys);
  compact_database(*options.database);
  EXPECT_EQ(keys_of(job_of(inverted_block(22, /*seed=*/1))), keys);
  EXPECT_THAT(notices, IsEmpty());

  // The next record takes over, even within the same second.
  DatabaseWriter(*options.database)
      .append(job_of(inverted_block()).with_decisions({}).next_plan_record());
  EXPECT_EQ(keys_of(job_of(inverted_block())), default_keys);
}

TEST_F(PlanChoices, ShardsTuneTheKeysThatAreCompiled) {
  record_plan(inverted_block());
  for (const int index : {0, 1}) {
    Job job = job_of(inverted_block());
    tune_with_plan(job, {.time = 1h, .trials = 1}, {}, {index, 2});
  }
  const Job job = job_of(inverted_block(22, /*seed=*/1));
  result_of(job, /*strict=*/true);
  EXPECT_THAT(Database::load(*options.database).keys(), UnorderedElementsAreArray(keys_of(job)));
}

TEST_F(PlanChoices, SoDoesANightlyJob) {
  const Job job = record_plan(inverted_block());
  tune_nightly({[&] { return job_of(inverted_block()); }}, {.time = 0s});
  result_of(job_of(inverted_block()), /*strict=*/true);
  EXPECT_THAT(Database::load(*options.database).keys(), UnorderedElementsAreArray(keys_of(job)));
}

TEST_F(PlanChoices, WithNoRecordForTheModelAndTargetItIsTheDefault) {
  record_plan(inverted_block());
  EXPECT_THAT(job_of(inverted_block(24)).plan().decisions, IsEmpty());
  EXPECT_THAT(job_of(inverted_block()).with_database(std::nullopt).plan().decisions, IsEmpty());
  options.target.threads = 1;
  EXPECT_THAT(job_of(inverted_block()).plan().decisions, IsEmpty());
  EXPECT_THAT(notices, IsEmpty());
}

TEST_F(PlanChoices, ARecordServesOnlyRangesThatHoldSizesItWasTunedFor) {
  options.plan.dims["n"] = {1000, 2000};
  const PlanDecisions decisions = record_plan(encoder("n")).plan().decisions;
  EXPECT_THAT(job_of(encoder("n")).plan().decisions, AllOf(Eq(decisions), Not(IsEmpty())));
  options.plan.dims["n"] = {1, 16};
  EXPECT_THAT(job_of(encoder("n")).plan().decisions, IsEmpty());
}

TEST_F(PlanChoices, AStaleRecordGivesTheDefault) {
  const std::vector<std::string> default_keys = keys_of(job_of(inverted_block()));
  PlanRecord record = record_plan(inverted_block()).next_plan_record();
  ++record.revision;
  record.decisions = {*record.decisions.begin(), "something that another release offers"};
  DatabaseWriter(*options.database).append(record);
  const Job job = job_of(inverted_block());
  EXPECT_EQ(keys_of(job), default_keys);
  EXPECT_THAT(notices, ElementsAre(HasSubstr("using the default plan")));
  EXPECT_GT(job.next_plan_record().revision, record.revision);
}

TEST_F(PlanChoices, ASearchRecordsWhatItTriedAndLeavesEveryTaskRecorded) {
  options.target.threads = 1;
  tune(job_of(encoder()), {.trials = 0});
  const Job job = search_plan(job_of(encoder()), PlanAspect::Kernels, 1h);
  EXPECT_THAT(job.next_plan_record().tried, Contains(StartsWith("chain ")));
  EXPECT_EQ(keys_of(job_of(encoder())), keys_of(job));
  EXPECT_THAT(notices, Each(Not(HasSubstr("passed over"))));
  result_of(job, /*strict=*/true);
}

TEST_F(PlanChoices, OneThatSlowsTheModelIsGivenUp) {
  // With its channels first, a convolution that moves by twos gathers every element.
  options.target.threads = 1;
  Network net(0);
  const std::string x = net.onnx.input("x", DType::F32, {1, 2, 6, 6});
  net.onnx.output(net.convolve(net.convolve(x, 2, 2048, 1), 2048, 2048, 3, 2));
  Job job = record_plan(net.onnx, Alternative::Kind::Transpose);
  tune(job, {.trials = 0});
  EXPECT_EQ(race_whole_model(job).speedup, Speedup{});
  EXPECT_THAT(job.plan().decisions, IsEmpty());
  EXPECT_THAT(job_of(net.onnx).plan().decisions, IsEmpty());
  result_of(job, /*strict=*/true);
}

}  // namespace
}  // namespace hone
