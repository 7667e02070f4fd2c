#include "read_bounds.h"

#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "hone/ir/simplify.h"

namespace hone {
namespace {

/// The least or greatest value of `index`, if it is linear in the axes.
std::optional<Expr> extreme_of(const Expr& index, bool greatest) {
  if (!loads_in(index).empty()) return std::nullopt;
  Substitution corner;
  for (const Var& axis : variables_in(index)) {
    if (axis.is_symbol()) continue;
    const std::optional<Expr> stride = stride_of(index, axis);
    if (!stride || !stride->as_int()) return std::nullopt;
    corner.emplace(axis, (*stride->as_int() > 0) == greatest ? axis.extent() - 1 : Expr(0));
  }
  return simplify(substitute(index, corner));
}

/// Looks at the loads that no condition guards.
void check_bounds(const Stage& stage, const Expr& expr) {
  if (const auto* choice = expr.as<Select>()) return check_bounds(stage, choice->condition);
  if (const auto* load = expr.as<Load>()) {
    for (size_t dim = 0; dim < load->indices.size(); ++dim) {
      for (const bool greatest : {false, true}) {
        const std::optional<Expr> index = extreme_of(load->indices[dim], greatest);
        if (!index || !can_prove(*index < 0 || *index >= load->tensor.dim(dim))) continue;
        fail<Refusal>(
            "stage {} reads {}, whose index {} reaches {}, outside {}; guard it with select",
            stage.tensor.name(), expr, dim, *index, to_string(load->tensor));
      }
    }
  }
  for_each_child(expr, [&](const Expr& child) { check_bounds(stage, child); });
}

}  // namespace

void require_reads_in_bounds(const Workload& workload) {
  const Workload* named = workload.as_named();
  for (const Stage& stage : (named != nullptr ? *named : workload).stages())
    check_bounds(stage, stage.value);
}

}  // namespace hone
