import copy
import functools
import io

import pytest
import torch
from torch import nn, optim
from torch.nn import functional as F

import poptorch
from harness.torch_models import Function, assert_close, check_training, sgd, step_on_cpu


def regression():
    return Function(lambda self, x: F.mse_loss(self.fc(x), x[:, :2]), fc=nn.Linear(3, 2))


def test_a_small_network_learns_as_on_the_cpu():
    layers = nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(2),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3),
    )  # fmt: skip
    model = Function(lambda self, x, y: F.cross_entropy(self.layers(x), y), layers=layers)
    x, y = torch.randn(4, 2, 4, 4), torch.tensor([0, 2, 1, 2])
    ipu = check_training(model, x, y, steps=3)
    names = [op["name"] for op in ipu.lastRun().profile["ops"]]
    assert "layers/0/Conv" in names


def test_gradients_follow_views_writes_and_detaching():
    def forward(self, x, tokens):
        y = self.fc(x) + self.table(tokens)
        z = torch.zeros(4, 4)
        z[:, 1:] = y * y.detach()
        z[0].mul_(3)
        with torch.no_grad():
            scale = self.fc(x).abs().mean()
        y = y + 1
        y.data.clamp_(-0.5, 0.5)
        state = y.sum(0).detach()
        state += self.fc.bias
        parts = z * scale, y.exp(), state**2, z.max(1).values, z.median(), z.sort().values[:, 1]
        return poptorch.identity_loss(sum(part.mean() for part in parts), "none")

    model = Function(forward, fc=nn.Linear(3, 3), table=nn.Embedding(4, 3, padding_idx=1))
    check_training(model, torch.randn(4, 3), torch.tensor([0, 1, 3, 0]))


def in_groups(parameters):
    weight, bias = parameters
    return optim.SGD([{"params": [weight]}, {"params": [bias], "lr": 0.3, "momentum": 0.5}], 0.1)


