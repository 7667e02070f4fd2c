#pragma once
// Small workloads of every structure, on prime and unit extents, with inputs whose sums are exact.
#include <ostream>
#include <string>
#include <vector>

#include "hone/ir/interpreter.h"
#include "hone/ir/stage.h"
#include "hone/random.h"

namespace hone::samples {

inline Tensor f32(const Shape& shape) { return {"x", DType::F32, shape}; }
inline Expr real(double value) { return constant(DType::F32, value); }

/// relu(x * w + b), with constant w and b.
inline Workload dense(const Expr& m, int64_t n, int64_t k, const std::vector<Var>& symbols = {}) {
  const Tensor x = f32({m, k});
  const Tensor w = f32({n, k});
  const Tensor b = f32({n});
  const Stage sum =
      reduce("sum", {m, n}, Reducer::Sum, {k},
             [&](const Indices& i, const Indices& r) { return x(i[0], r[0]) * w(i[1], r[0]); });
  const Stage out = compute(
      "out", {m, n}, [&](const Indices& i) { return maximum(sum.tensor(i) + b(i[1]), real(0)); });
  return {{{x}, {w, true}, {b, true}}, {sum, out}, {out.tensor}, symbols};
}

/// A batched x * transpose(x) in 8 bits, stored transposed.
inline Workload gram(int64_t batch, int64_t m, int64_t k) {
  const Tensor x("x", DType::I8, {batch, m, k});
  Stage sum =
      reduce("sum", {batch, m, m}, Reducer::Sum, {k}, [&](const Indices& i, const Indices& r) {
        return cast(DType::I32, x(i[0], i[1], r[0])) * cast(DType::I32, x(i[0], i[2], r[0]));
      });
  sum.tensor = Tensor("sum", DType::I32, {batch, m, m}, {1, batch * m, batch});
  return {{{x}}, {sum}, {sum.tensor}};
}

/// An 8-bit product with constant weights, exact in 32 bits.
inline Workload byte_product(DType left, DType right, int64_t m, int64_t n, int64_t k) {
  const Tensor x("x", left, {m, k});
  const Tensor w("w", right, {k, n});
  const Stage sum =
      reduce("sum", {m, n}, Reducer::Sum, {k}, [&](const Indices& i, const Indices& r) {
        return cast(DType::I32, x(i[0], r[0])) * cast(DType::I32, w(r[0], i[1]));
      });
  return {{{x}, {w, true}}, {sum}, {sum.tensor}};
}

inline Stage padded(const Tensor& x, const Expr& fill) {
  return compute("pad", {x.dim(0) + 2, x.dim(1) + 2, x.dim(2)}, [&](const Indices& i) {
    return select(i[0] >= 1 && i[0] <= x.dim(0) && i[1] >= 1 && i[1] <= x.dim(1),
                  x(i[0] - 1, i[1] - 1, i[2]), fill);
  });
}

inline Shape windows(const Tensor& x, int64_t stride, const Expr& channels) {
  return {ceil_div(x.dim(0), stride), ceil_div(x.dim(1), stride), channels};
}

/// A padded 3x3 convolution, channels last.
inline Workload convolution(int64_t height, int64_t width, int64_t from, int64_t to,
                            int64_t stride) {
  const Tensor x = f32({height, width, from});
  const Tensor w = f32({to, from, 3, 3});
  const Stage pad = padded(x, real(0));
  const Stage sum = reduce("sum", windows(x, stride, to), Reducer::Sum, {from, 3, 3},
                           [&](const Indices& i, const Indices& r) {
                             return pad.tensor(i[0] * stride + r[1], i[1] * stride + r[2], r[0]) *
                                    w(i[2], r[0], r[1], r[2]);
                           });
  return {{{x}, {w, true}}, {pad, sum}, {sum.tensor}};
}

/// A product in groups of 8 columns, stored with its columns outermost.
inline Workload grouped_product(int64_t m, int64_t groups) {
  const Tensor x = f32({m, groups * 16});
  const Tensor w = f32({groups * 8, 16});
  const Stage sum =
      reduce("sum", {groups * 8, m}, Reducer::Sum, {16}, [&](const Indices& i, const Indices& r) {
        return x(i[1], i[0] / 8 * 16 + r[0]) * w(i[0], r[0]);
      });
  return {{{x}, {w, true}}, {sum}, {sum.tensor}};
}

/// A pointwise product, then padding, then a 3x3 maximum: a reduction read through a window.
inline Workload pooled_product(int64_t height, int64_t width, int64_t from, int64_t to) {
  const Tensor x = f32({height, width, from});
  const Tensor w = f32({from, to});
  const Stage sum = reduce(
      "sum", {height, width, to}, Reducer::Sum, {from},
      [&](const Indices& i, const Indices& r) { return x(i[0], i[1], r[0]) * w(r[0], i[2]); });
  const Stage pad = padded(sum.tensor, identity(Reducer::Max, DType::F32));
  const Stage pool = reduce("pool", windows(x, 2, to), Reducer::Max, {3, 3},
                            [&](const Indices& i, const Indices& r) {
                              return pad.tensor(i[0] * 2 + r[0], i[1] * 2 + r[1], i[2]);
                            });
  return {{{x}, {w, true}}, {sum, pad, pool}, {pool.tensor}};
}

/// Shaped like a softmax: two reductions along rows, and a stage with two readers.
inline Workload rows(const Expr& m, const Expr& n, const std::vector<Var>& symbols = {}) {
  const Tensor x = f32({m, n});
  const Stage top = reduce("top", {m}, Reducer::Max, {n},
                           [&](const Indices& i, const Indices& r) { return x(i[0], r[0]); });
  const Stage gap =
      compute("gap", {m, n}, [&](const Indices& i) { return (x(i) - top.tensor(i[0])) * x(i); });
  const Stage sum = reduce("sum", {m}, Reducer::Sum, {n}, [&](const Indices& i, const Indices& r) {
    return gap.tensor(i[0], r[0]);
  });
  const Stage out =
      compute("out", {m, n}, [&](const Indices& i) { return gap.tensor(i) - sum.tensor(i[0]); });
  return {{{x}}, {top, gap, sum, out}, {out.tensor}, symbols};
}

/// Reads a stage reshaped, reversed and at indices that are data; the second result is a scalar.
inline Workload shuffle(int64_t m, int64_t n) {
  const Tensor x = f32({m, n});
  const Tensor picks("picks", DType::I32, {m * n});
  const Stage twice = compute("twice", {m, n}, [&](const Indices& i) { return x(i) * real(2); });
  const Stage out = compute("out", {m * n}, [&](const Indices& i) {
    return twice.tensor(i[0] / n, n - 1 - i[0] % n) +
           select(picks(i) > constant(DType::I32, int64_t{0}),
                  x(cast(DType::Index, picks(i)) % m, 0), x(0, n - 1));
  });
  const Stage least = reduce("least", {}, Reducer::Min, {m * n},
                             [&](const Indices&, const Indices& r) { return out.tensor(r); });
  return {{{x}, {picks}}, {twice, out, least}, {out.tensor, least.tensor}};
}

struct Sample {
  std::string name;
  Workload workload;
  std::vector<std::vector<int64_t>> sizes = {{}};
  /// How far a result may be off, where it is no sum of small integers.
  double margin = 0;
};

inline void PrintTo(const Sample& sample, std::ostream* out) { *out << sample.name; }

inline std::vector<Sample> all() {
  const Var m = Var::symbol("m");
  const Var n = Var::symbol("n");
  return {{"dense", dense(13, 37, 11)},
          {"dense_even", dense(8, 32, 16)},
          {"dense_one_row", dense(1, 19, 7)},
          {"dense_one_column", dense(5, 1, 67)},
          {"dense_one_term", dense(3, 17, 1)},
          {"dense_symbolic", dense(m, 19, 5, {m}), {{13}, {1}, {6}}},
          {"gram", gram(2, 7, 13)},
          {"grouped_product", grouped_product(7, 3)},
          {"byte_product", byte_product(DType::U8, DType::I8, 5, 21, 11)},
          {"convolution", convolution(5, 7, 3, 17, 1)},
          {"convolution_strided", convolution(7, 5, 2, 5, 2)},
          {"convolution_one_pixel", convolution(1, 1, 1, 3, 1)},
          {"pooled_product", pooled_product(7, 5, 3, 11)},
          {"rows", rows(7, 41)},
          {"rows_symbolic", rows(m, n, {m, n}), {{5, 37}, {1, 1}, {3, 16}}},
          {"shuffle", shuffle(7, 5)}};
}

inline std::vector<Array> small_integers(const Workload& workload,
                                         const std::vector<int64_t>& sizes, uint64_t seed) {
  Random random(seed);
  std::vector<Array> operands;
  for (const Operand& operand : workload.operands()) {
    Array& array = operands.emplace_back(allocate(operand.tensor, workload.symbols(), sizes));
    // Bytes take their whole range, where a saturating instruction would show.
    const int64_t most = size_of(array.type) == 1 ? 128 : 4;
    for (int64_t i = 0; i < array.size(); ++i) array.set(i, random.between(-most, most));
  }
  return operands;
}

}  // namespace hone::samples
