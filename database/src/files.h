#pragma once
// Reading a database's files while others write and compact them.
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "format.h"
#include "hone/database/folder.h"

namespace hone {

/// What compaction names the files that it has taken from their writers, and those that it makes.
inline constexpr std::string_view sealed_prefix = "sealed-";
inline constexpr std::string_view compacted_prefix = "compacted-";

struct StoredLine {
  Line content;
  std::string text;
  int64_t number = 0;  // from 1
};

struct FileContents {
  /// Without its format, blank lines, and those that were not wanted.
  std::vector<StoredLine> lines;
  /// Whether it holds something, but never states its format.
  bool is_foreign = false;
};

using Files = std::vector<std::filesystem::path>;
using FolderContents = std::map<std::filesystem::path, FileContents>;

/// Whether to read a key's record, or its workload. A line that has no key is always read.
using KeyFilter = std::function<bool(std::string_view key, bool is_record)>;

/// Leaves out those that are gone. Throws `Error` if one cannot be read, or has a newer format.
FolderContents read_files(const Files& files, const KeyFilter& wanted);

/// Misses no record that was there when it began, whatever compactions do meanwhile.
FolderContents read_folder(const std::filesystem::path& folder, const KeyFilter& wanted);

/// Divides all keys into parts, so that what `files` hold of any one part fits in memory.
std::vector<KeyFilter> parts_of(const Files& files);

}  // namespace hone