OPTIMIZERS = {
    "groups": in_groups,
    "one_weight": lambda p: optim.SGD([next(p)], 0.1),
    "sgd": lambda p: optim.SGD(p, 0.1, 0.9, 0.2, 0.1),
    "nesterov": lambda p: poptorch.optim.SGD(
        p, 0.1, 0.9, nesterov=True, loss_scaling=8, velocity_scaling=4
    ),
    "clipped": lambda p: poptorch.optim.SGD(p, 0.1, max_grad_norm=0.5, loss_scaling=8),
    "unclipped": lambda p: poptorch.optim.SGD(p, 0.1, max_grad_norm=100),
    "adam": lambda p: optim.Adam(p, 0.1, weight_decay=0.1),
    "adamw": lambda p: poptorch.optim.AdamW(p, 0.1, (0.8, 0.9), max_grad_norm=1),
    "adamax": lambda p: optim.Adamax(p, 0.1),
    "lamb": lambda p: poptorch.optim.LAMB(p, 0.1, bias_correction=False),
    "clipped_lamb": lambda p: poptorch.optim.LAMB(p, 0.1, eps=0.1, max_grad_norm=0.1),
    "clipped_rmsprop": lambda p: poptorch.optim.RMSprop(p, eps=0.1, max_grad_norm=0.1),
    "rmsprop": lambda p: optim.RMSprop(p, weight_decay=0.1),
    "centered": lambda p: poptorch.optim.RMSprop(p, 0.01, 0.9, momentum=0.5, centered=True),
    "adagrad": lambda p: optim.Adagrad(p, 0.1, 0.2, 0.1, initial_accumulator_value=0.3),
    "adadelta": lambda p: optim.Adadelta(p, eps=1e-3, weight_decay=0.1),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers_match_pytorchs(name):
    check_training(regression(), torch.randn(4, 3), optimizer=OPTIMIZERS[name], steps=3)


def test_set_optimizer_changes_settings_and_keeps_state():
    model, x = regression(), torch.randn(4, 3)
    cpu = copy.deepcopy(model)
    ours, theirs = (optim.SGD(each.parameters(), 0.1, momentum=0.9) for each in (model, cpu))
    ipu = poptorch.trainingModel(model, optimizer=ours)
    # A weight decay of 0 was compiled in, so the last change needs a new program.
    for change in ({}, {"lr": 0.02}, {"weight_decay": 0.5}):
        for optimizer in (ours, theirs):
            optimizer.param_groups[0].update(change)
        ipu.setOptimizer(ours)
        assert_close(ipu(x), step_on_cpu(cpu, theirs, x))
    assert_close(model.state_dict(), cpu.state_dict())


def test_a_checkpoint_moves_between_the_ipu_and_the_cpu():
    model, x = regression(), torch.randn(4, 3)
    ours = optim.Adam(model.parameters(), 0.1)
    ipu = poptorch.trainingModel(model, optimizer=ours)
    file = io.BytesIO()
    torch.save((ipu(x), ipu.state_dict(), ours.state_dict()), file)
    _, weights, state = torch.load(io.BytesIO(file.getvalue()))

    cpu = regression()
    theirs = optim.Adam(cpu.parameters())
    cpu.load_state_dict(weights)
    theirs.load_state_dict(copy.deepcopy(state))
    step_on_cpu(cpu, theirs, x)
    ipu(x)
    assert_close(model.state_dict(), cpu.state_dict())
    ipu.load_state_dict(weights)
    ours.load_state_dict(state)
    ipu(x)
    assert_close(model.state_dict(), cpu.state_dict())
    ipu.destroy()
    ipu(x)
    step_on_cpu(cpu, theirs, x)
    assert_close(model.state_dict(), cpu.state_dict())


def test_iterations_and_accumulation_divide_the_batch():
    model, x = regression(), torch.randn(12, 3)
    cpu = copy.deepcopy(model)
    options = poptorch.Options().deviceIterations(2).anchorTensor("g", "Gradient___fc.bias")
    options.Training.gradientAccumulation(3)
    ipu = poptorch.trainingModel(model, options, sgd(model.parameters()))
    loss = ipu(x)
    optimizer = sgd(cpu.parameters())
    step_on_cpu(cpu, optimizer, x[:6])
    last = cpu(x[-2:])
    assert_close(loss, last.detach())
    assert_close(ipu.getAnchoredTensor("g"), torch.autograd.grad(last, cpu.fc.bias)[0])
    step_on_cpu(cpu, optimizer, x[6:])
    assert_close(model.state_dict(), cpu.state_dict())


def test_wrappers_share_trained_weights_but_not_host_edits():
    model, x = regression(), torch.randn(4, 3)
    trainer, scorer = poptorch.trainingModel(model), poptorch.inferenceModel(model)
    before = scorer(x)
    loss = trainer(x)
    trained = scorer(x)
    assert trained < before
    assert_close(trained, model(x).detach())
    model.fc.bias.data += 1
    assert scorer(x) == trained
    scorer.copyWeightsToDevice()
    assert_close(scorer(x), model(x).detach())
    with pytest.raises(poptorch.Error, match=r"backward\(\) cannot be called explicitly"):
        loss.backward()


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * 2


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda self, x: self.fc(x), "Couldn't find a loss in graph!"),
        (lambda self, x: F.l1_loss(self.fc(x), x) + F.mse_loss(self.fc(x), x), "Multiple indep"),
        (lambda self, x: F.l1_loss(Doubled.apply(self.fc(x)), x), "autograd.Function"),
        (lambda self, x: self.fc(x).register_hook(abs), r"register_hook\(\) at .*test_training"),
        (lambda self, x: self.fc(x).sum().backward(), "cannot take gradients"),
        (
            lambda self, x: F.l1_loss(self.fc.bias.data.zero_(), x),
            "changes the parameter 'fc.bias'",
        ),
        (lambda self, x: poptorch.cond(x[0], abs, [x], abs, [x]), r"cond\(\) is only supported"),
    ],
)
def test_models_that_cannot_be_trained(forward, message):
    with pytest.raises(poptorch.Error, match=message):
        poptorch.trainingModel(Function(forward, fc=nn.Linear(2, 2)))(torch.ones(2))


def test_unsupported_optimizers_are_refused_by_name():
    model = regression()
    with pytest.raises(poptorch.Error, match="Unsupported optimizer type LBFGS"):
        poptorch.trainingModel(model, optimizer=optim.LBFGS(model.parameters()))
    with pytest.raises(poptorch.Error, match="amsgrad"):
        poptorch.trainingModel(model, optimizer=optim.Adam(model.parameters(), amsgrad=True))


