"""Short ways to get a model from examples/cnn."""

from types import SimpleNamespace

import torch

import models

CLASSES = 10
DEFAULTS = {
    "model": "resnet18",
    "precision": "32.32",
    "norm_type": "batch",
    "norm_eps": 1e-5,
    "norm_num_groups": 8,
    "batchnorm_momentum": 0.1,
    "normalization_location": "none",
    "pipeline_splits": [],
    "num_io_tiles": 0,
}


def cnn(with_loss=False, inference_mode=False, **settings):
    """It has the same weights every time."""
    torch.manual_seed(0)
    args = SimpleNamespace(**DEFAULTS | settings)
    return models.get_model(
        args, {"out": CLASSES}, False, with_loss=with_loss, inference_mode=inference_mode
    )


def batch(count, size, seed=1):
    """Images and their labels."""
    generator = torch.Generator().manual_seed(seed)
    images = torch.randn(count, 3, size, size, generator=generator)
    return images, torch.randint(CLASSES, (count,), generator=generator)


def with_statistics(model, size):
    """In eval mode, with norms that fit the data: the first statistics let the signal fade."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(batch(8, size, seed=2)[0])
    return model.eval()
