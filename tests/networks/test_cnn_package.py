"""What examples/cnn's `models` package builds, on the CPU."""

import pytest
import timm
import torch
import torchvision
from torch import nn

import models
from harness.cnn import CLASSES, batch, cnn, with_statistics
from models.factory import UnmatchedNameWarning
from models.implementations.efficientnet import create_efficientnet
from models.implementations.optimisation import PaddedConv
from models.model_manipulator import (
    ModelManipulator,
    get_node_name,
    name_match,
    next_node,
    replace_op,
    type_match,
)
from models.weights import load_pretrained
from poptorch import recomputationCheckpoint


def checkpointed(model):
    calls = [node for node in model.graph.nodes if node.target is recomputationCheckpoint]
    assert all(list(call.prev.users) == [call] and call.users for call in calls)
    return [str(call.prev) for call in calls]


def count_modules(model, kind):
    return sum(isinstance(module, kind) for module in model.modules())


def test_matchers():
    nodes = ModelManipulator(torchvision.models.resnet18()).traced_model.graph.nodes

    def names(match):
        return [get_node_name(node) for node in nodes if match(node)]

    assert len(names(name_match(".*relu.*"))) == 17
    assert names(name_match(".*relu.*")) == names(type_match(nn.ReLU))
    assert names(name_match(["conv", "layer2", "fc", "add"])) == ["add", "fc"]
    assert names(next_node(type_match([nn.MaxPool2d, nn.Linear]))) == ["relu", "flatten"]
    assert names(ModelManipulator.first_match(name_match("layer2.*"))) == ["layer2/0/conv1"]


def test_replace_op():
    manipulator = ModelManipulator(nn.Sequential(nn.ReLU(), nn.Tanh()))
    model = manipulator.transform(type_match(nn.ReLU), replace_op(lambda _: torch.neg))
    x = torch.tensor([-1.0, 2.0])
    assert torch.equal(model(x), torch.tanh(-x))


def test_checkpoints_follow_their_layers():
    assert checkpointed(cnn(recompute_checkpoints=["layer2/0/conv2"])) == ["layer2_0_conv2"]
    assert len(checkpointed(cnn(recompute_checkpoints=[".*conv.*"]))) == 17


def test_a_name_that_matches_nothing_is_reported():
    with pytest.warns(UnmatchedNameWarning, match="pipeline_splits: 'layer2' matches no layer"):
        cnn(pipeline_splits=["layer2"])


@pytest.mark.parametrize("name", ["model", "precision", "norm_type", "normalization_location"])
def test_unknown_settings_are_refused(name):
    with pytest.raises(ValueError, match=f"{name} is 'other': try "):
        cnn(**{name: "other"})


@pytest.mark.parametrize(
    ("name", "norms"), [("resnet18", 20), ("efficientnet-b0", 49), ("mobilenet-v3-small", 34)]
)
def test_norms_are_swapped(name, norms):
    grouped = cnn(model=name, norm_type="group", inference_mode=True)
    assert count_modules(grouped, nn.GroupNorm) == norms
    assert not any(module.training for module in grouped.modules())
    assert count_modules(cnn(model=name, norm_type="none"), nn.BatchNorm2d) == 0


def test_wrappers_and_padding_keep_the_function():
    plain = cnn(inference_mode=True)
    wrapped = cnn(
        True, True, normalization_location="ipu", num_io_tiles=8, input_image_padding=True
    )
    assert isinstance(wrapped.model, models.OverlapModel)
    assert wrapped.nested_model == (wrapped.model.model.model,)
    assert count_modules(wrapped, PaddedConv) == 1
    pixels, labels = torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8), torch.tensor([3, 7])
    normalize = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    expected = plain(normalize(pixels / 255))
    loss = nn.functional.cross_entropy(expected, labels)
    torch.testing.assert_close(wrapped(pixels, labels), (expected, loss))


@pytest.mark.parametrize("name", ["efficientnet_b0", "efficientnet_b4"])
def test_efficientnet_is_timms(name):
    torch.manual_seed(0)
    theirs = with_statistics(timm.create_model(name), 64)
    ours = create_efficientnet(name, inference_mode=True)
    load_pretrained(ours, theirs.state_dict())
    images = batch(1, 64)[0]
    with torch.no_grad():
        torch.testing.assert_close(ours(images), theirs(images))


def test_pretrained_weights_suit_fewer_classes():
    source, model = torchvision.models.resnet18(), torchvision.models.resnet18(num_classes=CLASSES)
    load_pretrained(model, source.state_dict())
    assert torch.equal(model.layer4[1].conv2.weight, source.layer4[1].conv2.weight)
    assert model.fc.weight.shape == (CLASSES, 512)