@pytest.mark.filterwarnings("ignore:Optimizer.load_state_dict currently casts")
@pytest.mark.parametrize("kind", [optim.Adam, poptorch.optim.Adam])
@pytest.mark.parametrize("loads_first", [False, True])
def test_a_half_models_loaded_state_stays_float32(kind, loads_first):
    def forward(self, x):
        return poptorch.identity_loss(self.w * x, "sum")

    cpu, x = Function(forward, w=nn.Parameter(torch.ones(2))), torch.full([2], 1e-3)
    theirs = optim.Adam(cpu.parameters(), 0.01)
    step_on_cpu(cpu, theirs, x)
    model = copy.deepcopy(cpu).half()
    ours = kind(model.parameters())
    if loads_first:
        ours.load_state_dict(copy.deepcopy(theirs.state_dict()))
    ipu = poptorch.trainingModel(model, optimizer=ours)
    ipu.compile(x.half())
    if not loads_first:
        ours.load_state_dict(copy.deepcopy(theirs.state_dict()))
    ipu(x.half() * 0)
    step_on_cpu(cpu, theirs, x * 0)
    assert_close(model.w, cpu.w.half())
    assert_close(ours.state_dict()["state"], theirs.state_dict()["state"], rtol=1e-4, atol=0)


@pytest.mark.parametrize("method", ["register_hook", "register_prehook"])
def test_a_hook_on_a_grad_fn_is_refused(method):
    def forward(self, x):
        y = self.fc(x) * 2
        getattr(y.grad_fn, method)(print)
        return F.l1_loss(y.relu_(), x)

    with pytest.raises(poptorch.Error, match=r"grad_fn MulBackward0 .*test_training_models.py"):
        poptorch.trainingModel(Function(forward, fc=nn.Linear(2, 2)))(torch.ones(2))


@functools.cache  # A weight does not keep its accumulator alive.
def accumulator(weight):
    return torch.autograd.graph.get_gradient_edge(weight).node


@pytest.mark.parametrize(
    "register",
    [
        lambda fc: fc.weight.register_hook(torch.zeros_like),
        lambda fc: fc.bias.register_post_accumulate_grad_hook(print),
        lambda fc: accumulator(fc.weight).register_hook(print),
        lambda fc: accumulator(fc.bias).register_prehook(print),
        lambda fc: fc.register_full_backward_hook(print),
        lambda fc: fc.register_full_backward_pre_hook(print),
        lambda fc: nn.modules.module.register_module_full_backward_pre_hook(print),
    ],
)
def test_gradient_hooks_are_refused_before_and_after_compiling(register):
    model, x = regression(), torch.randn(4, 3)
    ipu = poptorch.trainingModel(model)
    for _ in range(2):
        with register(model.fc), pytest.raises(poptorch.Error, match="gradient hooks are not"):
            ipu(x)
        ipu(x)


def test_unfreezing_respects_detach_and_no_grad():
    def forward(self, x):
        with torch.no_grad():
            scale = self.b(x)
        return F.mse_loss(self.c(self.a(x)) * scale, self.b(x).detach() + self.training)

    model = Function(forward, **{name: nn.Linear(3, 3) for name in "abc"}).requires_grad_(False)
    model.c.requires_grad_()
    cpu, x = copy.deepcopy(model), torch.randn(4, 3)
    ours, theirs = (optim.SGD(each.parameters(), 0.1, momentum=0.9) for each in (model, cpu))
    ipu = poptorch.trainingModel(model, optimizer=ours)
    assert_close(ipu(x), step_on_cpu(cpu, theirs, x))
    model.requires_grad_().eval()
    cpu.requires_grad_()
    ipu.setOptimizer(ours)
    assert not model.training
    assert_close(ipu(x), step_on_cpu(cpu, theirs, x))
    assert_close(model.state_dict(), cpu.state_dict())


def test_the_last_run_outlives_a_recompilation():
    model = regression()
    ipu = poptorch.trainingModel(model, poptorch.Options().logCycleCount(True))
    ipu(torch.randn(4, 3))
    cycles = ipu.cycleCount()
    ipu.setOptimizer(optim.Adam(model.parameters()))
    assert ipu.cycleCount() == cycles


def test_an_anchor_may_have_the_separator_of_prefixes_in_its_name():
    def forward(self, x):
        return poptorch.identity_loss(self.a___b * x, "sum")

    options = poptorch.Options().anchorTensor("gradient", "Gradient___a___b")
    ipu = poptorch.trainingModel(Function(forward, a___b=nn.Parameter(torch.ones(2, 3))), options)
    x = torch.randn(2, 3)
    ipu(x)
    assert_close(ipu.getAnchoredTensor("gradient"), x)
