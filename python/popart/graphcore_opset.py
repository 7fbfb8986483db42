"""`builder.aiGraphcore`: the ops of the domain `ai.graphcore`."""

from collections.abc import Sequence
from typing import Any

from onnx import AttributeProto

from ipusim._names import AVAILABLE_MEMORY, CONV_DITHERING, GRAPHCORE_DOMAIN, PARTIALS_TYPE
from popart.checks import check_axes, check_inputs, check_output_count, check_window
from popart.enums import ReductionType, ScatterReduction
from popart.errors import popart_exception
from popart.graph import Graph
from popart.hints import Hints
from popart.onnx_opset import MOST_OUTPUTS, body_attribute
from popart.protos import make_attribute

Ids = Sequence[str]
Ints = Sequence[int]


def _of_kind(kind: Any, values: dict[str, Any]) -> list[AttributeProto]:
    return [make_attribute(name, v, kind) for name, v in values.items() if v is not None]


def _int(**values: Any) -> list[AttributeProto]:
    return _of_kind(AttributeProto.INT, values)


def _ints(**values: Any) -> list[AttributeProto]:
    return _of_kind(AttributeProto.INTS, values)


def _float(**values: Any) -> list[AttributeProto]:
    return _of_kind(AttributeProto.FLOAT, values)


def _string(**values: Any) -> list[AttributeProto]:
    return _of_kind(AttributeProto.STRING, values)


def _reduction(reduction: ReductionType | ScatterReduction) -> list[AttributeProto]:
    if not isinstance(reduction, ReductionType | ScatterReduction):
        raise popart_exception(f"A reduction is like popart.ReductionType.Sum, not {reduction!r}")
    return _string(reduction="None" if reduction.name == "NoReduction" else reduction.name)


