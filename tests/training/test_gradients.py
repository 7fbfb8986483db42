"""Every gradient rule, against PyTorch in float64."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from onnx import TensorProto

import ipusim
from harness.data import any_values, random_shape, small_integers
from harness.models import Const, graph, ints, median, multi_conv, node, op, top_k
from harness.random_conv import random_conv
from harness.torch_conv import torch_conv

F32 = np.float32


def device_gradients(case, names, loss="loss", tiles=4, **training):
    anchors = [f"Gradient___{name}" for name in names]
    step = ipusim.Step(training=ipusim.Training(loss, **training))
    program = ipusim.compile(case.model, tiles=tiles, anchors=anchors, anchors_only=True, step=step)
    outputs = ipusim.Device(program).run(case.inputs).outputs
    return [outputs[anchor] for anchor in anchors]


def add_loss(case, weights):
    """The sum of the first outputs' elements, each with a weight of its own."""
    nodes, total = [], None
    for i, name in enumerate(case.output_names[: len(weights)]):
        nodes += [
            node("Mul", [name, f"dy{i}"], f"p{i}"),
            node("ReduceSum", f"p{i}", f"s{i}", keepdims=0),
            node("Add", [total, f"s{i}"], f"t{i}") if total else node("Identity", "s0", "t0"),
        ]
        total = f"t{i}"
    nodes.append(node("Identity", total, "loss"))
    extra = graph(nodes, "loss", **{f"dy{i}": w for i, w in enumerate(weights)})
    case.model.graph.node.extend(extra.model.graph.node)
    case.model.graph.input.extend(extra.model.graph.input)
    case.inputs.update(extra.inputs)


def check(rng, case, function, tiles=4, exact=False):
    """`function` takes the case's inputs as tensors. Small integers make gradients exact."""
    floats = {name: x for name, x in case.inputs.items() if x.dtype.kind == "f"}
    tensors = {name: torch.tensor(x) for name, x in case.inputs.items()}
    tensors.update({name: tensors[name].double().requires_grad_() for name in floats})
    results = function(*tensors.values())
    results = [results] if isinstance(results, torch.Tensor) else list(results)
    draw = small_integers if exact else any_values
    dtype = next(iter(floats.values())).dtype
    weights = [draw(rng, tuple(y.shape), dtype) for y in results]
    torch.autograd.backward(results, [torch.tensor(w).double() for w in weights])
    add_loss(case, weights)
    for name, actual in zip(floats, device_gradients(case, floats, tiles=tiles), strict=True):
        gradient = tensors[name].grad
        expected = np.zeros(floats[name].shape) if gradient is None else gradient.numpy()
        assert (actual.dtype, actual.shape) == (dtype, expected.shape)
        if exact:
            np.testing.assert_array_equal(actual, expected.astype(dtype), name)
        else:
            np.testing.assert_allclose(
                actual, expected, 2e-5, 2e-6 * abs(expected).max(), True, name
            )


@pytest.mark.parametrize("seed", range(40))
def test_conv(rng, seed):
    dtype = np.float16 if seed % 4 == 3 else F32
    operands, attributes = random_conv(rng, small_integers, dtype)
    case = op("Conv", *operands, **attributes)
    tiles = [1, 4, 7, 64, 4][seed % 5]
    check(rng, case, lambda *x: torch_conv(*x, **attributes), tiles, exact=True)


