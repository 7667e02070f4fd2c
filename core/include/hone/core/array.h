#pragma once
#include <cstddef>
#include <cstdint>
#include <vector>

#include "hone/core/scalar.h"

namespace hone {

/// A dense, row-major tensor in host memory.
struct Array {
  DType type = DType::F32;
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;

  static Array zeros(DType type, std::vector<int64_t> shape);

  [[nodiscard]] int64_t size() const { return std::ssize(bytes) / size_of(type); }
  [[nodiscard]] Scalar get(int64_t element) const;
  void set(int64_t element, Scalar value);

  bool operator==(const Array&) const = default;
};

}  // namespace hone
