#pragma once
// The runs of a model that stand for all its others, and the sizes that its tasks have in them.
#include <functional>
#include <string>
#include <vector>

#include "hone/driver/job.h"
#include "hone/ir/sizes.h"

namespace hone {

/// The value that is wanted for each of a plan's symbols.
using Run = Sizes;

/// From small to large, within the symbols' ranges; the most typical comes first.
std::vector<Run> spread_of_runs(const Plan& plan);
/// Those of the spread, with the sizes that the options name in every combination. None if they
/// name none. Throws `UsageError` for a size or a sample that the model does not take.
std::vector<Run> named_runs(const Plan& plan, const JobOptions& options);
/// Longer than any that is tuned unasked.
Run longest_run(const Plan& plan);
/// Those that show faults: the least sizes, sizes that no tile divides, and empty extents.
std::vector<Run> awkward_runs(const Plan& plan);

using SizeTest = std::function<bool(const Workload&, const Sizes&)>;

/// For each of the plan's tasks, its distinct sizes in `runs`, in their order. Sizes that are not
/// `reasonable` give way to those of a smaller run.
std::vector<std::vector<Sizes>> sizes_of_tasks(const Plan& plan, const std::vector<Run>& runs,
                                               const SizeTest& reasonable);

/// `run`, made smaller until all its calls are `reasonable`.
Run within_reason(const Plan& plan, Run run, const SizeTest& reasonable);

/// What the user should know of the extents that no flag names.
std::vector<std::string> describe_unnamed_extents(const Plan& plan, const JobOptions& options);

/// The named runs, or else the spread.
std::vector<Run> tuned_runs(const Plan& plan, const JobOptions& options);

}  // namespace hone
