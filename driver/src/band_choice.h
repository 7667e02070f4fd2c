#pragma once
// Which bands of sizes a task is compiled with.
#include <vector>

#include "selection.h"

namespace hone {

/// A record serves the sizes within this factor of its own, whatever the estimates say.
inline constexpr int64_t sure_reach = 2;

/// For each of the plan's tasks, the sizes that may deserve default schedules of their own, with
/// the most typical first. Nothing is run at them, so no run of the model need have them.
std::vector<std::vector<Sizes>> centres_of_defaults(const Job& job);

/// Whether a record that was `timed` at some sizes can be near any that the model takes, as far as
/// a task's `centres` show.
bool may_serve(const Plan& plan, const std::vector<Sizes>& centres, const Sizes& timed);

/// Gives each of the `recorded` schedules the sizes near those at which it was timed, and all other
/// sizes to the default schedules of those `centres` whose gain repays their code, or else, if it
/// `may_offload`, to a library.
Selection choose_bands(const Job& job, const Task& task, const std::vector<Sizes>& centres,
                       std::vector<Choice> recorded, bool may_offload);

}  // namespace hone
