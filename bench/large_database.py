#!/usr/bin/env python3
"""Times `tune compile` beside a growing number of other models' records, 100 to a file.

They are the model's own records under other keys, so they are as long as real ones: a million
need about 3 GB of disk. The files are in the page cache. Each compile takes turns with one from the
model's own records alone, and the median difference is printed.
"""

import argparse
import hashlib
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from environment import BENCH, BUILD

MODEL = BENCH.parent / "examples/small_cnn/model.onnx"
RECORDS_PER_FILE = 100
KEY_END = len('{"key":"') + 64


def add_file(folder: Path, number: int, own_lines: list[bytes]) -> None:
    start = b'{"key":"' + hashlib.sha256(str(number).encode()).hexdigest().encode()
    workload = next(line for line in own_lines if b'"kind":"workload"' in line)
    records = [line for line in own_lines if b'"kind":"record"' in line]
    chosen = [workload, *(records[i % len(records)] for i in range(RECORDS_PER_FILE))]
    lines = [own_lines[0], *(start + line[KEY_END:] for line in chosen)]
    (folder / f"other-{number}.jsonl").write_bytes(b"".join(lines))


def seconds_and_megabytes(command: list[str | Path]) -> tuple[float, float]:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=MODEL)
    parser.add_argument("--tune", type=Path, default=BUILD / "bin/tune")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        own, crowded, library = (Path(name) / part for part in ("own", "crowded", "model.so"))
        tuning = [options.tune, options.model, "--trials", "64", "--db", own]
        subprocess.run(tuning, check=True, capture_output=True)
        shutil.copytree(own, crowded)
        largest = max(own.glob("*.jsonl"), key=lambda file: file.stat().st_size)
        own_lines = largest.read_bytes().splitlines(keepends=True)
        compile_from = [options.tune, "compile", options.model, "--strict", "-o", library, "--db"]

        print("| Other records | Files | GB | More seconds | More MB |")
        written = 0
        for files in (1_250, 2_500, 5_000, 10_000):
            for number in range(written, files):
                add_file(crowded, number, own_lines)
            written = files
            os.sync()
            rounds = [
                [seconds_and_megabytes([*compile_from, folder]) for folder in (crowded, own)]
                for _ in range(5)
            ]
            seconds, megabytes = (
                statistics.median(many[i] - few[i] for many, few in rounds) for i in (0, 1)
            )
            size = sum(file.stat().st_size for file in crowded.iterdir()) / 1e9
            records = files * RECORDS_PER_FILE
            print(f"| {records:,} | {files:,} | {size:.1f} | {seconds:.2f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
