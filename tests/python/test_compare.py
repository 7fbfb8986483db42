import sys
from itertools import pairwise

import numpy as np
import onnx
import pytest

import ipusim
from harness.models import Const, graph, node, op


def compare(case, **settings):
    return ipusim.compare(case.model, case.inputs, **{"tiles": 4, **settings})


def amplifier(gain, dtype=np.float32):
    """x is 1 to 12, and only `loud` and what follows it can overflow."""
    nodes = [
        node("Relu", "x", "positive", "relu"),
        node("Mul", "positive gain", "loud", "増幅"),
        node("Div", "loud gain", "y", "restore"),
    ]
    x = np.arange(1, 13, dtype=dtype).reshape(3, 4)
    return graph(nodes, "y", x=x, gain=Const(dtype(gain)))


def test_a_sound_model_matches():
    for precision in (None, "fp16"):
        found = compare(amplifier(3.3), precision=precision)
        assert [tensor.name for tensor in found.tensors] == ["positive", "loud", "y"]
        assert found.first_divergence is None
        assert "3 of 3 tensors match" in str(found)
    assert compare(amplifier(3.3), precision="fp16", rtol=0, atol=0).first_divergence.name == "loud"


def test_it_names_the_first_overflow():
    assert compare(amplifier(6000)).first_divergence is None
    found = compare(amplifier(6000), precision="fp16")
    first = found.first_divergence
    assert (first.name, first.node, first.op_type) == ("loud", "増幅", "Mul")
    assert (first.index, first.got, first.expected, first.overflows) == ((2, 3), 65504, 72000, 2)
    assert first.error == (72000 - 65504) / 72000
    assert all(word in str(found) for word in ("2 of 3", "'loud'", "増幅", "overflow f16"))


def test_an_overflow_within_the_tolerance_counts():
    assert compare(amplifier(5480), precision="fp16").first_divergence.overflows == 1


def test_an_overflow_in_an_f16_model():
    first = compare(amplifier(6000, np.float16)).first_divergence
    assert (first.name, first.overflows) == ("loud", 2)


def test_an_input_that_overflows_is_blamed():
    case = op("Mul", np.array([1, 1e5], np.float32), Const(np.float32(1e-3)))
    first = compare(case, precision="fp16").first_divergence
    assert (first.op_type, first.index, first.overflows) == ("input", (1,), 1)


@pytest.mark.parametrize(("training", "names"), [(True, ["kept"]), (False, ["kept", "y"])])
def test_dropout_is_left_out_when_it_trains(training, names):
    nodes = [node("Relu", "x", "kept"), node("Dropout", "kept ratio mode", "y")]
    constants = {"ratio": Const(np.float32(0.5)), "mode": Const(np.array(training))}
    found = compare(graph(nodes, "y", x=np.ones(40, np.float32), **constants))
    assert [tensor.name for tensor in found.tensors] == names


def test_special_values_integers_and_empty_tensors():
    x = np.array([np.nan, np.inf, -np.inf, 0], np.float32)
    assert compare(op("Neg", x)).tensors[0].error == 0
    assert compare(op("Relu", x[:0])).first_divergence is None
    # In f16 the two are equal, so the first wins.
    close = op("ArgMax", np.array([1, 1.0001], np.float32))
    assert compare(close).first_divergence is None
    assert compare(close, precision="fp16", atol=5).first_divergence.expected == 1


def test_files_symbols_and_inputs_that_fix_shapes(tmp_path, rng):
    nodes = [node("MatMul", "x w", "product"), node("TopK", "product k", "y at")]
    w = Const(rng.random((40, 30), np.float32))
    case = graph(nodes, "y at", x=rng.random((3, 40), np.float32), w=w, k=np.array([2]))
    case.model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(case.model, tmp_path / "model.onnx", save_as_external_data=True)
    inputs = {"x": rng.random((5, 40)), "k": [4]}
    found = ipusim.compare(tmp_path / "model.onnx", inputs, tiles=4)
    assert [(t.name, t.diverges) for t in found.tensors] == [
        (name, False) for name in ("product", "y", "at")
    ]


def test_what_is_left_out(rng):
    nodes = [
        node("Neg", "gamma", "beta"),
        node("Conv", "x w", "folded"),
        node("BatchNormalization", "folded gamma beta beta gamma", "normal"),
        node("RandomUniform", "", "noise", shape=[1, 2, 3, 3]),
        node("Add", "normal noise", "y"),
    ]
    w, gamma = Const(rng.random((2, 2, 1, 1), np.float32)), Const(np.ones(2, np.float32))
    case = graph(nodes, "y", x=rng.random((1, 2, 3, 3), np.float32), w=w, gamma=gamma)
    assert [tensor.name for tensor in compare(case).tensors] == ["normal"]
    assert [t.diverges for t in compare(case, tensors=["y", "folded"]).tensors] == [False, True]


def test_tensors_that_do_not_fit_together_take_several_runs(rng):
    names = [f"t{i}" for i in range(13)]
    nodes = [node("Neg", [a], [b]) for a, b in pairwise(names)]
    case = graph(nodes, names[-1], t0=rng.random(2048, np.float32))
    small = {"target": {"tile_bytes": 65536}, "tiles": 1}
    with pytest.raises(ipusim.OutOfMemoryError):
        ipusim.compile(case.model, anchors=names[1:], **small)
    assert [(t.name, t.error) for t in compare(case, **small).tensors] == [
        (n, 0) for n in names[1:]
    ]


def test_bad_input(monkeypatch):
    case = amplifier(1)
    for call, words in [
        (lambda: ipusim.compare(case.model, {}), r"lacks \['x'\]"),
        (lambda: ipusim.compare(case.model, {**case.inputs, "z": 1}), "'z'"),
        (lambda: ipusim.compare(case.model, {"x": np.ones(3)}), "'x'"),
        (lambda: ipusim.compare(b"junk", {}), "the data"),
        (lambda: compare(case, tensors=["quiet"]), "quiet"),
        (lambda: compare(case, tensors=[]), "nothing to compare"),
        (lambda: compare(case, rtol=-1), "rtol"),
        (lambda: compare(op("Log1p", np.ones(2, np.float32))), "onnxruntime cannot run"),
    ]:
        with pytest.raises(ipusim.Error, match=words):
            call()
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ipusim.Error, match=r"ipusim\[compare\]"):
        compare(case)
