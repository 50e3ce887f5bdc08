"""Which questions make no sense for a model, and what an attempt says of those that do."""

import re

import numpy as np
import pytest

import symconv as sc
from symconv.proofs.attempt import Success, attempt
from symconv.proofs.question import Question
from tests.proofs.building import HIDDEN, INV, MIRRORED, E, P, S, bank, by_shape, conv, crop, pool, same

SUM = pool("sum")


def reason(*question):
    result = sc.prove(*question)
    assert result.verdict == "unknown"
    return result.reason


@pytest.mark.parametrize(
    ("model", "claim", "shape", "message"),
    [
        (sc.ReLU(), E(sc.Shift(1, 0), stride=(1, 1, 1)), (4, 4), "stride has 3 entries"),
        (sc.ReLU(), E(sc.Flip(), channels=np.eye(2)), (4,), "channels acts on 2 channels"),
        (sc.ReLU(), sc.Causal(1), (4,), r"the input has the axes \(0,\)"),
        (SUM, E(sc.Flip()), (4,), "Use Invariance"),
        (S(pool("flatten"), sc.ReLU()), E(sc.Flip()), (4,), "It flattens its last feature map"),
        (pool("flatten"), E(sc.Flip()), (1,), "Use Invariance"),
        (pool("bag"), E(sc.Flip()), (4,), "Use Invariance"),
        (pool("sum", 1), sc.Causal(), (4, 4), "this model's output has none that follows axis 1. Give the part"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(model, claim, shape, message):
    with pytest.raises(sc.SymconvError, match=message):
        sc.prove(model, claim, shape)


@pytest.mark.parametrize(
    ("model", "claim", "shape"),
    [
        (sc.ReLU(), E(sc.Shift(1, 0), stride=(1, 1)), (4, 4)),
        (conv(np.ones((1, 1, 1))), sc.Causal((-2, -1), stride=(1, 1)), (4, 4, 4)),
        (pool("sum", 0), E(sc.Flip()), (4, 4)),
        (pool("sum", 0), sc.Causal(), (4, 4)),
        (S(MIRRORED, SUM), E(sc.Flip(), channels="any"), (4,)),
    ],
)
def test_a_question_that_just_makes_sense_is_answered(model, claim, shape):
    assert sc.prove(model, claim, shape).verdict == "proved"


@pytest.mark.parametrize("claim", [E(sc.Flip()), E(sc.Flip(), channels=np.eye(2)), sc.Causal()], ids=repr)
def test_no_question_is_refused_for_what_lies_behind_an_opaque_layer(claim):
    assert "is hidden" in reason(S(HIDDEN, SUM), claim, (4,))


@pytest.mark.parametrize(
    ("model", "claim", "shape", "words"),
    [
        (np.abs, sc.Agrees(sc.Abs()), (4,), "^the model is a plain function"),
        (sc.Abs(), sc.Agrees(np.abs), (4,), "^the other model is a plain function"),
        (HIDDEN, sc.Agrees(sc.Abs()), (4,), "^(?!the other).*is hidden"),
        (sc.Abs(), sc.Agrees(HIDDEN), (4,), "^the other model's .*is hidden"),
        (crop(0, 1), sc.Agrees(sc.Abs()), (4,), "the shape 3, and the other's 4"),
        (SUM, sc.Agrees(conv([1])), None, r"the shape \(\), and the other's n"),
        (sc.Abs(), E(sc.Rotate(30)), (4, 4), "interpolates"),
        (P(sc.Abs(), SUM), sc.Causal(latency=3), (4,), "every output may read the whole input"),
    ],
)
def test_an_attempt_says_what_stops_it(model, claim, shape, words):
    assert re.search(words, reason(model, claim, shape))


def test_a_small_claim_is_written_out_only_by_a_thorough_attempt():
    question = Question.of(S(sc.Conv(3, padding="full"), SUM), INV(sc.Flip()), (5,))
    assert isinstance(attempt(question, thorough=True), Success) and not isinstance(attempt(question), Success)


def test_runs_that_are_wired_otherwise_are_not_written_out():
    model = by_shape(S(conv([[1]]), sc.Abs(), sc.Abs()), sc.ReLU())
    assert "other operations at the turned shape" in reason(model, E(sc.Transpose()), (2, 3))


def test_branches_that_a_flip_exchanges_are_proved_by_the_rules():
    model = P(*(S(same(kernel), sc.Tanh()) for kernel in ([1, 2, 3], [3, 2, 1])))
    assert isinstance(attempt(Question.of(model, E(sc.Flip()), (9,))), Success)


def test_a_proof_is_for_these_weights_if_one_of_its_relations_reads_them():
    flips = E(sc.Group(sc.Flip(-1), sc.Flip(-2)))
    torch = pytest.importorskip("torch")
    model = torch.nn.Conv2d(1, 1, (1, 3)).requires_grad_(False)
    model.weight.fill_(1)
    assert sc.prove(model, E(sc.Flip(-2)), (1, 1, 5, 5)).proof.all_weights
    assert not sc.prove(model, flips, (1, 1, 5, 5)).proof.all_weights


def test_a_causal_proof_says_when_it_rests_on_zeros_or_forbids_nothing():
    masked, plain = (sc.prove(model, sc.Causal(), (6,)) for model in (same([1, 2, 0]), conv([1, 2], padding=((1, 0),))))
    assert "taps of weight zero" in str(masked) and "taps of weight zero" not in str(plain)
    assert "whole input" in str(sc.prove(same([1, 2, 3]), sc.Causal(latency=3), (4,)))
    assert "whole input" not in str(sc.prove(sc.Abs(), E(sc.Flip()), (3,)))


def test_the_channel_map_is_that_of_one_image_of_a_batch():
    torch = pytest.importorskip("torch")
    model = torch.nn.Conv1d(1, 2, 2, bias=False).requires_grad_(False)
    model.weight.copy_(torch.tensor([[[1, 2]], [[2, 1]]]))
    claim = E(sc.Flip(), channels="any")
    for shape in ((3, 1, 5), (1, 1, 5), (1, 5)):
        assert sc.prove(model, claim, shape).channel_map == {sc.Flip(): (1, 0)}

    def in_the_batch(x: torch.Tensor):
        return model(x).transpose(0, 1)

    def twice(x: torch.Tensor):
        return model(x), model(x).relu()

    assert sc.prove(in_the_batch, claim, (1, 1, 5)).channel_map == {sc.Flip(): (1, 0)}
    several = sc.prove(twice, claim, (1, 1, 5))
    assert (several.verdict, several.channel_map) == ("proved", None)


@pytest.mark.parametrize(
    ("model", "matrix"), [(conv([1, -1]), [[-1]]), (bank([[[1, 0]], [[1, 1]]]), [[-1, 1], [0, 1]])]
)
def test_there_is_no_channel_map_for_signs_or_mixtures(model, matrix):
    result = sc.prove(model, E(sc.Flip(), channels=matrix), (5,))
    assert (result.verdict, result.channel_map) == ("proved", None)


def test_of_several_outputs_one_must_have_a_grid_and_each_must_have_time():
    torch = pytest.importorskip("torch")
    recurrent = torch.nn.GRU(2, 3, batch_first=True)

    def with_a_sum(x: torch.Tensor):
        return {"map": x.relu(), "sum": x.sum(-1)}

    def without_a_grid(x: torch.Tensor):
        return x.sum(-1), x.flatten(1) * torch.arange(8)

    def halved(x: torch.Tensor):
        return x.relu(), x[..., ::2]

    assert sc.prove(with_a_sum, E(sc.Flip()), (1, 2, 4)).verdict == "proved"
    assert sc.prove(halved, sc.Causal(), (1, 2, 4)).verdict == "proved"
    with pytest.raises(sc.SymconvError, match=r"the output 'sum' has none that follows axis 2. Pick the others"):
        sc.prove(with_a_sum, sc.Causal(), (1, 2, 4))
    with pytest.raises(sc.SymconvError, match="needs an output with a grid"):
        sc.prove(without_a_grid, E(sc.Flip()), (1, 2, 4))
    with pytest.raises(sc.SymconvError, match="the output '1' has none"):
        sc.prove(recurrent, sc.Causal(1), (1, 5, 2), axes=1)


def test_a_question_knows_both_of_its_models():
    question = Question.of(sc.Abs(), sc.Agrees(np.abs), (4,))
    assert question.runs_own_code and Question.of(np.abs, E(sc.Flip()), (4,)).graphs == {}
    fresh = Question.of(sc.Abs(), sc.Agrees(sc.ReLU()), (4,))
    assert fresh.afresh().other is not fresh.other and fresh.afresh().other.source is fresh.other.source


def test_the_shape_of_several_inputs_is_given_back_by_name():
    shapes = {"left": (4,), "right": (4,)}
    assert Question.of(lambda left, right: left + right, E(sc.Flip()), shapes).users_shape == shapes
