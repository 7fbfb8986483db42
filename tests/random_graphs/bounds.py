"""PyTorch's float64 values and gradients, each with a bound on how far a right device may differ.

A bound holds for any order of summation. It is 0 where the arithmetic is exact, as it is for sums
of products of small numbers. PyTorch alone computes the values; the rules here only bound errors.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch


class Unfit(Exception):
    """These operands have no one right answer, or none that can be checked closely."""


@dataclass(frozen=True)
class Format:
    bits: int
    smallest: float  # what an underflow may lose
    largest: float

    @property
    def ulp(self):
        return 2.0 ** (1 - self.bits)

    def rounding(self, magnitude, steps, grain):
        """Of `steps` roundings of multiples of `grain`, whose sizes add up to `magnitude`."""
        largest = magnitude.numpy().max(initial=0)
        if not largest < self.largest:
            raise Unfit("it may overflow")
        exact_below = grain * 2.0**self.bits if grain >= self.smallest else 0
        if largest <= exact_below:
            return 0
        return steps * (self.ulp * magnitude + self.smallest) * (magnitude > exact_below)


SINGLE = Format(24, 2.0**-126, 1e30)
HALF = Format(11, 2.0**-24, 65504)

_serial_numbers = itertools.count()


class Ball:
    """The device's value is within `error` of `value`.

    `pull` takes the ball of this one's gradient, and gives for each operand's share of it the
    error, the size and the grain. `format` is that in which such shares are added up.
    """

    def __init__(self, value, error=None, operands=(), pull=None, format=SINGLE):
        is_shared = value.requires_grad and any(value is x.value for x in operands)
        self.value = value.clone() if is_shared else value
        self.centre = value.detach()
        self.error = torch.zeros_like(self.centre) if error is None else error
        self.operands, self.pull, self.format = operands, pull, format
        self.serial = next(_serial_numbers)

    @property
    def shape(self):
        return tuple(self.value.shape)

    @cached_property
    def is_exact(self):
        return not self.error.numpy().any()

    @cached_property
    def size(self):
        return self.centre.abs() + self.error

    @cached_property
    def grain(self):
        """The largest power of two up to 1 that divides every element, or 0 if any is inexact."""
        if not self.is_exact:
            return 0.0
        fractions, exponents = np.frexp(self.centre.numpy().ravel())
        digits = (fractions * 2.0**53).astype(np.int64)
        return float(np.ldexp(digits & -digits, exponents - 53).min(initial=1, where=digits != 0))

    def integers(self):
        return self.centre.numpy().astype(np.int64)

    def detached(self):
        return Ball(self.centre, self.error)

    def __add__(self, other):
        return linear(torch.add, self, as_ball(other))

    def __mul__(self, other):
        return product(torch.mul, self, as_ball(other))

    def __neg__(self):
        return pointwise(torch.neg, self, ulps=0)

    def __sub__(self, other):
        return self + -as_ball(other)

    def __truediv__(self, other):
        other = as_ball(other)
        if (other.centre.abs() <= 2 * other.error).any():
            raise Unfit("the divisor may be 0")
        return self * pointwise(torch.reciprocal, other, ulps=2)

    def reshape(self, *shape):
        return move(lambda x: x.reshape(*shape), self)

    def take(self, positions):
        """By row-major position."""
        return move(lambda x: x.reshape(-1)[torch.as_tensor(positions)], self)

    def sum(self, axes, keep=True):
        return linear(lambda x: x.sum(axes, keep), self) if axes else self

    def mean(self, axes, keep=True):
        return self.sum(axes, keep) / math.prod(self.shape[axis] for axis in axes)


def exact(array):
    return Ball(torch.from_numpy(np.array(array, np.float64)))


def as_ball(x):
    """A plain number is held in f32."""
    if isinstance(x, Ball):
        return x
    return Ball(exact(x).value, exact(2 * abs(float(np.float32(x)) - x)).value)


def _pulled(function, points, weights):
    """The gradients of `function` at `points`, for each of the weights on its result."""
    points = [x.detach().requires_grad_() for x in points]
    y = function(*points)
    return [
        torch.autograd.grad(y, points, w, retain_graph=True, materialize_grads=True)
        for w in weights
    ]


def _linear(function, operands, error, steps_in):
    def pull(g):
        weights = [g.error, g.size, torch.ones_like(g.centre)]
        grain = g.grain
        spread = _pulled(function, [x.centre for x in operands], weights)
        return [
            (error + steps_in.rounding(size, (terms - 1).clamp(min=0), grain), size, grain)
            for error, size, terms in zip(*spread, strict=True)
        ]

    return Ball(function(*(x.value for x in operands)), error, operands, pull)


def move(function, *operands, steps_in=SINGLE):
    """Each element of the result is 0 or one of the operands'."""
    return _linear(function, operands, function(*(x.error for x in operands)), steps_in)


