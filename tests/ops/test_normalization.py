import numpy as np
import pytest

from harness.command import check, refused, simulate
from harness.data import any_values
from harness.models import Const, graph, node, op
from harness.reference import onnxruntime_outputs

F32 = np.float32
SHAPE = (3, 12, 5, 7)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=1e-5, strict=True)


def statistics(rng, shape=12):
    """A scale, a bias, a mean and a variance."""
    return [
        *(any_values(rng, shape, F32) for _ in range(3)),
        rng.uniform(0.5, 2, shape).astype(F32),
    ]


# The op, the shapes of its other inputs, and its settings.
NORMS = [
    ("BatchNormalization", [12] * 4, {"epsilon": 0.1}),
    ("BatchNormalization", [12] * 4, {"training_mode": 1, "momentum": 0.7, "outputs": 3}),
    ("BatchNormalization", [SHAPE[1:]] * 4, {"spatial": 0, "opset": 7}),
    ("LayerNormalization", [7, 7], {"outputs": 3}),
    ("LayerNormalization", [(5, 7)], {"axis": 2, "epsilon": 0.1}),
    ("GroupNormalization", [12, 12], {"num_groups": 4}),
    ("InstanceNormalization", [12, 12], {}),
    ("LRN", [], {"size": 5, "alpha": 0.5, "beta": 0.6, "bias": 2.0}),
]


@pytest.mark.parametrize(("kind", "shapes", "settings"), NORMS)
@pytest.mark.parametrize("tiles", [1, 7, 1472])
def test_against_onnxruntime(rng, tiles, kind, shapes, settings):
    operands = [rng.uniform(0.5, 2, shape).astype(F32) for shape in shapes]
    x = any_values(rng, SHAPE, F32) + 2
    check(op(kind, x, *operands, **settings), tiles=tiles, compare=close)


@pytest.mark.parametrize(("kind", "shapes", "settings"), NORMS)
def test_half_is_rounded_once(rng, kind, shapes, settings):
    # The squares of these do not fit in f16.
    halves = [(any_values(rng, SHAPE, F32) * 300).astype(np.float16)]
    halves += [rng.uniform(0.5, 2, shape).astype(np.float16) for shape in shapes]
    exact = onnxruntime_outputs(op(kind, *(x.astype(F32) for x in halves), **settings))[0]
    y = simulate(op(kind, *halves, **settings)).outputs[0]
    assert y.dtype == np.float16
    np.testing.assert_allclose(y, exact, rtol=2**-11 * 1.01, atol=1e-5)


def test_old_training_form_has_five_outputs(rng):
    x = any_values(rng, SHAPE, F32)
    scale, bias, mean, variance = statistics(rng)
    batch = x.mean((0, 2, 3)), x.var((0, 2, 3))
    y = (np.moveaxis(x, 1, 3) - batch[0]) / np.sqrt(batch[1] + 1e-5) * scale + bias
    running = [0.9 * old + 0.1 * new for old, new in zip((mean, variance), batch, strict=True)]
    case = op("BatchNormalization", x, scale, bias, mean, variance, outputs=5, opset=9)
    check(case, np.moveaxis(y, 3, 1), *running, *batch, compare=close)


@pytest.mark.parametrize(("domain", "opset", "entries"), [("ai.graphcore", 11, 12), ("", 18, 4)])
def test_other_group_normalizations(rng, domain, opset, entries):
    x = any_values(rng, SHAPE, F32)
    scale, bias, _, _ = statistics(rng, entries)
    groups = x.reshape(12, -1)
    mean, inverse = groups.mean(1), 1 / np.sqrt(groups.var(1) + 1e-5)
    y = ((groups - mean[:, None]) * inverse[:, None]).reshape(3, entries, -1)
    expected = [(y * scale[:, None] + bias[:, None]).reshape(SHAPE), mean, inverse]
    outputs = 3 if domain else 1
    case = op("GroupNormalization", x, scale, bias, outputs=outputs, opset=opset, num_groups=4)
    case.model.graph.node[0].domain = domain
    check(case, *expected[:outputs], compare=close)


def conv_then_norm(rng, outputs="y", dtype=F32, bias=True, constant=Const):
    x, w, b = (any_values(rng, shape, dtype) for shape in [(2, 6, 5, 5), (12, 3, 3, 3), 12])
    norm = [Const(value.astype(dtype)) for value in statistics(rng)]
    nodes = [
        node("Conv", "x w b" if bias else "x w", "c", "conv", group=2),
        node("BatchNormalization", "c scale shift mean variance", "y", "norm"),
    ]
    names = ["scale", "shift", "mean", "variance"]
    operands = dict(zip(names, norm, strict=True))
    return graph(nodes, outputs, x=x, w=constant(w), b=Const(b), **operands)


def ops_that_ran(result):
    return {entry["name"] for entry in result.profile["ops"] if entry["tiles"]}


@pytest.mark.parametrize("bias", [True, False])
def test_batch_norm_folds_into_a_convolution(rng, bias):
    assert ops_that_ran(check(conv_then_norm(rng, bias=bias), compare=close)) == {"conv"}


def test_half_batch_norm_folds(rng):
    case = conv_then_norm(rng, dtype=np.float16)
    result = check(case, compare=lambda y, want: np.testing.assert_allclose(y, want, 2e-3, 2e-2))
    assert ops_that_ran(result) == {"conv"}


@pytest.mark.parametrize("settings", [{"outputs": "y c"}, {"constant": np.asarray}])
def test_batch_norm_stays_if_the_result_is_read_or_the_weights_vary(rng, settings):
    assert ops_that_ran(check(conv_then_norm(rng, **settings), compare=close)) == {"conv", "norm"}


def test_bad_operands(rng):
    x, v = any_values(rng, SHAPE, F32), np.ones(12, F32)
    refused(op("BatchNormalization", x, v, v, v[:5], v), "input 3 is f32[5]", "[12]")
    refused(op("GroupNormalization", x, v, v, num_groups=5), "12 channels", "5 groups")
    refused(op("LayerNormalization", x, v), "[12]")
    refused(op("LayerNormalization", x, v[:7], stash_type=11), "stash_type")
    refused(op("InstanceNormalization", x.astype(np.int32), v, v), "floats")
    refused(op("LRN", x, size=0), "size")
