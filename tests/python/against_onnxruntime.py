"""Runs many nodes as one model, in Hone and in ONNX Runtime, and compares their results."""

import subprocess
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import hone
from hone import _programs

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def scales(*shape):
    return np.asarray(RANDOM.uniform(0.01, 0.03, shape), np.float32)


def integers(dtype, *shape, low=None, high=None):
    low = np.iinfo(dtype).min if low is None else low
    high = np.iinfo(dtype).max if high is None else high
    return np.asarray(RANDOM.integers(low, high, shape, endpoint=True), dtype)


@dataclass
class Input:
    """An input of the model. A bare array is an initializer, and None is left out."""

    value: Any
    shape: Any = None


@dataclass
class Case:
    op: str
    inputs: list[Any]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: tuple[int, ...] = (0,)
    domain: str = "com.microsoft"
    tolerance: float = 2e-5
    """A share of the largest element."""

    def having(self, **attributes):
        return replace(self, attributes=self.attributes | attributes)


def model_of(nodes, inputs, constants, outputs):
    def info(name, x):
        code = helper.np_dtype_to_tensor_dtype(x.value.dtype)
        return helper.make_tensor_value_info(name, code, x.shape or x.value.shape)

    graph = helper.make_graph(
        nodes,
        "graph",
        [info(name, x) for name, x in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def joined(cases):
    """One model of all the cases, its inputs' values, and the case behind each output."""
    nodes, inputs, constants, owners = [], {}, {}, {}
    for number, case in enumerate(cases):
        name = f"{case.op}_{number}"
        names = ["" if x is None else f"{name}_in{i}" for i, x in enumerate(case.inputs)]
        for key, x in zip(names, case.inputs, strict=True):
            if key:
                (inputs if isinstance(x, Input) else constants)[key] = x
        positions = range(max(case.outputs) + 1)
        outputs = [f"{name}_out{i}" if i in case.outputs else "" for i in positions]
        owners |= {output: case for output in outputs if output}
        nodes.append(
            helper.make_node(case.op, names, outputs, name, domain=case.domain, **case.attributes)
        )
    feed = {name: x.value for name, x in inputs.items()}
    return model_of(nodes, inputs, constants, owners), feed, owners


def reference(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")  # sums may not saturate
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return lambda feed: dict(zip(names, session.run(names, feed), strict=True))


def compiled(model, **flags):
    hone.compile(model, "model.so", quiet=True, **flags)
    return hone.load("model.so")


def node(op, inputs, output="y", **attributes):
    return helper.make_node(op, inputs.split(), [output], **attributes)


def shown(model, form, *flags):
    onnx.save(model, "shown.onnx")
    command = [_programs.find("tune"), "show", "shown.onnx", "--as", form, *flags]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def is_close(got, want, tolerance):
    """A few quantised bytes may round the other way. Other integers are exact."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return False
    error = np.abs(got.astype(np.float64) - want)
    if want.dtype.kind == "f":
        return error.max() <= tolerance * np.abs(want).max()
    return error.max() <= (want.itemsize == 1) and error.mean() <= 0.03


def check(cases):
    model, feed, owners = joined(cases)
    expected, results = reference(model)(feed), compiled(model).run(feed)
    wrong = {
        name: case.attributes
        for name, case in owners.items()
        if not is_close(results[name], expected[name], case.tolerance)
    }
    assert not wrong, wrong
