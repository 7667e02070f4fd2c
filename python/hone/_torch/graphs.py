"""Looking at FX graphs, and cutting them into pieces."""

import operator
from collections import Counter
from collections.abc import Callable, Set
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.passes.split_module import split_module

# Makes what runs in place of one piece.
Compile = Callable[[GraphModule], Callable[..., Any]]


def traced_value(node: object) -> Any:
    """The fake tensor or the symbolic number that tracing gave it."""
    return node.meta.get("example_value", node.meta.get("val")) if isinstance(node, Node) else node


def is_wrapped_float(argument: Node) -> bool:
    """Dynamo passes a float that may vary as a tensor, which the graph unwraps."""
    return bool(argument.users) and all(
        user.target == "item" and isinstance(traced_value(user), float | torch.SymFloat)
        for user in argument.users
    )


def results_of(graph: GraphModule) -> Any:
    return graph.graph.output_node().args[0]


def storage_of(node: object) -> int | None:
    value = traced_value(node)
    return value.untyped_storage()._cdata if isinstance(value, torch.Tensor) else None


def aliased_results(graph: GraphModule) -> list[Node]:
    """Those that share memory with an argument or with another result."""
    results = (
        results_of(graph) if isinstance(results_of(graph), tuple | list) else [results_of(graph)]
    )
    owners = Counter(map(storage_of, {*results, *graph.graph.find_nodes(op="placeholder")}))
    return [
        node
        for node in results
        if storage_of(node) is not None
        and (owners[storage_of(node)] > 1 or node.op == "placeholder")
    ]


def viewed_by(node: Node) -> Node | None:
    """The node of which this one is a view, or a tuple of views."""
    source = node.args[0] if node.args else None
    if not isinstance(source, Node) or traced_value(source) is traced_value(node):
        return None
    value = traced_value(node)
    if isinstance(traced_value(source), tuple | list):
        return source if viewed_by(source) else None
    own = storage_of(value[0] if isinstance(value, tuple | list) and value else value)
    return source if own is not None and own == storage_of(source) else None


def with_views_last(graph: GraphModule, compile_piece: Compile) -> GraphModule:
    """Leaves the views that make results share memory to PyTorch, since a model's never do."""
    whole = GraphModule(graph, torch.fx.Graph())
    output = whole.graph.output(whole.graph.graph_copy(graph.graph, {}))
    late: dict[Node, Node] = {}

    def remade(node: Node) -> Node:
        if node not in late and (source := viewed_by(node)):
            own = remade(source)
            with whole.graph.inserting_before(output):
                late[node] = whole.graph.node_copy(node, lambda x: own if x is source else x)
        return late.get(node, node)

    aliased = aliased_results(whole)
    output.args = torch.fx.map_arg(output.args, lambda x: remade(x) if x in aliased else x)
    whole.recompile()
    views = set(late.values())
    return split(whole, views.__contains__, compile_piece)


def without_operators(
    graph: GraphModule, operators: Set[str], compile_piece: Compile
) -> GraphModule:
    def is_left(node: Node) -> bool:
        source = node.args[0] if node.target is operator.getitem else node
        return isinstance(source, Node) and str(source.target) in operators

    return split(graph, is_left, compile_piece)


def split(
    graph: GraphModule, is_left: Callable[[Node], bool], compile_piece: Compile
) -> GraphModule:
    """Compiles each stretch between the nodes that are left to PyTorch."""
    pieces, number = {}, 0
    for node in graph.graph.nodes:
        if node.op.startswith("call") and is_left(node) != number % 2:
            number += 1
        pieces[node] = number
    whole = split_module(graph, graph, pieces.__getitem__, keep_original_order=True)
    for call in whole.graph.find_nodes(op="call_module"):
        if int(call.target.removeprefix("submod_")) % 2 == 0:
            call.op, call.target = (
                "call_function",
                as_function(compile_piece(getattr(whole, call.target))),
            )
    whole.recompile()
    return whole


def as_function(callee: Callable[..., Any]) -> Callable[..., Any]:
    """FX calls only what has a name."""

    def piece(*arguments: object) -> Any:
        return callee(*arguments)

    return piece


def arguments_of(node: Node) -> dict[str, Any]:
    """Those of an ATen operator, by name."""
    schema = node.target._schema.arguments
    given = {a.name: a.default_value for a in schema} | node.kwargs
    return {**given, **dict(zip((a.name for a in schema), node.args, strict=False))}


def random_operators(graph: GraphModule) -> set[str]:
    """Hone's numbers would not follow PyTorch's seed."""

    def draws(node: Node) -> bool:
        if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
            return False
        given = arguments_of(node)
        return given.get("train") is not False and given.get("dropout_p") != 0

    return {str(node.target) for node in graph.graph.nodes if draws(node)}


def mistranslated_operators(graph: GraphModule) -> set[str]:
    """Those that the exporter is known to get wrong."""

    def is_wrong(node: Node) -> bool:
        if not hasattr(node.target, "_schema"):
            return False
        name, given = str(node.target), arguments_of(node)
        return (
            name == "aten.prod.default"
            or given.get("divisor_override") is not None
            or given.get("reduce") == "mean"
            or (name.startswith("aten.mean.") and given.get("dtype") is not None)
        )

    return {str(node.target) for node in graph.graph.nodes if is_wrong(node)}


def needs_autograd(graph: GraphModule) -> bool:
    """Whether a result has gradients, or the graph leaves their mode changed."""
    modes = [node.args[0] for node in grad_switches(graph)]
    results = map(traced_value, graph.graph.output_node().all_input_nodes)
    return modes[-1:] == [not torch.is_grad_enabled()] or any(
        getattr(result, "requires_grad", False) for result in results
    )


def grad_switches(graph: GraphModule) -> list[Node]:
    return [node for node in graph.graph.nodes if node.target is torch._C._set_grad_enabled]
