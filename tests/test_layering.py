"""Each folder includes, and each Python package imports, only what the architecture allows."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# Prefixes of the headers that a folder may include, besides its own and support/.
MAY_USE = {
    "support": [],
    "isa": [],
    "graph": [],
    "traces": ["isa/"],
    "exchange": ["isa/", "traces/"],
    "codegen": ["graph/", "isa/", "traces/", "exchange/"],
    "sim": ["isa/", "exchange/", "traces/"],
    "cli": ["isa/", "graph/", "traces/", "exchange/", "codegen/", "sim/"],
    "python": ["isa/", "graph/", "traces/", "exchange/", "codegen/", "sim/", "cli/"],
}

# The parts of the compiler, by the starts of their paths. Each may include only those before it.
PARTS = [
    ["graph/", "graph/fold/"],
    ["graph/passes/"],
    ["graph/training/"],
    ["graph/ipus/"],
    ["graph/proto/"],
    ["graph/ops/"],
    ["graph/onnx/"],
    ["codegen/program/"],
    ["codegen/codelets/"],
    ["codegen/layout/"],
    ["codegen/link/"],
    ["codegen/lowering.", "codegen/view_chain."],
    ["codegen/ops/"],
    ["codegen/poplar/"],
    ["codegen/"],
]


def sources(folder):
    return sorted(path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cpp"))


def includes(path):
    return re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.MULTILINE)


def ours(header):
    return header.startswith(".") or (ROOT / header).is_file()


@pytest.mark.parametrize("folder", MAY_USE)
def test_folder_includes_only_the_layers_below_it(folder):
    allowed = (f"{folder}/", "support/", *MAY_USE[folder])
    assert sources(folder)
    assert [
        f"{path.relative_to(ROOT)} includes {header}"
        for path in sources(folder)
        for header in includes(path)
        if (ours(header) and not header.startswith(allowed)) or ".." in header
    ] == []


def part_of(path):
    """The part with the longest start that matches."""
    starts = [(start, index) for index, part in enumerate(PARTS) for start in part]
    return max(((len(s), index) for s, index in starts if path.startswith(s)), default=(0, -1))[1]


def test_parts_of_the_compiler_include_only_those_before_them():
    assert [
        f"{path.relative_to(ROOT)} includes {header}"
        for path in sources("graph") + sources("codegen")
        for header in includes(path)
        if part_of(header) > part_of(path.relative_to(ROOT).as_posix())
    ] == []


def test_every_library_is_in_the_table():
    libraries = {path.parent.name for path in ROOT.glob("*/CMakeLists.txt")}
    assert libraries - {"tests"} == set(MAY_USE)


def test_compiler_uses_the_scheduler_but_not_the_systemc_fabric():
    pending = [header for path in sources("codegen") for header in includes(path)]
    reached = set()
    while pending:
        header = pending.pop()
        if header not in reached:
            reached.add(header)
            pending += includes(ROOT / header) if ours(header) else []
    assert not [header for header in reached if header.startswith(("systemc", "tlm"))]


def imports(path):
    """Each as the parts of its dotted name."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
            yield from ([*start, *alias.name.split(".")] for alias in node.names)


@pytest.mark.parametrize("package", ["ipusim", "popart", "poptorch"])
def test_a_python_package_imports_no_front_end_and_has_no_cycles(package):
    folder, uses = ROOT / "python" / package, {}
    for path in folder.rglob("*.py"):
        part = path.relative_to(folder).parts[0].removesuffix(".py")
        for first, *rest in imports(path):
            assert first == package or first not in ("popart", "poptorch"), path
            if first == package:
                uses.setdefault(part, set()).update(set(rest[:1]) - {part})
    assert set(graphlib.TopologicalSorter(uses).static_order()) >= uses.keys() != set()
