"""Near misses that need a second axis: what a rewrite does along one must leave the other alone."""

import math

import numpy as np
import pytest

import symconv as sc
from symconv.graph.functions import Running
from symconv.graph.primitives import Join, Pointwise, Resample, Scan, Window
from symconv.graph.weights import Known
from symconv.rewrites.carries import with_scans_joined
from symconv.rewrites.composing import composed
from symconv.rewrites.flips import without_undone_flips
from symconv.rewrites.frames import with_frames_on_grid
from symconv.rewrites.mosaics import as_mosaics
from symconv.rewrites.overlaps import with_overlaps_added
from tests.proofs.building import P, S, conv, crop, every, fixed, gather, pad, pick, pool, reverse, stretch, table
from tests.rewrites.comparing import count, rewritten

SHAPE, ID = (6, 4), sc.Identity()
TOTAL = fixed(Scan(0, Running("sum")))
TOP, BOTTOM, LAST_ROW = crop((0, 0), (3, 0)), crop((3, 0), (0, 0)), crop((2, 0), (0, 0))


def rows(*pieces):
    return fixed(Join(0), *pieces, rank=2)


@pytest.mark.parametrize(
    ("end", "is_joined"),
    [
        (S(LAST_ROW, pool("sum")), True),
        (S(LAST_ROW, pool("max", 1), pool("sum")), False),
        (S(LAST_ROW, pool("sum", 0, 1)), False),
        (S(crop((1, 0), (0, 0)), pool("sum")), False),
        (S(pad((0, 1), (0, -1), "circular"), LAST_ROW, pool("sum")), False),
        (S(crop((1, 0), (1, 0)), pool("sum")), False),
    ],
)
def test_a_total_is_carried_only_by_the_whole_last_row(end, is_joined):
    model = P(S(BOTTOM, TOTAL), S(TOP, TOTAL, end))
    scans = [node for node in rewritten(with_scans_joined, model, SHAPE).nodes if isinstance(node.op, Scan)]
    assert (scans[-1].sides == SHAPE) == is_joined


def test_a_carry_that_is_spread_over_the_other_axis_is_not_resumed():
    narrow = pool("max", 1)
    carry = pick([[0]], "sum", S(TOP, narrow, pool("sum")), pool("sum"))
    assert count(rewritten(with_scans_joined, P(S(BOTTOM, narrow, TOTAL), carry), SHAPE), Join) == 0


def test_a_broadcast_is_reversed_along_the_axis_that_it_does_not_repeat():
    means = S(pool("mean"), stretch(*SHAPE))
    model = S(reverse(0), reverse(0), P(ID, S(means, reverse(0, 1))))
    assert count(rewritten(without_undone_flips, S(crop((0, 0), (0, 0)), model), SHAPE), Resample) == 1


FRAME = crop((0, 0), (5, 0))


@pytest.mark.parametrize(
    "model",
    [
        P(S(FRAME, pool("sum")), S(FRAME, sc.Abs())),
        fixed(Join(1), S(FRAME, pool("sum")), S(FRAME, pool("max"), pool("sum")), rank=2),
    ],
)
def test_only_a_broadcast_gives_a_frame_back(model):
    whole = S(model, pool("max"), pool("max", 1), stretch(*SHAPE))
    assert len(rewritten(with_frames_on_grid, whole, SHAPE).nodes) == len(whole.graph(SHAPE).nodes)


ROLLED = table([2, 3, 0, 1])
ONES = S(pad((5, 0), (0, 0), fill=1), crop((0, 0), (10, 0)))  # a row, from far out in the padding


@pytest.mark.parametrize(
    ("model", "primitives"),
    [
        (S(rows(ID, sc.Abs()), crop((0, 0), (6, 0))), ""),
        (rows(ID, ONES, pad((-5, 0), (1, 0), fill=2), ID), "Pad Pad Pad Join"),
        (gather(None, ROLLED), "Pad Pad Join"),
        (gather(table([3, 4, 5, 0, 1, 2]), ROLLED), "Resample"),
    ],
)
def test_what_a_mosaic_sees_through(model, primitives):
    assert " ".join(type(node.op).__name__ for node in rewritten(as_mosaics, model, SHAPE).nodes[1:]) == primitives


def test_overlapping_bands_are_added_before_the_convolution():
    full = S(
        pad((1, 1), (1, 1)), fixed(Window((2, 2), (1, 1), (1, 1), "conv", Known.of(np.array([[[[1, 2], [3, 5]]]]))))
    )
    model = P(S(TOP, full, pad((0, 0), (3, 0))), S(BOTTOM, full, pad((3, 0), (0, 0))))
    assert count(rewritten(with_overlaps_added, model, SHAPE), Pointwise) == 0


ROW = conv([[1, 2]])


@pytest.mark.parametrize(
    "model",
    [
        S(pool("max"), every(1, 1), crop((0, 1), (0, 0)), every(1, 2)),
        S(conv([[1, 2]], bias=1), pad((1, 0), (0, 0), "reflect"), conv([[1], [2]])),
    ],
)
def test_a_pad_between_two_convolutions_moves_to_the_front(model):
    assert count(rewritten(composed, model, SHAPE), Window) == 1


@np.errstate(all="ignore")
def test_rows_are_not_multiplied_out_without_an_inexact_column_before_them():
    column = fixed(Window((2, 1), (1, 1), (1, 1), "conv", Known.of(np.array([[[[1], [math.inf]]]]))))
    assert count(rewritten(composed, S(column, ROW, ROW), SHAPE), Window) == 3