class GraphcoreOpset:
    version = 1

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def identityloss(
        self, args: Ids, reduction: ReductionType = ReductionType.Mean, debugContext: str = ""
    ) -> str:
        return self._add("IdentityLoss", args, debugContext, _reduction(reduction))[0]

    def l1loss(
        self,
        args: Ids,
        lambda_: float | None = None,
        reduction: ReductionType = ReductionType.Mean,
        debugContext: str = "",
        **keyword: float,
    ) -> str:
        """The factor may also be given as `**{"lambda": 0.1}`."""
        factor = keyword.pop("lambda", lambda_)
        if factor is None or keyword:
            raise TypeError("l1loss takes (args, lambda, reduction, debugContext)")
        attributes = _float(**{"lambda": factor}) + _reduction(reduction)
        return self._add("L1", args, debugContext, attributes)[0]

    def nllloss(
        self,
        args: Ids,
        reduction: ReductionType = ReductionType.Mean,
        ignoreIndex: int | None = None,
        inputIsLogProbability: bool = False,
        debugContext: str = "",
    ) -> str:
        attributes = _int(ignoreIndex=ignoreIndex, inputIsLogProbability=inputIsLogProbability)
        return self._add("Nll", args, debugContext, attributes + _reduction(reduction), 2)[0]

    def groupnormalization(
        self, args: Ids, num_groups: int, epsilon: float = 1e-5, debugContext: str = ""
    ) -> list[str]:
        """Returns `[y, mean, invStdDev]`."""
        attributes = _int(num_groups=num_groups)
        attributes += _float(epsilon=None if epsilon == 1e-5 else epsilon)
        return self._add("GroupNormalization", args, debugContext, attributes, 3, outputs=3)

    def gelu(self, args: Ids, debugContext: str = "") -> str:
        return self._add("Gelu", args, debugContext)[0]

    def geluerf(self, args: Ids, debugContext: str = "") -> str:
        return self._add("GeluErf", args, debugContext)[0]

    def swish(self, args: Ids, debugContext: str = "") -> str:
        return self._add("Swish", args, debugContext)[0]

    def detach(self, args: Ids, debugContext: str = "") -> str:
        return self._add("Detach", args, debugContext)[0]

    def nop(self, args: Ids, debugContext: str = "") -> str:
        return self._add("Nop", args, debugContext)[0]

    def round(self, args: Ids, debugContext: str = "") -> str:
        return self._add("Round", args, debugContext)[0]

    def expm1(self, args: Ids, debugContext: str = "") -> str:
        return self._add("Expm1", args, debugContext)[0]

    def log1p(self, args: Ids, debugContext: str = "") -> str:
        return self._add("Log1p", args, debugContext)[0]

    def atan2(self, args: Ids, debugContext: str = "") -> str:
        return self._add("Atan2", args, debugContext, inputs=2)[0]

    def fmod(self, args: Ids, debugContext: str = "") -> str:
        return self._add("Fmod", args, debugContext, inputs=2)[0]

    def remainder(self, args: Ids, debugContext: str = "") -> str:
        return self._add("Remainder", args, debugContext, inputs=2)[0]

    def scale(self, args: Ids, scale: float, debugContext: str = "") -> str:
        return self._add("Scale", args, debugContext, _float(scale=scale))[0]

    def scaledadd(
        self, args: Ids, scale0: float = 1.0, scale1: float = 1.0, debugContext: str = ""
    ) -> str:
        attributes = _float(scale0=scale0, scale1=scale1)
        return self._add("ScaledAdd", args, debugContext, attributes, 2, optional_inputs=2)[0]

    def subsample(self, args: Ids, strides: Ints, debugContext: str = "") -> str:
        attributes = _ints(strides=strides)
        if 0 in strides:
            raise popart_exception(f"Strides invalid. 0 stride at index {list(strides).index(0)}")
        return self._add("Subsample", args, debugContext, attributes)[0]

    def reverse(self, args: Ids, dimensions: Ints, debugContext: str = "") -> str:
        return self._add("Reverse", args, debugContext, _ints(dimensions=dimensions))[0]

    def reducemedian(
        self, args: Ids, axes: Ints | None = None, keepdims: int = 1, debugContext: str = ""
    ) -> list[str]:
        """Returns `[values, indices]`. Empty `axes` reduce nothing, and None reduces all."""
        attributes = _ints(axes=axes) + _int(keepdims=keepdims)
        return self._add("ReduceMedian", args, debugContext, attributes, outputs=2)

    def sort(
        self,
        args: Ids,
        axis: int = -1,
        descending: int = 0,
        stable: int = 0,
        debugContext: str = "",
    ) -> list[str]:
        """Returns `[values, indices]`."""
        attributes = _int(axis=axis, descending=descending, stable=stable)
        return self._add("Sort", args, debugContext, attributes, outputs=2)

    def dynamicslice(
        self, args: Ids, axes: Ints, sizes: Ints, noOverlap: int = 0, debugContext: str = ""
    ) -> str:
        attributes = _ints(axes=axes, sizes=sizes) + _int(noOverlap=noOverlap)
        return self._add("DynamicSlice", args, debugContext, attributes, 2, optional_inputs=1)[0]

    def dynamicupdate(
        self, args: Ids, axes: Ints, sizes: Ints, noOverlap: int = 0, debugContext: str = ""
    ) -> str:
        attributes = _ints(axes=axes, sizes=sizes) + _int(noOverlap=noOverlap)
        return self._add("DynamicUpdate", args, debugContext, attributes, 3)[0]

    def scatterreduce(
        self,
        args: Ids,
        axis_size: int,
        axis: int = -1,
        reduction: ScatterReduction = ScatterReduction.Sum,
        debugContext: str = "",
    ) -> str:
        attributes = _int(axis_size=axis_size, axis=axis) + _reduction(reduction)
        return self._add("ScatterReduce", args, debugContext, attributes, 2, optional_inputs=1)[0]

    def printtensor(
        self, args: Ids, print_gradient: int = 1, debugContext: str = "", title: str = ""
    ) -> str:
        attributes = _int(print_gradient=print_gradient) + _string(title=title)
        return self._add("PrintTensor", args, debugContext, attributes)[0]

    def call(self, args: Ids, num_outputs: int, callee: Hints, debugContext: str = "") -> list[str]:
        body = body_attribute("callee", callee, keep_outer_inputs=True)
        check_output_count("Call", num_outputs, 1, min(len(body.g.output), MOST_OUTPUTS))
        return self._add("Call", args, debugContext, [body], len(body.g.input), outputs=num_outputs)

    def multiconv(
        self,
        args: Sequence[Ids],
        dilations: Sequence[Ints] = (),
        inDilations: Sequence[Ints] = (),
        pads: Sequence[Ints] = (),
        outPads: Sequence[Ints] = (),
        strides: Sequence[Ints] = (),
        availableMemoryProportions: Sequence[float] = (),
        partialsTypes: Sequence[str] = (),
        planType: str | None = None,
        perConvReservedTiles: int | None = None,
        cycleBackOff: float | None = None,
        enableConvDithering: Sequence[int] = (),
        debugContext: str = "",
    ) -> list[str]:
        """Independent convolutions, each `[data, weights]` or `[data, weights, bias]`."""
        windows = {
            "strides": strides,
            "dilations": dilations,
            "inDilations": inDilations,
            "pads": pads,
            "outPads": outPads,
        }
        hints = {
            "availableMemoryProportions": availableMemoryProportions,
            "partialsTypes": partialsTypes,
            "enableConvDithering": enableConvDithering,
        }
        self._check_convolutions(f"MultiConvOp '{debugContext}'", args, {**windows, **hints})
        attributes = self._joined_windows(args, windows)
        attributes += _int(numConvs=len(args), perConvReservedTiles=perConvReservedTiles)
        attributes += _string(planType=planType) + _float(cycleBackOff=cycleBackOff)
        for name, values, kind in (
            (AVAILABLE_MEMORY, availableMemoryProportions, AttributeProto.FLOATS),
            (PARTIALS_TYPE, partialsTypes, AttributeProto.STRINGS),
            (CONV_DITHERING, enableConvDithering, AttributeProto.INTS),
        ):
            if len(values):
                attributes.append(make_attribute(name, values, kind))
        inputs = [id for conv in args for id in [*conv, ""][:3]]
        return self._graph.add_node(
            GRAPHCORE_DOMAIN, "MultiConv", inputs, attributes, len(args), debugContext
        )

    def _check_convolutions(
        self, op: str, args: Sequence[Ids], parameters: dict[str, Sequence[Any]]
    ) -> None:
        if not args:
            raise popart_exception(f"{op} has no input tensors. Provide at least one set of inputs")
        for conv in args:
            if isinstance(conv, str) or len(conv) < 2:
                raise popart_exception(
                    f"Each convolution of {op} must have at least two inputs - data and weights"
                )
            if len(conv) > 3:
                raise popart_exception(
                    f"Each convolution of {op} can have at most three inputs - data, weights, "
                    "and bias"
                )
            check_inputs(self._graph, op, conv, 2, 3)
        for name, sets in parameters.items():
            if len(sets) not in (0, len(args)):
                raise popart_exception(
                    f"For {op}, number of {name} parameter sets ({len(sets)}) does not match the "
                    f"number of input sets ({len(args)})"
                )

    def _joined_windows(
        self, args: Sequence[Ids], windows: dict[str, Sequence[Ints]]
    ) -> list[AttributeProto]:
        """Each parameter's lists end to end, with the default in place of an empty one."""
        joined: dict[str, list[int]] = {name: [] for name, sets in windows.items() if len(sets)}
        for index, (data, *_) in enumerate(args):
            dimensions = (self._graph.tensor(data).rank or 0) - 2
            for name, values in joined.items():
                own = list(make_attribute(name, windows[name][index], AttributeProto.INTS).ints)
                is_padding = name in ("pads", "outPads")
                check_window(self._graph, data, **{"pads" if is_padding else name: own})
                values += own or ([0, 0] if is_padding else [1]) * dimensions
        return _ints(**joined)

    def _add(
        self,
        op: str,
        args: Ids,
        name: str,
        attributes: Sequence[AttributeProto] = (),
        inputs: int = 1,
        optional_inputs: int = 0,
        outputs: int = 1,
    ) -> list[str]:
        check_inputs(self._graph, op, args, inputs, inputs + optional_inputs)
        for attribute in attributes:
            if attribute.name in ("axes", "dimensions"):
                check_axes(self._graph, args[0], attribute.ints)
            elif attribute.name == "axis":
                check_axes(self._graph, args[0], [attribute.i])
        return self._graph.add_node(GRAPHCORE_DOMAIN, op, args, attributes, outputs, name)
