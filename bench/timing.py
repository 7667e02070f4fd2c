"""Times engines in alternation, each in a process of its own, and compares their times."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from environment import BENCH

# Short bursts keep a round's times close together. No pause is needed between them: an engine
# answers only once its threads have stopped spinning.
BURST_SECONDS = 0.15

Rounds = dict[str, list[float]]  # For each contender, the seconds of one run in each round.


@dataclass(frozen=True)
class Ratio:
    """The median of the rounds' ratios, with their 10th and 90th percentiles."""

    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.2f} ({self.low:.2f}-{self.high:.2f})"


def speed(seconds: Rounds, of: str, over: str) -> Ratio:
    """Say how many times faster one contender was than another."""
    ratios = [theirs / ours for ours, theirs in zip(seconds[of], seconds[over], strict=True)]
    deciles = statistics.quantiles(ratios, n=10, method="inclusive")
    return Ratio(statistics.median(ratios), deciles[0], deciles[-1])


def fastest(seconds: Rounds, names: Iterable[str]) -> str:
    """Pick the contender that took the least time when rounds count alike, as in a ratio."""
    return min(names, key=lambda name: statistics.geometric_mean(seconds[name]))


class Contender(Protocol):
    def burst(self) -> float:
        """Run for a moment, and return the seconds of one run."""


@dataclass(frozen=True)
class Loaded:
    """What engine.py found when it loaded and first ran the model."""

    peak_megabytes: float
    running_megabytes: float
    mismatch: str  # Empty if the outputs are right.


class Server(subprocess.Popen[str]):
    """A process that has called `serve_bursts`."""

    def __init__(self, command: Iterable[object], variables: Mapping[str, str]) -> None:
        self.command = [str(word) for word in command]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # NumPy's own threads spin too.
        super().__init__(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment | dict(variables),
        )
        self.greeting = json.loads(self.answer())

    def answer(self) -> str:
        line = self.stdout.readline() if self.stdout else ""
        if not line:
            raise SystemExit(f"failed: {' '.join(self.command)}")
        return str(line)

    def burst(self) -> float:
        print(BURST_SECONDS, file=self.stdin, flush=True)
        return float(self.answer())


class Engine(Server):
    """A running engine.py. Wrong outputs end the benchmark, unless it `may_be_wrong`."""

    def __init__(
        self,
        python: Path,
        engine: str,
        model: Path,
        data_set: Path,
        threads: int,
        build: Path,
        may_be_wrong: bool = False,
        preload: Path | None = None,
    ) -> None:
        runtime = build / "lib/libhone_runtime.so"
        command = [python, BENCH / "engine.py", engine, model, data_set, threads, runtime]
        super().__init__(command, {"LD_PRELOAD": str(preload)} if preload else {})
        self.loaded = Loaded(**self.greeting)
        if self.loaded.mismatch and not may_be_wrong:
            self.communicate()
            raise SystemExit(f"{model} is wrong on {data_set} in {engine}: {self.loaded.mismatch}")


@dataclass(frozen=True)
class FmaLimit:
    """A contender that does a model's arithmetic at the machine's limit, and nothing else."""

    program: Path
    threads: int
    flops: float

    def burst(self) -> float:
        gigaflops = float(subprocess.check_output([self.program, str(self.threads)]))
        return self.flops / (1e9 * gigaflops)


def alternate(contenders: Mapping[str, Contender], rounds: int) -> Rounds:
    """Time a burst of each contender in each round. They take turns to go first."""
    names = list(contenders)
    seconds: Rounds = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            seconds[name].append(contenders[name].burst())
    return seconds
