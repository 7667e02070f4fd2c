#pragma once
#include <optional>
#include <string>

#include "hone/database/record.h"
#include "hone/driver/job.h"

namespace hone {

struct RaceOutcome {
  std::optional<Speedup> speedup;
  /// Why there is none.
  std::string obstacle;
};

/// Races the whole model, as it would now be compiled, against the untuned one, on this machine if
/// that is where its kernels were timed. Schedules that make it slower are withheld from later
/// compilations of it, and a plan that does is given up, in `job` too. With `trusts_last_race`, a
/// race that these schedules passed is not repeated. Throws `Interrupted`, or `Error` if the
/// database cannot be written.
RaceOutcome race_whole_model(Job& job, bool trusts_last_race = false);

}  // namespace hone
