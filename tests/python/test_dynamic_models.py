"""Models whose sizes or branches are known only when they run, against ONNX Runtime."""

import itertools
import signal

import numpy as np
import onnx
import pytest
from reference import assert_agrees, ints, normal, open_reference

import hone

YES, NO = np.array(True), np.array(False)


@pytest.fixture(params=["native", "opencl"])
def check(request, parse):
    """Compile a model with no flag, and compare it on each feed, given in the inputs' order."""

    def check(text, *feeds):
        model = parse(text) if isinstance(text, str) else text
        hone.compile(model, "model.so", quiet=True, target=request.param)
        compiled, reference = hone.load("model.so"), open_reference(model)
        names = [value.name for value in model.graph.input]
        for feed in feeds:
            named = feed if isinstance(feed, dict) else dict(zip(names, feed, strict=True))
            assert_agrees(compiled, reference, named)
        return compiled

    return check


def test_extents_may_be_zero(check):
    check(
        """g (float[p, 4] past, float[n, 4] new, float[4, m] w)
            => (float[?, 4] all, float[?] sums, float[?, ?] gram, float[?, ?] y,
                float[?, 4] rest, float[?, 4] last, float[?, 4] window, float[?, ?] soft) {
            all = Concat<axis = 0>(past, new)
            zero = Constant<value = int64[1] {0}>()
            one = Constant<value = int64[1] {1}>()
            back = Constant<value = int64[1] {-1}>()
            three = Constant<value = int64[1] {-3}>()
            end = Constant<value = int64[1] {9223372036854775807}>()
            sums = ReduceSum<keepdims = 0>(past, zero)
            across = Transpose(past)
            gram = MatMul(across, past)
            y = MatMul(all, w)
            rest = Slice(past, one, end)
            last = Slice(new, back, end)
            window = Slice(all, three, end)
            soft = Softmax(y)
        }""",
        *(
            (normal(p, 4), normal(n, 4), normal(4, m))
            for p, n, m in itertools.product([0, 1, 5], [0, 2], [0, 3])
        ),
    )


def test_an_extent_of_one_broadcasts(check):
    model = check(
        """g (float[a, 3] x, float[b, 3] y, float[c, 1] z, float[d, 3, 2] w, float[e, 2, 2] v)
            => (float[?, 3] picked, float[?, 3, 2] product) {
            sum = Add(x, y)
            above = Greater(z, sum)
            picked = Where(above, x, z)
            product = MatMul(w, v)
        }""",
        *(
            (normal(a, 3), normal(b, 3), normal(c, 1), normal(a, 3, 2), normal(c, 2, 2))
            for a, b, c in [(4, 4, 4), (1, 4, 4), (4, 1, 1), (1, 1, 4), (1, 1, 1), (1, 0, 1)]
        ),
    )
    feed = {"x": normal(2, 3), "y": normal(3, 3), "z": normal(1, 1)}
    with pytest.raises(hone.Error, match="node 'sum' needs a and b to broadcast"):
        model.run(feed | {"w": normal(1, 3, 2), "v": normal(1, 2, 2)})


def test_only_the_axes_that_meet_are_broadcast(check):
    check(
        "g (bool[n] c, float[m] x, float[m, 1] y) => (float[?, ?] z) { z = Where(c, x, y) }",
        *((normal(n) > 0, normal(m), normal(m, 1)) for n, m in [(3, 1), (1, 3), (3, 3)]),
    )


def test_placeholders_do_not_tie_extents(check, parse):
    model = parse("g (float[a, a, a, a] x) => (float[?, ?, ?, ?] y) { y = Transpose(x) }")
    dims = model.graph.input[0].type.tensor_type.shape.dim
    for dim, name in zip(dims, ["None", "None", "?", "?"], strict=True):
        dim.dim_param = name
    check(model, [normal(2, 3, 4, 5)])


