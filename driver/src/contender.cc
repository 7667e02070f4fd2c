#include "contender.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "hone/core/clock.h"
#include "hone/core/median.h"
#include "hone/core/temporary_folder.h"
#include "hone/driver/made_up_inputs.h"
#include "hone/graph/rehearsal.h"
#include "sample_runs.h"
#include "write_model.h"

namespace hone {
namespace {

using std::chrono::steady_clock;

/// A loaded model needs its files no longer, so none is left.
Model load_scratch_model(const Job& job, const std::vector<Selection>& selections) {
  const TemporaryFolder folder;
  const std::filesystem::path library = folder.file("model.so");
  write_model(job, selections, {library});
  return Model(library);
}

/// Made-up inputs near the sizes of `run`, and in place of any of those the sample's, if it fits.
Inputs inputs_near(const Run& run, const Job& job, const Manifest& manifest) {
  std::vector<Interval> limits;
  for (const ModelSymbol& symbol : job.plan().symbols) limits.push_back(symbol.limits);
  Inputs inputs =
      made_up_inputs(manifest, nearest_allowed(manifest.program, limits, run).value_or(run));
  const std::map<std::string, Array>& sample = job.options().sample;
  const bool is_whole = sample.size() == inputs.size();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto given = sample.find(manifest.inputs[i].name);
    if (given != sample.end() && given->second.type == inputs[i].type &&
        (is_whole || given->second.shape == inputs[i].shape))
      inputs[i] = given->second;
  }
  return inputs;
}

std::vector<double> seconds_by_task(Contender& model, const Inputs& inputs) {
  const Plan& plan = model.job().plan();
  const std::vector<double> by_call = model.seconds_by_call(inputs);
  std::vector<double> by_task(plan.tasks.size());
  for (size_t call = 0; call < by_call.size(); ++call)
    by_task[plan.calls[call].task] += by_call[call];
  return by_task;
}

}  // namespace

Contender::Contender(Job job, const std::vector<Selection>& selections)
    : job_(std::move(job)), model_(load_scratch_model(job_, selections)), context_(model_) {
  context_.watch([this] {
    job_.check_stop();
    if (deadline_ && steady_clock::now() > *deadline_) fail("a run takes too long");
  });
}

std::vector<Inputs> Contender::usable_inputs() {
  constexpr size_t most_runs = 4;
  std::vector<Run> runs = tuned_runs(job_.plan(), job_.options());
  runs.resize(std::min(runs.size(), most_runs));
  std::vector<Inputs> usable;
  std::string failure;
  for (const Run& sizes : runs) {
    try {
      Inputs inputs =
          inputs_near(within_reason(job_.plan(), sizes, can_be_timed), job_, model_.manifest());
      deadline_ = steady_clock::now() + std::chrono::seconds(10);
      run(inputs);
      usable.push_back(std::move(inputs));
    } catch (const Halt&) {
      throw;
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  deadline_.reset();
  if (usable.empty()) fail("{}; --input gives a sample to run", failure);
  return usable;
}

double Contender::run(const Inputs& inputs, std::span<double> call_seconds) {
  const std::vector<TensorView> views = views_of(inputs);
  const steady_clock::time_point start = steady_clock::now();
  context_.run_into(views, outputs_, call_seconds);
  return seconds_since(start);
}

void Contender::burst(const Inputs& inputs, const std::function<void()>& timed_run) {
  constexpr double burst_seconds = 0.004;
  constexpr double needs_no_warming = 0.1;
  // The other model's threads spin for a moment before they sleep.
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (double& seconds = warming_seconds_[&inputs]; seconds < needs_no_warming)
    seconds = run(inputs);
  const steady_clock::time_point start = steady_clock::now();
  do {
    timed_run();
  } while (seconds_since(start) < burst_seconds);
}

double Contender::seconds_for(const Inputs& inputs) {
  std::vector<double> times;
  burst(inputs, [&] { times.push_back(run(inputs)); });
  return median(std::move(times));
}

std::vector<double> Contender::seconds_by_call(const Inputs& inputs) {
  std::vector<double> seconds(job_.plan().calls.size());
  std::vector<std::vector<double>> times(seconds.size());
  burst(inputs, [&] {
    run(inputs, seconds);
    for (size_t call = 0; call < seconds.size(); ++call) times[call].push_back(seconds[call]);
  });
  for (size_t call = 0; call < seconds.size(); ++call) seconds[call] = median(times[call]);
  return seconds;
}

const std::vector<Array>& Contender::outputs_for(const Inputs& inputs) {
  run(inputs);
  return outputs_;
}

Speedup speedup_of(Contender& tuned, Contender& untuned, const std::vector<Inputs>& runs) {
  std::vector<double> ratios;
  const steady_clock::time_point start = steady_clock::now();
  const auto wanted_rounds = [&]() -> size_t {
    const double seconds = seconds_since(start);
    return seconds < 3 ? 41 : seconds < 20 ? 9 : 3;
  };
  while (ratios.size() < wanted_rounds()) {
    double product = 1;
    for (const Inputs& inputs : runs) {
      // Each goes first in turn, so that a steady drift favours neither.
      const bool tuned_first = ratios.size() % 2 == 0;
      const double first = (tuned_first ? tuned : untuned).seconds_for(inputs);
      const double second = (tuned_first ? untuned : tuned).seconds_for(inputs);
      product *= tuned_first ? second / first : first / second;
    }
    ratios.push_back(std::pow(product, 1 / static_cast<double>(runs.size())));
  }
  std::ranges::sort(ratios);
  const size_t tenth = (ratios.size() + 1) / 10;
  return {median(ratios), ratios[tenth], ratios[ratios.size() - 1 - tenth]};
}

std::vector<bool> slower_tasks(Contender& tuned, Contender& untuned,
                               const std::vector<Inputs>& runs) {
  constexpr int rounds = 7;
  std::vector<int> losses;
  for (int round = 0; round < rounds; ++round) {
    for (const Inputs& inputs : runs) {
      const std::vector<double> ours = seconds_by_task(tuned, inputs);
      const std::vector<double> theirs = seconds_by_task(untuned, inputs);
      losses.resize(ours.size());
      for (size_t task = 0; task < ours.size(); ++task) {
        if (ours[task] != theirs[task]) losses[task] += ours[task] > theirs[task] ? 1 : -1;
      }
    }
  }
  std::vector<bool> is_slower;
  is_slower.reserve(losses.size());
  for (const int count : losses) is_slower.push_back(count > 0);
  return is_slower;
}

}  // namespace hone
