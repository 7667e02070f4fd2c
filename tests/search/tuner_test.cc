#include "hone/search/tuner.h"

#include <gmock/gmock.h>

#include <cmath>
#include <latch>
#include <mutex>
#include <numeric>
#include <set>

#include "hone/database/devices.h"
#include "hone/database/ranking.h"
#include "support/error_of.h"
#include "support/file_size_limit.h"
#include "support/scratch_folder.h"
#include "workloads.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Status = Measurement::Status;

/// Splits each of three loops by a factor from 1 to `options`, and by 1 by default.
Space tiles_up_to(int64_t options) {
  return [options](Schedule& schedule, const SpaceContext& /*context*/) {
    std::vector<int64_t> factors(options);
    std::iota(factors.begin(), factors.end(), 1);
    for (const char* loop : {"i0", "i1", "k0"}) {
      schedule.apply(Split{{"t0", loop}, schedule.sample_category(loop, factors, 1)});
    }
  };
}

/// A bowl, least at (3, 9, 6).
double cost_of(const Decisions& tiles) {
  const auto away = [&](const char* loop, double best) {
    return std::abs(static_cast<double>(tiles.at(loop)) - best);
  };
  return 1 + 0.1 * (away("i0", 3) + away("i1", 9) + away("k0", 6));
}

/// A machine whose speed drifts by a factor of three from one measurement to the next.
class FakeMeasurer : public Measurer {
 public:
  [[nodiscard]] int concurrency() const override { return threads; }
  [[nodiscard]] RunnerProgram build(const Schedule& schedule) const override {
    if (!builds(schedule.trace().decisions())) fail("no code for it");
    return {to_json(schedule.trace())};
  }

  Measurement measure(const TuningTask& task, const RunnerProgram& candidate,
                      const RunnerProgram* control, Effort effort) override {
    before_measuring(task);
    const std::scoped_lock lock(mutex_);
    const Decisions tiles = parse_trace(candidate.library).decisions();
    const double unit = task.workload.flops(task.sizes) * 1e-10 * (1 + 2 * random_.unit());
    Measurement result{.status = status(tiles), .seconds = unit * cost(tiles, effort), .runs = 5};
    if (control != nullptr) {
      const Decisions control_tiles = parse_trace(control->library).decisions();
      if (const Status how = status(control_tiles); how != Status::Ok)
        return control_failure(how, "as scripted");
      result.control_seconds = unit * cost(control_tiles, Effort::Confirm);
      result.ratio = result.seconds / result.control_seconds;
      if (noise > 0) result.ratio *= std::exp(noise * (random_.unit() + random_.unit() - 1));
      result.waiting = waiting;
    }
    const bool rematch = !searched.empty() && searched.back() == tiles && result.ratio < 1;
    if (effort == Effort::Search && !rematch) searched.push_back(tiles);
    return result.status == Status::Ok ? result : Measurement{result.status, "scripted"};
  }

  std::function<bool(const Decisions&)> builds = [](const Decisions&) { return true; };
  std::function<Status(const Decisions&)> status = [](const Decisions&) { return Status::Ok; };
  std::function<double(const Decisions&, Effort)> cost = [](const Decisions& tiles, Effort) {
    return cost_of(tiles);
  };
  std::function<void(const TuningTask&)> before_measuring = [](const TuningTask&) {};
  int threads = 1;
  /// The most by which the logarithm of a ratio is off.
  double noise = 0;
  double waiting = 0;
  std::vector<Decisions> searched;

 private:
  std::mutex mutex_;
  Random random_{1};
};

Decisions tiles(int64_t i0, int64_t i1, int64_t k0) { return {{"i0", i0}, {"i1", i1}, {"k0", k0}}; }

class Tuner : public testing::Test {
 protected:
  Tuner() {
    options.target.name = "fake";
    options.space = tiles_up_to(3);
    options.on_notice = [this](const std::string& notice) { notices.push_back(notice); };
  }

