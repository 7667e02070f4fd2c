"""Running compiled models."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _runtime
from ._compiler import PathName
from ._errors import Error, UsageError, refuse_unknown
from ._runtime import DeviceTensor

# The types that NumPy has only with ml_dtypes. They pass to and from the runtime as their bits.
EXTENSION_TYPES = {"bf16": "bfloat16", "i4": "int4", "u4": "uint4"}
DLPACK_CUDA = 2
# The handle of CUDA's default stream, for the driver and in DLPack. PyTorch gives it as 0.
DEFAULT_STREAM = 1


@dataclass(frozen=True)
class Port:
    """An input or output of a model."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...]
    """An extent that varies is its symbol's name, or None if it is computed."""


class Model:
    """A compiled model. Any number of threads may run it at once."""

    def __init__(self, library: PathName, *, threads: int | None = None, device: int = 0) -> None:
        self._model = _runtime.SharedModel(library, threads or 0, device)
        self.target = self._model.target
        self.inputs = tuple(port_of(*described) for described in self._model.inputs)
        self.outputs = tuple(port_of(*described) for described in self._model.outputs)
        self.defaults = tuple(port_of(*described) for described in self._model.defaults)
        """The inputs that need not be given."""
        self._input_names = dict.fromkeys(port.name for port in self.inputs).keys()
        # A decoder passes a hundred tensors in each step, so the usual ones cost no Python call.
        self._usual_types = [None if is_extension(port) else port.dtype for port in self.inputs]
        self._output_names = [port.name for port in self.outputs]
        self._extension_outputs = [port for port in self.outputs if is_extension(port)]

    def run(
        self, inputs: Mapping[str, object], *, stream: int | None = None
    ) -> dict[str, NDArray[Any]]:
        """One inference, without the GIL. The outputs are new arrays, in the model's order.

        An input is a NumPy array or anything that has `__dlpack__`, of exactly its port's type.
        It is read where it lies, unless it is not dense and row-major, which one on the model's
        CUDA device must be. Lists and numbers are converted.

        An output that appends to an input, as a decoder's cache does, is read-only. When it is fed
        back, only what is appended takes time.
        """
        return self._run(inputs, stream, on_device=False)

    def __call__(self, *inputs: object) -> Any:
        """`run`, with the inputs in order. It returns the one output, or else a tuple.

        If any input is PyTorch's, so are the outputs, on the same device.
        """
        if len(inputs) != len(self.inputs):
            raise UsageError(f"expected the inputs {list(self._input_names)}, not {len(inputs)}")
        torch = sys.modules.get("torch")
        outputs: list[Any]
        if torch and any(isinstance(given, torch.Tensor) for given in inputs):
            from ._torch.tensors import run_on_tensors

            outputs = run_on_tensors(self, inputs)
        else:
            outputs = list(self.run(dict(zip(self._input_names, inputs, strict=True))).values())
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run_on_device(
        self, inputs: Mapping[str, object], *, stream: int | None = None
    ) -> dict[str, DeviceTensor]:
        """The same, with outputs that stay on the model's CUDA device.

        `stream` is the handle of a CUDA stream, such as PyTorch's `cuda_stream`. The run is queued
        there, and is waited for only if the host needs something of it.
        """
        return self._run(inputs, stream, on_device=True)

    def _run(
        self,
        inputs: Mapping[str, object],
        stream: int | None,
        on_device: bool,
        check: Callable[[], None] | None = None,
    ) -> dict[str, Any]:
        """`check` is called now and then, and may end the run by raising an exception."""
        if stream == 0:
            stream = DEFAULT_STREAM
        if not isinstance(inputs, Mapping):
            raise TypeError(f"expected a dictionary of {list(self._input_names)}")
        replacements: list[object] = []
        if inputs.keys() != self._input_names:
            refuse_unknown("input", inputs, [port.name for port in self.inputs + self.defaults])
            for name in self._input_names:
                if name not in inputs:
                    raise UsageError(f"the input {name!r} is missing")
            replacements = [
                passed_as(inputs[port.name], port, stream) if port.name in inputs else None
                for port in self.defaults
            ]
        arrays = [
            given
            if type(given := inputs[port.name]) is np.ndarray and given.dtype is usual
            else passed_as(given, port, stream)
            for port, usual in zip(self.inputs, self._usual_types, strict=True)
        ]
        results = self._model.run(arrays, replacements, stream or 0, on_device, check)
        outputs = dict(zip(self._output_names, results, strict=True))
        for port in () if on_device else self._extension_outputs:
            outputs[port.name] = outputs[port.name].view(port.dtype)
        return outputs


