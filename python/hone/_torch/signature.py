"""How a graph's arguments and results become a model's inputs and outputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.export import Dim, ExportedProgram
from torch.fx import GraphModule
from torch.utils import _pytree as pytree

from .._errors import Error
from .export import quietly
from .graphs import is_wrapped_float, results_of, traced_value


def memory_order(traced: Tensor) -> list[int]:
    """Its dimensions from the outermost. In that order it is usually dense, and needs no copy."""

    def hint(size: Any) -> int:
        return size if isinstance(size, int) else size.node.hint or 2

    order = list(range(traced.dim()))
    moving = [dim for dim in order if hint(traced.size(dim)) > 1 and hint(traced.stride(dim)) > 0]
    for place, dim in zip(
        moving, sorted(moving, key=lambda dim: -hint(traced.stride(dim))), strict=True
    ):
        order[place] = dim
    return order


def inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def permuted(tensor: Tensor, order: list[int]) -> Tensor:
    return tensor if order == sorted(order) else tensor.permute(order)


def symbol_of(size: object) -> object:
    """None for a fixed size."""
    return (
        size.node.expr if isinstance(size, torch.SymInt) and not size.node.expr.is_number else None
    )


class Signature:
    def __init__(self, graph: GraphModule, fixes_floats: bool) -> None:
        self.graph = graph
        nodes = graph.graph.find_nodes(op="placeholder")
        self.traced = [traced_value(node) for node in nodes]
        self.floats = {i for i, node in enumerate(nodes) if fixes_floats and is_wrapped_float(node)}
        self.orders = {
            i: memory_order(x)
            for i, x in enumerate(self.traced)
            if isinstance(x, Tensor) and i not in self.floats
        }
        extents = {
            symbol_of(size): (i, dim)
            for i in self.orders
            for dim, size in enumerate(self.traced[i].shape)
        }
        extents.pop(None, None)
        # A number is the extent of a tensor, or else is compiled in.
        self.extents = {
            i: extents[s] for i, x in enumerate(self.traced) if (s := symbol_of(x)) in extents
        }
        self.fixed = [i for i in range(len(self.traced)) if i not in self.orders | self.extents]
        results, self._structure = pytree.tree_flatten(
            torch.fx.node.map_aggregate(results_of(graph), traced_value)
        )
        self._is_list = isinstance(results_of(graph), tuple | list)
        self._results = [inverse(memory_order(x)) if isinstance(x, Tensor) else x for x in results]

    def numbers(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        """The fixed arguments. NumPy's floats have the `item` that the graph calls."""
        return tuple(
            np.float64(arguments[i].item()) if i in self.floats else arguments[i]
            for i in self.fixed
        )

    def inputs(self, arguments: Sequence[Any], constants: Mapping[int, Tensor]) -> list[Tensor]:
        return [
            permuted(arguments[i], order) for i, order in self.orders.items() if i not in constants
        ]

    def results(self, outputs: Sequence[Tensor]) -> Any:
        rest = iter(outputs)
        leaves = [
            permuted(next(rest), own)
            if isinstance(own, list)
            else next(rest).item()
            if isinstance(own, torch.SymInt)
            else own
            for own in self._results
        ]
        whole = pytree.tree_unflatten(leaves, self._structure)
        return tuple(whole) if self._is_list else whole

    def export(self, arguments: Sequence[Any], constants: Mapping[int, Tensor]) -> ExportedProgram:
        if any(isinstance(x, torch.SymFloat | torch.SymBool) for x in self._results):
            raise Error("it returns a number that is neither fixed nor an integer")
        inputs = [
            x.detach().clone(memory_format=torch.contiguous_format)
            for x in self.inputs(arguments, constants)
        ]
        dynamic = tuple(
            {
                place: Dim.AUTO
                for place, dim in enumerate(order)
                if symbol_of(self.traced[i].shape[dim]) is not None
            }
            for i, order in self.orders.items()
            if i not in constants
        )
        module = AsModel(self, arguments, constants)
        with quietly():
            return torch.export.export(
                module, tuple(inputs), dynamic_shapes=(dynamic,) if inputs else None, strict=False
            )


class AsModel(torch.nn.Module):
    """The graph, from the model's inputs to its outputs."""

    def __init__(
        self, signature: Signature, arguments: Sequence[Any], constants: Mapping[int, Tensor]
    ) -> None:
        super().__init__()
        self.signature, self.graph = signature, signature.graph
        self.fixed = dict(zip(signature.fixed, signature.numbers(arguments), strict=True))
        self.weights = torch.nn.ParameterDict(
            {
                f"w{i}": torch.nn.Parameter(x.clone(), requires_grad=False)
                for i, x in constants.items()
            }
        )

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        rest = iter(inputs)
        arguments = dict(self.fixed)
        for i, order in self.signature.orders.items():
            arguments[i] = (
                self.weights[f"w{i}"]
                if f"w{i}" in self.weights
                else permuted(next(rest), inverse(order))
            )
        for i, (tensor, dim) in self.signature.extents.items():
            arguments[i] = arguments[tensor].shape[dim]
        results = pytree.tree_leaves(self.graph(*(arguments[i] for i in sorted(arguments))))
        return tuple(
            permuted(x, inverse(own))
            if isinstance(own, list)
            else torch.scalar_tensor(x, dtype=torch.int64)
            for x, own in zip(results, self.signature._results, strict=True)
            if isinstance(own, list | torch.SymInt)
        )
