// The instructions of CPUs. Each is exact: none can saturate.
#include <fmt/core.h>

#include "hone/core/printable.h"
#include "hone/ir/parser.h"
#include "rows.h"

namespace hone {
namespace {

/// Adds to each lane of t0 the products of the same four bytes, x0, with four of its own, in x1.
struct ByteDot {
  int64_t lanes;
  DType a, b;
  /// How its meaning reads x1.
  std::string_view column = "x1[i0, k0]";

  /// "<8 x i32>": a vector as wide as t0.
  [[nodiscard]] std::string vector_of(int bits) const {
    return fmt::format("<{} x i{}>", lanes * 32 / bits, bits);
  }

  /// `body` finds the four bytes for each lane in the words of %a and %b, and defines %sums.
  [[nodiscard]] Instruction row(std::string_view family, Requirements needs,
                                const std::string& body, double cycles) const {
    return {
        .name = fmt::format("{}.x{}.{}.{}", family, lanes, a, b),
        .needs = std::move(needs),
        .meaning = parse_workload(
            fmt::format("operand x0: {1}[4]\n"
                        "operand x1: {2}[{0}, 4]\n"
                        "stage t0: i32[{0}] at [i0] = sum(k0 < 4) i32(x0[k0]) * i32({3})\n"
                        "result t0",
                        lanes, a, b, column)),
        .operands = {{.slots = {{lanes}}}, {.slots = {{4}}}, {.slots = {{lanes, 0}, {4, 1}}}},
        .spelling = fmt::format("%word = bitcast <4 x i8> %x0 to i32\n"
                                "%first = insertelement {0} poison, i32 %word, i64 0\n"
                                "%a = shufflevector {0} %first, {0} poison, {0} zeroinitializer\n"
                                "%b = bitcast {1} %x1 to {0}\n"
                                "{2}"
                                "ret {0} %sums",
                                vector_of(32), vector_of(8), body),
        .cycles = cycles};
  }
};

/// Defines %a_N and %b_N: byte N of each element of `bits`, extended to the element's width.
std::string nth_bytes(const ByteDot& dot, int bits, int n) {
  std::string text;
  for (const auto& [name, type] : {std::pair("a", dot.a), std::pair("b", dot.b)}) {
    text += fmt::format(
        "%{0}_{1}_elements = bitcast {2} %{0} to {3}\n"
        "%{0}_{1}_on_top = shl {3} %{0}_{1}_elements, splat (i{4} {5})\n"
        "%{0}_{1} = {6} {3} %{0}_{1}_on_top, splat (i{4} {7})\n",
        name, n, dot.vector_of(32), dot.vector_of(bits), bits, bits - 8 * (n + 1),
        is_unsigned(type) ? "lshr" : "ashr", bits - 8);
  }
  return text;
}

/// Widens the bytes to `bits`, and adds up what `multiply` makes of each %a_N and %b_N.
std::string by_widening(const ByteDot& dot, int bits, const std::string& multiply) {
  std::string text;
  std::string total = "%t0";
  for (int n = 0; n < bits / 8; ++n) {
    const std::string next = n + 1 == bits / 8 ? "%sums" : fmt::format("%sums_{}", n);
    text += nth_bytes(dot, bits, n);
    text += fmt::format("%products_{} = {}\n", n, fmt::format(fmt::runtime(multiply), n));
    text += fmt::format("{} = add {} {}, %products_{}\n", next, dot.vector_of(32), total, n);
    total = next;
  }
  return text;
}

/// Plain multiplications, for a processor with nothing better.
Instruction portable(const ByteDot& dot) {
  const std::string multiply = "mul " + dot.vector_of(32) + " %a_{0}, %b_{0}";
  return dot.row("dot4", {}, by_widening(dot, 32, multiply), 6);
}

/// The even bytes, then the odd ones, as pairs of 16 bits. pmaddubsw is shorter, but saturates.
Instruction pmaddwd(const ByteDot& dot, std::string_view intrinsic,
                    std::vector<std::string> features) {
  const std::string multiply = fmt::format("call {0} @llvm.x86.{1}({2} %a_{{0}}, {2} %b_{{0}})",
                                           dot.vector_of(32), intrinsic, dot.vector_of(16));
  return dot.row("pmaddwd", {.architecture = Architecture::X86_64, .features = std::move(features)},
                 by_widening(dot, 16, multiply), 1.5);
}

/// The same for a factor that is in 16 bits already. The other is of type `b`, and widened if need
/// be.
Instruction pmaddwd_pairs(int64_t lanes, DType b, std::string_view intrinsic,
                          std::vector<std::string> features) {
  const std::string_view widening = b == DType::I16 ? "bitcast" : is_unsigned(b) ? "zext" : "sext";
  return {.name = fmt::format("pmaddwd.x{}.i16.{}", lanes, b),
          .needs = {.architecture = Architecture::X86_64, .features = std::move(features)},
          .meaning = parse_workload(
              fmt::format("operand x0: i16[2]\n"
                          "operand x1: {1}[{0}, 2]\n"
                          "stage t0: i32[{0}] at [i0] = sum(k0 < 2) i32(x0[k0]) * i32(x1[i0, k0])\n"
                          "result t0",
                          lanes, b)),
          .operands = {{.slots = {{lanes}}}, {.slots = {{2}}}, {.slots = {{lanes, 0}, {2, 1}}}},
          .spelling =
              fmt::format("%word = bitcast <2 x i16> %x0 to i32\n"
                          "%first = insertelement {0} poison, i32 %word, i64 0\n"
                          "%words = shufflevector {0} %first, {0} poison, {0} zeroinitializer\n"
                          "%a = bitcast {0} %words to {1}\n"
                          "%b = {2} <{3} x i{4}> %x1 to {1}\n"
                          "%products = call {0} @llvm.x86.{5}({1} %a, {1} %b)\n"
                          "%sums = add {0} %t0, %products\n"
                          "ret {0} %sums",
                          fmt::format("<{} x i32>", lanes), fmt::format("<{} x i16>", 2 * lanes),
                          widening, 2 * lanes, bits_of(b), intrinsic),
          .cycles = b == DType::I16 ? 0.6 : 0.65};
}

/// pmaddubsw sums pairs of u8 by i8 products in 16 bits, which cannot saturate if x1 is within 64.
Instruction pmaddubsw(int64_t lanes, std::string_view bytes_intrinsic,
                      std::string_view pairs_intrinsic, std::vector<std::string> features) {
  const ByteDot dot{lanes, DType::U8, DType::I8, "min(max(x1[i0, k0], i8(-64)), i8(64))"};
  return dot.row(
      "pmaddubsw", {.architecture = Architecture::X86_64, .features = std::move(features)},
      fmt::format("%raised = call {0} @llvm.smax.v{3}i8({0} %x1, {0} splat (i8 -64))\n"
                  "%clamped = call {0} @llvm.smin.v{3}i8({0} %raised, {0} splat (i8 64))\n"
                  "%bytes = bitcast {2} %a to {0}\n"
                  "%pairs = call {1} @llvm.x86.{4}({0} %bytes, {0} %clamped)\n"
                  "%products = call {2} @llvm.x86.{5}({1} %pairs, {1} splat (i16 1))\n"
                  "%sums = add {2} %t0, %products\n",
                  dot.vector_of(8), dot.vector_of(16), dot.vector_of(32), 4 * lanes,
                  bytes_intrinsic, pairs_intrinsic),
      1);
}

/// Defines %RESULT as SUMS plus the dot products of %b with the bytes of A, which are of the type
/// that the machine takes beside those of %b.
using NativeDot = std::string (*)(const ByteDot&, std::string_view result, std::string_view sums,
                                  std::string_view a);

/// If `dot.a` is not that type, flipping its top bit makes it so, and adds 0x80 to each byte.
Instruction native(const ByteDot& dot, std::string_view family, Requirements needs,
                   NativeDot multiply, bool flips) {
  if (!flips) return dot.row(family, std::move(needs), multiply(dot, "sums", "%t0", "%a"), 0.5);
  constexpr std::string_view top_bits = "splat (i32 u0x80808080)";
  const std::string words = dot.vector_of(32);
  return dot.row(family, std::move(needs),
                 multiply(dot, "excess", "zeroinitializer", top_bits) +
                     fmt::format("%flipped = xor {} %a, {}\n", words, top_bits) +
                     multiply(dot, "too_much", "%t0", "%flipped") +
                     fmt::format("%sums = sub {} %too_much, %excess\n", words),
                 1);
}

/// It multiplies unsigned bytes by signed ones.
Instruction vpdpbusd(const ByteDot& dot, std::string_view family,
                     std::vector<std::string> features) {
  const NativeDot multiply = [](const ByteDot& form, std::string_view result, std::string_view sums,
                                std::string_view a) {
    return fmt::format("%{0} = call {1} @llvm.x86.avx512.vpdpbusd.{2}({1} {3}, {1} {4}, {1} {5})\n",
                       result, form.vector_of(32), form.lanes * 32, sums,
                       is_unsigned(form.b) ? "%b" : a, is_unsigned(form.b) ? a : "%b");
  };
  return native(dot, family,
                {.architecture = Architecture::X86_64, .features = std::move(features)}, multiply,
                dot.a == dot.b);
}

/// sdot and udot multiply bytes of one kind.
Instruction arm_dot(const ByteDot& dot) {
  const NativeDot multiply = [](const ByteDot& form, std::string_view result, std::string_view sums,
                                std::string_view a) {
    return fmt::format(
        "%{0}_bytes = bitcast {1} {5} to {2}\n"
        "%{0} = call {1} @llvm.aarch64.neon.{3}dot.v4i32.v16i8({1} {4}, {2} %{0}_bytes, {2} %x1)\n",
        result, form.vector_of(32), form.vector_of(8), is_unsigned(form.b) ? 'u' : 's', sums, a);
  };
  return native(dot, is_unsigned(dot.b) ? "udot" : "sdot",
                {.architecture = Architecture::AArch64, .features = {"dotprod"}}, multiply,
                dot.a != dot.b);
}

/// usdot multiplies unsigned bytes by signed ones.
Instruction arm_mixed_dot(const ByteDot& dot) {
  return dot.row(
      "usdot", {.architecture = Architecture::AArch64, .features = {"i8mm"}},
      fmt::format("%bytes = bitcast <4 x i32> %a to <16 x i8>\n"
                  "%sums = call <4 x i32> @llvm.aarch64.neon.usdot.v4i32.v16i8("
                  "<4 x i32> %t0, <16 x i8> {}, <16 x i8> {})\n",
                  is_unsigned(dot.a) ? "%bytes" : "%x1", is_unsigned(dot.a) ? "%x1" : "%bytes"),
      0.5);
}

}  // namespace

std::vector<Instruction> cpu_instructions() {
  std::vector<Instruction> rows;
  for (const DType a : {DType::U8, DType::I8}) {
    for (const DType b : {DType::U8, DType::I8}) {
      rows.insert(rows.end(), {vpdpbusd({4, a, b}, "vpdpbusd", {"avx512vnni", "avx512vl"}),
                               vpdpbusd({8, a, b}, "vpdpbusd", {"avx512vnni", "avx512vl"}),
                               vpdpbusd({16, a, b}, "vpdpbusd", {"avx512vnni"}),
                               vpdpbusd({4, a, b}, "vpdpbusd.vex", {"avxvnni"}),
                               vpdpbusd({8, a, b}, "vpdpbusd.vex", {"avxvnni"}),
                               pmaddwd({4, a, b}, "sse2.pmadd.wd", {}),
                               pmaddwd({8, a, b}, "avx2.pmadd.wd", {"avx2"}),
                               pmaddwd({16, a, b}, "avx512.pmaddw.d.512", {"avx512bw"}),
                               arm_dot({4, a, b}), portable({4, a, b})});
      if (a != b) rows.push_back(arm_mixed_dot({4, a, b}));
    }
  }
  for (const DType b : {DType::U8, DType::I8, DType::I16}) {
    rows.insert(rows.end(), {pmaddwd_pairs(4, b, "sse2.pmadd.wd", {}),
                             pmaddwd_pairs(8, b, "avx2.pmadd.wd", {"avx2"}),
                             pmaddwd_pairs(16, b, "avx512.pmaddw.d.512", {"avx512bw"})});
  }
  rows.insert(rows.end(),
              {pmaddubsw(8, "avx2.pmadd.ub.sw", "avx2.pmadd.wd", {"avx2"}),
               pmaddubsw(16, "avx512.pmaddubs.w.512", "avx512.pmaddw.d.512", {"avx512bw"})});
  return rows;
}

}  // namespace hone
