#pragma once
#include <map>
#include <string>

#include "operators/sequences.h"

namespace hone {

/// Whether `op` is an operator that `expand_graph` knows.
bool is_supported(const std::string& op);

/// Adds the formulas of the model's nodes to `graph`, and returns its outputs. Functions are
/// inlined. `replaced` has the inputs that take the place of initializers. It goes on past a node
/// that it cannot take, and then throws an `Error` with all the causes.
Tensors expand_graph(const OnnxModel& model, const Tensors& inputs,
                     const std::map<std::string, Tensor>& replaced, Graph& graph,
                     GraphBuilder& builder);

}  // namespace hone
