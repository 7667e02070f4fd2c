#include "device_tensor.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "arrays.h"
#include "hone/core/fail.h"
#include "hone/core/scalar.h"
#include "hone/runtime/dlpack.h"

namespace nb = nanobind;

namespace hone {
namespace {

/// A consumer renames the capsule, and then owns the tensor.
void delete_unless_consumed(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, "dltensor") == 0) return;
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
  managed->deleter(managed);
}

/// DLPack's numbers for CUDA's default streams are CUDA's own. With -1, nothing is to wait.
nb::object export_tensor(const DeviceTensor& self, std::optional<intptr_t> stream,
                         const nb::kwargs& wishes) {
  constexpr intptr_t default_stream = 1;
  const auto wish = [&](const char* name) { return wishes.attr("get")(name); };
  if (nb::bool_(wish("copy")) ||
      !(wish("dl_device").is_none() ||
        wish("dl_device").equal(nb::make_tuple(int{kDLCUDA}, self.device.index)))) {
    throw nb::buffer_error("a DeviceTensor can be shared, but not copied");
  }
  struct Loan {
    std::shared_ptr<std::byte> memory;
    std::shared_ptr<void> turn;
  };
  const auto loan = std::make_shared<Loan>(self.tensor.memory);
  if (stream != -1)
    loan->turn = self.lend(reinterpret_cast<void*>(stream.value_or(default_stream)));
  OwnedTensor lent = self.tensor;
  lent.memory = {loan, loan->memory.get()};
  return nb::steal(PyCapsule_New(to_dlpack(lent, self.device), "dltensor", delete_unless_consumed));
}

/// For the copies that no model makes. The GIL guards them, and they last as long as the process.
Device& queue_on(const DeviceChoice& device) {
  static auto& queues = *new std::map<int, std::unique_ptr<Device>>;
  std::unique_ptr<Device>& queue = queues[device.index];
  if (!queue) queue = Device::open(device);
  return *queue;
}

OwnedTensor dense_tensor(DType type, const std::vector<int64_t>& shape,
                         std::shared_ptr<std::byte> memory, bool on_device) {
  return {type, shape, std::move(memory), strides_of(shape), false, on_device};
}

/// With an `address`, it is a view of the caller's memory.
void make_tensor(DeviceTensor* self, std::string_view element, const std::vector<int64_t>& shape,
                 int index, uintptr_t address) {
  const std::optional<DType> type = parse_dtype(element);
  if (!type || bits_of(*type) < 8) fail("a value on a device cannot have the type {}", element);
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
    fail("an extent cannot be negative");
  const DeviceChoice device{DeviceKind::Cuda, index};
  std::shared_ptr<std::byte> memory(std::shared_ptr<std::byte>(),
                                    reinterpret_cast<std::byte*>(address));
  if (address == 0) memory = queue_on(device).allocate_for_caller(byte_size(*type, shape));
  queue_on(device).finish();
  new (self)
      DeviceTensor{dense_tensor(*type, shape, memory, true), device, [](void*) { return nullptr; }};
}

/// What takes it to dense memory. A cache has gaps at one dimension.
Rows rows_of(const OwnedTensor& tensor) {
  int64_t row = 1;
  for (size_t dim = tensor.shape.size(); dim-- > 0; row *= tensor.shape[dim]) {
    if (row == 0 || tensor.strides[dim] == row) continue;
    const int64_t bytes = size_of(tensor.type, row);
    return {bytes, byte_size(tensor.type, tensor.shape) / bytes, bytes,
            size_of(tensor.type, tensor.strides[dim])};
  }
  return {size_of(tensor.type, row)};
}

/// Copies all of `from` once it is ready, and waits for that.
void read_into(std::byte* to, Direction direction, const DeviceTensor& from) {
  Device& queue = queue_on(from.device);
  queue.with_stream(from.lend);
  queue.transfer(direction, to, from.tensor.memory.get(), rows_of(from.tensor));
  queue.finish();
}

std::byte* writable_memory(const DeviceTensor& self) {
  if (self.tensor.is_cache) fail("a cache cannot be written");
  return self.tensor.memory.get();
}

nb::object download(const DeviceTensor& self) {
  const OwnedTensor& tensor = self.tensor;
  const auto bytes = std::make_shared<std::vector<std::byte>>(byte_size(tensor.type, tensor.shape));
  read_into(bytes->data(), Direction::ToHost, self);
  return to_array(dense_tensor(tensor.type, tensor.shape, {bytes, bytes->data()}, false));
}

void upload(const DeviceTensor& self, uintptr_t from) {
  Device& queue = queue_on(self.device);
  queue.with_stream(self.lend);
  queue.transfer(Direction::ToDevice, writable_memory(self),
                 reinterpret_cast<const std::byte*>(from), rows_of(self.tensor));
  queue.finish();
}

}  // namespace

void define_device_tensor(nb::module_& module) {
  nb::class_<DeviceTensor>(module, "DeviceTensor",
                           "An output on a CUDA device, for `torch.from_dlpack` and the like.")
      // Up to `shape`, they serve OrtValue, which has checked the types and shapes.
      .def("__init__", &make_tensor, nb::arg(), nb::arg(), nb::arg(), nb::arg() = 0)
      .def("upload", &upload)
      .def("download", &download)
      .def("copy_from",
           [](const DeviceTensor& self, const DeviceTensor& from) {
             read_into(writable_memory(self), Direction::Within, from);
           })
      .def_prop_ro("element", [](const DeviceTensor& self) { return to_string(self.tensor.type); })
      .def_prop_ro("address",
                   [](const DeviceTensor& self) {
                     return reinterpret_cast<uintptr_t>(self.tensor.memory.get());
                   })
      .def_prop_ro("is_cache", [](const DeviceTensor& self) { return self.tensor.is_cache; })
      .def_prop_ro("shape",
                   [](const DeviceTensor& self) { return nb::tuple(nb::cast(self.tensor.shape)); })
      .def("__dlpack__", &export_tensor, nb::arg("stream") = nb::none(), nb::arg("wishes"))
      .def("__dlpack_device__",
           [](const DeviceTensor& self) { return std::pair(int{kDLCUDA}, self.device.index); });
}

}  // namespace hone
