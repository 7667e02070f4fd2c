"""ONNX Runtime's own operators, against ONNX Runtime, with every attribute that Hone accepts."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from against_onnxruntime import (
    Case,
    Input,
    check,
    compiled,
    floats,
    integers,
    is_close,
    joined,
    reference,
    scales,
)
from ml_dtypes import int4, uint4

import hone

u8, i8, i32 = np.uint8, np.int8, np.int32


def x(*shape):
    return Input(floats(*shape))


def fused():
    yield Case("Gelu", [x(3, 5)])
    yield Case("BiasGelu", [x(3, 5), floats(5)])
    yield Case("FastGelu", [x(3, 5)])
    yield Case("FastGelu", [x(3, 5), floats(5)])
    yield Case("QuickGelu", [x(3, 5)])
    yield Case("QuickGelu", [x(3, 5)], {"alpha": 0.7})

    conv = Case("FusedConv", [x(1, 2, 5, 5), floats(4, 2, 2, 2), floats(4)])
    for activation in ["Relu", "Sigmoid", "Tanh", "HardSwish"]:
        yield conv.having(activation=activation)
    yield conv.having(activation="LeakyRelu", activation_params=[0.3], auto_pad="SAME_LOWER")
    yield conv.having(activation="Clip", activation_params=[-0.2, 0.4], kernel_shape=[2, 2])
    yield conv.having(activation="HardSigmoid", activation_params=[0.6, 0.3])
    yield Case(
        "FusedConv",
        [x(1, 4, 5, 5), floats(4, 2, 2, 2), None, x(1, 4, 2, 5)],
        {"activation": "Relu", "group": 2, "strides": [2, 1], "dilations": [2, 1]},
    ).having(pads=[1, 0, 0, 1])

    gemm = Case("FusedGemm", [x(3, 5), floats(5, 4), floats(4)])
    for activation in ["Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"]:
        yield gemm.having(activation=activation)
    for activation in ["Elu", "LeakyRelu", "ThresholdedRelu"]:
        yield gemm.having(activation=activation, activation_alpha=0.3)
    yield gemm.having(activation="HardSigmoid", activation_alpha=0.6, activation_beta=0.3)
    yield gemm.having(activation="Selu", activation_alpha=0.6, activation_gamma=1.3)
    yield Case(
        "FusedGemm",
        [x(5, 3), floats(4, 5), floats(3, 1)],
        {"activation": "Relu", "transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0},
    )

    yield Case("FusedMatMul", [x(2, 3, 5), x(5, 4)])
    yield Case("FusedMatMul", [x(5), x(2, 4, 5)], {"transA": 1, "transB": 1})
    yield Case("FusedMatMul", [x(3, 2, 6, 5), x(2, 6, 4, 5)], {"transBatchA": 1, "transB": 1})
    yield Case("FusedMatMul", [x(5, 2, 3), x(4, 2, 5)], {"alpha": 0.3}).having(
        transA=1, transB=1, transBatchA=1, transBatchB=1
    )
    yield Case("TransposeMatMul", [x(5, 3), x(4, 5)], {"transA": 1, "transB": 1, "alpha": 2.0})


def normalisations():
    gamma, beta, bias = floats(8), floats(8), floats(8)
    simplified = Case("SimplifiedLayerNormalization", [x(2, 3, 8), gamma], domain="")
    yield simplified
    yield replace(simplified, inputs=[x(2, 3, 8), floats(3, 8)]).having(
        axis=1, epsilon=0.1, stash_type=1
    )
    faint = Input(floats(2, 3, 8) * np.float32(1e-5))  # so that the default epsilon shows
    yield Case("SkipLayerNormalization", [faint, faint, gamma])
    yield Case("SkipSimplifiedLayerNormalization", [faint, faint, gamma])
    for op, rest in [("Skip", [beta, bias]), ("SkipSimplified", [bias])]:
        inputs = [x(2, 3, 8), x(3, 8), gamma, *rest]
        yield Case(op + "LayerNormalization", inputs, {"epsilon": 0.1}, (0, 3))

    def ids(count, batch=2):
        return Input(integers(i32, batch, 3, low=0, high=count - 1))

    mask = Input(i32([[1, 1, 1], [1, 0, 0]]))
    words, places, segments = floats(9, 8), floats(5, 8), floats(2, 8)
    inputs = [ids(9), None, words, places, None, gamma, beta]
    yield Case("EmbedLayerNormalization", inputs, {"mask_index_type": 0}, (0, 1))
    inputs = [ids(9), ids(2), words, places, segments, gamma, beta, mask, ids(5, batch=1)]
    yield Case("EmbedLayerNormalization", inputs, {"epsilon": 0.1}, (0, 1, 2))
    parameters = [integers(u8, *p.shape) for p in (words, places, segments, gamma, beta)]
    inputs = [ids(9), ids(2), *parameters, mask, *scales(5), *integers(u8, 5)]
    yield Case("QEmbedLayerNormalization", inputs, {"epsilon": 0.1}, (0, 1))


def encoder_attention():
    def attention(*rest, outputs=(0,)):
        inputs = [x(2, 3, 6), floats(6, 24), floats(24), *rest]
        return Case("Attention", inputs, {"num_heads": 2}, outputs)

    lengths, flags = Input(i32([3, 2])), Input(i32([[1, 0, 1], [0, 1, 1]]))
    yield attention(lengths).having(do_rotary=0, rotary_embedding_dim=32)
    yield attention(Input(i32([3, 2, 1, 0]))).having(scale=0.9)
    yield attention(flags, None, x(1, 2, 3, 3)).having(mask_filter_value=-1.5)
    yield attention(Input(integers(i32, 2, 3, 3, low=0, high=1) | np.eye(3, dtype=i32)))
    yield attention(lengths).having(unidirectional=1, past_present_share_buffer=0)
    yield attention(None, x(2, 2, 2, 5, 4), outputs=(0, 1)).having(unidirectional=1)
    yield attention().having(qkv_hidden_sizes=[6, 6, 12])

    quantised = [Input(integers(u8, 2, 3, 6)), integers(i8, 6, 24, low=-64, high=64), floats(24)]
    inputs = [*quantised, scales() / 4, scales(24), lengths, u8(120), integers(i8, 24) // 16]
    yield Case("QAttention", inputs, {"num_heads": 2, "scale": 0.3, "mask_filter_value": -2.0})
    inputs = [*quantised, scales() / 4, scales(), None, None, None, x(2, 2, 2, 5, 4)]
    yield Case("QAttention", inputs, {"num_heads": 2, "unidirectional": 1}, (0, 1))

    def multi_head(*inputs, outputs=(0,)):
        return Case("MultiHeadAttention", [x(2, 3, 8), *inputs], {"num_heads": 2}, outputs)

    own = [x(2, 3, 8), x(2, 3, 8)]
    yield multi_head(x(2, 5, 8), x(2, 5, 12), floats(28), lengths).having(scale=0.9)
    yield multi_head(x(2, 2, 5, 4), x(2, 2, 5, 4), floats(24))
    yield multi_head(x(2, 5, 8), x(2, 5, 8)).having(unidirectional=1)
    yield multi_head(*own, None, flags, x(2, 1, 3, 3)).having(mask_filter_value=-1.5)
    past = [x(2, 2, 5, 4), x(2, 2, 5, 4)]
    yield multi_head(*own, floats(24), None, None, *past, outputs=(0, 1, 2)).having(
        unidirectional=1
    )

    positions, caches = Input(integers(np.int64, 2, 3, low=0, high=8)), [floats(9, 2), floats(9, 2)]
    yield Case("RotaryEmbedding", [x(2, 3, 8), positions, *caches], {"scale": 1.0})
    yield Case("RotaryEmbedding", [x(2, 2, 3, 4), Input(np.int64([5])), *caches]).having(
        interleaved=1, is_packed_batching=0
    )
    yield Case("RotaryEmbedding", [x(2, 3, 12), positions, *caches]).having(
        rotary_embedding_dim=4, num_heads=2
    )


def group_query(fresh, past, lengths, *rest, packed=False):
    """Sequences that are to have these `lengths`, with 4 heads of 16 that share 2."""
    batch = len(lengths)
    qkv = [x(batch, fresh, 64), x(batch, fresh, 32), x(batch, fresh, 32)]
    inputs = [x(batch, fresh, 128), None, None] if packed else qkv
    inputs += [x(batch, 2, past, 16), x(batch, 2, past, 16)] if past else [None, None]
    inputs += [Input(i32(lengths) - 1), i32(max(lengths)), *rest]
    return Case("GroupQueryAttention", inputs, {"num_heads": 4, "kv_num_heads": 2}, (0, 1, 2))


def decoder_attention():
    caches = [floats(12, 8), floats(12, 8)]
    yield group_query(3, 0, [3, 3]).having(scale=0.0, local_window_size=-1, smooth_softmax=0)
    yield group_query(3, 0, [3, 2], *caches, packed=True).having(do_rotary=1)
    yield group_query(1, 5, [6, 3], *caches).having(do_rotary=1, rotary_interleaved=1, scale=0.7)
    yield group_query(3, 5, [8]).having(local_window_size=2, softcap=0.5)
    yield group_query(3, 5, [8]).having(causal=0, smooth_softmax=1)
    yield group_query(1, 9, [6, 4])  # a cache with room
    positions = Input(np.int64([[7, 2, 9]]))
    yield group_query(3, 5, [8], *caches, positions, x(1, 1, 3, 8), floats(4)).having(do_rotary=1)


def quantised(dtype, *shape):
    return [Input(integers(dtype, *shape)), scales(), integers(dtype)]


def qlinear():
    for dtype in u8, i8:
        result = [2 * scales(), integers(dtype) // 2]
        a, b = quantised(dtype, 4, 5, 6), quantised(dtype, 5, 1)
        yield Case("QLinearAdd", [*a, *b, *result])
        yield Case("QLinearMul", [*a, *b, *result])
        yield Case("QLinearLeakyRelu", [*a, *result], {"alpha": 0.3} if dtype is u8 else {})
    a, result = quantised(u8, 2, 4, 5, 6), [scales(), u8(100)]
    shares = [np.float32(1 / 256), u8(0)]
    yield Case("QLinearSigmoid", [*a, *shares])
    yield Case("QLinearSoftmax", [*a, *shares], {"opset": 13})
    yield Case("QLinearSoftmax", [*a, *shares], {"opset": 13, "axis": 1})
    yield Case("QLinearSoftmax", [*a, *shares], {"opset": 11, "axis": 2})
    yield Case("QLinearWhere", [Input(floats(5, 6) > 0), *a, *quantised(u8, 6), *result])
    yield Case("QLinearConcat", [*result, *a, *quantised(u8, 2, 4, 3, 6)], {"axis": -2})
    for last in 0, 1:
        yield Case("QLinearGlobalAveragePool", [*a, *result], {"channels_last": last})
    pool = Case("QLinearAveragePool", [*a, *result], {"kernel_shape": [2, 3]})
    yield pool.having(pads=[1, 1, 0, 1], count_include_pad=1, channels_last=1)
    yield pool.having(strides=[2, 2], ceil_mode=1)
    yield pool.having(auto_pad="SAME_UPPER")
    pool = Case("NhwcMaxPool", a[:1], {"kernel_shape": [2, 2]})
    yield pool.having(pads=[1, 0, 0, 1], strides=[2, 2], ceil_mode=1)
    yield pool.having(auto_pad="SAME_UPPER", dilations=[1, 1])

    def weights(*shape):
        return integers(i8, *shape, low=-64, high=64)  # ONNX Runtime's sums then never saturate

    result = [np.float32(0.2), u8(100)]
    bias = integers(i32, 4, low=-999, high=999)
    inputs = [*a, weights(4, 3, 2, 2), scales(4), i8(0), *result, bias]
    yield Case("QLinearConv", inputs, {"channels_last": 1, "group": 2, "pads": [1, 0, 1, 1]})
    inputs = [*a, weights(3, 4, 2, 2), scales(), i8(0), *result]
    yield Case("QLinearConv", inputs, {"strides": [1, 2], "dilations": [2, 1]}).having(
        kernel_shape=[2, 2], auto_pad="VALID"
    )

    yield Case("QGemm", [*quantised(u8, 9, 7), weights(7, 4), scales(), i8(3), bias])
    inputs = [*quantised(u8, 7, 9), weights(4, 7), scales(4), weights(4), None, *result]
    yield Case("QGemm", inputs, {"transA": 1, "transB": 1, "alpha": 0.5})
    left, right = Input(integers(u8, 2, 3, 7)), weights(7, 4)
    yield Case("MatMulIntegerToFloat", [left, right, scales(), scales()])
    inputs = [left, right, scales(1), scales(4), u8([9]), weights(4), floats(4)]
    yield Case("MatMulIntegerToFloat", inputs)
    yield Case("DynamicQuantizeMatMul", [x(2, 3, 7), right, scales()])
    yield Case("DynamicQuantizeMatMul", [x(2, 3, 7), right, scales(4), weights(4), floats(4)])

    def lstm(directions, columns, *rest):
        parameters = [scales(directions, *columns) / 4, np.zeros((directions, *columns), i8)]
        inputs = [x(3, 2, 5), weights(directions, 5, 16), weights(directions, 4, 16), *rest]
        inputs += [None] * (5 - len(rest)) + 2 * parameters
        # ONNX Runtime rounds the inputs and the states to 8 bits.
        return Case("DynamicQuantizeLSTM", inputs, {"hidden_size": 4}, (0, 1, 2), tolerance=0.02)

    states = [x(2, 2, 4), x(2, 2, 4)]
    yield lstm(2, [16], floats(2, 32), Input(i32([3, 2])), *states, floats(2, 12)).having(
        direction="bidirectional", clip=0.8
    )
    yield (
        lstm(1, [])
        .having(activations=["HardSigmoid", "Tanh", "Tanh"], input_forget=1)
        .having(activation_alpha=[0.3], activation_beta=[0.4])
    )

    yield Case("QuantizeLinear", [x(3, 5), scales(3) / 99, integers(np.int16, 3)], {"axis": 0})
    yield Case("DequantizeLinear", [left, scales(7), integers(u8, 7)], {"axis": 2})


def nbits(bits, depth, *rest, block=16):
    blocks = -(-depth // block)
    weights = integers(u8, 6, blocks, block * bits // 8)
    inputs = [x(2, 3, depth), weights, scales(6, blocks), *rest]
    return Case("MatMulNBits", inputs, {"K": depth, "N": 6, "bits": bits, "block_size": block})


def in_blocks():
    for bits in 2, 4, 8:
        yield nbits(bits, 48)
        yield nbits(bits, 40, integers(u8, 6, -(-3 * bits // 8)), None, floats(6))
    yield nbits(4, 64, 8 * floats(6, 2), block=32).having(accuracy_level=1, weight_prepacked=0)
    yield nbits(4, 48, None, integers(i32, 48, low=0, high=2))
    yield replace(nbits(4, 64, block=32).having(accuracy_level=4), tolerance=0.02)
    halves = nbits(4, 32)
    halves.inputs[0].value = halves.inputs[0].value.astype(np.float16)
    halves.inputs[2] = halves.inputs[2].astype(np.float16)
    yield replace(halves, tolerance=2e-3)

    for kind in 0, 1:
        inputs = [x(3, 24), integers(u8, 60), scales(8)]
        yield Case("MatMulBnb4", inputs, {"K": 24, "N": 5, "block_size": 16, "quant_type": kind})
    yield Case("MatMulBnb4", inputs, {"K": 24, "N": 5, "block_size": 16, "quant_type": 1}).having(
        transB=1, training_mode=0
    )

    def nibbles(dtype, *shape):
        return integers(u8, *shape, high=15).view(dtype)

    rows = Input(np.int64([[4, 0], [-1, 2]]))
    gather = Case("GatherBlockQuantized", [], {"block_size": 16})
    yield Case("GatherBlockQuantized", [nibbles(int4, 5, 256), rows, scales(5, 2)])
    yield replace(gather, inputs=[nibbles(uint4, 5, 40), rows, scales(5, 3)])
    inputs = [nibbles(int4, 32, 5), rows, scales(2, 5), nibbles(int4, 2, 5)]
    yield replace(gather, inputs=inputs).having(gather_axis=1, quantize_axis=0)
    for bits in 2, 4, 8:
        inputs = [integers(u8, 5, 6 * bits), rows, scales(5, 3)]
        yield replace(gather, inputs=inputs).having(bits=bits)
        zeros = integers(u8, 5, -(-3 * bits // 8))
        yield replace(gather, inputs=[*inputs, zeros]).having(bits=bits)


FAMILIES = {
    family.__name__: list(family())
    for family in [fused, normalisations, encoder_attention, decoder_attention, qlinear, in_blocks]
}
CASES = [case for cases in FAMILIES.values() for case in cases]


@pytest.mark.parametrize("family", FAMILIES)
def test_results_are_onnx_runtimes(family):
    check(FAMILIES[family])


def test_a_decoder_grows_its_cache_from_nothing():
    case = group_query(1, 1, [2], floats(99, 8), floats(99, 8), packed=True).having(do_rotary=1)
    past = Input(floats(1), [1, 2, "past", 16])
    case.inputs[0].shape = [1, "fresh", 128]
    case.inputs[3:7] = [past, past, Input(i32([0])), Input(i32(0))]
    model, inputs, outputs = joined([case])
    library, expected = compiled(model), reference(model)
    cache = [floats(1, 2, 0, 16)] * 2
    for fresh in 70, 1, 5:
        total = cache[0].shape[2] + fresh
        values = [floats(1, fresh, 128), *cache, i32([total - 1]), np.array(total, i32)]
        feed = dict(zip(inputs, values, strict=True))
        got, want = library.run(feed), expected(feed)
        assert all(is_close(got[name], want[name], case.tolerance) for name in outputs)
        cache = [got[name] for name in outputs][1:]


def test_each_documented_operator_has_a_case():
    page = (Path(__file__).parents[2] / "docs/operators.md").read_text()
    table = page.split("## ONNX Runtime's operators")[1].split("| --- |\n")[1].split("\n\n")[0]
    listed = {op for row in table.splitlines() for op in re.findall(r"\w+", row.split("|")[2])}
    assert listed == {case.op for case in CASES}


@pytest.mark.parametrize(
    ("op", "attribute", "value"),
    [
        ("Attention", "do_rotary", 1),
        ("Attention", "past_present_share_buffer", 1),
        ("Attention", "num_heads", 0),
        ("FusedConv", "activation", "Erf"),
        ("FusedGemm", "activation", "Erf"),
        ("FusedGemm", "activation_gamma", 1.0),
        ("GroupQueryAttention", "k_quant_type", "PER_TENSOR"),
        ("GroupQueryAttention", "local_window_size", 0),
        ("GroupQueryAttention", "qk_output", 1),
        ("MatMulBnb4", "quant_type", 2),
        ("MatMulNBits", "bits", 3),
        ("MatMulNBits", "weight_prepacked", 1),
        ("RotaryEmbedding", "is_packed_batching", 1),
        ("RotaryEmbedding", "scale", 2.0),
    ],
)
def test_other_values_of_attributes_are_refused(op, attribute, value):
    case = next(case for case in CASES if case.op == op).having(**{attribute: value})
    with pytest.raises(hone.Error, match=f"{op}.*{attribute.removeprefix('activation_')}"):
        compiled(joined([case])[0])


@pytest.mark.parametrize("last", [-1, 6])
def test_a_length_outside_the_cache_fails(last):
    case = group_query(1, 5, [6])
    case.inputs[5] = Input(i32([last]))
    model, feed, _ = joined([case])
    with pytest.raises(hone.Error, match="out of range"):
        compiled(model).run(feed)
