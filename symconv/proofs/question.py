"""What a user asks of a verb, with its arguments checked."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from symconv.arguments import array_shape
from symconv.claims.properties import Property, as_property
from symconv.claims.symmetries import Symmetry, Translation
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.frontends.recognition import as_model
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph
from symconv.layers.base import Layer


class Question(NamedTuple):
    """Whether ``model`` has the property ``claim`` at ``shape``. It was recognised with ``options``."""

    model: Model
    claim: Property
    shape: Shape | None
    options: Mapping[str, Any]

    @classmethod
    def of(cls, source: Any, claim: Any, shape: Any, **options: Any) -> Question:
        claim = as_property(claim)
        symmetry = claim.symmetry
        if options.get("ndim") is None and symmetry.axes is None:
            options["ndim"] = _implied_ndim(source, symmetry, shape)
        model, shape = modelled(source, shape, **options, axes=symmetry.axes)
        return cls(model, claim, shape, options)

    @property
    def graph(self) -> Graph | None:
        return self.model.graph(self.shape)

    def about(self, source: Any) -> Question:
        """The same question about another model."""
        return self.of(source, self.claim, self.shape, **self.options)


def _implied_ndim(source: Any, symmetry: Symmetry, shape: Any) -> int | None:
    """The number of spatial axes that a symmetry on the trailing axes takes for granted."""
    if isinstance(source, Layer):
        # One flipped axis says nothing of the others.
        return (
            None
            if shape is not None or (symmetry.rank == 1 and not isinstance(symmetry, Translation))
            else symmetry.rank
        )
    # A trace must not get round a layer that mixes rows by calling the rows channels.
    after_channels = 0 if shape is None else len(array_shape(shape)) - 2
    return (symmetry.rank or 2) if (symmetry.rank or 2) <= after_channels else None


def modelled(source: Any, shape: Any, **options: Any) -> tuple[Model, Shape | None]:
    """A user's model and the shape to work at."""
    options["moved_axes"] = options.pop("axes", None)
    model = as_model(source, Usage(**options))
    shape = model.resolve_shape(None if shape is None else array_shape(shape))
    if shape is not None and isinstance(source, Layer) and (symbols := source.size_symbols()):
        raise SymconvError(
            f"shape={shape} needs numbers for the sizes {sorted(map(str, symbols))}. "
            "Drop the shape to work on the infinite grid, or call model.with_sizes(...) first."
        )
    return model, shape
