"""Single transformations of an array: shifts, rolls, flips and turns."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from symconv.arguments import Whole, is_sequence, set_fields, whole, wholes
from symconv.claims.motions import AnyOffset, Edge, Motion, Rotation
from symconv.errors import SymconvError

Axes = tuple[int, ...]


class Symmetry(ABC):
    """A transformation, or a set of them, that acts on some axes of an array."""

    axes: Axes | None
    noun: ClassVar[str] = "turn"  # what a sentence calls one of its elements

    @property
    @abstractmethod
    def rank(self) -> int | None:
        """How many axes it acts on; ``None`` for all the spatial ones."""

    @property
    def implied_ndim(self) -> int | None:
        """How many spatial axes it takes for granted, if it acts on the trailing ones."""
        return None if self.axes else self.rank or 2

    @property
    def is_free(self) -> bool:
        """Whether it stands for every offset, as ``Shift()`` does."""
        return False

    @abstractmethod
    def describe(self) -> str:
        """The symmetry in words, to follow "equivariant to"."""

    def movement(self, ndim: int) -> Motion | Rotation:
        """What it does to an array of ``ndim`` axes."""
        raise SymconvError(f"{self!r} is many transformations; use one of its elements().")

    def by(self, *offsets: Whole) -> Self:
        """The same kind of translation, on the same axes, by other offsets."""
        raise SymconvError(f"{self!r} has no offsets; use a Shift or a Roll.")

    def on(self, axes: Axes | None) -> Self:
        """The same symmetry on other axes."""
        return replace(self, axes=axes)  # type: ignore[type-var]

    def elements(self) -> tuple[Symmetry, ...]:
        """The transformations that a claim covers. A group leaves out its identity."""
        return (self,)

    def locate(self, ndim: int, spatial: Sequence[int] | None = None) -> Axes:
        """The axes it acts on, counted from 0, in an array of ``ndim`` axes of which ``spatial`` are spatial."""
        spatial = tuple(range(ndim) if spatial is None else spatial)
        if self.axes is None:
            rank = self.rank or len(spatial)
            if not 0 < rank <= len(spatial):
                raise SymconvError(
                    f"symmetry={self!r} acts on {rank} axes, but the input has {len(spatial)} spatial "
                    f"ax{'i' if len(spatial) == 1 else 'e'}s. Use a symmetry of that rank."
                )
            return spatial[-rank:]
        axes = tuple(axis + ndim if axis < 0 else axis for axis in self.axes)
        if not set(axes) <= set(spatial) or len(set(axes)) < len(axes):
            raise SymconvError(
                f"symmetry={self!r} names the axes {self.axes}, but the spatial axes of the input are {spatial}. "
                "Name distinct ones among them, counted as NumPy does."
            )
        return axes

    def placed(self, ndim: int, spatial: Sequence[int] | None = None) -> Self:
        """The same symmetry with its axes spelled out, unless the array's trailing ones are meant."""
        axes = self.locate(ndim, spatial)
        implied = self.rank is not None and axes == tuple(range(ndim - len(axes), ndim))
        return self if implied or self.axes is not None else self.on(axes)

    def _set_axes(self, axes: object) -> None:
        set_fields(self, axes=None if axes is None else wholes(axes, "axes"))
        if self.axes is not None and self.rank not in (None, len(self.axes)):
            raise SymconvError(f"axes={axes!r} names {len(self.axes)} axes; this symmetry acts on {self.rank}.")
        if self.axes is not None and len(set(self.axes)) < len(self.axes):
            raise SymconvError(f"axes={axes!r} names an axis twice; name distinct ones.")

    def _call_text(self, *arguments: object) -> str:
        words = [*map(str, arguments), *([] if self.axes is None else [f"axes={self.axes}"])]
        return f"{type(self).__name__}({', '.join(words)})"


