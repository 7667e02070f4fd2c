"""The backend of `torch.compile(module, backend="hone")`."""

import threading
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.fx import GraphModule

from .. import _runtime
from .._cache import compile_and_load
from .._compiler import ModelFlags, tune
from .._errors import Error, UsageError, refuse_unknown
from .._model import Model
from .agreement import CheckedModel
from .export import Translation, Untranslatable, first_line, quietly
from .graphs import (
    aliased_results,
    grad_switches,
    needs_autograd,
    random_operators,
    traced_value,
    with_views_last,
    without_operators,
)
from .signature import Signature
from .weights import Snapshots, is_weight

TUNING_OPTIONS = ("time", "trials", "seed", "quiet")
# A weight or a float that has changed more often is read in each call, like an input.
MOST_CHANGES = 2
# Of one graph, for different values of numbers that are no tensor's extent.
MOST_NUMBERS = 8

Run = Callable[[Sequence[Any]], Any]


@dataclass
class Settings:
    """What the pieces of one graph share."""

    options: Mapping[str, Any]
    said: set[str] = field(default_factory=set)

    def leave(self, what: str, why: str) -> None:
        if what + why not in self.said:
            self.said.add(what + why)
            warnings.warn(f"Hone leaves {what} to PyTorch: {why}", stacklevel=2)


