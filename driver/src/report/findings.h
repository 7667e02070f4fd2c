#pragma once
// What the records say, as the numbers that a report shows.
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "chart.h"
#include "hone/database/record.h"
#include "hone/driver/job.h"

namespace hone {

/// The schedules that failed in one way.
struct Failures {
  int64_t count = 0;
  std::string latest;  // what went wrong
};

/// A gain is the baseline's time over a schedule's. A moment is in seconds of tuning: time counts
/// from the target's first record, without the pauses between runs.
struct TaskFindings {
  std::string key;
  std::string name;
  std::string formulas;
  std::vector<std::string> nodes;
  int64_t uses = 1;
  /// Of one call. The bytes are those of its operands and results.
  double flops = 0;
  double bytes = 0;
  /// Of one call with the best schedule; 0 if none was timed.
  double seconds = 0;
  double gain = 1;
  int64_t trials = 0;

  /// Each candidate's moment and gain, and the same for each that became the best.
  std::vector<Point> candidates;
  std::vector<Point> progress;
  /// Each candidate's time over the baseline's, as predicted and as measured.
  std::vector<Point> predictions;
  std::map<RecordStatus, Failures> failures;

  std::string trace;
  std::string loops;
  /// Where the schedule comes from, unless from this target's records.
  std::string remark;

  [[nodiscard]] double total_seconds() const { return static_cast<double>(uses) * seconds; }
};

struct TargetFindings {
  std::string target;
  int threads = 1;
  /// Those that take the most time come first.
  std::vector<TaskFindings> tasks;
  /// The last moment.
  double tuning_seconds = 0;
  /// Of the whole model, if it was raced with these schedules.
  std::optional<Speedup> speedup;
};

TargetFindings findings_of(const Job& job);
std::vector<TargetFindings> findings_of(const std::filesystem::path& database);

}  // namespace hone