@pytest.mark.parametrize("seed", range(8))
def test_depthwise_conv(rng, seed):
    groups, dtype = int(rng.choice([3, 16, 20])), [F32, np.float16][seed % 2]
    attributes = {
        "strides": random_shape(rng, 2, 3),
        "dilations": random_shape(rng, 2, 2),
        "pads": rng.integers(0, 3, 4).tolist(),
    }
    x = small_integers(rng, (2, groups, *rng.integers(7, 16, 2)), dtype)
    w = small_integers(rng, (groups, 1, *random_shape(rng, 2, 4)), dtype)
    case = op("Conv", x, w, group=groups, **attributes)
    check(rng, case, lambda *x: torch_conv(*x, **attributes), [1, 4, 7, 64][seed // 2], exact=True)


@pytest.mark.parametrize("seed", range(12))
def test_multi_conv(rng, seed):
    convs = [random_conv(rng, small_integers, F32, multi=True) for _ in range(1 + seed % 3)]
    joined = {key: [x for _, each in convs for x in each[key]] for key in convs[0][1]}
    case = multi_conv(*(operands for operands, _ in convs), **joined)
    used = convs[:2]  # the loss does not depend on a third

    def function(*tensors):
        rest = iter(tensors)
        return [torch_conv(*(next(rest) for _ in x), **attributes) for x, attributes in used]

    check(rng, case, function, [4, 64][seed % 2], exact=True)


def test_conv_that_sees_mostly_padding(rng):
    attributes = {"strides": [7, 1], "dilations": [1, 3], "pads": [5, 4, 3, 6]}
    x, w = small_integers(rng, (2, 3, 3, 2), F32), small_integers(rng, (4, 3, 1, 2), F32)
    case = op("Conv", x, w, **attributes)
    check(rng, case, lambda *x: torch_conv(*x, **attributes), exact=True)


def test_conv_passes_are_logged_and_named(rng, monkeypatch, capfd):
    monkeypatch.setenv("POPLIBS_LOG_LEVEL", "DEBUG")
    operands = [any_values(rng, shape, F32) for shape in [(1, 2, 5), (3, 2, 2), (3,)]]
    case = op("Conv", *operands)
    add_loss(case, [np.ones((1, 3, 4), F32)])
    anchors = [f"Gradient___x{i}" for i in range(3)]
    step = ipusim.Step(training=ipusim.Training("loss"))
    program = ipusim.compile(case.model, tiles=4, anchors=anchors, step=step)
    log = capfd.readouterr().err
    assert [name in log for name in ("TRAINING_FWD", "TRAINING_BWD", "TRAINING_WU")] == [True] * 3
    assert "INFERENCE_FWD" not in log
    profile = str(ipusim.Device(program).run(case.inputs).profile)
    for part in ("data", "weights", "bias"):
        assert f"the_node/grad/{part}" in profile


@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 19), (19, 33)],
        [(3, 4, 5), (3, 5, 2)],
        [(2, 1, 4, 5), (3, 5, 6)],
        [(7,), (2, 7, 3)],
        [(3, 7), (7,)],
    ],
    ids=str,
)
def test_matmul(rng, shapes):
    case = op("MatMul", *(small_integers(rng, shape, F32) for shape in shapes))
    check(rng, case, torch.matmul, exact=True)


def test_gemm(rng):
    operands = [small_integers(rng, shape, F32) for shape in [(6, 5), (9, 6), (9,)]]
    case = op("Gemm", *operands, transA=1, transB=1, alpha=2.0, beta=0.5)
    check(rng, case, lambda a, b, c: 2 * a.T @ b.T + 0.5 * c, exact=True)


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_top_k(rng, largest, is_sorted, axis):
    x = any_values(rng, random_shape(rng, 3, 12), F32)
    k = int(rng.integers(1, x.shape[axis] + 1))

    def function(x):
        indices = x.topk(k, axis, bool(largest)).indices
        return x.gather(axis, indices if is_sorted else indices.sort(axis).values)

    check(rng, top_k(x, k, axis=axis, largest=largest, sorted=is_sorted), function, exact=True)


def test_median(rng):
    case = median(any_values(rng, (4, 5, 6), F32), axes=[0, 2], keepdims=0)
    check(rng, case, lambda x: x.transpose(0, 1).flatten(1).median(1).values, exact=True)


def test_integers_have_gradients():
    nodes = [node("ReduceMedian", "x", "m i", axes=[1]), node("ReduceSum", "m", "loss", keepdims=0)]
    case = graph(nodes, "loss", x=np.array([[5, 1, 3], [7, 8, 9]], np.int32))
    (gradient,) = device_gradients(case, ["x"])
    assert gradient.dtype == np.int32
    assert gradient.tolist() == [[0, 0, 1], [0, 1, 0]]


REDUCTIONS = {
    "ReduceSum": torch.sum,
    "ReduceMax": torch.amax,
    "ReduceMin": torch.amin,
    "ReduceProd": lambda x, axes: x.prod(axes[1]).prod(axes[0]),
}


