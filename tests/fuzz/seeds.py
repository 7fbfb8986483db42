"""Writes valid files for the fuzzers to start from: python seeds.py FOLDER."""

import io
import json
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import ipusim
from harness.command import ROOT, succeed
from harness.command import ipusim as command
from harness.models import Const, graph, ints, multi_conv, node, op, subgraph

MOST_BYTES = 3000
CASES_OF_EACH_OP = 6
X = np.ones((2, 4), np.float32)
IMAGE = np.ones((1, 2, 3, 3), np.float32)
LABELS = np.array([0, 1], np.int32)


def node_tests():
    """Some of the onnx package's own for each op, with their inputs' values."""
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    taken = Counter()
    for case in cases:
        nodes, values = case.model.graph.node, case.data_sets[0][0]
        if not all(isinstance(x, np.ndarray | np.generic) for x in values):
            continue
        if case.model.ByteSize() + sum(x.nbytes for x in values) > MOST_BYTES:
            continue
        taken[nodes[-1].op_type] += 1
        if (
            nodes[-1].op_type in ipusim.supported_ops()
            and taken[nodes[-1].op_type] <= CASES_OF_EACH_OP
        ):
            yield (
                case.model,
                dict(zip([x.name for x in case.model.graph.input], values, strict=True)),
            )


def our_cases():
    """What those tests lack."""
    body = subgraph([node("Add", "a x", "b"), node("Not", "c", "d")], "i c a", "d b")
    scan = subgraph([node("Add", "a x", "b")], "i c a", "c b b")
    branch = subgraph([node("Relu", "x", "r")], "", "r")
    window = {"axes": [1], "sizes": [2]}
    offset = np.array([1], np.uint32)
    function = graph([helper.make_node("F", ["x"], ["y"], domain="f", k=2.0)], "y", x=X)
    leak = node("LeakyRelu", "a", "b")
    leak.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    leak.attribute[0].ref_attr_name = "k"
    function.model.functions.append(
        helper.make_function("f", "F", ["a"], ["b"], [leak], function.model.opset_import, ["k"])
    )
    sparse = graph([node("Add", "x s", "y")], "y", x=X)
    parts = numpy_helper.from_array(X[0], "s"), numpy_helper.from_array(np.arange(4))
    sparse.model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, X.shape))
    norm = [node("Conv", "x w", "h"), node("BatchNormalization", "h c c c c", "y")]
    for case in [
        op("Loop", ints(3), np.True_, X, body=body),
        op("Loop", ints(3), None, X, outputs=2, body=scan),
        op("If", np.True_, then_branch=branch, else_branch=branch),
        op("Call", X, callee=subgraph([node("Relu", "a", "b")], "a", "b")),
    ]:
        case.model.graph.initializer.append(numpy_helper.from_array(X, "x"))
        yield case.model, case.inputs
    for case in [
        function,
        sparse,
        graph(norm, "y", x=IMAGE, w=Const(IMAGE), c=Const(X[0, :1])),
        multi_conv((IMAGE, IMAGE), (IMAGE, IMAGE, X[0, :1])),
        op("DynamicSlice", X, offset, **window),
        op("DynamicUpdate", X, offset, X[:, :2], **window),
        op("L1", X, reduction="Sum", **{"lambda": 0.5}),
        op("Nll", X, LABELS, reduction="Mean"),
        op("ReduceMedian", X, outputs=2, axes=[1]),
        op("Reverse", X, dimensions=[1]),
        op("Scale", X, scale=2.0),
        op("ScaledAdd", X, X, scale0=2.0, scale1=0.5),
        op("ScatterReduce", X[:, 0], LABELS, axis=0, axis_size=3, reduction="sum"),
        op("Sort", X, outputs=2, axis=0),
        op("Subsample", X, strides=[1, 2]),
    ]:
        yield case.model, case.inputs


def with_constants(model, values):
    result = onnx.ModelProto()
    result.CopyFrom(model)
    result.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), n) for n, x in values.items()
    )
    return result


def models():
    """Each on run-time data, and with a loss on constants, which are folded and trained."""
    for model, values in [*node_tests(), *our_cases()]:
        try:
            inputs = ipusim.model_inputs(model)
        except ipusim.Error:
            continue
        yield with_constants(model, {n: values[n] for n, x in inputs.items() if x.fixes_shape})
        trained = with_constants(model, values)
        trained.graph.node.append(node("ReduceSum", [model.graph.output[0].name], "loss"))
        trained.graph.output.append(helper.make_empty_tensor_value_info("loss"))
        yield trained
    yield numpy_helper.from_array(X)
    yield helper.make_tensor("t", onnx.TensorProto.INT64, [2], [1, 2])


def numpy_files():
    arrays = [np.arange(6).reshape(2, 3).astype(t) for t in ("<f2", ">f4", "<f8", ">i8", "u1", "?")]
    for i, array in enumerate([*arrays, *map(np.asfortranarray, arrays), X[0, 0], X[:0]]):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.asarray(array), (1 + i % 3, 0))
        yield file.getvalue()
    for save in (np.savez, np.savez_compressed):
        file = io.BytesIO()
        save(file, a=X, b=LABELS)
        yield file.getvalue()


def targets():
    yield succeed("targets", "mk1").stdout.encode()
    fields = json.dumps({"base": "mk2", "tiles": 368, "tile_bytes": 262144, "clock_hz": 1e9})
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        yield f"// small\r\n{fields} /* end */".encode(encoding)


def assembly_sources(folder):
    path = folder / "listed.ipux"
    for program in executables(folder):
        path.write_bytes(program)
        yield succeed("disasm", path).stdout.encode()
    path.unlink()
    for path in sorted(ROOT.glob("examples/**/*.s")):
        yield path.read_bytes()
    for block in (ROOT / "docs/assembly.md").read_text().split("```asm\n")[1:]:
        yield block.split("```")[0].encode()


def executables(folder):
    path = folder / "program.ipux"
    for source in sorted(ROOT.glob("examples/**/*.s")):
        if command("asm", source, "-o", path, "--tiles", 2, "--ipus", 2).returncode == 0:
            yield path.read_bytes()
    product = op("MatMul", X, Const(X.T))
    for case, step in [(op("Relu", X), None), (product, ipusim.Step(constant_weights=False))]:
        ipusim.compile(case.model, tiles=2, step=step).save(path)
        yield path.read_bytes()
    path.unlink()


def main(folder):
    for name, files in {
        "onnx": (model.SerializeToString() for model in models()),
        "numpy": numpy_files(),
        "target": targets(),
        "assembly": assembly_sources(folder),
        "executable": executables(folder),
    }.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for index, file in enumerate(files):
            (folder / name / str(index)).write_bytes(file)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
