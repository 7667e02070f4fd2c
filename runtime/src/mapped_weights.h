#pragma once
#include <filesystem>
#include <string_view>

#include "hone/runtime/pages.h"

namespace hone {

/// The data of a weights file, mapped read-only.
class MappedWeights {
 public:
  /// Throws Error unless the file is whole, undamaged, and has this hash and this many bytes of
  /// data.
  MappedWeights(const std::filesystem::path& path, std::string_view hash, int64_t bytes);

  [[nodiscard]] std::byte* data() const;

 private:
  Pages pages_;
};

}  // namespace hone
