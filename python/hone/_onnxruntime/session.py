"""Sessions."""

import os
import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from .._cache import compile_and_load
from .._compiler import ModelFlags, OnnxModel, Tuning, tune
from .._errors import Error, UsageError, refuse_unknown
from .._model import Model, Port, load
from .options import CPU, CUDA, Providers, RunOptions, SessionOptions, choose_provider
from .values import IOBinding, OrtValue, type_text

# Tuning takes no more sizes than this for one extent.
MOST_SIZES = 4


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as ONNX Runtime describes it."""

    name: str
    type: str
    """Like "tensor(float)"."""
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """What the ONNX file says about itself. A compiled library keeps none of it."""

    producer_name: str = ""
    domain: str = ""
    description: str = ""
    version: int = 0
    graph_name: str = ""
    graph_description: str = ""
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


class InferenceSession:
    """Stands in for `onnxruntime.InferenceSession`.

    An ONNX model is compiled here with what the database holds, or found in the cache. A path that
    ends in .so is just loaded. The first of the `providers` that is there chooses the device,
    unless a `target` does.
    """

    def __init__(
        self,
        path_or_bytes: OnnxModel,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        disabled_optimizers: object = None,
        **flags: Unpack[ModelFlags],
    ) -> None:
        if isinstance(path_or_bytes, str | os.PathLike):
            path_or_bytes = Path(path_or_bytes).absolute()
        self._source: Any = path_or_bytes
        self._is_compiled = isinstance(path_or_bytes, Path) and path_or_bytes.suffix == ".so"
        self._options = sess_options or SessionOptions()
        # They may be ONNX Runtime's own.
        self._overrides = dict(getattr(self._options, "_dims", {}))
        for name, value in flags.items():
            if self._is_compiled and name != "threads" and value is not None:
                raise UsageError(f"{name} does not apply to a compiled model")
        for name in ("enable_profiling", "optimized_model_filepath"):
            if getattr(self._options, name, None):
                warnings.warn(f"Hone writes no file for {name}", stacklevel=2)
        threads = flags.get("threads") or getattr(self._options, "intra_op_num_threads", 0)
        self._given_flags = flags | {"threads": threads if threads > 0 else None}
        self._sizes: dict[str, Counter[int]] = {}
        self._open(providers, provider_options)

    def _open(
        self, providers: Providers | None, options: Sequence[Mapping[str, Any]] | None
    ) -> None:
        provider, device = choose_provider(providers, options)
        flags = self._given_flags.copy()
        if self._is_compiled:
            model, metadata = (
                load(self._source, threads=flags["threads"], device=device),
                dict[str, Any](),
            )
        else:
            flags["target"] = flags.get("target") or ("cuda" if provider == CUDA else "native")
            model, metadata = self._compile(flags, device)
        self._model, self._flags, self._device = model, flags, device
        self._metadata = ModelMetadata(**metadata)
        # For each symbolic extent: an input and an axis that have it, and the sizes so far.
        self._extents = {
            extent: (port.name, axis, self._sizes.setdefault(extent, Counter()))
            for port in model.inputs
            for axis, extent in enumerate(port.shape)
            if isinstance(extent, str)
        }

    def _compile(self, flags: ModelFlags, device: int) -> tuple[Model, dict[str, Any]]:
        """Adds to `flags` the overrides of those extents that the model has."""
        given = flags.get("dims") or {}
        while True:
            flags["dims"] = {**self._overrides, **given}
            try:
                return compile_and_load(self._source, flags, device)
            except UsageError as error:
                absent = [name for name in self._overrides if f"--dim {name}:" in str(error)]
                if not absent:
                    raise
                del self._overrides[absent[0]]

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._model.inputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._model.defaults]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [CUDA, CPU] if self._model.target.startswith("cuda") else [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        device = {"device_id": str(self._device)}
        return {name: device if name == CUDA else {} for name in self.get_providers()}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        self._open(providers, provider_options)

    def disable_fallback(self) -> None:
        """A run that fails is never tried on another device."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """The name of the profile, which is empty, since there is none."""
        return ""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """The named outputs, or with None all of them."""
        outputs = self._run(input_feed, run_options)
        if not output_names:
            return list(outputs.values())
        refuse_unknown("output", output_names, outputs)
        return [outputs[name] for name in output_names]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def io_binding(self) -> IOBinding:
        inputs, outputs = self._model.inputs + self._model.defaults, self._model.outputs
        return IOBinding([port.name for port in inputs], [port.name for port in outputs])

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._deliver(self._run(iobinding._inputs, run_options, iobinding._wants_device()))

    def _run(
        self, feed: Mapping[str, Any], options: RunOptions | None, on_device: bool = False
    ) -> dict[str, Any]:
        if OrtValue in map(type, feed.values()):
            feed = {name: x._tensor if isinstance(x, OrtValue) else x for name, x in feed.items()}
        if options is not None:
            check_terminate(options)
        check = None if options is None else partial(check_terminate, options)
        outputs = self._model._run(feed, None, on_device, check)
        for name, axis, sizes in self._extents.values():
            given = feed[name]
            sizes[(given.shape if hasattr(given, "shape") else np.shape(given))[axis]] += 1
        return outputs

    # Hone's own.

    def get_sizes(self) -> dict[str, dict[int, int]]:
        """For each symbolic extent, how many runs have had each size."""
        return {extent: dict(sorted(sizes.items())) for extent, sizes in self._sizes.items()}

    def tune(
        self,
        *,
        time: float | str | timedelta | None = None,
        trials: int | None = None,
        quiet: bool = False,
    ) -> Tuning:
        """`hone.tune`, for the sizes of the runs so far. Later runs use what it finds."""
        if self._is_compiled:
            raise UsageError("a compiled model cannot be tuned; open its ONNX file")
        flags = self._flags.copy()
        seen = {extent: typical(sizes) for extent, sizes in self.get_sizes().items() if sizes}
        flags["dims"] = {**seen, **(flags.get("dims") or {})}
        tuning = tune(self._source, time=time, trials=trials, quiet=quiet, **flags)
        self._model, _ = compile_and_load(self._source, self._flags, self._device)
        return tuning


def check_terminate(options: RunOptions) -> None:
    if options.terminate:
        raise Error("the run was ended, since its options say terminate")


def typical(counts: Mapping[int, int]) -> set[int]:
    """All of the sizes, which come in order; or of many, those at evenly spaced quantiles."""
    if len(counts) <= MOST_SIZES:
        return set(counts)
    sizes, runs = list(counts), list(accumulate(counts.values()))
    return {sizes[bisect_left(runs, (i + 0.5) / MOST_SIZES * runs[-1])] for i in range(MOST_SIZES)}


def node_arg(port: Port) -> NodeArg:
    return NodeArg(port.name, type_text(port.dtype), list(port.shape))
