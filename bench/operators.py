"""Writes one operator as an ONNX model with a data set: operators.py NAME FOLDER."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from engine import Array, write_data_set
from environment import DATA_SET
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator


@dataclass(frozen=True)
class Operator:
    """y = kind(x, w)"""

    kind: str
    x: tuple[int, ...]
    w: tuple[int, ...]
    constant_w: bool = True
    attributes: dict[str, Any] = field(default_factory=dict)


SAME_3X3 = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}
OPERATORS = {
    "product": Operator("MatMul", (512, 512), (512, 512), constant_w=False),
    "dense": Operator("MatMul", (197, 384), (384, 1536)),
    "convolution": Operator("Conv", (1, 64, 56, 56), (64, 64, 3, 3), attributes=SAME_3X3),
    "depthwise": Operator(
        "Conv", (1, 32, 112, 112), (32, 1, 3, 3), attributes=SAME_3X3 | {"group": 32}
    ),
}


def ports(arrays: dict[str, Array]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape)
        for name, array in arrays.items()
    ]


def write_operator(operator: Operator, folder: Path) -> None:
    random = np.random.default_rng(0)
    x = random.standard_normal(operator.x, np.float32)
    w = random.standard_normal(operator.w, np.float32) / math.sqrt(math.prod(operator.w[1:]))
    node = helper.make_node(operator.kind, ["x", "w"], ["y"], **operator.attributes)
    exact = ReferenceEvaluator(node).run(None, {"x": x.astype(float), "w": w.astype(float)})
    inputs = {"x": x} if operator.constant_w else {"x": x, "w": w}
    outputs = {"y": np.asarray(next(iter(exact)), np.float32)}

    constants = [numpy_helper.from_array(w, "w")] if operator.constant_w else []
    graph = helper.make_graph([node], "operator", ports(inputs), ports(outputs), constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    write_data_set(folder / DATA_SET, inputs, outputs)
    onnx.save(model, folder / "model.onnx")


if __name__ == "__main__":
    write_operator(OPERATORS[sys.argv[1]], Path(sys.argv[2]))
