"""A decoder of one layer with seeded weights, as ONNX Runtime GenAI's builder would write it."""

import numpy as np
from against_onnxruntime import Input, floats, integers, model_of, scales
from onnx import TensorProto, helper

HEADS, SHARED_HEADS, HEAD_SIZE, WIDTH, POSITIONS = 4, 2, 16, 64, 96
PASTS = ["past_key_values.0.key", "past_key_values.0.value"]
PRESENTS = ["present.0.key", "present.0.value"]


def tiny_llama(vocabulary):
    angles = np.outer(np.arange(POSITIONS), 100.0 ** -np.linspace(0, 1, HEAD_SIZE // 2))
    constants = {
        "embedding": floats(vocabulary, WIDTH),
        "cos": np.float32(np.cos(angles)),
        "sin": np.float32(np.sin(angles)),
        "one": np.int64([1]),
        "second": np.int64(1),
    }
    nodes = []

    def add(op, inputs, *outputs, **attributes):
        nodes.append(helper.make_node(op, inputs, outputs, outputs[0], **attributes))

    def product(x, y, columns):
        constants[f"{y}_bits"] = integers(np.uint8, columns, WIDTH // 32, 16)
        constants[f"{y}_scales"] = 3 * scales(columns, WIDTH // 32)
        attributes = {"K": WIDTH, "N": columns, "bits": 4, "block_size": 32}
        add("MatMulNBits", [x, f"{y}_bits", f"{y}_scales"], y, domain="com.microsoft", **attributes)

    add("Gather", ["embedding", "input_ids"], "x")
    add("ReduceSum", ["attention_mask", "one"], "lengths")
    add("Sub", ["lengths", "one"], "wide_last")
    add("Cast", ["wide_last"], "last", to=TensorProto.INT32)
    add("Shape", ["attention_mask"], "shape")
    add("Gather", ["shape", "second"], "wide_total")
    add("Cast", ["wide_total"], "total", to=TensorProto.INT32)
    product("x", "qkv", (HEADS + 2 * SHARED_HEADS) * HEAD_SIZE)
    add(
        "GroupQueryAttention",
        ["qkv", "", "", *PASTS, "last", "total", "cos", "sin"],
        "mixed",
        *PRESENTS,
        domain="com.microsoft",
        num_heads=HEADS,
        kv_num_heads=SHARED_HEADS,
        do_rotary=1,
    )
    add("Add", ["x", "mixed"], "hidden")
    product("hidden", "logits", vocabulary)

    past = Input(np.float32(0), ["batch_size", SHARED_HEADS, "past_sequence_length", HEAD_SIZE])
    inputs = {
        "input_ids": Input(np.int64(0), ["batch_size", "sequence_length"]),
        "attention_mask": Input(np.int64(0), ["batch_size", "total_sequence_length"]),
    }
    return model_of(nodes, inputs | dict.fromkeys(PASTS, past), constants, ["logits", *PRESENTS])


def first_feed(ids):
    ids = np.int64(ids)
    empty = np.zeros((len(ids), SHARED_HEADS, 0, HEAD_SIZE), np.float32)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)} | dict.fromkeys(PASTS, empty)
