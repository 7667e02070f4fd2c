import numpy as np
import onnxruntime
import pytest
from onnx import helper

import hone
import hone.backend

pytestmark = pytest.mark.filterwarnings("ignore:some kernels have default schedules")

TWO_OUTPUTS = """g (float[n, 3] x, int32[3] k) => (float[n, 3] y, bool[3] odd) {
    y = Softmax(x)
    odd = Cast<to = 9>(k)
}"""
FEED = {"x": np.arange(6, dtype=np.float32).reshape(2, 3), "k": np.array([0, 1, 2], np.int32)}


def application(engine, model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = engine.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    ports = [(x.name, x.type, x.shape) for x in session.get_inputs() + session.get_outputs()]
    return ports, session.run(None, FEED) + session.run(["odd", "y"], FEED)


def test_stands_in_for_onnx_runtime(parse):
    model = parse(TWO_OUTPUTS).SerializeToString()
    ports, results = application(onnxruntime, model)
    hone.compile(model, "m.so")
    for source in (model, "m.so"):
        our_ports, our_results = application(hone, source)
        assert our_ports == ports
        for ours, theirs in zip(our_results, results, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)


def test_refuses_what_it_cannot_honour(parse):
    hone.compile(parse(TWO_OUTPUTS), "m.so")
    with pytest.raises(hone.UsageError, match="did you mean 'odd'"):
        hone.InferenceSession("m.so", target=None).run(["odds"], FEED)
    with pytest.raises(hone.UsageError, match="target does not apply"):
        hone.InferenceSession("m.so", target="cuda")


def test_is_a_backend(parse):
    assert hone.backend.supports_device("CPU")
    assert not hone.backend.supports_device("TPU")
    prepared = hone.backend.prepare(parse(TWO_OUTPUTS), threads=1)
    for outputs in (
        prepared.run(FEED),
        hone.backend.run_model(parse(TWO_OUTPUTS), [*FEED.values()]),
    ):
        np.testing.assert_allclose(outputs[0].sum(axis=1), 1, rtol=1e-6)
        assert outputs["odd"].tolist() == [False, True, True]
    with pytest.raises(hone.UsageError, match="but got 1"):
        prepared.run(FEED["x"])


def test_runs_a_node_whose_input_is_a_shape():
    node = helper.make_node("Reshape", ["x", "shape"], ["y"])
    (y,) = hone.backend.run_node(node, [FEED["x"], np.array([3, -1])])
    np.testing.assert_array_equal(y, FEED["x"].reshape(3, 2), strict=True)


def test_warns_until_the_model_is_tuned(parse, recwarn):
    with pytest.warns(UserWarning, match="tuning-db has no records"):
        hone.InferenceSession(parse(TWO_OUTPUTS))
    hone.tune(parse(TWO_OUTPUTS), trials=0)
    hone.InferenceSession(parse(TWO_OUTPUTS))
    assert not recwarn
