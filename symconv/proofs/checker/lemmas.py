"""Lemmas about the primitives, which SymPy derives from their index formulas with every parameter a symbol.

A prime marks the run on the moved input. Each lemma assumes ``X'[p] = X[q]``, where ``q[source[j]]`` is
``signs[j] * p[j] + t[j]``, and concludes the same of ``Y`` with offsets u in place of t.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cache, lru_cache
from typing import Literal, NamedTuple, TypeAlias, assert_never

import numpy as np
import sympy as sp

from symconv.arguments import Whole
from symconv.errors import SymconvError
from symconv.graph.formulas import Maximum, index_symbols, pixel_formula, reads
from symconv.graph.primitives import BOUNDARY_RULES, Pad, Sides, Spread, Stencil, Window
from symconv.proofs.algebra import (
    ALGEBRA,
    HYPOTHESIS,
    ORDER,
    REINDEXING,
    REORDERING,
    follows,
    follows_by_algebra,
    rewritten,
)
from symconv.proofs.checker.offsets import OwnSymbol
from symconv.proofs.steps import Step, equation

DEFINITION = "definition"
X, Y, K, MOVED_X, MOVED_Y, MOVED_K = map(sp.IndexedBase, ("X", "Y", "K", "X'", "Y'", "K'"))
Local: TypeAlias = Pad | Spread | Window
Kind: TypeAlias = Literal["pad", "spread", "conv", "max", "sum", "mean", "formula"]


class Turning(NamedTuple):
    """Axis j of the moved run is axis ``source[j]`` of the plain one, reversed if ``signs[j]`` is -1."""

    source: tuple[int, ...]
    signs: tuple[int, ...]

    def turns(self, axis: int) -> bool:
        return self.source[axis] != axis or self.signs[axis] < 0

    def transposed(self, array: np.ndarray) -> np.ndarray:
        """An array of the plain run that ends in the spatial axes, with those in the moved run's order."""
        first = array.ndim - len(self.source)
        return array.transpose(*range(first), *(first + axis for axis in self.source))

    def placed(self, values: Sequence[Whole]) -> tuple[Whole, ...]:
        """Values for the moved axes, in the order of the plain ones."""
        return tuple(values[self.source.index(axis)] for axis in range(len(values)))

    def partner(self, position: Sequence[Whole], offsets: Sequence[Whole]) -> tuple[Whole, ...]:
        """The plain position that the moved ``position`` shows."""
        return self.placed([sign * p + t for sign, p, t in zip(self.signs, position, offsets, strict=True)])


class Lemma(NamedTuple):
    """A checked chain of equalities about a ``kind`` of operation."""

    kind: str
    steps: tuple[Step, ...]


class DoesNotFollow(SymconvError):
    """SymPy cannot confirm a step of a lemma."""


class PoolDomain(Enum):
    """What a pool runs over."""

    INFINITE = auto()
    INTERVAL = auto()
    TORUS = auto()


def kind_of(op: Local) -> Kind:
    if isinstance(op, Window):
        return "formula" if isinstance(op.op, Stencil) else op.op
    return "pad" if isinstance(op, Pad) else "spread"


def _numbered(letter: str, ndim: int, **assumptions: bool) -> tuple[sp.Symbol, ...]:
    return tuple(sp.Symbol(f"{letter}_{axis}", integer=True, **assumptions) for axis in range(ndim))


def _generic(kind: Kind, source: Sequence[int], prime: str) -> Local:
    """A primitive whose parameters are symbols. The two runs share all of them but the padding."""
    if kind == "pad":
        before = _numbered(f"p{prime}", len(source))
        return Pad(before, before)
    size, stride, dilation = (tuple(_numbered(c, len(source), positive=True)[k] for k in source) for c in "ksd")
    if kind == "spread":
        return Spread(stride)
    return Window(size, stride, dilation, "sum" if kind == "formula" else kind)  # a formula reads what a sum does


def parameters(moved: Local, plain: Local, moved_axis: int, axis: int) -> tuple[Whole, ...]:
    """The values of a lemma's symbols along one axis; none if the two runs do not share them."""
    own, other = _settings(moved, moved_axis), _settings(plain, axis)
    if isinstance(moved, Pad):
        return own + other
    return own if own == other else ()


def _settings(op: Local, axis: int) -> tuple[Whole, ...]:
    match op:
        case Pad():
            return (op.before[axis],)
        case Spread():
            return (op.factor[axis],)
        case Window():
            return op.size[axis], op.stride[axis], op.dilation[axis]
    assert_never(op)


