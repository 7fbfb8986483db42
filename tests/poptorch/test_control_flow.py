import pytest
import torch
from torch import nn

import poptorch
from harness.torch_models import Function, assert_close, check_inference, on_ipu


def test_loops_with_weights_give_the_cpus_values():
    def forward(self, x):
        def body(x):
            image = self.linear(self.linear(x).tanh()).reshape(1, 1, 2, 2)
            return self.conv(image).reshape(1, 4)

        (out,) = poptorch.for_loop(3, body, [x])
        return out, self.linear(out), poptorch.identity_loss(out, "sum")

    model = Function(forward, linear=nn.Linear(4, 4), conv=nn.Conv2d(1, 4, 2))
    check_inference(model, torch.randn(1, 4))


def test_carried_values_swap_nest_and_may_make_no_trips():
    def forward(a, b):
        inner = lambda x: poptorch.for_loop(2, lambda y: y + b, [x])  # noqa: E731
        swapped = poptorch.for_loop(3, lambda a, b: (b, a), [a, b])
        return swapped, poptorch.for_loop(3, inner, [a]), poptorch.for_loop(0, inner, [a])

    a, b = torch.tensor([1]), torch.tensor([2])
    assert_close(on_ipu(forward)(a, b), ([b, a], [a + 6 * b], [a]))


def test_a_loop_is_not_unrolled():
    def measure(trips):
        ipu = on_ipu(lambda x: poptorch.for_loop(trips, lambda y: y + 1, [x])[0])
        assert ipu(torch.zeros(1)) == trips
        return ipu.lastRun()

    few, more, most = (measure(trips) for trips in (10, 20, 1010))
    assert few.profile["memory"]["peak_tile_bytes"] == most.profile["memory"]["peak_tile_bytes"]
    assert more.cycles > few.cycles
    assert most.cycles - few.cycles == pytest.approx(100 * (more.cycles - few.cycles), rel=0.01)


def test_cond_branches_on_the_device():
    def forward(x, y):
        return poptorch.cond(x.sum() > 0, lambda a: a * y, [x], lambda a, b: a.sub_(b), [x, y])[0]

    ipu, y = on_ipu(forward), torch.tensor([2.0, 3.0])
    assert ipu(torch.ones(2), y).tolist() == [2, 3]
    assert ipu(-torch.ones(2), y).tolist() == [-3, -4]


def test_constants_may_steer_python():
    def forward(x):
        sizes = torch.arange(3) + 1
        sizes[0] += 1
        return x * int(torch.tensor(3) + 1) + sum(sizes.tolist()) if sizes[0] > 1 else x

    assert on_ipu(forward)(torch.ones(1)) == 11


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: poptorch.for_loop(2, lambda y: y[:1], [x]), r"float32 \[2\].*float32 \[1\]"),
        (lambda x: poptorch.for_loop(2, lambda y: x.add_(y), [x]), "cannot change an outer"),
        (lambda x: poptorch.for_loop(2, lambda y: None, [x]), "must return a tensor"),
        (lambda x: poptorch.cond(x > 0, abs, [x], abs, [x]), "must have one element"),
        (lambda x: poptorch.cond(x[0] > 0, abs, [x], torch.sum, [x]), "same types and shapes"),
    ],
)
def test_bad_bodies(function, message):
    with pytest.raises(poptorch.Error, match=message):
        on_ipu(function)(torch.ones(2))
