// The real tune-runner, driven through its client.
#include <gmock/gmock.h>
#include <poll.h>

#include <csignal>
#include <thread>

#include "child_process.h"
#include "connection.h"
#include "fixture_task.h"
#include "hone/core/host.h"
#include "hone/runner/local_runner.h"
#include "support/error_of.h"
#include "wire.h"

namespace hone {
namespace {

using Status = Measurement::Status;
using testing::HasSubstr;

class Runner : public testing::Test {
 protected:
  void expect_working() {
    const Measurement measured = client.measure(task, right, &right);
    EXPECT_EQ(measured.status, Status::Ok) << measured.detail;
  }

  LocalRunner runner;
  RunnerClient client = runner.connect();
  RunnerTask task = task_of();
  RunnerProgram right = program();
};

TEST_F(Runner, DescribesItsMachine) {
  EXPECT_EQ(client.info().architecture, host_architecture());
  EXPECT_EQ(client.info().features, host_features());
  EXPECT_EQ(client.info().cores, available_cores());
  EXPECT_NE(client.info().machine, "");
}

TEST_F(Runner, TimesRightCandidates) {
  RunnerProgram prepared = program("prepare");
  prepared.prepared_bytes = {1001 * sizeof(float)};
  prepared.prepare_only_operands = {1};
  for (const RunnerProgram& candidate : {program("round"), program("use scratch"), prepared}) {
    const Measurement measured = client.measure(task, candidate, &prepared);
    ASSERT_EQ(measured.status, Status::Ok) << measured.detail;
    EXPECT_GT(std::min({measured.seconds, measured.control_seconds, measured.ratio}), 0);
  }
  const Measurement alone = client.measure(task, right, nullptr, Effort::Confirm);
  EXPECT_GT(alone.seconds, 0);
  EXPECT_EQ(alone.ratio, 0);
  EXPECT_GE(alone.runs, 9);
}

TEST_F(Runner, OnlyChecksCasesThatAreNotTimed) {
  task.cases = {case_of(0, false), case_of(1 << 20, false)};
  EXPECT_EQ(client.measure(task, right, &right), Measurement{});
}

TEST_F(Runner, ReportsEachFaultAsWhatItIsAndCarriesOn) {
  const std::vector<std::tuple<std::string, Status, std::string>> faults = {
      {"err", Status::Wrong, "result 0: element 2000 is"},
      {"err at 7", Status::Wrong, "at sizes 7, 2"},
      {"err later", Status::Wrong, "element 2000"},
      {"skip", Status::Wrong, "element 2000 is unwritten"},
      {"fill gaps", Status::Wrong, "element 1 is 0, but should be unwritten"},
      {"write after", Status::Wrong, "wrote outside result 0"},
      {"write before", Status::Wrong, "wrote outside result 0"},
      {"read scratch", Status::Wrong, "element 2000"},
      {"overrun scratch", Status::Wrong, "wrote outside its scratch"},
      {"read far", Status::Crashed, "signal 11"},
      {"write operand", Status::Crashed, "signal 11"},
      {"crash", Status::Crashed, "killed by signal"},
      {"exit", Status::Crashed, "exited with status 0"},
      {"exhaust", Status::Failed, "ran out of memory"}};
  for (const auto& [habit, status, detail] : faults) {
    SCOPED_TRACE(habit);
    const Measurement measured = client.measure(task, program(habit));
    EXPECT_EQ(measured.status, status);
    EXPECT_THAT(measured.detail, HasSubstr(detail));
    EXPECT_EQ(measured.seconds, 0);
    expect_working();
  }
  EXPECT_EQ(client.measure(task, {"not a library"}).status, Status::Failed);
}

TEST_F(Runner, StopsAHang) {
  EXPECT_EQ(runner.connect({.kernel = 0.1}).measure(task, program("spin")).status,
            Status::TimedOut);
  expect_working();
}

TEST_F(Runner, DoesNotBlameTheCandidateForItsControlOrReference) {
  for (const auto& [control, how] :
       {std::pair(program("crash"), Status::Crashed), std::pair(program("err"), Status::Wrong)}) {
    const Measurement measured = client.measure(task, right, &control);
    EXPECT_EQ(measured.status, Status::ControlFailed);
    EXPECT_EQ(measured.control_status, how);
  }
  EXPECT_THAT(error_of([&] { return client.measure(task_of("crash"), right); }),
              HasSubstr("the reference was killed"));
  task.cases[0].results[0].elements = -1;
  EXPECT_THAT(error_of([&] { return client.measure(task, right); }), HasSubstr("size -1"));
}

TEST_F(Runner, RemembersASlowReferenceFromOneWorkerToTheNext) {
  task = task_of("slowly give pid");
  const Measurement first = client.measure(task, right);
  ASSERT_EQ(first.status, Status::Wrong);
  EXPECT_EQ(client.measure(task, right).detail, first.detail);
}

TEST_F(Runner, ServesSeveralClients) {
  const std::jthread other([&] {
    RunnerClient second = runner.connect();
    const RunnerProgram wrong = program("err");
    for (int i = 0; i < 5; ++i) EXPECT_EQ(second.measure(task, wrong).status, Status::Wrong);
  });
  for (int i = 0; i < 5; ++i) expect_working();
}

/// A runner whose token and address the test knows.
class Transport : public testing::Test {
 protected:
  Transport() {
    process.channel().send(token);
    process.channel().send("cpu");
    EXPECT_EQ(process.channel().receive(), "");
    endpoint = parse_endpoint(process.channel().receive().value_or(""));
  }

