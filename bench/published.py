#!/usr/bin/env python3
"""Race Hone against ONNX Runtime on models as people download or export them.

Each model of published_models.py is compiled once, with no flag and perhaps tuned, and then checked
and timed on each of its data sets. The engines take turns as in compare.py. Run scripts/build
first. The first run installs the exporters and fetches 3 GB of models.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from environment import BENCH, CACHE, installed_python, make_parser, parse_checked
from report import Row, milliseconds, print_table, save_json
from timing import Engine, Loaded, Ratio, Rounds, alternate, speed
from tuning import Job

ENGINES = ("hone", "onnxruntime")


@dataclass(frozen=True)
class Race:
    """One data set."""

    seconds: Rounds
    loaded: dict[str, Loaded]

    @property
    def speed(self) -> Ratio:
        return speed(self.seconds, *ENGINES)


@dataclass(frozen=True)
class Result:
    model: str
    compile_seconds: float
    races: list[Race]

    @property
    def mean_speed(self) -> float:
        return statistics.geometric_mean(race.speed.median for race in self.races)

    def row(self) -> Row:
        def megabytes(engine: str) -> str:
            return f"{max(race.loaded[engine].peak_megabytes for race in self.races):.0f}"

        return {
            "model": self.model,
            "Hone ms": ", ".join(milliseconds(race.seconds["hone"]) for race in self.races),
            "speed": ", ".join(str(race.speed) for race in self.races),
            "compile s": f"{self.compile_seconds:.1f}",
            "Hone MB": megabytes("hone"),
            "ONNX Runtime MB": megabytes("onnxruntime"),
        }


def measure(folder: Path, python: Path, options: argparse.Namespace) -> Result:
    source, races = folder / "model.onnx", []
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "model.so")
        job = Job(options.build, source, options.threads, Path(scratch))
        compile_seconds = job.compile_untuned(library)
        if options.time:
            job.tune("--time", options.time, "-o", library)
        for data_set in sorted(folder.glob("test_data_set_*")):
            common = (data_set, options.threads, options.build)
            with (
                Engine(python, "hone", library, *common) as ours,
                Engine(python, "onnxruntime", source, *common) as theirs,
            ):
                engines = dict(zip(ENGINES, (ours, theirs), strict=True))
                loaded = {name: engine.loaded for name, engine in engines.items()}
                races.append(Race(alternate(engines, options.rounds), loaded))
    return Result(folder.name, compile_seconds, races)


def main() -> None:
    parser = make_parser(__doc__)
    parser.set_defaults(models_dir=CACHE / "published")
    parser.add_argument("--models", nargs="+", default=[], help="names; the default is all")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--time", help="of tuning, for each model (none)")
    options = parse_checked(parser)
    requirements = BENCH / "requirements-published.txt"
    python = Path(options.python or installed_python(CACHE / "published-venv", requirements))
    fetch = [python, BENCH / "published_models.py", options.models_dir, *options.models]
    names = subprocess.check_output(fetch, text=True).split()

    results: list[Result] = []
    for name in names:
        results.append(measure(options.models_dir / name, python, options))
        print(*results[-1].row().values(), sep=" | ", file=sys.stderr, flush=True)
        save_json(options.json, results)
    title = "Speed over ONNX Runtime on each data set, and the greatest peak of resident memory:"
    print_table([result.row() for result in results], title)
    mean = statistics.geometric_mean(result.mean_speed for result in results)
    least = min(race.speed.median for result in results for race in result.races)
    print(f"Geometric mean {mean:.2f}; least {least:.2f}")


if __name__ == "__main__":
    main()
