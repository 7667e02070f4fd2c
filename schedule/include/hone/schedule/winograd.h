#pragma once
// What a space needs to know of the `Winograd` primitive.
#include <array>
#include <optional>
#include <string>

#include "hone/schedule/draft.h"

namespace hone {

/// A stage that sums `image * filter` over channels and a 3x3 window that moves by ones:
///   t[..., h, w, k] = sum(c, r, s) image(..., h + r, w + s, c) * filter(k, c, r, s)
struct Convolution3x3 {
  Expr image;
  Expr filter;  // reads only constants
  Var channel;
  std::array<Var, 2> taps;
};
std::optional<Convolution3x3> match_convolution_3x3(const Draft& draft, const Stage& stage);

/// The stages that `Winograd` adds, in order. `p` counts the tiles of all images, row by row, and
/// `u` and `v` the points at which a tile is evaluated, down and across.
struct WinogradStages {
  std::string filters;      // [u, v, c, k], prepared with the weights
  std::string half_images;  // [p, s, u, c]: each column `s` of a tile, transformed
  std::string images;       // [p, u, v, c]
  std::string products;     // [u, v, p, k], summed over c
  std::string half_sums;    // [p, v, r, k]: transformed back to the rows `r` of a tile
};

}  // namespace hone
