// Whole models on the emulated GPU.
#include "hone/runtime/model.h"

#include <cuda.h>
#include <gmock/gmock.h>

#include <set>
#include <sstream>
#include <thread>

#include "hone/core/files.h"
#include "hone/core/narrow_types.h"
#include "hone/core/scalar.h"
#include "hone/core/temporary_folder.h"
#include "hone/driver/compile.h"
#include "hone/runtime.h"
#include "hone/runtime/device.h"
#include "hone/target/names.h"
#include "support/environment_variable.h"
#include "support/error_of.h"
#include "support/onnx_builder.h"

namespace hone {
namespace {

class CudaModel : public testing::Test {
 protected:
  /// x * scale and y + scale, in two kernels.
  std::string compile_for(const std::string& target) {
    OnnxBuilder model;
    const auto scale = model.input("scale", DType::F16, {});
    model.output(model.node("Mul", {model.input("x", DType::F16, {"n"}), scale}));
    model.output(model.node("Add", {model.input("y", DType::F16, {2}), scale}));
    return compile_for(target, model);
  }

  std::string compile_for(const std::string& target, const OnnxBuilder& model) {
    model.save(folder.file("model.onnx"));
    compile(Job(folder.file("model.onnx"), {.target = resolve_target(target, 1)}),
            {folder.file("model.so")});
    return folder.file("model.so");
  }

  static Array halves(int64_t count, double value) {
    return array_of(DType::F16, {count}, std::vector(count, value));
  }

  /// What the driver has done of those kinds since the last time.
  std::string logged(const std::set<std::string>& kinds) {
    std::istringstream lines(read_whole_file(folder.file("log")));
    static_cast<void>(folder.write("log", ""));
    std::string text;
    for (std::string line; std::getline(lines, line);) {
      if (kinds.contains(line.substr(0, line.find(' ')))) text += line + "; ";
    }
    return text;
  }

