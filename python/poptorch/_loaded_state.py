"""Keeps an optimizer's float32 state through `load_state_dict`.

PyTorch rounds loaded state to its parameter's type, and squared gradients underflow float16. A load
may come before any wrapper knows the optimizer, so every load notes what it rounded. Only a wrapper
puts that back, and so optimizers that stay on the CPU behave as ever.
"""

from functools import wraps
from typing import Any

import torch
from torch.optim import Optimizer
from torch.utils.weak import WeakTensorKeyDictionary

_unrounded: Any = WeakTensorKeyDictionary()
_load_state_dict = Optimizer.load_state_dict


def restore_precision(optimizer: Optimizer) -> None:
    for state in optimizer.state.values():
        for key, value in state.items() if isinstance(state, dict) else ():
            saved = _unrounded.pop(value, None) if isinstance(value, torch.Tensor) else None
            # Unless a step on the CPU has changed it since.
            if saved is not None and torch.equal(saved.to(value), value):
                state[key] = saved


def _note_rounding(optimizer: Optimizer, loaded: dict[str, Any]) -> None:
    for group, saved_group in zip(optimizer.param_groups, loaded["param_groups"], strict=True):
        for weight, index in zip(group["params"], saved_group["params"], strict=True):
            saved, state = loaded["state"].get(index), optimizer.state.get(weight)
            if weight.dtype != torch.half or not (isinstance(saved, dict) and state):
                continue
            for key, value in saved.items():
                now = state.get(key)
                are_tensors = isinstance(value, torch.Tensor) and isinstance(now, torch.Tensor)
                if are_tensors and now.dtype != value.dtype:
                    _unrounded[now] = value.detach().to("cpu", torch.float32, copy=True)


@wraps(_load_state_dict)
def _load_and_note(self: Optimizer, state_dict: dict[str, Any]) -> None:
    loaded: dict[str, Any] = {}
    # The last hook before and the first after, so as to see only PyTorch's own changes.
    with (
        self.register_load_state_dict_pre_hook(lambda _, given: loaded.update(given)),
        self.register_load_state_dict_post_hook(lambda _: _note_rounding(self, loaded), True),
    ):
        _load_state_dict(self, state_dict)


Optimizer.load_state_dict = _load_and_note  # type: ignore[method-assign]