  std::string reply_error(const std::string& request) {
    Connection connection(endpoint, token, patience);
    connection.receive(patience);
    connection.send(request, patience);
    std::string reply;
    while (reply.empty()) reply = connection.receive(patience);
    return decode<Reply>(reply).error;
  }

  static constexpr double patience = 30;
  std::string token = "a token for this test alone";
  ChildProcess process{TUNE_RUNNER, local_runner_flag};
  Endpoint endpoint;
};

TEST_F(Transport, RefusesAWrongToken) {
  EXPECT_EQ(endpoint.host, "127.0.0.1");
  EXPECT_THAT(error_of([&] { return RunnerClient(endpoint, token + "!"); }),
              HasSubstr("same token"));
  EXPECT_NO_THROW(RunnerClient(endpoint, token));
}

TEST_F(Transport, SurvivesBadMessages) {
  EXPECT_THAT(reply_error(encode(Request{}).substr(0, 10)), HasSubstr("truncated"));
  EXPECT_THAT(reply_error(std::string("\x07\0\0\0", 4)), HasSubstr("version 7"));
  EXPECT_THROW(reply_error(std::string(max_message_bytes + 1, 'x')), ConnectionError);
  EXPECT_EQ(RunnerClient(endpoint, token).measure(task_of(), program()).status, Status::Ok);
}

TEST_F(Transport, ReportsALostRunnerByName) {
  RunnerClient client(endpoint, token);
  process.stop();
  EXPECT_THAT(error_of([&] { return client.measure(task_of(), program()); }),
              HasSubstr("runner " + to_string(endpoint) + ": cannot connect"));
}

TEST_F(Transport, GivesUpOnASilentPeer) {
  const Listener silent(Endpoint{}, token);
  EXPECT_THAT(error_of([&] { return RunnerClient(silent.endpoint(), token, {.connect = 0.05}); }),
              HasSubstr("deadline"));
}

TEST_F(Transport, ConnectsAgainWhenAnIdleConnectionWasClosed) {
  Listener listener(Endpoint{}, token);
  const std::jthread server([&] {
    for (const bool answer : {false, true}) {
      Connection connection = listener.accept();
      connection.authenticate_client(patience);
      connection.send(encode(RunnerInfo{.longest_message = max_message_bytes}), patience);
      if (!answer) continue;
      connection.receive(patience);
      connection.send(encode(Reply{.measurement = {.runs = 42}}), patience);
    }
  });
  EXPECT_EQ(RunnerClient(listener.endpoint(), token).measure({}, {}).runs, 42);
}

/// The body of a process that is killed while its runner's worker spins.
void die_during_a_hang(int standard_error) {
  dup2(standard_error, STDERR_FILENO);
  const LocalRunner runner;
  RunnerClient client = runner.connect({.kernel = 3600});
  client.measure(task_of(), program());
  ualarm(200'000, 0);
  client.measure(task_of(), program("spin"));
}

TEST(LocalRunnerDeathTest, LeavesNoProcessBehind) {
  // The pipe hangs up when the last process that inherited it has ended.
  std::array<int, 2> ends = {};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Descriptor reader(ends[0]);
  EXPECT_EXIT(die_during_a_hang(ends[1]), testing::KilledBySignal(SIGALRM), "");
  close(ends[1]);
  pollfd hang_up = {reader.get(), 0, 0};
  EXPECT_EQ(poll(&hang_up, 1, 30'000), 1);
}

TEST(LocalRunner, NamesAMissingProgram) {
  EXPECT_THAT(error_of([] { return LocalRunner("/absent/tune-runner"); }),
              HasSubstr("cannot start /absent/tune-runner"));
}

TEST(Endpoints, AreParsedAndPrinted) {
  for (const char* text : {"board-7:9000", "[::1]:80"}) {
    EXPECT_EQ(to_string(parse_endpoint(text)), text);
  }
  for (const char* text : {"board", ":80", "board:", "board:65536", "board:8x", "board:-1"}) {
    EXPECT_THROW(parse_endpoint(text), UsageError) << text;
  }
}

TEST(Tokens, AreTrimmedAndMustBeLong) {
  const auto path = fmt::format("{}hone-token-{}", testing::TempDir(), getpid());
  std::ofstream(path) << " 0123456789abcdef\r\n";
  EXPECT_EQ(read_token(path), "0123456789abcdef");
  std::ofstream(path) << "short\n";
  EXPECT_THROW(read_token(path), Error);
  std::filesystem::remove(path);
  EXPECT_THAT(error_of([&] { return read_token(path); }), HasSubstr("No such file"));
}

}  // namespace
}  // namespace hone
