"""Single primitives as layers, so that a rule can be reached without PyTorch or ONNX."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

import symconv as sc
from symconv.graph import lowerings, primitives
from symconv.graph.functions import FUNCTIONS, Attention, Call, Definition, Matmul, Slot, Winner
from symconv.graph.weights import Known
from symconv.layers.base import Layer, child_name

S, P, E, INV = sc.Sequential, sc.Parallel, sc.Equivariance, sc.Invariance


@dataclass(frozen=True, repr=False)
class Op(Layer):
    """The primitive that ``make`` gives for the input, applied to the results of ``branches`` or else to the input."""

    make: object
    branches: tuple = ()
    rank: int | None = None
    needs_grid = False

    @property
    def ndim(self):
        return self.rank or next((branch.ndim for branch in self.branches if branch.ndim), None)

    def children(self):
        return self.branches

    def with_children(self, children):
        return self.but(branches=children)

    def lower(self, graph, x, name):
        origin, op = graph.origin, self.make(x)
        inputs = [branch.add_to(graph, x, child_name(name, n)) for n, branch in enumerate(self.branches)] or [x]
        graph.origin = origin
        return graph.add(op) if isinstance(op, primitives.Position) else graph.add(op, *inputs)


def fixed(op, *branches, rank=None):
    return Op(lambda x: op, branches, rank)


def conv(weights, **options):
    return sc.Conv(weights=weights, **options)


def bank(weights, **options):
    """A convolution whose ``weights`` have the two axes for channels."""
    return sc.Conv(weights=weights, out_channels=len(weights), **options)


def same(weights, **options):
    return conv(weights, padding="same", **options)


def pad(before, after, mode="constant", fill=0):
    before, after = (tuple(np.atleast_1d(amounts).tolist()) for amounts in (before, after))
    return fixed(primitives.Pad(before, after, mode, fill), rank=len(before))


def crop(before, after):
    return pad(-np.array(before), -np.array(after))


def every(*steps, size=1, op="sum"):
    ones = (1,) * len(steps)
    return fixed(primitives.Window((size,) * len(steps), steps, ones, op), rank=len(steps))


def spread(*factor):
    return fixed(primitives.Spread(factor), rank=len(factor))


def pool(op, *axes):
    return fixed(primitives.Reduce(axes or (0,), op))


def stretch(*sides):
    return fixed(primitives.Broadcast(sides, (True,) * len(sides)), rank=len(sides))


def pick(members, op="sum", *branches):
    return fixed(primitives.Combine(np.array(members), op), *branches)


def cat(*branches):
    return fixed(primitives.Combine(), *branches)


def table(reads, weights=None, stride=1):
    reads = np.array(reads).reshape(len(reads), -1)
    return primitives.Table(reads, np.ones_like(reads) if weights is None else np.array(weights), Fraction(stride))


def gather(*tables, op="sum"):
    return fixed(primitives.Resample(tables, op), rank=len(tables))


def reverse(*axes):
    def make(x):
        return primitives.Resample(tuple(table(range(n)[::-1]) if k in axes else None for k, n in enumerate(x.sides)))

    return Op(make)


def constant(values, learned=False):
    """``values`` have an axis for channels."""
    values = np.array(values)
    space = primitives.Space(len(values), values.shape[1:], tuple(side > 1 for side in values.shape[1:]))
    return fixed(primitives.Position(space, Known.of(values, learned=learned)), rank=values.ndim - 1)


def function(name, numpy, symbolic=None, parity=None, *, inputs=1, parameters=()):
    """A pointwise primitive of one's own."""
    operands = (Slot.INPUT,) * inputs + (Slot.PARAMETER,) * len(parameters)
    return primitives.Pointwise(Call(Definition(name, numpy, None, None, symbolic, parity), operands), parameters)


def scale(factors):
    """A factor for each channel. Each use is a primitive of its own."""
    return Op(lambda x: primitives.Pointwise(_SCALE, (Known.of(np.array(factors)),)))


def dense(matrix):
    """A matrix on the channels, which needs no grid."""
    weights = Known.of(np.array(matrix)[..., None])
    return fixed(primitives.Window((1,), (1,), (1,), "conv", weights), rank=1)


def by_shape(tall, wide):
    """A model that branches on the size of its input."""

    class ByShape(Layer):
        ndim = 2

        def lower(self, graph, x, name):
            return (tall if x.sides[0] > x.sides[1] else wide).add_to(graph, x, child_name(name, 0))

    return ByShape()


def two_runs(moved, plain, *layers):
    """A model that pads a column by each of ``moved`` and a row by each of ``plain``: one transposes to the other."""
    column = [pad((before, 0), (after, 0), *mode) for before, after, *mode in moved]
    row = [pad((0, before), (0, after), *mode) for before, after, *mode in plain]
    return S(by_shape(S(*column), S(*row)), *layers)


_SCALE = Call(FUNCTIONS["mul"], (Slot.INPUT, Slot.PARAMETER))
SUBTRACT, DIVIDE, LARGER = (lowerings.pointwise(name, Slot.INPUT, Slot.INPUT) for name in ("sub", "div", "maximum"))
HIDDEN = Op(lambda x: primitives.Opaque(x.space, "is hidden"))
MIRRORED = bank([[[1, 2]], [[2, 1]]])
WINNER = Op(lambda x: primitives.Pointwise(Winner(((x.channels,),), 1, "argmax", -1)))


def attention(count, query, *bags):
    """Of a query of one channel to ``count`` keys and values."""
    return fixed(primitives.Pointwise(Attention(((1, 1), (1, count), (1, count)), 1, ())), query, *bags, rank=1)


def dot(count, *branches, rank=None):
    """The inner product of two branches of ``count`` channels."""
    return fixed(primitives.Pointwise(Matmul(((1, count), (count, 1)), 1)), *branches, rank=rank)
