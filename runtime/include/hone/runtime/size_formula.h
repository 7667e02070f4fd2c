#pragma once
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace hone {

/// An integer that depends on a model's symbols: an extent, an offset, or a condition, which is 0
/// or 1. Division rounds down.
struct SizeFormula {
  // clang-format off
  enum class Op : uint8_t { Constant, Symbol, Add, Sub, Mul, Div, Mod, Min, Max, Eq, Ne, Lt, Le, Select };
  // clang-format on

  /// A list that copies share.
  class Operands {
   public:
    Operands() = default;
    Operands(std::initializer_list<SizeFormula> items);
    [[nodiscard]] const SizeFormula* begin() const { return items_.get(); }
    [[nodiscard]] const SizeFormula* end() const { return begin() + count_; }
    [[nodiscard]] bool empty() const { return count_ == 0; }
    [[nodiscard]] size_t size() const { return count_; }

    const SizeFormula& operator[](size_t i) const { return begin()[i]; }
    bool operator==(const Operands& other) const;

   private:
    std::shared_ptr<const SizeFormula> items_;
    size_t count_ = 0;
  };

  Op op = Op::Constant;
  /// The constant, or the symbol's position.
  int64_t value = 0;
  /// Three for `Select`, which evaluates only the side that it takes, and two for other operators.
  Operands operands;

  SizeFormula() = default;
  SizeFormula(int64_t constant) : value(constant) {}  // NOLINT(google-explicit-constructor)
  static SizeFormula symbol(int64_t position);
  static SizeFormula binary(Op op, SizeFormula left, SizeFormula right);
  static SizeFormula select(SizeFormula condition, SizeFormula if_true, SizeFormula if_false);

  /// Throws Error on overflow or division by zero.
  [[nodiscard]] int64_t evaluate(std::span<const int64_t> symbols) const;
  /// The positions of its symbols, each once.
  [[nodiscard]] std::vector<int64_t> symbols() const;
  /// "(n + 1) / 2", for the symbols called `names`.
  [[nodiscard]] std::string text(std::span<const std::string> names) const;

  bool operator==(const SizeFormula&) const = default;
};

/// "+", "min", "<=", ..., in the order of `SizeFormula::Op`.
std::span<const std::string_view> size_operator_names();

}  // namespace hone
