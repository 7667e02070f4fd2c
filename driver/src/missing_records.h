#pragma once
#include <string>
#include <vector>

#include "hone/database/database.h"
#include "hone/driver/job.h"

namespace hone {

/// Why a strict compilation fails: each of the `missing` tasks, and how the records nearest to it
/// differ, in thread count, target or workload.
std::string explain_missing_records(const Job& job, const std::vector<const TuningTask*>& missing,
                                    const Database& database);

}  // namespace hone
