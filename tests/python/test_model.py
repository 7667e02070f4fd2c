import multiprocessing
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import hone


class Foreign:
    """Another library's array, known only through DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.fixture(scope="module")
def model(load_text):
    return load_text(
        """g (float[n, 4] x, int64[2] ids) => (float[n, 4] twice, float[n, 2] picked) {
            twice = Add(x, x)
            picked = Gather<axis = 1>(x, ids)
        }""",
        threads=2,
    )


def counting(rows):
    return np.arange(4 * rows, dtype=np.float32).reshape(rows, 4)


def check(model, rows, disguise=lambda x: x):
    x = counting(rows)
    outputs = model.run({"ids": np.array([3, 0]), "x": disguise(x)})
    assert list(outputs) == ["twice", "picked"]
    np.testing.assert_array_equal(outputs["twice"], 2 * x, strict=True)
    np.testing.assert_array_equal(outputs["picked"], x[:, [3, 0]], strict=True)


def test_describes_its_ports(model):
    assert model.inputs == (
        hone.Port("x", np.dtype(np.float32), ("n", 4)),
        hone.Port("ids", np.dtype(np.int64), (2,)),
    )
    assert model.outputs[1].shape == ("n", 2)


@pytest.mark.parametrize(
    "disguise",
    [
        Foreign,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda x: Foreign(np.asfortranarray(x)),
        lambda x: x.astype(">f4"),
        lambda x: np.repeat(x, 2, axis=0)[::2],
        lambda x: np.frombuffer(x.tobytes(), np.float32).reshape(x.shape),
        lambda x: np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(x.shape),
    ],
)
def test_takes_an_array_in_any_form(model, disguise):
    check(model, 3, disguise)


@pytest.mark.parametrize("name", ["bool", "int8", "uint16", "uint64", "float16", "double"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3,)])
def test_keeps_types_and_shapes(load_text, name, shape):
    declared = name + (str(list(shape)) if shape else "")
    copy = load_text(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}")
    x = np.ones(shape, name)
    np.testing.assert_array_equal(copy.run({"x": x})["y"], x, strict=True)


@pytest.mark.parametrize("disguise", [np.asarray, Foreign])
def test_copies_neither_inputs_nor_outputs(model, disguise):
    x = counting(250_000)
    tracemalloc.start()  # which counts NumPy's buffers
    outputs = model.run({"x": disguise(x), "ids": [0, 1]})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 100
    assert not outputs["twice"].flags.owndata
    assert outputs["twice"].flags.writeable


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": counting(1), "id": [0, 1]}, "did you mean 'ids'"),
        ({"x": counting(1)}, "'ids' is missing"),
        ({"x": np.ones((1, 4)), "ids": [0, 1]}, "'x' must have type float32, not float64"),
        ({"x": counting(1), "ids": [0.5, 1]}, "'ids' must have type int64, not float64"),
        ({"x": counting(1), "ids": [[0], [1, 2]]}, "'ids' cannot be read"),
        ({"x": counting(1)[0], "ids": [0, 1]}, r"'x'.*\[n, 4\]"),
        ({"x": counting(1), "ids": [0, 4]}, "out of range"),
    ],
)
def test_refuses_inputs_by_name_and_carries_on(model, inputs, message):
    with pytest.raises(hone.Error, match=message):
        model.run(inputs)
    check(model, 2)


def test_refuses_damaged_weights(example):
    weights = hone.compile(example / "model.onnx", "m.so").files[1]
    damaged = bytearray(weights.read_bytes())
    damaged[-1] ^= 1
    weights.write_bytes(damaged)
    with pytest.raises(hone.Error, match=r"m\.weights is damaged"):
        hone.load(Path("m.so"))


def test_serves_many_threads(model):
    with ThreadPoolExecutor(8) as callers:
        list(callers.map(lambda rows: check(model, rows), range(1, 4000, 20)))


def test_python_may_exit_while_a_daemon_thread_runs_it(example):
    hone.compile(example / "model.onnx", "m.so")
    script = """if True:
        import hone, numpy, threading, time
        model = hone.load("m.so")
        inputs = {"image": numpy.zeros(model.inputs[0].shape, "f4")}
        def serve():
            while True:
                model.run(inputs)
        threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.1)
    """
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_survives_a_fork(model):
    check(model, 50_000)
    child = multiprocessing.get_context("fork").Process(target=check, args=(model, 50_000))
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.fixture(scope="module")
def slow_model(load_text):
    """Its last kernel fails, after some seconds."""
    products = "\n".join(f"x{i + 1} = MatMul(x{i}, x0)" for i in range(400))
    model = load_text(
        f"""g (float[1024, 1024] x0, int64[1] ids) => (float[1, 1024] y) {{
            {products}
            y = Gather(x400, ids)
        }}""",
        threads=1,
    )
    return lambda: model.run({"x0": np.eye(1024, dtype=np.float32), "ids": [1024]})


def test_lets_another_thread_run_and_ctrl_c_stop_it_midway(slow_model):
    main = threading.main_thread().ident

    def interrupt_once_running():
        while sys._current_frames()[main].f_code is not hone.Model._run.__code__:
            threading.Event().wait(0.01)
        threading.Event().wait(0.05)
        signal.pthread_kill(main, signal.SIGINT)

    threading.Thread(target=interrupt_once_running, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as raised:
        slow_model()
    assert raised.traceback[-1].name == "_run"
    assert raised.value.__context__ is None
