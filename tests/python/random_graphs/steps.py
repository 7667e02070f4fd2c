"""Each step adds a few nodes to a graph, and returns their result."""

import math

import numpy as np

from .graph import BOOL, EXTENTS, F16, F32, F64, I8, I32, I64, U8, need, onnx_type


def unary(g):
    x = g.pick("fi")
    if x.dtype.kind == "i" or g.chance(0.3):
        return g.add(g.choice(("Abs", "Neg", "Relu", "Identity")), x, exact=True)
    names = "Sigmoid Tanh Erf Exp Sin Cos Elu Selu Celu Gelu HardSigmoid HardSwish LeakyRelu Mish"
    name = g.choice((names + " Softplus Softsign Log Sqrt Reciprocal Pow").split())
    need(all(np.all(np.abs(array) < 20) for array in x.arrays))
    if name in ("Log", "Sqrt", "Reciprocal", "Pow"):
        x = g.add("Add", g.add("Abs", x), g.constant(0.5, x.dtype))
    if name == "Pow":
        return g.add(name, x, g.constant(g.choice((2, 3, 0.5, -1, -0.5, 1.5, 0, 1)), x.dtype))
    return g.add(name, x)


def binary(g):
    x = g.pick("fi")
    name = g.choice(
        [
            "Add",
            "Add",
            "Sub",
            "Mul",
            "Mul",
            "Max",
            "Min",
            "Div",
            "Sum",
            "Mean",
            "PRelu",
            "Clip",
            "Mod",
        ]
    )
    if name == "Clip":
        bounds = [g.constant(b, x.dtype) if g.chance(0.8) else None for b in (-1, g.between(0, 3))]
        return g.add(name, x, *bounds, exact=True)
    if name in ("Div", "Mod"):
        need(name == "Div" or x.dtype.kind == "i")
        return g.add(name, x, g.partner(x, span=g.choice(((1, 4), (-4, -1)))))
    operands = [x, g.partner(x)]
    if name in ("Sum", "Mean", "Max") and g.chance(0.5):
        operands.append(g.partner(x))
    if name not in ("PRelu", "Mean"):
        g.random.shuffle(operands)
    return g.add(name, *operands, exact=name in ("Max", "Min"))


def stepwise(g):
    x = g.pick("fi", exact=True)
    name = g.choice(
        [
            "Floor",
            "Ceil",
            "Round",
            "Sign",
            "ArgMax",
            "ArgMin",
            "Cast",
            "Less",
            "GreaterOrEqual",
            "Equal",
        ]
    )
    if name.startswith("Arg"):
        flags = {"keepdims": g.between(0, 1), "select_last_index": g.between(0, 1)}
        return g.add(name, x, axis=g.axis(x), **flags)
    if name == "Cast":
        return g.add(name, x, to=onnx_type(g.choice((I32, I64, BOOL))))
    if name in ("Floor", "Ceil", "Round", "Sign"):
        return g.add(name, x, exact=True)
    mask = g.add(name, x, g.partner(x, exact=True))
    if g.chance(0.3):
        mask = g.add(g.choice(("And", "Or", "Xor")), g.add("Not", mask), g.partner(mask))
    return mask if g.chance(0.2) else g.add("Where", mask, g.partner(x), x, exact=True)


def cast(g):
    x = g.pick()
    to = F16 if g.dtype == F16 and g.chance(0.5) else g.choice((F32, F32, F64))
    return g.add("Cast", x, to=onnx_type(to))


