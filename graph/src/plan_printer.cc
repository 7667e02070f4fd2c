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
  return fmt::format("{}  # {} from {}", text, task.workload.key().substr(0, key_digits),
                     list(call.nodes.size(), [&](size_t i) { return call.nodes[i]; }));
}

std::string describe(Storage storage, const TensorInfo& info) {
  return fmt::format("{}: {}{}  # {}\n", name_of(storage), info.type, info.shape, info.name);
}

class ProgramPrinter {
 public:
  explicit ProgramPrinter(const Plan& plan) : plan_(plan), names_(symbol_names(plan)) {}

  [[nodiscard]] std::string print(const program::Steps& steps, const std::string& indent) const {
    std::string text;
    for (const program::Step& step : steps) {
      text += indent + std::visit([&](const auto& kind) { return line(kind); }, step) + "\n";
      if (const auto* loop = std::get_if<program::While>(&step))
        text += print(loop->body, indent + "  ");
      if (const auto* branch = std::get_if<program::If>(&step)) {
        text += print(branch->if_true, indent + "  ") + indent + "else:\n" +
                print(branch->if_false, indent + "  ");
      }
    }
    return text;
  }

 private:
  [[nodiscard]] std::string text(const SizeFormula& formula) const { return formula.text(names_); }
  static std::string text(const program::Place& place) {
    constexpr std::array prefixes{"nothing", "in", "out", "weights", "slot"};
    return fmt::format("{}{}", prefixes.at(static_cast<size_t>(place.space)), place.index);
  }
  static std::string text(const program::Host::Tensor& tensor) { return text(tensor.place); }
  template <class Item>
  [[nodiscard]] std::string text(const std::vector<Item>& items) const {
    return list(items.size(), [&](size_t i) { return text(items[i]); });
  }

  [[nodiscard]] std::string line(const program::Call& step) const {
    const Call& call = plan_.calls[step.position];
    return (step.when == 1 ? "" : "if " + text(step.when) + ": ") +
           describe(call, plan_.tasks[call.task]);
  }
  [[nodiscard]] std::string line(const program::Check& step) const {
    return fmt::format("unless {}: {}{}", text(step.holds),
                       step.otherwise ? fmt::format("variant {}", *step.otherwise) : "fail",
                       step.message.empty() ? "" : "  # " + step.message);
  }
  static std::string line(const program::Agree& step) {
    return "check the shapes of " + list(step.inputs.size(), [&](size_t i) {
             return name_of({Storage::Kind::Input, static_cast<size_t>(step.inputs[i])});
           });
  }
  [[nodiscard]] std::string line(const program::Let& step) const {
    return names_[step.symbol] + " = " + text(step.value);
  }
  [[nodiscard]] std::string line(const program::Read& step) const {
    return fmt::format("{} = {}[{}]", names_[step.symbol], text(step.tensor), step.element);
  }
  [[nodiscard]] std::string line(const program::LayOut& step) const {
    return fmt::format("arena{} holds {}", step.arena, list(step.bytes.size(), [&](size_t i) {
                         return fmt::format("slot{}: {} bytes", step.first_slot + i,
                                            text(step.bytes[i]));
                       }));
  }
  [[nodiscard]] std::string line(const program::Deliver& step) const {
    return fmt::format("out{} is [{}]{}", step.output, text(step.shape),
                       step.growth ? fmt::format(", and extends in{}", step.growth->input) : "");
  }
  [[nodiscard]] std::string line(const program::Copy& step) const {
    return fmt::format("slot{} {} {}", step.slot, step.kept == 0 ? "=" : "appends",
                       text(step.from));
  }
  [[nodiscard]] std::string line(const program::Host& step) const {
    return fmt::format("{} = {}({}; {})", text(step.results),
                       program::operation_names.at(static_cast<size_t>(step.operation)),
                       text(step.operands), text(step.numbers));
  }
  [[nodiscard]] std::string line(const program::If& step) const {
    return "if " + text(step.condition) + ":";
  }
  [[nodiscard]] std::string line(const program::While& step) const {
    return "while " + text(step.condition) + ":";
  }

  const Plan& plan_;
  std::vector<std::string> names_;
};

}  // namespace

std::string to_string(const Plan& plan) {
  using Kind = Storage::Kind;
  std::string text;
  for (const auto& [var, range, limits] : plan.symbols) {
    text += "symbol " + var.name();
    if (limits.has_max()) text += fmt::format(" in {}..{}", limits.min, limits.max);
    if (!limits.has_max() && limits.min > 0) text += fmt::format(" from {}", limits.min);
    text += '\n';
  }

  for (size_t i = 0; i < plan.inputs.size(); ++i) {
    text += describe({Kind::Input, i}, plan.inputs[i]);
  }
  for (size_t i = 0; i < plan.defaults.size(); ++i) {
    text += describe({Kind::Input, plan.inputs.size() + i}, plan.defaults[i].info);
  }
  for (size_t i = 0; i < plan.outputs.size(); ++i) {
    text += describe({Kind::Output, i}, plan.outputs[i]);
  }
  for (size_t i = 0; i < plan.sources.size(); ++i) {
    text += describe({Kind::Source, i}, plan.sources[i].info);
  }
  if (!plan.preparations.empty()) text += "\nwhen compiling:\n";
  for (const auto& [workload, operands, results] : plan.preparations) {
    text += "  " + describe("prepare", workload, operands, results) + "\n";
  }
  for (size_t i = 0; i < plan.program.variants.size(); ++i) {
    text += i == 0 ? "\nwhen running:\n" : fmt::format("\nvariant {}:\n", i);
    text += ProgramPrinter(plan).print(plan.program.variants[i], "  ");
  }
  return text;
}

}  // namespace hone
