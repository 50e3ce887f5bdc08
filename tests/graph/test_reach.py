"""The stride, period and spoiled rows that each kind of primitive gives, and the ways to work a long window out."""

import math

import pytest
import sympy as sp

import symconv as sc
from symconv.graph.bands import PAST, Band, Bound
from symconv.graph.functions import Running
from symconv.graph.patterns import Index, applied
from symconv.graph.primitives import Attend, Join, Scan, Window
from symconv.graph.reach import output_reach, reaches, reduced_axes, rules
from symconv.graph.spoiling import has_gaps, spoiled_map, spoiled_spans
from tests.graph.test_reads import drawn
from tests.proofs.building import (
    P,
    S,
    constant,
    crop,
    every,
    fixed,
    gather,
    pad,
    pick,
    pool,
    spread,
    stretch,
    table,
)

ID, RAMP, SHUFFLED = sc.Identity(), constant([range(8)]), gather(table([1, 0, 3, 2, 5, 4, 7, 6]))
LAST = fixed(Scan(0, Running("sum"), final=True), rank=1)
FRAMES = [S(crop(n, 7 - n), pool("sum"), stretch(1)) for n in range(3)]


def join(*pieces):
    return fixed(Join(0), *pieces, rank=1)


def attending(band=PAST, bias=None, inputs=(ID, ID, ID)):
    return fixed(Attend((band,), 1, 1, 1, bias=bias), *inputs, rank=1)


def halves(first, second):
    return join(S(crop(0, 4), first), S(crop(4, 0), second))


# Each with its stride, its period, and whether it has read the whole axis or is a table.
REACHES = {
    "a constant that varies": (RAMP, None, None, ""),
    "a constant that does not": (constant([[1]]), None, 1, ""),
    "a constant, padded and pooled": (
        S(constant([[1]]), stretch(8), pad(1, 0), every(2, size=2), spread(1)),
        None,
        1,
        "",
    ),
    "a constant with zeros between": (S(constant([[1]]), stretch(8), spread(2)), None, None, ""),
    "a ramp through a table": (S(RAMP, spread(1), SHUFFLED), None, None, ""),
    "a pool": (S(every(2), pool("sum")), None, 2, "whole"),
    "a pool of a ramp": (S(P(ID, RAMP), pool("sum")), None, None, "whole"),
    "flattening": (pool("flatten"), None, None, "whole"),
    "a last carry": (S(every(2), LAST), None, 2, "whole"),
    "a last carry of a ramp": (fixed(LAST.make(None), ID, S(RAMP, pool("sum")), rank=1), None, None, "whole"),
    "a frame that is repeated": (join(P(ID, S(crop(0, 7), pool("sum")))), 1, 1, "whole"),
    "frames that are stacked": (join(*FRAMES), 1, 1, ""),
    "attention in blocks": (attending(Band(Bound(0, 4), Bound(3, 4))), 1, 4, ""),
    "a bias with a period": (attending(bias=applied("remainder", Index(-1), 3)), 1, 3, ""),
    "a bias without one": (attending(bias=Index(-1)), 1, None, ""),
    "a scan of a constant": (S(constant([[1]]), stretch(8), fixed(Scan(0, Running("sum")))), None, None, ""),
    "a formula with a period": (sc.Formula(lambda X, i: sp.Mod(i, 20) * X[i]), 1, 20, ""),
    "a formula with a sign": (sc.Formula(lambda X, i: (-1) ** i * X[i]), 1, 2, ""),
    "a formula without one": (sc.Formula(lambda X, i: sp.Mod(i, sp.Symbol("k")) * X[i]), 1, None, ""),
    "branches of two scales": (P(crop(0, 4), every(2)), 1, None, "tabled"),
    "a branch through a table": (P(S(SHUFFLED, every(2)), crop(0, 4)), 1, None, "tabled"),
    "a table beside a plain branch": (P(ID, SHUFFLED), 1, None, "tabled"),
    "chunks that line up": (halves(every(2), every(2)), 2, 2, ""),
    "chunks through two strides": (halves(every(2, size=2), S(every(1, size=2), every(2))), 2, None, ""),
    "chunks through two windows": (
        halves(S(pad(0, 1), every(1, size=2)), S(pad(1, 0), every(1, size=2))),
        1,
        None,
        "tabled",
    ),
    "chunks through two selections": (S(pick([[0], [0]]), halves(pick([[0]]), pick([[1]]))), 1, None, ""),
    "a chunk with a ramp": (halves(*[P(ID, constant([range(4)]))] * 2), 1, None, ""),
    "a chunk that is pooled": (halves(ID, P(ID, pool("sum"))), 1, None, "whole"),
    "chunks as blocks": (halves(*[every(3)] * 2), 2, 4, ""),
    "chunks through tables": (halves(*[gather(table([0, 1, 2, 3]))] * 2), 1, None, "tabled"),
    "a first frame of its own": (join(crop(0, 7), every(1, size=2)), 1, 1, ""),
    "a first frame that reads ahead": (join(crop(1, 6), every(1, size=2)), 1, None, "tabled"),
    "a first frame that reads further back": (
        join(S(pad(2, -7), every(1, size=3)), every(1, size=2)),
        1,
        None,
        "tabled",
    ),
    "a first frame that reads as far back": (
        join(S(pad(1, -7), every(1, size=2, op="max")), every(1, size=2)),
        1,
        1,
        "",
    ),
    "a first frame with a ramp": (join(S(P(ID, RAMP), crop(0, 7)), every(1, size=2)), 1, None, ""),
    "first frames of which one reads ahead": (join(S(crop(0, 5), every(2)), every(1, size=3)), 1, None, "tabled"),
    "one chunk through a table": (halves(gather(table([0, 1, 2, 3])), ID), 1, None, "tabled"),
    "chunks with zeros between as blocks": (halves(*[S(every(3), spread(2))] * 2), 1, 4, ""),
    "chunks through two windows of one span": (
        halves(*(S(pad(0, 2), own) for own in (every(1, size=3), fixed(Window((2,), (1,), (2,), "sum"))))),
        1,
        None,
        "",
    ),
    "chunks of which one is cropped twice": (halves(crop(0, 0), ID), 1, 1, ""),
    "a ramp with no zeros between": (S(RAMP, spread(1)), None, None, ""),
    "a period longer than the map": (P(*(S(every(n), spread(n), crop(0, n + 2)) for n in (2, 3))), 1, 6, ""),
    "a short piece beside a long one": (join(S(crop(0, 4), every(2)), ID), 1, None, "tabled"),
    "a long constant beside a piece": (join(RAMP, S(crop(0, 4), every(2))), 2, None, "tabled"),
}


