import json
import re
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import poptorch
from harness.torch_models import Function, assert_close, check_inference, on_ipu


class Structured(nn.Module):
    def forward(self, x, pair, scale=2, *, extra=None):
        return {"sum": (x + pair[0] * scale, [pair[1]["a"]]), "none": None, "scale": scale}


def test_structures_are_kept_and_checked():
    ipu, x = poptorch.inferenceModel(Structured()), torch.ones(2)
    pair = (x, {"a": torch.arange(3)})
    assert_close(ipu(x, pair=pair), Structured()(x, pair))
    for args, message in [
        ((torch.ones(3), pair), r"Shape mismatch for x: expected torch.Size\(\[2\]\) but got"),
        ((x.half(), pair), "Data type mismatch for x"),
        ((x, pair, 3), "Value mismatch for scale: expected 2 but got 3"),
        ((x, list(pair)), "Type mismatch for pair"),
        ((1.0, pair), "Type mismatch for x"),
        ((x,), "Mandatory parameter pair missing"),
        ((torch.ones(2, requires_grad=True), pair), "can not have requires_grad set to True"),
    ]:
        with pytest.raises(poptorch.Error, match=message):
            ipu(*args)
    ipu.destroy()
    assert not ipu.isCompiled()
    with pytest.raises(poptorch.Error, match="has not been compiled or has been destroyed"):
        ipu.copyWeightsToHost()
    assert ipu(x, pair, 3)["sum"][0].tolist() == [4, 4]


def test_forward_may_take_and_return_nothing():
    assert on_ipu(lambda: None)() is None


def test_buffers_persist_if_changed_in_place_but_not_if_rebound():
    def forward(self, x):
        self.kept += x
        self.rebound = self.rebound + x
        x *= 2
        return self.kept, self.rebound

    model = Function(forward, kept=torch.zeros(1), rebound=torch.zeros(1))
    ipu, x = poptorch.inferenceModel(model), torch.ones(1)
    assert [[int(y) for y in ipu(x)] for _ in range(3)] == [[1, 1], [3, 2], [7, 4]]
    assert (x, model.kept, model.rebound) == (8, 7, 0)


@pytest.mark.parametrize(
    ("mode", "rows", "sums"),
    [
        (poptorch.OutputMode.Default, [0, 1, 2, 3, 4, 5, 6, 7], [1, 5, 9, 13]),
        (poptorch.OutputMode.Final, [6, 7], 13),
        (poptorch.OutputMode.Sum, [12, 16], 28),
        (poptorch.OutputMode.EveryN, [2, 3, 6, 7], [5, 13]),
    ],
)
def test_output_modes(mode, rows, sums):
    options = poptorch.Options().deviceIterations(4).outputMode(mode, 2)
    x = torch.arange(8.0)
    results = on_ipu(lambda x: (x.add_(1) - 1, (x - 1).sum()), options)(x)
    assert [result.tolist() for result in results] == [rows, sums]
    assert x.tolist() == list(range(1, 9))
    with pytest.raises(poptorch.Error, match=r"the batch dimension \(7\) must be a multiple of"):
        on_ipu(abs, options)(x[1:])


def test_random_numbers_follow_the_seed_and_their_distributions():
    def draws(seed):
        def forward(x):
            return F.dropout(x, 0.25), torch.randn_like(x), torch.randint(2, 5, x.shape)

        ipu = on_ipu(forward, poptorch.Options().randomSeed(seed))
        return ipu(torch.ones(4000)), ipu(torch.ones(4000))

    first, second = draws(1)
    assert_close((first, second), draws(1), rtol=0, atol=0)
    assert not first[0].equal(second[0])
    assert not first[0].equal(draws(2)[0][0])
    dropped, normal, integers = first
    assert_close(dropped.unique(), torch.tensor([0, 4 / 3]))
    assert dropped.mean() == pytest.approx(1, abs=0.04)
    assert (normal.mean(), normal.std()) == pytest.approx((0, 1), abs=0.06)
    assert integers.unique().tolist() == [2, 3, 4]


def test_stochastic_rounding_keeps_the_mean():
    x = torch.full([4000], 1 + 2**-12)
    options = poptorch.Options()
    options.Precision.enableStochasticRounding(True)
    assert (on_ipu(torch.Tensor.half)(x) == 1).all()
    rounded_up = on_ipu(torch.Tensor.half, options)(x) > 1
    assert rounded_up.float().mean() == pytest.approx(0.25, abs=0.03)


