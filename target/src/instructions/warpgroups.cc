// Hopper's instructions: the products of four warps together, and the copy engine.
#include "hone/core/narrow_types.h"
#include "ptx.h"

namespace hone::ptx {
namespace {

Requirements hopper() {
  return {.device = DeviceKind::Cuda, .capability = 90, .is_exclusive = true};
}

/// Where the factors of a `wgmma` lie. With neither, both are tiles whose rows run along the sum.
struct Factors {
  bool left_in_registers = false;
  bool right_transposed = false;
};

/// The digits of `count` rows or columns, cut wherever those of the sums are. A matcher can then
/// take one apart by the other.
std::vector<Digit> tile_digits(int64_t count, size_t dim) {
  return {{count / 16, dim, 16}, {2, dim, 8}, {4, dim, 2}, {2, dim, 1}};
}

OperandLayout tile_of(int64_t count, int64_t k, bool is_transposed) {
  std::vector<Digit> slots = tile_digits(count, 0);
  slots.insert(is_transposed ? slots.begin() : slots.end(), {k, 1, 1});
  return {MemoryScope::Shared, {{warpgroup_size, 0, 0}}, slots, tile_row_bytes};
}

/// Four warps add the product of a 64 x k matrix and the transpose of an n x k one to their sums.
/// Each has 16 rows of those, which lie as for `mma.sync`.
Instruction wgmma(int64_t n, DType a, DType b, Factors factors = {}) {
  constexpr int64_t m = 64;
  const auto [in_registers, is_transposed] = factors;
  const int64_t k = 32 / size_of(a);
  const DType sum = sum_of(a);
  const Digit warps{4, 0, 16};
  const OperandLayout sums{
      MemoryScope::Registers, {warps, {8, 0, 1}, {4, 1, 2}}, {{n / 8, 1, 8}, {2, 0, 8}, {2, 1, 1}}};
  OperandLayout fragment = factor_fragment(16, k, a);
  fragment.lanes.insert(fragment.lanes.begin(), warps);

  const Words t0("t0", is_float(sum) ? "+f" : "+r", 0, n / 2);
  const Words x0("x0", "r", n / 2, 4);
  // The sums are kept; floats are not negated; and only halves may be transposed.
  std::string flags = is_float(sum) ? "1, 1, 1" : "1";
  if (is_half(a)) flags += fmt::format("{}, {}", in_registers ? "" : ", 0", is_transposed ? 1 : 0);
  return {
      .name = fmt::format("wgmma.m64n{}k{}.{}.{}{}{}", n, k, a, b, in_registers ? ".registers" : "",
                          is_transposed ? ".trans" : ""),
      .needs = hopper(),
      .meaning = product_of(m, n, k, a, b),
      .operands = {sums, in_registers ? fragment : tile_of(m, k, false),
                   tile_of(n, k, is_transposed)},
      .spelling = fmt::format(
          "asm volatile(\"wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {{{}}}, {}, %{}, {};\"\n"
          "      : {} : {}, \"l\"(x1) : \"memory\");",
          n, k, name_of(sum), name_of(a), name_of(b), t0.places,
          in_registers ? "{" + x0.places + "}" : fmt::format("%{}", n / 2),
          n / 2 + (in_registers ? 4 : 1), flags, t0.values, in_registers ? x0.values : "\"l\"(x0)"),
      .cycles = static_cast<double>(n) / 2,
      .asynchronous = true};
}

/// One thread has the engine fill up to 256 rows of a tile.
Instruction bulk_copy(DType type, Instruction::Source source) {
  constexpr int64_t rows = 256;
  const int64_t columns = tile_row_bytes / size_of(type);
  const bool has_pixels = source == Instruction::Source::Pixels;
  const std::vector<Digit> slots{{rows, 0, 1}, {columns, 1, 1}};
  const Words corner("corner", "r", 3, has_pixels ? 4 : 3);
  const Words taps("tap", "h", 7, 2);
  return {
      .name = fmt::format("cp.async.bulk.{}.{}", has_pixels ? "im2col" : "tile", type),
      .needs = hopper(),
      .meaning = parse_workload(fmt::format(
          "operand x0: {0}[{1}, {2}]\nstage t0: {0}[{1}, {2}] at [i0, i1] = x0[i0, i1]\nresult t0",
          type, rows, columns)),
      .operands = {{MemoryScope::Shared, {}, slots, tile_row_bytes},
                   {MemoryScope::Global, {}, slots}},
      .spelling = fmt::format("asm volatile(\"cp.async.bulk.tensor.{}d.shared::cluster.global{}"
                              ".mbarrier::complete_tx::bytes [%0], [%1, {{{}}}], [%2]{};\"\n"
                              "      : : \"r\"(t0), \"l\"(x0), \"r\"(barrier), {}{} : \"memory\");",
                              has_pixels ? 4 : 3, has_pixels ? ".im2col" : "", corner.places,
                              has_pixels ? ", {" + taps.places + "}" : "", corner.values,
                              has_pixels ? ", " + taps.values : ""),
      .cycles = issue_cycles,
      .source = source};
}

std::vector<Instruction> warpgroup_rows() {
  using enum DType;
  std::vector<Instruction> rows;
  const std::vector<std::pair<DType, DType>> types{{F16, F16}, {BF16, BF16}, {TF32, TF32}, {U8, U8},
                                                   {U8, I8},   {I8, U8},     {I8, I8}};
  for (const auto& [a, b] : types) {
    for (const int64_t n : {256, 192, 128, 64, 32}) rows.push_back(wgmma(n, a, b));
  }
  // A transposed tile has a row's worth of columns.
  for (const DType type : {F16, BF16}) {
    for (const bool in_registers : {false, true})
      rows.push_back(wgmma(64, type, type, {in_registers, true}));
  }
  for (const DType type : {F16, BF16, TF32, U8, I8}) {
    for (const auto source : {Instruction::Source::Rows, Instruction::Source::Pixels})
      rows.push_back(bulk_copy(type, source));
  }
  return rows;
}

}  // namespace
}  // namespace hone::ptx

std::vector<hone::Instruction> hone::warpgroup_instructions() { return ptx::warpgroup_rows(); }
