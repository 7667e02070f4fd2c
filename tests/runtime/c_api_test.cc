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

/// Makes `y` the first `index` rows of `a + b + bias`, and `b` an input with a default.
class ComputedOutput : public ModelFixture {
 protected:
  ComputedOutput() {
    const SizeFormula rows = SizeFormula::symbol(2);
    manifest.program.computed = {"replaces", "rows"};
    manifest.inputs = {manifest.inputs[0], manifest.inputs[2]};
    manifest.defaults = {{{"b", DType::F32, {1, 2}}, {1, 2}, 64, 1}};
    manifest.outputs[0].shape[0] = rows;
    manifest.calls[0].arguments[1].index = 2;
    manifest.calls[0].symbols[1] = 2;
    manifest.calls[1].symbols[0] = SizeFormula::binary(Op::Mul, rows, 2);
    steps()[1] = program::Deliver{0, {rows, 2}};
    steps().back() = program::While{SizeFormula::binary(Op::Eq, rows, 0)};
    steps().insert(steps().begin(), program::Read{2, {Space::Input, 1}, DType::I64});
    model = hone_model_load(write_model().c_str());
    context = hone_context_create(model, 1);
  }
  ~ComputedOutput() override {
    hone_context_free(context);
    hone_model_free(model);
  }

  static std::vector<float> elements(const DLTensor& y) {
    return {static_cast<float*>(y.data), static_cast<float*>(y.data) + y.shape[0] * y.shape[1]};
  }

  HoneModel* model = nullptr;
  HoneContext* context = nullptr;
  std::array<float, 6> a = {1, 2, 3, 4, 5, 6};
  std::array<int64_t, 2> shape = {3, 2};
  int64_t rows = 2;
  std::array<DLTensor, 2> inputs = {{{a.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data()},
                                     {&rows, {kDLCPU, 0}, 0, {kDLInt, 64, 1}}}};
};

TEST_F(ComputedOutput, HasNoShapeBeforeTheRunAndMayBeFedBack) {
  std::array<int64_t, 2> extents{};
  EXPECT_EQ(hone_output_shape(context, inputs.data(), 2, 0, extents.data()), -1);
  EXPECT_THAT(hone_last_error(), HasSubstr("'y' depends on the inputs' values"));
  EXPECT_EQ(hone_output_shape(context, inputs.data(), 2, 1, nullptr), 0);
  inputs[0] = *hone_infer(context, inputs.data(), 2);
  EXPECT_THAT(elements(inputs[0]), ElementsAre(1, 4, 3, 6));
  rows = 1;
  EXPECT_THAT(elements(*hone_infer(context, inputs.data(), 2)), ElementsAre(1, 6));
}

TEST_F(ComputedOutput, GivesNoShapeThatAnotherVariantMayContradict) {
  steps().insert(steps().begin() + 1,
                 program::Check{SizeFormula::binary(Op::Eq, SizeFormula::symbol(0), 2), "", 1});
  manifest.program.variants.push_back(steps());
  manifest.program.variants[1].erase(manifest.program.variants[1].begin() + 1);
  hone_context_free(context);
  hone_model_free(model);
  model = hone_model_load(write_model().c_str());
  context = hone_context_create(model, 1);
  EXPECT_EQ(hone_output_shape(context, inputs.data(), 2, 1, nullptr), -1);
  EXPECT_THAT(hone_last_error(), HasSubstr("only a run can tell"));
  shape[0] = 2;
  EXPECT_EQ(hone_output_shape(context, inputs.data(), 2, 1, nullptr), 0);
}

TEST_F(ComputedOutput, TakesAReplacedDefaultUntilItIsWithdrawn) {
  ASSERT_EQ(hone_model_default_count(model), 1);
  EXPECT_STREQ(hone_model_default(model, 0)->name, "b");
  std::array<float, 2> b = {10, 20};
  std::array<int64_t, 2> row = {1, 2};
  const DLTensor value = {b.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, row.data()};
  EXPECT_EQ(hone_replace_default(context, 1, &value), -1);
  ASSERT_EQ(hone_replace_default(context, 0, &value), 0);
  EXPECT_THAT(elements(*hone_infer(context, inputs.data(), 2)), ElementsAre(11, 23, 13, 25));
  ASSERT_EQ(hone_replace_default(context, 0, nullptr), 0);
  EXPECT_THAT(elements(*hone_infer(context, inputs.data(), 2)), ElementsAre(1, 4, 3, 6));
}

TEST_F(ComputedOutput, CanBeInterruptedInAnEndlessLoop) {
  rows = 0;
  {
    const std::jthread interrupter([&](const std::stop_token& done) {
      while (!done.stop_requested()) hone_interrupt(context);
    });
    EXPECT_EQ(hone_infer(context, inputs.data(), 2), nullptr);
  }
  EXPECT_STREQ(hone_last_error(), "interrupted");
  rows = 1;
  EXPECT_NE(hone_infer(context, inputs.data(), 2), nullptr);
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
