"""ATen's ops against PyTorch on the CPU. Each case is one program with many results."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils._pytree import tree_leaves

import poptorch
from harness.torch_models import Function, check_inference, check_training


def unary(x):
    names = "abs neg ceil floor round trunc frac sign cos sin tan erf erfc exp exp2 expm1 sigmoid"
    names += " tanh relu sinh cosh asinh atan square reciprocal isnan isinf isfinite logical_not"
    results = {name: getattr(x, name)() for name in names.split()}
    positive, small = x.abs() + 1.1, x.tanh() * 0.9
    results |= {
        n: getattr(positive, n)()
        for n in ("log", "log2", "log10", "log1p", "sqrt", "rsqrt", "acosh")
    }
    return results | {name: getattr(small, name)() for name in ("asin", "acos", "atanh")}


def activations(x):
    names = "gelu silu mish elu selu celu relu6 hardtanh hardswish hardsigmoid leaky_relu softplus"
    names += " softsign tanhshrink logsigmoid hardshrink softshrink"
    x = x * 3
    return [getattr(F, name)(x) for name in names.split()], [
        F.gelu(x, approximate="tanh"), F.celu(x, 2), F.softplus(x, 2, 3), F.glu(x, 1),
        F.softmax(x, 1), F.log_softmax(x, 0), F.threshold(x, 0.5, 7), F.normalize(x),
        F.prelu(x, x[0, :, 0]),
    ]  # fmt: skip


def binary(x):
    a, b = x[0] * 5, x[1, 0]
    i, j = (a * 3).long(), b.int() * 2 + 1
    return [
        a + b, a - 2, 2 - a, a * b, a / b, a.add(b, alpha=3), a % b, a.fmod(b), a**2,
        a.detach() // b.detach(),
        2**b, a.atan2(b), a.maximum(b), a.clamp(-1, 2), a.clamp(min=b), a.lerp(b, 0.3),
        a.div(b, rounding_mode="trunc"), a.addcmul(a, b, value=2), torch.where(a > b, a, 0.5),
        i // j, i % j, i / j, i.div(j, rounding_mode="trunc"), i + 0.5, j + 1, i * a, i > 0.5,
        a == b, a != b, a <= b, (a > 0) & (b > 0), (a > 0) | (i > 3), ~(a > 0), (a > 0) + (b > 0),
        a.masked_fill(b > 0, -torch.inf), a.double() * 2, i.bool(), a.nan_to_num(),
        a.hypot(b), a.fmax(b.log()), a.fmin(b), a.copysign(b * 0), i << 2, i >> 1,
    ]  # fmt: skip


def reductions(x):
    mask = x > 1
    return [
        x.sum(), x.sum((0, -1), keepdim=True), x.mean(1), x.prod(2), x.max(), x.amin((0, 1)),
        tuple(x.max(1)), tuple(x.min(-1, keepdim=True)), x.argmax(), x.argmin(0), x.cumsum(1),
        x.logsumexp(1), x.var(1), x.std(), x.var((0, 2), correction=0), x.norm(), x.norm(1, 2),
        mask.any(), mask.any(1), (~mask).all(0), mask.sum(), x.sum().sum(), x.sum().softmax(0),
        torch.std_mean(x, 0),
        x.count_nonzero(), torch.cdist(x, x[:, :2]), x[0, 0].sum(0, keepdim=True),
    ]  # fmt: skip


def selections(x):
    pairs = (
        x.topk(2),
        x.topk(3, 1, largest=False),
        x.sort(),
        x.sort(dim=0, descending=True, stable=True),
        x.median(1),
        x.median(2, keepdim=True),
        x.kthvalue(2, 1),
    )
    return [tuple(pair) for pair in pairs], x.median(), x.argsort(1)


def shapes(x):
    return [
        x.permute(2, 0, 1).reshape(5, -1), x.mT, x[0].t(), x[1:, ::2, -3:], x[-1, None, 2],
        x[:, 3:1], x[:1].expand(2, 3, 4, 5), x.flip(0, 2), x.repeat(2, 1, 1, 2), x.roll(2, 1),
        x.roll(7), x.split([1, 3], 1), x.chunk(2, 2), x.unbind(), torch.cat([x, x.int()], -1),
        torch.stack([x, x], 1), x.tril(1), x.triu(), x.diagonal(1, 1, 2), x.unfold(2, 2, 3),
        x.as_strided((2, 3),
        (7, 2), 1), F.pad(x, (1, 2, -1, 0), value=3), F.pixel_shuffle(x.transpose(0, 1), 2),
        F.pad(x, (2, 1), "reflect"), F.pad(x, (1, 1, 2, 0), "replicate"),
        F.pad(x, (2, 1), "circular"), x.repeat_interleave(2, 1), x[0, 0].diag(),
        F.unfold(x[None], 2),
    ]  # fmt: skip


def creation(x):
    return [
        torch.arange(5) + x, torch.arange(2, 11, 3), torch.arange(0, 1, 0.25), torch.eye(3),
        torch.linspace(0, 1, 5), torch.full((2,), 7), torch.ones_like(x), x.new_zeros(2),
        x.new_full((2,), 1.5), torch.tensor([[1, 2]]) * 2, x.new_tensor([1, 2]), x,
    ]  # fmt: skip


def indexing(x):
    i = x[0].argsort(1)[:, :3]
    source = x[2, :, :3]
    rows, columns = torch.tensor([2, 0, -1]), torch.tensor([[1], [3]])
    return [
        x[rows], x[:, columns], x[rows, columns], x[rows, :, columns], x[:, rows, columns],
        x[torch.tensor([True, False, True])], x.index_select(2, i[0]), x[1].gather(1, i[:2]),
        x[1].scatter(1, i, source), x[1].scatter(1, i, 2.0),
        x[1].scatter_add(1, i // 2, source),
        x[1].scatter_reduce(1, i // 2, source, "amax", include_self=False),
        x[1].scatter_reduce(1, i // 2, source, "mean"),
        F.embedding(i, x[1].t()), F.one_hot(i, 5),
        x.index_add(0, rows.abs(),
        x), x.index_fill(2, i[0], 9), x.index_copy(1, columns[:, 0], x[:, :2]),
        x.index_put((rows, columns), x[0, 0], accumulate=True), x.take_along_dim(i[None], 2),
        x.masked_scatter(x[0] > 0, x),
    ]  # fmt: skip


def products(x):
    a, b = x[0], x[1].t()
    return [
        a @ b, x @ b, x @ x.mT, a @ a[0], a[0] @ a[1], torch.addmm(a[0, :4], a, b, beta=2, alpha=3),
        torch.baddbmm(x[:, :, :4], x, x.mT), torch.einsum("bij,bkj->ik", x, x), a[0].outer(a[1]),
        F.scaled_dot_product_attention(x, x, x, is_causal=True),
    ]  # fmt: skip


def pooling(x):
    image = x.repeat(1, 2, 1)[None] + torch.arange(8)[:, None] / 7
    return [
        F.max_pool2d(image, 3, 2, 1), F.max_pool2d(image, 2, ceil_mode=True, return_indices=True),
        F.max_pool1d(x, 2), F.max_pool2d(x, 2, 1, dilation=2), F.avg_pool2d(image, 3, 2, 1),
        F.avg_pool2d(image, 3, 2, 1, True, False), F.avg_pool2d(x, 2, divisor_override=3),
        F.avg_pool3d(image, 2),
        F.adaptive_avg_pool2d(image, 1), F.adaptive_avg_pool2d(image, (4, 3)),
        F.adaptive_max_pool2d(image, (2, 1)), F.local_response_norm(image, 2),
        F.adaptive_max_pool2d(image.round(), (3, 2), return_indices=True),
    ]  # fmt: skip


def resizing(x):
    image = x[None]
    return [
        F.interpolate(image, scale_factor=2), F.interpolate(image, (7, 3)),
        F.interpolate(image, (7, 3), mode="nearest-exact"),
        F.interpolate(image, scale_factor=1.5, mode="bilinear"),
        F.interpolate(image, (6, 7), mode="bilinear", align_corners=True),
        F.interpolate(image, (6, 7), mode="bicubic"), F.interpolate(x, 8, mode="linear"),
    ]  # fmt: skip


def losses(x):
    a, b, labels = x[0], x[1], torch.tensor([1, 4, 0, 2])
    p, q = a.sigmoid(), b.sigmoid()
    return [
        F.cross_entropy(a, labels), F.cross_entropy(a, labels, q[0].detach(), ignore_index=4),
        F.cross_entropy(a, labels, label_smoothing=0.1), F.cross_entropy(a, q, reduction="none"),
        F.nll_loss(a[0], labels[0]), F.cross_entropy(x, x.argmin(1)), F.mse_loss(a, b),
        F.l1_loss(a, b, reduction="sum"), F.smooth_l1_loss(a, b), F.huber_loss(a, b),
        F.binary_cross_entropy(p, q), F.binary_cross_entropy_with_logits(a, q),
        F.kl_div(a, q, reduction="batchmean"), F.cosine_similarity(a, b),
    ]  # fmt: skip


def writes(x):
    y = x.clone()
    row = y[0]
    y[0] += 1
    y[1, :, 1:3] = x[2, :, :2]
    y.permute(2, 0, 1)[4].mul_(2)
    y.view(-1)[::7].zero_()
    y[2].diagonal().fill_(5)
    y[y < -1] = 9
    y[:, torch.tensor([0, 3])] = x[:, :2] * 3
    y.split(2, 2)[1].relu_()
    x[1].sub_(row)
    z = torch.zeros(2, 5, dtype=torch.int32)
    z[1] = x[0, 0] * 10
    z.t_().unsqueeze_(0)
    out = torch.empty(4, 5)
    torch.add(row, 1, out=out)
    return y, row, z, out


CASES = [unary, activations, binary, reductions, selections, shapes, creation, indexing, products]
CASES += [pooling, resizing, losses, writes]


@pytest.mark.parametrize("function", CASES)
def test_ops_match_the_cpu(function):
    check_inference(function, torch.randn(3, 4, 5), rtol=2e-5, atol=1e-5)


@pytest.mark.parametrize("function", [binary, reductions, selections, indexing, losses])
def test_gradients_match_the_cpu(function):
    def forward(self):
        results = [y.flatten() for y in tree_leaves(function(self.x * 1)) if y.is_floating_point()]
        every = torch.cat([y.float() for y in results]).nan_to_num(0, 0, 0)
        return poptorch.identity_loss(every.clamp(-9, 9) * (torch.arange(len(every)) % 5), "mean")

    model = Function(forward, x=nn.Parameter(torch.randn(3, 4, 5)))
    check_training(model, steps=1, rtol=1e-4, atol=1e-5)


LAYERS = {
    "conv1d": (lambda: nn.Conv1d(4, 6, 3, 2, 1, groups=2), (2, 4, 7)),
    "conv2d": (lambda: nn.Conv2d(2, 3, (3, 1), padding="same", dilation=2), (2, 5, 4)),
    "conv3d": (lambda: nn.Conv3d(1, 2, 2, bias=False), (1, 1, 3, 3, 3)),
    "conv_transpose": (lambda: nn.ConvTranspose2d(2, 3, 3, 2, 1, 1), (1, 2, 3, 4)),
    "batch_norm": (lambda: nn.BatchNorm2d(3, momentum=0.3), (2, 3, 2, 2)),
    "batch_norm_eval": (lambda: nn.BatchNorm1d(3, affine=False).eval(), (4, 3)),
    "instance_norm": (lambda: nn.InstanceNorm1d(3, affine=True), (2, 3, 5)),
    "group_norm": (lambda: nn.GroupNorm(2, 4), (2, 4, 3)),
    "layer_norm": (lambda: nn.LayerNorm((3, 4)), (2, 3, 4)),
    "rms_norm": (lambda: nn.RMSNorm(4), (2, 4)),
    "weight_norm": (lambda: nn.utils.parametrizations.weight_norm(nn.Linear(3, 4)), (2, 3)),
    "lstm": (lambda: nn.LSTM(3, 4), (2, 2, 3)),
    "gru": (lambda: nn.GRU(3, 4, batch_first=True), (2, 2, 3)),
    "transformer": (
        lambda: nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval(),
        (2, 5, 16),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_match_the_cpu(name):
    make, shape = LAYERS[name]
    layer = make()
    for parameter in layer.parameters():
        parameter.data += torch.randn_like(parameter) / 10
    check_inference(layer, torch.randn(shape), rtol=2e-5, atol=1e-5)


def test_half_stays_half_and_scalars_keep_their_precision():
    x = torch.randn(4, 8).half()
    check_inference(lambda x: (x * 0.1, x / 1e5, x + x, x.float() + x), x, rtol=0, atol=0)
    layers = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Softmax(1)).half()
    check_inference(layers, x, rtol=1e-2, atol=1e-3)


def test_random_ops_keep_their_default_arguments():
    def draws(x):
        fills = "bernoulli_", "uniform_", "normal_", "exponential_"
        drawn = [getattr(x.clone(), name)() for name in fills]
        drawn += [F.dropout(x), F.dropout2d(x.view(1, -1, 1, 1)), F.alpha_dropout(x, training=True)]
        return [(y.mean(), y.std()) for y in drawn]

    check_inference(draws, torch.ones(4000), rtol=0, atol=0.12)


def test_out_forms_keep_their_overloads():
    def outs(x):
        return [
            torch.std(x, out=torch.empty(())), torch.var(x, 1, out=torch.empty(3)),
            torch.sum(x, 0, out=torch.empty(4)), torch.cat([x, x], out=torch.empty(6, 4)),
            x.clone().clamp_(max=0.5), x.clone().div_(2, rounding_mode="floor"), x.clone().pow_(2),
        ]  # fmt: skip

    check_inference(outs, torch.randn(3, 4))


def check_gradient(function, values, dtype=torch.float32, **tolerances):
    def forward(self):
        return poptorch.identity_loss(sum(y.sum() for y in tree_leaves(function(self.x))), "none")

    model = Function(forward, x=nn.Parameter(torch.tensor(values, dtype=dtype)))
    check_training(model, steps=1, **tolerances)


def test_binary_cross_entropy_at_zero_and_when_saturated():
    y = torch.tensor([1.0, 0, 1, 0, 1, 0, 0.3])

    def losses(x):
        return [
            F.logsigmoid(x), F.binary_cross_entropy_with_logits(x, y, pos_weight=y + 1),
            F.binary_cross_entropy(x.sigmoid(), y, y + 1, reduction="none"),
            F.binary_cross_entropy(x[6].sigmoid(), y[6], reduction="sum"),
        ]  # fmt: skip

    check_gradient(losses, [0, 0, 20, 20, -30, -200, 1])


def test_binary_cross_entropy_in_half_survives_saturation():
    def forward(self, y):
        return F.binary_cross_entropy(self.x.sigmoid(), y)

    model = Function(forward, x=nn.Parameter(torch.tensor([20, -20, 0]).half()))
    optimizer = poptorch.optim.SGD(model.parameters(), 3, loss_scaling=128)
    poptorch.trainingModel(model, optimizer=optimizer)(torch.tensor([0, 1, 1]).half())
    assert model.x.tolist() == pytest.approx([20, -20, 0.5], abs=1e-3)


def test_deviations_and_norms_have_no_gradient_at_zero():
    def roots(x):
        norms = [x.norm(order, 1) for order in (0.5, 1, 1.5, 2, 3, 4, -1, torch.inf)]
        distances = torch.cdist(x, x, compute_mode="use_mm_for_euclid_dist"), torch.cdist(x, x, 3)
        return x.std(1), torch.std_mean(x, 1, correction=0), x[1].std(), norms, distances

    check_gradient(roots, [[0, 0], [1, 1], [0, -2]])


KINKS = {
    "relu6": F.relu6,
    "hardtanh": F.hardtanh,
    "maximum": lambda x: x.maximum(x.flip(0)) * torch.arange(7) + x.maximum(torch.tensor(6)),
    "minimum": lambda x: x.minimum(torch.zeros(7)),
    "leaky_relu": F.leaky_relu,
    "hardsigmoid": F.hardsigmoid,
}


@pytest.mark.parametrize("name", KINKS)
def test_gradients_at_bounds_and_ties(name):
    check_gradient(KINKS[name], [0, 6, 1, -1, 3, -3, 0])


def test_gradients_of_clamp_and_fmax_at_ties():
    x = torch.zeros((), requires_grad=True)
    if torch.autograd.grad(x.clamp(min=0), x)[0]:
        pytest.skip("This PyTorch has the older rule, which passes the whole gradient")

    def ties(x):
        zeros, ones = torch.zeros(4), torch.ones(4)
        return x.clamp(0, 1), 2 * x.clamp(zeros, ones), 4 * x.fmax(zeros), 16 * x.fmin(ones)

    check_gradient(ties, [0, 1, 0.5, -1])


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Linear(4, 3),
        lambda: nn.Linear(4, 3, bias=False),
        lambda: nn.Conv2d(2, 3, 2),
        lambda: nn.ConvTranspose2d(2, 3, 2),
        lambda: nn.Sequential(nn.BatchNorm2d(2), nn.Linear(4, 4), nn.LayerNorm(4)),
        lambda: nn.Sequential(nn.GroupNorm(1, 2), nn.PReLU()),
        lambda: nn.Sequential(nn.Flatten(1, 2), nn.TransformerEncoderLayer(4, 2, 8)),
    ],
)
def test_a_float64_input_suits_float32_weights(make):
    """As `torch.from_numpy` makes them."""
    model, x = make().eval(), torch.randn(3, 2, 4, 4, dtype=torch.float64)
    torch.testing.assert_close(poptorch.inferenceModel(model)(x), model(x.float()))


def test_float64_in_a_model_and_in_a_changed_input():
    x, w = torch.randn(2, 3, 2, 4, 4, dtype=torch.float64)
    check_inference(nn.Conv2d(2, 3, 2).double(), x)
    check_inference(Function(lambda self, x: x.add_(self.w), w=w.float()), x, atol=1e-6, rtol=1e-6)
    check_inference(Function(lambda self, x: (x @ x.double()).float() * self.w, w=w.float()), x)
    for product in (torch.matmul, lambda a, b: a @ b):
        got = poptorch.inferenceModel(Function(product))(x, w.float())
        torch.testing.assert_close(got, x.float() @ w.float())


def test_a_float16_input_does_not_suit_float32_weights():
    with pytest.raises(poptorch.Error, match=r"not torch\.float16 and torch\.float32"):
        poptorch.inferenceModel(nn.Linear(4, 3))(torch.ones(2, 4).half())
