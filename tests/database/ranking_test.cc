#include "hone/database/ranking.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "hone/database/devices.h"

namespace hone {
namespace {

using namespace testing;

const Target target{.name = "x86-64-v3", .threads = 2};

Record estimated(const std::string& hash, double ratio, const std::string& baseline = "baseline") {
  return {.target = target.name,
          .threads = target.threads,
          .hash = hash,
          .baseline = baseline,
          .baseline_ratio = ratio};
}

Record confirmed(const std::string& hash, double ratio, const std::string& baseline = "baseline") {
  Record record = estimated(hash, ratio, baseline);
  record.confirmed = true;
  return record;
}

Record baseline(const std::string& hash = "baseline") { return estimated(hash, 0, hash); }

Record with_status(Record record, RecordStatus status) {
  record.status = status;
  return record;
}

/// The ranked hashes, which must be the same for every order of the records.
std::vector<std::string> ranking(std::vector<Record> records) {
  const auto hashes = [&] {
    std::vector<std::string> result;
    for (const RankedSchedule& ranked : rank_schedules(records, target))
      result.push_back(ranked.hash);
    return result;
  };
  std::sort(records.begin(), records.end());
  std::vector<std::string> first = hashes();
  while (std::next_permutation(records.begin(), records.end())) EXPECT_EQ(hashes(), first);
  return first;
}

TEST(Ranking, EachOfTheLatestFiveDaysOfOneVersionHasOneVote) {
  std::vector<Record> records = {baseline(), confirmed("steady", 0.8)};
  int day = 0;
  const auto best_after = [&](double ratio, int races = 1, const char* version = "1") {
    Record record = confirmed("other", ratio);
    record.date = fmt::format("2026-01-{:02}T00:00:00Z", ++day);
    record.version = version;
    records.insert(records.end(), races, record);
    return rank_schedules(records, target).at(0).hash;
  };
  for (int night = 0; night < 9; ++night) EXPECT_EQ(best_after(0.7), "other");
  for (int noisy = 0; noisy < 2; ++noisy) EXPECT_EQ(best_after(0.9, 10), "other");
  EXPECT_EQ(best_after(0.9), "steady");
  EXPECT_EQ(best_after(0.6, 1, "2"), "other");
}

TEST(Ranking, AShortRunWithAnotherBaselineDoesNotDisplaceALongOne) {
  EXPECT_THAT(ranking({baseline("A"), baseline("B"), confirmed("y", 0.5, "B")}),
              ElementsAre("y", "B", "A"));
}

TEST(Ranking, FailingToLoadOnOneMachineBarsNothing) {
  EXPECT_THAT(ranking({baseline(), confirmed("fast", 0.5),
                       with_status(estimated("fast", 0), RecordStatus::DidNotBuild)}),
              ElementsAre("fast", "baseline"));
}

TEST(Ranking, TheBaselineCountsAsOneAndTiesGoByHash) {
  EXPECT_THAT(
      ranking({confirmed("slow", 1.1), baseline(), confirmed("b", 0.9), confirmed("a", 0.9)}),
      ElementsAre("a", "b", "baseline", "slow"));
}

TEST(Ranking, OneLuckyNightDoesNotWin) {
  const std::vector records = {confirmed("lucky", 0.5), confirmed("lucky", 0.95),
                               confirmed("lucky", 0.97), estimated("lucky", 0.1),
                               confirmed("steady", 0.9)};
  EXPECT_THAT(ranking(records), ElementsAre("steady", "lucky"));
  EXPECT_EQ(rank_schedules(records, target).back().ratio, 0.95);
}

TEST(Ranking, EstimatesComeAfterEverythingConfirmed) {
  EXPECT_THAT(ranking({estimated("b", 0.2), estimated("a", 0.3), baseline(), confirmed("slow", 2)}),
              ElementsAre("baseline", "slow", "b", "a"));
}

TEST(Ranking, SeveralBaselinesAreSettledByHashAndTheirRatiosNeverMixed) {
  EXPECT_THAT(
      ranking({baseline("A"), baseline("B"), confirmed("x", 0.9, "A"), confirmed("y", 0.1, "B"),
               confirmed("z", 0.1, "B"), confirmed("z", 1.2, "A")}),
      ElementsAre("x", "A", "z", "y", "B"));
}

TEST(Ranking, AScheduleThatWasEverWrongIsNeverChosen) {
  Record elsewhere = with_status(estimated("fast", 0), RecordStatus::Wrong);
  elsewhere.target = "znver4";
  EXPECT_THAT(ranking({baseline(), confirmed("fast", 0.5), elsewhere}), ElementsAre("baseline"));
}

/// Whether a schedule is barred after runs on successive days: 'o' is ok, 't' timed out, 'c'
/// crashed, 'w' wrong and 'b' did not build.
bool is_barred_after(std::string_view runs, const std::string& hash = "fast") {
  std::vector<Record> records;
  for (const char run : runs) {
    const auto status = static_cast<RecordStatus>(std::string_view("owctb").find(run));
    records.push_back(with_status(confirmed(hash, 0.5), status));
    records.back().date = fmt::format("2026-01-{:02}T00:00:00Z", records.size());
  }
  return rank_schedules(records, target).empty();
}

TEST(Ranking, OnlyAFailureThatRepeatsBars) {
  for (const char* runs : {"ot", "oc", "to", "obbb", "otb", "otooot"})
    EXPECT_FALSE(is_barred_after(runs)) << runs;
  for (const char* runs : {"ott", "otc", "ooooooocc", "ocooc", "ottbbbb"})
    EXPECT_TRUE(is_barred_after(runs)) << runs;
  EXPECT_FALSE(is_barred_after("otttt", "baseline"));
}

TEST(Ranking, LaterSuccessesOutvoteFailuresButNeverAWrongResult) {
  EXPECT_TRUE(is_barred_after("ottoo"));
  EXPECT_FALSE(is_barred_after("ottooo"));
  EXPECT_FALSE(is_barred_after("occccccooo"));
  EXPECT_TRUE(is_barred_after("owooooooo"));
}

TEST(Ranking, ADeviceIsServedByItsOwnRecordsFirst) {
  const auto on = [](const std::string& device, Record record) {
    record.device = device;
    return record;
  };
  const std::vector records{on("A", baseline()), on("B", baseline()), on("B", confirmed("x", 0.5)),
                            on("", baseline()),
                            on("C", with_status(baseline(), RecordStatus::Crashed))};
  EXPECT_THAT(serving_devices(records, target, "A"), ElementsAre("A", "", "B"));
  EXPECT_THAT(serving_devices(records, target, "C"), ElementsAre("", "B", "A"));
  EXPECT_THAT(serving_devices(records, target, ""), ElementsAre("B", "A", ""));
}

TEST(Ranking, OnlyGoodMeasurementsOnTheVeryTargetCount) {
  Record other_threads = confirmed("threads", 0.5);
  other_threads.threads = 1;
  Record other_target = confirmed("target", 0.5);
  other_target.target = "znver4";
  EXPECT_THAT(ranking({baseline(), other_threads, other_target, confirmed("no ratio", 0),
                       with_status(confirmed("crashed", 0.5), RecordStatus::Crashed)}),
              ElementsAre("baseline"));
}

}  // namespace
}  // namespace hone
