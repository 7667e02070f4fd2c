#pragma once
#include "onnx/model.h"

namespace hone {

/// Its inputs, and what its subgraphs capture.
std::vector<std::string> names_read(const OnnxNode& node);

/// Puts each node after those that it or its subgraphs read from, and lists what the graph takes
/// from the graphs around it. Expects this of its subgraphs. Throws `Error` for a cycle.
void order_nodes(OnnxGraph& graph);

}  // namespace hone
