#pragma once
#include <string_view>

#include "hone/ir/stage.h"

namespace hone {

/// The workload whose `Workload::text` this is. Throws `Error`, naming the line at fault.
Workload parse_workload(std::string_view text);

}  // namespace hone
