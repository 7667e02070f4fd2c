#pragma once
// The sample workloads, and those that only a GPU treats in a way of its own.
#include "support/attention_workloads.h"

namespace hone::samples {

/// x * w times a scalar that comes by value, on halves, with `k` contiguous in w or not.
inline Workload half_product(const Expr& m, int64_t n, int64_t k, bool transposed,
                             const std::vector<Var>& symbols = {}) {
  const Tensor x("x", DType::F16, {m, k});
  const Tensor w("w", DType::F16, transposed ? Shape{n, k} : Shape{k, n});
  const Tensor scale("scale", DType::F16, {});
  const Stage sum =
      reduce("sum", {m, n}, Reducer::Sum, {k}, [&](const Indices& i, const Indices& r) {
        return cast(DType::F32, x(i[0], r[0])) *
               cast(DType::F32, transposed ? w(i[1], r[0]) : w(r[0], i[1]));
      });
  const Stage out = compute("out", {m, n}, [&](const Indices& i) {
    return cast(DType::F16, sum.tensor(i) * cast(DType::F32, scale()));
  });
  return {{{x}, {w, transposed}, {scale, false, true}}, {sum, out}, {out.tensor}, symbols};
}

inline Workload half_convolution(int64_t height, int64_t width, int64_t from, int64_t to) {
  const Tensor x("x", DType::F16, {height, width, from});
  const Tensor w("w", DType::F16, {to, from, 3, 3});
  const Stage pad = padded(x, constant(DType::F16, 0.0));
  const Stage sum = reduce("sum", {height, width, to}, Reducer::Sum, {3, 3, from},
                           [&](const Indices& i, const Indices& r) {
                             return cast(DType::F32, pad.tensor(i[0] + r[0], i[1] + r[1], r[2])) *
                                    cast(DType::F32, w(i[2], r[2], r[0], r[1]));
                           });
  return {{{x}, {w, true}}, {pad, sum}, {sum.tensor}};
}

/// The sum of everything.
inline Workload total(int64_t count) {
  const Tensor x = f32({count});
  const Stage sum = reduce("sum", {}, Reducer::Sum, {count},
                           [&](const Indices&, const Indices& r) { return x(r); });
  return {{{x}}, {sum}, {sum.tensor}};
}

inline std::vector<Sample> for_tensor_cores() {
  const Var m = Var::symbol("m");
  return {{"half_product", half_product(37, 24, 80, true)},
          {"half_product_odd", half_product(19, 21, 35, false)},
          {"half_product_symbolic", half_product(m, 16, 32, true, {m}), {{21}, {1}}},
          {"half_convolution", half_convolution(6, 5, 16, 12)},
          {"unsigned_by_signed", byte_product(DType::U8, DType::I8, 19, 24, 96)},
          {"signed_by_unsigned", byte_product(DType::I8, DType::U8, 17, 9, 37)}};
}

inline std::vector<Sample> for_gpus() {
  std::vector<Sample> list = all();
  std::ranges::move(for_tensor_cores(), std::back_inserter(list));
  list.push_back({"attention", attention({}), {{}}, 1e-4});
  std::ranges::move(attentions(), std::back_inserter(list));
  list.push_back({"total", total(1031)});
  return list;
}

}  // namespace hone::samples