def linear(function, *operands, steps_in=SINGLE):
    """Each element of the result is a sum of the operands'."""
    terms = function(*(torch.ones_like(x.centre) for x in operands))
    size = function(*(x.size for x in operands))
    rounding = steps_in.rounding(size, (terms - 1).clamp(min=0), min(x.grain for x in operands))
    return _linear(function, operands, function(*(x.error for x in operands)) + rounding, steps_in)


def product(function, *operands, steps_in=SINGLE, factors=None):
    """A sum of products with at most one factor from each operand, or else with `factors`."""
    grains = [0.0 if factors else x.grain for x in operands]
    sizes, centres = [x.size for x in operands], [x.centre.abs() for x in operands]
    ones = [torch.ones_like(x) for x in sizes]
    size = function(*sizes)
    error = torch.zeros_like(size)
    error += steps_in.rounding(size, factors or function(*ones), math.prod(grains))
    if factors:  # a product of only some of them may overflow, or underflow and then grow
        growth = function(*(x.clamp(min=1) for x in sizes))
        if not (growth < steps_in.largest).all():
            raise Unfit("a partial product may overflow")
        error += factors * steps_in.smallest * growth
    if not all(x.is_exact for x in operands):
        error += (size - function(*centres)).abs()

    def pull(g):
        (highs,) = _pulled(function, sizes, [g.size])
        (lows,) = _pulled(function, centres, [g.centre.abs()])
        (counts,) = _pulled(function, ones, [torch.ones_like(g.centre)])
        shares = []
        for i, (high, low, terms) in enumerate(zip(highs, lows, counts, strict=True)):
            grain = 0.0 if factors else g.grain * math.prod(grains[:i] + grains[i + 1 :])
            rounding = steps_in.rounding(high, terms + (factors or 0), grain)
            shares.append(((high - low).abs() + rounding, high, grain))
        return shares

    return Ball(function(*(x.value for x in operands)), error, operands, pull)


def pointwise(function, *operands, ulps=4, floor=0):
    """The tiles are within `ulps` of the result, or of `floor` if that is larger.

    The function is tried at both ends of each ball, so a step or a kink inside one is in the bound.
    """
    points = [x.centre.expand(1 + 2 * len(operands), *x.shape).clone() for x in operands]
    for i, x in enumerate(operands):
        points[i][1 + 2 * i] -= x.error
        points[i][2 + 2 * i] += x.error

    def ball_of(samples, floor):
        moved = (samples[1:] - samples[0]).abs()
        moved = torch.maximum(moved[::2], moved[1::2]).sum(0)
        own = SINGLE.ulp * (samples[0].abs() + moved).clamp(min=floor) + SINGLE.smallest
        return Ball(samples[0], moved + ulps * own)

    def pull(g):
        (slopes,) = _pulled(function, points, [torch.ones_like(points[0])])
        shares = []
        for samples in slopes:
            # A slope such as 1 - tanh² cancels, so it is only as good as a number near 1.
            slope = ball_of(samples, floor=1)
            size, grain = g.size * slope.size, g.grain * slope.grain
            moved = (size - (g.centre * slope.centre).abs()).abs()
            shares.append((moved + SINGLE.rounding(size, 1, grain), size, grain))
        return shares

    error = ball_of(function(*points), floor).error
    if not error.isfinite().all():
        raise Unfit("it is outside the function's domain")
    return Ball(function(*(x.value for x in operands)), error, operands, pull)