  TuningSummary tune(std::optional<int64_t> trials = std::nullopt) {
    options.trials = trials;
    DatabaseWriter writer(folder.path());
    return tune_tasks(tasks, options, Database::load(folder.path()), writer, measurer);
  }
  std::vector<Record> records() {
    const Database database = Database::load(folder.path());
    const auto all = database.records(tasks[0].workload.key());
    return {all.begin(), all.end()};
  }
  int64_t count(RecordStatus status) {
    return std::ranges::count(records(), status, &Record::status);
  }
  void rewrite_records(const std::function<void(Record&)>& change) {
    std::vector<Record> all = records();
    std::ranges::for_each(all, change);
    std::filesystem::remove_all(folder.path());
    DatabaseWriter(folder.path()).append({all[0].key}, all);
  }
  /// Makes all records a year older.
  void let_time_pass() {
    rewrite_records([](Record& record) {
      record.date.replace(0, 4, std::to_string(std::stoi(record.date) - 1));
    });
  }
  /// The next `times` runs of `victim` end in `status`.
  void afflict(const Decisions& victim, Status status, int times) {
    measurer.status = [=](const Decisions& one) mutable {
      return one == victim && times-- > 0 ? status : Status::Ok;
    };
  }
  RankedSchedule best() {
    return rank_schedules(records_on(records(), options.device), options.target).at(0);
  }
  Decisions chosen() { return parse_trace(best().trace).decisions(); }
  bool nothing_was_searched_twice() {
    return std::set(measurer.searched.begin(), measurer.searched.end()).size() ==
           measurer.searched.size();
  }

  ScratchFolder folder;
  std::vector<TuningTask> tasks{{dense(64, 64, 64), "small"}};
  TuningSetup options;
  FakeMeasurer measurer;
  std::vector<std::string> notices;
};

TEST_F(Tuner, RecordsDefaultsOutsideBothBudgets) {
  options.time = std::chrono::seconds(0);
  const TuningSummary summary = tune(0);
  EXPECT_EQ(summary.trials, 0);
  EXPECT_GT(summary.tasks[0].seconds, 0);
  EXPECT_EQ(chosen(), tiles(1, 1, 1));
  EXPECT_EQ(best().baseline, best().hash);
  EXPECT_EQ(tune(100).trials, 0);
  EXPECT_EQ(records().size(), 1);
}

TEST_F(Tuner, CountsTrialsExactly) {
  EXPECT_EQ(tune(17).trials, 17);
  EXPECT_EQ(measurer.searched.size(), 1 + 17);
}

TEST_F(Tuner, FindsTheBestOfManyInFewTrialsDespiteDrift) {
  options.space = tiles_up_to(12);
  const TuningSummary summary = tune(150);
  EXPECT_EQ(chosen(), tiles(3, 9, 6));
  EXPECT_TRUE(best().confirmed);
  EXPECT_NEAR(summary.tasks[0].gain, cost_of(tiles(1, 1, 1)), 1e-9);
  EXPECT_TRUE(nothing_was_searched_twice());
  EXPECT_TRUE(notices.empty());
}

TEST_F(Tuner, ContinuesAnEarlierRunUntilTheSpaceIsExhausted) {
  const double first_gain = tune(10).tasks[0].gain;
  EXPECT_NEAR(tune(0).tasks[0].gain, first_gain, 1e-9);
  const TuningSummary summary = tune();
  EXPECT_EQ(summary.trials, 27 - 1 - 10);
  EXPECT_TRUE(summary.tasks[0].exhausted);
  EXPECT_TRUE(nothing_was_searched_twice());
  EXPECT_EQ(chosen(), tiles(3, 3, 3));
}

