#pragma once
// Lines from many files, gathered to be checked or written again.
#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "files.h"
#include "hone/database/database.h"

namespace hone {

/// A line as it was written, so that what a later Hone added to it survives.
struct Original {
  std::string text;
  std::filesystem::path file;
  int64_t number = 0;
};

/// The distinct lines of some files, by kind and key.
struct Pool {
  struct OfKey {
    std::map<WorkloadEntry, Original> workloads;
    std::map<Record, Original> records;
  };
  std::map<std::string, OfKey> keys;
  /// Races of models, and kinds that a later Hone added. They are all kept.
  std::set<std::string> unknown;
  std::map<LineFault, std::string> unreadable;

  void add(FolderContents contents);
};

}  // namespace hone
