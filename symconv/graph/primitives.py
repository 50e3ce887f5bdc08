"""The primitives. Each maps tensors of shape (channels, *spatial) to one more, with the same number of axes.

A side of ``None`` is the infinite grid. An axis that a reduction collapsed has the side 1 and no grid.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias, assert_never

import numpy as np
import sympy as sp

from symconv.arguments import Whole
from symconv.graph.bands import EVERYTHING, FUTURE, PAST, Band, Positions
from symconv.graph.functions import Cell, Function, Parity, SymbolicForm
from symconv.graph.open_tables import OpenTable
from symconv.graph.patterns import Index, Pattern, applied, diagonal_period, substituted
from symconv.graph.weights import Weights, unit_and_copies

Sides = tuple[Whole, ...]

#: Where a read at r lands when it falls before or past an axis of n pixels. The rule repeats until it is inside.
BOUNDARY_RULES: dict[str, Callable[..., tuple[Whole, Whole]]] = {
    "reflect": lambda r, n: (-r, 2 * (n - 1) - r),
    "replicate": lambda r, n: (0 * r, 0 * r + n - 1),
    "circular": lambda r, n: (r + n, r - n),
}


def fold(mode: str, reads: np.ndarray, side: int) -> np.ndarray:
    """The pixels that ``reads`` land on under a boundary rule."""
    if side == 1:
        return np.zeros_like(reads)
    # Repeating a rule is periodic, so one application is left after dropping the whole periods.
    period = {"reflect": 2 * (side - 1), "circular": side}.get(mode)
    reads = reads if period is None else reads % period
    before, past = BOUNDARY_RULES[mode](reads, side)
    return np.where(reads < 0, before, np.where(reads >= side, past, reads))


class Space(NamedTuple):
    """What a tensor looks like."""

    channels: int
    sides: Sides
    grid: tuple[bool, ...]


@dataclass(frozen=True, slots=True)
class Input:
    """The tensor that the graph is given."""

    space: Space


@dataclass(frozen=True, slots=True)
class Pad:
    """Extend each axis by the boundary rule ``mode``, or by ``fill`` if that is "constant". Negative amounts crop.

    The rule sees the whole input, so ``Pad((k,), (-k,), "circular")`` is a roll.
    """

    before: Sides
    after: Sides
    mode: str = "constant"
    fill: float = 0

    def read(self, axis: int, position: Positions, tap: Whole = 0) -> Positions:
        return position - self.before[axis]

    def side(self, axis: int, side: Whole) -> Whole:
        return side + self.before[axis] + self.after[axis]


@dataclass(frozen=True, slots=True)
class Spread:
    """Insert ``factor - 1`` zeros after each pixel: a read between pixels gives zero.

    ``gaps`` tells that the window that follows may step over pixels.
    """

    factor: Sides
    gaps: bool = False

    def read(self, axis: int, position: Positions, tap: Whole = 0) -> Positions:
        return sp.sympify(position) / self.factor[axis]

    def side(self, axis: int, side: Whole) -> Whole:
        return side * self.factor[axis]


@dataclass(frozen=True, slots=True, eq=False)
class Window:
    """Reduce each window that fits.

    "conv" sums over taps and input channels with ``weights`` of shape (out, in / groups, *size), and adds ``bias``
    of shape (out,). "max", "sum" and "mean" treat each channel alone, and so does a ``Stencil``.
    With ``skips_zeros``, taps of weight zero are not read, so a kernel that only moves pixels spreads no NaN.
    """

    size: Sides
    stride: Sides
    dilation: Sides
    op: Literal["conv", "max", "sum", "mean"] | Stencil
    weights: Weights | None = None
    bias: Weights | None = None
    groups: int = 1
    skips_zeros: bool = False

    def read(self, axis: int, position: Positions, tap: Whole = 0) -> Positions:
        return self.stride[axis] * position + self.dilation[axis] * tap

    def span(self, axis: int) -> Whole:
        return self.dilation[axis] * (self.size[axis] - 1) + 1

    def side(self, axis: int, side: Whole) -> Whole:
        return (side - self.span(axis)) // self.stride[axis] + 1

    def reads_position(self, axis: int) -> bool:
        """Whether it is a formula that uses its index along ``axis``."""
        return isinstance(self.op, Stencil) and self.op.expression.has(self.op.position[axis])

    @property
    def copies(self) -> int:
        """Into how many runs of channels it falls that share their weights, as the images of a batch do."""
        return math.gcd(self.groups, *(unit_and_copies(own)[1] for own in (self.weights, self.bias) if own is not None))


@dataclass(frozen=True, slots=True)
class Stencil:
    """A user's own window: ``expression`` in the output ``position`` and in a symbol for each tap in ``reads``."""

    expression: sp.Expr
    position: tuple[sp.Symbol, ...]
    reads: tuple[tuple[sp.Symbol, tuple[int, ...]], ...]


