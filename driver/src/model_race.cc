#include "hone/driver/model_race.h"

#include <algorithm>

#include "contender.h"
#include "hone/core/host.h"
#include "hone/core/utc.h"
#include "hone/database/writer.h"
#include "plan_adoption.h"

namespace hone {
namespace {

/// A race cannot tell this from level.
constexpr double as_fast = 0.99;

/// Whether the latest records are this machine's, and it has the cores that they had.
bool was_timed_here(const Job& job, const Database& database) {
  std::string latest;
  bool is_here = false;
  for (const TuningTask& task : job.tasks()) {
    for (const Record& record : database.records(task.workload.key())) {
      if (!record.is_for(job.target()) || record.date < latest) continue;
      is_here = record.machine == host_name() && (is_here || record.date > latest);
      latest = record.date;
    }
  }
  return is_here && (job.target().is_gpu() || job.target().threads <= available_cores());
}

/// The schedules from records that `accept` takes.
std::vector<std::string> recorded_ids(
    const Job& job, const std::vector<Selection>& selections,
    const std::function<bool(size_t task, const Choice&)>& accept) {
  std::vector<std::string> ids;
  for (size_t task = 0; task < selections.size(); ++task) {
    for (const Choice& choice : selections[task].schedules) {
      if (choice.source && accept(task, choice))
        ids.push_back(schedule_id(job.plan().tasks[task].workload, choice));
    }
  }
  return ids;
}

bool is_baseline(const Choice& choice) {
  return std::ranges::count(choice.source->ranking, choice.hash, &RankedSchedule::baseline) > 0;
}

/// A schedule that wins alone may lose among its neighbours. If the model is slower, it is tried
/// without the winners of the tasks that lose; and if it still is, without any, and then with no
/// record.
ModelRace settle(const Job& job, const Database& database, const std::vector<Selection>& best,
                 const Job& plain, const std::vector<Selection>& defaults) {
  Contender untuned(plain, defaults);
  const std::vector<Inputs> runs = untuned.usable_inputs();
  std::optional<Contender> tuned(std::in_place, job, best);
  ModelRace race{.schedules = digest_of(job, best), .speedup = speedup_of(*tuned, untuned, runs)};
  if (race.speedup.median >= as_fast) return race;

  std::optional<Contender> planned;
  if (!job.plan().decisions.empty()) planned.emplace(job, select_defaults(job, database));
  const std::vector<bool> loses = slower_tasks(*tuned, planned ? *planned : untuned, runs);
  // At last the baselines go too, since a recorded one may serve other sizes than it does untuned.
  const std::array<std::function<bool(size_t, const Choice&)>, 3> suspects{
      [&](size_t task, const Choice& choice) { return loses[task] && !is_baseline(choice); },
      [](size_t, const Choice& choice) { return !is_baseline(choice); },
      [](size_t, const Choice&) { return true; }};
  for (const auto& is_suspect : suspects) {
    race.withheld = recorded_ids(job, best, is_suspect);
    const std::vector<Selection> fewer = select_without(job, database, race.withheld);
    if (race.schedules == digest_of(job, fewer)) continue;
    race.schedules = digest_of(job, fewer);
    race.speedup = race.schedules == digest_of(plain, defaults)
                       ? Speedup{}
                       : speedup_of(tuned.emplace(job, fewer), untuned, runs);
    if (race.speedup.median >= as_fast) break;
  }
  return race;
}

}  // namespace

RaceOutcome race_whole_model(Job& job, bool trusts_last_race) {
  const Database database = load_records(job);
  const std::vector<Selection> best = select_without(job, database, {});
  if (auto known = trusts_last_race ? recorded_speedup(job, database, best) : std::nullopt)
    return {known};
  const Job plain = job.with_decisions({});
  const std::vector<Selection> defaults = select_defaults(plain, database);
  if (digest_of(job, best) == digest_of(plain, defaults)) return {Speedup{}};
  if (!was_timed_here(job, database))
    return {
        .obstacle =
            "its kernels were timed on other machines, or on more threads than this one has cores"};

  ModelRace race;
  try {
    race = settle(job, database, best, plain, defaults);
  } catch (const Halt&) {
    throw;
  } catch (const std::runtime_error& error) {
    return {.obstacle = error.what()};
  } catch (const std::bad_alloc&) {
    return {.obstacle = "there is too little memory for two of it"};
  }
  if (!job.plan().decisions.empty() && race.speedup.median < as_fast) {
    job.options().on_notice("its plan made the model slower, so it goes back to the default plan");
    job = adopt_plan(plain, job);
    return race_whole_model(job);
  }
  if (!race.withheld.empty()) {
    job.options().on_notice(
        "some schedules that won alone made the model slower, so it keeps their defaults");
  }
  race.date = utc_now();
  race.key = job.model_key();
  race.target = job.target().name;
  race.threads = job.target().threads;
  // What a race at other sizes withheld, and this one has not tried, stays so.
  if (const ModelRace* last = database.last_race(race.key, job.target())) {
    const std::vector<std::string> all =
        recorded_ids(job, best, [](size_t, const Choice&) { return true; });
    std::ranges::copy_if(last->withheld, std::back_inserter(race.withheld),
                         [&](const std::string& id) { return std::ranges::count(all, id) == 0; });
  }
  DatabaseWriter(job.options().database.value()).append(race);
  return {race.speedup};
}

}  // namespace hone
