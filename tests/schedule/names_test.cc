// Schedules in the names that a workload was given.
#include <gmock/gmock.h>

#include "hone/schedule.h"
#include "support/error_of.h"

namespace hone {
namespace {

using testing::HasSubstr;

Workload named_product(const std::string& name, const std::string& second_axis = "column") {
  const Tensor a("a", DType::F32, {8, 4});
  const Tensor b("b", DType::F32, {4, 6});
  const Var row("row", 8);
  const Var column(second_axis, 6);
  const Var k("k", 4);
  const Stage sum = reduce(name, {row, column}, Reducer::Sum, {k}, a(row, k) * b(k, column));
  return {{{a}, {b}}, {sum}, {sum.tensor}};
}

TEST(GivenNames, LeadToTheSameKeyAndTraceAsTheCanonicalOnes) {
  Schedule named(named_product("c"));
  EXPECT_EQ(named.apply(CacheRead{"c", "b", {{1, 1}, {0, 1}}}), "b_packed");
  EXPECT_EQ(named.apply(CacheFactor{"c", 0, {"k", "row"}}), "c_left");
  const auto [outer, inner] = named.apply(Split{{"c", "row"}, 4});
  EXPECT_EQ(to_string(inner), "c.row.inner");
  named.apply(ComputeAt{"c_left", outer});

  Schedule canonical(named_product("other", "j"));
  canonical.apply(CacheRead{"t0", "x1", {{1, 1}, {0, 1}}});
  EXPECT_EQ(canonical.apply(CacheFactor{"t0", 0, {"k0", "i0"}}), "t0_left");
  canonical.apply(ComputeAt{"t0_left", canonical.apply(Split{{"t0", "i0"}, 4}).first});
  EXPECT_EQ(named.workload().key(), canonical.workload().key());
  EXPECT_EQ(to_json(named.trace()), to_json(canonical.trace()));
  EXPECT_EQ(named.loops("t0"), canonical.loops("t0"));
  EXPECT_EQ(to_string(canonical.loops("other")[2]), "other.j");
}

TEST(GivenNames, AreInEveryMessage) {
  Schedule schedule(named_product("c"));
  for (const LoopRef& loop : {LoopRef{"c", "k"}, {"t0", "k0"}, {"t0", "k"}}) {
    EXPECT_THAT(error_of([&] { schedule.apply(Parallel{loop}); }),
                testing::AllOf(HasSubstr("parallelise loop c.k:"), HasSubstr("for column < 6")));
  }
  EXPECT_THAT(error_of([&] { schedule.apply(Unroll{{"c", "rows"}}); }),
              HasSubstr("its loops are: row column k"));
  EXPECT_TRUE(schedule.trace().steps.empty());
  EXPECT_THAT(show_loops(schedule), HasSubstr("a[c_row, c_k]"));
}

TEST(GivenNames, GiveWayWhereTheyAreAmbiguous) {
  for (const char* name : {"a", "x1", "t1", "two words", ""})
    EXPECT_THAT(to_string(Schedule(named_product(name))), testing::StartsWith("t0:")) << name;
  EXPECT_EQ(Schedule(named_product("c", "row")).loops("c")[1], (LoopRef{"c", "i1"}));
  EXPECT_EQ(Schedule(named_product("c", "i0")).loops("c")[1], (LoopRef{"c", "i1"}));
}

}  // namespace
}  // namespace hone
