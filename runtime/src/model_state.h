#pragma once
#include <vector>

#include "hone/runtime/model.h"
#include "hone/runtime/shared_library.h"
#include "mapped_weights.h"

namespace hone {

struct Model::State {
  explicit State(const std::filesystem::path& path);

  SharedLibrary library;
  Manifest manifest;
  MappedWeights weights;
  /// One for each call.
  std::vector<KernelFunction> kernels;
};

}  // namespace hone
