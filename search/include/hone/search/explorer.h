#pragma once
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "hone/cost_model/cost_model.h"
#include "hone/schedule/lower.h"
#include "hone/search/space.h"
#include "hone/search/task.h"

namespace hone {

/// A point of a space that lowers to loops.
struct Candidate {
  Trace trace;
  std::string hash;
  Features features;
  /// In proportion to its expected time, as of the last `Explorer::rank`.
  double predicted = 0;
};

/// Whether a candidate may be measured. Like a space, it is called from several threads at once.
using Filter = std::function<bool(const Schedule&, const Kernel&)>;

/// One task's space, as a strategy sees it. It gives only candidates that are valid and unmeasured.
class Explorer {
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
  Explorer(const TuningTask& task, CostModel& model, Setup setup);

  /// The distinct candidates that `decisions` lead to, made on all cores. A decision that is
  /// missing or no longer an option is drawn at random.
  [[nodiscard]] std::vector<Candidate> expand(const std::vector<Decisions>& decisions);
  /// The next `count` candidates of a walk through the whole space; fewer only at its end.
  [[nodiscard]] std::vector<Candidate> enumerate(size_t count);
  /// Drops the candidates that have since been claimed, and sorts the rest, most promising first.
  void rank(std::vector<Candidate>& candidates);
  /// Marks a schedule as measured, or about to be. Returns false if it already was.
  bool claim(const std::string& hash) { return claimed_.insert(hash).second; }

  /// The point where every decision has its default.
  [[nodiscard]] Trace default_trace() const;
  [[nodiscard]] Features features_of(const Kernel& kernel) const;
  [[nodiscard]] Random& random() { return random_; }

 private:
  struct Outcome;
  [[nodiscard]] Outcome run_space(Sampler sampler) const;
  [[nodiscard]] std::optional<Features> examine(const Schedule& schedule) const;

  const TuningTask& task_;
  CostModel& model_;
  Setup setup_;
  Random random_;
  std::unordered_set<std::string> claimed_;
  /// Saves lowering a schedule again. One that was refused has no features.
  std::unordered_map<std::string, std::optional<Features>> examined_;
  /// The branches that `enumerate` has yet to take: each is the first decisions of a trace.
  std::vector<Decisions> branches_{Decisions{}};
};

}  // namespace hone
