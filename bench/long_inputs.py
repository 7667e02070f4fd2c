#!/usr/bin/env python3
"""Time long attention against ONNX Runtime, and see how scans, scatters and ArgMax grow.

Every model is compiled untuned and checked against NumPy, and contenders take turns as in
compare.py. Run scripts/build first, and run this with a Python that has requirements.txt.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from engine import Array, write_data_set
from environment import BUILD, DATA_SET
from onnx import helper, numpy_helper
from report import Row, milliseconds, print_table
from timing import Engine, alternate, speed
from tuning import run_tune

HEADS, DEPTH = 8, 64
RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class Subject:
    """A model of one operator, with its inputs and its right answer."""

    operator: str
    inputs: dict[str, Array]
    answer: Array
    attributes: dict[str, Any] = field(default_factory=dict)
    constants: dict[str, Array] = field(default_factory=dict)


def normal(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def attention(tokens: int, causal: bool) -> Subject:
    q, k, v = (normal(1, HEADS, tokens, DEPTH) for _ in range(3))
    answer = np.empty_like(q)
    for first in range(0, tokens, 512):  # All the scores at once would take gigabytes.
        queries = np.arange(first, min(first + 512, tokens))
        scores = q[:, :, queries] @ k.swapaxes(2, 3) * np.float32(DEPTH**-0.5)
        if causal:
            scores[:, :, queries[:, None] < np.arange(tokens)] = -np.inf
        powers = np.exp(scores, out=scores)
        answer[:, :, queries] = powers @ v / powers.sum(-1, keepdims=True)
    return Subject("Attention", {"q": q, "k": k, "v": v}, answer, {"is_causal": int(causal)})


def cum_sum(length: int) -> Subject:
    x = np.abs(normal(length))
    answer = np.cumsum(x, dtype=np.float64).astype(np.float32)
    return Subject("CumSum", {"x": x}, answer, constants={"axis": np.array(0)})


def scatter(length: int) -> Subject:
    x, places, updates = normal(length), RANDOM.permutation(length), normal(length)
    answer = x.copy()
    answer[places] = updates
    return Subject("ScatterElements", {"x": x, "places": places, "updates": updates}, answer)


def scatter_add(length: int) -> Subject:
    x, places, updates = normal(length), RANDOM.integers(0, length, (length, 1)), normal(length)
    answer = (x + np.bincount(places[:, 0], updates, length)).astype(np.float32)
    inputs = {"x": x, "places": places, "updates": updates}
    return Subject("ScatterND", inputs, answer, {"reduction": "add"})


def arg_max(length: int) -> Subject:
    x = normal(length)
    return Subject("ArgMax", {"x": x}, np.argmax(x, keepdims=True))


def port(name: str, array: Array) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)


class Bench(ExitStack):
    """Starts engines, and ends them and removes their files on exit."""

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        self.options = options

    def write(self, subject: Subject) -> Path:
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        names = [*subject.inputs, *subject.constants]
        node = helper.make_node(subject.operator, names, ["y"], **subject.attributes)
        inputs = [port(*pair) for pair in subject.inputs.items()]
        constants = [numpy_helper.from_array(a, name) for name, a in subject.constants.items()]
        graph = helper.make_graph([node], "long", inputs, [port("y", subject.answer)], constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=10)
        onnx.save(model, folder / "model.onnx")
        write_data_set(folder / DATA_SET, subject.inputs, {"y": subject.answer})
        return folder

    def start(self, engine: str, folder: Path) -> Engine:
        build, threads = self.options.build, self.options.threads
        model = folder / "model.onnx"
        if engine == "hone":
            source, model = model, folder / "model.so"
            flags = ["--threads", threads, "--db", folder]
            run_tune(build, "compile", source, "-o", model, *flags)
        started = Engine(Path(sys.executable), engine, model, folder / DATA_SET, threads, build)
        self.enter_context(started)
        return started


def attention_row(tokens: int, causal: bool, options: argparse.Namespace) -> Row:
    # ONNX Runtime stores every score.
    peers = ["onnxruntime"] if tokens <= 4096 else []
    with Bench(options) as bench:
        folder = bench.write(attention(tokens, causal))
        engines = {name: bench.start(name, folder) for name in ["hone", *peers]}
        seconds = alternate(engines, options.rounds if peers else 2)
    row = {"tokens": str(tokens), "causal": "yes" if causal else "no"}
    for name, engine in engines.items():
        row[f"{name} ms"] = milliseconds(seconds[name])
        row[f"{name} peak MB"] = f"{engine.loaded.peak_megabytes:.0f}"
    if peers:
        row["speed"] = str(speed(seconds, "hone", peers[0]))
    return row


def growth_row(make: Callable[[int], Subject], options: argparse.Namespace) -> Row:
    with Bench(options) as bench:
        folders = {f"{n} million": bench.write(make(n * 1_000_000)) for n in (1, 2)}
        engines = {name: bench.start("hone", folder) for name, folder in folders.items()}
        seconds = alternate(engines, options.rounds)
    row = {"operator": make.__name__} | {
        f"{name} ms": milliseconds(seconds[name]) for name in engines
    }
    return row | {"growth": str(speed(seconds, *engines))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--build", type=Path, default=BUILD, help="Hone's build folder")
    options = parser.parse_args()
    cases = [(4096, False), (4096, True), (16384, False)]
    print_table([attention_row(*case, options) for case in cases], "Attention, 8 heads of 64:")
    operators = (scatter, scatter_add, cum_sum, arg_max)
    print_table([growth_row(make, options) for make in operators], "Time at twice the length:")


if __name__ == "__main__":
    main()
