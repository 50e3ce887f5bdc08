"""Machine-checked derivations of what convolution is, and of what it does under shifts and turns.

Each function returns a verified :class:`Theorem` about complex-valued images I and kernels K. Integrals are taken to
converge absolutely, and sums to have finitely many terms that are not zero. A ``form`` is one of:

- ``"continuous"``: integrals over all of space;
- ``"discrete"``: sums over the infinite grid;
- ``"multichannel"``: sums over channels too, with a kernel ``K[o, c, ...]``. Each group takes C channels and gives
  M, so that ``in_channels`` is ``groups * C`` and ``out_channels`` is ``groups * M``.
"""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symconv import limits
from symconv.arguments import one_of, whole
from symconv.claims.symmetries import Orthogonal, Rot90
from symconv.errors import SymconvError
from symconv.graph.numbers import exact
from symconv.proofs.algebra import REINDEXING
from symconv.proofs.steps import Step, equation
from symconv.theory.derivations import DEFINITION, SIFTING, SUBSTITUTION, Theorem, tidied, unfolded, volume_factor

__all__ = [
    "Theorem",
    "commutativity",
    "kernel_flip",
    "kernel_symmetry",
    "shift_equivariance",
    "turn_in_the_plane",
    "turn_on_the_grid",
]

_QUARTER_TURN = Rot90()
_THETA = sp.Symbol("theta", real=True)


class _Domain:
    """The notation of one form: the output's place ``t``, and ``tau`` and ``sigma`` to sum or integrate over."""

    # The indices of the output's channel, of the input's within its group, and of the input's among all.
    out: tuple[sp.Expr, ...] = ()
    within: tuple[sp.Expr, ...] = ()
    read: tuple[sp.Expr, ...] = ()
    channel_limits: tuple[tuple[sp.Expr, ...], ...] = ()

    def __init__(self, ndim: int, form: str) -> None:
        ndim = whole(ndim, "ndim", least=1)
        limits.refuse_above(limits.SPATIAL_AXES, ndim, "ndim", "Use fewer axes.")
        self.is_grid = one_of(form, "form", ("continuous", "discrete", "multichannel")) != "continuous"
        self.x, self.a, self.t, self.tau, self.sigma = (
            sp.ImmutableMatrix([self._symbol(name if ndim == 1 else f"{name}{axis + 1}") for axis in range(ndim)])
            for name in (("x", "a", "i", "m", "n") if self.is_grid else ("x", "a", "t", "tau", "sigma"))
        )
        if form == "multichannel":
            o, c = sp.symbols("o c", integer=True)
            inputs, outputs = sp.symbols("C M", integer=True, positive=True)
            self.out, self.within, self.read = (o,), (c,), (inputs * sp.floor(o / outputs) + c,)
            self.channel_limits = ((c, 0, inputs - 1),)

    def _symbol(self, name: str) -> sp.Symbol:
        return sp.Symbol(name, integer=True) if self.is_grid else sp.Symbol(name, real=True)

    def at(self, name: str, *indices: sp.Expr) -> sp.Expr:
        return sp.IndexedBase(name)[indices] if self.is_grid else sp.Function(name)(*indices)

    def total(self, over: sp.Matrix, pixel: sp.Matrix, tap: sp.Matrix, image: str = "I", kernel: str = "K") -> sp.Expr:
        """The sum or integral of the image at ``pixel`` times the kernel at ``tap``."""
        product = self.at(image, *self.read, *pixel) * self.at(kernel, *self.out, *self.within, *tap)
        ranges = [*((variable, -sp.oo, sp.oo) for variable in over), *self.channel_limits]
        return tidied((sp.Sum if self.is_grid else sp.Integral)(product, *ranges))

    def response(self, name: str, over: sp.Matrix, image: str = "I", kernel: str = "K") -> sp.Eq:
        """The definition of ``name`` as a convolution."""
        return equation(self.at(name, *self.out, *self.x), self.total(over, over, self.x - over, image, kernel))

    def moved(self, name: str, source: str, place: sp.Matrix, *channels: sp.Symbol) -> sp.Eq:
        """The definition of ``name`` at x as ``source`` at ``place``."""
        return equation(self.at(name, *channels, *self.x), self.at(source, *channels, *place))


