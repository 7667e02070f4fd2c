"""Comparing a compiled model with ONNX Runtime."""

import numpy as np
import onnxruntime

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def open_reference(model):
    """Open a model, or its file, with ONNX Runtime's rewrites off."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if hasattr(model, "graph") else model
    return onnxruntime.InferenceSession(source, options)


def assert_agrees(compiled, reference, feed):
    results = compiled.run(feed)
    for (name, got), want in zip(results.items(), reference.run(None, feed), strict=True):
        where = f"{name}, for { ({key: np.shape(value) for key, value in feed.items()}) }"
        assert (got.dtype, got.shape) == (want.dtype, want.shape), where
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, 1e-4, 1e-5, err_msg=where)
        else:
            np.testing.assert_array_equal(got, want, where)
