// The instructions of NVIDIA's GPUs, with the fragment layouts of the PTX manual. In those, lane
// 4 * g + q of a warp is thread q of group g.
#include <fmt/format.h>

#include "hone/core/printable.h"
#include "hone/ir/parser.h"
#include "hone/target/gpu_facts.h"
#include "rows.h"

namespace hone {
namespace {

/// What it takes to issue any instruction. The data that one moves is priced on top of this.
constexpr double issue_cycles = 0.3;

Requirements since(int capability) {
  return {.device = DeviceKind::Cuda, .capability = capability};
}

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

std::string_view ptx_name(DType type) {
  return type == DType::I8 ? "s8" : type == DType::I32 ? "s32" : to_string(type);
}

/// A warp adds the product of an m x k matrix and the transpose of an 8 x k one to m x 8 sums.
Instruction mma(int64_t m, int64_t k, DType a, DType b, int capability, double cycles) {
  const DType sum = is_float(a) ? DType::F32 : DType::I32;
  const int64_t packed = word_bytes / size_of(a);
  // Each group has a row, and each of its threads a word of that. Further registers hold the next
  // eight rows, and after those the next four words.
  const auto factor = [&](int64_t rows) {
    return OperandLayout{MemoryScope::Registers,
                         {{8, 0, 1}, {4, 1, packed}},
                         {{k / (4 * packed), 1, 4 * packed}, {rows / 8, 0, 8}, {packed, 1, 1}}};
  };
  const OperandLayout sums{
      MemoryScope::Registers, {{8, 0, 1}, {4, 1, 2}}, {{m / 8, 0, 8}, {2, 1, 1}}};
  const int64_t sum_words = sums.slot_count();
  const int64_t a_words = factor(m).slot_count() / packed;
  const Words t0("t0", is_float(sum) ? "+f" : "+r", 0, sum_words);
  const Words x0("x0", "r", sum_words, a_words);
  const Words x1("x1", "r", sum_words + a_words, factor(8).slot_count() / packed);
  return {
      .name = fmt::format("mma.m{}n8k{}.{}.{}", m, k, a, b),
      .needs = since(capability),
      .meaning = parse_workload(fmt::format(
          "operand x0: {2}[{0}, {1}]\n"
          "operand x1: {3}[8, {1}]\n"
          "stage t0: {4}[{0}, 8] at [i0, i1] = sum(k0 < {1}) {4}(x0[i0, k0]) * {4}(x1[i1, k0])\n"
          "result t0",
          m, k, a, b, sum)),
      .operands = {sums, factor(m), factor(8)},
      .spelling = fmt::format("asm volatile(\"mma.sync.aligned.m{0}n8k{1}.row.col.{2}.{3}.{4}.{2} "
                              "{{{5}}}, {{{6}}}, {{{7}}}, {{{5}}};\"\n      : {8} : {9}, {10});",
                              m, k, ptx_name(sum), ptx_name(a), ptx_name(b), t0.places, x0.places,
                              x1.places, t0.values, x0.values, x1.values),
      .cycles = cycles};
}

Workload copy_of(DType type, int64_t elements) {
  return parse_workload(fmt::format(
      "operand x0: {0}[{1}]\nstage t0: {0}[{1}] at [i0] = x0[i0]\nresult t0", type, elements));
}

/// A warp loads `count` matrices of 8 rows of 16 bytes. Each of the first lanes names one row, and
/// group g receives row g of each matrix, a word to a thread.
Instruction ldmatrix(int64_t count, DType type) {
  const int64_t packed = word_bytes / size_of(type);
  const int64_t row = 4 * packed;
  const Words t0("t0", "=r", 0, count);
  return {.name = fmt::format("ldmatrix.x{}.{}", count, type),
          .needs = since(75),
          .meaning = copy_of(type, count * 8 * row),
          .operands = {{MemoryScope::Registers,
                        {{8, 0, row}, {4, 0, packed}},
                        {{count, 0, 8 * row}, {packed, 0, 1}}},
                       {MemoryScope::Shared, {{4 / count, 0, 0}, {8 * count, 0, row}}, {{row}}}},
          .spelling = fmt::format(
              "asm volatile(\"ldmatrix.sync.aligned.m8n8.x{0}.shared.b16 {{{1}}}, [%{0}];\"\n"
              "      : {2} : \"r\"(x0) : \"memory\");",
              count, t0.places, t0.values),
          .cycles = issue_cycles};
}

/// A thread copies from global to shared memory. Only 16 bytes may bypass the first cache.
Instruction cp_async(int64_t bytes, DType type) {
  const int64_t elements = bytes / size_of(type);
  return {.name = fmt::format("cp.async.{}.{}", bytes, type),
          .needs = since(80),
          .meaning = copy_of(type, elements),
          .operands = {{MemoryScope::Shared, {}, {{elements}}},
                       {MemoryScope::Global, {}, {{elements}}}},
          .spelling = fmt::format("asm volatile(\"cp.async.{}.shared.global [%0], [%1], {};\"\n"
                                  "      : : \"r\"(t0), \"l\"(x0) : \"memory\");",
                                  bytes == 16 ? "cg" : "ca", bytes),
          .cycles = issue_cycles,
          .asynchronous = true};
}

}  // namespace

std::vector<Instruction> cuda_instructions() {
  using enum DType;
  std::vector<Instruction> rows{mma(16, 16, F16, F16, 80, 2), mma(16, 8, F16, F16, 75, 1)};
  for (const DType a : {U8, I8}) {
    for (const DType b : {U8, I8})
      rows.insert(rows.end(), {mma(16, 32, a, b, 80, 2), mma(8, 16, a, b, 75, 0.5)});
  }
  for (const DType type : {F16, U8, I8})
    rows.insert(rows.end(), {ldmatrix(4, type), ldmatrix(2, type)});
  for (const DType type : {F64, F32, F16, BF16, I64, I32, I16, I8, U8}) {
    for (int64_t bytes = 16; bytes >= word_bytes && bytes > size_of(type); bytes /= 2)
      rows.push_back(cp_async(bytes, type));
  }
  return rows;
}

}  // namespace hone
