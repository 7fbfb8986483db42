"""Arithmetic, activations, comparisons and casts."""

import operator
from functools import partial, reduce

import numpy as np
import torch
import torch.nn.functional as F

from random_graphs.bounds import (
    Ball,
    Unfit,
    decided,
    exact,
    extreme,
    move,
    pointwise,
    with_rounded_gradient,
)
from random_graphs.graph import GRAPHCORE as GC
from random_graphs.operands import ANY, FLOATS, NUMBERS
from random_graphs.ops.registry import generates

gelu_tanh = partial(F.gelu, approximate="tanh")

EXACT = {
    "Abs": (torch.abs, NUMBERS),
    "Ceil": (torch.ceil, FLOATS),
    "Floor": (torch.floor, FLOATS),
    "Neg": (torch.neg, "fi"),
    "Relu": (torch.relu, NUMBERS),
    "Round": (torch.round, FLOATS),
    "Sign": (torch.sign, NUMBERS),
    GC + "Round": (torch.round, FLOATS),
}
# The function, and the size below which its error no longer shrinks with the result.
SMOOTH = {
    "Cos": (torch.cos, 1),
    "Erf": (torch.erf, 0),
    "Exp": (torch.exp, 0),
    "Sigmoid": (torch.sigmoid, 0),
    "Sin": (torch.sin, 1),
    "Softplus": (partial(F.softplus, threshold=700), 0),
    "Tanh": (torch.tanh, 0),
    GC + "Expm1": (torch.expm1, 0),
    GC + "Gelu": (gelu_tanh, 1),
    GC + "GeluErf": (F.gelu, 1),
}
OF_POSITIVES = {
    "Log": torch.log,
    "Reciprocal": torch.reciprocal,
    "Sqrt": torch.sqrt,
    GC + "Log1p": torch.log1p,
}
COMPARISONS = {
    "Equal": operator.eq,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
}
ARITHMETIC = {"Add": operator.add, "Mul": operator.mul, "Sub": operator.sub}
LOGIC = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}
FACTORS = [0.25, 0.5, 1.0, 1.5, 2.0, float(np.float32(0.1))]


def spread(g, dtype, *balls):
    """Broadcast together. A gradient is rounded before its copies are added up."""
    shape = np.broadcast_shapes(*(x.shape for x in balls))
    format = g.arithmetic.format(dtype)
    return [
        x if x.shape == shape else with_rounded_gradient(move(lambda x: x.expand(shape), x), format)
        for x in balls
    ]


def best(balls, largest, ties):
    stacked = move(lambda *x: torch.stack(torch.broadcast_tensors(*x), -1), *balls)
    return extreme(stacked, largest, ties)


def quotient(x, y):
    """Of integers."""
    return Ball(torch.where(y.centre == 0, 0, x.centre / y.centre).trunc())


def require_no_wrapping(x, dtype):
    """ONNX does not say how wide a sum inside an op is, and on tiles it has at most 32 bits."""
    held = f"{dtype.kind}{min(dtype.itemsize, 4)}"
    if dtype.kind != "f" and (x.integers() != x.integers().astype(held)).any():
        raise Unfit("the sum wraps")
    return x


def whole_factor(g, x):
    return g.choice(FACTORS) if x.is_float else g.one_of(1.0, 2.0, 3.0)


@generates(*EXACT)
def exact_function(g, op):
    function, kinds = EXACT[op]
    g.add(op, [g.pick(kinds, empty=True)], lambda x: pointwise(function, x, ulps=0))


@generates(*SMOOTH, weight=0.6)
def smooth_function(g, op):
    function, floor = SMOOTH[op]
    g.add(op, [g.pick(FLOATS, empty=True)], lambda x: pointwise(function, x, floor=floor))


@generates(*OF_POSITIVES, weight=0.6)
def function_of_positives(g, op):
    g.add(op, [g.positive(g.pick(FLOATS))], lambda x: pointwise(OF_POSITIVES[op], x))


@generates("Gelu", since=20)
def gelu(g, op):
    attributes = g.some(approximate=["none", "tanh"])
    function = partial(F.gelu, **attributes)
    g.add(op, [g.pick(FLOATS)], lambda x: pointwise(function, x, floor=1), **attributes)


