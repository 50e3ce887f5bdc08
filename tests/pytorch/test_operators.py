"""Pointwise operators, reductions, norms, products and rearrangements against PyTorch."""

import numpy as np
import pytest

from symconv.errors import SymconvError
from symconv.graph.primitives import Reduce
from tests.pytorch.lowering import Lambda, assert_computes, lowered, primitives, randn, torch, traced

nn, F = torch.nn, torch.nn.functional
SHAPE = (2, 4, 5, 6)

UNARY = """neg abs sign sgn square relu floor ceil trunc round reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p
erf erfc sigmoid sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh isnan isinf isfinite logical_not logit
nan_to_num clone sinc frac i0 erfinv"""
BINARY = """add sub rsub mul div true_divide floor_divide pow remainder fmod atan2 hypot logaddexp maximum minimum
max min eq ne lt le gt ge logical_and logical_or logical_xor copysign xlogy"""
ACTIVATIONS = [
    nn.ReLU(True), nn.ReLU6(), nn.LeakyReLU(0.2, True), nn.PReLU(), nn.PReLU(4), nn.RReLU(), nn.ELU(0.7), nn.SELU(),
    nn.CELU(0.6), nn.GELU(), nn.GELU("tanh"), nn.SiLU(True), nn.Mish(), nn.Hardswish(), nn.Hardsigmoid(),
    nn.Hardtanh(-0.3, 0.5), nn.Softplus(2, 1), nn.Softsign(), nn.Tanhshrink(), nn.Hardshrink(), nn.Softshrink(0.3),
    nn.Threshold(0.2, 3), nn.LogSigmoid(), nn.GLU(1), nn.Softmax(1), nn.Softmax(-1), nn.LogSoftmax(1), nn.Softmin(1),
    nn.Softmax2d(), nn.Dropout(), nn.Dropout2d(), nn.AlphaDropout(), nn.Identity(),
]  # fmt: skip


@pytest.mark.parametrize("name", UNARY.split())
def test_functions_of_one_tensor(name):
    lowered(getattr(torch, name), SHAPE)


@pytest.mark.parametrize("name", BINARY.split())
def test_functions_of_two(name):
    function = getattr(torch, name)
    lowered(lambda x: function(x, x.flip(1)[:, :1]), SHAPE)
    lowered(lambda x: function(x, randn(4, 1, 1)), SHAPE)
    lowered(lambda x: function(randn(5, 6), x), SHAPE)


@pytest.mark.parametrize("module", ACTIVATIONS, ids=repr)
def test_activations(module):
    lowered(module, SHAPE, 1e-7)


def mask_out(x):
    x = x.clone()
    x[x < 0] = 3
    return x


