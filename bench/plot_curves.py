"""Draws what tuning_curve.py measured: plot_curves.py CURVES.json OUT.svg."""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",  # Text stays text, which keeps the file small.
    "svg.hashsalt": "hone",  # The same data give the same file.
}
TICKS = (0, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)


def main() -> None:
    data, plot = map(Path, sys.argv[1:])
    curves = json.loads(data.read_text())
    matplotlib.rcParams.update(STYLE)
    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.axhline(1, color="grey", linestyle="--", linewidth=0.8, label="rival")
    for curve in curves:
        times = [point["wall_seconds"] for point in curve["points"]]
        median, low, high = (
            [point["speed"][key] for point in curve["points"]] for key in ("median", "low", "high")
        )
        (line,) = axes.plot(times, median, marker="o", markersize=3.5, label=curve["model"])
        line.set_clip_on(False)
        axes.fill_between(times, low, high, color=line.get_color(), alpha=0.15, linewidth=0)

    end = 1.1 * max(1, *(curve["points"][-1]["wall_seconds"] for curve in curves))
    ticks = [tick for tick in TICKS if tick <= end]
    axes.set_xscale("symlog", linthresh=2, linscale=0.3)  # Logarithmic, with room for 0.
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.minorticks_off()
    axes.set_xlim(0, end)
    axes.set_xlabel("Wall time of tuning (s)")
    threads = curves[0]["threads"]
    axes.set_ylabel(f"Speed over the rival, {threads} thread{'s' if threads > 1 else ''}")
    axes.grid(axis="y", linewidth=0.4, alpha=0.5)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(plot, metadata={"Date": None})


if __name__ == "__main__":
    main()
