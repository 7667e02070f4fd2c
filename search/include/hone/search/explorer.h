#pragma once
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "hone/lower/lower.h"
#include "hone/search.h"
#include "hone/search/task.h"

namespace hone {

/// An `Explorer`, with what the tuner needs of it besides.
class SpaceExplorer final : public Explorer {
 public:
  struct Setup {
    Space space;
    Filter filter;
    SpaceContext context;
    uint64_t seed = 0;
    /// Once this holds, work is cut short and fewer candidates come back.
    std::function<bool()> should_stop = [] { return false; };
  };

  /// `task` and `model` must outlive it.
  SpaceExplorer(const TuningTask& task, CostModel& model, Setup setup);

  std::vector<Candidate> expand(const std::vector<Decisions>& decisions) override;
  std::vector<Candidate> enumerate(size_t count) override;
  void rank(std::vector<Candidate>& candidates) override;
  Random& random() override { return random_; }

  /// The points that `decisions` lead to if all others take their defaults.
  [[nodiscard]] std::vector<Candidate> points_at(const std::vector<Decisions>& decisions) const;

  /// Marks a schedule as measured, or about to be. Returns false if it already was.
  bool claim(const std::string& hash) { return claimed_.insert(hash).second; }
  /// The point where every decision has its default. A refusal names the task.
  [[nodiscard]] Trace default_trace() const;
  [[nodiscard]] const SpaceContext& context() const { return setup_.context; }
  /// If the space gave nothing but its default: why the first other point was refused. Else empty.
  [[nodiscard]] std::string only_refusal() const { return claimed_.size() > 1 ? "" : refusal_; }

 private:
  struct Outcome;
  [[nodiscard]] Outcome run_space(Sampler sampler) const;
  [[nodiscard]] std::optional<Features> examine(const Schedule& schedule) const;

  const TuningTask& task_;
  CostModel& model_;
  Setup setup_;
  Random random_;
  std::unordered_set<std::string> claimed_;
  /// The features of recent schedules by hash, to save lowering them again. None if it was refused.
  std::unordered_map<std::string, std::optional<Features>> examined_;
  std::string refusal_;
  /// The branches that `enumerate` has yet to take: each is the first decisions of a trace.
  std::vector<Decisions> branches_{Decisions{}};
};

}  // namespace hone
