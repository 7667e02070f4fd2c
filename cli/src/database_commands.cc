#include <fmt/format.h>

#include <map>
#include <set>

#include "console.h"
#include "database_folder.h"
#include "hone/core/error.h"
#include "hone/core/wording.h"
#include "hone/database/database.h"
#include "report.h"
#include "table.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

/// What the database holds for one target and thread count.
struct RecordCounts {
  std::set<std::string> keys;
  int64_t records = 0;
  int64_t failed = 0;
  int64_t wrong = 0;
  std::string latest;

  void add(const Record& record) {
    keys.insert(record.key);
    ++records;
    if (record.status == RecordStatus::Wrong) {
      ++wrong;
    } else if (record.status != RecordStatus::Ok) {
      ++failed;
    }
    latest = std::max(latest, record.date);
  }
};

Json report_skipped(const std::vector<SkippedLine>& skipped) {
  constexpr size_t most_printed = 10;
  Json lines = Json::array();
  for (const SkippedLine& line : skipped) {
    if (lines.size() < most_printed) print_message("skipped", to_string(line));
    lines.push_back({{"file", line.file.string()}, {"line", line.line}, {"reason", line.reason}});
  }
  return lines;
}

}  // namespace

fs::path database_path(const std::optional<std::string>& flag) {
  if (flag && flag->empty()) fail<UsageError>("--db needs the name of a folder");
  return fs::weakly_canonical(fs::absolute(flag.value_or(default_database)));
}

std::optional<fs::path> existing_database(const std::optional<std::string>& flag) {
  fs::path folder = database_path(flag);
  if (fs::exists(folder)) return folder;
  if (flag) fail("the database folder {} does not exist", folder.string());
  return std::nullopt;
}

Report stats_command(const std::optional<std::string>& database_flag) {
  const std::optional<fs::path> folder = existing_database(database_flag);
  const Database database = folder ? Database::load(*folder) : Database();
  print_message("database", database_path(database_flag).string());

  RecordCounts all;
  std::set<std::string> targets;
  std::map<std::pair<std::string, int>, RecordCounts> counts_by_target;
  for (const std::string& key : database.keys()) {
    for (const Record& record : database.records(key)) {
      all.add(record);
      targets.insert(record.target);
      counts_by_target[{record.target, record.threads}].add(record);
    }
  }

  Table table({"target", ">threads", ">workloads", ">records", ">failed", ">wrong", "latest"});
  Json by_target = Json::array();
  for (const auto& [target, counts] : counts_by_target) {
    table.add({target.first, std::to_string(target.second), std::to_string(counts.keys.size()),
               std::to_string(counts.records), std::to_string(counts.failed),
               std::to_string(counts.wrong), counts.latest});
    by_target.push_back({{"target", target.first},
                         {"threads", target.second},
                         {"workloads", counts.keys.size()},
                         {"records", counts.records},
                         {"failed", counts.failed},
                         {"wrong", counts.wrong},
                         {"latest", counts.latest}});
  }
  const std::string summary =
      fmt::format("{}, {}, {}, {}\n", counted(std::ssize(all.keys), "workload"),
                  counted(std::ssize(targets), "target"), counted(all.records, "record"),
                  counted(std::ssize(database.skipped()), "unreadable line"));
  return make_report((counts_by_target.empty() ? "" : table.text()) + summary,
                     {{"database", database_path(database_flag).string()},
                      {"workloads", all.keys.size()},
                      {"targets", targets.size()},
                      {"records", all.records},
                      {"skipped", database.skipped().size()},
                      {"by_target", by_target},
                      {"skipped_lines", report_skipped(database.skipped())}});
}

}  // namespace hone
