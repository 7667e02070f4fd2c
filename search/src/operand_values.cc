#include "operand_values.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <unordered_set>

#include "hone/core/narrow_types.h"
#include "hone/ir/interpreter.h"
#include "hone/ir/product.h"

namespace hone {
namespace {

OperandSpec unrestricted(const Tensor& tensor, int64_t elements) {
  // Bytes get their whole range, where saturation would show.
  const double limit = is_float(tensor.type()) ? 1 : 255;
  return {.type = tensor.type(), .elements = elements, .low = -limit, .high = limit};
}

/// Whether `expr` is positive whatever the signs of the operands under it.
bool ignores_signs(const Expr& expr) {
  if (const auto* node = expr.as<Unary>())
    return node->op == UnaryOp::Exp || node->op == UnaryOp::Abs;
  const auto* node = expr.as<Binary>();
  if (node == nullptr) return false;
  if (node->op == BinaryOp::Pow) return node->b == constant(expr.type(), 2.0);
  return node->op == BinaryOp::Mul && node->a == node->b;
}

class OperandDescriber {
 public:
  OperandDescriber(const Workload& workload, const std::vector<int64_t>& sizes,
                   const Scalars& scalars)
      : workload_(workload), sizes_(sizes), scalars_(scalars) {
    for (const Operand& operand : workload.operands()) {
      specs_.push_back(unrestricted(operand.tensor, value_of(operand.tensor.span())));
    }
  }

  std::vector<OperandSpec> describe() && {
    for (const Stage& stage : workload_.stages()) keep_sum_near_one(stage);
    // Later rules overrule earlier ones: a bad index is worse than a NaN, and that than a weak
    // check.
    for (const auto rule : {&OperandDescriber::separate_limits, &OperandDescriber::keep_in_domain,
                            &OperandDescriber::keep_in_range}) {
      for (const Stage& stage : workload_.stages()) {
        visit(stage.value, [&](const Expr& expr) { (this->*rule)(expr); });
      }
    }
    return std::move(specs_);
  }

 private:
  /// As trained weights do. A larger sum would saturate a function after it, so that the result's
  /// RMS, and with it the tolerance, no longer followed the sum's rounding.
  void keep_sum_near_one(const Stage& stage) {
    const std::optional<Product> product = as_product(stage);
    if (!product || !is_float(stage.tensor.type())) return;
    const auto terms = static_cast<double>(value_of(element_count(extents_of(stage.reduced))));
    const std::vector<Load> loads = loads_in(product->factors[1]);
    OperandSpec* factor = loads.size() == 1 ? spec_of(loads.front().tensor) : nullptr;
    if (factor == nullptr || !is_float(factor->type)) return;
    // Two uniform factors of [-1, 1] have a product whose RMS is a third.
    factor->high = std::min(1.0, 3 / std::sqrt(terms));
    factor->low = -factor->high;
  }

  /// A clamp whose limits cross gives a constant, which would hide any fault before it.
  void separate_limits(const Expr& expr) {
    const auto* node = expr.as<Binary>();
    if (node == nullptr || (node->op != BinaryOp::Min && node->op != BinaryOp::Max)) return;
    for (const Expr& side : {node->a, node->b}) {
      const auto* load = side.as<Load>();
      OperandSpec* spec = load != nullptr ? spec_of(load->tensor) : nullptr;
      if (spec == nullptr || spec->elements != 1) continue;
      const double scale = is_float(spec->type) || is_nibble(spec->type) ? 2 : 100;
      spec->low = node->op == BinaryOp::Min ? scale : -2 * scale;
      spec->high = spec->low + scale;
      if (is_unsigned(spec->type)) spec->high = std::max(spec->high, 0.0);
    }
  }

  void keep_in_domain(const Expr& expr) {
    if (expr.type() == DType::Index) return;
    if (const auto* node = expr.as<Unary>()) {
      if (node->op == UnaryOp::Sqrt || node->op == UnaryOp::Log) make_positive(node->a);
    } else if (const auto* pair = expr.as<Binary>()) {
      if (pair->op == BinaryOp::Div || pair->op == BinaryOp::Mod) make_positive(pair->b);
      // Larger counts would shift every bit out.
      if (pair->op == BinaryOp::ShiftLeft || pair->op == BinaryOp::ShiftRight)
        make_positive(pair->b);
      if (pair->op == BinaryOp::Pow && !ignores_signs(expr)) make_positive(pair->a);
    }
  }

  void make_positive(const Expr& expr) {
    for_each_source(expr, ignores_signs, [](OperandSpec& spec) {
      if (spec.type == DType::Bool) return;
      spec.low = is_float(spec.type) ? 0.25 : 1;
      spec.high = is_float(spec.type) ? 2 : 16;
    });
  }

