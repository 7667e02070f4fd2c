#include "hone/random.h"

#include <numeric>

namespace hone {

size_t Random::weighted(std::span<const double> weights) {
  if (weights.empty()) return below(0);
  double rest = unit() * std::accumulate(weights.begin(), weights.end(), 0.0);
  for (size_t i = 0; i + 1 < weights.size(); ++i) {
    rest -= weights[i];
    if (rest < 0) return i;
  }
  return weights.size() - 1;
}

}  // namespace hone
