// The commands on GPUs and on what stands in for them, and in lower precision.

#include "command_fixture.h"
#include "hone/cli/npy.h"
#include "hone/runtime/device.h"
#include "support/environment_variable.h"
#include "support/error_of.h"
#include "support/runner_process.h"

namespace hone {
namespace {

using testing::HasSubstr;

bool has_device(DeviceKind kind) {
  return error_of([&] { describe_gpu({kind}); }) == "no error";
}

class GpuCommands : public CommandTest {
 protected:
  void SetUp() override { save(model); }
  const CheckedModel model = dense_layer();
};

TEST_F(GpuCommands, TuneRunAndVerifyOnOpenCl) {
  if (!has_device(DeviceKind::OpenCl)) GTEST_SKIP() << "there is no OpenCL device";
  const Outcome tuned =
      tune_json({"model.onnx", "--target", "opencl", "--trials", "2", "-o", "model.so"});
  EXPECT_EQ(tuned.number("/trials"), 2);
  EXPECT_EQ(tuned.number("/failed") + tuned.number("/wrong"), 0);
  EXPECT_EQ(tuned.text("/kernels/0/source"), "database");
  EXPECT_EQ(tune_json({"db", "stats"}).text("/by_target/0/device"),
            describe_gpu({DeviceKind::OpenCl}).name);
  expect_right_results(model, {"--repeat", "3", "--profile"});
  tune_json({"verify", "model.so", "model.onnx"});
}

class SmallOpenClDevice : public GpuCommands {
 protected:
  void SetUp() override {
    if (!has_device(DeviceKind::OpenCl) || std::system("command -v oclgrind >/dev/null") != 0)
      GTEST_SKIP() << "this needs an OpenCL device and Oclgrind";
    save(model);
  }
  /// Later commands run under Oclgrind, whose device has this limit.
  void limit(const std::string& flag, int value) {
    environment = {"ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0", "oclgrind", flag,
                   std::to_string(value)};
  }
  Outcome compile_for(const std::string& target) {
    return tune_json({"compile", "model.onnx", "--target", target, "-o", "model.so"});
  }
};

TEST_F(SmallOpenClDevice, GetsSchedulesThatFitItsWorkGroups) {
  limit("--max-wgsize", 16);
  EXPECT_EQ(compile_for("opencl").text("/target"), "opencl,group=16");
  expect_right_results(model);
  compile_for("opencl,group=256");
  EXPECT_THAT(tune({"run", "model.so"}).err, HasSubstr("use the target opencl,group=16"));
  EXPECT_EQ(tune_json({"model.onnx", "--target", "opencl", "--trials", "2"}).number("/failed"), 0);
  EXPECT_THAT(tune({"model.onnx", "--target", "opencl,group=64"}).err,
              HasSubstr("only 16 threads"));
}

TEST_F(SmallOpenClDevice, GetsSchedulesThatFitItsLocalMemory) {
  limit("--local-mem-size", 512);
  EXPECT_EQ(compile_for("opencl").text("/target"), "opencl,local=0");
  expect_right_results(model);
  compile_for("opencl,local=32");
  EXPECT_THAT(tune({"run", "model.so"}).err,
              HasSubstr("of local memory, but Oclgrind Simulator has 512"));
}

TEST_F(SmallOpenClDevice, NamesTheAllocationThatIsTooLarge) {
  compile_for("opencl");
  limit("--global-mem-size", 2048);
  EXPECT_THAT(tune({"run", "model.so"}).err, HasSubstr("allows an allocation of at most 2048"));
}

TEST_F(SmallOpenClDevice, MayAllowOneKernelFewerThreadsThanItHas) {
  environment = {"ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0",
                 "LD_PRELOAD=" OPENCL_STAND_IN};
  compile_for("opencl");
  EXPECT_THAT(tune({"run", "model.so"}).err, HasSubstr("use the target opencl,group=16"));
  compile_for("opencl,group=16");
  expect_right_results(model);
}

TEST_F(GpuCommands, CompilingForCudaNeedsNoDriverButRunningDoes) {
  if (has_device(DeviceKind::Cuda)) GTEST_SKIP() << "there is a GPU";
  EXPECT_THAT(tune({"tasks", "model.onnx", "--target", "cuda"}).err, HasSubstr("cuda:sm_90"));
  EXPECT_THAT(tune({"model.onnx", "--target", "cuda:sm_90"}).err,
              HasSubstr("cannot tune for cuda:sm_90"));
  const Outcome compiled =
      tune({"compile", "model.onnx", "--target", "cuda:sm_90", "-o", "model.so"});
  if (compiled.err.find("needs NVRTC") != std::string::npos) GTEST_SKIP() << "there is no NVRTC";
  ASSERT_EQ(compiled.status, 0) << compiled;
  const Outcome ran = tune({"run", "model.so"});
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.err, testing::ContainsRegex("compiled for cuda:sm_90, but .*CUDA"));
  EXPECT_THAT(tune({"show", "model.onnx", "--target", "cuda:sm_90", "--as", "asm"}).out,
              testing::AllOf(HasSubstr("0 bytes spill stores"), HasSubstr(".target sm_90a")));
}

TEST_F(GpuCommands, ABadTargetIsWrongUsage) {
  for (const char* target : {"cuda:sm_70", "cuda:90", "cuda:sm_90x", "opencl:0", "opencl,group=0",
                             "opencl,64", "native,device=A10"}) {
    const Outcome outcome = tune({"tasks", "model.onnx", "--target", target});
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(target));
  }
}

