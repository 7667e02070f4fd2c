"""Operators with long formulas, compiled, against libm, NumPy, ONNX Runtime and onnx.reference."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import hone

SIZES = [{"n": 2, "h": 7, "w": 10, "t": 300}, {"n": 1, "h": 12, "w": 5, "t": 37}]


@dataclass
class Input:
    """Random values from `low` to `high`. Each word of `shape` is a number or a symbol."""

    shape: str
    low: float = -1
    high: float = 1
    dtype: type = np.float32

    def dims(self, sizes):
        return [
            int(word) if word.isdigit() else sizes.get(word, word) for word in self.shape.split()
        ]

    def draw(self, random, sizes):
        return random.uniform(self.low, self.high, self.dims(sizes)).astype(self.dtype)


@dataclass
class Case:
    """One node. An input is an `Input` or just its shape, None, or the value of a constant."""

    op: str
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1


def model_of(cases, opset, sizes):
    """Returns one model of all the cases, and its `Input`s by name."""
    nodes, constants, inputs = [], [], {}
    for number, case in enumerate(cases):
        names = ["" if x is None else f"x{number}_{i}" for i, x in enumerate(case.inputs)]
        for name, x in zip(names, case.inputs, strict=True):
            if isinstance(x, str | Input):
                inputs[name] = Input(x) if isinstance(x, str) else x
            elif x is not None:
                constants.append(numpy_helper.from_array(np.asarray(x), name))
        outputs = [f"y{number}_{i}" for i in range(case.outputs)]
        nodes.append(helper.make_node(case.op, names, outputs, **case.attributes))
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype)), x.dims(sizes)
        )
        for name, x in inputs.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for node in nodes for name in node.output]
    graph = helper.make_graph(nodes, "cases", declared, results, constants)
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs


def compiled(model, **flags):
    hone.compile(model, "model.so", quiet=True, **flags)
    return hone.load("model.so")


def runtime(model):
    return onnxruntime.InferenceSession(model.SerializeToString())


def check(cases, opset, oracle, all_sizes=SIZES, tolerance=1e-5, **flags):
    """With one set of sizes the shapes are fixed. `tolerance` is a share of the largest element."""
    model, inputs = model_of(cases, opset, all_sizes[0] if len(all_sizes) == 1 else {})
    ours, theirs, random = compiled(model, **flags), oracle(model), np.random.default_rng(0)
    for sizes in all_sizes:
        feed = {name: x.draw(random, sizes) for name, x in inputs.items()}
        for (name, got), want in zip(ours.run(feed).items(), theirs.run(None, feed), strict=True):
            case = f"{name} of {cases[int(name[1:].split('_')[0])]} at {sizes}"
            assert (got.dtype, got.shape) == (want.dtype, want.shape), case
            margin = tolerance * np.abs(want).max(initial=0)
            np.testing.assert_allclose(got, want, rtol=0, atol=margin, err_msg=case)


def settings(**choices):
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


FUNCTIONS = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cosh": np.cosh,
    "Expm1": np.expm1,
    "Log1p": np.log1p,
    "Sinh": np.sinh,
    "Tan": np.tan,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elementary_functions_are_within_a_few_ulp(dtype):
    limits = np.finfo(dtype)
    powers = np.exp2(np.linspace(limits.minexp - limits.nmant, limits.maxexp - 0.001, 20000))
    overflow = np.log(limits.max) + np.linspace(-1, 1, 1000)
    parts = [[0, 1, np.inf, np.nan], powers, 1 + powers, 1 - powers, overflow]
    x = np.concatenate([*parts, np.linspace(0, 4, 40000), np.linspace(4, 90, 5000)]).astype(dtype)
    x = np.concatenate([x, -x])
    model, inputs = model_of([Case(op, [Input("n", dtype=dtype)]) for op in FUNCTIONS], 29, {})
    results = compiled(model).run(dict.fromkeys(inputs, x))
    for (op, function), got in zip(FUNCTIONS.items(), results.values(), strict=True):
        with np.errstate(all="ignore"):
            exact = function(x.astype(np.longdouble))
            want = exact.astype(dtype)
        special = ~np.isfinite(want) | (want == 0)
        np.testing.assert_array_equal(got[special], want[special], op)
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]), op)
        ulps = np.abs(got[~special] - exact[~special]) / np.spacing(np.abs(want[~special]))
        print(op, ulps.max())
        assert ulps.max() <= 6, f"{op} of {x[~special][ulps.argmax()]}"


def test_running_totals():
    cases = [Case("LogCumSumExp", [Input("n t 3", -50, 50)], {"axis": 1})]
    for attributes in settings(exclusive=[0, 1], reverse=[0, 1]):
        cases.append(Case("CumProd", [Input("n t", 0.9, 1.1), -1], attributes))
    check(cases, 29, ReferenceEvaluator)


@pytest.mark.parametrize("sizes", [SIZES, SIZES[:1]], ids=["symbolic", "fixed"])
def test_pools_and_placements(sizes):
    indices = Input("n h", -8, 8, np.int64)
    window = {"strides": [2, 1], "pads": [1, 0, 2, 1], "dilations": [1, 2]}
    cases = [
        Case("LpPool", ["n 3 h w"], {"kernel_shape": [3, 2], "p": 3, **window}),
        Case("GlobalLpPool", ["n 3 h w"]),
        Case("MaxUnpool", ["n 2 h", Input("n 2 h", 0, 28, np.int64)], {"kernel_shape": [9]}),
        Case("Col2Im", ["n 12 18", [5, 7], [3, 2]], window | {"strides": [2, 1]}),
        Case("Hardmax", ["n h w"], {"axis": 1}),
        Case("MeanVarianceNormalization", ["n 3 h w"]),
        Case("CenterCropPad", ["n h w", [8, 8]], {"axes": [-1, 1]}),
        Case("EyeLike", ["h w"], {"k": -2}),
        Case("OneHot", [indices, 6, np.float32([-1, 3])], {"axis": 1}),
        Case("ReverseSequence", ["h w 2", Input("w", 1, 8, np.int64)]),
    ]
    check(cases, 18, runtime, sizes)


def test_caches():
    starts = Input("n", 0, 20, np.int64)
    cases = [
        Case("TensorScatter", ["n 2 t 4", "n 2 h 4", starts]),
        Case("TensorScatter", ["n 13 3", "n h 3", starts], {"mode": "circular"}),
        Case("CausalConvWithState", ["n 3 h", "3 1 4"], {}, 2),
        Case(
            "CausalConvWithState",
            ["n 3 h", "3 1 4", "3", "n 3 9"],
            {"dilation": 3, "activation": "silu"},
            2,
        ),
    ]
    check(cases, 29, ReferenceEvaluator)


@pytest.mark.parametrize("sizes", [SIZES, SIZES[:1]], ids=["symbolic", "fixed"])
def test_grids(sizes):
    modes = settings(
        mode=["nearest", "linear", "cubic"], padding_mode=["zeros", "border", "reflection"]
    )
    cases = [
        Case("GridSample", ["n 3 h w", Input("n w 9 2", -4, 4)], mode | {"align_corners": n % 2})
        for n, mode in enumerate(modes, len(sizes))
    ]
    cases += [
        Case("GridSample", ["n 2 3 h w", Input("n 2 3 h 3", -1.5, 1.5)]),
        Case("AffineGrid", ["2 2 3", [2, 1, 5, 4]]),
        Case("AffineGrid", ["2 3 4", [2, 1, 2, 5, 4]], {"align_corners": 1}),
    ]
    check(cases, 20, runtime, sizes)


def test_deformable_convolutions():
    grouped = {"group": 2, "offset_group": 3, "pads": [1, 2, 1, 2], "dilations": [1, 2]}
    cases = [
        Case(
            "DeformConv", ["n 6 h w", "4 3 3 3", Input("n 54 h w", -4, 4), "4", "n 27 h w"], grouped
        ),
        Case("DeformConv", ["n 2 7 7", "3 2 2 3", Input("n 12 3 2", -9, 9)], {"strides": [2, 3]}),
    ]
    check(cases, 22, runtime)


def test_regions_of_interest():
    corners = np.sort(np.random.default_rng(0).uniform(-20, 60, (40, 2, 2)), axis=1)
    modes = settings(
        mode=["avg", "max"],
        sampling_ratio=[0, 2],
        coordinate_transformation_mode=["half_pixel", "output_half_pixel"],
    )
    bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    inputs = ["2 3 h w", np.float32(corners.reshape(40, 4)), Input("40", 0, 2, np.int64)]
    check([Case("RoiAlign", inputs, mode | bins) for mode in modes], 16, runtime, tolerance=1e-4)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 2e-15)])
def test_transforms_of_every_kind_of_length(dtype, tolerance):
    real, pairs = Input("n 140 1", dtype=dtype), Input("n 140 2", dtype=dtype)
    cases = [Case("DFT", [pairs, length]) for length in (1, 7, 131, 140, 2 * 61, 3 * 7 * 64)]
    cases += [
        Case("DFT", [Input("2 96 h 2", dtype=dtype), None, 1], {"inverse": 1}),
        Case("DFT", [Input("n t 2", dtype=dtype)]),
        Case("DFT", [Input("n 1", dtype=dtype)], {"onesided": 1}),
        Case("DFT", [real], {"onesided": 1}),
        Case("DFT", [real, 139], {"onesided": 1}),
        Case("DFT", [pairs], {"onesided": 1, "inverse": 1}),
        Case("DFT", [pairs, 75], {"onesided": 1, "inverse": 1}),
    ]
    check(cases, 20, ReferenceEvaluator, tolerance=tolerance)


def test_spectrograms():
    cases = [
        Case("STFT", ["n t 1", 5, "36"]),
        Case("STFT", ["n t 2", 7, None, 16], {"onesided": 0}),
        Case("MelWeightMatrix", [80, 400, 16000, np.float32(20), np.float32(8000)]),
    ]
    cases += [
        Case(f"{name}Window", [50], {"periodic": periodic})
        for name in ("Blackman", "Hamming", "Hann")
        for periodic in (0, 1)
    ]
    check(cases, 17, ReferenceEvaluator)


def layer(op, width, optional="", outputs=2, batch="n", steps="h", **attributes):
    """A recurrent layer with constant weights, and the `optional` inputs among "BLHCP"."""
    random = np.random.default_rng(width)
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[op] * width
    ways = 2 if attributes.get("direction") == "bidirectional" else 1
    x, state = f"{steps} {batch} 5", f"{ways} {batch} {width}"
    if attributes.get("layout"):
        x, state = f"{batch} {steps} 5", f"{batch} {ways} {width}"

    def weights(*shape):
        return np.float32(random.normal(size=(ways, *shape)) / np.sqrt(shape[-1]))

    extras = {
        "B": weights(2 * gates),
        "L": Input(batch, 0, 8, np.int32),
        "H": state,
        "C": state,
        "P": weights(3 * width),
    }
    given = [extras[key] if key in optional else None for key in extras]
    inputs = [x, weights(gates, 5), weights(gates, width), *given[: 5 if op == "LSTM" else 3]]
    return Case(op, inputs, attributes | {"hidden_size": width}, outputs)


@pytest.mark.parametrize("target", ["native", "opencl"])
def test_recurrent_layers(target):
    functions = {"activations": ["HardSigmoid", "Elu", "Softplus"], "activation_alpha": [0.3, 0.5]}
    cases = [
        layer("LSTM", 150, "BHC", 3),
        layer("LSTM", 20, "BLHCP", 3, direction="bidirectional", clip=1.0),
        layer("LSTM", 3, "HC", 3, steps="1", input_forget=1, **functions),
        layer("GRU", 40, "BLH", direction="reverse"),
        layer("GRU", 33, "BH", batch="1", linear_before_reset=1),
        layer("RNN", 70, "L", activations=["Relu"]),
        layer("RNN", 1),
    ]
    check(cases, 14, runtime, [{"n": 13, "h": 7}, {"n": 1, "h": 30}], target=target)


@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers_can_be_tuned(op):
    cases, sizes = [layer(op, 24, "BH")], {"n": 3, "h": 7}
    tuning = hone.tune(model_of(cases, 14, sizes)[0], trials=6, quiet=True)
    assert (tuning.trials, tuning.failed, tuning.wrong) == (6, 0, 0)
    check(cases, 14, runtime, [sizes], strict=True)


def test_recurrent_layers_with_the_batch_first():
    cases = [
        layer("LSTM", 6, "BHC", 3, layout=1, direction="bidirectional"),
        layer("GRU", 6, "BH", layout=1),
    ]
    check(cases, 14, ReferenceEvaluator, [{"n": 3, "h": 1}, {"n": 2, "h": 4}])


@pytest.mark.parametrize("target", ["native", "opencl"])
def test_linear_attention(target):
    keys, decay = Input("n h 16", -0.4, 0.4), Input("n h 16", -1, 0)
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    cases = [
        Case("LinearAttention", ["n h 32", keys, "n h 40", "n 2 8 20", decay, "n h 2"], heads, 2),
        Case("LinearAttention", ["n h 32", keys, "n h 6"], heads | {"update_rule": "linear"}, 3),
    ]
    check(cases, 29, ReferenceEvaluator, target=target)
