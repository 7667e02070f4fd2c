//   o[batch, head, i, e] = sum(j) softmax(scale * sum(d) q[.., i, d] * k[.., j, d]) * v[.., j, e]
// A mask or a guard against NaNs does not match: libraries differ on rows that are masked whole.
#include "hone/ir/attention.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "hone/ir/simplify.h"
#include "patterns.h"

namespace hone {
namespace {

/// Takes the scale off `scores`, and describes it. False if the host cannot know it.
bool read_scale(const ScheduleState& state, Expr& scores, LibraryCall& call) {
  call.settings.insert({{"FACTOR", "1"}, {"DIVIDES", "0"}, {"SCALED", "0"}});
  const Expr whole = scores;
  const auto* scaling = whole.as<Binary>();
  if (scaling == nullptr) return true;
  if (scaling->op != BinaryOp::Mul && scaling->op != BinaryOp::Div) return false;
  scores = scaling->a;
  call.settings["DIVIDES"] = scaling->op == BinaryOp::Div ? "1" : "0";
  if (const auto* literal = scaling->b.as<Constant>()) {
    call.settings["FACTOR"] = fmt::format("{}", to_double(literal->value));
    return true;
  }
  const std::optional<Load> scale = float_operand(scaling->b);
  if (!scale) return false;
  call.settings["SCALED"] = "1";
  call.settings["SCALE"] = to_string(scale->tensor.type());
  call.operands.push_back({*scale});
  return std::ranges::any_of(state.workload().operands(), [&](const Operand& operand) {
    return operand.tensor == scale->tensor && operand.by_value;
  });
}

}  // namespace

std::optional<LibraryCall> match_attention(const ScheduleState& state, const Stage& last) {
  PatternReader reader(state, last);
  const std::optional<Stage> mix =
      last.is_reduction() ? last : reader.reduction(reader.expand(last.value), Reducer::Sum);
  const std::optional<Attention> attention =
      mix ? as_attention(*mix, state.stage_lookup()) : std::nullopt;
  if (!attention || !attention->softmax || mix->value.type() != DType::F32) return std::nullopt;
  const Softmax& softmax = *attention->softmax;
  const Var& j = softmax.key;
  reader.cover(softmax.stages);

  LibraryCall call;
  Expr scores = reader.expand(softmax.score);
  if (softmax.bad_row != BadRow::NaN || !read_scale(state, scores, call) || scores != softmax.dot)
    return std::nullopt;
  const auto q = float_operand(softmax.query_factor);
  const auto k = float_operand(softmax.key_factor);
  const auto v = float_operand(softmax.value);
  const auto o = float_operand(last.tensor(as_indices(last.axes)));
  const auto stages = reader.stages();
  if (!q || !k || !v || !o || !stages) return std::nullopt;
  const DType type = q->tensor.type();
  if (k->tensor.type() != type || v->tensor.type() != type) return std::nullopt;

  std::optional<Var> batch, head, i, e;
  for (const Var& axis : last.axes) {
    if (!depends_on(*q, axis)) {
      e = axis;
    } else if (!depends_on(*k, axis)) {
      i = axis;
    } else {
      batch = std::exchange(head, axis);
    }
  }
  const Var& d = softmax.depth;
  const auto is_contiguous = [](const Load& rows, const std::optional<Var>& axis) {
    return stride_along(rows, axis) == Expr(1);
  };
  if (!i || !is_contiguous(*q, d) || !is_contiguous(*k, d) || !is_contiguous(*v, e) ||
      !is_contiguous(*o, e)) {
    return std::nullopt;
  }
  const auto is_broadcast = [&](const std::optional<Var>& axis) {
    return axis && !depends_on(*v, *axis);
  };
  if (is_broadcast(batch) || is_broadcast(head)) return std::nullopt;
  call.settings["DEPTH"] = std::to_string(maximum(d.extent(), e->extent()).as_int().value_or(0));
  call.stages = *stages;
  call.settings["INPUT"] = to_string(type);
  call.settings["OUTPUT"] = to_string(o->tensor.type());
  call.extents = {batch ? batch->extent() : 1,
                  head ? head->extent() : 1,
                  i->extent(),
                  j.extent(),
                  d.extent(),
                  e->extent()};
  call.operands.insert(call.operands.begin(), {{*q, {batch, head, i, d}},
                                               {*k, {batch, head, j, d}},
                                               {*v, {batch, head, j, e}},
                                               {*o, {batch, head, i, e}}});
  return call;
}

}  // namespace hone