#ifdef CUDA_EMULATION
TEST_F(GpuCommands, AStickyErrorCostsOneCandidate) {
  environment = {"LD_LIBRARY_PATH=" CUDA_EMULATION,
                 "EMULATED_FAULT=" + folder.write("fault", "").string()};
  const Outcome tuned =
      tune_json({"model.onnx", "--target", "cuda", "--trials", "5", "-o", "model.so"});
  EXPECT_EQ(tuned.text("/target"), "cuda:sm_90");
  EXPECT_EQ(tuned.number("/trials"), 5);
  EXPECT_EQ(tuned.number("/failed"), 1);
  EXPECT_EQ(tuned.number("/wrong"), 0);
  expect_right_results(model, {"--repeat", "3"});
}

TEST_F(GpuCommands, ACandidateThatHangsIsEndedAndTheSearchGoesOn) {
  environment = {"LD_LIBRARY_PATH=" CUDA_EMULATION, "EMULATED_HANG=griddepcontrol.wait"};
  const Outcome tuned = tune_json({"model.onnx", "--target", "cuda", "--trials", "2", "--deadline",
                                   "kernel=0.5s", "-o", "model.so"});
  EXPECT_EQ(tuned.number("/trials"), 2);
  EXPECT_EQ(tuned.number("/failed"), 1);
  expect_right_results(model, {"--device", "1"});
}

TEST_F(GpuCommands, TuningSaysThatTheDriverIsOlderThanNvrtc) {
  environment = {"LD_LIBRARY_PATH=" CUDA_EMULATION, "EMULATED_DRIVER=12040"};
  EXPECT_THAT(tune({"model.onnx", "--target", "cuda"}).err,
              HasSubstr("supports only CUDA 12.4, and the code comes from NVRTC 13.0"));
}

TEST_F(GpuCommands, CardsOfOneCapabilityKeepTheirRecordsApart) {
  const auto use_card = [&](const std::string& name) {
    environment = {"LD_LIBRARY_PATH=" CUDA_EMULATION, "EMULATED_NAME=" + name};
  };
  const auto compile_for = [&](const std::string& target) {
    return tune(
        {"compile", "model.onnx", "--target", target, "--strict", "-o", "model.so", "--json"});
  };
  use_card("H100");
  tune_json({"model.onnx", "--target", "cuda", "--trials", "0"});
  use_card("H200, large");
  tune_json({"model.onnx", "--target", "cuda", "--trials", "1"});
  const Outcome stats = tune_json({"db", "stats"});
  EXPECT_EQ(stats.text("/by_target/0/device"), "H100");
  EXPECT_EQ(stats.text("/by_target/1/device"), "H200, large");

  EXPECT_EQ(compile_for("cuda:sm_90").number("/kernels/0/trials"), 1);
  use_card("H100");
  EXPECT_EQ(compile_for("cuda:sm_90").number("/kernels/0/trials"), 0);
  EXPECT_EQ(compile_for("cuda:sm_90,device=H200, large").number("/kernels/0/trials"), 1);
  EXPECT_THAT(compile_for("cuda,device=GH200").err, HasSubstr("only for this target on H100"));
  EXPECT_THAT(tune({"model.onnx", "--target", "cuda,device=GH200"}).err,
              HasSubstr("on GH200, as it uses H100"));
}

TEST_F(GpuCommands, RunnersWithDifferentCardsAreTunedForOneAtATime) {
  const EnvironmentVariable emulation("LD_LIBRARY_PATH", CUDA_EMULATION);
  const auto start_runner = [](const char* card) {
    const EnvironmentVariable name("EMULATED_NAME", card);
    return RunnerProcess({"--device", "cuda"});
  };
  const RunnerProcess first = start_runner("H100");
  const RunnerProcess second = start_runner("H200");
  const auto on_both = [&](Arguments arguments) {
    for (const RunnerProcess* runner : {&first, &second})
      arguments.insert(arguments.end(), {"--runner", to_string(runner->endpoint)});
    arguments.insert(arguments.end(), {"--token-file", first.token_file});
    return arguments;
  };
  EXPECT_THAT(tune(on_both({"model.onnx", "--target", "cuda"})).err,
              HasSubstr("on H100, as it uses H200"));

  folder.write(
      "jobs.json",
      R"({"version": 1, "jobs": [{"model": "model.onnx", "target": ["cuda", "cuda,device=H200"]}]})");
  tune_json(on_both({"nightly", "jobs.json", "--time", "0.001s"}));
  const Outcome stats = tune_json({"db", "stats"});
  EXPECT_EQ(stats.text("/by_target/0/device"), "H100");
  EXPECT_EQ(stats.text("/by_target/1/device"), "H200");
}
#endif

TEST_F(GpuCommands, ALowerPrecisionRoundsOnlyWhatProductsRead) {
  save_npy("x.npy", model.inputs()[0].array);
  for (const auto& [precision, weight, most] : {std::tuple("fp16", " f16[24, 40]", 2e-3),
                                                {"bf16", "bf16[24, 40]", 1.6e-2},
                                                {"tf32", "tf32[24, 40]", 2e-3}}) {
    const std::string graph =
        tune({"show", "model.onnx", "--precision", precision, "--as", "graph"}).out;
    EXPECT_THAT(graph, HasSubstr(weight));
    EXPECT_THAT(graph, testing::ContainsRegex(" f32.13, 40. at .i0, i1. = sum"));
    tune_json({"compile", "model.onnx", "--precision", precision, "-o", "model.so"});
    tune_json({"verify", "model.so", "model.onnx"});
    tune_json({"run", "model.so", "--input", model.inputs()[0].name + "=x.npy"});
    const double error = model.error_of({read_npy(folder / "output_0.npy")});
    EXPECT_GT(error, CheckedModel::rounding);
    EXPECT_LT(error, most);
  }
}

}  // namespace
}  // namespace hone
