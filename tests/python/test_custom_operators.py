import numpy as np
import onnx
import onnx.parser
import pytest

import hone
from hone import library as hl

F32 = hl.DType.F32
X = np.random.default_rng(0).random((5, 8), np.float32)


def compiler_of(nodes, operator, ports="(float[n, 8] x) => (float[?, ?] y)"):
    header = '<ir_version: 9, opset_import: ["": 18, "my": 1]>'
    onnx.save(onnx.parser.parse_model(f"{header} g {ports} {{ {nodes} }}"), "model.onnx")
    return hl.Compiler("model.onnx", operators={"my.Op": operator, "Neg": swish})


def loaded(compiler):
    return hone.load(compiler.compile("model.so").files[0])


def swish(x, beta=1.0):
    return hl.Workload(
        [x], [hl.compute("y", x.shape, lambda *i: x[i] / (1 + hl.exp(-beta * x[i])))]
    )


def test_it_takes_attributes_and_any_size_and_fuses():
    compiler = compiler_of("a = Abs(x) b = my.Op<beta = 2.0>(a) y = Sqrt(b)", swish)
    assert len(compiler.workloads()) == 1
    model = loaded(compiler)
    for x in (X, X[:1], X[:0]):
        np.testing.assert_allclose(model(x), np.sqrt(x / (1 + np.exp(-2 * x))), rtol=1e-5)


def test_it_may_replace_one_of_hones():
    model = loaded(compiler_of("y = Neg(x)", swish))
    np.testing.assert_allclose(model(X), X / (1 + np.exp(-X)), rtol=1e-5)


def test_its_operands_may_come_in_another_order():
    def difference(a, b):
        return hl.Workload([b, a], [hl.compute("y", a.shape, lambda *i: a[i] - b[i])])

    model = loaded(compiler_of("z = Add(x, x) y = my.Op(z, x)", difference))
    np.testing.assert_array_equal(model(X), X)


def gram():
    rows, depth = hl.Var.symbol("rows"), hl.Var.symbol("depth")
    a, b = hl.Tensor("a", F32, (rows, depth)), hl.Tensor("b", F32, (rows, depth))
    c = hl.reduce("c", (rows, rows), hl.Reducer.SUM, (depth,), lambda i, j, k: a[i, k] * b[j, k])
    return hl.Workload([a, b], [c])


def test_a_workload_serves_the_inputs_that_fit_it():
    compiler = compiler_of("y = my.Op(x, x)", gram())
    assert compiler.tune(trials=2).wrong == 0
    np.testing.assert_allclose(loaded(compiler)(X), X @ X.T, rtol=1e-5)


def test_it_may_scan_update_and_have_several_outputs():
    def formulas(x):
        n, state = x.shape[0], hl.Tensor("peaks", F32, x.shape)
        step = hl.compute(
            "", x.shape, lambda i, j: hl.maximum(hl.select(j > 0, state[i, j - 1], 0), x[i, j])
        )
        bins = hl.update(
            "bins",
            (n, 2),
            lambda i, j: 0.0,
            hl.Reducer.SUM,
            (8,),
            lambda i, j, k: ([i, k % 2], x[i, k]),
        )
        peaks = hl.scan(state, 1, step)
        return hl.Workload([x], [peaks, bins], [peaks, bins])

    ports = "(float[n, 8] x) => (float[?, ?] y, float[?, ?] z)"
    peaks, bins = loaded(compiler_of("y, z = my.Op(x)", formulas, ports))(X)
    np.testing.assert_array_equal(peaks, np.maximum.accumulate(X, axis=1))
    np.testing.assert_allclose(bins, X.reshape(5, 4, 2).sum(axis=1), rtol=1e-6)


def with_combiner(x):
    larger = hl.Combiner(hl.constant(F32, 0), hl.maximum)
    return hl.Workload([x], [hl.reduce("y", x.shape[:1], larger, (8,), lambda i, k: x[i, k])])


def beyond_the_end(x):
    return hl.Workload([x], [hl.compute("y", x.shape, lambda i, j: x[i, j + 1])])


@pytest.mark.parametrize(
    ("nodes", "operator", "kind", "message"),
    [
        ("y = my.Op(x)", gram(), hone.Error, "node 'y'.* 1 inputs, but its formulas have 2"),
        ("k = Cast<to = 6>(x) y = my.Op(x, k)", gram(), hone.Error, "'k' is i32"),
        ("y = my.Op(x)", with_combiner, hone.Error, "cannot have combiners"),
        ("y = my.Op(x)", beyond_the_end, hone.Error, "reaches 8"),
        ("y = my.Other(x)", swish, hone.Error, "my.Other: y"),
        ("y = my.Op<gamma = 1>(x)", swish, TypeError, "gamma"),
        ("y = my.Op(x)", lambda x: x, TypeError, "expected a Workload"),
    ],
)
def test_what_does_not_fit_is_named(nodes, operator, kind, message):
    with pytest.raises(kind, match=message):
        compiler_of(nodes, operator).workloads()
