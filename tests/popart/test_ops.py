"""What Graphcore's own tests of MultiConv, TopK and ReduceMedian leave unchecked."""

import json
import re

import numpy as np
import pytest
import torch

import popart
from harness.data import small_integers
from harness.popart_sessions import OPSET11, run, session

GRADIENT = popart.reservedGradientPrefix()


def weighted_sum(builder, ys, factors):
    """A loss that sends a different gradient to each element."""
    ops = builder.aiOnnx
    first, *rest = (
        ops.reducesum([ops.mul([y, ops.constant(factor)])], keepdims=0)
        for y, factor in zip(ys, factors, strict=True)
    )
    for term in rest:
        first = ops.add([first, term])
    return first


def torch_conv(x, w, bias, window):
    """MultiConv spaces out the input, pads it, convolves, pads the result and adds the bias."""
    axes = x.ndim - 2

    def pad(tensor, pads):
        widths = [pads[side * axes + a] for a in reversed(range(axes)) for side in (0, 1)]
        return torch.nn.functional.pad(tensor, widths)

    steps = window["inDilations"]
    sizes = [(size - 1) * step + 1 for size, step in zip(x.shape[2:], steps, strict=True)]
    spaced = x.new_zeros(*x.shape[:2], *sizes)
    spaced[(..., *(slice(None, None, step) for step in steps))] = x
    convolve = getattr(torch.nn.functional, f"conv{axes}d")
    groups = x.shape[1] // w.shape[1]
    y = convolve(
        pad(spaced, window["pads"]), w, None, window["strides"], 0, window["dilations"], groups
    )
    return pad(y, window["outPads"]) + bias.reshape(-1, *[1] * axes)


@pytest.mark.parametrize("plan", ["serial", "parallel"])
@pytest.mark.parametrize("tiles", [1, 4, 7, 64])
def test_multiconv_with_every_window_parameter_matches_torch(rng, plan, tiles):
    builder = popart.Builder()
    args, windows, operands = [], [], {}
    for axes in rng.permutation([1, 2, 3]):
        groups = rng.integers(1, 4)
        kernel, field = rng.integers(1, 4, axes), rng.integers(5, 8, axes)
        shapes = (2, 2 * groups, *field), (3 * groups, 2, *kernel), (3 * groups,)
        values = [small_integers(rng, shape, np.float32) for shape in shapes]
        args.append([builder.addInputTensor(popart.TensorInfo(value)) for value in values])
        operands.update(zip(args[-1], values, strict=True))
        windows.append(
            {
                "strides": rng.integers(1, 4, axes).tolist(),
                "dilations": rng.integers(1, 3, axes).tolist(),
                "inDilations": rng.integers(1, 3, axes).tolist(),
                "pads": rng.integers(0, 3, 2 * axes).tolist(),
                "outPads": rng.integers(0, 2, 2 * axes).tolist(),
            }
        )
    lists = {name: [window[name] for window in windows] for name in windows[0]}
    ys = builder.aiGraphcore.multiconv(args, planType=plan, **lists)
    factors = [small_integers(rng, builder.getTensorShape(y), np.float32) for y in ys]
    loss = weighted_sum(builder, ys, factors)
    anchors = ys + [GRADIENT + id for id in operands]
    result = run(session(builder, anchors, loss, tiles=tiles), operands)

    for ids, window, y, factor in zip(args, windows, ys, factors, strict=True):
        leaves = [torch.tensor(operands[id], requires_grad=True) for id in ids]
        expected = torch_conv(*leaves, window)
        expected.backward(torch.tensor(factor))
        np.testing.assert_array_equal(result[y], expected.detach().numpy(), strict=True)
        for id, leaf in zip(ids, leaves, strict=True):
            np.testing.assert_array_equal(result[GRADIENT + id], leaf.grad.numpy(), strict=True)


@pytest.fixture
def planned(tmp_path):
    """Runs a large and a small convolution, and returns the profile."""

    def profile(options=None, **hints):
        rng = np.random.default_rng(0)
        builder = popart.Builder()
        inputs, args = {}, []
        for size in (24, 6):
            x, w = (
                small_integers(rng, s, np.float16) for s in [(1, 16, size, size), (32, 16, 3, 3)]
            )
            args.append([builder.addInputTensor(popart.TensorInfo(v)) for v in (x, w)])
            inputs.update(zip(args[-1], (x, w), strict=True))
        ys = builder.aiGraphcore.multiconv(args, **hints)
        engine = {"autoReport.all": "true", "autoReport.directory": str(tmp_path)}
        made = session(builder, ys, tiles=64, engineOptions=engine, **(options or {}))
        result = run(made, inputs)
        for (x, w), y in zip(args, ys, strict=True):
            expected = torch.conv2d(*(torch.tensor(inputs[id]).float() for id in (x, w)))
            np.testing.assert_array_equal(result[y], expected)
        return json.loads((tmp_path / "profile.json").read_text())

    return profile


