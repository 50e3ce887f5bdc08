"""An input on which a claim fails."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, NamedTuple, TypeVar

import numpy as np

from symconv import display
from symconv.claims.symmetries import Symmetry
from symconv.counterexamples.options import Image
from symconv.pickling import IfPossible

_Value = TypeVar("_Value")


class WitnessKind(StrEnum):
    """What a counterexample shows."""

    ASYMMETRY = auto()
    LEAK = auto()
    DISAGREEMENT = auto()


class WitnessInput(NamedTuple):
    """One of the model's inputs in a counterexample. A lone one's ``name`` is ""."""

    name: str
    image: np.ndarray
    moved: np.ndarray
    spatial: tuple[int, ...]


def _by_name(value: _Value | Mapping[str, _Value]) -> Mapping[str, _Value]:
    return value if isinstance(value, Mapping) else {"": value}


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample:
    """An input on which a claim fails, confirmed on the user's own model.

    Attributes
    ----------
    kind : "asymmetry", "leak" or "disagreement"
    image, moved : numpy.ndarray, or dict of them
        The input, and the input after the symmetry. Several inputs that move together are given by name. For a leak,
        the two are equal as far as the output at ``position`` may read. For a disagreement, they are the same.
    symmetry : Symmetry or None
        The one element that fails, with numbers as its offsets.
    weights : dict
        The values of the unknown weights, by name; empty if there were none.
    sizes : dict
        The values of the symbols in sizes, strides and offsets, by name.
    model : callable
        The model, with those values. It is ``None`` after :meth:`load`, and after pickling if it does not pickle.
    other : callable or None
        In the same way, the model that it disagrees with.
    position : tuple of int or None
        The index into ``moved_output`` of the widest gap, or ``None`` if the outputs differ in shape.
    expected, actual : number or tuple of int
        The values at ``position``, or else the two shapes.
    output, moved_output : numpy.ndarray
        What the model returns for ``image`` and for ``moved``. For a disagreement, ``output`` is the other model's.
    expected_output : numpy.ndarray
        What the claim makes of ``output``, and so what ``moved_output`` should be.
    sources : tuple of (share, index)
        The entries of ``output`` whose weighted sum is ``expected``.
    source_axes : tuple of int
        For each axis of ``expected_output``, the axis of ``output`` that it comes from.
    compared : numpy.ndarray
        True at the positions of ``moved_output`` that the claim covers.
    spatial, output_spatial : tuple of int
        The spatial axes of the input (by name, for several) and of the output.
    remark : str
        What else the witness shows, such as that no permutation of the channels helps.
    """

    image: Image
    moved: Image
    symmetry: Symmetry | None
    position: tuple[int, ...] | None
    output: np.ndarray
    moved_output: np.ndarray
    expected_output: np.ndarray
    compared: np.ndarray
    spatial: tuple[int, ...] | Mapping[str, tuple[int, ...]]
    output_spatial: tuple[int, ...]
    sources: tuple[tuple[float, tuple[int, ...]], ...] = ()
    source_axes: tuple[int, ...] = ()
    weights: Mapping[str, np.ndarray] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    remark: str = ""
    model: Callable[..., np.ndarray] | None = None
    other: Callable[..., np.ndarray] | None = None
    kind: WitnessKind = WitnessKind.ASYMMETRY

    @property
    def expected(self) -> complex | tuple[int, ...]:
        return self._at_position(self.expected_output)

    @property
    def actual(self) -> complex | tuple[int, ...]:
        return self._at_position(self.moved_output)

    @property
    def subject(self) -> str:
        """What it is a counterexample to."""
        if self.symmetry is not None:
            return self.symmetry.describe()
        return "causality" if self.kind is WitnessKind.LEAK else "agreement"

    def _at_position(self, output: np.ndarray) -> complex | tuple[int, ...]:
        return output.shape if self.position is None else output[self.position].item()

    def inputs(self) -> list[WitnessInput]:
        """``image``, ``moved`` and ``spatial`` for each input, whether there is one or several."""
        images, moved, spatial = _by_name(self.image), _by_name(self.moved), _by_name(self.spatial)
        return [WitnessInput(name, images[name], moved[name], spatial[name]) for name in images]

    def describe(self) -> str:
        """The witness in one sentence: the input, then where the output goes wrong."""
        return display.as_text(self)

    def to_dict(self) -> dict[str, Any]:
        """The witness as plain data for JSON. An array becomes its shape, dtype and non-zero entries."""
        return display.as_data(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all but the model to one NumPy ``.npz`` archive at ``path``, whole or not at all."""
        display.save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Counterexample:
        """Read what :meth:`save` wrote. No code in the file is run."""
        return display.load(cls, path)

    def snippet(self) -> str:
        """Python code that reproduces the failure with NumPy alone, given the model as a function ``f``.

        For a disagreement it also calls ``other``.
        """
        return display.as_code(self)

    def plot(self, axes: Any = None) -> Any:
        """Draw the input, the moved input, both outputs and the difference on five Matplotlib axes; return those.

        Each further input takes two more axes. A disagreement has no moved input.
        """
        return display.plot(self, axes)

    def __repr__(self) -> str:
        return f"<Counterexample to {self.subject}: {self.describe()}>"

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "model": IfPossible(self.model), "other": IfPossible(self.other)}

    def __copy__(self) -> Counterexample:
        return replace(self)

    def __deepcopy__(self, memo: dict[int, object]) -> Counterexample:
        """The copy shares the models."""
        own = {name: value for name, value in vars(self).items() if name not in ("model", "other")}
        return replace(self, **deepcopy(own, memo))
