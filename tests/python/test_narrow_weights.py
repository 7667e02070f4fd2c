"""Weights of 4, 8 and 16 bits: products against NumPy's, and that the weights stay narrow."""

import platform
from pathlib import Path

import numpy as np
import pytest
from against_onnxruntime import (
    Case,
    Input,
    compiled,
    floats,
    integers,
    joined,
    model_of,
    node,
    scales,
    shown,
)
from ml_dtypes import bfloat16, int4, uint4
from onnx import TensorProto

COLUMNS = 43
ROWS = 1, 2, 13, 70


def packed(values, bits):
    """Along the last axis, with the low half of a byte first."""
    if bits == 8:
        return values
    even = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, values.shape[-1] % 2)])
    return even[..., ::2] | even[..., 1::2] << 4


def rounded_to_bytes(a, block):
    blocks = np.pad(a, [(0, 0), (0, -a.shape[1] % block)]).reshape(len(a), -1, block)
    steps = np.abs(blocks).max(axis=2, keepdims=True) / 127
    counts = np.rint(np.divide(blocks, steps, out=np.zeros_like(blocks), where=steps > 0))
    return (counts * steps).reshape(len(a), -1)[:, : a.shape[1]]


def activations(rows, depth, block):
    """Each lies clear of a tie between two bytes. The first row is at the extreme, and the last
    starts with a block of zeros."""
    a = integers(np.int8, rows, depth, low=-126, high=126) + 0.4 * floats(rows, depth)
    a[:, ::block] = 127
    a[0] = -127
    a[-1, : block * (rows > 1)] = 0
    return a * scales(rows, 1)