@pytest.mark.parametrize(
    "hint",
    [
        {"planType": "serial"},
        {"cycleBackOff": 5.0},
        {"perConvReservedTiles": 24},
        {"enableConvDithering": [1, 1]},
        {"partialsTypes": ["half", "half"]},
        {"availableMemoryProportions": [0.005, 0.005]},
    ],
    ids=lambda hint: next(iter(hint)),
)
def test_each_multiconv_hint_changes_the_program_but_not_the_values(planned, hint):
    plain = {"perConvReservedTiles": 2}
    before, after = planned(**plain), planned(**plain | hint)
    assert (before["cycles"], before["memory"]) != (after["cycles"], after["memory"])


def test_session_options_act_as_hints_unless_a_node_has_its_own(planned):
    options = {"convolutionOptions": {"partialsType": "half", "enableConvDithering": "true"}}
    hinted = planned(partialsTypes=["half"] * 2, enableConvDithering=[1, 1])
    assert planned(options) == hinted != planned()
    assert planned(options, partialsTypes=["float"] * 2, enableConvDithering=[0, 0]) == planned()


def test_convolution_and_matmul_options_stay_apart(monkeypatch, capfd):
    monkeypatch.setenv("POPLIBS_LOG_LEVEL", "DEBUG")
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT16", [8, 8])
    y = builder.aiOnnx.matmul([x, x])
    for options, partials in [
        ({"convolutionOptions": {"partialsType": "half"}}, "float"),
        ({"partialsTypeMatMuls": "half"}, "half"),
    ]:
        session(builder, [y], matmulOptions={"availableMemoryProportion": "0.25"}, **options)
        log = capfd.readouterr().err
        assert set(re.findall(r" partialsType +(\w+)", log)) == {partials}
        assert "per-tile memory limit of 159744 bytes" in log


def test_training_logs_three_passes(monkeypatch, capfd):
    monkeypatch.setenv("POPLIBS_LOG_LEVEL", "DEBUG")
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [1, 2, 5, 5])
    y = builder.aiOnnx.conv([x, builder.addInitializedInputTensor(np.ones((3, 2, 2, 2), "f4"))])
    session(builder, [y, GRADIENT + x], builder.aiGraphcore.l1loss([y], 0.1))
    passes = set(re.findall(r" pass +(\w+)", capfd.readouterr().err))
    assert passes == {"TRAINING_FWD", "TRAINING_BWD", "TRAINING_WU"}


@pytest.mark.parametrize("tiles", [1, 4, 1472])
@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("is_sorted", [0, 1])
def test_topk_has_int32_indices_and_takes_the_first_of_equals(rng, tiles, largest, is_sorted):
    data = small_integers(rng, (5, 37), np.float32)
    factor = small_integers(rng, (5, 9), np.float32)
    builder = popart.Builder(opsets=OPSET11)
    x = builder.addInputTensor(popart.TensorInfo(data))
    k = builder.aiOnnx.constant(np.array([9]))
    values, indices = builder.aiOnnx.topk([x, k], largest=largest, sorted=is_sorted)
    loss = weighted_sum(builder, [values], [factor])
    result = run(session(builder, [values, indices, GRADIENT + x], loss, tiles=tiles), {x: data})

    order = np.argsort(-data if largest else data, kind="stable")[:, :9].astype(np.int32)
    order = order if is_sorted else np.sort(order)
    gradient = np.zeros_like(data)
    np.put_along_axis(gradient, order, factor, 1)
    np.testing.assert_array_equal(result[indices], order, strict=True)
    np.testing.assert_array_equal(result[values], np.take_along_axis(data, order, 1))
    np.testing.assert_array_equal(result[GRADIENT + x], gradient)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
@pytest.mark.parametrize("axes", [(2, 0), (-1, -3)])
def test_the_median_is_the_lower_middle_in_stable_order(rng, dtype, axes):
    data = small_integers(rng, (4, 3, 6), dtype)
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo(data))
    values, indices = builder.aiGraphcore.reducemedian([x], axes, keepdims=0)
    result = run(session(builder, [values, indices]), {x: data})
    rows = data.transpose(1, 0, 2).reshape(3, 24)
    middle = np.argsort(rows, kind="stable")[:, 11].astype(np.int32)
    np.testing.assert_array_equal(result[indices], middle, strict=True)
    np.testing.assert_array_equal(result[values], rows[range(3), middle], strict=True)


def test_the_median_of_no_axes_is_the_input(rng):
    data = small_integers(rng, (2, 3), np.float32)
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo(data))
    values, indices = builder.aiGraphcore.reducemedian([x], [])
    result = run(session(builder, [values, indices]), {x: data})
    np.testing.assert_array_equal(result[values], data)
    np.testing.assert_array_equal(result[indices], np.zeros((2, 3), np.int32), strict=True)


def test_a_hint_is_logged_as_ignored_only_where_it_is(monkeypatch, capfd):
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [2, 2])
    product = builder.aiOnnx.matmul([x, x])
    y = builder.aiOnnx.relu([product])
    for id in product, y:
        builder.setAvailableMemoryProportion(id, 0.25)
    monkeypatch.setenv("POPLIBS_LOG_LEVEL", "DEBUG")
    session(builder, [y])
    log = capfd.readouterr().err
    assert f"per-tile memory limit of {638976 // 4} bytes across 4 tiles." in log
    assert f"Ignoring the attribute '__available_memory' of '{y}'" in log
    assert f"Ignoring the attribute '__available_memory' of '{product}'" not in log
