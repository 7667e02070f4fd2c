// The products of signed bytes with 4-bit weights, a block of terms at a time. None can saturate.
#include <fmt/ranges.h>

#include <numeric>

#include "hone/ir/parser.h"
#include "rows.h"

namespace hone {
namespace {

/// The mask of a shuffle that takes `count` elements from `first` on.
std::string run_of_lanes(int64_t first, int64_t count) {
  std::vector<int64_t> positions(count);
  std::iota(positions.begin(), positions.end(), first);
  return fmt::format("<{} x i32> <i32 {}>", count, fmt::join(positions, ", i32 "));
}

/// Adds to each lane of t0 the products of the same bytes, x0, with as many nibbles of its own.
///
/// A *step* is four terms of every lane. Each vector of x1 holds two: one in the low halves of its
/// bytes, and the next in the high halves. So a mask and a shift unpack them.
struct NibbleDot {
  int64_t lanes;
  int64_t terms;

  [[nodiscard]] int64_t steps() const { return terms / 4; }
  [[nodiscard]] OperandLayout weights() const {
    return {.slots = {{terms / 8, 1, 8}, {lanes, 0}, {4, 1}, {2, 1, 4}}};
  }
  /// "<8 x i32>": a vector as wide as t0.
  [[nodiscard]] std::string vector_of(int bits) const {
    return fmt::format("<{} x i{}>", lanes * 32 / bits, bits);
  }

  /// Defines, for each step N, the bytes %a_N of x0 in every lane, and the bytes %b_N of x1.
  [[nodiscard]] std::string unpacking() const {
    const std::string words = fmt::format("<{} x i32>", steps());
    const std::string weights = fmt::format("<{} x i8>", lanes * terms / 2);
    std::string text = fmt::format("%words = bitcast <{} x i8> %x0 to {}\n", terms, words);
    for (int64_t step = 0; step < steps(); ++step) {
      text += fmt::format(
          "%word_{0} = shufflevector {1} %words, {1} poison, {2} splat (i32 {0})\n"
          "%a_{0} = bitcast {2} %word_{0} to {3}\n"
          "%both_{0} = shufflevector {4} %x1, {4} poison, {5}\n"
          "%b_{0} = {6} {3} %both_{0}, splat (i8 {7})\n",
          step, words, vector_of(32), vector_of(8), weights,
          run_of_lanes(step / 2 * 4 * lanes, 4 * lanes), step % 2 == 0 ? "and" : "lshr",
          step % 2 == 0 ? 15 : 4);
    }
    return text;
  }

  /// `step` adds step {0} to the sums {1}, which start as `initial`, and so defines %sums_{0}.
  /// `end` returns t0, given the last of those.
  [[nodiscard]] Instruction row(std::string_view family, Requirements needs,
                                std::string_view initial, const std::string& step,
                                const std::string& end, double cycles_per_step) const {
    std::string spelling = unpacking();
    std::string sums(initial);
    for (int64_t n = 0; n < steps(); ++n) {
      spelling += fmt::format(fmt::runtime(step), n, sums);
      sums = fmt::format("%sums_{}", n);
    }
    spelling += fmt::format(fmt::runtime(end), sums);
    return {.name = fmt::format("{}.x{}.k{}.i8.u4", family, lanes, terms),
            .needs = std::move(needs),
            .meaning = parse_workload(fmt::format(
                "operand x0: i8[{1}]\n"
                "operand x1: u4[{0}, {1}]\n"
                "stage t0: i32[{0}] at [i0] = sum(k0 < {1}) i32(x0[k0]) * i32(x1[i0, k0])\n"
                "result t0",
                lanes, terms)),
            .operands = {{.slots = {{lanes}}}, {.slots = {{terms}}}, weights()},
            .spelling = spelling,
            .cycles = cycles_per_step * static_cast<double>(steps())};
  }