@generates("Elu", "Selu", "LeakyRelu", weight=0.6)
def leaky_unit(g, op):
    alpha, gamma = g.choice(FACTORS), g.choice(FACTORS) if op == "Selu" else 1
    function = F.leaky_relu if op == "LeakyRelu" else F.elu
    attributes = {"alpha": alpha, "gamma": gamma} if op == "Selu" else {"alpha": alpha}
    g.add(
        op,
        [g.pick(FLOATS)],
        lambda x: pointwise(lambda x: function(x, alpha), x) * gamma,
        **attributes,
    )


def unit_clamp(x):
    return pointwise(lambda x: F.hardtanh(x, 0, 1), x, ulps=0)


@generates("HardSigmoid", weight=0.6)
def hard_sigmoid(g, op):
    alpha, beta = g.choice(FACTORS), g.one_of(0.25, 0.5)
    g.add(op, [g.pick(FLOATS)], lambda x: unit_clamp(x * alpha + beta), alpha=alpha, beta=beta)


@generates("HardSwish", since=14)
def hard_swish(g, op):
    g.add(op, [g.pick(FLOATS)], lambda x: x * unit_clamp(x / 6 + 0.5))


@generates("Swish", since=24, weight=2)
@generates(GC + "Swish", weight=0.6)
def swish(g, op):
    attributes = g.some(alpha=FACTORS) if op == "Swish" else {}
    alpha = attributes.get("alpha", 1)
    g.add(op, [g.pick(FLOATS)], lambda x: x * pointwise(torch.sigmoid, x * alpha), **attributes)


@generates("PRelu")
def parametric_relu(g, op):
    x = g.pick("fi")

    def function(ball, slope):
        ball, slope = spread(g, x.dtype, ball, slope)
        below = best([ball, exact(0)], False, "first")
        return pointwise(torch.relu, ball, ulps=0) + below * slope

    g.add(op, [x, g.shaped(g.shape_within(x.shape), x.dtype)], function)


@generates("Clip")
def clip(g, op):
    def function(x, lowest=None, highest=None):
        x = best([x, lowest], True, "first") if lowest else x
        return best([x, highest], False, "first") if highest else x

    if g.opset < 11:
        g.add(op, [g.pick(FLOATS)], lambda x: function(x, exact(-1), exact(1.5)), min=-1.0, max=1.5)
        return
    x = g.pick(NUMBERS)
    g.add(op, [x, *(g.shaped([], x.dtype) if g.chance(0.8) else None for _ in "lh")], function)


def pair(g, kinds):
    x = g.pick(kinds, empty=True)
    return g.shuffled([x, g.partner(x)])


@generates(*ARITHMETIC, weight=3)
def arithmetic(g, op):
    operands = pair(g, NUMBERS)
    g.add(op, operands, lambda *x: ARITHMETIC[op](*spread(g, operands[0].dtype, *x)))


@generates("Div")
def divide(g, op):
    x = g.pick(NUMBERS)
    y = g.partner(x)
    if not y.is_float:
        g.add(op, [x, y], quotient)
        return
    y = y if (y.ball.centre.abs() > 0.01).all() else g.positive(y)
    g.add(op, [x, y], lambda *balls: operator.truediv(*spread(g, x.dtype, *balls)))


@generates("Mod", since=10)
@generates(GC + "Fmod", GC + "Remainder", weight=0.5)
def modulus(g, op):
    x = g.pick(NUMBERS)
    truncates = op == GC + "Fmod" or (op == "Mod" and (x.is_float or g.chance(0.5)))
    rest, whole = (torch.fmod, torch.trunc) if truncates else (torch.remainder, torch.floor)

    def function(a, b):
        if not x.is_float:
            return Ball(rest(a.centre, b.centre).nan_to_num(0))
        if a.error.any() or b.error.any():
            return a - b * decided(whole, a / b)
        if (b.centre == 0).any():
            raise Unfit("the divisor is 0")
        return a - b * Ball(((a.centre - rest(a.centre, b.centre)) / b.centre).round())

    y = g.partner(x)
    y = g.positive(y) if y.is_float and (y.ball.centre.abs() < 0.01).any() else y
    g.add(op, [x, y], function, **({"fmod": int(truncates)} if op == "Mod" else {}))


@generates("Pow")
def power(g, op):
    x = g.pick(NUMBERS if g.opset >= 12 else FLOATS)
    if not x.is_float or g.chance(0.5):
        n = g.one_of(1, 2, 2, 3)
        exponent = g.literal(n, x.dtype if g.opset < 12 else g.one_of(x.dtype, np.int64))
        if x.is_float:
            g.add(op, [x, exponent], lambda x, _: pointwise(lambda x: x**n, x))
        else:
            g.add(op, [x, exponent], lambda x, _: reduce(operator.mul, [x] * n))
        return
    x = g.positive(x)
    y = g.literal(g.one_of(0.5, -1, -0.5, 2.5), x.dtype) if g.chance(0.5) else g.partner(x)
    g.add(op, [x, y], lambda x, y: pointwise(torch.exp, y * pointwise(torch.log, x)))


