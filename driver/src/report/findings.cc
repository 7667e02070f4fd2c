#include "findings.h"

#include <algorithm>
#include <ctime>
#include <set>
#include <utility>

#include "hone/core/median.h"
#include "hone/core/utc.h"
#include "hone/database/devices.h"
#include "hone/ir/interpreter.h"
#include "hone/ir/parser.h"
#include "selection.h"

namespace hone {
namespace {

std::optional<double> unix_time(const std::string& date) {
  std::tm parts{};
  if (strptime(date.c_str(), iso_time, &parts) == nullptr) return std::nullopt;
  return static_cast<double>(timegm(&parts));
}

void add_work(TaskFindings& task, const Workload& workload, const Sizes& sizes) {
  task.flops = workload.flops(sizes);
  std::vector<Tensor> tensors = workload.results();
  for (const Operand& operand : workload.operands()) tensors.push_back(operand.tensor);
  for (const Tensor& tensor : tensors) {
    const int64_t elements = evaluate(element_count(tensor.shape()), workload.symbols(), sizes);
    task.bytes += static_cast<double>(size_of(tensor.type(), elements));
  }
}

/// `records` are one target's, oldest first.
void add_counts(TaskFindings& task, std::span<const Record> records) {
  std::set<std::string> tried;
  std::set<std::pair<std::string, RecordStatus>> failed;
  for (const Record& record : records) {
    if (!record.is_baseline() && tried.insert(record.hash).second) ++task.trials;
    if (record.status == RecordStatus::Ok || !failed.emplace(record.hash, record.status).second)
      continue;
    ++task.failures[record.status].count;
    task.failures[record.status].latest = record.detail;
  }
}

/// The moments are left as Unix times.
void add_times(TaskFindings& task, std::span<const Record> records,
               const std::vector<RankedSchedule>& ranking, const RankedSchedule& best) {
  std::map<std::string, double> settled;  // by hash
  for (const RankedSchedule& ranked : ranking) {
    if (ranked.confirmed && ranked.baseline == best.baseline && ranked.ratio >= best.ratio)
      settled[ranked.hash] = 1 / ranked.ratio;
  }
  std::set<std::string> seen;
  std::set<std::string> predicted;
  std::vector<double> seconds;
  for (const Record& record : records) {
    if (record.status != RecordStatus::Ok) continue;
    if (record.hash == best.hash && record.seconds > 0) seconds.push_back(record.seconds);
    const std::optional<double> moment = unix_time(record.date);
    if (!moment || record.baseline != best.baseline || record.baseline_ratio == 0) continue;
    if (seen.insert(record.hash).second)
      task.candidates.push_back({*moment, 1 / record.baseline_ratio});
    if (record.predicted_ratio > 0 && predicted.insert(record.hash).second) {
      task.predictions.push_back({record.predicted_ratio, record.baseline_ratio});
    }
    if (task.progress.empty()) task.progress.push_back({*moment, 1});
    const auto gain = settled.find(record.hash);
    if (gain != settled.end() && gain->second > task.progress.back().y)
      task.progress.push_back({*moment, gain->second});
  }
  task.seconds = seconds.empty() ? 0 : median(seconds);
  task.gain = 1 / best.ratio;
}

/// Adds all that `group` says of `selection`, and of the other schedules that were tried.
void add_records(TaskFindings& task, const Workload& workload, const RecordGroup& group,
                 const std::optional<Choice>& selection) {
  const std::vector<RankedSchedule>& ranking = group.ranking;
  std::vector<Record> records = group.records;
  std::erase_if(records, [&](const Record& record) { return !record.is_for(group.target); });
  add_counts(task, records);
  if (!selection) return;
  task.trace = to_string(selection->trace);
  task.loops = to_string(selection->kernel);
  const auto best = std::ranges::find(ranking, selection->hash, &RankedSchedule::hash);
  if (best == ranking.end()) return;
  if (group.sizes.size() == workload.symbols().size()) add_work(task, workload, group.sizes);
  add_times(task, records, ranking, *best);
}

/// Turns Unix times into moments, and puts the tasks in order.
void finish(TargetFindings& findings) {
  constexpr double longest_silence = 60;
  std::vector<Point*> points;
  for (TaskFindings& task : findings.tasks) {
    for (Point& point : task.candidates) points.push_back(&point);
    for (Point& point : task.progress) points.push_back(&point);
  }
  std::ranges::sort(points, {}, &Point::x);
  double previous = points.empty() ? 0 : points.front()->x;
  for (Point* point : points) {
    const double silence = point->x - std::exchange(previous, point->x);
    point->x = findings.tuning_seconds += silence > longest_silence ? 1 : silence;
  }
  std::ranges::stable_sort(findings.tasks, std::greater{}, &TaskFindings::total_seconds);
}

/// For a workload that only the database knows, at the sizes at which it was last timed.
TaskFindings findings_of(const Database& database, const std::string& key, const Target& target,
                         const std::string& device) {
  TaskFindings task{.key = key};
  const std::vector<Record> on_device = records_on(database.records(key), device);
  Sizes sizes;
  for (const Record& record : on_device) {
    if (record.is_for(target) && record.status == RecordStatus::Ok) sizes = record.sizes;
  }
  RecordGroup group{target, device, sizes, records_near(on_device, target, sizes)};
  group.ranking = rank_schedules(group.records, target);
  try {
    const auto entry = database.workloads().find(key);
    if (entry == database.workloads().end())
      fail("the database does not say what its key stands for");
    task.name = entry->second.name;
    task.formulas = entry->second.text;
    const Workload workload = parse_workload(task.formulas);
    const auto remark = [&](const std::string& notice) { task.remark = notice; };
    add_records(task, workload, group, best_that_replays(workload, group, group.target, remark));
  } catch (const Error& error) {
    task.remark = error.what();
  }
  return task;
}

}  // namespace

TargetFindings findings_of(const Job& job) {
  const Database database = load_records(job);
  const std::vector<Selection> selections = select_schedules(job, database, /*strict=*/false);
  TargetFindings findings{job.target().name, job.target().threads};
  findings.speedup = recorded_speedup(job, database, selections);
  for (size_t i = 0; i < job.tasks().size(); ++i) {
    const TuningTask& own = job.tasks()[i];
    const Workload& workload = own.workload;
    TaskFindings task{
        .key = workload.key(), .name = own.name, .formulas = workload.text(), .uses = own.uses};
    const Selection& selection = selections[job.position_in_plan(i)];
    if (!selection.was_tuned_for(job.target()))
      task.remark = "no record for this target; using " + describe_fallback(job, selection);
    // A task that falls back to its default may still have failures to show.
    const RecordGroup group = selection.main().source ? *selection.main().source
                                                      : exact_group(database.records(task.key),
                                                                    {job.target(), "", own.sizes});
    add_records(task, workload, group, selection.main());
    for (const Call& call : job.plan().calls) {
      if (call.task == job.position_in_plan(i))
        std::ranges::copy(call.nodes, std::back_inserter(task.nodes));
    }
    findings.tasks.push_back(std::move(task));
  }
  finish(findings);
  return findings;
}

std::vector<TargetFindings> findings_of(const std::filesystem::path& database) {
  using Setting = std::tuple<std::string, int, std::string>;  // target, threads and device
  std::map<Setting, std::vector<TaskFindings>> by_setting;
  Database::load_in_parts(database, [&](const Database& part) {
    for (const std::string& key : part.keys()) {
      std::set<Setting> settings;
      for (const Record& record : part.records(key))
        settings.emplace(record.target, record.threads, record.device);
      for (const auto& [target, threads, device] : settings) {
        by_setting[{target, threads, device}].push_back(
            findings_of(part, key, {.name = target, .threads = threads}, device));
      }
    }
  });
  std::vector<TargetFindings> all;
  for (auto& [setting, tasks] : by_setting) {
    const auto& [target, threads, device] = setting;
    const std::string name = device.empty() ? target : target + " on " + device;
    finish(all.emplace_back(TargetFindings{name, threads, std::move(tasks)}));
  }
  return all;
}

}  // namespace hone
