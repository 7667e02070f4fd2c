#pragma once
#include "operators/operator.h"

namespace hone {

Tensors define_linear_attention(const Node& node, GraphBuilder& graph);

}  // namespace hone
