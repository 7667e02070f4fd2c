import gc
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import hone
from hone import library as hl

F32, SUM = hl.DType.F32, hl.Reducer.SUM
A, B = np.random.default_rng(0).random((2, 16, 16), np.float32)


def product(name="c", weight=False):
    a, b = hl.Tensor("a", F32, (16, 16)), hl.Tensor("b", F32, (16, 16))
    c = hl.reduce(name, (16, 16), SUM, (16,), lambda row, column, k: a[row, k] * b[k, column])
    return hl.Workload([a, hl.Operand(b, layout_free=weight)], [c])


def tiles(s, context):
    row, column, k = s.loops("c")
    s.apply(hl.Split(row, s.sample_category("rows", [1, 2, 4, 8], 1)))
    outer, lane = s.apply(hl.Split(column, s.sample_category("lanes", [2, 4, 8], 4)))
    s.apply(hl.Reorder([outer, k, lane]))
    s.apply(hl.Vectorize(lane))


def computed(workload, *inputs, **keywords):
    hl.Compiler("kernel", workload).compile("kernel.so", **keywords)
    return hone.load("kernel.so")(*inputs)


def records():
    lines = [
        line for file in Path("tuning-db").glob("*.jsonl") for line in file.read_text().splitlines()
    ]
    return [record for record in map(json.loads, lines) if record.get("kind") == "record"]


def test_numbers_take_the_type_of_what_they_meet():
    x = hl.Tensor("x", hl.DType.F64, (hl.Var.symbol("n"),))
    y = hl.compute(
        "y",
        x.shape,
        lambda i: hl.select((i > 0) & ~(i == 2), 1 - x[i - 1] / 2, hl.maximum(0.1, x[i])),
    )
    assert computed(hl.Workload([x], [y]), np.array([-1.0, 3, 5, 7])).tolist() == [
        0.1,
        1.5,
        5,
        -1.5,
    ]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda x, i: x[i] if i > 0 else x[0], "use select"),
        (lambda x, i: x[i / 2], "integers with //"),
        (lambda x, i: x[i + 0.5], "0.5 is no index"),
        (lambda x, i: hl.cast(hl.DType.U8, x[i]) + 256, "256 is no u8"),
        (lambda x, i: x[i, i], "x"),
        (lambda x, i: x[i + 1], r"stage y reads x\[place \+ 1\]"),
    ],
)
def test_a_mistake_in_a_formula_is_refused(formula, message):
    x = hl.Tensor("x", F32, (4,))
    with pytest.raises(hone.Refusal, match=message):
        computed(hl.Workload([x], [hl.compute("y", (4,), lambda place: formula(x, place))]))


def test_scans_updates_and_combiners():
    x, at = hl.Tensor("x", F32, (4,)), hl.Tensor("at", hl.DType.I64, (4,))
    state = hl.Tensor("sums", F32, (4,))
    sums = hl.scan(
        state, 0, hl.compute("", (4,), lambda i: hl.select(i > 0, state[i - 1], 0) + x[i])
    )
    bins = hl.update(
        "bins",
        (2,),
        lambda i: 0.0,
        SUM,
        (4,),
        lambda i, k: ([hl.checked(hl.cast(hl.DType.INDEX, at[k]), 2)], x[k]),
    )
    hypot = hl.Combiner(hl.constant(F32, 0), lambda a, b: hl.sqrt(a * a + b * b))
    norm = hl.reduce("norm", (), hypot, (4,), lambda k: abs(x[k]))
    workload = hl.Workload([x, at], [sums, bins, norm], [sums, bins, norm])
    results = computed(workload, np.float32([1, 2, 2, 4]), np.array([0, 1, 1, 0]))
    for result, expected in zip(results, [[1, 3, 5, 9], [5, 4], 5], strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-6)


def test_weights_are_packed_ahead_of_time():
    workload = product(weight=True)
    np.testing.assert_allclose(computed(workload, A, get_weight={"b": B.T}.get), A @ B.T, rtol=1e-5)
    with pytest.raises(hone.Error, match="b needs a value"):
        computed(workload, A)
    with pytest.raises(hone.Error, match="f64"):
        computed(workload, A, get_weight=lambda _: B.astype(float))


def test_every_primitive_has_a_documented_class_with_its_fields():
    header = (Path(__file__).parents[2] / "schedule/include/hone/steps.h").read_text()
    stub = Path(hl.__file__).with_name("library.pyi").read_text()
    for name in re.findall(
        r"\w+", header.partition("using Step = std::variant<")[2].partition(">")[0]
    ):
        assert getattr(hl, name).__doc__
        assert f"def apply(self, step: {name})" in stub
    step = hl.Split(hl.LoopRef("c.row"), 4, tail=hl.Tail.PEEL)
    assert (step.factor, repr(step)) == (4, "split(loop=c.row, factor=4, tail=peel)")