@pytest.mark.parametrize("axes", [(0, 1), (0, 2), (1, 2)], ids=str)
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_with_ties_and_zeros(rng, name, axes):
    case = op(name, small_integers(rng, (3, 2, 4), F32), ints(*axes), keepdims=0)
    check(rng, case, lambda x: REDUCTIONS[name](x, axes))


UNARY = {
    "Abs": torch.abs,
    "Ceil": torch.ceil,
    "Cos": torch.cos,
    "Elu": F.elu,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Expm1": torch.expm1,
    "Floor": torch.floor,
    "GeluErf": F.gelu,
    "HardSwish": F.hardswish,
    "LeakyRelu": F.leaky_relu,
    "Log": torch.log,
    "Log1p": torch.log1p,
    "LogSoftmax": lambda x: x.log_softmax(-1),
    "Neg": torch.neg,
    "Reciprocal": torch.reciprocal,
    "Relu": torch.relu,
    "Round": torch.round,
    "Selu": F.selu,
    "Sigmoid": torch.sigmoid,
    "Sign": torch.sign,
    "Sin": torch.sin,
    "Softmax": lambda x: x.softmax(-1),
    "Softplus": F.softplus,
    "Sqrt": torch.sqrt,
    "Tanh": torch.tanh,
}


@pytest.mark.parametrize("name", UNARY)
def test_unary(rng, name):
    x = any_values(rng, (7, 13), F32)
    x[0, 0] = 0
    is_positive = name in ("Log", "Log1p", "Reciprocal", "Sqrt")
    check(rng, op(name, abs(x) + 0.1 if is_positive else x), UNARY[name])


BINARY = {
    "Add": torch.add,
    "Atan2": torch.atan2,
    "Div": torch.div,
    "Fmod": torch.fmod,
    "Max": torch.maximum,
    "Min": torch.minimum,
    "Mul": torch.mul,
    "Remainder": torch.remainder,
    "Sub": torch.sub,
}


@pytest.mark.parametrize("shapes", [[(4, 5), (4, 5)], [(3, 1, 5), (4, 1)], [(), (6,)]], ids=str)
@pytest.mark.parametrize("name", BINARY)
def test_binary(rng, name, shapes):
    check(rng, op(name, *(any_values(rng, shape, F32) for shape in shapes)), BINARY[name])


@pytest.mark.parametrize("exponent", [1, 2, 3, -1, 0.5, 2.5, None])
def test_pow(rng, exponent):
    x = any_values(rng, (5, 6), F32)
    if exponent is None:
        check(rng, op("Pow", abs(x) + 0.1, any_values(rng, (6,), F32)), torch.pow)
        return
    if exponent >= 1:
        x[0, 0] = 0
    base = x if isinstance(exponent, int) else abs(x)
    check(rng, op("Pow", base, Const(np.array(exponent, F32))), lambda x: x**exponent)


def test_losses_of_graphcore(rng):
    x = any_values(rng, (4, 7), F32)
    for name, reduce in {"Sum": torch.sum, "Mean": torch.mean, "None": torch.clone}.items():
        check(rng, op("IdentityLoss", x, reduction=name), reduce)
        l1 = op("L1", x, reduction=name, **{"lambda": 0.25})
        check(rng, l1, lambda x, reduce=reduce: reduce(0.25 * x.abs()))


def test_where(rng):
    operands = [
        any_values(rng, (4, 5), bool),
        any_values(rng, 5, F32),
        any_values(rng, (4, 5), F32),
    ]
    check(rng, op("Where", *operands), torch.where)


def test_casts(rng):
    nodes = [
        node("Cast", "x", "half", to=TensorProto.FLOAT16),
        node("Cast", "half", "y", to=TensorProto.FLOAT),
        node("Cast", "x", "whole", to=TensorProto.INT32),
        node("Cast", "whole", "z", to=TensorProto.FLOAT),
    ]
    case = graph(nodes, "y z", x=small_integers(rng, 9, F32))
    check(rng, case, lambda x: (x * 1, x.trunc()), exact=True)


