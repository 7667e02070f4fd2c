#include "hone/cli/flag_values.h"

#include <optional>
#include <ranges>

#include "hone/core/fail.h"
#include "hone/core/parse_number.h"

namespace hone {
namespace {

std::optional<Interval> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  const auto least = parse_number<int64_t>(text.substr(0, dots));
  const auto most =
      dots == std::string_view::npos ? least : parse_number<int64_t>(text.substr(dots + 2));
  if (!least || !most || *least < 0 || *least > *most || *most > INT32_MAX) return std::nullopt;
  return Interval{*least, *most};
}

std::optional<std::vector<int64_t>> parse_list(std::string_view text) {
  std::vector<int64_t> sizes;
  for (const auto part : std::views::split(text, ',')) {
    const auto size = parse_number<int64_t>(std::string_view(part.begin(), part.end()));
    if (!size || *size < 0 || *size > INT32_MAX) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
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

DimFlags parse_dims_and_lists(const std::vector<std::string>& flags) {
  DimFlags dims;
  for (const std::string& flag : flags) {
    const size_t equals = flag.rfind('=');
    const std::string name = equals == std::string::npos ? "" : flag.substr(0, equals);
    const std::string value = flag.substr(equals + 1);
    if (dims.ranges.contains(name) || dims.lists.contains(name))
      fail<UsageError>("--dim names '{}' twice", name);
    const auto range = parse_range(value);
    const auto list = parse_list(value);
    if (name.empty() || value.empty() || (!range && !list)) {
      fail<UsageError>(
          "--dim {}: expected NAME=8, NAME=1..512 or NAME=1,128,512, with sizes from 0 to {}", flag,
          INT32_MAX);
    }
    if (range) {
      dims.ranges.emplace(name, *range);
    } else {
      dims.lists.emplace(name, *list);
    }
  }
  return dims;
}

std::map<std::string, Interval> parse_dims(const std::vector<std::string>& flags) {
  DimFlags dims = parse_dims_and_lists(flags);
  if (!dims.lists.empty())
    fail<UsageError>("--dim {} needs one size here, not a list", dims.lists.begin()->first);
  return std::move(dims.ranges);
}

}  // namespace hone
