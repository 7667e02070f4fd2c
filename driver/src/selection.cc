#include "selection.h"

#include <algorithm>
#include <map>
#include <set>

#include "hone/core/host.h"
#include "hone/core/wording.h"
#include "hone/runtime/device.h"
#include "hone/search/other_sizes.h"
#include "hone/space/defaults.h"
#include "missing_records.h"

namespace hone {
namespace {

Selection selection_of(const Workload& workload, Trace trace) {
  LoweredKernel kernel = lower(replay(workload, trace));
  return {std::move(trace), std::move(kernel)};
}

/// The schedule that today's space makes of an old trace's decisions.
Trace remade(const Workload& workload, const Trace& old, const SpaceContext& context) {
  Schedule schedule(workload, {old.decisions()});
  built_in_space(schedule, context);
  return schedule.trace();
}

/// The GPU whose records come first: the one that the job names, or else this machine's. Finding
/// that loads the GPU's driver, so it is done only if some record names a device.
std::string wanted_device(const Job& job, const Database& database) {
  if (!job.options().device.empty() || !job.target().is_gpu()) return job.options().device;
  const auto names_one = [&](const TuningTask& task) {
    return !std::ranges::all_of(database.records(task.workload.key()), &std::string::empty,
                                &Record::device);
  };
  if (std::ranges::none_of(job.tasks(), names_one)) return "";
  const std::optional<DeviceInfo> own = find_gpu(job.target().device);
  return own && runs_capability(own->capability, job.target().gpu.capability) ? own->name : "";
}

Selection select_schedule(const Job& job, const TuningTask& task, const Database& database,
                          const std::string& device) {
  const std::string key = task.workload.key();
  const Sizes sizes = typical_sizes(task);
  const auto notify = [&](const std::string& notice) {
    job.options().on_notice(fmt::format("{} {}: {}", task.name, short_key(key), notice));
  };
  for (const RecordGroup& group : look_up(database.records(key), {job.target(), device, sizes})) {
    std::optional<Selection> best = best_that_replays(task.workload, sizes, group, notify);
    if (!best) continue;
    if (suits_sizes(task, best->trace, group.sizes, group.target)) return std::move(*best);
    notify(fmt::format(
        "passed over a schedule that was tuned for the sizes {}, and looks slow at these",
        fmt::join(group.sizes, ", ")));
  }
  const SpaceContext context{job.target(), sizes};
  for (const Backend& backend : job.options().backends) {
    if (auto trace = offloaded_trace(task.workload, context, backend))
      return selection_of(task.workload, std::move(*trace));
  }
  return selection_of(task.workload, default_trace(task.workload, context));
}

bool needs_other_backend(const JobOptions& options, const Record& record) {
  // Parsing every trace of a large database would be slow, and few even mention the step.
  if (record.trace.find(Offload::name) == std::string::npos) return false;
  try {
    const std::optional<std::string> backend = parse_trace(record.trace).backend();
    return backend && std::ranges::count(options.backends, *backend, &Backend::name) == 0;
  } catch (const Error&) {
    return false;  // An unreadable trace is reported if it is ever chosen.
  }
}

void announce_fallbacks(const Job& job, const std::vector<Selection>& selections) {
  std::map<std::string, int> tasks_by_fallback;
  for (const Selection& selection : selections) {
    if (selection.was_tuned_for(job.target())) continue;
    ++tasks_by_fallback[describe_fallback(job, selection)];
  }
  for (const auto& [fallback, count] : tasks_by_fallback) {
    job.options().on_notice(fmt::format(
        "no record for {} of {} on this target{}; using {}", count,
        counted(std::ssize(selections), "task"),
        job.target().is_gpu() ? "" : " with " + counted(job.target().threads, "thread"), fallback));
  }
}

bool is_from_other_device(const Selection& selection, const std::string& wanted) {
  return selection.source && !selection.source->device.empty() &&
         selection.source->device != wanted;
}

void announce_other_devices(const Job& job, const std::vector<Selection>& selections,
                            const std::string& wanted) {
  std::map<std::string, int> tasks_by_device;
  for (const Selection& selection : selections) {
    if (is_from_other_device(selection, wanted)) ++tasks_by_device[selection.source->device];
  }
  for (const auto& [device, count] : tasks_by_device) {
    job.options().on_notice(fmt::format("using the records of the device {} for {} of {}; {}",
                                        device, count, counted(std::ssize(selections), "task"),
                                        wanted.empty()
                                            ? "to prefer another's, end the target in ,device=NAME"
                                            : wanted + " has none"));
  }
}

void require_exact_records(const Job& job, const std::vector<Selection>& selections,
                           const Database& database) {
  std::vector<const TuningTask*> missing;
  for (size_t i = 0; i < selections.size(); ++i) {
    const std::string& named = job.options().device;
    if (!selections[i].was_tuned_for(job.target()) ||
        (!named.empty() && is_from_other_device(selections[i], named)))
      missing.push_back(&job.tasks()[i]);
  }
  if (!missing.empty()) throw Error(explain_missing_records(job, missing, database));
}

}  // namespace

std::optional<Selection> best_that_replays(
    const Workload& workload, const Sizes& sizes, const RecordGroup& group,
    const std::function<void(const std::string&)>& on_notice) {
  std::optional<Selection> best;
  std::vector<std::string> refusals;
  for (const RankedSchedule& ranked : group.ranking) {
    try {
      Trace trace = parse_trace(ranked.trace);
      if (group.unguarded.contains(ranked.hash))
        trace = remade(workload, trace, {group.target, sizes});
      best = selection_of(workload, std::move(trace));
      best->source = group;
      break;
    } catch (const Error& error) {
      refusals.push_back(fmt::format("{}: {}", ranked.hash, error.what()));
    }
  }
  if (!refusals.empty()) {
    on_notice(fmt::format("passed over {} that no longer replay{}; {}",
                          counted(std::ssize(refusals), "schedule"),
                          refusals.size() == 1 ? "s" : "", refusals.front()));
  }
  return best;
}

std::string describe_fallback(const Job& job, const Selection& selection) {
  if (!selection.source) {
    return job.options().backends.empty() ? "default schedules" : "libraries and default schedules";
  }
  const Target& recorded = selection.source->target;
  const std::string threads = counted(recorded.threads, "thread");
  if (recorded.name == job.target().name) return "the records for " + threads;
  return "the records of the compatible target " + recorded.name +
         (recorded.is_gpu() ? "" : " with " + threads);
}

Database load_records(const JobOptions& options, const std::vector<TuningTask>& tasks,
                      std::set<std::string> keys) {
  if (!options.database) return {};

  for (const TuningTask& task : tasks) keys.insert(task.workload.key());
  Database database = Database::load(*options.database, keys);
  database.ignore_if(std::bind_front(needs_other_backend, std::cref(options)));
  if (const std::vector<LineFault>& skipped = database.skipped(); !skipped.empty()) {
    options.on_notice(fmt::format("skipped {} of the database, starting at {}",
                                  counted(std::ssize(skipped), "unreadable line"),
                                  to_string(skipped.front())));
  }
  return database;
}

std::vector<Selection> select_schedules(const Job& job, bool strict) {
  return select_schedules(job, load_records(job.options(), job.tasks()), strict);
}

std::vector<Selection> select_schedules(const Job& job, const Database& database, bool strict) {
  const std::string wanted = wanted_device(job, database);
  std::vector<Selection> selections;
  for (const TuningTask& task : job.tasks()) {
    job.check_stop();
    selections.push_back(select_schedule(job, task, database, wanted));
  }
  if (strict) require_exact_records(job, selections, database);
  announce_fallbacks(job, selections);
  announce_other_devices(job, selections, wanted);
  return selections;
}

}  // namespace hone
