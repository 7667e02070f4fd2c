#pragma once
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "hone/core/output_file.h"

namespace hone {

/// A file that appears whole, by `commit`, and only if it was given a line.
class WholeFile {
 public:
  WholeFile(std::filesystem::path path, std::string heading)
      : path_(std::move(path)), buffer_(std::move(heading)) {}

  void add_line(std::string_view text);
  void commit();

 private:
  std::filesystem::path path_;
  std::string buffer_;
  std::optional<PendingFile> file_;
};

}  // namespace hone
