"""What compare.py measures for one model and thread count, and the tables made of that."""

from __future__ import annotations

import statistics
from dataclasses import dataclass

from environment import PEERS
from report import Row, milliseconds, print_table
from timing import Loaded, Ratio, Rounds, fastest, speed
from tuning import TuningCost

BUILDS = ("untuned", "tuned")
LIMIT = "FMA limit"
INT8 = "_int8"


@dataclass(frozen=True)
class Comparison:
    model: str
    threads: int
    flops: float
    untuned_compile_seconds: float
    tuning: TuningCost | None
    loaded: dict[str, Loaded]  # For Hone's builds and the peers.
    seconds: Rounds  # For those, the limit, and perhaps an int8 model's "fp32 BUILD".

    @property
    def rival(self) -> str:
        return fastest(self.seconds, (peer for peer in PEERS if peer in self.seconds))

    def ratios(self) -> dict[str, Ratio]:
        others = {"rival": self.rival}
        if "onnxruntime" in self.seconds:
            others[PEERS["onnxruntime"]] = "onnxruntime"
        pairs = {
            f"{build} / {label}": (build, other)
            for label, other in others.items()
            for build in BUILDS
        }
        pairs["tuned / untuned"] = ("tuned", "untuned")
        pairs["tuned / FMA limit"] = ("tuned", LIMIT)
        return {label: speed(self.seconds, *pair) for label, pair in pairs.items()}

    def heading(self) -> Row:
        return {"model": self.model, "threads": str(self.threads)}

    def mark(self, engine: str) -> str:
        return " (inexact)" if self.loaded[engine].mismatch else ""

    def time_row(self) -> Row:
        row = self.heading()
        for engine in self.loaded:
            row[PEERS.get(engine, engine)] = milliseconds(self.seconds[engine]) + self.mark(engine)
        limit = self.flops / statistics.median(self.seconds[LIMIT])
        return row | {"GFLOP": f"{self.flops / 1e9:.2f}", "FMA limit GFLOP/s": f"{limit / 1e9:.0f}"}

    def speed_row(self) -> Row:
        row = self.heading() | {"rival": PEERS[self.rival] + self.mark(self.rival)}
        return row | {label: str(ratio) for label, ratio in self.ratios().items()}

    def int8_row(self) -> Row:
        row = self.heading()
        for build in BUILDS:
            row[f"fp32 {build} ms"] = milliseconds(self.seconds[f"fp32 {build}"])
            row[f"int8 / fp32, {build}"] = str(speed(self.seconds, build, f"fp32 {build}"))
        return row

    def memory_row(self) -> Row:
        return self.heading() | {
            PEERS.get(engine, engine): f"{use.peak_megabytes:.0f} ({use.running_megabytes:.0f})"
            for engine, use in self.loaded.items()
        }

    def cost_row(self) -> Row:
        row = self.heading() | {"untuned compile s": f"{self.untuned_compile_seconds:.1f}"}
        if self.tuning:
            row["tuning wall s"] = f"{self.tuning.wall_seconds:.1f}"
            row["outside the search s"] = f"{self.tuning.overhead_seconds:.1f}"
            row["trials"] = str(self.tuning.trials)
            row["reported speedup"] = f"{self.tuning.speedup or 0:.2f}"
            row["tuning peak MB"] = f"{self.tuning.peak_megabytes:.0f}"
        return row


def summary_rows(results: list[Comparison]) -> list[Row]:
    """Give each ratio's geometric mean and minimum by thread count, with int8 models apart."""
    groups: dict[tuple[str, int], list[Comparison]] = {}
    for result in results:
        kind = "int8" if result.model.endswith(INT8) else "float"
        groups.setdefault((kind, result.threads), []).append(result)
    rows = []
    for (kind, threads), group in sorted(groups.items()):
        heading = {"models": f"{len(group)} {kind}", "threads": str(threads)}
        mean, least = heading | {"": "geometric mean"}, heading | {"": "minimum"}
        for label in group[0].ratios():
            medians = {result.model: result.ratios()[label].median for result in group}
            worst = min(medians, key=medians.__getitem__)
            mean[label] = f"{statistics.geometric_mean(medians.values()):.2f}"
            least[label] = f"{medians[worst]:.2f} ({worst})"
        rows += [mean, least]
    return rows


def print_comparisons(results: list[Comparison]) -> None:
    print_table([result.time_row() for result in results], "Milliseconds of one inference:")
    print_table(
        [
            result.heading() | {"peer": PEERS[engine], "outputs": loaded.mismatch}
            for result in results
            for engine, loaded in result.loaded.items()
            if loaded.mismatch
        ],
        "Peers that are outside the tolerance, and were timed all the same:",
    )
    print_table(
        [result.speed_row() for result in results],
        "Speed, as the median of the rounds' ratios (10th-90th percentile):",
    )
    print_table(
        [result.int8_row() for result in results if "fp32 tuned" in result.seconds],
        "Speed of int8 over Hone's own fp32:",
    )
    print_table(
        [result.memory_row() for result in results],
        "Peak resident MB, mapped files included, beyond what the process held before it loaded\n"
        "the engine's libraries and the model (in brackets, the peak of later inferences alone):",
    )
    print_table([result.cost_row() for result in results], "Cost of compiling and tuning:")
    print_table(summary_rows(results), "Speed over all models:")
