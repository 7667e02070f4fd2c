"""Compiled models that are kept from one start of a program to the next.

`tune compile --cached` finds or adds an entry. Whoever may be adding or loading one shares a lock,
and entries are removed only by a process that has it alone.
"""

import fcntl
import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from . import _runtime
from ._compiler import ModelFlags, OnnxModel, run_on
from ._errors import Error, UsageError
from ._model import Model, load

USUAL_MEGABYTES = 8000


def compile_and_load(
    model: OnnxModel, flags: ModelFlags, device: int = 0, *, warns: bool = True
) -> tuple[Model, dict[str, Any]]:
    """The model, and its metadata. A loaded model outlives its files."""
    with opened_cache() as cache:
        for is_last_try in (False, True):
            result = run_on(model, ["compile"], ["--cached", "-o", str(cache)], flags, quiet=True)
            library = Path(result["files"][0])
            try:
                loaded = load(library, threads=flags.get("threads"), device=device)
                break
            except Error:
                # The entry may be damaged.
                discard(library.parent)
                if is_last_try:
                    raise
        library.parent.touch()
    if warns and any(kernel["source"] == "default" for kernel in result["kernels"]):
        database = Path(flags.get("db") or "tuning-db").absolute()
        warnings.warn(
            f"some kernels have default schedules, since {database} has no records of them "
            f"for {result['target']}; see hone.tune",
            stacklevel=4,
        )
    return loaded, result["metadata"]


@contextmanager
def opened_cache() -> Iterator[Path]:
    """The user's, or if that is turned off or cannot be written, an empty one."""
    limit = size_limit()
    with ExitStack() as stack:
        lock = None
        with suppress(OSError, RuntimeError):
            root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hone"
            # Its libraries are code, which nobody else may replace.
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            (root / "models").mkdir(mode=0o700, exist_ok=True)
            if limit > 0 and root.stat().st_uid == os.geteuid():
                lock = stack.enter_context((root / "lock").open("a+"))
        if lock is None:
            yield stack.enter_context(_runtime.TemporaryFolder())
            return
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            yield root.absolute() / "models"
        finally:
            # If others are at work, the last of them trims it.
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                trim(root / "models", limit)
            fcntl.flock(lock, fcntl.LOCK_UN)


def size_limit() -> int:
    megabytes = os.environ.get("HONE_CACHE_MB") or str(USUAL_MEGABYTES)
    if not megabytes.isdecimal():
        raise UsageError(f"HONE_CACHE_MB must be a whole number, not {megabytes!r}")
    return int(megabytes) * 1_000_000


def discard(entry: Path) -> None:
    with suppress(OSError):
        entry.rename(entry.with_name(f"unnamed-{os.urandom(8).hex()}"))


def trim(cache: Path, room: int) -> None:
    """Keeps the entries that were used last, as far as they fit."""
    for entry in sorted(cache.iterdir(), key=lambda path: -path.stat().st_mtime_ns):
        size = sum(file.stat().st_size for file in entry.glob("*"))
        if size > room or entry.name.startswith("unnamed-"):
            discard(entry)  # so that a kill leaves no half of one under its name
        else:
            room -= size
    for entry in cache.glob("unnamed-*"):
        shutil.rmtree(entry, ignore_errors=True)
