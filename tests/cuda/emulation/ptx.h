#pragma once
// The PTX instructions that kernels spell out, by the definitions in the PTX ISA manual.
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "hone/array.h"
#include "machine.h"

namespace emulation {

inline constexpr int lanes = 32;

/// An instruction as one thread issues it. Every misuse throws `hone::Error`.
struct Instruction {
  Instruction(const char* text, std::initializer_list<Operand> given);

  [[nodiscard]] bool is(std::string_view prefix) const { return opcode.starts_with(prefix); }
  template <class Value>
  [[nodiscard]] Value& at(size_t position) const {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an operand may be a pointer.
    return *static_cast<Value*>(checked(position, sizeof(Value)));
  }

  std::string opcode;
  /// In the order in which the text names them.
  std::vector<Operand> operands;
  /// The numbers that the text spells out.
  std::vector<int> literals;
  /// Those of the opcode, between its dots.
  [[nodiscard]] std::vector<std::string> parts() const;

 private:
  [[nodiscard]] void* checked(size_t position, size_t size) const;
};

using Warp = std::array<const Instruction*, lanes>;

hone::DType type_named(const std::string& name);

struct Place {
  int row, column;
};
/// Where element `i` of a lane's fragment of sums lies.
Place place_of_sum(int lane, int i);

using Matrix = std::array<std::array<double, 32>, 32>;
/// The 16 x `k` left factor whose registers start at operand `first`.
Matrix left_factor(const Warp& warp, int first, hone::DType type, int k);

void convert(const Instruction& instruction);
/// Shared addresses count from `shared`.
void load_matrices(const Warp& warp, const std::byte* shared);
void multiply_matrices(const Warp& warp);

}  // namespace emulation