TEST_F(Tuner, StartsFromWhatWonOnASimilarWorkloadInTheDatabase) {
  struct Listener : Strategy {
    std::vector<Decisions>& borrowed;
    explicit Listener(std::vector<Decisions>& borrowed) : borrowed(borrowed) {}
    std::vector<Candidate> propose(Explorer& /*explorer*/, const Leads& leads,
                                   size_t /*count*/) override {
      borrowed = leads.borrowed;
      return {};
    }
  };
  tune();
  std::vector<Decisions> borrowed;
  options.make_strategy = [&] { return std::make_unique<Listener>(borrowed); };
  tasks = {{dense(48, 64, 128), "resized"}};
  tune();
  EXPECT_THAT(borrowed, ElementsAre(tiles(3, 3, 3)));

  const Database catalogue = Database::load_workloads(folder.path());
  EXPECT_EQ(catalogue.workloads().size(), 2);
  EXPECT_THAT(catalogue.keys(), testing::IsEmpty());
}

TEST_F(Tuner, RacesANewDefaultAgainstTheOldBaseline) {
  tune(0);
  const std::string baseline = best().baseline;
  options.space = [](Schedule& schedule, const SpaceContext& /*context*/) {
    for (const char* loop : {"i0", "i1", "k0"}) {
      schedule.apply(Split{{"t0", loop}, schedule.sample_category(loop, {1, 2}, 2)});
    }
  };
  EXPECT_EQ(tune(0).trials, 0);
  EXPECT_EQ(chosen(), tiles(2, 2, 2));
  EXPECT_EQ(best().baseline, baseline);
}

TEST_F(Tuner, SkipsWhatTheSpaceRefusesOrTheFilterRejects) {
  options.space = [](Schedule& schedule, const SpaceContext& context) {
    tiles_up_to(3)(schedule, context);
    require(schedule.trace().decisions().at("i0") != 2, "not two");
  };
  options.filter = [](const Schedule& schedule, const Features& /*features*/) {
    return schedule.trace().decisions().at("k0") != 3;
  };
  const TuningSummary summary = tune();
  EXPECT_EQ(summary.trials, 2 * 3 * 2 - 1);
  EXPECT_EQ(summary.failed, 0);
}

TEST_F(Tuner, RecordsEachKindOfFailureAndChoosesNone) {
  const std::map<Decisions, Status> faults{{tiles(3, 3, 3), Status::Wrong},
                                           {tiles(2, 3, 3), Status::Crashed},
                                           {tiles(3, 2, 3), Status::TimedOut}};
  measurer.status = [&](const Decisions& one) {
    return faults.contains(one) ? faults.at(one) : Status::Ok;
  };
  measurer.builds = [](const Decisions& one) { return one != tiles(3, 3, 2); };
  const TuningSummary summary = tune();
  EXPECT_EQ(summary.trials, 26);
  EXPECT_EQ(summary.failed, 3);
  EXPECT_EQ(summary.wrong, 1);
  EXPECT_THAT(notices, ElementsAre(HasSubstr("WRONG RESULT")));
  EXPECT_EQ(count(RecordStatus::Wrong), 1);
  EXPECT_EQ(count(RecordStatus::DidNotBuild), 1);
  EXPECT_EQ(count(RecordStatus::Crashed), 2);
  EXPECT_EQ(count(RecordStatus::TimedOut), 2);
  EXPECT_NEAR(cost_of(chosen()), cost_of(tiles(2, 2, 3)), 1e-9);
}

TEST_F(Tuner, DistrustsTimesThatCannotBe) {
  measurer.cost = [](const Decisions& one, Effort) {
    if (one.at("i0") == 3) return one.at("i1") == 1 ? 0 : std::nan("");
    return cost_of(one);
  };
  EXPECT_EQ(tune().failed, 9);
  EXPECT_EQ(chosen(), tiles(2, 3, 3));
}

TEST_F(Tuner, ConfirmsAWinnerBeforeItTakesOver) {
  measurer.cost = [](const Decisions& one, Effort effort) {
    return effort == Effort::Search && one == tiles(1, 1, 2) ? 0.1 : cost_of(one);
  };
  tune();
  EXPECT_EQ(chosen(), tiles(3, 3, 3));
}

