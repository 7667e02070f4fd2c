#include "manifest_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "hone/codegen/codegen.h"
#include "hone/core/narrow_types.h"
#include "hone/ir/printer.h"
#include "hone/target/names.h"

namespace hone {
namespace {

Formula to_formula(const Expr& expr, const Plan& plan) {
  using Op = Formula::Op;
  static const std::map<BinaryOp, Op> operators = {
      {BinaryOp::Add, Op::Add}, {BinaryOp::Sub, Op::Sub}, {BinaryOp::Mul, Op::Mul},
      {BinaryOp::Div, Op::Div}, {BinaryOp::Mod, Op::Mod}, {BinaryOp::Min, Op::Min},
      {BinaryOp::Max, Op::Max}};

  if (const auto value = expr.as_int()) return *value;
  if (const auto* node = expr.as<Binary>(); node != nullptr && operators.contains(node->op)) {
    return Formula::binary(operators.at(node->op), to_formula(node->a, plan),
                           to_formula(node->b, plan));
  }
  if (const auto* node = expr.as<Unary>(); node != nullptr && node->op == UnaryOp::Neg) {
    return Formula::binary(Op::Sub, 0, to_formula(node->a, plan));
  }
  const auto symbol = std::ranges::find_if(
      plan.symbols, [&](const ModelSymbol& candidate) { return candidate.var == expr; });
  ensure(symbol != plan.symbols.end(), "the runtime cannot evaluate {}", expr);
  return Formula::symbol(symbol - plan.symbols.begin());
}

std::vector<Formula> to_formulas(const std::vector<Expr>& exprs, const Plan& plan) {
  std::vector<Formula> formulas;
  formulas.reserve(exprs.size());
  for (const Expr& expr : exprs) formulas.push_back(to_formula(expr, plan));
  return formulas;
}

std::vector<Manifest::Port> to_ports(const std::vector<TensorInfo>& tensors, const Plan& plan) {
  std::vector<Manifest::Port> ports;
  ports.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) {
    ports.push_back({tensor.name, tensor.type, to_formulas(tensor.shape, plan)});
  }
  return ports;
}

/// A constant has no place here: it is either in the weights file or unused.
Manifest::Argument to_argument(const Argument& argument, const Tensor& tensor, const Plan& plan) {
  static const std::map<Storage::Kind, Manifest::Space> spaces = {
      {Storage::Kind::Input, Manifest::Space::Input},
      {Storage::Kind::Output, Manifest::Space::Output},
      {Storage::Kind::Arena, Manifest::Space::Arena}};
  if (argument.storage.is_constant()) return {};
  const Expr bytes =
      is_nibble(tensor.type()) ? argument.offset / 2 : argument.offset * size_of(tensor.type());
  return {spaces.at(argument.storage.kind), static_cast<int64_t>(argument.storage.index),
          to_formula(bytes, plan)};
}

Manifest::Call to_call(const Call& call, const WeightOffsets& offsets, const Plan& plan) {
  const Task& task = plan.tasks[call.task];
  std::vector<Manifest::Argument> arguments;
  arguments.reserve(offsets.size());
  for (size_t i = 0; i < call.operands.size(); ++i) {
    arguments.push_back(to_argument(call.operands[i], task.workload.operands()[i].tensor, plan));
  }
  for (size_t i = 0; i < call.results.size(); ++i) {
    arguments.push_back(to_argument(call.results[i], task.workload.results()[i], plan));
  }
  arguments.resize(offsets.size());
  for (size_t i = 0; i < offsets.size(); ++i) {
    if (offsets[i]) arguments[i] = {Manifest::Space::Weights, 0, *offsets[i]};
  }
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Operand& operand = task.workload.operands()[i];
    if (operand.by_value) arguments[i].by_value = size_of(operand.tensor.type());
  }
  return {kernel_symbol(task), fmt::format("{}", fmt::join(call.nodes, ", ")), std::move(arguments),
          to_formulas(call.symbols, plan)};
}

}  // namespace

std::string kernel_symbol(const Task& task) {
  return task.name + "_" + short_key(task.workload.key());
}

Manifest make_manifest(const Job& job, const PreparedWeights& weights) {
  const Plan& plan = job.plan();
  const Target& target = job.target();
  Manifest manifest{.target = {target.name, target.architecture, target.features, target.threads,
                               target.device, target.gpu.capability},
                    .inputs = to_ports(plan.inputs, plan),
                    .outputs = to_ports(plan.outputs, plan),
                    .weights_hash = weights.hash,
                    .weights_bytes = weights.bytes,
                    .half_precision = job.options().plan.half_precision,
                    .source_digests = weights.source_digests,
                    .nvrtc_version = nvrtc_version_for(target)};
  for (const auto& [name, range] : job.options().plan.dims) {
    manifest.dims.push_back({name, range.min, range.max});
  }
  for (const ModelSymbol& symbol : plan.symbols) {
    const Interval& limits = symbol.limits;
    manifest.symbols.push_back(
        {symbol.var.name(), limits.min, limits.has_max() ? limits.max : INT64_MAX});
  }
  for (const auto& [left, right, message] : plan.conditions) {
    manifest.conditions.push_back({to_formula(left, plan), to_formula(right, plan), message});
  }
  for (const ArenaSlot& slot : plan.slots) {
    manifest.arena_slots.push_back(to_formula(slot.bytes, plan));
  }
  for (size_t i = 0; i < plan.calls.size(); ++i) {
    manifest.calls.push_back(to_call(plan.calls[i], weights.calls[i], plan));
  }
  return manifest;
}

}  // namespace hone
