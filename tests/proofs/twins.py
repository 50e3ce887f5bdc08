"""Two graphs that grow side by side from tensors of which some random fact is given.

The moved one does what the plain one does, turned, but now and then it slips.
"""

import random
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.bands import Band, Bound
from symconv.graph.functions import Attention, Matmul, Recurrent, Running, RunningSum, Slot, Softmax
from symconv.graph.nodes import Builder, Graph, Layout, Node
from symconv.graph.patterns import Index, applied
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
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
from symconv.graph.spans import as_mask, merged
from symconv.graph.weights import Known, repeated
from symconv.proofs.checker.certificates import Hint, Run
from symconv.proofs.checker.channels import stated
from symconv.proofs.checker.facts import AxisMap, Fact
from symconv.proofs.checker.lemmas import Turning

MODES = ("constant", "constant", "reflect", "replicate", "circular")
GAP = applied("sub", Index(-1), Index(-2))
BIASES = (
    None,
    None,
    None,
    applied("abs", GAP),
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


def _classes(along, run, side):
    """A number for each position of a run, the same for those that must be equal. The background has 0."""
    positions = np.arange(side)
    if along.offset is None:
        return np.ones(side, int)
    places = along.sign * positions + along.offset if run == Run.MOVED else positions
    classes = 1 + places % (along.modulus or 25)
    if along.support is not None:
        classes *= as_mask(merged([along.support[run]], side), side)
    return np.where(as_mask(along.unknown[run], side), 26 + 16 * run + positions, classes)


class Twins(random.Random):
    """Each layer adds a step, from a pair of nodes to another. Amounts are drawn for the axes of the moved run."""

    def start(self, channels):
        """The pair of inputs, of which some fact is given."""
        self.ndim = self.pick(1, 1, 2)
        self.turning = Turning(tuple(self.sample(range(self.ndim), self.ndim)), self.each(1, 1, -1))
        sides = self.each(*((4, 5, 6) if self.ndim > 1 else (6, 8, 9, 12)))
        others = self.pick(sides, sides, sides, tuple(side + self.pick(0, 1, -2) for side in sides))
        self.builders = Builder(channels, sides), Builder(channels, self.turning.placed(others))
        self.nodes = [[builder.input] for builder in self.builders]
        self.hints, self.facts, self.values = [], {}, {}
        maps = tuple(map(self.axis_map, self.turning.signs, sides, others))
        return self._given(*(builder.input for builder in self.builders), maps, self.shuffled(channels))

    def graphs(self):
        layouts = [Layout(nodes[0].sides, tuple(range(self.ndim))) for nodes in self.nodes]
        return [Graph(tuple(nodes), layout, layout) for nodes, layout in zip(self.nodes, layouts, strict=True)]

    # ---- what is given

    def axis_map(self, sign, side, plain_side):
        if self.random() < 0.08:
            return AxisMap(sign)
        offset = (plain_side - 1 if sign < 0 else 0) + self.pick(0, 0, 0, 0, 1, 2, -2)
        unknown = [self.pick(*[()] * 9, ((0, 1),), ((n - 2, n),), ((1, 2),)) for n in (side, plain_side)]
        along = AxisMap(sign, offset, self.pick(*[None] * 5, side, side, 2, 3), 1, tuple(unknown))
        if sign < 0 or along.modulus or self.random() < 0.5:
            return along
        start, stop = self.pick(0, 2, 2, -1), side - self.pick(0, 2, 2)
        return along._replace(support=((start, stop), (start + offset, stop + offset)))

    def _given(self, moved, plain, maps, matrix):
        """Values of which the fact is true, and nothing more. Only the input has a background of zeros."""
        table = np.random.default_rng(self.getrandbits(32)).normal(size=(len(matrix), *[60] * self.ndim))
        for axis in range(self.ndim if isinstance(plain.op, Input) else 0):
            np.moveaxis(table, 1 + axis, 0)[0] = 0
        for run, sides in enumerate((moved.sides, [plain.sides[k] for k in self.turning.source])):
            values = table[:, *np.ix_(*(_classes(along, run, n) for along, n in zip(maps, sides, strict=True)))]
            if run == Run.MOVED:
                self.values[moved] = np.tensordot(matrix, values, 1)
            else:
                self.values[plain] = values.transpose(0, *(1 + np.argsort(self.turning.source)))
        pair = self._hinted(moved, plain, (), (), None, {"signs": tuple(own.sign for own in maps), "matrix": matrix})
        self.facts[pair.hint] = Fact(maps, stated(matrix.tolist(), 1))
        return pair

    def sibling(self, x, longer=None, collapsed=None):
        """Another given pair, mostly like ``x``. It may be ``longer`` along an axis, or have that one ``collapsed``."""
        sides = [list(x.moved.sides), [x.plain.sides[k] for k in self.turning.source]]
        like = self.facts.get(x.hint, self.facts[0]).maps
        maps = [own._replace(sign=sign, unknown=((), ())) for own, sign in zip(like, x.signs, strict=True)]
        if longer is not None:
            more = self.pick(1, 2)
            sides[0][longer] += more
            sides[1][longer] += self.slip(more, 0)
        for axis, sign in enumerate(x.signs):
            if axis == longer or self.random() < 0.3:
                maps[axis] = self.axis_map(self.slip(sign, -sign), sides[0][axis], sides[1][axis])
        grid = tuple(axis != collapsed for axis in range(self.ndim))
        if collapsed is not None:
            maps[collapsed], sides[0][collapsed], sides[1][collapsed] = AxisMap(x.signs[collapsed]), 1, 1
        spaces = (tuple(sides[0]), grid), (self.turning.placed(sides[1]), self.turning.placed(grid))
        nodes = [self._added(run, Opaque(Space(x.plain.channels, *spaces[run]), ""), ()) for run in Run]
        return self._given(*nodes, tuple(maps), self.slip(x.matrix, self.shuffled(x.plain.channels)))

    def grown(self, x, layers):
        for layer in layers:
            try:
                y = getattr(self, layer)(x)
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

    def pad(self, x):
        before, after, mode = self.each(0, 1, 2, 3, -1), self.each(0, 1, 2, -2), self.choice(MODES)
        ends = [(a, b)[::sign] for a, b, sign in zip(before, after, x.signs, strict=True)]
        plain = Pad(
            *map(self.turning.placed, zip(*ends, strict=True)), mode, self.pick(0, 0, 0, 2) * (mode == "constant")
        )
        moved = replace(plain, before=self.slip(before, self.each(0, 1)), after=after)
        return self.both(self.slip(moved, replace(moved, mode=self.choice(MODES), fill=0)), plain, x)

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

    def _laid_out(self, x, shape, orders):
        """Channels of ``x`` along the axes of ``shape``, which the moved run has in these ``orders``."""
        members = np.arange(np.prod(shape)).reshape(shape) % x.plain.channels
        ops = (Combine(own.reshape(-1, 1)) for own in (abs(x.matrix).argmax(0)[members[np.ix_(*orders)]], members))
        return self.both(*ops, x)

    def mixed(self, x):
        """Operands whose channels all differ, so that the prover cannot take one for another."""
        x = self.convolution(x, (1,) * self.ndim, (1,) * self.ndim, 12)
        sizes = {name: self.pick(1, 2, 2) for name in "bjk"} | {"i": self.pick(2, 3)}
        kind, names, result = self.pick(
            (Matmul, ("bij", "bjk"), "bik"),
            (Matmul, ("bij", "1jk"), "bik"),
            (Softmax, ("bji",), "bji"),
            (partial(Attention, steps=()), ("bkj", "bji", "bki"), "bkk"),
            (partial(RunningSum, axis=-1), ("bji",), "bji"),
        )
        orders = {name: self.sample(range(size), size) for name, size in (sizes | {"1": 1}).items()}
        shapes = tuple(tuple(len(orders[name]) for name in own) for own in names)
        function = kind(shapes, int(np.prod([sizes[name] for name in result])))
        x = self.both(*[lowerings.pointwise("cos")] * 2, x, matrix=abs(x.matrix))
        along = [[self.slip(orders[name], orders[name][::-1]) for name in own] for own in names]
        inputs = list(map(partial(self._laid_out, x), shapes, along))
        if kind is not Matmul or self.pick(True, False):
            return self.both(Pointwise(function), Pointwise(function), *inputs)
        plain = self.numbers(*shapes[1])
        moved, plain = (Pointwise(function, (Known.of(own.ravel()),)) for own in (plain[np.ix_(*along[1])], plain))
        return self.both(moved, plain, inputs[0])

    def met(self, x, y):
        """Two branches meet at each position."""
        op = self.pick(
            *(lowerings.pointwise(name, Slot.INPUT, Slot.INPUT) for name in ("add", "sub", "mul", "maximum")), Combine()
        )
        if len({x.moved.channels, y.moved.channels} - {1}) > 1:
            op = Combine()
        return self.both(op, op, *self.sample([x, y], 2), exchanged=self.pick(False, False, True))

    def branches(self, x):
        return self.met(x, self.sibling(x, collapsed=self.pick(None, None, None, 0)))

    def broadcast(self, x):
        """Of single pixels that have a place, which no front end should repeat."""
        crops = (Pad((0,) * self.ndim, tuple(1 - n for n in node.sides)) for node in (x.moved, x.plain))
        return self.both(*(Broadcast(node.sides, node.grid) for node in (x.moved, x.plain)), self.both(*crops, x))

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
        carry = [self.sibling(x, collapsed=axis)] if self.random() < 0.3 else []
        return self.both(moved, plain, x, *carry)

    def attention(self, x):
        axis, block, bias = self.randrange(self.ndim), self.pick(1, 1, 1, 2), self.choice(BIASES)
        ends = self.pick((None, 0), (-2, 0), (-1, 1), (-1, 1), (0, None), (-3, -1), (1, 2))
        band = Band(*(None if end is None else Bound(end, block) for end in ends))
        key = self.sibling(x, self.pick(None, None, None, axis))
        value = self.sibling(key)
        offsets = (self.facts.get(own.hint, self.facts[0]).maps[axis].offset or 0 for own in (x, key))
        own = self.pick(*[band.moved(*offsets)] * 3, band)
        own = own.mirrored() if self.slip(x.signs[axis] < 0, x.signs[axis] > 0) else own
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
        pieces = [x, *(self.sibling(x, self.pick(None, axis)) for _ in range(self.pick(1, 2)))]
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
