"""Lists what users' programs may name. Run it to add new names to public_interface.txt."""

import ast
import dis
import enum
import importlib
import inspect
import itertools
import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIST = ROOT / "tests/compatibility/public_interface.txt"
EXTEND = ".venv/bin/python tests/harness/interface.py"
PACKAGES = ("ipusim", "popart", "poptorch")
MODULES = (*PACKAGES, "ipusim.backend", "ipusim.poplar", "poptorch.optim", "poptorch.poptorch_core")
# Users get these from us, so the arguments that make them are ours to change.
HANDED_OUT = {"ipusim.Program", "ipusim.Result", "ipusim.SweepResult", "ipusim.poplar.Tensor"}
PROTOCOLS = {
    f"__{name}__" for name in ("bytes", "call", "contains", "enter", "getitem", "iter", "len")
}


def commands():
    from harness.command import succeed

    listed = succeed("--help").stdout.partition("Subcommands:")[2]
    for command in ["", *re.findall(r"^  (\w[\w-]*)", listed, re.MULTILINE)]:
        if command == "sweep":
            from ipusim._sweep.command import _parser

            text = _parser().format_help()
        else:
            text = succeed(*command.split(), "--help").stdout
        name = f"command: ipusim {command}".strip()
        yield name
        for flags in re.findall(r"^  (-[\w-]+(?:(?: \S+)?, ?-[\w-]+)*)", text, re.MULTILINE):
            yield from (f"{name} {flag}" for flag in re.findall(r"(?<![\w-])-[\w-]+", flags))


def schema_keys(schema, root, path):
    if "$ref" in schema:
        yield from schema_keys(root["$defs"][schema["$ref"].rpartition("/")[2]], root, path)
    if "items" in schema:
        yield from schema_keys(schema["items"], root, path + "[]")
    for key, part in schema.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from schema_keys(part, root, f"{path}.{key}")


def file_keys():
    from ipusim._sweep.table import COLUMNS

    for kind, path in {"profile": "traces", "target": "isa"}.items():
        schema = json.loads((ROOT / path / f"{kind}.schema.json").read_text())
        yield from schema_keys(schema, schema, f"key: {kind}")
    yield from (f"key: sweep.{column}" for column in COLUMNS)


class Shown(str):
    __repr__ = str.__str__


def shown_default(value):
    if isinstance(value, enum.Enum):
        return Shown(f"{type(value).__name__}.{value.name}")
    is_plain = isinstance(value, bool | int | float | str | tuple | list | None)
    return value if is_plain or value is inspect.Parameter.empty else Shown("...")


def signature(function):
    parameters = [
        parameter.replace(annotation=parameter.empty, default=shown_default(parameter.default))
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").partition(".")[0] in PACKAGES


def attributes_set_by(function):
    steps = list(dis.get_instructions(function)) if inspect.isfunction(function) else []
    for before, step in itertools.pairwise(steps):
        if step.opname == "STORE_ATTR" and "self" in before.argrepr:
            yield step.argval


def members(name, kind):
    names = set()
    for base in filter(is_ours, kind.__mro__):
        names |= {*vars(base), *inspect.get_annotations(base)}
        names |= set(attributes_set_by(vars(base).get("__init__")))
    for member in names - set(dir(enum.IntEnum) if issubclass(kind, enum.Enum) else ()):
        if not member.startswith("_") or member in PROTOCOLS:
            yield from describe(f"{name}.{member}", getattr(kind, member, None))


def describe(name, thing):
    if inspect.isclass(thing) and is_ours(thing):
        is_enum = issubclass(thing, enum.Enum)
        has_arguments = is_ours(thing.__init__) or issubclass(thing, tuple)
        is_made_by_users = has_arguments and name not in HANDED_OUT and not is_enum
        yield f"python: {name}{signature(thing) if is_made_by_users else ''}"
        yield from members(name, thing)
        if issubclass(thing, Exception):
            yield from (f"python: {name} extends {base.__name__}" for base in thing.__mro__[1:-2])
    elif (inspect.isfunction(thing) or inspect.ismethod(thing)) and is_ours(thing):
        yield f"python: {name}{signature(thing)}"
    else:
        yield f"python: {name}"


def public_names(module):
    if hasattr(module, "__all__"):
        return module.__all__
    return [
        name
        for name, thing in vars(module).items()
        if not name.startswith("_") and getattr(thing, "__module__", None) == module.__name__
    ]


def python_names():
    import popart
    import poptorch

    for module in map(importlib.import_module, MODULES):
        for name in public_names(module):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    # Objects that programs reach only through others.
    owners = {"popart.Builder": popart.Builder(), "poptorch.Options": poptorch.Options()}
    for name, owner in owners.items():
        for part in ("aiOnnx", "aiGraphcore", "Training", "Precision", "Distributed", "_Popart"):
            for member in dir(getattr(owner, part)) if hasattr(owner, part) else ():
                if not member.startswith("_"):
                    thing = getattr(getattr(owner, part), member)
                    yield from describe(f"{name}.{part}.{member}", thing)


def current():
    return {*commands(), *file_keys(), *python_names()}


def listed():
    return set(LIST.read_text().splitlines())


def parse_parameters(text):
    """The positional and keyword-only ones, as (name, default), and the kinds of `*` and `**`."""
    parsed = ast.parse(f"def f({text}: pass").body[0].args
    names = [*parsed.posonlyargs, *parsed.args]
    defaults = [None] * (len(names) - len(parsed.defaults)) + parsed.defaults

    def pairs(names, defaults):
        return [(n.arg, d and ast.unparse(d)) for n, d in zip(names, defaults, strict=True)]

    rest = {kind for kind in ("vararg", "kwarg") if getattr(parsed, kind)}
    return pairs(names, defaults), pairs(parsed.kwonlyargs, parsed.kw_defaults), rest


def takes_every_call(new, old):
    """Whether each call that suits the parameters `old` means the same to `new`."""
    old_places, old_keywords, old_rest = parse_parameters(old)
    new_places, new_keywords, new_rest = parse_parameters(new)
    before, after = dict(old_places + old_keywords), dict(new_places + new_keywords)
    order = [name for name, _ in new_places]
    return (
        old_rest <= new_rest
        and (order if "vararg" in old_rest else order[: len(old_places)])
        == [name for name, _ in old_places]
        and all(name in after and value in (None, after[name]) for name, value in before.items())
        and all(value is not None for name, value in after.items() if name not in before)
    )


def broken(old, new):
    """The lines of `old` that `new` no longer honours."""
    parameters = dict(line.partition("(")[::2] for line in new)

    def is_honoured(line):
        name, _, before = line.partition("(")
        if name not in parameters:
            return False
        return not before or bool(parameters[name] and takes_every_call(parameters[name], before))

    return sorted(line for line in old - new if not is_honoured(line))


if __name__ == "__main__":
    sys.path[:1] = [str(ROOT / "python"), str(ROOT / "tests")]
    now = current()
    if lost := broken(listed(), now):
        sys.exit("\n".join(["Users' programs rely on these, so bring them back:", *lost]))
    LIST.write_text("".join(f"{line}\n" for line in sorted(now)))
