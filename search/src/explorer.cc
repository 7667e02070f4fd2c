#include "hone/search/explorer.h"

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/core/parallel.h"

namespace hone {

struct SpaceExplorer::Outcome {
  /// If the space refused, the steps up to that point.
  Trace trace;
  /// Empty if the space refused, or if the schedule is claimed.
  std::string hash;
  std::optional<Features> features;
  std::string refusal;
};

SpaceExplorer::SpaceExplorer(const TuningTask& task, CostModel& model, Setup setup)
    : task_(task), model_(model), setup_(std::move(setup)), random_(setup_.seed) {}

Trace SpaceExplorer::default_trace() const try {
  Schedule schedule(task_.workload);
  setup_.space(schedule, setup_.context);
  static_cast<void>(features_of(schedule, setup_.context));
  return schedule.trace();
} catch (const Refusal& refusal) {
  fail<Refusal>("the default schedule of {} is refused: {}", task_.name, refusal.what());
}

std::optional<Features> SpaceExplorer::examine(const Schedule& schedule) const {
  const Features features = features_of(schedule, setup_.context);
  if (setup_.filter && !setup_.filter(schedule, features)) return std::nullopt;
  return features;
}

SpaceExplorer::Outcome SpaceExplorer::run_space(Sampler sampler) const {
  Schedule schedule(task_.workload, std::move(sampler));
  Outcome outcome;
  try {
    setup_.space(schedule, setup_.context);
    if (std::string hash = schedule.trace().hash(); !claimed_.contains(hash)) {
      outcome.hash = std::move(hash);
      const auto known = examined_.find(outcome.hash);
      outcome.features = known != examined_.end() ? known->second : examine(schedule);
    }
  } catch (const Refusal& refusal) {
    outcome.refusal = refusal.what();
  }
  outcome.trace = schedule.trace();
  return outcome;
}

std::vector<Candidate> SpaceExplorer::expand(const std::vector<Decisions>& decisions) {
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
  for (auto& [trace, hash, features, refusal] : outcomes) {
    if (refusal_.empty()) refusal_ = refusal;
    if (hash.empty() || !distinct.insert(hash).second) continue;
    examined_.emplace(hash, features);
    if (features) candidates.push_back({std::move(trace), hash, *features});
  }
  return candidates;
}

std::vector<Candidate> SpaceExplorer::points_at(const std::vector<Decisions>& decisions) const {
  std::vector<Candidate> points;
  for (const Decisions& own : decisions) {
    auto [trace, hash, features, refusal] = run_space({own});
    if (features) points.push_back({std::move(trace), hash, *features});
  }
  return points;
}

std::vector<Candidate> SpaceExplorer::enumerate(size_t count) {
  constexpr int most_fruitless_steps = 1 << 14;
  std::vector<Candidate> found;
  for (int step = 0; step < most_fruitless_steps && found.size() < count; ++step) {
    if (branches_.empty() || setup_.should_stop()) break;
    const Decisions branch = std::move(branches_.back());
    branches_.pop_back();
    Outcome outcome = run_space({branch});
    if (refusal_.empty()) refusal_ = outcome.refusal;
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
      step = 0;
    }
  }
  return found;
}

void SpaceExplorer::rank(std::vector<Candidate>& candidates) {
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
