#include "builder.h"

#include <algorithm>
#include <utility>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/schedule/offload.h"
#include "interior.h"
#include "long_sums.h"

namespace hone {
namespace {

constexpr int64_t most_lanes = 256;
constexpr int64_t most_unrolled_copies = 1024;
/// A GPU's compiler does its own unrolling, and one tensor-core instruction stands for many copies.
constexpr int64_t most_copies_in_gpu_block = 16 * most_unrolled_copies;

}  // namespace

std::vector<LoopId> LoopBuilder::spatial_loops(const StageSchedule& schedule, Loops loops) {
  std::vector<LoopId> spatial;
  std::ranges::copy_if(loops, std::back_inserter(spatial),
                       [&](LoopId loop) { return !schedule.loops[loop].reduces; });
  return spatial;
}

Stmt LoopBuilder::whole_stages(bool prepared) {
  std::vector<Stmt> statements;
  const std::vector<Tensor> temporaries = prepared ? std::vector<Tensor>{} : reserve_whole_stages();
  std::map<std::string, std::vector<Stmt>> definitions;  // by the last stage of a library call
  for (const StageSchedule& schedule : state_.stages()) {
    if (schedule.location || schedule.prepared != prepared) continue;
    const Tensor& tensor = schedule.stage.tensor;
    const bool is_inner = schedule.offload && schedule.offload->stage != schedule.name();
    Stmt loops = produce(schedule, whole_region(tensor.shape()));
    if (schedule.initialises) loops = unless_in_place(*schedule.initialises, loops);
    if (schedule.offload) {
      std::vector<Stmt>& definition = definitions[schedule.offload->stage];
      definition.push_back(loops);
      if (is_inner) continue;
      loops = library_call(*schedule.offload, sequence(definition));
    }
    statements.push_back(loops);
  }
  Stmt body = sequence(statements);
  for (const Tensor& tensor : temporaries) body = Allocate{tensor, body};
  return body;
}

std::vector<Tensor> LoopBuilder::reserve_whole_stages() {
  std::vector<Tensor> temporaries;
  for (const StageSchedule& schedule : state_.stages()) {
    const Tensor& tensor = schedule.stage.tensor;
    if (schedule.result_element) scratch_.emplace(tensor, result_scratch(schedule));
    if ((schedule.location && !schedule.is_carried) || schedule.prepared || schedule.initialises ||
        state_.is_result(tensor))
      continue;
    const Scratch& kept = scratch_.emplace(tensor, whole_scratch(state_, schedule)).first->second;
    // A library call's inner stages are stored only in its definition.
    if (!schedule.offload || schedule.offload->stage == schedule.name())
      temporaries.push_back(kept.tensor);
  }
  for (const StageSchedule& schedule : state_.stages()) {
    const std::optional<Tensor>& update = schedule.initialises;
    if (!update) continue;
    scratch_.emplace(schedule.stage.tensor, scratch_.contains(*update)
                                                ? scratch_.at(*update)
                                                : Scratch{*update, Indices(update->rank())});
  }
  return temporaries;
}

Stmt LoopBuilder::unless_in_place(const Tensor& update, const Stmt& copy) const {
  const std::optional<Tensor> operand =
      state_.is_result(update) ? overwritten_operand(state_.workload(), update) : std::nullopt;
  if (!operand) return copy;
  const Indices origin(update.rank());
  return If{!same_address((*operand)(origin), update(origin)), copy, {}};
}

Stmt LoopBuilder::library_call(const Offload& offload, Stmt definition) const {
  const auto call = match_pattern(state_, offload.stage, offload.pattern);
  require(call.has_value(), "stage {} no longer ends a {}", offload.stage, offload.pattern);
  std::vector<std::string> covered;
  for (const StageSchedule& other : state_.stages()) {
    if (!other.offload || other.offload->stage != offload.stage) continue;
    covered.push_back(other.name());
    if (other.name() != offload.stage)
      definition = Allocate{scratch_.at(other.stage.tensor).tensor, definition};
  }
  require(covered == call->stages, "the {} that ends in stage {} has changed", offload.pattern,
          offload.stage);
  return describe_call(*call, offload.backend, definition, [&](const Load& element) {
    return *localise(element.tensor(element.indices)).as<Load>();
  });
}

Stmt LoopBuilder::produce(const StageSchedule& schedule, const Region& region) {
  if (schedule.is_bulk_copy) return bulk_copies(schedule, region);
  const Cursor start(schedule, region);
  const Loops order = schedule.order;
  if (is_update(schedule.stage))
    return nest(start, order, Reads::Yes, [&](const Cursor& at) { return write(at); });
  if (!schedule.stage.is_reduction()) {
    return nest(start, order, Reads::Yes, [&](const Cursor& at) { return store(at, formula(at)); });
  }
  const auto reduces = [&](LoopId loop) { return schedule.loops[loop].reduces; };
  const size_t first = std::ranges::find_if(order, reduces) - order.begin();
  return nest(start, order.first(first), Reads::Yes, [&](const Cursor& at) {
    return runs_of(schedule) ? long_sum(at, order.subspan(first))
                             : reduction(at, order.subspan(first));
  });
}

Stmt LoopBuilder::for_elements(const Cursor& outside, Loops loops, const Body& body) {
  return nest(outside, spatial_loops(outside.schedule(), loops), Reads::No, body);
}

Stmt LoopBuilder::nest(const Cursor& at, Loops loops, Reads reads, const Body& body) {
  if (loops.empty()) return body(at);
  const LoopId loop = loops[0];
  const Loop& self = at.schedule().loops[loop];
  const bool parallel = self.kind == LoopKind::Parallel;
  require(!(parallel && in_parallel_), "parallel loop {} is inside another; fuse them",
          at.schedule().ref(loop));
  in_parallel_ |= parallel;
  const bool was_in_block =
      std::exchange(in_gpu_block_, in_gpu_block_ || self.kind == LoopKind::GpuBlock);
  const bool was_in_thread =
      std::exchange(in_gpu_thread_, in_gpu_thread_ || self.kind == LoopKind::GpuThread);
  const std::optional<Runs> runs = self.reduces ? runs_of(at.schedule()) : std::nullopt;
  const bool is_cut = runs && runs->loop == loop;
  // Most fused loops need no counter of their own, and so no division.
  const bool by_parts = !self.parts.empty() && self.kind != LoopKind::Vectorized &&
                        self.depth == 1 && !is_cut && !self.blocks;
  if (by_parts) (void)at.extent(loop);
  const Body iteration = [&](const Cursor& inside) {
    const auto rest = [&] { return nest(inside, loops.subspan(1), reads, body); };
    if (reads == Reads::No) return rest();
    const Stmt whole = with_attachments(inside, loop, rest);
    return self.specialized ? with_unguarded_interior(whole) : whole;
  };
  const Body each = [&](Cursor entered) {
    if (by_parts) entered.enter(loop, fused_value(entered, self.parts));
    return fork(entered, [&](const Cursor& inside) {
      return self.reduces ? with_shortcut(inside, iteration) : iteration(inside);
    });
  };
  Stmt result = self.blocks
                    ? enter_in_turns(at, loop, *self.blocks, each)
                    : enter(at, by_parts ? Loops(self.parts) : loops.first(1), self.kind, each);
  in_parallel_ &= !parallel;
  in_gpu_block_ = was_in_block;
  in_gpu_thread_ = was_in_thread;

  // An extent of 1 leaves no loop, and `result` may then be an inner one.
  const auto* made = result.as<For>();
  if (made != nullptr && (self.is_early || (!self.instructions.empty() && at.extent(loop) != 1))) {
    For named = *made;
    named.instructions = self.instructions;
    named.is_early = self.is_early;
    return named;
  }
  if (made == nullptr || made->kind != LoopKind::Serial || by_parts || at.extent(loop) == 1)
    return result;
  const auto pipelined = [&](For own) {
    own.depth = self.depth;
    return own;
  };
  if (!is_cut) return pipelined(*made);
  const Loops order = at.schedule().order;
  const Loops from_here(std::ranges::find(order, loop), order.end());
  return in_runs(*made, runs->iterations, [&](const Expr& first, const For& run) {
    return sequence({carry_over(at, from_here, first), pipelined(run)});
  });
}

Expr LoopBuilder::fused_value(const Cursor& at, Loops parts) {
  Expr value = 0;
  for (const LoopId part : parts) value = value * at.extent(part) + at.value(part).value();
  return value;
}

Stmt LoopBuilder::enter(Cursor at, Loops loops, LoopKind kind, const Body& body) {
  if (loops.empty()) return body(at);
  const LoopRef loop = at.schedule().ref(loops[0]);
  const Expr extent = at.extent(loops[0]);
  if (extent.range().max <= 0) return {};
  if (extent == 1 && !is_gpu_loop(kind)) {
    at.enter(loops[0], 0);
    return enter(at, loops.subspan(1), kind, body);
  }
  const int64_t outside = unrolled_copies_;
  const int64_t copies = in_gpu_block_ ? most_copies_in_gpu_block : most_unrolled_copies;
  const int64_t limit = kind == LoopKind::Vectorized ? most_lanes : copies / outside;
  const bool unrolls = kind == LoopKind::Unrolled || kind == LoopKind::Tensorized;
  if (unrolls || kind == LoopKind::Vectorized) {
    require(extent.range().max <= limit,
            "{} loop {} has {} iterations, and may have {}; split it first", kind, loop, extent,
            limit);
  }
  if (unrolls) unrolled_copies_ *= extent.range().max;
  const Var var(loop.stage + "_" + loop.name, extent);
  at.enter(loops[0], var);
  const std::vector<Var> around = serial_loops_;
  if (kind == LoopKind::Serial) serial_loops_.push_back(var);
  if (kind == LoopKind::Parallel) serial_loops_.clear();
  const Stmt inside = enter(at, loops.subspan(1), kind, body);
  serial_loops_ = around;
  unrolled_copies_ = outside;
  return For{var, kind, inside};
}

Stmt LoopBuilder::enter_in_turns(Cursor at, LoopId loop, int64_t blocks, const Body& body) {
  const LoopRef own = at.schedule().ref(loop);
  const Expr extent = at.extent(loop);
  const Var block(own.stage + "_" + own.name, simplify(minimum(extent, blocks)));
  const Var turn(block.name() + "_turn", simplify(ceil_div(extent - block, blocks)));
  at.enter(loop, turn * blocks + block);
  return For{block, LoopKind::GpuBlock, For{turn, LoopKind::Serial, body(at)}};
}

Stmt LoopBuilder::branch(const Expr& condition, const std::function<Stmt()>& then,
                         const std::function<Stmt()>& otherwise) {
  if (const auto known = condition.as_int()) return *known != 0 ? then() : otherwise();
  return If{condition, then(), otherwise()};
}

Stmt LoopBuilder::fork(const Cursor& at, const Body& body) {
  const auto next = at.next_fork();
  if (!next) return body(at);
  const auto with_extent = [&](const Expr& extent) {
    Cursor fixed = at;
    fixed.fix_extent(next->inner, extent);
    return fork(fixed, body);
  };
  return branch(
      next->is_full, [&] { return with_extent(next->full_extent); },
      [&] { return with_extent(next->tail_extent); });
}

}  // namespace hone
