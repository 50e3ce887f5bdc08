"""Which goals a relation has, and what a proof of one of them rests on."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import symconv as sc
from symconv.graph import lowerings
from symconv.graph.functions import Recurrent, Slot
from symconv.graph.nodes import Layout
from symconv.graph.open_tables import OpenTable, SamplingGrid
from symconv.graph.primitives import Join, Pointwise, Resample, Scan, Window
from symconv.graph.ties import rearranged
from symconv.graph.weights import Known, repeated
from symconv.layers.base import Layer
from symconv.proofs.attempt import Success, attempt
from symconv.proofs.blame.failure import Failure
from symconv.proofs.checker.channels import tied
from symconv.proofs.checker.goals import goals_for
from symconv.proofs.question import Question
from symconv.sizes.cases import run_case
from symconv.sizes.lengths import Lengths
from symconv.sizes.shapes import OpenShape
from tests.proofs.axis_claims import attending
from tests.proofs.building import INV, E, Op, P, S, bank, cat, conv, crop, every, fixed, pad, pick, pool, same

CELL, LINE = Recurrent("gru", 1, 1), OpenShape.of((None,))
FLIP, ID = E(sc.Flip()), sc.Identity()
SEPARABLE = S(same([[1, 2, 1]]), same([[1], [2], [1]]))
TIMES = lowerings.pointwise("mul", Slot.INPUT, Slot.PARAMETER).function


def by_the_rules(model, claim, shape):
    return isinstance(attempt(Question.of(model, claim, shape)), Success)


@pytest.mark.parametrize(
    ("model", "claim", "shape", "is_proved"),
    [
        (SEPARABLE, E(sc.Transpose()), (4, 5), True),
        (SEPARABLE, E(sc.Transpose()), None, True),
        (SEPARABLE, E(sc.Transpose(), interior=True), (6, 7), True),
        # Without its idle tap a kernel has another interior, and on the infinite grid another centre.
        (conv([1, 1, 0]), FLIP, None, False),
        (conv([[1, 1, 0], [0, 0, 0]]), E(sc.Flip((0, 1))), None, False),
        (conv([[0, 1, 1, 0], [0, 1, 1, 0]]), E(sc.Flip((0, 1))), None, True),
        (conv([[0, 1, 1, 0], [0, 0, 0, 0]]), E(sc.Flip(0)), None, False),
        (S(conv([[1, 2], [0, 0]]), conv([[2, 1]])), FLIP, None, True),
        (S(conv([[1, 2, 0]]), conv([[2, 1]]), conv([[1], [2]]), conv([[2], [1]])), E(sc.Flip((0, 1))), None, False),
        (S(pad(0, 1), conv([1, 0])), FLIP, 6, True),
        (
            P(P(*(S(conv([1, 1]), conv(taps), sc.ReLU()) for taps in ([1, 2], [1, 1]))), S(conv([2, 3, 1]), sc.ReLU())),
            FLIP,
            6,
            True,
        ),
        (
            S(same([[1, 1, 1]]), same([[1], [1], [1]]), sc.ConvTranspose(weights=[[1]], stride=2)),
            E(sc.Transpose(), interior=True),
            (6, 6),
            False,
        ),
        (S(pad(0, 1), conv([1, 0])), E(sc.Flip(), interior=True), 6, False),
        (S(P(S(P(conv([1, 2]), conv([1, 1])), sc.Identity()), conv([2, 1])), sc.ReLU()), FLIP, 6, True),
        (S(same([1, 1, 1], mode="circular"), pool("max")), INV(sc.Shift(1)), 6, True),
        (conv([[1, 2]], padding=((0, 0), (0, 1))), FLIP, (3, 1), True),
        (S(conv([1, 1]), sc.ReLU()), sc.Agrees(S(conv([1, 1]), sc.ReLU())), 4, True),
        (S(conv([1, 1]), conv([1, 1])), sc.Agrees(conv([1, 2, 1])), 4, True),
    ],
)
def test_a_rewritten_goal_counts_only_if_it_asks_the_same(model, claim, shape, is_proved):
    assert by_the_rules(model, claim, shape) == is_proved


@pytest.mark.parametrize(("model", "claim"), [(np.abs, FLIP), (conv([1]), sc.Agrees(np.abs))])
def test_a_plain_function_has_no_goal(model, claim):
    question = Question.of(model, claim, 3)
    assert not list(goals_for(question.model, question.shape, *question.claim.relations(1)))


def changed(layer, change):
    """The layer, with ``change`` applied to its graph."""

    class Changed(Layer):
        ndim = layer.ndim

        def lower(self, graph, x, name):
            return layer.lower(graph, x, name)

        def graph(self, shape, ndim=None):
            return change(super().graph(shape, ndim=ndim))

    return Changed()


def test_two_models_must_take_the_same_axes_for_positions():
    other = changed(conv([1]), lambda graph: replace(graph, input_layout=Layout((1, 1), (0,))))
    assert "different axes" in sc.prove(conv([1]), sc.Agrees(other), (1, 1)).reason


@pytest.mark.parametrize("rows", [2, 3])
@pytest.mark.parametrize(
    "model", [sc.AvgPool((1, 1)), S(sc.MaxPool((1, 2), stride=1, padding=((0, 0), (1, 1))), pool("max", 0, 1))]
)
def test_a_model_whose_code_reads_its_weights_at_either_shape_has_no_proof_for_all(model, rows):
    looking = changed(S(model), lambda graph: replace(graph, reads_weights=graph.input.sides[0] == rows))
    claim = E(sc.Transpose()) if isinstance(model, sc.AvgPool) else INV(sc.Transpose())
    assert sc.prove(model, claim, (2, 3)).proof.all_weights
    assert not sc.prove(looking, claim, (2, 3)).proof.all_weights


def filters(values, arrange=np.asarray, *, learned=True, copies=1, bias=None):
    """A convolution whose kernel ``arrange`` makes of the parameter ``values``, which is a function."""
    shape = arrange(values()).shape
    kernel = Known(shape, rearranged(values, values().shape, arrange, repeats=arrange is not np.asarray), learned)
    return fixed(Window(shape[2:], (1,), (1,), "conv", repeated(kernel, copies), bias, copies), rank=1)


def pair():
    return np.array([[[1.0, 2.0]]])


def reversed_pair():
    return np.array([[[2.0, 1.0]]])


def flipped(array):
    return array[..., ::-1]


def with_its_mirror(array):
    return np.concatenate([array, flipped(array)])


def factors(*numbers, arrange=np.asarray):
    values = np.array(numbers, float)
    own = Known((2,), rearranged(lambda: values, values.shape, arrange, repeats=arrange is not np.asarray))
    return fixed(Pointwise(TIMES, (own,)))


LIFT, LARGEST = filters(pair, with_its_mirror), pick([[0, 1]], "max")


FORWARD, BACKWARD = (S(filters(own, learned=False), sc.ReLU()) for own in (pair, reversed_pair))
TWICE = Known((2,), rearranged(lambda: np.array([3.0]), (1,), lambda x: x.repeat(2), repeats=True))


def factor():
    """A copy of one parameter, with two entries."""
    return S(pick([[0], [0]]), fixed(Pointwise(TIMES, (Known((2,), two_numbers),))), pick([[0, 1]]))


def two_numbers():
    return np.array([3.0, 4.0])


def either(a, b):
    return S(cat(S(a, sc.ReLU()), S(b, sc.ReLU())), LARGEST)


@pytest.mark.parametrize(
    ("model", "all_weights"),
    [
        (S(LIFT, LARGEST), True),
        (S(filters(lambda: with_its_mirror(pair())), LARGEST), False),
        (S(LIFT, factors(3, arrange=lambda x: x.repeat(2)), LARGEST), True),
        (S(LIFT, factors(3, 3), LARGEST), False),
        (S(LIFT, sc.ReLU(), filters(lambda: np.array([[[3.0], [3.0]]]))), False),
        (S(LIFT, sc.ReLU(), filters(lambda: np.array([[[3.0]], [[4.0]]]), copies=2), pick([[0, 2]])), True),
        (S(LIFT, sc.ReLU(), filters(lambda: np.array([[[3.0]]]), lambda x: x.repeat(2, 1))), True),
        (either(filters(pair), filters(pair, flipped)), True),
        (either(filters(pair), filters(reversed_pair)), False),
        (either(filters(pair), filters(pair, flipped, learned=False)), False),
        (either(filters(pair, learned=False), filters(pair, flipped, learned=False)), True),
        (filters(lambda: np.array([[[1.0, 1.0]]]), lambda x: x[..., ::-1]), False),
        (filters(lambda: np.array([[[1.0]]]), lambda x: x.repeat(2, 2)), True),
        (S(filters(lambda: np.array([[[1.0, -1.0]]]), learned=False), conv([3]), sc.Abs()), True),
        (either(S(FORWARD, factor()), S(BACKWARD, factor())), True),
        (
            S(
                fixed(
                    Pointwise(lowerings.pointwise("lerp", Slot.INPUT, Slot.INPUT, Slot.PARAMETER).function, (TWICE,)),
                    LIFT,
                    S(LIFT, LARGEST),
                ),
                LARGEST,
            ),
            True,
        ),
    ],
)
def test_weights_that_are_equal_by_construction_give_a_proof_for_all(model, all_weights):
    assert sc.prove(model, FLIP, 5).proof.all_weights == all_weights


def test_a_kernel_that_is_tied_along_one_axis():
    kernel = Known(
        (1, 1, 2, 2), rearranged(lambda: np.array([[1.0], [2.0]]), (2, 1), lambda x: x.repeat(2, 1), repeats=True)
    )
    assert sc.prove(fixed(Window((2, 2), (1, 1), (1, 1), "conv", kernel), rank=2), FLIP, (3, 3)).proof.all_weights


def test_a_matrix_is_never_applied_to_the_codes_of_tied_weights():
    """The two parameters get the codes 2 and 3, which this matrix keeps."""
    model = filters(lambda: np.array([[[5.0]], [[7.0]]]), lambda x: x.repeat(2, 2))
    assert not by_the_rules(model, E(sc.Flip(), channels=[[1, 0], [3, -1]]), 3)


def test_a_causal_model_whose_code_reads_its_weights_has_no_proof_for_all():
    looking = changed(S(sc.ReLU(), every(1)), lambda graph: replace(graph, reads_weights=True))
    assert not sc.prove(looking, sc.Causal(), 3).proof.all_weights


def test_each_case_of_open_sides_makes_the_comparisons_of_a_rewrite_itself():
    halves, (relation,) = fixed(Join(0), crop(0, 5), crop(4, 0), rank=1), FLIP.relations(1)
    graph = run_case(LINE, LINE.universe, (9,), halves.graph).outcome
    model = SimpleNamespace(graph=lambda shape: graph)
    counts = [
        run_case(LINE, LINE.universe, (n,), lambda shape: len(list(goals_for(model, shape, relation)))).outcome
        for n in (9, 10)
    ]
    assert counts == [2, 1]


def test_overlapping_results_are_added_before_they_are_paired():
    full = conv([1, 2], padding="full")
    halves = P(S(crop(0, 3), full, pad(0, 3)), S(crop(3, 0), full, pad(3, 0)))
    assert by_the_rules(halves, sc.Agrees(full), 6)


def test_a_fixed_copy_of_a_parameter_is_not_tied_to_it():
    trained, frozen = (Known((1, 1, 2), pair, learned) for learned in (True, False))
    assert tied(trained, trained) is not None and tied(trained, frozen) is tied(frozen, trained) is None


@pytest.mark.parametrize(
    "op",
    [
        Scan(0, CELL, tuple(Known.of(np.ones(shape)) for shape in CELL.weight_shapes)),
        Pointwise(TIMES, (Known.of(np.ones(1)),)),
    ],
)
def test_weights_that_both_runs_share_are_not_read(op):
    assert sc.prove(fixed(op, rank=1), sc.Agrees(fixed(replace(op), rank=1)), 3).proof.all_weights


@pytest.mark.parametrize(
    ("unit", "block"), [([[[1, 2]], [[2, 1]]], [[0, 1], [1, 0]]), ([[[0, 1]], [[1, -1]]], [[1, 1], [0, -1]])]
)
def test_the_filters_of_a_batch_are_compared_once(unit, block):
    model, claim = (
        filters(lambda: np.array(unit), copies=3),
        E(sc.Flip(), channels=np.kron(np.eye(3, dtype=int), block)),
    )
    ((_, hints),) = sc.prove(model, claim, (3, 4)).proof.certificates
    assert len(hints[-1].channels[0]) == 2


def test_a_batch_whose_channels_have_changed_places_is_still_one_image():
    lift, mix = filters(pair, with_its_mirror, copies=3), filters(lambda: np.array([[[1], [2]], [[2], [1]]]), copies=3)
    ((_, hints),) = sc.prove(S(lift, mix), E(sc.Flip(), channels="any"), (3, 4)).proof.certificates
    assert hints[-1].channels.source.tolist() == [1, 0]


def test_a_batch_is_cut_only_between_its_images():
    swaps = np.kron(np.eye(3, dtype=int), np.eye(4, dtype=int)[::-1])
    assert not by_the_rules(
        filters(lambda: np.ones((1, 3, 1)), copies=4), E(sc.Flip(), input_channels=swaps, channels="any"), (12, 2)
    )


@pytest.mark.parametrize(("most", "is_proved"), [(2, True), (1, False)])
def test_a_general_matrix_is_applied_only_to_few_weights(most, is_proved, monkeypatch):
    monkeypatch.setattr("symconv.proofs.checker.filters._MOST_EXACT_WEIGHTS", most)
    assert by_the_rules(bank([[[2], [1]]]), E(sc.Flip(), input_channels=[[1, 1], [0, -1]]), (2, 3)) == is_proved


def test_a_roll_of_the_infinite_grid_is_a_shift():
    assert sc.residual(conv([1, 2]), E(sc.Roll(1)), 0) == 0


def at_open_sizes(model, claim, example):
    question = Question.of(model, claim, example)
    return run_case(LINE, LINE.universe, (example,), lambda shape: attempt(question._replace(shape=shape)))


@pytest.mark.parametrize(
    ("model", "claim", "example", "least"),
    [
        (same([1] * 9), E(sc.Shift(1), interior=True), 20, 2),
        (same([1, 2, 3], mode="reflect"), E(sc.Shift(1), margin=2), 20, 6),
        (attending(-1, 1), FLIP, 20, 2),
    ],
)
def test_one_case_covers_all_sizes_from_a_small_one_on(model, claim, example, least):
    case = at_open_sizes(model, claim, example)
    assert isinstance(case.outcome, Success) and case.region.lengths[0] == Lengths.between(least)


@pytest.mark.parametrize(
    ("options", "is_empty"), [({"stride": 0.5}, True), ({"stride": 0.5, "channels": [[-1]]}, False)]
)
def test_where_the_interior_ends_is_asked_only_if_single_positions_are_at_fault(options, is_empty):
    assert at_open_sizes(same([1] * 7), E(sc.Shift(1), interior=True, **options), 5).outcome.empty == is_empty


@pytest.mark.parametrize("learned", [(True, False), (False, True)])
def test_the_trained_weights_of_either_model_count(learned):
    own, other = (filters(pair, learned=each) for each in learned)
    assert not sc.prove(own, sc.Agrees(other), 4).proof.all_weights


def test_a_shared_kernel_does_not_vouch_for_the_bias():
    kernel = Known.of(pair())
    own, other = (fixed(Window((2,), (1,), (1,), "conv", kernel, Known.of(np.array([n]))), rank=1) for n in (1, 2))
    assert not by_the_rules(own, sc.Agrees(other), 4)


@pytest.mark.parametrize(
    ("kernel", "other"),
    [([[[1]]], [[[1.5]]]), ([[[1]]], [[[255]]]), ([[[2**53 + 1]]], [[[2.0**53]]]), ([[[1]]], [[[2**64 - 1]]])],
)
def test_weights_are_compared_without_rounding_or_wrapping(kernel, other):
    dtype = {255: np.uint8, 2**64 - 1: np.uint64}.get(other[0][0][0])
    own, other = (Known.of(np.array(each, dtype)) for each in (kernel, other))
    first, second = (S(fixed(Window((1,), (1,), (1,), "conv", each), rank=1), sc.Abs()) for each in (own, other))
    assert not by_the_rules(S(cat(first, conv([0])), sc.ReLU()), sc.Agrees(S(cat(second, conv([0])), sc.ReLU())), 2)
    assert not by_the_rules(either(S(conv([1, 2]), sc.ReLU(), first), S(conv([2, 1]), sc.ReLU(), second)), FLIP, 3)


def resized(grid, more=0, kernel="linear"):
    return Op(lambda x: Resample((OpenTable(x.sides[0] + more, grid, kernel),)), rank=1)


CELLS, CORNERS, REVERSED = (
    resized(grid, 3 * (grid is not SamplingGrid.REVERSED))
    for grid in (SamplingGrid.CELLS, SamplingGrid.CORNERS, SamplingGrid.REVERSED)
)


@pytest.mark.parametrize(
    ("model", "claim", "is_proved"),
    [
        (CELLS, FLIP, True),
        (CORNERS, FLIP, True),
        (REVERSED, FLIP, True),
        (S(pad(1, -1), CELLS), FLIP, False),
        (S(pad(1, 1, "replicate"), conv([-1, 0, 1]), pad(1, 1, fill=1), CELLS), E(sc.Flip(), channels=[[-1]]), False),
        (CELLS, sc.Agrees(CELLS), True),
        (CELLS, sc.Agrees(CORNERS), False),
        (CELLS, sc.Agrees(resized(SamplingGrid.CELLS, 3, "cubic")), False),
        (S(REVERSED, REVERSED), sc.Agrees(conv([1])), False),
        (S(P(ID, REVERSED), sc.ReLU()), INV(sc.Flip()), True),
        (S(P(ID, resized(SamplingGrid.CELLS)), sc.ReLU()), INV(sc.Flip()), False),
    ],
)
def test_a_table_with_a_formula_for_its_entries(model, claim, is_proved):
    assert isinstance(at_open_sizes(model, claim, 6).outcome, Success if is_proved else Failure)
