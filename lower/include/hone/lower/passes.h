#pragma once
// The passes that take a schedule's loops on to the form that a target's back end prints.
#include <string_view>
#include <vector>

#include "hone/ir/stmt.h"
#include "hone/target.h"

namespace hone {

/// Those that run for `target`, in order.
std::vector<std::string_view> pass_names(const Target& target);
/// Throws `UsageError`, listing those, unless `name` is one of them.
void require_pass(const Target& target, std::string_view name);

/// Runs the passes up to and including `last`, or all of them. Refuses loops that `target` cannot
/// run.
[[nodiscard]] LoopNest run_passes(LoopNest nest, const Target& target, std::string_view last = {});

/// Runs the first passes, which decide all that the machine will do, and are quick enough for every
/// candidate of a search. The cost model prices their result.
[[nodiscard]] LoopNest fit_to_target(LoopNest nest, const Target& target);

}  // namespace hone
