#include "confirmation.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace hone {
namespace {

constexpr double worth_confirming = 0.99;
/// Threads wait this share of the time on a quiet machine too, as when they wake.
constexpr double usual_waiting = 0.08;

bool was_disturbed(const Outcome& outcome) { return outcome.waiting > usual_waiting; }

/// The logarithm of the candidate's lead, if it was only the control that waited for a core.
double least_lead(const Outcome& outcome) {
  const double share_run = std::clamp(1 + usual_waiting - outcome.waiting, 0.1, 1.0);
  return std::log(share_run / outcome.record.control_ratio);
}

}  // namespace

bool looks_faster(const Record& record) {
  return record.is_ok() && !record.confirmed && record.control_ratio < worth_confirming;
}

void Confirmation::measure_noise() {
  for (int count = noise_.races() == 0 ? 4 : 1; count > 0; --count) {
    if (const std::optional<double> ratio = racer_.race_baseline_against_itself())
      noise_.add(*ratio);
  }
}

Record Confirmation::confirm(const Build& build, double known) {
  constexpr double surprising_change = 0.02;
  Outcome outcome = racer_.race(build, Control::Baseline, Effort::Confirm);
  Record& record = outcome.record;
  const double change = record.is_ok() ? std::abs(std::log(record.control_ratio / known)) : 0;
  if (change > surprising_change) {
    measure_noise();
    if (was_disturbed(outcome) || (noise_.is_high() && change < noise_.lucky_lead(1)))
      record.confirmed = false;
  }
  return records_.add(outcome);
}

bool Confirmation::stays_ahead(const Build& candidate, Record& last) {
  constexpr int most_races = 4;
  double leads = 0;
  for (int races = 1;; ++races) {
    Outcome outcome = racer_.race(candidate, Control::Best, Effort::Confirm);
    outcome.record.confirmed = false;
    last = records_.add(outcome);
    if (!looks_faster(last)) return false;
    measure_noise();
    leads += least_lead(outcome);
    if (leads / races > noise_.lucky_lead(races)) return true;
    if (races == most_races || leads / races < noise_.lucky_lead(most_races)) {
      if (was_disturbed(outcome) || noise_.is_high()) ++doubted_leads_;
      return false;
    }
  }
}

Record Confirmation::confirm_lead(const Build& candidate) {
  // Among near equals most leads are luck, and a second short race is the cheapest way to tell.
  Record record = records_.add(racer_.race(candidate, Control::Best, Effort::Search));
  if (!looks_faster(record) || !stays_ahead(candidate, record)) return record;

  const TimedSchedule beaten = records_.best();
  Outcome outcome = racer_.race(candidate, Control::Baseline, Effort::Confirm);
  if (outcome.record.is_ok() && least_lead(outcome) <= noise_.deviation())
    outcome.record.confirmed = false;
  record = records_.add(outcome);
  // If the schedule that it beat still has the better ratio to the baseline, that may be a lucky
  // one.
  if (record.confirmed && records_.best().hash == beaten.hash) retime(beaten);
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

  // An earlier run may have been too disturbed to confirm it.
  constexpr double promising = 0.95;
  const TimedSchedule lead = std::ranges::min(records_.fastest(), {}, &TimedSchedule::ratio);
  if (lead.ratio < promising * records_.best().ratio) confirm_lead(racer_.rebuild(lead));
}

/// Races it until it fails, or its successes have pushed its failures out of the runs that count.
void Confirmation::retry_barred(const TimedSchedule& barred) {
  const Build build = racer_.build(barred.trace);
  for (int run = 0; run < deciding_runs; ++run) {
    if (!confirm(build, barred.ratio).is_ok() || records_.try_to_unbar(barred.hash)) return;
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
  retime_once({parse_trace(second.trace), second.hash, second.ratio});
  const auto ranked = std::ranges::find(ranking, fastest_ever.hash, &RankedSchedule::hash);
  retime_once({parse_trace(fastest_ever.trace), fastest_ever.hash,
               ranked != ranking.end() ? ranked->ratio : 1});
  // An upgrade may change all ratios, so no schedule may end up the best on old ones alone.
  for (TimedSchedule best = records_.best(); retime_once(best);) best = records_.best();
}

std::vector<TimedSchedule> Confirmation::finalists() const {
  constexpr size_t most = 3;
  constexpr double margin = 1.03;
  const double limit = std::min(1.0, records_.best().ratio * margin);
  std::vector<TimedSchedule> close;
  for (const TimedSchedule& schedule : records_.fastest()) {
    // One more race must not promote what was never shown to be more than luck.
    const bool is_confirmed =
        std::ranges::count(records_.confirmed(), schedule.hash, &Record::hash) > 0;
    if (is_confirmed && schedule.ratio < limit && close.size() < most) close.push_back(schedule);
  }
  return close;
}

}  // namespace hone
