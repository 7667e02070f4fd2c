#!/usr/bin/env python3
"""Time Hone, untuned and tuned, against ONNX Runtime and optionally OpenVINO.

Every engine gets the same model, input and thread count, runs in a process of its own, and has its
outputs checked. The engines take turns in short bursts, since a machine's speed drifts. A speed-up
is the median, over the rounds, of the peer's time over Hone's; in brackets are its 10th and 90th
percentiles. Run scripts/build first.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

from tuning import TuningCost, compile_seconds, run_tuning

BENCH = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hone-bench"

BURST_SECONDS = 0.4
# An idle engine's threads spin for a while before they sleep, and would slow the next one.
PAUSE_SECONDS = 0.3


def describe_ratio(theirs: list[float], ours: list[float]) -> str:
    """Give the median of the rounds' ratios, with its 10th and 90th percentiles."""
    ratios = [a / b for a, b in zip(theirs, ours, strict=True)]
    deciles = statistics.quantiles(ratios, n=10, method="inclusive")
    return f"{statistics.median(ratios):.2f} ({deciles[0]:.2f}-{deciles[-1]:.2f})"


@dataclass(frozen=True)
class Comparison:
    model: str
    threads: int
    untuned_compile_seconds: float
    tuning: TuningCost | None
    seconds: dict[str, list[float]]  # For each engine, its time in each round.

    def speed_up(self, ours: str, peer: str) -> str:
        return describe_ratio(self.seconds[peer], self.seconds[ours])

    def speed_row(self) -> dict[str, str]:
        ours = [name for name in self.seconds if name.endswith("tuned")]
        peers = [name for name in self.seconds if name not in ours]
        row = {"model": self.model, "threads": str(self.threads)}
        for name, times in self.seconds.items():
            row[f"{name} ms"] = f"{1000 * statistics.median(times):.2f}"
        return row | {f"{a} vs {b}": self.speed_up(a, b) for b in peers for a in ours}

    def cost_row(self) -> dict[str, str]:
        row = {"model": self.model, "threads": str(self.threads)}
        row["untuned compile s"] = f"{self.untuned_compile_seconds:.1f}"
        if self.tuning:
            row["search starts after s"] = f"{self.tuning.seconds_until_search:.1f}"
            row["trials"] = str(self.tuning.trials)
            row["tuning peak MB"] = f"{self.tuning.peak_megabytes:.0f}"
        return row


class Engine(subprocess.Popen[str]):
    """A running engine.py whose outputs have been checked."""

    def __init__(self, python: Path, *arguments: object) -> None:
        self.command = [str(python), str(BENCH / "engine.py"), *map(str, arguments)]
        super().__init__(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.answer()

    def answer(self) -> str:
        line = self.stdout.readline() if self.stdout else ""
        if not line:
            raise SystemExit(f"failed: {' '.join(self.command)}")
        return str(line)

    def burst(self) -> float:
        time.sleep(PAUSE_SECONDS)
        print(BURST_SECONDS, file=self.stdin, flush=True)
        return float(self.answer())


def peer_environment() -> Path:
    """Return a Python that has the peers and exporters, installing them if need be."""
    folder, requirements = CACHE / "venv", BENCH / "requirements.txt"
    python, installed = folder / "bin/python", folder / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        install = [str(python), "-m", "pip", "install", "-r", str(requirements)]
        subprocess.run(install, stdout=sys.stderr, check=True)
        shutil.copy(requirements, installed)
    return python


def export_missing(options: argparse.Namespace) -> None:
    folder = options.models_dir
    missing = [name for name in options.models if not (folder / name / "test_data_set_0").exists()]
    if missing:
        command = [options.python, BENCH / "export_models.py", folder, *missing]
        subprocess.run(command, stdout=sys.stderr, check=True)


def alternate(engines: dict[str, Engine], rounds: int) -> dict[str, list[float]]:
    """Time a burst of each engine in each round. They take turns to go first."""
    names = list(engines)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            seconds[name].append(engines[name].burst())
    return seconds


def compare(name: str, threads: int, options: argparse.Namespace, scratch: Path) -> Comparison:
    tune, case = options.build / "bin/tune", options.models_dir / name
    model, untuned, tuned = case / "model.onnx", scratch / "untuned.so", scratch / "tuned.so"
    flags = [model, "--threads", threads]
    untuned_seconds = compile_seconds(tune, *flags, "--db", scratch, "-o", untuned)

    flags += ["--db", options.db or scratch / "db"]
    cost = None if options.no_tuning else run_tuning(tune, *flags, "--time", options.time)
    compile_seconds(tune, *flags, "--strict", "-o", tuned)

    contenders = {"untuned": ("hone", untuned), "tuned": ("hone", tuned)}
    contenders |= {peer: (peer, model) for peer in options.peers}
    common = (case / "test_data_set_0", threads, options.build / "lib/libhone_runtime.so")
    with ExitStack() as stack:
        engines = {
            label: stack.enter_context(Engine(options.python, *what, *common))
            for label, what in contenders.items()
        }
        return Comparison(name, threads, untuned_seconds, cost, alternate(engines, options.rounds))


def print_table(rows: list[dict[str, str]]) -> None:
    """Print the rows as Markdown."""
    for cells in (list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)):
        print(f"| {' | '.join(cells)} |")
    print()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--models", nargs="+", default=["resnet18", "resnet50", "mobilenet_v2"], metavar="NAME")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    add("--peers", nargs="+", choices=["onnxruntime", "openvino"], default=["onnxruntime"])
    add("--time", default="120s", help="of tuning, for each model and thread count (120s)")
    add("--rounds", type=int, default=20, help="bursts of each engine (20)")
    add("--db", type=Path, help="keep the records here, and continue from them")
    add("--no-tuning", action="store_true", help="compile from --db as it is")
    add("--python", type=Path, help=f"one that has requirements.txt (made in {CACHE})")
    add("--models-dir", type=Path, default=CACHE / "models", help="where models are exported")
    add("--build", type=Path, default=BENCH.parent / "build", help="Hone's build folder")
    add("--json", type=Path, metavar="FILE", help="also save every round's times")
    options = parser.parse_args()
    if options.no_tuning and not options.db:
        parser.error("--no-tuning needs --db")
    if options.rounds < 2:
        parser.error("a spread needs at least 2 rounds")
    if not (options.build / "lib/libhone_runtime.so").exists():
        parser.error(f"Hone is not built in {options.build}; run scripts/build")
    return options


def main() -> None:
    options = parse_options()
    options.python = options.python or peer_environment()
    export_missing(options)
    results = []
    for name in options.models:
        for threads in options.threads:
            with tempfile.TemporaryDirectory() as scratch:
                results.append(compare(name, threads, options, Path(scratch)))
            print(results[-1].speed_row(), file=sys.stderr)
    print_table([result.speed_row() for result in results])
    print_table([result.cost_row() for result in results])
    if options.json:
        options.json.write_text(json.dumps([asdict(result) for result in results], indent=1))


if __name__ == "__main__":
    main()