def test_names_are_the_users_but_not_in_keys_or_traces():
    assert product("c").key == product("other").key
    s = hl.Schedule(product())
    assert repr(s.apply(hl.Split(hl.LoopRef("c", "row"), 4))) == "(c.row.outer, c.row.inner)"
    with pytest.raises(hone.Refusal, match=r"(?s)parallelise loop c\.k.*for row\.inner < 4"):
        s.apply(hl.Parallel(s.loops("c")[-1]))
    assert repr(s.trace) == "split(loop=t0.i0, factor=4, tail=clamp)\n"
    assert "a[" in s.show_loops()
    assert repr(hl.replay(product("other"), s.trace)) == repr(s).replace("c:", "other:")


def test_a_notebook_gets_text_and_no_markup():
    s = hl.Schedule(product())
    s.sample_flag("<script>", True)
    assert "for row &lt; 16" in s._repr_html_()
    assert "<script>" not in s._repr_html_()


def test_records_are_those_of_any_other_space():
    compiler = hl.Compiler("product", product())
    summary = compiler.tune(space=tiles, make_strategy=hl.make_exhaustive_search, trials=50)
    assert (summary.trials, summary.wrong, summary.tasks[0].exhausted) == (11, 0, True)
    assert "row" not in json.dumps([r["trace"] for r in records()]).replace('"rows"', "")
    check = subprocess.run([Path(sys.executable).with_name("tune"), "db", "check"], check=False)
    assert check.returncode == 0
    np.testing.assert_allclose(computed(product("renamed"), A, B, strict=True), A @ B, rtol=1e-5)


def test_the_built_in_space_gives_the_same_candidates_from_both_sides():
    def first_candidates(**parts):
        seen = []

        class Peek(hl.Strategy):
            def propose(self, explorer, leads, count):
                seen.extend(c.trace.to_json() for c in explorer.expand([{}] * 8))
                return []

        hl.Compiler("product", product()).tune(trials=1, make_strategy=Peek, **parts)
        return seen

    assert first_candidates() == first_candidates(space=hl.built_in_space) != []


def test_every_part_can_be_replaced():
    calls, threads = set(), set()

    def noting(name, result):
        calls.add(name)
        threads.add(threading.get_ident())
        return result

    class FewestLoads(hl.CostModel):
        def learn(self, observations):
            noting("learn", [one.time for one in observations])

        def predict(self, candidates):
            return noting("predict", [1 + one.events[hl.Event.LOAD] for one in candidates])

    def no_eights(schedule, features):
        return noting("filter", schedule.trace.decisions()["rows"] != 8)

    def mutator(parent, random):
        return noting("mutate", hl.mutate(parent, random))

    summary = hl.Compiler("product", product()).tune(
        trials=50,
        space=tiles,
        filter=no_eights,
        make_strategy=lambda: hl.make_evolution([mutator]),
        make_cost_model=FewestLoads,
        on_progress=lambda so_far: noting("progress", so_far.trials),
    )
    assert summary.trials == 8
    assert calls == {"learn", "predict", "filter", "mutate", "progress"}
    assert threads == {threading.get_ident()}


def test_a_refusal_skips_decisions_but_not_the_defaults():
    def picky(s, context):
        if s.sample_flag("bad", False):
            raise hone.Refusal("no")
        tiles(s, context)

    compiler = hl.Compiler("product", product())
    assert compiler.tune(trials=3, space=picky).trials == 3
    with pytest.raises(hone.Refusal, match=r"(?s)default schedule.*c\.k"):
        compiler.tune(trials=1, space=lambda s, _: s.apply(hl.Parallel(s.loops("c")[2])))


@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.usefixtures("no_process_left")
def test_any_other_exception_comes_out_and_loses_nothing(kind):
    def progress(so_far):
        if so_far.trials >= 2 and kind is KeyboardInterrupt:
            threading.Timer(0, os.kill, (os.getpid(), signal.SIGINT)).start()
        elif so_far.trials >= 2:
            raise kind

    with pytest.raises(kind):
        hl.Compiler("product", product()).tune(time=60, on_progress=progress)
    assert len(records()) >= 3


def test_a_cost_model_that_fails_is_reported_once():
    class Broken(hl.CostModel):
        def predict(self, candidates):
            raise ValueError("broken")

    with pytest.warns(UserWarning, match="broken") as warned:
        summary = hl.Compiler("p", product()).tune(trials=6, space=tiles, make_cost_model=Broken)
    assert (summary.trials, len(warned)) == (6, 1)


def test_what_is_kept_after_a_call_stays_safe():
    kept = []

    class Keeper(hl.Strategy):
        def propose(self, explorer, leads, count):
            kept.append(explorer)
            return explorer.expand([{}])

    def space(s, context):
        kept.insert(0, s)
        tiles(s, context)

    hl.Compiler("product", product()).tune(trials=1, space=space, make_strategy=Keeper)
    gc.collect()
    assert kept[0].sample_flag("later", True)
    with pytest.raises(hone.Error, match="serves only"):
        kept[-1].enumerate(1)


def test_no_llvm_or_protobuf_enters_the_process():
    program = "import hone.library; print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "library" in maps
    assert not re.search("LLVM|protobuf|onnx", maps)
