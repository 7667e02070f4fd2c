// Compares printed loops and source with the texts in files/. scripts/golden rewrites those.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "hone/codegen/codegen.h"
#include "hone/core/files.h"
#include "hone/ir/printer.h"
#include "hone/lower/lower.h"
#include "hone/lower/passes.h"
#include "hone/space.h"
#include "hone/target/names.h"
#include "support/gpu_workloads.h"

namespace hone {
namespace {

using samples::byte_product;
using samples::dense;
using Steps = std::vector<Step>;

struct Case {
  /// The file's, within files/.
  std::string name;
  std::function<std::string()> text;
};

void PrintTo(const Case& golden, std::ostream* stream) { *stream << golden.name; }

Steps operator+(Steps first, const Steps& then) {
  first.insert(first.end(), then.begin(), then.end());
  return first;
}

/// The steps, and the loops that they give. The file is named after the last step.
Case primitive(const Workload& workload, const Steps& steps) {
  const auto name = std::visit([](const auto& step) { return step.name; }, steps.back());
  return {fmt::format("primitives/{}.txt", name),
          [=] { return to_string(Trace{steps}) + "\n" + show_loops(replay(workload, {steps})); }};
}

Case source(const std::string& file, const char* target, const Workload& workload,
            const Steps& steps) {
  return {"source/" + file, [=] {
            return generate({{{"run", lower(replay(workload, {steps})).run}}},
                            resolve_target(target, 1), CodeForm::Source);
          }};
}

/// A file for each of the target's passes, with the loops after it unless it changes nothing.
void add_passes(std::vector<Case>& cases, const std::string& folder, const char* name,
                const Workload& workload, const Steps& steps) {
  const Target target = resolve_target(name, 1);
  std::string_view previous;
  for (const std::string_view pass : pass_names(target)) {
    cases.push_back({fmt::format("passes/{}/{}.txt", folder, pass), [=] {
                       const LoopNest loops = lower(replay(workload, {steps})).run;
                       const std::string after = to_string(run_passes(loops, target, pass));
                       const bool is_same = !previous.empty() &&
                                            after == to_string(run_passes(loops, target, previous));
                       return is_same ? "unchanged\n" : after;
                     }});
    previous = pass;
  }
}

/// For `dense`: two rows by one vector of sums, in registers.
const Steps register_tile{Split{{"t1", "i0"}, 2},
                          Parallel{{"t1", "i0o"}},
                          Unroll{{"t1", "i0i"}},
                          Vectorize{{"t1", "i1"}},
                          RewriteLayout{"t0", "x1", {{1, 1}, {0, 1}}},
                          ComputeAt{"t0", {"t1", "i0o"}},
                          Reorder{{{"t0", "k0"}, {"t0", "i0"}, {"t0", "i1"}}},
                          Unroll{{"t0", "i0"}},
                          Vectorize{{"t0", "i1"}}};

/// For `byte_product`.
Steps dot_products(const std::string& instruction) {
  return {RewriteLayout{"t0", "x1", {{0, 4}, {1, 1}, {0, 1}}},
          Split{{"t0", "k0"}, 4},
          Reorder{{{"t0", "k0o"}, {"t0", "i0"}, {"t0", "k0i"}, {"t0", "i1"}}},
          Unroll{{"t0", "i0"}},
          Vectorize{{"t0", "i1"}},
          CacheWrite{{"t0", "k0o"}},
          Tensorize{{"t0", "k0i"}, instruction}};
}

/// A warp fetches rows of 16 halves of one factor, 8 halves to a thread.
Steps fetch(int64_t factor, const std::string& stage, bool is_asynchronous) {
  const LoopRef lanes{stage, "i1i"};
  return {CacheFactor{"t0", factor, {factor == 0 ? "i0" : "i1", "k0"}},
          ComputeAt{stage, {"t0", "k0o"}},
          StoreIn{stage, MemoryScope::Shared},
          Pad{stage, {1, 1}},
          Split{{stage, "i1"}, 8},
          BindThreads{{stage, "i0"}},
          BindThreads{{stage, "i1o"}},
          is_asynchronous ? Step(Tensorize{lanes, "cp.async.16.f16"}) : Vectorize{lanes}};
}

/// For `half_product` with 8 columns: a warp for each 16 rows, and a ring of three tiles.
Steps warp_product(bool on_tensor_cores) {
  const LoopRef terms{"t0", "k0i"};
  return Steps{Split{{"t0", "k0"}, 16}} + fetch(0, "t0_left", on_tensor_cores) +
         fetch(1, "t0_right", on_tensor_cores) +
         Steps{Pad{"t0", {16, 1, 1}},
               Split{{"t0", "i0"}, 16},
               Split{{"t0", "i0i"}, 8},
               Split{{"t0", "i1"}, 2},
               Reorder{{{"t0", "i0o"},
                        {"t0", "k0o"},
                        {"t0", "i0ii"},
                        {"t0", "i1o"},
                        terms,
                        {"t0", "i0io"},
                        {"t0", "i1i"}}},
               BindBlocks{{"t0", "i0o"}},
               BindThreads{{"t0", "i0ii"}},
               BindThreads{{"t0", "i1o"}},
               Unroll{{"t0", "i0io"}},
               Unroll{{"t0", "i1i"}},
               CacheWrite{{"t0", "k0o"}},
               on_tensor_cores
                   ? Step(Tensorize{
                         terms, "mma.m16n8k16.f16.f16", {"ldmatrix.x4.f16", "ldmatrix.x2.f16"}})
                   : Unroll{terms},
               Pipeline{{"t0", "k0o"}, 3}};
}

/// For `half_product` with 8 columns.
const Steps swizzled_factor{Split{{"t0", "k0"}, 64},
                            Reorder{{{"t0", "k0o"}, {"t0", "i1"}}},
                            CacheFactor{"t0", 1, {"i1", "k0"}},
                            ComputeAt{"t0_right", {"t0", "k0o"}},
                            Pad{"t0_right", {1, 1}},
                            Swizzle{"t0_right", 128}};

/// What the search tries first on an H100.
Steps on_warpgroups(const Workload& workload) {
  Schedule schedule(workload, {{{"instructions", 2}}});
  built_in_space(schedule, {resolve_target("cuda:sm_90", 1)});
  return schedule.trace().steps;
}

std::vector<Case> all_cases() {
  const Workload tiles = samples::half_product(2, 8, 128, true);
  const Workload pixels = samples::residual_convolution(2, 5, 64, 32, 3, 1);
  const Workload layer = dense(6, 8, 5);
  const Workload bytes = byte_product(DType::U8, DType::I8, 2, 8, 12);
  const Workload narrow_bytes = byte_product(DType::U8, DType::I8, 2, 4, 12);
  const Workload halves = samples::half_product(24, 8, 64, true);
  const Workload convolution = samples::convolution(4, 4, 2, 3, 1);
  const Workload rows = samples::rows(2, 8);
  const Steps by_rows{ComputeAt{"t0", {"t1", "i0"}}};
  const Steps in_blocks = Steps{BindBlocks{{"t1", "i0"}}} + by_rows +
                          Steps{BindThreads{{"t1", "i1"}}, BindThreads{{"t0", "i1"}}};
  std::vector<Case> cases{
      primitive(layer, {Sample{"tile", {2, 4}, 4}}),
      primitive(layer, {Split{{"t0", "i0"}, 4, Tail::Peel}, Split{{"t1", "i1"}, 3}}),
      primitive(layer, {Fuse{{{"t1", "i0"}, {"t1", "i1"}}}}),
      primitive(layer, {Reorder{{{"t0", "k0"}, {"t0", "i1"}}}}),
      primitive(layer, {Parallel{{"t0", "i0"}}}),
      primitive(layer, {Vectorize{{"t1", "i1"}}}),
      primitive(layer, {Unroll{{"t0", "k0"}}}),
      primitive(convolution, {Inline{"t0"}}),
      primitive(layer, by_rows),
      primitive(layer, {CacheRead{"t0", "x0", {{0, 4}, {1, 1}, {0, 1}}}}),
      primitive(layer, {RewriteLayout{"t0", "x1", {{1, 1}, {0, 1}}}}),
      primitive(layer, {Reorder{{{"t0", "k0"}, {"t0", "i1"}}}, CacheWrite{{"t0", "k0"}}}),
      primitive(layer, {FactorReduction{{"t0", "k0"}, 2}}),
      primitive(layer, {PrefetchAhead{{"t0", "i1"}, "x1", 64, 2}}),
      primitive(layer, {PrefetchNext{{"t0", "i1"}, "x0"}}),
      primitive(bytes, dot_products("pmaddwd.x8.u8.i8")),
      primitive(convolution, {Inline{"t0"}, Specialize{{"t1", "i1"}}}),
      primitive(convolution, {Winograd{"t1", 2}}),
      primitive(layer, {BindBlocks{{"t1", "i0"}}}),
      primitive(layer, in_blocks),
      primitive(layer, {Pad{"t1", {4, 1}}}),
      primitive(layer, {CacheFactor{"t0", 1, {"k0", "i1"}}}),
      primitive(layer, {SpaceRows{"t0", 1}}),
      primitive(layer, in_blocks + Steps{StoreIn{"t0", MemoryScope::Shared}}),
      primitive(layer, by_rows + Steps{Pipeline{{"t1", "i0"}, 3}}),
      primitive(layer, by_rows + Steps{DoubleBuffer{{"t1", "i0"}}}),
      primitive(layer, {Offload{"t0", "product", "cblas"}}),
      primitive(samples::attention({.queries = 2, .keys = 6, .heads = 1, .depth = 2}),
                {OnlineSoftmax{"t6", 4}}),
      primitive(bytes, {Widen{"t0", "x0"}}),
      primitive(convolution, {JoinAxes{{{"t1", "i0"}, {"t1", "i1"}}}}),
      primitive(dense(2, 16, 3), {Interleave{{"t0", "i1"}, 4}}),
      primitive(layer, {SplitReduction{{"t0", "k0"}, 3}}),
      primitive(layer, {Replicate{"t0", 4, 2}}),
      primitive(layer, {ThreeProducts{"t0"}}),
      primitive(tiles, swizzled_factor),
      primitive(tiles, swizzled_factor + Steps{BulkCopy{"t0_right"}}),
      primitive(layer, {BindBlocks{{"t1", "i0"}}, Persist{{"t1", "i0"}, 4}}),
      primitive(layer, {BindBlocks{{"t1", "i0"}}, LaunchEarly{{"t1", "i0"}}}),
      primitive(samples::spread(12, 2), {OnePassVariance{"t1", 4}}),

      source("dense.avx2.ll", "x86-64-v3", layer, register_tile),
      source("bytes.avx2.ll", "x86-64-v3", bytes, dot_products("")),
      source("bytes.vnni.ll", "cascadelake", bytes, dot_products("")),
      source("bytes.neoverse.ll", "neoverse-n1", narrow_bytes, dot_products("")),
      source("dense.cu", "cuda:sm_80", layer, in_blocks),
      source("rows.cu", "cuda:sm_80", rows, {}),
      source("halves.cu", "cuda:sm_80", halves, warp_product(true)),
      source("pixels.cu", "cuda:sm_90", pixels, on_warpgroups(pixels)),
      source("dense.cl", "opencl", layer, in_blocks),
      source("halves.cl", "opencl", halves, warp_product(false)),
  };
  add_passes(
      cases, "cpu", "x86-64-v3", bytes,
      dot_products("") + Steps{CacheRead{"t0", "x0", {{0, 1}, {1, 1}}},
                               ComputeAt{"x0_packed", {"t0", "k0o"}}, DoubleBuffer{{"t0", "k0o"}}});
  add_passes(cases, "gpu", "cuda:sm_80", halves, warp_product(true));
  return cases;
}

const std::filesystem::path folder = GOLDEN_FOLDER;

class Golden : public testing::TestWithParam<Case> {};

TEST_P(Golden, IsAsItWas) {
  const std::filesystem::path file = folder / GetParam().name;
  const std::string text = GetParam().text();
  if (std::getenv("HONE_REWRITE_GOLDEN") != nullptr) {
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }
  ASSERT_TRUE(std::filesystem::exists(file)) << "For a new case, run scripts/golden.";
  EXPECT_EQ(text, read_whole_file(file)) << "If this change is meant, run scripts/golden.";
}

INSTANTIATE_TEST_SUITE_P(Files, Golden, testing::ValuesIn(all_cases()), [](const auto& golden) {
  std::string name = golden.param.name;
  std::ranges::replace_if(name, [](char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
});

TEST(GoldenCases, CoverEveryPrimitive) {
  const auto is_primitive = [](const Case& golden) {
    return golden.name.starts_with("primitives/");
  };
  EXPECT_EQ(std::ranges::count_if(all_cases(), is_primitive), std::variant_size_v<Step>);
}

}  // namespace
}  // namespace hone
