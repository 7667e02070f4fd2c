#include "hone/schedule/lower.h"

#include <algorithm>
#include <utility>

#include "cursor.h"
#include "double_buffer.h"
#include "flags.h"
#include "growth.h"
#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/schedule/offload.h"
#include "interior.h"
#include "long_sums.h"
#include "padding.h"
#include "prefetch.h"
#include "regions.h"
#include "scratch.h"

namespace hone {
namespace {

constexpr int64_t most_lanes = 256;
constexpr int64_t most_unrolled_copies = 1024;
/// A GPU's compiler does its own unrolling, and one tensor-core instruction stands for many copies.
constexpr int64_t most_copies_in_gpu_block = 16 * most_unrolled_copies;

using Loops = std::span<const LoopId>;
using Body = std::function<Stmt(const Cursor&)>;

std::vector<LoopId> spatial_loops(const StageSchedule& schedule, Loops loops) {
  std::vector<LoopId> spatial;
  std::ranges::copy_if(loops, std::back_inserter(spatial),
                       [&](LoopId loop) { return !schedule.loops[loop].reduces; });
  return spatial;
}

/// Later steps can undo what an earlier one checked.
void check_fit(const Draft& draft, const StageSchedule& schedule) {
  for (const LoopId loop : schedule.order) {
    require(schedule.loops[loop].kind != LoopKind::Vectorized || loop == schedule.order.back(),
            "vectorized loop {} is not the innermost", schedule.ref(loop));
    if (schedule.loops[loop].specialized) schedule.require_room_in(schedule.ref(loop));
  }
  for (const PrefetchAhead& prefetch : schedule.prefetches) schedule.require_room_in(prefetch.loop);
  for (const PrefetchNext& next : schedule.panel_prefetches) schedule.require_room_in(next.loop);
  if (!schedule.location) return;
  const StageSchedule& host = draft.stage(schedule.location->stage);
  require(!schedule.offload && !host.offload,
          "stage {} cannot be computed at {}: a library computes one of the two", schedule.name(),
          *schedule.location);
  host.require_room_in(*schedule.location);
  for (const StageSchedule* reader : draft.readers(schedule.stage.tensor)) {
    require(draft.runs_inside(*reader, *schedule.location),
            "stage {} is computed at {}, but {} reads it outside", schedule.name(),
            *schedule.location, reader->name());
  }
}

class Lowering {
 public:
  explicit Lowering(const Draft& draft) : draft_(draft) {}

