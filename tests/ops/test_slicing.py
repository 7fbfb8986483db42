"""Ops that only rearrange elements, in their old and new forms."""

import numpy as np
import pytest

from harness.command import check, check_bits, refused
from harness.data import any_bits, any_values, random_shape
from harness.models import Const, ints, op

END = np.iinfo(np.int64).max
START = np.iinfo(np.int64).min
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
IMAGE = np.arange(2 * 8 * 4 * 6, dtype=np.float32).reshape(2, 8, 4, 6)

CASES = {
    "identity": op("Identity", X),
    "squeeze all": op("Squeeze", X.reshape(1, 24, 1)),
    "squeeze": op("Squeeze", X.reshape(1, 24, 1), ints(-1)),
    "old squeeze": op("Squeeze", X.reshape(1, 24, 1), axes=[0], opset=11),
    "unsqueeze": op("Unsqueeze", X, ints(-1, 1)),
    "old unsqueeze": op("Unsqueeze", X, axes=[4, 0], opset=7),
    "concat": op("Concat", X, X[:, :0], Const(-X), X[:, :1], axis=-2),
    "split": op("Split", X, ints(1, 0, 3), axis=2, outputs=3),
    "uneven split": op("Split", X, axis=1, num_outputs=2, outputs=2),
    "even split": op("Split", X, axis=-1, outputs=2, opset=13),
    "old split": op("Split", X, axis=1, split=[2, 1], outputs=2, opset=9),
    "slice to the end": op("Slice", X, ints(1, -2), ints(END, END), ints(2, 1)),
    "slice backwards": op("Slice", X, ints(END), ints(START), ints(2), ints(-3)),
    "slice in a huge step": op("Slice", X, ints(1), ints(END), None, ints(END)),
    "empty slice": op("Slice", X, ints(2), ints(1), ints(2)),
    "old slice": op("Slice", X, starts=[1], ends=[END], axes=[1], opset=9),
    "old pad": op("Pad", X, pads=[0, 1, -1, 1, 0, 2], value=2.5, opset=10),
    "pad some axes": op("Pad", X, ints(1, 2, 3, 0), np.float32(-7), ints(-1, 0)),
    "pad nothing": op("Pad", X[:0], ints(1, 0, 0, 1, 0, 0), Const(np.float32(3))),
    "cut and reflect": op("Pad", X, ints(0, 0, -1, 0, 0, 2), mode="reflect"),
    "expand": op("Expand", X[:, :1], ints(3, 1, 5, 1)),
    "tile": op("Tile", X, ints(2, 1, 3)),
    "tile no times": op("Tile", X, ints(2, 0, 3)),
    "shape": op("Shape", X),
    "part of a shape": op("Shape", X, start=-2, end=9),
    "size": op("Size", X),
    "zeros": op("ConstantOfShape", ints(2, 3)),
    "depth to space": op("DepthToSpace", IMAGE, blocksize=2, opset=7),
    "pixel shuffle": op("DepthToSpace", IMAGE, blocksize=2, mode="CRD"),
    "space to depth": op("SpaceToDepth", IMAGE, blocksize=2),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnxruntime(name):
    check(CASES[name])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("dtype", [np.float16, np.int32])
@pytest.mark.parametrize("tiles", [1, 7])
def test_borders_may_be_wider_than_the_tensor(rng, tiles, dtype, mode):
    x = any_bits(rng, random_shape(rng, 3, 6), dtype)
    pads = rng.integers(0, 9, (2, 3))
    value = any_values(rng, [], dtype)
    fill = {"constant_values": value} if mode == "constant" else {}
    case = op("Pad", x, ints(*pads.ravel()), value, mode=mode)
    check_bits(case, np.pad(x, pads.T, mode, **fill), tiles=tiles)


def test_graphcore_views():
    check(op("Subsample", X, strides=[1, 2, 3]), X[:, ::2, ::3])
    check(op("Reverse", X, dimensions=[2, 0]), X[::-1, :, ::-1])


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (op("Squeeze", X, ints(1)), "axis 1 has length 3"),
        (op("Unsqueeze", X, ints(1, -4)), "one axis twice"),
        (op("Concat", X, X[:1], axis=1), "cannot join"),
        (op("Split", X, ints(END, END, 4), outputs=3), "cannot split an axis of length 2"),
        (op("Split", X, axis=1, outputs=2, opset=13), "cannot split an axis of length 3"),
        (op("Slice", X, ints(0), ints(1), ints(0), ints(0)), "must not be 0"),
        (op("Slice", X, ints(0), ints(1, 2)), "ends has 2 values, but it needs 1"),
        (op("Pad", X, ints(1, 1)), "it needs 6"),
        (op("Pad", X, ints(0, 0, START, 0, 0, 0)), "must be from"),
        (op("Pad", X, ints(0, 0, 0, 0, 0, 0), mode="mirror"), "'mirror'"),
        (op("Pad", X[:0], ints(1, 0, 0, 0, 0, 0), mode="edge"), "no elements"),
        (op("Expand", X, ints(5)), "do not broadcast"),
        (op("Tile", X, ints(END, 1, 1)), "too large"),
        (op("ConstantOfShape", ints(2, -1)), "negative"),
        (op("DepthToSpace", IMAGE, blocksize=3), "8 channels"),
        (op("SpaceToDepth", IMAGE, blocksize=0), "block size"),
        (op("Subsample", X, strides=[1, 0, 1]), "Strides invalid. 0 stride at index 1"),
    ],
)
def test_refusals(case, words):
    refused(case, "the_node", words)
