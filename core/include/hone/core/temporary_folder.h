#pragma once
#include <filesystem>
#include <string>
#include <string_view>

#include "hone/core/descriptor.h"

namespace hone {

/// A private folder for tools that read and write only files. It is removed with its contents:
/// after a kill, by the next process that makes one. Every failure throws `Error`.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  /// The path that a file of this name has here.
  [[nodiscard]] std::string file(const std::string& name) const { return path_ / name; }
  /// Returns the file's path.
  [[nodiscard]] std::string write(const std::string& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace hone
