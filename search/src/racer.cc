#include "racer.h"

#include <chrono>
#include <utility>

#include "hone/core/fail.h"
#include "hone/cost_model/guarded.h"

namespace hone {
namespace {

using Status = Measurement::Status;

RecordStatus record_status(Status status) {
  switch (status) {
    case Status::Ok: return RecordStatus::Ok;
    case Status::Wrong: return RecordStatus::Wrong;
    case Status::TimedOut: return RecordStatus::TimedOut;
    case Status::Failed: return RecordStatus::DidNotBuild;
    case Status::Crashed:
    case Status::ControlFailed: break;
  }
  return RecordStatus::Crashed;
}

}  // namespace

Build Racer::build(const Trace& trace) const {
  try {
    return {trace, measurer_.build(replay(task_.workload, trace))};
  } catch (const Halt&) {
    throw;
  } catch (const Error& error) {
    return {trace, std::nullopt, error.what()};
  }
}

const Build& Racer::rebuild(const TimedSchedule& schedule) {
  if (!kept_.contains(schedule.hash)) {
    Build built = build(schedule.trace);
    if (!built.program) {
      fail("the schedule {} of {} ran before, but does not build here: {}", schedule.hash,
           task_.name, built.error);
    }
    kept_[schedule.hash] = std::move(built);
  }
  return kept_.at(schedule.hash);
}

Outcome Racer::run_first(const Build& first) {
  Outcome outcome = outcome_of(first, measure(first, nullptr, Effort::Search));
  Record& record = outcome.record;
  record.baseline = record.hash;
  record.baseline_ratio = record.is_ok() ? 1 : 0;
  record.confirmed = record.is_ok();
  kept_[record.hash] = first;
  return outcome;
}

Outcome Racer::race(const Build& candidate, Control against, Effort effort) {
  std::map<std::string, Record> failed_once;  // by hash
  for (int machine_failures = 0;;) {
    const TimedSchedule control = against == Control::Best ? records_.best() : records_.baseline();
    Measurement measured = measure(candidate, &rebuild(control), effort);
    if (measured.status == Status::Ok) {
      Outcome outcome = outcome_of(candidate, measured);
      Record& record = outcome.record;
      record.control = control.hash;
      record.control_ratio = measured.ratio;
      record.baseline_ratio = measured.ratio * control.ratio;
      record.confirmed = effort == Effort::Confirm && control.hash == record.baseline;
      outcome.waiting = options_.target.is_gpu() ? 0 : measured.waiting;
      outcome.baseline_seconds = measured.control_seconds / control.ratio;
      for (const auto& [hash, failure] : failed_once) outcome.earlier_failures.push_back(failure);
      return outcome;
    }

    const bool control_failed = measured.status == Status::ControlFailed;
    if (control_failed) measured.status = measured.control_status;
    Outcome outcome = outcome_of(control_failed ? rebuild(control) : candidate, measured);
    Record& failure = outcome.record;
    // No state of the machine explains a wrong result or a failed build. Any other failure is held
    // against a schedule only if it happens twice, while the baseline still runs.
    const bool is_certain =
        !candidate.program || (failure.status == RecordStatus::Wrong && !failure.is_baseline());
    if (!is_certain) {
      if (failure.is_baseline() || !baseline_runs()) {
        if (++machine_failures < 2) continue;
        fail("the baseline schedule of {} ({}) no longer runs: {}", task_.name, failure.key,
             failure.detail);
      }
      if (failed_once.try_emplace(failure.hash, failure).second) continue;
      outcome.earlier_failures = {failed_once.extract(failure.hash).mapped()};
      failure.detail += ", again";
    }
    if (!control_failed) return outcome;
    records_.add(outcome);
  }
}

std::optional<double> Racer::race_baseline_against_itself() {
  const Build& baseline = rebuild(records_.baseline());
  const Measurement measured = measure(baseline, &baseline, Effort::Confirm);
  return measured.status == Status::Ok ? std::optional(measured.ratio) : std::nullopt;
}

double Racer::race_seconds(Effort effort) const {
  const auto found = race_seconds_.find(effort);
  return found == race_seconds_.end() ? 0 : found->second;
}

bool Racer::baseline_runs() {
  return measure(rebuild(records_.baseline()), nullptr, Effort::Search).status == Status::Ok;
}

Measurement Racer::measure(const Build& candidate, const Build* control, Effort effort) {
  if (!candidate.program) return {Status::Failed, candidate.error};

  const auto start = std::chrono::steady_clock::now();
  Measurement measured;
  threads_.meanwhile([&] {
    measured = measurer_.measure(task_, *candidate.program,
                                 control != nullptr ? &*control->program : nullptr, effort);
  });
  if (measured.status != Status::Ok) return measured;
  if (!is_time(measured.seconds) || (control != nullptr && !is_time(measured.ratio))) {
    return {Status::Failed, "the runner gave no usable time"};
  }
  // A run without a control is no guide: it is usually the first, and pays for the reference too.
  if (control != nullptr) {
    race_seconds_[effort] =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return measured;
}

Outcome Racer::outcome_of(const Build& build, const Measurement& measured) const {
  Record record = make_record(task_.workload.key(), options_.target, build.trace);
  record.status = record_status(measured.status);
  record.detail = measured.detail;
  record.seconds = measured.seconds;
  record.runs = measured.runs;
  record.device = options_.device;
  record.sizes = task_.sizes;
  record.baseline = records_.baseline().hash;
  record.predicted_ratio = build.predicted_ratio;
  record.machine = measured.machine;
  record.version = HONE_VERSION;
  return {std::move(record), build.trace};
}

void despite_lost_runners(const std::function<void()>& races) {
  constexpr int most_losses = 3;
  for (int losses = 0;; ++losses) {
    try {
      races();
      return;
    } catch (const ConnectionError&) {
      if (losses == most_losses) throw;
    }
  }
}

void unless_runner_is_lost(const std::function<void()>& races) {
  try {
    races();
  } catch (const ConnectionError&) {  // NOLINT(bugprone-empty-catch): the pool has told the user
  }
}

}  // namespace hone
