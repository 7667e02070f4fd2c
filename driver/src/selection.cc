#include "selection.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "hone/codegen/targets.h"
#include "hone/core/host.h"
#include "hone/core/wording.h"
#include "hone/database/devices.h"
#include "hone/database/ranking.h"
#include "hone/runtime/device.h"
#include "hone/search/space.h"
#include "hone/search/vetting.h"
#include "missing_records.h"

namespace hone {
namespace {

/// Schedules, unlike machine code, carry over to later generations; but Tegra's are its own.
bool is_within(const GpuTraits& other, const GpuTraits& gpu) {
  const bool serves = is_tegra(other.capability) || is_tegra(gpu.capability)
                          ? other.capability == gpu.capability
                          : other.capability <= gpu.capability;
  return serves && other.threads_per_block <= gpu.threads_per_block &&
         other.shared_bytes <= gpu.shared_bytes;
}

/// Whether schedules made for `other` suit `target`: it can run them, and has the same vectors.
bool is_compatible(const Target& other, const Target& target) {
  return other.architecture == target.architecture && other.device == target.device &&
         is_within(other.gpu, target.gpu) &&
         std::ranges::includes(target.features, other.features) &&
         other.vector_bytes() == target.vector_bytes();
}

/// The targets on record that can serve `target`, nearest first: itself before others, then by
/// instruction sets, then by threads. The larger count wins a tie, since a schedule made for one
/// thread may have no parallel loop.
std::vector<Target> serving_targets(std::span<const Record> records, const Target& target) {
  std::set<std::pair<std::string, int>> recorded;
  for (const Record& record : records) {
    if (record.threads > 0) recorded.emplace(record.target, record.threads);
  }
  std::vector<Target> serving;
  for (const auto& [name, threads] : recorded) {
    try {
      Target other = name == target.name ? target : resolve_target(name, threads);
      other.threads = threads;
      if (other.name == name && is_compatible(other, target)) serving.push_back(std::move(other));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): only a later Hone knows it
    }
  }
  std::ranges::stable_sort(serving, {}, [&](const Target& other) {
    return std::tuple(other.name != target.name, -other.gpu.capability,
                      -other.gpu.threads_per_block, -other.gpu.shared_bytes,
                      -std::ssize(other.features), std::abs(other.threads - target.threads),
                      -other.threads);
  });
  return serving;
}

int64_t count_trials(std::span<const Record> records, const Target& target) {
  std::set<std::string> candidates;
  for (const Record& record : records) {
    if (record.is_for(target) && !record.is_anchor()) candidates.insert(record.hash);
  }
  return std::ssize(candidates);
}

Selection selection_of(const Workload& workload, Trace trace) {
  Kernel kernel = lower(replay(workload, trace));
  return {std::move(trace), std::move(kernel)};
}

/// The GPU whose records come first. Asking for this machine's loads its driver, so that waits
/// until some record names one.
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
                          const std::string& wanted) {
  const std::span<const Record> records = database.records(task.workload.key());
  const auto notify = [&](const std::string& notice) {
    job.options().on_notice(
        fmt::format("{} {}: {}", task.name, short_key(task.workload.key()), notice));
  };
  for (const Target& recorded : serving_targets(records, job.target())) {
    for (const std::string& device : serving_devices(records, recorded, wanted)) {
      const std::vector<Record> near = with_guards(
          task, records_near(records_on(records, device), recorded, typical_sizes(task)), recorded);
      std::optional<Selection> best = best_recorded(task.workload, near, recorded, notify);
      if (!best) continue;
      const Sizes& timed = std::ranges::find(near, RecordStatus::Ok, &Record::status)->sizes;
      if (suits_sizes(task, best->trace, timed, recorded)) {
        best->device = device;
        return std::move(*best);
      }
      notify(
          fmt::format("passed over a schedule that was tuned for the sizes {}, and looks slow "
                      "at these",
                      fmt::join(timed, ", ")));
    }
  }
  const SpaceContext context{job.target(), typical_sizes(task)};
  for (const Backend& backend : job.options().backends) {
    if (auto trace = offloaded_trace(task.workload, context, backend))
      return selection_of(task.workload, std::move(*trace));
  }
  return selection_of(task.workload, default_trace(task.workload, context));
}

bool needs_other_backend(const JobOptions& options, const Record& record) {
  if (record.trace.find(Offload::name) == std::string::npos) return false;
  try {
    const std::optional<std::string> backend = parse_trace(record.trace).backend();
    return backend && std::ranges::count(options.backends, *backend, &Backend::name) == 0;
  } catch (const Error&) {
    return false;  // It is reported if it is ever chosen.
  }
}

void announce_fallbacks(const Job& job, const std::vector<Selection>& selections) {
  std::map<std::string, int> tasks_by_fallback;
  for (const Selection& selection : selections) {
    if (selection.recorded_for == job.target()) continue;
    ++tasks_by_fallback[describe_fallback(job, selection.recorded_for)];
  }
  for (const auto& [fallback, count] : tasks_by_fallback) {
    job.options().on_notice(fmt::format(
        "no record for {} of {} on this target{}; using {}", count,
        counted(std::ssize(selections), "task"),
        job.target().is_gpu() ? "" : " with " + counted(job.target().threads, "thread"), fallback));
  }
}

bool is_from_other_device(const Selection& selection, const std::string& wanted) {
  return !selection.device.empty() && selection.device != wanted;
}

void announce_other_devices(const Job& job, const std::vector<Selection>& selections,
                            const std::string& wanted) {
  std::map<std::string, int> tasks_by_device;
  for (const Selection& selection : selections) {
    if (is_from_other_device(selection, wanted)) ++tasks_by_device[selection.device];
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
    if (selections[i].recorded_for != job.target() ||
        (!named.empty() && is_from_other_device(selections[i], named)))
      missing.push_back(&job.tasks()[i]);
  }
  if (!missing.empty()) throw Error(explain_missing_records(job, missing, database));
}

}  // namespace

std::optional<Selection> best_recorded(const Workload& workload, std::span<const Record> records,
                                       const Target& target,
                                       const std::function<void(const std::string&)>& on_notice) {
  std::optional<Selection> best;
  std::vector<std::string> refusals;
  for (const Leader& leader : rank_leaders(records, target)) {
    try {
      best = selection_of(workload, parse_trace(leader.trace));
      best->recorded_for = target;
      best->trials = count_trials(records, target);
      break;
    } catch (const Error& error) {
      refusals.push_back(fmt::format("{}: {}", leader.hash, error.what()));
    }
  }
  if (!refusals.empty()) {
    on_notice(fmt::format("passed over {} that no longer replay{}; {}",
                          counted(std::ssize(refusals), "schedule"),
                          refusals.size() == 1 ? "s" : "", refusals.front()));
  }
  return best;
}

std::string describe_fallback(const Job& job, const std::optional<Target>& recorded) {
  if (!recorded) {
    return job.options().backends.empty() ? "default schedules" : "libraries and default schedules";
  }
  const std::string threads = counted(recorded->threads, "thread");
  if (recorded->name == job.target().name) return "the records for " + threads;
  return "the records of the compatible target " + recorded->name +
         (recorded->is_gpu() ? "" : " with " + threads);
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
