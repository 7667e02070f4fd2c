#pragma once
#include "operators/operator.h"

namespace hone {

/// Adds the formulas that `custom` gives for a node, so that they fuse like any others.
Tensors define_custom(const CustomOperator& custom, const OnnxNode& written, const Node& node,
                      GraphBuilder& graph);

}  // namespace hone
