#pragma once
#include <vector>

#include "devices/cuda_kernels.h"

namespace hone::cuda {

/// Kernels that run one after another. It is built from nodes, since a capture would be spoilt if
/// any other thread synchronised the context.
class KernelGraph {
 public:
  explicit KernelGraph(const PrimaryContext& context) : context_(context) {}

  /// With as many kernels as before, and the same ones early, only those that differ are updated.
  void assign(std::vector<KernelNode> kernels);
  void launch(CUstream stream) const;

 private:
  void build(const std::vector<KernelNode>& kernels);

  const PrimaryContext& context_;
  std::vector<KernelNode> kernels_;
  /// An update names a node of the graph from which `ready_` was made.
  Handle graph_, ready_;
  std::vector<CUgraphNode> nodes_;
};

}  // namespace hone::cuda
