#pragma once
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace hone {

inline std::vector<double> ranks_of(const std::vector<double>& values) {
  std::vector<double> ranks;
  for (const double value : values) {
    const auto below = std::ranges::count_if(values, [&](double other) { return other < value; });
    ranks.push_back(static_cast<double>(below) +
                    static_cast<double>(std::ranges::count(values, value) - 1) / 2);
  }
  return ranks;
}

/// Spearman's, or 0 if either has only one value.
inline double rank_correlation(const std::vector<double>& a, const std::vector<double>& b) {
  const auto covariance = [](const std::vector<double>& x, const std::vector<double>& y) {
    const auto count = static_cast<double>(x.size());
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0) / count -
           std::pow((count - 1) / 2, 2);
  };
  const std::vector<double> x = ranks_of(a);
  const std::vector<double> y = ranks_of(b);
  const double scale = std::sqrt(covariance(x, x) * covariance(y, y));
  return scale > 0 ? covariance(x, y) / scale : 0;
}

}  // namespace hone
