"""The NumPy references agree with onnxruntime, and with answers worked out by hand."""

import numpy as np
import pytest

from harness import reference
from harness.data import any_values, small_integers
from harness.models import op, top_k
from harness.random_conv import random_conv
from harness.reference import onnxruntime_outputs


@pytest.mark.parametrize("seed", range(40))
def test_conv(rng, seed):
    operands, attributes = random_conv(rng, small_integers, np.float32)
    (expected,) = onnxruntime_outputs(op("Conv", *operands, **attributes))
    np.testing.assert_array_equal(reference.conv(*operands, **attributes), expected)


def test_input_dilation_is_a_transposed_convolution(rng):
    x, w = (small_integers(rng, shape, np.float32) for shape in [(2, 3, 4, 5), (4, 3, 3, 2)])
    flipped = w[:, :, ::-1, ::-1].swapaxes(0, 1).copy()
    (expected,) = onnxruntime_outputs(op("ConvTranspose", x, flipped, strides=[2, 3]))
    actual = reference.conv(x, w, inDilations=[2, 3], pads=[2, 1, 2, 1])
    np.testing.assert_array_equal(actual, expected)


def test_output_padding_gets_the_bias():
    y = reference.conv(np.array([[[1, 2]]]), np.array([[[3]]]), np.array([10]), outPads=[1, 2])
    assert y.tolist() == [[[10, 13, 16, 10, 10]]]


def test_the_bound_admits_onnxruntime_but_not_half_precision(rng):
    x, w = (any_values(rng, shape, np.float32) for shape in [(1, 8, 9, 9), (4, 8, 3, 3)])
    (y,) = onnxruntime_outputs(op("Conv", x, w))
    reference.assert_conv_close(y, x, w)
    with pytest.raises(AssertionError):
        reference.assert_conv_close(y.astype(np.float16).astype(np.float32), x, w)


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_top_k(rng, axis, largest):
    x = small_integers(rng, (9, 7, 11), np.float32)
    expected = onnxruntime_outputs(top_k(x, 5, axis=axis, largest=largest))
    for ours, theirs in zip(reference.top_k(x, 5, axis, largest), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_top_k_order_of_nans_and_zeros():
    x = np.array([0.0, -np.nan, np.inf, -0.0, np.nan, -1], np.float32)
    assert reference.top_k(x, 6)[1].tolist() == [1, 4, 2, 0, 3, 5]
    assert reference.top_k(x, 6, largest=0)[1].tolist() == [5, 0, 3, 2, 1, 4]
    assert reference.top_k(x, 4, sorted=0)[1].tolist() == [0, 1, 2, 4]


@pytest.mark.parametrize("axes", [(0,), (2, 0), (-1,), None])
def test_median_values(rng, axes):
    x = any_values(rng, (4, 5, 6), np.float32)
    expected = np.quantile(x, 0.5, axes, method="lower", keepdims=True)
    np.testing.assert_array_equal(reference.median(x, axes)[0], expected, strict=True)


def test_median_indices():
    assert reference.median(np.arange(15).reshape(3, 5), keepdims=0)[1] == 7
    assert reference.median(np.array([5, 5, 5, 5, 5]))[1] == [2]
    assert reference.median(np.array([1, np.nan, 0, np.nan]))[1] == [1]
