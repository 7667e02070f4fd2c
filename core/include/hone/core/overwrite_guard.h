#pragma once
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace hone {

/// Decides which files a command may replace. Each check throws `Error` for one that must stay.
class OverwriteGuard {
 public:
  /// `inputs` are the files that the command reads. `way_out` tells how to write somewhere else.
  OverwriteGuard(std::vector<std::filesystem::path> inputs, std::string way_out)
      : inputs_(std::move(inputs)), way_out_(std::move(way_out)) {}

  /// An output that the user named may replace any ordinary file but an input, by whatever path or
  /// link.
  void check_named(const std::filesystem::path& output) const;
  /// One whose name Hone chose may, besides, replace only a file that `is_by_hone`.
  void check_implied(const std::filesystem::path& output,
                     const std::function<bool(const std::filesystem::path&)>& is_by_hone) const;

 private:
  std::vector<std::filesystem::path> inputs_;
  std::string way_out_;
};

}  // namespace hone
