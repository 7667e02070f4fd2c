#include "hone/ir/sizes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "hone/random.h"

namespace hone {
namespace {

int64_t draw(const Interval& range, Random& random) {
  const auto low = static_cast<double>(range.min);
  const auto any = static_cast<uint64_t>(
      std::llround(low * std::pow(static_cast<double>(range.max) / low, random.unit())));
  const uint64_t power = std::bit_floor(any);
  switch (random.between(0, 4)) {
    case 0: return range.min;
    case 1: return range.max;
    case 2: return std::max(range.min, static_cast<int64_t>(power));
    default: return static_cast<int64_t>(any);
  }
}

}  // namespace

std::vector<Sizes> scattered_sizes(const std::vector<Interval>& ranges,
                                   const std::function<bool(const Sizes&)>& allowed) {
  constexpr int attempts = 4096;
  Random random(0);
  std::set<Sizes> points;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Sizes point;
    for (const Interval& range : ranges) point.push_back(draw(range, random));
    points.insert(std::move(point));
  }
  std::erase_if(points, std::not_fn(allowed));
  return {points.begin(), points.end()};
}

Sizes nearest_sizes(const Sizes& wanted, const std::vector<Sizes>& choices) {
  const auto distance = [&](const Sizes& choice) {
    double sum = 0;
    for (size_t i = 0; i < wanted.size(); ++i) {
      sum += std::pow(std::log1p(choice[i]) - std::log1p(wanted[i]), 2);
    }
    return sum;
  };
  return choices.empty() ? wanted : std::ranges::min(choices, {}, distance);
}

}  // namespace hone
