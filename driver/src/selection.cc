#include "selection.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "band_choice.h"
#include "hone/core/host.h"
#include "hone/core/parallel.h"
#include "hone/core/wording.h"
#include "hone/database/devices.h"
#include "hone/ir/sha256.h"
#include "hone/runtime/device.h"
#include "hone/space/defaults.h"
#include "missing_records.h"

namespace hone {
namespace {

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

using OnNotice = std::function<void(const std::string&)>;
using IsWithheld = std::function<bool(const std::string& schedule_id)>;

IsWithheld is_among(std::vector<std::string> ids) {
  return [ids = std::move(ids)](const std::string& id) { return std::ranges::count(ids, id) > 0; };
}

/// The sizes at which `tier`'s target has timed anything: the nearest to each of `wanted`, and then
/// the latest, unless they add little. Each costs code, so there are only a few of those.
std::vector<Sizes> recorded_sizes(std::span<const Record> records, const RecordGroup& tier,
                                  const std::vector<Sizes>& wanted) {
  constexpr size_t most_others = 4;
  std::vector<Sizes> latest_first;
  const std::vector<Record> on_device = records_on(records, tier.device);
  for (const Record& record : std::views::reverse(on_device)) {
    if (record.is_ok() && record.is_for(tier.target) &&
        record.sizes.size() == wanted.front().size() &&
        std::ranges::count(latest_first, record.sizes) == 0)
      latest_first.push_back(record.sizes);
  }
  if (latest_first.empty()) return {};
  std::vector<Sizes> kept;
  for (const Sizes& sizes : wanted) {
    Sizes nearest = nearest_sizes(sizes, latest_first);
    if (std::ranges::count(kept, nearest) == 0) kept.push_back(std::move(nearest));
  }
  const size_t most = kept.size() + most_others;
  for (const Sizes& sizes : latest_first) {
    const auto serves_it = [&](const Sizes& other) { return are_within(sure_reach, other, sizes); };
    if (kept.size() < most && std::ranges::none_of(kept, serves_it)) kept.push_back(sizes);
  }
  return kept;
}

/// The best schedule at each recorded size, from the first target and device that has any.
std::vector<Choice> recorded_choices(const Job& job, size_t position,
                                     const std::vector<Sizes>& centres, const Database& database,
                                     const std::string& device, const OnNotice& notify) {
  const Workload& workload = job.plan().tasks[position].workload;
  const std::vector<Sizes>& timed = job.timed_sizes(position);
  if (timed.empty()) return {};
  const std::span<const Record> records = database.records(workload.key());
  std::vector<Choice> choices;
  for (const RecordGroup& tier : look_up(records, {job.target(), device, timed.front()})) {
    for (const Sizes& sizes : recorded_sizes(records, tier, timed)) {
      if (!may_serve(job.plan(), centres, sizes)) continue;
      const RecordGroup group =
          sizes == tier.sizes ? tier : exact_group(records, {tier.target, tier.device, sizes});
      if (auto best = best_that_replays(workload, group, job.target(), notify))
        choices.push_back(std::move(*best));
    }
    if (!choices.empty()) break;
  }
  return choices;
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
  for (size_t task = 0; task < job.tasks().size(); ++task) {
    const Selection& selection = selections[job.position_in_plan(task)];
    if (selection.was_tuned_for(job.target())) continue;
    ++tasks_by_fallback[describe_fallback(job, selection)];
  }
  for (const auto& [fallback, count] : tasks_by_fallback) {
    job.options().on_notice(fmt::format(
        "no record for {} of {} on this target{}; using {}", count,
        counted(std::ssize(job.tasks()), "task"),
        job.target().is_gpu() ? "" : " with " + counted(job.target().threads, "thread"), fallback));
  }
}

bool is_from_other_device(const Selection& selection, const std::string& wanted) {
  return selection.main().source && !selection.main().source->device.empty() &&
         selection.main().source->device != wanted;
}

void announce_other_devices(const Job& job, const std::vector<Selection>& selections,
                            const std::string& wanted) {
  std::map<std::string, int> tasks_by_device;
  for (const Selection& selection : selections) {
    if (is_from_other_device(selection, wanted)) ++tasks_by_device[selection.main().source->device];
  }
  for (const auto& [device, count] : tasks_by_device) {
    job.options().on_notice(fmt::format("using the records of the device {} for {} of {}; {}",
                                        device, count, counted(std::ssize(job.tasks()), "task"),
                                        wanted.empty()
                                            ? "to prefer another's, end the target in ,device=NAME"
                                            : wanted + " has none"));
  }
}

void require_exact_records(const Job& job, const std::vector<Selection>& selections,
                           const Database& database) {
  std::vector<const TuningTask*> missing;
  for (size_t i = 0; i < job.tasks().size(); ++i) {
    const Selection& selection = selections[job.position_in_plan(i)];
    const std::string& named = job.options().device;
    if (!selection.was_tuned_for(job.target()) ||
        (!named.empty() && is_from_other_device(selection, named)))
      missing.push_back(&job.tasks()[i]);
  }
  if (!missing.empty()) throw Error(explain_missing_records(job, missing, database));
}

bool has_failed_library(std::span<const Record> records) {
  return std::ranges::any_of(records, [](const Record& record) {
    return !record.is_ok() && record.trace.find(Offload::name) != std::string::npos;
  });
}

Selection select_one(const Job& job, const Database& database, const Task& task,
                     const std::vector<Sizes>& centres, std::vector<Choice> recorded,
                     const IsWithheld& is_withheld) {
  const std::optional<RecordGroup> source =
      recorded.empty() ? std::nullopt : recorded.front().source;
  std::erase_if(recorded, [&](const Choice& choice) {
    return is_withheld(schedule_id(task.workload, choice));
  });
  Selection selection = choose_bands(job, task, centres, std::move(recorded),
                                     !has_failed_library(database.records(task.workload.key())));
  // If the defaults won in the whole model, the task still counts as tuned.
  if (source && !selection.main().source) {
    selection.schedules.front().source = source;
    selection.trials = source->trials();
  }
  return selection;
}

std::vector<Selection> select_each(const Job& job, const Database& database,
                                   const std::string& device, const IsWithheld& is_withheld,
                                   const OnNotice& on_notice) {
  const std::vector<Task>& tasks = job.plan().tasks;
  const std::vector<std::vector<Sizes>> centres = centres_of_defaults(job);
  std::vector<Selection> selections(tasks.size());
  std::vector<std::vector<std::string>> notices(tasks.size());
  parallel_for(tasks.size(), [&](size_t i) {
    job.check_stop();
    const auto notify = [&](const std::string& notice) {
      notices[i].push_back(
          fmt::format("{} {}: {}", tasks[i].name, short_key(tasks[i].workload.key()), notice));
    };
    selections[i] =
        select_one(job, database, tasks[i], centres[i],
                   recorded_choices(job, i, centres[i], database, device, notify), is_withheld);
  });
  for (const std::string& notice : notices | std::views::join) on_notice(notice);
  return selections;
}

}  // namespace

Choice choice_of(const Workload& workload, Trace trace) {
  LoweredKernel kernel = lower(replay(workload, trace));
  std::string hash = trace.hash();
  return {std::move(trace), std::move(kernel), std::nullopt, std::move(hash)};
}

size_t Selection::add(Choice choice) {
  const auto same = std::ranges::find(schedules, choice.hash, &Choice::hash);
  if (same != schedules.end()) return same - schedules.begin();
  schedules.push_back(std::move(choice));
  return schedules.size() - 1;
}

std::optional<Choice> best_that_replays(const Workload& workload, const RecordGroup& group,
                                        const Target& target,
                                        const std::function<void(const std::string&)>& on_notice) {
  std::optional<Choice> best;
  std::vector<std::string> refusals;
  for (const RankedSchedule& ranked : group.ranking) {
    try {
      Trace trace = parse_trace(ranked.trace);
      if (group.unguarded.contains(ranked.hash))
        trace = remade(workload, trace, {group.target, group.sizes});
      // It may need an instruction, or more shared memory, than another GPU has.
      if (target.is_gpu() && target.name != group.target.name &&
          !can_be_built(replay(workload, trace), target))
        continue;
      best = choice_of(workload, std::move(trace));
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
  if (!selection.main().source) {
    return job.options().backends.empty() ? "default schedules" : "libraries and default schedules";
  }
  const Target& recorded = selection.main().source->target;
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

Database load_records(const Job& job) {
  return load_records(job.options(), job.tasks(), {job.model_key()});
}

std::string schedule_id(const Workload& workload, const Choice& choice) {
  return workload.key() + "/" + choice.hash;
}

std::string digest_of(const Job& job, const std::vector<Selection>& selections) {
  std::string hashes = fmt::format("{}", fmt::join(job.plan().decisions, "\n"));
  for (const Selection& selection : selections) {
    for (const Choice& choice : selection.schedules) hashes += choice.trace.hash() + " ";
    hashes += "\n";
  }
  return sha256(hashes);
}

std::optional<Speedup> recorded_speedup(const Job& job, const Database& database,
                                        const std::vector<Selection>& selections) {
  const ModelRace* race = database.last_race(job.model_key(), job.target());
  if (race == nullptr || race->schedules != digest_of(job, selections)) return std::nullopt;
  return race->speedup;
}

std::vector<Selection> select_without(const Job& job, const Database& database,
                                      const std::vector<std::string>& withheld) {
  return select_each(job, database, wanted_device(job, database), is_among(withheld),
                     [](const std::string&) {});
}

std::vector<Selection> select_defaults(const Job& job, const Database& database) {
  return select_each(
      job, database, wanted_device(job, database), [](const std::string&) { return true; },
      [](const std::string&) {});
}

std::vector<Selection> select_schedules(const Job& job, bool strict) {
  return select_schedules(job, load_records(job), strict);
}

std::vector<Selection> select_schedules(const Job& job, const Database& database, bool strict) {
  const std::string wanted = wanted_device(job, database);
  const ModelRace* race = database.last_race(job.model_key(), job.target());
  std::vector<Selection> selections =
      select_each(job, database, wanted,
                  is_among(race != nullptr ? race->withheld : std::vector<std::string>{}),
                  job.options().on_notice);
  if (strict) require_exact_records(job, selections, database);
  announce_fallbacks(job, selections);
  announce_other_devices(job, selections, wanted);
  return selections;
}

}  // namespace hone
