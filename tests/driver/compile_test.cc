// Compilation from hand-made records: which schedule is taken, and what is written.
#include "driver_fixture.h"
#include "hone/database/writer.h"
#include "hone/driver/show.h"
#include "support/error_of.h"
#include "support/file_size_limit.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using namespace testing;

/// The plain loops of a workload's first stage, told apart by the factor of one split.
Trace split_by(int64_t factor, const std::string& loop = "i0") {
  return {{Split{{"t0", loop}, factor}}};
}

class Compile : public DriverTest {
 protected:
  void record(const Trace& trace, double ratio, int threads = 2,
              RecordStatus status = RecordStatus::Ok) {
    const TuningTask task = job_of(model).tasks().at(0);
    Record record = make_record(task.workload.key(), options.target, trace);
    record.threads = threads;
    record.device = device;
    record.status = status;
    record.baseline = Trace().hash();
    record.baseline_ratio = ratio;
    record.confirmed = true;
    DatabaseWriter(*options.database)
        .append({record.key, task.name, task.workload.text()}, {{record}});
  }

  std::string chosen_trace() { return show(job_of(model), {0}, View::Trace).at(0); }
  std::string strict_error(const CheckedModel& other) {
    return error_of([&] { compile(job_of(other), {library, true}); });
  }
  std::string compiled_bytes() {
    return file_bytes(library) + file_bytes(folder / "model.weights");
  }

  CheckedModel model = dense_layer();
  std::string device;  // of the next records
};

TEST_F(Compile, WithNoRecordItTakesTheDefaultAndSaysSo) {
  const Compilation compilation = compile_and_check(model);
  EXPECT_THAT(compilation.files, ElementsAre(library, folder / "model.weights"));
  EXPECT_THAT(compilation.kernels, ElementsAre(FieldsAre(false, 0, _, std::nullopt)));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("default schedules")));
}

TEST_F(Compile, ItTakesTheBestRecordThatWasNeverWrong) {
  record({}, 1);
  record(split_by(2), 0.9);
  record(split_by(3), 0.8);
  record(split_by(4), 0.7);
  record(split_by(4), 0, 2, RecordStatus::Wrong);
  record(split_by(5), 0.1, 1);
  EXPECT_THAT(compile_and_check(model, true).kernels,
              ElementsAre(FieldsAre(true, 3, IsEmpty(), std::nullopt)));
  EXPECT_EQ(chosen_trace(), to_string(split_by(3)));
  EXPECT_THAT(notices, IsEmpty());
}

TEST_F(Compile, ALoneTimeOutDoesNotBarTheBestRecord) {
  record(split_by(2), 0.9);
  record(split_by(3), 0.8);
  record(split_by(3), 0, 2, RecordStatus::TimedOut);
  EXPECT_EQ(chosen_trace(), to_string(split_by(3)));
}

TEST_F(Compile, ADevicesOwnRecordsComeFirstAndAnothersServeWithANotice) {
  options.target = resolve_target("cuda:sm_86", 1);
  device = "A10";
  record(split_by(2), 0.9, 1);
  device = "RTX 3090";
  record(split_by(3), 0.5, 1);
  record(split_by(4), 0.6, 1);

  options.device = "A10";
  EXPECT_EQ(chosen_trace(), to_string(split_by(2)));
  EXPECT_THAT(notices, IsEmpty());
  options.device = "A40";
  EXPECT_EQ(chosen_trace(), to_string(split_by(3)));
  EXPECT_THAT(notices, ElementsAre(AllOf(HasSubstr("RTX 3090"), HasSubstr("A40 has none"))));
  EXPECT_THAT(strict_error(model), HasSubstr("tuned only for this target on A10 and"));

  device = "";
  record(split_by(5), 0.9, 1);
  EXPECT_EQ(chosen_trace(), to_string(split_by(5)));
}

TEST_F(Compile, RecordsServeLaterAndLargerGpusButNotAcrossTegra) {
  const auto serves = [&](const char* recorded, const char* target) {
    std::filesystem::remove_all(*options.database);
    options.target = resolve_target(recorded, 1);
    record(split_by(2), 0.5, 1);
    options.target = resolve_target(target, 1);
    return chosen_trace() == to_string(split_by(2));
  };
  EXPECT_TRUE(serves("cuda:sm_86", "cuda:sm_89"));
  EXPECT_TRUE(serves("cuda:sm_87", "cuda:sm_87"));
  EXPECT_FALSE(serves("cuda:sm_86", "cuda:sm_87"));
  EXPECT_FALSE(serves("cuda:sm_87", "cuda:sm_89"));
  EXPECT_TRUE(serves("opencl,group=64", "opencl"));
  EXPECT_FALSE(serves("opencl", "opencl,group=64"));
  EXPECT_FALSE(serves("opencl", "opencl,local=16"));
}

