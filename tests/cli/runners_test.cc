// `tune` with runners of the user's own.
#include "command_fixture.h"
#include "support/runner_process.h"

namespace hone {
namespace {

using namespace testing;
namespace fs = std::filesystem;

class Runners : public CommandTest {
 protected:
  Runners() { save(model); }

  [[nodiscard]] Arguments on_both(Arguments arguments) const {
    arguments.insert(arguments.end(),
                     {"--runner", to_string(first.endpoint), "--runner", to_string(second.endpoint),
                      "--token-file", first.token_file});
    return arguments;
  }

  [[nodiscard]] int64_t schedules() const { return std::ssize(recorded_hashes()); }

  void await_progress() const {
    const int64_t before = schedules();
    wait_until([&] { return schedules() >= before + 3; });
  }
  void await_message(const std::string& text) const {
    wait_until([&] { return messages().find(text) != std::string::npos; });
  }

  CheckedModel model = dense_layer();
  RunnerProcess first;
  RunnerProcess second;
};

TEST_F(Runners, TwoShareOneBudgetOfTrials) {
  const Outcome tuned = tune_json(on_both({"model.onnx", "--trials", "17", "-o", "model.so"}));
  EXPECT_EQ(tuned.number("/trials"), 17);
  EXPECT_EQ(schedules(), 1 + 17);
  EXPECT_EQ(tuned.text("/target"), tune_json({"tasks", "model.onnx"}).text("/target"));
  expect_right_results(model);
}

TEST_F(Runners, TuningOutlastsOnesThatAreKilledFrozenAndRestarted) {
  const pid_t process =
      start(on_both({"model.onnx", "--time", "1h", "--deadline", "silence=2", "--json"}));
  await_progress();
  first.kill();
  await_message(fmt::format("runner {}: ", first.endpoint));
  await_progress();
  first.start();
  second.freeze();
  await_message(fmt::format("runner {}: no answer", second.endpoint));
  await_progress();
  second.thaw();
  await_message(fmt::format("runner {} is back", second.endpoint));
  first.kill();
  await_progress();
  kill(process, SIGTERM);

  const Outcome outcome = finish(process);
  EXPECT_EQ(outcome.status, 128 + SIGTERM) << outcome;
  EXPECT_EQ(outcome.number("/failed"), 0);
  EXPECT_EQ(outcome.number("/trials") + 1, schedules());
}

TEST_F(Runners, WhenAllAreGoneItFailsWithItsRecordsSaved) {
  const pid_t process = start(on_both({"model.onnx", "--time", "1h", "--deadline", "outage=0.5"}));
  await_progress();
  first.kill();
  second.kill();
  EXPECT_THAT(finish(process), FieldsAre(1, "", HasSubstr("every runner is gone")));
  tune_json({"compile", "model.onnx", "--strict", "-o", "model.so"});
  expect_right_results(model);
}

TEST_F(Runners, AWrongTokenOrTargetIsRefusedByName) {
  const std::string address = to_string(first.endpoint);
  folder.write("token", "not the token of that runner");
  EXPECT_THAT(tune({"model.onnx", "--runner", address, "--token-file", "token"}),
              FieldsAre(1, "", AllOf(HasSubstr(address), HasSubstr("same token"))));
  EXPECT_THAT(tune(on_both({"model.onnx", "--target", "cuda:sm_90"})),
              FieldsAre(1, "", AllOf(HasSubstr(address), HasSubstr("cannot tune for cuda:sm_90"))));
  EXPECT_FALSE(fs::exists(folder / "tuning-db"));
}

TEST_F(Runners, NoProcessOutlivesAKilledTune) {
  const std::string mark = "HONE_TEST_MARK=" + folder.path().string();
  const auto marked_processes = [&] {
    int count = 0;
    for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
      if (file_bytes(entry.path() / "environ").find(mark) != std::string::npos) ++count;
    }
    return count;
  };
  environment = {mark};
  const pid_t process = start({"model.onnx", "--time", "1h"});
  await_progress();
  EXPECT_EQ(marked_processes(), 3);  // tune, its runner and the worker
  kill(process, SIGKILL);
  finish(process);
  wait_until([&] { return marked_processes() == 0; });
}

}  // namespace
}  // namespace hone
