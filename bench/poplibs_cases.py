"""Turns the parameters of one of Poplibs' benchmarks into a model, inputs and a reference."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from ipusim import Step, Training
from small_models import Array, make_model

Arrays = dict[str, Array]
Params = dict[str, Any]

TYPES = {"half": np.float16, "f16": np.float16, "float": np.float32, "f32": np.float32}
REDUCTIONS: dict[str, tuple[str, Callable[..., Array]]] = {
    "ADD": ("ReduceSum", np.sum),
    "SQUARE_ADD": ("ReduceSumSquare", lambda x, axis: np.sum(x * x, axis)),
    "MAX": ("ReduceMax", np.max),
    "MIN": ("ReduceMin", np.min),
    "MUL": ("ReduceProd", np.prod),
}
LEARNING_RATE = 2.0**-4


@dataclass
class Case:
    nodes: list[NodeProto]
    inputs: Arrays
    reference: Callable[[], Arrays]
    """The outputs and updated weights, by name."""
    initializers: Arrays = field(default_factory=dict)
    trains: bool = False
    options: dict[str, str] = field(default_factory=dict)

    def model(self) -> bytes:
        return make_model(self.nodes, self.inputs, ["y"], self.initializers, opset=12)

    def compile_arguments(self) -> dict[str, Any]:
        if not self.trains:
            return {"options": self.options}
        training = Training("loss", hyperparameters={"learning_rate": LEARNING_RATE})
        step = Step(training=training)
        return {"options": self.options, "anchors": ["Gradient___x"], "step": step}


def _data(seed: int, shape: list[int], dtype: str) -> Array:
    """Multiples of 1/16, which keep f32 sums exact or nearly so."""
    whole = np.random.default_rng(seed).integers(-8, 9, shape, np.int8)
    return np.asarray(whole * np.float32(1 / 16), TYPES[dtype])


def _pair(value: int | list[int]) -> list[int]:
    return [value, value] if isinstance(value, int) else value


def _conv_options(p: Params) -> dict[str, str]:
    partials = p.pop("partials", p.pop("partials_type", "float"))
    return {"partialsType": "half" if TYPES[partials] is np.float16 else "float"}


@dataclass
class _Window:
    size: list[int]
    kernel: list[int]
    strides: list[int]
    lower: list[int]
    upper: list[int]

    @classmethod
    def take(cls, p: Params, kernel: str) -> "_Window":
        both = p.pop("padding", 0)
        sides = [_pair(p.pop(f"padding_{side}", both)) for side in ("lower", "upper")]
        return cls(_pair(p.pop("field")), _pair(p.pop(kernel)), _pair(p.pop("stride", 1)), *sides)

    def output(self) -> list[int]:
        axes = zip(self.size, self.kernel, self.strides, self.lower, self.upper, strict=True)
        return [(n + low + up - taps) // stride + 1 for n, taps, stride, low, up in axes]

    def attributes(self) -> dict[str, Any]:
        pads = self.lower + self.upper
        return {"kernel_shape": self.kernel, "strides": self.strides, "pads": pads}

    def torch_pads(self) -> list[int]:
        return [self.lower[1], self.upper[1], self.lower[0], self.upper[0]]


def _training_step(node: NodeProto, given: Arrays, forward: Callable[..., Any]) -> Case:
    """Forward, backward from a given dy, and an SGD update of w if there is one."""

    def reference() -> Arrays:
        import torch  # slow to load, and only checks need it

        leaves = {name: torch.tensor(x).float().requires_grad_() for name, x in given.items()}
        dy = leaves.pop("dy")
        y = forward(torch.nn.functional, **leaves)
        y.backward(dy)
        results = {"y": y, "Gradient___x": leaves["x"].grad}
        if "w" in leaves:
            results["w"] = leaves["w"].add(leaves["w"].grad, alpha=-LEARNING_RATE)  # type: ignore[arg-type]
        return {name: value.detach().numpy() for name, value in results.items()}

    # The gradient of this loss is dy. Nothing reads its value, so that is never computed.
    loss = [
        helper.make_node("Mul", ["y", "dy"], ["terms"], "terms"),
        helper.make_node("ReduceSum", ["terms"], ["loss"], "loss", keepdims=0),
    ]
    weights = {name: value for name, value in given.items() if name == "w"}
    inputs = {name: value for name, value in given.items() if name != "w"}
    return Case([node, *loss], inputs, reference, weights, trains=True)


def _matmul(p: Params) -> Case:
    m, k, n, dtype = p.pop("m"), p.pop("k"), p.pop("n"), p.pop("dtype", "half")
    a, b, c = (_data(i, shape, dtype) for i, shape in enumerate([[m, k], [k, n], [m, n]]))
    return Case(
        [helper.make_node("Gemm", ["a", "b", "c"], ["y"], "gemm")],
        {"a": a, "b": b, "c": c},
        lambda: {"y": a.astype(np.float32) @ b.astype(np.float32) + c},
        options=_conv_options(p),
    )


def _conv(p: Params) -> Case:
    window = _Window.take(p, "kernel_size")
    batch, groups, dtype = p.pop("batch_size"), p.pop("conv_groups", 1), p.pop("data_type", "half")
    inputs, outputs = p.pop("input_channels"), groups * p.pop("output_channels")
    case = _training_step(
        helper.make_node("Conv", ["x", "w"], ["y"], "conv", group=groups, **window.attributes()),
        {
            "x": _data(0, [batch, groups * inputs, *window.size], dtype),
            "w": _data(1, [outputs, inputs, *window.kernel], dtype),
            "dy": _data(2, [batch, outputs, *window.output()], dtype),
        },
        lambda f, x, w: f.conv2d(
            f.pad(x, window.torch_pads()), w, None, window.strides, 0, 1, groups
        ),
    )
    case.options = _conv_options(p)
    return case


def _pooling(p: Params) -> Case:
    window = _Window.take(p, "kernel")
    planes, dtype = [p.pop("batch_size"), p.pop("channels")], p.pop("data_type", "half")
    p.pop("fwd_chans_per_group", None)  # Poplibs' layout; our compiler chooses its own.
    op = {"max": "MaxPool", "avg": "AveragePool"}[p.pop("pooling_type", "max")]

    def forward(f: Any, x: Any) -> Any:
        if op == "MaxPool":
            padded = f.pad(x, window.torch_pads(), value=-np.inf)
            return f.max_pool2d(padded, window.kernel, window.strides)
        sums, counts = (
            f.avg_pool2d(f.pad(terms, window.torch_pads()), window.kernel, window.strides)
            for terms in (x, x.new_ones(x.shape))
        )
        return sums / counts

    # No window holds a value twice, so the gradient does not depend on how ties are broken.
    rows, columns = np.indices(window.size)
    place = rows % window.kernel[0] * window.kernel[1] + columns % window.kernel[1]
    x = _data(0, planes + window.size, "float") + place / (16 * np.prod(window.kernel))
    return _training_step(
        helper.make_node(op, ["x"], ["y"], "pool", **window.attributes()),
        {"x": x.astype(TYPES[dtype]), "dy": _data(1, planes + window.output(), dtype)},
        forward,
    )


def _reduction(p: Params) -> Case:
    op, reduce = REDUCTIONS[p.pop("operation", "ADD")]
    axes, dtype = np.atleast_1d(p.pop("dims")).tolist(), p.pop("type", "half")
    scale = float(p.pop("scale", 1))
    inputs = {"x": _data(0, p.pop("shape"), dtype)}
    nodes = [helper.make_node(op, ["x"], ["reduced"], "reduce", axes=axes, keepdims=0)]
    constants = {}
    if scale != 1:
        constants["scale"] = np.array(scale, TYPES[dtype])
        nodes.append(helper.make_node("Mul", ["reduced", "scale"], ["scaled"], "scale"))
    if str(p.pop("update", False)).lower() == "true":
        inputs["old"] = _data(1, np.delete(inputs["x"].shape, axes).tolist(), dtype)
        nodes.append(helper.make_node("Add", [nodes[-1].output[0], "old"], ["sum"], "update"))
    nodes[-1].output[0] = "y"

    def reference() -> Arrays:
        reduced = reduce(inputs["x"].astype(np.float32), axis=tuple(axes))
        return {"y": scale * reduced + inputs.get("old", 0)}

    return Case(nodes, inputs, reference, constants)


FAMILIES = {"matmul": _matmul, "conv": _conv, "pooling": _pooling, "reduction": _reduction}


def make_case(params: Params) -> Case:
    """Refuses a parameter that it would not act on."""
    rest = {name: value for name, value in params.items() if name != "tiles_per_ipu"}
    try:
        case = FAMILIES[rest.pop("op")](rest)
    except KeyError as error:
        raise ValueError(f"{error} is missing or unknown") from None
    if rest:
        raise ValueError(f"unknown parameters: {', '.join(rest)}")
    return case
