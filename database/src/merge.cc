#include <algorithm>

#include "hone/database/upkeep.h"
#include "pool.h"
#include "whole_file.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

/// Writes what `own` lacks of one key, and returns how many records that is.
int64_t add_missing(const Pool::OfKey& theirs, const Pool::OfKey& own, WholeFile& output) {
  const int64_t missing = std::ranges::count_if(
      theirs.records, [&](const auto& entry) { return !own.records.contains(entry.first); });
  for (const auto& [workload, original] : theirs.workloads) {
    if (missing > 0 || !own.workloads.contains(workload)) output.add_line(original.text);
  }
  for (const auto& [record, original] : theirs.records) {
    if (!own.records.contains(record)) output.add_line(original.text);
  }
  return missing;
}

}  // namespace

Merge merge_databases(const std::vector<fs::path>& sources, const fs::path& destination) {
  Files files;
  for (const fs::path& source : sources) {
    std::ranges::copy(record_files(source), std::back_inserter(files));
  }
  make_writable_folder(destination);
  std::ranges::copy(record_files(destination), std::back_inserter(files));

  Merge merge;
  WholeFile output(destination / ("merged-" + unique_name() + ".jsonl"), to_line(FormatLine{}));
  Pool theirs;
  Pool own;
  for (const KeyFilter& part : parts_of(files)) {
    theirs.keys.clear();
    own.keys.clear();
    for (const fs::path& source : sources) theirs.add(read_folder(source, part));
    own.add(read_folder(destination, part));
    for (const auto& [key, lines] : theirs.keys) {
      const int64_t added = add_missing(lines, own.keys[key], output);
      merge.added += added;
      merge.present += std::ssize(lines.records) - added;
    }
  }
  for (const std::string& line : theirs.unknown) {
    if (!own.unknown.contains(line)) output.add_line(line);
  }
  output.commit();
  for (const auto& [fault, text] : theirs.unreadable) merge.skipped.push_back(fault);
  return merge;
}

}  // namespace hone