TEST_F(Tuner, NoiseAloneMakesNoWinner) {
  options.space = tiles_up_to(12);
  measurer.cost = [](const Decisions&, Effort) { return 1; };
  for (const double noise : {0.02, 0.1, 0.5}) {
    measurer.noise = noise;
    EXPECT_EQ(tune(100).tasks[0].gain, 1) << noise;
    EXPECT_EQ(chosen(), tiles(1, 1, 1)) << noise;
  }
}

TEST_F(Tuner, NoiseUnseatsNoWinner) {
  tune();
  measurer.noise = 0.5;
  for (int night = 0; night < 10; ++night) {
    let_time_pass();
    tune();
    EXPECT_EQ(chosen(), tiles(3, 3, 3)) << night;
  }
}

TEST_F(Tuner, ALeadFarBeyondTheNoiseWins) {
  measurer.cost = [](const Decisions& one, Effort) { return one == tiles(2, 3, 1) ? 0.7 : 1; };
  measurer.noise = 0.1;
  tune();
  EXPECT_EQ(chosen(), tiles(2, 3, 1));
}

TEST_F(Tuner, ALeadOnABusyMachineWaitsForAQuietOne) {
  measurer.waiting = 0.5;
  EXPECT_GT(tune().doubted, 0);
  EXPECT_EQ(chosen(), tiles(1, 1, 1));
  measurer.waiting = 0;
  tune();
  EXPECT_EQ(chosen(), tiles(3, 3, 3));
}

TEST_F(Tuner, EndsWhenNoGainIsInSightIfItMay) {
  options.space = tiles_up_to(12);
  options.ends_without_gain = true;
  EXPECT_LT(tune().trials, 400);
  EXPECT_EQ(chosen(), tiles(3, 9, 6));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("gained next to nothing")));
}

TEST_F(Tuner, ReplacesABestScheduleThatStartsToCrash) {
  tune(6);
  const Decisions earlier = chosen();
  measurer.status = [&](const Decisions& one) {
    return one == earlier ? Status::Crashed : Status::Ok;
  };
  measurer.cost = [](const Decisions& one, Effort) { return one == tiles(1, 1, 1) ? 1 : 2; };
  const TuningSummary summary = tune(1);
  EXPECT_EQ(summary.trials, 1);
  EXPECT_EQ(summary.failed, 1);
  EXPECT_NE(chosen(), earlier);
}

TEST_F(Tuner, OneTimeOutOrKillCostsACandidateNothing) {
  for (const Status status : {Status::TimedOut, Status::Failed}) {
    std::filesystem::remove_all(folder.path());
    afflict(tiles(3, 3, 3), status, 1);
    EXPECT_EQ(tune().failed, 0);
    EXPECT_EQ(chosen(), tiles(3, 3, 3));
    EXPECT_EQ(count(RecordStatus::Ok), records().size());
  }
}

TEST_F(Tuner, OneFailureDoesNotBarTheBest) {
  tune();
  options.space = tiles_up_to(4);
  measurer.cost = [](const Decisions& one, Effort) { return one == tiles(3, 3, 3) ? 0.5 : 1; };
  for (const bool as_control : {false, true}) {
    options.retime_best = !as_control;
    afflict(tiles(3, 3, 3), Status::TimedOut, 1);
    EXPECT_EQ(tune(1).failed, 0);
    EXPECT_EQ(chosen(), tiles(3, 3, 3));
  }
  afflict(tiles(3, 3, 3), Status::Crashed, 1);
  EXPECT_EQ(tune(1).failed, 1);
  EXPECT_EQ(chosen(), tiles(3, 3, 3));
}

TEST_F(Tuner, ABestScheduleThatIsWrongOnceIsBarredForGood) {
  tune();
  options.space = tiles_up_to(4);
  options.retime_best = false;
  afflict(tiles(3, 3, 3), Status::Wrong, 1);
  EXPECT_EQ(tune(1).wrong, 1);
  let_time_pass();
  options.retime_best = true;
  tune(0);
  EXPECT_NE(chosen(), tiles(3, 3, 3));
}

