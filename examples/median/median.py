"""A 3x3 median filter over a photograph. docs/tutorials/median-filter.md explains it."""

from itertools import product
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter

import ipusim
from ipusim import poplar

HERE = Path(__file__).parent
BLOCK = 16


def build(height: int, width: int) -> ipusim.Program:
    graph = poplar.Graph("mk2")
    image = graph.add_variable(np.float32, (height, width), "image")
    result = graph.add_variable(np.float32, (height, width), "result")

    padded = poplar.concat([image[:1], image, image[-1:]], axis=0)
    padded = poplar.concat([padded[:, :1], padded, padded[:, -1:]], axis=1)

    fields: dict[str, poplar.Field] = {
        "window": poplar.Input(np.float32),
        "out": poplar.Output(np.float32),
        "rows": poplar.Scalar(np.uint32),
        "columns": poplar.Scalar(np.uint32),
    }
    codelet = graph.add_codelet(HERE / "median3x3.s", fields)

    medians = graph.add_compute_set("median")
    corners = product(range(0, height, BLOCK), range(0, width, BLOCK))
    for tile, (y, x) in enumerate(corners):
        block = np.s_[y : y + BLOCK, x : x + BLOCK]
        graph.set_tile_mapping(image[block], tile)
        graph.set_tile_mapping(result[block], tile)
        rows, columns = result[block].shape
        window = padded[y : y + rows + 2, x : x + columns + 2]
        graph.add_vertex(
            medians,
            codelet,
            tile,
            {"window": window, "out": result[block], "rows": rows, "columns": columns},
        )

    return graph.compile(
        [
            poplar.HostInput("photo", image),
            poplar.Execute(medians),
            poplar.HostOutput("filtered", result),
        ]
    )


def main() -> None:
    photo = np.load(HERE / "../edges/inputs/photo.npy")[0, 0].astype(np.float32)
    program = build(*photo.shape)
    with ipusim.Device(program) as device:
        result = device.run({"photo": photo})
    expected = median_filter(photo, size=3, mode="nearest")
    np.testing.assert_array_equal(result.outputs["filtered"], expected)
    print(f"All {expected.size:,} pixels equal SciPy's.")
    for step in result.profile["steps"]:
        print(f"{step['name']:<20}{step['kind']:<9}{step['cycles']:>8,} cycles")

    folder = Path("out/median")
    program.save(folder / "median.ipux")
    np.save(folder / "photo.npy", photo)
    np.save(folder / "filtered.npy", expected)


if __name__ == "__main__":
    main()
