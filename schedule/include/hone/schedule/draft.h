#pragma once
// The value that primitives edit and that lowering reads.
#include <optional>
#include <string>
#include <vector>

#include "hone/core/printable.h"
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
  LoopKind kind = LoopKind::Serial;
  bool specialized = false;
  bool double_buffered = false;
  std::optional<LoopId> split_from;
  std::optional<Halves> halves;
  std::vector<LoopId> parts;  // what it was fused from
  std::optional<LoopId> fused_into;
};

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
  /// The library call that computes it, with the other stages of the pattern.
  std::optional<Offload> offload;
  /// Flags, of which one is set wherever the stage is read. Lowering may skip it where none is.
  std::optional<Tensor> read_only_if;
  /// Part of Winograd's guard. Left unscheduled, it moves into a loop with the stages that it
  /// reads.
  bool is_guard = false;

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
};

class Draft {
 public:
  explicit Draft(const Workload& workload);

  [[nodiscard]] const Workload& workload() const { return workload_; }
  /// In dependency order. An inlined stage is gone.
  [[nodiscard]] const std::vector<StageSchedule>& stages() const { return stages_; }
  [[nodiscard]] const StageSchedule& stage(const std::string& name) const;
  StageSchedule& stage(const std::string& name);
  /// The stage that computes `tensor`, or null for an operand.
  [[nodiscard]] const StageSchedule* producer(const Tensor& tensor) const;
  [[nodiscard]] std::vector<const StageSchedule*> readers(const Tensor& tensor) const;
  [[nodiscard]] bool is_result(const Tensor& tensor) const;
  /// Whether it is a constant operand, or a stage that is prepared with the weights.
  [[nodiscard]] bool is_layout_free(const Tensor& tensor) const;
  /// Whether `stage` runs within an iteration of `loop`.
  [[nodiscard]] bool runs_inside(const StageSchedule& stage, const LoopRef& loop) const;

  /// For steps that replace a stage's loops, such as to `action` it.
  void require_plain_loops(const std::string& name, std::string_view action) const;
  /// `stem`, numbered if a stage has that name.
  [[nodiscard]] std::string unused_name(const std::string& stem) const;
  // Both invalidate references to stages.
  void insert_before(const std::string& reader, StageSchedule stage);
  void erase(const std::string& name);

 private:
  [[nodiscard]] ptrdiff_t index_of(const std::string& name) const;

  Workload workload_;
  std::vector<StageSchedule> stages_;
};

}  // namespace hone
