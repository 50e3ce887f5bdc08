"""Integers wrap, scalars take the tensor's dtype, and what PyTorch would reject is not lowered."""

import numpy as np
import pytest

from symconv.errors import SymconvError
from symconv.frontends.recognition import as_model
from symconv.graph.evaluation import evaluate
from tests.pytorch.lowering import lowered, randn, torch, traced

F = torch.nn.functional
SHAPE = (2, 4, 5, 6)
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]


def whole(x, dtype):
    return (x * 90).long().to(dtype)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize(
    "function",
    [
        lambda n: (n[..., 1:] - n[..., :-1]).abs(),
        lambda n: (100 - n) * n * 99 + -n,
        lambda n: n.square() + n**2,
        lambda n: n // 3 + n % 7 + n.div(5, rounding_mode="trunc"),
        lambda n: n.clone().mul_(77).clamp(3, 90),
        lambda n: n / 300 + n * 0.5 + (n > 0.5),
        lambda n: F.pad(F.hardtanh(n, 2, 9), (1, 0), value=3),
        lambda n: n.masked_fill(n > 3, 2).sum(1),
    ],
)
def test_integer_arithmetic(function, dtype):
    lowered(lambda x: function(whole(x, dtype)), SHAPE, 1e-5)


@pytest.mark.parametrize(("dtype", "edge"), [("float16", 2), ("int64", 2), ("uint8", 254), ("complex64", 2)])
def test_the_input_has_the_dtype_that_was_asked_for(dtype, edge):
    edges = torch.nn.Module()
    edges.forward = lambda x: (x[..., 1:] - x[..., :-1]).abs()
    graph = as_model(edges).with_dtype(np.dtype(dtype)).graph((1, 1, 2))
    assert evaluate(graph, np.array([[[3, 1]]])).item() == edge


def test_tokens_are_integers():
    table = torch.nn.Embedding(5, 2)
    assert traced(table, (1, 6)).opaque is None
    with pytest.raises(SymconvError, match="rejects"):
        traced(lambda x: table(x / 2), (1, 6))


def test_int32_wraps():
    lowered(lambda x: whole(x, torch.int32) * 2**26 > 0, SHAPE)
    lowered(lambda x: ((x * 90).long() * 2**28).int(), SHAPE)


def test_truth_values_add_up_to_one():
    lowered(lambda x: ((x > 0) + (x > 1)).double() + (x > 0) * (x < 1), SHAPE)


@pytest.mark.parametrize(
    ("dtype", "function", "words"),
    [
        (torch.int64, lambda n: F.pad(n, (1, 0), value=0.5), "0.5 to int64"),
        (torch.bool, lambda n: F.pad(n, (1, 0), value=2), "to bool"),
        (torch.uint8, lambda n: n > -1, "-1 to uint8"),
        (torch.uint8, lambda n: n % 300, "300 to uint8"),
        (torch.uint8, lambda n: n > n.sum(), "int64 to uint8"),
        (torch.int64, lambda n: F.hardtanh(n, -0.5, 2.5), "to int64"),
        (torch.int64, lambda n: F.threshold(n, 0.5, 1.5), "to int64"),
        (torch.int64, lambda n: n.masked_fill(n > 0, 0.5), "to int64"),
        (torch.int64, lambda n: n.clone().fill_(0.5), "to int64"),
        (torch.int64, lambda n: n ** torch.tensor(-1), "power"),
        (torch.uint8, lambda n: torch.add(n, n, out=torch.zeros(SHAPE)), "another dtype"),
        (torch.float64, lambda n: n.logit(0.6), "logit"),
    ],
)
def test_what_the_dtype_would_change_is_opaque(dtype, function, words):
    assert words in traced(lambda x: function(whole(x, dtype)), SHAPE).opaque.op.reason


def grouped_attention(x):
    query = x.flatten(2).unflatten(1, (4, 1)).mT
    return F.scaled_dot_product_attention(query, query.sin(), query[:, :2], enable_gqa=True).mT.reshape(x.shape)


@pytest.mark.parametrize(
    "function",
    [
        grouped_attention,
        lambda x: F.rms_norm(x * 1e-5, (6,)),
        lambda x: (x / 0).nan_to_num(),
        lambda x: torch.fmax(x.sqrt(), x) + torch.fmin(x, x.sqrt()),
        lambda x: torch.ops.aten.copy(x.long(), x * 9) + torch.ops.aten.copy(x, x > 0),
        lambda x: torch.any(x > 0, dim=()).double() + torch.all(x > 1, dim=()),
        lambda x: x.sigmoid().logit(-0.2),
        lambda x: torch.ops.aten._safe_softmax(x.relu().log(), 1),
    ],
)
def test_values_that_depend_on_a_detail(function):
    lowered(function, SHAPE)


@pytest.mark.parametrize(
    "function", [torch.sign, lambda x: F.threshold(x, 0.5, 2), F.hardshrink, F.softshrink, F.relu, F.hardtanh]
)
def test_nan(function):
    image = torch.tensor([[np.nan, 1, -1]], dtype=torch.float64)
    np.testing.assert_array_equal(evaluate(traced(function, (1, 3)), image.numpy()), function(image))


def channels_last_convolution(x):
    return F.conv2d(x.contiguous(memory_format=torch.channels_last), randn(2, 4, 1, 1)).relu()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.mT.view(2, 4, -1),
        lambda x: (x.transpose(1, 2) * 2).relu().clone().view(2, -1),
        lambda x: x[..., 1:].view(2, -1),
        lambda x: x.clone().transpose_(1, 2).view(2, -1),
        lambda x: channels_last_convolution(x).view(2, -1),
        lambda x: x[:, :1].expand(SHAPE).add_(1),
        lambda x: x.long().add_(0.5),
        lambda x: (x > 0) - (x > 1),
        lambda x: x.long() ** -1,
        lambda x: F.conv2d(x.long(), randn(2, 4, 1, 1)),
        lambda x: x.masked_fill(x.long(), 0),
        lambda x: F.gelu(x, approximate="roughly"),
        lambda x: x.amax((1, 1)),
        lambda x: F.conv2d(x, randn(2, 4, 1, 1), padding=-1),
    ],
)
def test_a_module_that_cannot_run_is_refused(function):
    with pytest.raises(RuntimeError):
        function(randn(*SHAPE))
    with pytest.raises(SymconvError, match="rejects"):
        traced(function, SHAPE)


def test_floats_of_two_dtypes_are_not_lowered():
    graph = traced(lambda x: F.conv2d(x.float(), randn(2, 4, 1, 1)), SHAPE)
    assert "both float32 and float64" in graph.opaque.op.reason


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.mT.contiguous().view(2, 4, 6, 5).mT,
        lambda x: x.mT.sin().mT.view(2, 4, -1).view(SHAPE),
        lambda x: channels_last_convolution(x).permute(0, 2, 3, 1).view(2, -1, 2).mT.reshape(2, 2, 5, 6),
        lambda x: x.transpose(1, 2).flatten(0, 1).view(2, 5, 4, 6).transpose(1, 2),
    ],
)
def test_views_that_can_be_taken(function):
    lowered(function, SHAPE)
