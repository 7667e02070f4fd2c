#!/usr/bin/env python3
"""Plot Hone's speed over the rival against the wall time spent on tuning.

Each model is tuned from an empty database in steps, each of which continues from the last, and is
compiled after each. All its builds and the peers then take turns as in compare.py; the rival is the
faster peer. The wall time is that of the whole `tune` commands so far, so it is more than the
steps ask for. Run scripts/build first.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from environment import (
    BENCH,
    DATA_SET,
    PEERS,
    export_missing,
    make_parser,
    parse_checked,
    peer_python,
)
from report import Row, milliseconds, print_table, save_json
from timing import Engine, Ratio, Rounds, alternate, fastest, speed
from tuning import Job


@dataclass(frozen=True)
class Point:
    build: str
    wall_seconds: float
    trials: int
    speed: Ratio


@dataclass(frozen=True)
class Curve:
    model: str
    threads: int
    rival: str
    points: list[Point]
    seconds: Rounds

    def rows(self) -> list[Row]:
        return [
            {
                "model": self.model,
                "tuning wall s": f"{point.wall_seconds:.1f}",
                "trials": str(point.trials),
                "ms": milliseconds(self.seconds[point.build]),
                "rival": PEERS[self.rival],
                "speed over the rival": str(point.speed),
            }
            for point in self.points
        ]


def build_in_steps(job: Job, steps: list[float], folder: Path) -> dict[str, tuple[float, int]]:
    """Write NAME.so for each step, and return by NAME the wall time and trials that it took."""
    job.compile_untuned(folder / "untuned.so")
    wall_seconds, trials = 0.0, 0
    spent = {"untuned": (wall_seconds, trials)}
    for done, step in pairwise([0, *steps]):
        cost = job.tune("--time", f"{step - done:.3f}s")
        wall_seconds, trials = wall_seconds + cost.wall_seconds, trials + cost.trials
        build = f"after_{step:g}s"
        job.compile_tuned(folder / f"{build}.so")
        spent[build] = (wall_seconds, trials)
    return spent


def measure(name: str, options: argparse.Namespace) -> Curve:
    model = options.models_dir / name / "model.onnx"
    common = (model.with_name(DATA_SET), options.threads, options.build)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        job = Job(options.build, model, options.threads, scratch / "db")
        spent = build_in_steps(job, sorted({step for step in options.steps if step > 0}), scratch)

        def start(engine: str, file: Path) -> Engine:
            return stack.enter_context(Engine(options.python, engine, file, *common))

        engines = {build: start("hone", scratch / f"{build}.so") for build in spent}
        engines |= {peer: start(peer, model) for peer in options.peers}
        seconds = alternate(engines, options.rounds)
    rival = fastest(seconds, options.peers)
    points = [Point(build, *cost, speed(seconds, build, rival)) for build, cost in spent.items()]
    return Curve(name, options.threads, rival, points, seconds)


def parse_options() -> argparse.Namespace:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("plot", type=Path, metavar="OUT.svg")
    models = ["resnet18", "mobilenet_v2", "minilm"]
    add("--models", nargs="+", default=models, metavar="NAME", help=f"({' '.join(models)})")
    add("--threads", type=int, default=2, metavar="N", help="(2)")
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS), help="(both)")
    steps = "cumulative seconds of search; the untuned build always comes first (2 5 15 45)"
    add("--steps", nargs="+", type=float, default=[2, 5, 15, 45], metavar="S", help=steps)
    options = parse_checked(parser)
    if not options.plot.parent.is_dir():
        parser.error(f"there is no folder {options.plot.parent}")
    return options


def main() -> None:
    options = parse_options()
    options.python = peer_python(options)
    export_missing(options.models, options)
    curves: list[Curve] = []
    with tempfile.TemporaryDirectory() as scratch:
        data = options.json or Path(scratch) / "curves.json"
        for name in options.models:
            curves.append(measure(name, options))
            save_json(data, curves)
            print(curves[-1].rows()[-1], file=sys.stderr)
        print_table([row for curve in curves for row in curve.rows()])
        subprocess.run([options.python, BENCH / "plot_curves.py", data, options.plot], check=True)


if __name__ == "__main__":
    main()
