#pragma once
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <limits>
#include <optional>

#include "hone/core/clock.h"
#include "hone/search/tuner.h"

namespace hone {

/// What is left of a run's time and trials. The clock stands still until `start`.
class Budget {
 public:
  explicit Budget(const TuningSetup& options) : options_(options) {}

  void start() { start_ = Clock::now(); }
  /// Holds time back for the finals, up to a tenth of the whole.
  void reserve(double seconds) { reserved_ = std::min(seconds, total_seconds() / 10); }

  [[nodiscard]] double elapsed() const {
    return start_ ? std::chrono::duration<double>(Clock::now() - *start_).count() : 0;
  }
  /// Ends the run as the stop flag does.
  void abandon() { abandoned_ = true; }
  [[nodiscard]] bool interrupted() const {
    return abandoned_ || (options_.stop != nullptr && *options_.stop);
  }
  /// Whether there is time for something that takes `seconds`.
  [[nodiscard]] bool allows(double seconds = 0) const {
    return !interrupted() && elapsed() + seconds + reserved_ < total_seconds();
  }
  [[nodiscard]] int64_t trials_left(int64_t done) const {
    return options_.trials.value_or(std::numeric_limits<int64_t>::max()) - done;
  }

 private:
  [[nodiscard]] double total_seconds() const {
    return options_.time ? options_.time->count() : HUGE_VAL;
  }

  const TuningSetup& options_;
  std::optional<Clock::time_point> start_;
  std::atomic<double> reserved_ = 0;
  std::atomic<bool> abandoned_ = false;
};

}  // namespace hone
