#!/usr/bin/env python3
"""Race Hone against ONNX Runtime GenAI and llama.cpp at generating text, with 4-bit weights.

Each model is tuned from an empty database, and the engines then take turns. Run scripts/test first.
The first run builds llama.cpp and Hone's Python package, and writes 2 GB of models.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from environment import BENCH, CACHE, installed_python, make_parser, parse_checked
from report import Row, print_table, save_json
from timing import Contender, Rounds, alternate, fastest, speed
from tuning import Job

MODELS = ("smollm2_int4", "llama_1b_int4")
PEERS = ("genai", "llama.cpp")
LONG = 2000
COMMANDS = (f"decode {LONG}", "decode 16", "prompt 400")
SIZES = ("--dim", "batch_size=1", "--dim", "sequence_length=1,400")
MEGABYTE = 1 << 20


@dataclass(frozen=True)
class Request:
    """A command for a running generator.py."""

    process: subprocess.Popen[str]
    command: str

    def burst(self) -> float:
        print(self.command, file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline() if self.process.stdout else ""):
            raise SystemExit(f"failed: {self.process.args!r}")
        return float(answer)


@dataclass(frozen=True)
class ReadLimit:
    """A contender that reads the weights once for each token, and does nothing else."""

    program: Path
    threads: int
    size: int

    def burst(self) -> float:
        return self.size / (1e9 * float(subprocess.check_output([self.program, str(self.threads)])))


@dataclass(frozen=True)
class Result:
    model: str
    seconds: dict[str, Rounds]  # for each command
    megabytes: dict[str, float]

    def speed_rows(self) -> list[Row]:
        rows = []
        for command, seconds in self.seconds.items():
            row = {"model": self.model, "job": command}
            row |= {name: f"{1 / statistics.median(times):.1f}" for name, times in seconds.items()}
            row["over rival"] = str(speed(seconds, "hone", fastest(seconds, PEERS)))
            if "read limit" in seconds:
                row["share of limit"] = str(speed(seconds, "hone", "read limit"))
            rows.append(row)
        return rows

    def memory_row(self) -> Row:
        return {"model": self.model} | {name: f"{mb:.0f}" for name, mb in self.megabytes.items()}


def cache_bytes(folder: Path, length: int) -> int:
    config = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
    floats = 2 * config["num_hidden_layers"] * config["num_key_value_heads"] * config["head_size"]
    return int(4 * floats * length)


def measure(folder: Path, python: Path, options: argparse.Namespace) -> Result:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        library = Path(scratch, "model.so")
        job = Job(options.build, folder / "model.onnx", options.threads, Path(scratch, "db"), SIZES)
        if options.time == "0":
            job.compile_untuned(library)
        else:
            job.tune("--time", options.time, "-o", library)
        weights = library.with_suffix(".weights").stat().st_size

        def start(engine: str) -> subprocess.Popen[str]:
            return subprocess.Popen(
                [python, BENCH / "generator.py", engine, folder, library, str(options.threads)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )

        engines = {name: running.enter_context(start(name)) for name in ("hone", *PEERS)}
        megabytes = {name: Request(one, f"memory {LONG}").burst() for name, one in engines.items()}
        megabytes["weights and cache"] = (weights + cache_bytes(folder, LONG)) / MEGABYTE
        limit = ReadLimit(options.build / "bench/read_bandwidth", options.threads, weights)
        seconds = {}
        for command in COMMANDS:
            contenders: dict[str, Contender] = {
                name: Request(process, command) for name, process in engines.items()
            }
            if command == "decode 16":
                contenders["read limit"] = limit
            seconds[command] = alternate(contenders, options.rounds)
    return Result(folder.name, seconds, megabytes)


def python_with_hone() -> Path:
    python = installed_python(CACHE / "language-venv", BENCH / "requirements-language.txt")
    build = f"--config-settings=build-dir={CACHE / 'package'}"
    install = [str(python), "-m", "pip", "install", "--quiet", build, str(BENCH.parent)]
    subprocess.run(install, stdout=sys.stderr, check=True)
    return python


def main() -> None:
    parser = make_parser(__doc__)
    parser.set_defaults(models_dir=CACHE / "published", rounds=8)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--time", default="120s", help="to tune each model for, or 0 (120s)")
    options = parse_checked(parser, "bench/read_bandwidth")
    python = Path(options.python or python_with_hone())
    write = [python, BENCH / "language_models.py", options.models_dir, *options.models]
    subprocess.run(write, stdout=sys.stderr, check=True)

    results: list[Result] = []
    for name in options.models:
        results.append(measure(options.models_dir / name, python, options))
        save_json(options.json, results)
    print_table([row for result in results for row in result.speed_rows()], "Tokens a second:")
    print_table([result.memory_row() for result in results], f"Peak MB at {LONG} tokens:")


if __name__ == "__main__":
    main()
