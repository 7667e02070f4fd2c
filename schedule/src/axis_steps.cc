// The primitives that give a stage other axes, and have its readers follow.
#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/schedule/state.h"

namespace hone {
namespace {

/// A stage whose formula may be restated, in order to `action` it.
const StageSchedule& restatable(const ScheduleState& state, const std::string& name,
                                std::string_view action) {
  state.require_unplaced(name, action);
  const StageSchedule& own = state.stage(name);
  require(!has_fixed_axes(own.stage) && !own.initialises && !own.read_only_if,
          "cannot {} stage {}: it is part of a scan, an update or a guard", action, name);
  return own;
}

/// A stage like `old`, but over new axes. `at` gives the old ones, reduced and all, by the new.
StageSchedule restated(const StageSchedule& old, const std::string& name, const Shape& shape,
                       const Shape& extents,
                       const std::function<Indices(const Indices&, const Indices&)>& at) {
  Substitution values;
  StageSchedule fresh(
      reduce(name, shape, old.stage.reducer, extents, [&](const Indices& i, const Indices& k) {
        const Indices former = at(i, k);
        for (const Var& axis : iterated_axes(old.stage))
          values.emplace(axis, former[values.size()]);
        return simplify(substitute(old.stage.value, values));
      }));
  fresh.stage.combiner = old.stage.combiner;
  fresh.stage.term_by_term = old.stage.term_by_term;
  fresh.longest_run = old.longest_run;
  return fresh;
}

/// Puts `fresh` in the place of the stage of its name. `moved` gives a reader's new indices.
void replace_stage(ScheduleState& state, StageSchedule fresh,
                   const std::function<Indices(const Stage& reader, const Indices&)>& moved) {
  const Tensor old = state.stage(fresh.name()).stage.tensor;
  for (const StageSchedule* reader : state.readers(old)) {
    Stage& formula = state.stage(reader->name()).stage;
    formula.value = simplify(rewrite(formula.value, [&](const Expr& node) {
      const auto* load = node.as<Load>();
      if (load == nullptr || load->tensor != old) return node;
      return fresh.stage.tensor(moved(formula, load->indices));
    }));
  }
  state.stage(old.name()) = std::move(fresh);
}

/// The indices in `shape` of the element at `position`.
Indices digits_in(const Shape& shape, Expr position) {
  Indices digits(shape.size());
  for (size_t dim = shape.size(); dim-- > 0;) {
    digits[dim] = simplify(dim == 0 ? position : position % maximum(shape[dim], 1));
    position = position / maximum(shape[dim], 1);
  }
  return digits;
}

/// The reverse. With symbolic extents the simplifier could not see that the digits are those of
/// one of the reader's own axes.
Expr position_in(const Shape& shape, const Indices& digits, const Stage& reader) {
  for (const Var& axis : iterated_axes(reader)) {
    if (axis.extent() == element_count(shape) && digits_in(shape, axis) == digits) return axis;
  }
  Expr position = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) position = position * shape[dim] + digits[dim];
  return position;
}

/// `list` with `middle` in place of `count` items from `first`.
Indices spliced(Indices list, size_t first, size_t count, const Indices& middle) {
  const auto start = list.begin() + static_cast<ptrdiff_t>(first);
  list.insert(list.erase(start, start + static_cast<ptrdiff_t>(count)), middle.begin(),
              middle.end());
  return list;
}

void join_spatial_axes(ScheduleState& state, const StageSchedule& old, size_t first,
                       const Shape& joined) {
  const Tensor tensor = old.stage.tensor;
  const auto taken_apart = [&](const Indices& i) {
    return spliced(i, first, 1, digits_in(joined, i[first]));
  };
  StageSchedule fresh = restated(
      old, old.name(), spliced(tensor.shape(), first, joined.size(), {element_count(joined)}),
      extents_of(old.stage.reduced),
      [&](const Indices& i, const Indices& k) { return concat(taken_apart(i), k); });
  if (state.is_result(tensor)) {
    Stage place = old.stage;
    place.value = old.result_element ? old.result_element->tensor(old.result_element->indices)
                                     : tensor(as_indices(place.axes));
    fresh.result_element = *place.value_at(taken_apart(as_indices(fresh.stage.axes))).as<Load>();
  }
  replace_stage(state, std::move(fresh), [&](const Stage& reader, const Indices& indices) {
    const auto start = indices.begin() + static_cast<ptrdiff_t>(first);
    return spliced(indices, first, joined.size(),
                   {position_in(joined, {start, start + std::ssize(joined)}, reader)});
  });
}

/// The joined axis comes last.
void join_reduced_axes(StageSchedule& own, const std::vector<LoopId>& parts, const Shape& joined) {
  Stage stage = own.stage;
  std::vector<Var> apart = stage.reduced;
  const auto axis_of = [&](LoopId loop) { return own.stage.reduced[loop - stage.axes.size()]; };
  for (const LoopId part : parts) std::erase(apart, axis_of(part));
  stage.reduced = make_axes("k", concat(extents_of(apart), {element_count(joined)}));
  Substitution values;
  for (const Var& axis : apart) values.emplace(axis, stage.reduced[values.size()]);
  const Indices digits = digits_in(joined, stage.reduced.back());
  for (size_t i = 0; i < parts.size(); ++i) values.emplace(axis_of(parts[i]), digits[i]);
  stage.value = simplify(substitute(stage.value, values));
  const std::optional<int64_t> longest_run = own.longest_run;
  own.restart_with(std::move(stage));
  own.longest_run = longest_run;
}

}  // namespace

