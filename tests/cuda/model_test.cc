// Whole models on the emulated GPU.
#include "hone/runtime/model.h"

#include <gmock/gmock.h>

#include "hone/core/files.h"
#include "hone/core/temporary_folder.h"
#include "hone/driver/compile.h"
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
    model.save(folder.file("model.onnx"));
    compile(Job(folder.file("model.onnx"), {.target = resolve_target(target, 1)}),
            {folder.file("model.so")});
    return folder.file("model.so");
  }

  TemporaryFolder folder;
};

TEST_F(CudaModel, IsReplayedAsAGraphUntilAShapeOrAScalarChanges) {
  setenv("EMULATED_LOG", folder.write("log", "").c_str(), 1);
  Context context{Model(compile_for("cuda"))};
  const auto expect_right = [&](double scale, int64_t size, double x) {
    const auto halves = [](int64_t count, double value) {
      return array_of(DType::F16, {count}, std::vector(count, value));
    };
    const std::vector<Array> inputs{array_of(DType::F16, {}, {scale}), halves(size, x),
                                    halves(2, x)};
    EXPECT_EQ(context.run(inputs), (std::vector{halves(size, x * scale), halves(2, x + scale)}));
    return read_whole_file(folder.file("log"));
  };
  EXPECT_EQ(expect_right(2, 5, 1), "");
  EXPECT_EQ(expect_right(2, 5, 3), "graph of 2\n");
  const std::string replayed = expect_right(2, 5, 4);
  EXPECT_EQ(replayed, "graph of 2\ngraph of 2\n");
  EXPECT_EQ(expect_right(-1.5, 5, 4), replayed);
  EXPECT_EQ(expect_right(-1.5, 300, 4), replayed);
  EXPECT_NE(expect_right(-1.5, 300, 8), replayed);
  unsetenv("EMULATED_LOG");
}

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
                Device::open({DeviceKind::Cuda})->launch({"digest", "code", 4, "k", 32, ""}, 1, {});
              }),
              testing::HasSubstr("a newer NVRTC; the driver supports CUDA 12.4"));
}

}  // namespace
}  // namespace hone
