#pragma once
#include <cmath>
#include <deque>
#include <numeric>

namespace hone {

/// How far off one long race may be, judged by the latest races of a baseline against itself. All
/// figures are logarithms of ratios.
class Noise {
 public:
  void add(double ratio) {
    constexpr size_t most_races = 16;
    errors_.push_back(std::log(ratio));
    if (errors_.size() > most_races) errors_.pop_front();
  }

  [[nodiscard]] size_t races() const { return errors_.size(); }
  [[nodiscard]] double deviation() const {
    return std::sqrt(std::inner_product(errors_.begin(), errors_.end(), errors_.begin(), 0.0) /
                     known());
  }
  [[nodiscard]] bool is_high() const { return deviation() > 0.03; }
  /// Luck gives this lead, as the mean of `count` races, about once in a thousand times. It is more
  /// deviations while those are known from few races.
  [[nodiscard]] double lucky_lead(int count) const {
    return (3.2 + 12 / known()) * deviation() / std::sqrt(count);
  }

 private:
  [[nodiscard]] double known() const { return std::max(1.0, static_cast<double>(races())); }

  std::deque<double> errors_;
};

}  // namespace hone
