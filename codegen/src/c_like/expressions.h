#pragma once
#include <string>
#include <unordered_map>
#include <vector>

#include "hone/ir/nodes.h"
#include "lines.h"
#include "prelude.h"

namespace hone {

/// Spells the expressions of one kernel, whose tensors are flat. What a statement needs twice is
/// computed once, in a line before it.
class ExpressionWriter {
 public:
  ExpressionWriter(Prelude& prelude, Lines& lines) : prelude_(prelude), lines_(lines) {}

  // Each returns a name that is the kernel's only one.
  std::string declare(const Tensor& tensor, bool by_value = false);
  std::string declare(const Var& var);
  /// For a variable that stands for `other`.
  void alias(const Var& var, const Var& other) { variables_[var] = variables_.at(other); }
  /// Declares a pack, whose lanes are the elements of `tensor`.
  std::string declare_pack(const Tensor& tensor);

  /// An index is an int wherever its range allows.
  std::string type_of(const Expr& expr);
  /// The parts of one statement.
  std::vector<std::string> write(const std::vector<Expr>& exprs);
  std::string write(const Expr& expr) { return write(std::vector{expr})[0]; }
  /// The element, to assign to or to take the address of.
  std::string place(const Load& element);

 private:
  struct Text {
    std::string text;
    int precedence;
    [[nodiscard]] std::string within(int context) const {
      return precedence < context ? "(" + text + ")" : text;
    }
  };
  struct Array {
    std::string name;
    bool by_value;
  };

  std::string unique(const std::string& stem);
  /// `expr` with arithmetic on halves done in floats.
  static Expr lowered(const Expr& expr);
  void count_uses(const Expr& expr);
  Text value(const Expr& expr);
  Text compute(const Expr& expr);
  Text compute(const Unary& node, DType type);
  Text compute(const Binary& node, const Expr& expr);
  Text choose(const Select& choice, const Expr& expr);
  Text convert(const Expr& from, DType to);
  Text call(const std::string& function, const std::vector<Expr>& arguments);
  Text infix(const Binary& node);

  Prelude& prelude_;
  Lines& lines_;
  std::unordered_map<std::string, int> names_;  // with the last number that each has been given
  std::unordered_map<Var, std::string> variables_;
  std::unordered_map<Tensor, Array> arrays_;
  std::unordered_map<Expr, int> uses_;
  std::unordered_map<Expr, std::string> known_;
};

}  // namespace hone
