// Processes that write, compact and read one folder at once, and are stopped or killed at any
// point.
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>

#include "hone/database/upkeep.h"
#include "hone/database/writer.h"
#include "hone/random.h"
#include "support/process.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using namespace testing;

constexpr int most_writers = 128;
constexpr uid_t nobody = 65534;

class Faults : public Test {
 protected:
  Faults() { fs::permissions(folder.path(), fs::perms::all); }
  ~Faults() override { munmap(reported_, sizeof(Counts)); }

  /// A child process, which ends with status 1 if `work` throws.
  static pid_t in_child(const std::function<void()>& work) {
    const pid_t child = fork();
    if (child != 0) return child;
    try {
      work();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      _exit(1);
    }
    _exit(0);
  }

  /// Each record is a confirmed one of a new schedule, so no compaction may drop it.
  void write(int writer, int count = INT32_MAX) {
    DatabaseWriter database(folder.path());
    for (int i = 0; i < count; ++i) {
      database.append({"aa", "name", "text"}, {{{.key = "aa",
                                                 .trace = "{}",
                                                 .hash = fmt::format("{}-{}", writer, i),
                                                 .baseline = "baseline",
                                                 .baseline_ratio = 1,
                                                 .confirmed = true}}});
      (*reported_)[writer] = i + 1;
      usleep(300);
    }
  }
  void compact() { compact_database(folder.path()); }
  void compact_forever() {
    while (true) compact();
  }

  /// Returns how many there are.
  int expect_all_reported_records() {
    std::vector<std::string> expected;
    for (int writer = 0; writer < most_writers; ++writer) {
      for (int i = reported(writer); i-- > 0;) expected.push_back(fmt::format("{}-{}", writer, i));
    }
    const Database database = Database::load(folder.path());
    std::multiset<std::string> found;
    for (const Record& record : database.records("aa")) found.insert(record.hash);
    for (const std::string& hash : expected) EXPECT_EQ(found.count(hash), 1) << hash;
    return static_cast<int>(expected.size());
  }

  int reported(int writer) { return (*reported_)[writer]; }
  void dawdle() { usleep(random_.between(0, 8000)); }
  static void kill_and_expect_it_was_running(pid_t process) {
    kill(process, SIGKILL);
    EXPECT_EQ(wait_for_end(process), -SIGKILL);
  }

  ScratchFolder folder;

 private:
  using Counts = std::array<std::atomic<int>, most_writers>;
  Counts* reported_ =
      new (mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
          Counts();
  Random random_{7};
};

TEST_F(Faults, EightWritersOfTwoUsersBesideACompactorAndAReader) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can be two users";
  const auto as_user = [](int which) {
    umask(077);
    ensure(setgid(nobody - which) == 0 && setuid(nobody - which) == 0, "cannot change user");
  };
  std::vector<pid_t> writers;
  writers.reserve(8);
  for (int writer = 0; writer < 8; ++writer) {
    writers.push_back(in_child([&] {
      as_user(writer % 2);
      write(writer, 40);
    }));
  }
  const pid_t compactor = in_child([&] {
    as_user(0);
    compact_forever();
  });
  for (int i = 0; i < 20; ++i) expect_all_reported_records();
  for (const pid_t writer : writers) EXPECT_EQ(wait_for_end(writer), 0);
  kill_and_expect_it_was_running(compactor);
  EXPECT_EQ(expect_all_reported_records(), 8 * 40);
}

TEST_F(Faults, AWriterThatWasStoppedDuringTwoCompactionsLosesNothing) {
  const pid_t writer = in_child([&] { write(0); });
  for (int round = 0; round < 15; ++round) {
    const int before = reported(0);
    wait_until([&] { return reported(0) > before + 1; });
    kill(writer, SIGSTOP);
    for (const pid_t compactor : {in_child([&] { compact(); }), in_child([&] { compact(); })}) {
      EXPECT_EQ(wait_for_end(compactor), 0);
    }
    kill(writer, SIGCONT);
    expect_all_reported_records();
  }
  kill_and_expect_it_was_running(writer);
  EXPECT_GE(expect_all_reported_records(), 30);
}

TEST_F(Faults, AHundredKillsOfWritersAndCompactorsLoseNothing) {
  for (int round = 0; round < 100; ++round) {
    const pid_t writer = in_child([&] { write(round); });
    const pid_t compactor = in_child([&] { compact_forever(); });
    wait_until([&] { return reported(round) > 0; });
    dawdle();
    kill_and_expect_it_was_running(writer);
    for (int i = 0; i <= round / 20; ++i) dawdle();
    kill_and_expect_it_was_running(compactor);
    if (round % 10 == 0) expect_all_reported_records();
  }
  compact();
  EXPECT_GE(expect_all_reported_records(), 100);
  EXPECT_THAT(Database::load(folder.path()).skipped(), IsEmpty());
  EXPECT_THAT(folder.names(), Contains(EndsWith(".jsonl")).Times(1));
}

}  // namespace
}  // namespace hone
