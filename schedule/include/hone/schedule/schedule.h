#pragma once
#include <span>
#include <string>
#include <vector>

#include "hone/core/random.h"
#include "hone/ir/workload.h"
#include "hone/schedule/draft.h"
#include "hone/schedule/trace.h"

namespace hone {

/// Where sampling steps get their values: from `decisions` if it has one that is still an option,
/// else at random, else, with no `random`, the default of each.
struct Sampler {
  Decisions decisions;
  Random* random = nullptr;
};

/// How one workload is computed, and the trace of the steps that led there. It starts with every
/// stage computed whole, in plain loops. A step that does not apply throws `Refusal`.
class Schedule {
 public:
  /// `workload` must outlive the schedule.
  explicit Schedule(const Workload& workload, Sampler sampler = {});
  explicit Schedule(Workload&&, Sampler = {}) = delete;

  /// Applies and records a primitive: `auto [outer, inner] = schedule.apply(Split{loop, 8});`
  template <class Primitive>
  auto apply(const Primitive& step) {
    trace_.steps.emplace_back(step);
    try {
      return step.apply(draft_);
    } catch (...) {
      trace_.steps.pop_back();
      throw;
    }
  }

  /// Chooses among `options`, of which `preferred` is the default. Random draws follow `weights`,
  /// if there are any.
  int64_t sample_category(const std::string& decision, std::vector<int64_t> options,
                          int64_t preferred, std::span<const double> weights = {});
  bool sample_flag(const std::string& decision, bool preferred);
  /// Chooses a tile size up to `extent`, among those that leave no very short last tile. The
  /// default is the nearest to `preferred`.
  int64_t sample_tile(const std::string& decision, int64_t extent, int64_t preferred);
  /// Chooses one of `loops` at which to compute `stage`, or none, and computes it there.
  std::optional<LoopRef> sample_compute_location(const std::string& stage,
                                                 const std::vector<LoopRef>& loops,
                                                 const std::optional<LoopRef>& preferred);

  /// Whether every decision takes its default.
  [[nodiscard]] bool takes_defaults() const {
    return sampler_.random == nullptr && sampler_.decisions.empty();
  }
  [[nodiscard]] const Workload& workload() const { return draft_.workload(); }
  [[nodiscard]] const Draft& draft() const { return draft_; }
  [[nodiscard]] const Trace& trace() const { return trace_; }

 private:
  Draft draft_;
  Sampler sampler_;
  Trace trace_;
};

/// Applies each step of `trace`. A refusal names the step.
[[nodiscard]] Schedule replay(const Workload& workload, const Trace& trace);

}  // namespace hone
