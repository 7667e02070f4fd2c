#!/usr/bin/env python3
"""Compare Hone with TVM MetaSchedule, giving Hone a hundredth of MetaSchedule's wall time.

Both tune the same ONNX file from nothing: an operator, for which MetaSchedule gets --trials, or a
whole model, for which it gets --minutes and then finishes its round. A wall time is that of the
whole command, from the ONNX file to the library; candidates per second are those measured
successfully, over that time. Both results are checked, and take turns as in compare.py.

MetaSchedule's libraries and costs are kept, so a later run with the same budget and threads repeats
only Hone's tuning and the timing. They suit only the machine that made them. Run scripts/build
first.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from environment import (
    BENCH,
    CACHE,
    DATA_SET,
    export_missing,
    installed_python,
    make_parser,
    parse_checked,
)
from report import Row, milliseconds, print_table, save_json
from timing import Engine, Rounds, alternate, speed
from tuning import Job, TuningCost

OPERATORS = ("product", "dense", "convolution", "depthwise")
REQUIREMENTS = BENCH / "requirements-metaschedule.txt"
# Hone's search ends with a batch, a little after its time. This much is set aside for that.
MARGIN = 0.05


@dataclass(frozen=True)
class MetaScheduleCost:
    trials: int
    failed: int
    untuned_tasks: list[str]
    wall_seconds: float


def candidates_per_second(cost: MetaScheduleCost | TuningCost) -> float:
    return (cost.trials - cost.failed) / cost.wall_seconds


@dataclass(frozen=True)
class Result:
    case: str
    threads: int
    metaschedule: MetaScheduleCost
    hone: TuningCost
    seconds: Rounds

    def row(self) -> Row:
        theirs, ours = self.metaschedule, self.hone
        rates = candidates_per_second(theirs), candidates_per_second(ours)
        return {
            "case": self.case,
            "MetaSchedule ms": milliseconds(self.seconds["MetaSchedule"]),
            "Hone ms": milliseconds(self.seconds["Hone"]),
            "Hone's speed": str(speed(self.seconds, of="Hone", over="MetaSchedule")),
            "MetaSchedule wall s": f"{theirs.wall_seconds:.0f}",
            "Hone wall s": f"{ours.wall_seconds:.1f}",
            "Hone's share": f"1/{theirs.wall_seconds / ours.wall_seconds:.1f}",
            "MetaSchedule trials": f"{theirs.trials} ({theirs.failed} failed)",
            "Hone trials": f"{ours.trials} ({ours.failed} failed)",
            "MetaSchedule candidates/s": f"{rates[0]:.2f}",
            "Hone candidates/s": f"{rates[1]:.1f}",
            "Hone's rate": f"{rates[1] / rates[0]:.1f}" if rates[0] else "",
        }


def model_file(case: str, options: argparse.Namespace) -> Path:
    """Return the case's model, writing it if it is an operator."""
    if case not in OPERATORS:
        return Path(options.models_dir / case / "model.onnx")
    folder = Path(options.keep / case)
    subprocess.run([options.tvm_python, BENCH / "operators.py", case, folder], check=True)
    return folder / "model.onnx"


def tune_metaschedule(
    case: str, model: Path, options: argparse.Namespace
) -> tuple[Path, MetaScheduleCost]:
    """Return MetaSchedule's library and its cost, tuning only if they were not kept."""
    unit, budget = ("trials", options.trials) if case in OPERATORS else ("minutes", options.minutes)
    folder = Path(options.keep / f"{case}-{options.threads}threads-{budget:g}{unit}")
    kept, log = folder / "cost.json", folder / "output.log"
    if not kept.exists():
        if folder.exists():
            shutil.rmtree(folder)  # An interrupted run's records would be a head start.
        folder.mkdir(parents=True)
        print(f"{case}: MetaSchedule is tuning, and writes to {log}", file=sys.stderr)
        script = BENCH / "metaschedule_tune.py"
        command = [options.tvm_python, script, model, folder, f"--{unit}={budget}"]
        environment = os.environ | {"TVM_NUM_THREADS": str(options.threads)}
        start = time.perf_counter()
        with log.open("w") as output:
            status = subprocess.call(command, stdout=output, stderr=output, env=environment)
        wall_seconds = time.perf_counter() - start
        if status != 0:
            raise SystemExit(f"MetaSchedule failed; see {log}")
        counts = json.loads((folder / "counts.json").read_text())
        kept.write_text(json.dumps(asdict(MetaScheduleCost(**counts, wall_seconds=wall_seconds))))
    cost = MetaScheduleCost(**json.loads(kept.read_text()))
    if cost.untuned_tasks:
        print(f"{case}: MetaSchedule left {', '.join(cost.untuned_tasks)} untuned", file=sys.stderr)
    return folder / "model.so", cost


