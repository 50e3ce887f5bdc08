"""An input on which a claim fails."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symconv.arguments import shape_text
from symconv.claims.symmetries import Symmetry
from symconv.counterexamples import snippets, storage

_LISTED_PIXELS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample:
    """An input on which a claim fails, confirmed on the user's own model.

    Attributes
    ----------
    image, moved : numpy.ndarray
        The input, and the input after the symmetry.
    symmetry : Symmetry
        The one element that fails, with numbers as its offsets.
    weights : dict
        The values of the unknown weights, by name; empty if there were none.
    sizes : dict
        The values of the symbols in sizes, strides and offsets, by name.
    model : callable
        The model, with those values. It is ``None`` after :meth:`load`.
    position : tuple of int or None
        The index into ``moved_output`` of the widest gap, or ``None`` if the outputs differ in shape.
    expected, actual : number or tuple of int
        The values at ``position``, or else the two shapes.
    output, moved_output : numpy.ndarray
        What the model returns for ``image`` and for ``moved``.
    expected_output : numpy.ndarray
        What the claim makes of ``output``, and so what ``moved_output`` should be.
    sources : tuple of (share, index)
        The entries of ``output`` whose weighted sum is ``expected``.
    source_axes : tuple of int
        For each axis of ``expected_output``, the axis of ``output`` that it comes from.
    compared : numpy.ndarray
        True at the positions of ``moved_output`` that the claim covers.
    spatial, output_spatial : tuple of int
        The spatial axes of the input and of the output.
    remark : str
        What else the witness shows, such as that no permutation of the channels helps.
    """

    image: np.ndarray
    moved: np.ndarray
    symmetry: Symmetry
    position: tuple[int, ...] | None
    output: np.ndarray
    moved_output: np.ndarray
    expected_output: np.ndarray
    compared: np.ndarray
    spatial: tuple[int, ...]
    output_spatial: tuple[int, ...]
    sources: tuple[tuple[float, tuple[int, ...]], ...] = ()
    source_axes: tuple[int, ...] = ()
    weights: Mapping[str, np.ndarray] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    remark: str = ""
    model: Any = None

    @property
    def expected(self) -> Any:
        return self._at_position(self.expected_output)

    @property
    def actual(self) -> Any:
        return self._at_position(self.moved_output)

    def _at_position(self, output: np.ndarray) -> Any:
        return output.shape if self.position is None else output[self.position].item()

    def describe(self) -> str:
        """The witness in one sentence: the input, then where the output goes wrong."""
        values = [f"{name} = {value}" for name, value in self.sizes.items()] + _weights_words(self.weights)
        given = self._image_text() + (f", with {_joined(values)}" if values else "")
        return f"{given}; {self._gap_text()}{f', and {self.remark}' if self.remark else ''}."

    def _image_text(self) -> str:
        image, size = self.image, shape_text(self.image.shape)
        frame = f"{size} image" if image.ndim > 1 else f"signal of length {size}"
        if not image.any():
            entering = f", after {_pixels_text(self.moved, 0, self.spatial)} moved in" if self.moved.any() else ""
            return f"a blank {frame}{entering}"
        frame = f"{'an' if re.match(r'8|1[18]x', frame) else 'a'} {frame}"
        values, counts = np.unique(image, return_counts=True)
        ground = values[counts.argmax()].item()
        if len(values) == 1 and image.size > 1:
            return f"{frame} filled with {_number_text(ground)}"
        if ground and image.size - counts.max() <= _LISTED_PIXELS < np.count_nonzero(image):
            return f"{_pixels_text(image, ground, self.spatial)} in {frame} that is otherwise {_number_text(ground)}"
        return f"{_pixels_text(image, 0, self.spatial)} in {frame}"

    def _gap_text(self) -> str:
        if self.position is None:
            actual, expected = (shape_text(shape) or "()" for shape in (self.actual, self.expected))
            return f"the output has the shape {actual} where {expected} was expected"
        digits = next((n for n in range(3, 17) if _number_text(self.actual, n) != _number_text(self.expected, n)), 17)
        actual, expected = (_number_text(value, digits) for value in (self.actual, self.expected))
        place = _place_text(self.position, self.moved_output.shape, self.output_spatial)
        return f"{f'output {place}' if place else 'the output'} is {actual} where {expected} was expected"

    def to_dict(self) -> dict[str, Any]:
        """The witness as plain data for JSON. An array becomes its shape, dtype and non-zero entries."""
        return {
            "description": self.describe(),
            "image": _sparse(self.image),
            "moved": _sparse(self.moved),
            "symmetry": repr(self.symmetry),
            "weights": {name: _sparse(array) for name, array in self.weights.items()},
            "sizes": dict(self.sizes),
            **{name: _plain(getattr(self, name)) for name in ("position", "expected", "actual")},
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all but the model to one NumPy ``.npz`` archive at ``path``, whole or not at all."""
        storage.save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Counterexample:
        """Read what :meth:`save` wrote. No code in the file is run."""
        return cls(**storage.load(path))

    def snippet(self) -> str:
        """Python code that reproduces the failure with NumPy alone, given the model as a function ``f``."""
        return snippets.snippet(self)

    def plot(self, axes: Any = None) -> Any:
        """Draw the input, the moved input, both outputs and the difference on five Matplotlib axes; return those."""
        from symconv.reports.plots.counterexample import plot_counterexample

        return plot_counterexample(self, axes)

    def __repr__(self) -> str:
        return f"<Counterexample to {self.symmetry.describe()}: {self.describe()}>"


