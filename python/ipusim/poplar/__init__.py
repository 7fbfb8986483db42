"""Tile programs in Poplar's style, with codelets in assembly. docs/codelets.md is the manual."""

from ipusim._core import Codelet, ComputeSet
from ipusim.poplar._fields import Field, InOut, Input, Output, Scalar
from ipusim.poplar._graph import Graph
from ipusim.poplar._steps import Copy, Execute, HostInput, HostOutput, Repeat, Sequence, Step
from ipusim.poplar._tensor import Tensor, concat

__all__ = [
    "Codelet",
    "ComputeSet",
    "Copy",
    "Execute",
    "Field",
    "Graph",
    "HostInput",
    "HostOutput",
    "InOut",
    "Input",
    "Output",
    "Repeat",
    "Scalar",
    "Sequence",
    "Step",
    "Tensor",
    "concat",
]
