#include "missing_records.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "hone/core/wording.h"
#include "hone/database/database.h"

namespace hone {
namespace {

using Lines = std::vector<std::string>;

Lines lines_of(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream >> std::ws, line);) lines.push_back(line);
  return lines;
}

/// How many characters the two have in common at the starts of corresponding lines.
ptrdiff_t likeness(const Lines& a, const Lines& b) {
  ptrdiff_t common = 0;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    common += std::ranges::mismatch(a[i], b[i]).in1 - a[i].begin();
  }
  return common;
}

std::string first_difference(const Lines& theirs, const Lines& ours) {
  const auto [their, our] = std::ranges::mismatch(theirs, ours);
  return fmt::format("has `{}` where this has `{}`", their == theirs.end() ? "" : *their,
                     our == ours.end() ? "" : *our);
}

std::string nearest_workload(const TuningTask& task, const Database& database) {
  const Lines ours = lines_of(task.workload.text());
  const auto nearest = std::ranges::max_element(database.workloads(), {}, [&](const auto& entry) {
    return std::pair(entry.second.name == task.name, likeness(lines_of(entry.second.text), ours));
  });
  if (nearest == database.workloads().end() || nearest->first == task.workload.key()) {
    return "never tuned";
  }
  return fmt::format("never tuned; the nearest workload, {} {}, {}", nearest->second.name,
                     short_key(nearest->first),
                     first_difference(lines_of(nearest->second.text), ours));
}

std::string nearest_records(const TuningTask& task, const JobOptions& options,
                            const Database& database, const Database& catalogue) {
  const Target& target = options.target;
  std::set<std::string> others;
  for (const Record& record : database.records(task.workload.key())) {
    const bool is_elsewhere =
        !options.device.empty() && !record.device.empty() && record.device != options.device;
    if (record.is_for(target) && !is_elsewhere) {
      return fmt::format("none of its recorded schedules works{}",
                         task.sizes.empty() ? "" : " at these sizes");
    }
    const std::string name = record.target == target.name ? "this target" : record.target;
    others.insert(record.device.empty()
                      ? fmt::format("{} with {}", name, counted(record.threads, "thread"))
                      : fmt::format("{} on {}", name, record.device));
  }
  if (others.empty()) return nearest_workload(task, catalogue);
  return fmt::format("tuned only for {}", fmt::join(others, " and for "));
}

}  // namespace

std::string explain_missing_records(const Job& job, const std::vector<const TuningTask*>& missing,
                                    const Database& database) {
  const auto& folder = job.options().database;
  const Database catalogue = folder ? Database::load_workloads(*folder) : Database();
  std::string message =
      fmt::format("no record for {} of {} on the target {} with {}:", missing.size(),
                  counted(std::ssize(job.tasks()), "task"), job.target().name,
                  counted(job.target().threads, "thread"));
  for (const TuningTask* task : missing) {
    message += fmt::format("\n  {} {}: {}", task->name, task->workload.key(),
                           nearest_records(*task, job.options(), database, catalogue));
  }
  return message;
}

}  // namespace hone
