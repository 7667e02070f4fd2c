#pragma once
#include "hone/driver/job.h"
#include "hone/search/tuner.h"

namespace hone {

/// A `tune-runner` that is already running.
struct RemoteRunner {
  Endpoint endpoint;
  std::string token;
};

/// Searches for fast schedules of the job's tasks, on `remote` or else a runner of its own, and
/// records them in the job's database. The job supplies `options`' target, backends, stop flag and
/// notices. Throws `Error` before anything is measured if the runner cannot execute the target, or
/// if the database cannot be written.
TuningSummary tune(const Job& job, TuningOptions options,
                   const std::optional<RemoteRunner>& remote = {});

}  // namespace hone
