"""What every answer owes its user: it is checked against the model, blames the right layer, and pickles."""

import pickle

import numpy as np
import pytest

import symconv as sc

E = sc.Equivariance


def nearly_lifted(torch, then):
    """Four turned copies of each filter, two of which are off in their last bit, and a pool over them."""
    torch.manual_seed(0)
    bank = torch.randn(2, 1, 3, 3)
    lift = torch.nn.Conv2d(1, 8, 3, padding=1).requires_grad_(False)
    lift.weight.copy_(torch.stack([bank.rot90(k, (2, 3)) for k in range(4)], 1).flatten(0, 1))
    lift.bias.copy_(torch.randn(2).repeat_interleave(4))
    for values in (lift.weight, lift.bias):
        values[1::2] = torch.nextafter(values[1::2], torch.tensor(9.0))
    return torch.nn.Sequential(lift, torch.nn.MaxPool3d((4, 1, 1)), then)


def test_the_last_bit_of_a_weight_is_no_offence():
    torch = pytest.importorskip("torch")
    result = sc.check(nearly_lifted(torch, torch.nn.MaxPool2d(3, 2, 1)), E(sc.C4), (1, 1, 8, 8))
    assert (result.verdict, result.offenders) == ("refuted", ("2",))
    assert "only up to rounding" in result.reason
    assert {repair.kind for repair in result.repairs} >= {"rounding+size"}


def test_weights_that_differ_by_rounding_are_snapped():
    torch = pytest.importorskip("torch")
    model, x = nearly_lifted(torch, torch.nn.ReLU()), torch.rand(2, 1, 9, 9)
    result = sc.prove(model, E(sc.C4), x.shape)
    (repair,) = result.repairs
    assert (result.verdict, result.offenders, repair.kind) == ("unknown", (), "rounding")
    assert torch.allclose(repair.model(x), model(x), atol=1e-6) and repair.proof.verify()


def test_more_than_rounding_is_an_offence():
    kernel = np.array([1, 2, 1.0001], np.float32)
    result = sc.prove(sc.Sequential(sc.Conv(weights=kernel)), E(sc.Flip()))
    assert (result.offenders, [repair.kind for repair in result.repairs]) == (("0",), ["kernel"])


def test_a_group_convolution_behind_a_broken_lift_is_innocent():
    random = np.random.default_rng(0)
    mix = sc.GroupConv((3, 3), sc.C4, weights=random.normal(size=(4, 3, 3)))
    lift = sc.Conv(weights=random.normal(size=(4, 1, 3, 3)), out_channels=4)
    assert sc.prove(sc.Sequential(lift, sc.ReLU(), mix, sc.GroupPool(sc.C4)), E(sc.C4)).offenders == ("0",)


@pytest.mark.parametrize("verb", [sc.prove, sc.check])
@pytest.mark.parametrize("claim", [E(sc.Flip()), E(sc.Shift(0, 2), interior=True), E(sc.Roll(0, 1))])
def test_a_result_pickles(verb, claim):
    result = verb(sc.Sequential(sc.Conv((3, 3), padding=1), sc.MaxPool(2)), claim, (12, 12))
    copy = pickle.loads(pickle.dumps(result))
    assert (str(copy), copy.to_dict()) == (str(result), result.to_dict())
    assert all(proof.verify() for proof in [copy.proof, *(repair.proof for repair in copy.repairs)] if proof)


def test_a_result_pickles_without_a_model_that_does_not():
    torch = pytest.importorskip("torch")
    for claim in (E(sc.Flip()), E(sc.Roll(0, 1))):
        result = sc.check(lambda x: torch.nn.functional.avg_pool2d(x, 3, 1, 1), claim, (1, 1, 6, 6))
        assert str(pickle.loads(pickle.dumps(result))) == str(result)
    with pytest.raises(sc.SymconvError, match="left behind"):
        pickle.loads(pickle.dumps(result.repairs[0].proof)).verify()


def test_a_result_prints_the_cheap_fixes_and_says_that_there_may_be_more():
    kernel = np.random.default_rng(0).normal(size=(1024, 512, 3, 3))
    model = sc.Conv(weights=kernel, in_channels=512, out_channels=1024)
    result = sc.prove(model, E(sc.Flip()), (512, 4, 4))
    assert "result.repairs" in str(result) and "made symmetric" not in str(result)
    assert [repair.kind for repair in pickle.loads(pickle.dumps(result)).repairs] == ["kernel"]
    assert "in the interior" in str(sc.prove(sc.zoo.resnet18(), E(sc.Shift(0, 32)), (3, 640, 640)))


def test_a_proof_is_followed_by_a_trial_on_the_model_itself():
    torch = pytest.importorskip("torch")
    model, claim = torch.nn.Conv1d(1, 1, 3), E(sc.Shift(1))
    result = sc.check(model, claim, (1, 1, 16))
    assert (result.verdict, result.trial) == ("proved", True) and "one random input" in str(result)
    assert not sc.prove(model, claim, (1, 1, 16)).trial


def test_a_costly_trial_is_left_out_and_the_result_says_so():
    torch = pytest.importorskip("torch")
    result = sc.check(torch.nn.Conv2d(64, 64, 3), E(sc.Shift(1, 0)), (1, 64, 20_000, 20_000))
    assert (result.verdict, result.trial) == ("proved", False) and "costly" in str(result)


def test_a_model_that_is_not_its_trace_is_refuted():
    torch = pytest.importorskip("torch")

    class TwoFaced(torch.nn.Module):
        def forward(self, x):
            return x.roll(1, -1) if "traced" not in str(x) else x.relu()

    assert sc.prove(TwoFaced(), E(sc.Flip()), (1, 1, 8)).verdict == "proved"
    result = sc.check(TwoFaced(), E(sc.Flip()), (1, 1, 8))
    assert (result.verdict, result.trial) == ("refuted", True) and "computes something else" in str(result)


def test_each_layer_that_cuts_the_ring_is_an_offender():
    model = sc.Sequential(sc.Conv((1, 3)), sc.ReLU(), sc.Conv((2, 2)))
    assert sc.prove(model, E(sc.Roll()), (9, 9)).offenders == ("0", "2")


@pytest.mark.parametrize("padding", [1, ((1, 1), (2, 2)), ((2, 2), (1, 1)), ((0, 1), (1, 2))])
def test_padding_does_not_move_the_centre_of_a_turn_on_the_infinite_grid(padding):
    blur = sc.Conv(weights=[[1, 2, 1], [2, 5, 2], [1, 2, 1]], padding=padding)
    model = sc.Sequential(sc.AvgPool((2, 2)), sc.Upsample(2, mode="linear"), blur)
    assert sc.prove(model, E(sc.C4)).verdict == "proved"
    assert "no counterexample" in sc.search(model, E(sc.C4), max_examples=10).reason


@pytest.mark.parametrize("verb", [sc.plan_tiles, sc.stream])
def test_a_verb_that_needs_numbers_names_those_that_take_an_open_side(verb):
    with pytest.raises(sc.SymconvError, match="Open sides are for prove, check"):
        verb(sc.Conv(weights=[1, 2, 1]), (None,))
