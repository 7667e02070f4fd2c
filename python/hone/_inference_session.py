"""The interface that users of ONNX Runtime know."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import NDArray

from ._compiler import ModelFlags, OnnxModel
from ._errors import UsageError, refuse_unknown
from ._model import Port, compile_and_load, load


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as ONNX Runtime describes it."""

    name: str
    type: str
    """Like "tensor(float)"."""
    shape: list[int | str | None]


class InferenceSession:
    """Stands in for `onnxruntime.InferenceSession`.

    An ONNX model is compiled here, with what the database holds; a path that ends in .so is just
    loaded. Of `sess_options`, only `intra_op_num_threads` counts. The providers do not count:
    `target` says where the model runs.
    """

    def __init__(
        self,
        path_or_bytes: OnnxModel,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        **flags: Unpack[ModelFlags],
    ) -> None:
        threads = flags.pop("threads", None) or getattr(sess_options, "intra_op_num_threads", None)
        if isinstance(path_or_bytes, str | os.PathLike) and Path(path_or_bytes).suffix == ".so":
            for name, value in flags.items():
                if value is not None:
                    raise UsageError(f"{name} does not apply to a compiled model")
            self._model = load(path_or_bytes, threads=threads)
        else:
            flags["threads"] = threads or None
            self._model = compile_and_load(path_or_bytes, **flags)

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._model.inputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._model.defaults]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._model.outputs]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: object = None,
    ) -> list[NDArray[Any]]:
        """The named outputs, or with None all of them."""
        outputs = self._model.run(input_feed)
        names = output_names or [port.name for port in self._model.outputs]
        refuse_unknown("output", names, outputs)
        return [outputs[name] for name in names]


def node_arg(port: Port) -> NodeArg:
    element = {"float32": "float", "float64": "double"}.get(port.dtype.name, port.dtype.name)
    return NodeArg(port.name, f"tensor({element})", list(port.shape))
