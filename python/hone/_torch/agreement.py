"""PyTorch's exporter mistranslates some operators, so no model is taken on trust."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from .._errors import Error
from .._model import Model
from .tensors import run_on_tensors


class CheckedModel:
    """It raises `Error` in every call unless its first results were the program's."""

    def __init__(self, model: Model, program: ExportedProgram, is_rounded: bool) -> None:
        self._model, self._is_rounded = model, is_rounded
        self._program: ExportedProgram | None = program
        self._agrees = True

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        outputs = run_on_tensors(self._model, inputs) if self._agrees else []
        if program := self._program:
            expected = pytree.tree_leaves(program.module(check_guards=False)(*inputs))
            self._agrees = len(outputs) == len(expected) and all(
                map(self._is_close, outputs, expected)
            )
            self._program = None
        if not self._agrees:
            raise Error("its export to ONNX gives other results")
        return outputs

    def _is_close(self, got: Tensor, expected: Tensor) -> bool:
        if (got.dtype, got.shape) != (expected.dtype, expected.shape):
            return False
        if got.numel() == 0:
            return True
        if not got.is_floating_point():
            # Rounding may decide an occasional comparison.
            return bool((got != expected).float().mean() <= 0.01)
        share = 0.1 if self._is_rounded or got.itemsize < 4 else 0.01
        typical = expected.double().nan_to_num(0, 0, 0).abs().mean().item()
        close = torch.isclose(got, expected, share, share * typical + 1e-6, equal_nan=True)
        return bool(close.float().mean() >= 0.99)
