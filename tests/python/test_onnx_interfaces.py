import json
import threading
from pathlib import Path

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


def around_a_session(ort, model):
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_free_dimension_override_by_name("n", 2)
    options.add_free_dimension_override_by_name("absent", 1)
    run_options.log_severity_level = 3
    providers = [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    session = ort.InferenceSession(model, sess_options=options, providers=providers)
    meta = session.get_modelmeta()
    yield ort.get_device(), session.get_providers(), session.get_inputs()[0].shape
    yield meta.custom_metadata_map, meta.producer_name, meta.graph_name, meta.version

    x = ort.OrtValue.ortvalue_from_numpy(FEED["x"].copy())
    k = ort.OrtValue.ortvalue_from_shape_and_type([3], np.int32)
    k.update_inplace(FEED["k"])
    yield x.shape(), x.data_type(), x.element_type(), x.device_name(), x.is_tensor()
    yield session.run(["odd"], {"x": x, "k": k}, run_options)[0].tolist()
    yield session.run_with_ort_values(["odd"], {"x": x, "k": k})[0].numpy().tolist()

    binding, y, k = session.io_binding(), np.zeros((2, 3), np.float32), FEED["k"].copy()
    binding.bind_ortvalue_input("x", x)
    binding.bind_input("k", "cpu", 0, np.int32, [3], k.ctypes.data)
    binding.bind_output("odd")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    for _ in range(2):
        session.run_with_iobinding(binding)
        yield y.round(4).tolist(), binding.copy_outputs_to_cpu()[0].tolist()
        yield binding.get_outputs()[1].data_ptr() == y.ctypes.data
        x.update_inplace(-FEED["x"])
        k -= 1


def test_has_what_programs_call_around_a_session(parse):
    model = parse(TWO_OUTPUTS)
    model.producer_name, model.model_version = "maker", 3
    helper.set_model_props(model, {"character": "a\n\u4e00"})
    text = model.SerializeToString()
    for _ in range(2):
        assert list(around_a_session(hone, text)) == list(around_a_session(onnxruntime, text))


def test_a_provider_that_is_not_there_is_reported(parse):
    with pytest.warns(UserWarning, match="'TensorrtExecutionProvider' is not available"):
        session = hone.InferenceSession(parse(TWO_OUTPUTS), providers=["TensorrtExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_a_buffer_of_another_shape_is_not_written(parse):
    session, y = hone.InferenceSession(parse(TWO_OUTPUTS)), np.zeros((3, 2), np.float32)
    binding = session.io_binding()
    for name, array in FEED.items():
        binding.bind_cpu_input(name, array)
    binding.bind_ortvalue_output("y", hone.OrtValue.ortvalue_from_numpy(y))
    with pytest.raises(hone.Error, match=r"\[2, 3\] does not fit"):
        session.run_with_iobinding(binding)
    assert not y.any()


def test_another_thread_can_end_a_run(parse):
    endless = """g (bool on, float[1] x) => (float[1] y) {
        y = Loop("", on, x) <body = b (int64 i, bool c, float[1] a) => (bool d, float[1] e) {
            d = Identity(c)
            e = Neg(a)
        }>
    }"""
    session, options = hone.InferenceSession(parse(endless)), hone.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(hone.Error, match="terminate"):
        session.run(None, {"on": np.array(True), "x": [1]}, options)


def test_is_tuned_for_the_sizes_that_it_has_met(parse, recwarn):
    session = hone.InferenceSession(
        parse("g (float[n, 3] x) => (float[n, 3] y) { y = Softmax(x) }")
    )
    for rows in (7, 900, 7):
        session.run(None, {"x": np.ones((rows, 3), np.float32)})
    assert session.get_sizes() == {"n": {7: 2, 900: 1}}
    recwarn.clear()
    session.tune(trials=0, quiet=True)
    lines = [
        line for file in Path("tuning-db").glob("*.jsonl") for line in file.read_text().splitlines()
    ]
    timed = {str(line["sizes"]) for line in map(json.loads, lines) if line.get("kind") == "record"}
    assert timed == {"[7]", "[900]"}
    assert not recwarn
    np.testing.assert_allclose(session.run(None, {"x": [[0, 0, 0]]})[0], 1 / 3)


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
