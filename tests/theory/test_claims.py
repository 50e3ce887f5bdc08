"""The half-truths about convolution, each settled through the public API."""

import numpy as np
import pytest
import sympy as sp
from scipy import signal

import symconv as sc

DIAGONALS = np.diag([1, 1, 0, 1, 1])
TARGETS = np.full((4, 4), np.nan)
TARGETS[0, 0], TARGETS[3, 3] = 1, -1
SOBEL = np.array([[-1, -2, -1], [0, 0, 0], [1, 2, 1]])
GRADIENT = sc.Conv(weights=np.array([[SOBEL], [SOBEL.T]]), out_channels=2)
CUBE = (3, 3, 3)


def verdict(model, claim, shape=None):
    return sc.check(model, claim, shape=shape).verdict


def symmetric(size, group, **options):
    return sc.Conv(weights=sc.symmetric_kernel(size, group), **options)


@pytest.mark.parametrize("flip", [False, True])
def test_equal_patches_get_equal_scores_however_much_data_there_is(flip):
    response = sc.Conv(weights=np.eye(2, dtype=int), flip=flip)(DIAGONALS)
    assert response[0, 0] == response[3, 3] == 2
    floor = sc.loss_floor(sc.Conv((2, 2), flip=flip), [DIAGONALS] * 7, [TARGETS] * 7)
    (score,) = floor.loss.free_symbols
    assert (floor.loss, floor.bound, floor.best_loss) == (7 * (2 * score**2 + 2), 14, 14)
    assert verdict(sc.Conv((2, 2), flip=flip), sc.Equivariance(sc.Shift())) == "proved"


@pytest.mark.parametrize("model", [
    sc.LocallyConnected((2, 2)),
    sc.Sequential(sc.AddCoords(), sc.Conv((2, 2), in_channels=3)),
    sc.Sequential(sc.AddCoords(), sc.Conv((2, 2), in_channels=3, flip=True)),
], ids=repr)  # fmt: skip
def test_position_removes_the_floor_and_the_equivariance(model):
    floor = sc.loss_floor(model, [DIAGONALS], [TARGETS])
    assert (floor.bound, *floor.best(DIAGONALS).diagonal()[[0, 3]]) == (0, 1, -1)
    for fitted_or_not in (model, floor.best):
        assert verdict(fitted_or_not, sc.Equivariance(sc.Shift(1, 1), interior=True), (5, 5)) == "refuted"


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_zero_padding_reveals_position_one_pixel_further_with_each_layer(depth):
    network = sc.Sequential(*[sc.Conv((3,), padding="same"), sc.ReLU()] * depth)
    (middle,) = sc.loss_floor(network, [np.ones(12)], [np.arange(12)]).conflicts
    assert [place.position[0] for place in middle] == list(range(depth, 12 - depth))
    assert np.flatnonzero(~sc.analyze(network, shape=(12,)).spoiled).tolist() == list(range(depth, 12 - depth))


def test_complex_layers_convolve_and_commute_with_shifts():
    rng = np.random.default_rng(0)
    image, kernel = (rng.integers(-5, 5, (*shape, 2)) @ [1, 1j] for shape in [(5, 6), (2, 3)])
    layer = sc.Conv(weights=kernel, flip=True, padding="full")
    assert np.array_equal(layer(image), signal.convolve2d(image, kernel))
    assert np.array_equal(layer(image), sc.Conv(weights=image, flip=True, padding="full")(kernel))
    assert verdict(layer, sc.Equivariance(sc.Shift())) == "proved"
    assert verdict(layer, sc.Equivariance(sc.Flip())) == "refuted"


@pytest.mark.parametrize(("weights", "expected"), [
    ([1j, 2, 1j], "proved"), ([1j, 2, -1j], "refuted"), ([1 + 1j, 0, 1], "refuted"), ([sp.I, 2, sp.I], "proved"),
])  # fmt: skip
def test_a_complex_kernel_must_be_symmetric_not_hermitian(weights, expected):
    assert verdict(sc.Conv(weights=weights), sc.Equivariance(sc.Flip())) == expected


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_channels_and_groups_commute_with_shifts(groups):
    layer = sc.Conv((3, 3), in_channels=4, out_channels=8, groups=groups, flip=True)
    assert verdict(layer, sc.Equivariance(sc.Shift())) == "proved"
    assert verdict(layer, sc.Equivariance(sc.Rot90())) == "refuted"


def test_convolution_is_not_invariant_though_a_constant_image_hides_it():
    options = {"weights": np.diag([0, 1, 1]), "flip": True, "padding": "full"}
    assert sc.Conv(**options)(np.ones((3, 3), int))[:2, 1].tolist() == [0, 1]
    assert (sc.Conv(**options, mode="circular")(np.ones((3, 3), int)) == 2).all()
    assert verdict(sc.Conv(**options), sc.Invariance(sc.Shift())) == "refuted"