def extreme(x, largest, ties, present=None):
    """Along the last axis, among those `present`.

    Of equal elements the "first" or "last" gets the gradient, or they share it "evenly".
    """
    sign = 1 if largest else -1
    absent = 0 if present is None else torch.where(torch.as_tensor(present), 0, -math.inf)

    def function(x):
        ranked = sign * x + absent
        if ties == "evenly":
            return sign * ranked.amax(-1)
        return sign * (ranked if ties == "first" else ranked.flip(-1)).max(-1).values

    ranked = sign * x.centre + absent
    low, middle, high = ((ranked + side * x.error).amax(-1) for side in (-1, 0, 1))

    def pull(g):
        rivals = ranked + x.error >= low[..., None]
        is_open = (rivals.sum(-1) > 1) & (rivals & (x.error > 0)).any(-1)
        in_doubt = rivals & is_open[..., None]
        ((share,),) = _pulled(function, [x.centre], [torch.ones_like(g.centre)])
        size = g.size[..., None] * torch.where(in_doubt, 1, share)
        is_divided = share % 1 > 0
        error = g.error[..., None] * share + SINGLE.rounding(size * is_divided, 2, 0)
        grain = 0.0 if (in_doubt | is_divided).any() else g.grain
        return [(torch.where(in_doubt, size, error), size, grain)]

    return Ball(function(x.value), torch.maximum(high - middle, middle - low), (x,), pull)


def decided(function, x):
    """A monotonic step function, which must give the same all over the ball."""
    low, high = function(x.centre - x.error), function(x.centre + x.error)
    if not torch.equal(low, high):
        raise Unfit("rounding could decide it")
    return Ball(low.double())


def ranking(x, largest, k):
    """The stable order along the last axis, which rounding must not change in its first `k`."""
    ranked, order = (x.centre if largest else -x.centre).sort(dim=-1, descending=True, stable=True)
    error = x.error.gather(-1, order) * 1.001
    later = (ranked + error).flip(-1).cummax(-1).values.flip(-1)[..., 1:]
    if ((ranked - error)[..., :-1] < later)[..., :k].any():
        raise Unfit("rounding could change the order")
    return order[..., :k]


def blurred(x, error):
    return _linear(torch.clone, (x,), x.error + error, SINGLE)


def _pull_through(format):
    def pull(g):
        grain = g.grain
        return [(g.error + format.rounding(g.size, 1, grain), g.size, grain)]

    return pull


def with_rounded_gradient(x, format):
    if format is SINGLE or not x.value.requires_grad:
        return x
    return Ball(x.value, x.error, (x,), _pull_through(format))


def rounded(x, format, nearest=True):
    """Stored in `format`: to the `nearest` number, or else to either neighbour or not at all."""
    stored = x.centre.float()
    stored = (stored.half() if format is HALF else stored).double()
    if format is SINGLE and not ((stored != x.centre) & (x.error == 0)).any():
        return x  # what is inexact has been worked out in f32 already
    if not x.size.numpy().max(initial=0) < format.largest:
        raise Unfit("it may overflow")
    binade = torch.frexp(x.size).exponent.double().exp2() / 2
    spacing = (binade * format.ulp).clamp(min=format.smallest)
    is_known = x.error == 0
    if nearest:
        value = x.value + (stored - x.centre) * is_known
        error = (x.error + spacing / 2) * ~is_known
    else:
        value, error = x.value, x.error + spacing * ~(is_known & (stored == x.centre))
    return Ball(value, error, (x,), _pull_through(format), format)


def gradients(loss, leaves):
    """PyTorch's gradients of `loss`, as balls."""
    found, waiting = set(), [loss]
    while waiting:
        ball = waiting.pop()
        if ball.value.requires_grad and ball not in found:
            found.add(ball)
            waiting += ball.operands
    balls = sorted(found, key=lambda ball: -ball.serial)
    if not balls:
        raise Unfit("the loss is constant")
    values = torch.autograd.grad(loss.value, [x.value for x in balls], materialize_grads=True)
    one = torch.ones_like(loss.centre)
    shares, result = {loss: [(0 * one, one, 1.0)]}, {}
    for ball, value in zip(balls, values, strict=True):
        errors, sizes, grains = zip(*shares.pop(ball), strict=True)
        error = sum(errors)
        if len(errors) > 1:
            error = error + ball.format.rounding(sum(sizes), len(errors) - 1, min(grains))
        result[ball] = Ball(value, error)
        if not result[ball].size.isfinite().all():
            raise Unfit("a gradient is not finite")
        if ball.operands:
            for operand, share in zip(ball.operands, ball.pull(result[ball]), strict=True):
                shares.setdefault(operand, []).append(share)
    return [result.get(leaf) or Ball(torch.zeros_like(leaf.centre)) for leaf in leaves]