VIEWS = {
    "reshape": (lambda x: op("Reshape", x, ints(6, -1)), lambda x: x.reshape(6, -1)),
    "transpose": (lambda x: op("Transpose", x, perm=[1, 2, 0]), lambda x: x.permute(1, 2, 0)),
    "expand": (lambda x: op("Expand", x, ints(2, 1, 1, 1)), lambda x: x.expand(2, -1, -1, -1)),
    "concat": (lambda x: op("Concat", x, x[:, :2], axis=1), lambda *x: torch.cat(x, 1)),
    "split": (
        lambda x: op("Split", x, ints(1, 3), outputs=2, axis=1),
        lambda x: x.split([1, 3], 1),
    ),
    "pad": (
        lambda x: op("Pad", x, ints(1, 0, -2, 0, 2, 1)),
        lambda x: F.pad(x, [-2, 1, 0, 2, 1, 0]),
    ),
    "slice": (
        lambda x: op("Slice", x, ints(1, 6), ints(4, 0), ints(1, 2), ints(2, -3)),
        lambda x: x[:, 1::2][..., [6, 3]],
    ),
    "empty slice": (lambda x: op("Slice", x, ints(2), ints(2), ints(1)), lambda x: x[:, 2:2]),
}


@pytest.mark.parametrize("name", VIEWS)
def test_views(rng, name):
    make, function = VIEWS[name]
    check(rng, make(small_integers(rng, (3, 4, 8), F32)), function, exact=True)


def test_gather_adds_up_repeats(rng):
    case = op("Gather", small_integers(rng, (3, 5, 2), F32), np.array([4, 0, -1, 4]), axis=1)
    check(rng, case, lambda x, indices: x[:, indices], exact=True)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_scatter(rng, reduction):
    rows = [rng.choice(5, 4, replace=reduction != "none") for _ in range(3)]
    operands = [any_values(rng, (3, 5), F32), np.array(rows), any_values(rng, (3, 4), F32)]
    if reduction == "mul":  # one zero among the factors, and two
        operands[1][:2], operands[2][0, 0], operands[2][1, :2] = [1, 1, 1, 3], 0, 0

    def function(x, indices, updates):
        if reduction == "none":
            return x.scatter(1, indices, updates)
        kind = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}[reduction]
        return x.scatter_reduce(1, indices, updates, kind)

    check(rng, op("ScatterElements", *operands, axis=1, reduction=reduction), function)


def test_softmax_and_nll(rng):
    nodes = [node("Softmax", "x", "p"), node("Nll", "p label", "y", reduction="Mean")]
    nodes[1].domain = "ai.graphcore"
    case = graph(nodes, "y", x=any_values(rng, (6, 10), F32), label=rng.integers(0, 10, 6))
    check(rng, case, F.cross_entropy)


def test_each_name_of_one_value_has_its_own_gradient():
    nodes = [
        node("Identity", "x", "a"),
        node("Identity", "x", "b"),
        node("Identity", "x", "unused"),
        node("Mul", "a two", "c"),
        node("Add", "c b", "loss"),
    ]
    case = graph(nodes, "loss", x=F32(1), two=Const(F32(2)))
    gradients = device_gradients(case, ["x", "a", "b", "unused", "two", "loss"])
    assert [float(x) for x in gradients] == [3, 2, 1, 0, 1, 1]


def test_gradients_carry_the_loss_scaling():
    case = graph([node("Mul", "x x", "loss")], "loss", x=F32(3))
    assert device_gradients(case, ["x"], hyperparameters={"loss_scaling": 8}) == [48]


# The field, and the kernel, strides and padding.
POOLS = [
    ((17,), [4], [3], [2]),
    ((13, 14), [3, 3], [2, 2], [1, 1]),
    ((9, 8), [2, 3], [3, 1], [0, 1]),
    ((4, 5, 6), [2, 3, 2], [1, 2, 2], [1, 0, 1]),
]


