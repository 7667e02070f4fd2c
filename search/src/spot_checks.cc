#include "spot_checks.h"

#include <algorithm>

#include "hone/ir/interpreter.h"
#include "hone/lower/lower.h"
#include "hone/runner/messages.h"
#include "launches.h"
#include "margins.h"

namespace hone {
namespace {

/// A row for each spot, as in `Spot`. They are scattered, and all differ while there are enough.
Stage spot_table(const Tensor& result, const Margins& margins, int64_t spots) {
  constexpr int64_t large_prime = 2'654'435'761;
  return compute("spots", {spots, 3}, [&](const Indices& i) {
    Indices element(result.rank());
    Expr rest = i[0] * large_prime;
    for (size_t dim = result.rank(); dim-- > 0;) {
      const Expr extent = maximum(result.dim(dim), 1);
      element[dim] = rest % extent;
      rest = rest / extent;
    }
    const auto margin = margins.of.find(result);
    return select(
        equal(i[1], 0), cast(DType::F64, result.offset(element)),
        select(equal(i[1], 1), cast(DType::F64, result(element)),
               margin == margins.of.end() ? constant(DType::F64, 0.0) : margin->second(element)));
  });
}

/// With `spot_by_spot`, only what each spot needs of the stages is computed, again for each.
LoopNest spot_loops(const Workload& workload, const Margins& margins, const Tensor& result,
                    int64_t spots, bool spot_by_spot) {
  std::vector<Stage> stages = margins.stages;
  stages.push_back(spot_table(result, margins, spots));
  Schedule schedule(
      Workload(workload.operands(), stages, {stages.back().tensor}, workload.symbols()));
  stages = schedule.stages();
  const LoopRef spot = schedule.loops(stages.back().tensor.name()).front();
  schedule.apply(Parallel{spot});
  const ScheduleState& state = schedule.state();
  for (size_t i = stages.size() - 1; spot_by_spot && i-- > 0;) {
    // Scans and updates are computed whole, and so is all that they read.
    const StageSchedule& stage = state.stage(stages[i].tensor.name());
    const auto is_inside = [&](const StageSchedule* reader) {
      return state.runs_inside(*reader, spot);
    };
    if (state.is_movable(stage) &&
        std::ranges::all_of(state.readers(stage.stage.tensor), is_inside))
      schedule.apply(ComputeAt{stage.name(), spot});
  }
  return lower(schedule).run;
}

}  // namespace

SpotChecks make_spot_checks(const Workload& workload, const Sizes& sizes, int64_t fewest) {
  constexpr double affordable_stores = 4e6;
  constexpr int64_t most_spots = 1 << 15;
  const Margins margins = derive_margins(workload);
  const auto checks = [&](int64_t spots, bool spot_by_spot) {
    SpotChecks made{.spots = spots};
    for (const Tensor& result : workload.results()) {
      made.functions.push_back({spot_function(made.functions.size()),
                                spot_loops(workload, margins, result, spots, spot_by_spot)});
    }
    return made;
  };
  const auto stores = [&](const SpotChecks& made) {
    double sum = 0;
    for (const auto& [name, nest] : made.functions)
      sum += count_stores(nest.body, nest.symbols, sizes);
    return sum;
  };

  int64_t elements = 1;
  for (const Tensor& result : workload.results()) {
    elements =
        std::max(elements, evaluate(element_count(result.shape()), workload.symbols(), sizes));
  }
  SpotChecks whole = checks(std::min(elements, most_spots), false);
  if (stores(whole) <= affordable_stores) return whole;
  const double each = stores(checks(fewest, true)) / static_cast<double>(fewest);
  const int64_t spots =
      std::clamp(static_cast<int64_t>(affordable_stores / each), fewest, most_spots);
  return each * static_cast<double>(spots) < stores(whole) ? checks(spots, true) : whole;
}

}  // namespace hone
