#include "hone/ir/instruction.h"

#include <algorithm>

namespace hone {
namespace {

int64_t count_of(const std::vector<Digit>& digits) {
  int64_t count = 1;
  for (const Digit& digit : digits) count *= digit.count;
  return count;
}

/// The load that stands for each tensor of a meaning.
using Binding = std::unordered_map<Tensor, Load>;

std::vector<Binding> match(const Expr& pattern, const Expr& value, Binding known) {
  if (pattern.type() != value.type() || pattern.node().kind.index() != value.node().kind.index())
    return {};
  if (const auto* load = pattern.as<Load>()) {
    known.emplace(load->tensor, *value.as<Load>());
    return {known};
  }
  if (const auto* conversion = pattern.as<Cast>())
    return match(conversion->value, value.as<Cast>()->value, known);
  if (const auto* operation = pattern.as<Unary>()) {
    if (operation->op != value.as<Unary>()->op) return {};
    return match(operation->a, value.as<Unary>()->a, known);
  }
  const auto* wanted = pattern.as<Binary>();
  if (wanted == nullptr) return pattern == value ? std::vector{known} : std::vector<Binding>();
  const auto& [op, a, b] = *value.as<Binary>();
  std::vector<Binding> bindings;
  const auto match_sides = [&](const Expr& left, const Expr& right) {
    for (const Binding& half : match(wanted->a, left, known))
      std::ranges::move(match(wanted->b, right, half), std::back_inserter(bindings));
  };
  if (op != wanted->op) return {};
  match_sides(a, b);
  if (op == BinaryOp::Add || op == BinaryOp::Mul) match_sides(b, a);
  return bindings;
}

std::optional<Reducer> reducer_of(const Stage& stage) {
  return stage.is_reduction() ? std::optional(stage.reducer) : std::nullopt;
}

}  // namespace

bool Requirements::are_met_by(const Target& target) const {
  return device == target.device &&
         architecture.value_or(target.architecture) == target.architecture &&
         (is_exclusive ? capability == target.gpu.capability
                       : capability <= target.gpu.capability) &&
         std::ranges::all_of(features, [&](const std::string& name) { return target.has(name); });
}

Indices digits_of(const Expr& number, const std::vector<Digit>& digits) {
  Indices values(digits.size());
  Expr rest = number;
  for (size_t i = digits.size(); i-- > 0;) {
    values[i] = i == 0 ? rest : rest % digits[i].count;
    rest = rest / digits[i].count;
  }
  return values;
}

int64_t OperandLayout::lane_count() const { return count_of(lanes); }
int64_t OperandLayout::slot_count() const { return count_of(slots); }

int64_t OperandLayout::row_length() const {
  int64_t length = 1;
  for (const Digit& digit : slots) length *= digit.dim == slots.back().dim ? digit.count : 1;
  return length;
}

Indices OperandLayout::element(const Expr& lane, const Expr& slot, size_t rank) const {
  Indices indices(rank);
  const auto add = [&](const Expr& number, const std::vector<Digit>& digits) {
    const Indices values = digits_of(number, digits);
    for (size_t i = 0; i < digits.size(); ++i)
      indices.at(digits[i].dim) = indices[digits[i].dim] + values[i] * digits[i].stride;
  };
  add(lane, lanes);
  add(slot, slots);
  return indices;
}

std::vector<Load> Instruction::elements() const {
  const std::vector<Load> loads = loads_in(formula().value);
  std::vector<Load> all{{formula().tensor, as_indices(formula().axes)}};
  for (const Operand& operand : meaning.operands())
    all.push_back(*std::ranges::find(loads, operand.tensor, &Load::tensor));
  return all;
}

int64_t Instruction::share_of(const Var& axis) const {
  if (std::ranges::count(formula().reduced, axis) > 0) return axis.extent().as_int().value();
  int64_t share = 1;
  for (const Digit& digit : operands.front().slots) {
    if (formula().axes[digit.dim] == axis) share *= digit.count;
  }
  return share;
}

std::vector<std::vector<Load>> Instruction::unify(const Expr& value,
                                                  std::optional<Reducer> reducer) const {
  if (source != Source::Slice || reducer != reducer_of(formula())) return {};
  std::vector<std::vector<Load>> ways;
  for (const Binding& binding : match(formula().value, value, {})) {
    std::vector<Load>& loads = ways.emplace_back();
    for (const Operand& operand : meaning.operands()) loads.push_back(binding.at(operand.tensor));
  }
  return ways;
}

std::vector<std::vector<Load>> Instruction::unify(const Stage& stage) const {
  return unify(stage.value, reducer_of(stage));
}

}  // namespace hone
