#include "hone/lower/lanes.h"

#include <algorithm>
#include <bit>

#include "hone/ir/simplify.h"
#include "hone/ir/traverse.h"
#include "hone/target/gpu_facts.h"

namespace hone {

bool can_be_pack(const Var& lane) {
  const int64_t lanes = lane.extent().as_int().value_or(0);
  return lanes <= widest_access_bytes && std::has_single_bit(static_cast<uint64_t>(lanes));
}

int64_t pack_alignment(int64_t bytes) { return std::min(bytes, widest_access_bytes); }

std::optional<Expr> uniform_condition(const Expr& condition, const Var& lane) {
  const Expr uniform = rewrite(condition, [&](const Expr& node) {
    const auto* order = node.as<Binary>();
    if (order == nullptr || (order->op != BinaryOp::Lt && order->op != BinaryOp::Le) ||
        order->a.type() != DType::Index) {
      return node;
    }
    // The comparison holds where `slack` is positive. That moves by one from lane to lane, so the
    // lanes agree if it changes sign only between one pack and the next.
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
