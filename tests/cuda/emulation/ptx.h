#pragma once
// The PTX instructions that kernels spell out, by the definitions in the PTX ISA manual.
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "machine.h"

namespace emulation {

inline constexpr int lanes = 32;

/// An instruction as one thread issues it. Every misuse throws `hone::Error`.
struct Instruction {
  Instruction(const char* text, std::initializer_list<Operand> given);

  [[nodiscard]] bool is(std::string_view prefix) const { return opcode.starts_with(prefix); }
  template <class Value>
  [[nodiscard]] Value& at(size_t position) const {
    return *static_cast<Value*>(checked(position, sizeof(Value)));
  }

  std::string opcode;
  /// In the order in which the text names them.
  std::vector<Operand> operands;
  /// A number that ends the text.
  int literal = 0;

 private:
  [[nodiscard]] void* checked(size_t position, size_t size) const;
};

using Warp = std::array<const Instruction*, lanes>;

void convert(const Instruction& instruction);
/// Shared addresses count from `shared`.
void load_matrices(const Warp& warp, const std::byte* shared);
void multiply_matrices(const Warp& warp);

}  // namespace emulation
