#include "confirmation.h"

#include <algorithm>
#include <set>

namespace hone {

bool looks_faster(const Record& record) {
  constexpr double worth_confirming = 0.99;
  return record.is_ok() && !record.confirmed && record.control_ratio < worth_confirming;
}

Record Confirmation::confirm(const Build& build) {
  return records_.add(racer_.race(build, Control::Baseline, Effort::Confirm));
}

Record Confirmation::confirm_lead(const Build& candidate) {
  // Among near equals most leads are luck, and a second short race is the cheapest way to tell.
  for (const Effort effort : {Effort::Search, Effort::Confirm}) {
    Record record = records_.add(racer_.race(candidate, Control::Best, effort));
    if (!looks_faster(record)) return record;
  }
  const TimedSchedule beaten = records_.best();
  Record record = confirm(candidate);
  // If the schedule that it beat still has the better ratio to the baseline, that may be a lucky
  // one.
  if (record.is_ok() && records_.best().hash == beaten.hash) retime(beaten);
  return record;
}

void Confirmation::find_doubtful(std::span<const Record> earlier) {
  const auto note = [&](std::vector<TimedSchedule>& list, const RankedSchedule& ranked) {
    if (const auto schedule = replayable(task_.workload, ranked)) list.push_back(*schedule);
  };
  const std::string& baseline = records_.baseline().hash;
  std::set<std::string> baselines{baseline};
  for (const RankedSchedule& ranked : rank_schedules(earlier, target_)) {
    if (ranked.confirmed && baselines.insert(ranked.baseline).second)
      note(best_of_other_baselines_, ranked);
  }

  std::vector<Record> without_failures;
  std::ranges::remove_copy_if(earlier, std::back_inserter(without_failures), crashed_or_timed_out);
  for (const RankedSchedule& ranked : rank_schedules(without_failures, target_)) {
    if (ranked.baseline == baseline && ranked.ratio < records_.best().ratio &&
        records_.is_barred(ranked.hash))
      note(barred_but_faster_, ranked);
  }
}

void Confirmation::retime_earlier_best() {
  for (; !barred_but_faster_.empty(); barred_but_faster_.pop_back())
    retry_barred(barred_but_faster_.back());
  for (; !best_of_other_baselines_.empty(); best_of_other_baselines_.pop_back()) {
    const TimedSchedule& other = best_of_other_baselines_.back();
    if (other.hash != records_.baseline().hash) retime(other);
  }
  retime_top_of_ranking();
}

/// Races it until it fails, or its successes have pushed its failures out of the runs that count.
void Confirmation::retry_barred(const TimedSchedule& barred) {
  const Build build = racer_.build(barred.trace);
  for (int run = 0; run < deciding_runs; ++run) {
    if (!confirm(build).is_ok() || records_.try_to_unbar(barred.hash)) return;
  }
}

void Confirmation::retime_top_of_ranking() {
  std::set<std::string> retimed{records_.baseline().hash};
  const auto retime_once = [&](const TimedSchedule& schedule) {
    const bool is_new = retimed.insert(schedule.hash).second && !records_.is_barred(schedule.hash);
    if (is_new) retime(schedule);
    return is_new;
  };
  const TimedSchedule first = records_.best();
  const std::vector<RankedSchedule> ranking = rank_schedules(records_.confirmed(), target_);
  const RankedSchedule& second = ranking[std::min<size_t>(1, ranking.size() - 1)];
  // Noisy days may have pushed the truly best down the ranking.
  const Record fastest_ever = std::ranges::min(records_.confirmed(), {}, &Record::baseline_ratio);

  retime_once(first);
  // If that cost it its place, two more races can outvote one that was disturbed.
  for (int retry = 0; retry < 2; ++retry) {
    if (records_.best().hash != first.hash && !records_.is_barred(first.hash)) retime(first);
  }
  retime_once({parse_trace(second.trace), second.hash});
  retime_once({parse_trace(fastest_ever.trace), fastest_ever.hash});
  // An upgrade may change all ratios, so no schedule may end up the best on old ones alone.
  for (TimedSchedule best = records_.best(); retime_once(best);) best = records_.best();
}

std::vector<TimedSchedule> Confirmation::finalists() const {
  constexpr size_t most = 3;
  constexpr double margin = 1.03;
  const double limit = std::min(1.0, records_.best().ratio * margin);
  std::vector<TimedSchedule> close;
  for (const TimedSchedule& schedule : records_.fastest()) {
    if (schedule.ratio < limit && close.size() < most) close.push_back(schedule);
  }
  return close;
}

}  // namespace hone
