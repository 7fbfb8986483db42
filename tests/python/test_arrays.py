"""However an array lies in memory, it is read rightly or refused."""

import numpy as np
import pytest

import ipusim
from harness.command import assert_same_bits
from harness.models import op

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def transposed(like, given):
    program = ipusim.compile(op("Transpose", like).model, tiles=4)
    return ipusim.Device(program).run({"x0": given}).outputs["y0"]


@pytest.mark.parametrize(
    "given",
    [
        pytest.param(np.asfortranarray(X), id="fortran"),
        pytest.param(X[::-1, ::-1], id="reversed"),
        pytest.param(np.arange(48, dtype=np.float32).reshape(6, 8)[::2, 1::2], id="strided"),
        pytest.param(np.broadcast_to(X[1], X.shape), id="broadcast"),
        pytest.param(X.astype(">f4"), id="big-endian"),
        pytest.param(X.astype(">f8").T.copy().T, id="big-endian fortran double"),
        pytest.param(np.ndarray(X.shape, X.dtype, b"?" + X.tobytes(), 1), id="unaligned read-only"),
        pytest.param(X.tolist(), id="list"),
    ],
)
def test_layouts(given):
    assert_same_bits(transposed(X, given), np.array(given, np.float32).T)


@pytest.mark.parametrize("dtype", ["?", "f2", "f4", "f8", *(k + n for k in "iu" for n in "1248")])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_types_and_odd_shapes(dtype, shape):
    x = np.array(X.flat[1 : 1 + np.prod(shape, dtype=int)], dtype).reshape(shape)
    y = transposed(x, x)
    assert_same_bits(y, x.T)
    assert isinstance(y, np.ndarray)
    assert y.flags.writeable


@pytest.mark.parametrize("dtype", ["<i8", ">i8", ">i4"])
def test_64_bit_integers_stand_in_if_they_fit(dtype):
    x = np.array([[-(2**31), 2**31 - 1, 3], [4, 5, 6]], "i4")
    assert_same_bits(transposed(x, x.astype(dtype, order="F")), x.T)
    with pytest.raises(ipusim.Error, match="2147483648"):
        transposed(x, x.astype("i8") + 1)


def test_results_share_no_memory():
    device = ipusim.Device(ipusim.compile(op("Relu", X).model, tiles=4))
    first = device.run({"x0": X}).outputs["y0"]
    device.run({"x0": -X})
    del device
    assert_same_bits(first, X)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (X.T, r"shape.*\[4,3\].*\[3,4\]"),
        (X.astype(np.int32), "i32.*f32"),
        (X.astype(np.complex64), "complex64"),
        (X.astype(str), "<U"),
        (None, "object"),
        ([[1.0], [2.0, 3.0]], "is not an array"),
        (np.ma.masked_less(X, 3), "masked"),
    ],
)
def test_refusals_name_the_input(given, words):
    with pytest.raises(ipusim.Error, match=f"'x0'.*{words}"):
        transposed(X, given)


def test_inputs_must_be_named():
    with pytest.raises(ipusim.Error, match="dict from names to arrays"):
        ipusim.Device(ipusim.compile(op("Relu", X).model, tiles=4)).run([X])
