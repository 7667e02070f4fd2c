#pragma once
#include <string>
#include <vector>

namespace hone {

/// Text in columns.
class Table {
 public:
  /// A heading that starts with '>' is that of a column aligned to the right.
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);
  /// The headings, then each row.
  [[nodiscard]] std::vector<std::string> lines() const;
  [[nodiscard]] std::string text() const;

 private:
  std::vector<bool> right_aligned_;
  std::vector<std::vector<std::string>> rows_;
};

/// "12.5%", or "-" if `whole` is 0.
std::string format_share(double part, double whole);

}  // namespace hone
