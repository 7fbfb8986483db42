"""`builder.aiOnnx`: a method for each op, derived from ONNX's schemas."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import onnx
from onnx import AttributeProto
from onnx.defs import OpSchema

from popart.checks import check_axes, check_inputs, check_output_count, check_window
from popart.errors import popart_exception
from popart.graph import Graph
from popart.hints import Hints
from popart.protos import ONNX_DOMAIN, make_attribute
from popart.tensor_info import data_type

MOST_OUTPUTS = 1 << 16

_LOGICAL_OPS = ("And", "If", "Not", "Or", "Xor")
_TYPE_ATTRIBUTES = ("to", "dtype")
_LIST_KINDS = (AttributeProto.INTS, AttributeProto.FLOATS, AttributeProto.STRINGS)
# Their axes are those of the result, or lie between those of the input.
_OPS_WITH_OTHER_AXES = ("Flatten", "OneHot", "Unsqueeze", "ConcatFromSequence")


@functools.cache
def _schemas(version: int) -> dict[str, OpSchema]:
    """By method name. A newer version of an op replaces an older one."""
    history = sorted(onnx.defs.get_all_schemas_with_history(), key=lambda op: op.since_version)
    return {
        ("logical_" if op.name in _LOGICAL_OPS else "") + op.name.lower(): op
        for op in history
        if op.domain == "" and op.since_version <= version
    }


def _kind(attribute: OpSchema.Attribute) -> int:
    """As AttributeProto numbers it. ONNX's type stubs lack the enum's value."""
    kind: Any = attribute.type
    return int(kind.value)


def _default(schema: OpSchema, attribute: OpSchema.Attribute) -> Any:
    if attribute.required:
        return inspect.Parameter.empty
    if attribute.default_value.name:
        value = onnx.helper.get_attribute_value(attribute.default_value)
        return value.decode() if isinstance(value, bytes) else value
    is_list = _kind(attribute) in _LIST_KINDS and not schema.name.startswith("Reduce")
    return [] if is_list else None


@functools.cache
def _signature(version: int, method: str) -> inspect.Signature:
    schema = _schemas(version)[method]
    defaults: dict[str, Any] = {}
    if schema.max_input > 0:
        defaults["args"] = inspect.Parameter.empty
    if schema.min_output != schema.max_output:
        defaults["num_outputs"] = inspect.Parameter.empty
    for attribute in sorted(schema.attributes.values(), key=lambda a: (not a.required, a.name)):
        if attribute.name != "auto_pad":
            defaults[attribute.name] = _default(schema, attribute)
    defaults["debugContext"] = ""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature(
        [inspect.Parameter(name, kind, default=default) for name, default in defaults.items()]
    )


def body_attribute(name: str, body: Any, keep_outer_inputs: bool = False) -> AttributeProto:
    if not isinstance(body, Hints):
        raise popart_exception(f"'{name}' must be a Builder, not {type(body).__name__}")
    return make_attribute(name, body._graph.as_body(keep_outer_inputs))


def _attributes(schema: OpSchema, values: dict[str, Any]) -> dict[str, AttributeProto]:
    """Leaves out the optional ones that are None or empty."""
    attributes = {}
    for name, value in values.items():
        declared = schema.attributes[name]
        kind = _kind(declared)
        if value is None and not declared.required:
            continue
        if kind == AttributeProto.GRAPH:
            attributes[name] = body_attribute(name, value)
        elif name in _TYPE_ATTRIBUTES:
            attributes[name] = make_attribute(name, int(data_type(value)))
        else:
            made = make_attribute(name, value, kind)
            is_empty = kind in _LIST_KINDS and not (made.ints or made.floats or made.strings)
            if declared.required or not is_empty:
                attributes[name] = made
    return attributes


class OnnxOpset:
    """The ops of one version of the domain `ai.onnx`."""

    def __init__(self, graph: Graph, version: int) -> None:
        self._graph = graph
        self.version = version

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *_schemas(self.version)})

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        if method not in _schemas(self.version):
            raise AttributeError(f"Opset {self.version} of ai.onnx has no op '{method}'")
        schema, signature = _schemas(self.version)[method], _signature(self.version, method)

        def add(*args: Any, **kwargs: Any) -> str | list[str]:
            try:
                arguments = signature.bind(*args, **kwargs).arguments
            except TypeError as error:
                raise TypeError(f"{method}{signature}: {error}") from None
            return self._add(schema, **arguments)

        add.__name__, add.__doc__ = method, schema.doc
        vars(add)["__signature__"] = signature
        return add

    def constant(self, value: Any, *args: Any, **kwargs: Any) -> str:
        """`constant(value, debugContext)`; from opset 11, `is_value_sparse` comes second."""
        if self.version < 11:
            return self._constant(value, False, *args, **kwargs)
        return self._constant(value, *args, **kwargs)

    def _constant(self, value: Any, is_value_sparse: bool = False, debugContext: str = "") -> str:
        if is_value_sparse:
            raise popart_exception(f"Constant '{debugContext}': is_value_sparse is not supported")
        attribute = make_attribute("value", value, AttributeProto.TENSOR)
        return self._graph.add_node(ONNX_DOMAIN, "Constant", [], [attribute], 1, debugContext)[0]

    def _add(
        self,
        schema: OpSchema,
        args: list[str] | tuple[str, ...] = (),
        num_outputs: int | None = None,
        debugContext: str = "",
        **values: Any,
    ) -> str | list[str]:
        op = schema.name
        check_inputs(self._graph, op, args, schema.min_input, schema.max_input)
        count = schema.max_output if num_outputs is None else num_outputs
        check_output_count(op, count, 1, min(schema.max_output, MOST_OUTPUTS))
        try:
            attributes = _attributes(schema, values)
        except popart_exception as error:
            raise popart_exception(f"{op} '{debugContext}' of {list(args)}: {error}") from None
        if args:
            self._check_geometry(schema, args[0], attributes)
        ids = self._graph.add_node(ONNX_DOMAIN, op, args, attributes.values(), count, debugContext)
        return ids[0] if schema.max_output == 1 else ids

    def _check_geometry(self, schema: OpSchema, x: str, given: dict[str, AttributeProto]) -> None:
        if "kernel_shape" in schema.attributes:
            lists = [name for name in ("strides", "dilations", "pads") if name in given]
            check_window(self._graph, x, **{name: given[name].ints for name in lists})
        if schema.name not in _OPS_WITH_OTHER_AXES:
            if "axis" in given:
                check_axes(self._graph, x, [given["axis"].i])
            if "axes" in given:
                check_axes(self._graph, x, given["axes"].ints)
