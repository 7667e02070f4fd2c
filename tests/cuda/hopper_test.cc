// Each of Hopper's mechanisms, in the emulation and in the interpreter, and what each wait is for.
#include <gmock/gmock.h>

#include "hone/ir/parser.h"
#include "hone/ir/printer.h"
#include "hone/target/instructions.h"
#include "support/error_of.h"
#include "support/gpu_workloads.h"
#include "support/run_on_gpu.h"

namespace hone {
namespace {

using samples::Sample;
using testing::HasSubstr;

/// With so few multiprocessors, small products have large tiles, and several for each block.
Target small_hopper() {
  Target target = resolve_target("cuda:sm_90", 1);
  target.gpu.processors = 1;
  return target;
}

struct Mechanism {
  Sample sample;
  /// What the source must have.
  std::vector<std::string> marks;
  Decisions decisions;

  [[nodiscard]] Trace trace() const {
    return favourite(sample, small_hopper(), GpuInstructions::Warpgroups, decisions);
  }
  [[nodiscard]] LoweredKernel kernel() const { return lower(replay(sample.workload, trace())); }
};

void PrintTo(const Mechanism& mechanism, std::ostream* stream) { *stream << mechanism.sample.name; }

const Mechanism by_threads{{"fetched_by_threads", samples::half_product(70, 32, 200, true)},
                           {"cp.async.cg", "fence.proxy.async", "wgmma.mma_async"},
                           {{"t0.run", 2}, {"t0.bulk", 0}}};
const Mechanism in_bulk{{"ring_that_wraps", samples::half_product(70, 32, 200, true)},
                        {"cp.async.bulk.tensor.3d", "Ring<2>", "wait_group.sync.aligned 1"},
                        {{"t0.run", 2}, {"t0.pipeline", 2}}};
const Mechanism in_parts{{"split_sum", samples::half_product(9, 32, 456, true)},
                         {"cp.async.bulk.tensor.3d", "griddepcontrol.wait", "k_run_kernel1"},
                         {{"t0.parts", 4}}};

std::vector<Mechanism> mechanisms() {
  using samples::residual_convolution;
  const Var n = Var::symbol("n");
  const auto attention = [&](samples::Mask mask, int64_t depth, int64_t queries = 0) {
    return samples::attention(
        {queries == 0 ? Expr(n) : queries, n, {n}, mask, BadRow::NaN, 2, 2, depth, DType::F16});
  };
  return {
      by_threads,
      in_bulk,
      in_parts,
      {{"persistent_blocks", samples::half_product(n, 64, 72, true, {n}), {{300}, {1}}},
       {"_turn", "f16x8"}},
      {{"wide_tile", samples::half_product(130, 256, 64, true)},
       {"m64n256k16", "setmaxnreg.inc"},
       {{"t0_interleaved.row_warps", 8}}},
      {{"bulk_copies_for_warps", samples::half_product(70, 32, 200, true)},
       {"cp.async.bulk", "ldmatrix"},
       {{"t0.run", 2}, {"t0.tensor_cores", 1}, {"t0.depth", 64}}},
      {{"tile_of_192", samples::half_product(64, 192, 64, true)}, {"m64n192k16"}},
      {{"bands_of_columns", samples::half_product(70, 384, 8, true)},
       {"wgmma"},
       {{"t0.run", 2}, {"t0.column_registers", 8}, {"t0.row_warps", 4}, {"t0.band", 3}}},
      {{"transposed_factor", samples::half_product(20, 64, 40, false)},
       {"m64n64k16_f16_f16_trans", "cp.async.bulk"}},
      {{"bytes", samples::byte_product(DType::U8, DType::I8, 20, 32, 144)},
       {"s32.u8.s8", "cp.async.bulk"}},
      {{"pixels", residual_convolution(3, 5, 72, 32, 3, 1)}, {"im2col"}},
      {{"strided_pixels", residual_convolution(n, 6, 16, 32, 3, 2, {n}), {{7}, {1}}}, {"im2col"}},
      {{"pixels_of_one_image", samples::half_convolution(9, 8, 16, 16)}, {"im2col"}},
      {{"strided_points", residual_convolution(2, 7, 16, 32, 1, 2)}, {"im2col"}},
      {{"pixels_in_parts", residual_convolution(1, 4, 128, 16, 3, 1)},
       {"im2col", "k_run_kernel1"},
       {{"t0.parts", 2}}},
      {{"three_products", samples::dense(20, 32, 96)},
       {"f32.tf32.tf32", "cp.async.bulk"},
       {{"t0.three_products", 1}}},
      {{"three_convolutions", samples::convolution(5, 4, 32, 16, 1)},
       {"f32.tf32.tf32"},
       {{"t1.three_products", 1}}},
      {{"attention", attention(samples::Mask::None, 72), {{75}}, 5e-3},
       {"registers_trans", "cp.async.bulk", "__shfl_xor_sync"},
       {{"t6.keys", 32}}},
      {{"causal_attention", attention(samples::Mask::Causal, 16), {{140}, {3}}, 5e-3},
       {"registers_trans", "cp.async.bulk"},
       {{"t6.keys", 32}}},
      {{"decoding", attention(samples::Mask::None, 8, 1), {{150}, {1}}, 5e-3},
       {"t6_running_parts", "k_run_kernel1"},
       {{"t6.keys", 16}, {"t6.key_parts", 4}}},
      {{"streamed_nibbles", samples::packed_product(1, 5, 1024)}, {"u8x8"}, {{"t0.sharing", 32}}},
  };
}

class Hopper : public testing::TestWithParam<Mechanism> {};

TEST_P(Hopper, GivesTheFormulasResults) {
  const std::string source = source_of(GetParam().kernel(), small_hopper());
  for (const std::string& mark : GetParam().marks) EXPECT_THAT(source, HasSubstr(mark));
  EXPECT_TRUE(is_right_on_gpu(GetParam().sample, small_hopper(), GetParam().trace()));
}

INSTANTIATE_TEST_SUITE_P(Mechanisms, Hopper, testing::ValuesIn(mechanisms()),
                         testing::PrintToStringParamName());

TEST(HopperLoops, MeanTheSameAfterEveryPassAndAsText) {
  const Mechanism pixels{{"pixels", samples::residual_convolution(2, 3, 8, 32, 1, 2)}};
  const Mechanism threads{
      {"threads", samples::half_product(5, 32, 72, true)}, {}, by_threads.decisions};
  for (const Mechanism& mechanism : {pixels, threads}) {
    const Oracle oracle(mechanism.sample);
    for (const char* pass : {"tensorize", "producer", "split"}) {
      LoweredKernel kernel = mechanism.kernel();
      const std::string text = to_string(run_passes(kernel.run, small_hopper(), pass));
      kernel.run = parse_loop_nest(text, all_instructions());
      EXPECT_EQ(to_string(kernel.run), text);
      EXPECT_TRUE(oracle.agrees_with([&](const Arrays& operands, const Sizes& sizes) {
        return interpret(kernel, operands, sizes);
      })) << text;
    }
  }
}

/// Whether the results are still right if the emulation is given nothing in place of `instruction`.
bool is_right_without(const Mechanism& mechanism, const std::string& instruction) {
  const auto remove = [&](std::string& library) {
    size_t at = library.find(instruction);
    ASSERT_NE(at, std::string::npos);
    for (; at != std::string::npos; at = library.find(instruction, at)) library[at] = '\0';
  };
  return Oracle(mechanism.sample)
      .agrees_with(GpuKernelRunner(mechanism.kernel(), small_hopper(), remove));
}

TEST(HopperWaits, AreEachNeeded) {
  for (const char* instruction :
       {"cp.async.wait_group", "fence.proxy.async", "wgmma.fence", "wgmma.wait_group"})
    EXPECT_FALSE(is_right_without(by_threads, instruction)) << instruction;
  EXPECT_FALSE(is_right_without(in_parts, "griddepcontrol.wait"));
  EXPECT_TRUE(is_right_without(in_parts, "griddepcontrol.launch_dependents"));
}

TEST(HopperWaits, IncludeThoseForBulkCopies) {
  // In a ring that wraps, the producer would also overrun its barriers.
  const Mechanism one_round{
      in_bulk.sample, {}, {{"t0.run", 2}, {"t0.pipeline", 4}, {"t0.persist", 0}}};
  const auto never_wait = [](std::string& library) {
    constexpr std::string_view wait = "mbarrier.try_wait.parity";
    constexpr std::string_view pass = "emulation.passes_barrier";
    library.replace(library.find(wait), wait.size(), pass);
  };
  EXPECT_FALSE(Oracle(one_round.sample)
                   .agrees_with(GpuKernelRunner(one_round.kernel(), small_hopper(), never_wait)));
}

TEST(ThreeProducts, AreAsExactAsFloatsWhateverTheOperands) {
  constexpr int64_t terms = 64;
  const Sample sample{"", samples::product_of(DType::F32, 8, 16, terms)};
  const Trace trace =
      favourite(sample, small_hopper(), GpuInstructions::Warpgroups, {{"t0.three_products", 1}});
  ASSERT_THAT(to_string(trace), HasSubstr("three_products(stage"));
  Random random(1);
  Arrays operands{Array::zeros(DType::F32, {8, terms}), Array::zeros(DType::F32, {terms, 16})};
  for (Array& operand : operands) {
    for (int64_t i = 0; i < operand.size(); ++i) operand.set(i, 1 + random.unit());
  }
  // Rows with an infinity, a NaN, subnormal numbers alone, and a float that rounds up to infinity.
  operands[0].set(3, HUGE_VAL);
  operands[0].set(terms + 5, NAN);
  for (int64_t k = 0; k < terms; ++k)
    operands[0].set(2 * terms + k, 0x1p-133 * (1 + random.unit()));
  operands[0].set(3 * terms, 0x1.fffffep127);
  for (int64_t j = 0; j < 16; ++j) operands[1].set(j, 0.5);

  const Array got =
      GpuKernelRunner(lower(replay(sample.workload, trace)), small_hopper())(operands)[0];
  for (int64_t i = 0; i < got.size(); ++i) {
    double exact = 0;
    for (int64_t k = 0; k < terms; ++k)
      exact += to_double(operands[0].get(i / 16 * terms + k)) *
               to_double(operands[1].get(k * 16 + i % 16));
    const double tolerance = i / 16 == 2 ? 1e-5 : 5e-7;
    EXPECT_THAT(to_double(got.get(i)), testing::NanSensitiveDoubleNear(
                                           exact, std::isfinite(exact) ? tolerance * exact : 0))
        << i;
  }
}

TEST(ThreeProducts, AreRefusedBeforeAThreshold) {
  const Workload product = samples::product_of(DType::F32, 8, 16, 32);
  const Stage& sum = product.stages()[0];
  const Stage whole = compute(
      "whole", {8, 16}, [&](const Indices& i) { return unary(UnaryOp::Floor, sum.tensor(i)); });
  Schedule schedule(Workload(product.operands(), {sum, whole}, {whole.tensor}));
  EXPECT_THAT(error_of([&] { schedule.apply(ThreeProducts{"t0"}); }),
              HasSubstr("compared or rounded"));
}

}  // namespace
}  // namespace hone
