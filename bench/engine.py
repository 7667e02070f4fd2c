"""One inference engine in a process of its own, for compare.py.

    engine.py hone|onnxruntime|openvino MODEL DATA_SET THREADS RUNTIME_LIBRARY

It loads the model, checks its outputs and prints "ready". Then, for each number of seconds that
it reads, it runs the model for that long and prints the median time of a run.
"""

from __future__ import annotations

import ctypes
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Array = NDArray[Any]
Inference = Callable[[], Sequence[Array]]

# By element type: the relative tolerance, and the absolute one as a share of the output's RMS.
TOLERANCE = {"float32": (1e-3, 1e-4), "float16": (1e-2, 2e-2)}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


class Tensors:
    """Arrays, and their descriptions for Hone's C API."""

    CPU = 1

    def __init__(self, arrays: Sequence[Array]) -> None:
        self.arrays = arrays
        self.shapes = [np.array(array.shape, np.int64) for array in arrays]
        self.described = (DLTensor * len(arrays))(*map(self.describe, arrays, self.shapes))

    def describe(self, array: Array, shape: Array) -> DLTensor:
        return DLTensor(
            data=array.ctypes.data,
            device_type=self.CPU,
            ndim=array.ndim,
            code={"i": 0, "u": 1, "f": 2, "b": 6}[array.dtype.kind],
            bits=8 * array.itemsize,
            lanes=1,
            shape=shape.ctypes.data,
        )


def load_hone(
    runtime: str, library: str, inputs: dict[str, Array], expected: list[Array], threads: int
) -> Inference:
    api = ctypes.CDLL(runtime)
    api.hone_last_error.restype = ctypes.c_char_p
    api.hone_model_load.restype = api.hone_context_create.restype = ctypes.c_void_p

    def checked(handle: int | None) -> ctypes.c_void_p:
        if handle is None:
            raise RuntimeError(api.hone_last_error().decode())
        return ctypes.c_void_p(handle)

    model = checked(api.hone_model_load(library.encode()))
    context = checked(api.hone_context_create(model, threads))
    given = Tensors(list(inputs.values()))
    results = Tensors([np.zeros_like(array) for array in expected])

    def run() -> Sequence[Array]:
        if api.hone_run(context, given.described, len(inputs), results.described, len(expected)):
            raise RuntimeError(api.hone_last_error().decode())
        return results.arrays

    return run


def load_onnxruntime(model: str, inputs: dict[str, Array], threads: int) -> Inference:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: list(session.run(None, inputs))


def load_openvino(model: str, inputs: dict[str, Array], threads: int) -> Inference:
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True, share_outputs=True).values())


def read_tensors(data_set: Path, kind: str) -> dict[str, Array]:
    files = sorted(data_set.glob(f"{kind}_*.pb"), key=lambda file: int(file.stem.split("_")[1]))
    tensors = [onnx.load_tensor(file) for file in files]
    return {tensor.name: onnx.numpy_helper.to_array(tensor).copy() for tensor in tensors}


def check(outputs: Sequence[Array], expected: Sequence[Array]) -> None:
    for got, want in zip(outputs, expected, strict=True):
        relative, share = TOLERANCE.get(want.dtype.name, (0.0, 0.0))
        rms = float(np.sqrt(np.mean(want.astype(np.float64) ** 2)))
        np.testing.assert_allclose(got, want, rtol=relative, atol=share * rms)


def median_seconds(run: Inference, duration: float) -> float:
    run()  # Wakes the threads, and takes the caches back from the other engines.
    times: list[float] = []
    while len(times) < 2 or sum(times) < duration:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    engine, model, data_set, threads, runtime = sys.argv[1:]
    inputs = read_tensors(Path(data_set), "input")
    expected = list(read_tensors(Path(data_set), "output").values())
    if engine == "hone":
        run = load_hone(runtime, model, inputs, expected, int(threads))
    else:
        load = {"onnxruntime": load_onnxruntime, "openvino": load_openvino}[engine]
        run = load(model, inputs, int(threads))
    check(run(), expected)
    print("ready", flush=True)
    for line in sys.stdin:
        print(median_seconds(run, float(line)), flush=True)


if __name__ == "__main__":
    main()