@dataclass(frozen=True, init=False, repr=False)
class Translation(Symmetry):
    """What shifts and rolls share. Empty ``offsets`` stand for every offset."""

    offsets: tuple[Whole, ...]
    axes: Axes | None
    _edge: ClassVar[Edge]

    def __init__(self, *offsets: Whole, axes: Sequence[int] | int | None = None) -> None:
        if len(offsets) == 1 and is_sequence(together := offsets[0]):
            offsets = tuple(together)
        set_fields(self, offsets=wholes(offsets, "offsets", symbolic=True) if offsets else ())
        self._set_axes(axes)

    @property
    def rank(self) -> int | None:
        return len(self.offsets) or None

    @property
    def is_free(self) -> bool:
        return not self.offsets

    def on(self, axes: Axes | None) -> Self:
        return type(self)(*self.offsets, axes=axes)

    def by(self, *offsets: Whole) -> Self:
        return type(self)(*offsets, axes=self.axes)

    def movement(self, ndim: int) -> Motion:
        axes = self.locate(ndim)
        every = (AnyOffset(f"delta_{number}", integer=True) for number in range(len(axes)))
        steps = dict(zip(axes, self.offsets or every, strict=True))
        return Motion(axes, tuple(range(ndim)), (1,) * ndim, tuple(steps.get(k, 0) for k in range(ndim)), self._edge)

    def describe(self) -> str:
        amount = ", ".join(map(str, self.offsets))
        return (
            f"a {self.noun} by {amount if self.rank == 1 else f'({amount})'}" if self.offsets else f"every {self.noun}"
        )

    def _steps(self, ndim: int) -> dict[int, int]:
        if not self.offsets or not all(isinstance(offset, int) for offset in self.offsets):
            raise SymconvError(f"{self!r} stands for many translations; give numbers as offsets to apply one.")
        return dict(zip(self.locate(ndim), self.offsets, strict=True))

    def __repr__(self) -> str:
        return self._call_text(*self.offsets)


class Shift(Translation):
    """Slide the frame over a larger scene: ``moved[p] = image[p - offset]``.

    Parameters
    ----------
    *offsets : int or SymPy symbol
        One for each of the trailing spatial axes. Without offsets, every shift is meant.
    axes : tuple of int, optional
        The array axes to act on instead, as for channels-last data.

    Examples
    --------
    Called on an array, it lets zeros enter.

    >>> sc.Shift(1)(np.array([1, 2, 3]))
    array([0, 1, 2])
    """

    noun, _edge = "shift", Edge.SCENE

    def overlap(self, shape: Sequence[int]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        """The slices ``(to, of)`` for which ``moved[to]`` equals ``image[of]``."""
        steps = self._steps(len(shape))
        clipped = [max(-n, min(n, steps.get(axis, 0))) for axis, n in enumerate(shape)]
        to, of = (
            tuple(slice(max(sign * step, 0), n + min(sign * step, 0)) for step, n in zip(clipped, shape, strict=True))
            for sign in (1, -1)
        )
        return to, of

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image = np.asarray(image)
        to, of = self.overlap(image.shape)
        moved = np.zeros_like(image)
        moved[to] = image[of]
        return moved


class Roll(Translation):
    """Shift on the torus, as :func:`numpy.roll` does. It takes the arguments of :class:`Shift`."""

    noun, _edge = "roll", Edge.TORUS

    def __call__(self, image: np.ndarray) -> np.ndarray:
        steps = self._steps(np.ndim(image))
        return np.roll(image, tuple(steps.values()), tuple(steps))


class Orthogonal(Symmetry):
    """A flip or turn of the grid: axis j of the result is axis ``source[j]``, reversed if ``signs[j]`` is -1."""

    @property
    @abstractmethod
    def matrix(self) -> np.ndarray:
        """How it turns a vector whose components follow the axes that it acts on."""

    @property
    def rank(self) -> int:
        return len(self.matrix)

    @property
    def source(self) -> Axes:
        return tuple(np.abs(self.matrix).argmax(1).tolist())

    @property
    def signs(self) -> tuple[int, ...]:
        return tuple(self.matrix.sum(1).tolist())

    def motion(self, ndim: int) -> tuple[Axes, tuple[int, ...]]:
        """``source`` and ``signs`` for all the axes of an array."""
        axes = self.locate(ndim)
        source, signs = list(range(ndim)), [1] * ndim
        for axis, origin, sign in zip(axes, self.source, self.signs, strict=True):
            source[axis], signs[axis] = axes[origin], sign
        return tuple(source), tuple(signs)

    def movement(self, ndim: int) -> Motion:
        return Motion(self.locate(ndim), *self.motion(ndim), (0,) * ndim)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        source, signs = self.motion(np.ndim(image))
        return np.transpose(image, source)[tuple(slice(None, None, sign) for sign in signs)]


@dataclass(frozen=True, init=False, repr=False)
class Flip(Orthogonal):
    """Reverse an axis, as :func:`numpy.flip` does.

    Parameters
    ----------
    axis : int or tuple of int
        An axis of the array. The default, -1, is the last spatial axis.
    axes : tuple of int, optional
        The spatial axes of the array. If given, ``axis`` counts among these.
    """

    noun = "flip"
    axes: Axes | None

    def __init__(self, axis: int | Sequence[int] = -1, *, axes: Sequence[int] | int | None = None) -> None:
        chosen = wholes(axis, "axis")
        if axes is not None:
            among = wholes(axes, "axes")
            if not all(-len(among) <= index < len(among) for index in chosen):
                raise SymconvError(f"axis={axis!r} counts among axes={axes!r}, which has only {len(among)}.")
            chosen = tuple(among[index] for index in chosen)
        set_fields(self, axes=None if chosen == (-1,) else chosen)

    @property
    def implied_ndim(self) -> None:
        """One flipped axis says nothing of the others."""

    @property
    def axis(self) -> int | Axes:
        axes = self.axes or (-1,)
        return axes[0] if len(axes) == 1 else axes

    @property
    def matrix(self) -> np.ndarray:
        return -np.eye(len(self.axes or (-1,)), dtype=int)

    def on(self, axes: Axes | None) -> Self:
        return type(self)(axes or -1)

    def describe(self) -> str:
        return "a flip" if self.axes is None else f"a flip of axis {self.axis}"

    def __repr__(self) -> str:
        return "Flip()" if self.axes is None else f"Flip(axis={self.axis})"


@dataclass(frozen=True, init=False, repr=False)
class Rot90(Orthogonal):
    """Turn the last two spatial axes, or ``axes``, by ``k`` quarter turns, as :func:`numpy.rot90` does."""

    k: int
    axes: Axes | None

    def __init__(self, k: int = 1, *, axes: Sequence[int] | None = None) -> None:
        set_fields(self, k=whole(k, "k") % 4)
        self._set_axes(axes)

    @property
    def matrix(self) -> np.ndarray:
        cos, sin = ((1, 0), (0, 1), (-1, 0), (0, -1))[self.k]
        return np.array([[cos, -sin], [sin, cos]])

    def describe(self) -> str:
        return ("a full turn", "a quarter turn", "a half turn", "a three-quarter turn")[self.k]

    def __repr__(self) -> str:
        return self._call_text(*([] if self.k == 1 else [self.k]))


@dataclass(frozen=True, init=False, repr=False)
class Transpose(Orthogonal):
    """Swap the last two spatial axes, or ``axes``."""

    axes: Axes | None

    def __init__(self, *, axes: Sequence[int] | None = None) -> None:
        self._set_axes(axes)

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[0, 1], [1, 0]])

    def describe(self) -> str:
        return "a transposition"

    def __repr__(self) -> str:
        return self._call_text()


