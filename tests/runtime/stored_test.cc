// Compiled models of each released format. Never replace one: add the next beside it.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "hone/core/host.h"
#include "hone/runtime/model.h"
#include "support/error_of.h"

namespace hone {
namespace {

// Of the model in model.txt, for x86-64-v3. It has weights, scratch memory, a symbolic extent,
// parallel loops, a call of libm and a checked index.
TEST(StoredModel, OfFormat1Runs) {
  if (std::ranges::count(host_features(), "avx2") == 0) GTEST_SKIP() << "there is no AVX2";
  Context context(Model(STORED "format-1/model.so"), 2);
  for (const int64_t n : {1, 5000}) {
    Array ids = Array::zeros(DType::I64, {n});
    for (int64_t i = 0; i < n; ++i) ids.set(i, i % 3);
    const Array y = context.run(std::array{ids}).at(0);
    ASSERT_EQ(y.shape, (std::vector<int64_t>{n, 2}));
    const std::array<double, 6> products{25, 32, 55, 72, 85, 112};
    for (int64_t i = 0; i < y.size(); ++i) {
      ASSERT_NEAR(to_double(y.get(i)), std::log(products.at(i % 6)), 1e-5);
    }
    ids.set(0, 3);
    EXPECT_NE(error_of([&] { context.run(std::array{ids}); }).find("out of range"),
              std::string::npos);
  }
}

// Of the model in model.txt, for x86-64-v3. It has every kind of step, and four variants.
TEST(StoredModel, OfFormat2Runs) {
  if (std::ranges::count(host_features(), "avx2") == 0) GTEST_SKIP() << "there is no AVX2";
  const auto filled = [](DType type, std::vector<int64_t> shape,
                         const std::vector<double>& values) {
    Array array = Array::zeros(type, std::move(shape));
    for (int64_t i = 0; i < array.size(); ++i) array.set(i, values[i]);
    return array;
  };
  Context context(Model(STORED "format-2/model.so"), 2);
  std::array inputs{filled(DType::F32, {3}, {1, 5, 3}), filled(DType::F32, {3}, {6, 0, 0}),
                    filled(DType::I64, {1}, {2})};
  EXPECT_EQ(context.run(inputs).at(1), filled(DType::F32, {2, 2}, {-7, -5, -14, -10}));
  inputs[1] = filled(DType::F32, {1}, {1});
  const Array gain = filled(DType::F32, {}, {10});
  context.replace_default(0, view_of(gain));
  EXPECT_EQ(context.run(inputs).at(1), filled(DType::F32, {2, 2}, {-6, -4, -60, -40}));
}

}  // namespace
}  // namespace hone
