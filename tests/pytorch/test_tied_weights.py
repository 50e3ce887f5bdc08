"""Weights that are tied by construction are proved for all their parameters, and no others are."""

import io
import warnings

import numpy as np
import pytest

import symconv as sc
from tests.pytorch.lowering import torch

nn, F = torch.nn, torch.nn.functional
FLIP, C4, D4 = (sc.Equivariance(symmetry) for symmetry in (sc.Flip(), sc.C4, sc.D4))
LIFTS = sc.Equivariance(sc.C4, channels="any")
RINGS = torch.tensor([[2, 1, 2], [1, 0, 1], [2, 1, 2]])
BELL = torch.tensor([[0.1, 0.3, 0.1], [0.3, 0.7, 0.3], [0.1, 0.3, 0.1]])


class Tied(nn.Module):
    """Convolves with ``tie(w, self)``. With ``symmetric``, the parameter starts as a kernel that every turn keeps."""

    def __init__(self, tie, *, symmetric=False):
        super().__init__()
        w = torch.randn(2, 1, 3, 3, generator=torch.Generator().manual_seed(0))
        self.w, self.tie = nn.Parameter(w.flatten(2)[..., RINGS] if symmetric else w), tie
        self.other = nn.Parameter(self.w.detach().clone())
        self.register_buffer("rings", RINGS.clone())
        self.register_buffer("column", torch.tensor([0.0, 1, 0]))
        self.register_buffer("bell", BELL.clone())

    def forward(self, x):
        return F.conv2d(x, self.tie(self.w, self), padding=1).relu()


def turns(w):
    return [w.rot90(k, (2, 3)) for k in range(4)]


def mean_over_d4(w):
    for change in (lambda w: w.transpose(2, 3), lambda w: w.flip(-1), lambda w: w.flip(-2)):
        w = (w + change(w)) / 2
    return w


def filled(w, *, rings=RINGS):
    kernel = w.new_zeros(w.shape)
    for i, j in np.ndindex(3, 3):
        kernel[:, :, i, j] += w[:, :, 0, int(rings[i, j])]
    kernel[:, :, 1, 1] = 0
    return kernel


def overwritten(w):
    kernel = w + w.flip(-1)
    kernel[..., 0].copy_(w[..., 0] * 2)
    return kernel


def standardised(w):
    return (w - w.mean((1, 2, 3), keepdim=True)) / w.std((1, 2, 3), keepdim=True)


def from_a_basis(w):
    basis = torch.stack([(ring == RINGS).to(w) * 0.3 for ring in range(3)])
    return torch.einsum("oib,bhw->oihw", w[:, :, 0], basis)


TIED = {
    "a sum with the mirror image": (lambda w, _: w + w.flip(-1), FLIP),
    "a difference": (
        lambda w, _: torch.cat([w - w.flip(-1), w.flip(-1) - w]),
        sc.Equivariance(sc.Flip(), channels="any"),
    ),
    "a sum of turns": (lambda w, _: sum(turns(w)) / 4, C4),
    "a mean of turns": (lambda w, _: torch.stack(turns(w)).mean(0) * 0.3, C4),
    "nested means": (lambda w, _: mean_over_d4(w), D4),
    "a stack of turns": (lambda w, _: torch.stack(turns(w), 1).flatten(0, 1), LIFTS),
    "indexed": (lambda w, own: w.flatten(2)[..., own.rings], D4),
    "selected": (lambda w, own: w.flatten(2).index_select(2, own.rings.flatten()).view_as(w), D4),
    "gathered": (lambda w, own: w.gather(3, own.rings.expand(2, 1, 3, 3)), FLIP),
    "masked by a buffer": (lambda w, own: w * own.column, FLIP),
    "masked by a constant": (lambda w, _: w * torch.tensor([0, 0.3, 0]), FLIP),
    "mirrored halves": (lambda w, _: torch.cat([w[..., :2], w[..., :1]], -1), FLIP),
    "padded": (lambda w, _: F.pad(w[..., :1], (1, 1)), FLIP),
    "filled in place": (lambda w, _: filled(w), D4),
    "a product": (lambda w, _: (w * w.flip(-1)).tanh(), FLIP),
    "a maximum": (lambda w, _: torch.maximum(w, w.flip(-1)), FLIP),
    "standardised": (lambda w, _: standardised(torch.cat(turns(w))), LIFTS),
    "a softmax": (lambda w, _: torch.cat(turns(w)).flatten(1).softmax(1).view(8, 1, 3, 3), LIFTS),
    "from a basis": (lambda w, _: from_a_basis(w), D4),
}
# Each of these is symmetric while the parameter is.
LOOSE = {
    "as it is": lambda w, _: w,
    "scaled": lambda w, _: 2 * w,
    "two parameters": lambda w, own: w + own.other.flip(-1),
    "unequal shares": lambda w, _: w + 0.5 * w.flip(-1),
    "unequal by alpha": lambda w, _: torch.add(w, w.flip(-1), alpha=3),
    "the wrong mirror": lambda w, _: w + w.flip(-2),
    "a quotient": lambda w, _: w / w.flip(-1),
    "two functions": lambda w, _: w.clamp(max=50) + w.flip(-1).clamp(max=60),
    "a buffer that is no mask": lambda w, own: (w + w.flip(-1)) * own.bell,
    "overwritten": lambda w, _: overwritten(w),
    "an unknown operator": lambda w, _: (w + w.flip(-1)).mul(0).cumsum(-1) + w.cummax(-2).values,
    "sorted by weight": lambda w, _: w.gather(3, w.argsort(-1)[..., :1].expand_as(w)) + w,
    "through NumPy": lambda w, _: torch.from_numpy(w.detach().numpy().copy()),
}


