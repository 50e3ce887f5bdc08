"""In-place writes are followed, and what cannot be followed is opaque."""

import random
import threading

import numpy as np
import pytest

import symconv as sc
from symconv.graph.primitives import Window
from tests.pytorch.lowering import Lambda, lowered, primitives, randn, torch, traced

nn, F = torch.nn, torch.nn.functional
SHAPE = (2, 4, 6, 6)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def through_a_slice(x):
    y = x.clone()
    y[..., 0] = 0
    y[:, 1::2] *= x[:, :2]
    y[:, ::2] += y[:, 1::2]
    y[..., -1] = y[..., 1]
    y *= y
    return y


def through_an_older_view(x):
    view = x[..., 1:].transpose(1, 2)
    x.mul_(2)
    view[:, 0].zero_()
    return view.transpose(1, 2) + x[..., :-1]


def through_aliases(x):
    for alias in (x.detach(), x.data, x.view(2, 4, -1), x.double(), F.dropout(x, training=False), x.chunk(2, 1)[1]):
        alias.add_(1)
    return x


def into_zeros(x):
    y = torch.zeros(SHAPE, dtype=x.dtype)
    early = y[:, :2]
    y[:, 1:] = x[:, :3]
    y[..., 1:] += x[..., :-1]
    return early + y[:, 2:]


def into_a_used_constant(x):
    weight = torch.ones(4, 1, 1, dtype=x.dtype)
    y = x * weight
    weight[0] = 5
    return y + x * weight


def into_out(x):
    y = x.clone()
    torch.add(x, 1, out=y)
    return y.unsqueeze_(0).transpose_(0, 1).squeeze_(1)


def into_a_copy(x):
    x.clone().zero_()
    return x.flatten(2).relu_().view_as(x)


def into_integers(x):
    y = torch.zeros(SHAPE, dtype=torch.int64)
    y.copy_(x * 5)
    return y


@pytest.mark.parametrize(
    "function",
    [
        through_a_slice, through_an_older_view, through_aliases, into_zeros, into_a_used_constant, into_out,
        into_a_copy, into_integers,
    ],
)  # fmt: skip
def test_writes_in_place(function):
    lowered(function, SHAPE)


def test_blanking_a_column_is_local():
    def blank(x):
        x[..., 0] = 0
        x[..., 2, :] = 1
        x[:, 1] = randn(6)
        return x

    assert "Reduce" not in primitives(lowered(blank, SHAPE))


def test_hooks_are_seen():
    model = nn.Sequential(nn.ReLU(), nn.Tanh())
    model[0].register_forward_hook(lambda module, inputs, output: output.roll(1, -1))
    model[1].register_forward_pre_hook(lambda module, inputs: inputs[0] * 2)
    assert [node.origin.name for node in lowered(model, SHAPE).nodes[1:]] == ["0", "0", "1", "1"]


def maybe_shared(x):
    x.permute(0, 1, 3, 2).contiguous()[..., 0] = 0
    return x


def through_a_diagonal(x):
    x.diagonal(dim1=2, dim2=3).zero_()
    return x


def onto_itself(x):
    x[..., 1:] += x[..., :-1]
    return x


def sets_data(x):
    x.data = x.flip(-1)
    return x


def swallows(x):
    try:
        return x * x.sum().item()
    except Exception:
        return x


def exports_a_filled_tensor(x):
    y = torch.zeros(SHAPE, dtype=x.dtype)
    y += x
    return x + y.numpy().sum()


def in_a_thread(x):
    def blank():
        try:
            x[..., 0] = 0
        except Exception:
            return

    worker = threading.Thread(target=blank)
    worker.start()
    worker.join()
    return x


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x * 2 if x.sum() > 0 else x, "branch"),
        (lambda x: x * x.max().item(), "branch"),
        (lambda x: x if torch.equal(x, x.flip(-1)) else -x, "branch"),
        (lambda x: x + x.tolist()[0][0][0][0], "tolist"),
        (lambda x: torch.from_numpy(np.sort(x.numpy())), "numpy"),
        (lambda x: torch.as_tensor(np.asarray(x)), "array"),
        (lambda x: x + torch.tensor([x[0, 0, 0, 0]]), ""),
        (lambda x: x + x[x > 0].mean(), "shape"),
        (lambda x: x + torch.randn(4, 1, 1), "random"),
        (lambda x: x + torch.randn_like(x), "random"),
        (lambda x: F.dropout(x), "random"),
        (lambda x: x.roll(random.randrange(3), -1), "random"),
        (lambda x: x * np.random.rand(), "random"),  # noqa: NPY002
        (lambda x: x.sort(-1).values, "sort"),
        (lambda x: x.sort(-1).values, "sort"),
        (lambda x: torch.fft.fft2(x).abs(), "Fourier"),
        (lambda x: (x * 1j).tanh().abs(), "complex"),
        (lambda x: (x * 9).to(torch.uint8) > -1, "casts the number -1"),
        (lambda x: x.view(torch.int64), "view"),
        (lambda x: F.conv2d(x, x[:, :, :3, :3]), "weights from the input"),
        (lambda x: F.max_pool2d(x, 2, return_indices=True)[1], "positions"),
        (lambda x: x.transpose(-1, -2), "order"),
        (lambda x: x + x.transpose(-1, -2), "line up"),
        (lambda x: x.flatten(2).roll(1, -1).view_as(x), "mixes"),
        (lambda x: torch.zeros(3), "input"),
        (lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), ""),
        (onto_itself, "still reading"),
        (maybe_shared, "share"),
        (through_a_diagonal, "diagonal"),
        (sets_data, "data"),
        (swallows, "branch"),
        (exports_a_filled_tensor, "numpy"),
        (in_a_thread, "thread"),
    ],
)
def test_what_cannot_be_followed_is_opaque(function, words):
    graph = traced(nn.Sequential(nn.Tanh(), Lambda(function)), SHAPE)
    assert words in graph.opaque.op.reason
    assert graph.output_layout.shape == function(randn(*SHAPE)).shape
    assert graph.opaque.origin.name == "1" or graph.opaque.origin.kind == "Sequential"


