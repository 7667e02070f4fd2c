#pragma once
// What tuning found, as one HTML page that needs no other file and runs no script.
#include <filesystem>
#include <string>

#include "hone/driver/job.h"

namespace hone {

/// On the job's tasks, with the schedules that `compile` would take.
std::string report_page(const Job& job, const std::string& model_name);

/// On every workload and target in the database.
std::string report_page(const std::filesystem::path& database);

}  // namespace hone
