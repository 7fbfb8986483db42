"""From a program's arguments to a model."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
import torchvision
from torch import fx, nn

import poptorch
from models.implementations.efficientnet import create_efficientnet
from models.implementations.optimisation import PaddedConv
from models.model_manipulator import (
    Match,
    ModelManipulator,
    Transform,
    get_module_from_node,
    insert_after,
    name_match,
    replace_module,
    type_match,
)
from models.weights import load_pretrained
from models.wrappers import ModelWithLoss, NormalizeInputModel, OverlapModel

_TORCHVISION_NAMES = {f"resnet{depth}": f"resnet{depth}" for depth in (18, 34, 50, 101, 152)} | {
    "mobilenet": "mobilenet_v2",
    "mobilenet-v3-small": "mobilenet_v3_small",
    "mobilenet-v3-large": "mobilenet_v3_large",
}
MODELS = (*_TORCHVISION_NAMES, "efficientnet-b0", "efficientnet-b4")
_CHOICES = {
    "model": MODELS,
    "precision": ("16.16", "16.32", "32.32"),
    "norm_type": ("batch", "group", "none"),
    "normalization_location": ("none", "host", "ipu"),
}


class UnmatchedNameWarning(UserWarning):
    """A split or a checkpoint names no layer."""


def get_model(
    args: Any,
    data_info: Mapping[str, Any],
    pretrained: bool = True,
    use_mixup: bool = False,
    use_cutmix: bool = False,
    with_loss: bool = False,
    inference_mode: bool = False,
) -> nn.Module:
    """`args` has the attributes that the README lists, and `data_info["out"]` counts classes."""
    for name, choices in _CHOICES.items():
        if getattr(args, name) not in choices:
            raise ValueError(f"{name} is {getattr(args, name)!r}: try {', '.join(choices)}")
    if use_mixup or use_cutmix:
        raise ValueError("use_mixup and use_cutmix are not supported: mix the images on the host")

    network = _build(args.model, data_info["out"], pretrained).train(not inference_mode)
    manipulator = ModelManipulator(network)
    traced = manipulator.transform_pipeline(_transforms(args, manipulator.traced_model))
    model: nn.Module = traced.train(not inference_mode)
    if args.precision.endswith(".16"):
        model.half()
    if args.normalization_location == "ipu":
        is_half = args.precision.startswith("16.")
        model = NormalizeInputModel(model, torch.half if is_half else torch.float)
    if args.num_io_tiles > 0:
        model = OverlapModel(model)
    if with_loss:
        model = ModelWithLoss(model)
    # In a tuple, it is not a submodule a second time.
    vars(model)["nested_model"] = (traced,)
    return model


def _build(name: str, classes: int, pretrained: bool) -> nn.Module:
    if name not in _TORCHVISION_NAMES:
        return create_efficientnet(name.replace("-", "_"), pretrained, classes)
    model: nn.Module = torchvision.models.get_model(_TORCHVISION_NAMES[name], num_classes=classes)
    if pretrained:
        weights = torchvision.models.get_model_weights(_TORCHVISION_NAMES[name]).DEFAULT
        load_pretrained(model, weights.get_state_dict())
    return model


def _transforms(args: Any, model: fx.GraphModule) -> Iterator[tuple[Match, Transform, str]]:
    yield type_match(nn.BatchNorm2d), replace_module(lambda node: _norm(args, node)), "norm_type"
    # Before the blocks, since a new module would lose its mark.
    if getattr(args, "input_image_padding", False):
        first = ModelManipulator.first_match(type_match(nn.Conv2d))
        yield first, replace_module(lambda node: PaddedConv(_module(node))), "input_image_padding"
    checkpoints = getattr(args, "recompute_checkpoints", None) or []
    _warn_of_unmatched(model, "recompute_checkpoints", checkpoints)
    checkpoint = insert_after(lambda _: poptorch.recomputationCheckpoint)
    yield name_match(checkpoints), checkpoint, "recompute_checkpoints"
    _warn_of_unmatched(model, "pipeline_splits", args.pipeline_splits)
    for ipu, split in enumerate(args.pipeline_splits, 1):
        yield name_match(split), _begin_block(ipu), "pipeline_splits"


def _module(node: fx.Node) -> Any:
    module = get_module_from_node(node)
    if module is None:
        raise ValueError(f"'{node}' is a function call, and not a layer")
    return module


def _norm(args: Any, node: fx.Node) -> nn.Module:
    if args.norm_type == "none":
        return nn.Identity()
    norm: nn.BatchNorm2d = _module(node)
    if args.norm_type == "group":
        return nn.GroupNorm(args.norm_num_groups, norm.num_features, args.norm_eps)
    norm.eps, norm.momentum = args.norm_eps, args.batchnorm_momentum
    return norm


def _begin_block(ipu: int) -> Transform:
    def begin(node: fx.Node) -> None:
        # The mark is on the module, so the block begins at its first call.
        calls = node.graph.find_nodes(op=node.op, target=node.target)
        if node is calls[0]:
            poptorch.BeginBlock(_module(node), ipu_id=ipu)

    return begin


def _warn_of_unmatched(model: fx.GraphModule, option: str, patterns: Sequence[str]) -> None:
    for pattern in patterns:
        if not any(map(name_match(pattern), model.graph.nodes)):
            message = f"{option}: '{pattern}' matches no layer. Name a leaf, as in layer2/0/conv1"
            warnings.warn(message, UnmatchedNameWarning, stacklevel=2)
