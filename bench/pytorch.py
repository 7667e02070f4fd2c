#!/usr/bin/env python3
"""Race torch.compile's backend "hone" against Inductor with freezing, and against eager PyTorch.

Run it with a Python that has Hone's package and requirements.txt. The models are those of
export_models.py. Hone tunes from an empty database. Each engine has a process of its own, in which
its outputs are compared with eager PyTorch's.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack
from functools import partial

from engine import serve_bursts
from report import Row, milliseconds, print_table
from timing import Server, alternate, speed

MODELS = ("resnet50", "minilm", "vit_small")


def serve(name: str, engine: str, options: argparse.Namespace) -> None:
    import torch
    from export_models import MODELS as CASES

    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    warnings.filterwarnings("error", "Hone leaves")
    case = CASES[name].build()
    module, inputs = case.module.eval(), tuple(case.feeds[0].values())
    with tempfile.TemporaryDirectory() as database:
        settings = {
            "hone": {"time": options.time, "db": database, "quiet": True},
            "inductor": {"freezing": True},
        }
        expected, start = module(*inputs), time.monotonic()
        if engine != "eager":
            module = torch.compile(module, backend=engine, options=settings[engine])
        outputs = module(*inputs)
        seconds = time.monotonic() - start
        torch.testing.assert_close(outputs, expected, rtol=1e-3, atol=1e-3)
        serve_bursts(partial(module, *inputs), seconds)


def race(name: str, options: argparse.Namespace) -> tuple[Row, float]:
    command = [sys.executable, __file__, "--time", options.time, "--threads", options.threads]
    variables = {
        "hone": {"HONE_CACHE_MB": "0"},
        "inductor": {"TORCHINDUCTOR_FREEZING": "1"},
        "eager": {},
    }
    with ExitStack() as stack:
        servers = {
            engine: stack.enter_context(Server([*command, "--serve", engine, name], own))
            for engine, own in variables.items()
        }
        seconds = alternate(servers, options.rounds)
    ratio = speed(seconds, of="hone", over="inductor")
    row = {"model": name} | {f"{engine} ms": milliseconds(own) for engine, own in seconds.items()}
    row["over Inductor"] = str(ratio)
    row["first call, s"] = ", ".join(f"{server.greeting:.0f}" for server in servers.values())
    print(row, file=sys.stderr)
    return row, ratio.median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--time", default="120s", help="of Hone's tuning (120s)")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.models[0], options.serve, options)
    rows, ratios = zip(*(race(name, options) for name in options.models), strict=True)
    print_table(rows)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
