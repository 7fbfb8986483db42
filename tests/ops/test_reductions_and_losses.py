import numpy as np
import pytest

from harness import reference
from harness.command import check, refused
from harness.data import any_values, small_integers
from harness.models import ints, op

TILES = [1, 7, 1472]
REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare"]


def check_close(case, *expected, **machine):
    def compare(actual, wanted):
        np.testing.assert_allclose(actual, np.asarray(wanted), 1e-5, 1e-6, strict=True)

    check(case, *expected, compare=compare, **machine)


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("tiles", TILES)
def test_reductions(rng, tiles, name):
    x = rng.uniform(0.5, 1.5, (5, 13, 9)).astype(np.float32)
    check_close(op(f"Reduce{name}", x, ints(0, -1), keepdims=0), tiles=tiles)


def test_reductions_keep_their_range():
    check(op("ReduceMean", np.full(999, 60000, np.float16), opset=11), np.float16([60000]))
    check(op("ReduceL2", np.float16([3000, 4000])), np.float16([5000]))
    x = np.float32([[1000, -np.inf], [-np.inf, -np.inf], [np.inf, 0]])
    check(op("ReduceLogSumExp", x, ints(1), keepdims=0), np.float32([1000, -np.inf, np.inf]))


@pytest.mark.parametrize(("op_type", "last"), [("ArgMax", 0), ("ArgMin", 0), ("ArgMax", 1)])
@pytest.mark.parametrize(("shape", "axis"), [((301, 3), 1), ((5001, 2), 0)])
@pytest.mark.parametrize("tiles", TILES)
def test_index_of_extreme(rng, tiles, shape, axis, op_type, last):
    x = small_integers(rng, shape, np.float32)
    check(op(op_type, x, axis=axis, select_last_index=last), tiles=tiles)


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 0), (1, 1)])
@pytest.mark.parametrize("tiles", TILES)
def test_cumulative_sum(rng, tiles, exclusive, reverse):
    x = small_integers(rng, (3, 37, 5), np.float32)
    check(op("CumSum", x, ints(1), exclusive=exclusive, reverse=reverse), tiles=tiles)


@pytest.mark.parametrize("descending", [0, 1])
def test_sort(rng, descending):
    x = small_integers(rng, (37, 3), np.float16)
    values, indices = reference.top_k(x, 37, 0, descending)
    case = op("Sort", x, outputs=2, axis=0, descending=descending, stable=1)
    check(case, values, indices.astype(np.int32))


@pytest.mark.parametrize("op_type", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
@pytest.mark.parametrize(("reduction", "tiles"), [("none", 1), ("sum", 7), ("mean", 1472)])
def test_onnx_losses(rng, op_type, reduction, tiles):
    x, weights = any_values(rng, (6, 5, 3), np.float32), rng.random(5, np.float32)
    labels = rng.integers(-1, 5, (6, 3))
    check_close(op(op_type, x, labels, weights, reduction=reduction, ignore_index=-1), tiles=tiles)


@pytest.mark.parametrize(
    ("name", "reduce"), [("None", np.array), ("Sum", np.sum), ("Mean", np.mean)]
)
def test_graphcore_losses(rng, name, reduce):
    p, labels = rng.random((9, 4), np.float32), rng.integers(0, 4, 9, np.int32)
    p[0] = 0
    check_close(op("IdentityLoss", p, reduction=name), reduce(p))
    check_close(op("L1", -p, reduction=name, **{"lambda": 0.5}), reduce(p / 2))
    check_close(
        op("Nll", p, labels, reduction=name), reduce(-np.log(p[range(9), labels].clip(1e-7)))
    )


def test_ignored_labels_do_not_count():
    x, labels = np.float32([[-1, -2], [-3, -4], [-5, -6]]), np.uint32([1, 7, 0])
    check(op("Nll", x, labels, ignoreIndex=7, inputIsLogProbability=1), np.float32(3.5))


def test_an_integer_mean_truncates():
    check(op("IdentityLoss", np.int32([3, 4, 4]), reduction="Mean"), np.int32(3))


@pytest.mark.parametrize("dtype", ["i8", "i4", "u4", "u8", "i2", "u2", "i1"])
@pytest.mark.parametrize("count", [2, 7, 70_001])
def test_an_integer_mean_is_exact_when_the_sum_does_not_fit(rng, dtype, count):
    limits = np.iinfo(dtype.replace("8", "4"))
    low, high = int(limits.min), int(limits.max)
    spans = [(low, low), (high, high), (low, low + 9), (high - 9, high), (low, high)]
    spans += [(max(low, -2), 1), (max(low, -1), 2)]
    x = np.array([rng.integers(first, last + 1, count) for first, last in spans])
    sums = x.sum(1)
    means = (np.sign(sums) * (abs(sums) // count)).astype(dtype)
    check(op("ReduceMean", x.astype(dtype), ints(1), keepdims=0), means, tiles=32)
    check(op("IdentityLoss", x[3].astype(dtype), reduction="Mean"), means[3], tiles=32)


def test_bad_losses_are_refused():
    x, labels = np.ones((2, 3), np.float32), np.zeros(2, np.int32)
    refused(op("Nll", x, labels[:1]), "the_node", "labels")
    refused(op("Nll", x, labels, reduction="Median"), "Median")
    refused(op("SoftmaxCrossEntropyLoss", x, labels, x[:, 0]), "3 classes")
