#pragma once
#include <optional>
#include <vector>

#include "operators/operator.h"

namespace hone {

/// Defines `node` by `op`. Where that finds extents that are equal at some sizes only, it assumes
/// those sizes, or stretches an extent of 1, and tries again on inputs that spell the extent alike.
Tensors apply(const std::function<Tensors(const Node&, GraphBuilder&)>& define,
              const OnnxNode& node, int64_t opset, std::vector<std::optional<Tensor>> inputs,
              GraphBuilder& graph);

}  // namespace hone
