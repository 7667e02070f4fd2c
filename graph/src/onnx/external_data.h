#pragma once
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>

namespace hone {

/// The place of a tensor's bytes in a file beside its model.
class ExternalData {
 public:
  /// `entries` are ONNX's location, offset and length. Throws `Error` unless they name `bytes`
  /// bytes of a regular file within the folder of the file `model`.
  ExternalData(const std::filesystem::path& model,
               const std::map<std::string, std::string>& entries, int64_t bytes);

  void read(std::span<std::byte> bytes) const;

 private:
  std::filesystem::path file_;
  int64_t offset_;
};

}  // namespace hone
