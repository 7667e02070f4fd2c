#pragma once
// What the parsers of workloads and of loop nests share: words, tensors and expressions.
#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include "hone/core/fail.h"
#include "hone/ir/stage.h"
#include "spelling.h"

namespace hone {

/// The position in `table` of the entry that has this name.
template <class Enum, class Table, class Projection = std::identity>
std::optional<Enum> find_named(const Table& table, std::string_view name, Projection text = {}) {
  const auto found = std::ranges::find(table, name, text);
  if (found == table.end()) return std::nullopt;
  return static_cast<Enum>(found - table.begin());
}

/// Each method reads from the start of `rest_`, and throws `Error` at what it does not expect.
class LineReader {
 protected:
  template <class T>
  using Names = std::map<std::string, T, std::less<>>;

  template <class T>
  static const T& known(const Names<T>& names, std::string_view name) {
    const auto found = names.find(name);
    if (found == names.end()) fail("'{}' is not defined", name);
    return found->second;
  }

  /// The next name, number or operator, which white space or punctuation ends.
  std::string_view peek();
  std::string_view word();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  void expect_end();

  /// Stops at an operator that binds less tightly than `context`.
  Expr expression(int context = disjunction);
  std::vector<Expr> list(std::string_view open, std::string_view close);
  Var variable(std::string_view name);

  // Each of these makes a name known.
  Var declare(const Var& var);
  /// "i < 8"
  Var bounded_variable();
  /// "x0: f32[2, 64]"
  Tensor tensor();

  std::string_view rest_;
  Names<Var> variables_;
  Names<Tensor> tensors_;
  /// Whether a variable that is not known is taken for a symbol.
  bool makes_symbols_ = false;

 private:
  DType type();
  Expr term();
  Expr update();
  std::vector<Expr> arguments(std::string_view function, size_t count);

  int depth_ = 0;
};

}  // namespace hone
