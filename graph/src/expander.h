#pragma once
#include <string>

#include "operators/sequences.h"

namespace hone {

/// Whether `op` is an operator that `expand_graph` knows.
bool is_supported(const std::string& op);

/// Adds the formulas of the model's nodes to `graph`, and returns its outputs. Functions are
/// inlined, each If gives way to the branch that it takes, and each Loop is unrolled.
Tensors expand_graph(const OnnxModel& model, const Tensors& inputs, Graph& graph,
                     GraphBuilder& builder);

}  // namespace hone
