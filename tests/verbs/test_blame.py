"""Which layers a refutation names."""

import numpy as np
import pytest

import symconv as sc

E = sc.Equivariance
ROWS, COLUMNS = (sc.Conv(weights=kernel, padding="same") for kernel in ([[1, 2, 1]], [[1], [2], [1]]))
SLOPE = sc.Conv(weights=[[-1, 0, 1]], padding="same")
SLANTED = sc.Conv(weights=[[1, 2], [3, 4]])
PINWHEEL = sc.Conv(weights=[[0, 1, 0, 0], [0, 0, 0, 1], [1, 0, 0, 0], [0, 0, 1, 0]])  # even under turns alone


def offenders(layers, claim, shape):
    result = sc.check(sc.Sequential(*layers), claim, shape)
    assert result.verdict == "refuted"
    return result.offenders


@pytest.mark.parametrize("shape", [(9, 9), None])
def test_a_change_of_sign_is_blamed_on_the_layer_that_makes_it(shape):
    assert offenders([SLOPE, sc.ReLU()], E(sc.Flip()), shape) == ("0",)
    assert offenders([SLOPE, sc.Abs(), SLANTED], E(sc.Flip()), shape) == ("2",)


@pytest.mark.parametrize("shape", [(9, 9), (451, 451), None])
def test_a_separable_blur_is_innocent(shape):
    assert offenders([ROWS, COLUMNS, SLANTED, sc.ReLU(), COLUMNS, ROWS], E(sc.Rot90()), shape) == ("2",)


def test_half_of_a_separable_blur_is_not():
    assert offenders([ROWS, sc.ReLU(), COLUMNS], E(sc.Rot90()), (9, 9)) == ("0", "2")


def test_the_offenders_are_those_under_any_element():
    assert offenders([PINWHEEL, sc.ReLU(), ROWS], E(sc.D4), (9, 9)) == ("0", "2")
    assert offenders([sc.MaxPool((1, 2)), sc.MaxPool((2, 1))], E(sc.Shift()), (8, 8)) == ("0", "1")


def test_an_interior_that_a_global_layer_leaves_empty_is_explained():
    gate = sc.Parallel(sc.Identity(), sc.GlobalPool("mean"), merge="multiply")
    reason = sc.prove(sc.Sequential(gate), E(sc.Flip(), interior=True), (9, 9)).reason
    assert "layer 0.1" in reason and "margin=" in reason and "larger shape" not in reason


def test_a_layer_that_only_a_run_convicts_is_named():
    assert offenders([sc.ReLU(), sc.MaxPool((3,), stride=1)], E(sc.Roll(8)), (8,)) == ("1",)


def test_lifted_filters_of_another_group_are_an_offence_behind_a_broken_layer():
    lift = sc.LiftConv((3, 3), sc.C4, weights=np.arange(9).reshape(3, 3) ** 2)
    assert offenders([SLANTED, lift], E(sc.Flip(), channels="any"), None) == ("0", "1")


def test_a_crop_is_not_charged_to_the_slices_behind_it():
    torch = pytest.importorskip("torch")

    class Larger(torch.nn.Module):
        def forward(self, x):
            return torch.maximum(x[..., 1:], x[..., :-1])

    class InHalves(torch.nn.Module):
        def forward(self, x):
            return torch.cat([half.sigmoid() for half in x.chunk(2, -1)], -1)

    for later, symmetry in ((Larger(), sc.Flip()), (InHalves(), sc.Roll())):
        model = torch.nn.Sequential(torch.nn.ConstantPad1d((-1, 0), 0), later)
        assert sc.check(model, E(symmetry), (1, 1, 13)).offenders == ("0",)
