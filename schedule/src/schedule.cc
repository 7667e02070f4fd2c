#include "hone/schedule.h"

#include <algorithm>
#include <cmath>

#include "hone/core/arithmetic.h"
#include "hone/core/fail.h"
#include "hone/schedule/outline.h"
#include "hone/schedule/state.h"
#include "respell.h"

namespace hone {
namespace {

/// The smallest size for each count of tiles, thinned out among the large sizes.
std::vector<int64_t> even_tile_sizes(int64_t extent) {
  std::vector<int64_t> sizes;
  for (int64_t size = 1; size < extent; size += std::max<int64_t>(1, size / 4)) {
    sizes.push_back(ceil_div(extent, ceil_div(extent, size)));
  }
  sizes.push_back(std::max<int64_t>(extent, 1));
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

}  // namespace

Schedule::Schedule(const Workload& workload, Sampler sampler)
    : state_(std::make_unique<ScheduleState>(workload)), sampler_(std::move(sampler)) {
  if (const Workload* named = workload.as_named()) named_ = std::make_unique<Schedule>(*named);
}

Schedule::Schedule(const Schedule& other)
    : state_(std::make_unique<ScheduleState>(*other.state_)),
      sampler_(other.sampler_),
      trace_(other.trace_),
      named_(other.named_ ? std::make_unique<Schedule>(*other.named_) : nullptr) {}

Schedule::Schedule(Schedule&& other) noexcept = default;
Schedule::~Schedule() = default;

Schedule& Schedule::operator=(Schedule other) noexcept {
  state_ = std::move(other.state_);
  sampler_ = std::move(other.sampler_);
  trace_ = std::move(other.trace_);
  named_ = std::move(other.named_);
  return *this;
}

const Workload& Schedule::workload() const { return state_->workload(); }

std::vector<Stage> Schedule::stages() const {
  std::vector<Stage> formulas;
  for (const StageSchedule& stage : state_->stages()) formulas.push_back(stage.stage);
  return formulas;
}

std::vector<LoopRef> Schedule::loops(const std::string& stage) const {
  if (named_ && std::ranges::count(state_->stages(), stage, &StageSchedule::name) == 0)
    return named_->loops(stage);
  const StageSchedule& own = state_->stage(stage);
  std::vector<LoopRef> running;
  running.reserve(own.order.size());
  for (const LoopId loop : own.order) running.push_back(own.ref(loop));
  return running;
}

std::pair<Schedule*, Step> Schedule::apply_to_twin(const Step& step) {
  const auto apply_to = [](Schedule& schedule, const Step& own) {
    std::visit([&](const auto& primitive) { schedule.apply_as_spelled(primitive); }, own);
  };
  const Respelling canonical = respell(step, named_->state(), state());
  const Step named = respell(canonical.step, state(), named_->state()).step;
  if (!canonical.has_changed) {
    apply_to(*named_, named);
    return {this, step};
  }
  try {
    apply_to(*this, canonical.step);
  } catch (const Refusal&) {
    apply_to(*named_, named);  // which refuses in the user's names
    throw;
  }
  return {named_.get(), named};
}

void Schedule::withdraw_last_step(const Refusal& refusal) {
  const std::string step = to_string(trace_.steps.back());
  trace_.steps.pop_back();
  refuse_with_loops(*this, step, refusal);
}

int64_t Schedule::sample_category(const std::string& decision, std::vector<int64_t> options,
                                  int64_t preferred, std::span<const double> weights) {
  require(std::ranges::count(options, preferred) > 0, "the default of {} is not one of its options",
          decision);
  require(weights.empty() || weights.size() == options.size(), "{} has {} options but {} weights",
          decision, options.size(), weights.size());
  for (const Step& step : trace_.steps) {
    const auto* earlier = std::get_if<Sample>(&step);
    require(earlier == nullptr || earlier->decision != decision,
            "{} is sampled twice; give each decision a name of its own", decision);
  }
  if (options.size() == 1) return preferred;

  int64_t value = preferred;
  const auto given = sampler_.decisions.find(decision);
  if (given != sampler_.decisions.end() && std::ranges::count(options, given->second) > 0) {
    value = given->second;
  } else if (Random* random = sampler_.random) {
    value = weights.empty() ? random->pick(options) : options[random->weighted(weights)];
  }
  apply(Sample{decision, std::move(options), value});
  return value;
}

bool Schedule::sample_flag(const std::string& decision, bool preferred) {
  return sample_category(decision, {0, 1}, preferred ? 1 : 0) != 0;
}

int64_t Schedule::sample_tile(const std::string& decision, int64_t extent, int64_t preferred) {
  const std::vector<int64_t> sizes = even_tile_sizes(extent);
  const auto distance = [&](int64_t size) {
    return std::abs(
        std::log(static_cast<double>(size) / static_cast<double>(std::max<int64_t>(preferred, 1))));
  };
  return sample_category(decision, sizes, *std::ranges::min_element(sizes, {}, distance));
}

std::optional<LoopRef> Schedule::sample_compute_location(const std::string& stage,
                                                         const std::vector<LoopRef>& loops,
                                                         const std::optional<LoopRef>& preferred) {
  constexpr int64_t whole = -1;
  std::vector<int64_t> options{whole};
  for (int64_t i = 0; i < std::ssize(loops); ++i) options.push_back(i);
  const int64_t choice =
      sample_category(stage + ".location", options,
                      preferred ? std::ranges::find(loops, *preferred) - loops.begin() : whole);
  if (choice == whole) return std::nullopt;
  apply(ComputeAt{stage, loops[choice]});
  return loops[choice];
}

std::vector<Decisions> single_steps(const Trace& trace) {
  std::vector<Decisions> steps;
  for (const Sample& sample : trace.samples()) {
    const auto at = std::ranges::find(sample.options, sample.value) - sample.options.begin();
    for (const auto next : {at - 1, at + 1}) {
      if (next >= 0 && next < std::ssize(sample.options))
        steps.push_back({{sample.decision, sample.options[next]}});
    }
  }
  return steps;
}

Schedule replay(const Workload& workload, const Trace& trace) {
  Schedule schedule(workload);
  for (size_t i = 0; i < trace.steps.size(); ++i) {
    try {
      std::visit([&](const auto& step) { schedule.apply(step); }, trace.steps[i]);
    } catch (const Refusal& refusal) {
      // Whoever reads this did not write the steps, so the loops are left out.
      const std::string_view reason = refusal.what();
      fail<Refusal>("step {}, {}", i + 1, reason.substr(0, reason.find('\n')));
    }
  }
  return schedule;
}

}  // namespace hone
