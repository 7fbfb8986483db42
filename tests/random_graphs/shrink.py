"""Cuts a failing case down to a few nodes and plain settings."""

from copy import copy
from dataclasses import replace

from random_graphs.bounds import Unfit
from random_graphs.case import unread_results
from random_graphs.graph import Scope, Value


def without(case, dropped):
    """The results of the node become inputs, and what only it read becomes an output."""
    if any(x in case.properties or x in case.hidden for x in dropped.reads + dropped.results):
        return None
    inputs = {
        x: Value(x.name, x.dtype, x.ball, "input", x.ball.centre.numpy().astype(x.dtype))
        for x in dropped.results
    }
    nodes = [copy(each) for each in case.graph.nodes if each is not dropped]
    for each in nodes:
        each.operands = [inputs.get(x, x) for x in each.operands]
        each.captures = [inputs.get(x, x) for x in each.captures]
    outputs = [x for x in case.graph.outputs if x not in inputs]
    outputs += [x for x in unread_results(nodes) if x in dropped.reads and x not in outputs]
    return Scope([], nodes, outputs)


def only_for(graph, outputs):
    needed, nodes = set(outputs), []
    for each in reversed(graph.nodes):
        if needed.intersection(each.results):
            needed.update(each.reads)
            nodes.insert(0, each)
    return Scope([], nodes, outputs)


def simplifications(case):
    graph = case.graph
    for x in graph.outputs:
        yield {"graph": only_for(graph, [y for y in graph.outputs if y is not x])}
    for key, plain in case.settings.plainer().items():
        yield {"settings": replace(case.settings, **{key: plain})}
    for each in reversed(graph.nodes):
        yield {"graph": without(case, each)}


def shrink(case, fails):
    """`fails` takes a case, and says whether it still goes wrong in the same way."""
    position = 0
    while position < len(changes := list(simplifications(case))):
        graph = changes[position].get("graph", case.graph)
        try:
            smaller = replace(case, **changes[position]) if graph and graph.outputs else None
        except Unfit:
            smaller = None
        if smaller and fails(smaller):
            case = smaller
        else:
            position += 1
    return case
