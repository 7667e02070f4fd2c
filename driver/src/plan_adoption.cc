#include "plan_adoption.h"

#include <algorithm>

#include "tuning_session.h"
#include "tuning_tasks.h"

namespace hone {

Job adopt_plan(const Job& next, const Job& last, const std::set<std::string>& tried) {
  std::vector<TuningTask> added = bands_to_tune(next);
  std::erase_if(added, [&](const TuningTask& task) {
    return std::ranges::any_of(last.tasks(), [&](const TuningTask& old) {
      return old.workload.key() == task.workload.key();
    });
  });
  if (!added.empty()) {
    TuningSetup only_defaults{{.trials = 0}};
    only_defaults.retime_best = false;
    TuningSession(next.options(), std::move(added), {}, /*all_must_fit=*/true).run(only_defaults);
    next.check_stop();
  }
  PlanRecord record = next.next_plan_record();
  record.tried.insert(tried.begin(), tried.end());
  DatabaseWriter(next.options().database.value()).append(record);
  return next.with_database(next.options().database);
}

}  // namespace hone
