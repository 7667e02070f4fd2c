#include "selection.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "hone/core/wording.h"
#include "hone/database/ranking.h"
#include "hone/search/space.h"
#include "missing_records.h"

namespace hone {
namespace {

/// The thread counts on record for `target`, nearest first. The larger wins a tie, since a
/// schedule made for one thread may have no parallel loop.
std::vector<int> nearest_thread_counts(std::span<const Record> records, const Target& target) {
  std::set<int, std::greater<>> recorded;
  for (const Record& record : records) {
    if (record.target == target.name && record.threads > 0) recorded.insert(record.threads);
  }
  std::vector<int> counts(recorded.begin(), recorded.end());
  std::ranges::stable_sort(counts, {}, [&](int count) { return std::abs(count - target.threads); });
  return counts;
}

int64_t count_trials(std::span<const Record> records, const Target& target) {
  std::set<std::string> candidates;
  for (const Record& record : records) {
    if (record.is_for(target) && record.hash != record.anchor) candidates.insert(record.hash);
  }
  return std::ssize(candidates);
}

Selection selection_of(const Workload& workload, Trace trace) {
  Kernel kernel = lower(replay(workload, trace));
  return {std::move(trace), std::move(kernel)};
}

/// The first of the task's leaders for `target` that still replays.
std::optional<Selection> best_recorded(const Job& job, const TuningTask& task,
                                       std::span<const Record> records, const Target& target) {
  std::optional<Selection> best;
  std::vector<std::string> refusals;
  for (const Leader& leader : rank_leaders(records, target)) {
    try {
      best = selection_of(task.workload, parse_trace(leader.trace));
      best->recorded_threads = target.threads;
      best->trials = count_trials(records, target);
      break;
    } catch (const Error& error) {
      refusals.push_back(fmt::format("{}: {}", leader.hash, error.what()));
    }
  }
  if (!refusals.empty()) {
    job.options().on_notice(fmt::format("{} {}: passed over {} that no longer replay{}; {}",
                                        task.name, short_key(task.workload.key()),
                                        counted(std::ssize(refusals), "schedule"),
                                        refusals.size() == 1 ? "s" : "", refusals.front()));
  }
  return best;
}

Selection select_schedule(const Job& job, const TuningTask& task, const Database& database) {
  const std::span<const Record> records = database.records(task.workload.key());
  Target recorded = job.target();
  for (const int threads : nearest_thread_counts(records, job.target())) {
    recorded.threads = threads;
    const std::vector<Record> near = records_near(records, recorded, typical_sizes(task));
    if (auto best = best_recorded(job, task, near, recorded)) return std::move(*best);
  }
  const SpaceContext context{job.target(), typical_sizes(task)};
  for (const Backend& backend : job.options().backends) {
    if (auto trace = offloaded_trace(task.workload, context, backend))
      return selection_of(task.workload, std::move(*trace));
  }
  return selection_of(task.workload, default_trace(task.workload, context));
}

bool needs_other_backend(const Job& job, const Record& record) {
  if (record.trace.find(Offload::name) == std::string::npos) return false;
  try {
    const std::optional<std::string> backend = parse_trace(record.trace).backend();
    return backend && std::ranges::count(job.options().backends, *backend, &Backend::name) == 0;
  } catch (const Error&) {
    return false;  // It is reported if it is ever chosen.
  }
}

void announce_fallbacks(const Job& job, const std::vector<Selection>& selections) {
  std::map<std::optional<int>, int> tasks_by_threads;
  for (const Selection& selection : selections) ++tasks_by_threads[selection.recorded_threads];
  tasks_by_threads.erase(job.target().threads);
  for (const auto& [threads, count] : tasks_by_threads) {
    job.options().on_notice(
        fmt::format("no record for {} of {} on this target{}; using {}", count,
                    counted(std::ssize(selections), "task"),
                    job.target().is_gpu() ? "" : " with " + counted(job.target().threads, "thread"),
                    threads ? "the records for " + counted(*threads, "thread")
                    : job.options().backends.empty() ? "default schedules"
                                                     : "libraries and default schedules"));
  }
}

void require_exact_records(const Job& job, const std::vector<Selection>& selections) {
  std::vector<const TuningTask*> missing;
  for (size_t i = 0; i < selections.size(); ++i) {
    if (selections[i].recorded_threads != job.target().threads) missing.push_back(&job.tasks()[i]);
  }
  if (!missing.empty()) throw Error(explain_missing_records(job, missing));
}

}  // namespace

Database load_records(const Job& job, std::set<std::string> keys) {
  if (!job.options().database) return {};

  for (const TuningTask& task : job.tasks()) keys.insert(task.workload.key());
  Database database = Database::load(*job.options().database, keys);
  database.ignore_if(std::bind_front(needs_other_backend, std::cref(job)));
  if (const std::vector<SkippedLine>& skipped = database.skipped(); !skipped.empty()) {
    job.options().on_notice(fmt::format("skipped {} of the database, starting at {}",
                                        counted(std::ssize(skipped), "unreadable line"),
                                        to_string(skipped.front())));
  }
  return database;
}

std::vector<Selection> select_schedules(const Job& job, bool strict) {
  const Database database = load_records(job);
  std::vector<Selection> selections;
  for (const TuningTask& task : job.tasks()) {
    job.check_stop();
    selections.push_back(select_schedule(job, task, database));
  }
  if (strict) require_exact_records(job, selections);
  announce_fallbacks(job, selections);
  return selections;
}

}  // namespace hone
