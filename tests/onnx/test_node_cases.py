"""The onnx package's own node tests, for all the ops and types that ipusim has."""

import warnings

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import ipusim
import ipusim.backend
from harness.models import Case
from harness.node_exceptions import AS_ONNXRUNTIME, DIFFERENT, REFUSED
from harness.reference import onnxruntime_outputs

TILES = 3
TYPE_NAMES = "FLOAT FLOAT16 DOUBLE BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
TYPES = {TensorProto.DataType.Value(name) for name in TYPE_NAMES.split()}
OPS = set(ipusim.supported_ops())


def is_ours(graph):
    subgraphs = [a.g for n in graph.node for a in n.attribute if a.type == AttributeProto.GRAPH]
    return all(not n.domain and n.op_type in OPS for n in graph.node) and all(
        map(is_ours, subgraphs)
    )


def has_our_types(graph):
    return all(x.type.tensor_type.elem_type in TYPES for x in [*graph.input, *graph.output])


with warnings.catch_warnings(action="ignore"):
    CASES = {
        case.name.removeprefix("test_"): case
        for case in collect_testcases()
        if is_ours(case.model.graph) and has_our_types(case.model.graph)
    }


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def onnxruntime_answers(case):
    names = [x.name for x in case.model.graph.input]
    for inputs, _ in case.data_sets:
        yield inputs, onnxruntime_outputs(Case(case.model, dict(zip(names, inputs, strict=True))))


def run_and_compare(case, data_sets=None):
    prepared = ipusim.backend.prepare(case.model, tiles=TILES)
    for inputs, outputs in data_sets or case.data_sets:
        results = prepared.run([as_array(x) for x in inputs])
        for actual, expected in zip(results, map(as_array, outputs), strict=True):
            np.testing.assert_allclose(actual, expected, case.rtol, case.atol, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_node_case(name):
    if name in REFUSED:
        with pytest.raises(ipusim.Error, match=REFUSED[name]):
            run_and_compare(CASES[name])
    elif name in AS_ONNXRUNTIME:
        run_and_compare(CASES[name], onnxruntime_answers(CASES[name]))
    elif name in DIFFERENT:
        with pytest.raises(AssertionError, match="Mismatched elements"):
            run_and_compare(CASES[name])
    else:
        run_and_compare(CASES[name])


def test_nearly_all_pass():
    exceptions = {*REFUSED, *DIFFERENT, *AS_ONNXRUNTIME} & set(CASES)
    assert len(CASES) >= 950
    assert len(exceptions) <= 0.03 * len(CASES)
