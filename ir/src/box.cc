#include "hone/ir/box.h"

#include <algorithm>
#include <numeric>

#include "hone/core/fail.h"
#include "hone/ir/polynomial.h"
#include "hone/ir/printer.h"
#include "hone/ir/stage.h"

namespace hone {
namespace {

constexpr int64_t box_alignment = 16;

bool is_known_to_host(const Expr& expr) {
  return loads_in(expr).empty() && std::ranges::all_of(variables_in(expr), &Var::is_symbol);
}

/// Adds, for each comparison in `condition`, what is at least 0 where that holds.
void add_slacks(const Expr& condition, Indices& slacks) {
  const auto* node = condition.as<Binary>();
  if (node != nullptr && node->op == BinaryOp::And) {
    add_slacks(node->a, slacks);
    return add_slacks(node->b, slacks);
  }
  require(node != nullptr && (node->op == BinaryOp::Lt || node->op == BinaryOp::Le) &&
              node->a.type() == DType::Index,
          "its guard {} is no bound of an index", condition);
  slacks.push_back(simplify(node->b - node->a - (node->op == BinaryOp::Lt ? 1 : 0)));
}

/// The terms of `sum` that are `chosen`, without its constant.
Expr terms_of(const Expr& sum, const std::function<bool(const Expr&)>& chosen) {
  Polynomial part = Polynomial::of(sum);
  part.constant = 0;
  std::erase_if(part.terms, [&](const Term& term) { return !chosen(term.to_expr()); });
  return part.to_expr();
}

class BoxFinder {
 public:
  BoxFinder(const Stage& copy, const std::vector<Span>& region)
      : copy_(copy), region_(region), row_(copy.axes.end()[-2]), column_(copy.axes.back()) {
    Expr value = copy.value;
    while (const auto* choice = value.as<Select>()) {
      require(choice->if_false == constant(value.type(), int64_t{0}), "it pads with {}, not zeros",
              choice->if_false);
      add_slacks(choice->condition, slacks_);
      value = Expr(choice->if_true);
    }
    require(value.as<Load>() != nullptr && loads_in(copy.value).size() == 1,
            "it computes {}, and does not only move elements", copy.value);
    source_ = *value.as<Load>();
    offset_ = source_->tensor.offset(source_->indices);
    require(constant_stride(offset_, column_) == 1, "its columns do not lie side by side in {}",
            source_->tensor.name());
  }

  BoxRead find() && {
    for (size_t axis = 0; axis + 2 < copy_.axes.size(); ++axis) {
      require(region_[axis].extent == 1 && stays_inside(copy_.axes[axis]),
              "it takes other than one element along its axis {}", copy_.axes[axis]);
    }
    const bool has_rows =
        stride_of(offset_, row_) && std::ranges::all_of(slacks_, [&](const Expr& slack) {
          return is_end_of(slack, column_) || (is_end_of(slack, row_) && stays_inside(row_));
        });
    has_rows ? find_rows() : find_pixels();
    for (const Expr& stride : box_.strides) {
      require(is_known_to_host(stride) && can_prove(0 < stride) && is_aligned(stride),
              "its stride of {} elements is no multiple of {} bytes", stride, box_alignment);
    }
    Substitution start;
    for (const Var& axis : copy_.axes) start.emplace(axis, region_[start.size()].min);
    for (Indices* list : {&box_.corner, &box_.taps}) {
      for (Expr& index : *list) index = simplify(substitute(index, start));
    }
    require(is_aligned(box_.corner[0]), "its first column {} is not aligned", box_.corner[0]);
    return {source_->tensor, box_};
  }

 private:
  /// The width or the height of an image, or the images.
  struct PixelDimension {
    Expr extent, stride, index;
    /// index = digit * step + first + tap, where the digit counts `count` outputs.
    Expr digit = 0, count = 1, step = 1, first = 0, tap = 0;
  };

  [[nodiscard]] bool is_aligned(const Expr& elements) const {
    return simplify(elements * size_of(source_->tensor.type()) % box_alignment) == 0;
  }
  [[nodiscard]] bool stays_inside(const Var& axis) const {
    const auto& [min, extent] = region_[position_of(axis, copy_.axes)];
    return can_prove(0 <= min && min + extent <= axis.extent());
  }
  [[nodiscard]] bool is_end_of(const Expr& slack, const Var& axis) const {
    return constant_stride(slack, axis) == -1 && !uses(slack, axis == row_ ? column_ : row_);
  }

  /// An axis ends where the stage does, or else where its guard says.
  Expr add_dimension(const Var& axis) {
    Expr coordinate = axis;
    Expr extent = axis.extent();
    for (const Expr& slack : slacks_) {
      if (!uses(slack, axis)) continue;
      require(coordinate == axis && extent == axis.extent() && stays_inside(axis),
              "its axis {} has more than one end", axis);
      coordinate = simplify(-terms_of(slack, std::not_fn(is_known_to_host)));
      extent = simplify(slack + coordinate + 1);
    }
    require(can_prove(0 <= coordinate && 0 < extent), "its axis {} may start outside it", axis);
    box_.corner.push_back(coordinate);
    box_.extents.push_back(extent);
    return coordinate;
  }

