// search_quality MODEL.onnx...: how well the cost model ranks and evolution searches, on each
// model's heaviest task. The default schedule is the baseline of all times, and never a candidate.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "hone/core/host.h"
#include "hone/core/median.h"
#include "hone/core/parallel.h"
#include "hone/driver/job.h"
#include "hone/runner/local_runner.h"
#include "hone/search/explorer.h"
#include "hone/search/measurer.h"
#include "hone/space/defaults.h"
#include "hone/target/names.h"

namespace hone {
namespace {

constexpr uint64_t seeds = 5;
constexpr size_t random_trials = 512;
constexpr size_t evolution_trials = 128;
constexpr size_t training_trials = 256;
constexpr size_t round_size = 8;

struct Trial {
  Candidate candidate;
  double time;
};
using Trials = std::vector<Trial>;

std::vector<double> ranks_of(const std::vector<double>& values) {
  std::vector<double> ranks;
  for (const double value : values) {
    const auto below = std::ranges::count_if(values, [&](double other) { return other < value; });
    ranks.push_back(static_cast<double>(below) +
                    static_cast<double>(std::ranges::count(values, value) - 1) / 2);
  }
  return ranks;
}

/// Spearman's.
double rank_correlation(const std::vector<double>& a, const std::vector<double>& b) {
  const auto covariance = [](const std::vector<double>& x, const std::vector<double>& y) {
    const auto count = static_cast<double>(x.size());
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0) / count -
           std::pow((count - 1) / 2, 2);
  };
  const std::vector<double> x = ranks_of(a);
  const std::vector<double> y = ranks_of(b);
  return covariance(x, y) / std::sqrt(covariance(x, x) * covariance(y, y));
}

std::vector<Observation> observations_of(std::span<const Trial> trials) {
  std::vector<Observation> observations;
  for (const Trial& trial : trials)
    observations.push_back({0, trial.candidate.features, trial.time});
  return observations;
}

/// Trains on the first of `trials`, and ranks the others.
double held_out_correlation(std::span<const Trial> trials) {
  const size_t seen = std::min(training_trials, trials.size() / 2);
  const auto model = make_boosted_model();
  model->learn(observations_of(trials.first(seen)));
  std::vector<Features> features;
  std::vector<double> times;
  for (const Trial& trial : trials.subspan(seen)) {
    features.push_back(trial.candidate.features);
    times.push_back(trial.time);
  }
  return rank_correlation(model->predict(features), times);
}

class Experiment {
 public:
  Experiment(const TuningTask& task, const Target& target, Measurer& measurer)
      : task_(task), context_{target, task.sizes}, measurer_(measurer) {}

  Trials sample_randomly(uint64_t seed) {
    const auto unused = make_analytic_model();
    SpaceExplorer explorer = explorer_for(*unused, seed);
    Trials trials;
    // A small space runs out.
    for (size_t round = 0; round < random_trials && trials.size() < random_trials; ++round) {
      const size_t count = std::min(round_size, random_trials - trials.size());
      measure(explorer, explorer.expand(std::vector<Decisions>(count)), trials);
    }
    return trials;
  }

  Trials evolve(uint64_t seed) {
    const auto model = make_boosted_model();
    const auto strategy = make_evolution();
    SpaceExplorer explorer = explorer_for(*model, seed);
    Trials trials;
    std::vector<Candidate> round = explorer.expand(std::vector<Decisions>(round_size));
    while (!round.empty()) {
      const size_t earlier = trials.size();
      measure(explorer, round, trials);
      model->learn(observations_of(std::span(trials).subspan(earlier)));
      const size_t count = std::min(round_size, evolution_trials - trials.size());
      if (count == 0) break;
      round = strategy->propose(explorer, {fastest(trials, 12)}, count);
    }
    return trials;
  }

  /// The time of one search's result over another's.
  double race(const Trials& ours, const Trials& theirs) {
    const RunnerProgram control = winner(theirs);
    std::vector<double> ratios(5);
    const RunnerProgram program = winner(ours);
    for (double& ratio : ratios) ratio = time_of(program, control, Effort::Confirm);
    return median(ratios);
  }