@pytest.mark.parametrize("name", REACHES)
def test_stride_and_period(name):
    model, stride, period, flags = REACHES[name]
    (reach,) = output_reach(S(crop(0, 0), model).graph((8,)))
    assert (reach.stride, reach.period, reach.whole, reach.tabled) == (
        stride,
        period,
        flags == "whole",
        flags == "tabled",
    )
    assert all(type(end) is int or math.isinf(end) for end in reach.lows + reach.highs)


def test_an_output_of_a_table_may_read_nothing():
    (reach,) = output_reach(gather(table([0, 1], [[0], [1]])).graph((8,)))
    assert (reach.lows, reach.highs) == ((math.inf, 1), (-math.inf, 1))


def test_a_scan_across_a_ramp_gives_it_no_period():
    model = S(constant([[[1, 2], [3, 4]]]), fixed(Scan(1, Running("sum"))))
    assert output_reach(model.graph((2, 2)))[0].period is None


SUMS = Scan(0, Running("sum"))


@pytest.mark.parametrize(
    ("model", "sides", "axes"),
    [
        (S(fixed(SUMS), LAST), (8,), [{0}]),
        (join(crop(0, 4), fixed(SUMS, crop(4, 0), S(crop(0, 4), LAST))), (8,), [set()]),
        (join(*FRAMES[:2]), (8,), [set(), set()]),
        (fixed(Join(1), *[pool("sum")] * 2, rank=2), (1, 8), [{0}, {0}]),
    ],
)
def test_only_what_is_joined_again_keeps_its_place_through_a_reduction(model, sides, axes):
    assert list(reduced_axes(model.graph(sides)).values()) == axes


def test_branches_of_two_scales_part_on_the_infinite_grid():
    assert output_reach(P(ID, every(2)).graph(None))[0].whole


@pytest.mark.parametrize("start", range(0, 60, 10))
def test_a_long_window_has_one_reach_however_it_is_worked_out(start, monkeypatch):
    graphs = [drawn(seed, "windows") for seed in range(start, start + 10)]
    expected = list(map(reaches, graphs))
    monkeypatch.setattr(rules, "_MOST_READS", 0)
    rules._windowed.cache_clear()
    assert list(map(reaches, graphs)) == expected


EDGE = pad(1, -1)


@pytest.mark.parametrize(
    ("model", "spans"),
    [
        (S(pad(0, 2), crop(7, 0), spread(3)), ((3, 7),)),
        (pool("sum"), ((0, 1),)),
        (P(EDGE, constant([[1]])), ((0, 1),)),
        (P(ID, pool("sum")), ((0, 8),)),
        (S(EDGE, every(1, size=3)), ((0, 1),)),
        (attending(Band(Bound(0), Bound(0)), inputs=(EDGE, ID, ID)), ((0, 1),)),
    ],
)
def test_spoiled_rows(model, spans):
    graph = S(crop(0, 0), model).graph((8,))
    assert spoiled_spans(graph)[graph.output] == spoiled_spans(graph, [0])[graph.output] == (spans,)
    assert spoiled_spans(graph, [])[graph.output] == ((),) and not has_gaps(graph)


def test_the_map_between_the_taps_of_a_transposed_convolution():
    piece = S(pad((1, 0), (-1, 0)), sc.ConvTranspose(weights=[[1]], stride=(1, 2)))
    graph = fixed(Join(1), piece, piece, rank=2).graph((2, 2))
    assert spoiled_map(graph).tolist() == [[True, False, True] * 2, [False] * 6]
    assert not spoiled_map(graph, graph.input).any()
