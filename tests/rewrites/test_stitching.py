"""The rewrites for batches, single frames, overlap-add and carried totals keep the values of random graphs."""

from contextlib import suppress
from functools import partial

import numpy as np

from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.evaluation import evaluate
from symconv.graph.functions import Running, Slot
from symconv.graph.nodes import Builder, Layout
from symconv.graph.primitives import Attend, Broadcast, Combine, Join, Pad, Pointwise, Reduce, Scan, Spread, Window
from symconv.graph.weights import Known, repeated
from symconv.rewrites.batches import unbatched
from symconv.rewrites.carries import with_scans_joined
from symconv.rewrites.frames import with_frames_on_grid
from symconv.rewrites.mosaics import as_mosaics
from symconv.rewrites.overlaps import with_overlaps_added

SIDE = 6


def numbers(rng, *shape):
    return Known.of(rng.integers(-3, 4, shape))


def with_parameter(name, weights):
    return Pointwise(lowerings.pointwise(name, Slot.INPUT, Slot.PARAMETER).function, (weights,))


def cut(graph, x, start, stop):
    return graph.add(Pad((-start,), (stop - x.sides[0],)), x)


def compare(rewrite, grow, seeds, measure, channels=2):
    """How often the rewrite changed the ``measure`` of a graph that ``grow`` makes. It never changes its values."""
    changed = 0
    for seed in range(seeds):
        rng, builder = np.random.default_rng(seed), Builder(channels, (SIDE,))
        with suppress(SymconvError):  # some map was left empty
            y = grow(rng, builder)
            output = Layout((y.channels, *y.sides), (1,)) if y.grid[0] else Layout((y.channels,), (None,))
            graph = builder.finish(y, Layout((channels, SIDE), (1,)), output)
            image, rewritten = rng.normal(size=(channels, SIDE)), rewrite(graph)
            assert rewritten.output.space == y.space, seed
            assert np.allclose(evaluate(rewritten, image), evaluate(graph, image)), seed
            changed += measure(rewritten) != measure(graph)
    return changed


def count_of(kind):
    return lambda graph: sum(isinstance(node.op, kind) for node in graph.nodes)


