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
    """Along the last axis, with the low bits of a byte first."""
    count = 8 // bits
    whole = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % count)])
    return sum(whole[..., i::count] << i * bits for i in range(count))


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


def block_product(bits, block, depth, zeros_kind, level, columns=COLUMNS):
    """A MatMulNBits, and its weights as floats."""
    blocks, top = -(-depth // block), 2**bits - 1
    values = integers(np.uint8, columns, blocks, block, high=top)
    values[0], values[1] = top, 0
    steps = scales(columns, blocks) * np.sign(floats(columns, blocks))
    zeros, given = np.full((columns, blocks), 2 ** (bits - 1)), None
    if zeros_kind == "packed":
        zeros = integers(np.uint8, columns, blocks, high=top)
        zeros[0], zeros[1] = 0, top
        given = packed(zeros, bits)
    elif zeros_kind == "float":
        zeros = given = top * np.abs(floats(columns, blocks))
    weights = (values - zeros[..., None].astype(float)) * steps[..., None]
    inputs = [Input(np.float32(0), ["rows", depth]), packed(values, bits), steps, given]
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    case = Case("MatMulNBits", inputs, attributes).having(accuracy_level=level)
    return case, weights.reshape(columns, -1)[:, :depth].T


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
        (8, 512, 1024, "packed"),
        (2, 32, 96, "packed"),
    ]
    cases, weights = zip(*(block_product(*form, level) for form in formats), strict=True)
    model, inputs, outputs = joined(cases)
    library = compiled(model, target=target)
    for rows in ROWS:
        feed = [activations(rows, depth, block) for _, block, depth, _ in formats]
        results = library.run(dict(zip(inputs, feed, strict=True)))
        for name, a, w, (_, block, _, _) in zip(outputs, feed, weights, formats, strict=True):
            assert_is_product(results[name], rounded_to_bytes(a, block) if level == 4 else a, w)


def test_half_precision_with_a_bias_is_rounded_to_bytes_too():
    values, steps = integers(np.uint8, COLUMNS, 2, 32, high=15), np.float16(scales(COLUMNS, 2))
    a, bias = np.float16(integers(np.int8, 5, 64, low=-127)), np.float16(floats(COLUMNS))
    a[:, ::32], a[:, 1::32] = 127, 0.25
    inputs = [Input(a), packed(values, 4), steps, None, None, bias]
    case = Case("MatMulNBits", inputs, {"K": 64, "N": COLUMNS, "block_size": 32})
    model, (name,), (result,) = joined([case.having(accuracy_level=4)])
    weights = ((values - 8.0) * steps[..., None]).reshape(COLUMNS, 64).T
    sums = np.rint(a.astype(float)) @ weights
    error = np.abs(compiled(model).run({name: a})[result] - (sums + bias))
    assert (error <= 2.0**-10 * (np.abs(sums) + 1)).all()


@pytest.mark.parametrize("columns", [43, 640])
def test_the_products_of_a_gated_layer_share_a_kernel(columns):
    nodes, constants, weights = [], {}, {}
    for name in "gate", "up":
        case, weights[name] = block_product(4, 32, 96, None, 4, columns)
        constants |= {f"{name}_bits": case.inputs[1], f"{name}_scales": case.inputs[2] / 8}
        attributes = case.attributes | {"domain": "com.microsoft"}
        nodes.append(node("MatMulNBits", f"a {name}_bits {name}_scales", name, **attributes))
    nodes += [node("Sigmoid", "gate", "open"), node("Mul", "open up")]
    model = model_of(nodes, {"a": Input(np.float32(0), ["rows", 96])}, constants, ["y"])
    assert shown(model, "graph").count(f": f32[n0, {columns}] = ") == 1
    library = compiled(model)
    for rows in ROWS:
        a = activations(rows, 96, 32)
        gate, up = (rounded_to_bytes(a, 32) @ w / 8 for w in weights.values())
        want = up / (1 + np.exp(-gate))
        np.testing.assert_allclose(library.run({"a": a})["y"], want, atol=2e-5 * abs(up).max())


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
        (4, "neoverse-v1", "smmla"),
        (8, "haswell", "vpmaddwd"),
        (8, "neoverse-v1", "usdot"),
    ],
)
def test_the_targets_best_instruction_is_used(bits, target, instruction):
    model, _, _ = joined([block_product(bits, 32, 64, None, 4, columns=48)[0]])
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


@pytest.mark.parametrize("bits", [4, 8])
def test_a_tied_embedding_is_stored_once(bits):
    values, steps = integers(np.uint8, 2000, 4, 32, high=2**bits - 1), scales(2000, 4)
    table = ((values - 2.0 ** (bits - 1)) * steps[..., None]).reshape(2000, 128)
    common = {"domain": "com.microsoft", "bits": bits, "block_size": 32}
    nodes = [
        node("Reshape", "q flat", "rows"),
        node("GatherBlockQuantized", "rows ids s", "x", **common),
        node("MatMulNBits", "x q s", K=128, N=2000, accuracy_level=4, **common),
    ]
    constants = {"q": packed(values, bits), "s": steps, "flat": np.int64([2000, 16 * bits])}
    model = model_of(nodes, {"ids": Input(np.int64(0), ["n"])}, constants, ["x", "y"])
    ids = np.int64([1999, 0, 77])
    outputs = compiled(model).run({"ids": ids})
    np.testing.assert_array_equal(outputs["x"], np.float32(table[ids]))
    want = table[ids] @ table.T
    assert np.linalg.norm(outputs["y"] - want) < 0.01 * np.linalg.norm(want)
    assert stored_share(model) < 1.1


def test_one_row_has_a_schedule_that_prefetches():
    model, _, _ = joined([block_product(4, 32, 576, None, 4, columns=960)[0]])
    assert "\nprefetch(" in shown(model, "trace")
