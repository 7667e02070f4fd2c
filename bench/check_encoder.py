#!/usr/bin/env python3
"""Check a compiled text encoder against ONNX Runtime at several batch sizes and lengths.

The model takes `input_ids` and perhaps `attention_mask` and `token_type_ids`, as BERT does. Tokens
are random, and every row but the first is padded. It needs numpy, onnx and onnxruntime.
"""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from engine import Array, check, load_hone
from environment import BUILD

VOCABULARY = 30_000  # Within BERT's.


@dataclass(frozen=True)
class Size:
    batch: int
    length: int

    @classmethod
    def parse(cls, text: str) -> Size:
        batch, length = text.split("x")
        return cls(int(batch), int(length))

    def __str__(self) -> str:
        return f"{self.batch}x{self.length}"


@dataclass(frozen=True)
class Example:
    """Inputs, and the outputs that ONNX Runtime gives for them, in the model's order."""

    inputs: dict[str, Array]
    outputs: dict[str, Array]


def make_tokens(size: Size) -> dict[str, Array]:
    random = np.random.default_rng([size.batch, size.length])
    lengths = random.integers(1, size.length, (size.batch, 1), endpoint=True)
    lengths[0] = size.length
    positions = np.arange(size.length)
    mask = (positions < lengths).astype(np.int64)
    return {
        "input_ids": random.integers(1, VOCABULARY, mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": (2 * positions >= lengths) * mask,
    }


def make_examples(model: Path, sizes: list[Size]) -> dict[Size, Example]:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_outputs()]
    examples = {}
    for size in sizes:
        tokens = make_tokens(size)
        inputs = {port.name: tokens[port.name] for port in session.get_inputs()}
        examples[size] = Example(inputs, dict(zip(names, session.run(names, inputs), strict=True)))
    return examples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("library", type=Path, metavar="OUT.so")
    add("model", type=Path, metavar="MODEL.onnx")
    sizes = [Size(1, 1), Size(1, 8), Size(3, 37), Size(1, 128), Size(8, 64), Size(4, 512)]
    add("--sizes", nargs="+", type=Size.parse, default=sizes, metavar="BATCHxLENGTH")
    add("--build", type=Path, default=BUILD, help="Hone's build folder")
    options = parser.parse_args()

    runtime = str(options.build / "lib/libhone_runtime.so")
    for size, example in make_examples(options.model, options.sizes).items():
        expected = list(example.outputs.values())
        outputs = load_hone(runtime, str(options.library), example.inputs, expected, threads=0)()
        for name, got, want in zip(example.outputs, outputs, expected, strict=True):
            largest = np.abs(got - want).max()
            relative = np.linalg.norm(got - want) / np.linalg.norm(want)
            print(f"{size} {name}: largest error {largest:.1e}, relative norm {relative:.1e}")
        check(outputs, expected)


if __name__ == "__main__":
    main()
