"""Tools for ONNX graphs, for the front ends that build them."""

from collections.abc import Iterable, Iterator

from onnx import AttributeProto, GraphProto, NodeProto


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def nested_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """The nodes, and those of their subgraphs."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from nested_nodes(graph.node)


def operands(node: NodeProto) -> list[str]:
    """The node's inputs, and the outer tensors that its subgraphs use."""
    names = list(node.input)
    for graph in subgraphs(node):
        own = {value.name for value in graph.input} | {value.name for value in graph.initializer}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in operands(inner)]
        names += [name for name in used + [out.name for out in graph.output] if name not in own]
    return [name for name in dict.fromkeys(names) if name]


def ancestors(nodes: Iterable[NodeProto], wanted: Iterable[str]) -> set[str]:
    """These tensors, and all that they are computed from."""
    producers = {name: node for node in nodes for name in node.output}
    found: set[str] = set()
    pending = list(wanted)
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending += operands(producers[name]) if name in producers else []
    return found


def add_defaults(node: NodeProto, attributes: Iterable[AttributeProto]) -> None:
    """Adds those that the node does not have already."""
    own = {attribute.name for attribute in node.attribute}
    node.attribute.extend(attribute for attribute in attributes if attribute.name not in own)
