#!/usr/bin/env python3
"""Time Hone, untuned and tuned, against ONNX Runtime and OpenVINO.

Every engine gets the same model, input and thread count, runs in a process of its own, and has its
outputs checked. The engines, and a measurement of the machine's FMA limit, take turns in short
bursts, since a machine's speed drifts. "A / B" is A's speed over B's: the median, over the rounds,
of B's time over A's, with its 10th and 90th percentiles. The rival is the faster peer on a model.

The share of the FMA limit counts the arithmetic of the model's formulas against the fp32 limit, so
Winograd and int8 can pass 1. When X and X_int8 are both listed, Hone's builds of X also take turns
with X_int8. Run scripts/build first.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from comparison import BUILDS, INT8, LIMIT, Comparison, print_comparisons
from environment import DATA_SET, PEERS, export_missing, make_parser, parse_checked, peer_python
from report import save_json
from timing import Contender, Engine, FmaLimit, alternate
from tuning import Job

MODELS = "resnet18 resnet50 mobilenet_v2 minilm bert_base vit_small gpt2 unet_block"
FMA_LIMIT = "bench/fma_limit"
ONLY_AVX2 = "bench/libonly_avx2.so"


def make_job(name: str, threads: int, options: argparse.Namespace) -> Job:
    db = options.db / f"{name}-{threads}" if options.separate_dbs else options.db
    target = ("--target", "x86-64-v3") if options.avx2 else ()
    return Job(options.build, options.models_dir / name / "model.onnx", threads, db, target)


def compare(name: str, threads: int, options: argparse.Namespace) -> Comparison:
    job = make_job(name, threads, options)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(engine: str, file: Path, case: Job) -> Engine:
            data_set = case.model.with_name(DATA_SET)
            lenient = engine in PEERS and name.endswith(INT8)
            preload = options.build / ONLY_AVX2 if options.avx2 and engine in PEERS else None
            common = (data_set, threads, options.build, lenient, preload)
            return stack.enter_context(Engine(options.python, engine, file, *common))

        untuned_seconds = job.compile_untuned(scratch / "untuned.so")
        cost = None if options.no_tuning else job.tune("--time", options.time)
        job.compile_tuned(scratch / "tuned.so")
        engines = {build: start("hone", scratch / f"{build}.so", job) for build in BUILDS}
        engines |= {peer: start(peer, job.model, job) for peer in options.peers}

        flops = job.flops()
        contenders: dict[str, Contender] = dict(engines)
        contenders[LIMIT] = FmaLimit(options.build / FMA_LIMIT, threads, flops)
        if name.endswith(INT8) and name.removesuffix(INT8) in options.models:
            fp32 = make_job(name.removesuffix(INT8), threads, options)
            fp32.compile_untuned(scratch / "fp32_untuned.so")
            fp32.compile_tuned(scratch / "fp32_tuned.so")
            for build in BUILDS:
                contenders[f"fp32 {build}"] = start("hone", scratch / f"fp32_{build}.so", fp32)

        seconds = alternate(contenders, options.rounds)
        loaded = {label: engine.loaded for label, engine in engines.items()}
        return Comparison(name, threads, flops, untuned_seconds, cost, loaded, seconds)


def parse_options() -> argparse.Namespace:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--models", nargs="+", default=MODELS.split(), metavar="NAME", help=f"({MODELS})")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="(1 2)")
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS), help="(both)")
    add("--time", default="120s", help="of tuning, for each model and thread count (120s)")
    add("--db", type=Path, help="keep the records here, and continue from them")
    add("--separate-dbs", action="store_true", help="use DB/MODEL-THREADS, so that none is shared")
    add("--avx2", action="store_true", help="keep every engine from AVX-512 and VNNI")
    add("--no-tuning", action="store_true", help="compile from --db as it is")
    options = parse_checked(parser, FMA_LIMIT)
    if options.no_tuning and not options.db:
        parser.error("--no-tuning needs --db")
    return options


def main() -> None:
    options = parse_options()
    options.python = peer_python(options)
    export_missing(options.models, options)
    results: list[Comparison] = []
    with tempfile.TemporaryDirectory() as scratch:
        if not options.db:
            options.db, options.separate_dbs = Path(scratch), True
        try:
            # An int8 model is timed against its fp32 one, which must be tuned by then.
            for name in sorted(options.models, key=lambda name: name.endswith(INT8)):
                for threads in options.threads:
                    results.append(compare(name, threads, options))
                    save_json(options.json, results)
                    print(results[-1].speed_row(), file=sys.stderr)
        finally:
            print_comparisons(results)


if __name__ == "__main__":
    main()
