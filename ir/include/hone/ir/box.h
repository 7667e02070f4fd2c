#pragma once
// What a GPU's copy engine fetches at once: some rows of a strided tensor, with zeros outside it.
#include <array>
#include <string_view>

#include "hone/ir/simplify.h"
#include "hone/workload.h"

namespace hone {

/// Every list has its innermost dimension first, and counts elements. All but `corner` and `taps`
/// depend on symbols at most, since the host makes a map of them.
struct Box {
  /// The tensor as the engine sees it: columns, rows and planes. The columns have no stride listed.
  Indices extents, strides;
  /// Where the box begins.
  Indices corner;

  // Only if its rows are the pixels of a convolution. The dimensions are then channels, width,
  // height and images. From one row to the next, the corner of a window moves by `steps`, from
  // `first` to `last`, across and then down, and then on to the next image. `taps` are added to it.
  Indices first, last, steps, taps;

  static constexpr auto list_names = std::to_array<std::string_view>(
      {"extents", "strides", "corner", "first", "last", "steps", "taps"});
  static constexpr std::array lists{&Box::extents, &Box::strides, &Box::corner, &Box::first,
                                    &Box::last,    &Box::steps,   &Box::taps};

  [[nodiscard]] bool has_pixels() const { return !steps.empty(); }
  /// The coordinates of one of its elements.
  [[nodiscard]] Indices at(const Expr& row, const Expr& column) const;
  /// Those that the host needs, in the order of `Routine::parameters`.
  [[nodiscard]] Indices map_numbers() const;
};

struct BoxRead {
  Tensor tensor;
  Box box;
};

/// How to fetch a `region` of `copy`, with zeros where that is beyond the stage's bounds. Its last
/// two axes are the rows and the columns, and it takes one element along any other. Refuses a
/// formula that is not such a read, and says why.
BoxRead box_of(const Stage& copy, const std::vector<Span>& region);

}  // namespace hone
