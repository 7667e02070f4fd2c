"""The queries, keys and values of a decoder come from one product, whatever their weights are."""

import numpy as np
import pytest
from against_onnxruntime import (
    Input,
    compiled,
    floats,
    integers,
    is_close,
    model_of,
    node,
    reference,
    scales,
    shown,
)
from onnx import TensorProto

import hone

DEPTH, HEAD_SIZE = 64, 8
COLUMNS = {"q": 48, "k": 24, "v": 24}


def in_floats(name, columns):
    return [node("MatMul", f"x {name}w", name)], {f"{name}w": floats(DEPTH, columns) / 4}


def in_halves_with_a_bias(name, columns):
    nodes = [
        node("Cast", f"{name}h", f"{name}w", to=TensorProto.FLOAT),
        node("MatMul", f"x {name}w", f"{name}p"),
        node("Add", f"{name}p {name}b", name),
    ]
    halves = np.float16(floats(DEPTH, columns) / 4)
    return nodes, {f"{name}h": halves, f"{name}b": floats(columns)}


def in_blocks(name, columns, level=0):
    constants = {
        f"{name}w": integers(np.uint8, columns, 2, 16),
        f"{name}s": scales(columns, 2),
        f"{name}z": integers(np.uint8, columns, 1),
    }
    attributes = {"K": DEPTH, "N": columns, "block_size": 32, "accuracy_level": level}
    inputs = " ".join(["x", *constants])
    return [node("MatMulNBits", inputs, name, domain="com.microsoft", **attributes)], constants


def in_blocks_of_bytes(name, columns):
    return in_blocks(name, columns, level=4)


def unlike_each_other(name, columns):
    return {"q": in_blocks, "k": in_floats, "v": in_halves_with_a_bias}[name](name, columns)


@pytest.mark.parametrize(
    "project", [in_floats, in_halves_with_a_bias, in_blocks, in_blocks_of_bytes, unlike_each_other]
)
def test_projections(project):
    nodes, constants = [], {}
    for name, columns in COLUMNS.items():
        own_nodes, own_constants = project(name, columns)
        nodes += own_nodes
        constants |= own_constants
    outputs = ["y", "keys", "values"]
    heads = {"num_heads": 6, "kv_num_heads": 3, "domain": "com.microsoft"}
    nodes.append(node("GroupQueryAttention", "q k v pk pv last total", **heads))
    nodes[-1].output[:] = outputs
    past = Input(np.float32(0), [1, 3, "p", HEAD_SIZE])
    inputs = {"x": Input(np.float32(0), [1, "n", DEPTH]), "pk": past, "pv": past}
    inputs |= {"last": Input(np.int32([0])), "total": Input(np.int32(0))}
    model = model_of(nodes, inputs, constants, outputs)
    is_joined = f", {sum(COLUMNS.values())}]" in shown(model, "graph")
    assert is_joined == (project is not unlike_each_other)

    if project is in_blocks_of_bytes:
        assert hone.tune(model, trials=0, dims={"n": 2}, quiet=True).wrong == 0
    ours, theirs = compiled(model), reference(model)
    for before, count in (0, 19), (5, 1):
        # These are whole steps of a byte, so it does not matter who rounds.
        x = np.float32(integers(np.int8, 1, count, DEPTH, low=-127)) / 128
        x[..., ::32] = 127 / 128
        feed = {"x": x, "last": np.int32([before + count - 1])}
        feed |= {"total": np.array(before + count, np.int32)}
        feed |= {name: floats(1, 3, before, HEAD_SIZE) for name in ("pk", "pv")}
        got, want = ours.run(feed), theirs(feed)
        assert all(is_close(got[name], want[name], 2e-5) for name in outputs)
