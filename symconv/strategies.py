"""Hypothesis strategies that draw what symconv's own search draws, for tests that you write yourself.

Hypothesis chooses a size, a texture and a few pixels instead of every value, so large images are cheap to draw, and
they shrink to a blank image with a few small whole numbers in it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from hypothesis import strategies as st
from numpy.typing import DTypeLike

from symconv import limits
from symconv.arguments import is_sequence, whole
from symconv.claims.symmetries import Symmetry
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.generate.sketches import draw_sides
from symconv.counterexamples.generate.textures import TEXTURES, paint
from symconv.counterexamples.generate.weights import STYLES, draw_weights
from symconv.counterexamples.options import as_bounds, as_dtype
from symconv.errors import SymconvError
from symconv.layers.base import Layer

__all__ = ["elements", "images", "shapes", "weights"]

_SEEDS = st.integers(0, 2**16)


def shapes(ndim: int = 2) -> st.SearchStrategy[tuple[int, ...]]:
    """Spatial shapes: tiny, odd and even, square and not, in whole blocks, past 64 a side, and long and thin."""
    limits.refuse_above(limits.SPATIAL_AXES, whole(ndim, "ndim", least=1), "ndim", "Merge or drop axes.")
    return st.one_of(st.tuples(*[st.integers(1, 6)] * ndim), st.composite(draw_sides)(ndim))


def images(
    shape: Sequence[int | None] | int = (None, None),
    *,
    dtype: DTypeLike = np.float64,
    bounds: tuple[float | None, float | None] | None = None,
) -> st.SearchStrategy[np.ndarray]:
    """Images of impulses, steps, plateaus, ties, binary patterns and noise, with negative and large values.

    Parameters
    ----------
    shape : tuple of int or None
        ``None`` stands for a side to draw: ``(3, None, None)`` gives colour images of any size, channels first.
    dtype : data-type
        Floating, integer, bool or complex.
    bounds : (low, high), optional
        The least and greatest value of a pixel.

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> @settings(database=None, deadline=None)
    ... @given(sc.strategies.images((None, None, 3), dtype=np.uint8))
    ... def test_colour(image):
    ...     assert image.shape[-1] == 3
    >>> test_colour()
    """
    sides = shape if is_sequence(shape) else (shape,)
    template = tuple(None if side is None else whole(side, "each side of shape", least=1) for side in sides)
    if not 0 < len(template) <= limits.SPATIAL_AXES + 2:
        raise SymconvError(f"shape={shape!r} is not allowed; give 1 to {limits.SPATIAL_AXES + 2} sides.")
    fixed = int(np.prod([side or 1 for side in template], dtype=object))
    limits.refuse_above(limits.SEARCH_VALUES, fixed, "the size of shape", "Use a smaller one.")
    free = shapes(template.count(None)) if None in template else st.just(())
    return _images(template, free, Domain.of(as_dtype(dtype), as_bounds(bounds)))


@st.composite
def _images(draw: st.DrawFn, template: tuple[int | None, ...], free: st.SearchStrategy, domain: Domain) -> np.ndarray:
    sides = iter(draw(free))
    shape = tuple(side or next(sides) for side in template)
    image = np.full(shape, domain.blank, domain.dtype)
    # The texture fills a box, which Hypothesis can narrow down to the pixels that matter.
    if texture := draw(st.integers(0, len(TEXTURES))):
        spatial = [axis for axis, side in enumerate(template) if side is None or side > 4]
        painted = paint(texture - 1, shape, spatial, domain, np.random.default_rng(draw(_SEEDS)))
        is_whole = draw(st.integers(0, 3)) > 0
        starts = [draw(st.integers(0, side - 1)) for side in shape]
        lengths = [draw(st.integers(1, side)) for side in shape]
        box = ... if is_whole else tuple(slice(at, at + n) for at, n in zip(starts, lengths, strict=True))
        image[box] = painted[box]
    places = st.tuples(*(st.one_of(st.sampled_from((0, side - 1)), st.integers(0, side - 1)) for side in shape))
    for place, step in draw(st.lists(st.tuples(places, st.integers(-1000, 1000)), max_size=8)):
        image[place] = domain.cast(np.array(domain.blank + step))
    return image


def elements(symmetry: Symmetry, *, ndim: int = 2, most: int = 8) -> st.SearchStrategy[Symmetry]:
    """The elements of a symmetry, which can be called on arrays. A group leaves out its identity.

    ``Shift()`` and ``Roll()`` give offsets of up to ``most`` pixels along each of ``ndim`` axes.
    """
    if not isinstance(symmetry, Symmetry):
        raise SymconvError(f"symmetry={symmetry!r} is not a symmetry; use Shift() or D4, say.")
    if symmetry.is_free:
        offset = st.integers(-whole(most, "most", least=1), most)
        count = len(symmetry.axes) if symmetry.axes else whole(ndim, "ndim", least=1)
        return st.builds(symmetry.by, *[offset] * count)
    return st.sampled_from(symmetry.elements())


def weights(model: Layer, shape: Sequence[int] | None = None) -> st.SearchStrategy[dict[str, np.ndarray]]:
    """Values for the unknown weights of symconv layers, as ``model.with_weights`` takes them.

    They shrink to kernels of one tap. ``shape`` is needed only where the weights depend on it.
    """
    if not isinstance(model, Layer) or model.size_symbols():
        raise SymconvError(f"model={model!r} is not allowed; give symconv layers with numbers as their sizes.")
    graph = model.graph(None if shape is None else tuple(shape))
    if any(None in unknown.shape for unknown in graph.unknowns):
        raise SymconvError("the number of the model's weights depends on its input; give shape=.")
    return st.builds(
        lambda style, seed: draw_weights(graph, style, np.random.default_rng(seed)), st.integers(0, STYLES - 1), _SEEDS
    )