def test_sizes_through_floats(check):
    model = check(
        """g (float[1, 1, h, w] x)
            => (float[?, ?, ?, ?] exact, float[?, ?, ?, ?] rounded, float[?, ?, ?, ?] scaled) {
            shape = Shape(x)
            real = Cast<to = 1>(shape)
            plain = Constant<value = float[4] {1, 1, 1.5, 2}>()
            a = Mul(real, plain)
            b = Cast<to = 7>(a)
            exact = Resize<mode = "linear">(x, , , b)
            awkward = Constant<value = float[4] {1, 1, 0.7, 1.3}>()
            c = Mul(real, awkward)
            d = Ceil(c)
            e = Cast<to = 7>(d)
            rounded = Resize<mode = "linear">(x, , , e)
            scales = Div(d, real)
            scaled = Resize<mode = "linear">(x, , scales)
        }""",
        *([normal(1, 1, h, w)] for h, w in [(10, 10), (7, 3), (30, 1)]),
    )
    assert model.outputs[0].shape[:2] == (1, 1)


def test_upsampling_by_an_attribute(check):
    text = """<ir_version: 4, opset_import: ["": 7]> g (float[1, 1, h, 2] x) => (float[] y) {
        y = Upsample<scales = [1.0, 1.0, 2.0, 3.0]>(x)
    }"""
    check(onnx.parser.parse_model(text), [normal(1, 1, 3, 2)])


def test_squeezing_all_units_gives_each_its_rank(check):
    check(
        "g (float[a, 1, b] x) => (float[] y) { s = Squeeze(x) y = Neg(s) }",
        *([normal(a, 1, b)] for a, b in itertools.product([0, 1, 3], [1, 2])),
    )


def test_a_rank_may_depend_on_a_computed_size(check):
    check(
        """g (float[n] x, bool[n] keep) => (float[] y) {
            kept = Compress(x, keep)
            y = Squeeze(kept)
        }""",
        *((normal(3), np.array(keep, bool)) for keep in ([1, 0, 1], [0, 1, 0], [0, 0, 0])),
    )


def test_a_default_may_be_replaced(check, parse):
    model = parse(
        """g (float[n, 2] x, float[2, 2] w, int64[2] shape, int64[1] axes)
            => (float[?, ?] y, float[?] total)
            <float[2, 2] w = {1, 2, 3, 4}, int64[2] shape = {-1, 1}> {
            product = MatMul(x, w)
            y = Reshape(product, shape)
            one = Constant<value = int64[1] {1}>()
            total = ReduceSum<keepdims = 0>(product, one)
        }"""
    )
    del model.graph.input[3]
    x, w = {"x": normal(3, 2)}, {"w": normal(2, 2)}
    compiled = check(model, x, x | w, x | {"shape": ints(2, 3)}, x | w | {"shape": ints(0, -1)}, x)
    assert [port.name for port in compiled.inputs] == ["x"]
    assert [port.name for port in compiled.defaults] == ["w", "shape"]


def test_a_default_that_decides_an_axis_is_refused_by_name(load_text):
    model = load_text(
        """g (float[2, 3] x, int64[1] axes, float gain) => (float[?] y)
            <int64[1] axes = {0}, float gain = {2}> {
            sum = ReduceSum<keepdims = 0>(x, axes)
            y = Mul(sum, gain)
        }"""
    )
    x = np.ones((2, 3), np.float32)
    assert model.run({"x": x, "gain": 3})["y"].tolist() == [6, 6, 6]
    with pytest.raises(hone.Error, match="input 'axes' cannot be replaced"):
        model.run({"x": x, "axes": [1]})


def test_computed_slices(check):
    far = np.iinfo(np.int64)
    bounds = [far.min, -9, -2, 0, 3, 9, far.max - 1]
    check(
        """g (float[n, 2] x, int64[1] start, int64[1] end, int64[1] step) => (float[?, 2] y) {
            axes = Constant<value = int64[1] {0}>()
            y = Slice(x, start, end, axes, step)
        }""",
        *(
            (normal(n, 2), ints(start), ints(end), ints(step))
            for n, start, end, step in itertools.product([0, 5], bounds, bounds, [1, 2, -1, -3])
        ),
    )


