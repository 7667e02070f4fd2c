#include "hone/database/lookup.h"

#include <gmock/gmock.h>

#include "hone/database/unguarded.h"
#include "hone/target/names.h"

namespace hone {
namespace {

using namespace testing;

/// The first record of a task: that of its baseline.
Record baseline_on(const Target& target, const Trace& trace = {}, const Sizes& sizes = {}) {
  Record record = make_record("key", target, trace);
  record.baseline = record.hash;
  record.sizes = sizes;
  return record;
}

TEST(Lookup, OffersTheOwnTargetThenTheNearestCompatibleOnes) {
  std::vector<Record> records;
  for (const char* name : {"x86-64-v3", "x86-64-v4", "znver3"}) {
    for (const int threads : {1, 2, 8})
      records.push_back(baseline_on(resolve_target(name, threads)));
  }
  std::vector<std::string> offered;
  for (const RecordGroup& group : look_up(records, {resolve_target("znver3", 2)}))
    offered.push_back(group.target.name + "/" + std::to_string(group.target.threads));
  EXPECT_THAT(offered, ElementsAre("znver3/2", "znver3/1", "znver3/8", "x86-64-v3/2", "x86-64-v3/1",
                                   "x86-64-v3/8"));
}

TEST(Lookup, RanksOnlyWhatWasTimedAtTheNearestSizes) {
  const Target target = resolve_target("x86-64-v3", 2);
  const Trace large{{Split{{"t0", "i0"}, 64}}};
  const std::vector records{baseline_on(target, {}, {2}), baseline_on(target, large, {256})};
  const std::vector<RecordGroup> groups = look_up(records, {.target = target, .sizes = {200}});
  ASSERT_EQ(groups.size(), 1);
  EXPECT_EQ(groups[0].sizes, Sizes{256});
  EXPECT_THAT(groups[0].ranking, ElementsAre(testing::Field(&RankedSchedule::hash, large.hash())));
}

TEST(Lookup, OnlyAWinogradStepMakesAnOldScheduleUnguarded) {
  const Target target = resolve_target("x86-64-v3", 2);
  const Trace winograd{{Winograd{"t0", 4}}};
  const Trace namesake{{Split{{"winograd", "i0"}, 2}}};
  std::vector records{baseline_on(target, winograd), baseline_on(target, namesake)};
  EXPECT_THAT(unguarded_schedules(records), IsEmpty());
  for (Record& record : records) record.version = "0.1.0";
  EXPECT_THAT(exact_group(records, {target}).unguarded, ElementsAre(winograd.hash()));

  records.push_back(baseline_on(target));
  const RecordGroup retuned = exact_group(records, {target});
  EXPECT_THAT(retuned.unguarded, IsEmpty());
  EXPECT_THAT(retuned.ranking,
              UnorderedElementsAre(testing::Field(&RankedSchedule::hash, namesake.hash()),
                                   testing::Field(&RankedSchedule::hash, Trace().hash())));
}

}  // namespace
}  // namespace hone
