"""Checks of a builder method's arguments, in PopART's words."""

from collections.abc import Sequence, Sized

from popart.errors import popart_exception
from popart.graph import Graph


def check_inputs(graph: Graph, op: str, args: Sequence[str], least: int, most: int) -> None:
    if not isinstance(args, list | tuple):
        raise popart_exception(f"{op} takes a list of tensor ids, not {args!r}")
    if not least <= len(args) <= most:
        raise popart_exception(
            f"{op} has invalid number of inputs {len(args)}. Must be between {least}..{most}"
        )
    for position, id in enumerate(args):
        if position < least or not (isinstance(id, str) and id == ""):
            graph.tensor(id)


def check_output_count(op: str, count: int, least: int, most: int) -> None:
    if not isinstance(count, int) or not least <= count <= most:
        raise popart_exception(
            f"{op} has invalid number of outputs {count}. Must be between {least}..{most}"
        )


def check_axes(graph: Graph, id: str, axes: Sequence[int]) -> None:
    rank = graph.tensor(id).rank
    for axis in axes:
        if rank is not None and not -rank <= axis < rank:
            raise popart_exception(f"Axis {axis} is out of acceptable range [{-rank}, {rank - 1}]")


def check_window(graph: Graph, id: str, pads: Sized = (), **steps: Sized) -> None:
    """`steps` are the lists with one entry for each spatial dimension. Any may be empty."""
    rank = graph.tensor(id).rank
    if rank is None or rank < 3:
        return
    dimensions = rank - 2
    for name, values in steps.items():
        if len(values) not in (0, dimensions):
            raise popart_exception(
                f"Length of {name} vector {len(values)} != number of spatial "
                f"dimensions {dimensions}"
            )
    if len(pads) not in (0, 2 * dimensions):
        raise popart_exception(
            f"Padding vector (length {len(pads)}) does not have 2 values for each spatial "
            f"dimension {dimensions}"
        )
