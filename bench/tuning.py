"""Runs `tune`, and measures what that costs."""

from __future__ import annotations

import json
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TuningCost:
    trials: int
    seconds_until_search: float
    peak_megabytes: float


def compile_seconds(tune: Path, *arguments: object) -> float:
    """Run `tune compile`, and return its wall time."""
    start = time.perf_counter()
    command = [str(tune), "compile", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start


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


def run_tuning(tune: Path, *arguments: object) -> TuningCost:
    """Run `tune MODEL`, watching its progress and, once a second, its and its runner's memory."""
    start = time.perf_counter()
    command = [str(tune), *map(str, arguments), "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    messages: list[tuple[float, str]] = []
    megabytes = [0.0]

    def read_messages() -> None:
        messages.extend((time.perf_counter() - start, line) for line in process.stderr or ())

    def watch_memory() -> None:
        while process.poll() is None:
            megabytes.append(family_megabytes(process.pid))
            time.sleep(1)

    watchers = [threading.Thread(target=watch) for watch in (read_messages, watch_memory)]
    for watcher in watchers:
        watcher.start()
    result = json.loads("".join(process.stdout or ()) or "{}")
    for watcher in watchers:
        watcher.join()
    if process.wait() != 0 or result["wrong"]:
        raise SystemExit("".join(line for _, line in messages))
    # Progress counts trials from the moment that the defaults are done.
    searching = (at for at, line in messages if line.startswith("tuning:") and "trial" in line)
    return TuningCost(result["trials"], next(searching), max(megabytes))