def compile_graph(
    graph: GraphModule, example_inputs: object, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` are the model flags; with `time` or `trials` among them, it tunes first."""
    flags = [name for name in ModelFlags.__annotations__ if name not in ("dims", "inputs")]
    refuse_unknown("option", options or {}, [*TUNING_OPTIONS, *flags])
    settings = Settings(options or {})
    # Dynamo makes another graph whenever the answer could differ.
    if needs_autograd(graph):
        settings.leave("a graph", "it needs gradients; use torch.no_grad()")
        return graph.forward  # type: ignore[no-any-return]
    for switch in grad_switches(graph):
        graph.graph.erase_node(switch)
    graph.recompile()
    compile_piece = partial(CompiledGraph, settings=settings)
    run = with_views_last(graph, compile_piece) if aliased_results(graph) else compile_piece(graph)

    def without_gradients(*arguments: Any) -> Any:
        with torch.no_grad():
            return run(*arguments)

    return without_gradients


@dataclass(frozen=True)
class Version:
    """A graph with some weights compiled in."""

    weights: Snapshots
    run: Run


class CompiledGraph:
    """It compiles when it is called, since only then are its weights known."""

    def __init__(self, graph: GraphModule, settings: Settings) -> None:
        self._graph, self._settings = graph, settings
        self._signature = Signature(graph, fixes_floats=True)
        self._weights: list[int] | None = None
        # Dynamo uses one graph for all the modules of a class.
        self._versions: dict[tuple[Any, ...], Version] = {}
        self._changes: Counter[int] = Counter()
        self._numbers: set[tuple[Any, ...]] = set()
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        if (
            torch._C._is_any_autocast_enabled()
            or torch._C._are_functorch_transforms_active()
            or torch.autograd.forward_ad._current_level >= 0
        ):
            return self._in_pytorch("it runs under autocast or a transform", arguments)
        with self._lock:
            run = self._find(arguments)
        return run(arguments)

    def _in_pytorch(self, why: str, arguments: Sequence[Any]) -> Any:
        self._settings.leave("a graph", why)
        return self._graph(*arguments)

    def _find(self, arguments: Sequence[Any]) -> Run:
        if self._weights is None:
            self._weights = [i for i, x in enumerate(arguments) if is_weight(x)]
        numbers = self._signature.numbers(arguments)
        if not all(isinstance(x, int | float) for x in numbers):
            return partial(self._in_pytorch, "it takes an object that is no tensor or number")
        if (
            numbers not in self._numbers
            and self._signature.floats
            and len(self._numbers) > MOST_CHANGES
        ):
            self._signature, self._numbers = Signature(self._graph, fixes_floats=False), set()
            return self._find(arguments)
        if numbers not in self._numbers and len(self._numbers) == MOST_NUMBERS:
            return partial(self._in_pytorch, "a number that it takes keeps changing")
        self._numbers.add(numbers)

        key = (numbers, *(id(arguments[i]) for i in self._weights))
        if version := self._versions.get(key):
            if not (changed := version.weights.changed_in(arguments)):
                return version.run
            self._changes.update(changed)
        else:
            for i in self._weights:
                weakref.finalize(arguments[i], forget, weakref.ref(self), key)
        weights = Snapshots(
            arguments, [i for i in self._weights if self._changes[i] <= MOST_CHANGES]
        )
        self._versions[key] = Version(weights, self._prepare(arguments, weights.values))
        return self._versions[key].run

    def _prepare(self, arguments: Sequence[Any], constants: Mapping[int, Tensor]) -> Run:
        signature = self._signature
        try:
            device = device_of(self._graph)
            if aliased_results(self._graph):
                raise Error("its results share memory")
            program = signature.export(arguments, constants)
            model = compile_program(
                program, signature.inputs(arguments, constants), device, self._settings
            )
        except UsageError:
            raise
        except Exception as error:
            return partial(self._in_pytorch, first_line(error))

        def run(arguments: Sequence[Any]) -> Any:
            try:
                return signature.results(model(signature.inputs(arguments, constants)))
            except Error as error:
                # If the inputs are at fault, PyTorch says so in its own way.
                return self._in_pytorch(str(error), arguments)

        return run


def forget(graph: "weakref.ref[CompiledGraph]", key: tuple[Any, ...]) -> None:
    if own := graph():
        own._versions.pop(key, None)


def device_of(graph: GraphModule) -> torch.device:
    if next(graph.parameters(), None) is not None:
        raise Error("it holds parameters of its own")
    tensors = [x for x in map(traced_value, graph.graph.nodes) if isinstance(x, Tensor)]
    if any(x.is_complex() or x.layout != torch.strided for x in tensors):
        raise Error("it has complex or sparse tensors")
    # Python's floats come as tensors on the CPU.
    devices = {x.device for x in tensors if x.dim() > 0} or {torch.device("cpu")}
    if len(devices) > 1 or (device := next(iter(devices))).type not in ("cpu", "cuda"):
        raise Error(f"it has tensors on {' and '.join(sorted(map(str, devices)))}")
    return device


def compile_program(
    program: ExportedProgram, sample: Sequence[Tensor], device: torch.device, settings: Settings
) -> Callable[[Sequence[Tensor]], Sequence[Tensor]]:
    """One model; or several, with the operators that Hone cannot take between them."""
    try:
        model = make_model(Translation(program), sample, device, settings)
        return CheckedModel(model, program, is_rounded=bool(settings.options.get("precision")))
    except Untranslatable as error:
        # First only its writes in place are rewritten, and then also its larger operators.
        for decompositions in (dict[Any, Any](), None):
            with quietly():
                simpler = program.run_decompositions(decompositions)
            if (
                simpler.graph_signature.user_inputs_to_mutate
                or simpler.graph_signature.parameters_to_mutate
            ):
                raise Error("it writes to its arguments in place") from error
            graph = simpler.module(check_guards=False)
            if found := error.operators & {str(node.target) for node in graph.graph.nodes}:
                settings.leave(", ".join(sorted(found)), first_line(error))
                pieces = without_operators(graph, found, partial(CompiledGraph, settings=settings))
                return lambda inputs: pieces(*inputs)
        raise


def make_model(
    translation: Translation, sample: Sequence[Tensor], device: torch.device, settings: Settings
) -> Model:
    if operators := random_operators(translation.program.graph_module):
        raise Untranslatable("it draws random numbers", operators)
    flags: Any = {"threads": torch.get_num_threads(), "dims": translation.ranges()}
    flags |= {"target": "cuda" if device.type == "cuda" else "native", **settings.options}
    tuning = {name: flags.pop(name) for name in TUNING_OPTIONS if name in flags}
    with _runtime.TemporaryFolder() as folder:
        file = translation.save(folder)
        try:
            if "time" in tuning or "trials" in tuning:
                sizes = {name: {size} for name, size in translation.sizes_in(sample).items()}
                tune(file, **tuning, **flags | {"dims": sizes | flags["dims"]})
            return compile_and_load(file, flags, device.index or 0, warns=False)[0]
        except UsageError:
            raise
        except Error as error:
            message = str(error).removeprefix(f"{file}: ")
            raise Untranslatable(
                " ".join(message.split()), translation.operators_named_in(message)
            ) from error
