"""A matrix product in parts, which need less memory at a time."""

import torch

from ipusim._names import MATMULS
from poptorch._capture.recorder import current
from poptorch._location import user_line
from poptorch.enums import MatMulSerializationMode
from poptorch.errors import Error


def serializedMatMul(
    lhs: torch.Tensor,
    rhs: torch.Tensor,
    mode: MatMulSerializationMode,
    factor: int = 0,
    keep_precision: bool = False,
) -> torch.Tensor:
    """`lhs @ rhs` as `factor` smaller products. `keep_precision` adds them up in float32."""
    recorder = current()
    if mode == MatMulSerializationMode.Disabled or factor <= 1 or not recorder:
        return lhs @ rhs
    g, first = recorder.g, len(recorder.g.nodes)
    result = _in_parts(lhs, rhs, mode, factor, keep_precision)
    products = [node for node in g.nodes[first:] if node.op_type in MATMULS]
    g.siblings.update({node.name: products for node in products})
    return result


def _in_parts(
    lhs: torch.Tensor,
    rhs: torch.Tensor,
    mode: MatMulSerializationMode,
    factor: int,
    keep_precision: bool,
) -> torch.Tensor:
    modes = MatMulSerializationMode
    if min(lhs.dim(), rhs.dim()) < 2:
        raise Error(f"serializedMatMul at {user_line()} needs matrices")
    sizes = {modes.InputChannels: lhs.shape[-2], modes.OutputChannels: rhs.shape[-1]}
    size = sizes.get(mode, lhs.shape[-1])
    if size % factor:
        raise Error(
            f"serializedMatMul at {user_line()}: the factor {factor} does not divide the size "
            f"{size} of {mode.name}"
        )
    if mode == modes.InputChannels:
        return torch.cat([rows @ rhs for rows in lhs.chunk(factor, -2)], -2)
    if mode == modes.OutputChannels:
        return torch.cat([lhs @ columns for columns in rhs.chunk(factor, -1)], -1)
    parts = [a @ b for a, b in zip(lhs.chunk(factor, -1), rhs.chunk(factor, -2), strict=True)]
    if keep_precision:
        parts = [part.float() for part in parts]
    return sum(parts[1:], parts[0]).to(lhs.dtype)
