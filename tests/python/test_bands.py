"""One library for all sizes: its bands, the sizes that are tuned, and their shared weights."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import hone

TUNE = Path(sys.executable).with_name("tune")
RANDOM = np.random.default_rng(0)


def whole_numbers(*shape):
    """Their sums are exact in any order."""
    return RANDOM.integers(-3, 4, shape).astype(np.float32)


def save(model, **weights):
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    onnx.save(model, "model.onnx")


@pytest.fixture
def matrix(parse):
    w = whole_numbers(200, 400)
    save(parse("g (float[n, 200] x) => (float[n, 400] y) { y = MatMul(x, w) }"), w=w)
    return w


def headings():
    command = [TUNE, "show", "model.onnx", "--threads", "2", "--as", "trace"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [line for line in shown.splitlines() if line.startswith("# schedule")]


def recorded_sizes():
    lines = (line for file in Path("tuning-db").rglob("*.jsonl") for line in file.open())
    return {tuple(record["sizes"]) for record in map(json.loads, lines) if "sizes" in record}


def assert_right_at_every_size(matrix):
    model = hone.load("model.so")
    for rows in [*range(1, 16), 31, 100, 129, 700, 5000]:
        x = whole_numbers(rows, 200)
        np.testing.assert_array_equal(model.run({"x": x})["y"], x @ matrix)


def test_bands_are_right_at_every_size_and_share_one_copy_of_a_weight(matrix):
    hone.compile("model.onnx", "model.so", threads=2, quiet=True)
    assert len(headings()) > 1
    assert Path("model.weights").stat().st_size < 1.25 * matrix.nbytes
    assert_right_at_every_size(matrix)


def test_bands_of_a_convolution_share_their_filters(parse):
    text = "g (float[n, 64, 14, 14] x) => (float[n, 64, 12, 12] y) { y = Conv(x, w) }"
    save(parse(text), w=whole_numbers(64, 64, 3, 3))
    for library, dims in [("one.so", {"n": 1}), ("any.so", {})]:
        hone.compile("model.onnx", library, dims=dims, threads=2, quiet=True)
    assert Path("any.weights").stat().st_size < 1.1 * Path("one.weights").stat().st_size


def test_listed_sizes_are_tuned_and_serve_a_later_compilation_without_flags(matrix):
    tuning = hone.tune("model.onnx", trials=6, dims={"n": {3, 100}}, threads=2, quiet=True)
    assert (len(tuning.tasks), tuning.trials, tuning.wrong) == (1, 6, 0)
    assert recorded_sizes() == {(3,), (100,)}
    for file in Path("tuning-db").glob("*.jsonl"):
        if '"kind":"race"' in file.read_text():
            file.unlink()  # it may withhold a band
    hone.compile("model.onnx", "model.so", strict=True, threads=2, quiet=True)
    assert all(f"near {size}, within" in " ".join(headings()) for size in (3, 100))
    assert Path("model.weights").stat().st_size < 1.25 * matrix.nbytes
    assert_right_at_every_size(matrix)


@pytest.mark.usefixtures("matrix")
def test_a_sample_gives_the_sizes_to_tune():
    hone.tune("model.onnx", trials=1, inputs={"x": whole_numbers(37, 200)}, quiet=True)
    assert recorded_sizes() == {(37,)}


@pytest.mark.usefixtures("matrix")
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"inputs": {"z": whole_numbers(2, 200)}}, "no such input"),
        ({"inputs": {"x": whole_numbers(2, 7)}}, r"shape \[2, 7\], but the model takes"),
        ({"inputs": {"x": whole_numbers(9, 200)}, "dims": {"n": (1, 4)}}, "at most 4"),
        ({"dims": {"m": {1, 2}}}, "no such symbolic extent"),
    ],
)
def test_sizes_that_the_model_does_not_take_are_refused(flags, cause):
    with pytest.raises(hone.UsageError, match=cause):
        hone.compile("model.onnx", "model.so", **flags)
