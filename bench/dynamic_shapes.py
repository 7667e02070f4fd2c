#!/usr/bin/env python3
"""Time one MiniLM library that takes every batch size and length against a static build for each.

Each library is tuned for the same time, has its outputs checked against ONNX Runtime, and takes
turns with its rival as in compare.py. "Speed" is the median, over the rounds, of the static build's
time over the dynamic one's; in brackets are its 10th and 90th percentiles. Run scripts/build
first, and run this with a Python that has requirements.txt.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from check_encoder import Size, make_examples
from engine import write_data_set
from environment import BUILD, CACHE, export_missing
from report import milliseconds, print_table
from timing import Engine, alternate, speed
from tuning import Job

DYNAMIC, STATIC = "minilm_dynamic", "minilm"


def model_file(name: str, options: argparse.Namespace) -> Path:
    return Path(options.models_dir / name / "model.onnx")


def dim_flags(batch: object, length: object) -> list[str]:
    return ["--dim", f"batch={batch}", "--dim", f"sequence={length}"]


def make_job(name: str, options: argparse.Namespace, *dims: str) -> Job:
    return Job(options.build, model_file(name, options), options.threads, options.db, dims)


def count_calls(name: str, options: argparse.Namespace, *dims: str) -> int:
    return sum(task["uses"] for task in make_job(name, options, *dims).tasks())


def build(library: Path, dims: list[str], options: argparse.Namespace) -> Path:
    job = make_job(DYNAMIC, options, *dims)
    if not options.no_tuning:
        job.tune("--time", options.time)
    job.compile_tuned(library, strict=not options.no_tuning)
    return library


def race(
    dynamic: Path, static: Path, data_set: Path, options: argparse.Namespace
) -> dict[str, str]:
    common = (data_set, options.threads, options.build)
    with (
        Engine(options.python, "hone", dynamic, *common) as first,
        Engine(options.python, "hone", static, *common) as second,
    ):
        seconds = alternate({"dynamic": first, "static": second}, options.rounds)
    row = {f"{name} ms": milliseconds(seconds[name]) for name in seconds}
    return row | {"speed": str(speed(seconds, of="dynamic", over="static"))}


def compare(options: argparse.Namespace, scratch: Path) -> list[dict[str, str]]:
    batch = max(size.batch for size in options.sizes)
    length = max(size.length for size in options.sizes)
    dynamic = build(scratch / "dynamic.so", dim_flags(f"1..{batch}", f"1..{length}"), options)
    rows = []
    for size, example in make_examples(model_file(DYNAMIC, options), options.sizes).items():
        dims, data_set = dim_flags(size.batch, size.length), scratch / str(size)
        write_data_set(data_set, example.inputs, example.outputs)
        static = build(scratch / "static.so", dims, options)
        row = {"size": str(size), "static calls": str(count_calls(DYNAMIC, options, *dims))}
        rows.append(row | race(dynamic, static, data_set, options))
        print(rows[-1], file=sys.stderr)
    return rows


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.set_defaults(python=Path(sys.executable), models=[DYNAMIC, STATIC])
    add = parser.add_argument
    sizes = [Size(1, 8), Size(3, 37), Size(1, 128), Size(4, 512)]
    add("--sizes", nargs="+", type=Size.parse, default=sizes, metavar="BATCHxLENGTH")
    add("--threads", type=int, default=2, metavar="N")
    add("--time", default="60s", help="of tuning, for each library (60s)")
    add("--rounds", type=int, default=20, help="bursts of each library (20)")
    add("--db", type=Path, help="keep the records here, and continue from them")
    add("--no-tuning", action="store_true", help="compile from --db as it is, or else untuned")
    add("--models-dir", type=Path, default=CACHE / "models", help="where models are exported")
    add("--build", type=Path, default=BUILD, help="Hone's build folder")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("a spread needs at least 2 rounds")
    return options


def main() -> None:
    options = parse_options()
    export_missing(options.models, options)
    with tempfile.TemporaryDirectory() as scratch:
        options.db = options.db or Path(scratch)
        print_table(compare(options, Path(scratch)))
    calls = {name: str(count_calls(name, options)) for name in options.models}
    print_table([{"model": name, "kernel calls": count} for name, count in calls.items()])


if __name__ == "__main__":
    main()
