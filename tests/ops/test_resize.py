"""Resize, Upsample and ConvTranspose: the ops that enlarge a field."""

import numpy as np
import pytest

from harness.command import check, refused
from harness.data import any_values, small_integers
from harness.models import Const, ints, op
from harness.reference import onnxruntime_outputs

F32 = np.float32
TILES = [1, 7, 1472]
COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, strict=True)


def reals(*values):
    return Const(np.array(values, F32))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("coordinates", COORDINATES)
def test_resize(rng, coordinates, mode):
    x = any_values(rng, (2, 3, 7, 11), F32)
    settings = {"mode": mode, "coordinate_transformation_mode": coordinates}
    case = op("Resize", x, None, None, ints(2, 3, 16, 4), **settings)
    check(case, tiles=rng.choice(TILES), compare=close)


@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "linear", "antialias": 1},
        {"mode": "cubic", "antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5},
        {"mode": "linear", "keep_aspect_ratio_policy": "not_larger"},
        {"nearest_mode": "ceil", "keep_aspect_ratio_policy": "not_smaller"},
        {"nearest_mode": "round_prefer_ceil"},
    ],
)
def test_resize_some_axes(rng, settings):
    x = any_values(rng, (1, 2, 12, 20), F32)
    check(op("Resize", x, None, None, ints(5, 6), axes=[3, 2], **settings), compare=close)


def test_crop_extrapolates(rng):
    x = any_values(rng, (1, 2, 6, 6), F32)
    region = reals(0, 0, -0.3, 0.4, 1, 1, 0.9, 1.5)
    settings = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    case = op("Resize", x, region, None, ints(1, 2, 4, 7), mode="linear", **settings)
    check(case, compare=close)


def test_half_is_rounded_once(rng):
    x = small_integers(rng, (1, 2, 5, 6), F32, limit=2000)
    (exact,) = onnxruntime_outputs(op("Resize", x, None, reals(1, 1, 2, 4), mode="linear"))
    case = op("Resize", x.astype(np.float16), None, reals(1, 1, 2, 4), mode="linear")
    check(case, exact.astype(np.float16))


@pytest.mark.parametrize(("mode", "dtype"), [("nearest", np.int32), ("linear", F32)])
def test_old_forms(rng, mode, dtype):
    x = any_values(rng, (1, 2, 3, 4), dtype)
    scales = [1.0, 1.0, 2.0, 3.0]
    (y,) = check(op("Upsample", x, scales=scales, mode=mode, opset=7), compare=close).outputs
    check(op("Upsample", x, reals(*scales), mode=mode, opset=9), y)
    check(op("Resize", x, reals(*scales), mode=mode, opset=10), y)
    first = {"height_scale": 2.0, "width_scale": 3.0, "mode": mode.replace("lin", "bilin")}
    check(op("Upsample", x, opset=6, **first), y)


def test_bad_resizes():
    x = np.zeros((2, 2), F32)
    refused(op("Resize", x), "scales or sizes")
    refused(op("Resize", x, None, reals(1, -1)), "positive")
    refused(op("Resize", x, None, reals(2)), "scales has 1")
    refused(op("Resize", x, None, reals(1, 1e9)), "table")
    refused(op("Resize", x, None, reals(1, 2), mode="area"), "'area'", "cubic")
    refused(op("Resize", x.astype(np.int32), None, reals(1, 2), mode="linear"), "i32")


@pytest.mark.parametrize(
    ("field", "settings"),
    [
        ([9], {"strides": [3], "pads": [4, 1], "output_padding": [2]}),
        ([5, 6], {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 3], "group": 2}),
        ([5, 6], {"strides": [2, 2], "output_shape": [10, 11]}),
        ([5, 6], {"strides": [2, 2], "auto_pad": "SAME_UPPER", "group": 4}),
        ([3, 4, 2], {"strides": [2, 1, 2], "auto_pad": "SAME_LOWER"}),
    ],
)
@pytest.mark.parametrize("tiles", TILES)
def test_conv_transpose(rng, tiles, field, settings):
    shapes = [(2, 4, *field), (4, 3, *[3] * len(field)), 3 * settings.get("group", 1)]
    x, w, bias = (small_integers(rng, shape, F32) for shape in shapes)
    check(op("ConvTranspose", x, w if tiles == 7 else Const(w), bias, **settings), tiles=tiles)


def test_bad_conv_transposes():
    x, w = np.zeros((1, 4, 3), F32), np.zeros((4, 2, 2), F32)
    refused(op("ConvTranspose", x, w[:3]), "4 channels", "take 3")
    refused(op("ConvTranspose", x, w, group=3), "3 groups")
    refused(op("ConvTranspose", x, w, output_shape=[3, 3]), "output_shape")
