"""Matrix products and convolutions."""

from poptorch._aten.registry import Call, Ints, lowers, per_axis
from poptorch._graph.emitter import Value
from poptorch._graph.types import numpy_type
from poptorch.errors import Error


def _check_products(c: Call, *operands: Value | None) -> None:
    types = {operand.dtype for operand in operands if operand}
    if len(set(map(numpy_type, types))) > 1:  # float64 is float32 on the device
        names = " and ".join(sorted(map(str, types)))
        raise Error(f"The operands must have one type, not {names}. Convert the model or its input")


@lowers("mm", "bmm", "mv", "dot")
def _matmul(c: Call, a: Value, b: Value) -> str:
    _check_products(c, a, b)
    return c.g.op("MatMul", a, b)


@lowers("addmm")
def _add_matmul(c: Call, bias: Value, a: Value, b: Value, beta: float, alpha: float) -> str:
    _check_products(c, bias, a, b)
    return c.g.op("Gemm", a, b, bias if beta else None, alpha=float(alpha), beta=float(beta))


@lowers("convolution", "_convolution")
def _convolution(
    c: Call,
    x: Value,
    weights: Value,
    bias: Value | None,
    strides: Ints,
    pads: Ints,
    dilations: Ints,
    transposed: bool,
    output_pads: Ints,
    groups: int,
    *_: object,
) -> str:
    _check_products(c, x, weights, bias)
    rank = x.rank - 2
    return c.g.op(
        "ConvTranspose" if transposed else "Conv",
        x,
        weights,
        bias,
        strides=per_axis(strides, rank),
        pads=per_axis(pads, rank) * 2,
        dilations=per_axis(dilations, rank),
        output_padding=per_axis(output_pads, rank) if transposed else None,
        group=groups,
    )
