#pragma once
#include <filesystem>
#include <string>
#include <vector>

#include "hone/driver/tune.h"
#include "json_report.h"

namespace hone {

/// The two files in which a nightly run leaves its summary. Every failure throws `Error`.
class SummaryFiles {
 public:
  /// Makes their folder.
  SummaryFiles(const NightlyFlags& flags, const std::filesystem::path& database, Shard shard);

  [[nodiscard]] std::string json() const { return stem_ + ".json"; }
  [[nodiscard]] std::string markdown() const { return stem_ + ".md"; }

  /// They may replace only earlier summaries that are not among `inputs`.
  void check_replaceable(const std::vector<std::filesystem::path>& inputs) const;
  /// The last run's summary, or null.
  [[nodiscard]] Json read_earlier() const;
  void write(const Report& summary) const;

 private:
  std::string stem_;
};

}  // namespace hone
