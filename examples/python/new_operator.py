#!/usr/bin/env python3
"""A new operator, from its formula to its use in an ONNX model: the L1 distances between points."""

import numpy as np
import onnx.parser

import hone
from hone import library as hl


def distances(a: hl.Tensor, b: hl.Tensor) -> hl.Workload:
    d = hl.reduce(
        "d",
        (a.shape[0], b.shape[1]),
        hl.Reducer.SUM,
        (a.shape[1],),
        lambda row, column, k: abs(a[row, k] - b[k, column]),
    )
    return hl.Workload([a, b], [d])


def register_tiles(s: hl.Schedule, context: hl.SpaceContext, stage: str = "d") -> None:
    i, j, k = s.loops(stage)
    rows, row = s.apply(hl.Split(i, s.sample_category("rows", [1, 2, 4, 8], 1)))
    vectors, lane = s.apply(hl.Split(j, context.target.vector_bytes // 4))
    tiles, vector = s.apply(hl.Split(vectors, s.sample_category("width", [1, 2, 4], 1)))
    s.apply(hl.Reorder([rows, tiles, k, row, vector, lane]))
    s.apply(hl.CacheWrite(k))
    s.apply(hl.Unroll(row))
    s.apply(hl.Unroll(vector))
    s.apply(hl.Vectorize(lane))
    if s.sample_flag("threads", False):
        s.apply(hl.Parallel(rows))


x, y = np.random.rand(128, 64).astype(np.float32), np.random.rand(64, 256).astype(np.float32)
expected = abs(x[:, :, None] - y).sum(axis=1)

# On its own.
workload = distances(hl.Tensor("a", hl.DType.F32, x.shape), hl.Tensor("b", hl.DType.F32, y.shape))
compiler = hl.Compiler("distances", workload)
summary = compiler.tune(trials=16, space=register_tiles)
print(f"{summary.tasks[0].gain:.1f} times as fast as the space's default")
compiler.compile("distances.so", strict=True)
np.testing.assert_allclose(hone.load("distances.so")(x, y), expected, rtol=1e-5)

# In a model, where it becomes one kernel with the operators after it.
model = """<ir_version: 9, opset_import: ["": 18, "com.example": 1]>
    similarity (float[128, 64] x, float[64, 256] y) => (float[128, 256] z) {
        d = com.example.Distances(x, y)
        near = Neg(d)
        z = Exp(near)
    }"""
onnx.save(onnx.parser.parse_model(model), "similarity.onnx")


def tiles_for_distances(s: hl.Schedule, group: hl.Group, context: hl.SpaceContext) -> bool:
    """It competes with the built-in rules, which also schedule what follows the sum."""
    if not group.core.reduced or not s.sample_flag("own_tiles", True):
        return False
    register_tiles(s, context, group.core.name)
    return not group.has_epilogue


compiler = hl.Compiler("similarity.onnx", operators={"com.example.Distances": distances})
summary = compiler.tune(trials=16, space=hl.built_in_space_with([tiles_for_distances]))
print(f"{len(summary.tasks)} kernel, in {summary.tasks[0].seconds * 1e6:.0f} us")
compiler.compile("similarity.so", strict=True)
np.testing.assert_allclose(hone.load("similarity.so")(x, y), np.exp(-expected), rtol=1e-4)
