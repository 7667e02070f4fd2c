#pragma once
#include "onnx/model.h"

namespace hone {

/// Puts each node after those that it or its subgraphs read from, and lists what the graph takes
/// from the graphs around it. Expects this of its subgraphs. Throws `Error` for a cycle.
void order_nodes(OnnxGraph& graph);

}  // namespace hone
