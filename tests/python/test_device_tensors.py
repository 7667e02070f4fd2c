"""Tensors that stay on a CUDA device, in the emulation that scripts/test builds."""

import ctypes
import multiprocessing
from pathlib import Path

import numpy as np
import pytest

import hone

EMULATION = Path(__file__).parents[2] / "build/tests/cuda-emulation"
DOUBLE = "g (float[n] x) => (float[n] y) { y = Add(x, x) }"

pytestmark = pytest.mark.skipif(not EMULATION.exists(), reason="there is no emulation of CUDA")


@pytest.fixture
def emulated(parse, monkeypatch):
    """Calls a function in a new process, since the loader reads its path only at the start."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(EMULATION))
    monkeypatch.setenv("EMULATED_LOG", "log")
    hone.compile(parse(DOUBLE), "model.so", target="cuda", quiet=True)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield pool.apply


def transfers():
    lines = Path("log").read_text().splitlines()
    return [line for line in lines if line.split()[0] in ("upload", "download", "copy")]


def new_stream():
    driver, context, stream = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxPushCurrent_v2(context)
    driver.cuStreamCreate(ctypes.byref(stream), 1)
    return stream.value


def double_on_three_streams():
    model = hone.load("model.so")
    Path("log").write_text("")
    y = model.run_on_device({"x": np.float32([1, 2, 3])}, stream=new_stream())["y"]
    y = hone.load("model.so").run_on_device({"x": y}, stream=0)["y"]
    return y.shape, model.run({"x": y})["y"].tolist()


def test_outputs_are_fed_back_without_a_copy_whatever_the_stream(emulated):
    assert emulated(double_on_three_streams) == ((3,), [8, 16, 24])
    assert transfers() == ["upload 12", "download 12"]


def feed_the_other_device():
    y = hone.load("model.so", device=1).run_on_device({"x": [1]})["y"]
    with pytest.raises(BufferError):
        y.__dlpack__(copy=True)
    with pytest.raises(hone.Error) as refusal:
        hone.load("model.so").run({"x": y})
    return y.__dlpack_device__(), str(refusal.value)


def test_a_tensor_on_another_device_is_refused(emulated):
    device, error = emulated(feed_the_other_device)
    assert device == (2, 1)
    assert "'x' is not on the CPU or on the model's device, cuda:0" in error


def bind_on_the_second_device(model):
    providers = [("CUDAExecutionProvider", {"device_id": 1}), "CPUExecutionProvider"]
    session = hone.InferenceSession(model, providers=providers)
    x = hone.OrtValue.ortvalue_from_numpy(np.float32([1, 2]), "cuda", 1)
    y = hone.OrtValue.ortvalue_from_shape_and_type([2], np.float32, "cuda", 1)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_output("y", "cuda", 1, np.float32, [2], y.data_ptr())
    session.run_with_iobinding(binding)
    binding.bind_input("x", "cuda", 1, np.float32, [2], y.data_ptr())
    binding.bind_output("y", "cuda", 1)
    session.run_with_iobinding(binding)
    (z,) = binding.get_outputs()
    return hone.get_device(), session.get_providers()[0], z.device_name(), z.numpy().tolist()


def test_providers_choose_the_device_and_values_stay_there(emulated, parse):
    result = emulated(bind_on_the_second_device, (parse(DOUBLE).SerializeToString(),))
    assert result == ("GPU", "CUDAExecutionProvider", "cuda", [4, 8])
    assert transfers()[-3:] == ["upload 8", "copy 8", "download 8"]


def test_a_model_for_the_cpu_has_no_device(load_text):
    model = load_text("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    with pytest.raises(hone.Error, match="only for CUDA"):
        model.run_on_device({"x": [1]})
