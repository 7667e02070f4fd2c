#include "devices/cuda_graph.h"

#include <algorithm>
#include <utility>

namespace hone::cuda {
namespace {

void with_parameters(const KernelNode& kernel,
                     const std::function<void(const CUDA_KERNEL_NODE_PARAMS*)>& use) {
  std::vector<void*> addresses = kernel.parameters();
  const CUDA_KERNEL_NODE_PARAMS parameters{.func = kernel.function,
                                           .gridDimX = kernel.blocks,
                                           .blockDimX = kernel.threads,
                                           .sharedMemBytes = kernel.shared_bytes,
                                           .kernelParams = addresses.data()};
  use(&parameters);
}

}  // namespace

void KernelGraph::assign(std::vector<KernelNode> kernels) {
  // If this fails, the next time starts afresh.
  const std::vector<KernelNode> before = std::exchange(kernels_, {});
  if (!std::ranges::equal(kernels, before, {}, &KernelNode::is_early, &KernelNode::is_early)) {
    build(kernels);
  } else {
    context_.enter([&] {
      for (size_t i = 0; i < kernels.size(); ++i) {
        if (kernels[i] == before[i]) continue;
        with_parameters(kernels[i], [&](const CUDA_KERNEL_NODE_PARAMS* parameters) {
          driver().cuGraphExecKernelNodeSetParams(ready_.get(), nodes_[i], parameters);
        });
      }
    });
  }
  kernels_ = std::move(kernels);
}

void KernelGraph::build(const std::vector<KernelNode>& kernels) {
  static constexpr CUgraphEdgeData early_start{.from_port = CUgraphEdgeData::programmatic_port,
                                               .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  const Driver& cu = driver();
  graph_ = context_.make(cu.cuGraphDestroy, [&](CUgraph* made) { cu.cuGraphCreate(made, 0); });
  nodes_.assign(kernels.size(), nullptr);
  ready_ = context_.make(cu.cuGraphExecDestroy, [&](CUgraphExec* made) {
    for (size_t i = 0; i < kernels.size(); ++i) {
      const CUgraphNode* last = i == 0 ? nullptr : &nodes_[i - 1];
      // Before CUDA 12.3, an edge can only wait for the whole kernel.
      const bool overlaps =
          last != nullptr && kernels[i].is_early && cu.cuGraphAddDependencies.unchecked != nullptr;
      const size_t waits = last != nullptr && !overlaps ? 1 : 0;
      with_parameters(kernels[i], [&](const CUDA_KERNEL_NODE_PARAMS* parameters) {
        cu.cuGraphAddKernelNode(&nodes_[i], graph_.get(), last, waits, parameters);
      });
      if (overlaps) cu.cuGraphAddDependencies(graph_.get(), last, &nodes_[i], &early_start, 1);
    }
    cu.cuGraphInstantiate(made, graph_.get(), 0);
  });
}

void KernelGraph::launch(CUstream stream) const {
  if (!kernels_.empty()) context_.enter([&] { driver().cuGraphLaunch(ready_.get(), stream); });
}

}  // namespace hone::cuda
