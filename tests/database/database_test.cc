#include "hone/database/database.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "hone/core/host.h"
#include "hone/database/writer.h"
#include "support/error_of.h"
#include "support/file_size_limit.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using namespace testing;

const WorkloadEntry dense{"aa", "dense", "operand x0: f32[2]\n"};
const WorkloadEntry conv{"bb", "conv", "operand x0: f32[3]\n"};

const std::string format_line = "{\"hone_database\":1}\n";
/// Format 1, which every later release must read.
const std::string record_line =
    R"({"key":"aa","anchor":"h0","anchor_ratio":0.5,"confirmed":true,"date":"2026-01-31T23:59:59Z",)"
    R"("detail":"","features":["avx2","fma"],"hash":"h1","kind":"record","machine":"box",)"
    R"("rival":"h2","rival_ratio":0.75,"runs":9,"seconds":0.001,"sizes":[37],"status":"ok",)"
    R"("target":"x86-64-v3","threads":2,"trace":{"steps":[],"version":1},"version":"0.1.0"})";
const Record record{.key = "aa",
                    .target = "x86-64-v3",
                    .features = {"avx2", "fma"},
                    .threads = 2,
                    .trace = R"({"steps":[],"version":1})",
                    .hash = "h1",
                    .seconds = 0.001,
                    .runs = 9,
                    .sizes = {37},
                    .control = "h2",
                    .control_ratio = 0.75,
                    .baseline = "h0",
                    .baseline_ratio = 0.5,
                    .confirmed = true,
                    .machine = "box",
                    .date = "2026-01-31T23:59:59Z",
                    .version = "0.1.0"};

Record record_of(const WorkloadEntry& workload, const std::string& hash) {
  Record copy = record;
  copy.key = workload.key;
  copy.hash = hash;
  return copy;
}

std::string replaced(std::string text, const std::string& old, const std::string& with) {
  return text.replace(text.find(old), old.size(), with);
}

class DatabaseTest : public Test {
 protected:
  [[nodiscard]] std::vector<Record> records(const std::string& key = "aa") const {
    const Database database = Database::load(folder.path());
    return {database.records(key).begin(), database.records(key).end()};
  }

  ScratchFolder folder;
};

TEST_F(DatabaseTest, AFileHasItsFormatThenEachWorkloadOnceThenRecords) {
  DatabaseWriter writer(folder.path());
  EXPECT_THAT(folder.names(), IsEmpty());
  writer.append(dense, {{record}});
  writer.append(dense, {{record}});

  ASSERT_THAT(folder.names(), ElementsAre(EndsWith(".jsonl")));
  EXPECT_EQ(file_bytes(folder / *folder.names().begin()),
            format_line +
                R"({"key":"aa","kind":"workload","name":"dense","text":"operand x0: f32[2]\n"})"
                "\n" +
                record_line + "\n" + record_line + "\n");
  EXPECT_THAT(records(), ElementsAre(record));
  EXPECT_EQ(Database::load(folder.path()).workloads().at("aa").text, dense.text);
}

TEST_F(DatabaseTest, ATraceSurvivesAndTheWriterSignsIt) {
  const Trace trace{{Sample{"tile", {2, 4}, 4}, Split{{"t0", "i0"}, 4, Tail::Peel}}};
  Record crashed = make_record("aa", {.name = "x86-64-v3", .threads = 3}, trace);
  crashed.status = RecordStatus::Crashed;
  crashed.detail = "last words: \xff\n";
  crashed.seconds = NAN;
  DatabaseWriter(folder.path()).append(dense, {{crashed}});

  const Record read = records().at(0);
  EXPECT_EQ(read.trace, crashed.trace);
  EXPECT_EQ(to_json(parse_trace(read.trace)), to_json(trace));
  EXPECT_EQ(read.hash, trace.hash());
  EXPECT_EQ(read.status, RecordStatus::Crashed);
  EXPECT_THAT(read.detail, StartsWith("last words: "));
  EXPECT_EQ(read.seconds, 0);
  EXPECT_EQ(read.machine, host_name());
  EXPECT_EQ(read.version, HONE_VERSION);
  EXPECT_THAT(read.date, MatchesRegex("[0-9]{4}-..-..T..:..:..Z"));
}

TEST_F(DatabaseTest, WritersHaveTheirOwnFilesAndTheirOrderDoesNotMatter) {
  DatabaseWriter first(folder.path());
  DatabaseWriter second(folder.path());
  first.append({"aa", "other name", dense.text}, {{record_of(dense, "h9")}});
  second.append(dense, {{record_of(dense, "h3")}});
  first.append(dense, {{record_of(dense, "h1")}});
  ASSERT_THAT(folder.names(), SizeIs(2));

  for (const char* name : {"!first.jsonl", "~last.jsonl"}) {
    fs::rename(folder / *folder.names().begin(), folder / name);
    EXPECT_THAT(records(), ElementsAre(record_of(dense, "h1"), record_of(dense, "h3"),
                                       record_of(dense, "h9")));
    EXPECT_EQ(Database::load(folder.path()).workloads().at("aa").name, "dense");
  }
}

