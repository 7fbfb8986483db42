"""Models and profiles for the tests of reports."""

import json

import numpy as np

from harness.command import succeed, write_case
from harness.models import Const, graph, node

ODD_NAMES = ["</script><img src=x><!--", "=1+1", "свёртка 畳み込み {{script}} \"'\\&amp;"]
SMALL_TILES = {"base": "mk2", "tile_bytes": 32768}


def network(names=("conv", "relu", "matmul")):
    rng = np.random.default_rng(0)
    x, w, m = (
        rng.standard_normal(shape, np.float32)
        for shape in ((1, 8, 24, 24), (16, 8, 3, 3), (22, 40))
    )
    nodes = [
        node("Conv", "x w", "a", names[0]),
        node("Relu", "a", "b", names[1]),
        node("MatMul", "b m", "y", names[2]),
    ]
    return graph(nodes, "y", x=x, w=Const(w), m=Const(m))


def too_large(name="table", elements=40_000):
    """It does not fit on four of SMALL_TILES."""
    x = np.ones(elements, np.float32)
    return graph([node("Add", ["x", name], "y", "add")], "y", x=x, **{name: Const(x.cumsum())})


def profiled(case, folder, *flags, **machine):
    """Writes profile.json and report.html into `folder`, and returns the profile."""
    folder.mkdir(exist_ok=True)
    files = ["--profile", folder / "profile.json", "--report", folder / "report.html"]
    succeed(*write_case(case, folder, **machine), *files, *flags)
    return json.loads((folder / "profile.json").read_text())