void JoinAxes::apply(ScheduleState& state) const {
  require(loops.size() >= 2, "joining takes two axes or more");
  const StageSchedule& old = restatable(state, loops[0].stage, "join the axes of");
  std::vector<LoopId> parts;
  Shape joined;
  for (const LoopRef& loop : loops) {
    const LoopId id = parts.emplace_back(old.order[old.position(loop)]);
    const bool reduces = old.loops[id].reduces;
    require(std::ranges::count(parts, id) == 1 && reduces == old.loops[parts[0]].reduces &&
                (reduces || id == parts[0] + joined.size()),
            "cannot join {} with {}: they are neither neighbours nor both reduced", loop, loops[0]);
    joined.push_back(old.whole_extent(id));
  }
  if (old.loops[parts[0]].reduces) return join_reduced_axes(state.stage(old.name()), parts, joined);
  join_spatial_axes(state, old, parts[0], joined);
}

std::string Interleave::apply(ScheduleState& state) const {
  constexpr int64_t threads = 4;
  constexpr int64_t longest_run = 64;
  const StageSchedule& old = restatable(state, loop.stage, "interleave");
  const Stage stage = old.stage;
  const LoopId dim = old.order[old.position(loop)];
  require(dim < stage.axes.size(), "cannot interleave loop {}: it reduces", loop);
  require(0 < run && run <= longest_run && run % 2 == 0 &&
              (run == 2 || simplify(stage.tensor.dim(dim) % (threads * run)) == 0),
          "cannot interleave loop {} in runs of {}: they must be pairs, and {} of them divide it",
          loop, run, threads);
  // The pairs of a group lie in `rows` by `columns`, and change to the other order.
  const auto transposed = [&](Indices i, int64_t rows, int64_t columns) {
    const Expr& at = i[dim];
    const int64_t group = threads * run;
    if (run > 2)
      i[dim] =
          at / group * group + at / 2 % columns * rows * 2 + at / (2 * columns) % rows * 2 + at % 2;
    return i;
  };
  StageSchedule fresh =
      restated(old, state.unused_name(loop.stage + "_interleaved"), stage.tensor.shape(),
               extents_of(stage.reduced), [&](const Indices& i, const Indices& k) {
                 return concat(transposed(i, run / 2, threads), k);
               });
  const Tensor tensor = fresh.stage.tensor;
  const Expr element = simplify(tensor(transposed(as_indices(stage.axes), threads, run / 2)));
  state.stage(loop.stage).restart_with({stage.tensor, stage.axes, {}, Reducer::Sum, element});
  state.insert_before(loop.stage, std::move(fresh));
  return tensor.name();
}

void Replicate::apply(ScheduleState& state) const {
  constexpr int64_t most = 1024;
  const StageSchedule& old = restatable(state, stage, "replicate");
  require(!state.is_result(old.stage.tensor), "cannot replicate stage {}: it is a result", stage);
  require(0 < copies && copies <= most && 0 < run && run <= most,
          "the copies of stage {}, and their runs, must number 1 to {}", stage, most);
  StageSchedule fresh = restated(
      old, stage, concat(old.stage.tensor.shape(), {copies}), extents_of(old.stage.reduced),
      [](const Indices& i, const Indices& k) { return concat({i.begin(), i.end() - 1}, k); });
  replace_stage(state, std::move(fresh), [&](const Stage& reader, const Indices& indices) {
    const bool has_axis = !reader.axes.empty() && !has_fixed_axes(reader);
    return concat(indices, {has_axis ? reader.axes.back() / run % copies : 0});
  });
}

}  // namespace hone
