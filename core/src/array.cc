#include "hone/array.h"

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

Array Array::zeros(DType type, std::vector<int64_t> shape) {
  int64_t bytes = size_of(type);
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) {
      fail("a tensor cannot have an extent of {}", extent);
    }
  }
  return {type, std::move(shape), std::vector<std::byte>(static_cast<size_t>(bytes))};
}

Scalar Array::get(int64_t element) const {
  return read_scalar(bytes.data() + byte_offset(*this, element), type);
}

void Array::set(int64_t element, Scalar value) {
  write_scalar(bytes.data() + byte_offset(*this, element), type, value);
}

}  // namespace hone
