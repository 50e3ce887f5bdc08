"""Functions of tensors are models, and functions of arrays stay what they are."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import symconv as sc
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate
from tests.pytorch.lowering import torch

nn, F = torch.nn, torch.nn.functional
SHAPE = (1, 2, 6, 6)
IMAGE = np.random.default_rng(0).random(SHAPE, np.float32)
CONV = nn.Conv2d(2, 2, 3).requires_grad_(False)
KERNEL = torch.arange(18.0).reshape(1, 2, 3, 3)


class Codec(nn.Module):
    def __init__(self):
        super().__init__()
        self.decoder = nn.Sequential(nn.Conv2d(2, 2, 3, stride=2), nn.BatchNorm2d(2), nn.Dropout())

    def decode(self, z):
        return self.decoder(z)


class Pipeline:
    def __init__(self):
        self.net = CONV

    def __call__(self, x):
        return self.step(x)

    def step(self, x):
        return self.net(x)


def annotated(x: torch.Tensor):
    return 2 * x


def insisting(x):
    assert torch.is_tensor(x)
    return -x


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.avg_pool2d(x, 3, 1, 1),
        lambda x: x.flip(-1),
        lambda x: x.mean(dim=1),
        lambda x: x.transpose(0, 1),
        lambda x: CONV(x),
        lambda x, net=CONV: net(x),
        lambda x: insisting(x),
        partial(F.conv2d, weight=KERNEL),
        torch.relu,
        CONV.forward,
        Pipeline(),
        Pipeline().step,
        annotated,
    ],
)
def test_a_function_of_tensors_is_traced(function):
    model, shape = open_model(function, SHAPE, Usage())
    expected = function(torch.tensor(IMAGE))
    np.testing.assert_allclose(evaluate(model.graph(shape), IMAGE), expected, atol=1e-5)
    np.testing.assert_allclose(model.infer(IMAGE)[""], expected, atol=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: CONV(torch.from_numpy(x).float()).numpy(),
        lambda x: CONV(torch.from_numpy(x)).numpy(),  # it fails, on float64
        lambda x: CONV(torch.as_tensor(x).float()),
        lambda x: CONV(torch.as_tensor(x)).numpy(),  # so does this
        lambda x: x.transpose(),
        lambda x: 2 * x,
        np.fliplr,
    ],
)
def test_a_function_of_arrays_stays_one(function):
    assert not open_model(function, SHAPE, Usage())[0].is_transparent


def test_a_function_that_knows_nothing_of_pytorch_is_not_called():
    calls = []
    result = sc.prove(lambda x: calls.append(np.flip(x).size), sc.Equivariance(sc.Flip()), SHAPE)
    assert (result.verdict, calls) == ("unknown", [])


def test_the_trial_on_an_array_leaves_no_trace():
    norm = nn.BatchNorm2d(2).double()
    open_model(lambda x: norm(torch.from_numpy(x)).detach().numpy(), SHAPE, Usage())
    assert norm.num_batches_tracked == 0 and not norm.running_mean.any()


@pytest.mark.parametrize(("size", "verdict"), [(3, "proved"), (2, "refuted")])
def test_a_claim_about_a_function(size, verdict):
    result = sc.check(lambda x: F.avg_pool2d(x, size, 1, 1)[..., :6, :6], sc.Equivariance(sc.D4), SHAPE)
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("function_of", "culprit"),
    [
        (lambda codec: codec.decode, "decoder.0"),
        (lambda codec: lambda x: codec.decode(x), "codec.decoder.0"),
        (
            lambda codec: partial(lambda x, parts: parts.codec.decode(x), parts=SimpleNamespace(codec=codec)),
            "parts.codec.decoder.0",
        ),
    ],
)
def test_modules_within_reach_are_named_judged_in_eval_mode_and_restored(function_of, culprit):
    codec, shape = Codec(), (1, 2, 12, 12)
    assert sc.check(function_of(codec), sc.Equivariance(sc.Shift(0, 2)), shape).verdict == "proved"
    assert sc.check(function_of(codec), sc.Equivariance(sc.Shift(0, 1)), shape).culprit == culprit
    assert all(layer.training for layer in codec.modules()) and codec.decoder[1].num_batches_tracked == 0


def test_a_function_takes_the_dtype_of_its_tensors():
    kernel = KERNEL.double()
    assert open_model(lambda x: F.conv2d(x, kernel), SHAPE, Usage())[0].dtype == np.float64


@pytest.mark.parametrize(("shape", "words"), [(None, "give the shape"), ((1, 3, 6, 6), "rejects shape")])
def test_a_function_of_tensors_at_a_shape_that_will_not_do(shape, words):
    with pytest.raises(sc.SymconvError, match=words):
        sc.check(lambda x: CONV(x), sc.Equivariance(sc.Flip()), shape)


@pytest.mark.parametrize(
    ("function", "is_traced"),
    [
        (lambda x: CONV(x if x.is_contiguous() else x.contiguous()), True),
        (lambda x: CONV(x if x.is_contiguous() else -x), False),
        (lambda x: F.conv2d(x, KERNEL if x.is_contiguous() else -KERNEL), False),
        (lambda x: CONV(x if x.is_contiguous() == x.mT.is_contiguous() else -x), False),
    ],
)
def test_a_graph_holds_for_any_layout_in_memory(function, is_traced):
    model, shape = open_model(function, SHAPE, Usage())
    assert (model.graph(shape).opaque is None) == is_traced


def test_kornias_filters():
    filters = pytest.importorskip("kornia").filters
    blur = partial(filters.gaussian_blur2d, kernel_size=(3, 3), sigma=(1.0, 1.0))
    assert sc.check(blur, sc.Equivariance(sc.Flip()), SHAPE).verdict == "proved"
    assert sc.check(filters.sobel, sc.Equivariance(sc.Shift(0, 1), interior=True), SHAPE).verdict == "proved"
    assert sc.check(filters.spatial_gradient, sc.Equivariance(sc.Flip()), SHAPE).verdict == "refuted"


def test_a_function_of_tensors_may_take_a_number_from_numpy():
    assert sc.check(lambda x: x.relu() * np.sqrt(2), sc.Equivariance(sc.Flip()), (1, 1, 4, 4)).verdict == "proved"


def test_a_function_that_only_rejects_the_values_of_an_array_stays_one_of_arrays():
    def strict(x):
        if not isinstance(x, np.ndarray) or x.min() < 10:
            raise ValueError("give an ndarray of at least 10")
        return F.avg_pool1d(torch.from_numpy(x)[None], 3, 1)[0].numpy()

    assert sc.analyze(strict, (32,), bounds=(10, 20)).receptive_field == (3,)
