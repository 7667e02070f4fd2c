#pragma once
#include <functional>
#include <memory>
#include <vector>

#include "hone/search/explorer.h"

namespace hone {

/// What is known to be good.
struct Leads {
  /// The task's fastest measured schedules, best first. There is at least one.
  std::vector<Trace> fastest;
  /// The decisions that won on similar tasks, of this model and in the database.
  std::vector<Decisions> borrowed;
};

/// Chooses what to measure next for one task.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// At most `count` candidates from `explorer`. None means that the task is finished.
  virtual std::vector<Candidate> propose(Explorer& explorer, const Leads& leads, size_t count) = 0;
};

/// Gives decisions that differ somewhat from those of `parent`.
using Mutator = std::function<Decisions(const Trace& parent, Random& random)>;

/// Changes one decision, and sometimes more; more often to a neighbouring option than to any other.
Decisions mutate(const Trace& parent, Random& random);

/// Breeds a population by mutation and crossover, and proposes mostly what the cost model ranks
/// first.
std::unique_ptr<Strategy> make_evolution(std::vector<Mutator> mutators = {mutate});

}  // namespace hone
