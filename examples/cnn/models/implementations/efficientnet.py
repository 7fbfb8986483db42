"""EfficientNet, with a choice of expansion and of group size. Its parameters have timm's names.

Its norms are plain `BatchNorm2d` modules, which a `ModelManipulator` can swap. timm's are not.
"""

import math
from typing import NamedTuple

from torch import Tensor, nn

from models.weights import load_pretrained


class Stage(NamedTuple):
    repeats: int
    kernel: int
    stride: int
    channels: int


class Scaling(NamedTuple):
    width: float
    depth: float
    dropout: float


STAGES = (
    Stage(1, 3, 1, 16),
    Stage(2, 3, 2, 24),
    Stage(2, 5, 2, 40),
    Stage(3, 3, 2, 80),
    Stage(3, 5, 1, 112),
    Stage(4, 5, 2, 192),
    Stage(1, 3, 1, 320),
)
SCALINGS = {"efficientnet_b0": Scaling(1, 1, 0.2), "efficientnet_b4": Scaling(1.4, 1.8, 0.4)}
STEM_CHANNELS = 32
HEAD_CHANNELS = 1280
SQUEEZE_RATIO = 0.25
DROP_PATH = 0.2
STOCK_EXPANSION = 6


def _widened(channels: int, width: float) -> int:
    """To the nearest multiple of 8, but never more than a tenth short."""
    nearest = int(channels * width + 4) // 8 * 8
    return nearest if nearest >= 0.9 * channels * width else nearest + 8


def _conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1
) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    nn.init.normal_(conv.weight, std=math.sqrt(2 * groups / (outputs * kernel**2)))
    return conv


def _depthwise(channels: int, stage: Stage, group_dim: int) -> nn.Conv2d:
    groups = max(channels // group_dim, 1)
    if channels % groups != 0:
        raise ValueError(f"group_dim={group_dim} does not divide a layer of {channels} channels")
    return _conv(channels, channels, stage.kernel, stage.stride, groups)


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.conv_reduce = nn.Conv2d(channels, squeezed, 1)
        self.act = nn.SiLU()
        self.conv_expand = nn.Conv2d(squeezed, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        gate: Tensor = self.conv_expand(self.act(self.conv_reduce(x.mean((2, 3), keepdim=True))))
        return x * gate.sigmoid()


class Block(nn.Module):
    """Adds its input to its branch, if their shapes agree."""

    def __init__(self, inputs: int, stage: Stage, drop_path: float) -> None:
        super().__init__()
        self.has_skip = stage.stride == 1 and inputs == stage.channels
        self.act = nn.SiLU()
        # With each image as one "channel", this drops the branch for whole images.
        self.drop_path = nn.Dropout3d(drop_path)

    def joined(self, x: Tensor, branch: Tensor) -> Tensor:
        if not self.has_skip:
            return branch
        kept: Tensor = self.drop_path(branch.unsqueeze(1))
        return kept.squeeze(1) + x


class SeparableBlock(Block):
    def __init__(self, inputs: int, stage: Stage, group_dim: int, drop_path: float) -> None:
        super().__init__(inputs, stage, drop_path)
        self.conv_dw = _depthwise(inputs, stage, group_dim)
        self.bn1 = nn.BatchNorm2d(inputs)
        self.se = SqueezeExcite(inputs, round(inputs * SQUEEZE_RATIO))
        self.conv_pw = _conv(inputs, stage.channels)
        self.bn2 = nn.BatchNorm2d(stage.channels)

    def forward(self, x: Tensor) -> Tensor:
        filtered = self.se(self.act(self.bn1(self.conv_dw(x))))
        return self.joined(x, self.bn2(self.conv_pw(filtered)))


class ExpandingBlock(Block):
    def __init__(
        self, inputs: int, stage: Stage, group_dim: int, drop_path: float, expand_ratio: int
    ) -> None:
        super().__init__(inputs, stage, drop_path)
        expanded = inputs * expand_ratio
        self.conv_pw = _conv(inputs, expanded)
        self.bn1 = nn.BatchNorm2d(expanded)
        self.conv_dw = _depthwise(expanded, stage, group_dim)
        self.bn2 = nn.BatchNorm2d(expanded)
        self.se = SqueezeExcite(expanded, round(inputs * SQUEEZE_RATIO))
        self.conv_pwl = _conv(expanded, stage.channels)
        self.bn3 = nn.BatchNorm2d(stage.channels)

    def forward(self, x: Tensor) -> Tensor:
        expanded = self.act(self.bn1(self.conv_pw(x)))
        filtered = self.se(self.act(self.bn2(self.conv_dw(expanded))))
        return self.joined(x, self.bn3(self.conv_pwl(filtered)))


class EfficientNet(nn.Module):
    def __init__(self, scaling: Scaling, classes: int, expand_ratio: int, group_dim: int) -> None:
        super().__init__()
        channels = _widened(STEM_CHANNELS, scaling.width)
        self.conv_stem = _conv(3, channels, 3, 2)
        self.bn1 = nn.BatchNorm2d(channels)
        self.act = nn.SiLU()

        self.blocks = nn.Sequential()
        repeats = [math.ceil(stage.repeats * scaling.depth) for stage in STAGES]
        for index, stage in enumerate(STAGES):
            stage = stage._replace(channels=_widened(stage.channels, scaling.width))
            layers = nn.Sequential()
            for layer in range(repeats[index]):
                drop_path = DROP_PATH * (sum(repeats[:index]) + layer) / sum(repeats)
                layers.append(
                    ExpandingBlock(channels, stage, group_dim, drop_path, expand_ratio)
                    if index > 0
                    else SeparableBlock(channels, stage, group_dim, drop_path)
                )
                channels, stage = stage.channels, stage._replace(stride=1)
            self.blocks.append(layers)

        features = _widened(HEAD_CHANNELS, scaling.width)
        self.conv_head = _conv(channels, features)
        self.bn2 = nn.BatchNorm2d(features)
        self.dropout = nn.Dropout(scaling.dropout)
        self.classifier = nn.Linear(features, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.blocks(self.act(self.bn1(self.conv_stem(x))))
        x = self.act(self.bn2(self.conv_head(x))).mean((2, 3))
        logits: Tensor = self.classifier(self.dropout(x))
        return logits


def create_efficientnet(
    model_name: str,
    pretrained: bool = False,
    num_classes: int = 1000,
    expand_ratio: int = STOCK_EXPANSION,
    group_dim: int = 1,
    inference_mode: bool = False,
) -> EfficientNet:
    """`group_dim` is the number of channels in each group of a depthwise convolution."""
    if model_name not in SCALINGS:
        raise ValueError(f"there is no model '{model_name}': try {' or '.join(SCALINGS)}")
    if expand_ratio < 1 or group_dim < 1:
        raise ValueError(f"expand_ratio={expand_ratio} and group_dim={group_dim} must be positive")
    model = EfficientNet(SCALINGS[model_name], num_classes, expand_ratio, group_dim)
    if pretrained:
        if (expand_ratio, group_dim) != (STOCK_EXPANSION, 1):
            raise ValueError(f"pretrained weights need expand_ratio={STOCK_EXPANSION}, group_dim=1")
        import timm  # only its weights are needed

        load_pretrained(model, timm.create_model(model_name, pretrained=True).state_dict())
    return model.train(not inference_mode)
