#pragma once
#include <string>
#include <vector>

#include "hone/codegen/codegen.h"
#include "hone/driver/job.h"

namespace hone {

/// An object file for each function, generated on all cores. It heeds the job's stop flag.
std::vector<std::string> generate_objects(const Job& job, const std::vector<NamedNest>& functions,
                                          const Target& target);

}  // namespace hone
