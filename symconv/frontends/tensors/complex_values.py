"""Complex arrays as pairs of real ones, and their arithmetic. The graph itself holds real numbers throughout."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from symconv.frontends.tensors.elementwise import apply, broadcast_like, elementwise
from symconv.frontends.tensors.indexing import expand, select
from symconv.frontends.tensors.joining import stack
from symconv.frontends.tensors.values import Array, Constant, Misfit, Operand, Traced, broadcast_shape
from symconv.graph.functions import ComplexOf, PartOf
from symconv.graph.primitives import Pointwise


@dataclass(frozen=True, slots=True)
class Complex:
    """``real + i * imag``. The parts have one shape, and are both traced or both constant."""

    real: Array
    imag: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.real.shape

    @classmethod
    def of(cls, real: Operand, imag: Operand) -> Complex:
        """From parts that broadcast."""
        parts = [part if isinstance(part, Traced | Constant) else Constant.of(part) for part in (real, imag)]
        shape = broadcast_shape(*(part.shape for part in parts))
        if (like := next((part for part in parts if isinstance(part, Traced)), None)) is None:
            return cls(*(part.expand(shape) for part in parts if isinstance(part, Constant)))
        like = expand(like, shape)
        return cls(*(x if isinstance(x, Traced) and x.shape == shape else broadcast_like(x, like) for x in parts))

    @classmethod
    def parted(cls, z: Array) -> Complex:
        """From an array that holds complex numbers, as a model's input may."""
        if isinstance(z, Constant):
            return cls(*(Constant(z.shape, lambda f=part: f(z.load()), z.learned) for part in (np.real, np.imag)))  # type: ignore[misc]
        return cls(*(z.on(z.graph.add(Pointwise(PartOf(name)), z.node)) for name in ("real", "imag")))

    @classmethod
    def from_pairs(cls, x: Traced) -> Complex:
        """From an array with the two parts along its last axis."""
        if x.shape[-1:] != (2,):
            raise Misfit(f"a tensor of shape {x.shape} does not end in a real and an imaginary part")
        return cls(select(x, -1, 0), select(x, -1, 1))

    def pairs(self) -> Traced:
        return stack([self.real, self.imag], -1)

    def whole(self) -> Traced:
        """As one array of complex numbers, for a model's output."""
        return elementwise(ComplexOf(), self.real, self.imag)

    def each(self, step: Callable[[Array], Operand]) -> Complex:
        """After a ``step`` that is linear over the real numbers."""
        return Complex.of(step(self.real), step(self.imag))

    def conjugate(self) -> Complex:
        return Complex(self.real, apply("neg", self.imag))

    def magnitude(self) -> Array:
        return apply("hypot", self.real, self.imag)

    def angle(self) -> Array:
        return apply("atan2", self.imag, self.real)


Number: TypeAlias = Complex | Operand


def polar(magnitude: Operand, angle: Operand) -> Complex:
    return Complex.of(*(apply("mul", magnitude, apply(name, angle)) for name in ("cos", "sin")))


def complex_sum(a: Number, b: Number) -> Complex:
    """One of the two is complex, as for the other functions here."""
    if not isinstance(a, Complex):
        return complex_sum(b, a)
    if not isinstance(b, Complex):
        return Complex.of(apply("add", a.real, b), a.imag)
    return Complex.of(apply("add", a.real, b.real), apply("add", a.imag, b.imag))


def complex_product(a: Number, b: Number, times: Callable[..., Array] = lambda a, b: apply("mul", a, b)) -> Complex:
    """The product that extends ``times``, which is linear in each of two real operands."""
    if not isinstance(a, Complex):
        assert isinstance(b, Complex)
        return b.each(lambda part: times(a, part))
    if not isinstance(b, Complex):
        return a.each(lambda part: times(part, b))
    real = apply("sub", times(a.real, b.real), times(a.imag, b.imag))
    return Complex.of(real, apply("add", times(a.real, b.imag), times(a.imag, b.real)))


def complex_quotient(a: Number, b: Number) -> Complex:
    if isinstance(b, Complex):
        a, b = complex_product(a, b.conjugate()), apply("add", apply("square", b.real), apply("square", b.imag))
    assert isinstance(a, Complex)
    return a.each(lambda part: apply("div", part, b))


def complex_power(z: Complex, power: float) -> Complex:
    if power == 2:
        return complex_product(z, z)
    return polar(apply("pow", z.magnitude(), power), apply("mul", z.angle(), power))
