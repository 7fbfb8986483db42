"""Each case would overflow its stack, or take far more than its caps, if a pass were recursive or
quadratic."""

import numpy as np
import onnx

from harness.capped import capped, capped_python
from harness.command import assert_refusal, write_case
from harness.models import Const, graph, ints, node, subgraph

LENGTH = 100_000
X = np.arange(6, dtype=np.float32).reshape(2, 3)
CAPS = {"mebibytes": 1536, "cpu_seconds": 40}


def chain(length, step, **operands):
    nodes = [step(f"v{i}", f"v{i + 1}") for i in range(length)]
    return graph(nodes, f"v{length}", **{"v0": X, **operands})


def run(case, folder, tiles=4):
    return capped(*write_case(case, folder, tiles), "--output-dir", "out", **CAPS)


def result(case, folder, tiles=4):
    done = run(case, folder, tiles)
    assert done.returncode == 0, done.stderr
    return np.load(f"out/{case.output_names[-1]}.npy")


def test_views_of_a_tensor_on_many_tiles(tmp_path):
    x = np.arange(128 * 128, dtype=np.float32).reshape(128, 128)
    case = chain(LENGTH + 1, lambda a, b: node("Transpose", a, b), v0=x)
    np.testing.assert_array_equal(result(case, tmp_path, 128), x.T)


def test_a_tensor_that_grows_by_concatenation(tmp_path):
    case = chain(LENGTH, lambda a, b: node("Concat", [a, "v0"], b, axis=0))
    np.testing.assert_array_equal(result(case, tmp_path), np.tile(X, (LENGTH + 1, 1)))


def test_a_tensor_that_grows_by_padding(tmp_path):
    def case(length):
        return chain(length, lambda a, b: node("Pad", [a, "p"], b), p=ints(1, 0, 0, 0))

    np.testing.assert_array_equal(result(case(1000), tmp_path), np.pad(X, [(1000, 0), (0, 0)]))
    assert_refusal(run(case(10_000), tmp_path), "chain of views", "33,554,432 pieces")


def test_fused_elementwise_ops(tmp_path):
    assert_refusal(run(chain(LENGTH, lambda a, b: node("Neg", a, b)), tmp_path), "does not fit")


def test_loops_one_after_another(tmp_path):
    body = subgraph([node("Neg", "a", "b")], "i c a", "c b")
    case = chain(20_000, lambda a, b: node("Loop", ["n", "", a], b, body=body), n=ints(2))
    assert_refusal(run(case, tmp_path), "does not fit")


def test_many_tensors_live_at_once(tmp_path):
    count = 4000
    nodes = [node("Add", f"x k{i}", f"y{i}") for i in range(count)]
    nodes.append(node("Concat", [f"y{i}" for i in range(count)], "y", axis=0))
    case = graph(nodes, "y", x=X, **{f"k{i}": Const(np.float32(i)) for i in range(count)})
    expected = np.concatenate([X + i for i in range(count)])
    np.testing.assert_array_equal(result(case, tmp_path, 1), expected)


def test_training():
    case = chain(LENGTH, lambda a, b: node("Tanh", a, b), v0=Const(X))
    case.model.graph.node.append(node("ReduceSum", f"v{LENGTH}", "loss"))
    onnx.save(case.model, "model.onnx")
    script = """
import ipusim
training = ipusim.Training("loss", hyperparameters={"learning_rate": 0.1})
ipusim.compile("model.onnx", tiles=1, step=ipusim.Step(training=training))
"""
    done = capped_python(script, mebibytes=3072, cpu_seconds=120)
    assert "OutOfMemoryError: the model does not fit" in done.stderr
