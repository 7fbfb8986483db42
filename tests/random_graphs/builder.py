"""Adds nodes to a graph, and refuses those whose results could not be checked closely."""

import itertools
import math
import random
from contextlib import contextmanager

import numpy as np
import torch

from harness.models import onnx_type
from random_graphs import bounds
from random_graphs.bounds import Unfit
from random_graphs.graph import Node, Scope, Value, leaf_ball

LARGEST_FLOAT = 2**14
# A result's bound, as a share of its largest element.
LOOSEST = {bounds.SINGLE: 2.0**-11, bounds.HALF: 2.0**-5}


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def one_of(self, *choices):
        return self.choice(choices)

    def some(self, **choices):
        """About half of the keys, each with one of its choices."""
        return {key: self.choice(each) for key, each in choices.items() if self.chance(0.5)}

    def shuffled(self, items):
        items = list(items)
        return self.sample(items, len(items))


class Builder(Dice):
    def __init__(self, seed, settings, prefix=""):
        super().__init__(seed)
        self.settings, self.opset, self.arithmetic = settings, settings.opset, settings.arithmetic
        self.arrays = np.random.default_rng(self.getrandbits(64))
        self.scope = Scope()
        self.pool = []  # what a later op may take
        self.properties = {}  # for values that have no reference, a check of the device's array
        self.hidden = set()  # values that must not be outputs
        self.depth = 0
        self._prefix, self._numbers = prefix, itertools.count()

    def _name(self, role):
        return f"{self._prefix}{role[0]}{next(self._numbers)}"

    def leaf(self, role, data, draw=None):
        data = np.asarray(data)
        ball = leaf_ball(data, self.arithmetic)[1]
        return Value(self._name(role), data.dtype, ball, role, data, draw)

    def literal(self, data, dtype=np.int64):
        return self.leaf("literal", np.array(data, dtype))

    def parameter(self, dtype, ball):
        self.scope.parameters.append(Value(self._name("parameter"), np.dtype(dtype), ball))
        return self.scope.parameters[-1]

    def add(self, op, operands, function, types=None, *, captures=(), checked=True, **attributes):
        """`types` is the one result's, by default the first operand's, or a list for several."""
        dtypes = (
            types if isinstance(types, list) else [operands[0].dtype if types is None else types]
        )
        dtypes = [np.dtype(each) for each in dtypes]
        made = Node(op, list(operands), function, attributes, list(captures))
        for ball, dtype in zip(
            made.compute(lambda x: x.ball, dtypes, self.arithmetic), dtypes, strict=True
        ):
            if checked:
                self._require_fit(ball, dtype)
            made.results.append(Value(self._name("value"), dtype, ball))
        self.scope.nodes.append(made)
        if checked:
            self.pool += made.results[::-1]
        return made.results if isinstance(types, list) else made.results[0]

    def _require_fit(self, ball, dtype):
        if ball.centre.numel() > 4 * self.settings.elements or len(ball.shape) > 6:
            raise Unfit("it is too large")
        if dtype.kind != "f" or ball.centre.numel() == 0:
            return
        has_halves = self.arithmetic.fp16 or np.float16 in self.settings.floats
        loosest = LOOSEST[bounds.HALF if has_halves else bounds.SINGLE]
        largest = ball.centre.abs().max()
        if not (largest < LARGEST_FLOAT and ball.error.max() <= loosest * largest):
            raise Unfit("its bound is loose")

    def attempt(self, generate):
        """Whether `generate` worked. If not, it leaves nothing behind."""
        nodes, pool = len(self.scope.nodes), len(self.pool)
        try:
            generate()
        except Unfit:
            del self.scope.nodes[nodes:], self.pool[pool:]
            return False
        return True

    @contextmanager
    def body(self):
        outer = self.scope, self.pool, self.depth
        self.scope, self.pool, self.depth = Scope(), list(self.pool), self.depth + 1
        try:
            yield self.scope
        finally:
            self.scope, self.pool, self.depth = outer

    def listed(self, since, **lists):
        """Operands and attributes, for lists that are attributes before the opset `since`."""
        if self.opset < since:
            return [], {key: x for key, x in lists.items() if x is not None}
        return [None if x is None else self.literal(x) for x in lists.values()], {}

    def spelt(self, axis, rank):
        """The axis, perhaps counted from the end."""
        return axis - rank if self.opset >= 11 and self.chance(0.3) else axis

    # The ops with which others adapt their operands.

    def view(self, op, x, function, *operands, **attributes):
        format = self.arithmetic.format(x.dtype)
        return self.add(
            op,
            [x, *operands],
            lambda x, *_: bounds.move(function, x, steps_in=format),
            **attributes,
        )

    def reshape(self, x, shape):
        spelling = list(shape)
        if x.count == 0:
            raise Unfit("a 0 in the shape would copy a length")
        if shape and self.chance(0.3):
            spelling[self.randrange(len(shape))] = -1
        return self.view("Reshape", x, lambda x: x.reshape(shape), self.literal(spelling))

    def transpose(self, x, order):
        return self.view("Transpose", x, lambda x: x.permute(order), perm=order)

    def expand(self, x, shape):
        whole = np.broadcast_shapes(x.shape, shape)
        return self.add(
            "Expand",
            [x, self.literal(shape)],
            lambda x, _: bounds.move(lambda x: x.expand(whole), x),
        )

    def concat(self, parts, axis):
        def function(*parts):
            return bounds.move(lambda *parts: torch.cat(parts, axis), *parts)

        return self.add("Concat", parts, function, axis=self.spelt(axis, parts[0].rank))

    def slice(self, x, spans):
        """`spans` has a start, an end and a step for some axes, with Python's meaning."""
        places = {axis: np.arange(x.shape[axis])[slice(*span)] for axis, span in spans.items()}

        def function(x):
            for axis, chosen in places.items():
                x = x.index_select(axis, torch.from_numpy(chosen.copy()))
            return x

        starts, ends, steps = map(list, zip(*spans.values(), strict=True))
        if self.opset < 10 and set(steps) != {1}:
            raise Unfit("steps come with opset 10")
        axes = [self.spelt(axis, x.rank) for axis in spans]
        steps = None if set(steps) == {1} else steps
        operands, attributes = self.listed(10, starts=starts, ends=ends, axes=axes, steps=steps)
        return self.view("Slice", x, function, *operands, **attributes)

    def cast(self, x, dtype, like=None):
        dtype = np.dtype(dtype)

        def function(ball, *_):
            if dtype.kind == "b":
                return bounds.exact(bounds.decided(torch.sign, ball).centre.numpy() != 0)
            if dtype.kind == "f" or not x.is_float:
                return ball
            whole = bounds.decided(torch.trunc, ball)
            if (whole.integers() != whole.integers().astype(dtype)).any() or (
                dtype.kind == "u" and (ball.centre < 0).any()
            ):
                raise Unfit("ONNX leaves floats out of range undefined")
            return whole

        if like:
            return self.add("CastLike", [x, like], function, dtype)
        return self.add("Cast", [x], function, dtype, to=onnx_type(dtype))

    def coerce(self, x, shape, dtype):
        """Something of this shape and type that is made of `x`."""
        count = math.prod(shape)
        if x.dtype != dtype:
            x = self.cast(x, dtype)
        if x.shape == tuple(shape):
            return x
        if count == 0 or x.count == 0:
            raise Unfit("one of them is empty")
        if x.count != count:
            x = self.reshape(x, [x.count])
            if x.count < count:
                copies = -(-count // x.count)
                x = self.view("Tile", x, lambda x: x.repeat(copies), self.literal([copies]))
            start = self.randint(0, x.count - count)
            x = self.slice(x, {0: (start, start + count, 1)})
        return self.reshape(x, list(shape))
