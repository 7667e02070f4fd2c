#include "hone/cli/flag_values.h"

#include <optional>

#include "hone/core/fail.h"
#include "hone/core/parse_number.h"

namespace hone {
namespace {

std::optional<Interval> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  const auto least = parse_number<int64_t>(text.substr(0, dots));
  const auto most =
      dots == std::string_view::npos ? least : parse_number<int64_t>(text.substr(dots + 2));
  if (!least || !most || *least > *most || *most > INT32_MAX) return std::nullopt;
  if (*least < (*least == *most ? 0 : 1)) return std::nullopt;
  return Interval{*least, *most};
}

}  // namespace

std::chrono::duration<double> parse_duration(std::string_view text) {
  static const std::map<std::string_view, double> units = {
      {"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}};
  // Beyond this, a deadline overflows the clock.
  constexpr double longest_seconds = 1e9;

  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto count = parse_number<double>(text.substr(0, digits));
  const auto unit = units.find(text.substr(digits));
  if (!count || unit == units.end() || *count * unit->second > longest_seconds) {
    fail<UsageError>("'{}' is not a duration; write it like 90, 90s, 5m or 1.5h", text);
  }
  return std::chrono::duration<double>(*count * unit->second);
}

std::map<std::string, Interval> parse_dims(const std::vector<std::string>& flags) {
  std::map<std::string, Interval> dims;
  for (const std::string& flag : flags) {
    const size_t equals = flag.rfind('=');
    const bool named = equals != std::string::npos && equals > 0;
    const auto range = named ? parse_range(flag.substr(equals + 1)) : std::nullopt;
    if (!range) {
      fail<UsageError>(
          "--dim {}: expected NAME=8 or NAME=1..512, with sizes up to {}; a range starts at 1 or "
          "more",
          flag, INT32_MAX);
    }
    if (!dims.emplace(flag.substr(0, equals), *range).second) {
      fail<UsageError>("--dim names '{}' twice", flag.substr(0, equals));
    }
  }
  return dims;
}

}  // namespace hone
