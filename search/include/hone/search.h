#pragma once
// The search, and the parts of it that can be replaced. The built-in ones have these same types.
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hone/cost_model.h"
#include "hone/space.h"

namespace hone {

/// Whether a candidate may be measured. It is called from several threads at once.
using Filter = std::function<bool(const Schedule&, const Features&)>;

/// A point of a space that lowers to loops, and that the filter accepts.
struct Candidate {
  Trace trace;
  std::string hash;
  Features features;
  /// In proportion to its expected time, as of the last `Explorer::rank`.
  double predicted = 0;
};

/// One task's space, as a strategy sees it. It gives only candidates that have no record yet, and
/// fewer once time is up. Only Hone implements it.
class Explorer {
 public:
  virtual ~Explorer() = default;

  /// The distinct candidates that `decisions` lead to, made on all cores. A decision that is
  /// missing or no longer an option is drawn at random.
  [[nodiscard]] virtual std::vector<Candidate> expand(const std::vector<Decisions>& decisions) = 0;
  /// The next `count` candidates of a walk through the whole space; fewer only at its end.
  /// Countless decisions may lead to the same few schedules, so 16,384 in a row with nothing new
  /// end it too.
  [[nodiscard]] virtual std::vector<Candidate> enumerate(size_t count) = 0;
  /// Drops the candidates that have since been proposed, and sorts the rest by the cost model, most
  /// promising first.
  virtual void rank(std::vector<Candidate>& candidates) = 0;
  /// Seeded by `TuningOptions::seed`.
  [[nodiscard]] virtual Random& random() = 0;
};

/// What is known to be good.
struct Leads {
  /// The task's fastest measured schedules, best first. There is at least one.
  std::vector<Trace> fastest;
  /// The decisions that won on similar tasks, of this model and in the database.
  std::vector<Decisions> borrowed;
};

/// Chooses what to measure next for one task. It is called by one thread at a time.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// At most `count` candidates, as `explorer` gave them. None means that the task is finished.
  virtual std::vector<Candidate> propose(Explorer& explorer, const Leads& leads, size_t count) = 0;
};

/// Gives decisions that differ somewhat from those of `parent`, which has some.
using Mutator = std::function<Decisions(const Trace& parent, Random& random)>;

/// Changes one decision, and sometimes more; more often to a neighbouring option than to any other.
Decisions mutate(const Trace& parent, Random& random);

/// Breeds a population by crossover and by `mutators`, of which there must be some, and proposes
/// mostly what the cost model ranks first.
std::unique_ptr<Strategy> make_evolution(std::vector<Mutator> mutators = {mutate});
/// Draws every decision at random, and ignores the cost model.
std::unique_ptr<Strategy> make_random_search();
/// Measures the whole space, in order.
std::unique_ptr<Strategy> make_exhaustive_search();

/// Where one task stands. The counts are of this run's candidates.
struct TaskFigures {
  std::string key;
  std::string name;
  int64_t uses = 1;
  /// Arithmetic operations of one call.
  double flops = 0;
  /// The time of one call with the best schedule; 0 until the task has been timed.
  double seconds = 0;
  /// How many times faster the best schedule is than the baseline: the first default recorded.
  double gain = 1;
  int64_t trials = 0;
  int64_t failed = 0;
  int64_t wrong = 0;
  /// Whether its space has nothing left to measure.
  bool exhausted = false;
  /// The hash of the best schedule.
  std::string schedule;

  // Hone's own, and no promise.
  /// The weighted seconds that one more second of tuning is expected to save.
  double prospect = 0;
  /// Why a nightly job gave it up.
  std::string error;
};

enum class TuningPhase : uint8_t { Defaults, Search, Finals, Done };

/// Where a run stands.
struct TuningSummary {
  TuningPhase phase = TuningPhase::Defaults;
  /// Candidates measured and recorded, including those that failed or were wrong.
  int64_t trials = 0;
  /// Candidates that crashed, timed out or did not build.
  int64_t failed = 0;
  /// Candidates that gave a wrong result.
  int64_t wrong = 0;
  /// Since the search began, which is after the defaults.
  double elapsed_seconds = 0;
  /// Whether the stop flag ended the run. Some defaults may then be unrecorded.
  bool interrupted = false;
  /// In the order of the tasks.
  std::vector<TaskFigures> tasks;
  /// Candidates that looked faster, but were not confirmed because the machine was disturbed.
  int64_t doubted = 0;
};

/// How long a search lasts that is given neither budget.
inline constexpr std::chrono::seconds default_tuning_time{60};

struct TuningOptions {
  /// The first budget reached ends the search, as does running out of candidates. Default schedules
  /// are checked, timed and recorded before it, outside both.
  std::optional<std::chrono::duration<double>> time;
  std::optional<int64_t> trials;
  uint64_t seed = 0;

  Space space = built_in_space;
  /// If there is one, only the candidates that it accepts are measured. Defaults always are.
  Filter filter;
  /// Called once for each task.
  std::function<std::unique_ptr<Strategy>()> make_strategy = [] { return make_evolution(); };
  std::function<std::unique_ptr<CostModel>()> make_cost_model = make_boosted_model;
  /// Called after each measurement, by one thread at a time.
  std::function<void(const TuningSummary&)> on_progress;
};

}  // namespace hone
