#include "hone/driver/closeness.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

/// Masks and infinities must not widen a tolerance.
bool is_ordinary(double value) { return std::abs(value) < 1e30; }

double sum_of_squares(const Array& array) {
  double sum = 0;
  for (int64_t i = 0; i < array.size(); ++i) {
    const double value = to_double(array.get(i));
    if (is_ordinary(value)) sum += value * value;
  }
  return sum;
}

bool is_close(double actual, double expected, DType precision, double rms) {
  if (!std::isfinite(expected)) return std::isnan(actual) && std::isnan(expected);
  const auto [relative, share] = precision == DType::BF16 ? std::pair(4e-2, 8e-2)
                                 : precision == DType::F16 || precision == DType::TF32
                                     ? std::pair(1e-2, 2e-2)
                                     : std::pair(1e-3, 1e-4);
  return std::abs(actual - expected) <= relative * std::abs(expected) + share * rms;
}

}  // namespace

std::vector<int64_t> differing_elements(const Array& actual, const Array& expected,
                                        DType precision) {
  const double rms = std::sqrt(sum_of_squares(expected) /
                               static_cast<double>(std::max<int64_t>(expected.size(), 1)));
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const Scalar a = actual.get(i);
    const Scalar b = expected.get(i);
    if (a == b) continue;
    if (!is_float(expected.type) || !is_close(to_double(a), to_double(b), precision, rms)) {
      positions.push_back(i);
    }
  }
  return positions;
}

double relative_error(const Array& actual, const Array& expected) {
  double sum = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double value = to_double(expected.get(i));
    if (is_ordinary(value)) sum += std::pow(to_double(actual.get(i)) - value, 2);
  }
  return sum == 0 ? 0 : std::sqrt(sum / sum_of_squares(expected));
}

}  // namespace hone
