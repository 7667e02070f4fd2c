#include "operators/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "operators/views.h"

namespace hone {
namespace {

/// A pass is a small matrix product, which is so fast that few long passes beat many short ones.
constexpr int64_t usual_radix = 32;
/// A larger prime takes longer as one pass than by Bluestein's method.
constexpr int64_t largest_radix = 127;
/// Bluestein's method takes symbolic lengths up to this power of two.
constexpr int length_bits = 26;

/// Reads part 0 or 1 of a complex number.
using Complex = std::function<Expr(const Expr& part)>;

/// Part `part` of a * b. If `a` has one part, it is real.
Expr product_part(const Complex& a, int parts, const Complex& b, const Expr& part) {
  if (parts == 1) return a(0) * b(part);
  const Expr crossed = a(1) * b(1 - part);
  return a(0) * b(part) + select(part < 1, -crossed, crossed);
}

/// Part `part` of exp(2 pi i * turns / whole). A constant is worked out in doubles.
Expr root_of_unity(DType type, const Expr& turns, const Expr& whole, const Expr& part) {
  // Integers bring the angle within a quarter turn of 0, where its sine is exact at both ends.
  const DType exact = whole.as_int() ? DType::F64 : type;
  const Expr phase = (4 * turns + (2 - part) * whole) % (4 * whole);
  const Expr folded = minimum(phase, 4 * whole - phase) - whole;
  const Expr angle =
      cast(exact, folded) / cast(exact, whole) * constant(exact, std::numbers::pi / 2);
  return cast(type, unary(UnaryOp::Sin, angle));
}

/// Stores `x`, with each part's elements side by side.
Signal stored(GraphBuilder& graph, Signal x) {
  const size_t rank = x.rows.size();
  const Tensor tensor = graph.compute(concat(x.rows, {x.parts, x.length}), [&](const Indices& i) {
    return x.at(slice(i, 0, rank), i[rank + 1], i[rank]);
  });
  x.at = [tensor](const Indices& row, const Expr& position, const Expr& part) {
    return tensor(concat(row, {part, position}));
  };
  return x;
}

/// A factor of `length` for its next pass, such that the passes are few and even; or 0.
int64_t next_radix(int64_t length) {
  if (length <= usual_radix) return length;
  const double passes = std::ceil(std::log2(length) / std::log2(usual_radix));
  const auto misfit = [&](int64_t radix) {
    return std::abs(std::log2(radix) - std::log2(length) / passes);
  };
  int64_t best = 0;
  for (int64_t radix = 2; radix <= largest_radix; ++radix) {
    if (length % radix == 0 && (best == 0 || misfit(radix) < misfit(best))) best = radix;
  }
  return best;
}

/// Empty if `length` has a large prime factor.
Ints radices_of(int64_t length) {
  Ints radices;
  do {
    radices.push_back(next_radix(length));
    if (radices.back() == 0) return {};
    length /= radices.back();
  } while (length > 1);
  return radices;
}

/// Stockham's passes. Before each, a row holds `done` interleaved transforms, of `left * radix`
/// elements each. The pass makes `radix` shorter ones of each, and so results end in their order.
Signal by_passes(GraphBuilder& graph, const Signal& x, DType type, const Spectrum& wanted,
                 const Ints& radices) {
  const size_t rank = x.rows.size();
  int64_t done = 1;
  int64_t left = x.length.as_int().value();
  int parts = x.parts;
  // [rows..., done, part, element]
  Formula state = [&](const Indices& i) {
    return x.at(slice(i, 0, rank), i[rank + 2], i[rank + 1]);
  };
  for (const int64_t radix : radices) {
    left /= radix;
    const Expr outputs = left > 1 ? radix : ceil_div(wanted.length, done);
    const int output_parts = left > 1 ? 2 : wanted.parts;
    const Tensor matrix =
        graph.compute({parts, radix, outputs, output_parts}, [&](const Indices& i) {
          // An imaginary input is a quarter turn further on.
          return root_of_unity(type, wanted.sign * 4 * i[1] * i[2] + i[0] * radix, 4 * radix, i[3]);
        });
    const Shape shape = concat(x.rows, {outputs, done, output_parts, left});
    const auto term = [&](const Indices& i, const Indices& k) {
      return state(concat(slice(i, 0, rank), {i[rank + 1], k[0], k[1] * left + i[rank + 3]})) *
             matrix(k[0], k[1], i[rank], i[rank + 2]);
    };
    Tensor sums = graph.reduce(shape, Reducer::Sum, {parts, radix}, term, onnx_order(rank + 4));
    if (left > 1) {
      const Tensor twiddles = graph.compute({radix, 2, left}, [&](const Indices& i) {
        return root_of_unity(type, wanted.sign * i[0] * i[2], radix * left, i[1]);
      });
      sums = graph.compute(shape, [&](const Indices& i) {
        return product_part([&](const Expr& part) { return sums(with(i, rank + 2, part)); }, 2,
                            [&](const Expr& part) { return twiddles(i[rank], part, i[rank + 3]); },
                            i[rank + 2]);
      });
    }
    state = reshaped(graph, sums, concat(x.rows, {outputs * done, output_parts, left}));
    done *= radix;
    parts = 2;
  }
  return {x.rows, wanted.length, wanted.parts,
          [state](const Indices& row, const Expr& position, const Expr& part) {
            return state(concat(row, {position, part, 0}));
          }};
}

Expr wide(const Expr& index) { return cast(DType::I64, index); }
Expr shifted(const Expr& bits, const Expr& count) {
  return binary(BinaryOp::ShiftLeft, bits, count);
}

/// The power of two to which a convolution of two signals of `n` elements is padded. For a symbolic
/// `n` it is a value that a kernel computes, and shapes use its bounds.
struct Padding {
  Padding(GraphBuilder& graph, const Expr& n) {
    if (const auto fixed = n.as_int()) {
      room = length = std::bit_ceil(static_cast<uint64_t>(2 * *fixed - 1));
      return;
    }
    constexpr int usual_bits = 12;
    graph.assumptions().assume_at_most(n, 1 << length_bits);
    room = 4 * n;
    most_bits = minimum(usual_bits + 1 + maximum(n - (1 << usual_bits), 0), length_bits + 1);
    bits = graph.reduce(
        {}, Reducer::Min, {length_bits + 1}, [&](const Indices& /*i*/, const Indices& k) {
          return wide(select(shifted(wide(2), wide(k[0])) >= wide(2 * n - 1), k[0], length_bits) +
                      1);
        })();
    length = minimum(maximum(cast(DType::Index, shifted(wide(1), bits)), 2), room);
  }