  void keep_in_range(const Expr& expr) {
    const Binary* node = as_binary(expr, BinaryOp::Checked);
    if (node == nullptr) return;
    keep_scalars_of_floats(node->a);
    const int64_t limit = greatest(node->b, 0).as_int().value_or(1);
    int64_t high = limit - 1;
    while (high > 0 && greatest(node->a, high).as_int().value_or(0) >= limit) high /= 2;
    for_each_source(
        node->a, [](const Expr&) { return false; },
        [&](OperandSpec& spec) {
          if (kept_.contains(&spec)) return;
          const bool already_limited = spec.low == 0;
          spec.high = std::min(static_cast<double>(high), already_limited ? spec.high : HUGE_VAL);
          spec.low = 0;
        });
  }

  /// No range of values is sure to keep an index valid that passes through floats, as a bucket of
  /// distances does through a logarithm. The model's own constants do.
  void keep_scalars_of_floats(const Expr& index) {
    std::vector<OperandSpec*> sources;
    for_each_source(
        index, [](const Expr&) { return false; },
        [&](OperandSpec& spec) { sources.push_back(&spec); });
    if (std::ranges::none_of(sources, [](const OperandSpec* spec) { return is_float(spec->type); }))
      return;
    for (const auto& [operand, value] : scalars_) {
      OperandSpec& spec = specs_[operand];
      if (std::ranges::count(sources, &spec) == 0) continue;
      spec.low = spec.high = value;
      kept_.insert(&spec);
    }
  }

  /// `expr` with every variable at its last value and every operand's element at `element`.
  Expr greatest(const Expr& expr, int64_t element) {
    if (const std::optional<Var> var = Var::from(expr)) {
      return var->is_symbol() ? value_of(*var) : greatest(var->extent(), element) - 1;
    }
    if (const Binary* check = as_binary(expr, BinaryOp::Checked))
      return minimum(greatest(check->a, element), greatest(check->b, element) - 1);
    const auto* load = expr.as<Load>();
    if (load == nullptr) {
      return map_children(expr, [&](const Expr& child) { return greatest(child, element); });
    }
    const Stage* stage = stage_of(load->tensor);
    if (const OperandSpec* spec = spec_of(load->tensor); kept_.contains(spec))
      return cast(expr.type(), constant(DType::F64, spec->high));
    if (stage == nullptr) return cast(expr.type(), element);
    // A scan's past is counted through the number of its steps.
    if (!entered_.insert(stage->tensor).second) return identity(Stage{.tensor = stage->tensor});
    Expr term = greatest(stage->value, element);
    entered_.erase(stage->tensor);
    if (const auto* update = term.as<Update>())
      term = term.type() == DType::Tuple ? update->term : maximum(update->initial, update->term);
    if (stage->reducer != Reducer::Sum || term.type() == DType::Tuple || term.type() == DType::Bool)
      return term;
    const Expr steps = stage->scan_axis ? stage->scan_axis->extent() : 1;
    return term * cast(expr.type(), value_of(element_count(extents_of(stage->reduced)) * steps));
  }

  /// Calls `action` on the operands whose values flow into `expr`, except through a `barrier`.
  void for_each_source(const Expr& expr, bool (*barrier)(const Expr&),
                       const std::function<void(OperandSpec&)>& action) {
    if (barrier(expr)) return;
    const auto* load = expr.as<Load>();
    if (load == nullptr) {
      for_each_child(expr, [&](const Expr& child) { for_each_source(child, barrier, action); });
    } else if (const Stage* stage = stage_of(load->tensor)) {
      if (!entered_.insert(stage->tensor).second) return;
      for_each_source(stage->value, barrier, action);
      entered_.erase(stage->tensor);
    } else if (OperandSpec* spec = spec_of(load->tensor)) {
      action(*spec);
    }
  }

  [[nodiscard]] int64_t value_of(const Expr& extent) const {
    return evaluate(extent, workload_.symbols(), sizes_);
  }
  [[nodiscard]] const Stage* stage_of(const Tensor& tensor) const {
    const auto found = std::ranges::find(workload_.stages(), tensor, &Stage::tensor);
    return found == workload_.stages().end() ? nullptr : &*found;
  }
  OperandSpec* spec_of(const Tensor& tensor) {
    for (size_t i = 0; i < specs_.size(); ++i) {
      if (workload_.operands()[i].tensor == tensor) return &specs_[i];
    }
    return nullptr;
  }

  const Workload& workload_;
  const std::vector<int64_t>& sizes_;
  const Scalars& scalars_;
  std::vector<OperandSpec> specs_;
  /// Those that have the model's own values.
  std::unordered_set<const OperandSpec*> kept_;
  /// The stages that a walk is inside of, so that it does not follow a scan into its own past.
  std::unordered_set<Tensor> entered_;
};

}  // namespace

std::vector<OperandSpec> describe_operands(const Workload& workload,
                                           const std::vector<int64_t>& sizes,
                                           const Scalars& scalars) {
  return OperandDescriber(workload, sizes, scalars).describe();
}

}  // namespace hone
