"""Functions that tell the compiler something about a tensor. On the CPU they only pass it on."""

from dataclasses import replace
from typing import Any

import torch

from ipusim._names import AVAILABLE_MEMORY, CONVOLUTIONS, MATMULS
from poptorch._capture.recorder import current
from poptorch._graph.emitter import set_attribute
from poptorch._location import user_line
from poptorch.enums import OverlapMode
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
        recorder.add_loss(loss)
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
                    set_attribute(part, AVAILABLE_MEMORY, float(available_memory_proportion))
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
