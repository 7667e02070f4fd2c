"""Noticing that a weight has changed, at no cost while it has not.

A tensor's version counter misses a write through `.data`. So each weight is shared, copy on write,
with a snapshot: PyTorch then moves it before it lets anything write to it.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def is_weight(value: object) -> bool:
    """Whether it is a parameter, or what Dynamo has marked as a module's buffer."""
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


def snapshot_of(weight: Tensor) -> Tensor | None:
    """None if something outside PyTorch, such as NumPy or another process, could write to it."""
    storage = weight.untyped_storage()
    # Any other holder, than the weight and `storage` itself, may have passed its address on.
    is_held = weight._use_count() > 1 or torch._C._storage_Use_Count(storage._cdata) > 2
    if weight.numel() == 0 or is_held or not storage.resizable():
        return None
    try:
        return torch._lazy_clone(weight.detach())
    except RuntimeError:
        return None


def place_of(tensor: Tensor) -> tuple[int, int]:
    """Unlike `data_ptr`, this does not count as a write."""
    return torch._C._data_address(tensor), tensor.storage_offset()


class Snapshots:
    """The values that some of a graph's arguments had when they were compiled in."""

    def __init__(self, arguments: Sequence[Any], positions: Sequence[int]) -> None:
        taken = {position: snapshot_of(arguments[position]) for position in positions}
        self.values = {position: value for position, value in taken.items() if value is not None}
        self._places = {position: place_of(value) for position, value in self.values.items()}

    def changed_in(self, arguments: Sequence[Any]) -> list[int]:
        moved = [i for i, place in self._places.items() if place_of(arguments[i]) != place]
        return [i for i in moved if not self._renew(i, arguments[i])]

    def _renew(self, position: int, weight: Tensor) -> bool:
        """PyTorch also moves a tensor for some readers."""
        snapshot = snapshot_of(weight) if torch.equal(weight, self.values[position]) else None
        if snapshot is not None:
            self.values[position], self._places[position] = snapshot, place_of(snapshot)
        return snapshot is not None
