#pragma once
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "hone/core/output_file.h"

namespace hone {

/// A file that readers see whole or not at all: it appears at `commit`, unless no line was added.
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
