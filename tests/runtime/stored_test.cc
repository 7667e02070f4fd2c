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

}  // namespace
}  // namespace hone