class _Chain:
    """Writes a derivation down. Nothing here is trusted: :meth:`Theorem.verify` has the last word."""

    def __init__(self, domain: _Domain, start: sp.Expr) -> None:
        self._domain, self._start, self._reached = domain, start, start
        self._steps: list[Step] = []

    def to(self, result: sp.Expr, rule: str, *conditions: sp.Eq) -> None:
        self._steps.append(Step(rule, equation(self._reached, result), conditions))
        self._reached = result

    def unfold(self, *definitions: sp.Eq) -> None:
        for definition in definitions:
            self.to(tidied(unfolded(self._reached, definition)), DEFINITION, definition)

    def substitute(self, old: sp.Matrix, values: sp.Matrix, new: sp.Matrix) -> None:
        change = list(map(equation, old, values))
        terms = tidied(self._reached.function.xreplace(dict(zip(old, values, strict=True))))
        ranges = [(variable, -sp.oo, sp.oo) for variable in new]
        if self._domain.is_grid:
            kept = [equation(channel, channel) for channel in self._domain.within]
            self.to(sp.Sum(terms, *ranges, *self._domain.channel_limits), REINDEXING, *change, *kept)
        else:
            self.to(sp.Integral(terms, *ranges), SUBSTITUTION, *change, volume_factor(list(values), list(new)))

    def proves(self, title: str, claimed: sp.Expr, definitions: Sequence[sp.Eq] = ()) -> Theorem:
        theorem = Theorem(title, equation(self._start, claimed), tuple(definitions), tuple(self._steps))
        theorem.verify()
        return theorem


def commutativity(ndim: int = 2, form: str = "continuous") -> Theorem:
    """Sliding the kernel over the image equals sliding the image under the kernel.

    Examples
    --------
    >>> sc.theorems.commutativity(1).statement
    Eq(Integral(I(tau)*K(t - tau), (tau, -oo, oo)), Integral(I(t - tau)*K(tau), (tau, -oo, oo)))
    """
    d = _Domain(ndim, form)
    chain = _Chain(d, d.total(d.tau, d.tau, d.t - d.tau))
    chain.substitute(d.tau, d.t - d.sigma, d.sigma)
    chain.substitute(d.sigma, d.tau, d.tau)
    return chain.proves("Image and kernel can trade places.", d.total(d.tau, d.t - d.tau, d.tau))


def shift_equivariance(ndim: int = 2, form: str = "continuous") -> Theorem:
    """Shifting the image by a shifts the response J by a.

    Examples
    --------
    >>> sc.theorems.shift_equivariance(1, "discrete").statement
    Eq(J_a[i], J[-a + i])
    """
    d = _Domain(ndim, form)
    shifted = d.moved("I_a", "I", d.x - d.a, *d.within)
    plain, response = d.response("J", d.sigma), d.response("J_a", d.tau, "I_a")
    claimed = d.at("J", *d.out, *(d.t - d.a))
    chain = _Chain(d, d.at("J_a", *d.out, *d.t))
    chain.unfold(response, shifted)
    chain.substitute(d.tau, d.sigma + d.a, d.sigma)
    chain.to(claimed, DEFINITION, plain)
    return chain.proves("Shifting the image shifts the response.", claimed, [shifted, plain, response])


def kernel_flip(ndim: int = 2, form: str = "continuous") -> Theorem:
    """Cross-correlation, which deep learning computes, is convolution with the flipped kernel F."""
    d = _Domain(ndim, form)
    flipped = d.moved("F", "K", -d.x, *d.out, *d.within)
    claimed = d.total(d.sigma, d.sigma, d.t - d.sigma, kernel="F")
    chain = _Chain(d, d.total(d.tau, d.t + d.tau, d.tau))
    chain.substitute(d.tau, d.sigma - d.t, d.sigma)
    chain.to(claimed, DEFINITION, flipped)
    return chain.proves("Cross-correlation is convolution with the flipped kernel.", claimed, [flipped])


