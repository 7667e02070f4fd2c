"""bfloat16, int4 and uint4, against onnx.reference and ONNX's node tests."""

import ctypes
import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from ml_dtypes import bfloat16, int4, uint4
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

import hone
from hone import _programs

NIBBLES = [int4, uint4]
BLOCK = 32


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def draw(dtype, *shape):
    random = np.random.default_rng([code(dtype), *shape])
    if dtype in NIBBLES:
        return random.integers(0, 16, shape).astype(np.uint8).view(dtype)
    return random.uniform(-2, 2, shape).astype(dtype)


def model_of(nodes, inputs, constants=None, outputs=("y",)):
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info(k, code(x.dtype), x.shape) for k, x in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(x, name) for name, x in (constants or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)])


def node(op, inputs, output="y", **attributes):
    return helper.make_node(op, inputs.split(), [output], **attributes)


def compiled(model, trials=0, **flags):
    if trials:
        tuning = hone.tune(model, trials=trials, quiet=True, **flags)
        assert (tuning.wrong, tuning.failed) == (0, 0)
    hone.compile(model, "model.so", strict=trials > 0, quiet=True, **flags)
    return hone.load("model.so")


def assert_same(got, want, tolerance=0.0):
    """`tolerance` is a share of the largest element."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    got, want = got.astype(np.float64), want.astype(np.float64)
    margin = tolerance * np.abs(want).max() if tolerance else 0
    np.testing.assert_allclose(got, want, rtol=0, atol=margin)


def check(model, inputs, tolerance=0.0, **options):
    results = compiled(model, **options).run(inputs)
    expected = ReferenceEvaluator(model).run(None, inputs)
    for got, want in zip(results.values(), expected, strict=True):
        assert_same(got, want, tolerance)


def tune(*arguments):
    command = [_programs.find("tune"), *arguments, "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def blocked(dtype, shape, axis, scale_type=np.float32, block=BLOCK):
    """The node that dequantises w into v, and its inputs."""
    blocks = [-(-extent // block) if dim == axis else extent for dim, extent in enumerate(shape)]
    tensors = {"w": draw(dtype, *shape), "s": draw(scale_type, *blocks), "z": draw(dtype, *blocks)}
    return node("DequantizeLinear", "w s z", "v", axis=axis, block_size=block), tensors


def assert_stays_packed(constants):
    """Layouts may pad a little. A byte for each element would be too much."""
    packed = sum(x.size // 2 if x.dtype in NIBBLES else x.nbytes for x in constants.values())
    header = 4096
    assert packed <= Path("model.weights").stat().st_size - header <= 1.3 * packed


def test_passes_onnxs_node_tests():
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    new_types = {code(dtype) for dtype in (bfloat16, *NIBBLES)}
    others = {code(dtype) for dtype in (np.int8, np.uint8, np.float16, np.float32, np.float64)}
    passed = 0
    for case in cases:
        graph = case.model.graph
        types = {port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)}
        is_conversion = case.name.startswith(("test_cast", "test_quantize", "test_dequantize"))
        if not (is_conversion and types & new_types and types <= new_types | others):
            continue
        inputs, outputs = (
            [numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in tensors]
            for tensors in case.data_sets[0]
        )
        model = compiled(case.model)
        (got,) = model.run({p.name: x for p, x in zip(model.inputs, inputs, strict=True)}).values()
        (want,) = outputs
        if case.name.startswith("test_cast") and want.dtype in NIBBLES:
            # The cases are made here and now, and releases of ml_dtypes differ on a float that does
            # not fit. In the files that ONNX has published, it wraps.
            want = inputs[0].astype(np.int32).astype(want.dtype)
        assert_same(got, want)
        passed += 1
    assert passed >= 40


@pytest.mark.parametrize("narrow", [bfloat16, *NIBBLES])
def test_casts_to_and_from_every_type(narrow):
    types = [bool, np.int8, np.uint16, np.int64, np.float16, np.float32, np.float64, bfloat16]
    # ONNX leaves a float that an integer type cannot hold undefined.
    inputs = {f"x{i}": (abs(draw(np.float64, 3, 7)) * 3.9).astype(t) for i, t in enumerate(types)}
    inputs["x3"] = np.arange(-500, 550, 50).reshape(3, 7)
    inputs["narrow"] = abs(draw(narrow, 3, 7)) if narrow is bfloat16 else draw(narrow, 3, 7)
    nodes = [node("CastLike", f"x{i} narrow", f"to{i}") for i in range(len(types))]
    nodes += [node("Cast", "narrow", f"from{i}", to=code(t)) for i, t in enumerate(types)]
    check(model_of(nodes, inputs, outputs=[n.output[0] for n in nodes]), inputs)


@pytest.mark.parametrize("dtype", [bfloat16, *NIBBLES])
def test_reads_constants_however_they_are_stored(dtype):
    x = draw(dtype, 3, 5)
    listed = helper.make_tensor("listed", code(dtype), x.shape, x)
    assert listed.int32_data
    nodes = [
        helper.make_node("Constant", [], ["attribute"], value=numpy_helper.from_array(x)),
        node("Concat", "raw listed attribute", axis=1),
    ]
    model = model_of(nodes, {}, {"raw": x})
    model.graph.initializer.append(listed)
    check(model, {})
    onnx.save(model, "model.onnx", save_as_external_data=True, size_threshold=0)
    assert_same(compiled("model.onnx").run({})["y"], np.tile(x, 3))


@pytest.mark.parametrize("dtype", [bfloat16, *NIBBLES])
@pytest.mark.parametrize("start", [4, 5, 6])
def test_views_begin_and_end_within_a_byte(dtype, start):
    inputs = {"x": draw(dtype, 5, 21), "rows": np.array([2, -1, 0])}
    constants = {
        "start": np.array([start]),
        "end": np.array([start + 15]),
        "axis": np.array([1]),
        "shape": np.array([5, 3, 5]),
    }
    nodes = [
        node("Slice", "x start end axis", "part"),
        node("Reshape", "part shape", "cube"),
        node("Transpose", "cube", "turned", perm=[1, 0, 2]),
        node("Cast", "turned", "wide", to=code(np.float32)),
        node("Gather", "x rows", "picked"),
    ]
    check(model_of(nodes, inputs, constants, ["turned", "wide", "picked"]), inputs)


@pytest.mark.parametrize("dtype", NIBBLES)
@pytest.mark.parametrize("scale_type", [np.float32, np.float16, bfloat16])
@pytest.mark.parametrize(("axis", "block"), [(0, 0), (1, 0), (0, 4), (1, 5), (1, 2)])
def test_quantises_and_dequantises(dtype, scale_type, axis, block):
    shape = [7, 15]
    blocks = [shape[axis]]
    if block:
        blocks = [
            -(-extent // block) if dim == axis else extent for dim, extent in enumerate(shape)
        ]
    inputs = {"x": draw(scale_type, *shape), "s": draw(scale_type, *blocks)}
    inputs["z"] = draw(dtype, *blocks)
    nodes = [
        node("QuantizeLinear", "x s z", "q", axis=axis, block_size=block),
        node("DequantizeLinear", "q s z", axis=axis, block_size=block),
    ]
    check(model_of(nodes, inputs, outputs=["q", "y"]), inputs)


@pytest.mark.parametrize(
    ("dtype", "rows", "depth", "columns", "flags"),
    [
        (int4, 1, 256, 256, {}),
        (uint4, 13, 250, 255, {}),
        (uint4, 7, 256, 256, {"trials": 12}),
        (int4, 40, 256, 256, {"precision": "fp16"}),
    ],
)
def test_a_weight_stays_packed(dtype, rows, depth, columns, flags):
    dequantise, constants = blocked(dtype, (depth, columns), 0)
    inputs = {"x": draw(np.float32, rows, depth)}
    model = model_of([dequantise, node("MatMul", "x v")], inputs, constants)
    check(model, inputs, 2e-3 if "precision" in flags else 1e-5, **flags)
    assert_stays_packed(constants)


def test_a_weight_stays_packed_through_constant_steps():
    dequantise, constants = blocked(int4, (256, 256), 1, bfloat16)
    constants["gain"] = draw(np.float32, 256)
    inputs = {"x": draw(np.float32, 3, 256)}
    nodes = [
        dequantise,
        node("Cast", "v", "wide", to=code(np.float32)),
        node("Transpose", "wide", "turned"),
        node("MatMul", "x turned", "product"),
        node("Mul", "product gain"),
    ]
    check(model_of(nodes, inputs, constants), inputs, 1e-5)
    assert_stays_packed(constants)


def test_a_convolutions_weight_stays_packed():
    constants = {"w": draw(int4, 64, 32, 3, 3), "s": draw(np.float32, 64)}
    inputs = {"x": draw(np.float32, 1, 32, 9, 9)}
    nodes = [node("DequantizeLinear", "w s", "v", axis=0), node("Conv", "x v", pads=[1] * 4)]
    check(model_of(nodes, inputs, constants), inputs, 1e-5)
    assert_stays_packed(constants)


def test_a_weight_that_is_an_output_stays_packed():
    dequantise, constants = blocked(int4, (64, 256), 1)
    check(model_of([dequantise], {}, constants, ["v"]), {})
    assert_stays_packed(constants)


@pytest.mark.parametrize("is_constant", [True, False])
def test_a_gather_dequantises_only_its_rows(is_constant):
    dequantise, table = blocked(uint4, (999, 64), 1)
    inputs = {"rows": np.array([[998, 0, -5]]), **({} if is_constant else table)}
    model = model_of([dequantise, node("Gather", "v rows")], inputs, table if is_constant else {})
    check(model, inputs)
    onnx.save(model, "model.onnx")
    assert len(tune("tasks", "model.onnx")["tasks"]) == 1
    if is_constant:
        assert_stays_packed(table)


def test_tunes_a_kernel_whose_result_is_packed():
    inputs = {"x": draw(bfloat16, 33, 65), "s": draw(bfloat16, 33, 3), "z": draw(int4, 33, 3)}
    model = model_of([node("QuantizeLinear", "x s z", block_size=BLOCK)], inputs)
    check(model, inputs, trials=8)


def test_computes_bfloat16_in_floats():
    inputs = {"x": draw(bfloat16, 9, 300)}
    constants = {"w": draw(bfloat16, 300, 64), "gain": draw(bfloat16, 64)}
    nodes = [node("MatMul", "x w", "p"), node("RMSNormalization", "p gain", "n"), node("Tanh", "n")]
    got = compiled(model_of(nodes, inputs, constants), trials=6).run(inputs)["y"]
    assert Path("model.weights").stat().st_size < 3 * constants["w"].size

    inputs, constants = ({k: x.astype(float) for k, x in d.items()} for d in (inputs, constants))
    (want,) = ReferenceEvaluator(model_of(nodes, inputs, constants)).run(None, inputs)
    # Each of the three nodes rounds its result to 8 bits.
    assert_same(got, want.astype(bfloat16), 3 * 2**-8)


def test_the_command_reads_and_writes_npy_files():
    inputs = {"x": draw(bfloat16, 3, 5), "s": draw(bfloat16, 5), "z": draw(int4, 5)}
    nodes = [node("QuantizeLinear", "x s z", "q"), node("DequantizeLinear", "q s z")]
    model = model_of(nodes, inputs, outputs=["q", "y"])
    compiled(model)
    onnx.save(model, "model.onnx")
    flags = []
    for name, x in inputs.items():
        np.save(name, x)
        flags += ["--input", f"{name}={name}.npy"]
    tune("run", "model.so", *flags)
    for i, want in enumerate(ReferenceEvaluator(model).run(None, inputs)):
        assert_same(np.load(f"output_{i}.npy"), want)
    expected = ["--expect", "q=output_0.npy", "--expect", "y=output_1.npy"]
    tune("run", "model.so", *flags, *expected, "--output-dir", "again")
    tune("verify", "model.so", "model.onnx", *flags)


class ForeignBfloat16:
    """Shares bfloat16 through DLPack, as PyTorch does."""

    def __init__(self, array):
        self._bits = array.view(np.uint16)

    def __dlpack__(self, **_):
        capsule = self._bits.__dlpack__()
        address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        type_code_offset, dl_bfloat = 20, 4
        tensor = address_of(capsule, b"dltensor")
        ctypes.c_uint8.from_address(tensor + type_code_offset).value = dl_bfloat
        return capsule


def test_takes_only_its_own_types(monkeypatch):
    inputs = {"x": draw(bfloat16, 2, 3), "q": draw(int4, 2, 3)}
    nodes = [node("CastLike", "q x", "wide"), node("Add", "x wide")]
    model = compiled(model_of(nodes, inputs))
    assert [port.dtype for port in model.inputs] == [bfloat16, int4]
    want = inputs["x"] + inputs["q"].astype(np.int8).astype(bfloat16)
    for x in (inputs["x"].tolist(), ForeignBfloat16(np.asfortranarray(inputs["x"]))):
        assert_same(model.run({"x": x, "q": inputs["q"].tolist()})["y"], want)
    for name, other in (("x", np.uint16), ("x", np.float16), ("q", np.uint8), ("q", uint4)):
        with pytest.raises(hone.Error, match=f"'{name}' must have type"):
            model.run({**inputs, name: np.zeros((2, 3), other)})
    with pytest.raises(hone.Error, match="'q' cannot be read"):
        model.run({**inputs, "q": [[8, 0, 0], [0, 0, 0]]})

    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(hone.Error, match="install ml_dtypes"):
        hone.load("model.so")
