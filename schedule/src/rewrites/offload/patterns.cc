#include "patterns.h"

#include <algorithm>

#include "hone/ir/simplify.h"

namespace hone {

void PatternReader::cover(const std::vector<Tensor>& stages) {
  for (const Tensor& tensor : stages) stages_.push_back(tensor.name());
}

Expr PatternReader::expand(const Expr& expr) {
  if (const auto* conversion = expr.as<Cast>();
      conversion != nullptr && is_float(expr.type()) && is_float(conversion->value.type())) {
    return expand(conversion->value);
  }
  if (const auto* load = expr.as<Load>()) {
    const Stage* stage = state_.stage_lookup()(load->tensor);
    if (stage == nullptr || stage->is_reduction() || stage->scan_axis || !is_float(expr.type())) {
      return expr.type() == DType::F16 ? cast(DType::F32, expr) : expr;
    }
    stages_.push_back(stage->tensor.name());
    return expand(simplify(stage->value_at(load->indices)));
  }
  if (!is_float(expr.type())) return expr;
  if (expr.as<Constant>() != nullptr || expr.as<Cast>() != nullptr) return cast(DType::F32, expr);
  return map_children(expr, [&](const Expr& child) {
    return is_float(child.type()) ? cast(DType::F32, expand(child)) : child;
  });
}

std::optional<Stage> PatternReader::reduction(const Expr& expr, Reducer reducer) {
  const Expr stored = unwidened(expr);
  const auto* load = stored.as<Load>();
  const Stage* stage = load != nullptr ? state_.stage_lookup()(load->tensor) : nullptr;
  if (stage == nullptr || stage->reduced.size() != 1 || stage->reducer != reducer)
    return std::nullopt;
  stages_.push_back(stage->tensor.name());
  Stage read = *stage;
  read.value = simplify(stage->value_at(load->indices));
  return read;
}

std::optional<std::vector<std::string>> PatternReader::stages() const {
  const auto is_covered = [&](const StageSchedule* stage) {
    return std::ranges::count(stages_, stage->name()) > 0;
  };
  std::vector<std::string> ordered;
  for (const StageSchedule& stage : state_.stages()) {
    if (!is_covered(&stage)) continue;
    ordered.push_back(stage.name());
    if (stage.name() == stages_.front()) continue;
    const Tensor& tensor = stage.stage.tensor;
    if (state_.is_result(tensor) || !std::ranges::all_of(state_.readers(tensor), is_covered))
      return std::nullopt;
  }
  return ordered;
}

std::optional<Load> float_operand(const Expr& factor) {
  const Expr stored = unwidened(factor);
  const bool is_usual = stored.type() == DType::F32 || stored.type() == DType::F16;
  return is_usual && stored.as<Load>() != nullptr ? std::optional(*stored.as<Load>())
                                                  : std::nullopt;
}

std::optional<Expr> stride_along(const Load& element, const std::optional<Var>& axis) {
  if (!axis) return 0;
  std::optional<Expr> stride = stride_of(element.tensor.offset(element.indices), *axis);
  const bool is_fixed = stride && std::ranges::all_of(variables_in(*stride), &Var::is_symbol);
  return is_fixed && stride->range().min >= 0 ? stride : std::nullopt;
}

bool is_strided(const std::vector<LibraryOperand>& operands) {
  return std::ranges::all_of(operands, [](const LibraryOperand& operand) {
    const Expr read = operand.element.tensor(operand.element.indices);
    return loads_in(read).size() == 1 &&
           std::ranges::all_of(variables_in(read), [&](const Var& var) {
             const auto is_linear = [&](const Expr& index) {
               return stride_of(index, var).has_value();
             };
             return var.is_symbol() || (std::ranges::count(operand.axes, std::optional(var)) > 0 &&
                                        std::ranges::all_of(operand.element.indices, is_linear) &&
                                        stride_along(operand.element, var));
           });
  });
}

}  // namespace hone
