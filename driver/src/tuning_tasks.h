#pragma once
// A job's tasks as the search takes them: one for each band of sizes that is tuned.
#include <vector>

#include "hone/driver/job.h"
#include "hone/search.h"

namespace hone {

/// For each of the plan's tasks, the sizes at which it is timed, with the most typical first. None
/// for a task that is not tuned.
std::vector<std::vector<Sizes>> timed_sizes(const Plan& plan, const JobOptions& options);

/// The bytes of the distinct constants that one inference reads.
int64_t weight_bytes(const Plan& plan);
/// Whether the plan's weights will have left the caches by the time that they are read again.
bool has_cold_weights(const Plan& plan, const Target& target);

/// The bands of each task follow one another.
std::vector<TuningTask> bands_to_tune(const Job& job);

/// One entry for each task, of `bands` as `bands_to_tune` has them. Counts are added up, and times
/// and gains are geometric means.
std::vector<TaskFigures> figures_by_task(const std::vector<TaskFigures>& bands);

}  // namespace hone