  /// The stages that are computed whole: those prepared with the weights, or else the others.
  Stmt whole_stages(bool prepared) {
    std::vector<Stmt> statements;
    std::vector<Tensor> temporaries;
    std::map<std::string, std::vector<Stmt>> definitions;  // by the last stage of a library call
    for (const StageSchedule& schedule : draft_.stages()) {
      if (schedule.location || schedule.prepared != prepared) continue;
      const Tensor& tensor = schedule.stage.tensor;
      const Region whole = whole_region(tensor.shape());
      const bool is_inner = schedule.offload && schedule.offload->stage != schedule.name();
      if (!prepared && !draft_.is_result(tensor)) {
        const auto kept = scratch_.emplace(tensor, scratch_for(schedule, whole, tensor.name()));
        if (!is_inner) temporaries.push_back(kept.first->second.tensor);
      }
      Stmt loops = produce(schedule, whole);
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

 private:
  /// Whether a nest evaluates the formula, and so needs the stages computed at its loops.
  enum class Reads : bool { No, Yes };

  [[nodiscard]] Stmt library_call(const Offload& offload, Stmt definition) const {
    const auto call = match_pattern(draft_, offload.stage, offload.pattern);
    require(call.has_value(), "stage {} no longer ends a {}", offload.stage, offload.pattern);
    std::vector<std::string> covered;
    for (const StageSchedule& other : draft_.stages()) {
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

  Stmt produce(const StageSchedule& schedule, const Region& region) {
    const Cursor start(schedule, region);
    const Loops order = schedule.order;
    if (!schedule.stage.is_reduction()) {
      return nest(start, order, Reads::Yes,
                  [&](const Cursor& at) { return store(at, formula(at)); });
    }
    const auto reduces = [&](LoopId loop) { return schedule.loops[loop].reduces; };
    const size_t first = std::ranges::find_if(order, reduces) - order.begin();
    return nest(start, order.first(first), Reads::Yes, [&](const Cursor& at) {
      return runs_of(schedule) ? long_sum(at, order.subspan(first))
                               : reduction(at, order.subspan(first));
    });
  }

  /// A reduction whose accumulators are carried over into a total between its runs.
  Stmt long_sum(const Cursor& outside, Loops loops) {
    const StageSchedule& schedule = outside.schedule();
    const Scratch total = scratch_for(schedule, outside.domain(), schedule.name() + "_total");
    totals_.insert_or_assign(schedule.name(), total);
    const Expr zero = identity(Reducer::Sum, total.tensor.type());
    const Stmt clear =
        for_elements(outside, loops, [&](const Cursor& at) { return store_in(total, at, zero); });
    const Stmt runs = reduction(outside, loops);
    const Stmt add_total = for_elements(outside, loops, [&](const Cursor& at) {
      return store(at, load_from(total, at), Reducer::Sum);
    });
    return Allocate{total.tensor, sequence({clear, runs, add_total})};
  }

  /// Carries the accumulators of `loops` over into the total, unless the run that the first of
  /// them starts at `first` is the sum's first.
  Stmt carry_over(const Cursor& outside, Loops loops, const Expr& first) {
    const StageSchedule& schedule = outside.schedule();
    const Scratch& total = totals_.at(schedule.name());
    const Scratch sum = scratch_for(schedule, outside.domain(), schedule.name() + "_carried");
    const auto tile = tiles_.find(schedule.name());
    const auto part = [&](const Cursor& at) {
      return tile != tiles_.end() ? load_from(tile->second, at) : stored_so_far(at);
    };
    const Body add = [&](const Cursor& at) {
      return store_in(sum, at, load_from(total, at) + part(at));
    };
    const Body keep_error = [&](const Cursor& at) {
      const Expr error = rounding_error(load_from(total, at), part(at), load_from(sum, at));
      return tile != tiles_.end() ? store_in(tile->second, at, error) : store(at, error);
    };
    const Body keep_sum = [&](const Cursor& at) { return store_in(total, at, load_from(sum, at)); };
    std::vector<Stmt> steps;
    for (const Body& step : {add, keep_error, keep_sum})
      steps.push_back(for_elements(outside, loops, step));

    Cursor in_run = outside;
    in_run.enter(loops[0], first);
    Expr terms_before = 0;
    for (const Var& axis : schedule.stage.reduced)
      terms_before = terms_before + at_start(in_run, axis);
    return If{simplify(0 < terms_before), Allocate{sum.tensor, sequence(steps)}, {}};
  }

  /// Runs `body` on each element that `loops` reach, leaving out those that reduce.
  Stmt for_elements(const Cursor& outside, Loops loops, const Body& body) {
    return nest(outside, spatial_loops(outside.schedule(), loops), Reads::No, body);
  }

  /// `loops` starts with the outermost one that reduces.
  Stmt reduction(const Cursor& outside, Loops loops) {
    const StageSchedule& schedule = outside.schedule();
    const Stage& stage = schedule.stage;
    const Expr zero = identity(stage.reducer, stage.tensor.type());
    const auto clear = [&] {
      return for_elements(outside, loops, [&](const Cursor& at) { return store(at, zero); });
    };
    if (!schedule.cache_write && !spatial_loops(schedule, loops).empty()) {
      return sequence({clear(), nest(outside, loops, Reads::Yes, [&](const Cursor& at) {
                         return store(at, formula(at), stage.reducer);
                       })});
    }

    // A tile starts from what the reducing loops around it have summed so far.
    const size_t inside = schedule.cache_write
                              ? schedule.order.size() - schedule.position(*schedule.cache_write)
                              : loops.size();
    const Loops around = loops.first(loops.size() - inside);
    const bool always_runs =
        around.empty() || can_prove(element_count(extents_of(stage.reduced)) > 0);
    const Stmt tiles = nest(outside, around, Reads::Yes, [&](const Cursor& at) {
      Expr is_first = boolean(always_runs);
      for (const LoopId loop : around) {
        if (schedule.loops[loop].reduces) is_first = is_first && equal(at.value(loop).value(), 0);
      }
      return accumulate(at, loops.last(inside), simplify(is_first));
    });
    return always_runs ? tiles : sequence({clear(), tiles});
  }

  /// Runs `loops` on a local tile that spans the axes that they cover.
  Stmt accumulate(const Cursor& outside, Loops loops, const Expr& is_first) {
    const StageSchedule& schedule = outside.schedule();
    const Stage& stage = schedule.stage;
    const Scratch tile = scratch_for(schedule, outside.domain(), schedule.name() + "_local");
    const auto start_from = [&](const std::function<Expr(const Cursor&)>& value) {
      return for_elements(outside, loops,
                          [&](const Cursor& at) { return store_in(tile, at, value(at)); });
    };
    const Expr zero = identity(stage.reducer, stage.tensor.type());
    const Stmt start = branch(
        is_first, [&] { return start_from([&](const Cursor&) -> const Expr& { return zero; }); },
        [&] { return start_from([&](const Cursor& at) { return stored_so_far(at); }); });
    tiles_.emplace(schedule.name(), tile);
    const Stmt update = nest(outside, loops, Reads::Yes, [&](const Cursor& at) {
      return store_in(tile, at, formula(at), stage.reducer);
    });
    tiles_.erase(schedule.name());
    const Stmt write_back = for_elements(
        outside, loops, [&](const Cursor& at) { return store(at, load_from(tile, at)); });
    return Allocate{tile.tensor, sequence({start, update, write_back})};
  }

  Stmt nest(const Cursor& at, Loops loops, Reads reads, const Body& body) {
    if (loops.empty()) return body(at);
    const LoopId loop = loops[0];
    const Loop& self = at.schedule().loops[loop];
    const bool parallel = self.kind == LoopKind::Parallel;
    require(!(parallel && in_parallel_), "parallel loop {} is inside another; fuse them",
            at.schedule().ref(loop));
    in_parallel_ |= parallel;
    const bool was_in_block =
        std::exchange(in_gpu_block_, in_gpu_block_ || self.kind == LoopKind::GpuBlock);
    const std::optional<Runs> runs = self.reduces ? runs_of(at.schedule()) : std::nullopt;
    const bool is_cut = runs && runs->loop == loop;
    // Most fused loops need no counter of their own, and so no division.
    const bool by_parts = !self.parts.empty() && self.kind != LoopKind::Vectorized &&
                          !self.double_buffered && !is_cut;
    if (by_parts) (void)at.extent(loop);
    Stmt result =
        enter(at, by_parts ? Loops(self.parts) : loops.first(1), self.kind, [&](Cursor entered) {
          if (by_parts) entered.enter(loop, fused_value(entered, self.parts));
          return fork(entered, [&](const Cursor& inside) {
            const auto rest = [&] { return nest(inside, loops.subspan(1), reads, body); };
            if (reads == Reads::No) return rest();
            const Stmt iteration = with_attachments(inside, loop, rest);
            return self.specialized ? with_unguarded_interior(iteration) : iteration;
          });
        });
    in_parallel_ &= !parallel;
    in_gpu_block_ = was_in_block;

    // An extent of 1 leaves no loop, and `result` may then be an inner one.
    const auto* made = result.as<For>();
    if (made == nullptr || made->kind != LoopKind::Serial || by_parts || at.extent(loop) == 1)
      return result;
    const auto buffered = [&](const For& own) {
      return self.double_buffered ? double_buffered(own) : own;
    };
    if (!is_cut) return buffered(*made);
    const Loops order = at.schedule().order;
    const Loops from_here(std::ranges::find(order, loop), order.end());
    return in_runs(*made, runs->iterations, [&](const Expr& first, const For& run) {
      return sequence({carry_over(at, from_here, first), buffered(run)});
    });
  }

  static Expr fused_value(const Cursor& at, Loops parts) {
    Expr value = 0;
    for (const LoopId part : parts) value = value * at.extent(part) + at.value(part).value();
    return value;
  }

  Stmt enter(Cursor at, Loops loops, LoopKind kind, const Body& body) {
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

  static Stmt branch(const Expr& condition, const std::function<Stmt()>& then,
                     const std::function<Stmt()>& otherwise) {
    if (const auto known = condition.as_int()) return *known != 0 ? then() : otherwise();
    return If{condition, then(), otherwise()};
  }

  /// Lowers `body` once for full tiles and once for the last, of each split that is peeled here.
  static Stmt fork(const Cursor& at, const Body& body) {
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

  /// Puts the stages computed at `loop`, and its prefetches, before `rest`.
  Stmt with_attachments(const Cursor& at, LoopId loop, const std::function<Stmt()>& rest) {
    const LoopRef here = at.schedule().ref(loop);
    std::vector<Stmt> statements;
    std::vector<Tensor> allocated;
    std::unordered_map<Tensor, Region> regions;
    const StageSchedule* fallback = nullptr;
    for (const StageSchedule& producer : draft_.stages()) {
      if (producer.location != here) continue;
      if (regions.empty()) regions = regions_needed(at, here);
      const Tensor& tensor = producer.stage.tensor;
      if (!regions.contains(tensor)) continue;
      const Scratch part = scratch_for(producer, regions.at(tensor), tensor.name());
      scratch_.insert_or_assign(tensor, part);
      allocated.push_back(part.tensor);
      if (fallback == nullptr && can_skip(producer, at.schedule(), here)) {
        fallback = &producer;
      } else {
        statements.push_back(produce(producer, regions.at(tensor)));
      }
    }
    statements.push_back(hints(at, here));
    statements.push_back(
        fallback == nullptr
            ? rest()
            : with_fallback(at, *fallback, regions.at(fallback->stage.tensor), rest));
    Stmt body = sequence(statements);
    for (const Tensor& tensor : allocated) body = Allocate{tensor, body};
    return body;
  }

  /// Whether the flags that say where `host` reads `producer` are ready at `loop`. A GPU's threads
  /// cannot branch on what one of them has found.
  [[nodiscard]] bool can_skip(const StageSchedule& producer, const StageSchedule& host,
                              const LoopRef& loop) const {
    if (!producer.read_only_if || in_gpu_block_ || host.is_padded() ||
        draft_.readers(producer.stage.tensor) != std::vector{&host} ||
        !host.reads(*producer.read_only_if)) {
      return false;
    }
    const StageSchedule& flags = *draft_.producer(*producer.read_only_if);
    return flags.location == loop || !draft_.runs_inside(flags, loop);
  }

  /// Computes `fallback` before `rest` if any of its flags is set here. Otherwise `rest` runs
  /// without the choice.
  Stmt with_fallback(const Cursor& at, const StageSchedule& fallback, const Region& region,
                     const std::function<Stmt()>& rest) {
    const Tensor& flags = fallback.read_only_if.value();
    const Stmt computed = produce(fallback, region);
    const Stmt choosing = rest();
    const Region read = footprint(at.schedule().stage, at.domain(), flags, Clamping::WhereNeeded);
    return if_any_flag(scratch_.at(flags), read, sequence({computed, choosing}), choosing);
  }

  /// What one iteration of `loop` needs of each stage that runs inside it, readers first.
  [[nodiscard]] std::unordered_map<Tensor, Region> regions_needed(const Cursor& at,
                                                                  const LoopRef& loop) const {
    std::unordered_map<Tensor, Region> regions;
    const auto add_reads = [&](const StageSchedule& reader, const Region& domain) {
      for (const StageSchedule& producer : draft_.stages()) {
        const Tensor& tensor = producer.stage.tensor;
        if (!draft_.runs_inside(producer, loop) || !reader.reads(tensor)) continue;
        const Region read =
            footprint(reader.stage, domain, tensor, clamping_between(reader, producer));
        const auto [place, is_new] = regions.emplace(tensor, read);
        if (!is_new) place->second = hull(place->second, read);
      }
    };
    add_reads(at.schedule(), at.domain());
    for (size_t i = draft_.stages().size(); i-- > 0;) {
      const StageSchedule& reader = draft_.stages()[i];
      if (!regions.contains(reader.stage.tensor)) continue;
      Region& region = regions.at(reader.stage.tensor);
      // One that is computed further in is rounded up from wherever each of its parts starts.
      for (size_t dim = 0; reader.is_padded() && reader.location != loop && dim < region.size();
           ++dim) {
        region[dim].extent = region[dim].extent + (reader.multiples[dim] - 1);
      }
      const Region domain = domain_for(reader, region);
      std::copy_n(domain.begin(), region.size(), region.begin());
      add_reads(reader, domain);
    }
    return regions;
  }

  [[nodiscard]] Stmt hints(const Cursor& at, const LoopRef& loop) const {
    std::vector<Stmt> statements;
    for (const auto& [where, tensor, distance, lines] : at.schedule().prefetches) {
      if (where != loop) continue;
      for (const Load& element : first_reads(at, tensor))
        statements.push_back(prefetch_lines(element, distance, lines));
    }
    for (const auto& [where, tensor] : at.schedule().panel_prefetches) {
      if (where != loop) continue;
      for (const Load& element : first_reads(at, tensor))
        statements.push_back(prefetch_next_panel(element, serial_loops_));
    }
    return sequence(statements);
  }

  /// Where each of the stage's loads of the tensor `name` starts from here, if it can be
  /// prefetched.
  [[nodiscard]] std::vector<Load> first_reads(const Cursor& at, const std::string& name) const {
    std::vector<Load> reads;
    for (const auto& [tensor, indices] : loads_in(at.schedule().stage.value)) {
      // A hint must itself read nothing, and its tensor may not have been computed yet.
      const bool direct = loads_in(tensor(indices)).size() == 1;
      const bool ready = std::ranges::none_of(draft_.stages(), [&](const StageSchedule& other) {
        return other.name() == name && other.location;
      });
      if (tensor.name() != name || tensor.rank() == 0 || !direct || !ready) continue;
      reads.push_back(*localise(simplify(at_start(at, tensor(indices)))).as<Load>());
    }
    return reads;
  }

  /// `expr` with the stage's axes at the first values that they take from here.
  static Expr at_start(const Cursor& at, const Expr& expr) {
    const Stage& stage = at.schedule().stage;
    const Region domain = at.domain();
    Substitution values;
    for (const Var& axis : stage.axes) values.emplace(axis, domain[values.size()].min);
    for (const Var& axis : stage.reduced) values.emplace(axis, domain[values.size()].min);
    return substitute(expr, values);
  }

  static Indices element(const Cursor& at) {
    const Region domain = at.domain();
    Indices indices;
    for (size_t dim = 0; dim < at.schedule().stage.axes.size(); ++dim)
      indices.push_back(domain[dim].min);
    return indices;
  }

  /// Redirects each load to where its tensor is kept.
  [[nodiscard]] Expr localise(const Expr& expr) const {
    return rewrite(expr, [&](const Expr& node) {
      const auto* load = node.as<Load>();
      const auto found = load != nullptr ? scratch_.find(load->tensor) : scratch_.end();
      return found == scratch_.end() ? node
                                     : found->second.tensor(relative(load->indices, found->second));
    });
  }

  [[nodiscard]] Expr formula(const Cursor& at) const {
    const Stage& stage = at.schedule().stage;
    Expr value = at_start(at, stage.value);
    if (needs_guard(draft_, at.schedule())) {
      Indices terms;
      for (const Var& axis : stage.reduced) terms.push_back(at_start(at, axis));
      const Expr inside = in_bounds(element(at), stage.tensor.shape()) &&
                          in_bounds(terms, extents_of(stage.reduced));
      value = select(inside, value,
                     identity(stage.is_reduction() ? stage.reducer : Reducer::Sum, value.type()));
    }
    return localise(simplify(value));
  }

  /// Only a stage that is computed in a loop has room for its padding.
  static Expr is_stored(const Cursor& at) {
    const StageSchedule& schedule = at.schedule();
    if (!schedule.is_padded() || schedule.location) return boolean(true);
    return in_bounds(element(at), schedule.stage.tensor.shape());
  }

  [[nodiscard]] Expr stored_so_far(const Cursor& at) const {
    const Stage& stage = at.schedule().stage;
    return select(is_stored(at), localise(stage.tensor(element(at))),
                  identity(stage.reducer, stage.tensor.type()));
  }

  static Expr load_from(const Scratch& tile, const Cursor& at) {
    return tile.tensor(relative(element(at), tile));
  }

  static Stmt store_in(const Scratch& tile, const Cursor& at, const Expr& value,
                       std::optional<Reducer> reducer = {}) {
    return Store{tile.tensor, relative(element(at), tile), value, reducer};
  }

  [[nodiscard]] Stmt store(const Cursor& at, const Expr& value,
                           std::optional<Reducer> reducer = {}) const {
    const Expr target = localise(at.schedule().stage.tensor(element(at)));
    const Store store{target.as<Load>()->tensor, target.as<Load>()->indices, value, reducer};
    return branch(is_stored(at), [&] { return Stmt(store); }, [] { return Stmt(); });
  }

  const Draft& draft_;
  std::unordered_map<Tensor, Scratch> scratch_;
  /// By stage: the local tile that is being summed into, and the total of a long sum.
  std::map<std::string, Scratch> tiles_, totals_;
  bool in_parallel_ = false;
  bool in_gpu_block_ = false;
  int64_t unrolled_copies_ = 1;
  /// Those around the statement that is being built, within its task.
  std::vector<Var> serial_loops_;
};

}  // namespace

Kernel lower(const Schedule& schedule) {
  Kernel kernel = lower_at_any_cost(schedule);
  require_growth_of_formulas(schedule.workload(), kernel.run.body);
  return kernel;
}

Kernel lower_at_any_cost(const Schedule& schedule) {
  const Draft& draft = schedule.draft();
  const Workload& workload = draft.workload();
  Kernel kernel;
  for (const StageSchedule& stage : draft.stages()) {
    check_fit(draft, stage);
    if (stage.prepared) kernel.prepared.push_back(stage.stage.tensor);
  }

  std::vector<Tensor> buffers;
  for (const Operand& operand : workload.operands()) buffers.push_back(operand.tensor);
  std::ranges::copy(workload.results(), std::back_inserter(buffers));
  std::ranges::copy(kernel.prepared, std::back_inserter(buffers));
  kernel.run = {workload.symbols(), buffers, Lowering(draft).whole_stages(false)};
  for (const Operand& operand : workload.operands()) {
    if (operand.by_value) kernel.run.by_value.push_back(operand.tensor);
  }
  if (kernel.prepared.empty()) return kernel;

  kernel.prepare = {{}, buffers, Lowering(draft).whole_stages(true)};
  const std::vector<bool> used = used_buffers(*kernel.prepare);
  for (int i = 0; i < std::ssize(workload.operands()); ++i) {
    if (used[i]) kernel.rewritten.push_back(i);
  }
  return kernel;
}

}  // namespace hone