@cache
def side_condition(kind: Kind, sign: int) -> Callable[..., tuple[Whole, Whole, Whole]]:
    """The function from :func:`parameters` to the (a, b, c) for which a lemma needs ``a t = b u + c``.

    It comes from equating what the moved output reads with what the plain output reads at the partner position.
    """
    moved, plain = _generic(kind, [0], "'"), _generic(kind, [0], "")
    i, tap, t, u = sp.symbols("i a t u", integer=True)
    partner_tap = plain.size[0] - 1 - tap if sign < 0 and isinstance(plain, Window) else tap
    gap = sign * reads(moved, [i], [tap])[0] + t - reads(plain, [sign * i + u], [partner_tap])[0]
    gap = sp.expand(sp.numer(sp.together(sp.expand(gap))))
    a, b = gap.coeff(t), -gap.coeff(u)
    c = sp.expand(a * t - b * u - gap)
    if sp.Tuple(a, b, c).has(i, tap, t, u):
        raise SymconvError(f"the index formula of {kind} admits no lemma: {gap} is not zero throughout.")
    return sp.lambdify(parameters(moved, plain, 0, 0), (a, b, c), "math", dummify=True)


@cache
def lemma(kind: Kind | Literal["pointwise"], turning: Turning) -> Lemma:
    """The checked chain of equalities from the moved output to the plain one, for a kind of primitive."""
    ndim = len(turning.source)
    position, offsets = index_symbols(ndim), _numbered("t", ndim)
    hypothesis = equation(MOVED_X[position], X[turning.partner(position, offsets)])
    if kind == "pointwise":
        f, partner = sp.Function("f"), turning.partner(position, offsets)
        chain = Chain(MOVED_Y[position], f(MOVED_X[position]))
        chain.rewrite(HYPOTHESIS, hypothesis)
        return Lemma(kind, chain.close(f(X[partner]), Y[partner]))
    moved, plain = _generic(kind, turning.source, "'"), _generic(kind, range(ndim), "")
    taps = new_taps = index_symbols(ndim, "abcefg")
    kernels = (MOVED_K.__getitem__, K.__getitem__) if kind == "conv" else (None, None)
    chain = Chain(MOVED_Y[position], pixel_formula(moved, MOVED_X.__getitem__, position, kernels[0], taps))
    ends = [0] * ndim  # the offsets at which the taps of the two kernels go together
    if isinstance(moved, Window) and any(map(turning.turns, range(ndim))):
        new_taps = index_symbols(ndim, "abcefg", "'")
        ends = [size - 1 if sign < 0 else 0 for size, sign in zip(moved.size, turning.signs, strict=True)]
    turned = [equation(MOVED_K[taps], K[turning.partner(taps, ends)])] if kind == "conv" else []
    chain.rewrite(HYPOTHESIS, hypothesis, *turned)
    if isinstance(plain, Window) and new_taps != taps:
        olds = [sign * new_taps[k] + end for k, sign, end in zip(*turning, ends, strict=True)]
        ranges = [(tap, 0, size - 1) for tap, size in zip(new_taps, plain.size, strict=True)]
        chain.reindex(dict(zip(taps, olds, strict=True)), ranges)
    new_offsets, conditions = _numbered("u", ndim), []
    for axis, (k, sign) in enumerate(zip(*turning, strict=True)):
        a, b, c = side_condition(kind, sign)(*parameters(moved, plain, axis, k))
        conditions.append(equation(offsets[axis], (b * new_offsets[axis] + c) / a))
    partner = turning.partner(position, new_offsets)
    definition = pixel_formula(plain, X.__getitem__, partner, kernels[1], new_taps)
    return Lemma(kind, chain.close(definition, Y[partner], *conditions))


