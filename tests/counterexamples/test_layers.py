import itertools

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.counterexamples.judge.matching import best_permutation
from tests.counterexamples.witnessing import D4, FLIP, holds, witness

SAME = sc.Conv((3, 3), padding="same")
ROUND = sc.Conv(weights=sc.symmetric_kernel((3, 3), sc.D4), padding="same", bias=True)


def shifted(*offsets, **options):
    return sc.Equivariance(sc.Shift(*offsets), **options)


def test_the_kernel_shrinks_with_the_image():
    found = witness(SAME, sc.Invariance(sc.Shift(0, 1)), (6, 6))
    assert np.count_nonzero(found.image) == np.count_nonzero(found.weights["weight"]) == 1
    assert found.weights["weight"].dtype.kind == "i" and isinstance(found.model, sc.Conv)


@pytest.mark.parametrize("shape", [None, (40, 40)])
def test_a_deep_stack_is_refuted(shape):
    block = sc.Parallel(sc.Identity(), sc.Sequential(sc.Conv((3, 3), padding="same", bias=True), sc.ReLU()))
    net = sc.Sequential(*[block, SAME, sc.ReLU(), sc.Sigmoid()] * 2, sc.MaxPool(2), block, SAME, sc.Tanh())
    assert np.count_nonzero(witness(net, shifted(0, 1, interior=True), shape).image) <= 2
    assert holds(net, shifted(0, 2, interior=True), shape, max_examples=32)


def test_the_interior_is_unspoiled_in_both_outputs():
    found = witness(sc.Sequential(SAME, sc.Formula(lambda X, i, j: j * X[i, j])), shifted(0, 1, interior=True), (5, 6))
    assert np.argwhere(found.compared).tolist() == [[i, j] for i in (1, 2, 3) for j in (2, 3, 4)]
    assert sc.search(sc.Conv((5, 5), padding="same"), shifted(0, 1, interior=True), (4, 4)).empty


@pytest.mark.parametrize(
    ("model", "claim"),
    [
        (sc.Conv((2, 3), padding="same", mode="reflect", bias=True), shifted()),
        (sc.Sequential(ROUND, sc.MaxPool(2), ROUND, sc.Upsample(2)), D4),
        (sc.Sequential(ROUND, sc.AvgPool(3, stride=2, padding="same"), sc.Upsample(2, mode="linear")), D4),
        (sc.Conv(weights=np.ones((2, 2)), stride=3, padding="same"), D4),
        (sc.Parallel(sc.Identity(), sc.Conv((3, 3))), shifted(3, -1)),
        (sc.Formula(lambda X, i, j: j**2 * X[i, j]), FLIP),
        (sc.Sequential(ROUND, sc.ReLU(), SAME, sc.GlobalPool("max")), sc.Invariance(sc.Shift())),
        (sc.Sequential(ROUND, sc.MaxPool(2), ROUND, sc.GlobalPool("max")), sc.Invariance(sc.D4)),
    ],
)
def test_no_boundary_plays_a_part_on_the_infinite_grid(model, claim):
    assert holds(model, claim, max_examples=64)


@pytest.mark.parametrize(
    "model", [SAME, sc.Conv((2, 2), padding="same"), sc.Conv((3, 3), stride=2, padding="same"), sc.Conv((3, 4))]
)
def test_a_witness_from_the_infinite_grid_runs_on_the_users_own_layer(model):
    found = witness(model, FLIP)
    assert np.array_equal(found.moved, np.fliplr(found.image))
    assert model.with_weights(found.weights)(found.moved)[found.position] == found.actual


