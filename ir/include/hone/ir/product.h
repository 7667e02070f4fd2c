#pragma once
// What counts as a product. Fusion, rewrites, spaces and checks all ask here.
#include <array>
#include <optional>

#include "hone/workload.h"

namespace hone {

/// A stage that sums products: a matrix product, a convolution, a sum of squares.
///   t[b, i, j] = sum(k) f32(x[b, i, k]) * f32(w[b, k, j])
struct Product {
  /// As the formula has them.
  std::array<Expr, 2> factors;
  /// For each factor, the positions of the stage's axes that only it moves along: the rows, {1},
  /// and the columns, {2}.
  std::array<std::vector<size_t>, 2> own_axes;
  /// Whether both factors move along every reduced axis.
  bool contracts = false;
  /// Whether it has the reduced axes of a 3x3 convolution: channels, and two of extent 3.
  bool has_3x3_window = false;

  /// A factor without the cast that widens it.
  [[nodiscard]] Expr stored(size_t factor) const;
};

std::optional<Product> as_product(const Stage& stage);

/// Whether `parts` is an integer product for each block of terms, and `total` scales those and adds
/// them up.
///   parts[i, j, b] = sum(k) i32(x[i, b, k]) * i32(w[j, b, k])
///   total[i, j] = sum(b) f32(parts[i, j, b]) * scale(i, j, b)
bool sums_blocks(const Stage& total, const Stage& parts);

}  // namespace hone
