#pragma once
// What buffers hold before a kernel runs, and whether they hold the right values after it.
#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "hone/runner/messages.h"

namespace hone {

/// Throws Error if the type has no value that `spec` allows.
void fill_operand(std::span<std::byte> bytes, const OperandSpec& spec, uint64_t seed);

/// Fills a result with a value that marks it as unwritten: for floats, a particular NaN.
void poison(std::span<std::byte> bytes, DType type);

/// Describes the first of `spots` that `actual` misses. A partial run may leave most unwritten.
std::optional<std::string> first_difference(std::span<const Spot> spots,
                                            std::span<const std::byte> actual, DType type,
                                            bool is_partial);

/// A result as the reference left it.
class ExpectedResult {
 public:
  ExpectedResult(std::span<const std::byte> bytes, DType type, Tolerance tolerance);

  /// Describes the first element of `actual` that is wrong.
  [[nodiscard]] std::optional<std::string> first_difference(const std::byte* actual) const;

 private:
  [[nodiscard]] bool block_surely_matches(const std::byte* actual, int64_t begin,
                                          int64_t end) const;
  [[nodiscard]] std::optional<std::string> difference_at(const std::byte* actual,
                                                         int64_t element) const;

  [[nodiscard]] bool is_flip(const std::byte* actual, int64_t element) const;

  std::vector<std::byte> bytes_;
  DType type_;
  Tolerance tolerance_;
  double rms_;
};

}  // namespace hone
