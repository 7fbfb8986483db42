"""Finds or makes the operands of an op: earlier results, views, inputs and weights."""

import math

import numpy as np
import torch

from random_graphs import bounds
from random_graphs.bounds import Unfit
from random_graphs.builder import Builder

# Around the widths of words, vectors, the six workers and the AMP unit's blocks.
LENGTHS = [1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 13, 15, 16, 16, 17, 24, 31, 32, 33, 64, 65]
LONG = [100, 127, 128, 130, 257, 600, 1025, 4099]
INTEGERS = ["i4", "i4", "i4", "i8", "i8", "u4", "i1", "u1", "i2", "u2", "u8"]
FLOATS, NUMBERS, ANY = "f", "fiu", "fiub"


class Generator(Builder):
    def length(self, most=None):
        most = most or self.settings.elements
        lengths = LENGTHS + LONG if self.chance(0.3) else LENGTHS
        return self.choice([n for n in lengths if n <= max(most, 1)])

    def new_shape(self, rank):
        shape = []
        for _ in range(rank):
            shape.append(self.length(max(self.settings.elements // math.prod(shape), 1)))
        return self.shuffled(shape)

    def factors(self, count, rank):
        shape = [1] * rank
        prime = 2
        while count > 1:
            if count % prime:
                prime += 1
            else:
                shape[self.randrange(rank)] *= prime
                count //= prime
        return shape

    def new_type(self, kinds):
        choices = [*self.settings.floats * (20 // len(self.settings.floats)), *INTEGERS[:5], "?"]
        choices += [self.choice(INTEGERS), "?"]
        return np.dtype(self.choice([x for x in choices if np.dtype(x).kind in kinds]))

    def drawn(self, draw, shape, dtype, role=None):
        """A new input or weight. `draw` takes NumPy's generator."""

        def typed(rng):
            return np.asarray(draw(rng)).astype(dtype).reshape(shape)

        role = role or self.one_of("input", "input", "weight")
        return self.leaf(role, typed(self.arrays), typed)

    def fresh(self, shape, dtype, role=None):
        """Coarse floats have ties and exact sums, and fine ones use every bit."""
        dtype = np.dtype(dtype)
        is_coarse = self.chance(self.settings.coarse_share)
        step, reach = self.one_of((1, 2), (1, 3), (0.5, 4), (0.25, 4))
        if dtype.kind != "f":
            reach = self.one_of(3, 3, 10, 100, 2**31 - 1 if dtype.itemsize == 4 else 1000)
        digits = np.float16 if self.arithmetic.fp16 and self.chance(0.8) else np.float32

        def draw(rng):
            if dtype.kind == "b":
                return rng.random(shape) < 0.5
            if dtype.kind != "f":
                return rng.integers(0 if dtype.kind == "u" else -reach, reach + 1, shape)
            if is_coarse:
                return rng.integers(-reach, reach + 1, shape) * step
            return np.asarray(rng.standard_normal(shape)).astype(digits)

        made = self.drawn(draw, shape, dtype, role)
        self.pool.append(made)
        return made

    def pick(self, kinds=ANY, least=0, most=5, empty=False):
        """Mostly the latest result, converted to one of `kinds` and to a rank in the range."""
        usable = [x for x in self.pool if empty or x.count]
        if not usable or self.chance(0.05):
            rank = self.randint(least, most)
            shape = self.new_shape(rank or self.randint(least, most))
            if empty and shape and self.chance(0.03):
                shape[self.randrange(len(shape))] = 0
            return self.fresh(shape, self.new_type(kinds), "input" if self.chance(0.9) else None)
        x = usable[-1] if self.chance(0.7) else self.choice(usable)
        if x.count == 1 and self.chance(0.7):
            x = self.choice(usable)
        if x.dtype.kind not in kinds:
            x = self.cast(x, self.new_type(kinds))
        if not least <= x.rank <= most:
            x = self.reshape(x, self.factors(x.count, self.randint(max(least, 1), most)))
        return x

    def shaped(self, shape, dtype, role=None):
        """An operand of just this shape and type."""
        shape = [int(n) for n in shape]
        if math.prod(shape) > 4 * self.settings.elements:
            raise Unfit("it is too large")
        alike = [x for x in self.pool if list(x.shape) == shape and x.dtype == dtype]
        if alike and self.chance(0.4):
            return self.choice(alike)
        if self.pool and self.chance(0.1):
            return self.coerce(self.choice(self.pool), shape, dtype)
        if shape and 0 not in shape and self.chance(0.25):
            return self._viewed(shape, dtype, role)
        if np.dtype(dtype).kind in "fi" and self.chance(0.15):
            # A result lies where it was made, but an input goes wherever its reader wants it.
            return self.add("Neg", [self.fresh(shape, dtype, "input")], lambda x: -x)
        return self.fresh(shape, dtype, role)

    def _viewed(self, shape, dtype, role):
        axis = self.randrange(len(shape))
        length = shape[axis]

        def resized(length):
            return self.shaped([*shape[:axis], length, *shape[axis + 1 :]], dtype, role)

        kind = self.one_of("transpose", "slice", "expand", "concat")
        if kind == "transpose":
            order = self.shuffled(range(len(shape)))
            return self.transpose(
                self.shaped(np.take(shape, np.argsort(order)), dtype, role), order
            )
        if kind == "expand":
            return self.expand(resized(1), shape)
        if kind == "concat" and length > 1:
            first = self.randint(1, length - 1)
            return self.concat([resized(first), resized(length - first)], axis)
        start, step = self.randint(0, 3), 1 if self.opset < 10 else self.one_of(1, 2, -1)
        end = start + length * abs(step)
        span = (start, end, step) if step > 0 else (end, start, step)
        return self.slice(resized(end + self.randint(1, 2)), {axis: span})

    def shape_within(self, shape):
        """One that broadcasts to `shape`."""
        if self.chance(0.4):
            return list(shape)
        return [n if self.chance(0.6) else 1 for n in shape[self.randint(0, len(shape)) :]]

    def partner(self, x, dtype=None):
        """An operand that broadcasts with `x`, and may make the result larger."""
        shape = self.shape_within(x.shape)
        if self.chance(0.2):
            shape = [self.length(5) if n == 1 else self.one_of(1, n) for n in (1, *x.shape)]
            shape = shape[self.randint(0, 1) :]
        return self.shaped(shape, x.dtype if dtype is None else dtype)

    def positive(self, x):
        """`x` itself if it is well above 0, or else something that is."""
        if (x.ball.centre - x.ball.error >= 0.1).all():
            return x
        x = self.add("Abs", [x], lambda x: bounds.pointwise(torch.abs, x, ulps=0))
        return self.add(
            "Add", [x, self.literal(0.5 if x.is_float else 1, x.dtype)], lambda a, b: a + b
        )

    def indices(self, shape, length, dtype=np.int64, negative=True, distinct_along=None):
        """From 0 up to `length`, or from -`length`: data, a constant, or computed."""
        if distinct_along is None and self.opset >= 10 and self.pool and self.chance(0.2):
            source = self.choice([x for x in self.pool if not x.is_float] or self.pool)
            return self.add(
                "Mod",
                [self.coerce(source, shape, np.dtype(dtype)), self.literal(length, dtype)],
                lambda x, n: bounds.Ball(x.centre % n.centre),
            )
        wraps = negative and self.opset >= 11 and self.chance(0.5)

        def draw(rng):
            if distinct_along is None:
                chosen = rng.integers(0, length, shape)
            else:
                whole = [*shape[:distinct_along], length, *shape[distinct_along + 1 :]]
                orders = rng.random(whole).argsort(distinct_along)
                chosen = orders.take(range(shape[distinct_along]), distinct_along)
            return chosen - length * (wraps & (rng.random(shape) < 0.3))

        return self.drawn(draw, shape, dtype)
