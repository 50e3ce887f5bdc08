"""Random graphs of primitives on one axis. They only add with positive weights, so no read cancels."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.bands import Band, Bound
from symconv.graph.evaluation import evaluate
from symconv.graph.functions import Running
from symconv.graph.nodes import Layout
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Join,
    Pad,
    Position,
    Reduce,
    Resample,
    Scan,
    Space,
    Spread,
    Table,
)
from symconv.graph.weights import Known

MODES = ("constant", "reflect", "replicate", "circular")


def finished(graph, node):
    return graph.finish(node, Layout(graph.input.sides, (0,)), Layout(node.sides, (0,)))


def cropped(graph, x, start, stop):
    return lowerings.pad(graph, x, (-start,), (stop - x.sides[0],))


def convolved(graph, x, kernel, stride=1, dilation=1):
    weights = Known.of(np.reshape(kernel, (1, 1, -1)))
    return lowerings.window(graph, x, (len(kernel),), (stride,), (dilation,), "conv", weights)


def flipped(graph, x):
    (side,) = x.sides
    return graph.add(Resample((Table(np.arange(side)[::-1, None], np.ones((side, 1), int), Fraction(1)),)), x)


def random_band(rng):
    def bound(low, high):
        block = int(rng.choice([1, 1, 2, 3, 4]))
        return Bound(int(rng.integers(low, high)), block, int(rng.integers(block))) if rng.random() < 0.75 else None

    return Band(bound(-9, 2), bound(-1, 7))


def summed_over(graph, x, band, queries):
    """Attention in which every visible key has the weight 1."""
    query, key = (
        graph.add(Position(Space(1, (side,), (True,)), Known.of(np.ones((1, side))))) for side in (queries, *x.sides)
    )
    return graph.add(Attend((band,), 1, 1, 1, softmax=False), query, key, x)


def directed_step(rng, graph, x):
    if rng.random() < 0.6:
        return summed_over(graph, x, random_band(rng), max(1, x.sides[0] + int(rng.choice([0, 0, -3, 4]))))
    scan = Scan(0, Running("sum"), reverse=rng.random() < 0.5)
    start = graph.add(replace(scan, final=True), cropped(graph, x, 0, int(rng.integers(x.sides[0])) + 1))
    return graph.add(scan, x, start) if rng.random() < 0.2 else graph.add(scan, x)


def random_step(rng, graph, x, depth):
    def number(low, high):
        return int(rng.integers(low, high + 1))

    (side,) = x.sides
    match number(0, 11 if depth else 8):
        case 0 | 1 | 2:
            return graph.add(Pad((number(-3, 6),), (number(-3, 6),), str(rng.choice(MODES))), x)
        case 3 | 4 | 5:
            return convolved(graph, x, rng.integers(1, 4, number(1, 6)), number(1, 3), number(1, 3))
        case 6:
            return graph.add(Spread((number(2, 3),), gaps=True), x)
        case 7:
            return flipped(graph, x)
        case 8:
            reads = np.sort(rng.integers(0, side, (number(3, 40), 2)), 0)
            return graph.add(Resample((Table(reads, rng.integers(0, 3, reads.shape), Fraction(side, len(reads))),)), x)
        case 9:
            return graph.add(Join(0), *(random_chain(rng, graph, x, depth - 1) for _ in range(number(2, 3))))
        case 10:
            total = graph.add(Reduce((0,), "sum"), cropped(graph, x, 0, number(1, side)))
            return graph.add(lowerings.ADD, x, graph.add(Broadcast(x.sides, x.grid), total) if number(0, 1) else total)
    branches = [random_chain(rng, graph, x, depth - 1) for _ in range(2)]
    least = min(branch.sides[0] for branch in branches)
    return graph.add(lowerings.ADD, *(cropped(graph, branch, 0, least) for branch in branches))


def random_chain(rng, graph, x, depth=1, directed=0):
    for _ in range(rng.integers(1, 5)):
        try:
            is_directed = directed and rng.random() < directed
            x = directed_step(rng, graph, x) if is_directed else random_step(rng, graph, x, depth)
        except SymconvError:  # nothing was left of the signal
            continue
    return x


def reads_by_running(graph):
    """Whether each output reads each input."""
    return np.array([evaluate(graph, sample) for sample in np.eye(graph.input.sides[0])]).T > 0