def branches_on_data(x):
    return x if x.sum() > 0 else -x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (branches_on_data, "_local_scalar_dense.*poptorch.cond"),
        (lambda x: x.lgamma(), "aten.lgamma.*not supported"),
        (lambda x: x[x > 0], "aten.index.*only known on the IPU"),
        (lambda x: x.unique(), "unique.*shape depends on the data"),
        (lambda x: x.numpy(), "numpy"),
        (lambda x: x.bfloat16(), "no torch.bfloat16"),
        (lambda x: x[x.long() + 5], "Gather"),
    ],
)
def test_errors_name_the_op_and_the_line(function, message):
    line = function.__code__.co_firstlineno + (function is branches_on_data)
    with pytest.raises(poptorch.Error, match=message) as raised:
        on_ipu(function)(torch.ones(2))
    assert f"{__file__}:{line}" in str(raised.value)
    assert not poptorch.isRunningOnIpu()


def test_cycles_profiles_and_names(tmp_path, capsys):
    def forward(self, x):
        assert poptorch.isRunningOnIpu()
        with poptorch.NameScope("outer"):
            torch.ops.poptorch.push_name_scope("inner")
            x = self.fc(x)
            torch.ops.poptorch.pop_name_scope()
        return poptorch.nop(poptorch.ipu_print_tensor(x, "title"))

    model, x = Function(forward, fc=nn.Linear(2, 2)), torch.ones(1, 2)
    ipu = poptorch.inferenceModel(
        model, poptorch.Options().logCycleCount(True).enableProfiling(tmp_path)
    )
    y = ipu(x)
    profile = json.loads((tmp_path / "profile.json").read_text())
    assert ipu.cycleCount() == profile["cycles"]["total"] > 0
    assert profile["target"]["tiles"] == 4
    assert "outer/inner/fc/Gemm" in [op["name"] for op in profile["ops"]]
    assert f"title: {y}" in capsys.readouterr().err
    with pytest.raises(poptorch.Error, match="Cycle count logging is disabled"):
        poptorch.inferenceModel(model).cycleCount()


def test_convolution_options_reach_the_planner(monkeypatch, capfd):
    options = poptorch.Options().setAvailableMemoryProportion({"IPU0": 0.25})
    options.Precision.setPartialsType(torch.half)
    options.Training.setConvolutionDithering(True)
    monkeypatch.setenv("POPLIBS_LOG_LEVEL", "DEBUG")
    x = torch.ones(4, 4).half()
    on_ipu(lambda x: poptorch.set_available_memory(x @ x + 1, 0.5) @ x, options).compile(x)
    log = " ".join(capfd.readouterr().err.split())
    for line in ("Proportion 0.25", "Proportion 0.5", "partialsType half", "Dithering 1"):
        assert line in log


def test_multi_conv_and_serialized_products():
    def forward(self, x):
        with (
            poptorch.MultiConv()
            .planType(poptorch.MultiConvPlanType.Serial)
            .availableMemoryProportions(0.4)
        ):
            a, b = self.a(x).relu(), self.b(x)
        modes = poptorch.MatMulSerializationMode
        return a, b, [poptorch.serializedMatMul(x[0, 0], x[0, 1], mode, 2) for mode in modes]

    model = Function(
        forward, a=nn.Conv2d(2, 2, 3, padding=1), b=nn.Conv2d(2, 4, 1, 2, groups=2, bias=False)
    )
    ipu = check_inference(model, torch.randn(1, 2, 4, 4))
    assert "MultiConv" in [op["type"] for op in ipu.lastRun().profile["ops"]]


def test_options_freeze_and_refuse():
    options = poptorch.Options().deviceIterations(2).replicationFactor(2)
    options.Training.gradientAccumulation(3)
    loader = poptorch.DataLoader(options, torch.arange(50), batch_size=2)
    assert [len(batch) for batch in loader] == [loader.combinedBatchSize] * 2 == [24, 24]
    with pytest.raises(AttributeError, match="Can't modify frozen Options"):
        options.Training.gradientAccumulation(1)
    assert options.clone().deviceIterations(5).device_iterations == 5
    with pytest.raises(poptorch.Error, match="Gradient accumulation"):
        on_ipu(abs, options)
    with pytest.raises(poptorch.Error, match="deviceIterations must be"):
        poptorch.Options().deviceIterations(0)
    with pytest.raises(poptorch.Error, match="syntheticDataMode"):
        poptorch.Options()._Popart.set("syntheticDataMode", 1)
    with pytest.raises(poptorch.Error, match="convolutionOptions must be a dict"):
        poptorch.Options()._Popart.set("convolutionOptions", "half")
    with pytest.raises(poptorch.Error, match="proportions from 0 to 1"):
        poptorch.Options().setAvailableMemoryProportion({"IPU0": "0.3"})


def test_an_offline_target_compiles_but_does_not_run():
    ipu = on_ipu(abs, poptorch.Options().useOfflineIpuTarget(1))
    ipu.compile(torch.ones(1))
    assert ipu.isCompiled()
    assert not ipu.isAttachedToDevice()
    with pytest.raises(poptorch.Error, match="offline device"):
        ipu(torch.ones(1))


@dataclass(slots=True)
class Box:
    item: object


