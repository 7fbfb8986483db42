"""Modules that put more of the work around a network on the IPU. Each holds it as `model`."""

import torch
from torch import Tensor, nn

import poptorch

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class Wrapper(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.training = model.training


class NormalizeInputModel(Wrapper):
    """Takes pixels from 0 to 255, of any type."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, model: nn.Module, dtype: torch.dtype) -> None:
        super().__init__(model)
        for name, values in (("mean", IMAGENET_MEAN), ("deviation", IMAGENET_DEVIATION)):
            self.register_buffer(name, torch.tensor(values, dtype=dtype).view(3, 1, 1), False)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model((images.to(self.mean.dtype) / 255 - self.mean) / self.deviation)
        return logits


class OverlapModel(Wrapper):
    """Asks for the images and the results to cross the host link while the tiles compute."""

    def forward(self, images: Tensor) -> Tensor:
        mode = poptorch.OverlapMode.OverlapAccumulationLoop
        logits = self.model(poptorch.set_overlap_for_input(images, mode))
        marked: Tensor = poptorch.set_overlap_for_output(logits, mode)
        return marked


class ModelWithLoss(Wrapper):
    """Returns the logits and their cross-entropy, which is worked out in f32."""

    def forward(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.model(images)
        return logits, nn.functional.cross_entropy(logits.float(), labels)
