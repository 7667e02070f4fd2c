#pragma once
#include <chrono>
#include <optional>
#include <string>

#include "hone/search/tuner.h"
#include "table.h"

namespace hone {

/// Shows how tuning goes: a live table on a terminal, and elsewhere a plain line now and then.
class ProgressDisplay {
 public:
  /// Only the budgets of `options` matter.
  explicit ProgressDisplay(const TuningOptions& options);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void update(const TuningSummary& summary);

 private:
  [[nodiscard]] std::string status(const TuningSummary& summary) const;
  [[nodiscard]] std::optional<double> seconds_left(const TuningSummary& summary) const;

  std::optional<std::chrono::duration<double>> time_;
  std::optional<int64_t> trials_;
  std::optional<TuningPhase> shown_phase_;
  std::chrono::steady_clock::time_point shown_at_;
};

/// A row for each task, those that take the most time first.
Table task_table(const TuningSummary& summary);
/// The trials so far, and what they have gained for the whole model.
std::string totals(const TuningSummary& summary);

}  // namespace hone
