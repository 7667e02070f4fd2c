// The instructions of NVIDIA's GPUs that a thread or a warp runs.
#include "ptx.h"

namespace hone::ptx {
namespace {

Requirements since(int capability) {
  return {.device = DeviceKind::Cuda, .capability = capability};
}

/// A warp adds the product of an m x k matrix and the transpose of an 8 x k one to m x 8 sums.
Instruction mma(int64_t m, int64_t k, DType a, DType b, int capability, double cycles) {
  const DType sum = sum_of(a);
  const OperandLayout sums{
      MemoryScope::Registers, {{8, 0, 1}, {4, 1, 2}}, {{m / 8, 0, 8}, {2, 1, 1}}};
  const OperandLayout left = factor_fragment(m, k, a);
  const OperandLayout right = factor_fragment(8, k, b);
  const int64_t sum_words = sums.slot_count();
  const int64_t a_words = size_of(a, left.slot_count()) / word_bytes;
  const Words t0("t0", is_float(sum) ? "+f" : "+r", 0, sum_words);
  const Words x0("x0", "r", sum_words, a_words);
  const Words x1("x1", "r", sum_words + a_words, size_of(b, right.slot_count()) / word_bytes);
  return {
      .name = fmt::format("mma.m{}n8k{}.{}.{}", m, k, a, b),
      .needs = since(capability),
      .meaning = product_of(m, 8, k, a, b),
      .operands = {sums, left, right},
      .spelling = fmt::format("asm volatile(\"mma.sync.aligned.m{0}n8k{1}.row.col.{2}.{3}.{4}.{2} "
                              "{{{5}}}, {{{6}}}, {{{7}}}, {{{5}}};\"\n      : {8} : {9}, {10});",
                              m, k, name_of(sum), name_of(a), name_of(b), t0.places, x0.places,
                              x1.places, t0.values, x0.values, x1.values),
      .cycles = cycles};
}

Workload copy_of(DType type, int64_t elements) {
  return parse_workload(fmt::format(
      "operand x0: {0}[{1}]\nstage t0: {0}[{1}] at [i0] = x0[i0]\nresult t0", type, elements));
}

/// A warp loads `count` matrices of 8 rows of 16 bytes. Each of the first lanes names one row, and
/// group g receives row g of each matrix, a word to a thread; or if it `transposes`, column g.
Instruction ldmatrix(int64_t count, DType type, bool transposes) {
  const int64_t packed = word_bytes / size_of(type);
  const int64_t row = 4 * packed;
  const int64_t of_group = transposes ? 1 : row;
  const int64_t within_word = transposes ? row : 1;
  const char* suffix = transposes ? ".trans" : "";
  const Words t0("t0", "=r", 0, count);
  return {.name = fmt::format("ldmatrix.x{}{}.{}", count, suffix, type),
          .needs = since(75),
          .meaning = copy_of(type, count * 8 * row),
          .operands = {{MemoryScope::Registers,
                        {{8, 0, of_group}, {4, 0, packed * within_word}},
                        {{count, 0, 8 * row}, {packed, 0, within_word}}},
                       {MemoryScope::Shared, {{4 / count, 0, 0}, {8 * count, 0, row}}, {{row}}}},
          .spelling = fmt::format(
              "asm volatile(\"ldmatrix.sync.aligned.m8n8.x{0}{3}.shared.b16 {{{1}}}, [%{0}];\"\n"
              "      : {2} : \"r\"(x0) : \"memory\");",
              count, t0.places, t0.values, suffix),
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

/// The four threads of each group combine a float of each, and all get the same result.
/// `combination` is that of `a` and `b`.
Instruction shuffle(std::string_view reducer, std::string_view combination) {
  const OperandLayout one_each{MemoryScope::Registers, {{8, 0, 1}, {4, 1, 1}}, {{1, 0, 1}}};
  return {.name = fmt::format("shfl.{}.f32", reducer),
          .needs = since(75),
          .meaning = parse_workload(
              fmt::format("operand x0: f32[8, 4]\n"
                          "stage t0: f32[8, 4] at [i0, i1] = {}(k0 < 4) x0[i0, k0]\nresult t0",
                          reducer)),
          .operands = {one_each, one_each},
          .spelling = fmt::format("float a = x0_0, b;\n"
                                  "  b = __shfl_xor_sync(~0u, a, 1), a = {0};\n"
                                  "  b = __shfl_xor_sync(~0u, a, 2), a = {0};\n"
                                  "  b = t0_0, t0_0 = {0};",
                                  combination),
          .cycles = 5 * issue_cycles};
}

std::vector<Instruction> warp_rows() {
  using enum DType;
  std::vector<Instruction> rows{
      mma(16, 16, F16, F16, 80, 2),   mma(16, 8, F16, F16, 75, 1),
      mma(16, 16, BF16, BF16, 80, 2), mma(16, 8, TF32, TF32, 80, 2),
      shuffle("sum", "a + b"),        shuffle("max", "a > b || a != a ? a : b")};
  for (const DType a : {U8, I8}) {
    for (const DType b : {U8, I8})
      rows.insert(rows.end(), {mma(16, 32, a, b, 80, 2), mma(8, 16, a, b, 75, 0.5)});
  }
  for (const DType type : {F16, BF16, TF32, U8, I8})
    rows.insert(rows.end(), {ldmatrix(4, type, false), ldmatrix(2, type, false)});
  for (const DType type : {F16, BF16})
    rows.insert(rows.end(), {ldmatrix(4, type, true), ldmatrix(2, type, true)});
  for (const DType type : {F64, F32, TF32, F16, BF16, I64, I32, I16, I8, U8}) {
    for (int64_t bytes = 16; bytes >= word_bytes && bytes > size_of(type); bytes /= 2)
      rows.push_back(cp_async(bytes, type));
  }
  return rows;
}

}  // namespace
}  // namespace hone::ptx

std::vector<hone::Instruction> hone::warp_instructions() { return ptx::warp_rows(); }
