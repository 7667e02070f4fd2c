#include "hone/database/similarity.h"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace hone {
namespace {

/// A workload's text with its numbers taken out, so that other sizes give the same `words`.
struct Outline {
  std::string words;
  std::vector<double> numbers;

  explicit Outline(const std::string& text) {
    bool in_number = false;
    for (const char letter : text) {
      const bool is_digit = std::isdigit(static_cast<unsigned char>(letter)) != 0;
      if (is_digit && !in_number) numbers.push_back(0);
      if (is_digit) numbers.back() = 10 * numbers.back() + (letter - '0');
      if (!is_digit || !in_number) words += is_digit ? '0' : letter;
      in_number = is_digit;
    }
  }

  /// How far apart the numbers are, on a log scale. `other` must have the same words.
  [[nodiscard]] double distance(const Outline& other) const {
    double sum = 0;
    for (size_t i = 0; i < numbers.size(); ++i) {
      sum += std::abs(std::log1p(numbers[i]) - std::log1p(other.numbers[i]));
    }
    return sum;
  }
};

}  // namespace

std::vector<std::string> similar_keys(const std::string& text,
                                      const std::map<std::string, WorkloadEntry>& workloads) {
  constexpr size_t most = 3;
  const Outline own(text);
  std::multimap<double, std::string> by_distance;
  for (const auto& [key, workload] : workloads) {
    const Outline other(workload.text);
    if (workload.text != text && other.words == own.words)
      by_distance.emplace(own.distance(other), key);
  }
  std::vector<std::string> keys;
  for (const auto& [distance, key] : by_distance) {
    if (keys.size() < most) keys.push_back(key);
  }
  return keys;
}

}  // namespace hone
