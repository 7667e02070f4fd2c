#pragma once
// What the database has to say about a task before its search begins.
#include <set>
#include <span>
#include <string>
#include <vector>

#include "hone/database/database.h"
#include "hone/database/ranking.h"
#include "hone/search/tuner.h"

namespace hone {

/// The task's records, without those timed at other sizes or made on another device.
std::vector<Record> own_records(const TuningTask& task, const Database& database,
                                const std::string& device);

/// The hashes of the schedules that need no trial: they ran, were wrong, or failed more than once.
std::set<std::string> tried_schedules(std::span<const Record> records, const Target& target);

/// The best schedule on each other device of the target.
std::vector<RankedSchedule> best_on_other_devices(const TuningTask& task, const Database& database,
                                                  const TuningSetup& setup);

/// The decisions that won on similar workloads, and on this one at other sizes.
std::vector<Decisions> winners_of_similar_workloads(const TuningTask& task,
                                                    const Database& database,
                                                    const TuningSetup& setup);

/// Throws `Error` if `records` bar the default schedule and offer no other. After tuning, every
/// task must have a schedule that can be compiled.
void refuse_if_unusable(const TuningTask& task, const std::string& default_hash,
                        std::span<const Record> records, const Target& target);

/// Up to about `most` measurements of other workloads that are like some of `tasks`. Their tasks
/// are numbered from the end of those.
std::vector<Observation> observations_of_similar_workloads(std::span<const TuningTask> tasks,
                                                           const Database& database,
                                                           const TuningSetup& setup, size_t most);

}  // namespace hone
