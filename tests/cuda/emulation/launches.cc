// Modules, launches and graphs.
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "block.h"
#include "gpu.h"
#include "hone/runtime/shared_library.h"

using namespace emulation;

struct CUfunc_st {
  const Entry* entry;
  bool hangs;
  size_t most_shared_bytes = 48 << 10;
};
struct CUmod_st : hone::SharedLibrary {
  using SharedLibrary::SharedLibrary;
  std::map<std::string, CUfunc_st> functions;
  bool hangs = false;
};

namespace {

/// As on a GPU, the arguments' values are taken when it is made.
struct Launch {
  struct alignas(128) Argument {
    std::array<CUdeviceptr, 16> words;
  };

  Grid grid;
  bool hangs;
  std::vector<Argument> arguments;
  bool is_early = false;

  void run(const std::function<void()>& finish_earlier) {
    while (hangs) pause();
    std::vector<void*> addresses;
    for (Argument& argument : arguments) {
      if (grid.kernel->sizes[addresses.size()] < 0 && !is_reachable(argument.words[0], 1))
        throw std::runtime_error("an argument points to none of the GPU's memory");
      addresses.push_back(&argument);
    }
    run_grid(grid, addresses.data(), finish_earlier);
  }
};

std::optional<Launch> launch_of(const CUDA_KERNEL_NODE_PARAMS& given) {
  const Entry& kernel = *given.func->entry;
  if (given.gridDimX == 0 ||
      given.gridDimY * given.gridDimZ * given.blockDimY * given.blockDimZ != 1 ||
      std::cmp_greater(given.blockDimX, kernel.most_threads) ||
      given.sharedMemBytes > given.func->most_shared_bytes)
    return std::nullopt;
  Launch launch{{&kernel, static_cast<int>(given.gridDimX), static_cast<int>(given.blockDimX),
                 given.sharedMemBytes},
                given.func->hangs};
  for (size_t i = 0; kernel.sizes[i] != 0; ++i) {
    auto& words = launch.arguments.emplace_back().words;
    std::memcpy(words.data(), given.kernelParams[i], std::abs(kernel.sizes[i]));
  }
  return launch;
}

/// An early launch starts before the one before it, which runs only once it is waited for.
CUresult run_in_order(std::vector<Launch> launches) try {
  size_t unstarted = 0;
  const std::function<void(size_t)> finish_up_to = [&](size_t end) {
    while (unstarted < end) {
      size_t last = unstarted;
      while (last + 1 < end && launches[last + 1].is_early) ++last;
      launches[last].run([&] { finish_up_to(last); });
      finish_up_to(last);
      unstarted = last + 1;
    }
  };
  finish_up_to(launches.size());
  return CUDA_SUCCESS;
} catch (const std::exception& error) {
  fmt::print(stderr, "emulated GPU: {}\n", error.what());
  return CUDA_ERROR_LAUNCH_FAILED;
}

bool takes_mishap(const char* variable) {
  const char* file = std::getenv(variable);
  return file != nullptr && std::filesystem::remove(file);
}

size_t position_of(CUgraphNode node) { return reinterpret_cast<size_t>(node) - 1; }

}  // namespace

/// Only a chain, in which each node follows the last.
struct CUgraph_st {
  std::vector<Launch> nodes;
  size_t edges = 0;
};
struct CUgraphExec_st : CUgraph_st {};

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  static int count = 0;
  if (std::stoi(setting("EMULATED_DRIVER", "13000")) < 13000) return CUDA_ERROR_INVALID_IMAGE;
  return in_context([&] {
    const auto* size = static_cast<const size_t*>(image);
    const std::string code(reinterpret_cast<const char*>(size + 1), *size);
    if (++count == 4 && takes_mishap("EMULATED_FAULT")) return fault(CUDA_ERROR_ILLEGAL_ADDRESS);
    *module = new CUmod_st(code);
    const char* hanging = std::getenv("EMULATED_HANG");  // an instruction that never ends
    return give(&(*module)->hangs, hanging != nullptr && code.find(hanging) != std::string::npos);
  });
}
CUresult cuModuleUnload(CUmodule module) {
  in_context(finish_everything);
  return destroy(module);
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const auto* entry = static_cast<const Entry*>(module->find(std::string(name) + "_entry"));
  if (entry == nullptr) return CUDA_ERROR_NOT_FOUND;
  return give(function, &module->functions.try_emplace(name, entry, module->hangs).first->second);
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_NOT_SUPPORTED;
  return give(&function->most_shared_bytes, value);
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void**) {
  return in_context([&] {
    const auto launch = launch_of(
        {function, blocks, grid_y, grid_z, threads, block_y, block_z, shared_bytes, parameters});
    return launch ? enqueue(stream, [=] { return run_in_order({*launch}); })
                  : CUDA_ERROR_INVALID_VALUE;
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned) { return give(graph, new CUgraph_st); }
CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return in_context([&] {
    const auto launch = launch_of(*parameters);
    if (!launch || count > 1 || (count == 1 && position_of(*after) + 1 != graph->nodes.size()))
      return CUDA_ERROR_INVALID_VALUE;
    graph->nodes.push_back(*launch);
    graph->edges += count;
    return give(node, reinterpret_cast<CUgraphNode>(graph->nodes.size()));
  });
}
CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                const CUgraphEdgeData* edge, size_t count) {
  if (count != 1 || position_of(*from) + 1 != position_of(*to) ||
      edge->from_port != CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC ||
      edge->type != CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)
    return CUDA_ERROR_NOT_SUPPORTED;
  ++graph->edges;
  return give(&graph->nodes.at(position_of(*to)).is_early, true);
}
CUresult cuGraphInstantiate(CUgraphExec* ready, CUgraph graph, unsigned long long) {
  if (graph->edges + 1 != graph->nodes.size()) return CUDA_ERROR_NOT_SUPPORTED;
  log(fmt::format("build {}", graph->nodes.size()));
  return in_context([&] { return give(ready, new CUgraphExec_st{*graph}); });
}
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec ready, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return in_context([&] {
    std::optional<Launch> launch = launch_of(*parameters);
    if (!launch) return CUDA_ERROR_INVALID_VALUE;
    log(fmt::format("update {}", position_of(node)));
    Launch& old = ready->nodes.at(position_of(node));
    launch->is_early = old.is_early;
    return give(&old, *launch);
  });
}
CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  log(fmt::format("launch {}", ready->nodes.size()));
  return enqueue(stream, [nodes = ready->nodes] { return run_in_order(nodes); });
}
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphExecDestroy(CUgraphExec ready) { return destroy(ready); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
