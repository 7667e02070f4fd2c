#include "values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "fenced.h"
#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/random.h"

namespace hone {
namespace {

/// A fixed count, which is what lets compilers vectorise a loop at -O2.
constexpr int64_t block_elements = 256;

/// For integers 0xff would be -1, which is a common result.
std::byte poison_byte(DType type) { return is_float(type) ? nan_byte : std::byte{0xa5}; }

/// The bytes that hold an element, and for 4 bits its neighbour too.
std::span<const std::byte> bytes_at(const std::byte* data, DType type, int64_t element) {
  return {data + element * bits_of(type) / 8, static_cast<size_t>(size_of(type))};
}

/// With the unused half of a last byte, which kernels set to zero.
int64_t elements_in(std::span<const std::byte> bytes, DType type) {
  return 8 * std::ssize(bytes) / bits_of(type);
}

bool is_poison(const std::byte* data, DType type, int64_t element) {
  return std::ranges::count(bytes_at(data, type, element), poison_byte(type)) == size_of(type);
}

/// Doubles stop short of the greatest 64-bit integers.
std::pair<double, double> integer_limits(DType type) {
  if (type == DType::Bool) return {0, 1};
  const int bits = bits_of(type);
  const double count = std::ldexp(1, std::min(is_unsigned(type) ? bits : bits - 1, 53));
  return {is_unsigned(type) ? 0 : -count, count - 1};
}

template <class Draw>
void fill_with(std::span<std::byte> bytes, const OperandSpec& spec, Draw draw) {
  if (spec.type == DType::F32) {
    std::generate_n(reinterpret_cast<float*>(bytes.data()), spec.elements,
                    [&] { return static_cast<float>(draw()); });
    return;
  }
  for (int64_t element = 0; element < spec.elements; ++element) {
    write_element(bytes.data(), spec.type, element, draw());
  }
}

double element_at(const std::byte* data, DType type, int64_t element) {
  if (type != DType::F32) return to_double(read_element(data, type, element));
  float value = 0;
  std::memcpy(&value, data + element * sizeof value, sizeof value);
  return value;
}

double rms_of_finite(std::span<const std::byte> bytes, DType type) {
  const int64_t elements = elements_in(bytes, type);
  double squares = 0;
  double count = 0;
  for (int64_t element = 0; element < elements; ++element) {
    const double value = element_at(bytes.data(), type, element);
    if (!std::isfinite(value)) continue;
    squares += value * value;
    count += 1;
  }
  return count > 0 && std::isfinite(squares) ? std::sqrt(squares / count) : 0;
}

/// False if either is infinite or NaN.
template <class Float>
bool is_close(Float actual, Float expected, Float relative, Float absolute) {
  return std::abs(actual - expected) - relative * std::abs(expected) <= absolute;
}

bool float_block_matches(const float* actual, const float* expected, float relative,
                         float absolute) {
  uint32_t wrong = 0;
  for (int64_t i = 0; i < block_elements; ++i) {
    const bool same = std::bit_cast<uint32_t>(actual[i]) == std::bit_cast<uint32_t>(expected[i]);
    const bool close = is_close(actual[i], expected[i], relative, absolute);
    wrong |= static_cast<uint32_t>(!same) & static_cast<uint32_t>(!close);
  }
  return wrong == 0;
}

std::string element_text(const std::byte* data, DType type, int64_t element) {
  // One pair in 256 of 4-bit results looks like poison.
  if (!is_nibble(type) && is_poison(data, type, element)) return "unwritten";
  if (type == DType::F32)
    return fmt::format("{}", static_cast<float>(element_at(data, type, element)));
  return std::visit([](auto value) { return fmt::format("{}", value); },
                    read_element(data, type, element));
}

}  // namespace

void fill_operand(std::span<std::byte> bytes, const OperandSpec& spec, uint64_t seed) {
  if (bytes.empty()) return;
  Random random(seed);
  const auto draw_float = [&] { return spec.low + (spec.high - spec.low) * random.unit(); };
  if (!is_float(spec.type) || spec.filling == Filling::WholeNumbers) {
    const auto [least, greatest] = integer_limits(spec.type);
    const double low = std::max(std::ceil(spec.low), least);
    const double high = std::min(std::floor(spec.high), greatest);
    if (low > high) fail("[{}, {}] has no {}", spec.low, spec.high, spec.type);
    return fill_with(bytes, spec, [&] {
      return random.between(static_cast<int64_t>(low), static_cast<int64_t>(high));
    });
  }
  const auto sprinkle = [&](int64_t spacing, const auto& draw) {
    for (int64_t begin = 0; begin < spec.elements; begin += spacing) {
      const int64_t element = random.between(begin, std::min(begin + spacing, spec.elements) - 1);
      write_element(bytes.data(), spec.type, element, draw());
    }
  };
  if (spec.filling == Filling::Zeros) {
    // Far enough apart to leave whole windows of a convolution empty.
    constexpr int64_t spacing = 4096;
    std::ranges::fill(bytes, std::byte{0});
    return sprinkle(spacing, draw_float);
  }
  fill_with(bytes, spec, draw_float);
  constexpr int64_t spacing = int64_t{1} << 18;
  const double outlier = spec.type == DType::F16 ? 1e3 : 1e7;
  if (spec.filling == Filling::Outlier) sprinkle(spacing, [&] { return outlier * spec.high; });
  if (spec.filling == Filling::NaN) sprinkle(spacing, [] { return std::nan(""); });
}

void poison(std::span<std::byte> bytes, DType type) {
  std::fill(bytes.data(), bytes.data() + bytes.size(), poison_byte(type));
}

std::optional<std::string> first_difference(std::span<const Spot> spots,
                                            std::span<const std::byte> actual, DType type,
                                            bool is_partial) {
  // Devices and libraries differ in what they round to zero.
  constexpr double negligible = 1e-30;
  bool any_written = !is_partial || spots.empty();
  for (const auto& [offset, value, margin] : spots) {
    const auto element = static_cast<int64_t>(offset);
    if (element < 0 || element >= elements_in(actual, type))
      fail("a spot check names element {}, which is outside its result", offset);
    const std::byte* got = actual.data();
    // Poison is a NaN, and a NaN that a kernel computes may have the same bits.
    if (is_partial && !std::isnan(value) && is_poison(got, type, element)) continue;
    any_written = true;
    const double given = type == DType::U64
                             ? static_cast<double>(reinterpret_cast<const uint64_t*>(got)[element])
                             : element_at(got, type, element);
    // A margin that is NaN or infinite sets no limit.
    const bool is_right = std::isnan(value) ? std::isnan(given)
                                            : given == value || !std::isfinite(margin) ||
                                                  std::abs(given - value) <= margin + negligible;
    if (!is_right) {
      return fmt::format("element {} is {}, but should be {:.9g} within {:.2g}", element,
                         element_text(got, type, element), value, margin);
    }
  }
  if (any_written) return std::nullopt;
  return "none of the elements that were looked at is written";
}

ExpectedResult::ExpectedResult(std::span<const std::byte> bytes, DType type, Tolerance tolerance)
    : bytes_(bytes.begin(), bytes.end()),
      type_(type),
      tolerance_(tolerance),
      rms_(is_float(type) ? rms_of_finite(bytes, type) : 0) {}

std::optional<std::string> ExpectedResult::first_difference(const std::byte* actual) const {
  const int64_t elements = elements_in(bytes_, type_);
  double flips_left = std::ceil(tolerance_.flip_share * static_cast<double>(elements));
  for (int64_t begin = 0; begin < elements; begin += block_elements) {
    const int64_t end = std::min(begin + block_elements, elements);
    if (block_surely_matches(actual, begin, end)) continue;
    for (int64_t element = begin; element < end; ++element) {
      auto difference = difference_at(actual, element);
      if (difference && (--flips_left < 0 || !is_flip(actual, element))) return difference;
    }
  }
  return std::nullopt;
}

bool ExpectedResult::is_flip(const std::byte* actual, int64_t element) const {
  const double step = is_float(type_) ? rms_ : 1;
  const double given = element_at(actual, type_, element);
  const double expected = element_at(bytes_.data(), type_, element);
  return std::abs(given - expected) <= step || (std::abs(given) == 1 && given == -expected);
}

bool ExpectedResult::block_surely_matches(const std::byte* actual, int64_t begin,
                                          int64_t end) const {
  if (type_ == DType::F32 && end - begin == block_elements) {
    return float_block_matches(reinterpret_cast<const float*>(actual) + begin,
                               reinterpret_cast<const float*>(bytes_.data()) + begin,
                               static_cast<float>(tolerance_.relative),
                               static_cast<float>(tolerance_.rms_share * rms_));
  }
  const int64_t first = size_of(type_, begin);
  return std::memcmp(actual + first, &bytes_[first], size_of(type_, end - begin)) == 0;
}

std::optional<std::string> ExpectedResult::difference_at(const std::byte* actual,
                                                         int64_t element) const {
  const std::byte* wanted = bytes_.data();
  const bool is_same =
      is_nibble(type_)
          ? read_element(actual, type_, element) == read_element(wanted, type_, element)
          : std::ranges::equal(bytes_at(actual, type_, element), bytes_at(wanted, type_, element));
  if (is_same) return std::nullopt;
  if (is_float(type_) && !is_poison(actual, type_, element) && !is_poison(wanted, type_, element)) {
    const double a = element_at(actual, type_, element);
    const double b = element_at(wanted, type_, element);
    if (is_close(a, b, tolerance_.relative, tolerance_.rms_share * rms_) ||
        (std::isnan(a) && std::isnan(b))) {
      return std::nullopt;
    }
  }
  return fmt::format("element {} is {}, but should be {}", element,
                     element_text(actual, type_, element), element_text(wanted, type_, element));
}

}  // namespace hone
