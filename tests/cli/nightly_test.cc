#include <csignal>

#include "command_fixture.h"
#include "support/process.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using namespace testing;
namespace fs = std::filesystem;

/// Layers of these widths, so that models share those that they have in common. Each is an output,
/// so that every plan has the same kernels.
CheckedModel layers(const std::vector<int64_t>& widths) {
  CheckedModel model;
  auto x = model.input({5, 16});
  for (const int64_t width : widths) {
    x = model.relu(model.matmul(x, model.constant({x.dim(1), width})));
    model.output(x);
  }
  return model;
}

class Nightly : public CommandTest {
 protected:
  Nightly() {
    fs::create_directory(folder / "team");
    layers({24, 32, 8}).onnx().save(folder / "team/a.onnx");
    layers({24, 40}).onnx().save(folder / "team/b.onnx");
    list(R"({"model": "a.onnx"}, {"model": "b.onnx"})");
  }

  void list(const std::string& jobs) {
    folder.write("team/jobs.json", R"({"version": 1, "jobs": [)" + jobs + "]}");
  }
  int compile_strictly(const std::string& model, const std::string& threads = "2") {
    return tune({"compile", "team/" + model, "--strict", "--threads", threads, "-o", "model.so"})
        .status;
  }
  Outcome night(const std::string& time) {
    return tune_json({"nightly", "team/jobs.json", "--time", time});
  }
};

TEST_F(Nightly, TunesSharedWorkloadsOnceAndTellsWhatChanged) {
  list(R"({"model": "a.onnx", "threads": [1, 2]}, {"model": "b.onnx", "threads": 2})");
  const Outcome first = night("0");
  EXPECT_EQ(first.number("/workloads"), 3 + 4);
  EXPECT_EQ(tune_json({"db", "stats"}).number("/records"), 3 + 4);
  EXPECT_EQ(first.text("/jobs/2/tasks/0/before"), "null");
  EXPECT_EQ(first.text("/jobs/2/speedup"), "null");
  EXPECT_EQ(
      compile_strictly("a.onnx", "1") + compile_strictly("a.onnx") + compile_strictly("b.onnx"), 0);

  const Outcome second = night("0");
  EXPECT_EQ(second.text("/jobs/2/tasks/0/before/schedule"), first.text("/jobs/2/tasks/0/schedule"));
  EXPECT_EQ(second.text("/jobs/2/tasks/0/changed"), "false");
  EXPECT_EQ(file_bytes(folder / "tuning-db/nightly/jobs.json"), second.out);
  EXPECT_THAT(file_bytes(folder / "tuning-db/nightly/jobs.md"),
              AllOf(HasSubstr("| b.onnx |"), HasSubstr("No schedule changed")));
}

TEST_F(Nightly, GivesEachModelsSpeedupIfTimeIsLeft) {
  // This one's space is soon exhausted.
  CheckedModel tiny;
  tiny.output(tiny.relu(tiny.input({4})));
  tiny.onnx().save(folder / "team/a.onnx");
  list(R"({"model": "a.onnx"})");
  EXPECT_GE(night("5m").number("/jobs/0/speedup/median"), 0.99);
  EXPECT_THAT(file_bytes(folder / "tuning-db/nightly/jobs.md"),
              AllOf(HasSubstr("Model over untuned"), Not(HasSubstr("not raced"))));
}

TEST_F(Nightly, BadJobsStopNoOtherButSetTheStatus) {
  folder.write("team/broken.onnx", "not a model");
  list(R"({"model": "broken.onnx"}, {"model": "b.onnx", "target": ["z80", "cuda:sm_120"]},
          {"model": "b.onnx", "dims": {"batch": 2}}, {"model": "a.onnx", "threads": 2})");
  const Outcome outcome = tune({"nightly", "team/jobs.json", "--time", "0", "--json"});
  EXPECT_THAT(outcome, FieldsAre(1, _, HasSubstr("4 of 5 jobs failed")));
  EXPECT_THAT(outcome.text("/jobs/0/error"), HasSubstr("broken.onnx"));
  EXPECT_THAT(outcome.text("/jobs/1/error"), HasSubstr("z80"));
  EXPECT_THAT(outcome.text("/jobs/2/error"), HasSubstr("cannot tune for cuda:sm_120"));
  EXPECT_THAT(outcome.text("/jobs/3/error"), HasSubstr("batch"));
  EXPECT_EQ(compile_strictly("a.onnx"), 0);
}

