#pragma once
#include "operators/operator.h"

namespace hone {

/// A shape with some of its dimensions marked for reduction. What is left of it are its rows.
class Rows {
 public:
  /// Reduces the dimensions from `begin` up to `end`, or up to the last.
  Rows(const Shape& shape, size_t begin, size_t end = SIZE_MAX, bool keep = true);
  /// With `keep`, the reduced dimensions stay in the results as unit dimensions.
  Rows(Shape shape, std::vector<bool> reduced, bool keep)
      : shape_(std::move(shape)), reduced_(std::move(reduced)), keep_(keep) {}

  [[nodiscard]] Shape result_shape() const;
  /// The elements in each row.
  [[nodiscard]] Expr length() const;
  /// The indices, in a result, of the row that element `i` lies in.
  [[nodiscard]] Indices row_of(const Indices& i) const;
  /// Combines `element`, which ranges over the whole shape, along each row.
  Tensor reduce(GraphBuilder& graph, Reducer reducer, const Formula& element) const;
  Tensor mean(GraphBuilder& graph, const Formula& element) const;

 private:
  Shape shape_;
  std::vector<bool> reduced_;
  bool keep_;
};

/// What Softmax makes of a row that holds nothing but minus infinity.
enum class MaskedRow : uint8_t { NaN, Zeros };

/// The softmax of each row of `x`, widened.
Tensor softmax(GraphBuilder& graph, const Tensor& x, const Rows& rows, MaskedRow masked);

}  // namespace hone
