"""Pretrained weights, for any number of classes."""

from collections.abc import Mapping

from torch import Tensor, nn


def load_pretrained(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """A classifier, the last layer, of another size than the weights' stays as it is."""
    own = model.state_dict()
    resized = {name: own[name] for name in list(own)[-2:] if own[name].shape != weights[name].shape}
    model.load_state_dict({**weights, **resized})
