#pragma once
#include <map>
#include <string>
#include <vector>

#include "hone/database/record.h"

namespace hone {

/// The keys of the few `workloads` that have the formulas of `text` at the nearest other sizes,
/// nearest first.
std::vector<std::string> similar_keys(const std::string& text,
                                      const std::map<std::string, WorkloadEntry>& workloads);

}  // namespace hone
