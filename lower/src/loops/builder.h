#pragma once
#include <functional>
#include <map>
#include <span>
#include <unordered_map>

#include "cursor.h"
#include "hone/ir/stmt.h"
#include "hone/schedule/state.h"
#include "scratch.h"

namespace hone {

/// Builds a schedule's loops from the outside in. At each loop it infers which part of the stages
/// computed there is needed, and builds their loops in turn.
class LoopBuilder {
 public:
  explicit LoopBuilder(const ScheduleState& state) : state_(state) {}

  /// The stages that are computed whole: those prepared with the weights, or else the others.
  Stmt whole_stages(bool prepared);

 private:
  using Loops = std::span<const LoopId>;
  using Body = std::function<Stmt(const Cursor&)>;
  /// Whether a nest evaluates the formula, and so needs the stages computed at its loops.
  enum class Reads : bool { No, Yes };

  // builder.cc: the loops of one stage.
  static std::vector<LoopId> spatial_loops(const StageSchedule& schedule, Loops loops);
  /// Finds memory for the stages that are kept whole, and returns what must be allocated.
  std::vector<Tensor> reserve_whole_stages();
  /// Skips `copy`, which initialises `update`, if the caller passed the same memory for both.
  [[nodiscard]] Stmt unless_in_place(const Tensor& update, const Stmt& copy) const;
  [[nodiscard]] Stmt library_call(const Offload& offload, Stmt definition) const;
  Stmt produce(const StageSchedule& schedule, const Region& region);
  /// Runs `body` on each element that `loops` reach, leaving out those that reduce.
  Stmt for_elements(const Cursor& outside, Loops loops, const Body& body);
  Stmt nest(const Cursor& at, Loops loops, Reads reads, const Body& body);
  static Expr fused_value(const Cursor& at, Loops parts);
  Stmt enter(Cursor at, Loops loops, LoopKind kind, const Body& body);
  /// For a loop whose iterations are taken in turn by at most so many `blocks`.
  static Stmt enter_in_turns(Cursor at, LoopId loop, int64_t blocks, const Body& body);
  static Stmt branch(const Expr& condition, const std::function<Stmt()>& then,
                     const std::function<Stmt()>& otherwise);
  /// Lowers `body` once for full tiles and once for the last, of each split that is peeled here.
  static Stmt fork(const Cursor& at, const Body& body);

  // bulk_copies.cc: what stands in for the loops of a stage that the copy engine fetches.
  [[nodiscard]] Stmt bulk_copies(const StageSchedule& schedule, const Region& region) const;

  // reductions.cc: accumulators.
  /// A reduction whose accumulators are carried over into a total between its runs.
  Stmt long_sum(const Cursor& outside, Loops loops);
  /// Carries the accumulators of `loops` over into the total, unless the run that the first of
  /// them starts at `first` is the sum's first.
  Stmt carry_over(const Cursor& outside, Loops loops, const Expr& first);
  /// `loops` starts with the outermost one that reduces.
  Stmt reduction(const Cursor& outside, Loops loops);
  /// Runs `loops` on a local tile that spans the axes that they cover.
  Stmt accumulate(const Cursor& outside, Loops loops, const Expr& is_first);

  // attachments.cc: the stages and prefetches that are placed at a loop.
  /// Puts the stages computed at `loop`, and its prefetches, before `rest`.
  Stmt with_attachments(const Cursor& at, LoopId loop, const std::function<Stmt()>& rest);
  /// For a stage that `has_shortcut`: runs `iteration` on one side of its formula or the other,
  /// by whether its condition can hold anywhere from here.
  static Stmt with_shortcut(const Cursor& at, const Body& iteration);
  /// Whether the flags that say where `host` reads `producer` are ready at `loop`. A GPU's threads
  /// cannot branch on what another has found.
  [[nodiscard]] bool can_skip(const StageSchedule& producer, const StageSchedule& host,
                              const LoopRef& loop) const;
  /// Computes `fallback` before `rest` if any of its flags is set here. Otherwise `rest` runs
  /// without the choice.
  Stmt with_fallback(const Cursor& at, const StageSchedule& fallback, const Region& region,
                     const std::function<Stmt()>& rest);
  /// What one iteration of `loop` needs of each stage that runs inside it, readers first.
  [[nodiscard]] std::unordered_map<Tensor, Region> regions_needed(const Cursor& at,
                                                                  const LoopRef& loop) const;
  [[nodiscard]] Stmt hints(const Cursor& at, const LoopRef& loop) const;
  /// Where an update writes `distance` writes from here, if it can be prefetched.
  [[nodiscard]] std::optional<Load> later_write(const Cursor& at, int64_t distance) const;
  /// Where each of the stage's loads of the tensor `name` starts from here, if it can be
  /// prefetched.
  [[nodiscard]] std::vector<Load> first_reads(const Cursor& at, const std::string& name) const;

  // elements.cc: reading and writing the element that a cursor has reached.
  /// `expr` with the stage's axes at the first values that they take from here.
  static Expr at_start(const Cursor& at, const Expr& expr);
  static Indices element(const Cursor& at);
  /// Redirects each load to where its tensor is kept.
  [[nodiscard]] Expr localise(const Expr& expr) const;
  [[nodiscard]] Expr formula(const Cursor& at) const;
  /// Only a stage that is computed in a loop has room for its padding.
  static Expr is_stored(const Cursor& at);
  [[nodiscard]] Expr stored_so_far(const Cursor& at) const;
  /// One write of an update.
  [[nodiscard]] Stmt write(const Cursor& at) const;
  static Expr load_from(const Scratch& tile, const Cursor& at);
  [[nodiscard]] Stmt store_in(const Scratch& tile, const Cursor& at, const Expr& value,
                              std::optional<Reducer> reducer = {}) const;
  /// A `Store` knows the four built-in reducers. Any other is written out.
  [[nodiscard]] Store make_store(const Cursor& at, const Load& target, const Expr& value,
                                 std::optional<Reducer> reducer) const;
  [[nodiscard]] Stmt store(const Cursor& at, const Expr& value,
                           std::optional<Reducer> reducer = {}) const;

  const ScheduleState& state_;
  std::unordered_map<Tensor, Scratch> scratch_;
  /// By stage: the local tile that is being summed into, and the total of a long sum.
  std::map<std::string, Scratch> tiles_, totals_;
  bool in_parallel_ = false;
  bool in_gpu_block_ = false;
  bool in_gpu_thread_ = false;
  int64_t unrolled_copies_ = 1;
  /// Those around the statement that is being built, within its task.
  std::vector<Var> serial_loops_;
};

}  // namespace hone
