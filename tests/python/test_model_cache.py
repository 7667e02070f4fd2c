import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import hone

pytestmark = pytest.mark.filterwarnings("ignore:some kernels have default schedules")


@pytest.fixture
def save(parse):
    def save(weight, file="model.onnx", external=False):
        model = parse("g (float[300] x) => (float[300] y) { y = Mul(x, w) }")
        weights = np.full(300, weight, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        Path("data").unlink(missing_ok=True)
        onnx.save(model, file, save_as_external_data=external, location="data")

    return save


def weight_of(model="model.onnx", **flags):
    return hone.InferenceSession(model, **flags).run(None, {"x": np.ones(300, np.float32)})[0][0]


def libraries(cache):
    return {(file, file.stat().st_mtime_ns) for file in cache.glob("*/model.so")}


def test_the_same_contents_are_compiled_once(save, cache):
    save(2)
    assert weight_of() == 2
    first = libraries(cache)
    assert weight_of(shutil.copy("model.onnx", "copy.onnx")) == 2
    assert weight_of(Path("model.onnx").read_bytes()) == 2
    assert libraries(cache) == first
    weight_of(threads=3)
    weight_of(target="x86-64-v3")
    assert len(libraries(cache)) == 3
    assert cache.parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("external", [False, True])
def test_other_weights_are_never_missed(save, cache, external):
    Path("other").mkdir()
    for weight, file in ((2, "model.onnx"), (3, "model.onnx"), (2, "other/model.onnx")):
        save(weight, file, external)
        assert weight_of(file) == weight
    assert len(libraries(cache)) == 2


def test_its_own_records_count_and_no_others(save, parse, cache, recwarn):
    save(2)
    weight_of()
    hone.tune(parse("g (float[3] x) => (float[3] y) { y = Exp(x) }"), trials=0)
    weight_of()
    assert len(libraries(cache)) == 1
    for count, trials in ((2, 0), (3, 1)):
        hone.tune("model.onnx", trials=trials)
        recwarn.clear()
        weight_of()
        assert (len(libraries(cache)), len(recwarn)) == (count, 0)


def test_the_least_recently_used_go_first(save, cache, monkeypatch):
    monkeypatch.setenv("HONE_CACHE_MB", "1")
    entries = []
    for weight in (1, 2, 1):
        save(weight)
        weight_of()
        entries += set(cache.iterdir()) - set(entries)
    (cache / "unnamed-after-a-kill").mkdir()
    for entry in reversed(entries):
        with (entry / "report.json").open("a") as report:
            report.write(" " * 600_000)
    save(3)
    weight_of()
    assert [entry.exists() for entry in entries] == [True, False]
    assert len(list(cache.iterdir())) == 2


@pytest.mark.parametrize("name", ["model.so", "model.weights", "report.json", "sources.json"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text("{")])
def test_a_damaged_entry_is_made_anew(save, cache, name, damage):
    save(2)
    weight_of()
    damage(next(cache.glob(f"*/{name}")))
    assert weight_of() == 2
    mended = libraries(cache)
    assert weight_of() == 2
    assert libraries(cache) == mended != set()


@pytest.mark.parametrize("setting", [("HONE_CACHE_MB", "0"), ("XDG_CACHE_HOME", "/proc/none")])
def test_it_works_without_one(save, cache, monkeypatch, setting):
    monkeypatch.setenv(*setting)
    save(2)
    assert weight_of() == 2
    assert not libraries(cache)


def test_processes_share_it(save, cache):
    save(2)
    program = """if True:
        import hone
        assert hone.InferenceSession("model.onnx").run(None, {"x": [1] * 300})[0][0] == 2"""
    processes = [subprocess.Popen([sys.executable, "-Wignore", "-c", program]) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert len(list(cache.iterdir())) == 1
