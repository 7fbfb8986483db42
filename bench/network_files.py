"""Gets whole networks as ONNX files with a symbolic batch, and inputs for them."""

import argparse
import os
import shutil
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ipusim" / "networks"
IMAGE_SHAPE = (3, 224, 224)
TOKENS = 128
EXPORTERS = ("dynamo", "torchscript")


@dataclass(frozen=True)
class Network:
    name: str
    title: str
    source: str  # timm's name for it, or a repository with an ONNX file
    pretrained: bool = True
    is_text: bool = False


NETWORKS = {
    network.name: network
    for network in (
        Network("resnet18", "ResNet-18", "resnet18.a1_in1k"),
        Network("resnet50", "ResNet-50", "resnet50.a1_in1k"),
        Network("efficientnet_b0", "EfficientNet-B0", "efficientnet_b0", pretrained=False),
        Network("mobilenet_v2", "MobileNetV2", "mobilenetv2_100", pretrained=False),
        Network("minilm", "MiniLM", "Xenova/all-MiniLM-L6-v2", is_text=True),
    )
}


def photographs(batch: int) -> NDArray[np.float32]:
    """scikit-image's sample photographs, cropped and normalised as for ImageNet."""
    from PIL import Image, ImageOps
    from skimage import data

    samples = [data.chelsea, data.coffee, data.rocket, data.astronaut]
    images = []
    for i in range(batch):
        image = ImageOps.fit(Image.fromarray(samples[i % len(samples)]()), IMAGE_SHAPE[1:])
        images.append(np.asarray(ImageOps.mirror(image) if i // len(samples) % 2 else image))
    scaled = (np.stack(images) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(scaled.transpose(0, 3, 1, 2), np.float32)


def sample_inputs(network: Network, batch: int = 1) -> dict[str, NDArray[Any]]:
    if not network.is_text:
        return {"image": photographs(batch)}
    start, end, used = 101, 102, 100
    ids = np.random.default_rng(0).integers(2000, 20000, (batch, TOKENS))
    ids[:, 0], ids[:, used - 1], ids[:, used:] = start, end, 0
    return {
        "input_ids": ids,
        "attention_mask": (ids != 0).astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }


def torch_model(network: Network) -> Any:
    import timm
    import torch

    torch.manual_seed(0)
    model = timm.create_model(network.source, pretrained=network.pretrained)
    if not network.pretrained:
        # With the initial statistics, activations would shrink to nothing layer by layer.
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
                torch.nn.init.uniform_(module.weight, 0.5, 1.0)
                torch.nn.init.normal_(module.bias, 0.5, 0.2)
        with torch.no_grad():
            model.train()(torch.from_numpy(photographs(8)))
    return model.eval()


def export(network: Network, exporter: str, path: Path) -> None:
    """The TorchScript file keeps its BatchNormalization nodes; the other exporter folds them."""
    import torch

    settings: dict[str, Any] = (
        {"dynamic_shapes": [{0: "batch"}], "verbose": False}
        if exporter == "dynamo"
        else {
            "dynamic_axes": {"image": {0: "batch"}, "logits": {0: "batch"}},
            "do_constant_folding": False,
        }
    )
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            torch_model(network),
            (torch.zeros(2, *IMAGE_SHAPE),),
            path,
            input_names=["image"],
            output_names=["logits"],
            dynamo=exporter == "dynamo",
            **settings,
        )


def onnx_file(network: Network, exporter: str = EXPORTERS[0], cache: Path = CACHE) -> Path:
    """Makes the file, and any weights beside it, unless the cache has them."""
    folder = cache / (network.name if network.is_text else f"{network.name}-{exporter}")
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            path = Path(scratch) / "whole" / "model.onnx"
            path.parent.mkdir()
            if network.is_text:
                from huggingface_hub import hf_hub_download

                shutil.copyfile(hf_hub_download(network.source, "onnx/model.onnx"), path)
            else:
                export(network, exporter, path)
            path.parent.rename(folder)
    return folder / "model.onnx"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=CACHE)
    cache = parser.parse_args().folder
    for exporter in reversed(EXPORTERS):
        for network in NETWORKS.values():
            path = onnx_file(network, exporter, cache)
            (path.parent / "inputs").mkdir(exist_ok=True)
            for name, value in sample_inputs(network).items():
                np.save(path.parent / "inputs" / f"{name}.npy", value)
            print(path, flush=True)


if __name__ == "__main__":
    main()
