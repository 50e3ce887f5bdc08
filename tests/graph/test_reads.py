"""What each node of a random graph reads, by every method, against what it is seen to read when it runs."""

import math
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import symconv as sc
from symconv.errors import SymconvError
from symconv.graph import lowerings, raster_reads
from symconv.graph.bands import Band, Bound
from symconv.graph.evaluation import apply
from symconv.graph.functions import Matmul, Running
from symconv.graph.nodes import Builder, Layout
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Join,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Space,
    Spread,
    Table,
    Window,
)
from symconv.graph.reach import reaches
from symconv.graph.reach.channels import narrowed
from symconv.graph.spans import as_mask
from symconv.graph.spoiling import spoiled_map, spoiled_spans
from symconv.graph.weights import Known, repeated
from symconv.proofs.checker.certificates import Method, Zeros
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.lags import Timeline

BITS = 20  # pixel k holds 2 ** (BITS * k), so the size of a sum tells the last pixel in it
SEEDS = 60


class Sums(random.Random):
    """Draws graphs that only add pixels or take the largest, so that no read cancels."""

    def graph(self, sides, layers, modes):
        self.ndim, self.layers, self.modes = len(sides), layers, modes
        self.builder = Builder(1, sides)
        self.add = self.builder.add
        y, axes = self.chain(self.builder.input, 4), tuple(range(1, self.ndim + 1))
        return self.builder.finish(y, Layout((1, *sides), axes), Layout((y.channels, *y.sides), axes))

    def chain(self, x, count, layers=None):
        for _ in range(count):
            try:
                y = getattr(self, self.choice(layers or self.layers))(x)
            except SymconvError:  # it does not fit
                continue
            x = y if y.channels * math.prod(y.sides) < 800 else x
        return x

    def pick(self, *options):
        return self.choice(options)

    def each(self, *options):
        return tuple(self.choices(options, k=self.ndim))

    def along(self, axis, amount, otherwise=0):
        return tuple(amount if k == axis else otherwise for k in range(self.ndim))

    def cut(self, x, axis, start, stop):
        return self.add(Pad(self.along(axis, -start), self.along(axis, stop - x.sides[axis])), x)

    def ones(self, sides, channels=1):
        return self.add(Position(Space(channels, sides, (True,) * self.ndim), Known.of(np.ones((channels, *sides)))))

    def pad(self, x):
        return self.add(Pad(self.each(0, 1, 2, 3, -1), self.each(0, 0, 1, 3, -2), self.choice(self.modes)), x)

    def window(self):
        return self.each(1, 2, 3, 3), self.each(1, 1, 2, 3)[::-1], self.each(1, 1, 2)

    def pool(self, x):
        return self.add(Window(*self.window(), "max"), x)

    def long_pool(self, x):
        size = self.along(0, self.pick(7, 12), 1)
        return self.add(Window(size, self.each(1, 2), self.each(1, 1, 2), "max"), x)

    def convolution(self, x):
        """Fixed kernels have taps of zero."""
        (size, *steps), groups, learned = self.window(), self.pick(1, x.channels), self.pick(False, False, True)
        copies = self.pick(1, groups)
        shape = (self.pick(1, 2) * groups // copies, x.channels // groups, *size)
        kernel = np.reshape(self.choices([1] if learned else [0, 0, 1], k=math.prod(shape)), shape)
        return self.add(
            Window(size, *steps, "conv", repeated(Known.of(kernel, learned=learned), copies), None, groups), x
        )

    def spread(self, x):
        return self.add(Spread(self.each(1, 2, 2, 3), gaps=True), x)

    def shuffle(self, x):
        size = self.each(1, 2, 2, 3)
        x = self.chain(lowerings.patches(self.builder, x, size, size, (1,) * self.ndim), 1, ("pad", "function"))
        return lowerings.pixel_shuffle(self.builder, x, size)

    def function(self, x):
        if self.pick(True, False):
            return self.add(lowerings.pointwise("abs"), x)
        mix = Matmul(((x.channels, x.channels), (x.channels, 1)), x.channels)
        return self.add(Pointwise(mix), self.ones(x.sides, x.channels**2), x)

    def picked(self, x):
        members = np.reshape(self.choices(range(x.channels), k=2), self.pick((2, 1), (1, 2)))
        return self.add(Combine(members[: self.pick(1, 2)], "max"), x)

    def branches(self, x):
        both = [self.chain(x, self.pick(0, 1, 2), ("pad", "pad", "pool", "spread")) for _ in range(2)]
        sides = np.minimum(both[0].sides, both[1].sides)
        both = [self.add(Pad((0,) * self.ndim, tuple((sides - y.sides).tolist())), y) for y in both]
        return self.add(self.pick(lowerings.ADD, Combine()), *both)

    def table(self, x):
        def table(side):
            reads = np.reshape(sorted(self.choices(range(side), k=12)), (6, 2))
            return Table(reads, np.reshape(self.choices([0, 1, 1], k=12), (6, 2)), Fraction(side, 6))

        return self.add(Resample(tuple(self.pick(None, table(side)) for side in x.sides)), x)

    def statistic(self, x):
        axis = self.randrange(self.ndim)
        part = self.cut(x, axis, 0, self.pick(1, 2, x.sides[axis]))
        total = self.add(self.pick(Reduce((axis,), "max"), Scan(axis, Running("max"), final=True)), part)
        return self.add(lowerings.ADD, x, self.pick(total, self.add(Broadcast(x.sides, x.grid), total)))

    def scan(self, x):
        op = Scan(self.randrange(self.ndim), Running("max"), reverse=self.pick(False, False, True))
        carry = self.add(replace(op, final=True), self.cut(x, op.axis, 0, self.pick(1, 3)))
        return self.add(op, x, *self.pick((), (), (carry,)))

    def attention(self, x):
        def bound(*offsets):
            block = self.pick(1, 1, 2, 3)
            return Bound(self.choice(offsets), block, self.randrange(block))

        band, axis = (
            Band(self.pick(None, *[bound(-5, -2, 0)] * 3), self.pick(None, *[bound(-1, 0, 2)] * 5)),
            self.randrange(self.ndim),
        )
        op = Attend(self.along(axis, band, None), 1, 1, x.channels, softmax=False)
        if x.channels == 1 and self.random() < 0.2:  # the query alone is read
            return self.add(op, x, *[self.ones(x.sides)] * 2)
        queries = tuple(np.add(x.sides, self.along(axis, self.pick(0, 0, 2))).tolist())
        return self.add(op, self.ones(queries), self.ones(x.sides), x)

    def chunks(self, x):
        """Pieces that go through the same layer, but for the first, which may be special or be a constant."""
        axis, length, overlap = self.randrange(self.ndim), self.pick(2, 3, 4, 5), self.pick(0, 0, 1)
        pieces = [self.cut(x, axis, n, n + length + overlap) for n in range(0, x.sides[axis] - length, length)][:5] or [
            x
        ]
        op = self.pick(
            Window(self.along(axis, 2, 1), self.along(axis, self.pick(1, 2), 1), (1,) * self.ndim, "max"),
            Pad(self.along(axis, self.pick(0, 1)), self.along(axis, 0)),
        )
        pieces = [self.add(op, piece) for piece in pieces]
        first = self.pick(*[pieces[0]] * 3, pieces[-1], self.ones(pieces[0].sides, x.channels), self.cut(x, axis, 0, 1))
        return self.add(Join(axis), first, *pieces[1:])

    def frames(self, x):
        """The first few positions, each squeezed away and stacked again."""
        axis = self.randrange(self.ndim)
        frames = (self.cut(x, axis, n, n + 1) for n in range(min(4, x.sides[axis])))
        pieces = [self.add(Broadcast(y.sides, y.grid), self.add(Reduce((axis,), "sum"), y)) for y in frames]
        return self.add(Join(axis), *pieces)


LAYERS = {
    "windows": ("pad", "pad", "pool", "pool", "long_pool", "spread", "branches"),
    "channels": ("convolution", "convolution", "shuffle", "picked", "picked", "branches", "function", "pad", "spread"),
    "pieces": ("chunks", "chunks", "frames", "pool", "pad", "spread", "table", "branches"),
    "bands": ("attention", "attention", "scan", "statistic", "pad", "pool", "spread"),
    "all": ("convolution", "picked", "branches", "table", "statistic", "chunks", "attention", "pad"),
}
ALL_MODES = ("constant", "constant", "reflect", "replicate", "circular")


def drawn(seed, layers, modes=ALL_MODES, ndim=None):
    draw = Sums(f"{seed} {layers}")
    sides = draw.pick((7, 7), (6, 8), (8, 5)) if (ndim or draw.pick(1, 1, 2)) == 2 else (draw.pick(17, 30, 41),)
    return draw.graph(sides, LAYERS[layers], modes)


def seen_reads(graph, ranks):
    """For each value of each node, the greatest of the ``ranks`` of the pixels that it reads, or minus infinity."""
    values = {graph.input: np.broadcast_to(2.0 ** (BITS * (ranks + 1)), (1, *graph.input.sides))}
    for node in graph.nodes[1:]:
        values[node] = apply(node, [values[x] for x in node.inputs], {})
    found = {node: (np.frexp(own)[1] - 1) // BITS - 1 for node, own in values.items()}
    return {node: np.where(own < 0, -math.inf, own) for node, own in found.items()}


def timeline_of(graph, axes):
    (relation,) = sc.Causal([1 + axis for axis in axes]).relations(1 + graph.ndim)
    return Timeline(Goal.in_place(relation, graph, graph), Zeros.FIXED_SKIPPED if axes[1:] else Zeros.READ)


def frame_ends(side, stride):
    return np.array([math.ceil((i + 1) * stride) - 1 for i in range(side)])


def along(values, axis):
    """The greatest at each position along an axis."""
    return np.moveaxis(values, 1 + axis, 0).reshape(values.shape[1 + axis], -1).max(1)


def exact_reaches(seed, layers):
    """Checks that no reach leaves out a read. Gives how many first and last reads are exact, plain and narrowed."""
    graph, counts = drawn(seed, layers, ["constant"]), np.zeros(2, int)
    axis = seed % graph.ndim
    ranks, top = np.indices(graph.input.sides)[axis], graph.input.sides[axis] - 1
    lasts, firsts = seen_reads(graph, ranks), seen_reads(graph, top - ranks)
    plain = {node: own[axis] for node, own in reaches(graph).items()}
    for number, found in enumerate((plain, narrowed(graph, axis, plain).reaches)):
        for node, reach in found.items():
            first, last = top - along(firsts[node], axis), along(lasts[node], axis)
            if reach.whole or not reach.lows:
                assert reach.whole or last.max() == -math.inf, seed
                continue
            lows, highs = reach.ends_at(np.arange(len(last)))
            assert (lows <= first).all() and (highs >= last).all(), seed
            counts[number] += (lows == first).sum() + (highs == last).sum()
    return counts


def exact_lags(seed, layers):
    """Checks that no lag is too small. Gives how many are exact, by each method for one axis."""
    graph, methods = drawn(seed, layers), (Method.PERIODIC, Method.BY_CHANNEL, Method.EXACT)
    axis, counts = seed % graph.ndim, np.zeros(len(methods), int)
    timeline, lasts = timeline_of(graph, [axis]), seen_reads(graph, np.indices(graph.input.sides)[axis])
    for method in timeline.methods:
        lags = timeline.lags(method)
        for node in graph.nodes:
            seen = (along(lasts[node], axis) - frame_ends(node.sides[axis], *timeline.strides(node))).max()
            assert lags(node) >= seen, (seed, method)
            counts[methods.index(method)] += lags(node) == seen
    return counts


def exact_raster_lags(seed, layers):
    """Likewise in raster order, for every pixel and for one cycle."""
    graph, axes, counts = drawn(seed, layers, ndim=2), [[0, 1], [1, 0]][seed % 2], np.zeros(2, int)
    width = graph.input.sides[axes[1]]
    ranks = np.arange(math.prod(graph.input.sides)).reshape(-1, width).transpose(axes)
    timeline, lasts = timeline_of(graph, axes), seen_reads(graph, ranks)
    for number, most_pixels in enumerate((10**6, 0)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(raster_reads, "_MOST_PIXELS", most_pixels)
            lags = timeline.lags(Method.RASTER)
        for node in graph.nodes:
            rows, columns = map(frame_ends, (node.sides[axis] for axis in axes), timeline.strides(node))
            seen = (lasts[node].max(0).transpose(axes) - (rows[:, None] * width + columns)).max()
            assert lags(node) >= seen, seed
            counts[number] += lags(node) == seen
    return counts


def unspoiled_values(seed, layers):
    """Checks that no value that counts as unspoiled depends on the padding. Gives how many there are."""
    graph = drawn(seed, layers)
    values, spans, counts = {graph.input: np.zeros((1, *graph.input.sides))}, spoiled_spans(graph), np.zeros(2, int)
    for node in graph.nodes[1:]:
        op = replace(node.op, mode="constant", fill=2.0**100) if isinstance(node.op, Pad) else node.op
        values[node] = apply(replace(node, op=op), [values[x] for x in node.inputs], {})
        in_rows = np.any(np.meshgrid(*map(as_mask, spans[node], node.sides), indexing="ij"), 0)
        assert (in_rows >= (values[node].max(0) >= 2.0**100)).all(), seed
        counts[0] += (~in_rows).sum()
    spoiled = spoiled_map(graph).reshape(graph.output.sides)
    assert (spoiled >= (values[graph.output].max(0) >= 2.0**100)).all(), seed
    return counts + np.array([0, (~spoiled).sum()])


# The bounds may get tighter, but not looser.
LEAST = {
    exact_reaches: [(16312, 16312), (22824, 24843), (16825, 16825), (9468, 9468), (11952, 11975)],
    exact_lags: [(308, 130, 415), (381, 278, 439), (688, 511, 915), (353, 278, 532), (382, 236, 669)],
    exact_raster_lags: [(376, 105), (460, 191), (778, 155), (516, 221), (592, 166)],
    unspoiled_values: [(11927, 1761), (22059, 2877), (12333, 2081), (12520, 851), (6746, 587)],
}


@pytest.mark.parametrize(("count", "layers"), [(count, layers) for count in LEAST for layers in LAYERS])
def test_no_bound_is_too_tight_and_many_are_exact(count, layers):
    assert (sum(count(seed, layers) for seed in range(SEEDS)) >= LEAST[count][list(LAYERS).index(layers)]).all()