@pytest.mark.parametrize("shape", [(1, 1, 400, 400), (2, 1, 5, 8)])
@pytest.mark.parametrize("name", TIED)
def test_a_tie_is_proved_for_all_values(name, shape):
    tie, claim = TIED[name]
    proof = sc.prove(Tied(tie), claim, shape).proof
    assert proof.all_weights and proof.verify() and "by construction" in " ".join(str(proof).split())


@pytest.mark.parametrize("name", TIED)
def test_the_ties_are_right_by_search(name):
    tie, claim = TIED[name]
    assert sc.search(Tied(tie), claim, (1, 1, 4, 4), max_examples=2).verdict == "unknown"


@pytest.mark.parametrize("name", LOOSE)
def test_a_symmetry_of_the_numbers_alone_is_not_taken_for_a_tie(name):
    result = sc.prove(Tied(LOOSE[name], symmetric=True), FLIP, (1, 1, 400, 400))
    assert not result.proof.all_weights
    is_true_of_these = name in ("a buffer that is no mask", "two parameters", "two functions")
    assert sc.check(Tied(LOOSE[name]), FLIP, (1, 1, 4, 4)).verdict == ("proved" if is_true_of_these else "refuted")


class P4(nn.Module):
    """A hand-written group convolution, with a bias and a norm that the orientations share."""

    def __init__(self, width, *, roll=1):
        super().__init__()
        self.lift, self.group = (
            nn.Parameter(torch.randn(width, 1, 3, 3)),
            nn.Parameter(torch.randn(width, width, 4, 3, 3)),
        )
        self.bias, self.slope, self.roll = nn.Parameter(torch.randn(width)), nn.PReLU(), roll

    def forward(self, x):
        x = F.conv2d(x, torch.stack(turns(self.lift), 1).flatten(0, 1), self.bias.repeat_interleave(4))
        x = self.slope(x * self.bias.repeat_interleave(4)[:, None, None])
        kernel = torch.stack([self.group.rot90(k, (3, 4)).roll(k * self.roll, 2) for k in range(4)], 1)
        return F.conv2d(x, kernel.flatten(2, 3).flatten(0, 1)).unflatten(1, (-1, 4)).amax(2)


def test_a_hand_written_group_convolution_survives_training():
    assert sc.prove(P4(32), C4, (2, 1, 64, 64)).proof.all_weights
    assert sc.prove(P4(2), C4, (1, 1, None, None)).proof.all_weights
    assert sc.check(P4(2, roll=-1), C4, (1, 1, 6, 6)).verdict == "refuted"


def test_a_parametrization():
    class Mirrored(nn.Module):
        def forward(self, w):
            return w + w.flip(-1)

    layer = nn.utils.parametrize.register_parametrization(nn.ConvTranspose2d(2, 3, 3), "weight", Mirrored())
    assert sc.prove(layer, FLIP, (1, 2, 400, 400)).proof.all_weights


def test_branches_that_share_a_kernel():
    class Gradients(Tied):
        def forward(self, x):
            return F.conv2d(x, self.w).abs() + F.conv2d(x, self.tie(self.w, self)).abs()

    claim, shape = sc.Equivariance(sc.Transpose()), (1, 1, 400, 400)
    assert sc.prove(Gradients(lambda w, _: w.mT), claim, shape).proof.all_weights
    assert not sc.prove(Gradients(lambda _, own: own.other.mT), claim, shape).proof.all_weights


def test_a_tie_that_the_arithmetic_loses_is_not_proved():
    lossy = Tied(lambda w, _: (w + 1e6) - 1e6 + w.flip(-1))
    assert sc.prove(lossy, FLIP, (1, 1, 400, 400)).verdict == "unknown"


@pytest.mark.parametrize(
    "name", ["a sum with the mirror image", "nested means", "mirrored halves", "indexed", "a product"]
)
def test_a_file_keeps_the_ties(name):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")

    def exported(module):
        file = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(module, torch.zeros(1, 1, 400, 400), file, dynamo=False, do_constant_folding=False)
        return onnx.load_from_string(file.getvalue())

    assert sc.prove(exported(Tied(TIED[name][0])), TIED[name][1]).proof.all_weights
    assert not sc.prove(exported(Tied(LOOSE["unequal shares"], symmetric=True)), FLIP).proof.all_weights
