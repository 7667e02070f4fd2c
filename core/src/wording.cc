#include "hone/core/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace hone {
namespace {

/// The fewest insertions, deletions, changes and swaps of neighbours from one word to the other.
/// Case does not count, nor does the difference between '-' and '_'.
size_t slips_between(std::string_view a, std::string_view b) {
  const auto plain = [](unsigned char letter) {
    return letter == '_' ? '-' : std::tolower(letter);
  };
  const auto same = [&](size_t i, size_t j) { return plain(a[i - 1]) == plain(b[j - 1]); };
  std::vector<std::vector<size_t>> slips(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& here = slips[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      here = std::min(
          {slips[i - 1][j] + 1, slips[i][j - 1] + 1, slips[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        here = std::min(here, slips[i - 2][j - 2] + 1);
    }
  }
  return slips.back().back();
}

}  // namespace

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_seconds(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} s", seconds);
}

std::string did_you_mean(std::string_view given, const std::vector<std::string>& known) {
  constexpr size_t longest_typed = 200;
  if (given.size() > longest_typed) return "";
  const size_t most_slips = std::min<size_t>(given.size() / 3, 3);
  const std::string* nearest = nullptr;
  size_t fewest = most_slips + 2;
  for (const std::string& word : known) {
    if (word.size() > longest_typed) continue;
    size_t slips = slips_between(given, word);
    // The start of a word is a last resort.
    if (slips > most_slips)
      slips = given.size() > 2 && word.starts_with(given) ? most_slips + 1 : fewest;
    if (slips >= fewest || word == given) continue;
    fewest = slips;
    nearest = &word;
  }
  return nearest == nullptr ? "" : fmt::format(" (did you mean '{}'?)", *nearest);
}

}  // namespace hone