@pytest.mark.parametrize("element", sc.D4.elements(), ids=repr)
def test_turning_the_image_equals_turning_the_kernel_back_and_then_the_response(element):
    rng = np.random.default_rng(0)
    image, kernel = rng.integers(-9, 9, (6, 7)), rng.integers(-9, 9, (2, 3))
    turned_back = sc.Turn(element.matrix.T, axes=element.axes)(kernel)
    assert np.array_equal(sc.Conv(weights=kernel)(element(image)), element(sc.Conv(weights=turned_back)(image)))


@pytest.mark.parametrize(("size", "group", "free"), [
    ((4,), sc.Flip(), 2), ((2, 3), sc.Flip(), 4), ((3, 3), sc.Transpose(), 6), ((2, 3), sc.Rot90(2), 3),
    ((4, 4), sc.D4, 3), (CUBE, sc.O, 4), (CUBE, sc.Oh, 4), (CUBE, sc.C4, 9),
])  # fmt: skip
def test_exactly_the_symmetric_kernels_commute_and_none_is_invariant(size, group, free):
    layer = symmetric(size, group)
    assert sc.parameter_count(layer) == free
    assert verdict(layer, sc.Equivariance(group)) == "proved"
    assert verdict(layer, sc.Invariance(group)) == "refuted"
    assert verdict(sc.Conv(size), sc.Equivariance(group)) == "refuted"


@pytest.mark.parametrize(("size", "turns", "all_of_them"), [((4, 4), sc.C4, sc.D4), ((6, 6, 6), sc.O, sc.Oh)])
def test_a_kernel_can_turn_without_flipping(size, turns, all_of_them):
    assert verdict(symmetric(size, turns), sc.Equivariance(all_of_them)) == "refuted"


@pytest.mark.parametrize(("model", "expected"), [
    (sc.Identity(), "unknown"),
    (sc.ReLU(), "unknown"),
    (sc.Conv(weights=np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256, padding="same"), "unknown"),
    (sc.Conv(weights=SOBEL, padding="same"), "refuted"),
], ids=repr)  # fmt: skip
def test_interpolation_is_not_blamed_on_the_model(model, expected):
    claim = sc.Equivariance(sc.Rotate(30))
    assert sc.check(model, claim, shape=(32, 32), max_examples=30).verdict == expected


@pytest.mark.parametrize("pool", ["sum", "mean", "max"])
def test_interpolation_is_not_blamed_on_a_global_pool(pool):
    assert verdict(sc.GlobalPool(pool), sc.Invariance(sc.Rotate(45)), (32, 32)) == "unknown"


@pytest.mark.parametrize("side", range(7, 11))
@pytest.mark.parametrize(
    ("dilation", "stride", "before", "after"), [(2, 2, 1, 1), (1, 3, 2, 2), (1, 2, 0, 1), (2, 3, 1, 2)]
)
def test_a_stride_keeps_flips_when_the_outer_windows_overhang_equally(side, dilation, stride, before, after):
    layer = symmetric((3,), sc.Flip(), dilation=dilation, stride=stride, padding=(before, after))
    overhang = after - (side + before + after - (2 * dilation + 1)) % stride
    geometry = sc.analyze(layer, shape=(side,))
    assert abs(geometry.mirror_offset[0]) * stride == abs(before - overhang)
    assert (side in geometry.mirror_sizes[0]) == (before == overhang)
    assert verdict(layer, sc.Equivariance(sc.Flip()), (side,)) == ("proved" if before == overhang else "refuted")


@pytest.mark.parametrize(("size", "group", "depth"), [
    ((3,), sc.Flip(), 2), ((2, 2), sc.C4, 3), ((3, 3), sc.D4, 10), (CUBE, sc.O, 2), ((2, 2, 2), sc.Oh, 2),
])  # fmt: skip
def test_group_convolutions_are_equivariant_up_to_their_channel_map(size, group, depth):
    lift = sc.LiftConv(size, group, out_channels=2, bias=True)
    body = [sc.ReLU(), sc.GroupConv(size, group, in_channels=2, out_channels=2, bias=True)] * (depth - 1)
    result = sc.prove(sc.Sequential(lift, *body), sc.Equivariance(group, channels="any"))
    assert result.verdict == "proved"
    assert verdict(sc.Sequential(lift, *body, sc.GroupPool(group)), sc.Equivariance(group)) == "proved"
    assert verdict(lift, sc.Equivariance(group)) == "refuted"

    rng = np.random.default_rng(0)
    runnable = lift.with_weights({"weight": rng.integers(-9, 9, (2, 1, *size)), "bias": [1, 2]})
    image = rng.integers(-9, 9, (4,) * len(size))
    for element, sources in result.channel_map.items():
        assert np.array_equal(runnable(element(image)), element(runnable(image))[list(sources)])


