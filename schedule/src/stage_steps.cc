// The primitives that add, remove or move stages.
#include <algorithm>

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"
#include "hone/schedule/draft.h"

namespace hone {
namespace {

void require_movable(const Draft& draft, const StageSchedule& stage, std::string_view action) {
  require(!draft.is_result(stage.stage.tensor), "cannot {} stage {}: it is a result", action,
          stage.name());
  require(!stage.prepared, "cannot {} stage {}: it is prepared with the weights", action,
          stage.name());
}

/// The unscheduled guards whose readers all run inside `loop`, or are such guards themselves.
std::vector<std::string> movable_guards(const Draft& draft, const LoopRef& loop) {
  std::vector<std::string> guards;
  const auto is_inside = [&](const StageSchedule* reader) {
    return draft.runs_inside(*reader, loop) || std::ranges::count(guards, reader->name()) > 0;
  };
  for (size_t i = draft.stages().size(); i-- > 0;) {
    const StageSchedule& stage = draft.stages()[i];
    if (stage.is_guard && !stage.is_scheduled() && stage.name() != loop.stage &&
        std::ranges::all_of(draft.readers(stage.stage.tensor), is_inside)) {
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

std::string pack(Draft& draft, const std::string& stage, const Tensor& source,
                 const Layout& layout) {
  StageSchedule& reader = draft.stage(stage);
  require(!reader.prepared, "stage {} is prepared with the weights, and reads nothing packed",
          stage);
  check_layout(layout, source);
  const Stage copy = packing_stage(draft.unused_name(source.name() + "_packed"), source, layout);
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
  draft.insert_before(stage, StageSchedule(copy));
  return copy.tensor.name();
}

}  // namespace

void Inline::apply(Draft& draft) const {
  const StageSchedule& producer = draft.stage(stage);
  require_movable(draft, producer, "inline");
  draft.require_plain_loops(stage, "inline");
  require(!producer.stage.is_reduction(), "cannot inline stage {}: it reduces", stage);
  for (const StageSchedule* reader : draft.readers(producer.stage.tensor)) {
    Expr& value = draft.stage(reader->name()).stage.value;
    value = simplify(inline_stage(value, producer.stage));
  }
  draft.erase(stage);
}

void ComputeAt::apply(Draft& draft) const {
  const StageSchedule& producer = draft.stage(stage);
  const StageSchedule& host = draft.stage(loop.stage);
  require_movable(draft, producer, "move");
  require(&producer < &host && !host.prepared,
          "cannot compute {} at {}: stage {} does not run after it", stage, loop, host.name());
  host.require_room_in(loop);
  std::vector<std::string> moved{stage};
  for (const StageSchedule* reader : draft.readers(producer.stage.tensor)) {
    if (draft.runs_inside(*reader, loop)) continue;
    if (moved.size() == 1)
      std::ranges::copy(movable_guards(draft, loop), std::back_inserter(moved));
    require(std::ranges::count(moved, reader->name()) > 0,
            "cannot compute {} at {}: stage {} reads it outside that loop; move that one first",
            stage, loop, reader->name());
  }
  for (const std::string& name : moved) draft.stage(name).location = loop;
}

std::string CacheRead::apply(Draft& draft) const {
  return pack(draft, stage, input_named(draft.stage(stage), tensor), layout);
}

std::string RewriteLayout::apply(Draft& draft) const {
  const Tensor source = input_named(draft.stage(stage), tensor);
  require(draft.is_layout_free(source) && variables_in(source.span()).empty(),
          "cannot rewrite the layout of {}: it is not a constant; pack it with cache_read", tensor);
  std::string copy = pack(draft, stage, source, layout);
  draft.stage(copy).prepared = true;
  // A prepared stage that only its copy reads need never be stored.
  const StageSchedule* made = draft.producer(source);
  if (made != nullptr && draft.readers(source).size() == 1) {
    Expr& value = draft.stage(copy).stage.value;
    value = simplify(inline_stage(value, made->stage));
    draft.erase(source.name());
  }
  return copy;
}

std::string CacheFactor::apply(Draft& draft) const {
  Stage& product = draft.stage(stage).stage;
  const Binary* term = as_binary(product.value, BinaryOp::Mul);
  require(product.is_reduction() && term != nullptr && !draft.stage(stage).prepared,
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

  const Stage copy = compute(draft.unused_name(stage + (factor == 0 ? "_left" : "_right")),
                             extents_of(listed), [&](const Indices& i) {
                               Substitution renamed;
                               for (const Var& axis : listed)
                                 renamed.emplace(axis, i[renamed.size()]);
                               return simplify(substitute(value, renamed));
                             });
  const Expr cached = cast(product.value.type(), copy.tensor(as_indices(listed)));
  product.value = factor == 0 ? cached * term->b : term->a * cached;
  draft.insert_before(stage, StageSchedule(copy));
  return copy.tensor.name();
}

void SpaceRows::apply(Draft& draft) const {
  constexpr int64_t widest = 256;
  require_movable(draft, draft.stage(stage), "space the rows of");
  require(0 <= gap && gap <= widest, "the gap between rows must be from 0 to {}, not {}", widest,
          gap);
  draft.stage(stage).row_gap = gap;
}

std::string FactorReduction::apply(Draft& draft) const {
  StageSchedule& target = draft.stage(loop.stage);
  draft.require_plain_loops(loop.stage, "factor");
  const Stage whole = target.stage;
  const LoopId id = target.order[target.position(loop)];
  require(target.loops[id].reduces, "cannot factor loop {}: it does not reduce", loop);
  require(factor > 0, "cannot factor loop {} by {}; the factor must be positive", loop, factor);

  const size_t axis = id - whole.axes.size();
  const Expr& extent = whole.reduced[axis].extent();
  Shape shape = whole.tensor.shape();
  shape.emplace_back(factor);
  Shape extents = extents_of(whole.reduced);
  extents[axis] = ceil_div(extent, factor);
  const Stage partial =
      reduce(draft.unused_name(loop.stage + "_partial"), shape, whole.reducer, extents,
             [&](const Indices& i, Indices k) {
               k[axis] = k[axis] * factor + i.back();
               Substitution renamed;
               for (size_t r = 0; r < k.size(); ++r) renamed.emplace(whole.reduced[r], k[r]);
               return simplify(select(k[axis] < extent, substitute(whole.value_at(i), renamed),
                                      identity(whole.reducer, whole.tensor.type())));
             });

  Stage total = whole;
  total.reduced = make_axes("k", {factor});
  Indices indices = as_indices(total.axes);
  indices.push_back(total.reduced[0]);
  total.value = partial.tensor(indices);
  const std::optional<LoopRef> location = target.location;
  target = StageSchedule(std::move(total));
  target.location = location;
  draft.insert_before(loop.stage, StageSchedule(partial));
  return partial.tensor.name();
}

}  // namespace hone