TEST_F(Nightly, ShardsDivideTheWorkByFlagOrBySlurm) {
  double workloads = tune_json({"nightly", "team/jobs.json", "--time", "0", "--shard", "0/3"})
                         .number("/workloads");
  for (const char* id : {"SLURM_ARRAY_TASK_ID=7", "SLURM_ARRAY_TASK_ID=9"}) {
    environment = {id, "SLURM_ARRAY_TASK_MIN=5", "SLURM_ARRAY_TASK_MAX=9",
                   "SLURM_ARRAY_TASK_STEP=2", "SLURM_ARRAY_TASK_COUNT=3"};
    workloads += night("0").number("/workloads");
  }
  EXPECT_EQ(workloads, 4);
  EXPECT_EQ(tune_json({"db", "stats"}).number("/workloads"), 4);
  EXPECT_TRUE(fs::exists(folder / "tuning-db/nightly/jobs-2-of-3.md"));

  environment.back() = "SLURM_ARRAY_TASK_COUNT=2";
  EXPECT_THAT(tune({"nightly", "team/jobs.json"}), FieldsAre(2, "", HasSubstr("give --shard")));
}

TEST_F(Nightly, ShardsOfOneModelAddUp) {
  for (const char* shard : {"0/2", "1/2"}) {
    tune_json({"team/a.onnx", "--trials", "0", "--threads", "2", "--shard", shard});
  }
  EXPECT_EQ(tune_json({"db", "stats"}).number("/records"), 3);
  EXPECT_EQ(compile_strictly("a.onnx"), 0);
  EXPECT_EQ(tune({"team/a.onnx", "--shard", "0/2", "-o", "model.so"}).status, 2);
  EXPECT_THAT(tune({"team/a.onnx", "--shard", "2/2"}),
              FieldsAre(2, "", HasSubstr("counts from 0")));
}

TEST_F(Nightly, ARequeuedJobContinuesAndReportsTheWholeNight) {
  const Outcome yesterday = night("0");
  const pid_t process = start({"nightly", "team/jobs.json", "--json"});
  wait_until([&] {
    int64_t lines = 0;
    for (const auto& file : fs::directory_iterator(folder / "tuning-db")) {
      if (file.is_regular_file()) lines += std::ranges::count(file_bytes(file), '\n');
    }
    return lines > 30;
  });
  kill(process, SIGTERM);
  const Outcome cut_short = finish(process);
  EXPECT_EQ(cut_short.status, 128 + SIGTERM);
  EXPECT_EQ(cut_short.text("/interrupted"), "true");
  EXPECT_GT(cut_short.number("/trials"), 0);

  const Outcome requeued = night("0");
  for (const std::string task : {"/jobs/0/tasks/0", "/jobs/0/tasks/1", "/jobs/1/tasks/1"}) {
    EXPECT_EQ(requeued.text(task + "/before/schedule"), yesterday.text(task + "/schedule"));
  }
  EXPECT_EQ(tune_json({"db", "check"}).text("/faults"), "[]");
}

TEST_F(Nightly, AMalformedListNamesItsFault) {
  for (const auto& [jobs, fault] : std::vector<std::pair<std::string, std::string>>{
           {"", "needs a list"},
           {"{", "parse error"},
           {R"({"model": "a.onnx"}, {})", "job 2 of team/jobs.json: 'model' is missing"},
           {R"({"model": "a.onnx", "thread": 2})", "'thread' is not one of the fields"},
           {R"({"model": "a.onnx", "threads": 0})", "'threads' needs a number"},
           {R"({"model": "a.onnx", "target": []})", "'target' is an empty list"},
           {R"({"model": "a.onnx", "dims": 3})", "'dims' needs an object"}}) {
    list(jobs);
    EXPECT_THAT(tune({"nightly", "team/jobs.json"}), FieldsAre(1, "", HasSubstr(fault)));
  }
  EXPECT_FALSE(fs::exists(folder / "tuning-db"));
}

TEST_F(Nightly, MergingAndCompactingChangeNoCompiledByte) {
  const auto compiled = [&](const std::string& database) {
    tune_json({"compile", "team/b.onnx", "--strict", "--db", database, "-o", "model.so"});
    return file_bytes(folder / "model.so") + file_bytes(folder / "model.weights");
  };
  for (const char* seed : {"1", "2"})
    tune_json({"team/b.onnx", "--trials", "8", "--seed", seed, "--db", seed});
  const double own = tune_json({"db", "stats", "--db", "1"}).number("/records");
  const double both = tune_json({"db", "merge", "1", "2", "--db", "both"}).number("/added");
  EXPECT_EQ(tune_json({"db", "merge", "2", "--db", "1"}).number("/added"), both - own);
  const std::string bytes = compiled("both");
  EXPECT_TRUE(compiled("1") == bytes);
  const auto files = std::distance(std::filesystem::directory_iterator(folder / "1"), {});
  EXPECT_EQ(tune_json({"db", "compact", "--db", "1"}).number("/files"), files);
  EXPECT_TRUE(compiled("1") == bytes);
}

}  // namespace
}  // namespace hone