TEST_F(Tuner, AStallThatStopsTheBaselineTooIsHeldAgainstNobody) {
  tune();
  int calls = 0;
  // The best schedule's race fails, then the baseline's run alone, and then the race again.
  measurer.before_measuring = [&](const TuningTask&) { ++calls; };
  measurer.status = [&](const Decisions& one) {
    return calls == 2 || (calls <= 3 && one == tiles(3, 3, 3)) ? Status::TimedOut : Status::Ok;
  };
  EXPECT_EQ(tune(0).failed, 0);
  EXPECT_EQ(chosen(), tiles(3, 3, 3));
}

TEST_F(Tuner, ABarredBestScheduleReturnsOnceItRunsAgain) {
  tune();
  afflict(tiles(3, 3, 3), Status::TimedOut, 100);
  for (int night = 0; night < 2; ++night) {
    let_time_pass();
    const TuningSummary summary = tune(0);
    EXPECT_EQ(summary.tasks[0].schedule, best().hash);
    EXPECT_NE(chosen(), tiles(3, 3, 3));
  }
  afflict(tiles(3, 3, 3), Status::TimedOut, 0);
  let_time_pass();
  const TuningSummary summary = tune(0);
  EXPECT_EQ(chosen(), tiles(3, 3, 3));
  EXPECT_EQ(summary.tasks[0].schedule, best().hash);
}

TEST_F(Tuner, TriesAgainWhatHasFailedOnlyOnce) {
  for (const RecordStatus status : {RecordStatus::TimedOut, RecordStatus::DidNotBuild}) {
    std::filesystem::remove_all(folder.path());
    measurer.builds = [](const Decisions& one) { return one != tiles(3, 3, 3); };
    tune();
    rewrite_records([&](Record& record) {
      if (record.status != RecordStatus::Ok) record.status = status;
    });
    measurer.builds = [](const Decisions&) { return true; };
    EXPECT_EQ(tune().trials, 1);
    EXPECT_EQ(chosen(), tiles(3, 3, 3));
  }
}

TEST_F(Tuner, GivesUpOnWhatFailsInTwoRuns) {
  measurer.builds = [](const Decisions& one) { return one != tiles(3, 3, 3); };
  tune();
  let_time_pass();
  EXPECT_EQ(tune().trials, 1);
  EXPECT_EQ(tune().trials, 0);
}

TEST_F(Tuner, EachDeviceHasItsOwnTrialsFailuresAndBest) {
  options.device = "A";
  afflict(tiles(2, 1, 2), Status::Crashed, 2);
  tune();
  options.device = "B";
  measurer.cost = [](const Decisions& one, Effort) { return one == tiles(2, 1, 2) ? 0.5 : 1; };
  EXPECT_EQ(tune().trials, 25);  // all but the default and A's winner, which are raced anyway
  EXPECT_EQ(chosen(), tiles(2, 1, 2));
  options.device = "A";
  EXPECT_EQ(chosen(), tiles(3, 3, 3));
}

TEST_F(Tuner, ADeviceStartsFromTheWinnerOfRecordsThatNameNone) {
  tune();
  options.device = "A";
  EXPECT_EQ(tune(0).trials, 0);
  EXPECT_EQ(chosen(), tiles(3, 3, 3));
  EXPECT_EQ(std::ranges::count(records(), "A", &Record::device), 2);
}

TEST_F(Tuner, FailsLoudlyIfADefaultDoes) {
  measurer.status = [](const Decisions&) { return Status::Wrong; };
  EXPECT_THAT(error_of([&] { tune(); }),
              testing::ContainsRegex("default schedule of small.*wrong"));
}

