"""Tuning and compiling, as the `tune` command does them."""

import os
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Protocol, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _runtime
from ._errors import UsageError, refuse_unknown
from ._programs import ask_tune

PathName = str | os.PathLike[str]


class Serializable(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


class Exported(Protocol):
    """A `torch.export.ExportedProgram`."""

    @property
    def range_constraints(self) -> object: ...


OnnxModel = PathName | bytes | Serializable | Exported


class ModelFlags(TypedDict, total=False):
    """The command's model flags, as keywords. None means the default."""

    target: PathName | None
    db: PathName | None
    threads: int | None
    dims: Mapping[str, int | tuple[int, int] | Set[int] | str] | None
    """A size fixes an extent, (least, most) gives its range, and a set the sizes to tune for."""
    inputs: Mapping[str, ArrayLike] | None
    """A sample of some inputs, whose sizes are tuned for."""
    precision: Literal["fp16", "bf16", "tf32"] | None
    offload: PathName | Sequence[PathName] | None


@dataclass(frozen=True)
class Kernel:
    """How one task was compiled."""

    key: str
    name: str
    source: Literal["database", "default", "library"]
    trials: int


@dataclass(frozen=True)
class Compilation:
    target: str
    files: tuple[Path, ...]
    """What to ship. The first is the library."""
    kernels: tuple[Kernel, ...]


@dataclass(frozen=True)
class Task:
    """One distinct workload of a model."""

    key: str
    name: str
    uses: int
    trials: int
    ms: float
    """The time of one call with the best schedule."""
    gain: float
    """How many times faster that is than the default schedule."""


@dataclass(frozen=True)
class Speedup:
    """Over the untuned model: the median of a race's rounds, and two outer percentiles."""

    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Tuning:
    target: str
    database: Path
    trials: int
    failed: int
    wrong: int
    tasks: tuple[Task, ...]
    compilation: Compilation | None
    speedup: Speedup | None
    """None if the whole model could not be raced."""


def tune(
    model: OnnxModel,
    *,
    time: float | str | timedelta | None = None,
    trials: int | None = None,
    seed: int = 0,
    output: PathName | None = None,
    runners: str | Sequence[str] | None = None,
    token_file: PathName | None = None,
    quiet: bool = False,
    **flags: Unpack[ModelFlags],
) -> Tuning:
    """Searches for fast schedules and records them; with an `output`, then compiles to it.

    `time` is in seconds, or like "5m". With neither it nor `trials`, the search lasts up to 60 s.
    After Ctrl-C, everything measured is in the database.
    """
    if isinstance(time, timedelta):
        time = time.total_seconds()
    arguments = spelled(
        time=f"{time:f}" if isinstance(time, float) else time,
        trials=trials,
        seed=seed,
        output=output,
        runner=runners,
        token_file=token_file,
    )
    result = run_on(model, [], arguments, flags, quiet)
    return Tuning(
        target=result["target"],
        database=Path(result["database"]),
        trials=result["trials"],
        failed=result["failed"],
        wrong=result["wrong"],
        tasks=tuple(Task(**fields_for(Task, task)) for task in result["tasks"]),
        compilation=compilation_in(result) if "files" in result else None,
        speedup=result["speedup"] and Speedup(**fields_for(Speedup, result["speedup"])),
    )


def compile(
    model: OnnxModel,
    output: PathName,
    *,
    strict: bool = False,
    quiet: bool = False,
    **flags: Unpack[ModelFlags],
) -> Compilation:
    """Writes `output`, which ends in .so, and its .weights, with the best recorded schedules.

    A task without a record gets its default schedule, or with `strict` is an error.
    """
    arguments = spelled(output=output) + (["--strict"] if strict else [])
    return compilation_in(run_on(model, ["compile"], arguments, flags, quiet))


def run_on(
    model: OnnxModel, command: list[str], arguments: list[str], flags: ModelFlags, quiet: bool
) -> dict[str, Any]:
    refuse_unknown("model flag", flags, ModelFlags.__annotations__)
    plain = {name: value for name, value in flags.items() if name not in ("dims", "inputs")}
    with as_file(model) as (file, ranges), as_files(flags.get("inputs") or {}) as inputs:
        sizes = {**ranges, **(flags.get("dims") or {})}
        dims = [f"{name}={spelled_size(size)}" for name, size in sizes.items()]
        others = spelled(dim=dims, input=inputs, **plain)
        return ask_tune([*command, str(file), *arguments, *others, "--json"], quiet)


def spelled_size(size: int | Sequence[int] | Set[int] | str) -> str:
    if isinstance(size, tuple | list) and len(size) == 2:
        return f"{size[0]}..{size[1]}"
    if isinstance(size, Set | tuple | list):
        # One size alone would fix the extent, so it is said twice.
        return ",".join(map(str, sorted(size) * (2 if len(size) == 1 else 1)))
    return str(size)


def spelled(**flags: object) -> list[str]:
    """A flag is left out for None, and repeated for a list."""
    words = []
    for name, given in flags.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None:
                text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
                words += ["--" + name.replace("_", "-"), text]
    return words


@contextmanager
def as_file(model: OnnxModel) -> Iterator[tuple[Path, Mapping[str, tuple[int, int]]]]:
    """Gives an ONNX file, and the ranges within which its extents must stay."""
    if isinstance(model, str | os.PathLike):
        # An absolute path cannot be taken for a flag or a command.
        yield Path(model).absolute(), {}
        return
    with _runtime.TemporaryFolder() as folder:
        if isinstance(model, bytes) or hasattr(model, "SerializeToString"):
            file = folder / "model.onnx"
            file.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
            yield file, {}
        elif hasattr(model, "range_constraints"):
            from ._torch.export import Translation

            translation = Translation(model)
            yield translation.save(folder), translation.ranges()
        else:
            raise UsageError(
                "a model is a path, bytes, an onnx.ModelProto or a torch.export.ExportedProgram, "
                f"and not a {type(model).__name__}"
            )


@contextmanager
def as_files(arrays: Mapping[str, ArrayLike]) -> Iterator[list[str]]:
    """Gives NAME=FILE.npy for each array."""
    if not arrays:
        yield []
        return
    with _runtime.TemporaryFolder() as folder:
        files = {name: folder / f"input_{i}.npy" for i, name in enumerate(arrays)}
        for name, file in files.items():
            np.save(file, arrays[name])
        yield [f"{name}={file}" for name, file in files.items()]


def fields_for(kind: type, result: dict[str, Any]) -> dict[str, Any]:
    return {name: result[name] for name in kind.__annotations__}


def compilation_in(result: dict[str, Any]) -> Compilation:
    return Compilation(
        target=result["target"],
        files=tuple(map(Path, result["files"])),
        kernels=tuple(Kernel(**fields_for(Kernel, kernel)) for kernel in result["kernels"]),
    )
