"""Writes operators for the cost model to be trained on: training_operators.py FOLDER FIRST COUNT.

Each follows from its number alone. None has the shape of any in the benchmarks' models.
"""

from __future__ import annotations

import math
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# No benchmark has images with these sides, or products with these rows.
SIDES = [6, 9, 10, 12, 13, 15, 18, 20, 24, 26, 30, 36, 40, 48, 52, 60, 72, 80, 96, 104, 120]
ROWS = [2, 3, 5, 12, 20, 36, 50, 60, 80, 100, 120, 144, 160, 180, 240, 300, 400, 720, 1200, 2400]
CHANNELS = [16, 24, 32, 40, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 448, 512, 640, 768]
WIDTHS = [*CHANNELS[5:], 1024, 1280, 1536, 2048, 2560, 3072]


class Graph:
    """A chain of nodes, and the multiply-adds that they take."""

    def __init__(self, seed: random.Random, shape: list[int], integer: bool = False) -> None:
        self.seed, self.shape, self.integer = seed, shape, integer
        kind = TensorProto.UINT8 if integer else TensorProto.FLOAT
        self.inputs = [helper.make_tensor_value_info("x", kind, shape)]
        self.nodes: list[onnx.NodeProto] = []
        self.weights: dict[str, list[int]] = {}
        self.last = "x"
        self.work = 0

    def weight(self, *shape: int) -> str:
        self.weights[name := f"w{len(self.weights)}"] = list(shape)
        return name

    def input(self, *shape: int) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def apply(self, kind: str, *operands: str, **attributes: Any) -> Graph:
        result = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, [self.last, *operands], [result], **attributes))
        self.last = result
        return self

    def finish(self, *kinds: str) -> Graph:
        """End a product with one of these; Add is a residual."""
        kind = "" if self.integer else self.seed.choice(kinds)
        if kind == "Add":
            return self.apply(kind, self.input(*self.shape))
        return self.apply(kind) if kind else self

    def convolve(self, filters: int, window: int, stride: int = 1, groups: int = 1) -> Graph:
        batch, channels, side, _ = self.shape
        weights = [self.weight(filters, channels // groups, window, window)]
        weights += [] if self.integer else [self.weight(filters)]
        side = -(-side // stride)
        self.shape = [batch, filters, side, side]
        self.work += math.prod(self.shape) * window**2 * (channels // groups if groups == 1 else 6)
        attributes = {"strides": [stride] * 2, "pads": [window // 2] * 4, "group": groups}
        return self.apply("ConvInteger" if self.integer else "Conv", *weights, **attributes)

    def multiply(self, columns: int, by_weights: bool = True) -> Graph:
        factor = (self.weight if by_weights else self.input)(self.shape[-1], columns)
        self.work += math.prod(self.shape) * columns
        self.shape = [*self.shape[:-1], columns]
        return self.apply("MatMulInteger" if self.integer else "MatMul", factor)

    def model(self) -> onnx.ModelProto:
        weights = [
            numpy_helper.from_array(np.ones(shape, np.int8 if self.integer else np.float32), name)
            for name, shape in self.weights.items()
        ]
        kind = TensorProto.INT32 if self.integer else TensorProto.FLOAT
        output = helper.make_tensor_value_info(self.last, kind, None)
        graph = helper.make_graph(self.nodes, "operator", self.inputs, [output], weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)


def image(seed: random.Random, channels: int = 0, integer: bool = False) -> Graph:
    side = seed.choice(SIDES)
    return Graph(seed, [1, channels or seed.choice(CHANNELS), side, side], integer)


def dense(seed: random.Random) -> Graph:
    graph = Graph(seed, [seed.choice(ROWS), seed.choice(WIDTHS)], integer=seed.random() < 0.15)
    return graph.multiply(seed.choice(WIDTHS)).finish("", "Add", "Gelu", "Relu")


def varying_product(seed: random.Random) -> Graph:
    graph = Graph(seed, [seed.choice(ROWS), seed.choice(CHANNELS)])
    return graph.multiply(seed.choice(CHANNELS), by_weights=False)


def pointwise(seed: random.Random) -> Graph:
    graph = image(seed).convolve(seed.choice(CHANNELS), 1, seed.choice([1, 1, 1, 2]))
    return graph.finish("", "Add", "Relu")


def convolution(seed: random.Random) -> Graph:
    graph = image(seed, integer=seed.random() < 0.15)
    filters = graph.shape[1] * seed.choice([1, 1, 2])
    return graph.convolve(filters, 3, seed.choice([1, 1, 1, 2])).finish("Add", "Relu")


def stem(seed: random.Random) -> Graph:
    side = 2 * seed.choice(SIDES[-8:])
    graph = Graph(seed, [1, 3, side, side]).convolve(
        seed.choice(CHANNELS[:6]), seed.choice([3, 5, 7]), 2
    )
    graph.apply("Relu")
    pool = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    return graph.apply("MaxPool", **pool) if seed.random() < 0.4 else graph


def add_depthwise(graph: Graph) -> Graph:
    window, stride = graph.seed.choice([(3, 1), (3, 1), (3, 2), (5, 1)])
    return graph.convolve(graph.shape[1], window, stride, graph.shape[1]).apply("Relu")


def depthwise(seed: random.Random) -> Graph:
    return add_depthwise(image(seed))


def chain(seed: random.Random) -> Graph:
    graph = image(seed, seed.choice(CHANNELS[:8]))
    narrow = graph.shape[1]
    expands, projects = seed.choice([(True, False), (False, True), (True, True)])
    if expands:
        graph.convolve(narrow * seed.choice([3, 4, 6]), 1).apply("Relu")
    add_depthwise(graph)
    return graph.convolve(narrow, 1) if projects else graph


def attention(seed: random.Random) -> Graph:
    heads, length, size = seed.choice([4, 8, 10]), seed.choice(ROWS[5:17]), seed.choice([32, 64])
    graph = Graph(seed, [heads, length, size])
    graph.work = 2 * heads * length**2 * size
    graph.apply("MatMul", graph.input(heads, size, length)).apply("Softmax")
    return graph.apply("MatMul", graph.input(heads, length, size))


KINDS: list[Callable[[random.Random], Graph]] = [
    *[dense, convolution, pointwise, depthwise, chain, dense, convolution, stem],
    *[dense, convolution, pointwise, attention, chain, varying_product, pointwise],
]


def operator(number: int) -> Graph:
    """Large enough to be timed well, and small enough to be timed quickly."""
    seed = random.Random(number)
    while True:
        graph = KINDS[number % len(KINDS)](seed)
        if 3e6 <= graph.work <= 2.5e8:
            return graph


if __name__ == "__main__":
    folder, first, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    for number in range(first, first + count):
        onnx.save(operator(number).model(), folder / f"{number:05}.onnx")
