"""Image classifiers, made ready for the IPU. examples/cnn/README.md is the manual."""

from models import implementations
from models.factory import MODELS, get_model
from models.wrappers import ModelWithLoss, NormalizeInputModel, OverlapModel

__all__ = [
    "MODELS",
    "ModelWithLoss",
    "NormalizeInputModel",
    "OverlapModel",
    "get_model",
    "implementations",
]
