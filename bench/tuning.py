"""Runs `tune`, and measures what that costs."""

from __future__ import annotations

import json
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class TuningCost:
    trials: int
    failed: int
    wall_seconds: float  # Of the whole command.
    search_seconds: float
    peak_megabytes: float
    speedup: float | None  # As `tune` reported it.

    @property
    def overhead_seconds(self) -> float:
        return self.wall_seconds - self.search_seconds


@dataclass(frozen=True)
class Finished:
    result: dict[str, Any]
    seconds: float
    peak_megabytes: float


def family_megabytes(root: int) -> float:
    """Add up the peak resident memory of a process and of its living descendants."""
    parents: dict[int, int] = {}
    kilobytes: dict[int, int] = {}
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError, KeyError):  # It has just ended, or is a kernel thread.
            fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
            process = int(status.parent.name)
            kilobytes[process] = int((fields.get("VmHWM") or fields["VmRSS"]).split()[0])
            parents[process] = int(fields["PPid"])
    family = [root]
    for member in family:
        family.extend(process for process, parent in parents.items() if parent == member)
    return sum(kilobytes.get(member, 0) for member in family) / 1024


def run_tune(build: Path, *arguments: object) -> Finished:
    """Run a command of `tune`, looking at its and its runner's memory once a second."""
    command = [str(build / "bin/tune"), *map(str, arguments), "--json"]
    start, megabytes = time.perf_counter(), 0.0
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        while True:
            try:
                output, messages = process.communicate(timeout=1)
                break
            except subprocess.TimeoutExpired:
                megabytes = max(megabytes, family_megabytes(process.pid))
    seconds = time.perf_counter() - start
    if process.returncode != 0 or (result := json.loads(output)).get("wrong"):
        raise SystemExit(f"{messages}failed, or found a wrong candidate: {' '.join(command)}")
    return Finished(result, seconds, megabytes)


@dataclass(frozen=True)
class Job:
    """A model and its flags."""

    build: Path
    model: Path
    threads: int
    db: Path
    model_flags: tuple[str, ...] = ()

    def flags(self, db: Path | str) -> list[object]:
        return [self.model, *self.model_flags, "--threads", self.threads, "--db", db]

    def tasks(self) -> list[dict[str, Any]]:
        with tempfile.TemporaryDirectory() as empty:
            return list(run_tune(self.build, "tasks", *self.flags(empty)).result["tasks"])

    def flops(self) -> float:
        return float(sum(task["flops"] * task["uses"] for task in self.tasks()))

    def tune(self, *flags: object) -> TuningCost:
        done = run_tune(self.build, *self.flags(self.db), *flags)
        trials, failed, search = (
            done.result[key] for key in ("trials", "failed", "search_seconds")
        )
        speedup = done.result["speedup"] and done.result["speedup"]["median"]
        return TuningCost(trials, failed, done.seconds, search, done.peak_megabytes, speedup)

    def compile_untuned(self, library: Path) -> float:
        """Compile the default schedules, and return the wall time."""
        with tempfile.TemporaryDirectory() as empty:
            return run_tune(self.build, "compile", *self.flags(empty), "-o", library).seconds

    def compile_tuned(self, library: Path, strict: bool = True) -> None:
        strictness = ["--strict"] if strict else []
        run_tune(self.build, "compile", *self.flags(self.db), *strictness, "-o", library)