TEST_F(Compile, ARecordThatNoLongerReplaysFallsToTheNext) {
  record(split_by(2, "gone"), 0.5);
  EXPECT_THAT(strict_error(model), HasSubstr("none of its recorded schedules works"));
  notices.clear();
  record(split_by(3), 0.8);
  compile_and_check(model, true);
  EXPECT_THAT(notices, ElementsAre(AllOf(HasSubstr("no longer replays"), HasSubstr("gone"))));
  EXPECT_EQ(chosen_trace(), to_string(split_by(3)));
}

TEST_F(Compile, TheNearestThreadCountServesUnlessStrict) {
  record(split_by(2), 0.5, 1);
  record(split_by(3), 0.9, 3);
  record(split_by(4), 0.1, 8);
  EXPECT_TRUE(compile_and_check(model).kernels.at(0).from_database);
  EXPECT_THAT(notices, ElementsAre(HasSubstr("using the records for 3 threads")));
  EXPECT_EQ(chosen_trace(), to_string(split_by(3)));
  EXPECT_THAT(strict_error(model), HasSubstr("tuned only for this target with 1 thread and"));
}

TEST_F(Compile, ACompatibleTargetsRecordsServeWithANoticeButNeverTheReverse) {
  options.target = resolve_target("x86-64-v4", 2);
  record(split_by(2), 0.5);
  options.target = resolve_target("znver4", 2);
  record(split_by(3), 0.1);

  options.target = resolve_target("skylake-avx512", 2);
  EXPECT_EQ(chosen_trace(), to_string(split_by(2)));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("compatible target x86-64-v4")));
  EXPECT_THAT(strict_error(model), HasSubstr("tuned only for"));
  for (const char* unfit : {"x86-64-v3", "neoverse-n1"}) {
    options.target = resolve_target(unfit, 2);
    EXPECT_FALSE(compile(job_of(model), {library}).kernels.at(0).from_database);
  }
}

TEST_F(Compile, StrictNamesTheWorkloadAndHowTheNearestRecordsDiffer) {
  const std::string key = job_of(model).tasks().at(0).workload.key();
  EXPECT_THAT(strict_error(model), HasSubstr(key + ": never tuned"));

  record({}, 1);
  EXPECT_THAT(strict_error(dense_layer(14)),
              HasSubstr("has `operand x0: f32[13, 24]` where this has `operand x0: f32[14, 24]`"));

  const std::string tuned_target = options.target.name;
  options.target = resolve_target("aws/cpu/c5.12xlarge", 2);
  EXPECT_THAT(strict_error(model), HasSubstr("tuned only for " + tuned_target));
  EXPECT_THAT(folder.names(), ElementsAre("db", "model.onnx"));
}

TEST_F(Compile, UnreadableLinesAreAnnounced) {
  record({}, 1);
  folder.write("db/torn.jsonl", "{\"hone_database\":1}\n{\"ke");
  compile_and_check(model, true);
  EXPECT_THAT(notices, ElementsAre(HasSubstr("torn.jsonl:2")));
}

TEST_F(Compile, AFailureLeavesTheOldFilesAndNothingElse) {
  compile_and_check(model);
  const std::string before = compiled_bytes();
  const Job larger = job_of(dense_layer(13, 256, 256));
  std::string error;
  {
    const FileSizeLimit full(200'000);
    error = error_of([&] { compile(larger, {library}); });
  }
  EXPECT_THAT(error, HasSubstr("cannot write"));

  const std::atomic<bool> stop = true;
  options.stop = &stop;
  EXPECT_THROW(compile(job_of(model), {library}), Interrupted);

  EXPECT_THAT(folder.names(), ElementsAre("db", "model.onnx", "model.so", "model.weights"));
  EXPECT_TRUE(compiled_bytes() == before);
}

TEST_F(Compile, ALoadedModelOutlivesItsReplacement) {
  compile_and_check(model);
  Context loaded{Model(library)};
  compile_and_check(dense_layer(13, 24, 40, /*seed=*/1));
  EXPECT_LE(model.error_of(loaded.run({{model.inputs().at(0).array}})), CheckedModel::rounding);
}

TEST_F(Compile, WeightsAreColdOnceTheyFillHalfTheLastCache) {
  const int64_t weight_bytes = (24 * 40 + 40) * 4;
  options.target.l3_bytes = 2 * weight_bytes;
  EXPECT_FALSE(job_of(model).tasks().at(0).cold_weights);
  options.target.l3_bytes -= 2;
  EXPECT_TRUE(job_of(model).tasks().at(0).cold_weights);
}

using Exporters = DriverTest;

TEST_F(Exporters, AModelAndItsDataMayBothBeLinksIntoOneStore) {
  OnnxBuilder model;
  model.output(model.node("Add", {model.input("x", DType::U8, {4}),
                                  model.external_constant("w", DType::U8, {4}, "data")}));
  std::filesystem::create_directory(folder / "store");
  std::ofstream(folder / "store/b") << "abcd";
  std::filesystem::create_symlink(model.save(folder / "store/a"), folder / "db/model.onnx");
  std::filesystem::create_symlink(folder / "store/b", folder / "db/data");
  EXPECT_EQ(make_plan(folder / "db/model.onnx").sources.at(0).read().get(3), Scalar(int64_t{'d'}));
}

}  // namespace
}  // namespace hone
