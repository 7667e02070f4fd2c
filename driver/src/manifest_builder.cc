#include "manifest_builder.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/codegen/codegen.h"
#include "hone/core/narrow_types.h"
#include "hone/core/precision.h"
#include "hone/ir/printer.h"
#include "hone/target/names.h"

namespace hone {
namespace {

std::vector<Manifest::Port> to_ports(const std::vector<TensorInfo>& tensors, const Plan& plan) {
  std::vector<Manifest::Port> ports;
  ports.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) {
    ports.push_back({tensor.name, tensor.type, to_formulas(tensor.shape, plan)});
  }
  return ports;
}

Manifest::Argument to_argument(const Argument& argument, const Tensor& tensor, const Plan& plan) {
  const auto [space, index] = to_place(argument.storage);
  const Expr bytes =
      is_nibble(tensor.type()) ? argument.offset / 2 : argument.offset * size_of(tensor.type());
  return {space, index, to_formula(bytes, plan)};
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
                    .program = plan.program,
                    .precision = precision_name(job.options().plan.precision),
                    .plan = {plan.decisions.begin(), plan.decisions.end()},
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
  for (size_t i = 0; i < weights.defaults.size(); ++i) {
    const auto& [info, source, flag] = plan.defaults[i];
    Manifest::Default& input = manifest.defaults.emplace_back(Manifest::Default{
        to_ports({info}, plan)[0], {}, weights.defaults[i], plan.positions.at(flag)});
    for (const Expr& extent : plan.sources[source].info.shape)
      input.shape.push_back(extent.as_int().value_or(0));
  }
  for (size_t i = 0; i < plan.calls.size(); ++i) {
    manifest.calls.push_back(to_call(plan.calls[i], weights.calls[i], plan));
  }
  return manifest;
}

}  // namespace hone
