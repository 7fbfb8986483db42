"""Gradient hooks are Python, which the backward pass on the device cannot call."""

from collections.abc import Iterable

import torch
from torch.autograd.graph import Node, get_gradient_edge
from torch.nn.modules import module as modules

from poptorch._location import user_line
from poptorch.errors import Error


def hook_error(what: str) -> Error:
    return Error(
        f"{what} at {user_line()}: gradient hooks are not supported, as the backward pass runs on "
        "the IPU. Read gradients with Options.anchorTensor, or clip them with max_grad_norm"
    )


def refuse_module_hooks(model: torch.nn.Module) -> None:
    if modules._global_backward_hooks or modules._global_backward_pre_hooks:
        raise hook_error("A backward hook for all modules")
    for name, module in model.named_modules():
        if module._backward_hooks or module._backward_pre_hooks:
            raise hook_error(f"A backward hook on the module '{name or type(module).__name__}'")


def refuse_weight_hooks(weights: Iterable[tuple[str, torch.Tensor]]) -> None:
    for name, weight in weights:
        if weight.requires_grad and (
            weight._backward_hooks
            or weight._post_accumulate_grad_hooks
            or _has_hooks(_accumulator(weight))
        ):
            raise hook_error(f"A hook on the parameter '{name}'")


def refuse_grad_fn_hooks(last: Iterable[Node | None]) -> None:
    """On these nodes of PyTorch's backward graph, and on all that they pass gradients to."""
    pending, seen = list(last), set()
    while pending:
        node = pending.pop()
        # A parameter's own node ends a path, and is refused by the parameter's name.
        if node is not None and node not in seen and node.next_functions:
            seen.add(node)
            if _has_hooks(node):
                raise hook_error(f"A hook on the grad_fn {node.name()} in the model called")
            pending += [following for following, _ in node.next_functions]


def _accumulator(weight: torch.Tensor) -> Node | None:
    with torch.inference_mode(False):
        return None if weight.is_inference() else get_gradient_edge(weight).node


def _has_hooks(node: Node | None) -> bool:
    """A node does not list its hooks, but the handle of one more leads to their table."""
    for register in (node.register_hook, node.register_prehook) if node else ():
        with register(print) as handle:
            if len(handle.hooks_dict_ref() or ()) > 1:
                return True
    return False
