#pragma once
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hone/database/ranking.h"
#include "hone/search/tuner.h"

namespace hone {

/// A schedule after an attempt to build it.
struct Entrant {
  Trace trace;
  std::optional<RunnerProgram> program;
  std::string build_error;
  /// What the cost model expects its ratio to the anchor to be, if it was asked.
  double predicted_ratio = 0;
};

/// The races among one task's schedules, each of which it records. Its champion is always the
/// schedule that compilation would take from those records.
///
/// A caller that races must hold the ledger. It is released while a runner measures, so several
/// races may be under way at once.
class Contest {
 public:
  /// A schedule that ran correctly, and its time over the anchor's.
  struct Standing {
    Trace trace;
    std::string hash;
    double ratio = 1;
  };

  /// Keeps `figures` up to date. All the arguments must outlive it.
  Contest(const TuningTask& task, const TuningSetup& options, Measurer& measurer,
          DatabaseWriter& writer, std::mutex& ledger, TaskFigures& figures);

  /// Takes up where the key's earlier `records` left off. Returns about `limit` of their
  /// schedules to learn from, or none if they have no usable anchor.
  std::vector<Standing> resume(std::span<const Record> records, size_t limit);
  /// Safe to call from several threads.
  [[nodiscard]] Entrant build(const Trace& trace) const;

  /// Makes the default schedule the anchor, or races it if there is one. Throws `Error` if it
  /// fails.
  void enter_default(const Entrant& entrant);
  /// Times the leading schedules of earlier runs afresh, and the barred ones that would lead.
  void race_leaders();
  /// Races a candidate against the champion, as one trial. Returns its ratio to the anchor, unless
  /// it failed.
  std::optional<double> enter(const Entrant& entrant);

  /// Races a schedule that calls a library, as no trial. Throws `Error` if it did not build.
  void enter_library(const Entrant& entrant);
  /// Races what won on another device against the anchor, as no trial, if it still replays.
  void enter_guest(const Leader& guest);

  /// The schedules that beat the anchor and are too close to the champion to tell apart.
  [[nodiscard]] std::vector<Standing> finalists() const;
  /// Times a finalist afresh against the anchor.
  void run_final(const Standing& finalist);

  /// The champion, then the few fastest others.
  [[nodiscard]] const std::vector<Standing>& standings() const { return standings_; }
  /// How long the latest race with this effort took.
  [[nodiscard]] double race_seconds(Effort effort) const;

 private:
  Record challenge(const Entrant& entrant, bool is_trial = false);
  Record confirm(const Entrant& entrant);
  /// Races a barred schedule until it fails or its successes have outvoted its failures.
  void hear_appeal(const Standing& appellant);
  /// One recorded measurement, against the anchor or else the champion. A wrong result stands at
  /// once. After any other failure of either side, the race is run again if the anchor still runs.
  Record race(const Entrant& entrant, bool against_anchor, Effort effort);
  /// If not, the machine or the deadlines are at fault, and no schedule should be blamed.
  bool anchor_runs();
  Measurement measure(const Entrant& entrant, const Entrant* rival, Effort effort);
  [[nodiscard]] Record describe(const Entrant& entrant, const Measurement& measured) const;
  void write(const Record& record);
  void keep_success(const Record& record, const Trace& trace);
  void keep_failure(const Record& record, bool is_repeat = false);
  /// Lets a schedule's records so far take part in deciding the champion.
  void admit(const std::string& hash);
  void crown();
  /// It is built when first needed.
  const Entrant& built(const Standing& standing);

  const TuningTask& task_;
  const TuningSetup& options_;
  Measurer& measurer_;
  DatabaseWriter& writer_;
  std::mutex& ledger_;
  TaskFigures& figures_;

  Standing anchor_;
  std::vector<Standing> standings_;
  /// The records of this run and of earlier ones.
  std::vector<Record> history_;
  /// The confirmed records, which alone decide the champion, of schedules that are not barred.
  std::vector<Record> confirmed_;
  std::set<std::string> barred_;  // hashes
  /// The barred schedules that were faster than the champion when they last ran.
  std::vector<Standing> appellants_;
  /// The best schedules of other anchors, which have yet to meet this one.
  std::vector<Standing> strangers_;
  std::map<std::string, Entrant> built_;  // by hash
  std::map<Effort, double> race_seconds_;
};

}  // namespace hone
