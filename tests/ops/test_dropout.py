import numpy as np
import pytest

from harness.command import check, refused, simulate
from harness.data import any_values
from harness.models import Const, op

TRAINS = Const(np.bool_(True))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("tiles", [1, 7, 1472])
def test_it_drops_its_ratio_and_scales_the_rest(rng, tiles, dtype):
    x = any_values(rng, (99, 101), dtype)
    case = op("Dropout", x, np.float32(0.75), np.bool_(True), outputs=2)
    y, mask = simulate(case, tiles=tiles).outputs
    np.testing.assert_array_equal(y, np.where(mask, 4 * x, 0), strict=True)
    assert abs(mask.mean() - 0.25) < 4 * np.sqrt(0.25 * 0.75 / x.size)


def test_it_drops_nothing_outside_training(rng):
    x = any_values(rng, 50, np.float32)
    ones = np.ones(50, bool)
    check(op("Dropout", x, outputs=2), x, ones)
    check(op("Dropout", x, np.float32(0.9), np.bool_(False), outputs=2), x, ones)
    check(op("Dropout", x, Const(np.float32(0)), TRAINS, outputs=2), x, ones)
    check(op("Dropout", x, outputs=2, opset=10, ratio=0.9), x, ones)
    check(op("Dropout", x, outputs=2, opset=6, is_test=1), x, np.float32(ones))


def test_the_seed_attribute_picks_the_mask():
    def mask(seed):
        case = op("Dropout", np.ones(4000, np.float32), None, TRAINS, outputs=2, seed=seed)
        return simulate(case).outputs[1]

    assert (mask(1) == mask(1)).all()
    assert abs((mask(1) == mask(2)).mean() - 0.5) < 0.04


def test_bad_dropouts():
    x = np.ones(3, np.float32)
    refused(op("Dropout", x, Const(np.float32(1)), TRAINS), "the_node", "ratio is 1")
    refused(op("Dropout", x, x), "the_node", "one value")
    refused(op("Dropout", np.int32([1])), "the_node", "floats")
