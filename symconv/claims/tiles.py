"""The relation "a tile equals the whole": the moved run sees a part of the plain run's input."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from symconv.claims.relations import Kept, Region, Relation
from symconv.claims.symmetries import Shift


class Placement(NamedTuple):
    """Along one axis, a tile reads from ``start`` on, and its outputs ``keep`` are the whole's from ``write_start``."""

    start: int
    keep: range
    write_start: int


def tile_relation(spatial: Sequence[int], ndim: int, placements: Sequence[Placement]) -> Relation:
    """For a tile with one placement along each of the ``spatial`` axes of an array with ``ndim`` axes."""
    shift = Shift(*(-placement.start for placement in placements), axes=spatial)
    kept = tuple(Kept(keep.start, keep.stop, write_start) for _, keep, write_start in placements)
    return replace(Relation.of(shift, ndim, follows=True), region=Region(kept=kept))
