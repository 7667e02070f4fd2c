// Caches through the C API. tests/python/test_caches.py has those of compiled decoders.
#include <thread>

#include "hone/runtime.h"
#include "model_fixture.h"

namespace hone {
namespace {

using testing::ElementsAre;

using Owned = std::shared_ptr<DLManagedTensor>;

/// `present[2, n + 1]` is `past[2, n]`, with twice `token` after each row.
class Caches : public ModelFixture {
 protected:
  Caches() {
    const SizeFormula n = SizeFormula::symbol(0);
    const SizeFormula length = SizeFormula::binary(Op::Add, n, 1);
    const SizeFormula room = SizeFormula::binary(Op::Add, length, SizeFormula::symbol(1));
    manifest.inputs = {{"past", DType::F32, {2, n}}, {"token", DType::F32}};
    manifest.outputs = {{"present", DType::F32, {2, length}}};
    manifest.program = {.computed = {"spare"}, .variants = {{}}};
    steps() = {program::Deliver{0, {2, length}, program::Growth{0, 1, n, length, 1}},
               program::Call{0}, program::Call{1}};
    manifest.calls.clear();
    for (const SizeFormula& end : {n, SizeFormula::binary(Op::Add, room, n)}) {
      const Manifest::Argument place{Space::Output, 0, SizeFormula::binary(Op::Mul, end, 4)};
      manifest.calls.push_back({"add", "", {{Space::Input, 1}, {Space::Input, 1}, place}, {1, 1}});
    }
    model.reset(hone_model_load(write_model().c_str()), hone_model_free);
  }

  [[nodiscard]] std::shared_ptr<HoneContext> new_context() const {
    return {hone_context_create(model.get(), 1), hone_context_free};
  }

  static Owned append(HoneContext* context, const DLTensor& past, float token) {
    const std::array<DLTensor, 2> inputs{past, {&token, past.device, 0, past.dtype}};
    DLManagedTensor* present = nullptr;
    if (hone_infer_owned(context, inputs.data(), 2, &present, 1) != 0)
      throw Error(hone_last_error());
    return {present, present->deleter};
  }

  static std::vector<float> second_row(const Owned& cache) {
    const DLTensor& tensor = cache->dl_tensor;
    const float* row = static_cast<const float*>(tensor.data) + tensor.strides[0];
    return {row, row + tensor.shape[1]};
  }

  std::shared_ptr<HoneModel> model;
  std::array<int64_t, 2> no_tokens{2, 0};
  DLTensor empty{nullptr, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, no_tokens.data()};
};

TEST_F(Caches, GrowInPlaceUnlessTheyFork) {
  const Owned first = append(new_context().get(), empty, 1);
  const Owned second = append(new_context().get(), first->dl_tensor, 2);
  const Owned fork = append(new_context().get(), first->dl_tensor, 3);
  model.reset();
  EXPECT_EQ(second->dl_tensor.data, first->dl_tensor.data);
  EXPECT_NE(fork->dl_tensor.data, first->dl_tensor.data);
  EXPECT_THAT(second_row(first), ElementsAre(2));
  EXPECT_THAT(second_row(second), ElementsAre(2, 4));
  EXPECT_THAT(second_row(fork), ElementsAre(2, 6));
}

TEST_F(Caches, AreCopiedIntoTheCallersOwnOutputs) {
  const auto context = new_context();
  const Owned first = append(context.get(), empty, 1);
  float token = 5;
  std::array<float, 4> elements{};
  std::array<int64_t, 2> shape{2, 2};
  const std::array<DLTensor, 2> inputs{first->dl_tensor, {&token, empty.device, 0, empty.dtype}};
  const DLTensor output{elements.data(), empty.device, 2, empty.dtype, shape.data()};
  ASSERT_EQ(hone_run(context.get(), inputs.data(), 2, &output, 1), 0) << hone_last_error();
  EXPECT_THAT(elements, ElementsAre(2, 10, 2, 10));
}

TEST_F(Caches, OutgrowTheirRoomInSeveralThreads) {
  constexpr int tokens = 600;
  const Owned prefix = append(new_context().get(), empty, 0);
  std::vector<std::jthread> threads;
  for (const float token : {1.0F, 2.0F, 3.0F}) {
    threads.emplace_back([&, token] {
      const auto context = new_context();
      Owned cache = prefix;
      for (int i = 0; i < tokens; ++i) cache = append(context.get(), cache->dl_tensor, token);
      std::vector<float> expected(tokens + 1, 2 * token);
      expected[0] = 0;
      EXPECT_EQ(second_row(cache), expected);
    });
  }
}

}  // namespace
}  // namespace hone
