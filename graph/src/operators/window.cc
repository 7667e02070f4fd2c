#include "operators/window.h"

#include <algorithm>

#include "hone/ir/simplify.h"

namespace hone {

Ints window_attribute(const Node& node, std::string_view name, size_t count, int64_t least) {
  constexpr int64_t most = int64_t{1} << 20;
  Ints values = node.get(name, Ints(count, least));
  require(values.size() == count, "expected {} values in {}, got {}", count, name, values.size());
  for (const int64_t value : values) {
    require(least <= value && value <= most, "{} must be from {} to {}, got {}", name, least, most,
            value);
  }
  return values;
}

WindowAttributes::WindowAttributes(const Node& node, size_t rank)
    : strides(window_attribute(node, "strides", rank, 1)),
      dilations(window_attribute(node, "dilations", rank, 1)),
      pads(window_attribute(node, "pads", 2 * rank, 0)) {
  const std::string mode = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (mode == "VALID") std::ranges::fill(pads, 0);
  same_upper = mode == "SAME_UPPER";
  same_lower = mode == "SAME_LOWER";
}

Window::Window(const Node& node, const Tensor& x, const Shape& kernel, bool ceil_mode) : x_(x) {
  const size_t rank = kernel.size();
  const WindowAttributes attributes(node, rank);
  for (size_t dim = 0; dim < rank; ++dim) {
    const Expr& size = x.dim(dim + 2);
    const int64_t stride = attributes.strides[dim];
    const int64_t dilation = attributes.dilations[dim];
    const Expr span = (kernel[dim] - 1) * dilation + 1;
    Expr before = attributes.pads[dim];
    Expr after = attributes.pads[rank + dim];
    const Expr room = size + before + after - span;
    Expr steps = room / stride + 1;
    if (attributes.same_upper || attributes.same_lower) {
      steps = ceil_div(size, stride);
      const Expr total = maximum((steps - 1) * stride + span - size, 0);
      before = (attributes.same_lower ? total + 1 : total) / 2;
      after = total - before;
    } else if (ceil_mode) {  // but no window starts in the padding at the end
      steps = minimum(ceil_div(room, stride) + 1, ceil_div(size + before, stride));
    }
    require(!can_prove(steps < 1) && !can_prove(span < 1),
            "a window of {} does not fit the shape {}", kernel, x.shape());
    slides_.push_back({stride, dilation, simplify(before), simplify(after), simplify(steps),
                       simplify((steps - 1) * stride + span)});
  }
}

Shape Window::result_shape(const Expr& channels) const {
  Shape shape{x_.dim(0), channels};
  for (const Slide& slide : slides_) shape.push_back(slide.steps);
  return shape;
}

Indices Window::at(Indices i, const Indices& k) const {
  for (size_t dim = 0; dim < slides_.size(); ++dim) {
    i[dim + 2] = i[dim + 2] * slides_[dim].stride + k[dim] * slides_[dim].dilation;
  }
  return i;
}

Indices Window::unpadded(Indices i) const {
  for (size_t dim = 0; dim < slides_.size(); ++dim) i[dim + 2] = i[dim + 2] - slides_[dim].before;
  return i;
}

Expr Window::is_inside(const Indices& i) const {
  Expr inside = boolean(true);
  for (size_t dim = 0; dim < slides_.size(); ++dim) {
    const Slide& slide = slides_[dim];
    const Expr end = slide.before + x_.dim(dim + 2);
    if (slide.before.as_int() != 0) inside = inside && slide.before <= i[dim + 2];
    if (!can_prove(slide.reach <= end)) inside = inside && i[dim + 2] < end;
  }
  return inside;
}

Expr Window::is_within_padding(const Indices& i) const {
  Expr within = boolean(true);
  for (size_t dim = 0; dim < slides_.size(); ++dim) {
    within = within && i[dim + 2] < slides_[dim].before + x_.dim(dim + 2) + slides_[dim].after;
  }
  return within;
}

Tensor Window::padded(GraphBuilder& graph, const Expr& fill) const {
  Shape shape = slice(x_.shape(), 0, 2);
  for (const Slide& slide : slides_) {
    graph.assumptions().assume_at_most(1, x_.dim(shape.size()));
    graph.assumptions().assume_at_most(1, slide.steps);
    shape.push_back(slide.reach);
  }
  if (can_prove(is_inside(as_indices(make_axes("i", shape))))) return x_;
  return graph.compute(
      shape, [&](const Indices& i) { return select(is_inside(i), x_(unpadded(i)), fill); });
}

}  // namespace hone
