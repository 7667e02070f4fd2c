#include "hone/cost_model/features.h"

#include <gtest/gtest.h>

#include "hone/core/arithmetic.h"

namespace hone {
namespace {

/// 16 registers of 8 floats.
Target avx2(int threads = 1) { return {.features = {"avx", "avx2", "fma"}, .threads = threads}; }

/// c[m, n] = a[m, k] x b[k, n] by register tiles, as lowering would write it. Rows have a peeled
/// tail.
struct TiledProduct {
  int64_t m = 48, n = 64, k = 100;
  int64_t rows = 6, vectors = 2;
  bool parallel = false;
  bool prefetch = false;

  [[nodiscard]] Features features(const Target& target = avx2(), bool cold = false) const {
    const int64_t width = 8 * vectors;
    const Tensor a("a", DType::F32, {m, k});
    const Tensor b("b", DType::F32, {n / width, k, width});
    const Tensor c("c", DType::F32, {m, n});
    const Var io("io", ceil_div(m, rows));
    const Var jo("jo", n / width);
    const auto tile = [&](int64_t height) -> Stmt {
      const Tensor sums("sums", DType::F32, {height, width});
      const Var i("i", height);
      const Var j("j", width);
      const Var r("r", k);
      const auto each = [&](const Store& store) -> Stmt {
        return For{i, LoopKind::Unrolled, For{j, LoopKind::Vectorized, store}};
      };
      const Stmt update = each({sums, {i, j}, a(io * rows + i, r) * b(jo, r, j), Reducer::Sum});
      const Stmt hint = prefetch ? Stmt(Prefetch{b, {jo, r + 4, 0}}) : Stmt();
      return Allocate{sums, sequence({each({sums, {i, j}, constant(DType::F32, 0.0)}),
                                      For{r, LoopKind::Serial, sequence({hint, update})},
                                      each({c, {io * rows + i, jo * width + j}, sums(i, j)})})};
    };
    const Stmt body = m % rows == 0 ? tile(rows) : If{io < m / rows, tile(rows), tile(m % rows)};
    const LoopKind outer = parallel ? LoopKind::Parallel : LoopKind::Serial;
    const LoopNest nest{{}, {a, b, c}, For{io, outer, For{jo, LoopKind::Serial, body}}};
    return extract_features(nest, target, {}, cold ? std::vector{b} : std::vector<Tensor>{});
  }
};

TEST(Features, CountTheInstructionsOfARegisterTile) {
  const auto [events, traits] = TiledProduct{}.features();
  const float steps = 8 * 4 * 100;
  EXPECT_EQ(events[Event::VectorOperation], steps * 12);
  EXPECT_EQ(events[Event::Load], steps * 2);
  EXPECT_EQ(events[Event::Broadcast], steps * 6);
  EXPECT_EQ(events[Event::Store], 48 * 64 / 8);
  EXPECT_EQ(events[Event::LoopIteration], 8 + 8 * 4 + steps);
  for (const Event none : {Event::ScalarOperation, Event::GatheredLane, Event::MaskedAccess,
                           Event::Spill, Event::LatencyStall, Event::Launch, Event::L2Miss}) {
    EXPECT_EQ(events[none], 0) << static_cast<int>(none);
  }
  EXPECT_EQ(traits[Trait::HotAccumulators], 12);
  EXPECT_EQ(traits[Trait::HotRegisterUse], 15.0F / 16);
  EXPECT_EQ(traits[Trait::HotChainLength], 100);
  EXPECT_EQ(traits[Trait::LaneUse], 1);
}

TEST(Features, CountPeeledTailsExactly) {
  EXPECT_EQ(TiledProduct{.m = 49}.features().traits[Trait::ElementOperations], 49 * 64 * 100);
}

TEST(Features, SeeTilesThatAreTooLargeOrTooSmall) {
  EXPECT_EQ(TiledProduct{.rows = 8}.features().events[Event::Spill], 3 * (6 * 4 * 100));
  // Four accumulators take two cycles to issue, and four to be ready again.
  EXPECT_EQ(TiledProduct{.rows = 2}.features().events[Event::LatencyStall], 2 * (24 * 4 * 100));
}

TEST(Features, CountTheBusiestThread) {
  const auto [events, traits] = TiledProduct{.m = 18, .parallel = true}.features(avx2(2));
  EXPECT_FLOAT_EQ(events[Event::VectorOperation], 2 * 4 * 100 * 12);
  EXPECT_FLOAT_EQ(traits[Trait::ElementOperations], 18 * 64 * 100);
  EXPECT_FLOAT_EQ(traits[Trait::Imbalance], 4.0F / 3);
  EXPECT_EQ(events[Event::Launch], 1);
}

TEST(Features, FetchAgainWhatDoesNotFitInACache) {
  // All of b is read for each of 8 tiles of rows. It fits in L3 but not in L2.
  const auto events = TiledProduct{.n = 4096, .k = 128}.features().events;
  const float lines_of_b = 4096 * 128 / 16.0F;
  const float lines_of_a_and_c = 48 * (128 + 4096) / 16.0F;
  EXPECT_EQ(events[Event::L2Miss], 8 * lines_of_b + lines_of_a_and_c);
  EXPECT_EQ(events[Event::L3Miss], 0);
}

TEST(Features, TellColdBuffersAndWhetherTheyArePrefetched) {
  EXPECT_EQ(TiledProduct{}.features().events[Event::ColdMiss], 0);
  EXPECT_EQ(TiledProduct{}.features(avx2(), true).events[Event::ColdMiss], 400);
  const auto [events, traits] = TiledProduct{.prefetch = true}.features(avx2(), true);
  EXPECT_EQ(events[Event::ColdMiss], 0);
  EXPECT_EQ(events[Event::PrefetchedColdMiss], 400);
  EXPECT_EQ(traits[Trait::PrefetchBytesAhead], 4 * 16 * 4);
}

/// y[i, j] = x[j, i] for 64 rows of x, with a symbolic number of columns.
Features transposition(int64_t row_stride, LoopKind inner) {
  const Var n = Var::symbol("n");
  const Tensor x("x", DType::F32, {64, n}, {row_stride, 1});
  const Tensor y("y", DType::F32, {n, 64});
  const Var i("i", n);
  const Var j("j", 64);
  const Stmt body = For{i, LoopKind::Serial, For{j, inner, Store{y, {i, j}, x(j, i)}}};
  return extract_features({{n}, {x, y}, body}, avx2(), {512});
}

TEST(Features, SeeGathers) {
  const auto events = transposition(1040, LoopKind::Vectorized).events;
  EXPECT_EQ(events[Event::GatheredLane], 512 * 64);
  EXPECT_EQ(events[Event::Store], 512 * 8);
}

TEST(Features, SeeStridesThatCrowdOneCacheSet) {
  EXPECT_EQ(transposition(1040, LoopKind::Serial).events[Event::L1Conflict], 0);
  EXPECT_GT(transposition(1024, LoopKind::Serial).events[Event::L1Conflict], 512 * 64 * 0.9);
}

}  // namespace
}  // namespace hone