def load(library: PathName, *, threads: int | None = None, device: int = 0) -> Model:
    """Loads X.so, and X.weights from beside it. A library is code: load only those you trust.

    Each run uses `threads`: by default the smaller of the model's count and the cores available.
    `device` is the index of the GPU, for a model that runs on one.
    """
    return Model(library, threads=threads, device=device)


def port_of(name: str, element: str, shape: list[int | str | None]) -> Port:
    """`element` is "bool", or a kind and a number of bits, like "f32"."""
    if element in EXTENSION_TYPES:
        return Port(name, extension_type(EXTENSION_TYPES[element], name), tuple(shape))
    code = "?" if element == "bool" else f"{element[0]}{int(element[1:]) // 8}"
    return Port(name, np.dtype(code), tuple(shape))


def hone_name_of(dtype: np.dtype[Any]) -> str:
    special = {"bool": "bool"} | {theirs: ours for ours, theirs in EXTENSION_TYPES.items()}
    return special.get(dtype.name, f"{dtype.kind}{8 * dtype.itemsize}")


def described_weight(given: Any) -> tuple[str, tuple[int, ...], bytes]:
    """Its type, shape and contents, for `hone.library`."""
    array = np.asarray(given.detach() if hasattr(given, "detach") else given)
    array = array.astype(array.dtype.newbyteorder("="))
    name = hone_name_of(array.dtype)
    if name not in ("i4", "u4"):
        return name, array.shape, array.tobytes()
    halves = np.append(array.view(np.uint8) & 15, np.zeros(array.size % 2, np.uint8))
    return name, array.shape, (halves[::2] | halves[1::2] << 4).tobytes()


def extension_type(type_name: str, port_name: str) -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError as error:
        raise Error(
            f"{port_name!r} has type {type_name}, which NumPy lacks; install ml_dtypes"
        ) from error
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, type_name))
    return dtype


def is_extension(port: Port) -> bool:
    return port.dtype.kind == "V"


def passed_as(given: Any, port: Port, stream: int | None) -> object:
    """An array, or for a tensor on a CUDA device, a capsule that is ready for `stream`."""
    if hasattr(given, "__dlpack_device__") and given.__dlpack_device__()[0] == DLPACK_CUDA:
        return given.__dlpack__(stream=stream or DEFAULT_STREAM)
    return typed_array(given, port)


def typed_array(given: Any, port: Port) -> NDArray[Any]:
    array = given if isinstance(given, np.ndarray) else converted(given, port)
    if array.dtype != port.dtype and array.dtype.newbyteorder() != port.dtype:
        raise Error(f"input {port.name!r} must have type {port.dtype}, not {array.dtype}")
    array = np.asarray(array, port.dtype)
    return array.view(f"u{array.itemsize}") if is_extension(port) else array


def converted(given: Any, port: Port) -> NDArray[Any]:
    try:
        if hasattr(given, "__dlpack__"):
            bits = _runtime.bfloat16_bits(given) if port.dtype.name == "bfloat16" else None
            return np.from_dlpack(given) if bits is None else bits.view(port.dtype)
        array = np.asarray(given)
        if hasattr(given, "dtype"):
            return array
        # Python's numbers have no width, but a float must not become an integer unnoticed.
        takes_floats = "float" in port.dtype.name
        if array.size > 0 and array.dtype.kind not in ("biuf" if takes_floats else "biu"):
            return array
        typed = np.asarray(given, port.dtype)
        # NumPy checks the range of its own integers, but ml_dtypes wraps.
        if is_extension(port) and not takes_floats and (typed.astype(int) != array).any():
            raise OverflowError(f"an element is out of bounds for {port.dtype}")
        return typed
    except (BufferError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"input {port.name!r} cannot be read as an array: {error}") from error
