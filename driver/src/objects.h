#pragma once
#include <string>
#include <vector>

#include "hone/codegen/codegen.h"
#include "hone/driver/job.h"
#include "selection.h"

namespace hone {

/// A function for each of the task's schedules, and if there are several, one to choose among them.
Unit unit_of(const Task& task, const Selection& selection);

/// An object file for each function, generated on all cores. It heeds the job's stop flag.
std::vector<std::string> generate_objects(const Job& job, const std::vector<NamedNest>& functions,
                                          const Target& target);

}  // namespace hone
