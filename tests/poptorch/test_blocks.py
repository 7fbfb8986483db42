import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import poptorch
from harness.torch_models import Function, assert_close, check_training, on_ipu, sgd, step_on_cpu


def sharded(*stages):
    return poptorch.Options().setExecutionStrategy(poptorch.ShardedExecution(*stages))


def two_stages():
    layers = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
    poptorch.BeginBlock(layers[2], ipu_id=1)
    return Function(lambda self, x: F.mse_loss(self.layers(x), x), layers=layers)


def busy_chips(ipu):
    profile = ipu.lastRun().profile
    return {step.get("ipu", 0) for step in profile["steps"] if step["kind"] == "compute"}


def test_loops_on_two_ipus_pass_their_data_over_the_link():
    def forward(x):
        for name, body in (("a", lambda y: y + 1), ("b", lambda y: y * 2)):
            with poptorch.Block(name):
                (x,) = poptorch.for_loop(3, body, [x])
        return x

    apart = on_ipu(forward, sharded("a", "b"))
    together = on_ipu(forward, sharded("a", poptorch.Stage("b").ipu(0)))
    for ipu, chips in ((apart, {0, 1}), (together, {0})):
        assert ipu(torch.tensor([1.0, 2.0])).tolist() == [32, 40]
        assert busy_chips(ipu) == chips
    assert apart.lastRun().profile["link_bytes"] >= 8
    assert together.lastRun().profile["link_bytes"] == 0


def test_pipelined_inference_matches_the_cpu():
    layers, x = two_stages().layers, torch.randn(6, 4)
    ipu = poptorch.inferenceModel(layers, poptorch.Options().deviceIterations(3))
    assert_close(ipu(x), layers(x).detach())
    assert busy_chips(ipu) == {0, 1}
    poptorch.removeBlocks(layers)
    ipu.destroy()
    ipu(x)
    assert busy_chips(ipu) == {0}


@pytest.mark.parametrize("replicas", [1, 2])
def test_pipelines_and_replicas_train_as_one_batch_does(replicas):
    model, x = two_stages(), torch.randn(12, 4)
    cpu = copy.deepcopy(model)
    options = poptorch.Options().replicationFactor(replicas).outputMode(poptorch.OutputMode.All)
    options.Training.gradientAccumulation(3)
    losses = poptorch.trainingModel(model, options, sgd(model.parameters()))(x)
    assert_close(losses, torch.stack([cpu(part).detach() for part in x.chunk(3 * replicas)]))
    step_on_cpu(cpu, sgd(cpu.parameters()), x)
    assert_close(model.state_dict(), cpu.state_dict())


def test_checkpoints_pass_tensors_on():
    def forward(self, x):
        a, [b] = poptorch.recomputationCheckpoint(self.fc(x).tanh(), [x])
        return F.mse_loss(self.fc(poptorch.recomputationCheckpoint(a)), b)

    check_training(Function(forward, fc=nn.Linear(3, 3)), torch.randn(2, 3))
    with pytest.raises(ValueError, match="All inputs must be tensors"):
        poptorch.recomputationCheckpoint(3)


def test_bad_placements():
    x, model = torch.ones(2, 4), two_stages()
    with pytest.raises(poptorch.Error, match=r"deviceIterations must be .* stages \(2\)"):
        poptorch.inferenceModel(model)(x)
    with pytest.raises(poptorch.Error, match=r"gradientAccumulation must be .* stages \(3\)"):
        poptorch.trainingModel(model)(x)
    with pytest.raises(poptorch.Error, match="already been assigned to a block"):
        poptorch.BeginBlock(model.layers[2])
    with pytest.raises(AssertionError, match=r"Unknown Block '0' list of expected Blocks: \['a'\]"):
        poptorch.inferenceModel(model, sharded("a"))(x)
    negated = poptorch.BlockFunction(ipu_id=2)(torch.neg)
    with pytest.raises(poptorch.Error, match="No active Block, all the ops must belong to a Block"):
        on_ipu(lambda x: negated(x) + 1)(x)
    with pytest.raises(poptorch.Error, match="autoRoundNumIPUs"):
        on_ipu(negated)(x)
    ipu = on_ipu(negated, poptorch.Options().autoRoundNumIPUs(True))
    assert_close(ipu(x), -x)
    assert ipu.lastRun().profile["target"]["ipus"] == 4
