#!/usr/bin/env python3
"""Measure the memory that compiling and loading a model with gigabytes of weights takes.

It writes a stack of dense layers with external weights into a temporary folder, which needs twice
their size on disk. It fails unless compiling stays within 500 MB plus three times the largest
tensor, loading maps the weights and does not copy them, and the result is right. It needs numpy
and onnx.
"""

from __future__ import annotations

import argparse
import math
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from engine import Array, check, load_hone
from environment import BUILD
from onnx import TensorProto, helper

MB = 1e6
ALLOWANCE = 500 * MB


def external_weight(name: str, width: int, file: Path, offset: int) -> TensorProto:
    weight = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[width, width])
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value=file.name)
    weight.external_data.add(key="offset", value=str(offset))
    return weight


def write_model(model: Path, layers: int, x: Array) -> Array:
    """Write the model a few rows at a time, and return its output for `x`.

    Every other weight is scaled and transposed, so that it is both computed and packed.
    """
    random, width, data = np.random.default_rng(0), x.shape[1], model.with_suffix(".data")
    nodes, weights = [], [onnx.numpy_helper.from_array(np.array(2, np.float32), "two")]
    value = x.astype(np.float64)
    with data.open("wb") as stream:
        for layer in range(layers):
            name, computed = f"w{layer}", layer % 2 == 1
            weights.append(external_weight(name, width, data, stream.tell()))
            product = np.zeros_like(value)
            for start in range(0, width, 256):
                part = slice(start, start + 256)
                rows = random.random((min(256, width - start), width), np.float32)
                rows = (rows - 0.5) * math.sqrt(12 / width)
                rows.tofile(stream)
                if computed:
                    product[:, part] = 2 * value @ rows.T
                else:
                    product += value[:, part] @ rows
            value = np.maximum(product, 0)
            if computed:
                nodes.append(helper.make_node("Mul", [name, "two"], [f"scaled{layer}"]))
                name = f"transposed{layer}"
                nodes.append(helper.make_node("Transpose", [f"scaled{layer}"], [name]))
            nodes.append(helper.make_node("MatMul", [f"x{layer}", name], [f"product{layer}"]))
            nodes.append(helper.make_node("Relu", [f"product{layer}"], [f"x{layer + 1}"]))
    first, last = (
        helper.make_tensor_value_info(f"x{layer}", TensorProto.FLOAT, x.shape)
        for layer in (0, layers)
    )
    graph = helper.make_graph(nodes, "layers", [first], [last], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), model)
    return value.astype(np.float32)


def peak_bytes(command: list[Path | str], folder: Path) -> int:
    """Run a command, and return its peak resident memory."""
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
    if status != 0:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return usage.ru_maxrss * 1024


def private_bytes() -> int:
    """Return this process's resident memory that no file backs."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon:")) * 1024


def measure(options: argparse.Namespace, folder: Path) -> bool:
    largest = 4 * options.width**2
    layers = math.ceil(options.gigabytes * 1e9 / largest)
    x = np.random.default_rng(1).standard_normal((16, options.width), np.float32)
    expected = write_model(folder / "model.onnx", layers, x)
    print(f"weights: {layers} tensors of {largest / MB:.0f} MB, {layers * largest / MB:.0f} MB")

    build, library, bound = options.build.resolve(), folder / "model.so", ALLOWANCE + 3 * largest
    start = time.perf_counter()
    peak = peak_bytes([build / "bin/tune", "compile", "model.onnx", "-o", library], folder)
    seconds = time.perf_counter() - start
    print(f"compiling: {seconds:.1f} s, peak {peak / MB:.0f} MB, bound {bound / MB:.0f} MB")

    before = private_bytes()
    run = load_hone(str(build / "lib/libhone_runtime.so"), str(library), {"x0": x}, [expected], 0)
    outputs = run()
    growth = private_bytes() - before
    mapped = str(library.with_suffix(".weights")) in Path("/proc/self/maps").read_text()
    print(f"loading and running: {growth / MB:.0f} MB of private memory, weights mapped: {mapped}")
    check(outputs, [expected])
    return bool(peak <= bound and mapped and growth < largest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--gigabytes", type=float, default=3, help="of weights (3)")
    add("--width", type=int, default=8192, help="of each square weight (8192)")
    add("--folder", type=Path, help="where to make the temporary folder")
    add("--build", type=Path, default=BUILD, help="Hone's build folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        if not measure(options, Path(folder).resolve()):
            raise SystemExit("a bound was exceeded")


if __name__ == "__main__":
    main()
