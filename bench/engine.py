"""One inference engine in a process of its own, for timing.py.

    engine.py hone|onnxruntime|openvino|tvm MODEL DATA_SET THREADS RUNTIME_LIBRARY

It loads and runs the model, and prints its memory and what is wrong with its outputs as a line of
JSON. Then, for each number of seconds that it reads, it runs the model for that long and prints the
median time of a run. Before it prints a line, it waits until the engine's threads sleep.
"""

from __future__ import annotations

import ctypes
import json
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Array = NDArray[Any]
Inference = Callable[[], Sequence[Array]]

# By element type: the relative tolerance, and the absolute one as a share of the output's RMS.
TOLERANCE = {"float32": (1e-3, 1e-4), "float16": (1e-2, 2e-2)}
# A rounding flip spreads through a quantised network, so the outputs of a model named *_int8 are
# compared as a whole: this bounds the norm of the error, as a share of the output's.
QUANTISED_ERROR = 0.06

CACHE_LINE = 64
WARM_UP_SECONDS = 0.02
LONGEST_SPIN_SECONDS = 5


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


def aligned_zeros(like: Array) -> Array:
    """Make an array that starts on a cache line, as the peers' own tensors do."""
    room = np.zeros(like.nbytes + CACHE_LINE, np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    return room[start : start + like.nbytes].view(like.dtype).reshape(like.shape)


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
    api.hone_model_input.restype = ctypes.POINTER(ctypes.c_char_p)  # A port starts with its name.
    names = [api.hone_model_input(model, index)[0].decode() for index in range(len(inputs))]
    given = Tensors([inputs[name] for name in names])
    results = Tensors([aligned_zeros(array) for array in expected])

    def run() -> Sequence[Array]:
        if api.hone_run(context, given.described, len(inputs), results.described, len(expected)):
            raise RuntimeError(api.hone_last_error().decode())
        return results.arrays

    return run


def load_onnxruntime(
    model: str, inputs: dict[str, Array], expected: list[Array], threads: int
) -> Inference:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    # It refuses memory for an output whose shape the model declares wrongly, as exporters do.
    for port, array in zip(session.get_outputs(), expected, strict=True):
        extents = zip(port.shape, array.shape, strict=False)
        if any(isinstance(declared, int) and declared != real for declared, real in extents):
            return lambda: list(session.run(None, inputs))
    # As for the other engines, no input or output is copied or allocated in a run.
    outputs = [aligned_zeros(array) for array in expected]
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for port, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_output(port.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    def run() -> Sequence[Array]:
        session.run_with_iobinding(binding)
        return outputs

    return run


def load_openvino(model: str, inputs: dict[str, Array], threads: int) -> Inference:
    # Without this package OpenVINO does not report its use, from a process of its own.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True, share_outputs=True).values())


def load_tvm(library: str, inputs: dict[str, Array], threads: int) -> Inference:
    os.environ["TVM_NUM_THREADS"] = str(threads)
    import tvm
    from tvm import relax

    main = relax.VirtualMachine(tvm.runtime.load_module(library), tvm.cpu())["main"]
    given = [tvm.runtime.tensor(array) for array in inputs.values()]

    def run() -> Sequence[Array]:
        result = main(*given)
        # They stay TVM's tensors until they are checked, so that no conversion is timed.
        return [result] if isinstance(result, tvm.runtime.Tensor) else list(result)

    return run


def read_tensors(data_set: Path, kind: str) -> dict[str, Array]:
    files = sorted(data_set.glob(f"{kind}_*.pb"), key=lambda file: int(file.stem.split("_")[1]))
    arrays = {}
    for tensor in map(onnx.load_tensor, files):
        values = onnx.numpy_helper.to_array(tensor)
        arrays[tensor.name] = aligned_zeros(values)
        arrays[tensor.name][...] = values
    return arrays


def write_data_set(folder: Path, inputs: dict[str, Array], outputs: dict[str, Array]) -> None:
    """Write named tensors as input_I.pb and output_I.pb."""
    folder.mkdir(parents=True, exist_ok=True)
    for kind, arrays in (("input", inputs), ("output", outputs)):
        for position, (name, array) in enumerate(arrays.items()):
            tensor = onnx.numpy_helper.from_array(array, name)
            onnx.save_tensor(tensor, folder / f"{kind}_{position}.pb")


def mismatch(outputs: Sequence[Array], expected: Sequence[Array], most_error: float = 0) -> str:
    """Say how the first wrong output is wrong, or return "" if none is.

    With `most_error`, floats are compared as a whole: it bounds the norm of their error, as a share
    of their own.
    """
    for got, want in zip(outputs, expected, strict=True):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"got {got.dtype}{got.shape}, expected {want.dtype}{want.shape}"
        exact = want.astype(np.float64)
        if most_error and want.dtype.name in TOLERANCE:
            error, norm = np.linalg.norm(got - exact), np.linalg.norm(exact)
            if not error <= most_error * norm:
                return f"the error's norm is {error / norm:.2g} of the output's, over {most_error}"
            continue
        relative, share = TOLERANCE.get(want.dtype.name, (0.0, 0.0))
        close = np.isclose(got, exact, rtol=relative, atol=share * np.sqrt(np.mean(exact**2)))
        if not close.all():
            largest = np.abs(got - exact).max()
            return f"{np.sum(~close)} of {want.size} elements differ, by up to {largest:.2g}"
    return ""


def allowed_error(model: Path) -> float:
    """Give the `most_error` for the model in a folder."""
    if (stated := model / "tolerance.txt").exists():
        return float(stated.read_text())
    return QUANTISED_ERROR if model.name.endswith("_int8") else 0


def check(outputs: Sequence[Array], expected: Sequence[Array]) -> None:
    if problem := mismatch(outputs, expected):
        raise SystemExit(f"wrong output: {problem}")


def peak_megabytes() -> float:
    """Return this process's peak resident memory since the last `forget_peak`."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM:")) / 1024


def forget_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def other_thread_runs() -> bool:
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # It has just ended.
            state = (task / "stat").read_text().rpartition(")")[2].split()[0]
            if state == "R" and int(task.name) != threading.get_native_id():
                return True
    return False


def wait_until_idle() -> None:
    """Wait for the engine's threads to stop spinning, since they would slow the next engine."""
    deadline, quiet_looks = time.perf_counter() + LONGEST_SPIN_SECONDS, 0
    while quiet_looks < 3:
        if time.perf_counter() > deadline:
            raise SystemExit("the engine's threads never sleep, so no other can be timed fairly")
        time.sleep(0.002)
        quiet_looks = 0 if other_thread_runs() else quiet_looks + 1


def time_runs(run: Callable[[], object], duration: float, at_least: int) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + duration
    while (start := time.perf_counter()) < end or len(times) < at_least:
        run()
        times.append(time.perf_counter() - start)
    return times


def main() -> None:
    engine, model, folder, threads, runtime = sys.argv[1:]
    data_set = Path(folder)
    inputs = read_tensors(data_set, "input")
    expected = list(read_tensors(data_set, "output").values())

    ctypes.CDLL(None).malloc_trim(0)  # Or the engine would get what was just freed uncounted.
    forget_peak()
    before = peak_megabytes()
    if engine == "hone":
        run = load_hone(runtime, model, inputs, expected, int(threads))
    elif engine == "onnxruntime":
        run = load_onnxruntime(model, inputs, expected, int(threads))
    else:
        load = {"openvino": load_openvino, "tvm": load_tvm}[engine]
        run = load(model, inputs, int(threads))
    run()
    first_peak = peak_megabytes()
    forget_peak()
    run()  # ONNX Runtime plans its memory from the first run, and settles in the second.
    outputs = run()
    later_peak = peak_megabytes()

    arrays = [np.from_dlpack(output) for output in outputs] if engine == "tvm" else outputs
    loaded = {
        "peak_megabytes": max(first_peak, later_peak) - before,
        "running_megabytes": later_peak - before,
        "mismatch": mismatch(arrays, expected, allowed_error(data_set.parent)),
    }
    serve_bursts(run, loaded)


def serve_bursts(run: Callable[[], object], greeting: object) -> None:
    wait_until_idle()
    print(json.dumps(greeting), flush=True)
    for line in sys.stdin:
        # This wakes the threads, and takes the caches back from the other engines.
        time_runs(run, WARM_UP_SECONDS, at_least=1)
        times = time_runs(run, float(line), at_least=2)
        wait_until_idle()
        print(statistics.median(times), flush=True)


if __name__ == "__main__":
    main()
