"""What gpu.py times: PyTorch modules with seeded weights, each in fp32 and in fp16."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchvision
from engine import Array
from torch import nn


@dataclass(frozen=True)
class Subject:
    name: str
    rival: str
    module: nn.Module
    x: torch.Tensor
    precision: torch.dtype
    is_model: bool = False

    @property
    def flags(self) -> list[str]:
        """An operator is exported in its precision, but a model is converted by Hone."""
        return ["--precision", "fp16"] if self.precision != self.x.dtype else []

    @property
    def tolerance(self) -> float:
        return 1e-4 if self.precision == torch.float32 else 1e-2

    def export(self, file: Path) -> None:
        module = copy.deepcopy(self.module).to(self.x.dtype)
        torch.onnx.export(
            module, (self.x,), file, input_names=["x"], opset_version=17, dynamo=False
        )

    def error_of(self, result: Array) -> float:
        """Give the norm of the error, as a share of that of the result in fp32 on the CPU."""
        exact = self.module(self.x.float()).numpy()
        return float(np.linalg.norm(result - exact) / np.linalg.norm(exact))

    def rival_runs(self, device: str) -> list[Callable[[], object]]:
        def infer(module: nn.Module, layout: torch.memory_format) -> object:
            return module(self.x.to(device, self.precision, memory_format=layout)).float().cpu()

        runs: list[Callable[[], object]] = []
        for layout in [torch.contiguous_format, torch.channels_last][: self.x.dim() // 2]:
            module = copy.deepcopy(self.module).to(device, self.precision, memory_format=layout)
            x = self.x.to(device, memory_format=layout)
            runs.append(partial(infer, module, layout) if self.is_model else partial(module, x))
        return runs


def subjects() -> list[Subject]:
    torch.manual_seed(0)
    product = nn.Linear(1024, 1024, bias=False), torch.randn(2048, 1024)
    convolution = nn.Conv2d(128, 128, 3, padding=1, bias=False), torch.randn(16, 128, 28, 28)
    resnet18 = torchvision.models.resnet18().eval(), torch.randn(1, 3, 224, 224)
    found = []
    for label, precision in (("fp32", torch.float32), ("fp16", torch.float16)):
        for name, rival, (module, x) in (
            ("product 2048x1024x1024", "cuBLAS", product),
            ("3x3 convolution 16x28x28x128", "cuDNN", convolution),
        ):
            found.append(Subject(f"{name} {label}", rival, module, x.to(precision), precision))
        found.append(Subject(f"resnet18 {label}", "PyTorch", *resnet18, precision, is_model=True))
    return found
