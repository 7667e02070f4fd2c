// The generated CUDA text, run by the stand-ins in emulation/, against the interpreter.
#include <gmock/gmock.h>

#include "support/gpu_workloads.h"
#include "support/instruction_trial.h"
#include "support/run_on_gpu.h"

namespace hone {
namespace {

using testing::HasSubstr;

class EmulatedCuda : public testing::TestWithParam<samples::Sample> {};

TEST_P(EmulatedCuda, GivesTheFormulasResults) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const Target target = resolve_target(seed == 3 ? "cuda:sm_80" : "cuda:sm_90", 1);
    ASSERT_TRUE(is_right_on_gpu(GetParam(), target, point_of_space(GetParam(), target, seed)));
  }
}

INSTANTIATE_TEST_SUITE_P(Samples, EmulatedCuda, testing::ValuesIn(samples::for_gpus()),
                         testing::PrintToStringParamName());

class CudaOperations : public testing::TestWithParam<DType> {};

TEST_P(CudaOperations, MatchTheInterpreter) {
  EXPECT_TRUE(has_exact_operations(GetParam(), resolve_target("cuda:sm_90", 1)));
}

INSTANTIATE_TEST_SUITE_P(Types, CudaOperations, element_types, name_of_type);

class TensorCores : public testing::TestWithParam<samples::Sample> {};

TEST_P(TensorCores, AreTriedFirstOnEveryGenerationThatHasTheType) {
  const DType type = GetParam().workload.operands()[0].tensor.type();
  for (const auto& [name, allowed, instruction] :
       {std::tuple("cuda:sm_75", GpuInstructions::Warps, "mma.sync"),
        {"cuda:sm_80", GpuInstructions::Warps, "mma.sync"},
        {"cuda:sm_90", GpuInstructions::Warpgroups, "wgmma.mma_async"}}) {
    const Target target = resolve_target(name, 1);
    if (target.gpu.capability < 80 && (type == DType::BF16 || type == DType::TF32)) continue;
    const Trace trace = favourite(GetParam(), target, allowed);
    EXPECT_THAT(source_of(lower(replay(GetParam().workload, trace)), target),
                HasSubstr(instruction));
    ASSERT_TRUE(is_right_on_gpu(GetParam(), target, trace));
  }
}

INSTANTIATE_TEST_SUITE_P(Attention, TensorCores, testing::ValuesIn(samples::half_attentions()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Products, TensorCores, testing::ValuesIn(samples::for_tensor_cores()),
                         testing::PrintToStringParamName());

TEST(EmulatedCudaTest, RoundsCarefully) {
  EXPECT_TRUE(rounds_carefully_on(resolve_target("cuda:sm_90", 1)));
}

TEST(EmulatedCudaTest, PipelinedFetchesAreAsynchronous) {
  const samples::Sample sample{"deep", samples::half_product(32, 32, 160, true)};
  const Target target = resolve_target("cuda:sm_80", 1);
  for (const int64_t depth : {1, 2, 3, 5}) {
    const Trace trace =
        favourite(sample, target, GpuInstructions::Warps, {{"t0.run", 2}, {"t0.pipeline", depth}});
    EXPECT_EQ(trace.decisions().at("t0.pipeline"), depth);
    EXPECT_THAT(source_of(lower(replay(sample.workload, trace)), target),
                HasSubstr("cp.async.cg.shared.global"));
    EXPECT_TRUE(is_right_on_gpu(sample, target, trace));
  }
}

class CudaInstructions : public testing::TestWithParam<const Instruction*> {};

// The emulation has its fragment layouts from the manual, and not from the rows.
TEST_P(CudaInstructions, DoWhatTheirRowsSay) {
  const InstructionTrial trial(*GetParam());
  const GpuKernelRunner runner({trial.nest}, resolve_target("cuda:sm_90", 1));
  EXPECT_TRUE(same_values(runner(trial.operands), trial.results));
}

INSTANTIATE_TEST_SUITE_P(Rows, CudaInstructions,
                         testing::ValuesIn(instructions_on(DeviceKind::Cuda)), name_of_instruction);

}  // namespace
}  // namespace hone
