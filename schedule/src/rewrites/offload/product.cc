//   c[batch, m, n] = relu(sum(k) a[batch, m, k] * b[batch, k, n] + bias[n])
#include "hone/ir/product.h"

#include <algorithm>

#include "hone/ir/simplify.h"
#include "patterns.h"

namespace hone {
namespace {

/// What follows the sum.
struct Epilogue {
  Expr sum;
  std::optional<Load> bias;
  bool relu = false;
};

Epilogue read_epilogue(const Expr& value) {
  Epilogue epilogue{value};
  if (const Binary* larger = as_binary(value, BinaryOp::Max);
      larger != nullptr && larger->b == constant(DType::F32, 0.0)) {
    epilogue = {larger->a, {}, true};
  }
  const Expr shifted = epilogue.sum;
  if (const Binary* addition = as_binary(shifted, BinaryOp::Add)) {
    const bool bias_first = variables_in(addition->a).size() < variables_in(addition->b).size();
    epilogue.bias = float_operand(bias_first ? addition->a : addition->b);
    if (epilogue.bias) epilogue.sum = bias_first ? addition->b : addition->a;
  }
  return epilogue;
}

/// Whether `matrix` is row-major, or else column-major; none if it is neither.
std::optional<bool> is_row_major(const Load& matrix, const Var& rows, const Var& columns) {
  const auto runs_along = [&](const Var& inner, const Var& outer) {
    const std::optional<Expr> leading = stride_along(matrix, outer);
    return stride_along(matrix, inner) == Expr(1) && leading &&
           can_prove(inner.extent() <= *leading);
  };
  if (runs_along(columns, rows)) return true;
  return runs_along(rows, columns) ? std::optional(false) : std::nullopt;
}

std::string flag(bool set) { return set ? "1" : "0"; }

}  // namespace

std::optional<LibraryCall> match_product(const ScheduleState& state, const Stage& last) {
  PatternReader reader(state, last);
  const Epilogue epilogue =
      last.is_reduction() ? Epilogue{} : read_epilogue(reader.expand(last.value));
  const std::optional<Stage> sum =
      last.is_reduction() ? last : reader.reduction(epilogue.sum, Reducer::Sum);
  const std::optional<Product> product = sum ? as_product(*sum) : std::nullopt;
  if (!product || sum->reduced.size() != 1 || sum->value.type() != DType::F32) return std::nullopt;
  std::optional<Load> a = float_operand(product->factors[0]);
  std::optional<Load> b = float_operand(product->factors[1]);
  const std::optional<Load> c = float_operand(last.tensor(as_indices(last.axes)));
  if (!a || !b || !c || a->tensor.type() != b->tensor.type()) return std::nullopt;

  // The result is row-major, so its contiguous axis decides which factor is on the right.
  std::vector<Var> rest = last.axes;
  const auto take = [&](const auto& fits) -> std::optional<Var> {
    const auto found = std::find_if(rest.rbegin(), rest.rend(), fits);
    if (found == rest.rend()) return std::nullopt;
    std::optional<Var> axis = *found;
    std::erase(rest, *axis);
    return axis;
  };
  const auto n = take([&](const Var& axis) { return stride_along(*c, axis) == Expr(1); });
  if (n && depends_on(*a, *n)) std::swap(a, b);
  const auto m =
      take([&](const Var& axis) { return depends_on(*a, axis) && !depends_on(*b, axis); });
  const auto batch = take([](const Var&) { return true; });
  if (!m || !n || !rest.empty()) return std::nullopt;

  const Var& k = sum->reduced[0];
  const std::optional<bool> a_by_rows = is_row_major(*a, *m, k);
  const std::optional<bool> b_by_rows = is_row_major(*b, k, *n);
  const auto stages = reader.stages();
  if (!a_by_rows || !b_by_rows || !stages) return std::nullopt;
  LibraryCall call{*stages,
                   {{"INPUT", std::string(to_string(a->tensor.type()))},
                    {"OUTPUT", std::string(to_string(c->tensor.type()))},
                    {"A_ROW_MAJOR", flag(*a_by_rows)},
                    {"B_ROW_MAJOR", flag(*b_by_rows)},
                    {"BIAS", flag(epilogue.bias.has_value())},
                    {"RELU", flag(epilogue.relu)}},
                   {batch ? batch->extent() : 1, m->extent(), n->extent(), k.extent()},
                   {{*a, {batch, m, k}}, {*b, {batch, k, n}}, {*c, {batch, m, n}}}};
  if (const std::optional<Load>& bias = epilogue.bias) {
    if (bias->tensor.type() != c->tensor.type() || stride_along(*bias, n) != Expr(1))
      return std::nullopt;
    call.operands.push_back({*bias, {n}});
  }
  return call;
}

}  // namespace hone
