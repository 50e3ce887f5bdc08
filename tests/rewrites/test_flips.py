"""Which flips cancel, and whose name those bear that are left."""

import pytest

import symconv as sc
from symconv.graph.functions import Running
from symconv.graph.primitives import Resample, Scan
from symconv.rewrites.flips import without_undone_flips
from tests.proofs.building import P, S, constant, conv, fixed, gather, pad, pool, reverse, spread, table
from tests.rewrites.comparing import count, rewritten

FLIP, ID = reverse(0), sc.Identity()


@pytest.mark.parametrize(
    ("layer", "primitives"),
    [
        (sc.Conv((1,)), "Window"),
        (conv([1, 2]), "Window"),
        (S(spread(2), pad(1, 1)), "Spread Pad"),
        (S(FLIP, spread(2), FLIP, conv([1, 2])), "Spread Window"),
    ],
)
def test_what_is_left_of_a_layer_between_two_flips(layer, primitives):
    simpler = rewritten(without_undone_flips, S(FLIP, layer, FLIP), (8,))
    assert " ".join(type(node.op).__name__ for node in simpler.nodes[1:]) == primitives


def test_a_statistic_needs_no_flip():
    model = S(P(pool("max"), FLIP), FLIP)
    assert count(rewritten(without_undone_flips, S(conv([1, 2]), model), (8,)), Resample) == 0


def test_one_reversed_branch_does_not_reverse_the_others():
    model = S(conv([1, 2]), FLIP, FLIP, P(ID, FLIP))
    assert count(rewritten(without_undone_flips, model, (8,)), Resample) == 1


@pytest.mark.parametrize(
    "layer", [ID, P(constant([[3]]), ID), fixed(Scan(0, Running("sum"))), gather(table([0, 0, 2, 3, 5]))]
)
def test_a_flip_that_is_left_keeps_the_name_of_its_layer(layer):
    graph = S(conv([1, 2]), FLIP, FLIP, FLIP, layer, conv([1, 2])).graph((8,))
    assert without_undone_flips(graph).output.origin == graph.nodes[4].origin
