"""Independent tiles, each of which goes through the user's own model."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.graph.nodes import Layout
from symconv.progress import progress_bar
from symconv.tiling.arrays import Array, Index
from symconv.tiling.cuts import AxisCut, Scale, TileSpan
from symconv.tiling.destinations import Destination
from symconv.tiling.inputs import Inputs, index_of
from symconv.tiling.lazy import Chunked, Key, Tasks
from symconv.tiling.scratch import Scratch
from symconv.tiling.seams import Reference

#: A tile, by its part of each spatial axis.
Parts = tuple[TileSpan, ...]


class Target(NamedTuple):
    """One output: how it lies in the user's array, and its scale along each spatial axis."""

    layout: Layout
    scales: tuple[Scale, ...]


@dataclass(frozen=True)
class Tiles:
    """A grid of tiles for ``model``: a cut and a halo for each spatial axis, and a target for each output's name."""

    model: Model
    cuts: tuple[AxisCut, ...]
    halo: tuple[int, ...]
    targets: Mapping[str, Target]

    passes = 1
    scratch = 0

    @property
    def overhead(self) -> float:
        """A tile's arithmetic follows the pixels that it reads."""
        return math.prod(cut.pixels_read / cut.side for cut in self.cuts)

    @property
    def count(self) -> int:
        return math.prod(cut.count for cut in self.cuts)

    @property
    def sample_sides(self) -> tuple[int, ...]:
        """At which a plan looks for changes in the model: those that the first tile reads."""
        return tuple(len(cut.part(0).read) for cut in self.cuts)

    def parts(self, number: int) -> Parts:
        """Of the tile with that number. The last axis counts fastest."""
        parts = []
        for cut in reversed(self.cuts):
            number, place = divmod(number, cut.count)
            parts.append(cut.part(place))
        return tuple(reversed(parts))

    def keep(self, parts: Parts) -> dict[str, Index]:
        """For each output, what the tile keeps of it."""
        return {
            name: index_of(layout, list(map(AxisCut.keep, self.cuts, parts, scales)))
            for name, (layout, scales) in self.targets.items()
        }

    def write(self, parts: Parts) -> dict[str, Index]:
        """For each output, where that goes in the whole."""
        return {
            name: index_of(layout, list(map(AxisCut.write, self.cuts, parts, scales)))
            for name, (layout, scales) in self.targets.items()
        }

    def refuse_to_list(self) -> None:
        limits.refuse_above(limits.LISTED_TILES, self.count, "the number of tiles", "Use a larger tile.")

    def run(
        self, inputs: Inputs, outputs: Mapping[str, Destination], scratch: Scratch, *, progress: bool | None
    ) -> None:
        """The tiles at the seam that is checked go first, so that a failure comes early."""
        at_seam = self._at_the_seam()
        seam = self._reference(inputs.read(_reads(self._seam))) if at_seam else None
        others = (parts for parts in self._all() if parts not in at_seam)
        with progress_bar(itertools.chain(at_seam, others), total=self.count, unit="tile", shown=progress) as tiles:
            for parts in tiles:
                kept = self._kept(parts, inputs.read(_reads(parts)), seam if parts in at_seam else None)
                for name, index in self.write(parts).items():
                    outputs[name].write(index, kept[name])

    def lazily(self, inputs: Inputs, scratch: Scratch) -> dict[str, Array]:
        """Dask arrays with one chunk for each tile."""
        self.refuse_to_list()
        # A trace does not tell the dtypes, so a black tile does.
        black = self.model.infer(np.zeros(inputs.form.layout.resized(self.sample_sides), inputs.dtype))
        tasks, at_seam = Tasks(inputs), self._at_the_seam()
        tiles = tasks.constant("tiles", self)
        seam = tasks.add("seam", Tiles._reference, tiles, tasks.read(_reads(self._seam)))
        chunks: dict[str, list[tuple[Index, Key]]] = {name: [] for name in self.targets}
        for parts in self._all():
            references = [seam] if parts in at_seam else []
            kept = tasks.add("tile", partial(_kept_by, parts), tiles, tasks.read(_reads(parts)), *references)
            for name, index in self.write(parts).items():
                chunks[name].append((index, tasks.add("pick", itemgetter(name), kept)))
        return {name: tasks.array(Chunked.of(chunks[name]), black[name].dtype) for name in chunks}

    def _all(self) -> Iterator[Parts]:
        return map(self.parts, range(self.count))

    @property
    def _seam(self) -> Parts:
        return tuple(cut.across_a_seam() for cut in self.cuts)

    def _at_the_seam(self) -> list[Parts]:
        """The tiles to check. Layers run their own graph, which the proof has covered."""
        if self.count == 1 or not self.model.runs_own_code:
            return []
        along = (map(cut.part, cut.numbers(part.core)) for cut, part in zip(self.cuts, self._seam, strict=True))
        return list(itertools.product(*along))

    def _reference(self, pixels: np.ndarray) -> Reference:
        return Reference.of(self.model, pixels)

    def _kept(self, parts: Parts, pixels: np.ndarray, seam: Reference | None) -> dict[str, np.ndarray]:
        outputs = self.model.infer(pixels)
        if seam is not None:
            self._check(parts, outputs, seam)
        return {name: outputs[name][index] for name, index in self.keep(parts).items()}

    def _check(self, parts: Parts, outputs: Mapping[str, np.ndarray], seam: Reference) -> None:
        shared = [
            range(max(ours.core.start, theirs.core.start), min(ours.core.stop, theirs.core.stop))
            for ours, theirs in zip(parts, self._seam, strict=True)
        ]
        ours, theirs = (self.keep(tuple(map(TileSpan, _reads(tile), shared))) for tile in (parts, self._seam))
        for name, output in outputs.items():
            if (gap := seam.gap(self.model, name, theirs[name], output[ours[name]])) is not None:
                where = f" in the output {name!r}" if name else ""
                raise SymconvError(
                    f"two overlapping tiles differ by {gap:.3g}{where} around the "
                    f"pixel {tuple(run.start for run in shared)}, though the model's trace says that they agree. So "
                    "the model does something that its trace does not show, such as keeping state between calls. "
                    "Remove that, or run it on the whole input."
                )


def _kept_by(parts: Parts, tiles: Tiles, pixels: np.ndarray, seam: Reference | None = None) -> dict[str, np.ndarray]:
    """Copies, so that Dask does not hold on to the halo."""
    return {name: kept.copy() for name, kept in tiles._kept(parts, pixels, seam).items()}


def _reads(parts: Parts) -> list[range]:
    return [part.read for part in parts]
