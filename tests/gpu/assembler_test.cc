// What NVIDIA's assembler says of the kernels that come first, at the sizes that matter.
#include <gmock/gmock.h>

#include "hone/codegen/gpu_source.h"
#include "support/error_of.h"
#include "support/gpu_workloads.h"
#include "support/run_on_gpu.h"

namespace hone {
namespace {

using samples::Sample;
using testing::HasSubstr;
using testing::Not;

std::vector<Sample> full_sizes() {
  const auto attention = [](int64_t heads, int64_t length, int64_t depth, samples::Mask mask) {
    return samples::attention({length, length, {}, mask, BadRow::NaN, heads, 1, depth, DType::F16});
  };
  return {{"square", samples::half_product(4096, 4096, 4096, true)},
          {"long_sum", samples::half_product(4096, 1024, 14336, true)},
          {"few_rows", samples::half_product(128, 768, 3072, true)},
          {"floats", samples::dense(2048, 1024, 1024)},
          {"bytes", samples::byte_product(DType::U8, DType::I8, 4096, 4096, 1024)},
          {"nibbles", samples::packed_product(512, 4096, 4096)},
          {"convolution", samples::residual_convolution(32, 14, 256, 256, 3, 1)},
          {"attention", attention(96, 197, 64, samples::Mask::None)},
          {"causal_attention", attention(32, 4096, 128, samples::Mask::Causal)}};
}

class Assembler : public testing::TestWithParam<Sample> {};

TEST_P(Assembler, NeitherSpillsNorSerialises) {
  if (error_of([] { (void)nvrtc_version(); }) != "no error") GTEST_SKIP() << "there is no NVRTC";
  for (const auto& [name, allowed] : {std::pair("cuda:sm_90", GpuInstructions::Plain),
                                      {"cuda:sm_80", GpuInstructions::Warps},
                                      {"cuda:sm_90", GpuInstructions::Warpgroups}}) {
    const Target target = resolve_target(name, 1);
    const Trace trace = favourite(GetParam(), target, allowed);
    const std::string source = source_of(lower(replay(GetParam().workload, trace)), target);
    const std::string report = compile_cuda(source, target, CudaForm::Report);
    SCOPED_TRACE(name);
    EXPECT_THAT(report, HasSubstr("0 bytes spill stores"));
    EXPECT_THAT(report, Not(testing::ContainsRegex(
                            "[1-9][0-9]* bytes (spill|stack)|Performance Loss|injected|ignored")));
    EXPECT_EQ(source.find("wgmma") != std::string::npos, allowed == GpuInstructions::Warpgroups);
    // The block must start with all the registers that it trades.
    if (source.find("setmaxnreg") != std::string::npos) {
      EXPECT_THAT(report, HasSubstr("Used 168 registers"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Samples, Assembler, testing::ValuesIn(full_sizes()),
                         testing::PrintToStringParamName());

TEST(GpuDefaults, TakeNoInstructionThatHasNotRunOnADevice) {
  const Target target = resolve_target("cuda:sm_90", 1);
  for (const Sample& sample : full_sizes()) {
    EXPECT_THAT(source_of(default_kernel(sample.workload, target), target),
                Not(testing::ContainsRegex("mma|ldmatrix|cp.async|shfl|griddep")))
        << sample.name;
  }
}

}  // namespace
}  // namespace hone
