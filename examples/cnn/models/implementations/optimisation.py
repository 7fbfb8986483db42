"""Layers that compute the same as torch's, in a shape that suits the tiles."""

from typing import Any

import torch
from torch import Tensor, nn

COLOURS = 3


class PaddedConv(nn.Conv2d):
    """A convolution of RGB images that reads a fourth channel, of zeros, to fill whole words."""

    def __init__(self, conv: nn.Conv2d) -> None:
        if conv.in_channels != COLOURS or conv.groups != 1:
            raise ValueError(f"PaddedConv needs {COLOURS} input channels in one group, not {conv}")
        names = ("kernel_size", "stride", "padding", "dilation", "padding_mode")
        settings: dict[str, Any] = {name: getattr(conv, name) for name in names}
        super().__init__(COLOURS + 1, conv.out_channels, dtype=torch.float32, **settings)
        with torch.no_grad():
            self.weight[:, :COLOURS] = conv.weight
        self.bias = conv.bias

    def forward(self, input: Tensor) -> Tensor:
        batch, _, height, width = input.shape
        return super().forward(torch.cat([input, input.new_zeros(batch, 1, height, width)], 1))
