import numpy as np
import pytest

from harness.command import check, refused, simulate
from harness.data import small_integers
from harness.models import Const, op


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
@pytest.mark.parametrize(
    ("left", "right", "tiles"),
    [
        ((37, 50), (50, 21), 1),
        ((37, 50), (50, 21), 1472),
        ((5,), (5,), 7),
        ((5,), (2, 5, 3), 7),
        ((2, 3, 5), (5,), 7),
        ((3, 9, 17), (17, 5), 7),
        ((9, 17), (3, 17, 5), 7),
        ((2, 3, 9, 17), (2, 3, 17, 5), 1472),
        ((2, 1, 4, 3, 7), (3, 4, 7, 5), 7),
        ((3, 0), (0, 2), 7),
        ((0, 3, 2), (2, 2), 7),
    ],
)
def test_matmul(rng, left, right, tiles, dtype):
    a, b = small_integers(rng, left, dtype), small_integers(rng, right, dtype)
    check(op("MatMul", a, b), a @ b, tiles=tiles)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("addend", [(), (5,), (1, 5), (7, 1), (7, 5)])
@pytest.mark.parametrize(("alpha", "beta"), [(1.0, 1.0), (0.5, -2.0)])
def test_gemm(rng, alpha, beta, addend, dtype):
    a, b, c = (small_integers(rng, shape, dtype) for shape in [(19, 7), (5, 19), addend])
    case = op("Gemm", a, Const(b), c, transA=1, transB=1, alpha=alpha, beta=beta)
    check(case, alpha * a.T @ b.T + beta * c, tiles=7)


def test_hints_reach_the_planner(rng):
    a = small_integers(rng, (16, 16), np.float16)
    case = op("MatMul", a, a, __partials_type="HALF", __available_memory=0.25)
    log = simulate(case, env={"POPLIBS_LOG_LEVEL": "DEBUG"}).log
    lines = [line.split() for line in log.splitlines()]
    assert ["partialsType", "half"] in lines
    assert ["availableMemoryProportion", "0.25"] in lines


def test_mismatched_operands_are_refused():
    x = np.ones((2, 3), np.float32)
    refused(op("MatMul", x, x), "the_node", "3 columns meet 2 rows")
    refused(op("MatMul", x, np.float32(1)), "at least one axis")
    refused(op("Gemm", x[None], x.T), "matrices")
    refused(op("Gemm", x, x.T, x), "the_node")
