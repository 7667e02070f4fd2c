#pragma once
// An operator is a function from a node to formulas. Its results' shapes and types, how it fuses
// and how it folds are all read off those. It refuses a node that makes no sense.
#include <optional>
#include <string_view>
#include <vector>

#include "formula.h"
#include "graph_builder.h"
#include "hone/core/fail.h"
#include "hone/ir/printer.h"
#include "operators/node.h"

namespace hone {

using Ints = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

struct Operator {
  std::string_view name;
  Tensors (*define)(const Node& node, GraphBuilder& graph);
};

struct OperatorFamily {
  std::string_view name;
  std::vector<Operator> operators;
};

std::vector<OperatorFamily> operator_families();
/// Null if the operator is not supported.
const Operator* find_operator(std::string_view name);

// The table, by family.
std::vector<Operator> activation_operators();
std::vector<Operator> arithmetic_operators();
std::vector<Operator> attention_operators();
std::vector<Operator> convolution_operators();
std::vector<Operator> elementary_operators();
std::vector<Operator> indexing_operators();
std::vector<Operator> logic_operators();
std::vector<Operator> normalization_operators();
std::vector<Operator> placement_operators();
std::vector<Operator> pool_operators();
std::vector<Operator> product_operators();
std::vector<Operator> quantization_operators();
std::vector<Operator> random_operators();
std::vector<Operator> recurrent_operators();
std::vector<Operator> reduction_operators();
std::vector<Operator> resize_operators();
std::vector<Operator> sampling_operators();
std::vector<Operator> scan_operators();
std::vector<Operator> selection_operators();
std::vector<Operator> shape_operators();
std::vector<Operator> signal_operators();
std::vector<Operator> slice_operators();
std::vector<Operator> view_operators();

// What the families share.

void require_same_type(const Tensors& tensors);
/// Refuses tensors that hold Booleans, or that differ in type.
void require_numbers(const Tensors& tensors);
void require_floats(const Tensors& tensors);
void require_shape(const Tensor& tensor, const Shape& shape);
/// Refuses a tensor that is not [batch, channels, ...].
void require_channels(const Tensor& tensor);
/// The size of each of `count` equal `parts` of `extent`.
Expr equal_part(const Expr& extent, int64_t count, std::string_view parts);

/// A half as a float, in which it is computed. Any other value is left alone.
Expr widen(const Expr& value);
DType widen(DType type);
/// Reads the widened elements of `tensor`, broadcast.
Formula widened(const Tensor& tensor);
/// The formula that gives `value` at any indices.
Formula everywhere(const Expr& value);
/// Reads a tensor that must have exactly one element.
Expr only_element(const Tensor& tensor);
/// The value of `tensor`, if it has one element that does not depend on the model's inputs.
std::optional<Expr> known_scalar(const Tensor& tensor, GraphBuilder& graph);

/// `value` in the type of `x`.
inline Expr like(const Expr& x, double value) { return constant(x.type(), value); }
inline Expr square(const Expr& x) { return x * x; }
inline Expr reciprocal(const Expr& x) { return like(x, 1) / x; }
inline Expr is_nan(const Expr& x) { return is_float(x.type()) ? not_equal(x, x) : boolean(false); }

/// The shape to which both broadcast.
Shape broadcast(const Shape& a, const Shape& b);
/// Refuses `tensor` unless it broadcasts to exactly `shape`.
void require_broadcasts_to(const Tensor& tensor, const Shape& shape);
/// Reads `tensor` as if it were broadcast to the shape that `indices` range over.
Expr broadcast_load(const Tensor& tensor, const Indices& indices);

/// The index into `extent` of element `i` of what that is stretched to: 0 if it is 1, and else `i`.
inline Expr stretched_index(const Expr& i, const Expr& extent) { return minimum(i, extent - 1); }

/// The `checked_axis` of each of `axes`, none of which may be repeated.
DimOrder distinct_axes(const Ints& axes, size_t rank);
/// The elements of a list of integers that decides a shape. They may use the model's symbols,
/// computed ones too, and may be negative.
Shape extents_in(const Tensor& list, GraphBuilder& graph);
/// The same, for a list that must be fully known.
Ints integers_in(const Tensor& list, GraphBuilder& graph);
/// The list, if the node has it, that is attribute `name` until `opset`, and then input `position`.
std::optional<Shape> moved_list(const Node& node, std::string_view name, int64_t opset,
                                size_t position, GraphBuilder& graph);
/// The same for the list called `axes`, which must be fully known.
std::optional<Ints> moved_axes(const Node& node, int64_t opset, size_t position,
                               GraphBuilder& graph);

/// The items from `begin` up to `end`, or up to the last.
std::vector<Expr> slice(const std::vector<Expr>& items, size_t begin, size_t end = SIZE_MAX);
/// `items` with `item` in place of the one at `position`.
std::vector<Expr> with(std::vector<Expr> items, size_t position, const Expr& item);

}  // namespace hone
