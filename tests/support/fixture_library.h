#pragma once
#include <filesystem>
#include <string>
#include <string_view>

#include "hone/core/fail.h"
#include "support/scratch_folder.h"

namespace hone {

/// A built library, with `text` and a NUL written over the array that starts with `marker`.
/// So one fixture serves as many libraries.
inline std::string patched_library(const std::filesystem::path& path, std::string_view marker,
                                   const std::string& text) {
  std::string image = file_bytes(path);
  const size_t at = image.find(marker);
  ensure(at != std::string::npos, "{} lacks '{}'", path.string(), marker);
  return image.replace(at, text.size() + 1, text.c_str(), text.size() + 1);
}

}  // namespace hone
