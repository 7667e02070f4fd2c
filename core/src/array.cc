#include "hone/array.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/core/fail.h"
#include "hone/core/scalar.h"

namespace hone {
namespace {

int64_t byte_offset(const Array& array, int64_t element) {
  ensure(0 <= element && element < array.size(), "element {} of an array of {}", element,
         array.size());
  return element * size_of(array.type);
}

}  // namespace

int64_t byte_size(DType type, std::span<const int64_t> shape) {
  int64_t bytes = std::ranges::count(shape, 0) > 0 ? 0 : size_of(type);
  for (const int64_t extent : shape) {
    if (extent < 0) fail("a tensor cannot have an extent of {}", extent);
    if (__builtin_mul_overflow(bytes, extent, &bytes)) {
      fail("a tensor of shape [{}] is too large", fmt::to_string(fmt::join(shape, ", ")));
    }
  }
  return bytes;
}

Array Array::zeros(DType type, std::vector<int64_t> shape) {
  const int64_t bytes = byte_size(type, shape);
  return {type, std::move(shape), std::vector<std::byte>(static_cast<size_t>(bytes))};
}

Scalar Array::get(int64_t element) const {
  return read_scalar(bytes.data() + byte_offset(*this, element), type);
}

void Array::set(int64_t element, Scalar value) {
  write_scalar(bytes.data() + byte_offset(*this, element), type, value);
}

}  // namespace hone
