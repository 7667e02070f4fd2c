#include "contest.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "hone/core/fail.h"
#include "hone/cost_model/guarded.h"
#include "hone/schedule/lower.h"
#include "unlocked.h"

namespace hone {
namespace {

using Status = Measurement::Status;

/// A lead of less than this is not worth the time to confirm.
constexpr double apparent_win = 0.99;
constexpr size_t most_standings = 12;
constexpr size_t most_finalists = 3;
constexpr double finalist_margin = 1.03;

bool ran(const Record& record) { return record.status == RecordStatus::Ok; }

RecordStatus record_status(Status status) {
  switch (status) {
    case Status::Ok: return RecordStatus::Ok;
    case Status::Wrong: return RecordStatus::Wrong;
    case Status::TimedOut: return RecordStatus::TimedOut;
    case Status::Failed: return RecordStatus::DidNotBuild;
    case Status::Crashed:
    case Status::RivalFailed: break;
  }
  return RecordStatus::Crashed;
}

/// A stored schedule, unless this version of Hone cannot replay it.
std::optional<Contest::Standing> revive(const Workload& workload, const Leader& leader) {
  try {
    Trace trace = parse_trace(leader.trace);
    static_cast<void>(lower(replay(workload, trace)));
    return Contest::Standing{std::move(trace), leader.hash, leader.ratio};
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<Leader> leaders_but_for_failures(std::span<const Record> records,
                                             const Target& target) {
  std::vector<Record> others;
  std::ranges::remove_copy_if(records, std::back_inserter(others), crashed_or_timed_out);
  return rank_leaders(others, target);
}

}  // namespace

Contest::Contest(const TuningTask& task, const TuningSetup& options, Measurer& measurer,
                 DatabaseWriter& writer, std::mutex& ledger, TaskFigures& figures)
    : task_(task),
      options_(options),
      measurer_(measurer),
      writer_(writer),
      ledger_(ledger),
      figures_(figures) {}

std::vector<Contest::Standing> Contest::resume(std::span<const Record> records, size_t limit) {
  history_.assign(records.begin(), records.end());
  barred_ = barred_schedules(records, options_.target);
  std::vector<Leader> leaders = rank_leaders(records, options_.target);
  for (const Leader& leader : leaders) {
    const auto anchor =
        leader.hash == leader.anchor ? revive(task_.workload, leader) : std::nullopt;
    if (!anchor) continue;
    anchor_ = *anchor;
    figures_.seconds = leader.seconds;
    break;
  }
  std::set<std::string> anchors{anchor_.hash};
  for (const Leader& leader : leaders) {
    if (!leader.confirmed || !anchors.insert(leader.anchor).second) continue;
    if (const auto stranger = revive(task_.workload, leader)) strangers_.push_back(*stranger);
  }
  std::erase_if(leaders, [&](const Leader& leader) { return leader.anchor != anchor_.hash; });
  if (leaders.empty()) return {};

  // The leaders, then an even spread of the rest: a model must also see what is slow.
  const size_t stride = leaders.size() / std::max<size_t>(1, limit) + 1;
  std::vector<Standing> lessons;
  for (size_t i = 0; i < leaders.size(); ++i) {
    if (!leaders[i].confirmed && i >= most_standings && i % stride != 0) continue;
    const std::optional<Standing> standing = revive(task_.workload, leaders[i]);
    if (!standing) continue;
    lessons.push_back(*standing);
    if (leaders[i].confirmed) admit(standing->hash);
  }
  standings_ = lessons;
  crown();

  for (const Leader& leader : leaders_but_for_failures(records, options_.target)) {
    const bool would_lead =
        leader.anchor == anchor_.hash && leader.ratio < standings_.front().ratio;
    if (!would_lead || !barred_.contains(leader.hash)) continue;
    if (const auto appellant = revive(task_.workload, leader)) appellants_.push_back(*appellant);
  }
  return lessons;
}

Entrant Contest::build(const Trace& trace) const {
  try {
    return {trace, measurer_.build(replay(task_.workload, trace))};
  } catch (const Halt&) {
    throw;
  } catch (const Error& error) {
    return {trace, std::nullopt, error.what()};
  }
}

void Contest::enter_default(const Entrant& entrant) {
  Record record;
  if (anchor_.hash.empty()) {
    const Measurement measured = measure(entrant, nullptr, Effort::Search);
    anchor_ = {entrant.trace, entrant.trace.hash()};
    built_[anchor_.hash] = entrant;
    record = describe(entrant, measured);
    record.confirmed = ran(record);
    record.anchor_ratio = ran(record) ? 1 : 0;
    figures_.seconds = record.seconds;
    if (ran(record)) return keep_success(record, entrant.trace);
    keep_failure(record);
  } else {
    record = challenge(entrant);
  }
  if (!ran(record)) {
    fail("the default schedule of {} ({}) is unusable, with status {}: {}", task_.name, record.key,
         record.status, record.detail);
  }
}

void Contest::race_leaders() {
  for (; !appellants_.empty(); appellants_.pop_back()) hear_appeal(appellants_.back());
  for (; !strangers_.empty(); strangers_.pop_back()) {
    if (strangers_.back().hash != anchor_.hash) run_final(strangers_.back());
  }
  std::set<std::string> raced{anchor_.hash};
  const auto race_once = [&](const std::string& hash, const std::string& trace) {
    const bool is_new = raced.insert(hash).second && !barred_.contains(hash);
    if (is_new) run_final({parse_trace(trace), hash});
    return is_new;
  };
  const auto leader = [&](size_t place) {
    const std::vector<Leader> leaders = rank_leaders(confirmed_, options_.target);
    return leaders[std::min(place, leaders.size() - 1)];
  };
  const Leader holder = leader(0);
  const Leader runner_up = leader(1);
  // Noise may have pushed the truly best down the order.
  const Record fastest_ever = std::ranges::min(confirmed_, {}, &Record::anchor_ratio);
  race_once(holder.hash, holder.trace);
  // Before it is deposed, two more races may outvote a bad one.
  for (int retry = 0; retry < 2 && leader(0).hash != holder.hash && !barred_.contains(holder.hash);
       ++retry) {
    run_final({parse_trace(holder.trace), holder.hash});
  }
  race_once(runner_up.hash, runner_up.trace);
  race_once(fastest_ever.hash, fastest_ever.trace);
  // An upgrade may change all ratios, so none that is old may take the lead.
  for (Leader first = leader(0); race_once(first.hash, first.trace);) first = leader(0);
}

void Contest::hear_appeal(const Standing& appellant) {
  const Entrant entrant = build(appellant.trace);
  for (int run = 0; run < deciding_runs && ran(confirm(entrant)); ++run) {
    if (barred_schedules(history_, options_.target).contains(appellant.hash)) continue;
    barred_.erase(appellant.hash);
    admit(appellant.hash);
    return crown();
  }
}

std::optional<double> Contest::enter(const Entrant& entrant) {
  const Record record = challenge(entrant, /*is_trial=*/true);
  return ran(record) ? std::optional(record.anchor_ratio) : std::nullopt;
}

void Contest::enter_library(const Entrant& entrant) {
  // That is a fault of this machine's set-up, and no record should hold it against the schedule.
  if (!entrant.program) throw Error(entrant.build_error);
  const Record record = challenge(entrant);
  if (ran(record)) return;
  options_.on_notice(fmt::format("the backend {} will not be used for {}: {}",
                                 entrant.trace.backend().value_or(""), task_.name, record.detail));
}

void Contest::enter_guest(const Leader& guest) {
  if (const auto standing = revive(task_.workload, guest)) confirm(build(standing->trace));
}

Record Contest::challenge(const Entrant& entrant, bool is_trial) {
  Record record;
  // Among near equals most leads are luck, and a second short race is the cheapest way to tell.
  for (const Effort effort : {Effort::Search, Effort::Search, Effort::Confirm}) {
    record = race(entrant, /*against_anchor=*/false, effort);
    // It counts from its first record, since the later races may be cut short.
    if (std::exchange(is_trial, false)) ++figures_.trials;
    if (!ran(record) || record.confirmed || record.rival_ratio >= apparent_win) return record;
  }
  const Standing holder = standings_.front();
  record = confirm(entrant);
  // It won face to face but not against the anchor, so the holder's ratio may be a lucky one.
  if (ran(record) && standings_.front().hash == holder.hash) run_final(holder);
  return record;
}

Record Contest::confirm(const Entrant& entrant) {
  return race(entrant, /*against_anchor=*/true, Effort::Confirm);
}

std::vector<Contest::Standing> Contest::finalists() const {
  const double limit = std::min(1.0, standings_.front().ratio * finalist_margin);
  std::vector<Standing> close;
  for (const Standing& standing : standings_) {
    if (standing.ratio < limit && close.size() < most_finalists) close.push_back(standing);
  }
  return close;
}

void Contest::run_final(const Standing& finalist) { confirm(built(finalist)); }

double Contest::race_seconds(Effort effort) const {
  const auto found = race_seconds_.find(effort);
  return found == race_seconds_.end() ? 0 : found->second;
}

Record Contest::race(const Entrant& entrant, bool against_anchor, Effort effort) {
  std::map<std::string, Record> suspicions;
  for (int anchor_failures = 0;;) {
    const Standing rival = against_anchor ? anchor_ : standings_.front();
    Measurement measured = measure(entrant, &built(rival), effort);
    if (measured.status == Status::Ok) {
      Record record = describe(entrant, measured);
      record.rival = rival.hash;
      record.rival_ratio = measured.ratio;
      record.anchor_ratio = measured.ratio * rival.ratio;
      record.confirmed = effort == Effort::Confirm && rival.hash == anchor_.hash;
      // Times drift, so the latest count most.
      const double champion = measured.rival_seconds * standings_.front().ratio / rival.ratio;
      if (is_time(champion)) figures_.seconds += (champion - figures_.seconds) / 4;
      keep_success(record, entrant.trace);
      // A busy machine explains a time-out or a kill, but not a crash, which therefore counts.
      for (const auto& [hash, failure] : suspicions) {
        if (failure.status == RecordStatus::Crashed) keep_failure(failure);
      }
      return record;
    }

    const bool rival_failed = measured.status == Status::RivalFailed;
    if (rival_failed) measured.status = measured.rival_status;
    Record failure = describe(rival_failed ? built(rival) : entrant, measured);
    if (!entrant.program || (failure.status == RecordStatus::Wrong && !failure.is_anchor())) {
      keep_failure(failure);
    } else if (failure.is_anchor() || !anchor_runs()) {
      if (++anchor_failures < 2) continue;
      fail("the anchor schedule of {} ({}) no longer runs: {}", task_.name, failure.key,
           failure.detail);
    } else if (const auto first = suspicions.extract(failure.hash)) {
      write(first.mapped());
      failure.detail += ", again";
      keep_failure(failure, crashed_or_timed_out(first.mapped()) && crashed_or_timed_out(failure));
    } else {
      suspicions[failure.hash] = failure;
      continue;
    }
    if (!rival_failed) return failure;
  }
}

bool Contest::anchor_runs() {
  return measure(built(anchor_), nullptr, Effort::Search).status == Status::Ok;
}

Measurement Contest::measure(const Entrant& entrant, const Entrant* rival, Effort effort) {
  if (!entrant.program) return {Status::Failed, entrant.build_error};

  const auto start = std::chrono::steady_clock::now();
  Measurement measured;
  {
    const Unlocked others_may_race(ledger_);
    measured = measurer_.measure(task_, *entrant.program,
                                 rival != nullptr ? &*rival->program : nullptr, effort);
  }
  if (measured.status != Status::Ok) return measured;
  if (!is_time(measured.seconds) || (rival != nullptr && !is_time(measured.ratio))) {
    return {Status::Failed, "the runner gave no usable time"};
  }
  // A run alone is the first, which also pays for the reference.
  if (rival != nullptr) {
    race_seconds_[effort] =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return measured;
}

Record Contest::describe(const Entrant& entrant, const Measurement& measured) const {
  Record record = make_record(task_.workload.key(), options_.target, entrant.trace);
  record.status = record_status(measured.status);
  record.detail = measured.detail;
  record.seconds = measured.seconds;
  record.runs = measured.runs;
  record.device = options_.device;
  record.sizes = typical_sizes(task_);
  record.anchor = anchor_.hash;
  record.predicted_ratio = entrant.predicted_ratio;
  record.machine = measured.machine;
  record.version = HONE_VERSION;
  return record;
}

void Contest::write(const Record& record) {
  try {
    writer_.append({record.key, task_.name, task_.workload.text()}, {&record, 1});
  } catch (const Error& error) {
    throw Halt(error.what());
  }
  history_.push_back(record);
}

void Contest::keep_success(const Record& record, const Trace& trace) {
  write(record);
  if (barred_.contains(record.hash)) return;
  if (std::ranges::count(confirmed_, record.hash, &Record::hash) == 0) {
    std::erase_if(standings_, [&](const Standing& other) { return other.hash == record.hash; });
    standings_.push_back({trace, record.hash, record.anchor_ratio});
  }
  if (record.confirmed) confirmed_.push_back(record);
  crown();
}

void Contest::keep_failure(const Record& record, bool is_repeat) {
  write(record);
  ++(record.status == RecordStatus::Wrong ? figures_.wrong : figures_.failed);
  if (record.status == RecordStatus::Wrong) {
    options_.on_notice(fmt::format(
        "schedule {} of {} gave a WRONG RESULT and will never be used; this is a bug in Hone, and "
        "its record has the trace: {}",
        record.hash, task_.name, record.detail));
  }
  // A repeat needs no count of records, which another machine's clock may have put out of order.
  const bool bars = is_repeat || barred_schedules(history_, options_.target).contains(record.hash);
  if (!bars || record.is_anchor()) return;
  barred_.insert(record.hash);
  std::erase_if(standings_, [&](const Standing& other) { return other.hash == record.hash; });
  std::erase_if(confirmed_, [&](const Record& other) { return other.hash == record.hash; });
  crown();
}

void Contest::admit(const std::string& hash) {
  std::ranges::copy_if(history_, std::back_inserter(confirmed_), [&](const Record& record) {
    return record.hash == hash && ran(record) && record.is_confirmed() &&
           record.anchor == anchor_.hash && record.is_for(options_.target);
  });
}

void Contest::crown() {
  const std::vector<Leader> leaders = rank_leaders(confirmed_, options_.target);
  for (const Leader& leader : leaders) {
    const auto standing = std::ranges::find(standings_, leader.hash, &Standing::hash);
    if (standing != standings_.end()) {
      standing->ratio = leader.ratio;
    } else if (&leader == &leaders.front()) {
      standings_.push_back({parse_trace(leader.trace), leader.hash, leader.ratio});
    }
  }
  const Leader& champion = leaders.front();
  std::ranges::sort(standings_, {}, [&](const Standing& standing) {
    return std::pair(standing.hash != champion.hash, standing.ratio);
  });
  standings_.resize(std::min(standings_.size(), most_standings));
  figures_.seconds *= figures_.gain * champion.ratio;
  figures_.gain = 1 / champion.ratio;
  figures_.schedule = champion.hash;
}

const Entrant& Contest::built(const Standing& standing) {
  if (!built_.contains(standing.hash)) {
    Entrant entrant = build(standing.trace);
    if (!entrant.program) {
      fail("the schedule {} of {} ran before, but does not build here: {}", standing.hash,
           task_.name, entrant.build_error);
    }
    built_[standing.hash] = std::move(entrant);
  }
  return built_.at(standing.hash);
}

}  // namespace hone
