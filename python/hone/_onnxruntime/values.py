"""Tensors that may lie on a device, and binding them to a session's inputs and outputs."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._errors import Error, UsageError, refuse_unknown
from .._model import hone_name_of, port_of
from .._runtime import DeviceTensor

# Hone's names for ONNX's element types, by their numbers.
ONNX_TYPES = {
    **{1: "f32", 2: "u8", 3: "i8", 4: "u16", 5: "i16", 6: "i32", 7: "i64", 9: "bool"},
    **{10: "f16", 11: "f64", 12: "u32", 13: "u64", 16: "bf16", 21: "u4", 22: "i4"},
}

ElementType = DTypeLike | int


def dtype_of(element: ElementType) -> np.dtype[Any]:
    if not isinstance(element, int):
        return np.dtype(element)
    if element not in ONNX_TYPES:
        raise UsageError(f"Hone has no tensors of ONNX's type {element}")
    return port_of("a value", ONNX_TYPES[element], []).dtype


def type_text(dtype: np.dtype[Any]) -> str:
    return "tensor({})".format(
        {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
    )


def is_cuda(device_type: str) -> bool:
    if device_type not in ("cpu", "cuda"):
        raise UsageError(f"the device must be 'cpu' or 'cuda', not {device_type!r}")
    return device_type == "cuda"


def array_at(address: int, dtype: np.dtype[Any], shape: Sequence[int]) -> NDArray[Any]:
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


class OrtValue:
    """A tensor on the CPU or on a CUDA device."""

    def __init__(self, tensor: NDArray[Any] | DeviceTensor) -> None:
        self._tensor = tensor

    @staticmethod
    def ortvalue_from_numpy(
        array: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        """On the CPU, it shares the array's memory."""
        if not is_cuda(device_type):
            return OrtValue(array)
        value = OrtValue.ortvalue_from_shape_and_type(array.shape, array.dtype, "cuda", device_id)
        value.update_inplace(array)
        return value

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> "OrtValue":
        dtype = dtype_of(element_type)
        if is_cuda(device_type):
            return OrtValue(DeviceTensor(hone_name_of(dtype), list(shape), device_id))
        return OrtValue(np.zeros(shape, dtype))

    def shape(self) -> list[int]:
        return list(self._tensor.shape)

    def data_type(self) -> str:
        return type_text(self._dtype())

    def element_type(self) -> int:
        name = hone_name_of(self._dtype())
        return next(number for number, own in ONNX_TYPES.items() if own == name)

    def device_name(self) -> str:
        return "cuda" if isinstance(self._tensor, DeviceTensor) else "cpu"

    def data_ptr(self) -> int:
        tensor = self._tensor
        return tensor.address if isinstance(tensor, DeviceTensor) else tensor.ctypes.data

    def is_tensor(self) -> bool:
        return True

    def has_value(self) -> bool:
        return True

    def numpy(self) -> NDArray[Any]:
        """From a device, it is a copy."""
        tensor = self._tensor
        return tensor.download().view(self._dtype()) if isinstance(tensor, DeviceTensor) else tensor

    def update_inplace(self, source: "NDArray[Any] | OrtValue") -> None:
        given = source if isinstance(source, OrtValue) else OrtValue(source)
        if (given.data_type(), given.shape()) != (self.data_type(), self.shape()):
            raise Error(
                f"a {given.data_type()} of shape {given.shape()} does not fit "
                f"a {self.data_type()} of shape {self.shape()}"
            )
        if not isinstance(self._tensor, DeviceTensor):
            np.copyto(self._tensor, given.numpy())
        elif isinstance(given._tensor, DeviceTensor):
            self._tensor.copy_from(given._tensor)
        else:
            dense = np.ascontiguousarray(given._tensor, self._dtype())
            self._tensor.upload(dense.ctypes.data)

    def __dlpack__(self, **wishes: Any) -> object:
        return self._tensor.__dlpack__(**wishes)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.__dlpack_device__()

    def _dtype(self) -> np.dtype[Any]:
        tensor = self._tensor
        if isinstance(tensor, DeviceTensor):
            return port_of("a value", tensor.element, []).dtype
        return tensor.dtype.newbyteorder("=")


def value_at(
    address: int, device_type: str, device_id: int, element: ElementType, shape: Sequence[int]
) -> OrtValue:
    dtype = dtype_of(element)
    if address == 0 and math.prod(shape) > 0:
        raise UsageError("a buffer's address cannot be 0")
    if is_cuda(device_type):
        return OrtValue(DeviceTensor(hone_name_of(dtype), list(shape), device_id, address))
    return OrtValue(array_at(address, dtype, shape))


class IOBinding:
    """What `run_with_iobinding` reads, and where its outputs go."""

    def __init__(self, input_names: Sequence[str], output_names: Sequence[str]) -> None:
        self._input_names, self._output_names = input_names, output_names
        self._inputs: dict[str, OrtValue] = {}
        # A value to copy each output into, or else the kind of device on which it is to lie.
        self._places: dict[str, OrtValue | str] = {}
        self._outputs: list[OrtValue] = []

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        refuse_unknown("input", [name], self._input_names)
        self._inputs[name] = ortvalue

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self.bind_ortvalue_input(name, OrtValue(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        value = value_at(buffer_ptr, device_type, device_id, element_type, shape)
        self.bind_ortvalue_input(name, value)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        refuse_unknown("output", [name], self._output_names)
        self._places[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        refuse_unknown("output", [name], self._output_names)
        if buffer_ptr is None:
            self._places[name] = "cuda" if is_cuda(device_type) else "cpu"
        elif element_type is None or shape is None:
            raise UsageError(f"the buffer for {name!r} needs an element_type and a shape")
        else:
            self._places[name] = value_at(buffer_ptr, device_type, device_id, element_type, shape)

    def get_outputs(self) -> list[OrtValue]:
        """Those of the last run, in the order in which they were bound."""
        return list(self._outputs)

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [np.array(value.numpy()) for value in self._outputs]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._places.clear()
        self._outputs = []

    def synchronize_inputs(self) -> None:
        """A run keeps in order with CUDA's default stream, so there is nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """A run has ended when it returns."""

    def _wants_device(self) -> bool:
        places = self._places.values()
        return any((p if isinstance(p, str) else p.device_name()) == "cuda" for p in places)

    def _deliver(self, outputs: Mapping[str, Any]) -> None:
        self._outputs = []
        for name, place in self._places.items():
            value = OrtValue(outputs[name])
            if isinstance(place, OrtValue):
                place.update_inplace(value)
                value = place
            elif place == "cpu":
                value = OrtValue(value.numpy())
            self._outputs.append(value)
