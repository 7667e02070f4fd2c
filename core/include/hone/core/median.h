#pragma once
#include <algorithm>
#include <vector>

namespace hone {

/// The middle value, or the mean of the middle two. There must be at least one.
inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values.at((values.size() - 1) / 2) + values.at(values.size() / 2)) / 2;
}

}  // namespace hone