  /// Whatever else moves the box counts planes, which are as far apart as they can be.
  void find_rows() {
    const Expr pitch = stride_of(offset_, row_).value();
    const Expr column = add_dimension(column_);
    const Expr rest = simplify(offset_ - column - add_dimension(row_) * pitch);
    require(can_prove(0 <= rest), "it may start before {}", source_->tensor.name());
    const Polynomial sum = Polynomial::of(rest);
    int64_t plane = sum.constant;
    for (const Term& term : sum.terms) plane = std::gcd(plane, term.coefficient);
    box_.strides = {pitch, plane == 0 ? simplify(pitch * box_.extents[1]) : plane};
    box_.corner.push_back(plane == 0 ? 0 : simplify(rest / plane));
    box_.extents.push_back(plane == 0 ? 1 : simplify(ceil_div(source_->tensor.span(), plane)));
  }

  /// The rows count outputs by digits, each of which moves through one dimension of the source.
  [[nodiscard]] std::vector<PixelDimension> pixel_dimensions() const {
    const auto& [tensor, indices] = *source_;
    std::vector<PixelDimension> found;
    Expr rest = row_;
    Expr pixels = 1;
    for (size_t dim = indices.size(); dim-- > 0;) {
      if (!uses(indices[dim], row_)) continue;
      PixelDimension& own =
          found.emplace_back(PixelDimension{tensor.dim(dim), tensor.strides()[dim], indices[dim]});
      const Expr moving = terms_of(own.index, [&](const Expr& term) { return uses(term, row_); });
      own.step = Polynomial::of(moving).terms.front().coefficient;
      own.digit = simplify(moving / own.step);
      own.first = Polynomial::of(own.index).constant;
      own.tap = simplify(own.index - moving - own.first);
      const Binary* wrap = as_binary(own.digit, BinaryOp::Mod);
      own.count = wrap != nullptr ? wrap->b : simplify(row_.extent() / pixels);
      require(own.digit == simplify(wrap != nullptr ? rest % own.count : rest) &&
                  !uses(own.tap, column_),
              "its rows do not count the pixels of {}", tensor.name());
      rest = rest / own.count;
      pixels = pixels * own.count;
    }
    require(!found.empty() && found.size() <= 3 && simplify(pixels) == row_.extent(),
            "its rows do not count the pixels of {}", tensor.name());
    while (found.size() < 3)
      found.push_back({1, simplify(found.back().extent * found.back().stride), 0});
    return found;
  }

  void find_pixels() {
    const std::vector<PixelDimension> dimensions = pixel_dimensions();
    Expr channel = offset_;
    for (const PixelDimension& own : dimensions) channel = channel - own.index * own.stride;
    channel = simplify(channel);
    require(channel == column_ || (stays_inside(column_) && channel.range().min >= 0 &&
                                   channel.range().has_max() && is_aligned(channel - column_)),
            "its columns are not the channels of {}", source_->tensor.name());
    box_.corner = {channel};
    box_.extents = {channel == column_ ? column_.extent() : channel.range().max + 1};
    for (const PixelDimension& own : dimensions) {
      box_.strides.push_back(own.stride);
      box_.corner.push_back(own.digit * own.step + own.first);
      if (&own != &dimensions.back()) add_window(own);
    }
    const PixelDimension& images = dimensions.back();
    box_.extents.push_back(images.count);
    require(images.index == images.digit && slacks_.empty(),
            "it is not padded just as a convolution is");
  }

  /// The limits are the engine's.
  void add_window(const PixelDimension& own) {
    const auto is_byte = [](const Expr& value) { return can_prove(-128 <= value && value < 128); };
    const Expr last = simplify((own.count - 1) * own.step + own.first);
    require(can_prove(own.step <= 8 && 0 < own.step && 0 <= own.tap) && is_byte(own.tap) &&
                is_byte(own.first) && is_byte(last - (own.extent - 1)),
            "its window is too large");
    box_.extents.push_back(own.extent);
    box_.first.push_back(own.first);
    box_.last.push_back(last);
    box_.steps.push_back(own.step);
    box_.taps.push_back(own.tap);
    std::erase(slacks_, own.index);
    std::erase(slacks_, simplify(own.extent - 1 - own.index));
  }

  const Stage& copy_;
  const std::vector<Span>& region_;
  Var row_, column_;
  Indices slacks_;
  std::optional<Load> source_;
  Expr offset_;
  Box box_;
};

}  // namespace

Indices Box::at(const Expr& row, const Expr& column) const {
  if (!has_pixels()) return {corner[0] + column, corner[1] + row, corner[2]};
  Indices coordinates{corner[0] + column};
  Expr carry = row;
  for (size_t dim = 0; dim < steps.size(); ++dim) {
    const Expr count = (last[dim] - first[dim]) / steps[dim] + 1;
    const Expr position = (corner[dim + 1] - first[dim]) / steps[dim] + carry;
    coordinates.push_back(first[dim] + position % count * steps[dim] + taps[dim]);
    carry = position / count;
  }
  coordinates.push_back(corner.back() + carry);
  return coordinates;
}

Indices Box::map_numbers() const {
  Indices numbers;
  for (const Indices* list : {&extents, &strides, &first, &last, &steps})
    numbers.insert(numbers.end(), list->begin(), list->end());
  return numbers;
}

BoxRead box_of(const Stage& copy, const std::vector<Span>& region) {
  require(is_elementwise(copy) && copy.axes.size() >= 2, "it is no copy of rows and columns");
  return BoxFinder(copy, region).find();
}

}  // namespace hone
