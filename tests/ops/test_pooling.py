import numpy as np
import pytest

from harness.command import check, refused
from harness.data import any_values, small_integers
from harness.models import Const, graph, node, op
from harness.reference import onnxruntime_outputs

TILES = [1, 7, 1472]


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)


def random_window(rng, axes):
    kernel = rng.integers(1, 4, axes)
    dilations = rng.integers(1, 3, axes)
    field = (kernel - 1) * dilations + rng.integers(2, [40, 12, 5][axes - 1], axes)
    shape = (rng.integers(1, 3), rng.choice([1, 3, 8, 32]), *field)
    return shape, {
        "kernel_shape": kernel.tolist(),
        "dilations": dilations.tolist(),
        "strides": rng.integers(1, 4, axes).tolist(),
        "pads": rng.integers(0, np.tile(kernel, 2)).tolist(),
        "ceil_mode": int(rng.integers(2)),
    }


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("tiles", TILES)
def test_max_pool_gives_the_first_maximum(rng, tiles, axes, dtype):
    shape, window = random_window(rng, axes)
    x = small_integers(rng, shape, dtype) - dtype(4)
    order = int(rng.integers(2))
    check(op("MaxPool", x, outputs=2, storage_order=order, **window), tiles=tiles)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("tiles", TILES)
def test_average_pool_rounds_once(rng, tiles, axes, dtype):
    shape, window = random_window(rng, axes)
    window["count_include_pad"] = int(rng.integers(2))
    x = small_integers(rng, shape, dtype, limit=2000)
    (exact,) = onnxruntime_outputs(op("AveragePool", x.astype(np.float32), **window))
    check(op("AveragePool", x, **window), exact.astype(dtype), tiles=tiles, compare=close)


@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_auto_pad(rng, kind, mode):
    x = any_values(rng, (1, 2, 7, 8), np.float32)
    check(op(kind, x, kernel_shape=[4, 3], strides=[2, 2], auto_pad=mode), compare=close)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_max_pool_keeps_nan_and_infinities(dtype):
    x = np.array([[[-np.inf, -np.inf, np.nan, 1, 2, np.inf]]], dtype)
    y = np.array([[[-np.inf, -np.inf, np.nan, np.nan, 2, np.inf, np.inf]]], dtype)
    at = np.array([[[0, 0, 2, 2, 4, 5, 5]]])
    check(op("MaxPool", x, outputs=2, kernel_shape=[2], pads=[1, 1]), y, at)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_max_pool_of_bytes(rng, dtype):
    x = any_values(rng, (1, 3, 6, 6), dtype)
    check(op("MaxPool", x, kernel_shape=[3, 3], pads=[1, 1, 1, 1]))


def test_more_taps_than_a_hardware_loop_or_a_half_can_count():
    x = np.zeros((1, 1, 5003), np.float16)
    x[..., 4999] = 1
    check(op("MaxPool", x, outputs=2, kernel_shape=[5001]), target="mk1")


@pytest.mark.parametrize("tiles", TILES)
def test_between_convolutions(rng, tiles):
    nodes = [
        node("Conv", "x w", "a", pads=[1, 1, 1, 1]),
        node("MaxPool", "a", "b", kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
        node("Conv", "b v", "y"),
        node("GlobalMaxPool", "y", "most"),
        node("GlobalAveragePool", "y", "mean"),
    ]
    x, w, v = (
        small_integers(rng, shape, np.float32)
        for shape in [(2, 4, 15, 16), (32, 4, 3, 3), (16, 32, 1, 1)]
    )
    check(graph(nodes, "y most mean", x=x, w=Const(w), v=Const(v)), tiles=tiles)


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"kernel_shape": [2]}, "kernel_shape is [2]"),
        ({"kernel_shape": [0, 2]}, "kernel's sizes"),
        ({"kernel_shape": [9, 2]}, "spans 9 elements"),
        ({"kernel_shape": [2, 2], "strides": [0, 1]}, "strides"),
        ({"kernel_shape": [2, 2], "pads": [2, 0, 0, 0]}, "smaller than the kernel"),
        ({"kernel_shape": [2, 2], "pads": [-1, 0, 0, 0]}, "negative"),
        ({"kernel_shape": [9000, 9000], "pads": [8999, 8999, 0, 0]}, "does not fit"),
    ],
)
def test_bad_windows(attributes, words):
    refused(op("MaxPool", np.zeros((1, 1, 4, 4), np.float32), **attributes), "the_node", words)
