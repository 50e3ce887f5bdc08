"""The bound, the loss and the conflicts, against brute force."""

from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from numpy.lib.stride_tricks import sliding_window_view

import symconv as sc
from symconv.theory import rows

NAN = np.nan
PIXEL = sc.Conv((1,))
A, B = sp.symbols("a b")


def spread(keys, targets):
    """The least loss with one score for each key."""
    groups = defaultdict(list)
    for key, target in zip(keys, targets, strict=True):
        if target == target:
            groups[key].append(Fraction(target))
    return sum(sum((t - sum(group) / len(group)) ** 2 for t in group) for group in groups.values())


def with_random_weights(model, shape, rng):
    unknowns = model.graph(shape).unknowns
    return model.with_weights({unknown.name: rng.integers(-(10**6), 10**6, unknown.shape) for unknown in unknowns})


def behaviour(model, images, rng, draws=4):
    """For each output, its channel and its values under some random weights."""
    models = [with_random_weights(model, images[0].shape, rng) for _ in range(draws)]
    keys = []
    for image in images:
        outputs = np.stack([m(image.astype(object)).ravel() for m in models], 1)
        channels = model.graph(image.shape).output.channels
        keys += [(place * channels // len(outputs), *row) for place, row in enumerate(outputs.tolist())]
    return keys


def random_targets(model, images, rng):
    shapes = [model.graph(image.shape).output_layout.shape for image in images]
    return [rng.choice([-1, 0, 2, NAN], shape) for shape in shapes]


CUBE = sc.Pointwise(lambda x: x**3 + x)
#: Models whose generic weights tell all distinct receptive fields apart.
SHARP = [
    sc.Conv((2, 2)),
    sc.Conv((2, 3), flip=True, padding="full"),
    sc.Conv((2, 2), dilation=3, padding="same"),
    sc.Conv((3, 3), stride=2, padding="same", bias=True),
    *(sc.Conv((2, 2), padding=2, mode=mode) for mode in ("reflect", "replicate", "circular")),
    sc.Sequential(sc.Conv((2, 2), padding="same"), CUBE, sc.Conv((2, 1), padding="full")),
    sc.Sequential(sc.Conv((1, 2), bias=True), CUBE, sc.Conv((2, 2), padding=1)),
    sc.Sequential(sc.Conv((1, 2)), sc.Pointwise(lambda x: x**2 + 1), sc.Conv((2, 2), padding=1)),
    sc.Sequential(sc.Conv((2, 2), stride=2, bias=True), sc.ConvTranspose((2, 2), stride=3)),
    sc.Sequential(sc.Conv((2, 2), bias=True), sc.Upsample(2)),
    sc.Sequential(sc.AddCoords(), sc.Conv((2, 2), in_channels=3)),
    sc.Sequential(sc.Conv((2, 2)), CUBE, sc.GlobalPool("sum")),
    sc.Parallel(sc.Conv((1, 1)), sc.Conv((3, 1), padding="same"), merge="concat"),
    sc.Parallel(sc.Conv((1, 1)), sc.Conv((3, 1), padding="same")),
    sc.Formula(lambda X, i, j: A * X[i - 1, j] + B * X[i + 1, j + 1] + A * B * sp.Mod(j, 2)),
    sc.Formula(lambda X, i, j: A * X[i, j] + B * i),
]
BLUNT = [
    sc.Sequential(sc.Conv((2, 2)), sc.ReLU(), sc.MaxPool((2, 2), padding=1), sc.Conv((2, 2), padding="same")),
    sc.Sequential(sc.Conv((2, 2), bias=True), sc.AvgPool(2), sc.Upsample(2, mode="linear")),
    sc.Sequential(sc.LiftConv((2, 2), sc.C4), sc.ReLU(), sc.GroupPool(sc.C4)),
    sc.Parallel(sc.Conv((1, 2)), sc.Sequential(sc.Conv((1, 1)), sc.GlobalPool("mean")), merge="multiply"),
    sc.Sequential(sc.Conv((2, 2)), sc.GlobalPool("max")),
    sc.Sequential(),
]


@pytest.mark.parametrize("model", SHARP + BLUNT, ids=repr)
@pytest.mark.parametrize("density", [0.05, 0.5])
def test_the_bound_against_what_random_weights_tell_apart(model, density):
    rng = np.random.default_rng(0)
    images = [(rng.random(shape) < density).astype(int) for shape in [(5, 5), (6, 4), (5, 5), (4, 7)] * 2]
    images += [images[0], np.pad(images[0], 1), np.pad(images[0], (2, 0))]
    targets = random_targets(model, images, rng)
    reachable = spread(behaviour(model, images, rng), np.concatenate([t.ravel() for t in targets]))
    bound = sc.loss_floor(model, images, targets).bound
    assert bound == reachable if model in SHARP else bound <= reachable


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_each_channel_has_the_receptive_field_of_its_group(groups):
    rng = np.random.default_rng(groups)
    model, images = sc.Conv((2,), in_channels=4, out_channels=4, groups=groups), rng.integers(0, 2, (6, 4, 9))
    targets = random_targets(model, images, rng)
    assert sc.loss_floor(model, images, targets).bound == spread(behaviour(model, images, rng), np.ravel(targets))


@pytest.mark.parametrize("values", [[0, 1], [-3, 250], [0.1, -0.7], [2**62, 2**62 + 1], [1j, 1], [Fraction(1, 3), 0]])
@pytest.mark.parametrize("size", [(2, 2), (1, 20)])
def test_equal_patches_in_any_kind_of_number(values, size):
    rng = np.random.default_rng(0)
    images = np.array(values)[(rng.random((20, 3, 24)) < 0.1).astype(int)]
    patches = sliding_window_view(images, size, axis=(1, 2))
    targets = rng.normal(size=patches.shape[:3]) * 10.0 ** rng.integers(-30, 30, patches.shape[:3])
    keys = map(tuple, patches.reshape(targets.size, -1).tolist())
    assert sc.loss_floor(sc.Conv(size), images, targets).bound == spread(keys, targets.ravel())


@pytest.mark.parametrize(("images", "bound"), [
    ([[1.0], [np.nextafter(1, 2)]], 0),
    ([[0.0, 0.5], [-0.0, 0.25]], 2),
    ([np.array([2**53 + 1]), np.array([2.0**53])], 0),
    ([[2**53 + 1, 0.5], [2**53, 0.5]], 0),
    ([np.array([2**64 - 1], np.uint64), np.array([-1])], 0),
    ([[Fraction(1, 3)], [1 / 3]], 0),
    ([[Fraction(1, 2)], [0.5]], 2),
    ([[sp.Rational(1, 3)], [Fraction(1, 3), 7]], 2),
    ([np.array([True]), np.array([1.0], np.float16)], 2),
    ([np.array([0.1], np.float32), np.array([0.1])], 0),
])  # fmt: skip
def test_pixels_are_equal_only_when_they_are(images, bound):
    targets = [[sign, *[NAN] * (len(image) - 1)] for sign, image in zip((1, -1), images, strict=True)]
    assert sc.loss_floor(PIXEL, images, targets).bound == bound


@pytest.mark.parametrize(("targets", "bound"), [
    ([Fraction(1, 3), NAN, 0], sp.Rational(1, 18)),
    ([sp.Rational(1, 3), None, 0], sp.Rational(1, 18)),
    ([2**60 + 1, NAN, 2**60], sp.Rational(1, 2)),
    (np.ma.array([1, 5, -1], mask=[0, 1, 0]), 2),
    ([1j, NAN, -1j], 2),
    ([1e308, 5e-324, NAN], (Fraction(1e308) - Fraction(5e-324)) ** 2 / 2),
])  # fmt: skip
def test_targets_are_kept_exactly(targets, bound):
    floor = sc.loss_floor(PIXEL, [[1, 1, 1]], [targets])
    assert floor.bound == bound
    assert f"{len(floor.conflicts)}." in str(floor)


def test_rows_are_told_apart_when_their_hashes_collide(monkeypatch):
    monkeypatch.setattr(rows, "_hashed", lambda words, seed: np.zeros(len(words[0]), np.uint64))
    table = np.random.default_rng(0).integers(0, 2, (4, 200)) * 2**62
    (numbers,) = rows.number_rows([[column] for column in table], [(200,)])
    assert ((numbers[:, None] == numbers) == (table[:, :, None] == table[:, None]).all(0)).all()


def test_the_bound_is_the_minimum_of_the_loss():
    rng = np.random.default_rng(0)
    floor = sc.loss_floor(sc.Conv((2,)), rng.integers(0, 2, (3, 9)), rng.normal(size=(3, 8)))
    scores = floor.loss.free_symbols
    assert len(scores) == 4
    assert floor.loss.subs(sp.solve([floor.loss.diff(score) for score in scores])) == floor.bound


def test_conflicts_name_the_places_that_share_a_patch_and_disagree():
    floor = sc.loss_floor(sc.Conv((2,)), [[1, 2, 1, 2], [2, 1], [5, 1, 2, 1]], [[1, 7, NAN], [7], [0, -1, 7]])
    assert floor.conflicts == [((0, (0,), 1), (2, (1,), -1))]
    assert "1 at (0,) of image 0, but -1 at (1,) of image 2" in str(floor)


def test_a_global_pool_cannot_tell_left_from_right():
    model = sc.Sequential(sc.Conv((2,), padding="full"), sc.ReLU(), sc.GlobalPool("max"))
    floor = sc.loss_floor(model, [[3, 0, 0], [0, 0, 0, 3]], [1, -1])
    assert (floor.bound, floor.conflicts) == (2, [((0, (), 1), (1, (), -1))])


@pytest.mark.parametrize(("model", "images", "targets", "words"), [
    (PIXEL, [[1, 2]], [[1]], r"targets\[0\] has the shape \(1,\)"),
    (sc.Conv((1, 1)), [np.ones((1, 4))], [np.ones((4, 1))], "has the shape"),
    (sc.Conv((2, 2)), np.eye(5), np.eye(4), "goes in a list"),
    (sc.Conv((1, 1)), np.eye(5), np.eye(5), "not one input"),
    (PIXEL, [], [], "empty"),
    (PIXEL, [[]], [[]], "no pixels"),
    (PIXEL, None, [[1]], "give a list"),
    (PIXEL, [[NAN]], [[1]], "images holds NaN"),
    (PIXEL, [[1]], [[np.inf]], "finite"),
    (PIXEL, [[1]], [[NAN]], "only NaN"),
    (PIXEL, [["a"]], [[1]], "rectangular"),
    (sc.Conv((3,)), [[1, 2]], [[1]], "too small"),
    (sc.Conv((sp.Symbol("k", integer=True),)), [[1]], [[1]], "with_sizes"),
    (sc.LocallyConnected((1,)), [[1], [1, 2]], [[1], [1, 2]], "one size"),
    (np.sin, [[1]], [[1]], "function"),
])  # fmt: skip
def test_bad_input(model, images, targets, words):
    with pytest.raises(sc.SymconvError, match=words):
        sc.loss_floor(model, images, targets)
