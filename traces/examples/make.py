"""Writes trace.json and poplibs.log into the folder given, or else beside this file."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx

HERE = Path(__file__).resolve().parent
IPUSIM = os.environ.get("IPUSIM", HERE.parent.parent / "build" / "ipusim")
MODEL = """
<ir_version: 10, opset_import: ["" : 21]>
example (float16[1,4,8,8] image, float16[8,4,3,3] filters) => (float16[8,3] best, int64[8,3] at)
<int64[1] k = {3}> {
    responses = Conv<pads = [1, 1, 1, 1]>(image, filters)
    rows = Flatten<axis = 2>(responses)
    best, at = TopK(rows, k)
}
"""


def main(folder: Path) -> None:
    model = onnx.parser.parse_model(MODEL)
    for node in model.graph.node:
        node.name = node.op_type.lower()
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        flags = ["--tiles", "4", "--random-inputs", "--trace", folder / "trace.json"]
        done = subprocess.run(
            [IPUSIM, "run", file.name, *flags],
            env={"POPLIBS_LOG_LEVEL": "DEBUG"},
            stderr=subprocess.PIPE,
            check=True,
        )
    (folder / "poplibs.log").write_bytes(done.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE)
