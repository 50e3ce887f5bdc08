"""Where the window of each output lies, and where flips are centred."""

from fractions import Fraction

import pytest
import sympy as sp

import symconv as sc
from symconv.graph.boxes import boxes
from symconv.graph.centres import mirror_centres
from symconv.graph.functions import Running
from symconv.graph.primitives import Join, Scan
from tests.proofs.building import P, S, constant, crop, every, fixed, gather, pad, spread, table

ID, HALF = sc.Identity(), Fraction(1, 2)


def join(*pieces):
    return fixed(Join(0), *pieces, rank=1)


# Each on 8 pixels, with the stride and the two ends of the first window.
BOXES = {
    "branches": (P(S(pad(2, 0), every(1, size=3)), S(pad(0, 1), every(1, size=2))), (1, -2, 1)),
    "a table that pools": (gather(table([[0, 1], [2, 3], [4, 5], [6, 7]], stride=2)), (2, HALF, HALF)),
    "a table behind a stride": (S(every(2), gather(table([0, 3], stride=3))), (6, 0, 0)),
    "a table with taps of zero": (gather(table([[0, 2], [3, 7]], [[0, 1], [1, 0]])), (1, 2, 2)),
    "a table that starts with nothing": (gather(table([5, 1, 2], [[0], [1], [1]])), (1, 0, 0)),
    "no table": (S(crop(1, 0), gather(None)), (1, 1, 1)),
    "a scan": (S(crop(1, 0), fixed(Scan(0, Running("sum")))), (1, 1, 1)),
    "its last carry": (fixed(Scan(0, Running("sum"), final=True), rank=1), None),
    "pieces that line up": (join(crop(0, 4), crop(4, 0)), (1, 0, 0)),
    "pieces of one centre": (join(crop(0, 4), S(crop(3, 0), every(1, size=3))), (1, -1, 1)),
    "pieces that overlap": (join(crop(0, 4), crop(3, 0)), None),
    "pieces of two strides": (join(crop(0, 6), S(crop(4, 0), every(2))), None),
    "a piece beside a constant": (join(ID, constant([[1, 2]])), None),
}


@pytest.mark.parametrize("name", BOXES)
def test_the_box_of_an_output(name):
    model, box = BOXES[name]
    graph = S(crop(0, 0), model).graph((8,))
    assert boxes(graph, 0).get(graph.output) == box


def test_pieces_side_by_side_share_a_box_along_the_other_axis():
    graph = fixed(Join(1), crop((1, 0), (0, 0)), crop((0, 0), (1, 0)), rank=2).graph((4, 4))
    assert boxes(graph, 0)[graph.output] == (1, 0, 1)


def test_the_ends_of_a_box_may_be_symbols():
    k = sp.Symbol("k", integer=True, positive=True)
    graph = P(every(1, size=3), every(1, size=k)).graph(None)
    assert [boxes(graph, 0)[graph.output].high.subs(k, size) for size in (2, 5)] == [2, 4]


@pytest.mark.parametrize(
    ("model", "centres"),
    [
        (S(pad(1, 1), every(2, size=3)), (0, 0)),
        (S(crop(1, 0), every(2, size=2)), (3, 0)),
        (S(spread(2), pad(1, 0), every(1, size=2)), (0, 1)),
        (S(every(2, size=2), spread(2), pad(1, 0)), (1, 2)),
        (S(spread(3), pad(1, 0)), (0, 2)),
        (S(spread(3), crop(1, 0)), (2, 4)),
        (S(crop(1, 0), every(1, size=2), spread(2)), (4, 2)),
        (S(spread(2), every(1, size=2), every(2)), None),
    ],
)
def test_the_centres_of_a_flip(model, centres):
    assert mirror_centres(model.graph(None), 0) == centres
