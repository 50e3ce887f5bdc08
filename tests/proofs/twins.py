"""Two graphs that grow side by side. The moved one does what the plain one does, turned, but now and then it slips."""

import random
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.bands import Band, Bound
from symconv.graph.functions import Recurrent, Running, Slot
from symconv.graph.nodes import Builder, Graph, Layout, Node
from symconv.graph.patterns import Index, applied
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
from symconv.graph.weights import Known, repeated
from symconv.proofs.checker.certificates import Hint, Run

MODES = ("constant", "constant", "reflect", "replicate", "circular")
GAP = applied("sub", Index(-1), Index(-2))
BIASES = (
    None,
    None,
    None,
    applied("mul", GAP, 0.3),
    applied("mul", Index(-1), 0.3),
    applied("remainder", Index(-1), 2),
)


class Pair(NamedTuple):
    """The nodes of a hint. They are meant to run in the directions ``signs``, with ``moved = matrix @ plain``."""

    hint: int
    moved: Node
    plain: Node
    signs: tuple
    matrix: np.ndarray


class Twins(random.Random):
    """Each layer adds a step, from a pair of nodes to another. Amounts are drawn for the axes of the moved run."""

    def start(self, turning, sides, plain_sides, matrix):
        self.turning, self.ndim = turning, len(sides)
        self.builders = Builder(len(matrix), sides), Builder(len(matrix), plain_sides)
        self.nodes = [[builder.input] for builder in self.builders]
        self.hints = [Hint(0, 0)]
        return Pair(0, *(builder.input for builder in self.builders), turning.signs, matrix)

    def graphs(self):
        layouts = [Layout(nodes[0].sides, tuple(range(self.ndim))) for nodes in self.nodes]
        return [Graph(tuple(nodes), layout, layout) for nodes, layout in zip(self.nodes, layouts, strict=True)]

    def grown(self, x, layers, count):
        for _ in range(count):
            try:
                y = getattr(self, self.choice(layers))(x)
            except SymconvError:  # it does not fit
                continue
            x = y if all(y.moved.grid) and y.moved.channels * np.prod(y.moved.sides) < 600 else x
        return x

    # ---- drawing

    def pick(self, *options):
        return self.choice(options)

    def each(self, *options):
        return tuple(self.choices(options, k=self.ndim))

    def slip(self, right, wrong):
        return wrong if self.random() < 0.08 else right

    def numbers(self, *shape):
        return np.reshape(self.choices([1, 2, 3, 5, 7, -1, -4, 0], k=int(np.prod(shape))), shape)

    def shuffled(self, count):
        """The matrix of a permutation, which may have signs."""
        order = self.pick(range(count), self.sample(range(count), count))
        return np.eye(count, dtype=int)[order] * self.pick(1, 1, self.choices([1, -1], k=count))

    def turned(self, array, signs):
        """A plain array that ends in the spatial axes, as the moved run has it."""
        return self.turning.transposed(array)[..., *(slice(None, None, sign) for sign in signs)]

    # ---- steps

    def _added(self, run, op, inputs):
        self.nodes[run].append(self.builders[run].add(op, *inputs))
        return self.nodes[run][-1]

    def _hinted(self, moved, plain, inputs, operands, alone, changes):
        places = self.nodes[0].index(moved), self.nodes[1].index(plain)
        self.hints.append(Hint(*places, tuple(x.hint for x in inputs), operands, alone))
        like = inputs[0] if inputs else Pair(0, moved, plain, self.turning.signs, None)
        pair = like._replace(hint=len(self.hints) - 1, moved=moved, plain=plain, **changes)
        fits = pair.matrix is not None and pair.matrix.shape == (moved.channels, plain.channels)
        return pair if fits else pair._replace(matrix=np.eye(moved.channels, plain.channels, dtype=int))

    def both(self, op, plain_op, *inputs, exchanged=False, **changes):
        operands = tuple(range(len(inputs)))[:: -1 if exchanged else 1]
        moved = self._added(0, op, [x.moved for x in inputs])
        plain = self._added(1, plain_op, [inputs[k].plain for k in operands])
        return self._hinted(moved, plain, inputs, operands, None, changes)

    def alone(self, run, op, *inputs, **changes):
        nodes = [inputs[0].moved, inputs[0].plain]
        nodes[run] = self._added(run, op, [(x.moved, x.plain)[run] for x in inputs])
        return self._hinted(*nodes, inputs, (), run, changes)

    # ---- layers that slide

    def pad(self, x, before=None, after=None, mode=None):
        before, after = (own or self.each(0, 0, 1, 2, 3, -1, -2) for own in (before, after))
        mode = mode or self.choice(MODES)
        ends = [(a, b)[::sign] for a, b, sign in zip(before, after, x.signs, strict=True)]
        plain = Pad(
            *map(self.turning.placed, zip(*ends, strict=True)), mode, self.pick(0, 0, 0, 2) * (mode == "constant")
        )
        moved = replace(plain, before=self.slip(before, self.each(0, 1)), after=after)
        return self.both(self.slip(moved, replace(moved, mode=self.choice(MODES), fill=0)), plain, x)

    def roll(self, x):
        amounts = self.each(0, 1, -2)
        return self.pad(x, amounts, tuple(-n for n in amounts), self.pick("circular", "constant"))

    def _windows(self, size, stride, op):
        settings = size, stride or self.each(1, 1, 1, 2), self.each(1, 1, 2) if stride is None else (1,) * self.ndim
        moved = Window(*settings, op)
        return self.slip(moved, replace(moved, dilation=self.each(1, 2))), Window(
            *map(self.turning.placed, settings), op
        )

    def pool(self, x):
        return self.both(*self._windows(self.each(1, 2, 3), None, self.pick("sum", "max", "mean")), x)

    def convolution(self, x, size=None, stride=None, count=None):
        moved, plain = self._windows(size or self.each(1, 2, 3), stride, "conv")
        channels = x.plain.channels
        groups = self.pick(1, 1, *(n for n in (2, channels) if channels % n == 0)) if count is None else 1
        count, copies, width = count or groups * self.pick(1, 2), self.pick(1, groups), channels // groups
        held = self.numbers(count // copies, width, *plain.size), self.numbers(count // copies)
        kernel, bias = (np.concatenate([own] * copies) for own in held)
        # Each moved group takes the filters of the plain group that it reads.
        read = abs(x.matrix[::width]).argmax(1) // width
        matrix = np.kron(np.eye(groups, dtype=int)[read], self.shuffled(count // groups))
        turned = self.turned(kernel, self.slip(x.signs, self.each(1, -1)))
        dense = np.einsum("og,oi...->ogi...", np.eye(groups).repeat(count // groups, 0), turned)
        dense = np.einsum("po,oi...,ci->pc...", matrix, dense.reshape(count, channels, *moved.size), x.matrix)
        own = dense.reshape(count, groups, width, *moved.size).sum(1), self.slip(matrix @ bias, bias)
        is_repeated = all(np.array_equal(a, np.concatenate([a[: count // copies]] * copies)) for a in own)
        weights = [repeated(Known.of(a[: count // copies]), copies) if is_repeated else Known.of(a) for a in own]
        plain_weights, has_bias = [repeated(Known.of(a), copies) for a in held], self.pick(False, True)
        weights = self.slip(weights, plain_weights) if moved.size == plain.size else weights
        moved, plain = (
            replace(op, weights=kernel, bias=bias if has_bias else None, groups=groups)
            for op, (kernel, bias) in ((moved, weights), (plain, plain_weights))
        )
        return self.both(moved, plain, x, matrix=matrix)

    def same(self, x):
        """A convolution that keeps the sides and the channels."""
        before, after = self.each(0, 1, 1), self.each(0, 1, 1)
        size = tuple(a + b + 1 for a, b in zip(before, after, strict=True))
        return self.convolution(self.pad(x, before, after), size, (1,) * self.ndim, x.plain.channels)

    def spread(self, x):
        factor = self.each(1, 2, 2, 3)
        return self.both(Spread(self.slip(factor, factor[::-1])), Spread(self.turning.placed(factor)), x)

    def table(self, x):
        moved, plain = [], []
        for side, sign in zip(self.turning.placed(x.plain.sides), x.signs, strict=True):
            reads = np.reshape(self.choices(range(min(side, *x.moved.sides, *x.plain.sides)), k=10), (5, 2))
            table = self.pick(None, Table(reads, np.c_[abs(self.numbers(5)) + 1, self.numbers(5)], Fraction(1)))
            mirrored = table and Table(side - 1 - reads[::-1], table.weights[::-1], table.stride)
            is_mirrored = self.slip(sign < 0, sign > 0) and side <= min(x.moved.sides)
            moved.append(self.slip(mirrored if is_mirrored else table, None))
            plain.append(table)
        op = self.pick("sum", "max")
        return self.both(Resample(tuple(moved), op), Resample(self.turning.placed(plain), op), x)

    # ---- layers of channels

    def function(self, x):
        name = self.pick("tanh", "abs", "relu", "cos", "sin")
        op = lowerings.pointwise(name)
        return self.both(op, op, x, matrix=x.matrix if name in ("tanh", "sin") else abs(x.matrix))

    def scaled(self, x):
        function, factors = (
            lowerings.pointwise(self.pick("mul", "add"), Slot.INPUT, Slot.PARAMETER).function,
            self.numbers(x.plain.channels),
        )
        moved, plain = (Pointwise(function, (Known.of(own),)) for own in (abs(x.matrix) @ factors, factors))
        return self.both(self.slip(moved, plain), plain, x)

    def picked(self, x):
        members = np.reshape(self.choices(range(x.plain.channels), k=4), self.pick((4, 1), (2, 2)))
        op, order = self.pick("sum", "max"), abs(self.shuffled(len(members)))
        moved = self.slip(abs(x.matrix).argmax(0)[order @ members], members)
        return self.both(Combine(moved, op), Combine(members, op), x, matrix=order)

    def met(self, x, y):
        """Two branches meet at each position."""
        op = self.pick(
            *(lowerings.pointwise(name, Slot.INPUT, Slot.INPUT) for name in ("add", "sub", "mul", "maximum")), Combine()
        )
        if len({x.moved.channels, y.moved.channels} - {1}) > 1:
            op = Combine()
        return self.both(op, op, *self.sample([x, y], 2), exchanged=self.pick(False, False, True))

    def branches(self, x):
        layers = ("same", "roll", "function", "reversed_twice")
        return self.met(self.grown(x, layers, self.pick(0, 1)), self.grown(x, layers, self.pick(1, 2)))

    def position(self, x):
        grid = self.turning.placed(own := self.each(True, True, False))
        sides = [
            tuple(n if has else 1 for n, has in zip(*both, strict=True))
            for both in ((x.moved.sides, own), (x.plain.sides, grid))
        ]
        cycle = self.numbers(self.pick(1, x.plain.channels), *self.each(1, 2, 2, 20))
        values = cycle[:, *np.ix_(*(np.arange(n) % m for n, m in zip(sides[1], cycle.shape[1:], strict=True)))]
        turned = self.slip(self.turned(values, x.signs), self.turning.transposed(values))
        turned = turned[:, *np.ix_(*(np.arange(n) % m for n, m in zip(sides[0], turned.shape[1:], strict=True)))]
        plain = Position(Space(len(values), sides[1], grid), Known.of(values))
        moved = Position(Space(len(values), sides[0], own), Known.of(turned))
        return self.met(x, self.both(self.slip(moved, plain) if moved.space == plain.space else moved, plain))

    # ---- layers that read far

    def _axes(self):
        axes = tuple(sorted(self.sample(range(self.ndim), self.randint(1, self.ndim))))
        return self.slip(axes, (0,)), tuple(sorted(self.turning.source[axis] for axis in axes))

    def pooled(self, x):
        op = self.pick("sum", "max", "mean", "flatten")
        y = self.both(*(Reduce(axes, op) for axes in self._axes()), x)
        if op == "flatten":
            return y
        if self.pick(True, False):
            y = self.both(*(Broadcast(node.sides, node.grid) for node in (x.moved, x.plain)), y)
            return self.pick(y, self.met(x, y))
        return self.met(x, y)

    def scan(self, x):
        axis, reverse, kind = self.randrange(self.ndim), self.pick(False, True), self.pick("sum", "sum", "max", "gru")
        cell = Running(kind) if kind != "gru" else Recurrent(kind, 1, 1)
        weights = [
            tuple(Known.of(self.numbers(*shape) / 9) for shape in getattr(cell, "weight_shapes", ())) for _ in range(2)
        ]
        plain = Scan(self.turning.source[axis], cell, weights[0], reverse, self.pick(False, False, False, True))
        backwards = reverse != self.slip(x.signs[axis] < 0, x.signs[axis] > 0)
        moved = replace(plain, axis=self.slip(axis, 0), weights=self.slip(*weights), reverse=backwards)
        carry = self.pick((), (), (self.both(*(Reduce((op.axis,), "sum") for op in (moved, plain)), x),))
        return self.both(moved, plain, x, *carry)

    def attention(self, x):
        axis, block, bias = self.randrange(self.ndim), self.pick(1, 1, 1, 2), self.choice(BIASES)
        ends = self.pick((None, 0), (-2, 0), (-1, 1), (-2, 2), (0, None), (-3, -1), (1, 2))
        band = Band(*(None if end is None else Bound(end, block) for end in ends))
        x = self.both(*[lowerings.pointwise("sin")] * 2, x)
        key = self.grown(x, ("roll", "pad"), self.pick(0, 0, 0, 1))
        value = self.grown(key, ("roll", "function"), self.pick(0, 0, 1))
        if (value.moved.sides, value.plain.sides) != (key.moved.sides, key.plain.sides):
            value = key
        own = band
        if self.slip(x.signs[axis] < 0, x.signs[axis] > 0):
            own = band.mirrored().moved(1 - x.moved.sides[axis], 1 - key.moved.sides[axis])
        moved, plain = (
            Attend(tuple(each if k == along else None for k in range(self.ndim)), 1, *[x.plain.channels] * 2, bias=bias)
            for each, along in ((own, self.slip(axis, 0)), (band, self.turning.source[axis]))
        )
        return self.both(moved, plain, x, key, value)

    # ---- layers that only move pixels

    def _along(self, axis, amount):
        return tuple(amount if k == axis else 0 for k in range(self.ndim))

    def join(self, x):
        axis = self.randrange(self.ndim)
        pieces = [
            self.pad(
                self.grown(x, ("same", "function"), self.pick(0, 0, 1)),
                *(self._along(axis, n) for n in ends),
                "constant",
            )
            for ends in self.pick(((0, -3), (-3, 0)), ((0, 0), (-2, -1)), ((0, -5), (-2, -2), (-5, 0)))
        ]
        if len({piece.moved.channels for piece in pieces}) > 1:
            return x
        ops = Join(self.slip(axis, 0)), Join(self.turning.source[axis])
        return self.both(*ops, *pieces, exchanged=self.slip(x.signs[axis] < 0, x.signs[axis] > 0))

    def padded_alone(self, x):
        return self.alone(
            self.choice(list(Run)), Pad(self.each(0, 0, 1, -1, -2), self.each(0, 2, -1), self.choice(MODES)), x
        )

    def joined_alone(self, x):
        run, axis = self.choice(list(Run)), self.randrange(self.ndim)
        side = (x.moved, x.plain)[run].sides[axis]
        cut = self.randrange(side)
        ends = ((0, cut - side), (self.pick(0, 0, 0, 1, -1) - cut, 0))[:: self.slip(1, -1)]
        return self.alone(
            run, Join(axis), *(self.alone(run, Pad(*(self._along(axis, n) for n in own)), x) for own in ends)
        )

    def reversed_alone(self, x, run=None, axes=None):
        run, axes = self.choice(list(Run)) if run is None else run, axes or self.each(True, True, False)
        own = axes if run is Run.MOVED else self.turning.placed(axes)
        tables = tuple(
            Table.reversal(n) if has else None for n, has in zip((x.moved, x.plain)[run].sides, own, strict=True)
        )
        signs = tuple(-sign if has else sign for sign, has in zip(x.signs, axes, strict=True))
        return self.alone(run, Resample(tables), x, signs=signs)

    def reversed_twice(self, x):
        axes = self.each(True, True, False)
        return self.reversed_alone(self.reversed_alone(x, Run.MOVED, axes), Run.PLAIN, self.slip(axes, None))