FUNCTIONS = [
    lambda x: torch.add(x, x.sin(), alpha=3) - torch.sub(x, randn(4, 1, 1), alpha=2) + (1 - x) + 2**x + 3 / x,
    lambda x: torch.addcmul(randn(4, 1, 1), x, x, value=2) + torch.addcdiv(x, randn(4, 1, 1), randn(1)),
    lambda x: x.clamp(min=0) + x.clamp(max=0.2) + x.clip(-x.abs() / 2, x.cos()) + x.lerp(x.cos(), 0.3),
    lambda x: x.div(0.3, rounding_mode="trunc") + x.round(decimals=1),
    lambda x: torch.where((x > 0) & ~(x > 1) | (x < -1), x, 2.0) + x.masked_fill(x > 0, 1) + (x > 0) * x,
    lambda x: (x * 9).long() * 2 + (x.abs() * 50).to(torch.uint8) + x.relu().bool(),
    lambda x: x.to("cpu").type_as(x).contiguous().to(memory_format=torch.channels_last).detach().data,
    lambda x: x + torch.ones_like(x) + x.new_full((4, 1, 1), 2) + torch.arange(6),
    mask_out,
    lambda x: x.sum(1) + x.mean((1, 2), keepdim=True)[:, 0] + x.amax() + x.min() + x.max(1).values,
    lambda x: x.argmax(1) + x.min(1).indices + (x > 0).sum(1) + (x > 0).any(1) + (x > -1).all(1),
    lambda x: x.var(1) + x.std(1, unbiased=False) + x.var((1, 2), correction=2)[:, None] + sum(torch.std_mean(x, 1)),
    lambda x: x.norm(dim=1) + x.norm(1, 1) + torch.linalg.vector_norm(x, np.inf, 1) + x.logsumexp(1) + x.norm(),
    lambda x: F.normalize(x) + x.cumsum(1),
    lambda x: F.normalize(x.flatten(2), dim=-1).view_as(x),
    lambda x: F.cosine_similarity(x, x.flip(1)),
    lambda x: x.flatten(1) @ randn(120, 3),
    lambda x: F.linear(x.permute(0, 2, 3, 1), randn(3, 4), randn(3)).permute(0, 3, 1, 2),
    lambda x: torch.einsum("bchw,dc->bdhw", x, randn(3, 4)),
    lambda x: torch.einsum("bchw,bdhw->bcd", x, x),
    lambda x: torch.addmm(randn(3), x.mean((2, 3)), randn(4, 3), beta=2, alpha=3),
    lambda x: torch.cat([x, x.mean(1, keepdim=True), torch.zeros_like(x), randn(2, 1, 5, 6)], 1),
    lambda x: torch.cat([x, x.mean((2, 3), keepdim=True).expand_as(x)], 1),
    lambda x: torch.cat([x, x.sin()], -1),
    lambda x: torch.cat([x[..., :0], x], -1),
    lambda x: torch.stack(x.chunk(2, 1), 2).flatten(1, 2) + torch.cat(x.split([1, 3], 1)[::-1], 1),
    lambda x: sum(x.unbind(1)),
    lambda x: x[:, [2, 0]][..., 1:, ::2] + x[:, 1, None, :-1, 1::2],
    lambda x: x[:, :, torch.tensor([[0], [2]]), torch.tensor([1, 3, 4])],
    lambda x: x.roll((1, -2, 1), (2, 3, 1)) + x.flip(2) + x.rot90(2, (2, 3)) + x.index_select(1, torch.tensor([0])),
    lambda x: x.repeat(1, 2, 1, 2),
    lambda x: x.repeat_interleave(2, -1).repeat_interleave(2, 1),
    lambda x: x[..., None, :, None].expand(2, 4, 5, 2, 6, 2).reshape(2, 4, 10, 12),
    lambda x: x.view(2, 4, 5, 3, 2).mean(-1),
    lambda x: x.rot90(1, (2, 3)).relu().rot90(-1, (2, 3)),
    lambda x: x.flatten(2).mT.sin().movedim(1, 2).unflatten(2, (5, 6)),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_expressions(function):
    lowered(function, SHAPE)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.MultiheadAttention(4, 2, batch_first=True)

    def forward(self, x):
        tokens = x.flatten(2).mT
        return self.heads(tokens, tokens, tokens)[0].mT.reshape(x.shape)


def fused_attention(x):
    tokens = x.flatten(2).unflatten(1, (2, 2)).mT
    return F.scaled_dot_product_attention(tokens, tokens.sin(), tokens.cos()).mT.reshape(x.shape)


@pytest.mark.parametrize(
    ("model", "is_global"),
    [
        (nn.BatchNorm2d(4), False),
        (nn.BatchNorm2d(4, affine=False), False),
        (nn.BatchNorm2d(4, track_running_stats=False), True),
        (nn.SyncBatchNorm(4), False),
        (nn.InstanceNorm2d(4, affine=True), True),
        (nn.InstanceNorm2d(4, track_running_stats=True), False),
        (nn.GroupNorm(2, 4), True),
        (nn.LayerNorm((4, 5, 6)), True),
        (nn.RMSNorm(6, 1e-6), True),
        (nn.LocalResponseNorm(3), False),
        (lambda x: F.layer_norm(x.permute(0, 2, 3, 1), (4,), randn(4), randn(4)).permute(0, 3, 1, 2), False),
        (lambda x: x * F.conv2d(x.mean((2, 3), keepdim=True), randn(4, 4, 1, 1)).sigmoid(), True),
        (lambda x: x * F.conv1d(x.mean((2, 3))[:, None], randn(1, 1, 3), padding=1).view(2, 4, 1, 1), True),
        (lambda x: F.conv2d(x, x.mean() * randn(6, 2, 3, 2), x.amax() * randn(6), 2, 1, groups=2), True),
        (lambda x: x / x.view(2, 2, 2, 5, 6).std((2, 3, 4), keepdim=True).expand(2, 2, 2, 5, 6).reshape(x.shape), True),
        (Attention(), True),
        (fused_attention, True),
    ],
)
def test_layers_are_classed_as_local_or_global(model, is_global):
    if isinstance(model, nn.Module):
        for seed, tensor in enumerate(model.state_dict().values()):
            tensor.copy_(randn(*tensor.shape or [1], seed=seed).abs().view_as(tensor))
    graph = lowered(model, SHAPE)
    assert any(isinstance(node.op, Reduce) for node in graph.nodes) == is_global
    assert graph.output.grid == (True, True)


def test_channels_last_and_unbatched_inputs():
    conv = nn.Conv2d(3, 2, 3).double()
    last = lowered(lambda x: conv(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1), (1, 5, 6, 3), axes=(1, 2))
    assert (last.input_layout.axes, last.output_layout.axes) == ((1, 2), (1, 2))
    assert lowered(conv, (3, 5, 6)).input_layout.axes == (1, 2)
    assert lowered(lambda x: conv(x.expand(1, 3, 5, 6))[0, 0], (5, 6)).input_layout.axes == (0, 1)
    assert primitives(lowered(nn.Conv1d(3, 2, 3), (3, 6))) == ["Window"]


def random_step(rng, shape):
    """An operation that suits a tensor of ``shape``."""
    axis, other = rng.integers(len(shape), size=2).tolist()
    size, order = shape[axis], rng.permutation(len(shape)).tolist()
    start, step, seed = int(rng.integers(size)), int(rng.integers(1, 3)), int(rng.integers(99))
    factor = int(rng.choice([n for n in range(1, size + 1) if size % n == 0]))
    part = (slice(None),) * axis + (slice(start, None, step),)
    varying = [side if rng.integers(2) else 1 for side in shape]

    def write(x):
        y = x.clone()
        y[part].mul_(2).transpose(axis, other)[0] = 1
        return y

    steps = [
        lambda x: x.permute(order),
        lambda x: x.permute(order).sin().permute(np.argsort(order).tolist()) * x,
        lambda x: x.unflatten(axis, (factor, -1)),
        lambda x: x.flatten(min(axis, other), max(axis, other)),
        lambda x: x.unsqueeze(axis),
        lambda x: x.squeeze(axis) if x.ndim > 1 else x,
        lambda x: x[part],
        lambda x: x.flip(axis),
        lambda x: x.roll(start, axis),
        lambda x: x.amax(axis, keepdim=True),
        lambda x: x - x.mean((axis,), keepdim=True),
        lambda x: x.softmax(axis),
        lambda x: x + randn(*varying, seed=seed),
        lambda x: x * x.transpose(axis, other) if shape[other] == size else x,
        lambda x: torch.cat([x[part], x], axis),
        lambda x: torch.cat([x, x[part].cos(), torch.ones_like(x[part])], axis),
        lambda x: torch.stack([x, x.sin()], axis),
        lambda x: x.mean(axis, keepdim=True).expand_as(x),
        lambda x: x.repeat_interleave(2, axis),
        lambda x: F.pad(x, [0, 0] * (len(shape) - axis - 1) + [step, start], value=2),
        lambda x: x @ randn(shape[-1], 3, seed=seed),
        lambda x: (x @ x.mT).softmax(-1) @ x.sin() if x.ndim > 1 else x,
        lambda x: F.conv1d(x, randn(2, shape[-2], 2), None, step, 1) if x.ndim in (2, 3) else x,
        lambda x: F.conv2d(x, randn(2, shape[-3], 2, 3), None, step, 1) if x.ndim in (3, 4) else x,
        lambda x: F.max_pool2d(x, (1, 2), step, (0, 1)) if x.ndim in (3, 4) else x,
        lambda x: F.interpolate(x, scale_factor=2.0, mode="bilinear") if x.ndim == 4 else x,
        write,
    ]
    return steps[rng.integers(len(steps))]


def random_program(seed):
    rng = np.random.default_rng(seed)
    shape = (int(rng.integers(1, 3)), *rng.choice([1, 2, 3, 4, 4, 6], 3).tolist())
    x, steps = randn(*shape), []
    for _ in range(rng.integers(1, 6)):
        steps.append(Lambda(random_step(rng, tuple(x.shape))))
        x = steps[-1](x)
    return nn.Sequential(*steps), shape


def check_program(seed):
    """Whether the program was lowered; if so, it must be exact."""
    program, shape = random_program(seed)
    graph = traced(program, shape)
    if graph.opaque is None:
        assert_computes(graph, program, shape)
    else:
        assert "trac" not in graph.opaque.op.reason
    return graph.opaque is None


def test_random_programs_are_lowered_exactly_or_not_at_all():
    assert sum(map(check_program, range(600))) > 300


def test_operands_that_do_not_fit_are_refused():
    with pytest.raises(SymconvError, match=r"rejects shape=\(2, 4, 5, 6\)"):
        traced(lambda x: x + x[..., 1:], SHAPE)
