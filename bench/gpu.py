#!/usr/bin/env python3
"""Check Hone on a GPU, then tune and time it beside cuBLAS, cuDNN, FlashAttention and PyTorch.

It installs nothing: run it with a Python that has PyTorch, torchvision and onnx, from a checkout or
from the archive of scripts/bundle. It shares --minutes among the subjects, up to 20 s of tuning for
an operator and 120 s for a model, and adds a line to --results as it finishes each.

Both sides run on tensors that lie on the GPU, as CUDA graphs that are launched 20 times between two
events. The rival is what PyTorch calls, without TF32. "Speed" is the median, over the rounds, of
the rival's time over Hone's, with its 10th and 90th percentiles. An error is the norm of the
difference from a result in a wider type, as a share of that result's norm.

--emulated runs small subjects on the emulation of tests/cuda, which must be on LD_LIBRARY_PATH,
with PyTorch on the CPU. Its times mean nothing.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from engine import Array, read_tensors, time_runs
from environment import BENCH, BUILD
from gpu_card import Card, DeviceModel
from gpu_subjects import Subject, subjects
from report import Row, print_table
from timing import alternate, speed

RUNS = 20
# The search starts with these, which have the instructions that no default takes.
FIRST_TRIALS = 2


@dataclass(frozen=True)
class Burst:
    burst: Callable[[], float]


def tune(options: argparse.Namespace, *arguments: object) -> dict[str, Any]:
    command = [str(options.build / "bin/tune"), *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip()[-600:])
    return dict(json.loads(done.stdout))


def tune_checked(options: argparse.Namespace, model: Path, *flags: object) -> dict[str, Any]:
    tuned = tune(options, model, "--target", "cuda", *flags)
    if tuned["wrong"]:
        raise RuntimeError(f"{tuned['wrong']} candidates were wrong")
    return tuned


def note(options: argparse.Namespace, result: dict[str, Any]) -> None:
    print(result, file=sys.stderr)
    with options.results.open("a") as file:
        print(json.dumps(result), file=file)


def array_flags(flag: str, arrays: dict[str, Array], folder: Path) -> list[str]:
    flags = []
    for position, (name, array) in enumerate(arrays.items()):
        file = folder / f"{flag.strip('-')}_{position}.npy"
        np.save(file, array)
        flags += [flag, f"{name}={file}"]
    return flags


def check_case(options: argparse.Namespace, model: Path) -> str:
    """Say what is wrong with a case, untuned or with the first candidates, if anything."""
    with tempfile.TemporaryDirectory() as name:
        folder, library = Path(name), Path(name) / "model.so"
        try:
            tune(options, "compile", model, "--target", "cuda", "--db", name, "-o", library)
            for data_set in sorted(model.parent.glob("test_data_set_*")):
                inputs = array_flags("--input", read_tensors(data_set, "input"), folder)
                expected = array_flags("--expect", read_tensors(data_set, "output"), folder)
                tune(options, "run", library, *inputs, *expected, "--output-dir", folder)
            tune_checked(options, model, "--db", name, "--trials", FIRST_TRIALS)
        except RuntimeError as failure:
            return f"{model.parent.name}: {failure}"
    return ""


def check_cases(options: argparse.Namespace) -> bool:
    models = sorted(options.cases.rglob("model.onnx"))
    with ThreadPoolExecutor(options.jobs) as pool:
        failures = list(filter(None, pool.map(partial(check_case, options), models)))
    note(options, {"cases": len(models), "failures": failures})
    return bool(models) and not failures


def timer_of(rival: Callable[[], object], card: Card, is_emulated: bool) -> Callable[[], float]:
    if is_emulated:
        return lambda: min(time_runs(rival, 0, at_least=2))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        rival()
    return partial(card.seconds_of, graph.replay, RUNS)


def compare(
    subject: Subject, seconds: float, card: Card, options: argparse.Namespace, folder: Path
) -> dict[str, Any]:
    """Tune until `seconds` from now, and then check and time the result."""
    start, model, library = time.monotonic(), folder / "model.onnx", folder / "model.so"
    torch.manual_seed(0)
    problem = subject.make(model, "cpu" if options.emulated else "cuda")
    # Each rival's first run also chooses its algorithm.
    theirs, *_ = [rival().contiguous() for rival in problem.rivals]
    budget = min(120 if subject.is_model else 20, seconds - (time.monotonic() - start))
    limit = ("--time", f"{budget:.1f}s") if budget > 1 else ("--trials", FIRST_TRIALS)
    tuned = tune_checked(options, model, "--db", folder, *limit, "-o", library)

    def error_of(result: torch.Tensor) -> float:
        exact = problem.exact.double()
        return float((result.to(exact.device).double() - exact).norm() / exact.norm())

    inputs = [x.cpu().numpy() for x in problem.inputs]
    runtime = options.build / "lib/libhone_runtime.so"
    with closing(DeviceModel(card, runtime, library, inputs, theirs.cpu().numpy())) as hone:
        error = error_of(torch.from_numpy(hone.result()))
        if not error <= subject.tolerance:
            raise RuntimeError(f"the error is {error:.2g}")
        timers = [timer_of(rival, card, options.emulated) for rival in problem.rivals]
        ours = Burst(partial(card.seconds_of, hone.run, 1 if options.emulated else RUNS))
        rival = Burst(lambda: min(timer() for timer in timers))
        times = alternate({"hone": ours, "rival": rival}, options.rounds)
    figures = {"tuning_seconds": max(budget, 0), "error": error, "rival_error": error_of(theirs)}
    return figures | {"trials": tuned["trials"], "failed": tuned["failed"], "seconds": times}


def row_of(result: dict[str, Any]) -> Row:
    times = result["seconds"]
    return {
        "case": f"{result['kind']}: {result['name']}",
        "trials": f"{result['trials']} ({result['failed']} failed)",
        "Hone us": f"{1e6 * statistics.median(times['hone']):.1f}",
        "rival us": f"{1e6 * statistics.median(times['rival']):.1f}",
        "speed": str(speed(times, of="hone", over="rival")),
        "errors": f"{result['error']:.1e}, {result['rival_error']:.1e}",
    }


def print_summary(results: list[dict[str, Any]]) -> None:
    print_table([row_of(result) for result in results])
    for kind in dict.fromkeys(result["kind"] for result in results):
        own = [result["seconds"] for result in results if result["kind"] == kind]
        speeds = [speed(times, of="hone", over="rival").median for times in own]
        mean = statistics.geometric_mean(speeds)
        print(f"{kind}: geometric mean {mean:.2f}, least {min(speeds):.2f}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    is_bundled = (BENCH.parent / "bin/tune").exists()
    add = parser.add_argument
    add("--cases", type=Path, help="first check the models under here, laid out as ONNX's tests")
    add("--only", default="", metavar="TEXT", help="time only what has this in its kind or name")
    add("--minutes", type=float, default=7.5, help="after which it starts nothing more (7.5)")
    add("--results", type=Path, default=Path("gpu-results.jsonl"), help="(gpu-results.jsonl)")
    add("--rounds", type=int, default=3, help="turns of each side (3)")
    add("--jobs", type=int, default=12, help="cases to check at once (12)")
    add("--emulated", action="store_true", help="see above")
    add("--build", type=Path, default=BENCH.parent if is_bundled else BUILD, help="has bin/tune")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("a spread needs at least 2 rounds")
    if not options.emulated and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    return options


def main() -> int:
    options = parse_options()
    deadline = time.monotonic() + 60 * options.minutes
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.set_grad_enabled(False)
    passed = check_cases(options) if options.cases else True
    card = Card(head_start_bytes=1 if options.emulated else 1 << 31)
    chosen = [one for one in subjects(options.emulated) if options.only in one.kind + one.name]
    shares = [5 if subject.is_model else 1 for subject in chosen]
    results = []
    for position, subject in enumerate(chosen):
        result: dict[str, Any] = {"kind": subject.kind, "name": subject.name}
        left = deadline - time.monotonic()
        # The rest of its share goes to compiling and timing.
        seconds = 0.6 * left * shares[position] / sum(shares[position:])
        try:
            if left <= 0:
                raise RuntimeError("there was no time left")
            with tempfile.TemporaryDirectory() as folder:
                result |= compare(subject, seconds, card, options, Path(folder))
            results.append(result)
        except RuntimeError as failure:
            result["failure"], passed = str(failure), False
        note(options, result)
    print_summary(results)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
