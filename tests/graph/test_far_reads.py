"""Reads on long axes, of which only some are stored, and reads through the rarer primitives."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import symconv as sc
from symconv.graph.bands import Band, Bound
from symconv.graph.functions import Running
from symconv.graph.last_reads import last_reads
from symconv.graph.primitives import Attend, Join, Opaque, Scan, Space, Window
from symconv.graph.raster_reads import raster_reads
from symconv.graph.reach import channels, reaches
from symconv.graph.spoiling import carried, rows_differ, spoiled_map, spoiled_spans
from symconv.graph.weights import Known
from tests.proofs.building import S, cat, crop, every, fixed, gather, pad, pick, pool, spread, table

ID, SO_FAR = sc.Identity(), fixed(Scan(0, Running("max")), rank=1)


def repeat(factor):
    return S(spread(factor), pad(factor - 1, 0), every(1, size=factor, op="max"))


def join(*pieces):
    return fixed(Join(0), *pieces, rank=1)


@pytest.mark.parametrize(
    "model",
    [
        repeat(3),
        S(spread(4), pad(1, 0)),
        S(join(crop(20, 19), ID), repeat(3), SO_FAR),
        S(join(crop(9, 30), ID), spread(4), SO_FAR),
        S(join(crop(9, 30), ID), spread(2), crop(3, 0), every(2), SO_FAR),
        S(spread(2), crop(1, 0), every(2), SO_FAR),
    ],
)
def test_the_last_reads_and_their_lookahead(model):
    graph, seen = model.graph((40,)), model(np.arange(1, 41)) - 1  # each output is the largest pixel that it reads
    seen, reads = np.where(seen < 0, -math.inf, seen), last_reads(graph, 0)[graph.output]
    positions = np.arange(len(seen))
    assert np.array_equal(reads.at(positions), seen)
    for p, q in itertools.product(range(1, 6), range(3, 15)):
        excess, found = seen - positions * p // q, reads.lookahead(Fraction(p, q))
        assert found == (None if excess.max() == -math.inf else (excess.max(), excess.argmax()))


def test_what_cannot_be_seen_into_reads_up_to_the_last_pixel():
    graph = fixed(Opaque(Space(1, (3,), (True,)), "hides"), rank=1).graph((8,))
    assert last_reads(graph, 0)[graph.output].at(np.arange(3)).tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("before", "after", "shape", "is_known"),
    [
        ((0, 1), (0, 0), (4096, 4096), False),
        ((0, 0), (0, 1), (4096, 4096), False),
        ((0, 0), (0, 0), (4096, 4096), True),
        ((0, 1), (0, 1), None, True),
    ],
)
def test_one_cycle_cannot_tell_what_a_boundary_rule_reads(before, after, shape, is_known):
    graph = pad(before, after, "circular").graph(shape)
    assert (raster_reads(graph, [0, 1], {})[graph.output].last.max() < math.inf) == is_known


def window(kernel, *, learned):
    kernel = np.array(kernel)
    return fixed(Window(kernel.shape[2:], (1,), (1,), "conv", Known.of(kernel, learned=learned)), rank=1)


BOTH, FIRST = cat(crop(0, 2), crop(2, 0)), pick([[0]])  # the second channel reads two pixels ahead


def narrowed(*layers):
    graph = S(*layers).graph((8,))
    found = channels.narrowed(graph, 0, {node: own[0] for node, own in reaches(graph).items()})
    return found.reaches[graph.output].last(0), graph.output in found.loose


@pytest.mark.parametrize(
    ("layers", "last", "is_loose"),
    [
        ([FIRST], 0, False),
        ([window([[[1], [0]]], learned=False)], 0, False),
        ([window([[[1], [0]]], learned=True)], 2, False),
        ([window([[[1], [0]], [[0], [1]]], learned=True), FIRST], 2, False),
        ([every(1, size=2), FIRST], 1, False),
        ([gather(None), FIRST], 0, False),
        ([gather(table([3, 4, 5])), FIRST], 5, True),
        ([join(crop(0, 3), crop(3, 0)), FIRST], 2, True),
    ],
)
def test_a_channel_is_dropped_by_fixed_zeros_but_not_by_learned_ones(layers, last, is_loose):
    assert narrowed(BOTH, *layers) == (last, is_loose)


def test_channels_that_cost_too_much_to_follow_are_loose(monkeypatch):
    monkeypatch.setattr(channels, "_MOST_VALUES", 0)
    assert narrowed(BOTH, FIRST) == (2, True)


def test_a_spoiled_first_carry_spoils_a_whole_scan():
    graph = fixed(Scan(0, Running("sum"), reverse=True), ID, pool("sum"), rank=1).graph((4,))
    assert spoiled_map(graph).all() and carried(graph.output, 0, [(), ((0, 1),)]) == ((0, 4),)


@pytest.mark.parametrize(
    ("band", "row", "between"),
    [
        (Band(Bound(-1), Bound(0)), [1, 1, 0, 0, 1], [1, 0, 0, 0, 0]),
        (Band(Bound(0), Bound(2)), [1, 0, 1, 1, 1], [0, 0, 0, 1, 1]),
    ],
)
def test_attention_spoils_no_row_between_the_taps_of_a_transposed_convolution(band, row, between):
    gapped = S(pad((0, 1), (0, 1)), sc.ConvTranspose(weights=[[1]], stride=(2, 1)))
    graph = fixed(Attend((None, band), 1, 1, 1), gapped, gapped, gapped, rank=2).graph((2, 3))
    assert spoiled_map(graph).tolist() == [row, between, row]


def test_a_pool_carries_any_position_to_its_only_one():
    assert carried(pool("sum").graph((4,)).output, 0, [((2, 3),)]) == ((0, 1),)


def test_a_spoiled_map_has_no_collapsed_axes():
    assert spoiled_map(pool("sum", 0).graph((3, 4), ndim=2)).shape == (4,)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("along", [0, 1])
def test_the_rows_of_joined_pieces_differ_only_along_another_axis(axis, along):
    edge = np.eye(2, dtype=int)[axis]
    graph = fixed(Join(along), pad(edge, -edge), ID, rank=2).graph((3, 3))
    assert rows_differ(graph.output, spoiled_spans(graph)) == (axis != along)