  /// For an instruction that adds a step to 32-bit sums by itself.
  [[nodiscard]] Instruction accumulating(std::string_view family, Requirements needs,
                                         const std::string& step, double cycles_per_step) const {
    return row(family, std::move(needs), "%t0", step, "ret " + vector_of(32) + " {}",
               cycles_per_step);
  }
};

/// Each 16-bit sum takes half of the terms, and 16 * 15 * 128 fits it.
Instruction by_pmaddubsw(const NibbleDot& dot, std::string_view bytes_intrinsic,
                         std::string_view pairs_intrinsic, std::string feature) {
  return dot.row("pmaddubsw",
                 {.architecture = Architecture::X86_64, .features = {std::move(feature)}},
                 "zeroinitializer",
                 fmt::format("%pairs_{{0}} = call {0} @llvm.x86.{2}({1} %b_{{0}}, {1} %a_{{0}})\n"
                             "%sums_{{0}} = add {0} {{1}}, %pairs_{{0}}\n",
                             dot.vector_of(16), dot.vector_of(8), bytes_intrinsic),
                 fmt::format("%wide = call {0} @llvm.x86.{2}({1} {{}}, {1} splat (i16 1))\n"
                             "%result = add {0} %t0, %wide\n"
                             "ret {0} %result",
                             dot.vector_of(32), dot.vector_of(16), pairs_intrinsic),
                 0.8);
}

Instruction by_vpdpbusd(const NibbleDot& dot, std::string_view family,
                        std::vector<std::string> features) {
  return dot.accumulating(
      family, {.architecture = Architecture::X86_64, .features = std::move(features)},
      fmt::format("%weights_{{0}} = bitcast {1} %b_{{0}} to {0}\n"
                  "%sums_{{0}} = call {0} @llvm.x86.avx512.vpdpbusd.{2}({0} {{1}}, {0} "
                  "%weights_{{0}}, {0} %word_{{0}})\n",
                  dot.vector_of(32), dot.vector_of(8), dot.lanes * 32),
      0.5);
}

Instruction by_sdot(const NibbleDot& dot) {
  return dot.accumulating("sdot", {.architecture = Architecture::AArch64, .features = {"dotprod"}},
                          "%sums_{0} = call <4 x i32> @llvm.aarch64.neon.sdot.v4i32.v16i8("
                          "<4 x i32> {1}, <16 x i8> %b_{0}, <16 x i8> %a_{0})\n",
                          0.5);
}

/// smmla multiplies two rows by two columns, eight terms at a time. The weights lie as for sdot,
/// which serves a single row, so two steps are interleaved first.
Instruction by_smmla(const NibbleDot& dot) {
  std::string spelling;
  std::string left = "zeroinitializer";
  std::string right = left;
  for (int64_t n = 0; n < dot.terms / 8; ++n) {
    spelling += fmt::format(
        "%rows_{0} = shufflevector <{1} x i8> %x0, <{1} x i8> poison, {3}\n"
        "%both_{0} = shufflevector <{1} x i8> %x1, <{1} x i8> poison, {3}\n"
        "%words_{0} = bitcast <16 x i8> %both_{0} to <4 x i32>\n"
        "%shifted_{0} = lshr <4 x i32> %words_{0}, splat (i32 4)\n"
        "%low_{0} = and <4 x i32> %words_{0}, splat (i32 {2})\n"
        "%high_{0} = and <4 x i32> %shifted_{0}, splat (i32 {2})\n",
        n, 2 * dot.terms, 0x0f0f0f0f, run_of_lanes(16 * n, 16));
    for (const auto& [half, sums] : {std::pair{0, &left}, {2, &right}}) {
      spelling += fmt::format(
          "%pair_{0}_{1} = shufflevector <4 x i32> %low_{0}, <4 x i32> %high_{0}, "
          "<4 x i32> <i32 {1}, i32 {2}, i32 {3}, i32 {4}>\n"
          "%columns_{0}_{1} = bitcast <4 x i32> %pair_{0}_{1} to <16 x i8>\n"
          "%sums_{0}_{1} = call <4 x i32> @llvm.aarch64.neon.smmla.v4i32.v16i8("
          "<4 x i32> {5}, <16 x i8> %rows_{0}, <16 x i8> %columns_{0}_{1})\n",
          n, half, half + 4, half + 1, half + 5, *sums);
      *sums = fmt::format("%sums_{}_{}", n, half);
    }
  }
  spelling += fmt::format(
      "%sums = shufflevector <4 x i32> {}, <4 x i32> {}, "
      "<8 x i32> <i32 0, i32 1, i32 4, i32 5, i32 2, i32 3, i32 6, i32 7>\n"
      "%result = add <8 x i32> %t0, %sums\n"
      "ret <8 x i32> %result",
      left, right);
  return {.name = fmt::format("smmla.2x4.k{}.i8.u4", dot.terms),
          .needs = {.architecture = Architecture::AArch64, .features = {"i8mm"}},
          .meaning = parse_workload(fmt::format(
              "operand x0: i8[2, {0}]\n"
              "operand x1: u4[4, {0}]\n"
              "stage t0: i32[2, 4] at [i0, i1] = sum(k0 < {0}) i32(x0[i0, k0]) * i32(x1[i1, k0])\n"
              "result t0",
              dot.terms)),
          .operands = {{.slots = {{2, 0}, {4, 1}}},
                       {.slots = {{dot.terms / 8, 1, 8}, {2, 0}, {8, 1}}},
                       dot.weights()},
          .spelling = spelling,
          .cycles = 0.5 * static_cast<double>(dot.steps())};
}

/// Plain multiplications, for a processor with nothing better. Each of the 16 sums takes a quarter
/// of a lane's terms.
Instruction by_plain_products(const NibbleDot& dot) {
  std::string end = "%wide = sext <16 x i16> {0} to <16 x i32>\n";
  std::string total = "%t0";
  for (int n = 0; n < 4; ++n) {
    end += fmt::format(
        "%part_{0} = shufflevector <16 x i32> %wide, <16 x i32> poison, "
        "<4 x i32> <i32 {0}, i32 {1}, i32 {2}, i32 {3}>\n"
        "%total_{0} = add <4 x i32> {4}, %part_{0}\n",
        n, n + 4, n + 8, n + 12, total);
    total = fmt::format("%total_{}", n);
  }
  return dot.row("dot", {}, "zeroinitializer",
                 "%left_{0} = sext <16 x i8> %a_{0} to <16 x i16>\n"
                 "%right_{0} = zext <16 x i8> %b_{0} to <16 x i16>\n"
                 "%products_{0} = mul <16 x i16> %left_{0}, %right_{0}\n"
                 "%sums_{0} = add <16 x i16> {1}, %products_{0}\n",
                 end + "ret <4 x i32> " + total, 3);
}

}  // namespace

std::vector<Instruction> nibble_dot_instructions() {
  std::vector<Instruction> rows;
  for (const int64_t terms : {32, 16}) {
    rows.insert(
        rows.end(),
        {by_vpdpbusd({8, terms}, "vpdpbusd", {"avx512vnni", "avx512vl"}),
         by_vpdpbusd({16, terms}, "vpdpbusd", {"avx512vnni"}),
         by_vpdpbusd({8, terms}, "vpdpbusd.vex", {"avxvnni"}),
         by_pmaddubsw({8, terms}, "avx2.pmadd.ub.sw", "avx2.pmadd.wd", "avx2"),
         by_pmaddubsw({16, terms}, "avx512.pmaddubs.w.512", "avx512.pmaddw.d.512", "avx512bw"),
         by_sdot({4, terms}), by_smmla({4, terms}), by_plain_products({4, terms})});
  }
  return rows;
}

}  // namespace hone