  Expr length, room;
  Expr bits, most_bits;
};

/// For a symbolic length: Stockham's passes of radix 2, as the steps of a recurrence.
Signal by_doubling(GraphBuilder& graph, const Signal& x, DType type, const Spectrum& wanted,
                   const Padding& padding) {
  const size_t rank = x.rows.size();
  const Signal roots = stored(
      graph, {{}, x.length / 2, 2, [&](const Indices& /*row*/, const Expr& j, const Expr& part) {
                return root_of_unity(type, wanted.sign * j, padding.length, part);
              }});
  const auto initial = [&](const Indices& i) {
    return x.at(slice(i, 0, rank), i[rank + 1], i[rank]);
  };
  const auto inside = [](const Expr& position, const Expr& extent) {
    return minimum(maximum(cast(DType::Index, position), 0), extent - 1);
  };
  // The state is [pass, rows..., part, element].
  const auto pass = [&](const Formula& before) -> Formula {
    return [&, before](const Indices& i) {
      const Expr one = wide(1);
      const Expr done = wide(i[0]);
      const Expr j = wide(i.back());
      const Expr within = binary(BinaryOp::BitAnd, j, shifted(one, done) - one);
      const Expr block = binary(BinaryOp::ShiftRight, j, done);
      const Expr from = shifted(binary(BinaryOp::ShiftRight, block, one), done) + within;
      const auto input = [&](const Expr& part, const Expr& offset) {
        return before(concat(slice(i, 0, rank + 1), {part, inside(from + wide(offset), x.length)}));
      };
      const Expr root = inside(shifted(within, padding.bits - one - done), roots.length);
      const Expr turned =
          product_part([&](const Expr& part) { return input(part, padding.length / 2); }, 2,
                       [&](const Expr& part) { return roots.at({}, root, part); }, i[rank + 1]);
      const Expr is_upper = equal(binary(BinaryOp::BitAnd, block, one), one);
      return select(done < padding.bits && j < wide(padding.length),
                    input(i[rank + 1], 0) + select(is_upper, -turned, turned), before(i));
    };
  };
  const Shape shape = concat(concat({padding.most_bits}, x.rows), {2, x.length});
  return {x.rows, wanted.length, 2,
          [y = graph.recur(shape, type, initial, pass).last](
              const Indices& row, const Expr& position, const Expr& part) {
            return y(concat(row, {part, position}));
          }};
}

/// Each row of `x` times the one row of `factors`, with zeros up to `length`.
Signal times(const Signal& x, const Signal& factors, DType type, const Expr& length) {
  return {x.rows, length, 2, [=](const Indices& row, const Expr& position, const Expr& part) {
            const Expr product =
                product_part([&](const Expr& own) { return x.at(row, position, own); }, x.parts,
                             [&](const Expr& own) { return factors.at({}, position, own); }, part);
            return select(position < x.length, product, constant(type, 0.0));
          }};
}

/// Bluestein's method. As 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution with a chirp,
/// which transforms of any length from 2n - 1 on can do.
Signal by_convolution(GraphBuilder& graph, const Signal& x, DType type, const Spectrum& wanted) {
  const Expr& n = x.length;
  const Padding padding(graph, n);
  const Expr& padded = padding.room;
  const DType exact = n.as_int() ? DType::F64 : type;
  const Signal chirp =
      stored(graph, {{}, n, 2, [&](const Indices& /*row*/, const Expr& j, const Expr& part) {
                       return root_of_unity(type, wanted.sign * (j * j % (2 * n)), 2 * n, part);
                     }});
  const Signal filter{{}, padded, 2, [&](const Indices& /*row*/, const Expr& j, const Expr& part) {
                        const Expr lag = minimum(j, padding.length - j);
                        return root_of_unity(exact, -wanted.sign * (lag * lag % (2 * n)), 2 * n,
                                             part) /
                               cast(exact, padding.length);
                      }};
  const auto transform = [&](const Signal& signal, DType in, const Spectrum& spectrum) {
    if (n.as_int()) return fourier_transform(graph, signal, in, spectrum);
    return by_doubling(graph, stored(graph, signal), in, spectrum, padding);
  };
  Signal response = transform(filter, exact, {-1, padded});
  response.at = [type, precise = response.at](const Indices& row, const Expr& j, const Expr& part) {
    return cast(type, precise(row, j, part));
  };
  const Signal spectrum = transform(times(x, chirp, type, padded), type, {-1, padded});
  const Signal convolved =
      transform(times(spectrum, stored(graph, response), type, padded), type, {1, wanted.length});
  return times(convolved, chirp, type, wanted.length);
}

}  // namespace

Signal fourier_transform(GraphBuilder& graph, const Signal& x, DType type, const Spectrum& wanted) {
  const std::optional<int64_t> length = x.length.as_int();
  const Ints radices = length ? radices_of(*length) : Ints{};
  return radices.empty() ? by_convolution(graph, x, type, wanted)
                         : by_passes(graph, stored(graph, x), type, wanted, radices);
}

}  // namespace hone
