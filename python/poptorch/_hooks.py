"""Gradient hooks are Python, which the backward pass on the device cannot call."""

from collections.abc import Iterable

import torch
from torch.nn.modules import module as modules

from poptorch._capture.emitter import user_line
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
        if weight.requires_grad and (weight._backward_hooks or weight._post_accumulate_grad_hooks):
            raise hook_error(f"A hook on the parameter '{name}'")