def test_an_unknown_operator_that_is_not_used_does_no_harm():
    lowered(lambda x: (x.sort(-1), x.relu())[1], SHAPE)


def test_origins_name_the_innermost_layer():
    pooled = Lambda(lambda x: F.max_pool2d(x, (2, 3)))
    model = nn.Sequential(nn.Sequential(nn.Conv2d(4, 2, 3, 2, 1, padding_mode="reflect")), pooled)
    assert [str(node.origin) for node in lowered(model, SHAPE).nodes if isinstance(node.op, Window)] == [
        "layer 0.0 (Conv2d, kernel 3, stride 2, padding 1, reflect)",
        "layer 1 (Lambda, max_pool2d, kernel (2, 3))",
    ]


def test_weights_are_learned_and_constants_are_not():
    weight = nn.Parameter(randn(4, 4, 3, 3))
    graph = lowered(lambda x: F.conv2d(F.conv2d(x, weight.flip(-1) * 2), torch.ones_like(weight) / 9), SHAPE)
    assert [node.op.weights.learned for node in graph.nodes[1:]] == [True, False]


def test_weights_are_not_copied():
    conv = nn.Conv2d(4, 2, 3)
    kernel = traced(conv, (1, 4, 6, 6)).output.op.weights.array({})
    assert np.shares_memory(kernel, conv.weight.detach().numpy())


def test_no_activation_is_allocated():
    graph = traced(nn.Sequential(nn.Conv2d(4, 2, 3), nn.ReLU(), nn.MaxPool2d(2)), (1, 4, 10**7, 10**7))
    assert graph.output.sides == (4_999_999, 4_999_999)


def small_net():
    return (
        nn.Sequential(nn.Conv2d(4, 2, 3, padding=1), nn.BatchNorm2d(2), nn.ReLU(True), nn.MaxPool2d(2)).double().eval()
    )


@pytest.mark.parametrize(
    "convert",
    [
        torch.jit.script,
        lambda net: torch.jit.trace(net, randn(*SHAPE)),
        lambda net: torch.jit.freeze(torch.jit.script(net)),
        torch.fx.symbolic_trace,
        lambda net: torch.compile(net, backend="eager"),
        nn.DataParallel,
        lambda net: nn.utils.parametrizations.weight_norm(net[0]),
        lambda net: nn.utils.spectral_norm(net[0]),
    ],
)
def test_wrapped_and_scripted_modules(convert):
    lowered(convert(small_net()), SHAPE)


@pytest.mark.parametrize(
    "is_plain",
    [
        lambda x: type(x) is torch.Tensor,
        lambda x: x.__class__.__name__ == "Tensor",
        lambda x: {torch.Tensor: True}.get(type(x)),
    ],
)
def test_a_branch_on_the_type_is_the_one_that_a_tensor_takes(is_plain):
    model = Lambda(lambda x: x.roll(1, -1) if is_plain(x.relu()) and is_plain(x) else x)
    lowered(model, (1, 1, 5, 5))
    for side in (5, None):
        assert sc.prove(model, sc.Equivariance(sc.Flip()), (1, 1, side, side)).verdict != "proved"


def test_a_tensor_can_be_printed_during_a_trace_and_after_it():
    kept = []
    lowered(lambda x: kept.append((x, f"{x} {x!r}")) or x.relu(), (1, 1, 5, 5))
    tensor, text = kept[0]
    assert text == f"{tensor} {tensor!r}" and "(1, 1, 5, 5), traced by symconv" in text


NOISE = np.random.default_rng(0)


class Jittered(nn.Module):
    def forward(self, x):
        return x * NOISE.random()


class Inherited(Jittered):
    pass


def jittered(draw):
    def function(x: torch.Tensor):
        return x * draw()

    return function


@pytest.mark.parametrize(
    "model",
    [
        Jittered(),
        Inherited(),
        Lambda(jittered(NOISE.random)),
        Lambda(lambda x: x * NOISE.random()),
        jittered(NOISE.random),
        jittered(random.Random(0).random),
    ],
)
def test_a_generator_that_only_the_code_refers_to_is_watched(model):
    result = sc.prove(model, sc.Equivariance(sc.Flip()), SHAPE)
    assert result.verdict == "unknown" and "draws random numbers" in str(result)


def test_a_memory_format_that_copies_nothing_allows_no_view():
    with pytest.raises(sc.SymconvError, match="view size is not compatible"):
        traced(lambda x: x.mT.to(memory_format=torch.contiguous_format).view(2, 4, -1), SHAPE)


@pytest.mark.parametrize("side", [2, 3, 4])
def test_a_flip_of_a_short_axis_is_undone(side):
    found = sc.analyze(Lambda(lambda x: x.flip(2).cumsum(2).flip(2)), (1, 1, side, 8))
    assert found.context[0] == (0, None)
