// Several real runners, some of which fail.
#include "hone/runner/pool.h"

#include <gmock/gmock.h>

#include <future>
#include <mutex>

#include "fixture_task.h"
#include "support/error_of.h"
#include "support/runner_process.h"

namespace hone {
namespace {

using namespace testing;
using Status = Measurement::Status;

class Pool : public Test {
 protected:
  RunnerPool open() {
    return {access,
            {.on_notice =
                 [this](const std::string& notice) {
                   const std::scoped_lock lock(mutex_);
                   notices += notice + "\n";
                 },
             .stop = &stop}};
  }

  /// Returns how many of the requests were lost.
  int measure(RunnerPool& pool, int requests) {
    int lost = 0;
    for (int i = 0; i < requests; ++i) {
      try {
        EXPECT_EQ(pool.measure(task, right).status, Status::Ok);
      } catch (const ConnectionError&) {
        ++lost;
      }
    }
    return lost;
  }

  RunnerProcess first;
  RunnerProcess second;
  RunnerAccess access{{first.endpoint, second.endpoint, first.endpoint}, RunnerProcess::token};
  RunnerTask task = task_of();
  RunnerProgram right = program();
  std::atomic<bool> stop = false;
  std::string notices;

 private:
  std::mutex mutex_;
};

TEST_F(Pool, OneRunnerServesWhileTheOtherIsBusyAndStoppingEndsTheWait) {
  access.deadlines.kernel = 3600;
  access.deadlines.silence = 2;
  RunnerPool pool = open();
  EXPECT_THAT(pool.members(), SizeIs(2));
  EXPECT_EQ(pool.concurrency(), 2);  // one each, since they share this process's cores
  auto spinning = std::async(std::launch::async, [&] { pool.measure(task, program("spin")); });
  // Heartbeats keep it from being taken for lost.
  EXPECT_EQ(spinning.wait_for(std::chrono::seconds(3)), std::future_status::timeout);
  EXPECT_EQ(measure(pool, 3), 0);
  stop = true;
  EXPECT_THROW(spinning.get(), Interrupted);
}

TEST_F(Pool, ManyThreadsShareIt) {
  RunnerPool pool = open();
  std::vector<std::jthread> threads;
  threads.reserve(5);
  for (int i = 0; i < 5; ++i) threads.emplace_back([&] { EXPECT_EQ(measure(pool, 5), 0); });
}

TEST_F(Pool, AKilledRunnerCostsOneRequestAndIsUsedWhenItReturns) {
  RunnerPool pool = open();
  first.kill();
  EXPECT_EQ(measure(pool, 5), 1);
  first.start();
  second.kill();
  EXPECT_LE(measure(pool, 5), 1);
  EXPECT_THAT(notices, HasSubstr(fmt::format("runner {} is back", first.endpoint)));
}

TEST_F(Pool, AFrozenRunnerCostsOneRequest) {
  access.deadlines.silence = 2;
  RunnerPool pool = open();
  first.freeze();
  EXPECT_EQ(measure(pool, 5), 1);
  EXPECT_THAT(notices, HasSubstr(fmt::format("runner {}: no answer", first.endpoint)));
  first.thaw();
  second.kill();
  EXPECT_LE(measure(pool, 5), 1);
}

TEST_F(Pool, ARunnerThatIsDownAtTheStartJoinsLater) {
  first.kill();
  RunnerPool pool = open();
  EXPECT_THAT(notices, HasSubstr("used once it answers"));
  first.start();
  second.kill();
  EXPECT_LE(measure(pool, 5), 1);
}

TEST_F(Pool, WithEveryRunnerGoneItHalts) {
  access.deadlines.outage = 0.2;
  RunnerPool pool = open();
  first.kill();
  second.kill();
  EXPECT_EQ(measure(pool, 2), 2);
  EXPECT_THAT([&] { pool.measure(task, right); },
              ThrowsMessage<Halt>(AllOf(HasSubstr(to_string(first.endpoint)),
                                        HasSubstr(to_string(second.endpoint)))));
  EXPECT_THAT(error_of([&] { open(); }), HasSubstr("cannot connect"));
}

TEST_F(Pool, ARunnerThatDoesNotFitIsRefusedByNameOrLeftOut) {
  const RunnerProcess small({"--limit", "message-mib=1"});
  access.endpoints.push_back(small.endpoint);
  RunnerPool::Options options{.objection = [](const RunnerInfo& info) {
    return info.longest_message == 1U << 20U ? "too small" : "";
  }};
  EXPECT_THAT(error_of([&] { const RunnerPool pool(access, options); }),
              AllOf(HasSubstr(to_string(small.endpoint)), HasSubstr("too small")));
  options.all_must_fit = false;
  EXPECT_THAT(RunnerPool(access, options).members(), SizeIs(2));
}

TEST_F(Pool, WhatOneRunnerRefusesAnotherDoes) {
  const RunnerProcess tiny({"--limit", "message-mib=0.001"});
  access.endpoints = {tiny.endpoint, first.endpoint};
  RunnerPool pool = open();
  EXPECT_EQ(measure(pool, 3), 0);
  EXPECT_THAT(error_of([&] { pool.measure(task_of("crash"), right); }),
              HasSubstr("runner 127.0.0.1"));
}

TEST(Limits, BoundMessagesAndConnections) {
  const RunnerProcess runner({"--limit", "message-mib=0.001", "--limit", "connections=1"});
  RunnerClient client(runner.endpoint, RunnerProcess::token);
  EXPECT_THAT(error_of([&] { return client.measure(task_of(), program()); }),
              HasSubstr("exceeds its limit of 1048"));
  EXPECT_THROW(RunnerClient(runner.endpoint, RunnerProcess::token), ConnectionError);
}

TEST(Turns, TwoClientsNeverRunAtOnce) {
  const RunnerProcess runner;
  std::atomic<bool> stop = false;
  RunnerClient holder(runner.endpoint, RunnerProcess::token, {.kernel = 3600},
                      [&] { return stop.load(); });
  const std::jthread spinning(
      [&] { EXPECT_THROW(holder.measure(task_of(), program("spin")), Interrupted); });
  RunnerClient waiter(runner.endpoint, RunnerProcess::token, {.reply = 1});
  std::string error;
  wait_until([&] {
    try {
      waiter.measure(task_of(), program());
    } catch (const ConnectionError& timeout) {
      error = timeout.what();
    }
    return !error.empty();
  });
  stop = true;
  EXPECT_THAT(error, HasSubstr("no reply within 1 s"));
}

}  // namespace
}  // namespace hone
