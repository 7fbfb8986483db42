"""Classifies a photograph with a pretrained ResNet-18 on a simulated IPU."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import timm
import timm.data
import torch
from PIL import Image

import ipusim

MODEL = "resnet18.a1_in1k"
WEIGHTS = "model.safetensors"
TOP = 5


class Classifier(torch.nn.Module):
    """The softmax and the top-k are part of the model, so the chip computes them too."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        probabilities, classes = self.network(image).softmax(-1).topk(TOP)
        return probabilities, classes


def load_network(folder: Path | None) -> Any:
    if folder is not None and not (folder / WEIGHTS).is_file():
        sys.exit(f"error: there is no {WEIGHTS} in '{folder}'")
    source = {} if folder is None else {"file": str(folder / WEIGHTS)}
    try:
        return timm.create_model(MODEL, pretrained=True, pretrained_cfg_overlay=source)
    except Exception as error:  # the download and the loader have many kinds of their own
        sys.exit(
            f"error: cannot load timm/{MODEL}: {error}\nhint: --weights names a folder with it"
        )


def load_image(path: Path, network: Any) -> Any:
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    try:
        return prepare(Image.open(path).convert("RGB"))[None]
    except OSError as error:
        sys.exit(f"error: cannot read the image '{path}': {error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, default=Path(__file__).parent / "coffee.jpg")
    parser.add_argument("--weights", type=Path, help=f"a folder with the {WEIGHTS} of timm/{MODEL}")
    parser.add_argument("--precision", choices=["fp16"], help="by default, f32")
    arguments = parser.parse_args()

    network = load_network(arguments.weights)
    image = load_image(arguments.image, network)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "classifier.onnx"
        torch.onnx.export(
            Classifier(network).eval(),
            (image,),
            path,
            input_names=["image"],
            output_names=["probabilities", "classes"],
            verbose=False,
        )
        program = ipusim.compile(path, precision=arguments.precision)

    with ipusim.Device(program) as device:
        result = device.run({"image": image.numpy()})
    labels = timm.data.ImageNetInfo()
    for probability, index in zip(
        result.outputs["probabilities"][0], result.outputs["classes"][0], strict=True
    ):
        print(f"{probability:6.1%}  {labels.index_to_description(int(index))}")
    print(f"\n{result.summary}")


if __name__ == "__main__":
    main()
