"""The pretrained ResNet-18 on a whole mk2. It is downloaded and exported once, to a cache."""

import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

import ipusim
from harness.command import ROOT
from network_files import NETWORKS, onnx_file, sample_inputs

RESNET = NETWORKS["resnet18"]


def logits(path, batch, precision=None):
    """Ours and onnxruntime's, and our profile."""
    inputs = sample_inputs(RESNET, batch)
    program = ipusim.compile(path, dims={"batch": batch}, precision=precision)
    with ipusim.Device(program) as device:
        result = device.run(inputs)
    expected = onnxruntime.InferenceSession(path).run(None, inputs)[0]
    return result.outputs["logits"], expected, result.profile


def test_f32_matches_onnxruntime():
    actual, expected, _ = logits(onnx_file(RESNET, "dynamo"), batch=1)
    np.testing.assert_allclose(actual, expected, 0, 1e-4 * abs(expected).max(), strict=True)


def test_half_keeps_the_classes():
    path = onnx_file(RESNET, "torchscript")
    actual, expected, profile = logits(path, batch=2, precision="fp16")
    np.testing.assert_array_equal(actual.argmax(1), expected.argmax(1))
    np.testing.assert_allclose(actual, expected, 0, 1e-2 * abs(expected).max())

    # A norm that did not fold would leave its convolution in f32.
    ops = profile["ops"]
    assert [op["tiles"] for op in ops if op["type"] == "BatchNormalization"] == [0] * 20
    assert ["f16" in op["plan"] for op in ops if op["type"] == "Conv"] == [True] * 20


def test_the_engines_agree():
    """On a small image, for the reference engine's sake. The second run replays its exchanges."""
    model = onnx.load(onnx_file(RESNET, "torchscript"))
    for side in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        side.dim_value = 48
    program = ipusim.compile(model, tiles=96, dims={"batch": 1}, precision="fp16")
    image = sample_inputs(RESNET)["image"][..., :48, :48]
    with ipusim.Device(program, engine="reference") as device:
        expected = device.run({"image": image})
    with ipusim.Device(program) as device:
        device.run({"image": -image})
        actual = device.run({"image": image})
    assert actual.outputs["logits"].tobytes() == expected.outputs["logits"].tobytes()
    assert actual.profile == expected.profile


def test_the_example_sees_coffee(tmp_path):
    shutil.copy(hf_hub_download(f"timm/{RESNET.source}", "model.safetensors"), tmp_path)
    command = [sys.executable, ROOT / "examples/classify/classify.py", "--weights", tmp_path]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "espresso" in done.stdout.splitlines()[0]
