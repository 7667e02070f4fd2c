#pragma once
#include <cstdint>
#include <span>
#include <vector>

namespace hone {

/// An integer that depends on a model's symbols: an extent, a size, an offset. Division rounds
/// down.
struct Formula {
  enum class Op : uint8_t { Constant, Symbol, Add, Sub, Mul, Div, Mod, Min, Max };

  Op op = Op::Constant;
  /// The constant, or the symbol's position in `Manifest::symbols`.
  int64_t value = 0;
  /// Two for an operator, else none.
  std::vector<Formula> operands;

  Formula() = default;
  Formula(int64_t constant) : value(constant) {}  // NOLINT(google-explicit-constructor)
  static Formula symbol(int64_t position);
  static Formula binary(Op op, Formula left, Formula right);

  /// Throws Error on overflow or division by zero.
  [[nodiscard]] int64_t evaluate(std::span<const int64_t> symbols) const;

  bool operator==(const Formula&) const = default;
};

}  // namespace hone
