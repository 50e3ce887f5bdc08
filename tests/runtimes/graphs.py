"""Random graphs of every primitive."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from symconv.errors import SymconvError
from symconv.graph import interpolation, lowerings
from symconv.graph.bands import Band, Bound
from symconv.graph.functions import Attention, Matmul, Recurrence, Recurrent, Running, Slot, Softmax
from symconv.graph.nodes import Builder, Layout
from symconv.graph.patterns import Index, applied
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Join,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Space,
    Spread,
    Table,
)
from symconv.graph.weights import Known, repeated


class Drawing:
    """Adds one random layer after another to a graph."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.ndim = self.pick(1, 1, 2, 2, 3)
        self.graph = Builder(self.pick(1, 2, 4), self.each(3, 24 // self.ndim))

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def each(self, low, high):
        return tuple(self.rng.integers(low, high + 1, self.ndim).tolist())

    def numbers(self, *shape):
        return Known.of(self.rng.normal(size=shape))

    def pad(self, x):
        mode = self.pick("constant", "constant", "reflect", "replicate", "circular")
        fill = self.pick(0, 0, 1.5) if mode == "constant" else 0
        return lowerings.pad(self.graph, x, self.each(-2, 4), self.each(-2, 4), mode, fill)

    def weights(self, x, size):
        groups, out = self.pick(1, x.channels), self.pick(1, 2)
        copies = self.pick(1, groups)
        kernel = repeated(self.numbers(out * groups // copies, x.channels // groups, *size), copies)
        return kernel, self.pick(None, repeated(self.numbers(out * groups // copies), copies)), groups

    def convolution(self, x):
        size = self.each(1, 3)
        x = lowerings.pad(self.graph, x, self.each(0, 2), self.each(0, 2))
        y = lowerings.window(self.graph, x, size, self.each(1, 2), self.each(1, 2), "conv", *self.weights(x, size))
        if self.pick(True, False):
            return y
        mean, variance, *affine = (Known.of(self.rng.uniform(0.5, 2, y.channels)) for _ in range(4))
        function = lowerings.pointwise("batch_norm", Slot.INPUT, *[Slot.PARAMETER] * 4, 0.1).function
        return self.graph.add(Pointwise(function, (mean, variance, *affine)), y)

    def transposed(self, x):
        kernel, bias, groups = self.weights(x, self.each(1, 4))
        settings = self.each(1, 3), self.each(1, 2), self.each(0, 2), self.each(-1, 2)
        return lowerings.transposed_convolution(self.graph, x, kernel, bias, *settings, groups)

    def spread(self, x):
        return self.graph.add(Spread(self.each(1, 2)), x)

    def pool(self, x):
        settings = self.each(1, 3), self.each(1, 3), self.each(1, self.pick(1, 2))
        return lowerings.window(self.graph, x, *settings, self.pick("max", "sum", "mean"))

    def resize(self, x):
        kernel = self.pick(interpolation.FLOOR, interpolation.LINEAR, interpolation.cubic())
        scales = [self.pick(2, 2, 3, Fraction(3, 2)) for _ in x.sides]
        samplings = [
            interpolation.Sampling(int(n * u), 1 / Fraction(u), Fraction(0), kernel, self.pick(False, False, True))
            for n, u in zip(x.sides, scales, strict=True)
        ]
        return interpolation.interpolate(self.graph, x, samplings)

    def shuffle(self, x):
        size = self.each(1, 2)
        x = lowerings.patches(self.graph, x, size, self.pick(size, size, self.each(1, 2)), (1,) * self.ndim)
        return lowerings.pixel_shuffle(self.graph, x, size) if self.pick(True, False) else x

    def gather(self, x):
        def table(side):
            weights = self.rng.integers(0, 3, (side + 1, 2))
            weights[:, 1] += 1
            return Table(self.rng.integers(side, size=weights.shape), weights, Fraction(1))

        return self.graph.add(Resample(tuple(self.pick(None, table(n)) for n in x.sides), self.pick("sum", "max")), x)

    def skip(self, x):
        amounts = self.each(0, 3)
        moved = lowerings.pad(self.graph, x, tuple(-n for n in amounts), amounts, self.pick("constant", "reflect"))
        return self.graph.add(lowerings.ADD, x, self.graph.add(lowerings.pointwise("tanh"), moved))

    def combine(self, x):
        members = self.pick(None, self.rng.integers(2 * x.channels, size=(2, self.pick(1, 3))), np.array([[1]]))
        op = Combine(members, self.pick("sum", "mean", "max", "min"))
        return self.graph.add(op, x, self.graph.add(lowerings.pointwise("sin"), x))

    def join(self, x):
        return self.graph.add(Join(self.pick(*range(self.ndim))), self.graph.add(lowerings.pointwise("cos"), x), x)

    def axes(self):
        return tuple(sorted(self.rng.permutation(self.ndim)[: self.rng.integers(self.ndim) + 1].tolist()))

    def statistic(self, x):
        y = self.graph.add(Reduce(self.axes(), self.pick("sum", "mean", "max", "min")), x)
        y = self.graph.add(Broadcast(x.sides, x.grid), y) if self.pick(True, False) else y
        return self.graph.add(self.pick(lowerings.ADD, Combine()), x, y)

    def position(self, x):
        grid = tuple(self.pick(True, False) for _ in x.sides)
        sides = tuple(side if has else 1 for side, has in zip(x.sides, grid, strict=True))
        values = self.graph.add(Position(Space(1, sides, grid), self.numbers(1, *sides)))
        return self.graph.add(lowerings.MULTIPLY, x, values)

    def mix(self, x):
        n = x.channels
        if self.pick(True, False):
            return self.graph.add(Pointwise(Matmul(((1, n), (n, 1)), 1)), x, x)
        keys = self.graph.add(Reduce(self.axes(), "bag"), x)
        shapes = ((n, 1, 1), *[(n, 1, keys.channels // n)] * 2)
        softmax = Softmax(((n, 1, keys.channels // n),), keys.channels)
        return self.graph.add(Pointwise(Attention(shapes, n, (softmax,))), x, keys, keys)

    def cell(self, inputs):
        kind = self.pick("sum", "max", "min", "logsumexp", "rnn_tanh", "rnn_relu", "gru", "lstm")
        if kind in ("sum", "max", "min", "logsumexp"):
            return Running(kind), ()
        cell = Recurrent(kind, inputs, 2)
        return cell, tuple(Known.of(self.rng.normal(0, 0.3, shape)) for shape in cell.weight_shapes)

    def scan(self, x):
        x = self.graph.add(lowerings.pointwise("sin"), x)
        op = Scan(self.pick(*range(self.ndim)), *self.cell(self.pick(1, x.channels)), self.pick(False, False, True))
        carry = [self.graph.add(replace(op, final=True), x)] if self.pick(False, False, True) else []
        return self.graph.add(op, x, *carry)

    def scan_of_channels(self, x):
        cell, weights = self.cell(1)
        shapes = ((1, x.channels, 1), *(own.shape for own in weights))
        mix = Recurrence(shapes, x.channels * cell.outputs, cell, reverse=self.pick(True, False))
        return self.graph.add(Pointwise(mix, weights), self.graph.add(lowerings.pointwise("sin"), x))

    def attend(self, x):
        x, axis = self.graph.add(lowerings.pointwise("sin"), x), self.pick(*range(self.ndim))
        band = Band(self.pick(None, Bound(-3), Bound(-2, 2)), self.pick(Bound(0), Bound(-1), Bound(2), Bound(2, 3)))
        bias = self.pick(None, applied("mul", applied("sub", Index(-1), Index(-2)), 0.1))
        heads, bands = self.pick(1, x.channels), tuple(band if k == axis else None for k in range(self.ndim))
        size = x.channels // heads
        return self.graph.add(
            Attend(bands, heads, size, size, softmax=self.pick(True, True, False), bias=bias), x, x, x
        )

    def finished(self):
        layers = [self.pad, self.convolution, self.transposed, self.spread, self.pool, self.resize, self.shuffle]
        layers += [self.gather, self.skip, self.combine, self.join, self.statistic, self.position, self.mix]
        layers += [self.scan, self.scan_of_channels, self.attend]
        return chained(self.graph, lambda x: self.pick(*layers)(x), most_values=3000)


def chained(builder, random_layer, most_values):
    """The graph of up to four layers. Those that do not fit, or whose map is too large, are left out."""
    x = builder.input
    for _ in range(4):
        try:
            y = random_layer(x)
        except SymconvError:
            continue
        x = y if y.channels * np.prod(y.sides) < most_values else x
    layouts = (Layout((n.channels, *n.sides), tuple(range(1, len(n.sides) + 1))) for n in (builder.input, x))
    return builder.finish(x, *layouts)


def random_graph(seed):
    """A graph, and an input for it."""
    drawing = Drawing(seed)
    graph = drawing.finished()
    return graph, drawing.rng.normal(size=graph.input_layout.shape)