@pytest.mark.parametrize(
    ("model", "claim"),
    [
        (sc.Parallel(sc.Identity(), sc.Conv((3, 3))), FLIP),
        (sc.Sequential(sc.Conv((4, 4)), sc.MaxPool(4), sc.Upsample(2), sc.AvgPool(2)), FLIP),
        (sc.Conv((3, 2)), sc.Equivariance(sc.Rot90())),
        (sc.Conv(weights=np.ones((3, 3)), stride=(1, 3)), sc.Equivariance(sc.Transpose())),
        (sc.Formula(lambda X, i, j: j * X[i, j]), FLIP),
        (sc.Sequential(sc.AddCoords(), sc.Conv((2, 2), in_channels=3)), shifted(1, 1)),
        (sc.LocallyConnected((2, 2), padding="same"), shifted(1, 1)),
        (sc.Sequential(sc.Conv((3, 3), stride=2), sc.GlobalPool("max")), sc.Invariance(sc.Shift())),
    ],
)
def test_faults_on_the_infinite_grid(model, claim):
    assert np.count_nonzero(witness(model, claim).image) <= 2


def test_symbols_get_values():
    size, stride = sp.symbols("size stride", integer=True, positive=True)
    offset = sp.Symbol("offset", integer=True)
    found = witness(sc.Conv((size,), stride=stride), shifted(offset))
    assert found.symmetry == sc.Shift(found.sizes["offset"]) and found.sizes["offset"] % found.sizes["stride"]
    assert holds(sc.Conv((size,), stride=stride), shifted(stride * offset))


def test_weights_respect_the_assumptions_on_their_symbols():
    a, b = sp.Symbol("a", negative=True, integer=False), sp.Symbol("b", positive=True)
    value = witness(sc.Conv(weights=[a, 1]), FLIP).weights["a"]
    assert value < 0 and value % 1
    assert holds(sc.Formula(lambda X, i: sp.Max(b, 0) * X[i - 1] + b * X[i + 1]), FLIP)
    unsigned = sp.Symbol("b", real=True)
    assert witness(sc.Formula(lambda X, i: sp.Max(unsigned, 0) * X[i - 1] + unsigned * X[i + 1]), FLIP).weights["b"] < 0


def test_channels_are_paired_whenever_they_can_be():
    random = np.random.default_rng(0)
    for fits in random.random((100, 5, 5)) < 0.4:
        found = best_permutation(5, lambda channel, fits=fits: np.flatnonzero(fits[channel]).tolist())
        most = max(fits[range(5), order].sum() for order in itertools.permutations(range(5)))
        assert sorted(found) == list(range(5)) and fits[range(5), found].sum() == most


def test_a_large_float32_network_gets_a_one_pixel_witness_in_float64():
    torch = pytest.importorskip("torch")
    nn = torch.nn
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv2d(3, 32, 7, 2, 3), nn.ReLU(), nn.MaxPool2d(2), nn.AdaptiveMaxPool2d(1), nn.Flatten())
    found = witness(net, sc.Invariance(sc.Flip()), (1, 3, 224, 224))
    assert np.count_nonzero(found.image) == 1
    assert (found.image.dtype, found.output.dtype) == (np.float32, np.float64)


def test_a_wide_network_gets_one_thread_of_weights():
    wide = {"padding": "same", "out_channels": 32, "bias": True}
    net = sc.Sequential(sc.Conv((3, 3), **wide), sc.ReLU(), sc.MaxPool(2), sc.Conv((3, 3), in_channels=32, **wide))
    found = witness(net, shifted(0, 1, interior=True), (16, 16))
    assert sum(map(np.count_nonzero, found.weights.values())) == 2


def test_a_large_image_is_never_left_dense():
    found = witness(SAME, shifted(1, 1), (500, 500), max_examples=2)
    assert np.count_nonzero(found.image) + np.count_nonzero(found.moved) == 1


def test_weights_that_are_symmetric_up_to_their_own_rounding_do_not_refute():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    conv, claim = torch.nn.Conv2d(1, 4, 5, padding=2), sc.Equivariance(sc.C4)
    conv.weight.data = sum(conv.weight.data.rot90(k, (2, 3)) for k in range(4)) / 4
    assert not torch.equal(conv.weight, conv.weight.rot90(1, (2, 3)))
    assert holds(conv, claim, (1, 1, 9, 9))
    conv.weight.data[0, 0, 0, 1] += 1e-4
    witness(conv, claim, (1, 1, 9, 9))
