#pragma once
// How a workload is computed: schedules, and the traces that they are stored as.
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hone/error.h"
#include "hone/random.h"
#include "hone/steps.h"
#include "hone/workload.h"

namespace hone {

/// The value chosen for each sampling decision, by name.
using Decisions = std::map<std::string, int64_t>;

/// A schedule's only stored form: the steps that made it.
struct Trace {
  std::vector<Step> steps;

  [[nodiscard]] std::vector<Sample> samples() const;
  [[nodiscard]] Decisions decisions() const;
  /// The backend that it hands work to, if any.
  [[nodiscard]] std::optional<std::string> backend() const;
  /// 16 hexadecimal digits that identify the schedule. Samples are left out, so traces that reach
  /// the same steps through other decisions have the same hash.
  [[nodiscard]] std::string hash() const;
};

/// Each way to move one decision of `trace` to a neighbouring option: just that one decision.
std::vector<Decisions> single_steps(const Trace& trace);

/// One line of JSON, with its format's version.
std::string to_json(const Trace& trace);
/// Throws `Error`, naming the step at fault.
Trace parse_trace(std::string_view json);

/// A line for each step.
std::string to_string(const Trace& trace);
std::string to_string(const Step& step);

/// Where sampling steps get their values: from `decisions` if it has one that is still an option,
/// else at random, else, with no `random`, the default of each.
struct Sampler {
  Decisions decisions;
  Random* random = nullptr;
};

/// How one workload is computed, and the trace of the steps that led there. It starts with every
/// stage computed whole, in plain loops. A step that does not apply changes nothing, and throws a
/// `Refusal` with the step, what stood in its way and the loops as they stand.
///
/// Stages, operands and loops go by the names that you gave them, and also by the workload's
/// canonical ones. An answer has those in which it was asked. The trace has only the latter.
class Schedule {
 public:
  explicit Schedule(const Workload& workload, Sampler sampler = {});

  Schedule(const Schedule& other);
  Schedule(Schedule&& other) noexcept;
  Schedule& operator=(Schedule other) noexcept;
  ~Schedule();

  /// Applies and records a primitive: `auto [outer, inner] = schedule.apply(Split{loop, 8});`
  template <class Primitive>
  auto apply(const Primitive& step) {
    if (!named_) return apply_as_spelled(step);
    const auto [asked, spelled] = apply_to_twin(step);
    return asked->apply_as_spelled(std::get<Primitive>(spelled));
  }

  // Each `decision` has a name of its own, under which the search changes it.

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

  [[nodiscard]] const Workload& workload() const;
  /// The stages as they stand, in dependency order and under canonical names: steps add, remove and
  /// rewrite them.
  [[nodiscard]] std::vector<Stage> stages() const;
  /// The loops of a stage as they stand, from the outermost.
  [[nodiscard]] std::vector<LoopRef> loops(const std::string& stage) const;
  [[nodiscard]] const Trace& trace() const { return trace_; }

  // These belong to the toolkit, which may change between releases.
  /// Whether every decision takes its default.
  [[nodiscard]] bool takes_defaults() const {
    return sampler_.random == nullptr && sampler_.decisions.empty();
  }
  [[nodiscard]] const ScheduleState& state() const { return *state_; }
  [[nodiscard]] Sampler& sampler() { return sampler_; }
  /// The same schedule under the names that its workload was given.
  [[nodiscard]] const Schedule& as_named() const { return named_ ? *named_ : *this; }

 private:
  template <class Primitive>
  auto apply_as_spelled(const Primitive& step) {
    trace_.steps.emplace_back(step);
    try {
      return step.apply(*state_);
    } catch (const Refusal& refusal) {
      withdraw_last_step(refusal);
    }
  }
  /// Applies `step` to whichever of this and `named_` it does not speak of. Returns the other, and
  /// what remains to be applied there.
  std::pair<Schedule*, Step> apply_to_twin(const Step& step);
  [[noreturn]] void withdraw_last_step(const Refusal& refusal);

  std::unique_ptr<ScheduleState> state_;
  Sampler sampler_;
  Trace trace_;
  /// It takes every step too, so their stages and loops correspond by position.
  std::unique_ptr<Schedule> named_;
};

/// Each stage's loops as they stand, with their extents and kinds.
std::string to_string(const Schedule& schedule);
/// The program that the schedule leads to. Refuses steps that, each valid alone, do not fit
/// together.
std::string show_loops(const Schedule& schedule);

/// Applies each step of `trace`. A refusal names the step.
[[nodiscard]] Schedule replay(const Workload& workload, const Trace& trace);

}  // namespace hone
