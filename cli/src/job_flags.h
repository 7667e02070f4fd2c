#pragma once
// From flags to what the driver takes.
#include "commands.h"
#include "hone/driver/target_resolver.h"
#include "hone/driver/tune.h"

namespace hone {

/// No endpoints, unless the flags name runners. `deadlines` are the defaults.
RunnerAccess runners_of(const SearchFlags& flags, RunnerDeadlines deadlines = {});

/// "I/N".
Shard parse_shard(const std::string& text);
/// This process's place in a Slurm job array, or else the whole.
Shard slurm_shard();

/// Notices are printed.
JobOptions job_options(const ModelFlags& flags,
                       const std::optional<std::filesystem::path>& database,
                       const std::atomic<bool>* stop, TargetResolver& targets,
                       const std::string& token_file = "");

/// "znver4 (2 threads)"
std::string describe(const Target& target);

}  // namespace hone
