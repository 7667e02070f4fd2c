"""From an exported program to an ONNX file."""

import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from .._errors import Error
from .graphs import mistranslated_operators

# The first that has Attention, RMSNormalization and RotaryEmbedding.
OPSET = 23


class Untranslatable(Error):
    """Some `operators`, by PyTorch's names, have no translation that Hone takes."""

    def __init__(self, message: str, operators: set[str]) -> None:
        super().__init__(message)
        self.operators = operators


class Translation:
    """Refuses a program that changes its inputs or buffers, since ONNX cannot say so."""

    def __init__(self, program: ExportedProgram) -> None:
        try:
            with quietly():
                self._onnx = torch.onnx.export(
                    program, opset_version=OPSET, optimize=False, verbose=False
                )
        except torch.onnx.OnnxExporterError as error:
            raise untranslatable(error) from error
        self.program: ExportedProgram = self._onnx.exported_program
        signature = self.program.graph_signature
        changed = [
            *signature.user_inputs_to_mutate.values(),
            *signature.buffers_to_mutate.values(),
            *signature.parameters_to_mutate.values(),
        ]
        if changed:
            raise Error(f"the program writes to {', '.join(changed)} in place")
        if wrong := mistranslated_operators(self.program.graph_module):
            raise Untranslatable(f"PyTorch exports {', '.join(sorted(wrong))} wrongly", wrong)

    def save(self, folder: Path) -> Path:
        self._onnx.save(folder / "model.onnx", external_data=True)
        return folder / "model.onnx"

    def ranges(self) -> dict[str, tuple[int, int]]:
        """Of the extents for which the program holds only within some limits."""
        ranges = {}
        placeholders = {node.name: node for node in self.program.graph.find_nodes(op="placeholder")}
        for value in self._onnx.model.graph.inputs:
            traced = getattr(placeholders[value.name].meta["val"], "shape", ())
            for size, extent in zip(traced, value.shape or (), strict=False):
                limits = self.program.range_constraints.get(
                    getattr(size, "node", None) and size.node.expr
                )
                # PyTorch traces every size as if it were at least 2.
                if limits and (limits.lower > 2 or limits.upper < 2**31):
                    least = int(limits.lower) if limits.lower > 2 else 0
                    ranges[str(extent)] = (least, int(min(limits.upper, 2**31 - 1)))
        return ranges

    def sizes_in(self, inputs: Sequence[torch.Tensor]) -> dict[str, int]:
        return {
            str(extent): size
            for value, tensor in zip(self._onnx.model.graph.inputs, inputs, strict=True)
            for extent, size in zip(value.shape, tensor.shape, strict=True)
            if str(extent).isidentifier()
        }

    def operators_named_in(self, message: str) -> set[str]:
        """Those behind the ONNX nodes that one of Hone's errors names."""
        words = set(re.findall(r"\w+", message))
        return {
            operator
            for node in self._onnx.model.graph
            if node.name in words
            for operator in targets_in(node.metadata_props.get("pkg.torch.onnx.fx_node", ""))
        }


def targets_in(text: str) -> list[str]:
    return re.findall(r"call_function\[target=torch\.ops\.([\w.]+)\]", text)


def untranslatable(error: BaseException) -> Untranslatable:
    operators: set[str] = set()
    while error.__cause__ is not None:
        error = error.__cause__
        operators.update(targets_in(str(error))[:1])
    reason = f"it has no {', '.join(sorted(operators))}" if operators else first_line(error)
    return Untranslatable(f"PyTorch cannot export the program to ONNX: {reason}", operators)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def quietly() -> Iterator[None]:
    """The exporter's remarks are about a file that the user never sees."""
    logger: Any = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
