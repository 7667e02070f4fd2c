// Keys are hashes of this text, so what it prints for expressions, tensors and stages is a format.
#include "hone/ir/printer.h"

#include <array>
#include <cmath>

#include "hone/core/overloaded.h"
#include "spelling.h"

namespace hone {
namespace {

template <class Items, class Print>
std::string joined(const Items& items, const Print& print) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + print(item);
  return text;
}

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

std::string element(const Tensor& tensor, const Indices& indices) {
  return tensor.name() + to_string(indices);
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
          [](const Load& node) { return element(node.tensor, node.indices); }},
      expr.node().kind);
}

std::string_view name_of(Reducer reducer) { return reducer_names.at(static_cast<size_t>(reducer)); }

std::string bounded(const Var& var) { return fmt::format("{} < {}", var.name(), var.extent()); }

void print(const Stmt& stmt, size_t depth, std::string& text) {
  const auto line = [&](const std::string& content) {
    text += std::string(2 * depth, ' ') + content + "\n";
  };
  std::visit(
      Overloaded{
          [&](const For& loop) {
            const std::string header = fmt::format("for {}:", bounded(loop.var));
            line(loop.kind == LoopKind::Serial ? header : fmt::format("{} {}", loop.kind, header));
            print(loop.body, depth + 1, text);
          },
          [&](const Store& store) {
            line(fmt::format("{} {}= {}", element(store.tensor, store.indices),
                             store.reducer ? to_string(combiner(*store.reducer)) : "",
                             store.value));
          },
          [&](const If& branch) {
            line(fmt::format("if {}:", branch.condition));
            print(branch.then, depth + 1, text);
            if (is_empty(branch.otherwise)) return;
            line("else:");
            print(branch.otherwise, depth + 1, text);
          },
          [&](const Allocate& scope) {
            line("allocate " + to_string(scope.tensor));
            print(scope.body, depth, text);
          },
          [&](const Prefetch& hint) { line("prefetch " + element(hint.tensor, hint.indices)); },
          [&](const Barrier&) { line("barrier"); },
          [&](const Invoke& call) {
            const auto address = [](const Load& at) {
              return "&" + element(at.tensor, at.indices);
            };
            line(fmt::format("invoke {}({}) on {}", call.routine, joined(call.addresses, address),
                             call.numbers));
          },
          [&](const Block& block) {
            for (const Stmt& child : block.statements) print(child, depth, text);
          }},
      stmt.node().kind);
}

}  // namespace

std::string_view to_string(LoopKind kind) {
  constexpr std::array<std::string_view, 7> names{
      "serial", "parallel", "vectorized", "unrolled", "tensorized", "blocks", "threads"};
  return names.at(static_cast<size_t>(kind));
}

std::string_view to_string(UnaryOp op) { return unary_names.at(static_cast<size_t>(op)); }

std::string_view to_string(BinaryOp op) {
  return binary_spellings.at(static_cast<size_t>(op)).text;
}

std::string to_string(const Expr& expr) { return print(expr, call); }

std::string to_string(const Shape& shape) {
  return "[" + joined(shape, [](const Expr& extent) { return to_string(extent); }) + "]";
}

std::string to_string(const Tensor& tensor) {
  const std::string text = fmt::format("{}: {}{}", tensor.name(), tensor.type(), tensor.shape());
  return tensor.is_dense() ? text : fmt::format("{} strides {}", text, tensor.strides());
}

std::string to_string(const Stage& stage) {
  const std::string reduction =
      stage.is_reduction()
          ? fmt::format("{}({}) ", name_of(stage.reducer), joined(stage.reduced, bounded))
          : "";
  return fmt::format("{} at {} = {}{}{}", to_string(stage.tensor), as_indices(stage.axes),
                     reduction, stage.value, stage.term_by_term ? " term by term" : "");
}

std::string to_string(const Stmt& stmt) {
  std::string text;
  print(stmt, 0, text);
  return text;
}

std::string to_string(const LoopNest& nest) {
  std::string parameters =
      joined(nest.buffers, [](const Tensor& tensor) { return to_string(tensor); });
  for (const Var& symbol : nest.symbols) parameters += ", " + symbol.name();
  std::string text = fmt::format("kernel({}):\n", parameters);
  print(nest.body, 1, text);
  return text;
}

}  // namespace hone