@lru_cache(maxsize=1024)
def formula_lemma(
    stencils: tuple[Stencil, Stencil], size: Sides, stride: Sides, turning: Turning, offsets: Sides, input_sign: int
) -> tuple[int, Lemma] | None:
    """The lemma for a user's own formula at these output ``offsets``, and the sign that it gives the output."""
    position, ones = index_symbols(len(size)), (1,) * len(size)
    # A user's offset may be called i or j too.
    apart = {index: OwnSymbol(f"{index}'", integer=True) for index in position}
    offsets = tuple(sp.sympify(offset).xreplace(apart) for offset in offsets)
    moved = Window(size, stride, ones, stencils[0])
    plain = Window(turning.placed(size), turning.placed(stride), ones, stencils[1])
    conditions = (
        side_condition("formula", sign)(k, s, 1) for sign, k, s in zip(turning.signs, size, stride, strict=True)
    )
    read = turning.partner(position, [(b * u + c) / a for (a, b, c), u in zip(conditions, offsets, strict=True)])
    partner = turning.partner(position, offsets)
    chain = Chain(MOVED_Y[position], pixel_formula(moved, MOVED_X.__getitem__, position))
    chain.rewrite(HYPOTHESIS, equation(MOVED_X[position], input_sign * X[read]))
    wanted = pixel_formula(plain, X.__getitem__, partner)
    sign = next((sign for sign in (1, -1) if follows_by_algebra(chain.end, sign * wanted)), None)
    return None if sign is None else (sign, Lemma("formula", chain.close(sign * wanted, sign * Y[partner])))


@cache
def pooling_lemma(reduction: str, sign: int, domain: PoolDomain) -> Lemma:
    """Pooling a whole axis forgets its order."""
    i, j, t = sp.symbols("i j t", integer=True)
    n = sp.Symbol("n", integer=True, positive=True)
    ends = (-sp.oo, sp.oo) if domain is PoolDomain.INFINITE else (0, n - 1)
    total = sp.Sum if reduction == "sum" else Maximum
    offset = t if domain is not PoolDomain.INTERVAL else n - 1 if sign < 0 else 0
    partner = sp.Mod(sign * i + offset, n) if domain is PoolDomain.TORUS else sign * i + offset
    # Read from right to left, the change of index is the hypothesis's own map from moved to plain positions.
    plain, moved, between = total(X[j], (j, *ends)), total(MOVED_X[i], (i, *ends)), total(X[partner], (i, *ends))
    steps = _checked(
        Step(REINDEXING, equation(plain, between), (equation(j, partner),)),
        Step(HYPOTHESIS, equation(moved, between), (equation(MOVED_X[i], X[partner]),)),
    )
    return Lemma("pool", steps)


@cache
def boundary_mirrors(mode: str) -> bool:
    """Whether a boundary rule treats the two ends alike."""
    r, n = sp.symbols("r n", integer=True)
    return follows_by_algebra(BOUNDARY_RULES[mode](n - 1 - r, n)[0], n - 1 - BOUNDARY_RULES[mode](r, n)[1])


@cache
def boundary_wraps(mode: str) -> bool:
    """Whether a boundary rule moves every read by a multiple of the side."""
    r, n = sp.symbols("r n", integer=True)
    return all(sp.cancel((landing - r) / n).is_Integer for landing in BOUNDARY_RULES[mode](r, n))


class Chain:
    """Equalities that each start where the last one ended."""

    def __init__(self, pixel: sp.Expr, definition: sp.Expr) -> None:
        self.steps = [Step(DEFINITION, equation(pixel, definition))]
        self.end = definition

    def _add(self, rule: str, value: sp.Expr, conditions: Sequence[sp.Eq]) -> None:
        self.steps += _checked(Step(rule, equation(self.end, value), tuple(conditions)))
        self.end = value

    def rewrite(self, rule: str, *conditions: sp.Eq) -> None:
        self._add(rule, rewritten(self.end, conditions), conditions)

    def reindex(self, change: dict[sp.Symbol, sp.Expr], ranges: Sequence[tuple[sp.Symbol, Whole, Whole]]) -> None:
        (old,) = self.end.atoms(sp.Sum, Maximum)
        new = old.func(old.function.xreplace(change), *ranges)
        self._add(REINDEXING, self.end.xreplace({old: new}), [equation(*pair) for pair in change.items()])

    def reorder(self, index: sp.Symbol) -> None:
        """Sum over the permuted ``index`` in its own order."""
        if self.end.has(ORDER[index]):
            self._add(REORDERING, self.end.xreplace({ORDER[index]: index}), ())

    def close(self, definition: sp.Expr, pixel: sp.Expr, *conditions: sp.Eq) -> tuple[Step, ...]:
        if definition != self.end:
            self._add(ALGEBRA, definition, conditions)
        return (*self.steps, Step(DEFINITION, equation(definition, pixel)))


def _checked(*steps: Step) -> tuple[Step, ...]:
    for step in steps:
        if not follows(step):
            raise DoesNotFollow(f"a step of a lemma does not follow: {step}")
    return steps
