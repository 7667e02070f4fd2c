#include "source/lanes.h"

#include "hone/ir/simplify.h"
#include "hone/ir/traverse.h"
#include "source/prelude.h"

namespace hone {

std::optional<Expr> uniform_condition(const Expr& condition, const Var& lane) {
  const Expr uniform = rewrite(condition, [&](const Expr& node) {
    const auto* order = node.as<Binary>();
    if (order == nullptr || (order->op != BinaryOp::Lt && order->op != BinaryOp::Le) ||
        order->a.type() != DType::Index) {
      return node;
    }
    // It holds while this is positive, so it changes between lanes only within a pack.
    const Expr slack = simplify(order->b - order->a + (order->op == BinaryOp::Le ? 1 : 0));
    const std::optional<int64_t> stride = constant_stride(slack, lane);
    const Expr first = substitute(slack, {{lane, 0}}) - (stride == 1 ? 1 : 0);
    const bool agree = (stride == 1 || stride == -1) && simplify(first % lane.extent()) == 0;
    return agree ? substitute(node, {{lane, 0}}) : node;
  });
  return uses(uniform, lane) ? std::nullopt : std::optional(simplify(uniform));
}

std::optional<Load> pack_start(const Load& element, const Var& lane) {
  const Expr offset = element.tensor.offset(element.indices);
  const int64_t size = size_of(element.tensor.type());
  const int64_t alignment = pack_alignment(size * lane.extent().range().max);
  if (constant_stride(offset, lane) != 1 || simplify((offset - lane) * size % alignment) != 0)
    return std::nullopt;
  Load start = element;
  for (Expr& index : start.indices) index = simplify(substitute(index, {{lane, 0}}));
  return start;
}

}  // namespace hone
