import numpy as np
import pytest

from harness import reference
from harness.command import check, simulate
from harness.data import MACHINES, any_values, random_shape, small_integers
from harness.models import Const, op


def random_depthwise(rng, draw, dtype):
    axes = int(rng.choice([1, 2, 2]))
    groups = int(rng.choice([2, 3, 8, 16, 21, 48]))
    kernel = np.array(random_shape(rng, axes, 5))
    attributes = {
        "group": groups,
        "strides": random_shape(rng, axes, 3),
        "dilations": random_shape(rng, axes, 2),
        "pads": rng.integers(0, 3, 2 * axes).tolist(),
    }
    field = (kernel - 1) * attributes["dilations"] + random_shape(rng, axes, 12)
    shapes = [(int(rng.integers(1, 3)), groups, *field), (groups, 1, *kernel), (groups,)]
    return [draw(rng, shape, dtype) for shape in shapes[: rng.integers(2, 4)]], attributes


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("target", "tiles"), MACHINES)
def test_small_integers_are_exact(rng, target, tiles, dtype, seed):
    operands, attributes = random_depthwise(rng, small_integers, dtype)
    expected = reference.conv(*operands, **attributes).astype(dtype)
    check(op("Conv", *operands, **attributes), expected, target=target, tiles=tiles)


@pytest.mark.parametrize(("target", "tiles"), MACHINES)
def test_half_partials_are_within_their_rounding(rng, target, tiles):
    operands, attributes = random_depthwise(rng, any_values, np.float16)
    case = op("Conv", *operands, **attributes)
    (y,) = simulate(case, target=target, tiles=tiles, options={"partialsType": "half"}).outputs
    reference.assert_conv_close(y, *operands, partials=np.float16, **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_multiplication_costs_under_two_cycles_and_nan_stays_in_its_channel(rng, dtype):
    x, w = small_integers(rng, (1, 32, 30, 30), dtype), small_integers(rng, (32, 1, 3, 3), dtype)
    x[0, 5] = np.nan
    expected = reference.conv(x, w, group=32).astype(dtype)
    result = check(op("Conv", x, Const(w), group=32), expected, tiles=1)
    assert result.op()["plan"].startswith("depthwise")
    assert result.op()["cycles"] < 2 * expected.size * 9
