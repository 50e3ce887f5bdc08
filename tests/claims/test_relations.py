"""What each claim tells the checker, the search and the front ends."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.claims.motions import Cut, Edge, Motion, OtherModel, Rotation
from symconv.claims.relations import Kept, Region, Relation
from symconv.claims.tiles import Placement, tile_relation

E, n = sc.Equivariance, sp.Symbol("n", integer=True)


def only(claim, ndim=3, spatial=None):
    (relation,) = claim.relations(ndim, spatial)
    return relation


@pytest.mark.parametrize(
    ("claim", "motion"),
    [
        (E(sc.Shift(2)), Motion((2,), (0, 1, 2), (1, 1, 1), (0, 0, 2), Edge.SCENE)),
        (sc.Invariance(sc.Shift(2, axes=0)), Motion((0,), (0, 1, 2), (1, 1, 1), (2, 0, 0), Edge.BLANK)),
        (sc.Invariance(sc.Roll(1, -2)), Motion((1, 2), (0, 1, 2), (1, 1, 1), (0, 1, -2), Edge.TORUS)),
        (sc.Invariance(sc.Flip(-2)), Motion((1,), (0, 1, 2), (1, -1, 1), (0, 0, 0))),
        (E(sc.Rot90()), Motion((1, 2), (0, 2, 1), (1, -1, 1), (0, 0, 0))),
        (E(sc.Rotate(180)), Motion((1, 2), (0, 1, 2), (1, -1, -1), (0, 0, 0))),
        (sc.Invariance(sc.Rotate(30, axes=(0, 2))), Rotation((0, 2), 30)),
        (sc.Causal(), Cut((2,), 0)),
        (sc.Causal((0, -2), latency=-1), Cut((0, 1), -1)),
        (sc.Agrees(abs), OtherModel(abs)),
    ],
    ids=repr,
)
def test_how_the_moved_run_differs(claim, motion):
    assert only(claim).motion == motion


@pytest.mark.parametrize(
    ("claim", "traits", "moved"),
    [
        (E(sc.Shift(1, 0)), {"is_on_the_grid", "moves_pixels"}, [1]),
        (E(sc.Roll(0, 1)), {"is_on_the_grid", "moves_pixels", "wraps"}, [2]),
        (E(sc.Transpose()), {"is_on_the_grid", "moves_pixels", "turns"}, [1, 2]),
        (E(sc.Flip(0)), {"is_on_the_grid", "moves_pixels", "turns"}, [0]),
        (E(sc.Rotate(30)), {"moves_pixels", "turns"}, [1, 2]),
        (sc.Causal(), {"is_on_the_grid", "is_about_time"}, []),
        (sc.Agrees(abs), {"is_on_the_grid"}, []),
    ],
    ids=repr,
)
def test_what_kind_a_relation_is_and_which_axes_it_moves(claim, traits, moved):
    relation, every = only(claim), ("is_on_the_grid", "moves_pixels", "wraps", "turns", "is_about_time")
    assert {trait for trait in every if getattr(relation, trait)} == traits
    assert [axis for axis in range(3) if relation.motion.moves(axis)] == moved
    assert relation.offset_symbols == set()


def test_every_offset_is_no_symbol_of_a_users():
    free, partly, named = (only(E(shift)) for shift in (sc.Shift(), sc.Shift(axes=-1), sc.Shift(n, 2)))
    assert free.motion.is_free and partly.motion.is_free and not named.motion.is_free
    assert named.offset_symbols == {n} and len(set(free.motion.offsets)) == 3
    assert sc.Shift().is_free and not sc.Shift(n).is_free and not sc.Flip().is_free


def test_the_matrix_of_a_rotation_turns_as_a_quarter_turn_does():
    np.testing.assert_allclose(Rotation((0, 1), 90).matrix, sc.Rot90().matrix, atol=1e-15)


def test_a_relation_holds_the_options_of_its_claim():
    claim = E(sc.C4, interior=True, margin=2, channels="vector", input_channels=[1, 2, 3, 0], stride=0.5)
    first, second, _ = claim.relations(2)
    assert (first.region, first.stride, first.follows) == (Region(True, 2), (Fraction(1, 2),), True)
    assert second.output_channels == ((-1, 0), (0, -1)) and np.argmax(second.input_channels, 1).tolist() == [2, 3, 0, 1]
    plain = only(E(sc.Flip(), margin=None, channels="any"))
    assert (plain.region, plain.input_channels, plain.output_channels) == (Region(), None, "any")


def test_an_element_keeps_its_name_on_channels_last_data():
    relation = only(E(sc.Flip()), 4, (1, 2))
    assert (relation.name, relation.symmetry) == (sc.Flip(), sc.Flip(2))
    assert Relation.of(sc.Flip(0), 2, follows=True).name == sc.Flip(0)


def test_the_relation_of_a_witness_is_found_by_what_its_element_does():
    turns, shifts = E(sc.D4).relations(3), sc.Invariance(sc.Shift(axes=(0, 2))).relations(3)
    assert Relation.among(turns, None, 3) is turns[0] is Relation.among(turns, sc.Flip(0), 3)
    assert Relation.among(turns, sc.Flip((2, 1)), 3).element == sc.Rot90(2)
    assert Relation.among(turns, sc.Rotate(30), 3) is turns[0]
    found = Relation.among(shifts, sc.Shift(4, 0, 5), 3)
    assert (found.element, found.motion.edge) == (sc.Shift(4, 5, axes=(0, 2)), Edge.BLANK)


def test_a_tile_is_the_whole_moved_back_to_its_start():
    relation = tile_relation((1, 2), 3, [Placement(4, range(1, 3), 5), Placement(0, range(2), 0)])
    assert relation.motion.offsets == (0, -4, 0) and relation.region.kept == (Kept(1, 3, 5), Kept(0, 2, 0))


@pytest.mark.parametrize(
    ("claim", "axes", "ndim"),
    [
        (E(sc.Shift()), None, 2),
        (E(sc.Shift(1)), None, 1),
        (E(sc.Shift(1, axes=0)), (0,), None),
        (E(sc.Flip()), None, None),
        (E(sc.Oh), None, 3),
        (E(sc.Group(sc.Flip(-1), sc.Flip(-3))), (-3, -1), None),
        (sc.Causal(), (-1,), 1),
        (sc.Causal((-1, -3)), (-1, -3), 3),
        (sc.Causal((-1, 0)), (-1, 0), None),
        (sc.Agrees(abs), (), None),
    ],
    ids=repr,
)
def test_what_a_claim_tells_of_the_axes(claim, axes, ndim):
    assert (claim.moved_axes, claim.implied_ndim) == (axes, ndim)


@pytest.mark.parametrize(
    ("symmetry", "spatial", "axes"),
    [
        (sc.Shift(1), (1, 2), None),
        (sc.Shift(1), (0, 1), (1,)),
        (sc.Shift(), (1, 2), (1, 2)),
        (sc.Shift(1, axes=-2), (0, 1), (-2,)),
        (sc.Flip(), (1,), (1,)),
        (sc.C4, (0, 1), (0, 1)),
    ],
    ids=repr,
)
def test_axes_are_spelled_out_unless_the_trailing_ones_are_meant(symmetry, spatial, axes):
    assert symmetry.placed(3, spatial).axes == axes


def test_a_flip_names_its_axes_as_it_was_given_them():
    assert [flip.axis for flip in (sc.Flip(), sc.Flip(0), sc.Flip((0, 1)), sc.Flip(-2, axes=(1, 2)))] == [
        -1,
        0,
        (0, 1),
        1,
    ]
    assert sc.Flip(0).on(None) == sc.Flip() and (sc.Causal(1).axis, sc.Causal((1, 2)).axis) == (1, (1, 2))


def test_a_group_of_the_identity_has_it_as_its_one_element():
    claim = E(sc.Group(sc.Rot90(0)), channels="vector")
    assert only(claim).output_channels == ((1, 0), (0, 1)) and only(claim).motion.signs == (1, 1, 1)


def test_the_quotients_of_a_group_are_those_of_its_matrices():
    for g, row in zip(sc.D4.matrices, sc.D4.quotients, strict=True):
        assert all(np.array_equal(g @ sc.D4.matrices[q], h) for q, h in zip(row, sc.D4.matrices, strict=True))


def test_a_group_moves_to_other_axes_and_back():
    moved = sc.C4(axes=(0, 1))
    assert moved().axes == (0, 1) and moved.on(None) == sc.C4 and sc.Group(sc.Flip()).name == "Group(Flip())"
    assert only(E(sc.Group(sc.Flip(0)), channels={sc.Flip(0): [[-1]]})).output_channels == ((-1,),)
    assert [type(element) for element in sc.O.elements()] == [sc.Turn] * 23 and sc.Flip(-3) in sc.Oh.elements()


def test_a_group_keeps_its_name_and_a_rate_becomes_a_float():
    assert repr(sc.Group(sc.Flip(), name="mirror")) == "mirror"
    assert sc.Causal(sample_rate=Fraction(1, 3)).sample_rate == 1 / 3


def test_channels_may_come_from_a_function_of_the_element():
    claim = E(sc.C4, channels=lambda turn: [[(-1) ** turn.k]])
    assert [relation.output_channels for relation in claim.relations(2)] == [((-1,),), ((1,),), ((-1,),)]


def test_agreements_are_equal_if_their_models_are_one():
    assert sc.Agrees(abs) == sc.Agrees(abs) != sc.Agrees(round) and sc.Agrees(abs) != abs
    assert [sc.Agrees(other).name for other in ("a/b.onnx", abs, sc.ReLU())] == ["b.onnx", "abs", "ReLU"]
    assert sc.Agrees(type("ModelProto", (), {})()).name == "ModelProto"
    assert pickle.loads(pickle.dumps(sc.Agrees(abs))).other is abs


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: sc.Shift(n)(np.ones(3)), "give numbers"),
        (lambda: sc.Shift(1, n)(np.ones((3, 3))), "give numbers"),
        (lambda: sc.Shift().locate(2, ()), "acts on 0 axes"),
        (lambda: sc.Shift(1, 2, axes=(0, 0)), "twice"),
        (lambda: sc.Flip((0, 2), axes=(0, 1)), "only 2"),
        (lambda: sc.Flip(-3, axes=(0, 1)), "only 2"),
        (lambda: sc.Turn([1, 0]), "exactly one"),
        (lambda: sc.Turn([[0.5, 0.5], [0.5, 0.5]]), "exactly one"),
        (lambda: sc.Turn([[1, 0], [1, 0]]), "exactly one"),
        (lambda: sc.Turn([[1, 1], [0, 0]]), "exactly one"),
        (lambda: sc.Turn([[1, 0, 0], [0, 1, 0], [0, 1, 0]]), "exactly one"),
        (lambda: sc.Turn([[1, 0, 0], [0, 1, 1], [0, 0, 0]]), "exactly one"),
        (lambda: sc.Turn([[1, 0, 0], [0, 0.5, 0.5], [0, 0.5, 0.5]]), "exactly one"),
        (lambda: sc.Rotate("30"), "finite"),
        (lambda: sc.symmetric_kernel((3,), sc.Shift(1)), "not a finite group"),
        (lambda: sc.Group(), "flips and turns"),
        (lambda: sc.Group(sc.Flip(), sc.Shift(1)), "flips and turns"),
        (lambda: E(sc.Flip(), channels=[0, 0]), "permutation"),
        (lambda: E(sc.Flip(), channels=np.ones((1, 1, 1))), "square"),
        (lambda: E(sc.Flip(), channels=np.ones((0, 0))), "square"),
        (lambda: E(sc.Flip(), channels=1), "square"),
        (lambda: E(sc.D4, channels={sc.Rot90(): [0], sc.Flip(): [0, 1]}), "one size"),
        (lambda: E(sc.C4, channels={sc.Rot90(): [0], sc.Shift(1): [0]}), "use elements of C4"),
        (lambda: E(sc.C4, channels={sc.Flip(0): [0]}), "use elements of C4"),
        (lambda: E(sc.Flip(), stride=(1, -1)), "positive"),
        (lambda: E(sc.Flip(), stride="far"), "positive"),
        (lambda: sc.Causal((1, 1)), "twice"),
        (lambda: sc.Causal((2, -1)).relations(3), "no axis twice"),
        (lambda: sc.Causal(2).relations(3, (1,)), r"positions of the input lie along the axes \(1,\)"),
        (lambda: sc.Causal(3).relations(3), r"the input has the axes \(0, 1, 2\)"),
        (lambda: sc.Causal(stride=(1, 2)), "2 entries"),
        *((lambda rate=rate: sc.Causal(sample_rate=rate), "sample_rate") for rate in (0, np.inf, True, "16k")),
        (lambda: sc.Agrees(3), "of type int"),
        (lambda: sc.prove(sc.ReLU(), sc.Causal), r"call it: Causal\(...\)"),
        (lambda: sc.prove(sc.ReLU(), int), r"not a claim.*Causal\(\) or Agrees"),
    ],
)
def test_a_mistake_is_refused(mistake, message):
    with pytest.raises(sc.SymconvError, match=message):
        mistake()
