#pragma once
#include <string_view>

#include "hone/schedule.h"

namespace hone {

/// Throws `refusal` again, after what was `asked` and followed by the schedule's loops.
[[noreturn]] void refuse_with_loops(const Schedule& schedule, std::string_view asked,
                                    const Refusal& refusal);

}  // namespace hone
