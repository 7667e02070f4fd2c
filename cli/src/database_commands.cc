#include <fmt/format.h>

#include <map>
#include <set>

#include "console.h"
#include "hone/core/wording.h"
#include "hone/database/database.h"
#include "hone/database/folder.h"
#include "hone/database/upkeep.h"
#include "json_report.h"
#include "table.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

/// What the database holds for one target, thread count and device.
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

/// Prints the first few, and returns all.
Json report_faults(std::string_view label, const std::vector<LineFault>& faults) {
  constexpr size_t most_printed = 10;
  Json lines = Json::array();
  for (const LineFault& line : faults) {
    if (lines.size() < most_printed) print_message(label, to_string(line));
    lines.push_back({{"file", line.file.string()}, {"line", line.line}, {"reason", line.reason}});
  }
  if (faults.size() > most_printed) print_message(label, "and more, which --json lists");
  return lines;
}

/// Prints the database's path, and returns it if the folder is there.
std::optional<fs::path> announce_database(const std::optional<std::string>& flag) {
  std::optional<fs::path> folder = existing_database(flag);
  print_message("database", database_path(flag).string());
  return folder;
}

}  // namespace

Report stats_command(const std::optional<std::string>& database_flag) {
  const std::optional<fs::path> folder = announce_database(database_flag);
  RecordCounts all;
  std::set<std::string> targets;
  std::set<LineFault> skipped;
  std::map<std::tuple<std::string, int, std::string>, RecordCounts> counts_by_target;
  const auto count = [&](const Database& part) {
    skipped.insert(part.skipped().begin(), part.skipped().end());
    for (const std::string& key : part.keys()) {
      for (const Record& record : part.records(key)) {
        all.add(record);
        targets.insert(record.target);
        counts_by_target[{record.target, record.threads, record.device}].add(record);
      }
    }
  };
  if (folder) Database::load_in_parts(*folder, count);

  Table table({"target", ">threads", ">workloads", ">records", ">failed", ">wrong", "latest"});
  Json by_target = Json::array();
  for (const auto& [setting, counts] : counts_by_target) {
    const auto& [target, threads, device] = setting;
    table.add({device.empty() ? target : target + ",device=" + device, std::to_string(threads),
               std::to_string(counts.keys.size()), std::to_string(counts.records),
               std::to_string(counts.failed), std::to_string(counts.wrong), counts.latest});
    by_target.push_back({{"target", target},
                         {"threads", threads},
                         {"device", device},
                         {"workloads", counts.keys.size()},
                         {"records", counts.records},
                         {"failed", counts.failed},
                         {"wrong", counts.wrong},
                         {"latest", counts.latest}});
  }
  const std::string summary =
      fmt::format("{}, {}, {}, {}\n", counted(std::ssize(all.keys), "workload"),
                  counted(std::ssize(targets), "target"), counted(all.records, "record"),
                  counted(std::ssize(skipped), "unreadable line"));
  return make_report(
      (counts_by_target.empty() ? "" : table.text()) + summary,
      {{"database", database_path(database_flag).string()},
       {"workloads", all.keys.size()},
       {"targets", targets.size()},
       {"records", all.records},
       {"skipped", skipped.size()},
       {"by_target", by_target},
       {"skipped_lines", report_faults("skipped", {skipped.begin(), skipped.end()})}});
}

Report check_command(const std::optional<std::string>& database_flag) {
  const std::optional<fs::path> folder = announce_database(database_flag);
  const Check check = folder ? check_database(*folder) : Check();
  Report report = make_report(
      fmt::format("{}, {}, {}, {}\n", counted(check.workloads, "workload"),
                  counted(check.records, "record"), counted(std::ssize(check.faults), "fault"),
                  counted(std::ssize(check.skipped), "unreadable line")),
      {{"database", database_path(database_flag).string()},
       {"workloads", check.workloads},
       {"records", check.records},
       {"skipped", check.skipped.size()},
       {"skipped_lines", report_faults("skipped", check.skipped)},
       {"faults", report_faults("fault", check.faults)}});
  if (!check.faults.empty())
    report.failure = "the database has " + counted(std::ssize(check.faults), "fault");
  return report;
}

Report compact_command(const std::optional<std::string>& database_flag) {
  const std::optional<fs::path> folder = announce_database(database_flag);
  const Compaction compaction = folder ? compact_database(*folder) : Compaction();
  for (const fs::path& file : compaction.untouched) {
    print_message("note",
                  file.string() + " stays: it states no format, or this user may not rename it");
  }
  if (compaction.unreadable > 0) {
    print_message("note",
                  fmt::format("moved {} to {}", counted(compaction.unreadable, "unreadable line"),
                              compaction.unreadable_file.string()));
  }
  return make_report(
      fmt::format("compacted {}: kept {}, dropped {}\n", counted(compaction.files, "file"),
                  counted(compaction.kept, "record"), compaction.dropped),
      {{"database", database_path(database_flag).string()},
       {"files", compaction.files},
       {"kept", compaction.kept},
       {"dropped", compaction.dropped},
       {"skipped", compaction.unreadable},
       {"untouched", compaction.untouched}});
}

Report merge_command(const std::vector<std::string>& sources,
                     const std::optional<std::string>& database_flag) {
  const fs::path folder = database_path(database_flag);
  print_message("database", folder.string());
  const Merge merge = merge_databases({sources.begin(), sources.end()}, folder);
  return make_report(
      fmt::format("added {}; {} already there\n", counted(merge.added, "record"), merge.present),
      {{"database", folder.string()},
       {"added", merge.added},
       {"present", merge.present},
       {"skipped", merge.skipped.size()},
       {"skipped_lines", report_faults("skipped", merge.skipped)}});
}

}  // namespace hone
