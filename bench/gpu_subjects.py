"""What gpu.py times: operators and models with seeded weights, for Hone and for PyTorch."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx
import torch
import torchvision
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

# Rows, columns and terms.
PRODUCTS = [
    *[(4096, 4096, 4096), (2048, 1024, 1024), (128, 768, 3072), (4096, 2304, 768)],
    *[(4096, 768, 3072), (6304, 1536, 384), (25088, 512, 128), (128, 2304, 768)],
    *[(197, 384, 1536), (16, 4096, 4096), (512, 14336, 4096)],
]
# Images, their size, channels, filters and stride; all are 3x3.
CONVOLUTIONS = [
    *[(16, 28, 128, 128, 1), (32, 56, 64, 64, 1), (32, 14, 256, 256, 1), (32, 28, 256, 256, 2)],
    *[(2, 64, 320, 320, 1), (1, 56, 64, 64, 1), (1, 14, 256, 256, 1), (1, 7, 512, 512, 1)],
]
# Heads, length, depth and whether it is causal.
ATTENTIONS = [
    *[(12, 128, 64, False), (96, 1024, 64, True), (384, 128, 64, False), (192, 197, 64, False)],
    *[(96, 512, 64, False), (32, 4096, 64, False), (32, 4096, 128, False), (32, 4096, 128, True)],
]


@dataclass(frozen=True)
class Problem:
    inputs: Sequence[Tensor]
    exact: Tensor
    # The faster of these counts.
    rivals: Sequence[Callable[[], Tensor]]


@dataclass(frozen=True)
class Subject:
    kind: str
    name: str
    # Writes the ONNX model to a file, and gives the problem on a device of PyTorch's.
    make: Callable[[Path, str], Problem]
    # The greatest norm of the error, as a share of the result's.
    tolerance: float = 2e-3
    is_model: bool = False


def write_operator(
    file: Path, nodes: Sequence[onnx.NodeProto], inputs: Sequence[Tensor], weight: Tensor | None
) -> None:
    """The nodes make y from the inputs x0, x1, ... and the constant w."""
    kind = helper.np_dtype_to_tensor_dtype(inputs[0][:0].cpu().numpy().dtype)
    ports = [helper.make_tensor_value_info(f"x{i}", kind, x.shape) for i, x in enumerate(inputs)]
    constants = [] if weight is None else [numpy_helper.from_array(weight.cpu().numpy(), "w")]
    result = helper.make_tensor_value_info("y", kind, None)
    graph = helper.make_graph(nodes, "operator", ports, [result], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]), file)


def product(shape: Sequence[int], dtype: torch.dtype, file: Path, device: str) -> Problem:
    rows, columns, terms = shape
    x, w = (torch.randn(count, terms, device=device).to(dtype) for count in (rows, columns))
    write_operator(file, [helper.make_node("Gemm", ["x0", "w"], ["y"], transB=1)], [x], w)
    return Problem([x], x.double() @ w.double().T, [partial(torch.mm, x, w.T)])


def convolution(shape: Sequence[int], file: Path, device: str) -> Problem:
    """Its images have their channels last, as cuDNN likes them."""
    images, size, channels, filters, stride = shape
    x = torch.randn(images, size, size, channels, device=device).half()
    w = torch.randn(filters, 3, 3, channels, device=device).half().permute(0, 3, 1, 2)
    nodes = [
        helper.make_node("Transpose", ["x0"], ["image"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["image", "w"], ["sums"], pads=[1] * 4, strides=[stride] * 2),
        helper.make_node("Transpose", ["sums"], ["y"], perm=[0, 2, 3, 1]),
    ]
    write_operator(file, nodes, [x], w)

    def convolve(image: Tensor, weight: Tensor) -> Tensor:
        sums = functional.conv2d(image.permute(0, 3, 1, 2), weight, None, stride, 1)
        return sums.permute(0, 2, 3, 1)

    return Problem([x], convolve(x.float(), w.float()), [partial(convolve, x, w)])


def attention(shape: Sequence[int], file: Path, device: str) -> Problem:
    heads, length, depth, is_causal = shape
    qkv = [torch.randn(1, heads, length, depth, device=device).half() for _ in range(3)]
    node = helper.make_node("Attention", ["x0", "x1", "x2"], ["y"], is_causal=int(is_causal))
    write_operator(file, [node], qkv, None)
    attend = partial(functional.scaled_dot_product_attention, is_causal=bool(is_causal))

    def through(backend: SDPBackend) -> Tensor:
        with sdpa_kernel(backend):
            return attend(*qkv)

    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION]
    rivals = [partial(through, backend) for backend in backends[: 1 + (device == "cuda")]]
    return Problem(qkv, attend(*(x.float() for x in qkv)), rivals)


class BertLayer(nn.Module):
    HEAD = 64

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, -1, self.HEAD)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        x = self.norms[0](x + self.mix(mixed))
        return self.norms[1](x + self.feed(x))


def model(name: str, batch: int, small: bool, file: Path, device: str) -> Problem:
    if name == "resnet50":
        module = torchvision.models.resnet50()
        if small:
            module = nn.Sequential(*list(module.children())[:4], module.layer1[0])
        size = 16 if small else 224
        x = torch.randn(batch, 3, size, size, device=device).half()
    else:
        words, width, layers, length = (100, 64, 1, 16) if small else (30522, 768, 12, 128)
        stack = [BertLayer(width) for _ in range(layers)]
        module = nn.Sequential(nn.Embedding(words, width), nn.LayerNorm(width), *stack)
        x = torch.randint(words, (batch, length), device=device)
    module = module.eval().to(device).half()
    torch.onnx.export(module, (x,), file, input_names=["x0"], opset_version=20, dynamo=False)
    exact = copy.deepcopy(module).float()(x.float() if x.is_floating_point() else x)
    module.to(memory_format=torch.channels_last)
    return Problem([x], exact, [partial(module, x)])


def subjects(small: bool) -> Iterator[Subject]:
    """If `small`, two of each kind at a few percent of their sizes, for the emulation."""

    def sized(shapes: Sequence[Sequence[int]], most: Sequence[int]) -> Iterator[Sequence[int]]:
        return (tuple(map(min, shape, most)) for shape in shapes[:2]) if small else iter(shapes)

    def named(shape: Sequence[int]) -> str:
        return "x".join(str(int(extent)) for extent in shape)

    for shape in sized(PRODUCTS[: 1 if small else None], (72, 64, 128)):
        yield Subject("fp16 products", named(shape), partial(product, shape, torch.half))
    for shape in sized(CONVOLUTIONS[2:4] if small else CONVOLUTIONS, (2, 6, 64, 32, 2)):
        yield Subject("fp16 convolutions", named(shape), partial(convolution, shape))
    for shape in sized(ATTENTIONS, (2, 72, 64, True)):
        yield Subject("attention", named(shape), partial(attention, shape))
    for shape in sized(PRODUCTS[: 1 if small else 3], (72, 64, 128)):
        yield Subject("fp32 products", named(shape), partial(product, shape, torch.float), 2e-6)
    for name in ("resnet50", "bert_base"):
        for batch in (2,) if small else (1, 32):
            make = partial(model, name, batch, small)
            yield Subject("models", f"{name} at batch {batch}", make, 1e-2, is_model=True)
