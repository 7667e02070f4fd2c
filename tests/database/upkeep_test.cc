#include "hone/database/upkeep.h"

#include <gmock/gmock.h>

#include "hone/database/ranking.h"
#include "hone/database/writer.h"
#include "hone/random.h"
#include "support/error_of.h"
#include "support/file_size_limit.h"
#include "support/sample_workloads.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using namespace testing;

class Upkeep : public Test {
 protected:
  [[nodiscard]] Record split_by(int64_t factor, const std::string& loop = "i0") const {
    Record record = make_record(workload.key(), target, {{Split{{"t0", loop}, factor}}});
    record.baseline = Trace().hash();
    record.baseline_ratio = 1 / static_cast<double>(factor);
    record.date = "2026-01-01T00:00:00Z";
    return record;
  }
  void write(const std::string& database, const std::vector<Record>& records) {
    DatabaseWriter(folder / database).append({workload.key(), "dense", workload.text()}, records);
  }
  [[nodiscard]] std::vector<Record> read(const std::string& database) const {
    const Database loaded = Database::load(folder / database);
    return {loaded.records(workload.key()).begin(), loaded.records(workload.key()).end()};
  }
  [[nodiscard]] std::map<fs::path, std::string> files(const std::string& database) const {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::directory_iterator(folder / database))
      files[entry] = file_bytes(entry);
    return files;
  }

  ScratchFolder folder;
  Workload workload = samples::dense(64, 8, 8);
  Target target{.name = "x86-64-v3", .threads = 2};
};

TEST_F(Upkeep, MergingIsIdempotentAndIndependentOfOrder) {
  write("a", {split_by(2), split_by(3)});
  write("b", {split_by(3), split_by(4)});
  folder.write("b/torn.jsonl", "{\"hone_database\":1}\n{\"ke");
  EXPECT_THAT(merge_databases({folder / "a", folder / "b"}, folder / "ab"),
              FieldsAre(3, 0, SizeIs(1)));
  merge_databases({folder / "b"}, folder / "ba");
  EXPECT_THAT(merge_databases({folder / "a"}, folder / "ba"), FieldsAre(1, 1, IsEmpty()));
  EXPECT_THAT(read("ab"), AllOf(SizeIs(3), read("ba")));

  const auto before = files("ab");
  EXPECT_EQ(merge_databases({folder / "b", folder / "ab", folder / "ba"}, folder / "ab").added, 0);
  EXPECT_EQ(files("ab"), before);
  EXPECT_THAT(error_of([&] { merge_databases({folder / "typo"}, folder / "new"); }),
              HasSubstr("typo"));
  EXPECT_FALSE(fs::exists(folder / "new"));
}

TEST_F(Upkeep, CompactionKeepsTheRankingAndBoundsTheRest) {
  Random random(1);
  std::vector<Record> records = {make_record(workload.key(), target, {})};
  records[0].baseline = records[0].hash;
  for (int i = 0; i < 1500; ++i) {
    Record record = split_by(i % 5 == 0 ? random.between(2, 20) : random.between(2, 600));
    record.baseline_ratio = 0.5 + random.unit();
    record.confirmed = i % 5 == 0;
    record.date = fmt::format("2026-01-{:02}T00:00:00Z", random.between(1, 28));
    if (random.chance(0.01)) record.status = RecordStatus::Wrong;
    records.push_back(record);
  }
  write("db", records);
  const auto leading = [&] {
    std::vector<std::pair<std::string, double>> order;
    for (const RankedSchedule& ranked : rank_schedules(read("db"), target))
      order.emplace_back(ranked.hash, ranked.ratio);
    order.resize(40);
    return order;
  };
  const auto before = leading();
  const Compaction compaction = compact_database(folder / "db");
  EXPECT_EQ(compaction.kept + compaction.dropped, records.size());
  EXPECT_THAT(read("db"), SizeIs(AllOf(compaction.kept, Gt(128), Lt(500))));
  EXPECT_THAT(read("db"), Contains(testing::Field(&Record::hash, records[0].hash)));
  EXPECT_EQ(leading(), before);
  EXPECT_EQ(compact_database(folder / "db").dropped, 0);
  EXPECT_THAT(files("db"), SizeIs(1));
}

