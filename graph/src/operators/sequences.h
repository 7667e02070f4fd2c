#pragma once
// A sequence exists only while importing: its length, and each position asked for, must be fixed.
#include <memory>
#include <variant>

#include "operators/operator.h"

namespace hone {

using Sequence = std::shared_ptr<const Tensors>;
/// What a name in a model stands for; nothing, if it is an optional input that was left out.
using Value = std::variant<std::monostate, Tensor, Sequence>;
using Values = std::vector<Value>;

inline bool is_absent(const Value& value) { return std::holds_alternative<std::monostate>(value); }
/// Refuses a value that is not a tensor, as `role`.
const Tensor& tensor_in(const Value& value, std::string_view role);

/// `node` has the inputs that are tensors, and `sequence` is the first input if that is not one.
using SequenceOperator = Value (*)(const Node& node, const Sequence& sequence, GraphBuilder& graph);

/// Null if `name` is not an operator on sequences.
SequenceOperator find_sequence_operator(std::string_view name);

/// `parts` joined along a new dimension at `axis`.
Tensor stacked(GraphBuilder& graph, Tensors parts, int64_t axis);

}  // namespace hone
