"""ResNet-50 as Graphcore published it for the C600: f16 with half partials, at batch 4.

Prints the cycles on the chip by kind of step. Exits with 1 if they are over the limit, or a class
differs from onnxruntime's.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime

import ipusim
from figures import chip_cycles, print_steps
from network_files import CACHE, NETWORKS, onnx_file, sample_inputs
from poplibs import ROW_LIMIT

BATCH = 4
PUBLISHED_CYCLES = 850_000  # 7,062 images a second at 1.5 GHz


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=CACHE, help="the folder for the ONNX file")
    parser.add_argument("--steps", action="store_true", help="print each op's plan and steps")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    network = NETWORKS["resnet50"]
    model, inputs = onnx_file(network, cache=args.cache), sample_inputs(network, BATCH)
    program = ipusim.compile(
        model, "c600", precision="fp16", dims={"batch": BATCH}, options={"partialsType": "half"}
    )
    with ipusim.Device(program, threads=args.threads) as device:
        result = device.run(inputs)
    if args.steps:
        print_steps(result.profile)
    by_step: Counter[str] = Counter()
    for step in result.profile["steps"]:
        if step["kind"] != "host":
            by_step[step["name"].removeprefix(f"{step['op']}/")] += step["cycles"]
    for name, cycles in by_step.most_common():
        print(f"{cycles:>10,} {name}")

    cycles = chip_cycles(result.profile)
    ratio = cycles / PUBLISHED_CYCLES
    expected = onnxruntime.InferenceSession(model).run(None, inputs)[0]
    agrees = np.array_equal(result.outputs["logits"].argmax(-1), expected.argmax(-1))
    print(f"{cycles:>10,} in all: {ratio:.2f} times the published {PUBLISHED_CYCLES:,}")
    print("The classes", "are" if agrees else "are NOT", "onnxruntime's.")
    return 0 if agrees and ratio <= ROW_LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
