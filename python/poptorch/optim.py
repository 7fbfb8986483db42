"""PyTorch's optimizers, with the IPU's further settings.

On the CPU they step as their bases do: the scalings cancel, and `max_grad_norm` is applied.
"""

from typing import Any

import torch

from poptorch.errors import Error
from poptorch.logs import log_ignored


class Optimizer(torch.optim.Optimizer):
    """What the classes here have in common."""

    loss_scaling = 1.0
    max_grad_norm: float | None = None

    def _add_settings(
        self, loss_scaling: float | None, max_grad_norm: float | None, **types: torch.dtype | None
    ) -> None:
        for name, dtype in types.items():
            if dtype not in (None, torch.float32):
                raise Error(
                    f"{name}={dtype} is not supported: an optimizer's state is torch.float32"
                )
        self.loss_scaling = 1.0 if loss_scaling is None else loss_scaling
        self.max_grad_norm = max_grad_norm
        self.register_step_pre_hook(_clip)

    def _add_group_setting(self, name: str, value: object) -> None:
        self.defaults[name] = value
        for group in self.param_groups:
            group.setdefault(name, value)

    def __getstate__(self) -> dict[str, Any]:
        settings = {"loss_scaling": self.loss_scaling, "max_grad_norm": self.max_grad_norm}
        return super().__getstate__() | settings


def _clip(optimizer: torch.optim.Optimizer, args: object, kwargs: object) -> None:
    if limit := getattr(optimizer, "max_grad_norm", None):
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        torch.nn.utils.clip_grad_norm_(weights, limit)


def _given(**settings: Any) -> dict[str, Any]:
    """None asks for PyTorch's default."""
    return {name: value for name, value in settings.items() if value is not None}


class SGD(Optimizer, torch.optim.SGD):
    def __init__(
        self,
        params: Any,
        lr: float,
        momentum: float | None = None,
        dampening: float | None = None,
        weight_decay: float | None = None,
        nesterov: bool | None = None,
        maximize: bool | None = None,
        foreach: bool | None = None,
        differentiable: bool | None = None,
        loss_scaling: float | None = None,
        velocity_scaling: float | None = None,
        use_combined_accum: bool | None = None,
        accum_type: torch.dtype | None = None,
        velocity_accum_type: torch.dtype | None = None,
        max_grad_norm: float | None = None,
    ) -> None:
        settings = _given(momentum=momentum, dampening=dampening, weight_decay=weight_decay)
        settings |= _given(nesterov=nesterov, maximize=maximize, foreach=foreach)
        settings |= _given(differentiable=differentiable)
        torch.optim.SGD.__init__(self, params, lr, **settings)
        self._add_settings(
            loss_scaling,
            max_grad_norm,
            accum_type=accum_type,
            velocity_accum_type=velocity_accum_type,
        )
        self._add_group_setting("velocity_scaling", velocity_scaling or 1.0)
        self.use_combined_accum = bool(use_combined_accum)
        if use_combined_accum:
            log_ignored("use_combined_accum")


class Adam(Optimizer, torch.optim.Adam):
    def __init__(
        self,
        params: Any,
        lr: float | None = None,
        betas: tuple[float, float] | None = None,
        eps: float | None = None,
        weight_decay: float | None = None,
        amsgrad: bool | None = None,
        *,
        loss_scaling: float | None = None,
        accum_type: torch.dtype | None = None,
        first_order_momentum_accum_type: torch.dtype | None = None,
        second_order_momentum_accum_type: torch.dtype | None = None,
        max_grad_norm: float | None = None,
        **others: Any,
    ) -> None:
        settings = _given(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, amsgrad=amsgrad)
        super().__init__(params, **settings, **others)
        self._add_settings(
            loss_scaling,
            max_grad_norm,
            accum_type=accum_type,
            first_order_momentum_accum_type=first_order_momentum_accum_type,
            second_order_momentum_accum_type=second_order_momentum_accum_type,
        )


class AdamW(Adam, torch.optim.AdamW):
    def __init__(self, *args: Any, bias_correction: bool | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._add_group_setting("bias_correction", bias_correction is not False)


class RMSprop(Optimizer, torch.optim.RMSprop):
    def __init__(
        self,
        *args: Any,
        loss_scaling: float | None = None,
        accum_type: torch.dtype | None = None,
        first_order_momentum_accum_type: torch.dtype | None = None,
        second_order_momentum_accum_type: torch.dtype | None = None,
        use_tf_variant: bool | None = None,
        max_grad_norm: float | None = None,
        **kwargs: Any,
    ) -> None:
        if use_tf_variant:
            raise Error("use_tf_variant=True is not supported: RMSprop follows PyTorch's formula")
        super().__init__(*args, **_given(**kwargs))
        self._add_settings(
            loss_scaling,
            max_grad_norm,
            accum_type=accum_type,
            first_order_momentum_accum_type=first_order_momentum_accum_type,
            second_order_momentum_accum_type=second_order_momentum_accum_type,
        )


class LAMB(Optimizer):
    """Adam's step for each weight, times the ratio of the weight's norm to the step's."""

    def __init__(
        self,
        params: Any,
        lr: float | None = None,
        betas: tuple[float, float] | None = None,
        eps: float | None = None,
        weight_decay: float | None = None,
        bias_correction: bool | None = None,
        loss_scaling: float | None = None,
        max_weight_norm: float | None = None,
        accum_type: torch.dtype | None = None,
        first_order_momentum_accum_type: torch.dtype | None = None,
        second_order_momentum_accum_type: torch.dtype | None = None,
        max_grad_norm: float | None = None,
    ) -> None:
        defaults = {"lr": 1e-3, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 1e-2}
        defaults |= {"bias_correction": True, "max_weight_norm": 65500.0}
        defaults |= _given(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)
        defaults |= _given(bias_correction=bias_correction, max_weight_norm=max_weight_norm)
        super().__init__(params, defaults)
        self._add_settings(
            loss_scaling,
            max_grad_norm,
            accum_type=accum_type,
            first_order_momentum_accum_type=first_order_momentum_accum_type,
            second_order_momentum_accum_type=second_order_momentum_accum_type,
        )

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for weight in group["params"]:
                    if weight.grad is not None:
                        self._update(weight, weight.grad, group)
        return loss

    def _update(self, weight: torch.Tensor, gradient: torch.Tensor, group: dict[str, Any]) -> None:
        state, (beta1, beta2) = self.state[weight], group["betas"]
        step = state["step"] = state.get("step", 0) + 1
        m = state["exp_avg"] = beta1 * state.get("exp_avg", 0) + (1 - beta1) * gradient
        v = state["exp_avg_sq"] = beta2 * state.get("exp_avg_sq", 0) + (1 - beta2) * gradient**2
        if group["bias_correction"]:
            m, v = m / (1 - beta1**step), v / (1 - beta2**step)
        change = m / (v.sqrt() + group["eps"]) + group["weight_decay"] * weight
        size = torch.linalg.vector_norm(weight).clamp(max=group["max_weight_norm"])
        change_size = torch.linalg.vector_norm(change)
        weight -= group["lr"] * (size / change_size if size and change_size else 1) * change
