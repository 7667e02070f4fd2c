// Kernels run on whichever OpenCL device there is, and again under Oclgrind's checks.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "hone/core/files.h"
#include "hone/core/temporary_folder.h"
#include "support/error_of.h"
#include "support/gpu_workloads.h"
#include "support/random_steps.h"
#include "support/run_on_gpu.h"

namespace hone {
namespace {

using testing::HasSubstr;

const Target& opencl() {
  static const Target target = resolve_target("opencl", 1);
  return target;
}

class OpenCl : public testing::Test {
 protected:
  void SetUp() override {
    try {
      describe_gpu({DeviceKind::OpenCl});
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }
};

class OpenClSamples : public OpenCl, public testing::WithParamInterface<samples::Sample> {};

TEST_P(OpenClSamples, DefaultScheduleIsRight) {
  EXPECT_TRUE(is_right_on_gpu(GetParam(), opencl(), point_of_space(GetParam(), opencl(), 0)));
}

INSTANTIATE_TEST_SUITE_P(Samples, OpenClSamples, testing::ValuesIn(samples::for_gpus()),
                         testing::PrintToStringParamName());

class OpenClOperations : public OpenCl, public testing::WithParamInterface<DType> {};

TEST_P(OpenClOperations, MatchTheInterpreter) {
  EXPECT_TRUE(has_exact_operations(GetParam(), opencl()));
}

// The types that OpenCL spells or converts in a way of its own.
INSTANTIATE_TEST_SUITE_P(Types, OpenClOperations,
                         testing::Values(DType::I64, DType::F16, DType::BF16, DType::I4),
                         name_of_type);

TEST_F(OpenCl, RoundsCarefully) { EXPECT_TRUE(rounds_carefully_on(opencl())); }

TEST_F(OpenCl, AttentionIsRightWhereItsProductsHaveUnequalThreads) {
  samples::Sample sample = samples::attentions().front();
  sample.workload = samples::attention({.queries = 24, .keys = 24, .depth = 32});
  const std::string mix = sample.workload.results()[0].name();
  Schedule schedule(sample.workload, {{{mix + ".row_registers", 4},
                                       {mix + ".column_registers", 2},
                                       {mix + ".column_warps", 1},
                                       {"t0.row_registers", 4},
                                       {"t0.column_registers", 2},
                                       {"t0.column_warps", 4},
                                       {"t0.location", 0},
                                       {"t1.location", 0},
                                       {"t2.location", 0},
                                       {"t3.location", 0},
                                       {"t4.location", 0},
                                       {"t5.location", 0}}});
  built_in_space(schedule, {opencl()});
  ASSERT_EQ(schedule.trace().decisions().at("t0.location"), 0);
  EXPECT_TRUE(is_right_on_gpu(sample, opencl(), schedule.trace()));
}

TEST_F(OpenCl, APipelineIsRightWhereOnlySomeThreadsFetch) {
  samples::Sample sample = samples::attentions().front();
  sample.workload = samples::dense(32, 128, 96);
  const Decisions decisions{{"t0.parts", 1},        {"t0.row_registers", 2},
                            {"t0.row_warps", 2},    {"t0.column_registers", 1},
                            {"t0.column_warps", 1}, {"t0.depth", 32},
                            {"t0.unroll", 1},       {"t0_left.swizzle", 1},
                            {"t0_left.lanes", 4},   {"t0_right.gap", 0},
                            {"t0_right.lanes", 4},  {"t0.pipeline", 2}};
  const Trace trace = point_of_space(sample, opencl(), 0, decisions);
  ASSERT_THAT(trace.decisions(), testing::IsSupersetOf(decisions));
  EXPECT_TRUE(is_right_on_gpu(sample, opencl(), trace));
}

TEST_F(OpenCl, AnIndexOutOfRangeIsAnError) {
  const Tensor table = samples::f32({4});
  const Tensor picks("picks", DType::I32, {2});
  const Stage out = compute("out", {2}, [&](const Indices& i) {
    return table(binary(BinaryOp::Checked, cast(DType::Index, picks(i)), 4));
  });
  const Workload gather({{table}, {picks}}, {out}, {out.tensor});
  const GpuKernelRunner run(default_kernel(gather, opencl()), opencl());
  Arrays operands{allocate(table), allocate(picks)};
  EXPECT_NO_THROW(run(operands));
  operands[1].set(1, int64_t{4});
  EXPECT_THAT(error_of([&] { run(operands); }), HasSubstr("out of range"));
}

/// A test of this kind starts itself again under Oclgrind, which reports only through its log.
class Oclgrind : public testing::Test {
 protected:
  void SetUp() override {
    if (std::system("command -v oclgrind >/dev/null") != 0)
      GTEST_SKIP() << "Oclgrind is not installed";
  }

