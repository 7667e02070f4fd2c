// If, Loop and Scan. What can be decided while importing is; the rest is left to the run.
#pragma once
#include <functional>
#include <string>
#include <string_view>

#include "operators/sequences.h"

namespace hone {

/// An error whose message already names its nodes. It is empty for an unsupported operator.
struct NodeError : Error {
  NodeError(const std::string& message, bool is_unsupported)
      : Error(message), is_unsupported(is_unsupported) {}
  /// Whether one of its causes is `Unsupported`.
  bool is_unsupported;
};

inline bool is_unsupported(const Error& error) {
  const auto* named = dynamic_cast<const NodeError*>(&error);
  return named != nullptr ? named->is_unsupported
                          : dynamic_cast<const Unsupported*>(&error) != nullptr;
}

/// Adds the formulas of a subgraph for these arguments, and returns its outputs. `part` tells the
/// names of its nodes from those of its other uses.
using ExpandBody =
    std::function<Values(const OnnxGraph& body, const Values& arguments, const std::string& part)>;

using ControlOperator = Values (*)(const Node& node, const Values& inputs, const ExpandBody& expand,
                                   GraphBuilder& graph);

Values define_if(const Node& node, const Values& inputs, const ExpandBody& expand,
                 GraphBuilder& graph);
Values define_loop(const Node& node, const Values& inputs, const ExpandBody& expand,
                   GraphBuilder& graph);
Values define_scan(const Node& node, const Values& inputs, const ExpandBody& expand,
                   GraphBuilder& graph);

/// Null if `name` is none of those.
ControlOperator find_control_operator(std::string_view name);

/// The condition that a tensor of one Boolean holds.
Expr condition_in(const Value& value, GraphBuilder& graph);

}  // namespace hone
