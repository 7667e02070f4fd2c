#pragma once
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hone/core/descriptor.h"

namespace hone {

/// Where the weights of a library lie: `X.weights` for `X.so`. Every model has such a file.
std::filesystem::path weights_path(const std::filesystem::path& library);

/// Where a new model waits while its files are renamed into place: the folder `.X.hone-stage` for
/// `X.so`. The library goes first, so for a moment, or after a kill, its weights are still there.
std::filesystem::path stage_path(const std::filesystem::path& library);
/// Their name in that folder.
inline constexpr const char* staged_weights = "weights";

/// The hash that binds a weights file to its library, or nothing if there is no such file or it is
/// of another kind. Throws Error if it cannot be read.
std::optional<std::string> hash_in_weights_file(const std::filesystem::path& file);

/// Writes a weights file, one blob at a time. The file is not valid before `finish`; the caller
/// renames it into place, or removes it. Every failure is an Error that names the file.
class WeightsWriter {
 public:
  explicit WeightsWriter(std::filesystem::path path);
  ~WeightsWriter();

  /// Returns the blob's offset in the weights, a multiple of 64.
  int64_t append(std::span<const std::byte> blob);
  /// The bytes appended so far, with the padding between them.
  [[nodiscard]] int64_t size() const { return size_; }
  /// Stores `hash`, a text of at most 128 characters that binds the file to its library.
  void finish(std::string_view hash);

 private:
  struct Checksum;

  void put(std::span<const std::byte> bytes);
  void flush();
  void write_at(int64_t position, std::span<const std::byte> bytes);

  std::filesystem::path path_;
  Descriptor file_;
  std::unique_ptr<Checksum> checksum_;
  std::vector<std::byte> pending_;
  int64_t written_ = 0;
  int64_t size_ = 0;
};

}  // namespace hone
