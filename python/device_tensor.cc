#include "device_tensor.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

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

}  // namespace

void define_device_tensor(nb::module_& module) {
  nb::class_<DeviceTensor>(module, "DeviceTensor",
                           "An output on a CUDA device, for `torch.from_dlpack` and the like.")
      .def_prop_ro("shape",
                   [](const DeviceTensor& self) { return nb::tuple(nb::cast(self.tensor.shape)); })
      .def("__dlpack__", &export_tensor, nb::arg("stream") = nb::none(), nb::arg("wishes"))
      .def("__dlpack_device__",
           [](const DeviceTensor& self) { return std::pair(int{kDLCUDA}, self.device.index); });
}

}  // namespace hone