def turn_in_the_plane(angle: sp.Expr = _THETA) -> Theorem:
    """Turning the image by ``angle`` equals turning the kernel the other way, and then the response.

    ``angle`` is in radians: a real number or SymPy expression. The default, the symbol θ, stands for every angle.
    """
    try:
        theta = exact(angle)
    except (TypeError, ValueError):
        theta = sp.nan
    if not (isinstance(theta, sp.Expr) and theta.is_real):
        raise SymconvError(f"angle={angle!r} is not allowed; use a real number, or sympy.Symbol(..., real=True).")
    d = _Domain(2, "continuous")
    if theta.has(*d.x, *d.t, *d.tau, *d.sigma):
        raise SymconvError(f"angle={angle!r} uses the name of a coordinate; rename its symbol.")
    return _turn(d, sp.ImmutableMatrix(sp.rot_ccw_axis3(theta)[:2, :2]))


def turn_on_the_grid(element: Orthogonal = _QUARTER_TURN) -> Theorem:
    """Turning or flipping the image by ``element`` equals undoing it on the kernel, and then doing it to the response.

    So a kernel that ``element`` leaves as it is commutes with it. Indices count from the centre.
    """
    matrix = _matrix(element)
    return _turn(_Domain(matrix.rows, "discrete"), matrix)


def kernel_symmetry(element: Orthogonal = _QUARTER_TURN) -> Theorem:
    """Only a symmetric kernel commutes with ``element``: on a single pixel, the error is the kernel's asymmetry.

    Examples
    --------
    >>> sc.theorems.kernel_symmetry(sc.Flip()).statement
    Eq(-J[-i] + J_R[i], -K[-i] + K[i])
    """
    matrix = _matrix(element)
    d = _Domain(matrix.rows, "discrete")
    impulse = equation(d.at("I", *d.x), sp.Mul(*(sp.KroneckerDelta(0, x) for x in d.x)))
    turned = d.moved("I_R", "I", matrix.T * d.x)
    plain, response = d.response("J", d.sigma), d.response("J_R", d.tau, "I_R")
    claimed = d.at("K", *d.t) - d.at("K", *(matrix.T * d.t))
    chain = _Chain(d, d.at("J_R", *d.t) - d.at("J", *(matrix.T * d.t)))
    chain.unfold(response, plain, turned, impulse)
    chain.to(claimed, SIFTING)
    title = "On a single pixel, the error under a turn is the kernel minus the turned kernel."
    return chain.proves(title, claimed, [impulse, turned, plain, response])


def _matrix(element: Orthogonal) -> sp.Matrix:
    if not isinstance(element, Orthogonal):
        raise SymconvError(f"element={element!r} is not one flip or turn; use Rot90(), say, or one of D4.elements().")
    return sp.ImmutableMatrix(element.matrix.tolist())


def _turn(d: _Domain, matrix: sp.Matrix) -> Theorem:
    """R is ``matrix``. I_R is the turned image, and L the kernel turned the other way."""
    turned, kernel = d.moved("I_R", "I", matrix.T * d.x), d.moved("L", "K", matrix * d.x)
    other, response = d.response("J_L", d.sigma, kernel="L"), d.response("J_R", d.tau, "I_R")
    claimed = d.at("J_L", *(matrix.T * d.t))
    chain = _Chain(d, d.at("J_R", *d.t))
    chain.unfold(response, turned)
    chain.substitute(d.tau, matrix * d.sigma, d.sigma)
    chain.to(d.total(d.sigma, d.sigma, matrix.T * d.t - d.sigma, kernel="L"), DEFINITION, kernel)
    chain.to(claimed, DEFINITION, other)
    title = "Turning the image equals turning the kernel the other way, and then the response."
    return chain.proves(title, claimed, [turned, kernel, other, response])
