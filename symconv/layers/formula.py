"""A user's own layer, written as one output pixel."""

import inspect
import itertools
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import sympy as sp

from symconv import limits
from symconv.arguments import set_fields, whole
from symconv.errors import SymconvError
from symconv.graph import lowerings
from symconv.graph.formulas import index_symbols
from symconv.graph.nodes import Builder, Node
from symconv.graph.primitives import Stencil
from symconv.graph.weights import Values
from symconv.layers.base import Layer
from symconv.layers.user_functions import Guarded, check_no_branch, expression_of, telling_numbers
from symconv.layers.weighted import with_values

_IMAGE = sp.IndexedBase("X")


class _Position(sp.Symbol):
    """An index of the output, which equals no symbol of a user's."""


class _Image:
    """The X that a formula reads. It notes every read, also those that cancel or get the weight zero."""

    def __init__(self) -> None:
        self.reads: set[sp.Indexed] = set()

    def __getitem__(self, index: object) -> Guarded:
        read = _IMAGE[
            tuple(sp.expand(sp.sympify(i, strict=True)) for i in (index if type(index) is tuple else [index]))
        ]
        self.reads.add(read)
        return Guarded(read)


@dataclass(frozen=True, init=False, repr=False)
class Formula(Layer):
    """A layer given as one output pixel, ``function(X, i, j)``, in any number of indices.

    Each read is ``X[s*i + a, t*j + b]`` with whole a and b; s and t are the strides. The window is the box around the
    reads, and on a finite image the output covers the positions where that box fits. The function is called on
    symbols, so it uses SymPy's functions, and ``sympy.Piecewise`` instead of ``if``. Other SymPy symbols in it are
    unknown weights, and so are the entries of an ``IndexedBase``, over which a ``Sum`` may run. Channels are treated
    one by one.

    Examples
    --------
    >>> sc.Formula(lambda X, i: X[i + 1] - X[i - 1])(np.array([1, 2, 4, 8]))
    array([3, 6])
    >>> import sympy
    >>> K, a = sympy.IndexedBase("K"), sympy.Symbol("a", integer=True)
    >>> textbook = sc.Formula(lambda X, i: sympy.Sum(K[a] * X[i - a], (a, 0, 2)))
    >>> textbook.with_weights({"K": [1, 0, -1]})(np.array([1, 2, 4, 8]))
    array([3, 6])
    """

    expression: sp.Expr
    stride: tuple[int, ...]
    box: tuple[tuple[int, int], ...]
    framed: bool = False  # whether it is numbered as on a finite image on the infinite grid too

    def __init__(self, function: Callable[..., object], *, ndim: int | None = None) -> None:
        ndim = _count_indices(function) if ndim is None else whole(ndim, "ndim", least=1)
        limits.refuse_above(limits.SPATIAL_AXES, ndim, "the number of indices", "Merge or drop axes.")
        indices = index_symbols(ndim)
        expression, reads = _traced(function, indices)
        strides, box = [], []
        for axis in range(ndim):
            steps, offsets = zip(*(_parse(read, indices, axis) for read in reads or [_IMAGE[indices]]), strict=True)
            if len(set(steps)) > 1:
                raise SymconvError(f"the formula reads axis {axis} with the strides {set(steps)}; use one.")
            strides.append(steps[0])
            box.append((min(offsets), max(offsets)))
        for number, axis in itertools.product(telling_numbers(function), range(-1, ndim if ndim > 1 else 0)):
            at = tuple(sp.Integer(number if axis in (-1, other) else 5 + other) for other in range(ndim))
            symbolic = expression.xreplace(dict(zip(indices, at, strict=True)))
            check_no_branch(symbolic, expression_of(function, _Image(), *at), at)
        at = tuple(sp.Integer(5 + axis) for axis in range(ndim))
        for value in map(sp.Integer, [-1, *telling_numbers(function)]):
            # Where the formula itself has no value, there is nothing to compare.
            with suppress(TypeError, ValueError, ZeroDivisionError):
                symbolic = expression.xreplace({**dict(zip(indices, at, strict=True)), **dict.fromkeys(reads, value)})
                flat: defaultdict[object, sp.Expr] = defaultdict(partial(sp.Integer, value))
                check_no_branch(symbolic, expression_of(function, flat, *at), f"an image of {value}s")
        set_fields(self, expression=expression, stride=tuple(strides), box=tuple(box))

    @property
    def ndim(self) -> int:
        return len(self.stride)

    def lower(self, graph: Builder, x: Node, name: str) -> Node:
        indices, lows = index_symbols(self.ndim), [low for low, _ in self.box]
        # On a finite image, output 0 is the first index at which the box fits.
        first = [
            -(low // s) if self.framed or None not in x.sides else 0 for low, s in zip(lows, self.stride, strict=True)
        ]
        before = tuple(-(s * start + low) for s, start, low in zip(self.stride, first, lows, strict=True))
        taps = {
            read: tuple(_parse(read, indices, axis)[1] - low for axis, low in enumerate(lows))
            for read in sorted(_reads_in(self.expression), key=str)
        }
        symbols = {read: sp.Symbol(f"X{list(tap)}") for read, tap in taps.items()}
        expression = _without_idle_indices(self.expression.xreplace(symbols), indices)
        stencil = Stencil(
            expression.xreplace({index: index + start for index, start in zip(indices, first, strict=True)}),
            indices,
            tuple((symbols[read], tap) for read, tap in taps.items()),
        )
        x = lowerings.pad(graph, x, before, (0,) * self.ndim)
        size = tuple(high - low + 1 for low, high in self.box)
        return lowerings.window(graph, x, size, self.stride, (1,) * self.ndim, stencil)

    def bound(self, name: str, values: Values) -> Layer:
        own = {"X", *map(str, index_symbols(self.ndim))}
        return self.but(expression=with_values(self.expression, {k: v for k, v in values.items() if k not in own}))

    def settings(self) -> str:
        text = str(self.expression)
        return text if len(text) <= 60 else f"{text[:57]}..."


def _traced(function: Callable[..., object], indices: tuple[sp.Symbol, ...]) -> tuple[sp.Expr, set[sp.Indexed]]:
    """The function's value at ``indices``, and all that it reads of the image."""
    # The index of a user's sum may be called i or j too.
    apart, image = {_Position(index.name, integer=True): index for index in indices}, _Image()
    expression = expression_of(function, image, *map(Guarded, apart))
    if any(total.has(_IMAGE) for total in expression.atoms(sp.Sum, sp.Product)):
        raise SymconvError(
            "the formula sums over the image between limits that are not numbers, so its window has no size. Give "
            "numbers, or use Conv with a symbol as its size."
        )
    for weight in expression.atoms(sp.Indexed) - _reads_in(expression):
        if not all(index.is_Integer for index in weight.indices):
            raise SymconvError(
                f"the formula uses {weight}, but a weight's indices must be numbers, or those of a Sum. For weights "
                "that depend on the position, use LocallyConnected."
            )
    noted = {read for read in image.reads if read.free_symbols <= {read, _IMAGE.label, *apart}}
    return expression.xreplace(apart), {read.xreplace(apart) for read in _reads_in(expression) | noted}


def _reads_in(expression: sp.Expr) -> set[sp.Indexed]:
    """The entries of any other array than the image are weights."""
    return {entry for entry in expression.atoms(sp.Indexed) if entry.base == _IMAGE}


def _count_indices(function: Callable[..., object]) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise SymconvError(f"function={function!r} is not allowed; give one such as lambda X, i, j: X[i, j].") from None
    count = sum(p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters)
    if count < 2:
        raise SymconvError("function must take the image and an index for each axis, or ndim= must give their number.")
    return count - 1


def _parse(read: sp.Indexed, indices: tuple[sp.Symbol, ...], axis: int) -> tuple[int, int]:
    """The stride and offset of a read along one axis."""
    if len(read.indices) == len(indices):
        index = sp.expand(read.indices[axis])
        stride, offset = index.coeff(indices[axis]), index.subs(indices[axis], 0)
        if stride.is_Integer and stride > 0 and offset.is_Integer and index == stride * indices[axis] + offset:
            return int(stride), int(offset)
    example = ", ".join(f"{index} + 1" for index in indices)
    raise SymconvError(
        f"the formula reads {read}; each read must be a whole offset from the position, such as X[{example}], "
        "maybe with a whole stride. To check any other map, pass a plain function to search()."
    )


def _without_idle_indices(expression: sp.Expr, indices: tuple[sp.Symbol, ...]) -> sp.Expr:
    """A form in which indices that cancel do not appear."""
    if expression.has(*indices) and not (expanded := sp.expand(expression)).has(*indices):
        return expanded
    return expression
