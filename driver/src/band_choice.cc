#include "band_choice.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "hone/cost_model/features.h"
#include "hone/ir/stage.h"
#include "hone/ir/traverse.h"
#include "hone/space/defaults.h"
#include "sample_runs.h"

namespace hone {
namespace {

constexpr int64_t far_reach = 4;
constexpr double trifling_cycles = 1000;

/// Beyond this, products of extents may overflow.
bool can_be_estimated(const Workload& workload, const Sizes& sizes) {
  return largest_tensor(workload, sizes) <= 0x1p36;
}

/// What the analytic model expects of a schedule at some sizes.
struct Estimate {
  double time = 0;
  double scratch_bytes = 0;

  Estimate(const Choice& choice, const Target& target, const Sizes& sizes) {
    const std::array features{extract_features(choice.kernel.run, target, sizes)};
    time = make_analytic_model()->predict(features).front();
    scratch_bytes = features[0].traits[Trait::ScratchBytes];
  }

  /// Whether `other` would be too little better to be worth compiling.
  [[nodiscard]] bool keeps_up_with(const Estimate& other, double slack) const {
    constexpr double trifling_bytes = 1 << 20;
    return time <= slack * other.time + trifling_cycles &&
           scratch_bytes <= 2 * other.scratch_bytes + trifling_bytes;
  }
};

/// Where one symbol is least and the others are not, as in a decoder's step on a long cache; and
/// halfway from there to where all are least.
std::vector<Sizes> lopsided_sizes(const std::vector<Sizes>& centres) {
  constexpr size_t most = 6;
  const Sizes& typical = centres.front();
  Sizes least = typical;
  for (const Sizes& centre : centres)
    std::ranges::transform(least, centre, least.begin(), std::ranges::min);
  std::vector<Sizes> lopsided;
  for (size_t symbol = 0; symbol < typical.size() && lopsided.size() < most; ++symbol) {
    if (typical[symbol] == least[symbol]) continue;
    Sizes sizes = typical;
    sizes[symbol] = least[symbol];
    lopsided.push_back(sizes);
    for (size_t i = 0; i < sizes.size(); ++i)
      sizes[i] = std::llround(std::sqrt(sizes[i] * least[i]));
    lopsided.push_back(sizes);
  }
  return lopsided;
}

/// The analytic model does not see what that gains.
bool prefetches_ahead(const Choice& choice) {
  return std::ranges::any_of(choice.trace.steps, [](const Step& step) {
    return std::holds_alternative<PrefetchAhead>(step);
  });
}

/// Gives each centre an earlier one's schedule, if that keeps up with its own.
Selection default_bands(const Job& job, const Workload& workload, std::vector<Sizes> centres) {
  const Target& target = job.target();
  constexpr double slack = 1.1;
  // A schedule for small sizes is never trusted with larger ones: its tasks are too fine for them.
  std::stable_sort(centres.begin() + 1, centres.end(), [&](const Sizes& a, const Sizes& b) {
    return largest_tensor(workload, a) > largest_tensor(workload, b);
  });
  Selection defaults;
  for (const Sizes& centre : centres) {
    Choice own =
        choice_of(workload, default_trace(workload, {target, centre, job.has_cold_weights()}));
    const size_t earlier = defaults.schedules.size();
    size_t schedule = defaults.add(std::move(own));
    if (schedule == earlier && earlier > 0) {
      const Estimate ideal(defaults.schedules.back(), target, centre);
      double least = HUGE_VAL;
      for (size_t other = 0; other < earlier; ++other) {
        if (prefetches_ahead(defaults.schedules.back()) &&
            !prefetches_ahead(defaults.schedules[other]))
          continue;
        const Estimate estimate(defaults.schedules[other], target, centre);
        // Of those that do about as well, the last was made for the nearest sizes.
        if (!estimate.keeps_up_with(ideal, slack) || estimate.time > least + trifling_cycles)
          continue;
        least = std::min(least, estimate.time);
        schedule = other;
      }
      if (schedule != earlier) defaults.schedules.pop_back();
    }
    defaults.bands.push_back({.centre = centre, .schedule = schedule});
  }
  return defaults;
}

/// A library chooses its own loops at each call, so it needs only one band.
std::optional<Selection> library_band(const Job& job, const Workload& workload,
                                      const Sizes& centre) {
  for (const Backend& backend : job.options().backends) {
    if (auto trace = offloaded_trace(workload, {job.target(), centre}, backend))
      return Selection{{choice_of(workload, std::move(*trace))}, {{centre}}};
  }
  return std::nullopt;
}

/// The room in a cache, for one, only spaces its rows.
bool counts_work(const Workload& workload, const Var& symbol) {
  return std::ranges::any_of(workload.stages(), [&](const Stage& stage) {
    return uses(element_count(extents_of(iterated_axes(stage))), symbol);
  });
}

/// The sizes that a record serves. They reach further, up and down, where its schedule is expected
/// to keep up with the default.
std::vector<Interval> limits_of(const Choice& recorded, const Workload& workload,
                                const Target& target, const Selection& defaults) {
  constexpr double slack = 1.25;
  const Sizes& timed = recorded.source->sizes;
  const auto furthest = [&](const std::function<int64_t(int64_t size, int64_t reach)>& moved) {
    Sizes near;
    Sizes far;
    for (const int64_t size : timed) {
      near.push_back(moved(size, sure_reach));
      far.push_back(moved(size, far_reach));
    }
    if (far == near || !can_be_estimated(workload, far)) return near;
    if (recorded.trace.backend()) return far;
    const Estimate own(recorded, target, far);
    const auto is_matched = [&](const Choice& other) {
      return other.trace.backend() || own.keeps_up_with({other, target, far}, slack);
    };
    return std::ranges::all_of(defaults.schedules, is_matched) ? far : near;
  };
  const Sizes least =
      furthest([](int64_t size, int64_t reach) { return (size + reach - 1) / reach; });
  const Sizes most =
      furthest([](int64_t size, int64_t reach) { return std::max<int64_t>(1, size) * reach; });
  std::vector<Interval> limits;
  limits.reserve(timed.size());
  for (size_t i = 0; i < timed.size(); ++i) {
    limits.push_back(counts_work(workload, workload.symbols()[i])
                         ? Interval{least[i], most[i]}
                         : Interval{1, Interval::infinity});
  }
  return limits;
}

/// Makes threads share each schedule as the plan has decided.
void share_as_planned(Selection& selection, const Task& task, const Target& target) {
  if (task.sharing == Task::Sharing::AsScheduled) return;
  for (size_t i = 0; i < selection.schedules.size(); ++i) {
    Choice& choice = selection.schedules[i];
    const Sizes& centre = std::ranges::find(selection.bands, i, &Band::schedule)->centre;
    choice.trace = task.sharing == Task::Sharing::None
                       ? without_threads(choice.trace)
                       : shared_by_rows(task.workload, choice.trace, {target, centre});
    choice.kernel = lower(replay(task.workload, choice.trace));
  }
}

}  // namespace

std::vector<std::vector<Sizes>> centres_of_defaults(const Job& job) {
  const Plan& plan = job.plan();
  std::vector<Run> runs = spread_of_runs(plan);
  runs.push_back(longest_run(plan));
  const std::vector<std::vector<Sizes>> spread = sizes_of_tasks(plan, runs, can_be_estimated);
  const bool has_named_sizes = !job.options().tuned_sizes.empty() || !job.options().sample.empty();

  std::vector<std::vector<Sizes>> centres(plan.tasks.size());
  for (size_t task = 0; task < centres.size(); ++task) {
    constexpr int64_t plausible_size = 32;
    std::vector<Sizes>& own = centres[task];
    const auto add = [&](const std::vector<Sizes>& more, int64_t factor) {
      for (const Sizes& sizes : more) {
        const auto is_near = [&](const Sizes& other) { return are_within(factor, other, sizes); };
        if (std::ranges::none_of(own, is_near)) own.push_back(sizes);
      }
    };
    if (has_named_sizes) add(job.timed_sizes(task), 1);
    add(spread[task], 2);
    if (own.empty()) own = {Sizes(plan.tasks[task].workload.symbols().size(), plausible_size)};
    add(lopsided_sizes(own), 2);
    if (plan.tasks[task].use != Task::Use::Usual) own.resize(1);
  }
  return centres;
}

bool may_serve(const Plan& plan, const std::vector<Sizes>& centres, const Sizes& timed) {
  // Only then do the centres span all the sizes.
  const auto has_range = [](const ModelSymbol& symbol) { return symbol.range.has_value(); };
  if (!std::ranges::all_of(plan.symbols, has_range)) return true;
  Sizes nearest;
  for (size_t i = 0; i < timed.size(); ++i) {
    const auto [least, most] =
        std::ranges::minmax(centres, {}, [&](const Sizes& centre) { return centre[i]; });
    nearest.push_back(std::clamp(timed[i], least[i], most[i]));
  }
  return are_within(far_reach, nearest, timed);
}

Selection choose_bands(const Job& job, const Task& task, const std::vector<Sizes>& centres,
                       std::vector<Choice> recorded, bool may_offload) {
  const Workload& workload = task.workload;
  Selection defaults;
  if (task.use == Task::Use::Empty) {
    const Sizes& centre = centres.front();
    defaults = {{choice_of(workload, plain_trace(workload, {job.target(), centre}))}, {{centre}}};
  } else if (recorded.empty() || !workload.symbols().empty()) {
    std::optional<Selection> library =
        may_offload ? library_band(job, workload, centres.front()) : std::nullopt;
    defaults = library ? std::move(*library) : default_bands(job, workload, centres);
  }
  Selection selection;
  for (Choice& choice : recorded) {
    Band band{choice.source->sizes, limits_of(choice, workload, job.target(), defaults)};
    selection.trials += choice.source->trials();
    band.schedule = selection.add(std::move(choice));
    selection.bands.push_back(std::move(band));
  }
  for (Band band : defaults.bands) {
    band.schedule = selection.add(defaults.schedules[band.schedule]);
    selection.bands.push_back(std::move(band));
  }
  share_as_planned(selection, task, job.target());
  std::vector<LoweredKernel> kernels;
  std::ranges::transform(selection.schedules, std::back_inserter(kernels), &Choice::kernel);
  selection.kernel = join_kernels(kernels);
  return selection;
}

}  // namespace hone
