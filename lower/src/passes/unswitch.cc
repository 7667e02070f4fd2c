#include "unswitch.h"

#include "hone/lower/lanes.h"
#include "tensorize.h"

namespace hone {
namespace {

Stmt unswitch(const For& loop) {
  const auto around = [&](const Stmt& body) {
    For copy = loop;
    copy.body = body;
    return unswitch(copy);
  };
  if (const auto* branch = loop.body.as<If>(); branch != nullptr && is_empty(branch->otherwise)) {
    const std::optional<Expr> condition = uniform_condition(branch->condition, loop.var);
    return condition ? If{*condition, around(branch->then), {}} : Stmt(loop);
  }
  const auto* store = loop.body.as<Store>();
  const auto* choice = store != nullptr ? store->value.as<Select>() : nullptr;
  const std::optional<Expr> condition =
      choice != nullptr ? uniform_condition(choice->condition, loop.var) : std::nullopt;
  if (!condition) return loop;
  const auto storing = [&](const Expr& value) {
    const Store side{store->tensor, store->indices, value, store->reducer};
    // Padding is the same in every lane, and a tensorized copy's instruction is not meant for it.
    return uses(value, loop.var) ? around(side) : unswitch({loop.var, LoopKind::Vectorized, side});
  };
  return If{*condition, storing(choice->if_true), storing(choice->if_false)};
}

}  // namespace

Stmt unswitch_lanes(const Stmt& body) {
  const auto* loop = body.as<For>();
  const bool has_lanes = loop != nullptr && can_be_pack(loop->var) &&
                         (loop->kind == LoopKind::Vectorized || is_tensorized_copy(*loop));
  return has_lanes ? unswitch(*loop) : map_children(body, unswitch_lanes);
}

}  // namespace hone
