"""Hone against ONNX Runtime, on random graphs of several operators."""

import numpy as np
import pytest
from random_graphs.graph import F16, F32, F64, Graph
from random_graphs.steps import CONVOLUTIONAL_STEPS, STEPS

import hone

# The relative tolerance, and the absolute one as a share of the output's RMS.
TOLERANCE = {F16: (1e-2, 2e-2), F32: (1e-3, 1e-4), F64: (1e-3, 1e-4)}


def assert_agrees(graph, model):
    compiled = hone.load("model.so")
    for data_set, feed in enumerate(graph.feeds(model)):
        results = compiled.run(feed)
        for name in graph.outputs:
            got, want = results[name], graph.values[name].arrays[data_set]
            assert (got.dtype, got.shape) == (want.dtype, want.shape), name
            if want.dtype not in TOLERANCE or not want.size:
                np.testing.assert_array_equal(got, want, name)
                continue
            relative, share = TOLERANCE[F16 if graph.dtype == F16 else want.dtype]
            scale = max(0.1, np.sqrt(np.mean(want.astype(F64) ** 2)))
            np.testing.assert_allclose(got, want, relative, share * scale, err_msg=name)


def grown(seed):
    graph = Graph(seed, STEPS, CONVOLUTIONAL_STEPS)
    return graph, graph.model(graph.nodes, graph.outputs)


@pytest.mark.parametrize("seed", range(1000, 1060))
def test_an_untuned_graph_agrees(seed):
    graph, model = grown(seed)
    hone.compile(model, "model.so", quiet=True)
    assert_agrees(graph, model)


@pytest.mark.parametrize("seed", range(1060, 1070))
def test_a_tuned_graph_agrees(seed):
    graph, model = grown(seed)
    tuning = hone.tune(model, trials=8, output="model.so", quiet=True)
    assert (tuning.wrong, tuning.failed) == (0, 0)
    assert_agrees(graph, model)
