"""Functions that tell the compiler something about a tensor. On the CPU they only pass it on."""

from dataclasses import replace
from typing import Any, Self

import torch

from poptorch._capture.emitter import set_attribute, user_line
from poptorch._capture.model import CONVOLUTIONS, MATMULS
from poptorch._capture.recorder import current
from poptorch.enums import MatMulSerializationMode, OverlapMode
from poptorch.errors import Error
from poptorch.logs import log_ignored


def isRunningOnIpu() -> bool:
    """True while a model's `forward` is being captured."""
    return current() is not None


def identity_loss(x: torch.Tensor, reduction: str) -> torch.Tensor:
    """Marks the sum or the mean of x, or x itself, as the loss."""
    if reduction not in ("sum", "mean", "none"):
        raise Error(f"The reduction must be 'sum', 'mean' or 'none', not {reduction!r}")
    loss = x if reduction == "none" else x.sum() if reduction == "sum" else x.mean()
    if recorder := current():
        loss = _marked(loss, "gc.IdentityLoss", reduction="None")
        recorder.losses.append(recorder.read(loss))
    return loss


def recomputationCheckpoint(*tensors: Any) -> Any:
    """In training, these are kept for the backward pass, and what lies between is recomputed."""

    def mark(item: Any) -> Any:
        if isinstance(item, list | tuple):
            return type(item)(mark(each) for each in item)
        if not isinstance(item, torch.Tensor):
            raise ValueError("All inputs must be tensors")
        return _marked(item, "Identity", __recomputation_checkpoint=1)

    marked = mark(tensors)
    return marked[0] if len(marked) == 1 else marked


def nop(tensor: torch.Tensor) -> torch.Tensor:
    return _marked(tensor, "gc.Nop")


def _marked(tensor: torch.Tensor, op_type: str, **attributes: Any) -> torch.Tensor:
    """A copy that has passed through the node."""
    recorder = current()
    if not recorder:
        return tensor
    copy = tensor.clone()
    value = recorder.read(copy)
    marked = replace(value, name=recorder.g.op(op_type, value, **attributes))
    recorder.alias(copy).write(recorder.g, marked, None)
    return copy


def ipu_print_tensor(tensor: torch.Tensor, title: str = "") -> torch.Tensor:
    """The tensor is sent to the host, which prints it to stderr after each call."""
    if recorder := current():
        if recorder.g.depth:
            raise Error(f"ipu_print_tensor at {user_line()} cannot be inside a for_loop or a cond")
        recorder.printed.append((title, recorder.read(tensor)))
    return tensor


def set_available_memory(tensor: torch.Tensor, available_memory_proportion: float) -> torch.Tensor:
    """For the convolution or matrix product that the tensor comes from."""
    if recorder := current():
        pending = [recorder.read(tensor).name]
        for name in pending:
            node = recorder.g.producers.get(name)
            if node and node.op_type in (*MATMULS, *CONVOLUTIONS):
                for part in recorder.g.siblings.get(node.name, [node]):
                    set_attribute(part, "__available_memory", float(available_memory_proportion))
                return tensor
            pending += [each for each in node.input if each not in pending] if node else []
        log_ignored("set_available_memory after no convolution or matrix product")
    return tensor


def set_overlap_for_input(input_tensors: Any, mode: OverlapMode) -> Any:
    if current() and mode != OverlapMode.NoOverlap:
        log_ignored("Overlapped I/O")
    return input_tensors


def set_overlap_for_output(output_tensors: Any, mode: OverlapMode) -> Any:
    return set_overlap_for_input(output_tensors, mode)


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


def _push_name_scope(name: str) -> None:
    if recorder := current():
        recorder.g.name_scopes.append(name)


def _pop_name_scope() -> None:
    if recorder := current():
        if not recorder.g.name_scopes:
            raise Error(f"pop_name_scope at {user_line()} has no scope to end")
        recorder.g.name_scopes.pop()


class NameScope:
    """The names of the ops inside start with this one."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> Self:
        _push_name_scope(self._name)
        return self

    def __exit__(self, *exception: object) -> None:
        _pop_name_scope()


# Existing programs call these through torch.ops.poptorch.
_library = torch.library.Library("poptorch", "DEF")
_library.define("push_name_scope(str name) -> ()")
_library.define("pop_name_scope() -> ()")
_library.impl("push_name_scope", _push_name_scope, "CompositeExplicitAutograd")
_library.impl("pop_name_scope", _pop_name_scope, "CompositeExplicitAutograd")
