#include <malloc.h>

#include <algorithm>
#include <thread>

#include "hone/runtime.h"
#include "model_fixture.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using CApi = ModelFixture;

constexpr int64_t most_rows = 3000;

/// Runs the fixture's model with every element of `a` and `b` at 1.
class Caller {
 public:
  explicit Caller(const HoneModel* model)
      : context_(hone_context_create(model, 2), hone_context_free) {}

  /// The first element of the last row of `y`, or -1.
  float run(int64_t rows) {
    std::array<int64_t, 2> shape = {rows, 2};
    int64_t index = 0;
    float e = 0;
    const DLDevice cpu = {kDLCPU, 0};
    const DLDataType f32 = {kDLFloat, 32, 1};
    const DLTensor ones = {ones_.data(), cpu, 2, f32, shape.data()};
    const std::array<DLTensor, 3> inputs = {ones, ones, {&index, cpu, 0, {kDLInt, 64, 1}}};
    const std::array<DLTensor, 2> outputs = {
        {{y_.data(), cpu, 2, f32, shape.data()}, {&e, cpu, 0, f32}}};
    y_[2 * rows - 2] = -1;
    return hone_run(context_.get(), inputs.data(), 3, outputs.data(), 2) == 0 ? y_[2 * rows - 2]
                                                                              : -1;
  }

 private:
  std::unique_ptr<HoneContext, void (*)(HoneContext*)> context_;
  std::vector<float> ones_ = std::vector<float>(2 * most_rows, 1);
  std::vector<float> y_ = std::vector<float>(2 * most_rows);
};

