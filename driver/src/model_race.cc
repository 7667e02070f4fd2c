#include "hone/driver/model_race.h"

#include <algorithm>

#include "contender.h"
#include "hone/core/host.h"
#include "hone/core/utc.h"
#include "hone/database/writer.h"

namespace hone {
namespace {

/// A race cannot tell this from level.
constexpr double as_fast = 0.99;

bool was_timed_here(const Job& job, const Database& database) {
  return std::ranges::any_of(job.tasks(), [&](const TuningTask& task) {
    return std::ranges::any_of(database.records(task.workload.key()), [&](const Record& record) {
      return record.is_for(job.target()) && record.machine == host_name();
    });
  });
}

/// The recorded schedules of the tasks that are `chosen`.
std::vector<std::string> recorded_schedules(const Job& job,
                                            const std::vector<Selection>& selections,
                                            const std::vector<bool>& chosen) {
  std::vector<std::string> ids;
  for (size_t task = 0; task < selections.size(); ++task) {
    for (const Choice& choice : selections[task].schedules) {
      if (chosen[task] && choice.source)
        ids.push_back(schedule_id(job.plan().tasks[task].workload, choice));
    }
  }
  return ids;
}

/// A schedule that wins alone may lose among its neighbours. If the model is slower, it is tried
/// without those that do; and if it still is, it keeps no recorded schedule.
ModelRace settle(const Job& job, const Database& database, const std::vector<Selection>& best,
                 const std::vector<Selection>& defaults) {
  Contender untuned(job, defaults);
  const std::vector<Inputs> runs = untuned.usable_inputs();
  ModelRace race{.schedules = digest_of(best)};
  {
    Contender tuned(job, best);
    race.speedup = speedup_of(tuned, untuned, runs);
    if (race.speedup.median >= as_fast) return race;
    race.withheld = recorded_schedules(job, best, slower_tasks(tuned, untuned, runs));
  }
  const std::vector<Selection> fewer = select_without(job, database, race.withheld);
  race.schedules = digest_of(fewer);
  if (race.schedules != digest_of(defaults)) {
    Contender tuned(job, fewer);
    race.speedup = speedup_of(tuned, untuned, runs);
    if (race.speedup.median >= as_fast) return race;
  }
  return {.withheld = recorded_schedules(job, best, std::vector(best.size(), true)),
          .schedules = digest_of(defaults)};
}

}  // namespace

RaceOutcome race_whole_model(const Job& job, bool trusts_last_race) {
  const Database database = load_records(job);
  const ModelRace* last = database.last_race(job.model_key(), job.target());
  if (trusts_last_race && last != nullptr) {
    if (auto known = recorded_speedup(job, database, select_without(job, database, last->withheld)))
      return {known};
  }
  const std::vector<Selection> best = select_without(job, database, {});
  const std::vector<Selection> defaults = select_without(job, Database(), {});
  if (digest_of(best) == digest_of(defaults)) return {Speedup{}};
  if (!was_timed_here(job, database))
    return {.obstacle = "its kernels were timed on other machines"};

  ModelRace race;
  try {
    race = settle(job, database, best, defaults);
  } catch (const Halt&) {
    throw;
  } catch (const std::runtime_error& error) {
    return {.obstacle = error.what()};
  }
  race.date = utc_now();
  race.key = job.model_key();
  race.target = job.target().name;
  race.threads = job.target().threads;
  DatabaseWriter(job.options().database.value()).append(race);
  if (!race.withheld.empty())
    job.options().on_notice(
        "some schedules that won alone made the model slower, so it keeps their defaults");
  return {race.speedup};
}

}  // namespace hone
