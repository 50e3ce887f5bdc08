"""Slices of one tensor that are joined into a roll or a circular pad, along a side that is open."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from symconv.arguments import Whole
from symconv.frontends.tensors.layout import along
from symconv.frontends.tensors.values import Constant, Traced
from symconv.graph import lowerings
from symconv.graph.nodes import Node
from symconv.graph.primitives import Pad
from symconv.sizes import surely_nonnegative, surely_zero


class _Cut(NamedTuple):
    """The pixels of ``source`` from ``start`` to ``stop`` along one axis."""

    source: Node
    start: Whole
    stop: Whole


def _cut(node: Node, k: int) -> _Cut:
    """``node`` as a slice along the spatial axis ``k`` of the earliest node that it is one of."""
    if isinstance(op := node.op, Pad) and all(
        (surely_nonnegative if axis == k else surely_zero)(-amount)
        for axis, amounts in enumerate(zip(op.before, op.after, strict=True))
        for amount in amounts
    ):
        source, start, _ = _cut(node.inputs[0], k)
        return _Cut(source, start - op.before[k], start - op.before[k] + node.sides[k])
    return _Cut(node, 0, node.sides[k])


def wrapped_around(pieces: Sequence[Traced | Constant], k: int) -> Traced | None:
    """The pieces as one pad, if each starts where the last one stopped, or at the front if that was the end."""
    traced = [piece for piece in pieces if isinstance(piece, Traced)]
    cuts = [_cut(piece.node, k) for piece in traced]
    source, side = cuts[0].source, cuts[0].source.sides[k]
    if len(traced) < len(pieces) or any(cut.source is not source for cut in cuts):
        return None
    if not all(surely_zero(a.stop - b.start) or surely_zero(a.stop - b.start - side) for a, b in pairwise(cuts)):
        return None
    total = sum(cut.stop - cut.start for cut in cuts)
    # Both amounts read the same pixels. The one that is a number is the one that symmetries are seen in.
    before = side - cuts[0].start if isinstance(side - cuts[0].start, int) else -cuts[0].start
    amounts = along(source, k, before, 0), along(source, k, total - side - before, 0)
    return traced[0].on(lowerings.pad(traced[0].graph, source, *amounts, "circular"))
