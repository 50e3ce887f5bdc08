import numpy as np
import pytest
import sympy as sp

import symconv as sc

X, K = sp.IndexedBase("X"), sp.IndexedBase("K")
h, w, s = sp.symbols("h w s", integer=True, positive=True)
i, j, d = sp.symbols("i j d", integer=True)
KERNEL = np.array([[1, -2, 3], [0, 5, -1]])
BANK = np.arange(16).reshape(4, 1, 2, 2) - 7

MODELS = [
    *(
        sc.Conv(weights=KERNEL, padding=2, mode=mode, stride=2)
        for mode in ("zeros", "reflect", "replicate", "circular")
    ),
    sc.Sequential(sc.Conv(weights=KERNEL, bias=2, flip=True), sc.ReLU(), sc.MaxPool(2, padding=1)),
    sc.Sequential(sc.AddCoords(), sc.GroupPool(sc.Group(sc.Rot90(0))), sc.AvgPool(2), sc.GlobalPool("mean")),
    sc.Sequential(sc.Conv(weights=BANK, out_channels=4), sc.Conv(weights=BANK.reshape(2, 2, 2, 2), groups=2)),
    sc.Sequential(sc.ConvTranspose(weights=KERNEL, stride=3), sc.Abs()),
    sc.Parallel(sc.Upsample(2, mode="linear"), sc.Upsample(2), merge="multiply"),
    sc.Formula(lambda X, i, j: j * X[i, j] * X[i + 1, j - 1]),
]


def value(expression, image):
    return float(expression.xreplace({X[at]: sp.Integer(image[at]) for at in np.ndindex(*image.shape)}))


@pytest.mark.parametrize("model", MODELS)
def test_an_expression_is_what_the_layer_computes(model):
    image = np.random.default_rng(0).integers(-5, 6, (4, 4))
    output = model(image)
    for position in list(np.ndindex(*output.shape))[::3]:
        assert value(sc.expression(model, position, shape=(4, 4)), image) == pytest.approx(output[position])


@pytest.mark.parametrize("symmetry", [sc.Roll(1, 2), sc.Flip(), sc.Rot90(), sc.Transpose()])
def test_a_residual_is_the_gap_between_the_two_runs(symmetry):
    model, image = sc.Conv(weights=KERNEL, padding="same"), np.random.default_rng(1).integers(-5, 6, (3, 4))
    gap = model(symmetry(image)) - symmetry(model(image))
    for position in np.ndindex(*gap.shape):
        assert value(sc.residual(model, sc.Equivariance(symmetry), position, shape=(3, 4)), image) == gap[position]


def test_the_residual_of_a_shift_is_what_the_boundary_adds_or_drops():
    layer = sc.Conv((3,), padding="same")
    residuals = [sc.residual(layer, sc.Equivariance(sc.Shift(1)), at, shape=5) for at in range(1, 5)]
    assert residuals == [K[0] * X[-1], 0, 0, -K[2] * X[4]]
    pooled = sc.Sequential(layer, sc.GlobalPool("sum"))
    first = sp.IndexedBase("K_0")
    assert sc.residual(pooled, sc.Invariance(sc.Shift(1)), (), shape=5) == first[2] * X[0] - first[0] * X[3]


def test_symbolic_sizes_give_nested_sums_with_indices_of_their_own():
    net = sc.Sequential(sc.Conv((h, w), stride=s), sc.Tanh(), sc.Conv((h, w)))
    assert len({index for total in sc.expression(net, (i, j)).atoms(sp.Sum) for index in total.variables}) == 4
    assert sc.residual(net, sc.Equivariance(sc.Shift(s * d, 0)), (i, j)) == 0


def test_channel_actions_enter_the_residual():
    sobel = np.array([[1, 2, 1], [0, 0, 0], [-1, -2, -1]])
    gradient = sc.Conv(weights=np.array([sobel, sobel.T])[:, None], out_channels=2)
    assert sc.residual(gradient, sc.Equivariance(sc.Rot90(), channels="vector"), (0, i, j)) == 0
    assert sc.residual(gradient, sc.Equivariance(sc.Rot90()), (0, i, j)) != 0
    assert sc.residual(sc.LiftConv((2, 2), sc.C4), sc.Equivariance(sc.Rot90(), channels="any"), (1, 0, 0), (3, 3)) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sc.expression(sc.Conv((3, 3)), (3, 0), shape=(5, 5)), "whose shape is 3x3"),
        (lambda: sc.expression(sc.Conv((3, 3)), (0,)), "not an index"),
        (lambda: sc.expression(np.abs, (0, 0)), "plain function"),
        (lambda: sc.expression(sc.Sequential(*[sc.ReLU()] * 500), (0, 0)), "limit"),
        (lambda: sc.residual(sc.Conv((3, 3)), sc.Equivariance(sc.C4), (0, 0)), "no single residual"),
        (lambda: sc.residual(sc.Conv((3,)), sc.Equivariance(sc.Shift(1)), 0, shape=5), "no partner"),
        (lambda: sc.residual(sc.Conv((3,)), sc.Equivariance(sc.Shift()), 0, shape=5), "numbers as offsets"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sc.SymconvError, match=message):
        call()


def test_a_roll_of_the_infinite_grid_is_a_shift():
    assert sc.residual(sc.Conv(3), sc.Equivariance(sc.Roll(2)), (0,)) == 0
