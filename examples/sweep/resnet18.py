"""Sweeps ResNet-18 over the number of tiles and the width of the exchange."""

import argparse
import sys
import tempfile
from pathlib import Path

import torch
import torchvision

import ipusim

GRID = {"tiles": [184, 368, 736], "exchange_bytes_per_cycle": [2, 4, 8]}


def export(path: Path) -> None:
    """Cycles do not depend on the weights, so seeded ones do."""
    torch.manual_seed(0)
    network = torchvision.models.resnet18().eval()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        unfinished = Path(folder) / path.name
        image = torch.zeros(1, 3, 224, 224)
        torch.onnx.export(network, (image,), unfinished, external_data=False, verbose=False)
        unfinished.rename(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output-dir", type=Path, default=Path("out/sweep"))
    parser.add_argument("--jobs", type=int, help="points at a time; by default, one for each core")
    parser.add_argument("--scheduler", help="the address of a Dask cluster to run on")
    arguments = parser.parse_args()

    model = arguments.output_dir / "resnet18.onnx"
    try:
        if not model.exists():
            export(model)
        result = ipusim.sweep(
            model,
            GRID,
            arguments.scheduler,
            output_dir=arguments.output_dir,
            jobs=arguments.jobs,
            precision="fp16",
            x="total_exchange_bytes_per_cycle",
            on_row=lambda row: print(*(row[name] for name in (*GRID, "status")), file=sys.stderr),
        )
    except (ipusim.Error, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"{result}\nThe table and the plot are in {arguments.output_dir}")


if __name__ == "__main__":
    main()