@generates(GC + "Atan2", weight=0.6)
def arctangent(g, op):
    operands = pair(g, FLOATS)

    def function(*balls):
        y, x = spread(g, operands[0].dtype, *balls)
        if ((y.centre.abs() <= y.error) & (x.centre <= x.error)).any():
            raise Unfit("the sign of a zero would decide it")
        return pointwise(torch.atan2, y, x)

    g.add(op, operands, function)


@generates("Max", "Min", "Mean", "Sum")
def variadic(g, op):
    x = g.pick(NUMBERS)
    operands = g.shuffled(
        [x, *(g.shaped(g.shape_within(x.shape), x.dtype) for _ in range(g.one_of(0, 1, 1, 2, 5)))]
    )

    def function(*balls):
        if op in ("Max", "Min"):
            return best(spread(g, x.dtype, *balls), op == "Max", "last")
        total = reduce(operator.add, balls)
        if op == "Sum":
            return total
        count = exact(len(balls))
        return total / count if x.is_float else quotient(require_no_wrapping(total, x.dtype), count)

    g.add(op, operands, function)


@generates(GC + "Scale", weight=0.6)
def scale(g, op):
    x = g.pick(NUMBERS)
    factor = whole_factor(g, x)
    g.add(op, [x], lambda x: x * factor, scale=factor)


@generates(GC + "ScaledAdd", weight=0.6)
def scaled_add(g, op):
    operands = pair(g, NUMBERS)
    a, b = (whole_factor(g, x) for x in operands)
    g.add(op, operands, lambda x, y: x * a + y * b, scale0=a, scale1=b)


def comparison(g, op, operands):
    def function(x, y):
        sign = decided(torch.sign, Ball(x.centre - y.centre, x.error + y.error))
        return Ball(COMPARISONS[op](sign.centre, 0).double())

    return g.add(op, operands, function, bool)


@generates("Equal", "Greater", "Less", weight=0.6)
@generates("GreaterOrEqual", "LessOrEqual", since=12, weight=0.6)
def compare(g, op):
    comparison(g, op, pair(g, ANY))


@generates(*LOGIC, weight=0.5)
def logic(g, op):
    g.add(op, pair(g, "b"), lambda x, y: exact(LOGIC[op](x.integers(), y.integers())))


@generates("Not", weight=0.5)
def negate(g, op):
    g.add(op, [g.pick("b")], lambda x: Ball(1 - x.centre))


def where(g, condition, x, y):
    def function(condition, x, y):
        return move(lambda x, y: torch.where(condition.centre > 0, x, y), x, y)

    return g.add("Where", [condition, x, y], function, x.dtype)


@generates("Where", weight=2)
def choose(g, _):
    x = g.pick()
    y = g.shaped(g.shape_within(x.shape), x.dtype)
    condition = comparison(g, "Less", [x, y]) if g.chance(0.3) else g.partner(x, np.dtype(bool))
    where(g, condition, *g.shuffled([x, y]))


@generates("IsNaN", weight=0.4)
@generates("IsInf", since=10, weight=0.4)
def classify(g, op):
    """No other op sees such values, since no bound could follow them."""
    shape = g.new_shape(g.randint(0, 3))
    kinds = [np.nan, np.inf, -np.inf, 0, -1, 60000]
    x = g.drawn(lambda rng: rng.choice(kinds, shape), shape, g.new_type(FLOATS), "literal")
    x.role = g.one_of("literal", "input")
    flags = g.some(detect_positive=[0, 1], detect_negative=[0, 1]) if op == "IsInf" else {}

    def function(x):
        if op == "IsNaN":
            return Ball(x.centre.isnan().double())
        positive = x.centre.isposinf() * flags.get("detect_positive", 1)
        return Ball((positive + x.centre.isneginf() * flags.get("detect_negative", 1)).double())

    g.add(op, [x], function, bool, **flags)


@generates("Cast", weight=2)
@generates("CastLike", since=15)
def cast(g, op):
    x = g.pick(empty=True)
    like = g.choice(g.pool) if op == "CastLike" else None
    g.cast(x, like.dtype if like else g.new_type(ANY), like)
