"""Recomputation gives the same bits as keeping, for more cycles and less memory."""

import numpy as np
import pytest

import ipusim
from harness.models import Const, graph, node, subgraph
from ipusim import Step, Training

CHECKPOINT = {"__recomputation_checkpoint": 1}
MARK = "__recompute_output_in_backward_pass"
LAYERS = 6


def tower(rng, checkpoints=(), stages=None, dtype=np.float32, dropout=False):
    """Residual layers of a convolution, a batch norm and a Tanh."""
    nodes, operands = [], {"h0": rng.standard_normal((2, 8, 16, 16)).astype(dtype)}
    for i in range(LAYERS):
        operands[f"w{i}"] = Const((rng.standard_normal((8, 8, 3, 3)) / 8).astype(dtype))
        for name in ("scale", "bias", "mean", "var"):
            operands[f"{name}{i}"] = Const(rng.uniform(0.5, 1.5, 8).astype(dtype))
        place = {"__ipu_number": stages[i]} if stages else {}
        statistics = f"scale{i} bias{i} mean{i} var{i}"
        nodes += [
            node("Conv", f"h{i} w{i}", f"c{i}", f"conv{i}", pads=[1] * 4, **place),
            node(
                "BatchNormalization",
                f"c{i} {statistics}",
                f"n{i} m{i} v{i} sm{i} sv{i}",
                f"norm{i}",
                **place,
            ),
            node("Tanh", f"n{i}", f"t{i}", f"tanh{i}", **place),
            node("Dropout", f"t{i}", f"d{i}", f"drop{i}", ratio=0.25 * dropout, **place),
            node("Add", f"d{i} h{i}", f"s{i}", f"add{i}", **place),
            node(
                "Identity", f"s{i}", f"h{i + 1}", **place, **CHECKPOINT if i in checkpoints else {}
            ),
        ]
    nodes.append(node("L1", f"h{LAYERS}", "mean", "mean", **{"lambda": 1.0}, **place))
    nodes.append(node("Identity", "mean", "loss"))  # on no IPU, as front ends leave it
    return graph(nodes, "loss", opset=11, **operands)


def train(case, micro_batches=1, ipus=1, pipelining=False, **training):
    """The result of one update, and every state after it."""
    step = Step(
        training=Training("loss", accumulation_factor=micro_batches, **training),
        pipelining=pipelining,
    )
    program = ipusim.compile(case.model, tiles=4, ipus=ipus, step=step)
    inputs = case.inputs
    if micro_batches > 1:
        inputs = {
            k: np.stack([x * (i + 1) for i in range(micro_batches)]) for k, x in inputs.items()
        }
    with ipusim.Device(program) as device:
        result = device.run(inputs)
        return result, {name: device.read_variable(name) for name in program.variables}


def recomputed(result):
    names = [op["name"] for op in result.profile["ops"] if op["tiles"] or op["flops"]]
    return {name.removesuffix("/recompute") for name in names if name.endswith("/recompute")}


def peak(result):
    return max(result.profile["memory"]["peak_tile_bytes"])


def assert_same_bits(first, second):
    np.testing.assert_array_equal(first[0].outputs["loss"], second[0].outputs["loss"])
    assert first[1].keys() == second[1].keys()
    for name, value in first[1].items():
        assert value.tobytes() == second[1][name].tobytes(), name


def assert_trades(kept, again):
    assert_same_bits(kept, again)
    assert again[0].cycles > kept[0].cycles
    assert peak(again[0]) < peak(kept[0])


def seeded():
    return np.random.default_rng(1)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("dropout", [False, True])
def test_checkpoints_trade_cycles_for_memory(dtype, dropout):
    case = tower(seeded(), dtype=dtype, dropout=dropout)
    kept = train(case)
    again = train(tower(seeded(), (1, 3), dtype=dtype, dropout=dropout))
    assert_trades(kept, again)
    first = {tensor.name: tensor.raw_data for tensor in case.model.graph.initializer}
    assert all(again[1][name].tobytes() != first[name] for name in first)
    assert not recomputed(kept[0])
    assert {name for name in recomputed(again[0]) if "conv" in name} == {
        f"conv{i}" for i in range(4)
    }


@pytest.mark.parametrize(
    ("policy", "convs", "norms"), [("norms", 0, 6), ("balanced", 4, 5), ("all", 6, 6)]
)
def test_policies(policy, convs, norms):
    kept, again = train(tower(seeded())), train(tower(seeded()), recomputation=policy)
    assert_same_bits(kept, again)
    kinds = [name[:-1] for name in recomputed(again[0])]
    assert (kinds.count("conv"), kinds.count("norm")) == (convs, norms)
    if policy != "all":
        assert_trades(kept, again)


@pytest.mark.parametrize("pipelining", [False, True])
def test_stages_recompute_all_but_the_last(pipelining):
    case = tower(seeded(), stages=[0, 0, 0, 0, 1, 1], dropout=True)
    kept = train(case, 4, 2, pipelining)
    again = train(case, 4, 2, pipelining, recomputation="stages")
    assert_same_bits(kept, again)
    assert {name[-1] for name in recomputed(again[0])} == set("0123")
    if pipelining:
        assert_trades(kept, again)


def test_a_segment_may_span_the_chips_of_an_automatic_split():
    kept = train(tower(seeded()), 4, 2, pipelining=True)
    again = train(tower(seeded(), [4]), 4, 2, pipelining=True)
    assert "conv0" in recomputed(again[0])
    for name, value in kept[1].items():
        np.testing.assert_allclose(again[1][name], value, 0, 1e-6, err_msg=name)


def test_what_cannot_be_repeated_is_kept(rng):
    """In a pipeline, the count has moved on before the first stage's backward pass."""
    x = rng.standard_normal(64).astype(np.float32)
    body = subgraph([node("Identity", "go", "on"), node("Neg", "a", "b")], "i go a", "on b")
    first, last = {"__ipu_number": 0}, {"__ipu_number": 1}
    nodes = [
        node("Loop", ["three", "", "x"], "looped", "loop", body=body, **first),
        node("Mul", "looped count", "counted", "count", **first),
        node("Add", "count one", "next", **first),
        node("Mul", "counted w", "y", "scale", **first),
        node("Tanh", "y", "z", "tanh", **first),
        node("L1", "z", "loss", **{"lambda": 1.0}, **last),
    ]
    one = Const(np.float32(1))
    case = graph(nodes, "loss", x=x, w=Const(x / 8), count=one, one=one, three=Const(np.int64(3)))
    runs = []
    for policy in ("marked", "all"):
        training = Training("loss", frozen=["one"], accumulation_factor=4, recomputation=policy)
        step = Step(updates={"count": "next"}, training=training, pipelining=True)
        with ipusim.Device(ipusim.compile(case.model, tiles=4, ipus=2, step=step)) as device:
            result = device.run({"x": np.stack([x] * 4)})
            runs.append((result, {name: device.read_variable(name) for name in ("w", "count")}))
    assert_same_bits(*runs)
    assert runs[1][1]["count"] == 5
    assert recomputed(runs[1][0]) == {"scale", "tanh"}


def test_bad_settings_are_refused():
    x = np.ones(1, np.float32)
    case = graph([node("Neg", "x", "loss", "neg", **{MARK: 7})], "loss", x=x)
    with pytest.raises(ipusim.Error, match=f"'neg'.*'{MARK}' must be 0, 1 or 2, not 7"):
        train(case)
    with pytest.raises(ipusim.Error, match=r"recomputation.*balanced"):
        train(case, recomputation="some")
