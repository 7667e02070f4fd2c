// What the patterns hand to a backend, checked by backends that take them at their word.
#include <gmock/gmock.h>

#include "hone/space/defaults.h"
#include "support/gpu_workloads.h"
#include "support/run_kernel.h"

namespace hone {
namespace {

const Backend plain_attention{"plain",
                              DeviceKind::Cpu,
                              "plain.c",
                              R"(#include <math.h>
const char* hone_call(float** p, const long* n, void* stream) {
#define AT(t, r, c) p[t][b * n[6 + 4 * t] + h * n[7 + 4 * t] + r * n[8 + 4 * t] + c * n[9 + 4 * t]]
  for (long b = 0; b < n[0]; ++b) for (long h = 0; h < n[1]; ++h)
  for (long i = 0; i < n[2]; ++i) for (long e = 0; e < n[5]; ++e) {
    double total = 0, mixed = 0;
    for (long j = 0; j < n[3]; ++j) {
      double score = 0;
      for (long d = 0; d < n[4]; ++d) score += AT(0, i, d) * AT(1, j, d);
      const double weight = exp(HONE_DIVIDES ? score / HONE_FACTOR : score * HONE_FACTOR);
      total += weight;
      mixed += weight * AT(2, j, e);
    }
    AT(3, i, e) = mixed / total;
  }
  return 0;
})",
                              {"cc", "-shared", "-fPIC", "{source}", "-o", "{library}", "-lm"},
                              {{{"PATTERN", {"attention"}}, {"INPUT", {"f32"}}}}};

/// The patterns that `backend` is given, once the results are known to be right.
std::vector<std::string> offloaded(const samples::Sample& sample, const Backend& backend) {
  const Target target = resolve_target("native", 2);
  const std::optional<Trace> trace =
      offloaded_trace(sample.workload, {target, sample.sizes[0]}, backend);
  if (!trace) return {};
  const LoweredKernel kernel = lower(replay(sample.workload, parse_trace(to_json(*trace))));
  EXPECT_TRUE(Oracle(sample).agrees_with(CpuKernelRunner(kernel, target, backend), sample.margin))
      << to_string(*trace);
  std::vector<std::string> patterns;
  for (const Step& step : trace->steps) {
    if (const auto* offload = std::get_if<Offload>(&step)) patterns.push_back(offload->pattern);
  }
  return patterns;
}

TEST(OffloadPatterns, AttentionIsOneCallOrTwoProductsAtEverySize) {
  const Var n = Var::symbol("n");
  const samples::Sample sample{
      "",
      samples::attention({.queries = n, .keys = n, .symbols = {n}, .heads = 3}),
      {{11}, {1}, {4}},
      1e-4};
  EXPECT_THAT(offloaded(sample, plain_attention), testing::ElementsAre("attention"));
  EXPECT_THAT(offloaded(sample, load_backend("cblas")), testing::ElementsAre("product", "product"));
}

TEST(OffloadPatterns, OnlyPlainFloatProductsGoToCblas) {
  const Backend cblas = load_backend("cblas");
  for (const samples::Sample& sample : samples::for_gpus()) {
    SCOPED_TRACE(sample.name);
    EXPECT_THAT(offloaded(sample, plain_attention).size(),
                sample.name == "attention" || sample.name == "attention_long" ? 1 : 0);
    const bool is_taken = !offloaded(sample, cblas).empty();
    if (sample.name == "dense" || sample.name == "dense_symbolic" ||
        sample.name == "pooled_product") {
      EXPECT_TRUE(is_taken);
    } else if (!sample.name.starts_with("dense") && !sample.name.starts_with("attention")) {
      EXPECT_FALSE(is_taken);
    }
  }
}

}  // namespace
}  // namespace hone