  TemporaryFolder folder;
  EnvironmentVariable log{"EMULATED_LOG", folder.write("log", "")};
};

TEST_F(CudaModel, IsOneGraphWhoseNodesFollowShapesAndScalars) {
  Context context{Model(compile_for("cuda"))};
  const auto run = [&](double scale, int64_t size, double x) {
    const std::vector<Array> inputs{array_of(DType::F16, {}, {scale}), halves(size, x),
                                    halves(2, x)};
    EXPECT_EQ(context.run(inputs), (std::vector{halves(size, x * scale), halves(2, x + scale)}));
    return logged({"build", "update", "launch"});
  };
  EXPECT_EQ(run(2, 5, 1), "build 2; launch 2; ");
  EXPECT_EQ(run(2, 5, 3), "launch 2; ");
  EXPECT_EQ(run(-1.5, 5, 4), "update 0; update 1; launch 2; ");
  EXPECT_THAT(run(-1.5, 300, 4), testing::MatchesRegex("update .; launch 2; "));
}

/// A stream of a caller's, in the context of the first GPU.
struct CallersStream {
  CallersStream() {
    CUcontext context = nullptr;
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent(context);
    cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING);
  }
  CUstream handle = nullptr;
};

TEST_F(CudaModel, RunsOnTheCallersTensorsAndStreamWithoutWaiting) {
  HoneModel* model = hone_model_load(compile_for("cuda").c_str());
  HoneContext* context = hone_context_create(model, 0);
  const CallersStream stream;
  ASSERT_EQ(hone_use_stream(context, stream.handle), 0);
  const std::unique_ptr<Device> device = Device::open({DeviceKind::Cuda});
  DeviceMemory memory(*device);
  // The emulated GPU's memory is the host's.
  std::byte* start = memory.reserve(256);
  Array scale = array_of(DType::F16, {}, {2});
  int64_t two = 2;
  const auto on_device = [&](int64_t offset) {
    return DLTensor{start + offset, {kDLCUDA, 0}, 1, {kDLFloat, 16, 1}, &two};
  };
  const auto value_at = [&](int64_t offset) {
    return to_double(read_scalar(start + offset, DType::F16));
  };

  // At an odd address, a tensor has to be copied.
  for (const int64_t shift : {0, 128, 2}) {
    std::fill_n(start, 256, std::byte{0});
    write_scalar(start + shift, DType::F16, 3.0);
    write_scalar(start + shift + 16, DType::F16, 4.0);
    const std::array inputs{DLTensor{scale.bytes.data(), {kDLCPU, 0}, 0, {kDLFloat, 16, 1}},
                            on_device(shift), on_device(shift + 16)};
    const std::array outputs{on_device(shift + 32), on_device(shift + 48)};
    logged({});
    ASSERT_EQ(hone_run(context, inputs.data(), 3, outputs.data(), 2), 0) << hone_last_error();
    EXPECT_EQ(logged({"upload", "download", "copy"}),
              shift == 2 ? "copy 4; copy 4; copy 4; copy 4; " : "");
    EXPECT_EQ(value_at(shift + 32), 0);
    cuStreamSynchronize(stream.handle);
    EXPECT_EQ(value_at(shift + 32), 6);
    EXPECT_EQ(value_at(shift + 48), 6);
  }

  std::array inputs{on_device(0), on_device(0), on_device(0)};
  inputs[0].device.device_id = 1;
  EXPECT_EQ(hone_infer(context, inputs.data(), 3), nullptr);
  EXPECT_THAT(hone_last_error(),
              testing::HasSubstr("'scale' is not on the CPU or on the model's device, cuda:0"));
  hone_context_free(context);
  hone_model_free(model);
}

TEST_F(CudaModel, RunsOnTheDeviceThatIsNamed) {
  const std::string library = compile_for("cuda");
  const std::vector<Array> inputs{array_of(DType::F16, {}, {2}), halves(3, 1), halves(2, 1)};
  Context second{Model(library, 1)};
  const std::vector<OwnedTensor> outputs = second.run_owned(views_of(inputs), true);
  EXPECT_EQ(to_double(read_scalar(outputs[1].memory.get(), DType::F16)), 3);
  // The first GPU cannot reach what lies on the second.
  std::vector<TensorView> views = views_of(inputs);
  views[2] = {DType::F16, outputs[1].shape, outputs[1].memory.get(), {}, true};
  EXPECT_EQ(to_double(read_scalar(second.run_owned(views)[1].memory.get(), DType::F16)), 5);
  EXPECT_NE(error_of([&] { Context(Model(library, 0)).run_owned(views); }), "no error");
  EXPECT_THAT(error_of([&] { Model(library, 2); }),
              testing::HasSubstr("there is no device cuda:2"));
}

TEST_F(CudaModel, HasContextsThatRunSideBySide) {
  const Model model(compile_for("cuda"));
  Context outer(model);
  Context inner(model);
  const auto run = [](Context& context, double x) {
    return context.run(std::vector{array_of(DType::F16, {}, {2}), halves(3, x), halves(2, x)})[0];
  };
  // One runs on another thread while the other is halfway.
  outer.watch([&] { std::thread([&] { EXPECT_EQ(run(inner, 5), halves(3, 10)); }).join(); });
  EXPECT_EQ(run(outer, 1), halves(3, 2));
}

class CudaCache : public CudaModel, public testing::WithParamInterface<bool> {};

TEST_P(CudaCache, CostsOnlyWhatIsAppended) {
  const bool on_device = GetParam();
  OnnxBuilder builder;
  const auto present = builder.node(
      "Concat",
      {builder.input("past", DType::F32, {2, "n", 4}), builder.input("new", DType::F32, {2, 1, 4})},
      {{"axis", 1}});
  builder.output(present);
  builder.output(builder.node("ReduceMax", {present}, {{"keepdims", 0}}));
  builder.output(builder.node("ReduceMin", {present}, {{"keepdims", 0}}));
  Context context{Model(compile_for("cuda", builder))};
  const auto step = [&](const OwnedTensor& past, double value) {
    const Array fresh = array_of(DType::F32, {2, 1, 4}, std::vector(8, value));
    const TensorView view{
        DType::F32, past.shape, past.memory.get(),
        past.is_cache ? std::optional(Gaps{4 * past.shape[1], past.strides[0]}) : std::nullopt,
        past.on_device};
    std::vector<OwnedTensor> outputs =
        context.run_owned(std::array{view, view_of(fresh)}, on_device);
    EXPECT_EQ(to_double(read_scalar(outputs[1].memory.get(), DType::F32)), value);
    EXPECT_EQ(to_double(read_scalar(outputs[2].memory.get(), DType::F32)), 1);
    return outputs[0];
  };
  std::vector<OwnedTensor> caches{step({DType::F32, {2, 0, 4}}, 1)};
  for (int length = 2; length < 6; ++length) {
    logged({});
    caches.push_back(step(caches.back(), length));
    EXPECT_EQ(logged({"upload", "download", "copy"}),
              on_device ? "upload 32; " : "upload 32; download 32; download 4; download 4; ");
  }
  // A fork of an earlier one sees none of the later steps, and changes none of them.
  const OwnedTensor fork = step(caches[1], 2.5);
  for (int64_t position = 0; position < 5; ++position) {
    const auto last_row = [&](const OwnedTensor& cache) {
      return to_double(
          read_element(cache.memory.get(), DType::F32, cache.strides[0] + 4 * position));
    };
    EXPECT_EQ(last_row(caches.back()), position + 1);
    if (position < 3) {
      EXPECT_EQ(last_row(fork), position < 2 ? position + 1 : 2.5);
    }
  }
  step(caches.back(), 9);
}

INSTANTIATE_TEST_SUITE_P(OnDevice, CudaCache, testing::Bool());

TEST_F(CudaModel, IsRefusedOnAnotherGeneration) {
  EXPECT_THAT(
      error_of([&] { Model(compile_for("cuda:sm_80")); }),
      testing::HasSubstr("compiled for cuda:sm_80, but this machine's emulated GPU is sm_90"));
}

TEST_F(CudaModel, IsRefusedByADriverOlderThanItsNvrtc) {
  const std::string library = compile_for("cuda");
  const EnvironmentVariable driver("EMULATED_DRIVER", "12040");
  EXPECT_THAT(error_of([&] { Model{library}; }),
              testing::HasSubstr("supports only CUDA 12.4, and the code comes from NVRTC 13.0"));
  EXPECT_THAT(error_of([] {
                Device::open({DeviceKind::Cuda})->launch({"digest", "code", 4, "k", 32, ""}, {});
              }),
              testing::HasSubstr("a newer NVRTC; the driver supports CUDA 12.4"));
}

}  // namespace
}  // namespace hone
