"""The layers and networks that torchvision does not have."""

from models.implementations import efficientnet, optimisation

__all__ = ["efficientnet", "optimisation"]
