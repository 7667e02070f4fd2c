#pragma once
// What the rows for NVIDIA's GPUs share. Their layouts are those of the PTX manual, in which lane
// 4 * g + q of a warp is thread q of group g.
#include <fmt/format.h>

#include "hone/core/printable.h"
#include "hone/ir/parser.h"
#include "hone/target/gpu_facts.h"
#include "rows.h"

namespace hone::ptx {

/// What it takes to issue any instruction. The data that one moves is priced on top of this.
inline constexpr double issue_cycles = 0.3;

/// The registers of one operand of an `asm` statement.
struct Words {
  /// They are numbered from `first`.
  Words(std::string_view operand, std::string_view constraint, int64_t first, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const char* comma = i == 0 ? "" : ", ";
      places += fmt::format("{}%{}", comma, first + i);
      values += fmt::format(R"({}"{}"({}_{}))", comma, constraint, operand, i);
    }
  }

  std::string places;  // %4, %5
  std::string values;  // "r"(x0_0), "r"(x0_1)
};

inline std::string_view name_of(DType type) {
  return type == DType::I8 ? "s8" : type == DType::I32 ? "s32" : to_string(type);
}

inline DType sum_of(DType factor) { return is_float(factor) ? DType::F32 : DType::I32; }

/// An m x k matrix times the transpose of an n x k one.
inline Workload product_of(int64_t m, int64_t n, int64_t k, DType a, DType b) {
  return parse_workload(fmt::format(
      "operand x0: {3}[{0}, {2}]\n"
      "operand x1: {4}[{1}, {2}]\n"
      "stage t0: {5}[{0}, {1}] at [i0, i1] = sum(k0 < {2}) {5}(x0[i0, k0]) * {5}(x1[i1, k0])\n"
      "result t0",
      m, n, k, a, b, sum_of(a)));
}

/// A warp's part of a factor. Each group has a row, and each of its threads a word of that. Further
/// registers hold the next eight rows, and after those the next four words.
inline OperandLayout factor_fragment(int64_t rows, int64_t k, DType type) {
  const int64_t packed = word_bytes / size_of(type);
  return {MemoryScope::Registers,
          {{8, 0, 1}, {4, 1, packed}},
          {{k / (4 * packed), 1, 4 * packed}, {rows / 8, 0, 8}, {packed, 1, 1}}};
}

}  // namespace hone::ptx
