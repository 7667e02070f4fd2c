#pragma once
#include <span>
#include <vector>

#include "noise.h"
#include "racer.h"
#include "task_records.h"

namespace hone {

/// Whether `record` has its schedule ahead of the control by enough to be worth more races.
bool looks_faster(const Record& record);

/// Decides which races it takes to trust a schedule as a task's best, and records them. Only a
/// confirmed record can make it that: one from a long race against the baseline, whose result
/// neither noise nor a busy machine explains.
class Confirmation {
 public:
  /// All the arguments must outlive it.
  Confirmation(const TuningTask& task, const Target& target, Racer& racer, TaskRecords& records)
      : task_(task), target_(target), racer_(racer), records_(records) {}

  /// One long race against the baseline. `known` is the ratio that earlier ones gave.
  Record confirm(const Build& build, double known = 1);
  /// For a candidate that looked faster than the best: races the best again, and if it stays ahead,
  /// confirms it. Returns its last record.
  Record confirm_lead(const Build& candidate);

  /// Notes which schedules among the `earlier` records, which the task has resumed from, might be
  /// the best but cannot be ranked first as they are.
  void find_doubtful(std::span<const Record> earlier);
  /// Times afresh those, and the best schedules of earlier runs. After a lost runner, it may be
  /// called again.
  void retime_earlier_best();

  /// The schedules that beat the baseline, and are too close to the best to tell apart.
  [[nodiscard]] std::vector<TimedSchedule> finalists() const;
  void retime(const TimedSchedule& schedule) { confirm(racer_.rebuild(schedule), schedule.ratio); }

  /// How many leads were left unconfirmed since the machine was disturbed.
  [[nodiscard]] int64_t doubted_leads() const { return doubted_leads_; }

 private:
  /// Adds one race to `noise_`, or at first a few.
  void measure_noise();
  /// Races the best until the lead is more than luck, or never will be. Sets the `last` record.
  bool stays_ahead(const Build& candidate, Record& last);
  void retry_barred(const TimedSchedule& barred);
  void retime_top_of_ranking();

  const TuningTask& task_;
  const Target& target_;
  Racer& racer_;
  TaskRecords& records_;
  Noise noise_;
  int64_t doubted_leads_ = 0;

  /// Barred by crashes or time-outs, but faster than the best when they last ran.
  std::vector<TimedSchedule> barred_but_faster_;
  /// The best for each other baseline, whose ratios do not compare with this one's.
  std::vector<TimedSchedule> best_of_other_baselines_;
};

}  // namespace hone
