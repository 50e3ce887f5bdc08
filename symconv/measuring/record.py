"""What ``measure`` returns."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any, NamedTuple

import numpy as np

from symconv import display
from symconv.claims.properties import Property
from symconv.claims.symmetries import Symmetry
from symconv.errors import SymconvError

Shape = tuple[int, ...]


class LayerFault(StrEnum):
    """Why a layer adds to the error. The manual explains each."""

    KERNEL = auto()
    ALIASING = auto()
    RESIZING = auto()
    POSITION = auto()
    GLOBAL = auto()
    CHANNELS = auto()
    PADDING = auto()
    OFFSET = auto()
    MOVES = auto()
    LOOKAHEAD = auto()
    DIFFERS = auto()


class MeasuredLayer(NamedTuple):
    """One call of a layer, in a :class:`Measurement`.

    Attributes
    ----------
    name, kind, settings : str
        Its name in the model, its type, and what it was built with.
    error : float or None
        The error of the map after it; ``None`` if the two runs share no position of that map.
    added : float
        The error that it makes by itself, of an input that keeps the claim. It is 0 if the layer is proved to commute.
    faults : tuple of str
        Why it adds any, the weightiest first: "aliasing", "padding", "kernel", and so on.
    """

    name: str
    kind: str
    settings: str
    error: float | None
    added: float
    faults: tuple[LayerFault, ...]

    @property
    def fault(self) -> LayerFault | None:
        """The first of ``faults``."""
        return self.faults[0] if self.faults else None


class LayerTable(NamedTuple):
    """The ``rows``, the one that is the ``culprit``, and a ``note`` on what they leave out."""

    rows: tuple[MeasuredLayer, ...] = ()
    culprit: MeasuredLayer | None = None
    note: str = ""


class LazyTable:
    """A table that is made when it is first asked for. Until then it holds the model and the images."""

    def __init__(self, make: Callable[[], LayerTable] | None, made: LayerTable | None = None) -> None:
        self._make, self.made = make, made

    def __reduce__(self) -> tuple[type[LazyTable], tuple[None, LayerTable | None]]:
        return LazyTable, (None, self.made)

    def __call__(self) -> LayerTable:
        if self.made is None:
            if self._make is None:
                raise SymconvError("this measurement was copied without its model; measure with layers=True.")
            self.made, self._make = self._make(), None
        return self.made


class ByElement(dict[Hashable, float]):
    """An error for each element. ``Rotate(90)`` finds that of ``Rot90()``, which it stands for."""

    def __missing__(self, key: Hashable) -> float:
        elements = key.elements() if isinstance(key, Symmetry) else ()
        if len(elements) == 1 and elements[0] in self:
            return self[elements[0]]
        raise KeyError(key)


@dataclass(frozen=True, eq=False, repr=False)
class Measurement:
    """How far a model is from a claim on some images. It is no verdict.

    Attributes
    ----------
    error : float
        ‖actual − expected‖₂ / ‖expected‖₂, over all images, elements, outputs and compared positions.
    worst : float
        The largest gap, in the units of the output.
    by_element : dict
        ``error`` for each shift, flip or turn. For :class:`Causal` the keys are the places where the input was cut.
    by_output : dict
        ``error`` for each output, by name. A lone one's name is empty.
    map : numpy.ndarray or None
        The root mean square gap at each position of the moved output, and 0 where nothing is compared. It has no
        axes for a classifier, is a dict by name for several outputs, and ``None`` if the frames differ in size.
    compared : numpy.ndarray or None
        True at the positions of ``map`` that were compared.
    consistency : float or None
        How often the largest channel stays the same: a classifier's label, or each pixel's. ``None`` for one channel.
    interpolation_error : float or None
        Under :class:`Rotate`, the ``error`` for a turn and the turn back, which interpolation alone causes.
    interpolation_by_element : dict
        The same for each turn.
    claims : tuple
        What was measured.
    images : int
        On how many images.
    shape : tuple of int or None
        The frame of one image, as the model takes it; ``None`` if the frames differ in size.
    """

    claims: tuple[Property, ...]
    images: int
    shape: Shape | Mapping[str, Shape] | None
    error: float
    worst: float
    by_element: Mapping[Hashable, float]
    by_output: Mapping[str, float]
    map: np.ndarray | Mapping[str, np.ndarray | None] | None
    compared: np.ndarray | Mapping[str, np.ndarray | None] | None
    consistency: float | None
    interpolation_error: float | None
    interpolation_by_element: Mapping[Hashable, float]
    layer_table: LazyTable = field(kw_only=True)

    @property
    def layers(self) -> tuple[MeasuredLayer, ...]:
        """Each layer in the order that they run, computed when first asked for. A plain function has none."""
        return self.layer_table().rows

    @property
    def culprit(self) -> str | None:
        """The name of the layer that adds most; ``None`` if there is no error, or not every layer can be seen."""
        row = self.layer_table().culprit
        return None if row is None else row.name

    def table(self) -> str:
        """The layers as text."""
        return display.as_table(self)

    def plot(self, axes: Any = None, *, show: str | Sequence[str] | None = None) -> Any:
        """Draw the error by element, the map, and the layers that add most. It returns the Matplotlib axes.

        ``show`` picks among "elements", "map" and "layers"; by default, all of which there is something to see.
        ``axes`` are your own to draw on, one for each.
        """
        return display.plot(self, axes, show)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. It has the layers once they have been asked for."""
        return display.as_data(self)

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        return f"Measurement(error={self.error:.3g}, worst={self.worst:.3g}, images={self.images})"

    def _repr_html_(self) -> str:
        return display.as_html(self)