  static bool is_inside() { return std::getenv("OCLGRIND_DATA_RACES") != nullptr; }

  static std::string log_of_this_test() {
    const TemporaryFolder folder;
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    const std::string command = fmt::format(
        "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 oclgrind --data-races "
        "--uniform-writes --num-threads 1 --log '{}' '{}' --gtest_filter={}.{}",
        folder.write("log", ""), std::filesystem::read_symlink("/proc/self/exe").string(),
        test.test_suite_name(), test.name());
    EXPECT_EQ(std::system(command.c_str()), 0);
    return read_whole_file(folder.file("log"));
  }
};

class OclgrindSamples : public Oclgrind, public testing::WithParamInterface<samples::Sample> {};

TEST_P(OclgrindSamples, RandomTracesAreRightAndHaveNoRace) {
  if (!is_inside()) {
    EXPECT_EQ(log_of_this_test(), "");
    return;
  }
  ASSERT_THAT(describe_gpu({DeviceKind::OpenCl}).name, HasSubstr("Oclgrind"));
  for (uint64_t seed = 1; seed <= 2; ++seed) {
    EXPECT_TRUE(is_right_on_gpu(GetParam(), opencl(), point_of_space(GetParam(), opencl(), seed)));
    EXPECT_TRUE(is_right_on_gpu(GetParam(), opencl(),
                                RandomSteps(GetParam().workload, seed, opencl()).draw(50)));
  }
}

INSTANTIATE_TEST_SUITE_P(Samples, OclgrindSamples, testing::ValuesIn(samples::for_gpus()),
                         testing::PrintToStringParamName());

TEST_F(Oclgrind, OnlineSoftmaxIsRightAndHasNoRace) {
  if (!is_inside()) {
    EXPECT_EQ(log_of_this_test(), "");
    return;
  }
  for (const samples::Sample& sample : samples::attentions()) {
    // OpenCL's own space leaves it out.
    const Trace trace =
        point_of_space(sample, resolve_target("cuda:sm_75", 1), 0, {{"t6.online", 1}});
    ASSERT_THAT(to_string(trace), HasSubstr("online_softmax"));
    EXPECT_TRUE(is_right_on_gpu(sample, opencl(), trace));
  }
}

class WithoutBarrier : public Oclgrind, public testing::WithParamInterface<int> {};

// After the one before the loop, one comes between the fetch and the sums, and one between the sums
// and the next fetch.
TEST_P(WithoutBarrier, ARaceIsReported) {
  if (!is_inside()) {
    EXPECT_THAT(log_of_this_test(), HasSubstr("data race"));
    return;
  }
  const Workload dense = samples::dense(8, 8, 64);
  const auto remove_barrier = [](std::string& library) {
    size_t at = 0;
    for (int seen = 0; seen <= GetParam(); ++seen) at = library.find("barrier(", at + 1);
    library.replace(at, 2, "//");
  };
  GpuKernelRunner(default_kernel(dense, opencl()), opencl(),
                  remove_barrier)(samples::small_integers(dense, {}, 1));
}

INSTANTIATE_TEST_SUITE_P(Product, WithoutBarrier, testing::Values(1, 2));

}  // namespace
}  // namespace hone