class Table(NamedTuple):
    """For each output position along an axis, the pixels that it reads and their weights; both (outputs, taps)."""

    reads: np.ndarray
    weights: np.ndarray
    stride: Fraction

    @property
    def outputs(self) -> int:
        return len(self.reads)

    @classmethod
    def reversal(cls, side: int) -> Table:
        return cls(np.arange(side)[::-1, None], np.ones((side, 1), np.int64), Fraction(1))

    def reverses(self, side: int) -> bool:
        """Whether all that it does is to reverse an axis of ``side`` pixels."""
        is_shaped = self.reads.shape == (side, 1)
        return is_shaped and np.array_equal(self.reads[::-1, 0], np.arange(side)) and bool((self.weights == 1).all())


AxisTable: TypeAlias = Table | OpenTable


@dataclass(frozen=True, slots=True, eq=False)
class Resample:
    """Read each axis through a table that holds at this size only, or leave it alone (``None``).

    It is for maps without a period: ``align_corners``, uneven adaptive pools, reversals, gathers. Taps of weight
    zero are not read. Along an open side, the table is an ``OpenTable``.
    """

    tables: tuple[AxisTable | None, ...]
    op: Literal["sum", "max"] = "sum"


@dataclass(frozen=True, slots=True, eq=False)
class Pointwise:
    """Apply ``function(*inputs, *parameters)`` at each position.

    Inputs broadcast along collapsed axes and from a single channel. Each parameter is a vector, with one entry for
    each channel unless the function mixes them. The properties are those of the function.
    """

    function: Function
    parameters: tuple[Weights, ...] = ()

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def parity(self) -> Parity | None:
        return self.function.parity

    @property
    def keeps_zero(self) -> bool:
        return self.function.keeps_zero

    @property
    def mixed_channels(self) -> int | None:
        return self.function.mixed_channels

    @property
    def symbolic(self) -> SymbolicForm | None:
        """The function on SymPy expressions, if it has a formula."""
        return SymbolicForm(self.function) if self.function.has_formula else None


@dataclass(frozen=True, slots=True, eq=False)
class Combine:
    """Concatenate the inputs' channels, then make output channel c from the channels ``members[c]``.

    With one member each, it selects, shuffles or repeats. Without ``members``, it only concatenates.
    """

    members: np.ndarray | None = None
    op: Literal["sum", "mean", "max", "min"] = "sum"

    def takes_as(self, other: Combine) -> bool:
        """Whether the two have the same ``members``."""
        if self.members is None or other.members is None:
            return self.members is other.members
        return self.members is other.members or np.array_equal(self.members, other.members)


@dataclass(frozen=True, slots=True)
class Join:
    """Concatenate the inputs along the spatial ``axis``. They are finite along it, and alike in all else."""

    axis: int


@dataclass(frozen=True, slots=True)
class Reduce:
    """Collapse whole ``axes``, which are in rising order.

    "flatten" moves their positions into the channels, each channel's in a run. "bag" does so for a reader that
    ignores their order, as attention does.
    """

    axes: tuple[int, ...]
    op: Literal["sum", "mean", "max", "min", "flatten", "bag"]


@dataclass(frozen=True, slots=True)
class Scan:
    """Run a ``cell`` with its ``weights`` along ``axis``, from the last position back if ``reverse``.

    The input has a grid along the axis, and each run of ``cell.inputs`` channels is scanned alone. A second input,
    without a grid there, holds the first carry. With ``final``, the axis collapses and the result is the last carry.
    """

    axis: int
    cell: Cell
    weights: tuple[Weights, ...] = ()
    reverse: bool = False
    final: bool = False

    @property
    def banded(self) -> tuple[int, ...]:
        """The numbers of the inputs that it reads through its bands. It reads the others position by position."""
        return (0,)

    def band(self, axis: int) -> Band | None:
        if axis != self.axis:
            return None
        return EVERYTHING if self.final else FUTURE if self.reverse else PAST