def _number_text(value: Any, digits: int = 3) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e9:
        return str(int(value))
    return str(value) if isinstance(value, int) else f"{value:.{digits}g}"


def _place_text(index: tuple[int, ...], shape: tuple[int, ...], spatial: tuple[int, ...]) -> str:
    """An index in words, without the axes that are neither spatial nor longer than 1."""

    def listed(numbers: list[int]) -> str:
        return str(tuple(numbers)) if len(numbers) > 1 else "".join(map(str, numbers))

    place = listed([index[axis] for axis in spatial])
    channel = listed([at for axis, at in enumerate(index) if axis not in spatial and shape[axis] > 1])
    return f"{place} of channel {channel}" if place and channel else place or channel


def _pixels_text(image: np.ndarray, ground: Any, spatial: tuple[int, ...]) -> str:
    marked = image != ground
    count = np.count_nonzero(marked)
    if count > _LISTED_PIXELS:
        return f"{count:,} non-zero pixels"
    values = [_number_text(value) for value in image[marked].tolist()]
    places = [_place_text(tuple(index), image.shape, spatial) for index in np.argwhere(marked).tolist()]
    amounts = "" if set(values) <= {"1", "True"} else f" of {_joined(values if len(set(values)) > 1 else values[:1])}"
    return f"{('one pixel', 'two pixels', 'three pixels')[count - 1]}{amounts} at {_joined(places)}"


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _weights_words(weights: Mapping[str, np.ndarray]) -> list[str]:
    count = sum(np.count_nonzero(array) for array in weights.values())
    if count > _LISTED_PIXELS:
        return [f"{count:,} non-zero weights"]
    entries = [
        f"{name}{index or ''} = {_number_text(array[tuple(index)].item())}"
        for name, array in weights.items()
        for index in np.argwhere(array).tolist()
    ]
    if len(entries) < sum(array.size for array in weights.values()):
        entries.append(f"{'the other' if entries else 'all'} weights 0")
    return entries


def _plain(value: Any) -> Any:
    """A number or tuple as JSON can hold it."""
    if isinstance(value, complex):
        return {"real": _plain(value.real), "imag": _plain(value.imag)}
    if isinstance(value, np.inexact):
        return _plain(complex(value) if np.iscomplexobj(value) else float(value))
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return list(value) if isinstance(value, tuple) else value


def _sparse(array: np.ndarray) -> dict[str, Any]:
    return {
        "shape": list(array.shape),
        "dtype": array.dtype.name,
        "indices": np.argwhere(array).tolist(),
        "values": [_plain(value) for value in array[array != 0].tolist()],
    }
