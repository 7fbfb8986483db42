"""The pretrained ResNet-18 on a whole mk2. Its weights are downloaded once."""

import os
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

import ipusim
from harness.command import ROOT
from network_files import NETWORKS, onnx_file, sample_inputs

RESNET = NETWORKS["resnet18"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("networks")


def logits(path, batch, precision=None):
    """Ours and onnxruntime's."""
    inputs = sample_inputs(RESNET, batch)
    program = ipusim.compile(path, dims={"batch": batch}, precision=precision)
    with ipusim.Device(program) as device:
        actual = device.run(inputs).outputs["logits"]
    return actual, onnxruntime.InferenceSession(path).run(None, inputs)[0]


@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_f32_matches_onnxruntime(cache, exporter):
    actual, expected = logits(onnx_file(RESNET, exporter, cache), batch=1)
    np.testing.assert_allclose(actual, expected, 0, 1e-4 * abs(expected).max(), strict=True)


def test_half_keeps_the_classes(cache):
    actual, expected = logits(onnx_file(RESNET, "torchscript", cache), batch=2, precision="fp16")
    np.testing.assert_array_equal(actual.argmax(1), expected.argmax(1))
    np.testing.assert_allclose(actual, expected, 0, 1e-2 * abs(expected).max())


def test_the_example_sees_coffee(tmp_path):
    shutil.copy(hf_hub_download(f"timm/{RESNET.source}", "model.safetensors"), tmp_path)
    command = [sys.executable, ROOT / "examples/classify/classify.py", "--weights", tmp_path]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "espresso" in done.stdout.splitlines()[0]
