#include "hone/cost_model/estimates.h"

#include <gtest/gtest.h>

namespace hone {
namespace {

TEST(Estimates, AVectorAxisPaysForEmptyLanesAndForGathers) {
  const VectorAxisEstimate full{.extent = 64, .lanes = 8, .terms = 100, .iterations = 6400};
  EXPECT_DOUBLE_EQ(full.cost(), 1.0 / 8);
  VectorAxisEstimate half_empty = full;
  half_empty.extent = 4;
  EXPECT_DOUBLE_EQ(half_empty.cost(), 1.0 / 4);

  VectorAxisEstimate in_place = full;
  in_place.gathered = {full.iterations};
  VectorAxisEstimate packed = full;
  packed.gathered = {64};
  EXPECT_LT(full.cost(), packed.cost());
  EXPECT_LT(packed.cost(), in_place.cost());
}

TEST(Estimates, ARegisterTileShouldHideLatencyWithoutSpilling) {
  const RegisterTileEstimate product{.height = 48, .width = 8, .registers = 16};
  EXPECT_EQ(product.most_rows(2), 7);
  EXPECT_LT(product.cost(6, 2), product.cost(2, 2));
  EXPECT_LT(product.cost(6, 2), product.cost(8, 2));
  EXPECT_EQ(product.least_cost(2), product.cost(6, 2));
}

TEST(Estimates, WinogradPaysOnlyWhenTilesOutweighItsLargerFilters) {
  const Target avx2{.features = {"avx", "avx2", "fma"}};
  const auto speedup = [&](double pixels) {
    const ConvolutionEstimate direct{pixels, 256, 256};
    const ConvolutionEstimate winograd{pixels / 16, 256, 256, 36, true};
    return direct.cycles(avx2) / winograd.cycles(avx2);
  };
  EXPECT_GT(speedup(56 * 56), 2);
  EXPECT_LT(speedup(4 * 4), 1);
}

TEST(Estimates, LargeGpuTilesPayOnlyWhenTheyFillTheDevice) {
  const Target gpu{.device = DeviceKind::Cuda, .gpu = {.processors = 100}};
  const auto cycles = [&](double extent, int64_t registers) {
    const GpuProductEstimate::Side rows{2, registers, 16 * registers};
    const GpuProductEstimate::Side columns{4, registers, 16 * registers};
    const double tiles = extent / static_cast<double>(rows.elements);
    return GpuProductEstimate{rows, columns, tiles * tiles}.cycles(gpu);
  };
  EXPECT_LT(cycles(4096, 8), cycles(4096, 2));
  EXPECT_GT(cycles(128, 8), cycles(128, 2));
}

}  // namespace
}  // namespace hone
