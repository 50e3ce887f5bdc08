"""The spaces of nodes, the graphs that a builder rejects, and the pads that it merges."""

import itertools
import random

import numpy as np
import pytest
import sympy as sp

from symconv import limits
from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.evaluation import apply
from symconv.graph.functions import Matmul, Recurrent, Running
from symconv.graph.nodes import Builder, Layout, descendants
from symconv.graph.primitives import Combine, Join, Opaque, Pad, Pointwise, Reduce, Scan, Table
from symconv.graph.spoiling import has_gaps
from symconv.graph.weights import Free, Known, Unknown
from tests.geometry.graphs import MODES, finished


def chain(graph, *ops):
    x = graph.input
    for op in ops:
        x = graph.add(op, x)
    return x


@pytest.mark.parametrize(
    ("ops", "space"),
    [
        ([Reduce((0,), "sum"), Reduce((1,), "flatten")], (8, (1, 1), (False, False))),
        ([Scan(1, Running("sum"), final=True)], (2, (3, 1), (True, False))),
        ([Scan(0, Recurrent("lstm", 2, 3), final=True)], (6, (1, 4), (False, True))),
    ],
)
def test_a_collapsed_axis_has_no_grid(ops, space):
    assert chain(Builder(2, (3, 4)), *ops).space == space


def test_a_function_that_mixes_channels_tells_their_number():
    graph = Builder(2, (3,))
    assert graph.add(Pointwise(Matmul(((1, 2), (2, 1)), 1)), graph.input, graph.input).channels == 1


@pytest.mark.parametrize(
    ("op", "other"),
    [
        (Join(0), Pad((0, 0), (0, 1))),
        (Join(0), Combine(np.zeros((1, 1), int))),
        (Join(0), Reduce((0,), "sum")),
        (lowerings.ADD, Pad((0, 0), (0, 1))),
        (lowerings.ADD, Pad((0, 0), (0, -3))),
    ],
)
def test_maps_that_do_not_agree_are_rejected(op, other):
    graph = Builder(2, (3, 4))
    with pytest.raises(SymconvError, match="joins maps"):
        graph.add(op, graph.input, chain(graph, other))


def test_a_collapsed_axis_cannot_be_joined():
    graph = Builder(1, (3,))
    with pytest.raises(SymconvError, match="joins maps"):
        graph.add(Join(0), *[chain(graph, Reduce((0,), "sum"))] * 2)


def test_what_cannot_be_seen_into_takes_maps_of_any_size():
    graph = Builder(1, (3,))
    assert graph.add(Opaque(graph.input.space, "hides"), graph.input, chain(graph, Pad((1,), (1,)))).sides == (3,)


def test_a_graph_may_not_grow_without_end(monkeypatch):
    monkeypatch.setattr(limits, "PRIMITIVES", 3)
    with pytest.raises(SymconvError, match="number of operations"):
        chain(Builder(1, (3,)), *[lowerings.pointwise("abs")] * 5)


def test_descendants_are_the_nodes_that_depend_on_a_source():
    graph, op = Builder(1, (3,)), lowerings.pointwise("abs")
    left, right = chain(graph, op), chain(graph, op)
    both = graph.add(lowerings.ADD, left, right)
    assert descendants(finished(graph, both).nodes, left) == {left, both}


def test_two_selections_take_alike_if_their_members_are_equal():
    def selections():
        return [Combine(), *(Combine(np.array(members)) for members in ([[0, 1]], [[1, 0]], [[0], [1]]))]

    for (m, a), (n, b) in itertools.product(enumerate(selections()), enumerate(selections())):
        assert a.takes_as(b) == (m == n)


def test_a_table_with_a_second_tap_is_no_reversal():
    reversal = Table.reversal(3)
    wider = reversal._replace(reads=reversal.reads.repeat(2, 1), weights=reversal.weights.repeat(2, 1))
    assert reversal.reverses(3) and not wider.reverses(3)


@pytest.mark.parametrize("flipped", [False, True])
def test_unknown_weights_have_the_same_entries_in_every_form(flipped):
    base, numbers = sp.IndexedBase("K"), np.array([5, 7, 11])
    weights = Free((1, 1, 3), Unknown("K", (3,)), base, flipped=flipped)
    order = [2, 1, 0] if flipped else [0, 1, 2]
    assert [weights.entry((0, 0, tap)) for tap in range(3)] == [base[n] for n in order]
    assert weights.array({"K": numbers}).ravel().tolist() == numbers[order].tolist()
    assert Free((1,), Unknown("K"), base).entry((0,)) == base.label


def value_of(node, image):
    return apply(node, [value_of(x, image) for x in node.inputs], {}) if node.inputs else image


def test_merging_pads_keeps_their_result():
    draw, image, merged = random.Random(0), np.arange(1, 43).reshape(1, 6, 7), 0
    for _ in range(300):
        graph, mode = Builder(1, (6, 7)), draw.choice(MODES)
        pads = [
            (*(tuple(draw.choices([0, 0, 0, 1, 2, -1], k=2)) for _ in range(2)), mode, draw.choice([0, 0, 9]))
            for _ in range(2)
        ]
        both = lowerings.pad(graph, lowerings.pad(graph, graph.input, *pads[0]), *pads[1])
        assert np.array_equal(value_of(both, image), value_of(chain(graph, *(Pad(*own) for own in pads)), image))
        merged += both.inputs == (graph.input,)
    assert merged > 40


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (((1, 0), (0, 0), "reflect"), ((0, 2), (0, 1), "reflect")),
        (((1, 0), (0, 0)), ((1, 0), (2, 0))),
        (((-1, 0), (0, 0), "circular"), ((0, -1), (0, 0), "reflect")),
    ],
)
def test_pads_that_add_up_to_one_are_merged(first, second):
    graph = Builder(1, (6, 7))
    assert lowerings.pad(graph, lowerings.pad(graph, graph.input, *first), *second).inputs == (graph.input,)


def test_a_transposed_convolution_has_gaps_if_an_output_reads_no_pixel():
    for size, stride, dilation in itertools.product([1, 2, 3], [1, 2], [1, 2]):
        graph, kernel = Builder(1, (6,)), Known.of(np.ones((1, 1, size)))
        y = lowerings.transposed_convolution(graph, graph.input, kernel, None, (stride,), (dilation,), (0,), (0,))
        model = graph.finish(y, Layout((6,), (0,)), Layout(y.sides, (0,)))
        assert has_gaps(model) == (value_of(y, np.ones((1, 6))) == 0).any()