def random_layer(rng, graph, x, other):
    copies = int(rng.choice([n for n in (1, 2, 3, 4, 6) if x.channels % n == 0]))
    each, start = x.channels // copies, int(rng.integers(x.channels))
    kernel, bias = repeated(numbers(rng, 2, each, 1), copies), repeated(numbers(rng, 2), copies)
    same = [y for y in (other, x) if y.channels in (1, x.channels)]
    layers = [
        (Combine(), x, other),
        (Combine(np.arange(start, rng.integers(start, x.channels) + 1)[:, None]), x),
        (Combine(np.arange(each)[:, None] + start // each * each), x),
        (Combine(rng.integers(x.channels + other.channels, size=(rng.integers(1, 5), rng.integers(1, 3)))), x, other),
        (Combine(np.arange(x.channels)[:, None] // each * each), x),
        (Window((1,), (1,), (1,), "conv", kernel, bias if start else numbers(rng, 2 * copies), copies), x),
        (with_parameter("mul", repeated(numbers(rng, each), copies)), x),
        (lowerings.pointwise("sub", Slot.INPUT, Slot.INPUT), same[0], x),
        (Reduce((0,), rng.choice(["max", "sum", "flatten"])), x),
    ]
    if x.grid[0]:
        layers += [(Scan(0, Running("sum")), x), (Pad((1,), (-1,), "circular"), x)]
        layers += [(Attend((Scan(0, Running("sum")).band(0),), copies, each, each), x, x, x)]
    return graph.add(*layers[rng.integers(len(layers))])


def test_a_batch_is_taken_apart():
    def grow(rng, graph):
        nodes = [graph.input]
        for _ in range(7):
            nodes.append(random_layer(rng, graph, nodes[-1], nodes[rng.integers(len(nodes))]))
        return nodes[-1]

    def values(graph):
        return sum(node.channels for node in graph.nodes)

    assert compare(unbatched, grow, 400, values, channels=6) > 200


def test_a_squeezed_frame_keeps_its_grid():
    def grow(rng, graph):
        frames = [cut(graph, graph.input, start, start + rng.choice([1, 1, 1, 2])) for start in (0, 3)]
        nodes = [graph.add(Reduce((0,), "sum"), frame) for frame in frames]
        for _ in range(2):
            nodes.append(random_layer(rng, graph, nodes[-1], nodes[rng.integers(2)]))
        return graph.add(Broadcast((int(rng.choice([1, 1, 3])),), (True,)), nodes[-1])

    assert compare(with_frames_on_grid, grow, 150, count_of(Broadcast)) > 20


def overlapping(rng, graph):
    """Convolutions of three chunks, added up at any offsets. Some have other weights, a bias or a stride."""
    kernel, bias, factor = numbers(rng, 2, 2, 3), numbers(rng, 2), int(rng.integers(1, 3))
    total, at = None, 0
    for start in (0, 2, 4):
        rarely = partial(rng.choice, p=[0.93, 0.07])
        spread = graph.add(Spread((factor,)), cut(graph, graph.input, start, start + 2))
        own_kernel, own_bias = rarely([kernel, numbers(rng, 2, 2, 3)]), rng.choice([bias, None])
        conv = Window((3,), (int(rarely([1, 2])),), (int(rarely([1, 2])),), "conv", own_kernel, own_bias)
        y = graph.add(conv, graph.add(Pad((2,), (int(rng.integers(1, 4)),), fill=int(rarely([0, 5]))), spread))
        if own_bias is not None and rng.random() < 0.9:
            y = graph.add(with_parameter("sub", rarely([bias, numbers(rng, 2)])), y)
        placed = graph.add(Pad((at,), (16 - at - y.sides[0],)), y)
        total = placed if total is None else graph.add(lowerings.ADD, total, placed)
        at += 2 * factor + int(rarely([0, -1]))
    return graph.add(with_parameter("add", bias), cut(graph, total, int(rng.integers(2)), 6 * factor))


def test_overlaps_are_added_before_the_convolution():
    def sums(graph):
        return sum(node.op is lowerings.ADD for node in graph.nodes) > 0

    assert 30 < compare(lambda graph: as_mosaics(with_overlaps_added(graph)), overlapping, 200, sums) < 170


def carried(rng, graph):
    """A running total over three chunks, which is sometimes handed on wrongly."""
    rarely, total, pieces = partial(rng.choice, p=[0.9, 0.1]), None, []
    kind, by_sums = str(rng.choice(["sum", "max"])), rng.random() < 0.5
    for start in (0, 2, 4):
        chunk = cut(graph, graph.input, start, start + 2)
        cell = Running(str(rarely([kind, "min"])))
        step = lowerings.pointwise(rarely([Running(kind).step, "mul"]), Slot.INPUT, Slot.INPUT)
        y = graph.add(Scan(0, cell, reverse=bool(rarely([False, True]))), chunk)
        pieces.append(y if total is None else graph.add(step, *rng.permutation([y, total])))
        if by_sums:
            own = graph.add(Reduce((0,), str(rarely([kind, "mean"]))), chunk)
            total = own if total is None else graph.add(step, total, own)
        else:
            ends = [(1, 2), (0, 1), (0, 2)][rng.choice(3, p=[0.8, 0.1, 0.1])]
            total = graph.add(Reduce((0,), "sum"), cut(graph, pieces[-1], *ends))
    return graph.add(Join(0), *pieces)


def test_a_carried_total_becomes_one_scan():
    assert 60 < compare(with_scans_joined, carried, 200, count_of(Join)) < 170


def test_frames_that_were_squeezed_along_different_axes_stay_apart():
    graph = Builder(1, (2, 2))
    row = graph.add(Reduce((0,), "sum"), graph.add(Pad((0, 0), (-1, 0)), graph.input))
    column = graph.add(Reduce((1,), "sum"), graph.add(Pad((0, 0), (0, -1)), graph.input))
    total = graph.add(lowerings.ADD, row, column)
    y = graph.add(lowerings.ADD, total, graph.add(Broadcast((2, 2), (True, True)), row))
    whole = graph.finish(y, Layout((2, 2), (0, 1)), Layout((2, 2), (0, 1)))
    assert evaluate(with_frames_on_grid(whole), np.array([[1, 2], [3, 4]])).tolist() == [[3, 5], [5, 7]]


def test_a_sum_over_several_pixels_is_no_squeezed_frame():
    graph = Builder(1, (3,))
    y = graph.add(Broadcast((3,), (True,)), graph.add(Reduce((0,), "sum"), graph.input))
    whole = graph.finish(y, Layout((3,), (0,)), Layout((3,), (0,)))
    assert evaluate(with_frames_on_grid(whole), np.array([1, 2, 3])).tolist() == [6, 6, 6]
