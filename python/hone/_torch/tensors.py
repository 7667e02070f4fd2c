"""Running a model on PyTorch's tensors, where they lie."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray

from .._errors import UsageError
from .._model import Model
from .._runtime import DeviceTensor


def run_on_tensors(model: Model, inputs: Sequence[Any]) -> list[torch.Tensor]:
    if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in inputs):
        raise UsageError("a compiled model has no gradients; call it under torch.no_grad()")
    feed, device = {}, None
    for port, given in zip(model.inputs, inputs, strict=True):
        feed[port.name] = given.detach() if isinstance(given, torch.Tensor) else given
        if getattr(given, "is_cuda", False):
            feed[port.name], device = feed[port.name].contiguous(), given.device
    if device is None:
        return list(map(from_host, model.run(feed).values()))
    stream = torch.cuda.current_stream(device).cuda_stream
    return list(map(from_device, model.run_on_device(feed, stream=stream).values()))


# Any tensor may be written, which a cache must not be.


def from_host(array: NDArray[Any]) -> torch.Tensor:
    own = array if array.flags.writeable else array.copy()
    if own.dtype.name == "bfloat16":
        return torch.from_numpy(own.view("int16")).view(torch.bfloat16)
    return torch.from_numpy(own)


def from_device(output: DeviceTensor) -> torch.Tensor:
    tensor = torch.from_dlpack(output)
    return tensor.clone() if output.is_cache else tensor