def test_computed_shapes(check):
    model = check(
        """g (float[2, 1, 3] x, int64[3] shape, int64[3] spread, int64[6] pads, int64[3] counts,
              float[3] reals)
            => (float[?, ?, ?] reshaped, float[?, ?, ?] expanded, float[?, ?, ?] padded,
                int64[?] whole, float[?] real) {
            reshaped = Reshape(x, shape)
            expanded = Expand(x, spread)
            padded = Pad(x, pads)
            a, b, c = Split<num_outputs = 3>(counts)
            whole = Range(a, b, c)
            d, e, f = Split<num_outputs = 3>(reals)
            real = Range(d, e, f)
        }""",
        *(
            (normal(2, 1, 3), *(ints(*each) for each in lists), np.array(reals, np.float32))
            for *lists, reals in [
                ((3, 2, 1), (2, 4, 3), (1, 0, 2, 0, 1, 0), (1, 9, 3), (0.5, 2, 0.25)),
                ((0, -1, 1), (1, 1, 1), (0, 0, -1, -1, 2, 1), (4, -4, -2), (1, -1, -0.5)),
                ((-1, 0, 2), (1, 0, 3), (0, 0, 0, 0, 0, -3), (4, 4, 1), (1, 0, 1)),
            ]
        ),
    )
    feed = {"x": normal(2, 1, 3), "shape": [6, 1, 1], "spread": [1, 1, 1], "pads": [0] * 6}
    feed |= {"counts": [0, 1, 1], "reals": [0, 1, 1]}
    for name, value, message in [
        ("shape", [4, 2, 1], "node 'reshaped' needs"),
        ("spread", [3, 1, 1], "node 'expanded' needs"),
        ("spread", [2, 2**39, 3], "cannot allocate the output 'expanded'"),
        ("spread", [2, 2**62, 3], r"an extent of at most 2\^40"),
        ("counts", [0, 1, 0], "a delta other than 0"),
    ]:
        with pytest.raises(hone.Error, match=message):
            model.run(feed | {name: value})
    assert model.run(feed)["reshaped"].shape == (6, 1, 1)


def test_selections(check):
    check(
        """g (float[n, m] x, int64[1] k) => (int64[2, ?] places, float[?] above, float[?, ?] rows,
              float[?, ?] most, int64[?, ?] where, int32[?, ?] least, int64[?, ?] at, float sum) {
            zero = Constant<value = float {0}>()
            positive = Greater(x, zero)
            places = NonZero(positive)
            pairs = Transpose(places)
            above = GatherND(x, pairs)
            sum = ReduceSum<keepdims = 0>(above)
            first = Constant<value = int64 {0}>()
            column = Gather<axis = 1>(positive, first)
            rows = Compress<axis = 0>(x, column)
            most, where = TopK(x, k)
            whole = Cast<to = 6>(x)
            least, at = TopK<axis = 0, largest = 0>(whole, k)
        }""",
        (normal(5, 7), ints(3)),
        (3 * normal(90, 200), ints(4)),
        (-np.abs(normal(3, 3)), ints(3)),
        (normal(2, 1), ints(0)),
    )


def test_suppression(check):
    def feed(boxes, most, overlap, score):
        corners = normal(2, boxes, 4)
        return corners, normal(2, 3, boxes), ints(most), *np.float32([[overlap], [score]])

    check(
        """g (float[b, n, 4] boxes, float[b, c, n] scores, int64[1] most, float[1] overlap,
              float[1] score) => (int64[?, 3] kept, int64[?, 3] centred) {
            kept = NonMaxSuppression(boxes, scores, most, overlap, score)
            sized = Abs(boxes)
            centred = NonMaxSuppression<center_point_box = 1>(sized, scores, most, overlap)
        }""",
        feed(200, 2**62, 0.3, -0.5),
        feed(50, 4, 0, 0),
        feed(50, 0, 0.5, 0),
        feed(9, 5, 0.5, 99),
    )


def test_branches_on_computed_values(check):
    check(
        """g (float[n, 2] x) => (float[?, 2] y, float[?, 2] z) <float[2, 2] w = {1, 2, 3, 4}> {
            total = ReduceSum<keepdims = 0>(x)
            zero = Constant<value = float {0}>()
            positive = Greater(total, zero)
            a, b = If(positive) <
                then_branch = t () => (float[?, 2] p, float[?, 2] q) {
                    p = MatMul(x, w)
                    q = Concat<axis = 0>(p, x)
                },
                else_branch = e () => (float[?, 2] p, float[?, 2] q) {
                    p = Identity(x)
                    ten = Constant<value = float {-10}>()
                    low = Less(total, ten)
                    q = If(low) <
                        then_branch = u () => (float[?, 2] r) { r = Identity(w) },
                        else_branch = v () => (float[?, 2] r) { r = MatMul(p, w) }>
                }>
            y = Add(a, x)
            z = Relu(b)
        }""",
        *([shift + 0.1 * normal(3, 2)] for shift in (1, -1, -5, 1)),
    )