TEST_F(DatabaseTest, OtherSpellingsReadTheSame) {
  std::string reordered = replaced(record_line, R"("key":"aa",)", R"( "later": [1], )");
  reordered = replaced(reordered, R"({"steps":[],"version":1})",
                       R"({"version": 1, "steps": []}, "key": "aa")");
  folder.write("a.jsonl", "\xEF\xBB\xBF{ \"hone_database\": 1 }\r\n\r\n  \n" + reordered +
                              "\r\n{\"kind\":\"from a later release\"}");
  folder.write("empty.jsonl", "");
  folder.write("notes.txt", "not records");

  EXPECT_THAT(records(), ElementsAre(record));
  EXPECT_THAT(Database::load(folder.path(), {"aa"}).records("aa"), SizeIs(1));
  EXPECT_THAT(Database::load(folder.path(), {"bb"}).keys(), IsEmpty());
  EXPECT_THAT(Database::load(folder.path()).skipped(), IsEmpty());
}

TEST_F(DatabaseTest, UnreadableLinesAreSkippedAndLocated) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {record_line.substr(0, 100), "not a whole JSON object"},
      {std::string(50, '\0'), "not a whole JSON object"},
      {"[1]", "not a whole JSON object"},
      {std::string(100000, '['), "nested"},
      {replaced(record_line, R"("hash":"h1",)", ""), "'hash' is missing"},
      {replaced(record_line, R"("threads":2)", R"("threads":"2")"), "'threads' has the wrong type"},
      {replaced(record_line, R"("threads":2)", R"("threads":1e99)"), "'threads' is not whole"},
      {replaced(record_line, "[37]", "[1e99]"), "'sizes' is not whole"},
      {replaced(record_line, R"("ok")", R"("fine")"), "'fine' is not a status"}};
  for (const auto& [line, reason] : faults) {
    const fs::path file = folder.write("a.jsonl", format_line + "\n" + line + "\n" + record_line);
    EXPECT_THAT(Database::load(folder.path()).skipped(),
                ElementsAre(FieldsAre(file, 3, HasSubstr(reason))));
    EXPECT_THAT(records(), ElementsAre(record));
  }
  folder.write("a.jsonl", record_line);
  EXPECT_THAT(Database::load(folder.path()).skipped(),
              ElementsAre(FieldsAre(_, 1, HasSubstr("format"))));
}

TEST_F(DatabaseTest, OnlyTheWantedKeysAreParsed) {
  DatabaseWriter writer(folder.path());
  writer.append(dense, {{record}});
  writer.append(conv, {{record_of(conv, "h1")}});
  folder.write("torn.jsonl", format_line + record_line.substr(0, 100));

  const Database database = Database::load(folder.path(), {"bb"});
  EXPECT_THAT(database.keys(), ElementsAre("bb"));
  EXPECT_THAT(database.workloads(), ElementsAre(Key("bb")));
  EXPECT_THAT(database.skipped(), IsEmpty());
}

TEST_F(DatabaseTest, ANewerFormatIsRefusedByName) {
  folder.write("future.jsonl", "{\"hone_database\":2}\n");
  EXPECT_THAT(error_of([&] { Database::load(folder.path(), {}); }),
              AllOf(HasSubstr("future.jsonl"), HasSubstr("format 2")));
}

TEST_F(DatabaseTest, WhatCannotBeReadOrWrittenIsAnError) {
  EXPECT_THAT(error_of([&] { Database::load(folder / "missing"); }), HasSubstr("missing: No such"));
  const fs::path file = folder.write("file", "");
  EXPECT_THAT(error_of([&] { const DatabaseWriter writer(file / "db"); }), HasSubstr("file/db"));
  fs::create_directory(folder / "odd.jsonl");
  EXPECT_THAT(error_of([&] { Database::load(folder.path()); }), HasSubstr("odd.jsonl"));
}

TEST_F(DatabaseTest, AFullDiskIsAnErrorThatHarmsNoOtherRecord) {
  DatabaseWriter writer(folder.path());
  writer.append(dense, {{record_of(dense, "h1")}});
  std::string error;
  {
    const FileSizeLimit full(fs::file_size(folder / *folder.names().begin()) + 20);
    error = error_of([&] { writer.append(dense, {{record_of(dense, "h2")}}); });
  }
  writer.append(dense, {{record_of(dense, "h3")}});

  EXPECT_THAT(error, HasSubstr("cannot write " + folder.path().string()));
  EXPECT_THAT(records(), ElementsAre(record_of(dense, "h1"), record_of(dense, "h3")));
  EXPECT_THAT(Database::load(folder.path()).skipped(), SizeIs(1));
}

}  // namespace
}  // namespace hone
