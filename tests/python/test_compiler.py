import json
import os
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import onnx
import pytest

import hone
from hone import _programs

PRODUCT = "g (float[n, 32] x, float[32, 48] w) => (float[n, 48] y) { y = MatMul(x, w) }"
TUNE = Path(sys.executable).with_name("tune")


def test_tunes_compiles_and_runs_in_folders_with_awkward_names(example, capsys):
    folder = Path("mes modèles")
    folder.mkdir()
    tuning = hone.tune(example / "model.onnx", trials=6, db=folder / "db", output=folder / "a b.so")
    assert (tuning.trials, tuning.wrong) == (6, 0)
    assert tuning.database == (folder / "db").resolve()
    assert sum(task.trials for task in tuning.tasks) == 6
    assert f"target: {tuning.target}" in capsys.readouterr().err

    again = hone.compile(example / "model.onnx", "-x.so", db=folder / "db", strict=True, quiet=True)
    assert capsys.readouterr().err == ""
    assert again.kernels == tuning.compilation.kernels
    assert {kernel.source for kernel in again.kernels} == {"database"}
    for library in (tuning.compilation.files[0], again.files[0]):
        logits = hone.load(library).run({"image": np.load(example / "image.npy")})["logits"]
        np.testing.assert_allclose(logits, np.load(example / "logits.npy"), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("budget", [0, 1e-7, "0s", timedelta(0)])
def test_takes_a_time_in_any_form(parse, budget):
    assert hone.tune(parse(PRODUCT), time=budget, dims={"n": 4}).trials == 0


def test_fixes_an_extent_or_bounds_it(load_text):
    assert load_text(PRODUCT, dims={"n": 5}).inputs[0].shape == (5, 32)
    model = load_text(PRODUCT, dims={"n": (1, 4)})
    with pytest.raises(hone.Error, match="'x'"):
        model.run({"x": np.ones((5, 32), np.float32), "w": np.ones((32, 48), np.float32)})


def test_names_the_cause_of_a_failure(parse):
    model = parse(PRODUCT)
    with pytest.raises(hone.UsageError, match="did you mean 'native'"):
        hone.compile(model, "m.so", target="nativ")
    with pytest.raises(hone.UsageError, match="did you mean 'threads'"):
        hone.tune(model, thread=1)
    with pytest.raises(hone.Error, match="matmul"):
        hone.compile(model, "m.so", strict=True)
    with pytest.raises(hone.Error, match=r"absent\.onnx"):
        hone.compile("absent.onnx", "m.so")
    assert list(Path().iterdir()) == []


def test_keeps_external_data_that_has_the_name_of_the_weights(example):
    onnx.save(
        onnx.load(example / "model.onnx"),
        "m.onnx",
        save_as_external_data=True,
        location="m.weights",
    )
    data = Path("m.weights").read_bytes()
    with pytest.raises(hone.Error, match="would replace the input"):
        hone.compile("m.onnx", "m.so")
    with pytest.raises(hone.Error, match="would replace the input"):
        hone.tune("m.onnx", time="1h", output="m.so")
    assert Path("m.weights").read_bytes() == data


def test_clears_the_temporary_files_of_a_killed_session(example, monkeypatch):
    temporary = Path("temporary").absolute()
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    session = f"hone.InferenceSession(open({str(example / 'model.onnx')!r}, 'rb').read())"
    die_on_starting_tune = "subprocess.Popen = lambda *_, **__: os.kill(os.getpid(), 9)"

    def status_of(*lines):
        program = "\n".join(["import hone, os, subprocess", *lines])
        return subprocess.run([sys.executable, "-c", program], check=False).returncode

    assert status_of(die_on_starting_tune, session) == -signal.SIGKILL
    assert len(list(temporary.glob("*/model.onnx"))) == 1
    assert status_of(session) == 0
    assert list(temporary.iterdir()) == []


def test_numpy_reads_the_outputs_of_run_and_its_own_files_are_kept(example):
    hone.compile(example / "model.onnx", "m.so", quiet=True)
    run = [TUNE, "run", "m.so", "--input", f"image={example / 'image.npy'}"]
    for _ in range(2):
        subprocess.run(run, check=True)
    logits = np.load("output_0.npy")
    np.testing.assert_allclose(logits, np.load(example / "logits.npy"), rtol=1e-3, atol=1e-5)

    np.save("output_0.npy", logits + 1)
    assert subprocess.run(run, check=False).returncode == 1
    np.testing.assert_array_equal(np.load("output_0.npy"), logits + 1)


@pytest.mark.usefixtures("no_process_left")
def test_ctrl_c_ends_tuning_and_keeps_what_was_measured(parse):
    def records():
        return sum(f.read_text().count('"record"') for f in Path().glob("tuning-db/*.jsonl"))

    def interrupt_once_searching():
        # The first few are the default schedules of the bands.
        while records() < 12:
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt_once_searching, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        hone.tune(parse(PRODUCT), time="2m")
    assert hone.compile(parse(PRODUCT), "m.so", strict=True).kernels[0].trials >= 1


def test_provides_the_commands(example):
    def output(*words):
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout

    assert output(TUNE, "--version") == f"hone {hone.__version__}\n"
    assert output(TUNE.with_name("tune-runner"), "--version") == f"hone {hone.__version__}\n"
    assert json.loads(output(TUNE, example / "model.onnx", "--trials=1", "--json"))["trials"] == 1


def test_tells_tune_where_this_python_has_nvidias_wheels(tmp_path, monkeypatch):
    (tmp_path / "packages/nvidia/cu13/lib").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "packages")
    monkeypatch.setenv("PYTHONPATH", "/inherited")
    stand_in = tmp_path / "tune"
    stand_in.write_text("""#!/bin/sh\necho "{\\"path\\": \\"$PYTHONPATH\\"}"\n""")
    stand_in.chmod(0o755)
    monkeypatch.setattr(_programs, "find", lambda _: stand_in)
    folders = _programs.ask_tune([], quiet=True)["path"].split(os.pathsep)
    assert (folders[0], folders[-1]) == (str(tmp_path / "packages"), "/inherited")
