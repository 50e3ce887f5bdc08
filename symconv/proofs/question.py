"""What a user asks of a verb, with its arguments checked."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from symconv.arguments import array_shape
from symconv.claims.properties import Property, as_property
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.frontends.recognition import as_model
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
        # Layers that fit any number of axes take it from the symmetry; one flipped axis says nothing of the others.
        rank = symmetry.rank if symmetry.rank != 1 or getattr(symmetry, "offsets", ()) else None
        if options.get("ndim") is None and shape is None and isinstance(source, Layer) and symmetry.axes is None:
            options["ndim"] = rank
        model, shape = modelled(source, shape, **options, axes=symmetry.axes)
        return cls(model, claim, shape, options)

    @property
    def graph(self) -> Graph | None:
        return self.model.graph(self.shape)

    def about(self, source: Any) -> Question:
        """The same question about another model."""
        return self.of(source, self.claim, self.shape, **self.options)


def modelled(source: Any, shape: Any, **options: Any) -> tuple[Model, Shape | None]:
    """A user's model and the shape to work at."""
    model = as_model(source, **options)
    shape = model.resolve_shape(None if shape is None else array_shape(shape))
    if shape is not None and isinstance(source, Layer) and (symbols := source.size_symbols()):
        raise SymconvError(
            f"shape={shape} needs numbers for the sizes {sorted(map(str, symbols))}. "
            "Drop the shape to work on the infinite grid, or call model.with_sizes(...) first."
        )
    return model, shape
