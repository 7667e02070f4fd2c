#pragma once
#include <map>

#include "graph.h"
#include "hone/graph/alternatives.h"

namespace hone {

/// What the passes ask wherever a plan has a choice. It remembers what they offered.
class PlanSampler {
 public:
  /// For a GPU, nothing is offered.
  PlanSampler(PlanDecisions decisions, bool for_gpu)
      : decisions_(std::move(decisions)), for_gpu_(for_gpu) {}

  /// Whether the plan takes the alternative of this `kind` at `place`.
  bool takes(Alternative::Kind kind, const std::string& place,
             const std::vector<std::string>& nodes);
  /// The same, for one that concerns the definitions at `positions`, and is named after the shapes
  /// of those at `named`.
  bool takes(Alternative::Kind kind, const Graph& graph, const std::vector<size_t>& named,
             const std::vector<size_t>& positions);

  /// Lists in `plan` what was offered, and what was taken of that.
  void describe_in(Plan& plan) const;

 private:
  PlanDecisions decisions_;
  bool for_gpu_;
  std::map<std::string, Alternative> offered_;
};

}  // namespace hone
