#!/usr/bin/env python3
"""Check Hone on a GPU, then tune and time it beside cuBLAS, cuDNN and eager PyTorch.

It installs nothing: run it with a Python that has PyTorch, torchvision and onnx, from a checkout or
from the archive of scripts/bundle. With the default times it searches for five minutes in all.

An operator's time is that of its kernels alone, between two events; its rival is the library that
PyTorch calls for it, without TF32, in the faster of two layouts. A model's time is that of a whole
inference, from the host's memory back to it. "Speed" is the median, over the rounds, of the rival's
time over Hone's, with its 10th and 90th percentiles.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from engine import Array, read_tensors
from environment import BENCH, BUILD
from gpu_subjects import Subject, subjects
from report import Row, print_table
from timing import alternate, speed

RUNS = 30


class Failure(Exception):
    """A command of `tune` failed."""


@dataclass(frozen=True)
class Burst:
    burst: Callable[[], float]


def tune(options: argparse.Namespace, *arguments: object) -> dict[str, Any]:
    command = [str(options.tune), *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Failure(done.stderr.strip()[-600:])
    return dict(json.loads(done.stdout))


def array_flags(flag: str, arrays: dict[str, Array], folder: Path) -> list[str]:
    flags = []
    for position, (name, array) in enumerate(arrays.items()):
        file = folder / f"{flag.strip('-')}_{position}.npy"
        np.save(file, array)
        flags += [flag, f"{name}={file}"]
    return flags


def check_case(options: argparse.Namespace, model: Path) -> str:
    """Say what is wrong with a case on each of its data sets, if anything."""
    with tempfile.TemporaryDirectory() as name:
        folder, library = Path(name), Path(name) / "model.so"
        try:
            tune(options, "compile", model, "--target", options.target, "--db", name, "-o", library)
            for data_set in sorted(model.parent.glob("test_data_set_*")):
                inputs = array_flags("--input", read_tensors(data_set, "input"), folder)
                expected = array_flags("--expect", read_tensors(data_set, "output"), folder)
                tune(options, "run", library, *inputs, *expected, "--output-dir", folder)
        except Failure as failure:
            return f"{model.parent.name}: {failure}"
    return ""


def check_cases(options: argparse.Namespace) -> bool:
    models = sorted(options.cases.rglob("model.onnx"))
    with ThreadPoolExecutor(options.jobs) as pool:
        failures = list(filter(None, pool.map(partial(check_case, options), models)))
    print(*failures, f"{len(models) - len(failures)} of {len(models)} cases passed\n", sep="\n")
    return bool(models) and not failures


def seconds_of(run: Callable[[], object], by_events: bool) -> float:
    if not by_events:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start
    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    before.record()
    run()
    after.record()
    after.synchronize()
    return float(before.elapsed_time(after)) / 1000


def time_rival(runs: Sequence[Callable[[], object]], by_events: bool) -> float:
    return min(statistics.median(seconds_of(run, by_events) for _ in range(RUNS)) for run in runs)


def compare(subject: Subject, options: argparse.Namespace, folder: Path) -> Row:
    model, library = folder / "model.onnx", folder / "model.so"
    subject.export(model)
    budget = options.model_time if subject.is_model else options.operator_time
    flags = ["--target", options.target, "--db", folder, "--time", budget, *subject.flags]
    tuned = tune(options, model, *flags, "-o", library)
    inputs = array_flags("--input", {"x": subject.x.numpy()}, folder)
    run = partial(tune, options, "run", library, *inputs, "--output-dir", folder, "--repeat", RUNS)
    run()
    error = subject.error_of(np.load(folder / "output_0.npy"))
    if not error <= subject.tolerance or tuned["wrong"]:
        raise Failure(f"the error is {error:.2g}, and {tuned['wrong']} candidates were wrong")

    def time_hone() -> float:
        if subject.is_model:
            return float(run()["median_ms"]) / 1000
        return float(sum(call["ms"] for call in run("--profile")["profile"])) / 1000

    by_events = options.torch_device == "cuda" and not subject.is_model
    rival = partial(time_rival, subject.rival_runs(options.torch_device), by_events)
    seconds = alternate({"hone": Burst(time_hone), "rival": Burst(rival)}, options.rounds)
    return {
        "case": subject.name,
        "trials": f"{tuned['trials']} ({tuned['failed']} failed)",
        "Hone us": f"{1e6 * statistics.median(seconds['hone']):.1f}",
        "rival": subject.rival,
        "rival us": f"{1e6 * statistics.median(seconds['rival']):.1f}",
        "speed": str(speed(seconds, of="hone", over="rival")),
    }


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    bundled = BENCH.parent / "bin/tune"
    add = parser.add_argument
    add("--cases", type=Path, help="first check the models under here, laid out as ONNX's tests")
    add("--only", default="", metavar="TEXT", help="time only what has this in its name")
    add("--operator-time", default="30s", help="of tuning, for each of four (30s)")
    add("--model-time", default="90s", help="of tuning, for each of two (90s)")
    add("--rounds", type=int, default=3, help="turns of each side (3)")
    add("--jobs", type=int, default=8, help="cases to check at once (8)")
    add("--target", default="cuda", help="(cuda)")
    add("--torch-device", default="cuda", help="(cuda)")
    add("--tune", type=Path, default=bundled if bundled.exists() else BUILD / "bin/tune")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("a spread needs at least 2 rounds")
    if options.torch_device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    return options


def main() -> int:
    options = parse_options()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.set_grad_enabled(False)
    passed = check_cases(options) if options.cases else True
    rows = []
    for subject in (subject for subject in subjects() if options.only in subject.name):
        try:
            with tempfile.TemporaryDirectory() as folder:
                rows.append(compare(subject, options, Path(folder)))
            print(rows[-1], file=sys.stderr)
        except Failure as failure:
            print(f"{subject.name}: {failure}")
            passed = False
    print_table(rows)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