def test_many_branches_on_inputs(check):
    steps = "".join(
        f"""x{i + 1} = If(c{i}) <
            then_branch = t () => (float[?] y) {{ y = Concat<axis = 0>(x{i}, x0) }},
            else_branch = e () => (float[?] y) {{ y = Neg(x{i}) }}>
        """
        for i in range(5)
    )
    flags = ", ".join(f"bool c{i}" for i in range(5))
    check(
        f"g (float[n] x0, {flags}) => (float[?] x5) {{ {steps} }}",
        *((normal(2), *choice) for choice in itertools.product([YES, NO], repeat=5)),
    )


def test_an_input_must_agree_only_where_it_is_used(check):
    model = check(
        """g (float[n] x, float[n] cache, bool flag) => (float[?] y) {
            y = If(flag) <
                then_branch = t () => (float[?] a) { a = Add(x, cache) },
                else_branch = e () => (float[?] b) { b = Neg(x) }>
        }""",
        (normal(3), normal(0), NO),
        (normal(3), normal(1), NO),
        (normal(3), normal(3), YES),
    )
    with pytest.raises(hone.Error, match="input 'cache' has n = 0, but input 'x' has n = 3"):
        model.run({"x": normal(3), "cache": normal(0), "flag": YES})


def test_branches_share_their_weights(parse, tmp_path):
    model = parse(
        """g (float[n, 256] x, bool flag) => (float[?, 256] y) {
            y = If(flag) <
                then_branch = t () => (float[?, 256] a) { a = MatMul(x, w) },
                else_branch = e () => (float[?, 256] b) { r = Relu(x) b = MatMul(r, w) }>
        }"""
    )
    weight = normal(256, 256)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    hone.compile(model, "model.so", quiet=True)
    assert (tmp_path / "model.weights").stat().st_size < 1.5 * weight.nbytes


def test_loops(check):
    check(
        """g (float[2] x, int64 most, bool go, float limit)
            => (float[2] a, float[2] b, float[?] grown, float[?, 2] history) {
            twice = Add(x, x)
            a, b, grown, history = Loop(most, go, x, twice, x) <
                body = step (int64 i, bool on, float[2] p, float[2] q, float[?] so_far)
                    => (bool more, float[2] q2, float[2] p2, float[?] longer, float[2] seen) {
                    q2 = Identity(q)
                    p2 = Identity(p)
                    real = Cast<to = 1>(i)
                    seen = Mul(p, real)
                    longer = Concat<axis = 0>(so_far, seen)
                    size = ReduceL1<keepdims = 0>(longer)
                    more = Less(size, limit)
                }>
        }""",
        *(
            (normal(2), np.array(most), go, np.array(limit, np.float32))
            for most, go, limit in [(5, YES, 1e9), (999, YES, 50), (0, YES, 9), (9, NO, 9)]
        ),
        (normal(2), np.array(700), YES, np.array(1e9, np.float32)),
    )


def test_a_loop_that_never_runs_gives_nothing_to_select_from(check):
    check(
        """g (int64 most, float[2] x) => (int64[2, ?] places) {
            all = Loop(most, "") <
                body = step (int64 i, bool on) => (bool on2, float[2] row) {
                    on2 = Identity(on)
                    row = Identity(x)
                }>
            flags = Cast<to = 9>(all)
            places = NonZero(flags)
        }""",
        *((np.array(most), normal(2)) for most in (0, 2)),
    )


