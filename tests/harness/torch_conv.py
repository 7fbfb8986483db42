"""ONNX's and Graphcore's convolutions, in PyTorch."""

import torch.nn.functional as F


def pad_field(x, pads):
    axes = x.ndim - 2
    return F.pad(x, [pads[side * axes + axis] for axis in range(axes)[::-1] for side in (0, 1)])


def torch_conv(x, w, bias=None, *, strides, dilations, pads, **rest):
    axes = x.ndim - 2
    steps = rest.get("inDilations", [1] * axes)
    field = [(size - 1) * step + 1 for size, step in zip(x.shape[2:], steps, strict=True)]
    spaced = x.new_zeros([*x.shape[:2], *field])
    spaced[(..., *(slice(None, None, step) for step in steps))] = x
    conv = [F.conv1d, F.conv2d, F.conv3d][axes - 1]
    y = conv(pad_field(spaced, pads), w, None, strides, 0, dilations, x.shape[1] // w.shape[1])
    y = pad_field(y, rest.get("outPads", [0] * 2 * axes))
    return y if bias is None else y + bias.reshape(-1, *[1] * axes)
