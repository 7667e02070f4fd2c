"""Products of 4-bit and 8-bit blocks with AArch64's instructions, under qemu."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from against_onnxruntime import joined
from test_narrow_weights import activations, assert_is_product, block_product, rounded_to_bytes

TUNE = Path(__file__).parent / "tune"


@pytest.mark.parametrize("target", ["cortex-a72", "neoverse-n1", "neoverse-v1"])
@pytest.mark.parametrize(
    ("bits", "block", "columns"), [(4, 16, 20), (4, 32, 48), (4, 32, 43), (4, 128, 48), (8, 32, 48)]
)
def test_matmul_nbits(tmp_path, target, bits, block, columns):
    def tune(*arguments):
        subprocess.run([TUNE, *arguments], cwd=tmp_path, check=True)

    case, weights = block_product(bits, block, 256, "packed", 4, columns)
    model, (name,), _ = joined([case])
    onnx.save(model, tmp_path / "model.onnx")
    tune("compile", "model.onnx", "--target", target, "-o", "model.so")
    for rows in 1, 2, 13, 71:
        a = activations(rows, 256, block)
        np.save(tmp_path / "a.npy", a)
        tune("run", "./model.so", "--input", f"{name}=a.npy", "--output-dir", ".")
        assert_is_product(np.load(tmp_path / "output_0.npy"), rounded_to_bytes(a, block), weights)
