#pragma once
#include <vector>

#include "hone/runtime/model.h"
#include "hone/runtime/shared_library.h"
#include "mapped_weights.h"

namespace hone {

struct Model::State {
  State(const std::filesystem::path& path, std::string_view image);

  Manifest manifest;
  SharedLibrary library;
  MappedWeights weights;
  /// One for each call.
  std::vector<KernelFunction> kernels;
};

}  // namespace hone
