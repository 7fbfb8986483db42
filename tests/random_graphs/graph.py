"""A graph whose nodes carry their own reference, and its ONNX form."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from onnx import helper, numpy_helper

from harness.models import node, onnx_type
from random_graphs import bounds
from random_graphs.bounds import HALF, SINGLE, Ball, Unfit

GRAPHCORE = "ai.graphcore::"


@dataclass(frozen=True)
class Arithmetic:
    """The compile options that change how results are rounded."""

    fp16: bool = False
    stochastic: bool = False
    half_partials: bool = False

    def format(self, dtype):
        return HALF if dtype == np.float16 or (self.fp16 and dtype.kind == "f") else SINGLE

    def stored(self, x, dtype):
        """A node's result. Under fp16, the compiler may keep one in f32."""
        if dtype.kind == "f":
            format = self.format(dtype)
            return bounds.rounded(x, format, format is SINGLE or not (self.fp16 or self.stochastic))
        # Integers are exact on tiles, and here too while their sums stay below 2^53.
        if not x.is_exact and x.error.max() > 2**28:
            raise Unfit("float64 cannot hold the integers")
        if dtype.itemsize < 8:
            return bounds.exact(x.integers().astype(dtype))
        if (x.integers() != x.integers().astype(f"{dtype.kind}4")).any():
            raise Unfit("the integers do not fit in 32 bits")
        return Ball(x.centre)


@dataclass(eq=False)
class Value:
    """Its role is "result", "input", "weight", or "literal" for a constant that is not trained."""

    name: str
    dtype: np.dtype
    ball: Ball  # for the first data
    role: str = "result"
    data: np.ndarray | None = None
    draw: Callable | None = None  # other data that suits an input

    @property
    def shape(self):
        return self.ball.shape

    @property
    def rank(self):
        return len(self.shape)

    @property
    def count(self):
        return self.ball.centre.numel()

    @property
    def is_float(self):
        return self.dtype.kind == "f"

    def declared(self):
        return helper.make_tensor_value_info(self.name, onnx_type(self.dtype), self.shape)

    def __str__(self):
        return f"{self.name}: {self.dtype}{list(self.shape)}"


@dataclass(eq=False)
class Node:
    """`function` takes the balls of the operands, and then those of what it `captures`."""

    op: str
    operands: list
    function: Callable
    attributes: dict
    captures: list
    results: list = field(default_factory=list)

    @property
    def reads(self):
        return [x for x in self.operands + self.captures if x is not None]

    @property
    def scopes(self):
        return [x for x in self.attributes.values() if isinstance(x, Scope)]

    def compute(self, ball_of, dtypes, arithmetic):
        balls = [
            x and bounds.with_rounded_gradient(ball_of(x), arithmetic.format(x.dtype))
            for x in self.operands + self.captures
        ]
        results = self.function(*balls)
        results = [results] if isinstance(results, Ball) else results
        return [arithmetic.stored(x, dtype) for x, dtype in zip(results, dtypes, strict=False)]

    def to_onnx(self):
        attributes = {
            key: x.to_onnx() if isinstance(x, Scope) else x for key, x in self.attributes.items()
        }
        operands = [x.name if x else "" for x in self.operands]
        while operands and not operands[-1]:
            operands.pop()
        results = [x.name for x in self.results]
        made = node(self.op.removeprefix(GRAPHCORE), operands, results, results[0], **attributes)
        made.domain = "ai.graphcore" if self.op.startswith(GRAPHCORE) else ""
        return made

    def lines(self):
        def operand(x):
            is_short = x and x.role == "literal" and x.count <= 10
            return str(x.data.tolist()) if is_short else x.name if x else "-"

        plain = [
            f"{k}={x}"
            for k, x in self.attributes.items()
            if isinstance(x, int | float | str | list)
        ]
        arguments = ", ".join([*map(operand, self.operands), *plain])
        yield f"{', '.join(map(str, self.results))} = {self.op}({arguments})"
        for scope in self.scopes:
            yield from (f"    {line}" for line in scope.lines())


@dataclass(eq=False)
class Scope:
    """A whole graph, or the body of a node."""

    parameters: list = field(default_factory=list)
    nodes: list = field(default_factory=list)
    outputs: list = field(default_factory=list)

    @property
    def free_values(self):
        made = {*self.parameters, *(x for each in self.nodes for x in each.results)}
        read = [*(x for each in self.nodes for x in each.reads), *self.outputs]
        return [x for x in dict.fromkeys(read) if x not in made]

    def all_nodes(self):
        for each in self.nodes:
            yield each
            for scope in each.scopes:
                yield from scope.all_nodes()

    def evaluate(self, given, arithmetic):
        """`given` has the balls of the parameters and the free values. Returns the outputs'."""
        balls = dict(given)
        for each in self.nodes:
            results = each.compute(balls.__getitem__, [x.dtype for x in each.results], arithmetic)
            balls.update(zip(each.results, results, strict=True))
        return [balls[x] for x in self.outputs]

    def to_onnx(self):
        return helper.make_graph(
            [each.to_onnx() for each in self.nodes],
            "random",
            [x.declared() for x in self.parameters],
            [x.declared() for x in self.outputs],
        )

    def to_model(self, opset):
        body = self.to_onnx()
        for x in self.free_values:
            if x.role == "input":
                body.input.append(x.declared())
            else:
                body.initializer.append(numpy_helper.from_array(x.data, x.name))
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.graphcore", 1)]
        return helper.make_model(body, opset_imports=opsets, ir_version=10)

    def lines(self):
        yield from (f"parameter {x}" for x in self.parameters)
        for each in self.nodes:
            yield from each.lines()
        yield f"return {', '.join(x.name for x in self.outputs)}"


def leaf_ball(data, arithmetic, has_gradient=False):
    ball = bounds.exact(data)
    if data.dtype.kind != "f" or not np.isfinite(data).all():
        return ball, ball
    ball.value = ball.centre.clone().requires_grad_(has_gradient)
    return ball, arithmetic.stored(ball, data.dtype)
