"""ONNX's backend interface. It needs the `onnx` package.

Keywords are the model flags of `hone.compile`.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from ._cache import compile_and_load
from ._compiler import ModelFlags
from ._errors import Error, UsageError
from ._model import Model

__all__ = ["prepare", "run_model", "run_node", "supports_device"]

TARGETS = {"CPU": "native", "CUDA": "cuda", "CUDA:0": "cuda"}


class PreparedModel(BackendRep):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._outputs = namedtupledict("Outputs", [port.name for port in model.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` are a dictionary, a list in the model's order, or one array."""
        if not isinstance(inputs, Mapping):
            inputs = by_name([port.name for port in self._model.inputs], inputs)
        outputs = self._model.run(inputs)
        return self._outputs(*(outputs[port.name] for port in self._model.outputs))


class HoneBackend(Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if device not in TARGETS:
            raise UsageError(f"the device must be one of {', '.join(TARGETS)}, not {device!r}")
        # ONNX's test runner passes its tolerances along.
        flags: Any = {name: kwargs[name] for name in ModelFlags.__annotations__ if name in kwargs}
        flags.setdefault("target", TARGETS[device])
        return PreparedModel(compile_and_load(model, flags)[0])

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """The inputs become constants, so those that decide a shape or an axis will do too."""
        if not isinstance(inputs, Mapping):
            inputs = by_name([name for name in node.input if name], inputs)
        graph = helper.make_graph(
            [node],
            "node",
            [],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
            [onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in inputs.items()],
        )
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device, **kwargs).run(
            {}
        )

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return can_run_on(device)


@functools.cache
def can_run_on(device: str) -> bool:
    try:
        run_node(helper.make_node("Relu", ["x"], ["y"]), [np.ones(1, np.float32)], device)
    except Error:
        return False
    return True


def by_name(names: list[str], inputs: Any) -> dict[str, Any]:
    arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(arrays) != len(names):
        raise UsageError(f"expected the inputs {names}, but got {len(arrays)}")
    return dict(zip(names, arrays, strict=True))


prepare = HoneBackend.prepare
run_model = HoneBackend.run_model
run_node = HoneBackend.run_node
supports_device = HoneBackend.supports_device
