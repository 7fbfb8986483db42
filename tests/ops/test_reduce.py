import numpy as np
import pytest

from harness.command import check, refused, simulate
from harness.data import EDGE_TILE_COUNTS, TILE_COUNTS, any_values, random_shape, small_integers
from harness.models import ints, op
from harness.reference import assert_within_rounding


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.uint32])
@pytest.mark.parametrize("tiles", TILE_COUNTS)
def test_random_axes(rng, tiles, dtype):
    x = small_integers(rng, random_shape(rng, rng.integers(2, 5), 13), dtype)
    axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)].tolist()
    keep = int(rng.integers(2))
    expected = x.sum(tuple(axes), np.float64, keepdims=bool(keep)).astype(dtype)
    check(op("ReduceSum", x, ints(*axes), keepdims=keep), expected, tiles=tiles)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("tiles", [4, 1472])
def test_long_and_short_sums_are_within_rounding(rng, tiles, axis, dtype):
    x = any_values(rng, (3, 5001), dtype)
    (y,) = simulate(op("ReduceSum", x, ints(axis), keepdims=0), tiles=tiles).outputs
    assert y.dtype == dtype
    wide = x.astype(np.float64)
    assert_within_rounding(y, wide.sum(axis), abs(wide).sum(axis), x.shape[axis])


@pytest.mark.parametrize("tiles", EDGE_TILE_COUNTS)
def test_half_is_summed_in_float(tiles):
    check(op("ReduceSum", np.float16([2048] + [1] * 4000)), np.float16([6048]), tiles=tiles)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int8, np.uint16])
def test_integers_wrap(rng, dtype):
    x = any_values(rng, (5, 99), dtype)
    check(op("ReduceSum", x, ints(-1)), x.sum(-1, dtype, keepdims=True))


def test_every_way_to_give_the_axes(rng):
    x = small_integers(rng, (3, 4, 5), np.float32)
    check(op("ReduceSum", x, opset=11, axes=[-1, 0]))
    check(op("ReduceSum", x, opset=11, keepdims=0))
    check(op("ReduceSum", x, opset=13))
    check(op("ReduceSum", x, ints()))
    check(op("ReduceSum", x, ints(), noop_with_empty_axes=1))
    check(op("ReduceSum", x, np.int64([1])))


def test_scalar_and_empty():
    check(op("ReduceSum", np.float32(3)), np.float32(3))
    check(op("ReduceSum", np.zeros((2, 0), np.float32), ints(1)), np.zeros((2, 1), np.float32))
    check(op("ReduceSum", np.zeros((2, 0), np.float32), ints(0)), np.zeros((1, 0), np.float32))


def test_bad_axes():
    x = np.ones((2, 3), np.float32)
    refused(op("ReduceSum", x, ints(2)), "the_node", "Axis 2", "f32[2,3]")
    refused(op("ReduceSum", x, axes=[0]), "the_node", "'axes'")
