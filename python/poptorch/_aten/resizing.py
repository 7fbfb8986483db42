"""Upsampling and interpolation."""

from collections.abc import Sequence
from typing import Any

import torch

from poptorch._aten.registry import Call, Ints, lowers
from poptorch._graph.emitter import Value


def _resize(c: Call, x: Value, scales: Sequence[float | None], **attributes: Any) -> str:
    """Positions follow the scales if PyTorch was given any, and otherwise the sizes."""
    g = c.g
    if all(scales) and attributes["coordinate_transformation_mode"] != "align_corners":
        factors = torch.tensor([1, 1, *scales], dtype=torch.float32).numpy()
        if tuple(int(n * float(f)) for n, f in zip(x.shape, factors, strict=True)) == c.shape:
            return g.op("Resize", x, None, g.constant(factors, torch.float32), **attributes)
    return g.op("Resize", x, None, None, g.ints(c.shape), **attributes)


def _nearest(c: Call, x: Value, scales: Sequence[float | None], positions: str, tie: str) -> str:
    modes = {"coordinate_transformation_mode": positions, "nearest_mode": tie}
    return _resize(c, x, scales, mode="nearest", **modes)


def _interpolated(mode: str, c: Call, x: Value, size: Ints, corners: bool, *scales: float) -> str:
    positions = "align_corners" if corners else "half_pixel"
    return _resize(c, x, scales, mode=mode, coordinate_transformation_mode=positions)


lowers(*(f"upsample_nearest{rank}d.default" for rank in (1, 2, 3)))(
    lambda c, x, _, *scales: _nearest(c, x, scales, "asymmetric", "floor")
)
lowers(*(f"_upsample_nearest_exact{rank}d.default" for rank in (1, 2, 3)))(
    lambda c, x, _, *scales: _nearest(c, x, scales, "half_pixel", "round_prefer_ceil")
)
lowers(*(f"upsample_{name}.default" for name in ("linear1d", "bilinear2d", "trilinear3d")))(
    lambda *args: _interpolated("linear", *args)
)
lowers("upsample_bicubic2d.default")(lambda *args: _interpolated("cubic", *args))
