#include <algorithm>
#include <cmath>
#include <set>

#include "hone/space/neighbours.h"
#include "spaces.h"

namespace hone {
namespace {

/// The trees have seen only x86 processors. Bands of sizes must agree on the layout of weights, and
/// a small kernel is not worth the time.
bool is_worth_consulting(const Workload& workload, const Target& target) {
  constexpr double least_flops = 4e6;
  return !target.is_gpu() && target.architecture == Architecture::X86_64 &&
         workload.symbols().empty() && workload.flops({}) >= least_flops &&
         std::ranges::any_of(workload.operands(), &Operand::layout_free);
}

}  // namespace

std::vector<Schedule> neighbours_of(const Schedule& preferred, const SpaceContext& context) {
  std::vector<Schedule> neighbours;
  std::set<std::string> seen{preferred.trace().hash()};
  for (const Decisions& step : single_steps(preferred.trace())) {
    try {
      Schedule other(preferred.workload(), {step});
      built_in_space(other, context);
      if (seen.insert(other.trace().hash()).second) neighbours.push_back(std::move(other));
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): it is no point of the space
    }
  }
  return neighbours;
}

void consult_trained_model(Schedule& preferred, const SpaceContext& context) {
  if (!is_worth_consulting(preferred.workload(), context.target)) return;
  const std::unique_ptr<CostModel> model = make_trained_model();
  const auto time_of = [&](const Schedule& schedule) {
    try {
      return model->predict({{features_of(schedule, context)}}).front();
    } catch (const Refusal&) {
      return HUGE_VAL;
    }
  };
  double to_beat = time_of(preferred) / gain_over_rules;
  for (Schedule& other : neighbours_of(preferred, context)) {
    if (const double time = time_of(other); time < to_beat) {
      to_beat = time;
      preferred = std::move(other);
    }
  }
}

}  // namespace hone