TEST_F(Tuner, DoesNotSucceedWithADefaultThatCompilationWouldRefuse) {
  measurer.status = [](const Decisions&) { return Status::Wrong; };
  EXPECT_THAT(error_of([&] { tune(); }), HasSubstr("unusable"));
  measurer.status = [](const Decisions&) { return Status::Ok; };
  EXPECT_THAT(error_of([&] { tune(0); }), HasSubstr("recorded as wrong"));
}

TEST_F(Tuner, KeepsTheRecordsOfEachBandApart) {
  tasks = {{.workload = dense(Var::symbol("n"), 64, 64), .name = "any", .sizes = {2}}};
  tune();
  tasks[0].sizes = {64};
  measurer.cost = [](const Decisions& one, Effort) { return one == tiles(2, 1, 2) ? 0.9 : 1; };
  EXPECT_EQ(tune().trials, 26);
  const auto chosen_at = [&](int64_t size) {
    const auto near = records_near(records(), options.target, {size});
    return parse_trace(rank_schedules(near, options.target).at(0).trace).decisions();
  };
  EXPECT_EQ(chosen_at(3), tiles(3, 3, 3));
  EXPECT_EQ(chosen_at(1000), tiles(2, 1, 2));
}

TEST_F(Tuner, KeepsItsGainsWhenStopped) {
  std::atomic<bool> stop = false;
  int64_t trials_at_stop = 0;
  options.stop = &stop;
  options.on_progress = [&](const TuningSummary& progress) {
    if (progress.tasks[0].gain > 1 && !stop.exchange(true)) trials_at_stop = progress.trials;
  };
  const TuningSummary summary = tune();
  EXPECT_TRUE(summary.interrupted);
  EXPECT_EQ(summary.trials, trials_at_stop);
  EXPECT_TRUE(best().confirmed);
  EXPECT_NEAR(best().ratio, 1 / summary.tasks[0].gain, 1e-9);
}

TEST_F(Tuner, GoesOnUnguidedIfTheCostModelFails) {
  struct BrokenModel : CostModel {
    void learn(std::span<const Observation> /*observations*/) override { fail("out of order"); }
    std::vector<double> predict(std::span<const Features> /*candidates*/) override { return {}; }
  };
  options.make_cost_model = [] { return std::make_unique<BrokenModel>(); };
  EXPECT_EQ(tune().trials, 26);
  EXPECT_THAT(notices, ElementsAre(HasSubstr("out of order")));
}

TEST_F(Tuner, RecordsWhatTheCostModelExpectedAsARatioToTheBaseline) {
  struct Pessimist : CostModel {
    void learn(std::span<const Observation> /*observations*/) override {}
    std::vector<double> predict(std::span<const Features> candidates) override {
      std::vector<double> times(candidates.size(), 30);
      if (!times.empty()) times.front() = 10;  // the best so far
      return times;
    }
  };
  options.make_cost_model = [] { return std::make_unique<Pessimist>(); };
  tune(1);
  for (const Record& record : records()) {
    if (record.confirmed && !record.is_baseline()) continue;
    EXPECT_EQ(record.predicted_ratio, record.is_baseline() ? 0 : 3);
  }
  EXPECT_GE(records().size(), 2);
}

TEST_F(Tuner, ThreadsRaceAtOnceOnOneTaskWithinOneBudget) {
  tune(0);
  measurer.threads = 3;
  std::latch all_measuring(3);
  std::atomic<int> calls = 0;
  measurer.before_measuring = [&](const TuningTask&) {
    if (++calls <= 3) all_measuring.arrive_and_wait();
  };
  options.space = tiles_up_to(12);
  const TuningSummary summary = tune(100);
  EXPECT_EQ(summary.trials, 100);
  EXPECT_EQ(summary.tasks[0].schedule, best().hash);
  EXPECT_NEAR(summary.tasks[0].gain * best().ratio, 1, 1e-9);
}

