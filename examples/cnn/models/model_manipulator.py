"""Finds layers of a model by name or type, and changes them."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from torch import fx, nn

Match = Callable[[fx.Node], bool]
Transform = Callable[[fx.Node], None]


class ModelManipulator:
    """Traces a model into a graph whose nodes are its leaf modules and its function calls."""

    def __init__(self, model: nn.Module) -> None:
        self.traced_model = fx.symbolic_trace(model)

    def transform(
        self, match_fn: Match, transform_fn: Transform, transform_name: str = ""
    ) -> fx.GraphModule:
        """Changes every node that matches. What the change adds is not visited."""
        for node in [node for node in self.traced_model.graph.nodes if match_fn(node)]:
            try:
                transform_fn(node)
            except Exception as error:
                error.add_note(f"in the transform '{transform_name}' of '{get_node_name(node)}'")
                raise
        self.traced_model.recompile()
        return self.traced_model

    def transform_pipeline(self, steps: Iterable[tuple[Match, Transform, str]]) -> fx.GraphModule:
        for step in steps:
            self.transform(*step)
        return self.traced_model

    @classmethod
    def first_match(cls, match_fn: Match) -> Match:
        """Matches only the first node of its graph that `match_fn` does."""
        return lambda node: node is next(filter(match_fn, node.graph.nodes), None)


def get_node_name(node: fx.Node) -> str:
    """A module's path, such as "layer2/0/conv1", or else fx's name for the node."""
    return str(node.target).replace(".", "/") if node.op == "call_module" else str(node)


def get_module_from_node(node: fx.Node) -> nn.Module | None:
    return _owner(node).get_submodule(str(node.target)) if node.op == "call_module" else None


def name_match(patterns: str | Sequence[str]) -> Match:
    """Matches nodes whose whole name fits one of the regular expressions."""
    compiled = [re.compile(p) for p in ([patterns] if isinstance(patterns, str) else patterns)]
    return lambda node: any(pattern.fullmatch(get_node_name(node)) for pattern in compiled)


def type_match(types: type | Sequence[type]) -> Match:
    wanted = types if isinstance(types, type) else tuple(types)
    return lambda node: isinstance(get_module_from_node(node), wanted)


def next_node(match_fn: Match) -> Match:
    """Matches a node if the one after it matches."""
    return lambda node: node.op != "output" and match_fn(node.next)


def insert_after(make_function: Callable[[fx.Node], Callable[..., Any]]) -> Transform:
    """Passes a node's result through a function."""

    def insert(node: fx.Node) -> None:
        with node.graph.inserting_after(node):
            call = node.graph.call_function(make_function(node), (node,))
        node.replace_all_uses_with(call, lambda user: user is not call)

    return insert


def replace_op(make_function: Callable[[fx.Node], Callable[..., Any]]) -> Transform:
    """Calls a function in a node's place, with the same arguments."""

    def replace(node: fx.Node) -> None:
        with node.graph.inserting_after(node):
            call = node.graph.call_function(make_function(node), node.args, node.kwargs)
        node.replace_all_uses_with(call)
        node.graph.erase_node(node)

    return replace


def replace_module(make_module: Callable[[fx.Node], nn.Module]) -> Transform:
    """Swaps a node's module, for all the nodes that call it."""

    def replace(node: fx.Node) -> None:
        old = get_module_from_node(node)
        if old is None:
            raise ValueError(f"the node '{node}' calls no module")
        _owner(node).add_submodule(str(node.target), make_module(node).train(old.training))

    return replace


def _owner(node: fx.Node) -> fx.GraphModule:
    owner = node.graph.owning_module
    if not isinstance(owner, fx.GraphModule):
        raise ValueError(f"the node '{node}' is not part of a traced model")
    return owner