@pytest.mark.parametrize(("symmetry", "channels", "expected"), [
    (sc.Rot90(), [[0, -1], [1, 0]], "proved"),
    (sc.C4, [[0, -1], [1, 0]], "proved"),
    (sc.D4, {sc.Rot90(): [[0, -1], [1, 0]], sc.Flip(): [[1, 0], [0, -1]]}, "proved"),
    (sc.D4, "vector", "proved"),
    (sc.Rot90(), [[0, 1], [-1, 0]], "refuted"),
    (sc.Rot90(), "any", "refuted"),
    (sc.Rot90(), None, "refuted"),
])  # fmt: skip
def test_a_gradient_turns_as_a_vector(symmetry, channels, expected):
    assert verdict(GRADIENT, sc.Equivariance(symmetry, channels=channels)) == expected


def test_a_divergence_takes_a_vector():
    divergence = sc.Conv(weights=np.array([[SOBEL, SOBEL.T]]), in_channels=2)
    assert verdict(divergence, sc.Equivariance(sc.D4, input_channels="vector")) == "proved"
    assert verdict(sc.Sequential(GRADIENT, divergence), sc.Equivariance(sc.D4)) == "proved"


def conv(padding="valid", **options):
    return sc.Conv((3, 3), padding=padding, **options)


@pytest.mark.parametrize("pool", ["max", "mean", "sum"])
@pytest.mark.parametrize(("layers", "symmetry", "expected"), [
    ([conv("same", mode="circular", bias=True), sc.Sigmoid(), conv("same", mode="circular")], sc.Roll(), "proved"),
    ([conv("full"), sc.Tanh(), conv("full")], sc.Shift(), "proved"),
    ([conv("full"), sc.ReLU(), conv("full", bias=True), sc.Sigmoid()], sc.Shift(), "proved"),
    ([conv("full", bias=True), sc.ReLU(), conv("full"), sc.ReLU()], sc.Shift(), "refuted"),
    ([conv("full"), sc.Sigmoid(), conv("full"), sc.ReLU()], sc.Shift(), "refuted"),
    ([conv("same"), sc.ReLU()], sc.Shift(), "refuted"),
    ([conv(), sc.ReLU()], sc.Shift(), "refuted"),
    ([conv("full", stride=2), sc.ReLU()], sc.Shift(0, 1), "refuted"),
    ([conv("full", stride=2), sc.ReLU()], sc.Shift(0, 2), "proved"),
    ([conv("same", mode="circular", stride=2), sc.ReLU()], sc.Roll(), "refuted"),
    ([conv(), sc.ReLU()], sc.C4, "refuted"),
    ([symmetric((3, 3), sc.C4), sc.ReLU()], sc.C4, "proved"),
    ([sc.LiftConv((3, 3), sc.D4), sc.ReLU()], sc.D4, "refuted"),
    ([sc.LiftConv((3, 3), sc.D4), sc.ReLU(), sc.GroupPool(sc.D4, "mean")], sc.D4, "proved"),
], ids=repr)  # fmt: skip
def test_when_a_global_pool_gives_invariance_in_a_frame(layers, symmetry, expected, pool):
    assert verdict(sc.Sequential(*layers, sc.GlobalPool(pool)), sc.Invariance(symmetry), (6, 6)) == expected


@pytest.mark.parametrize(("layers", "expected"), [
    ([conv(), sc.ReLU(), conv(), sc.GlobalPool("sum")], "proved"),
    ([conv(bias=True), sc.Sigmoid(), conv(), sc.GlobalPool("max")], "proved"),
    ([conv(), sc.ReLU(), sc.MaxPool(2), sc.GlobalPool("sum")], "refuted"),
    ([conv(), sc.ReLU(), conv()], "refuted"),
    ([conv(), sc.ReLU(), sc.MaxPool(3, stride=1)], "refuted"),
    ([conv(), sc.AvgPool(2)], "refuted"),
], ids=repr)  # fmt: skip
def test_when_pooling_gives_invariance_on_the_infinite_grid(layers, expected):
    assert verdict(sc.Sequential(*layers), sc.Invariance(sc.Shift())) == expected


@pytest.mark.parametrize("verb", ["prove", "search", "check"])
@pytest.mark.parametrize("layers", [[conv(bias=True)], [conv(bias=1)], [conv(), sc.Sigmoid()]], ids=repr)
def test_a_sum_that_diverges_is_an_error(verb, layers):
    with pytest.raises(sc.SymconvError, match="diverge"):
        getattr(sc, verb)(sc.Sequential(*layers, sc.GlobalPool("sum")), sc.Invariance(sc.Shift()))


@pytest.mark.parametrize("build", [sc.symmetric_kernel, sc.LiftConv, sc.GroupConv])
@pytest.mark.parametrize(("size", "group"), [((2, 3), sc.C4), ((3, 3), sc.O), ((3,), sc.D4), ((3, 3), sc.Shift())])
def test_a_group_that_does_not_fit_the_kernel_is_an_error(build, size, group):
    with pytest.raises(sc.SymconvError, match=r"group=|symmetry="):
        build(size, group)
