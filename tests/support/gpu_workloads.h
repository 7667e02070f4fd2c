#pragma once
// The sample workloads, and those that only a GPU treats in a way of its own.
#include "support/attention_workloads.h"

namespace hone::samples {

/// x * w times a scalar that comes by value and is never 0, on halves, with `k` contiguous in w or
/// not.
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
    return cast(DType::F16, sum.tensor(i) * (cast(DType::F32, scale()) + real(0.5)));
  });
  return {{{x}, {w, transposed}, {scale, false, true}}, {sum, out}, {out.tensor}, symbols};
}

/// x * w with a constant w, both of `type`, and nothing after it.
inline Workload product_of(DType type, const Expr& m, int64_t n, int64_t k,
                           const std::vector<Var>& symbols = {}) {
  const Tensor x("x", type, {m, k});
  const Tensor w("w", type, {k, n});
  const Stage sum =
      reduce("sum", {m, n}, Reducer::Sum, {k}, [&](const Indices& i, const Indices& r) {
        return cast(DType::F32, x(i[0], r[0])) * cast(DType::F32, w(r[0], i[1]));
      });
  return {{{x}, {w, true}}, {sum}, {sum.tensor}, symbols};
}

/// A padded convolution of several images of halves, to which another tensor is added.
inline Workload residual_convolution(const Expr& images, int64_t size, int64_t from, int64_t to,
                                     int64_t taps, int64_t stride,
                                     const std::vector<Var>& symbols = {}) {
  const Tensor x("x", DType::F16, {images, size, size + 1, from});
  const Tensor w("w", DType::F16, {to, from, taps, taps});
  const Tensor other("other", DType::F16,
                     {images, ceil_div(x.dim(1), stride), ceil_div(x.dim(2), stride), to});
  const Stage sum =
      reduce("sum", other.shape(), Reducer::Sum, taps == 1 ? Shape{from} : Shape{from, taps, taps},
             [&](const Indices& i, Indices r) {
               r.resize(3, 0);
               const Expr down = i[1] * stride + r[1] - taps / 2;
               const Expr across = i[2] * stride + r[2] - taps / 2;
               const Expr inside = down >= 0 && down < x.dim(1) && across >= 0 && across < x.dim(2);
               return cast(DType::F32,
                           select(inside, x(i[0], down, across, r[0]), constant(DType::F16, 0.0))) *
                      cast(DType::F32, w(i[3], r[0], r[1], r[2]));
             });
  const Stage out = compute("out", other.shape(), [&](const Indices& i) {
    return cast(DType::F16, sum.tensor(i) + cast(DType::F32, other(i)));
  });
  return {{{x}, {w, true}, {other}}, {sum, out}, {out.tensor}, symbols};
}

/// Halves times 4-bit weights, whose terms lie side by side, with a scale for each 32.
inline Workload packed_product(int64_t m, int64_t n, int64_t k) {
  const Tensor x("x", DType::F16, {m, k});
  const Tensor w("w", DType::U4, {n, k});
  const Tensor scale("scale", DType::F16, {n, k / 32});
  const Stage sum =
      reduce("sum", {m, n}, Reducer::Sum, {k}, [&](const Indices& i, const Indices& r) {
        const Expr weight =
            (cast(DType::F32, w(i[1], r[0])) - real(8)) * cast(DType::F32, scale(i[1], r[0] / 32));
        return cast(DType::F32, x(i[0], r[0])) * cast(DType::F32, cast(DType::F16, weight));
      });
  return {{{x}, {w, true}, {scale, true}}, {sum}, {sum.tensor}};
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
          {"brain_product", product_of(DType::BF16, 21, 32, 72)},
          {"tf32_product", product_of(DType::TF32, 18, 16, 40)},
          {"strided_convolution", residual_convolution(2, 5, 16, 32, 3, 2)},
          {"first_convolution", residual_convolution(1, 6, 3, 8, 5, 2)},
          {"packed_product", packed_product(9, 16, 96)},
          {"unsigned_by_signed", byte_product(DType::U8, DType::I8, 19, 24, 96)},
          {"signed_by_unsigned", byte_product(DType::I8, DType::U8, 17, 9, 37)}};
}

/// Their weights are rounded to 16 bits, before the division or after it.
inline std::vector<Sample> half_attentions() {
  const Var m = Var::symbol("m");
  const Var n = Var::symbol("n");
  using enum DType;
  return {{"half_attention",
           attention({.queries = 19, .keys = 45, .depth = 24, .type = F16}),
           {{}},
           5e-3},
          {"half_attention_causal",
           attention({n, n, {n}, Mask::Causal, BadRow::NaN, 2, 1, 16, F16}),
           {{37}, {1}},
           5e-3},
          {"brain_attention_grouped",
           attention({m, n, {m, n}, Mask::Given, BadRow::ZerosIfMasked, 2, 2, 16, BF16}),
           {{11, 37}},
           4e-2}};
}

inline std::vector<Sample> for_gpus() {
  std::vector<Sample> list = all();
  std::ranges::move(for_tensor_cores(), std::back_inserter(list));
  list.push_back({"attention", attention({}), {{}}, 1e-4});
  std::ranges::move(attentions(), std::back_inserter(list));
  std::ranges::move(half_attentions(), std::back_inserter(list));
  list.push_back({"packed_row", packed_product(1, 5, 256)});
  list.push_back({"total", total(1031)});
  return list;
}

}  // namespace hone::samples