/// What this process holds.
struct Holdings {
  static int64_t entries(const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  int64_t mapped_bytes = std::stoll(file_bytes("/proc/self/statm")) * sysconf(_SC_PAGESIZE);
  int64_t heap_bytes = static_cast<int64_t>(mallinfo2().uordblks);
  int64_t files = entries("/proc/self/fd");

  void expect_no_growth() const {
    const Holdings now;
    EXPECT_EQ(now.files, files);
    EXPECT_LE(now.heap_bytes, heap_bytes + (32 << 10));
    // A sanitizer keeps freed memory for a while.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    EXPECT_LE(now.mapped_bytes, mapped_bytes + (1 << 20));
#endif
  }
};

TEST_F(CApi, DescribesAndRunsAModel) {
  EXPECT_EQ(hone_model_load(library.c_str()), nullptr);
  EXPECT_THAT(hone_last_error(), HasSubstr("No such file"));
  HoneModel* model = hone_model_load(write_model().c_str());
  ASSERT_EQ(hone_model_input_count(model), 3);
  ASSERT_EQ(hone_model_output_count(model), 2);
  EXPECT_EQ(hone_model_output(model, 2), nullptr);
  const HonePort port = *hone_model_output(model, 0);
  EXPECT_STREQ(port.name, "y");
  EXPECT_THAT(std::vector(port.shape, port.shape + port.ndim), ElementsAre(-1, 2));
  EXPECT_EQ(hone_model_input(model, 2)->dtype.bits, 64);
  HoneContext* context = hone_context_create(model, 0);
  hone_model_free(model);

  std::array<int64_t, 2> shape = {1, 2};
  std::array<float, 4> a_then_b = {1, 2, 30, 40};
  std::array<float, 2> y = {};
  int64_t index = 0;
  float e = 0;
  const DLDevice cpu = {kDLCPU, 0};
  const DLDataType f32 = {kDLFloat, 32, 1};
  const std::array<DLTensor, 5> good = {{{a_then_b.data(), cpu, 2, f32, shape.data()},
                                         {a_then_b.data(), cpu, 2, f32, shape.data(), nullptr, 8},
                                         {&index, cpu, 0, {kDLInt, 64, 1}},
                                         {y.data(), cpu, 2, f32, shape.data()},
                                         {&e, cpu, 0, f32}}};
  const auto run_with = [&](auto change) -> std::string {
    std::array<DLTensor, 5> tensors = good;
    change(tensors);
    return hone_run(context, tensors.data(), 3, &tensors[3], 2) == 0 ? "" : hone_last_error();
  };
  std::array<int64_t, 2> found = {};
  EXPECT_EQ(hone_output_shape(context, good.data(), 3, 0, found.data()), 0);
  EXPECT_EQ(found, shape);
  EXPECT_EQ(run_with([](auto&) {}), "");
  EXPECT_THAT(y, ElementsAre(31, 43));
  EXPECT_EQ(e, 1);

  std::array<int64_t, 2> twos = {2, 2};
  EXPECT_THAT(run_with([&](auto& t) { t[0].strides = twos.data(); }),
              HasSubstr("'a' must be dense"));
  EXPECT_THAT(run_with([&](auto& t) { t[3].shape = twos.data(); }), HasSubstr("shape [1, 2]"));
  EXPECT_THAT(run_with([](auto& t) { t[1].device.device_type = kDLCUDA; }), HasSubstr("CPU"));
  EXPECT_THAT(run_with([](auto& t) { t[1].dtype.lanes = 4; }), HasSubstr("type f32"));
  EXPECT_THAT(run_with([](auto& t) { t[1].byte_offset = 1; }), HasSubstr("aligned"));
  EXPECT_THAT(run_with([](auto& t) { t[2].data = nullptr; }), HasSubstr("'index' has no data"));
  EXPECT_THAT(run_with([](auto& t) { t[3].data = t[0].data; }), HasSubstr("'y' overlaps"));
  EXPECT_EQ(hone_run(nullptr, nullptr, 0, nullptr, 0), -1);
  hone_context_free(context);
}

TEST_F(CApi, DescribesNarrowTypesAsDlpackDoes) {
  manifest.inputs[0].type = DType::BF16;
  manifest.inputs[1].type = DType::I4;
  manifest.inputs[2].type = DType::U4;
  HoneModel* model = hone_model_load(write_model().c_str());
  std::vector<std::pair<int, int>> types;
  for (const int32_t input : {0, 1, 2}) {
    const DLDataType type = hone_model_input(model, input)->dtype;
    types.emplace_back(type.code, type.bits);
  }
  hone_model_free(model);
  using testing::Pair;
  EXPECT_THAT(types, ElementsAre(Pair(kDLBfloat, 16), Pair(kDLInt, 4), Pair(kDLUInt, 4)));
}

TEST_F(CApi, RunsTenThousandShapesInBoundedMemory) {
  HoneModel* model = hone_model_load(write_model().c_str());
  Caller caller(model);
  hone_model_free(model);
  ASSERT_EQ(caller.run(most_rows), 2);
  const Holdings before;
  for (int64_t run = 0; run < 10'000; ++run) ASSERT_EQ(caller.run(1 + run * 7919 % most_rows), 2);
  before.expect_no_growth();
}

TEST_F(CApi, LoadsAndUnloadsWithoutKeepingAnything) {
  write_model();
  const auto load_and_run = [&] {
    HoneModel* model = hone_model_load(library.c_str());
    EXPECT_EQ(Caller(model).run(100), 2);
    hone_model_free(model);
    EXPECT_EQ(hone_model_load(weights_path(library).c_str()), nullptr);
  };
  for (int i = 0; i < 10; ++i) load_and_run();
  const Holdings before;
  for (int i = 0; i < 500; ++i) load_and_run();
  before.expect_no_growth();
}

TEST_F(CApi, ServesSeveralThreadsAndModelsAtOnce) {
  std::array<HoneModel*, 3> models{};
  for (size_t bias = 0; bias < models.size(); ++bias) {
    models[bias] = hone_model_load(write_model({static_cast<float>(bias), 0}).c_str());
  }
  {
    std::array<std::jthread, 8> callers;
    for (size_t i = 0; i < callers.size(); ++i) {
      callers[i] = std::jthread([&, i] {
        Caller caller(models[i % 3]);
        EXPECT_EQ(hone_model_input(models[0], static_cast<int32_t>(100 + i)), nullptr);
        for (int64_t rows = 1; rows < most_rows; rows += 29) EXPECT_EQ(caller.run(rows), 2 + i % 3);
        EXPECT_EQ(hone_last_error(), fmt::format("the model has no input {}", 100 + i));
      });
    }
  }
  std::ranges::for_each(models, hone_model_free);
}

}  // namespace
}  // namespace hone
