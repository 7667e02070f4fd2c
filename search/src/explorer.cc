#include "hone/search/explorer.h"

#include <algorithm>

#include "hone/core/error.h"
#include "hone/core/parallel.h"

namespace hone {

struct Explorer::Outcome {
  /// As far as the space got, if it refused.
  Trace trace;
  /// Empty if the space refused, or if the schedule is claimed.
  std::string hash;
  std::optional<Features> features;
};

Explorer::Explorer(const TuningTask& task, CostModel& model, Setup setup)
    : task_(task), model_(model), setup_(std::move(setup)), random_(setup_.seed) {}

Trace Explorer::default_trace() const {
  Schedule schedule(task_.workload);
  setup_.space(schedule, setup_.context);
  return schedule.trace();
}

Features Explorer::features_of(const Kernel& kernel) const {
  std::vector<Tensor> cold;
  if (task_.cold_weights) {
    cold = kernel.prepared;
    for (const Operand& operand : task_.workload.operands()) {
      if (operand.layout_free) cold.push_back(operand.tensor);
    }
  }
  return extract_features(kernel.run, setup_.context.target, setup_.context.sizes, cold);
}

std::optional<Features> Explorer::examine(const Schedule& schedule) const {
  try {
    const Kernel kernel = lower(schedule);
    if (setup_.filter && !setup_.filter(schedule, kernel)) return std::nullopt;
    return features_of(kernel);
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

Explorer::Outcome Explorer::run_space(Sampler sampler) const {
  Schedule schedule(task_.workload, std::move(sampler));
  try {
    setup_.space(schedule, setup_.context);
  } catch (const Refusal&) {
    return {schedule.trace()};
  }
  const std::string hash = schedule.trace().hash();
  if (claimed_.contains(hash)) return {schedule.trace()};
  const auto known = examined_.find(hash);
  return {schedule.trace(), hash, known != examined_.end() ? known->second : examine(schedule)};
}

std::vector<Candidate> Explorer::expand(const std::vector<Decisions>& decisions) {
  const uint64_t seed = random_.next();
  std::vector<Outcome> outcomes(decisions.size());
  parallel_for(decisions.size(), [&](size_t i) {
    Random random(seed + i);
    if (!setup_.should_stop()) outcomes[i] = run_space({decisions[i], &random});
  });

  constexpr size_t most_remembered = 4096;
  if (examined_.size() > most_remembered) examined_.clear();
  std::unordered_set<std::string> distinct;
  std::vector<Candidate> candidates;
  for (auto& [trace, hash, features] : outcomes) {
    if (hash.empty() || !distinct.insert(hash).second) continue;
    examined_.emplace(hash, features);
    if (features) candidates.push_back({std::move(trace), hash, *features});
  }
  return candidates;
}

std::vector<Candidate> Explorer::enumerate(size_t count) {
  // Countless decisions may lead to the same few schedules; such a space counts as walked.
  constexpr int most_fruitless_steps = 1 << 14;
  std::vector<Candidate> found;
  for (int step = 0; step < most_fruitless_steps && found.size() < count; ++step) {
    if (branches_.empty() || setup_.should_stop()) break;
    const Decisions branch = std::move(branches_.back());
    branches_.pop_back();
    Outcome outcome = run_space({branch});
    Decisions path;
    for (const Sample& sample : outcome.trace.samples()) {
      for (const int64_t option : sample.options) {
        if (branch.contains(sample.decision) || option == sample.value) continue;
        branches_.emplace_back(path)[sample.decision] = option;
      }
      path[sample.decision] = sample.value;
    }
    if (outcome.features && std::ranges::count(found, outcome.hash, &Candidate::hash) == 0) {
      found.push_back({std::move(outcome.trace), outcome.hash, *outcome.features});
    }
  }
  return found;
}

void Explorer::rank(std::vector<Candidate>& candidates) {
  std::erase_if(candidates, [&](const Candidate& one) { return claimed_.contains(one.hash); });
  std::vector<Features> features;
  features.reserve(candidates.size());
  for (const Candidate& candidate : candidates) features.push_back(candidate.features);
  const std::vector<double> times = model_.predict(features);
  for (size_t i = 0; i < candidates.size(); ++i) candidates[i].predicted = times[i];
  // Hashes break ties at random, so a model that knows nothing gives an unguided search.
  std::ranges::sort(candidates, {},
                    [](const Candidate& one) { return std::tie(one.predicted, one.hash); });
}

}  // namespace hone
