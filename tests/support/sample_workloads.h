#pragma once
// Small workloads of every structure, on prime and unit extents, with inputs whose sums are exact.
#include <cmath>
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

/// A product with 4-bit weights, which have a zero point and a scale for each block of 4 terms.
inline Workload nibble_product(DType type, int64_t m, int64_t n, int64_t k) {
  const Tensor x = f32({m, k});
  const Tensor w("w", type, {k, n});
  const Tensor zero("zero", type, {ceil_div(k, 4), n});
  const Tensor scale = f32(zero.shape());
  const Stage sum =
      reduce("sum", {m, n}, Reducer::Sum, {k}, [&](const Indices& i, const Indices& r) {
        const Expr steps = cast(DType::I32, w(r[0], i[1])) - cast(DType::I32, zero(r[0] / 4, i[1]));
        return x(i[0], r[0]) * (cast(DType::F32, steps) * scale(r[0] / 4, i[1]));
      });
  return {{{x}, {w, true}, {zero, true}, {scale, true}}, {sum}, {sum.tensor}};
}

/// 4-bit stages and results: a sum that wraps, and one that is stored transposed and read again.
inline Workload nibble_results(const Expr& m, const Expr& n, const std::vector<Var>& symbols = {}) {
  const Tensor x("x", DType::I4, {m, n});
  const Tensor y("y", DType::BF16, {n});
  const Stage sum = reduce("sum", {m}, Reducer::Sum, {n},
                           [&](const Indices& i, const Indices& r) { return x(i[0], r[0]); });
  Stage out = compute("out", {m, n}, [&](const Indices& i) {
    return cast(DType::U4, cast(DType::BF16, x(i) - sum.tensor(i[0])) * y(i[1]));
  });
  out.tensor = Tensor("out", DType::U4, {m, n}, {1, m});
  const Stage top = reduce("top", {n}, Reducer::Max, {m}, [&](const Indices& i, const Indices& r) {
    return out.tensor(r[0], i[0]);
  });
  return {{{x}, {y}}, {sum, out, top}, {out.tensor, top.tensor}, symbols};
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

/// The largest of each row and where it first stands, by one reduction over pairs.
inline Workload arg_max(const Expr& m, const Expr& n, const std::vector<Var>& symbols = {}) {
  const Tensor x = f32({m, n});
  const Combiner larger(
      tuple_of({real(-HUGE_VAL), cast(DType::I64, INT32_MAX)}), [](const Expr& a, const Expr& b) {
        const Expr is_first = equal(field(a, 0), field(b, 0)) && field(a, 1) < field(b, 1);
        return select(field(a, 0) > field(b, 0) || is_first, a, b);
      });
  const Stage best = reduce("best", {m}, larger, {n}, [&](const Indices& i, const Indices& k) {
    return tuple_of({x(i[0], k[0]), cast(DType::I64, k[0])});
  });
  const Stage value =
      compute("value", {m}, [&](const Indices& i) { return field(best.tensor(i), 0); });
  const Stage place =
      compute("place", {m}, [&](const Indices& i) { return field(best.tensor(i), 1); });
  return {{{x}}, {best, value, place}, {value.tensor, place.tensor}, symbols};
}

/// Running sums of twice `x` along `axis`.
inline Workload running_sums(const Shape& shape, size_t axis,
                             const std::vector<Var>& symbols = {}) {
  const Tensor x = f32(shape);
  const Tensor sums("sums", DType::F32, shape);
  const Stage twice = compute("twice", shape, [&](const Indices& i) { return x(i) * real(2); });
  const Stage step = compute("step", shape, [&](const Indices& i) {
    Indices before = i;
    before[axis] = i[axis] - 1;
    return select(i[axis] > 0, sums(before), real(0)) + twice.tensor(i);
  });
  return {{{x}}, {twice, scan(sums, axis, step)}, {sums}, symbols};
}

/// The cheapest way down to each element, moving at most one column in each row.
inline Workload cheapest_paths(int64_t batch, int64_t m, int64_t n) {
  const Tensor x = f32({batch, m, n});
  const Tensor cost("cost", DType::F32, x.shape());
  const Stage step =
      reduce("step", x.shape(), Reducer::Min, {3}, [&](const Indices& i, const Indices& k) {
        const Expr column = minimum(maximum(i[2] + k[0] - 1, 0), n - 1);
        return select(i[1] > 0, cost(i[0], i[1] - 1, column), real(0)) + x(i);
      });
  return {{{x}}, {scan(cost, 1, step)}, {cost}};
}

/// Shaped like an LSTM, with clamps for its gates: a product of the last output, a cell, and the
/// output.
inline Workload recurrent_cell(const Expr& steps, int64_t width,
                               const std::vector<Var>& symbols = {}) {
  const Shape shape{steps, width};
  const Tensor x = f32(shape);
  const Tensor w = f32({width, width});
  const Tensor gate("gate", DType::F32, shape);
  const Tensor cell("cell", DType::F32, shape);
  const Tensor out("out", DType::F32, shape);
  const auto last = [](const Tensor& state, const Expr& step, const Expr& column) {
    return select(step > 0, state(step - 1, column), real(0));
  };
  const auto clamp = [](const Expr& value) { return minimum(maximum(value, real(-3)), real(3)); };
  const Stage product = reduce(
      "product", shape, Reducer::Sum, {width},
      [&](const Indices& i, const Indices& k) { return last(out, i[0], k[0]) * w(k[0], i[1]); });
  const Stage keep = compute("keep", shape, [&](const Indices& i) {
    return last(cell, i[0], i[1]) + clamp(gate(i) + x(i));
  });
  const Stage show =
      compute("show", shape, [&](const Indices& i) { return clamp(cell(i) - x(i)); });
  return {{{x}, {w, true}},
          {scan(gate, 0, product), scan(cell, 0, keep), scan(out, 0, show)},
          {out},
          symbols};
}

/// Writes whole rows of `x`, some more than once.
inline Workload row_updates(int64_t m, int64_t n, const Expr& writes, Reducer reducer,
                            const std::vector<Var>& symbols = {}) {
  const Tensor x = f32({m, n});
  const Tensor picks("picks", DType::I32, {2, writes});
  const Tensor rows = f32({2, writes, n});
  const Stage twice =
      compute("twice", rows.shape(), [&](const Indices& i) { return rows(i) * real(2); });
  const Stage out = update(
      "out", x.shape(), [&](const Indices& i) { return x(i); }, reducer, {2, writes},
      [&](const Indices& i, const Indices& k) {
        return Write{{cast(DType::Index, picks(k)) % m, i[1]}, twice.tensor(k[0], k[1], i[1])};
      });
  return {{{x}, {picks}, {rows}}, {twice, out}, {out.tensor}, symbols};
}

/// Counts, for each row, how often each bin is named, and squares the counts.
inline Workload histograms(int64_t m, int64_t n, int64_t bins) {
  const Tensor picks("picks", DType::I32, {m, n});
  const Stage counts = update(
      "counts", {m, bins}, [](const Indices&) { return real(0); }, Reducer::Sum, {n},
      [&](const Indices& i, const Indices& k) {
        return Write{{i[0], cast(DType::Index, picks(i[0], k[0])) % bins}, real(1)};
      });
  const Stage out = compute("out", {m, bins},
                            [&](const Indices& i) { return counts.tensor(i) * counts.tensor(i); });
  return {{{picks}}, {counts, out}, {out.tensor}};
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
          {"nibble_product", nibble_product(DType::I4, 5, 21, 11)},
          {"nibble_product_even", nibble_product(DType::U4, 3, 34, 8)},
          {"nibble_results", nibble_results(m, n, {m, n}), {{5, 37}, {1, 1}, {4, 6}}},
          {"convolution", convolution(5, 7, 3, 17, 1)},
          {"convolution_strided", convolution(7, 5, 2, 5, 2)},
          {"convolution_one_pixel", convolution(1, 1, 1, 3, 1)},
          {"pooled_product", pooled_product(7, 5, 3, 11)},
          {"rows", rows(7, 41)},
          {"rows_symbolic", rows(m, n, {m, n}), {{5, 37}, {1, 1}, {3, 16}}},
          {"shuffle", shuffle(7, 5)},
          {"arg_max", arg_max(m, n, {m, n}), {{5, 37}, {1, 1}, {19, 3}}},
          {"sums_along_rows", running_sums({m, 19}, 1, {m}), {{7}, {1}}},
          {"sums_down_columns", running_sums({n, 37}, 0, {n}), {{5}, {1}}},
          {"cheapest_paths", cheapest_paths(2, 5, 11)},
          {"recurrent_cell", recurrent_cell(n, 19, {n}), {{5}, {1}}},
          {"row_updates", row_updates(5, 19, n, Reducer::Last, {n}), {{4}, {1}}},
          {"histograms", histograms(3, 17, 5)}};
}

inline std::vector<Array> small_integers(const Workload& workload,
                                         const std::vector<int64_t>& sizes, uint64_t seed) {
  Random random(seed);
  std::vector<Array> operands;
  for (const Operand& operand : workload.operands()) {
    Array& array = operands.emplace_back(allocate(operand.tensor, workload.symbols(), sizes));
    // Narrow integers take their whole range, where a saturating instruction would show.
    const int64_t bytes = is_float(array.type) ? 4 : size_of(array.type);
    const int64_t most = bytes <= 2 ? int64_t{1} << (8 * bytes - 1) : 4;
    for (int64_t i = 0; i < array.size(); ++i) array.set(i, random.between(-most, most));
  }
  return operands;
}

}  // namespace hone::samples
