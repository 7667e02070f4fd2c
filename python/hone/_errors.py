"""What the package raises."""

import difflib
from collections.abc import Collection, Iterable

from ._runtime import Error

__all__ = ["Error", "Refusal", "UsageError", "refuse_unknown"]

Error.__module__ = "hone"
Error.__doc__ = "Something that you can act on: a bad file, an unsupported model, a wrong shape."


class UsageError(Error, ValueError):
    """An argument that makes no sense, such as an unknown target or input name."""

    __module__ = "hone"


class Refusal(Error):
    """A step or a formula that does not apply. A space may raise one to skip its decisions."""

    __module__ = "hone"


def refuse_unknown(kind: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name in known:
            continue
        near = difflib.get_close_matches(str(name), known, n=1)
        hint = f" (did you mean {near[0]!r}?)" if near else ""
        choices = ", ".join(map(repr, known)) or "none"
        raise UsageError(f"there is no {kind} {name!r}{hint}; the {kind}s are {choices}")
