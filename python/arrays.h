#pragma once
// NumPy arrays as the runtime's tensors, through NumPy's own API: a decoder passes a hundred in
// each step. NumPy has no bfloat16 or 4-bit type, so such arrays hold the bits, of a 4-bit element
// in a byte of its own.
#include <nanobind/nanobind.h>

#include "hone/runtime/model.h"

namespace hone {

/// Must come before the rest.
void import_numpy();

/// An array of its port's type, or if the runtime could not read that where it lies, a dense copy.
/// A tensor on the model's `device` comes as a capsule of DLPack.
class InputArray {
 public:
  InputArray(nanobind::handle array, const Manifest::Port& port, const DeviceChoice& device);
  /// It lasts as long as this.
  [[nodiscard]] const TensorView& view() const { return view_; }

 private:
  nanobind::object array_;
  /// Another thread may reshape the array while the model runs.
  std::vector<int64_t> shape_;
  std::vector<std::byte> packed_;
  TensorView view_;
};

/// A cache becomes read-only.
nanobind::object to_array(OwnedTensor tensor);

}  // namespace hone
