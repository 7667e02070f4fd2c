#pragma once
// Two plans of one model, timed in alternation, call by call.
#include <set>

#include "contender.h"

namespace hone {

/// Whether each of the plan's calls computes any of `nodes`.
std::vector<bool> calls_with(const Plan& plan, const std::set<std::string>& nodes);

double marked_sum(const std::vector<double>& times, const std::vector<bool>& marks);

/// The share of the model's time in each call. Each of `runs` counts the same.
std::vector<double> shares_by_call(Contender& model, const std::vector<Inputs>& runs);

/// Whether both give the same outputs, but for rounding. Random outputs are passed over.
bool give_same_outputs(Contender& incumbent, Contender& challenger, const Inputs& inputs);

class PlanDuel {
 public:
  static double expected_seconds(Contender& model, const std::vector<Inputs>& runs);

  /// Their jobs must outlive it.
  PlanDuel(Contender& incumbent, Contender& challenger, const std::vector<Inputs>& runs);

  /// Whether the challenger computes `nodes` faster, by more than luck would.
  [[nodiscard]] bool is_won_at(const std::set<std::string>& nodes) const;
  /// How many times faster the challenger is as a whole.
  [[nodiscard]] double speedup() const;

 private:
  struct Side {
    const Plan& plan;
    /// For each round, the time of each call.
    std::vector<std::vector<double>> rounds;
  };

  /// The incumbent's time over the challenger's in each round, for the calls that are marked.
  [[nodiscard]] std::vector<double> ratios(const std::vector<bool>& incumbent_calls,
                                           const std::vector<bool>& challenger_calls) const;

  Side incumbent_, challenger_;
};

}  // namespace hone
