from collections.abc import Sequence
from os import PathLike
from typing import Any

from numpy.typing import NDArray

version: str

class Error(RuntimeError): ...

class SharedModel:
    def __init__(self, library: str | PathLike[str], threads: int, /) -> None: ...
    @property
    def inputs(self) -> list[tuple[str, str, list[int | str | None]]]: ...
    @property
    def outputs(self) -> list[tuple[str, str, list[int | str | None]]]: ...
    def run(self, arrays: Sequence[NDArray[Any]], /) -> list[NDArray[Any]]: ...