 private:
  SpaceExplorer explorer_for(CostModel& model, uint64_t seed) const {
    SpaceExplorer explorer(task_, model, {built_in_space, {}, context_, seed});
    explorer.claim(explorer.default_trace().hash());
    return explorer;
  }

  [[nodiscard]] RunnerProgram build(const Trace& trace) const {
    return measurer_.build(replay(task_.workload, trace));
  }

  double time_of(const RunnerProgram& program, const RunnerProgram& control, Effort effort) {
    const Measurement measured = measurer_.measure(task_, program, &control, effort);
    if (measured.status != Measurement::Status::Ok) fail("{}", measured.detail);
    return measured.ratio;
  }

  void measure(SpaceExplorer& explorer, const std::vector<Candidate>& round, Trials& trials) {
    std::vector<RunnerProgram> programs(round.size());
    parallel_for(round.size(), [&](size_t i) {
      if (!times_.contains(round[i].hash)) programs[i] = build(round[i].trace);
    });
    for (size_t i = 0; i < round.size(); ++i) {
      const std::string& hash = round[i].hash;
      if (!explorer.claim(hash)) continue;
      if (!times_.contains(hash)) times_[hash] = time_of(programs[i], baseline_, Effort::Search);
      trials.push_back({round[i], times_[hash]});
    }
  }

  static std::vector<Trace> fastest(Trials trials, size_t count) {
    std::ranges::sort(trials, {}, &Trial::time);
    std::vector<Trace> traces;
    for (size_t i = 0; i < std::min(count, trials.size()); ++i)
      traces.push_back(trials[i].candidate.trace);
    return traces;
  }

  /// The fastest few run again, since the least of many short measurements is partly luck.
  RunnerProgram winner(const Trials& trials) {
    std::map<double, RunnerProgram> finalists;
    for (const Trace& trace : fastest(trials, 5)) {
      const RunnerProgram program = build(trace);
      finalists[time_of(program, baseline_, Effort::Confirm)] = program;
    }
    return finalists.begin()->second;
  }

  const TuningTask& task_;
  SpaceContext context_;
  Measurer& measurer_;
  RunnerProgram baseline_ = build(default_trace(task_.workload, context_));
  /// By hash. All the searches share them.
  std::map<std::string, double> times_;
};

void report_quality(const char* model) {
  const Job job(model, {.target = resolve_target("native", available_cores())});
  if (job.tasks().empty()) fail("{} has no task", model);
  const LocalRunner process;
  RunnerPool runners(process.access());
  RunnerMeasurer measurer(runners, job.target());
  const TuningTask& task = *std::ranges::max_element(
      job.tasks(), {}, [](const TuningTask& one) { return one.workload.flops(one.sizes); });
  Experiment experiment(task, job.target(), measurer);

  std::vector<double> correlations;
  std::vector<double> near_best;
  std::vector<double> ratios;
  size_t sampled = random_trials;
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    const Trials random = experiment.sample_randomly(seed);
    correlations.push_back(held_out_correlation(random));
    const Trials evolved = experiment.evolve(seeds + seed);
    near_best.push_back(held_out_correlation(evolved));
    ratios.push_back(experiment.race(evolved, random));
    sampled = std::min(sampled, random.size());
  }
  fmt::print("{}: {}\n", model, task.name);
  fmt::print("  rank correlation on unseen random candidates: median {:.2f} of {:.2f}\n",
             median(correlations), fmt::join(correlations, " "));
  fmt::print("  the same on the later half of evolution's: median {:.2f} of {:.2f}\n",
             median(near_best), fmt::join(near_best, " "));
  fmt::print("  time after {} trials of evolution, over {} at random: median {:.3f} of {:.3f}\n",
             evolution_trials, sampled, median(ratios), fmt::join(ratios, " "));
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  try {
    if (argc < 2) hone::fail("usage: search_quality MODEL.onnx...");
    for (int i = 1; i < argc; ++i) hone::report_quality(argv[i]);
    return 0;
  } catch (const hone::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
