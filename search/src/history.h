#pragma once
// What the database has to say about a task before its search begins.
#include <span>
#include <string>
#include <vector>

#include "hone/database/database.h"
#include "hone/search/task.h"

namespace hone {

/// The task's records, without those timed at other sizes.
std::vector<Record> own_records(const TuningTask& task, const Database& database);

/// The decisions that won on similar workloads, and on this one at other sizes.
std::vector<Decisions> find_precedents(const TuningTask& task, const Database& database,
                                       const Target& target);

/// Throws `Error` if `records` bar the default schedule and offer no other. After tuning, every
/// task must have a schedule that can be compiled.
void refuse_if_unusable(const TuningTask& task, const std::string& default_hash,
                        std::span<const Record> records, const Target& target);

}  // namespace hone