TEST_F(Tuner, ALostRunnerCostsItsCandidateAndBlamesNone) {
  int calls = 0;
  measurer.before_measuring = [&](const TuningTask&) {
    if (calls++ % 7 == 0) fail<ConnectionError>("lost");
  };
  options.space = tiles_up_to(12);
  const TuningSummary summary = tune(20);
  EXPECT_EQ(summary.trials, 20);
  EXPECT_THAT(records(), testing::Each(testing::Field(&Record::status, RecordStatus::Ok)));
}

TEST_F(Tuner, AfterAnUpgradeNoOldRatioDecides) {
  tune();
  ASSERT_EQ(chosen(), tiles(3, 3, 3));
  rewrite_records([](Record& record) { record.version = "0.0.1"; });
  let_time_pass();
  // The baseline gains most, so that every old ratio looks better than any new one.
  measurer.cost = [](const Decisions& one, Effort) {
    return one == tiles(1, 1, 1) ? 1 : cost_of(one) * 0.51;
  };
  const TuningSummary summary = tune(0);
  EXPECT_EQ(summary.trials, 0);
  EXPECT_EQ(chosen(), tiles(3, 3, 3));
  EXPECT_NEAR(summary.tasks[0].gain, 1 / (cost_of(tiles(3, 3, 3)) * 0.51), 1e-9);
}

TEST_F(Tuner, AnotherBaselinesWinnerIsRacedAgainstTheOneThatCounts) {
  tune();
  std::vector<Record> others(40, records()[0]);
  for (size_t i = 0; i < others.size(); ++i) {
    others[i].trace = rank_schedules(records(), options.target).back().trace;
    others[i].hash = std::to_string(i);
    others[i].baseline = "0";
    others[i].baseline_ratio = 2;
    others[i].confirmed = true;
  }
  DatabaseWriter(folder.path()).append({others[0].key}, others);
  ASSERT_EQ(best().hash, "0");
  tune(0);
  EXPECT_EQ(chosen(), tiles(3, 3, 3));
}

TEST_F(Tuner, AMachineOnWhichNothingWorksBarsNothing) {
  tune();
  options.space = tiles_up_to(4);
  for (const Status status : {Status::TimedOut, Status::Crashed}) {
    options.retime_best = status == Status::Crashed;
    measurer.status = [&](const Decisions&) { return status; };
    EXPECT_THAT(error_of([&] { tune(1); }), HasSubstr("no longer runs"));
  }
  measurer.builds = [](const Decisions&) { return false; };
  EXPECT_THAT(error_of([&] { tune(1); }), HasSubstr("does not build here"));
  EXPECT_EQ(chosen(), tiles(3, 3, 3));
}

TEST_F(Tuner, MayGiveUpOneTaskButNeverIgnoresAFullDisk) {
  options.keep_going = true;
  tasks.push_back({dense(8, 8, 8), "bad"});
  measurer.before_measuring = [](const TuningTask& task) {
    if (task.name == "bad") fail("its reference crashed");
  };
  const TuningSummary summary = tune(5);
  EXPECT_EQ(summary.tasks[0].trials, 5);
  EXPECT_EQ(summary.tasks[1].error, "its reference crashed");

  const size_t saved = records().size();
  {
    const FileSizeLimit full(100);
    EXPECT_THROW(tune(5), Halt);
  }
  EXPECT_EQ(records().size(), saved);
}

TEST_F(Tuner, SpendsMostWhereTheModelDoes) {
  options.space = tiles_up_to(12);
  tasks.push_back({dense(64, 64, 512), "large"});
  tasks.push_back({dense(64, 64, 65), "small but frequent", 8});
  // In any one run, the small task may be the last to find its best.
  std::vector<int64_t> trials(tasks.size());
  for (options.seed = 0; options.seed < 5; ++options.seed) {
    std::filesystem::remove_all(folder.path());
    const TuningSummary summary = tune(120);
    for (size_t i = 0; i < trials.size(); ++i) trials[i] += summary.tasks[i].trials;
  }
  EXPECT_GT(trials[1], 2 * trials[0]);
  EXPECT_GT(trials[2], 2 * trials[0]);
}

}  // namespace
}  // namespace hone