def test_nested_loops_over_a_symbolic_length(check):
    check(
        """g (float[n, 3] x) => (float[3] total, int64[?] counts) {
            shape = Shape<end = 1>(x)
            n = Squeeze(shape)
            start = Constant<value = float[3] {0, 0, 0}>()
            total, counts = Loop(n, , start) <
                body = outer (int64 i, bool on, float[3] sum)
                    => (bool on2, float[3] next, int64 c) {
                    on2 = Identity(on)
                    row = Gather(x, i)
                    positive = Relu(row)
                    found = NonZero(positive)
                    c = Size(found)
                    next = Loop(i, , sum) <
                        body = inner (int64 j, bool go, float[3] s) => (bool go2, float[3] s2) {
                            go2 = Identity(go)
                            other = Gather(x, j)
                            both = Mul(other, row)
                            s2 = Add(s, both)
                        }>
                }>
        }""",
        *([normal(n, 3)] for n in (1, 6)),
    )


@pytest.mark.parametrize("length", ["n", "3"])
def test_scans(check, length):
    check(
        f"""g (float[2] start, float[2, {length}] x, float[{length}, 2] y)
            => (float[2] last, float[2, ?] forwards, float[?, 2] backwards) {{
            last, forwards, backwards = Scan(start, x, y) <
                num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [0, 1],
                scan_output_axes = [1, 0], scan_output_directions = [0, 1],
                body = step (float[2] s, float[2] a, float[2] b)
                    => (float[2] s2, float[2] p, float[2] q) {{
                    p = Mul(s, a)
                    q = Add(p, b)
                    s2 = Tanh(q)
                }}>
        }}""",
        *((normal(2), normal(2, n), normal(n, 2)) for n in ([3, 1, 50] if length == "n" else [3])),
    )


def test_an_endless_loop_can_be_interrupted(load_text):
    model = load_text(
        """g (float x) => (float y) {
            go = Constant<value = bool {1}>()
            y = Loop(, go, x) <
                body = step (int64 i, bool on, float a) => (bool on2, float b) {
                    on2 = Identity(on)
                    b = Identity(a)
                }>
        }"""
    )
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        model.run({"x": 1.0})
    signal.signal(signal.SIGALRM, earlier)


def test_random_numbers(load_text, tmp_path):
    text = """g (float[n] x) => (float[n] a, float[n] b, double[n] c, float[9] seeded) {
        a = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
        b = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
        c = RandomUniformLike<dtype = 11, low = -1.0, high = 5.0>(x)
        seeded = RandomUniform<shape = [9], seed = 7.0>()
    }"""
    model, feed = load_text(text), {"x": normal(100_000)}
    first, second, elsewhere = model.run(feed), model.run(feed), load_text(text).run(feed)
    np.testing.assert_allclose([first["a"].mean(), first["a"].std()], [3, 2], atol=0.05)
    np.testing.assert_allclose(np.quantile(first["c"], [0, 0.5, 1]), [-1, 2, 5], atol=0.1)
    for other in (first["b"], second["a"], elsewhere["a"]):
        assert abs(np.corrcoef(first["a"], other)[0, 1]) < 0.03
    assert (first["seeded"] == elsewhere["seeded"]).all()
    assert (first["seeded"] != second["seeded"]).any()


def test_all_causes_are_refused_at_once(parse):
    model = parse(
        """g (float[2, 2] x, int64[1] axes) => (float a, float b, float c) {
            a = Det(x)
            sum = ReduceSum(x, axes)
            b = Neg(sum)
            c = Softmax<axis = 7>(x)
        }"""
    )
    with pytest.raises(hone.Error) as refusal:
        hone.compile(model, "model.so", quiet=True)
    causes = str(refusal.value)
    assert "Det: a" in causes
    assert "node 'sum' (ReduceSum): 'axes' must be known when compiling" in causes
    assert "node 'c' (Softmax): axis 7 is out of range" in causes
    assert "Neg" not in causes


@pytest.mark.parametrize("asked", ["Size(x)", "ReduceMax<keepdims = 0>(nonzero)"])
def test_an_unsupported_attribute_is_refused_in_any_branch(parse, asked):
    model = parse(
        f"""g (float[n] x) => (float[?] y) <int64 five = {{5}}> {{
            nonzero = NonZero(x)
            size = {asked}
            is_long = Greater(size, five)
            y = If(is_long) <
                then_branch = a () => (float[?] p) {{ p = Neg<novelty = 1>(x) }},
                else_branch = b () => (float[?] q) {{ q = Abs(x) }}>
        }}"""
    )
    with pytest.raises(hone.Error, match="attribute 'novelty' is not supported"):
        hone.compile(model, "model.so", quiet=True)


