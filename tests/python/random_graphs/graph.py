"""A seeded random graph, which grows a node at a time while ONNX Runtime computes each.

So every operator gets values in its domain, and those with steps (Floor, ArgMax, comparisons) get
only values that no rounding has touched. A graph with symbolic extents has three data sets.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
import onnxruntime as ort
from onnx import helper, numpy_helper

F16, F32, F64, BOOL = map(np.dtype, ("float16", "float32", "float64", "bool"))
I8, U8, I32, I64 = map(np.dtype, ("int8", "uint8", "int32", "int64"))
EXTENTS = (1, 1, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 13, 16, 17, 24, 31, 32, 33, 48, 65, 70)
MOST_ELEMENTS = 60_000


class Unfit(Exception):
    """The operator that was drawn does not fit the values at hand."""


def need(condition):
    if not condition:
        raise Unfit


@dataclass
class Value:
    """A tensor, with its contents in each data set. It is exact if nothing was rounded."""

    name: str
    arrays: list
    exact: bool = True

    @property
    def dtype(self):
        return self.arrays[0].dtype

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def shape(self):
        """An integer for each fixed extent, and a tuple of its sizes for each symbolic one."""
        sizes = zip(*(array.shape for array in self.arrays), strict=False)
        return [size[0] if len(set(size)) == 1 else size for size in sizes]

    def least(self, axis):
        return min(array.shape[axis] for array in self.arrays)

    def fixed(self, axis):
        need(isinstance(self.shape[axis], int))
        return self.shape[axis]

    def info(self):
        shape = [d if isinstance(d, int) else "n" + "_".join(map(str, d)) for d in self.shape]
        return helper.make_tensor_value_info(self.name, onnx_type(self.dtype), shape)


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(dtype)


def session(model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return ort.InferenceSession(model.SerializeToString(), options)


class Graph:
    """A random graph, and the values of all its tensors."""

    def __init__(self, seed, kinds, convolutional_kinds):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.choice, self.between = self.random.choice, self.random.randint
        self.opset = self.choice((13, 17, 18, 21, 23, 23))
        self.dtype = self.choice((F32,) * 8 + (F16, F16, F64, I32, I64))
        self.sets = 3 if self.chance(0.4) else 1
        self.symbols = [tuple(self.random.sample(sizes, 3)) for sizes in ((1, 2, 5), (4, 11, 19))]
        self.may_be_empty = self.sets == 1 and self.chance(0.12)
        self.nodes, self.values, self.constants, self.pool = [], {}, set(), []
        shape = [self.extent() for _ in range(self.choice((1, 2, 3, 3, 4, 4)))]
        if self.dtype in (F16, F32) and self.chance(0.4):  # like a convolutional network
            batch = self.symbols[0] if self.sets > 1 else self.between(1, 2)
            sides = [self.symbols[1] if self.sets > 1 else self.between(1, 15), self.between(2, 15)]
            shape = [batch, self.choice((1, 3, 4, 8, 12, 16, 20, 32)), *sides]
            kinds = convolutional_kinds
        self.pool.append(self.fresh(shape))
        steps = self.between(3, 12)
        for _ in range(300):
            count = len(self.nodes)
            try:
                result = self.choice(kinds)(self)
            except Unfit:
                del self.nodes[count:]
                continue
            self.pool += result if isinstance(result, list) else [result]
            if (steps := steps - 1) == 0:
                break
        read = {name for node in self.nodes for name in node.input}
        self.outputs = [v.name for v in self.pool[1:] if v.name not in read or self.chance(0.1)]

    def chance(self, share):
        return self.random.random() < share

    def extent(self):
        if self.sets > 1 and self.chance(0.4):
            return self.choice(self.symbols)
        return 0 if self.may_be_empty and self.chance(0.3) else self.choice(EXTENTS)

    def keep(self, arrays, exact=True):
        value = Value(f"v{len(self.values)}", arrays, exact)
        self.values[value.name] = value
        return value

    def constant(self, data, dtype=I64):
        value = self.keep([np.asarray(data, dtype)] * self.sets)
        self.constants.add(value.name)
        return value

    def fresh(self, shape, dtype=None, constant=False, span=None, scale=1.0):
        """A new input, or a constant if that is asked for and the shape is fixed."""
        dtype = dtype or self.dtype
        shapes = [[d if isinstance(d, int) else d[k] for d in shape] for k in range(self.sets)]
        if not self.pool:
            while max(map(math.prod, shapes)) > MOST_ELEMENTS // 3:
                shapes = [one[1:] for one in shapes]
        need(max(map(math.prod, shapes)) <= MOST_ELEMENTS)

        def draw(size):
            if dtype == BOOL:
                return np.asarray(self.numbers.random(size) < 0.6)
            if dtype.kind in "iu":
                low, high = span or (0 if dtype.kind == "u" else -9, 9)
                return np.asarray(self.numbers.integers(low, high + 1, size), dtype)
            return np.asarray(self.numbers.uniform(*(span or (-2, 2)), size) * scale, dtype)

        if constant and all(isinstance(d, int) for d in shape):
            return self.constant(draw(shapes[0]), dtype)
        return self.keep([draw(one) for one in shapes])

    def pick(self, kinds="fiub", ranks=range(7), exact=False):
        fit = [v for v in self.pool if v.dtype.kind in kinds and v.rank in ranks]
        fit = [v for v in fit if v.exact or not exact]
        need(fit)
        return fit[-1] if self.chance(0.7) else self.choice(fit)

    def partner(self, x, dtype=None, exact=False, span=None):
        """A value that broadcasts to `x`: often one that the graph already has."""
        dtype = dtype or x.dtype
        fit = [
            v
            for v in self.pool
            if v.dtype == dtype and v.rank <= x.rank and (v.exact or not exact)
            if all(a in (1, b) for a, b in zip(v.shape[::-1], x.shape[::-1], strict=False))
        ]
        if fit and not span and self.chance(0.5):
            return self.choice(fit)
        shape = [1 if self.chance(0.3) else d for d in x.shape[self.between(0, x.rank) :]]
        return self.fresh(shape, dtype, self.chance(0.6), span)

    def axis(self, x):
        need(x.rank)
        return self.between(-x.rank, x.rank - 1)

    def model(self, nodes, outputs):
        """The model of these nodes. Whatever else they read is an input or a constant."""
        made = {name for node in nodes for name in node.output}
        read = dict.fromkeys(n for node in nodes for n in node.input if n and n not in made)
        inputs = [self.values[n].info() for n in read if n not in self.constants]
        constants = [
            numpy_helper.from_array(self.values[n].arrays[0], n)
            for n in read
            if n in self.constants
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(nodes, "random", inputs, results, constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10
        )

    def feeds(self, model):
        names = [info.name for info in model.graph.input]
        return [{n: self.values[n].arrays[k] for n in names} for k in range(self.sets)]

    def add(self, operator, *inputs, exact=False, count=1, **attributes):
        """Add a node, if ONNX Runtime runs it and its results are moderate."""
        names = [f"v{len(self.values) + k}" for k in range(count)]
        node = helper.make_node(
            operator, [v.name if v else "" for v in inputs], names, **attributes
        )
        model = self.model([node], names)
        try:
            engine = session(model)
            runs = [engine.run(None, feed) for feed in self.feeds(model)]
        except Exception as error:
            raise Unfit from error
        for array in (array for run in runs for array in run):
            need(array.size <= MOST_ELEMENTS and array.ndim <= 6)
            need(array.size or self.may_be_empty)
            need(array.dtype.kind != "f" or np.all(np.abs(array) < 2e3))
            need(array.dtype.kind != "i" or np.all(np.abs(array) < 2**22))
        self.nodes.append(node)
        exact = (exact or runs[0][0].dtype.kind != "f") and all(v.exact for v in inputs if v)
        results = [self.keep(list(arrays), exact) for arrays in zip(*runs, strict=False)]
        return results[0] if count == 1 else results