@dataclass(frozen=True, init=False, repr=False)
class Turn(Orthogonal):
    """Any flip or turn of the grid, given by the signed permutation matrix that it applies to vectors."""

    rows: tuple[tuple[int, ...], ...]
    axes: Axes | None

    def __init__(self, rows: ArrayLike, *, axes: Sequence[int] | None = None) -> None:
        matrix = np.asarray(rows, dtype=object)
        if not (matrix.ndim == 2 and np.isin(matrix, (-1, 0, 1)).all() and _is_permutation(np.abs(matrix))):
            raise SymconvError(f"rows={rows!r} is not allowed; each row and column needs exactly one 1 or -1.")
        set_fields(self, rows=tuple(map(tuple, matrix.astype(int).tolist())))
        self._set_axes(axes)

    @property
    def matrix(self) -> np.ndarray:
        return np.array(self.rows)

    def describe(self) -> str:
        return "a flip about the anti-diagonal" if self.rows == ((0, -1), (-1, 0)) else f"the turn {self.rows}"

    def __repr__(self) -> str:
        return self._call_text(self.rows)


def _is_permutation(matrix: np.ndarray) -> bool:
    return bool((matrix.sum(0) == 1).all() and (matrix.sum(1) == 1).all())


@dataclass(frozen=True, init=False, repr=False)
class Rotate(Symmetry):
    """Turn by ``angle`` degrees about the centre, in the direction of :class:`Rot90`.

    Pixels have to be interpolated, so this can be searched but not proved, unless the angle is a multiple of 90.
    """

    angle: float
    axes: Axes | None

    def __init__(self, angle: float, *, axes: Sequence[int] | None = None) -> None:
        if not isinstance(angle, Real) or not math.isfinite(angle):
            raise SymconvError(f"angle={angle!r} is not allowed; use a finite number of degrees.")
        set_fields(self, angle=float(angle))
        self._set_axes(axes)

    @property
    def rank(self) -> int:
        return 2

    def movement(self, ndim: int) -> Rotation:
        return Rotation(self.locate(ndim), self.angle)

    def elements(self) -> tuple[Symmetry, ...]:
        return (self,) if self.angle % 90 else (Rot90(int(self.angle // 90), axes=self.axes),)

    def describe(self) -> str:
        return f"a turn by {self.angle:g} degrees"

    def __repr__(self) -> str:
        return self._call_text(f"{self.angle:g}")