TEST_F(Upkeep, CompactionKeepsTheSuccessesThatOutvoteAFailure) {
  std::vector<Record> records;
  for (int factor = 3; factor < 600; ++factor) records.push_back(split_by(factor));
  // The slowest of all, which the cost model could do without.
  for (int day = 1; day <= 5; ++day) {
    Record& record = records.emplace_back(split_by(2));
    record.status = day <= 2 ? RecordStatus::TimedOut : RecordStatus::Ok;
    record.date = fmt::format("2026-01-0{}T00:00:00Z", day);
  }
  write("db", records);
  EXPECT_GT(compact_database(folder / "db").dropped, 0);
  EXPECT_THAT(barred_schedules(read("db"), target), IsEmpty());
}

TEST_F(Upkeep, CompactionKeepsEachDevicesOwnDays) {
  std::vector<Record> records;
  for (int day = 1; day <= 9; ++day) {
    Record& record = records.emplace_back(split_by(2));
    record.confirmed = true;
    record.device = day == 1 ? "rarely used" : "busy";
    record.date = fmt::format("2026-01-0{}T00:00:00Z", day);
  }
  write("db", records);
  EXPECT_EQ(compact_database(folder / "db").kept, 1 + deciding_days);
  EXPECT_EQ(read("db").front().device, "rarely used");
}

TEST_F(Upkeep, WhatThisHoneDoesNotUnderstandSurvives) {
  write("db", {split_by(2)});
  auto [file, text] = *files("db").begin();
  text.replace(text.find(R"("hash")"), 0, R"("later":7,)");
  std::ofstream(file) << text << R"({"kind":"later"})" << "\ntorn";
  folder.write("db/notes.jsonl", "{\"mine\":1}\n");

  merge_databases({folder / "db"}, folder / "merged");
  const Compaction compaction = compact_database(folder / "db");
  for (const char* database : {"db", "merged"}) {
    EXPECT_THAT(
        files(database),
        Contains(Pair(_, AllOf(HasSubstr(R"("later":7)"), HasSubstr(R"({"kind":"later"})")))));
  }
  EXPECT_EQ(file_bytes(compaction.unreadable_file), "torn\n");
  EXPECT_THAT(compaction.untouched, ElementsAre(folder / "db/notes.jsonl"));
}

TEST_F(Upkeep, ANewerFormatStopsEverythingBeforeAnyChange) {
  write("db", {split_by(2)});
  write("other", {split_by(3)});
  folder.write("db/z.jsonl", "{\"hone_database\":2}\n");
  const auto before = std::pair(files("db"), files("other"));
  EXPECT_THAT(error_of([&] { compact_database(folder / "db"); }), HasSubstr("z.jsonl"));
  EXPECT_THAT(error_of([&] { merge_databases({folder / "db"}, folder / "other"); }),
              HasSubstr("z.jsonl"));
  EXPECT_THAT(error_of([&] { merge_databases({folder / "other"}, folder / "db"); }),
              HasSubstr("z.jsonl"));
  EXPECT_EQ(std::pair(files("db"), files("other")), before);
}

TEST_F(Upkeep, AFullDiskFailsCompactionAndLosesNothing) {
  write("db", {split_by(2), split_by(3)});
  const std::vector<Record> before = read("db");
  std::string error;
  {
    const FileSizeLimit full(100);
    error = error_of([&] { compact_database(folder / "db"); });
  }
  EXPECT_THAT(error, HasSubstr("cannot write"));
  EXPECT_EQ(read("db"), before);
  EXPECT_THAT(files("db"), SizeIs(1));
}

TEST_F(Upkeep, CheckingNamesTheRecordAndStepThatFail) {
  Record mislabelled = split_by(4);
  mislabelled.hash = "0123";
  write("db", {split_by(2), split_by(3, "gone"), mislabelled});
  const fs::path file = files("db").begin()->first;
  EXPECT_THAT(
      check_database(folder / "db"),
      FieldsAre(1, 3,
                ElementsAre(FieldsAre(file, 4, AllOf(HasSubstr("step 1"), HasSubstr("gone"))),
                            FieldsAre(file, 5, HasSubstr("its trace has the hash"))),
                IsEmpty()));

  DatabaseWriter(folder / "edited")
      .append({workload.key(), "dense", samples::dense(65, 8, 8).text()}, {{split_by(2)}});
  EXPECT_THAT(check_database(folder / "edited").faults,
              ElementsAre(FieldsAre(_, 2, HasSubstr("its text has the key"))));
}

// Every release must read this folder, as it is.
TEST(ReleasedFormats, Format1OpensWhole) {
  const Check check = check_database(STORED_DATABASES "/format-1");
  EXPECT_THAT(check, FieldsAre(16, 35, IsEmpty(), IsEmpty()));
}

}  // namespace
}  // namespace hone