def test_tensors_inside_other_objects_are_refused():
    x = torch.ones(2)
    with pytest.raises(poptorch.Error, match=r"\.item\[0\] at .*test_executor.py.* be an input"):
        on_ipu(lambda box: box.item[0] * 2)(Box([x]))
    with pytest.raises(poptorch.Error, match=r"Box.item at .*test_executor.py.* be an output"):
        on_ipu(lambda x: (x, Box(x + 1)))(x)


def test_constant_arguments_cannot_change_unnoticed():
    def forward(array, box):
        return torch.from_numpy(array) * box.item["scale"]

    array, box = np.array([1, np.nan], np.float32), Box({"scale": 2})
    ipu = on_ipu(forward)
    assert_close(ipu(array, box), forward(array, box))
    assert_close(ipu(array.copy(), Box({"scale": 2})), forward(array, box))
    for changed in ({"scale": 3}, {}):
        box.item = changed
        with pytest.raises(poptorch.Error, match="Value mismatch"):
            ipu(array, box)
    array[0] = 5
    with pytest.raises(poptorch.Error, match="Value mismatch"):
        ipu(array, Box({"scale": 2}))


def test_assigning_to_data_is_refused():
    def assign(target, x):
        target.data = x * 2

    x = torch.ones(2)
    for forward in (lambda self, x: assign(x + 0, x), lambda self, x: assign(self.kept, x)):
        with pytest.raises(poptorch.Error, match=r"test_executor.py.*\.data\.copy_\(\)"):
            poptorch.inferenceModel(Function(forward, kept=torch.zeros(2)))(x)
    check_inference(Function(lambda self, x: self.kept.data.copy_(x * 2), kept=torch.zeros(2)), x)


def test_available_memory_reaches_joined_and_serialized_ops(monkeypatch, capfd):
    def forward(self, x):
        with poptorch.MultiConv().availableMemoryProportions(0.75):
            a, b, c = poptorch.set_available_memory(self.a(x), 0.125), self.b(x), self.c(x)
        mode = poptorch.MatMulSerializationMode.ReducingDim
        product = poptorch.serializedMatMul(x[0, 0], x[0, 1], mode, 4)
        return (
            a,
            poptorch.set_available_memory(b, 0.25),
            c,
            poptorch.set_available_memory(product, 0.5),
        )

    monkeypatch.setenv("POPLIBS_LOG_LEVEL", "DEBUG")
    model = Function(forward, **{name: nn.Conv2d(2, 2, 1) for name in "abc"})
    check_inference(model, torch.randn(1, 2, 4, 4))
    log = " ".join(capfd.readouterr().err.split())
    assert set(re.findall(r"MemoryProportion ([\d.]+)", log)) == {"0.125", "0.25", "0.75", "0.5"}


def test_a_list_of_tensors_makes_a_tensor_only_if_they_are_constants():
    x = torch.ones(2)
    check_inference(lambda x: x * torch.tensor([torch.arange(4).sum(), 2]), x)
    for make in (torch.tensor, torch.as_tensor, x.new_tensor, torch.FloatTensor):
        with pytest.raises(poptorch.Error, match=r"test_executor.py.*torch.stack"):
            on_ipu(lambda x, make=make: make([[x[0], x[1]]]))(x)


@pytest.mark.parametrize(
    ("given", "proportions"),
    [({}, ["0.25", "0.6", "0.6"]), ({"availableMemoryProportion": 0.5}, ["0.25", "0.5", "0.6"])],
)
def test_convolution_options_reach_only_convolutions(given, proportions, monkeypatch, capfd):
    def forward(self, x):
        with poptorch.MultiConv():
            y = poptorch.set_available_memory(self.a(x), 0.25), self.b(x)
        return self.fc(sum(y))

    monkeypatch.setenv("POPLIBS_LOG_LEVEL", "DEBUG")
    options = poptorch.Options()
    options._Popart.set("convolutionOptions", given)
    model = Function(forward, a=nn.Conv2d(2, 2, 1), b=nn.Conv2d(2, 2, 1), fc=nn.Linear(4, 4))
    poptorch.inferenceModel(model, options).compile(torch.randn(1, 2, 4, 4))
    assert sorted(re.findall(r"MemoryProportion +([\d.]+)", capfd.readouterr().err)) == proportions


@pytest.mark.parametrize("wrap", [poptorch.inferenceModel, poptorch.trainingModel])
@pytest.mark.parametrize("make", [lambda: nn.LazyLinear(3), nn.LazyBatchNorm1d])
def test_a_lazy_module_is_refused_until_it_has_weights(wrap, make):
    def forward(self, x):
        return F.mse_loss(self.layer(x), x)

    model, x = Function(forward, layer=make(), unused=make()), torch.randn(4, 3)
    with pytest.raises(poptorch.Error, match=r"lazy module 'layer' at .*test_executor.py.* CPU"):
        wrap(model)(x)
    expected = model(x).detach()
    assert_close(wrap(model)(x), expected)
