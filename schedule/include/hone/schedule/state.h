#pragma once
// The value that primitives edit and that lowering reads.
#include <optional>
#include <string>
#include <vector>

#include "hone/core/printable.h"
#include "hone/ir/stage.h"
#include "hone/ir/stmt.h"
#include "hone/schedule.h"

namespace hone {

template <>
inline constexpr bool printable<LoopRef> = true;

/// A position in `StageSchedule::loops`.
using LoopId = size_t;

/// An axis, or a loop made from others. One that was split or fused stays, to say how.
struct Loop {
  struct Halves {
    LoopId outer, inner;
    int64_t factor;
    Tail tail;
  };

  std::string name;
  bool reduces = false;
  /// It counts the steps of a scan or the writes of an update, whose order matters.
  bool is_sequential = false;
  LoopKind kind = LoopKind::Serial;
  bool specialized = false;
  int64_t depth = 1;                      // of its pipeline
  std::vector<std::string> instructions;  // as in `For`
  bool is_early = false;                  // likewise
  /// The most blocks that take its iterations, in turn.
  std::optional<int64_t> blocks;
  std::optional<LoopId> split_from;
  std::optional<Halves> halves;
  std::vector<LoopId> parts;  // what it was fused from
  std::optional<LoopId> fused_into;
};

/// The most products that one accumulator takes, before it is carried over into a total.
inline constexpr int64_t longest_run_of_products = 4096;

struct StageSchedule {
  explicit StageSchedule(Stage formula);

  Stage stage;
  /// The axes, then the reduced axes, then the loops made from them.
  std::vector<Loop> loops;
  /// The loops that run, from the outermost.
  std::vector<LoopId> order;
  /// With none, it is computed whole, before its readers.
  std::optional<LoopRef> location;
  /// Computed once, while weights are prepared.
  bool prepared = false;
  std::optional<LoopRef> cache_write;
  std::vector<PrefetchAhead> prefetches;
  std::vector<PrefetchNext> panel_prefetches;
  /// Empty unless it is padded.
  std::vector<int64_t> multiples;
  std::optional<int64_t> row_gap;
  MemoryScope scope = MemoryScope::Global;
  int64_t swizzle = 0;  // as in `Allocate`
  bool is_bulk_copy = false;
  /// For a result whose axes have been joined: where its element at `stage.axes` is stored.
  std::optional<Load> result_element;
  /// The most terms that one of its accumulators may take, if fewer than usual.
  std::optional<int64_t> longest_run;
  /// The library call that computes it, with the other stages of the pattern.
  std::optional<Offload> offload;
  /// Flags, of which one is set wherever the stage is read. Lowering may skip it where none is.
  std::optional<Tensor> read_only_if;
  /// Part of Winograd's guard. Left unscheduled, it moves into a loop with the stages that it
  /// reads.
  bool is_guard = false;
  /// It holds the initial values of this update, in the update's own memory.
  std::optional<Tensor> initialises;
  /// For a scan: the loop in which it, and the scans that it reads, take their steps.
  std::optional<LoopRef> step_loop;
  /// A scan that is computed in another's loop, a step at a time, but is kept for later steps.
  bool is_carried = false;
  /// From here on, the terms along the last reduced axis change nothing, so lowering may stop.
  std::optional<Expr> term_limit;
  /// The formula is `select(condition, a, b)`, where `a` would be right everywhere and `b` is
  /// cheap. Lowering takes `b`, and skips what `a` reads, where the condition fails for a whole
  /// tile.
  bool has_shortcut = false;

  [[nodiscard]] const std::string& name() const { return stage.tensor.name(); }
  /// Whether a step has placed it, or changed its loops in any way.
  [[nodiscard]] bool is_scheduled() const;
  /// Whether a step has made new loops, or something else that rests on the present ones.
  [[nodiscard]] bool has_reshaped_loops() const;
  [[nodiscard]] bool is_padded() const { return !multiples.empty(); }
  [[nodiscard]] LoopRef ref(LoopId loop) const { return {name(), loops[loop].name}; }
  /// The most iterations that `loop` has if the stage is computed whole.
  [[nodiscard]] Expr whole_extent(LoopId loop) const;
  /// Where `loop` stands in `order`. Refuses one that is not there, listing those that are.
  [[nodiscard]] size_t position(const LoopRef& loop) const;
  /// Refuses a loop whose body cannot hold another stage or a prefetch.
  void require_room_in(const LoopRef& loop) const;
  [[nodiscard]] bool reads(const Tensor& tensor) const;
  /// Starts again from plain loops, for a formula that has been rewritten. The stage keeps its
  /// location, and its part in a scan.
  void restart_with(Stage formula);
  /// Makes the loop over a scan's own axis its `step_loop`, and the outermost.
  void count_steps();
};

class ScheduleState {
 public:
  explicit ScheduleState(const Workload& workload);

  [[nodiscard]] const Workload& workload() const { return workload_; }
  /// In dependency order. An inlined stage is gone.
  [[nodiscard]] const std::vector<StageSchedule>& stages() const { return stages_; }
  [[nodiscard]] const StageSchedule& stage(const std::string& name) const;
  StageSchedule& stage(const std::string& name);
  /// The stage that computes `tensor`, or null for an operand.
  [[nodiscard]] const StageSchedule* producer(const Tensor& tensor) const;
  /// The later stages that read `tensor`. A scan may be read by earlier ones too.
  [[nodiscard]] std::vector<const StageSchedule*> readers(const Tensor& tensor) const;
  /// For the analyses of `ir`.
  [[nodiscard]] std::function<const Stage*(const Tensor&)> stage_lookup() const;
  [[nodiscard]] bool is_result(const Tensor& tensor) const;
  /// Whether it is a constant operand, or a stage that is prepared with the weights.
  [[nodiscard]] bool is_layout_free(const Tensor& tensor) const;
  /// Whether steps may inline `stage` or place it in a loop.
  [[nodiscard]] bool is_movable(const StageSchedule& stage) const;
  /// Whether a scan or an update could take all its steps for one index along its axis at position
  /// `axis` before it starts on the next.
  [[nodiscard]] bool is_independent(const StageSchedule& stage, size_t axis) const;
  /// Whether `stage` runs within an iteration of `loop`.
  [[nodiscard]] bool runs_inside(const StageSchedule& stage, const LoopRef& loop) const;

  /// For steps that replace a stage's loops, such as to `action` it.
  void require_plain_loops(const std::string& name, std::string_view action) const;
  /// The same, for steps that replace the whole stage: it must not have been placed either.
  void require_unplaced(const std::string& name, std::string_view action) const;
  /// `stem`, numbered if a stage has that name.
  [[nodiscard]] std::string unused_name(const std::string& stem) const;
  // These invalidate references to stages.
  void insert_before(const std::string& reader, StageSchedule stage);
  void erase(const std::string& name);
  /// Erases those of `tensors` that a rewrite has left without readers.
  void erase_unread(const std::vector<Tensor>& tensors);

 private:
  void place_steps(const Recurrence& recurrence);
  [[nodiscard]] ptrdiff_t index_of(const std::string& name) const;

  Workload workload_;
  std::vector<StageSchedule> stages_;
};

}  // namespace hone
