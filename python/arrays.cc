#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_25_API_VERSION
#define NPY_TARGET_VERSION NPY_1_25_API_VERSION
#include <numpy/arrayobject.h>

#include "hone/core/fail.h"
#include "hone/core/narrow_types.h"
#include "hone/core/scalar.h"
#include "hone/runtime/dlpack.h"

namespace nb = nanobind;

namespace hone {
namespace {

int numpy_type(DType type) {
  switch (type) {
    case DType::Bool: return NPY_BOOL;
    case DType::I4:
    case DType::U4:
    case DType::U8: return NPY_UINT8;
    case DType::BF16:
    case DType::U16: return NPY_UINT16;
    case DType::U32: return NPY_UINT32;
    case DType::U64: return NPY_UINT64;
    case DType::I8: return NPY_INT8;
    case DType::I16: return NPY_INT16;
    case DType::I32: return NPY_INT32;
    case DType::I64: return NPY_INT64;
    case DType::F16: return NPY_FLOAT16;
    case DType::F32: return NPY_FLOAT32;
    case DType::F64: return NPY_FLOAT64;
    default: fail<Bug>("no port has the type {}", type);
  }
}

nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

InputArray::InputArray(nb::handle array, const Manifest::Port& port, const DeviceChoice& device)
    : array_(nb::borrow(array)) {
  // A capsule that nobody has renamed still owns its tensor.
  if (PyCapsule_IsValid(array.ptr(), "dltensor") != 0) {
    const void* managed = PyCapsule_GetPointer(array.ptr(), "dltensor");
    view_ = view_of(static_cast<const DLManagedTensor*>(managed)->dl_tensor, "input", port, device);
    return;
  }
  PyArrayObject* given = as_array(array);
  ensure(PyArray_Check(array.ptr()) != 0 &&
             PyArray_EquivTypenums(PyArray_TYPE(given), numpy_type(port.type)) != 0,
         "an input is not an array of its port's type");
  const int rank = PyArray_NDIM(given);
  shape_.assign(PyArray_DIMS(given), PyArray_DIMS(given) + rank);
  std::array<int64_t, NPY_MAXDIMS> strides{};
  for (int axis = 0; axis < rank; ++axis)
    strides.at(axis) = PyArray_STRIDE(given, axis) / PyArray_ITEMSIZE(given);
  DLTensor tensor{PyArray_DATA(given),  {kDLCPU, 0},   rank,
                  to_dlpack(port.type), shape_.data(), strides.data()};
  if (!PyArray_ISALIGNED(given) || !is_readable_in_place(tensor)) {
    array_ = checked(PyArray_NewCopy(given, NPY_CORDER));
    tensor.data = PyArray_DATA(as_array(array_));
    tensor.strides = nullptr;
  }
  if (is_nibble(port.type)) {
    packed_ = pack_nibbles(
        {static_cast<const std::byte*>(tensor.data), static_cast<size_t>(PyArray_SIZE(given))});
    tensor.data = packed_.data();
  }
  view_ = view_of(tensor, "input", port);
}

nb::object to_array(OwnedTensor tensor) {
  if (is_nibble(tensor.type)) {
    const auto bytes = std::make_shared<std::vector<std::byte>>(byte_size(DType::U8, tensor.shape));
    unpack_nibbles(tensor.memory.get(), *bytes);
    tensor.memory = {bytes, bytes->data()};
  }
  for (int64_t& stride : tensor.strides) stride *= size_of(tensor.type);
  nb::object array =
      checked(PyArray_New(&PyArray_Type, static_cast<int>(tensor.shape.size()), tensor.shape.data(),
                          numpy_type(tensor.type), tensor.strides.data(), tensor.memory.get(), 0,
                          tensor.is_cache ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
  using Memory = decltype(tensor.memory);
  nb::capsule owner(new Memory(std::move(tensor.memory)),
                    [](void* memory) noexcept { delete static_cast<Memory*>(memory); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace hone