@pytest.mark.parametrize(("field", "kernel", "strides", "pads"), POOLS, ids=str)
@pytest.mark.parametrize("tiles", [1, 7, 1472])
def test_pooling(rng, tiles, field, kernel, strides, pads):
    shape, axes = (2, rng.choice([3, 16]), *field), len(field)
    window = {"kernel_shape": kernel, "strides": strides, "pads": pads * 2, "ceil_mode": 1}
    largest, mean = getattr(F, f"max_pool{axes}d"), getattr(F, f"avg_pool{axes}d")
    for dtype, gap in [(F32, 1), (np.float16, 2)]:
        case = op("MaxPool", small_integers(rng, shape, dtype), dilations=[gap] * axes, **window)
        pool = partial(
            largest, kernel_size=kernel, stride=strides, padding=pads, dilation=gap, ceil_mode=True
        )
        check(rng, case, pool, tiles, exact=True)
    case = op("AveragePool", any_values(rng, shape, F32), **window)
    check(rng, case, lambda x: mean(x, kernel, strides, pads, True, False), tiles)


IMAGES = (3, 4, 5, 6)
# The op, the shapes of its other inputs, its attributes, and PyTorch's function.
LAYERS = [
    ("GlobalAveragePool", [], {}, lambda x: x.mean((2, 3), keepdim=True)),
    ("LayerNormalization", [6, 6], {}, lambda x, *rest: F.layer_norm(x, [6], *rest)),
    ("GroupNormalization", [4, 4], {"num_groups": 2}, lambda x, *rest: F.group_norm(x, 2, *rest)),
    ("InstanceNormalization", [4, 4], {}, lambda x, *rest: F.instance_norm(x, None, None, *rest)),
    ("LRN", [], {"size": 3, "alpha": 0.5}, lambda x: F.local_response_norm(x, 3, 0.5)),
    (
        "BatchNormalization",
        [4] * 4,
        {"training_mode": 1, "outputs": 3},
        lambda x, w, b, *_: F.batch_norm(x, None, None, w, b, training=True),
    ),
    (
        "ConvTranspose",
        [(4, 3, 3, 2), 6],
        {"strides": [2, 3], "pads": [1, 0, 1, 0], "output_padding": [1, 0], "group": 2},
        lambda *operands: F.conv_transpose2d(*operands, (2, 3), (1, 0), (1, 0), 2),
    ),
]


@pytest.mark.parametrize(
    ("name", "shapes", "attributes", "function"), LAYERS, ids=[x[0] for x in LAYERS]
)
def test_layers(rng, name, shapes, attributes, function):
    operands = [any_values(rng, shape, F32) for shape in [IMAGES, *shapes]]
    check(rng, op(name, *operands, **attributes), function)


@pytest.mark.parametrize(("ours", "theirs"), [("nearest", "nearest-exact"), ("cubic", "bicubic")])
def test_resize(rng, ours, theirs):
    case = op(
        "Resize",
        any_values(rng, IMAGES, F32),
        None,
        None,
        ints(3, 4, 7, 12),
        mode=ours,
        nearest_mode="round_prefer_ceil",
    )
    check(rng, case, lambda x: F.interpolate(x, (7, 12), mode=theirs))


def test_resize_adds_up_a_half_gradient_in_single():
    """Each element has thousands of small shares, on which an f16 sum would stall."""
    case = op("Resize", np.float16([[1, 2]]), None, None, ints(1, 4096), mode="linear")
    add_loss(case, [np.ones((1, 4096), np.float16)])
    assert device_gradients(case, ["x0"])[0].tolist() == [[2048, 2048]]


def test_old_batch_norm_keeps_its_running_statistics(rng):
    x, ones = any_values(rng, IMAGES, F32), np.ones(4, F32)
    case = op("BatchNormalization", x, *[Const(ones)] * 4, outputs=5, opset=11, momentum=0.75)
    case.model.graph.node.append(node("ReduceSum", "y0", "loss", keepdims=0))
    program = ipusim.compile(
        case.model, tiles=4, step=ipusim.Step(training=ipusim.Training("loss"))
    )
    with ipusim.Device(program) as device:
        device.run(case.inputs)
        for name, statistic in [("x3", x.mean), ("x4", x.var)]:
            expected = 0.75 + 0.25 * statistic((0, 2, 3))
            np.testing.assert_allclose(device.read_variable(name), expected, 1e-5)
