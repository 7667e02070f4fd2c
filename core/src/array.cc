#include "hone/array.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/core/scalar.h"

namespace hone {
namespace {

void check_element(const Array& array, int64_t element) {
  ensure(0 <= element && element < array.size(), "element {} of an array of {}", element,
         array.size());
}

}  // namespace

std::vector<int64_t> strides_of(std::span<const int64_t> shape) {
  std::vector<int64_t> strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies{});
  return strides;
}

int64_t byte_size(DType type, std::span<const int64_t> shape) {
  int64_t bytes = std::ranges::count(shape, 0) > 0 ? 0 : size_of(type);
  for (const int64_t extent : shape) {
    if (extent < 0) fail("a tensor cannot have an extent of {}", extent);
    if (__builtin_mul_overflow(bytes, extent, &bytes)) {
      fail("a tensor of shape [{}] is too large", fmt::to_string(fmt::join(shape, ", ")));
    }
  }
  return is_nibble(type) ? bytes / 2 + bytes % 2 : bytes;
}

Array Array::zeros(DType type, std::vector<int64_t> shape) {
  const int64_t bytes = byte_size(type, shape);
  return {type, std::move(shape), std::vector<std::byte>(static_cast<size_t>(bytes))};
}

int64_t Array::size() const {
  if (!is_nibble(type)) return std::ssize(bytes) / size_of(type);
  // Only the shape tells whether the last byte holds one element or two.
  return std::min(2 * std::ssize(bytes),
                  std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies{}));
}

Scalar Array::get(int64_t element) const {
  check_element(*this, element);
  return read_element(bytes.data(), type, element);
}

void Array::set(int64_t element, Scalar value) {
  check_element(*this, element);
  write_element(bytes.data(), type, element, value);
}

}  // namespace hone