@dataclass(frozen=True, slots=True)
class Attend:
    """Attention of each query to the keys within its ``bands``, on the inputs (queries, keys, values).

    Along an axis without a band, a query sees only its own position. Along one with a band all three have a grid, and
    the keys may be of another number than the queries. Channels are laid out as (heads, slots, depth), the values' as
    (heads, slots, width), where a position holds one token in each slot.

    A score is the product of a query and a key after the functions ``steps``. With ``softmax``, the ``bias`` is added
    to it and a query's scores are normalised; if it sees no key, its result is zero. Without, the bias multiplies it.
    A bias is a pattern of (heads, queries, keys), for one band and one slot. ``hiding`` is the score that the model
    gives hidden keys, which is taken for minus infinity.
    """

    bands: tuple[Band | None, ...]
    heads: int
    depth: int
    width: int
    steps: tuple[Function, ...] = ()
    softmax: bool = True
    bias: Pattern | None = None
    hiding: float = -math.inf

    @property
    def banded(self) -> tuple[int, ...]:
        return 1, 2

    def band(self, axis: int) -> Band | None:
        return self.bands[axis]

    @property
    def axes(self) -> tuple[int, ...]:
        """Those with a band."""
        return tuple(axis for axis, band in enumerate(self.bands) if band)

    @property
    def hidden(self) -> float:
        """The bias that takes a pair out."""
        return -math.inf if self.softmax else 0

    def slots(self, space: Space) -> int:
        """For the queries or the keys."""
        return space.channels // (self.heads * self.depth)

    def period(self, axis: int) -> int | None:
        """The least step by which queries and keys can move together, as far as is known."""
        if (band := self.bands[axis]) is None:
            return 1
        own = 1 if self.bias is None else diagonal_period(self.bias)
        return own and math.lcm(own, band.period)

    def moved(self, axis: int, query: int, key: int) -> Attend:
        """The same attention, for inputs that start at these positions along ``axis``."""
        if (band := self.bands[axis]) is None:
            return self
        period = self.period(axis)
        whole = min(query, key) // period * period if period else 0  # without it, the steps of a stream are equal
        starts = {-3: 0, -2: query - whole, -1: key - whole}
        bias = self.bias and substituted(self.bias, lambda k: applied("add", Index(k), starts[k]))
        return replace(self, bands=(*self.bands[:axis], band.moved(query, key), *self.bands[axis + 1 :]), bias=bias)


@dataclass(frozen=True, slots=True)
class Broadcast:
    """Repeat collapsed axes up to ``sides``, where ``grid`` is true."""

    sides: Sides
    grid: tuple[bool, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Position:
    """A constant of shape (channels, *sides) that varies along the axes that have a grid. It takes no input."""

    space: Space
    values: Weights


@dataclass(frozen=True, slots=True)
class Opaque:
    """Something that symconv cannot see into. ``reason`` follows the layer's name in a sentence."""

    space: Space
    reason: str


Primitive: TypeAlias = (
    Input | Pad | Spread | Window | Resample | Pointwise | Combine | Join | Reduce | Scan | Attend | Broadcast
    | Position | Opaque
)  # fmt: skip


def result_space(op: Primitive, inputs: list[Space]) -> Space:
    """The space of what ``op`` makes of ``inputs``."""
    if isinstance(op, (Input, Position, Opaque)):
        return op.space
    channels, sides, grid = inputs[0]
    match op:
        case Pointwise():
            channels = op.function.mixed_channels or max([space.channels for space in inputs])
        case Window() | Pad() | Spread():
            sides = tuple([None if side is None else op.side(axis, side) for axis, side in enumerate(sides)])
            if isinstance(op, Window) and op.weights is not None:
                channels = op.weights.shape[0]
        case Resample(tables):
            sides = tuple(n if table is None else table.outputs for n, table in zip(sides, tables, strict=True))
        case Reduce(axes, kind):
            if kind in ("flatten", "bag"):
                channels *= math.prod(sides[axis] for axis in axes)
            sides = tuple(1 if axis in axes else side for axis, side in enumerate(sides))
            grid = tuple(has and axis not in axes for axis, has in enumerate(grid))
        case Scan(along, cell):
            channels = channels // cell.inputs * (cell.carry if op.final else cell.outputs)
            if op.final:
                sides, grid = (*sides[:along], 1, *sides[along + 1 :]), (*grid[:along], False, *grid[along + 1 :])
        case Attend():
            channels = channels // op.depth * op.width
        case Broadcast():
            sides, grid = op.sides, op.grid
        case Combine(members):
            channels = sum(space.channels for space in inputs) if members is None else len(members)
        case Join(along):
            total = sum(space.sides[along] for space in inputs)
            sides = tuple(total if axis == along else side for axis, side in enumerate(sides))
        case _:
            assert_never(op)
    for other in inputs[1:]:
        if other.grid != grid:
            sides = tuple(a if has else b for a, b, has in zip(sides, other.sides, grid, strict=True))
            grid = tuple(a or b for a, b in zip(grid, other.grid, strict=True))
    return Space(channels, sides, grid)
