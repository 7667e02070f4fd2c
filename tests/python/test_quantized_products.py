"""Products and gathers of quantised tensors: their results at several lengths, and their form."""

from pathlib import Path

import numpy as np
import pytest
from against_onnxruntime import (
    Case,
    Input,
    compiled,
    floats,
    integers,
    is_close,
    joined,
    model_of,
    node,
    reference,
    scales,
    shown,
)

u8, i8 = np.uint8, np.int8


def test_a_symbolic_sum_is_in_integers_and_never_overflows():
    nodes = [
        node("DequantizeLinear", "a s za", "left"),
        node("DequantizeLinear", "b s zb", "right"),
        node("MatMul", "left right"),
    ]
    inputs = {"a": Input(u8(0), [3, "n"]), "b": Input(u8(0), ["n", 20])}
    model = model_of(nodes, inputs, {"s": np.float32(0.5), "za": u8(3), "zb": u8(255)}, ["y"])
    assert "i32(x0[i0, k0]) * i32(x1[k0, i1])" in shown(model, "graph")

    library = compiled(model)
    for n in 1, 37, 33025, 33026, 50001:
        a, b = integers(u8, 3, n, low=240), integers(u8, n, 20, high=15)
        want = (a.astype(np.int64) - 3) @ (b.astype(np.int64) - 255) / 4
        np.testing.assert_allclose(library.run({"a": a, "b": b})["y"], want, rtol=2e-6)


@pytest.mark.parametrize("peak", [64, 65])
def test_weights_of_a_reduced_range_take_the_shorter_instruction(peak):
    w = integers(i8, 42, 70, low=-peak, high=peak)
    w[:, 0], w[:, 1] = peak, -peak
    a = integers(u8, 9, 42)
    a[0] = 255
    model = model_of([node("MatMulInteger", "a w")], {"a": Input(a)}, {"w": w}, ["y"])
    np.testing.assert_array_equal(compiled(model).run({"a": a})["y"], a.astype(int) @ w)

    assert ("vpmaddubsw" in shown(model, "asm", "--target", "haswell")) == (peak == 64)
    with_vnni = shown(model, "trace", "--target", "cascadelake")
    assert "vpdpbusd" in with_vnni


@pytest.mark.parametrize(("depth", "bits"), [(96, 4), (2048, 4), (72, 8)])
def test_block_quantized_weights_serve_any_number_of_rows(depth, bits):
    blocks = -(-depth // 32)
    inputs = [Input(floats(1, depth), ["rows", depth]), integers(u8, 150, blocks, 4 * bits)]
    inputs += [scales(150, blocks), integers(u8, 150, -(-blocks * bits // 8)), None, floats(150)]
    attributes = {"K": depth, "N": 150, "bits": bits, "block_size": 32}
    model, (name,), (result,) = joined([Case("MatMulNBits", inputs, attributes)])
    library, expected = compiled(model), reference(model)
    for rows in 1, 11, 301:
        feed = {name: floats(rows, depth)}
        assert is_close(library.run(feed)[result], expected(feed)[result], 2e-5)


def test_a_gather_leaves_its_table_in_bytes():
    table = {"w": integers(i8, 64, 1000), "s": scales(1000), "z": integers(i8, 1000)}
    nodes = [
        node("DequantizeLinear", "w s z", "columns"),
        node("Transpose", "columns", "rows"),
        node("Gather", "rows ids"),
    ]
    ids = np.int64([[5, -1], [999, 0]])
    model = model_of(nodes, {"ids": Input(ids)}, table, ["y"])
    got = compiled(model).run({"ids": ids})["y"]
    np.testing.assert_array_equal(got, reference(model)({"ids": ids})["y"])
    assert Path("model.weights").stat().st_size < 1.5 * table["w"].size
