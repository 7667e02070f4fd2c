// search_quality MODEL.onnx...: how well the cost model ranks unseen candidates of each model's
// heaviest task. The best fifth are picked by one measurement, and ranked against another, so that
// luck in the first does not count. A third shows how well any model could do.
#include <algorithm>

#include "hone/core/host.h"
#include "hone/core/parallel.h"
#include "hone/driver/job.h"
#include "hone/runner/local_runner.h"
#include "hone/search/explorer.h"
#include "hone/search/measurer.h"
#include "hone/target/names.h"
#include "rank_correlation.h"

namespace hone {
namespace {

constexpr size_t learnt_from = 64;
constexpr size_t unseen = 200;

struct Trial {
  Features features;
  RunnerProgram program;
  double time = 0;
};

class Experiment {
 public:
  Experiment(const TuningTask& task, const Target& target, Measurer& measurer)
      : task_(task),
        measurer_(measurer),
        explorer_(task, *unused_, {built_in_space, {}, {target, task.sizes}}) {}

  /// Fewer if the space runs out.
  std::vector<Trial> sample_randomly(size_t count) {
    std::vector<Candidate> candidates = explorer_.expand(std::vector<Decisions>(2 * count));
    candidates.resize(std::min(count, candidates.size()));
    std::vector<Trial> trials(candidates.size());
    parallel_for(trials.size(), [&](size_t i) {
      trials[i] = {candidates[i].features, build(candidates[i].trace)};
    });
    for (const Candidate& candidate : candidates) explorer_.claim(candidate.hash);
    for (Trial& trial : trials) trial.time = time_of(trial);
    return trials;
  }

  std::vector<double> measure_again(const std::vector<Trial>& trials) {
    std::vector<double> times;
    times.reserve(trials.size());
    for (const Trial& trial : trials) times.push_back(time_of(trial));
    return times;
  }

 private:
  [[nodiscard]] RunnerProgram build(const Trace& trace) const {
    return measurer_.build(replay(task_.workload, trace));
  }

  double time_of(const Trial& trial) {
    const Measurement measured =
        measurer_.measure(task_, trial.program, &baseline_, Effort::Search);
    if (measured.status != Measurement::Status::Ok) fail("{}", measured.detail);
    return measured.ratio;
  }

  const TuningTask& task_;
  Measurer& measurer_;
  std::unique_ptr<CostModel> unused_ = make_analytic_model();
  SpaceExplorer explorer_;
  RunnerProgram baseline_ = build(explorer_.default_trace());
};

std::vector<double> predictions(CostModel& model, const std::vector<Trial>& trials) {
  std::vector<Features> features;
  std::ranges::transform(trials, std::back_inserter(features), &Trial::features);
  return model.predict(features);
}

void report_quality(const char* model) {
  const Job job(model, {.target = resolve_target("native", available_cores())});
  if (job.tasks().empty()) fail("{} has no task", model);
  const LocalRunner process;
  RunnerPool runners(process.access());
  RunnerMeasurer measurer(runners, job.target());
  const TuningTask& task = *std::ranges::max_element(
      job.tasks(), {}, [](const TuningTask& one) { return one.workload.flops(one.sizes); });
  Experiment experiment(task, job.target(), measurer);

  std::vector<Observation> observations;
  for (const Trial& trial : experiment.sample_randomly(learnt_from))
    observations.push_back({0, trial.features, trial.time});
  const std::unique_ptr<CostModel> learner = make_boosted_model();
  learner->learn(observations);

  std::vector<Trial> all = experiment.sample_randomly(unseen);
  std::ranges::sort(all, {}, &Trial::time);
  std::vector<double> first_times;
  std::ranges::transform(all, std::back_inserter(first_times), &Trial::time);
  const std::vector<Trial> best(all.begin(), all.begin() + std::ssize(all) / 5);
  const std::vector<double> times = experiment.measure_again(best);
  const auto print = [&](std::string_view label, CostModel& ranker) {
    fmt::print("  {}: {:.2f} among all, {:.2f} among the best fifth\n", label,
               rank_correlation(predictions(ranker, all), first_times),
               rank_correlation(predictions(ranker, best), times));
  };
  fmt::print("{}: {}, {} unseen candidates\n", model, task.name, all.size());
  print("analytic", *make_analytic_model());
  print("trained ahead", *make_trained_model());
  print(fmt::format("after {} trials", observations.size()), *learner);
  fmt::print("  measured again: {:.2f}\n", rank_correlation(experiment.measure_again(best), times));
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
