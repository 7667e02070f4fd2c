#pragma once
// Loading kernels, and what their launches take.
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "devices/cuda_driver.h"

namespace hone::cuda {

/// A launch with copies of its arguments, so that it can be kept and compared.
struct KernelNode {
  CUfunction function = nullptr;
  unsigned blocks = 0, threads = 0, shared_bytes = 0;
  bool is_early = false;
  std::vector<std::string> arguments;

  bool operator==(const KernelNode&) const = default;

  /// The driver takes each parameter by its address, and knows its size from the kernel.
  [[nodiscard]] std::vector<void*> parameters() const;
};

/// The code that has been loaded into a context. Threads may share it.
class LoadedKernels {
 public:
  explicit LoadedKernels(const PrimaryContext& context) : context_(context) {}

  KernelNode node_for(const Routine& routine, const Launch& launch);
  void clear();

 private:
  struct Module {
    Handle handle;
    std::map<std::string, CUfunction, std::less<>> functions;
  };

  CUfunction function_of(const Routine& routine, int64_t shared_bytes);

  const PrimaryContext& context_;
  std::mutex mutex_;
  std::map<std::string, Module, std::less<>> modules_;  // by digest
};

/// For boxes whose rows take 128 bytes, and are swizzled in shared memory.
TensorMap encode_tensor_map(const BoxSource& source);

}  // namespace hone::cuda
