#include "hone/search/other_sizes.h"

#include <algorithm>
#include <array>

#include "cases.h"
#include "hone/cost_model/features.h"
#include "hone/lower/lower.h"
#include "hone/space/defaults.h"

namespace hone {
namespace {

bool are_near(const Sizes& a, const Sizes& b) {
  constexpr int64_t factor = 2;
  return std::ranges::equal(
      a, b, [](int64_t x, int64_t y) { return std::max(x, y) / factor <= std::min(x, y); });
}

}  // namespace

bool suits_sizes(const TuningTask& task, const Trace& trace, const Sizes& timed,
                 const Target& target) {
  constexpr double slack = 1.25;
  const Sizes typical = typical_sizes(task);
  // A library chooses its own loops at each call.
  if (are_near(timed, typical) || trace.backend()) return true;
  const LoopNest own = lower(replay(task.workload, trace)).run;
  const LoopNest usual =
      lower(replay(task.workload, default_trace(task.workload, {target, typical}))).run;
  const std::unique_ptr<CostModel> model = make_analytic_model();
  return std::ranges::all_of(make_cases(task), [&](const RunnerCase& one) {
    if (!one.timed) return true;
    const std::vector<double> times = model->predict(std::array{
        extract_features(own, target, one.symbols), extract_features(usual, target, one.symbols)});
    return times[0] <= slack * times[1];
  });
}

}  // namespace hone