def reduce(g):
    x = g.pick("fi", range(1, 7))
    name = g.choice(
        ["Sum", "Sum", "Mean", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp", "Prod"]
    )
    need(x.dtype.kind == "f" or name in ("Sum", "Max", "Min", "L1"))
    axes = g.random.sample(range(x.rank), min(x.rank, g.choice((1, 1, 1, 2, 2, 6))))
    need(name in ("Sum", "L1") or all(x.least(axis) for axis in axes))
    flags = {"keepdims": int(g.chance(0.7)), "exact": name in ("Max", "Min")}
    if name == "Sum" or g.opset >= 18:
        result = g.add("Reduce" + name, x, g.constant(axes), **flags)
    else:
        result = g.add("Reduce" + name, x, axes=axes, **flags)
    if flags["keepdims"] and g.chance(0.4):
        return g.add(g.choice(("Sub", "Mul")), x, result)
    return result


def cumulative(g):
    x = g.pick("fi")
    flags = {"exclusive": g.between(0, 1), "reverse": g.between(0, 1)}
    return g.add("CumSum", x, g.constant(g.axis(x)), **flags)


def normalise(g):
    x = g.pick("f", range(1, 7))
    name = g.choice(
        ["Softmax", "Softmax", "LogSoftmax", "Layer", "RMS", "Batch", "Instance", "Group"]
    )
    if "Softmax" in name:
        return g.add(name, x, axis=g.choice((-1, g.axis(x))))
    name += "Normalization"
    need(x.arrays[0].size)
    if name[0] in "LR":
        axis = g.choice((-1, -1, g.axis(x)))
        weights = [g.fresh(x.shape[axis:], x.dtype, g.chance(0.8)) for _ in "sb"]
        return g.add(name, x, *weights[: 1 + (name[0] == "L")], axis=axis, epsilon=0.05)
    need(x.rank >= 3)
    weights = [g.fresh([x.fixed(1)], x.dtype, g.chance(0.9), (0.5, 2)) for _ in "sbmv"]
    if name[0] == "G":
        need(g.opset >= 21)
        return g.add(name, x, *weights[:2], num_groups=divisor(g, x.fixed(1)), epsilon=0.05)
    return g.add(name, x, *weights[: 4 if name[0] == "B" else 2], epsilon=0.05)


def divisor(g, number):
    need(number)
    return g.choice([d for d in range(1, number + 1) if number % d == 0])


def product(g):
    x = g.pick("fi", range(1, 6))
    scale = max(1, x.least(-1)) ** -0.5
    kind = g.choice(("weight", "weight", "left", "batched", "self", "gemm", "einsum"))
    if kind == "weight":
        shape = [x.shape[-1], g.extent()][: 1 if g.chance(0.1) else 2]
        return g.add("MatMul", x, g.fresh(shape, x.dtype, g.chance(0.8), scale=scale))
    need(x.rank >= 2)
    if kind == "left":
        return g.add("MatMul", g.fresh([g.extent(), x.shape[-2]], x.dtype, g.chance(0.7)), x)
    if kind == "batched":
        shape = [1 if g.chance(0.3) else d for d in x.shape[:-2]] + [x.shape[-1], g.extent()]
        return g.add("MatMul", x, g.fresh(shape, x.dtype, g.chance(0.4), scale=scale))
    if kind == "self":
        return g.add("MatMul", *g.random.sample([x, swapped(g, x)], 2))
    if kind == "gemm":
        need(x.rank == 2)
        a, b, n = g.between(0, 1), g.between(0, 1), g.extent()
        w = g.fresh([x.shape[1 - a], n][:: -1 if b else 1], x.dtype, g.chance(0.7), scale=scale)
        c = g.fresh(g.choice(([n], [x.shape[a], 1], [])), x.dtype, True) if g.chance(0.7) else None
        return g.add("Gemm", x, w, c, transA=a, transB=b, alpha=g.choice((1.0, 0.5)), beta=2.0)
    extents = dict(zip("abcde", x.shape, strict=False)) | {"z": g.extent()}
    need(0 not in extents.values())  # ONNX Runtime would divide by it
    left = "abcde"[: x.rank]
    right = "".join(g.random.sample(list(extents), g.between(1, min(3, len(extents)))))
    letters = sorted(set(left + right))
    result = "".join(g.random.sample(letters, g.between(len(letters) // 2, len(letters))))
    w = g.fresh([extents[letter] for letter in right], x.dtype, g.chance(0.5), scale=scale)
    return g.add("Einsum", x, w, equation=f"{left},{right}->{result}")


def swapped(g, x):
    return g.add("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2], exact=True)


def attention(g):
    q = g.pick("f", (3, 4))
    need(q.arrays[0].size)
    keys = g.choice((q.shape[-2], g.extent()))
    need(keys)
    k = g.fresh([*q.shape[:-2], keys, q.shape[-1]], q.dtype, scale=0.5)
    v = k if g.chance(0.3) else g.fresh([*q.shape[:-2], keys, g.extent() or 1], q.dtype)
    need(all(np.all(np.abs(array) < 8) for array in q.arrays))
    mask = g.fresh([q.shape[-2], keys], q.dtype, g.chance(0.3)) if g.chance(0.5) else None
    if g.opset >= 23 and q.rank == 4 and q.dtype == F32:
        shape = [q.shape[0], divisor(g, q.fixed(1)), keys, q.fixed(3)]
        k, v = g.fresh(shape, F32, scale=0.5), g.fresh(shape, F32)
        return g.add("Attention", q, k, v, mask, is_causal=int(keys == q.shape[-2]))
    scores = g.add("Mul", g.add("MatMul", q, swapped(g, k)), g.constant(0.25, q.dtype))
    scores = g.add("Add", scores, mask) if mask else scores
    return g.add("MatMul", g.add("Softmax", scores, axis=-1), v)


def window(g, x):
    """Attributes of a window over `x`, which fits at every size."""
    axes = range(2, x.rank)
    need(x.arrays[0].size)
    if g.chance(0.35):
        ones = [1] * len(axes)
        return {"kernel_shape": [3] * len(axes), "pads": ones * 2, "strides": ones}
    kernel = [g.choice((1, 2, 3, 3, 4, 5)) for _ in axes]
    dilations = [g.choice((1, 1, 1, 2)) for _ in axes]
    pads = [g.between(0, k - 1) for k in kernel * 2]
    for i, axis in enumerate(axes):
        need(x.least(axis) + pads[i] + pads[i + len(axes)] > (kernel[i] - 1) * dilations[i])
    strides = [g.choice((1, 1, 2, 3)) for _ in axes]
    return {"kernel_shape": kernel, "pads": pads, "strides": strides, "dilations": dilations}


def convolve(g):
    x = g.pick("f", (3, 4, 5))
    channels, shape = x.fixed(1), window(g, x)
    group = divisor(g, channels) if g.chance(0.35) else 1
    filters = group * g.choice((1, 2, 3) if group > 1 else EXTENTS)
    name = "ConvTranspose" if g.chance(0.2) else "Conv"
    first = [filters, channels // group] if name == "Conv" else [channels, filters // group]
    scale = (channels // group * math.prod(shape["kernel_shape"])) ** -0.5
    w = g.fresh(first + shape["kernel_shape"], x.dtype, g.chance(0.85), scale=scale)
    bias = g.fresh([filters], x.dtype, g.chance(0.9)) if g.chance(0.6) else None
    return g.add(name, x, w, bias, group=group, **shape)


def pool(g):
    x = g.pick("f", (3, 4, 5))
    need(x.arrays[0].size)
    name = g.choice(("MaxPool", "AveragePool") * 2 + ("GlobalAveragePool", "GlobalMaxPool"))
    if name.startswith("Global"):
        return g.add(name, x, exact="Max" in name)
    shape = window(g, x)
    shape.pop("dilations", None)
    if name == "AveragePool":
        shape["count_include_pad"] = g.between(0, 1)
    return g.add(name, x, ceil_mode=int(g.chance(0.3)), exact="Max" in name, **shape)


def resize(g):
    x = g.pick("f", (4,))
    need(x.arrays[0].size)
    mode = g.choice(("nearest", "linear", "cubic"))
    scales = g.constant([1, 1] + [g.choice((1, 2, 2, 3, 0.5, 1.5)) for _ in "hw"], F32)
    how = g.choice(("half_pixel", "asymmetric"))
    need(mode != "nearest" or set(scales.arrays[0]) <= {0.5, 1, 2})
    result = g.add("Resize", x, None, scales, mode=mode, coordinate_transformation_mode=how)
    same = [a.shape == b.shape for a, b in zip(x.arrays, result.arrays, strict=False)]
    need(not any(same))  # ONNX Runtime then copies, whatever the scales
    return result


def transpose(g):
    return transposed(g, g.pick(ranks=range(2, 7)))


def reshape(g):
    x = g.pick(ranks=range(1, 6))
    kind = g.choice(("any", "any", "cut", "cut", "join", "flatten", "unit", "like", "blocks"))
    axis = g.axis(x) % x.rank
    if kind == "flatten":
        return g.add("Flatten", x, axis=axis, exact=True)
    if kind == "unit":
        name = "Squeeze" if x.shape[axis] == 1 else "Unsqueeze"
        return g.add(name, x, g.constant([axis]), exact=True)
    need(x.arrays[0].size)
    if kind == "like":
        return g.add("Reshape", x, g.add("Shape", transposed(g, x)), exact=True)
    if kind == "blocks":
        need(x.rank == 4 and x.fixed(1) % 4 == 0)
        return g.add("DepthToSpace", x, blocksize=2, mode=g.choice(("DCR", "CRD")), exact=True)
    if kind == "join":
        rest = [x.fixed(k) for k in range(axis + 2, x.rank)]
        return g.add("Reshape", x, g.constant([0] * axis + [-1] + rest), exact=True)
    rest = [x.fixed(k) for k in range(axis, x.rank)]
    left, parts = (math.prod(rest), []) if kind == "any" else (rest[0], [])
    for _ in range(g.between(1, 2)):
        parts.append(divisor(g, left))
        left //= parts[-1]
    shape = [0] * axis + parts + [left] + ([] if kind == "any" else rest[1:])
    return g.add("Reshape", x, g.constant(shape), exact=True)


def transposed(g, x):
    return g.add("Transpose", x, perm=g.random.sample(range(x.rank), x.rank), exact=True)


def rearrange(g):
    x = g.pick(ranks=range(1, 7))
    axis = g.axis(x)
    name = g.choice(
        ["Slice", "Slice", "Concat", "Concat", "Split", "Pad", "Pad", "Tile", "Expand", "Trilu"]
    )
    if name == "Slice":
        step = g.choice((1, 1, 1, 2, 3, -1, -2))
        ends = [g.choice((0, 0, 1, 2, -3)), g.choice((2**62, 2**62, -1, 3, 7))]
        ends = ends if step > 0 else [g.choice((-1, -2, 4)), g.choice((-(2**62), 0))]
        return g.add(name, x, *(g.constant([n]) for n in (*ends, axis, step)), exact=True)
    if name == "Concat":
        shape, parts = x.shape, [x]
        for _ in range(g.between(1, 3)):
            same = [v for v in g.pool if v.dtype == x.dtype and v.shape == x.shape]
            shape[axis] = g.extent()
            parts.append(
                g.choice(same) if g.chance(0.5) else g.fresh(shape, x.dtype, g.chance(0.3))
            )
        return g.add(name, *g.random.sample(parts, len(parts)), axis=axis, exact=True)
    if name == "Split":
        first = g.between(0, x.fixed(axis))
        sizes = g.constant([first, x.fixed(axis) - first])
        return g.add(name, x, sizes, axis=axis, count=2, exact=True)
    if name == "Pad":
        mode = g.choice(("constant", "constant", "edge", "reflect", "wrap"))
        need(x.arrays[0].size and (mode != "wrap" or g.opset >= 19))
        low = -1 if mode == "constant" else 0
        most = [min(3, x.least(k) - 1) for k in range(x.rank)] * 2
        pads = [g.between(low if m > 1 else 0, m) if g.chance(0.4) else 0 for m in most]
        fill = g.constant(g.between(0, 1), x.dtype)
        return g.add(name, x, g.constant(pads), fill, mode=mode, exact=True)
    if name == "Tile":
        return g.add(name, x, g.constant([g.choice((1, 1, 2, 3)) for _ in x.shape]), exact=True)
    if name == "Expand":
        shape = [g.between(1, 4) if d == 1 else 1 for d in [1] * g.between(0, 1) + x.shape]
        return g.add(name, x, g.constant(shape), exact=True)
    return g.add(name, x, g.constant(g.between(-2, 2)), upper=g.between(0, 1), exact=True)


def index(g):
    x = g.pick("fi", range(1, 6))
    axis = g.axis(x)
    need(x.arrays[0].size)
    span, constant = (-x.least(axis), x.least(axis) - 1), g.chance(0.5)
    name = g.choice(
        ["Gather", "Gather", "GatherElements", "ScatterElements", "GatherND", "ScatterND"]
    )
    if name == "Gather":
        shape = [g.extent() for _ in range(g.between(0, 2))]
        return g.add(
            name, x, g.fresh(shape, g.choice((I32, I64)), constant, span), axis=axis, exact=True
        )
    reduction = {"reduction": g.choice(("add", "max"))}
    if name.endswith("ND"):
        where = g.fresh([g.extent(), 1], I64, constant, (-x.least(0), x.least(0) - 1))
        if name == "GatherND":
            return g.add(name, x, where, exact=True)
        return g.add(name, x, where, g.fresh(where.shape[:1] + x.shape[1:], x.dtype), **reduction)
    shape = x.shape
    shape[axis] = g.extent()
    where = g.fresh(shape, I64, constant, span)
    if name == "GatherElements":
        return g.add(name, x, where, axis=axis, exact=True)
    return g.add(name, x, where, g.fresh(shape, x.dtype), axis=axis, **reduction)


def quantised(g):
    x = g.pick("f", range(2, 5), exact=True)
    need(x.dtype == F32 and x.arrays[0].size)
    scale, zero = g.constant(2**-5, F32), g.fresh([], U8, True, (100, 150))
    q = g.add("QuantizeLinear", x, scale, zero)
    filters = g.choice(EXTENTS)
    convolves = x.rank == 4 and g.chance(0.7)
    shape = window(g, x) if convolves else {}
    size = [filters, x.fixed(1), *shape["kernel_shape"]] if convolves else [x.fixed(-1), filters]
    kind = g.choice((I8, U8))
    span = (-63, 63) if kind == I8 else (0, 255)  # without VNNI, ONNX Runtime saturates pairs
    w = g.fresh(size, kind, g.chance(0.8), span)
    if g.chance(0.4):
        name = "ConvInteger" if convolves else "MatMulInteger"
        return g.add(name, q, w, zero, g.fresh([], kind, True), **shape)
    each = [filters] if g.chance(0.5) else []
    scales = g.fresh(each, F32, True, (0.001, 0.004))
    zeros = g.fresh(each, kind, True, g.choice(((0, 0), (0, 9))))
    w = g.add("DequantizeLinear", w, scales, zeros, axis=0 if convolves else 1)
    x = g.add("DequantizeLinear", q, scale, zero)
    return g.add("Conv" if convolves else "MatMul", x, w, **shape)


STEPS = (
    [binary, reshape, rearrange, product, convolve] * 4
    + [unary, transpose, reduce, normalise] * 3
    + [stepwise, pool, index, attention, quantised] * 2
    + [cast, cumulative, resize]
)
CONVOLUTIONAL_STEPS = (
    STEPS + [convolve] * 20 + [pool, binary, unary, normalise, resize, quantised] * 5
)
