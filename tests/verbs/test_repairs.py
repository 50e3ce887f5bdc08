import numpy as np
import pytest

import symconv as sc

E, I = sc.Equivariance, sc.Invariance  # noqa: E741
SAME = sc.Conv((3, 3), padding="same")
NET = sc.Sequential(SAME, sc.ReLU(), sc.MaxPool(2))
STRIDED = sc.Conv(weights=sc.symmetric_kernel((3, 3), sc.C4), stride=2, padding=1)
LOPSIDED = np.random.default_rng(0).normal(size=(3, 3))


@pytest.mark.parametrize(
    ("model", "claim", "shape", "kinds", "words"),
    [
        (STRIDED, E(sc.C4), (8, 8), ["size", "size", "window"], "kernel 4 and padding 1"),
        (NET, E(sc.Shift(1, 0)), None, ["claim"], "multiples of (2, 0)"),
        (NET, E(sc.Shift(2, 2)), (12, 12), ["claim", "claim", "padding"], "inside a margin of 1"),
        (NET, E(sc.Roll()), (12, 12), ["claim", "padding+claim"], "circular padding in layer 0"),
        (sc.MaxPool(2), E(sc.Roll(0, 2)), (8, 7), ["size", "size"], "8x6"),
        (sc.Conv(weights=LOPSIDED), E(sc.D4), None, ["kernel"], "made symmetric"),
        (sc.Conv((3, 3), in_channels=2, out_channels=3), E(sc.Flip()), (2, 5, 5), ["kernel"], "made symmetric"),
        (sc.LiftConv((3, 3), sc.C4), E(sc.C4), None, ["claim"], 'channels="any"'),
        (sc.Conv((3, 3)), I(sc.Shift()), None, ["claim", "pool"], "GlobalPool"),
        (sc.Sequential(SAME, sc.GlobalPool("max")), I(sc.Shift()), (8, 8), ["padding"], "circular"),
        (NET, E(sc.Shift(2, 0), interior=True), (4, 4), ["size"], "at 8x8"),
        (NET, E(sc.Shift(1, 0), interior=True), (4, 4), ["claim"], "once the input has one, as at 8x8"),
        (sc.Sequential(NET, sc.GlobalPool()), I(sc.Shift(1, 0)), (8, 8), ["padding+claim"], "of (2, 2) alone"),
        (sc.AddCoords(), E(sc.Shift(1, 0)), (4, 4), [], ""),
    ],
)
def test_each_repair_is_proved_and_survives_a_search(model, claim, shape, kinds, words):
    result = sc.prove(model, claim, shape)
    assert [repair.kind for repair in result.repairs] == kinds
    assert words in " ".join(str(result).split())
    for repair in result.repairs:
        repair.proof.verify()
        assert (repair.shape is not None) == (repair.kind == "size")
        assert sc.search(repair.model, repair.property, repair.proof.shape, max_examples=20).verdict == "unknown"


def test_only_the_sides_that_fail_are_changed():
    shapes = [repair.shape for repair in sc.prove(STRIDED, E(sc.C4), (8, 11)).repairs]
    assert shapes == [(7, 11), (9, 11)]


def test_a_symmetrised_kernel_is_the_mean_over_the_group():
    (repair,) = sc.prove(sc.Conv(weights=[1, 2, 4]), E(sc.Flip())).repairs
    assert repair.model.weights.tolist() == [2.5, 2, 2.5]


def test_a_module_is_repaired_in_a_copy():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Conv2d(1, 2, 3, 2, 1), torch.nn.ReLU(), torch.nn.Conv2d(2, 2, 3, 1, 1)
    ).double()
    before, x = {name: value.clone() for name, value in model.state_dict().items()}, torch.randn(1, 1, 8, 8).double()
    turned = sc.prove(model, E(sc.C4), x.shape).repairs
    assert [repair.kind for repair in turned] == ["kernel+window", "kernel+size", "kernel+size"]
    torch.testing.assert_close(turned[0].model(x.rot90(1, (2, 3))), turned[0].model(x).rot90(1, (2, 3)))
    rolled = sc.prove(model, E(sc.Roll(0, 2)), x.shape).repairs[-1].model
    torch.testing.assert_close(rolled(x.roll(2, 3)), rolled(x).roll(1, 3))
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
    assert (model[0].padding_mode, model[0].kernel_size) == ("zeros", (3, 3))


def test_no_larger_size_is_tried_behind_a_causal_mask():
    torch = pytest.importorskip("torch")
    lengths = []

    def attending(x: torch.Tensor):
        lengths.append(x.shape[-1])
        tokens = torch.nn.functional.avg_pool1d(x, 3, 1, 1).mT
        return torch.nn.functional.scaled_dot_product_attention(tokens, tokens, tokens, is_causal=True).mT

    result = sc.prove(attending, sc.Equivariance(sc.Shift(1)), (1, 2, 12), axes=(2,))
    assert (result.verdict, result.repairs, set(lengths)) == ("unknown", (), {12})


def test_an_oblong_kernel_is_not_averaged_over_a_group_that_exchanges_its_sides():
    claim = sc.Equivariance(sc.Group(sc.Flip(), sc.Transpose()))
    result = sc.check(sc.Conv(weights=[[1, 2, 4]], padding="same"), claim, (5, 5))
    assert result.counterexample.symmetry == sc.Flip()
    assert "kernel" not in [repair.kind for repair in result.repairs]
