#!/usr/bin/env python3
"""Write model.onnx, an input and the expected output into this folder. Needs numpy and onnx.

The model is a small image classifier with seeded weights: a stem, a residual block, a depthwise
separable block and a dense layer. The expected output comes from ONNX's reference evaluator.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

IMAGE_SHAPE = (1, 3, 64, 64)
CLASSES = 10
OPSET = 17


class Network:
    """Collects nodes and weights. Each method returns the name of its result."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def constant(self, value: ArrayLike) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        return name

    def weight(self, *shape: int) -> str:
        """Random weights that keep activations near unit scale."""
        return self.constant(self.random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape))

    def node(self, operator: str, *inputs: str, result: str = "", **attributes: Any) -> str:
        name = f"{operator.lower()}_{len(self.nodes)}"
        result = result or name
        self.nodes.append(helper.make_node(operator, inputs, [result], name, **attributes))
        return result

    def conv(self, x: str, channels: tuple[int, int], size: int, **attributes: Any) -> str:
        """A padded convolution and its batch norm."""
        inputs, outputs = channels
        kernel = self.weight(outputs, inputs // attributes.get("group", 1), size, size)
        x = self.node("Conv", x, kernel, pads=[size // 2] * 4, **attributes)
        scale, variance = self.random.uniform(0.6, 1.4, (2, outputs))
        bias, mean = self.random.normal(0, 0.1, (2, outputs))
        return self.node(
            "BatchNormalization", x, *map(self.constant, (scale, bias, mean, variance))
        )


def make_model(random: np.random.Generator) -> onnx.ModelProto:
    net = Network(random)
    x = net.node("Relu", net.conv("image", (3, 16), 3))
    x = net.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])

    branch = net.node("Relu", net.conv(x, (16, 16), 3))
    x = net.node("Relu", net.node("Add", x, net.conv(branch, (16, 16), 3)))

    x = net.conv(x, (16, 16), 3, group=16, strides=[2, 2])
    x = net.node("Clip", x, net.constant(0), net.constant(6))
    x = net.node("Relu", net.conv(x, (16, 64), 1))

    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    bias = net.constant(random.normal(0, 0.1, CLASSES))
    net.node("Gemm", x, net.weight(CLASSES, 64), bias, result="logits", transB=1)

    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, IMAGE_SHAPE)
    logits = helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, (1, CLASSES))
    graph = helper.make_graph(net.nodes, "small_cnn", [image], [logits], net.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8)


def main() -> None:
    folder = Path(__file__).parent
    random = np.random.default_rng(0)
    model = make_model(random)
    onnx.checker.check_model(model, full_check=True)
    image = random.normal(size=IMAGE_SHAPE).astype(np.float32)
    (logits,) = ReferenceEvaluator(model).run(None, {"image": image})

    onnx.save(model, folder / "model.onnx")
    np.save(folder / "image.npy", image)
    np.save(folder / "logits.npy", logits)


if __name__ == "__main__":
    main()
