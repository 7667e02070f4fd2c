// Compaction takes files from their writers by renaming them, writes what it keeps under a new
// name, and only then removes them. A writer that finds its name gone writes its last lines again.
#include <algorithm>

#include "hone/database/upkeep.h"
#include "pool.h"
#include "retention.h"
#include "whole_file.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

/// Renames the files, which tells their writers to move on to new ones, and returns the new names.
/// Adds those that are not Hone's, or cannot be renamed, to `untouched`.
Files seal_files(const fs::path& folder, Files& untouched) {
  // Reading first also makes a newer format fail before anything has changed.
  const FolderContents headings = read_folder(folder, [](std::string_view, bool) { return false; });
  Files sealed;
  for (const auto& [file, contents] : headings) {
    fs::path name = file;
    std::error_code error;
    if (!contents.is_foreign && !file.filename().string().starts_with(sealed_prefix)) {
      name.replace_filename(std::string(sealed_prefix) + unique_name() + ".jsonl");
      fs::rename(file, name, error);
    }
    if (error == std::errc::no_such_file_or_directory) continue;  // another compaction has it
    if (error || contents.is_foreign) {
      untouched.push_back(file);
    } else {
      sealed.push_back(name);
    }
  }
  return sealed;
}

/// Writes what is worth keeping of one key, and returns how many records that is.
int64_t write_key(const Pool::OfKey& lines, WholeFile& output) {
  for (const auto& [workload, original] : lines.workloads) output.add_line(original.text);
  std::vector<Record> records;
  records.reserve(lines.records.size());
  for (const auto& [record, original] : lines.records) records.push_back(record);
  records = worth_keeping(std::move(records));
  for (const Record& record : records) output.add_line(lines.records.at(record).text);
  return std::ssize(records);
}

}  // namespace

Compaction compact_database(const fs::path& folder) {
  prepare_folder(folder);
  Compaction compaction;
  const Files sealed = seal_files(folder, compaction.untouched);

  const std::string name = unique_name();
  WholeFile output(folder / (std::string(compacted_prefix) + name + ".jsonl"),
                   to_line(FormatLine{}));
  Pool pool;
  for (const KeyFilter& part : parts_of(sealed)) {
    pool.keys.clear();
    pool.add(read_files(sealed, part));
    for (const auto& [key, lines] : pool.keys) {
      const int64_t kept = write_key(lines, output);
      compaction.kept += kept;
      compaction.dropped += std::ssize(lines.records) - kept;
    }
  }
  for (const std::string& line : pool.unknown) output.add_line(line);

  compaction.unreadable = std::ssize(pool.unreadable);
  if (!pool.unreadable.empty()) {
    compaction.unreadable_file = folder / ("unreadable-" + name + ".txt");
    WholeFile rejects(compaction.unreadable_file, "");
    for (const auto& [fault, text] : pool.unreadable) rejects.add_line(text);
    rejects.commit();
  }
  output.commit();

  std::error_code ignored;
  for (const fs::path& file : sealed) fs::remove(file, ignored);
  compaction.files = std::ssize(sealed);
  return compaction;
}

}  // namespace hone
