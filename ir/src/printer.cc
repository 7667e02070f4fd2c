// Keys are hashes of this text, so what it prints for expressions, tensors and stages is a format.
#include "hone/ir/printer.h"

#include <cmath>

#include "hone/core/overloaded.h"
#include "spelling.h"

namespace hone {
namespace {

std::string literal(DType type, Scalar value) {
  if (is_float(type)) {
    const double number = std::get<double>(value);
    if (std::isnan(number)) return fmt::format("{}(nan)", type);
    if (type == DType::F64) return fmt::format("f64({})", number);
    return fmt::format("{}({})", type, static_cast<float>(number));
  }
  const int64_t number = std::get<int64_t>(value);
  if (type == DType::Bool) return number != 0 ? "true" : "false";
  return type == DType::Index ? std::to_string(number) : fmt::format("{}({})", type, number);
}

/// In parentheses if it binds less tightly than `context`.
std::string print(const Expr& expr, int context) {
  return std::visit(
      Overloaded{
          [&](const Constant& node) { return literal(expr.type(), node.value); },
          [](const Variable& node) { return node.name; },
          [](const Unary& node) { return fmt::format("{}({})", to_string(node.op), node.a); },
          [&](const Binary& node) {
            const auto [text, precedence] = binary_spellings.at(static_cast<size_t>(node.op));
            if (precedence == call) return fmt::format("{}({}, {})", text, node.a, node.b);
            const std::string inner = fmt::format("{} {} {}", print(node.a, precedence), text,
                                                  print(node.b, precedence + 1));
            return precedence < context ? "(" + inner + ")" : inner;
          },
          [](const Select& node) {
            return fmt::format("select({}, {}, {})", node.condition, node.if_true, node.if_false);
          },
          [&](const Cast& node) { return fmt::format("{}({})", expr.type(), node.value); },
          [](const Load& node) { return to_string(node); },
          [](const Tuple& node) {
            return fmt::format(
                "tuple({})", joined(node.fields, [](const Expr& part) { return to_string(part); }));
          },
          [](const Field& node) { return fmt::format("field({}, {})", node.tuple, node.position); },
          [](const Update& node) {
            return fmt::format("update({}, {} = {}, {})", node.initial, node.axes, node.positions,
                               node.term);
          },
          [](const SameAddress& node) {
            return fmt::format("same_address({}, {})", node.a, node.b);
          }},
      expr.node().kind);
}

std::string_view name_of(Reducer reducer) { return reducer_names.at(static_cast<size_t>(reducer)); }

}  // namespace

std::string_view to_string(UnaryOp op) { return unary_names.at(static_cast<size_t>(op)); }

std::string_view to_string(BinaryOp op) {
  return binary_spellings.at(static_cast<size_t>(op)).text;
}

std::string to_string(const Expr& expr) { return print(expr, call); }

std::string to_string(const Load& element) {
  return element.tensor.name() + to_string(element.indices);
}

std::string bounded(const Var& var) { return fmt::format("{} < {}", var.name(), var.extent()); }

std::string to_string(const Shape& shape) {
  return "[" + joined(shape, [](const Expr& extent) { return to_string(extent); }) + "]";
}

std::string to_string(const Tensor& tensor) {
  const std::string fields =
      joined(tensor.fields(), [](DType type) { return std::string(to_string(type)); });
  const std::string text = fmt::format("{}: {}{}{}", tensor.name(), tensor.type(),
                                       fields.empty() ? "" : "(" + fields + ")", tensor.shape());
  return tensor.is_dense() ? text : fmt::format("{} strides {}", text, tensor.strides());
}

std::string to_string(const Stage& stage) {
  const std::string reduction =
      stage.is_reduction()
          ? fmt::format("{}({}) ", name_of(stage.reducer), joined(stage.reduced, bounded))
          : "";
  std::string text = fmt::format("{} at {} = {}{}", to_string(stage.tensor), as_indices(stage.axes),
                                 reduction, stage.value);
  if (const std::optional<Combiner>& combiner = stage.combiner) {
    const auto argument = [&](const char* name) { return stage.tensor.alike(name, {})(); };
    text += fmt::format(" from {} by {}", combiner->identity(),
                        (*combiner)(argument("a"), argument("b")));
  }
  if (stage.scan_axis) text += fmt::format(" scanning {}", *stage.scan_axis);
  return stage.term_by_term ? text + " term by term" : text;
}

}  // namespace hone
