"""Prints and saves a benchmark's results."""

from __future__ import annotations

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

Row = dict[str, str]


def milliseconds(seconds: Sequence[float]) -> str:
    """Give the median of some times."""
    median = 1000 * statistics.median(seconds)
    return f"{median:.3f}" if median < 1 else f"{median:.2f}"


def print_table(rows: Sequence[Row], title: str = "") -> None:
    """Print the rows, if there are any, as Markdown."""
    if not rows:
        return
    if title:
        print(f"{title}\n")
    columns = list(dict.fromkeys(column for row in rows for column in row))
    body = ([row.get(column, "") for column in columns] for row in rows)
    for cells in (columns, ["---"] * len(columns), *body):
        print(f"| {' | '.join(cells)} |")
    print()


def save_json(file: Path | None, results: Sequence[Any]) -> None:
    """Replace the file, if one is given, with a list of dataclasses. It is never left torn."""
    if file:
        draft = file.with_name(f"{file.name}.new")
        draft.write_text(json.dumps([asdict(result) for result in results], indent=1))
        draft.replace(file)