def block_product(bits, block, depth, zeros_kind, level):
    """A MatMulNBits, and its weights as floats."""
    blocks, top = -(-depth // block), 2**bits - 1
    values = integers(np.uint8, COLUMNS, blocks, block, high=top)
    values[0], values[1] = top, 0
    steps = scales(COLUMNS, blocks) * np.sign(floats(COLUMNS, blocks))
    zeros, given = np.full((COLUMNS, blocks), 2 ** (bits - 1)), None
    if zeros_kind == "packed":
        zeros = integers(np.uint8, COLUMNS, blocks, high=top)
        zeros[0], zeros[1] = 0, top
        given = packed(zeros, bits)
    elif zeros_kind == "float":
        zeros = given = top * np.abs(floats(COLUMNS, blocks))
    weights = (values - zeros[..., None].astype(float)) * steps[..., None]
    inputs = [Input(np.float32(0), ["rows", depth]), packed(values, bits), steps, given]
    attributes = {"K": depth, "N": COLUMNS, "bits": bits, "block_size": block}
    case = Case("MatMulNBits", inputs, attributes).having(accuracy_level=level)
    return case, weights.reshape(COLUMNS, -1)[:, :depth].T


def assert_is_product(got, a, weights):
    """Each term may cost a rounding, as may taking a zero point from it."""
    bound = len(weights) * 2.0**-24 * np.abs(a) @ (np.abs(weights) + np.abs(weights).max() / 16)
    assert (np.abs(got - a.astype(float) @ weights) <= bound).all()


@pytest.mark.parametrize("target", ["native", "haswell", "x86-64"])
@pytest.mark.parametrize("level", [0, 4])
def test_matmul_nbits(level, target):
    if target != "native" and platform.machine() != "x86_64":
        pytest.skip("this processor cannot run it")
    formats = [
        (4, 16, 48, None),
        (4, 32, 100, "packed"),
        (4, 64, 128, "float"),
        (4, 256, 700, None),
        (8, 32, 96, None),
        (8, 128, 300, "packed"),
    ]
    cases, weights = zip(*(block_product(*form, level) for form in formats), strict=True)
    model, inputs, outputs = joined(cases)
    library = compiled(model, target=target)
    for rows in ROWS:
        feed = [activations(rows, depth, block) for _, block, depth, _ in formats]
        results = library.run(dict(zip(inputs, feed, strict=True)))
        for name, a, w, (_, block, _, _) in zip(outputs, feed, weights, formats, strict=True):
            assert_is_product(results[name], rounded_to_bytes(a, block) if level == 4 else a, w)


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_rounding_to_bytes_hides_no_special_value(special):
    model, (name,), (result,) = joined([block_product(4, 32, 64, None, 4)[0]])
    a = floats(3, 64)
    a[1, 40] = special
    finite = np.isfinite(compiled(model).run({name: a})[result])
    assert finite[[0, 2]].all()
    assert not finite[1].any()


@pytest.mark.parametrize(
    ("bits", "target", "instruction"),
    [
        (4, "haswell", "vpmaddubsw"),
        (4, "cascadelake", "vpdpbusd"),
        (4, "alderlake", "vpdpbusd"),
        (4, "neoverse-n1", "sdot"),
        (8, "haswell", "vpmaddwd"),
        (8, "neoverse-v1", "usdot"),
    ],
)
def test_the_targets_best_instruction_is_used(bits, target, instruction):
    model, _, _ = joined([block_product(bits, 32, 64, None, 4)[0]])
    assert instruction in shown(model, "asm", "--target", target)


def dequantized(dtype, low, high, block):
    q, zeros = (integers(np.int16, n, 512, low=low, high=high) for n in (300, -(-300 // block)))
    steps = scales(*zeros.shape)
    weights = (q - zeros.repeat(block, 0)[:300]) * steps.repeat(block, 0)[:300].astype(float)
    constants = {"q": q.astype(dtype), "s": steps, "z": zeros.astype(dtype)}
    return node("DequantizeLinear", "q s z", "w", axis=0, block_size=block), constants, weights


def widened(dtype):
    q = floats(300, 512).astype(dtype)
    return node("Cast", "q", "w", to=TensorProto.FLOAT), {"q": q}, q.astype(float)


NARROW = {
    "int4": dequantized(int4, -8, 7, 32),
    "uint4": dequantized(uint4, 0, 15, 50),
    "int8": dequantized(np.int8, -128, 127, 64),
    "uint8": dequantized(np.uint8, 0, 255, 32),
    "float16": widened(np.float16),
    "bfloat16": widened(bfloat16),
}


def stored_share(model):
    """The size of the weights file, as a share of that of the model."""
    return (Path("model.weights").stat().st_size - 4096) / model.ByteSize()


@pytest.mark.parametrize("kind", NARROW)
def test_weights_are_widened_only_in_the_product(kind):
    widening, constants, weights = NARROW[kind]
    inputs = {"a": Input(np.float32(0), ["rows", 300])}
    model = model_of([widening, node("MatMul", "a w")], inputs, constants, ["y"])
    library = compiled(model)
    assert stored_share(model) < 1.25
    for rows in ROWS:
        a = floats(rows, 300)
        assert_is_product(library.run({"a": a})["y"], a, weights)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_a_model_in_16_bits_keeps_its_weights_so(dtype):
    w, a = floats(300, 512).astype(dtype), floats(3, 300).astype(dtype)
    model = model_of([node("MatMul", "a w")], {"a": Input(a, ["rows", 300])}, {"w": w}, ["y"])
    got, want = compiled(model).run({"a": a})["y"], a.astype(float) @ w.astype(float)
    np.testing.assert_allclose(got.astype(float), want, rtol=2**-8, atol=1e-4)
    assert stored_share(model) < 1.25


def test_a_tied_embedding_is_stored_once():
    values, steps = integers(np.uint8, 2000, 4, 32, high=15), scales(2000, 4)
    table = ((values - 8.0) * steps[..., None]).reshape(2000, 128)
    common = {"domain": "com.microsoft", "bits": 4, "block_size": 32}
    nodes = [
        node("Reshape", "q flat", "rows"),
        node("GatherBlockQuantized", "rows ids s", "x", **common),
        node("MatMulNBits", "x q s", K=128, N=2000, accuracy_level=4, **common),
    ]
    constants = {"q": packed(values, 4), "s": steps, "flat": np.int64([2000, 64])}
    model = model_of(nodes, {"ids": Input(np.int64(0), ["n"])}, constants, ["x", "y"])
    ids = np.int64([1999, 0, 77])
    outputs = compiled(model).run({"ids": ids})
    np.testing.assert_array_equal(outputs["x"], np.float32(table[ids]))
    want = table[ids] @ table.T
    assert np.linalg.norm(outputs["y"] - want) < 0.01 * np.linalg.norm(want)
    assert stored_share(model) < 1.1
