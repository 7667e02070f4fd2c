#include <fmt/core.h>

#include <array>

#include "hone/graph/plan.h"
#include "hone/ir/printer.h"

namespace hone {
namespace {

constexpr size_t key_digits = 12;

std::string name_of(Storage storage) {
  constexpr std::array prefixes{"in", "out", "const", "prep", "slot"};
  return fmt::format("{}{}", prefixes.at(static_cast<size_t>(storage.kind)), storage.index);
}

template <class Print>
std::string list(size_t count, const Print& print) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += (i == 0 ? "" : ", ") + print(i);
  return text;
}

std::string describe(const Argument& argument, const Tensor& tensor) {
  return fmt::format("{}{}: {}{}{}", name_of(argument.storage),
                     argument.offset == 0 ? "" : " + " + to_string(argument.offset), tensor.type(),
                     tensor.shape(),
                     tensor.is_dense() ? "" : " strides " + to_string(tensor.strides()));
}

/// "slot1: f32[8, 4] = matmul(in0: f32[8, 2], const0: f32[2, 4])"
std::string describe(const std::string& name, const Workload& workload,
                     const std::vector<Argument>& operands, const std::vector<Argument>& results) {
  const auto result = [&](size_t i) { return describe(results[i], workload.results()[i]); };
  const auto operand = [&](size_t i) {
    return describe(operands[i], workload.operands()[i].tensor);
  };
  return fmt::format("{} = {}({})", list(results.size(), result), name,
                     list(operands.size(), operand));
}

std::string describe(const Call& call, const Task& task) {
  std::string text = describe(task.name, task.workload, call.operands, call.results);
  if (!call.symbols.empty()) {
    text += " with " + list(call.symbols.size(), [&](size_t i) {
              return fmt::format("{} = {}", task.workload.symbols()[i].name(), call.symbols[i]);
            });
  }
  return fmt::format("{}  # {} from {}\n", text, task.workload.key().substr(0, key_digits),
                     list(call.nodes.size(), [&](size_t i) { return call.nodes[i]; }));
}

std::string describe(Storage storage, const TensorInfo& info) {
  return fmt::format("{}: {}{}  # {}\n", name_of(storage), info.type, info.shape, info.name);
}

}  // namespace

std::string to_string(const Plan& plan) {
  using Kind = Storage::Kind;
  std::string text;
  for (const auto& [var, range, limits] : plan.symbols) {
    text += "symbol " + var.name();
    if (limits.has_max()) text += fmt::format(" in {}..{}", limits.min, limits.max);
    if (!limits.has_max() && limits.min > 1) text += fmt::format(" from {}", limits.min);
    text += '\n';
  }
  for (const ShapeCondition& condition : plan.conditions) text += condition.message + '\n';
  for (size_t i = 0; i < plan.inputs.size(); ++i) {
    text += describe({Kind::Input, i}, plan.inputs[i]);
  }
  for (size_t i = 0; i < plan.outputs.size(); ++i) {
    text += describe({Kind::Output, i}, plan.outputs[i]);
  }
  for (size_t i = 0; i < plan.sources.size(); ++i) {
    text += describe({Kind::Source, i}, plan.sources[i].info);
  }
  for (size_t i = 0; i < plan.slots.size(); ++i) {
    text += fmt::format("{}: {} bytes\n", name_of({Kind::Arena, i}), plan.slots[i].bytes);
  }
  if (!plan.preparations.empty()) text += "\nwhen compiling:\n";
  for (const auto& [workload, operands, results] : plan.preparations) {
    text += "  " + describe("prepare", workload, operands, results) + "\n";
  }
  text += "\nwhen running:\n";
  for (const Call& call : plan.calls) text += "  " + describe(call, plan.tasks[call.task]);
  return text;
}

}  // namespace hone