def test_a_mask_and_its_cache_may_share_the_name_of_a_sum(check, parse):
    model = parse(
        """g (float[1, m] mask, float[1, 1, m] past, float[1, 1, n] new) => (float[?, ?, ?] y) {
            present = Concat<axis = 2>(past, new)
            y = Add(present, mask)
        }"""
    )
    for value in model.graph.input[:2]:
        value.type.tensor_type.shape.dim[-1].dim_param = "past_sequence + sequence"
    check(model, [normal(1, 6), normal(1, 1, 5), normal(1, 1, 1)])


def test_a_count_from_a_slice_leaves_broadcasting_alone(check):
    check(
        """g (float[9] x, int64[n] lengths, float[p] a, float[q] b) => (float[?] top, float[?] sum)
            <int64[1] back = {-1}, int64[1] end = {9223372036854775807}> {
            k = Slice(lengths, back, end)
            top, places = TopK(x, k)
            sum = Add(a, b)
        }""",
        *((normal(9), ints(2, 4), normal(p), normal(5)) for p in (5, 1)),
    )


@pytest.mark.parametrize("extent", ["w", 90])
def test_a_scaled_extent_is_a_product_in_floats(check, extent):
    check(
        f"""g (float[1, 1, 1, {extent}] x) => (float[?, ?, ?, ?] y)
            <float[4] scales = {{1, 1, 1, 1.3}}> {{ y = Resize<mode = "linear">(x, , scales) }}""",
        *([normal(1, 1, 1, w) / 4] for w in ([90] if extent == 90 else [10, 90, 7])),
    )


def test_a_symbolic_mask_may_be_short_or_broadcast(parse):
    model = parse(
        """g (float[1, 1, 2, 4] q, float[1, 1, n, 4] k, float[2, m] mask) => (float[1, 1, 2, 4] y) {
            y = Attention(q, k, k, mask)
        }"""
    )
    model.opset_import[0].version = 24
    hone.compile(model, "model.so", quiet=True)
    compiled, q, k = hone.load("model.so"), normal(1, 1, 2, 4), normal(1, 1, 5, 4)
    for length, seen in (5, 5), (3, 3), (1, 5):
        mask, keys = normal(2, length), k[0, 0, :seen]
        weights = np.exp(q @ keys.T / 2 + mask)
        want = weights @ keys / weights.sum(axis=3, keepdims=True)
        np.testing.assert_allclose(compiled.run({"q": q, "k": k, "mask": mask})["y"], want, 1e-4)
    with pytest.raises(hone.Error, match="node 'y' needs"):
        compiled.run({"q": q, "k": k, "mask": normal(2, 6)})


def test_short_loops_within_short_loops_stay_loops(check):
    chain = " ".join(f"v{i + 1} = Identity(v{i})" for i in range(100))
    check(
        f"""g (float[1] start, float[32, 32, 1] x) => (float[1] y) {{
            y = Scan<num_scan_inputs = 1, body = a (float[1] s, float[32, 1] r) => (float[1] t) {{
                t = Scan<num_scan_inputs = 1, body = b (float[1] u, float[1] v0) => (float[1] w) {{
                    {chain} w = Add(u, v100) }}>(s, r) }}>(start, x)
        }}""",
        [normal(1), normal(32, 32, 1)],
    )


def test_a_lookup_by_a_logarithm_can_be_tuned(parse):
    model = parse(
        """g (float[4, 8] table, float[n] x) => (float[?, 8] y)
            <int64 zero = {0}, int64 one = {1}, float near = {16}, float scale = {0.4}> {
            count = Size(x)
            steps = Range(zero, count, one)
            real = Cast<to = 1>(steps)
            distance = Add(real, near)
            relative = Div(distance, near)
            logarithm = Log(relative)
            scaled = Div(logarithm, scale)
            bucket = Cast<to = 7>(scaled)
            y = Gather(table, bucket)
        }"""
    )
    assert hone.tune(model, trials=2, dims={"n": (1, 60)}, quiet=True).wrong == 0