def tune_hone(job: Job, wall_seconds: float, library: Path) -> TuningCost:
    """Tune and compile within a wall time, or as soon as can be if start-up alone takes more."""
    with tempfile.TemporaryDirectory() as discarded:
        rehearsal = replace(job, db=Path(discarded)).tune("--trials", 1, "-o", library)
    search_seconds = max((1 - MARGIN) * wall_seconds - rehearsal.wall_seconds, 0.001)
    return job.tune("--time", f"{search_seconds:.3f}s", "-o", library)


def compare(case: str, options: argparse.Namespace, scratch: Path) -> Result:
    model, ours = model_file(case, options), scratch / "model.so"
    theirs, their_cost = tune_metaschedule(case, model, options)
    job = Job(options.build, model, options.threads, scratch / "db")
    # Hone gains nothing when MetaSchedule overruns its minutes.
    allowed = float("inf") if case in OPERATORS else 60 * options.minutes
    our_cost = tune_hone(job, min(their_cost.wall_seconds, allowed) / options.divisor, ours)
    common = (model.with_name(DATA_SET), options.threads, options.build)
    with (
        Engine(options.tvm_python, "tvm", theirs, *common) as metaschedule,
        Engine(options.tvm_python, "hone", ours, *common) as hone,
    ):
        seconds = alternate({"MetaSchedule": metaschedule, "Hone": hone}, options.rounds)
    return Result(case, options.threads, their_cost, our_cost, seconds)


def parse_options() -> argparse.Namespace:
    parser = make_parser(__doc__)
    add = parser.add_argument
    cases = [*OPERATORS, "resnet18"]
    add("--cases", nargs="+", default=cases, metavar="NAME", help=f"({' '.join(cases)})")
    add("--threads", type=int, default=2, metavar="N", help="(2)")
    add("--trials", type=int, default=512, help="of MetaSchedule on an operator (512)")
    add("--minutes", type=float, default=30, help="of MetaSchedule on a model (30)")
    add("--divisor", type=float, default=100, help="of MetaSchedule's wall time, for Hone (100)")
    add("--keep", type=Path, default=CACHE / "metaschedule", help="MetaSchedule's results here")
    add("--only-metaschedule", action="store_true", help="fill --keep, and compare nothing")
    add("--tvm-python", type=Path, help=f"one that has {REQUIREMENTS.name} (made in {CACHE})")
    options = parse_checked(parser)
    if min(options.trials, options.minutes, options.divisor) <= 0:
        parser.error("--trials, --minutes and --divisor must be positive")
    return options


def main() -> None:
    options = parse_options()
    options.tvm_python = options.tvm_python or installed_python(CACHE / "tvm-venv", REQUIREMENTS)
    export_missing((case for case in options.cases if case not in OPERATORS), options)
    results: list[Result] = []
    try:
        for case in options.cases:
            if options.only_metaschedule:
                tune_metaschedule(case, model_file(case, options), options)
                continue
            with tempfile.TemporaryDirectory() as scratch:
                results.append(compare(case, options, Path(scratch)))
            save_json(options.json, results)
            print(results[-1].row(), file=sys.stderr)
    finally:
        print_table([result.row() for result in results])


if __name__ == "__main__":
    main()
