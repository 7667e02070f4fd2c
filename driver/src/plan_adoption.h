#pragma once
#include "hone/driver/job.h"

namespace hone {

/// Records the plan of `next` in the place of that of `last`, and returns the job that follows the
/// record. First it checks and records the default schedules of the tasks that are new, so that a
/// strict compilation succeeds at every moment. Throws `Error` if one of them fails.
Job adopt_plan(const Job& next, const Job& last, const std::set<std::string>& tried = {});

}  // namespace hone
