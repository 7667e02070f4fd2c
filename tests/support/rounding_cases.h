#pragma once
// Operands on which careless rounding shows, under any schedule and on any device.
#include "support/run_kernel.h"

namespace hone::samples {

struct RoundingCase {
  Sample sample;
  Arrays operands;
  Arrays expected;
  /// How far a result may be off.
  double margin = 0;
};

inline Array filled(const Tensor& tensor, const Sample& sample, double value) {
  Array array = allocate(tensor, sample.workload.symbols(), sample.sizes[0]);
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, value);
  return array;
}

/// Every term is the same, so that every rounding errs the same way. One float that took them all
/// would be off by a thousandth or more.
inline RoundingCase equal_terms(const Sample& sample, double terms, double relative_margin) {
  RoundingCase made{sample};
  double sum = terms;
  for (const Operand& operand : sample.workload.operands()) {
    made.operands.push_back(filled(operand.tensor, sample, 0.1F));
    sum *= 0.1F;
  }
  made.expected = {filled(sample.workload.results()[0], sample, sum)};
  made.margin = sum * relative_margin;
  return made;
}

/// The sums over the first two axes of [height, width, channels].
inline Workload channel_sums(const Expr& height, const Expr& width, int64_t channels,
                             const std::vector<Var>& symbols = {}) {
  const Tensor x = f32({height, width, channels});
  const Stage sum = reduce("sum", {channels}, Reducer::Sum, {height, width},
                           [&](const Indices& i, const Indices& k) { return x(k[0], k[1], i[0]); });
  return {{{x}}, {sum}, {sum.tensor}, symbols};
}

inline Workload plain_product(int64_t m, int64_t n, int64_t k) {
  const Tensor x = f32({m, k});
  const Tensor w = f32({k, n});
  const Stage sum =
      reduce("sum", {m, n}, Reducer::Sum, {k},
             [&](const Indices& i, const Indices& r) { return x(i[0], r[0]) * w(r[0], i[1]); });
  return {{{x}, {w, true}}, {sum}, {sum.tensor}};
}

/// p - max(p), where p is a product: exactly 0 at the maximum.
inline RoundingCase minus_own_maximum() {
  const Tensor x = f32({9, 33});
  const Stage p = compute("p", x.shape(), [&](const Indices& i) { return x(i) * real(0.3); });
  const Stage top = reduce("top", {9}, Reducer::Max, {33}, [&](const Indices& i, const Indices& k) {
    return p.tensor(i[0], k[0]);
  });
  const Stage gap =
      compute("gap", x.shape(), [&](const Indices& i) { return p.tensor(i) - top.tensor(i[0]); });
  const Workload workload({{x}}, {p, top, gap}, {gap.tensor});
  Array values = allocate(x);
  Random random(1);
  for (int64_t i = 0; i < values.size(); ++i) values.set(i, random.unit());
  return {{"minus_own_maximum", workload}, {values}, interpret(workload, {values})};
}

inline RoundingCase infinite_term() {
  RoundingCase made = equal_terms({"infinite_term", channel_sums(3, 2000, 2)}, 6000, 1e-5);
  made.operands[0].set(0, HUGE_VAL);
  made.expected[0].set(0, HUGE_VAL);
  return made;
}

inline std::vector<std::function<RoundingCase()>> rounding_cases() {
  return {
      minus_own_maximum,
      infinite_term,
      [] { return equal_terms({"long_columns", channel_sums(300, 500, 9)}, 150'000, 1e-5); },
      [] { return equal_terms({"long_row", channel_sums(2, 1'000'000, 1)}, 2'000'000, 1e-5); },
      [] {
        const Var h = Var::symbol("h");
        const Var w = Var::symbol("w");
        return equal_terms({"short_symbolic_rows", channel_sums(h, w, 9, {h, w}), {{50'000, 3}}},
                           150'000, 1e-5);
      },
      [] { return equal_terms({"deep_product", plain_product(7, 17, 100'000)}, 100'000, 1e-4); }};
}

/// Whether every case comes out right, by what `runner_of` gives for its sample and for each seed.
template <class MakeRunner>
testing::AssertionResult rounds_carefully(const MakeRunner& runner_of, int schedules) {
  for (const auto& make : rounding_cases()) {
    const RoundingCase one = make();
    for (int seed = 0; seed < schedules; ++seed) {
      const Arrays results = runner_of(one.sample, seed)(one.operands, one.sample.sizes[0]);
      if (auto same = same_values(results, one.expected, one.margin); !same)
        return same << " in " << one.sample.name << ", with seed " << seed;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace hone::samples
