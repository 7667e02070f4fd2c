#include "plan_duel.h"

#include <algorithm>
#include <numeric>

#include "hone/core/clock.h"
#include "hone/core/median.h"
#include "hone/driver/closeness.h"

namespace hone {
namespace {

constexpr size_t fewest_rounds = 8;
constexpr size_t most_rounds = 20;
constexpr double enough_seconds = 0.5;

/// The time of each call, summed over `runs`, of which each is measured in its own `units`.
std::vector<double> time_calls(Contender& model, const std::vector<Inputs>& runs,
                               const std::vector<double>& units) {
  std::vector<double> times(model.job().plan().calls.size());
  for (size_t run = 0; run < runs.size(); ++run) {
    const std::vector<double> seconds = model.seconds_by_call(runs[run]);
    for (size_t call = 0; call < times.size(); ++call) times[call] += seconds[call] / units[run];
  }
  return times;
}

std::vector<double> whole_times(Contender& model, const std::vector<Inputs>& runs) {
  std::vector<double> seconds;
  seconds.reserve(runs.size());
  for (const Inputs& inputs : runs) seconds.push_back(model.seconds_for(inputs));
  return seconds;
}

bool rounds_coarsely(const Plan& plan) {
  const auto is_narrow = [](const Stage& stage) {
    const DType type = field_types(stage.tensor).front();
    return type != DType::Bool && bits_of(type) < 32;
  };
  return std::ranges::any_of(plan.tasks, [&](const Task& task) {
    return std::ranges::any_of(task.workload.stages(), is_narrow);
  });
}

}  // namespace

std::vector<bool> calls_with(const Plan& plan, const std::set<std::string>& nodes) {
  std::vector<bool> marks;
  marks.reserve(plan.calls.size());
  for (const Call& call : plan.calls) {
    marks.push_back(std::ranges::any_of(
        call.nodes, [&](const std::string& node) { return nodes.contains(node); }));
  }
  return marks;
}

double marked_sum(const std::vector<double>& times, const std::vector<bool>& marks) {
  return std::inner_product(times.begin(), times.end(), marks.begin(), 0.0, std::plus{},
                            [](double time, bool is_marked) { return is_marked ? time : 0; });
}

std::vector<double> shares_by_call(Contender& model, const std::vector<Inputs>& runs) {
  std::vector<double> shares = time_calls(model, runs, whole_times(model, runs));
  for (double& share : shares) share /= static_cast<double>(runs.size());
  return shares;
}

bool give_same_outputs(Contender& incumbent, Contender& challenger, const Inputs& inputs) {
  // Another order of addition tips a few narrow values to their neighbours.
  const double explained_by_rounding = rounds_coarsely(incumbent.job().plan()) ? 2e-2 : 1e-4;
  const std::vector<Array> expected = incumbent.outputs_for(inputs);
  const std::vector<Array>& repeated = incumbent.outputs_for(inputs);
  const std::vector<Array>& actual = challenger.outputs_for(inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (repeated[i] != expected[i] || actual[i] == expected[i]) continue;
    const bool is_close = actual[i].shape == expected[i].shape &&
                          relative_error(actual[i], expected[i]) <= explained_by_rounding;
    if (!is_close) return false;
  }
  return true;
}

double PlanDuel::expected_seconds(Contender& model, const std::vector<Inputs>& runs) {
  const std::vector<double> seconds = whole_times(model, runs);
  // Two sides, each warmed once.
  return std::max(enough_seconds,
                  4 * fewest_rounds * std::accumulate(seconds.begin(), seconds.end(), 0.0));
}

PlanDuel::PlanDuel(Contender& incumbent, Contender& challenger, const std::vector<Inputs>& runs)
    : incumbent_{incumbent.job().plan()}, challenger_{challenger.job().plan()} {
  const Clock::time_point start = Clock::now();
  const std::vector<double> units = whole_times(incumbent, runs);
  for (size_t round = 0;
       round < (seconds_since(start) < enough_seconds ? most_rounds : fewest_rounds); ++round) {
    // Each goes first in turn, so that a steady drift favours neither.
    if (round % 2 == 0) incumbent_.rounds.push_back(time_calls(incumbent, runs, units));
    challenger_.rounds.push_back(time_calls(challenger, runs, units));
    if (round % 2 == 1) incumbent_.rounds.push_back(time_calls(incumbent, runs, units));
  }
}

std::vector<double> PlanDuel::ratios(const std::vector<bool>& incumbent_calls,
                                     const std::vector<bool>& challenger_calls) const {
  std::vector<double> all;
  for (size_t round = 0; round < incumbent_.rounds.size(); ++round) {
    const double time = marked_sum(challenger_.rounds[round], challenger_calls);
    all.push_back(time > 0 ? marked_sum(incumbent_.rounds[round], incumbent_calls) / time : 1);
  }
  return all;
}

bool PlanDuel::is_won_at(const std::set<std::string>& nodes) const {
  constexpr double least_gain = 1.02;
  const std::vector<double> all =
      ratios(calls_with(incumbent_.plan, nodes), calls_with(challenger_.plan, nodes));
  const auto lost = std::ranges::count_if(all, [](double ratio) { return ratio <= 1; });
  return lost <= std::ssize(all) / 4 && median(all) >= least_gain;
}

double PlanDuel::speedup() const {
  return median(ratios(std::vector(incumbent_.plan.calls.size(), true),
                       std::vector(challenger_.plan.calls.size(), true)));
}

}  // namespace hone
