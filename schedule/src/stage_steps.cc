// The primitives that add, remove or move stages.
#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/schedule/state.h"
#include "hone/target/gpu_facts.h"

namespace hone {
namespace {

void require_movable(const ScheduleState& state, const StageSchedule& stage,
                     std::string_view action) {
  require(!state.is_result(stage.stage.tensor), "cannot {} stage {}: it is a result", action,
          stage.name());
  require(!stage.prepared, "cannot {} stage {}: it is prepared with the weights", action,
          stage.name());
  require(state.is_movable(stage),
          "cannot {} stage {}: it is a scan or an update, which is kept whole", action,
          stage.name());
}

/// The unscheduled guards whose readers all run inside `loop`, or are such guards themselves.
std::vector<std::string> movable_guards(const ScheduleState& state, const LoopRef& loop) {
  std::vector<std::string> guards;
  const auto is_inside = [&](const StageSchedule* reader) {
    return state.runs_inside(*reader, loop) || std::ranges::count(guards, reader->name()) > 0;
  };
  for (size_t i = state.stages().size(); i-- > 0;) {
    const StageSchedule& stage = state.stages()[i];
    if (stage.is_guard && !stage.is_scheduled() && stage.name() != loop.stage &&
        std::ranges::all_of(state.readers(stage.stage.tensor), is_inside)) {
      guards.push_back(stage.name());
    }
  }
  return guards;
}

/// The block at which `packed` wraps: the next larger one of its dimension.
std::optional<int64_t> enclosing_block(const Layout& layout, const PackedDim& packed) {
  std::optional<int64_t> enclosing;
  for (const auto& [dim, block] : layout) {
    if (dim == packed.dim && block > packed.block)
      enclosing = std::min(block, enclosing.value_or(block));
  }
  return enclosing;
}

void check_layout(const Layout& layout, const Tensor& source) {
  for (int64_t dim = 0; dim < std::ssize(source.shape()); ++dim) {
    require(std::ranges::count(layout, PackedDim{dim, 1}) > 0,
            "the layout of {} lacks dimension {} with a block of 1", source.name(), dim);
  }
  for (const PackedDim& packed : layout) {
    require(0 <= packed.dim && packed.dim < std::ssize(source.shape()) && packed.block > 0 &&
                std::ranges::count(layout, packed) == 1 &&
                enclosing_block(layout, packed).value_or(0) % packed.block == 0,
            "the layout of {} cannot hold dimension {} in blocks of {}: each block must be listed "
            "once and divide the next larger",
            source.name(), packed.dim, packed.block);
  }
}

Stage packing_stage(const std::string& name, const Tensor& source, const Layout& layout) {
  Shape shape;
  for (const PackedDim& packed : layout) {
    const auto enclosing = enclosing_block(layout, packed);
    shape.push_back(enclosing ? *enclosing / packed.block
                              : ceil_div(source.dim(packed.dim), packed.block));
  }
  return compute(name, shape, [&](const Indices& i) {
    Indices from(source.rank());
    for (size_t p = 0; p < layout.size(); ++p) {
      from[layout[p].dim] = from[layout[p].dim] + i[p] * layout[p].block;
    }
    Expr inside = boolean(true);
    for (size_t dim = 0; dim < from.size(); ++dim) inside = inside && from[dim] < source.dim(dim);
    return simplify(select(inside, source(from), constant(source.type(), int64_t{0})));
  });
}

Tensor input_named(const StageSchedule& stage, const std::string& name) {
  const std::vector<Tensor> inputs = stage.stage.inputs();
  const auto found = std::ranges::find(inputs, name, &Tensor::name);
  require(found != inputs.end(), "stage {} does not read {}", stage.name(), name);
  return *found;
}

/// A copy that is made at each step of a scan cannot hold a block of steps, as some are yet to
/// come.
void check_steps_stay_apart(const ScheduleState& state, const StageSchedule& reader,
                            const Tensor& source, const Layout& layout) {
  const StageSchedule* scan = state.producer(source);
  if (scan == nullptr || !scan->step_loop || scan->step_loop != reader.step_loop) return;
  const Stage& formula = scan->stage;
  for (const auto& [dim, block] : layout) {
    require(block == 1 || (formula.scan_axis && formula.axes[dim] != *formula.scan_axis),
            "cannot pack dimension {} of {} in blocks: it is computed a step at a time", dim,
            source.name());
  }
}

/// Whether `tensor` is an elementwise formula of constants, which a single reader can take over.
bool can_be_prepared(const ScheduleState& state, const Tensor& tensor) {
  const StageSchedule* own = state.producer(tensor);
  return own != nullptr && is_elementwise(own->stage) && state.is_movable(*own) &&
         !own->is_scheduled() && state.readers(tensor).size() == 1 &&
         std::ranges::none_of(variables_in(own->stage.value), &Var::is_symbol) &&
         std::ranges::all_of(own->stage.inputs(),
                             [&](const Tensor& input) { return state.is_layout_free(input); });
}

std::string pack(ScheduleState& state, const std::string& stage, const Tensor& source,
                 const Layout& layout) {
  StageSchedule& reader = state.stage(stage);
  require(source.fields().empty(), "cannot pack {}: it holds tuples", source.name());
  require(!reader.prepared, "stage {} is prepared with the weights, and reads nothing packed",
          stage);
  check_layout(layout, source);
  check_steps_stay_apart(state, reader, source, layout);
  const Stage copy = packing_stage(state.unused_name(source.name() + "_packed"), source, layout);
  reader.stage.value = simplify(rewrite(reader.stage.value, [&](const Expr& node) {
    const auto* load = node.as<Load>();
    if (load == nullptr || load->tensor != source) return node;
    Indices indices;
    for (const PackedDim& packed : layout) {
      const auto enclosing = enclosing_block(layout, packed);
      const Expr& index = load->indices[packed.dim];
      indices.push_back((enclosing ? index % *enclosing : index) / packed.block);
    }
    return copy.tensor(indices);
  }));
  state.insert_before(stage, StageSchedule(copy));
  return copy.tensor.name();
}

}  // namespace

void Inline::apply(ScheduleState& state) const {
  const StageSchedule& producer = state.stage(stage);
  require_movable(state, producer, "inline");
  state.require_plain_loops(stage, "inline");
  require(!producer.stage.is_reduction(), "cannot inline stage {}: it reduces", stage);
  for (const StageSchedule* reader : state.readers(producer.stage.tensor)) {
    Expr& value = state.stage(reader->name()).stage.value;
    value = simplify(inline_stage(value, producer.stage));
  }
  state.erase(stage);
}

void ComputeAt::apply(ScheduleState& state) const {
  const StageSchedule& producer = state.stage(stage);
  const StageSchedule& host = state.stage(loop.stage);
  require_movable(state, producer, "move");
  require(&producer < &host && !host.prepared,
          "cannot compute {} at {}: stage {} does not run after it", stage, loop, host.name());
  host.require_room_in(loop);
  std::vector<std::string> moved{stage};
  for (const StageSchedule* reader : state.readers(producer.stage.tensor)) {
    if (state.runs_inside(*reader, loop)) continue;
    if (moved.size() == 1)
      std::ranges::copy(movable_guards(state, loop), std::back_inserter(moved));
    require(std::ranges::count(moved, reader->name()) > 0,
            "cannot compute {} at {}: stage {} reads it outside that loop; move that one first",
            stage, loop, reader->name());
  }
  for (const std::string& name : moved) state.stage(name).location = loop;
}

std::string CacheRead::apply(ScheduleState& state) const {
  return pack(state, stage, input_named(state.stage(stage), tensor), layout);
}

std::string RewriteLayout::apply(ScheduleState& state) const {
  const Tensor source = input_named(state.stage(stage), tensor);
  require((state.is_layout_free(source) || can_be_prepared(state, source)) &&
              variables_in(source.span()).empty(),
          "cannot rewrite the layout of {}: it is not a constant; pack it with cache_read", tensor);
  std::string copy = pack(state, stage, source, layout);
  state.stage(copy).prepared = true;
  // A prepared stage that only its copy reads need never be stored.
  const StageSchedule* made = state.producer(source);
  if (made != nullptr && state.readers(source).size() == 1) {
    Expr& value = state.stage(copy).stage.value;
    value = simplify(inline_stage(value, made->stage));
    state.erase(source.name());
  }
  return copy;
}

std::string CacheFactor::apply(ScheduleState& state) const {
  Stage& product = state.stage(stage).stage;
  const Binary* term = as_binary(product.value, BinaryOp::Mul);
  require(product.is_reduction() && term != nullptr && !state.stage(stage).prepared,
          "cannot cache a factor of stage {}: it does not reduce products at run time", stage);
  require(factor == 0 || factor == 1, "a product has the factors 0 and 1, not {}", factor);
  const Expr value = unwidened(factor == 0 ? term->a : term->b);

  std::vector<Var> unlisted = variables_in(value);
  std::erase_if(unlisted, std::mem_fn(&Var::is_symbol));
  std::vector<Var> listed;
  for (const std::string& axis : axes) {
    const auto found = std::ranges::find(unlisted, axis, &Var::name);
    require(found != unlisted.end(), "factor {} of stage {} has no further axis {}", factor, stage,
            axis);
    listed.push_back(*found);
    unlisted.erase(found);
  }
  require(unlisted.empty(), "factor {} of stage {} also uses {}", factor, stage,
          as_indices(unlisted));

  const Stage copy = compute(state.unused_name(stage + (factor == 0 ? "_left" : "_right")),
                             extents_of(listed), [&](const Indices& i) {
                               Substitution renamed;
                               for (const Var& axis : listed)
                                 renamed.emplace(axis, i[renamed.size()]);
                               return simplify(substitute(value, renamed));
                             });
  const Expr cached = cast(product.value.type(), copy.tensor(as_indices(listed)));
  product.value = factor == 0 ? cached * term->b : term->a * cached;
  state.insert_before(stage, StageSchedule(copy));
  return copy.tensor.name();
}

std::string Widen::apply(ScheduleState& state) const {
  StageSchedule& reader = state.stage(stage);
  const Tensor source = input_named(reader, tensor);
  require(source.type() == DType::I8 || source.type() == DType::U8,
          "cannot widen {}: it does not hold bytes", tensor);
  require(!reader.prepared && !has_fixed_axes(reader.stage),
          "cannot widen for stage {}: it is prepared with the weights, a scan or an update", stage);
  const Stage copy =
      compute(state.unused_name(tensor + "_wide"), source.shape(),
              [&](const Indices& i) { return simplify(cast(DType::I16, source(i))); });
  const Expr value = rewrite(reader.stage.value, [&](const Expr& node) {
    const auto* conversion = node.as<Cast>();
    const Load* load = conversion == nullptr ? nullptr : conversion->value.as<Load>();
    return load != nullptr && load->tensor == source ? cast(node.type(), copy.tensor(load->indices))
                                                     : node;
  });
  require(value != reader.stage.value, "stage {} does not convert the elements of {}", stage,
          tensor);
  reader.stage.value = value;
  state.insert_before(stage, StageSchedule(copy));
  return copy.tensor.name();
}

void SpaceRows::apply(ScheduleState& state) const {
  constexpr int64_t widest = 256;
  require_movable(state, state.stage(stage), "space the rows of");
  require(0 <= gap && gap <= widest, "the gap between rows must be from 0 to {}, not {}", widest,
          gap);
  state.stage(stage).row_gap = gap;
}

void StoreIn::apply(ScheduleState& state) const {
  require_movable(state, state.stage(stage), "choose the scope of");
  require(scope != MemoryScope::Global,
          "stage {} can be asked into shared memory or registers; global memory needs no step",
          stage);
  state.stage(stage).scope = scope;
}

void Swizzle::apply(ScheduleState& state) const {
  StageSchedule& tile = state.stage(stage);
  require(bytes == 32 || bytes == 64 || bytes == 128,
          "a swizzled row has 32, 64 or 128 bytes, not {}", bytes);
  require(tile.stage.axes.size() >= 2 && tile.stage.tensor.fields().empty(),
          "cannot swizzle stage {}: it has no rows of single values", stage);
  StoreIn{stage, MemoryScope::Shared}.apply(state);
  tile.swizzle = bytes;
}

void BulkCopy::apply(ScheduleState& state) const {
  StageSchedule& tile = state.stage(stage);
  require(tile.swizzle == tile_row_bytes && tile.is_padded(),
          "cannot copy stage {} in bulk: pad it, and swizzle it by {} bytes, first", stage,
          tile_row_bytes);
  tile.is_bulk_copy = true;
}

}  // namespace hone
