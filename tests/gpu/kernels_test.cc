// What becomes a kernel, and what it takes and holds. Nothing here runs on a device.
#include <gmock/gmock.h>

#include "hone/cost_model/features.h"
#include "hone/ir/printer.h"
#include "hone/ir/verifier.h"
#include "hone/lower/gpu_kernel.h"
#include "support/error_of.h"
#include "support/gpu_workloads.h"
#include "support/run_on_gpu.h"

namespace hone {
namespace {

using testing::HasSubstr;

const Target& cuda() {
  static const Target target = resolve_target("cuda:sm_90", 1);
  return target;
}

std::vector<GpuKernel> kernels_of(const samples::Sample& sample, const Decisions& decisions = {}) {
  const Trace trace = point_of_space(sample, cuda(), 0, decisions);
  return gpu_kernels(fit_to_target(lower(replay(sample.workload, trace)).run, cuda()));
}

int count_barriers(const GpuKernel& kernel) {
  int count = 0;
  visit(kernel.body, [&](const Stmt& stmt) { count += stmt.as<Barrier>() != nullptr ? 1 : 0; });
  return count;
}

class GpuSpace : public testing::TestWithParam<samples::Sample> {};

TEST_P(GpuSpace, EveryPointHasTheFormulasMeaning) {
  const Oracle oracle(GetParam());
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Trace trace = point_of_space(GetParam(), cuda(), seed);
    SCOPED_TRACE(to_string(trace));
    const LoweredKernel kernel = lower(replay(GetParam().workload, trace));
    verify(kernel.run);
    ASSERT_TRUE(
        oracle.agrees_with([&](const Arrays& operands,
                               const Sizes& sizes) { return interpret(kernel, operands, sizes); },
                           std::max(GetParam().margin, rounding_of(trace))));
  }
}

INSTANTIATE_TEST_SUITE_P(Samples, GpuSpace, testing::ValuesIn(samples::for_gpus()),
                         testing::PrintToStringParamName());

TEST(GpuKernels, AProductSharesItsFactorsAndKeepsItsSumsInRegisters) {
  const auto kernels =
      kernels_of({"", samples::dense(512, 512, 512)}, {{"t0.parts", 1}, {"t0.pipeline", 1}});
  ASSERT_EQ(kernels.size(), 1);
  const auto named = [](const char* name) {
    return testing::Field(&SharedTensor::tensor, testing::Property(&Tensor::name, name));
  };
  EXPECT_THAT(kernels[0].shared,
              testing::UnorderedElementsAre(named("t0_left"), named("t0_right")));
  EXPECT_EQ(count_barriers(kernels[0]), 2);
}

TEST(GpuKernels, AreNamedByIdentifiersWhateverTheirOperators) {
  const LoopNest nest = default_kernel(samples::dense(4, 4, 4), cuda()).run;
  EXPECT_THAT(generate({{{"com.example.my-op", nest}}}, cuda(), CodeForm::Source),
              HasSubstr(" k_com_example_my_op_kernel0("));
}

TEST(GpuKernels, APipelineHasOneBarrierInEachIteration) {
  const samples::Sample sample{"", samples::half_product(64, 64, 512, true)};
  for (const int64_t depth : {2, 3, 4}) {
    const GpuKernel kernel =
        kernels_of(sample, {{"instructions", 1}, {"t0.run", 2}, {"t0.pipeline", depth}}).at(0);
    // The other is before the loop.
    EXPECT_EQ(count_barriers(kernel), 2);
    EXPECT_THAT(to_string(kernel.body), HasSubstr(fmt::format("wait {}\n", depth - 2)));
    EXPECT_EQ(kernel.shared.at(0).tensor.dim(0), depth);
  }
}

TEST(GpuKernels, AttentionAndRowStatisticsAreOneKernelEach) {
  for (const Workload& workload :
       {samples::attention({.queries = 128, .keys = 128, .heads = 12, .depth = 32}),
        samples::attention({.queries = 197, .keys = 197, .heads = 6, .depth = 64}),
        samples::rows(128, 768)}) {
    const auto kernels = kernels_of({"", workload});
    ASSERT_EQ(kernels.size(), 1);
    EXPECT_EQ(kernels[0].buffers.size(), workload.operands().size() + 1);
  }
}

TEST(GpuKernels, NvrtcFusesOnlyTheTermsOfASum) {
  const auto ptx_of = [](const Workload& workload) {
    return generate({{{"run", default_kernel(workload, cuda()).run}}}, cuda(), CodeForm::Assembly);
  };
  const Workload gaps = samples::minus_own_maximum().sample.workload;
  if (error_of([&] { ptx_of(gaps); }).find("needs NVRTC") != std::string::npos)
    GTEST_SKIP() << "there is no NVRTC";
  // Without a stated rounding, the assembler would still be free to fuse it.
  EXPECT_THAT(ptx_of(gaps),
              testing::AllOf(HasSubstr("mul.rn.f32"), testing::Not(HasSubstr("fma"))));
  EXPECT_THAT(ptx_of(samples::plain_product(8, 8, 8)), HasSubstr("fma.rn.f32"));
}

TEST(GpuKernels, ARepeatedSubexpressionIsComputedOnce) {
  const Tensor x = samples::f32({7});
  const Stage out = compute("out", {7}, [&](const Indices& i) {
    return unary(UnaryOp::Tanh, x(i)) * unary(UnaryOp::Tanh, x(i));
  });
  const std::string source =
      source_of(default_kernel(Workload({{x}}, {out}, {out.tensor}), cuda()), cuda());
  EXPECT_THAT(source, HasSubstr("tanh("));
  EXPECT_EQ(source.find("tanh("), source.rfind("tanh("));
}

TEST(GpuKernels, WhatExceedsTheTargetIsRefused) {
  const Workload rows = samples::rows(4, 1 << 16);
  const auto refusal = [&](const std::function<void(Schedule&)>& steps) {
    Schedule schedule(rows);
    schedule.apply(BindBlocks{{"t3", "i0"}});
    steps(schedule);
    return error_of([&] { (void)extract_features(lower(schedule).run, cuda()); });
  };
  const auto gap_at = [](Schedule& schedule, const LoopRef& loop) {
    for (const char* stage : {"t2", "t1"}) schedule.apply(ComputeAt{stage, loop});
  };
  EXPECT_THAT(refusal([](Schedule& schedule) { schedule.apply(BindThreads{{"t3", "i1"}}); }),
              HasSubstr("65536 threads"));
  EXPECT_THAT(refusal([&](Schedule& schedule) {
                schedule.apply(BindThreads{schedule.apply(Split{{"t3", "i1"}, 32}).second});
                gap_at(schedule, {"t3", "i0"});
              }),
              HasSubstr("shared memory"));
  EXPECT_THAT(refusal([&](Schedule& schedule) { gap_at(schedule, {"t3", "i0"}); }),
              HasSubstr("registers"));
}

TEST(GpuKernels, FeaturesSeeBankConflicts) {
  const samples::Sample sample{"", samples::half_product(256, 256, 256, true)};
  const auto wavefronts = [&](int64_t gap, int64_t swizzle) {
    const Trace trace = favourite(sample, cuda(), GpuInstructions::Warps,
                                  {{"t0.run", 2},
                                   {"t0_left.gap", gap},
                                   {"t0_right.gap", gap},
                                   {"t0_left.swizzle", swizzle},
                                   {"t0_right.swizzle", swizzle}});
    return extract_features(lower(replay(sample.workload, trace)).run, cuda())
        .events[Event::SharedWavefront];
  };
  EXPECT_GT(wavefronts(0, 0), 2 * wavefronts(1, 0));
  EXPECT_GT(wavefronts(0, 0), 2 * wavefronts(0, 1));
}

TEST(GpuKernels, EveryDefaultFitsASmallOpenClDevice) {
  for (const auto& [threads, bytes] : {std::pair(64, 4096), {24, 1024}, {1, 0}}) {
    const Target small = opencl_target_within(threads, bytes);
    for (const samples::Sample& sample : samples::for_gpus()) {
      SCOPED_TRACE(testing::PrintToString(sample));
      const LoweredKernel lowered =
          lower(replay(sample.workload, point_of_space(sample, small, 0)));
      for (const GpuKernel& kernel :
           gpu_kernels(fit_to_target(lowered.run, resolve_target("opencl", 1)))) {
        EXPECT_LE(kernel.threads, threads);
        EXPECT_LE(kernel.shared_bytes, bytes);
      }
    }
  }
}

}  // namespace
}  // namespace hone
