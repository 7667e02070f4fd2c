#include "task_records.h"

#include <algorithm>
#include <utility>

#include "hone/core/fail.h"
#include "hone/cost_model/guarded.h"
#include "hone/lower/lower.h"

namespace hone {
namespace {

constexpr size_t fastest_kept = 12;

void erase_schedule(auto& list, const std::string& hash) {
  std::erase_if(list, [&](const auto& entry) { return entry.hash == hash; });
}

}  // namespace

std::optional<TimedSchedule> replayable(const Workload& workload, const RankedSchedule& stored) {
  try {
    Trace trace = parse_trace(stored.trace);
    static_cast<void>(lower(replay(workload, trace)));
    return TimedSchedule{std::move(trace), stored.hash, stored.ratio};
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<TimedSchedule> TaskRecords::resume(std::span<const Record> records, size_t limit) {
  all_.assign(records.begin(), records.end());
  barred_ = barred_schedules(records, options_.target);
  std::vector<RankedSchedule> ranking = rank_schedules(records, options_.target);
  for (const RankedSchedule& ranked : ranking) {
    if (ranked.hash != ranked.baseline) continue;
    if (const auto baseline = replayable(task_.workload, ranked)) {
      baseline_ = *baseline;
      figures_.seconds = ranked.seconds;
      break;
    }
  }
  if (!has_baseline()) return {};
  std::erase_if(ranking, [&](const RankedSchedule& one) { return one.baseline != baseline_.hash; });

  // The fastest, then an even spread of the rest, since a cost model must also see what is slow.
  const size_t stride = ranking.size() / std::max<size_t>(1, limit) + 1;
  std::vector<TimedSchedule> sample;
  for (size_t i = 0; i < ranking.size(); ++i) {
    if (!ranking[i].confirmed && i >= fastest_kept && i % stride != 0) continue;
    const std::optional<TimedSchedule> schedule = replayable(task_.workload, ranking[i]);
    if (!schedule) continue;
    sample.push_back(*schedule);
    if (ranking[i].confirmed) count_confirmed(schedule->hash);
  }
  fastest_ = sample;
  update_best();
  return sample;
}

Record TaskRecords::add(const Outcome& outcome) {
  const Record& record = outcome.record;
  if (!has_baseline()) {
    baseline_ = {outcome.trace, record.hash};
    figures_.seconds = record.seconds;
  }
  if (record.is_ok()) {
    add_success(outcome);
    // A busy machine explains a time-out or a kill that did not recur, but never a crash.
    for (const Record& failure : outcome.earlier_failures) {
      if (failure.status == RecordStatus::Crashed) add_failure(failure, /*failed_twice=*/false);
    }
  } else {
    for (const Record& failure : outcome.earlier_failures) write(failure);
    add_failure(record, crashed_or_timed_out(record) &&
                            std::ranges::any_of(outcome.earlier_failures, crashed_or_timed_out));
  }
  return record;
}

bool TaskRecords::try_to_unbar(const std::string& hash) {
  if (barred_schedules(all_, options_.target).contains(hash)) return false;
  barred_.erase(hash);
  count_confirmed(hash);
  update_best();
  return true;
}

void TaskRecords::add_success(const Outcome& outcome) {
  const Record& record = outcome.record;
  // The machine's speed drifts, so the time on display is a moving average.
  if (is_time(outcome.baseline_seconds))
    figures_.seconds += (outcome.baseline_seconds * best().ratio - figures_.seconds) / 4;
  write(record);
  if (is_barred(record.hash)) return;
  // A schedule goes by its latest estimate until it has a confirmed ratio.
  if (std::ranges::count(confirmed_, record.hash, &Record::hash) == 0) {
    erase_schedule(fastest_, record.hash);
    fastest_.push_back({outcome.trace, record.hash, record.baseline_ratio});
  }
  if (record.confirmed) confirmed_.push_back(record);
  update_best();
}

void TaskRecords::add_failure(const Record& failure, bool failed_twice) {
  write(failure);
  ++(failure.status == RecordStatus::Wrong ? figures_.wrong : figures_.failed);
  if (failure.status == RecordStatus::Wrong) {
    options_.on_notice(fmt::format(
        "schedule {} of {} gave a WRONG RESULT and will never be used; this is a bug in Hone, and "
        "its record has the trace: {}",
        failure.hash, task_.name, failure.detail));
  }
  // `barred_schedules` goes by dates, and would miss two failures in a row if another machine's
  // clock had dated earlier successes after them.
  const bool bars = failed_twice || barred_schedules(all_, options_.target).contains(failure.hash);
  if (!bars || failure.is_baseline()) return;
  barred_.insert(failure.hash);
  erase_schedule(fastest_, failure.hash);
  erase_schedule(confirmed_, failure.hash);
  update_best();
}

void TaskRecords::write(const Record& record) {
  try {
    writer_.append({record.key, task_.name, task_.workload.text()}, {&record, 1});
  } catch (const Error& error) {
    throw Halt(error.what());
  }
  all_.push_back(record);
}

void TaskRecords::count_confirmed(const std::string& hash) {
  std::ranges::copy_if(all_, std::back_inserter(confirmed_), [&](const Record& record) {
    return record.hash == hash && record.is_ok() && record.is_confirmed() &&
           record.baseline == baseline_.hash && record.is_for(options_.target);
  });
}

void TaskRecords::update_best() {
  const std::vector<RankedSchedule> ranking = rank_schedules(confirmed_, options_.target);
  const RankedSchedule& first = ranking.front();
  for (const RankedSchedule& ranked : ranking) {
    const auto kept = std::ranges::find(fastest_, ranked.hash, &TimedSchedule::hash);
    if (kept != fastest_.end()) {
      kept->ratio = ranked.ratio;
    } else if (&ranked == &first) {
      fastest_.push_back({parse_trace(first.trace), first.hash, first.ratio});
    }
  }
  std::ranges::sort(fastest_, {}, [&](const TimedSchedule& schedule) {
    return std::pair(schedule.hash != first.hash, schedule.ratio);
  });
  fastest_.resize(std::min(fastest_.size(), fastest_kept));
  figures_.seconds *= figures_.gain * first.ratio;
  figures_.gain = 1 / first.ratio;
  figures_.schedule = first.hash;
}

}  // namespace hone
