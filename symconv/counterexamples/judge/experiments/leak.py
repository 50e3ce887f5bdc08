"""Two inputs that are equal up to a cut in time.

The moved input is the scene, and the plain one is the scene with everything from the cut on made blank. That loses no
leak: if two inputs that share their past give different outputs, then one of them differs from that past alone.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from symconv.claims.motions import Cut
from symconv.claims.relations import Relation
from symconv.counterexamples.judge.alignment import Alignment, Inconclusive, NothingToCompare
from symconv.counterexamples.judge.arrays import Pair, Shape
from symconv.counterexamples.judge.comparison import Mismatch, differences, largest, tolerance
from symconv.counterexamples.judge.cuts import input_places, last_allowed
from symconv.counterexamples.judge.experiments.experiment import Runs
from symconv.counterexamples.judge.experiments.in_place import InPlaceExperiment
from symconv.counterexamples.judge.harnesses.harness import Harness, WeightValues
from symconv.counterexamples.judge.noise import FLOAT32_EPSILON
from symconv.graph.last_reads import last_reads

#: A leak through many layers shrinks at each of them, and shows only if the change is vast. float32 holds all these.
_BOOSTS = (1e4, 1e8, 1e16, 1e24, 1e32)
_CONTROL_STEP = 1 / 16
_STANDS_OUT = 100  # times the smear
_SEVERAL, _PROBED_CUTS, _PROBED_FRAMES = 4, 8, 32


class _Aim(NamedTuple):
    """Where the graph tells to look: the first input that an output may not read, and the last that it does."""

    forbidden: int
    read: int


class LeakExperiment(InPlaceExperiment):
    """The inputs differ from ``start`` on, a position along each of the cut's axes. Places count in raster order.

    The cut itself lies at the first value from there on that is not blank, so it follows the scene as that shrinks.
    """

    tries_per_image = 8

    def __init__(self, harness: Harness, relation: Relation, shape: Shape, start: Shape | None = None) -> None:
        super().__init__(harness, relation, shape)
        assert isinstance(relation.motion, Cut)
        self._cut, (self.axes, self.latency) = relation.motion, relation.motion
        self._sides, self._given_start = tuple(shape[axis] for axis in self.axes), start
        self._last_plain: tuple[np.ndarray, WeightValues, bool, np.ndarray] | None = None

    @classmethod
    def sides_for(cls, harness: Harness, relation: Relation, sides: Shape) -> Shape:
        """Long enough for a few frames past the latency."""
        cut = relation.motion
        assert isinstance(cut, Cut)
        room = dict.fromkeys(cut.axes, 0) | {cut.axes[-1]: max(cut.latency, 0)}
        with suppress(Inconclusive):
            for axis in cut.axes:
                room[axis] += 2 * math.ceil(harness.time_axis(harness.usual_shape, axis).stride or 1) - 2
        grown = harness.enlarged(sides, relation)
        return tuple(side + room.get(axis, 0) for axis, side in zip(harness.spatial, grown, strict=True))

    def on(self, harness: Harness) -> Self:
        return type(self)(harness, self.relation, self.shape, self.start)

    def cropped(self, scene_shape: Shape, corner: Shape) -> Self:
        start = (min(max(at - corner[a], 0), scene_shape[a] - 1) for a, at in zip(self.axes, self.start, strict=True))
        return type(self)(self.harness, self.relation, scene_shape, tuple(start))

    # ---- where the cut lies

    @cached_property
    def _places(self) -> np.ndarray:
        """The place of each position of the input, in an array that broadcasts to its shape."""
        return input_places(self._cut, self.shape)

    @cached_property
    def _timing(self) -> list[tuple[int, Fraction]]:
        """For each axis of the cut, the output's axis and the stride."""
        found = [self.harness.time_axis(self.shape, axis) for axis in self.axes]
        stated = self.relation.stride
        strides = [stated[number % len(stated)] if stated else stride for number, (_, stride) in enumerate(found)]
        if None in strides:
            raise NothingToCompare("the stride cannot be told from the output's size; give it as Causal(stride=)")
        return [(along, stride) for (along, _), stride in zip(found, strides, strict=True) if stride]

    def _last_allowed(self, output_shape: Shape) -> np.ndarray:
        """For each output, the last place that it may read. On the infinite grid, no latency reaches another row."""
        indices, corner = (
            np.indices(output_shape, sparse=True),
            self.harness.output_corner(self.shape, len(output_shape)),
        )
        outputs = [(indices[along] + corner[along], stride) for along, stride in self._timing]
        return last_allowed(self._cut, self.shape, outputs, endless=self.harness.is_infinite)

    @cached_property
    def _useful_cuts(self) -> range:
        """Those that leave the first output something that it may not read."""
        ndim = 1 + max(along for along, _ in self._timing)
        first = int(self._last_allowed((1,) * ndim).item()) + 1
        if first >= (count := math.prod(self._sides)):
            raise NothingToCompare("every output may read the whole input")
        return range(max(first, 0), count)

    @cached_property
    def start(self) -> Shape:
        return self._given_start or self._position(self._useful_cuts[len(self._useful_cuts) // 2])

    @cached_property
    def _start_place(self) -> int:
        return int(np.ravel_multi_index(self.start, self._sides))

    def _position(self, place: int) -> Shape:
        return tuple(map(int, np.unravel_index(place, self._sides)))

    def _changed(self, scene: np.ndarray) -> np.ndarray:
        """A mask of the values that the plain input lacks."""
        return (self._places >= self._start_place) & (scene != self.harness.domain.blank)

    def _first_change(self, scene: np.ndarray) -> int:
        places = np.broadcast_to(self._places, self.shape)[self._changed(scene)]
        return int(places.min()) if places.size else self._start_place

    @cached_property
    def _aim(self) -> _Aim | None:
        graph = self.harness.graph(self.shape)
        if graph is None or graph.opaque or self.axes[1:] or self.harness.is_infinite:
            return None
        ((_, stride),) = self._timing
        reads = last_reads(graph, self.harness.spatial.index(self.axes[0]))[graph.output]
        if (excess := reads.latency(stride)) is None or excess.amount <= self.latency:
            return None
        frame_end = math.ceil((excess.position + 1) * stride)
        return _Aim(max(frame_end + self.latency, 0), frame_end + excess.amount - 1)

    def varied(self, scene: np.ndarray, number: int, random: np.random.Generator) -> tuple[Self, np.ndarray]:
        """A cut where the graph tells, or else anywhere and often near an end, with something after it."""
        cuts, domain = self._useful_cuts, self.harness.domain
        aim = self._aim if number < 4 or random.random() < 0.5 else None
        if aim is None:
            step = int(random.integers(min(len(cuts), 4)))
            place = mark = (cuts[step], cuts[-1 - step], *random.integers(cuts.start, cuts.stop, 2))[random.integers(4)]
        else:
            place, mark = aim.forbidden, aim[number % 2]
        experiment = type(self)(self.harness, self.relation, self.shape, self._position(place))
        vars(experiment).update(_places=self._places, _timing=self._timing)
        if not experiment._changed(scene)[np.broadcast_to(self._places == mark, self.shape)].any():
            scene = np.where(self._places == mark, domain.scaled(np.ones(()), domain.amplitudes[0]), scene)
        if aim is not None and number >= 2 and domain.room > _BOOSTS[-1] and random.random() < 0.6:
            later = scene / largest(scene) * _BOOSTS[random.integers(len(_BOOSTS))]
            scene = np.where(experiment._changed(scene), domain.cast(later), scene)
        return experiment, scene

    def spot(self, found: Mismatch) -> dict[int, int]:
        return dict(zip(self.axes, self.start, strict=True))

    def read_ahead(self, scene: np.ndarray, found: Mismatch) -> int:
        allowed = np.broadcast_to(self._last_allowed(found.output.shape), found.output.shape)[found.position]
        return self._first_change(scene) - int(allowed) + self.latency

    # ---- running and judging

    def frames(self, scene: np.ndarray) -> Pair:
        return np.where(self._changed(scene), np.array(self.harness.domain.blank, scene.dtype), scene), scene

    def run_plain(self, image: np.ndarray, weights: WeightValues, *, rough: bool) -> np.ndarray:
        """While only the future is being shrunk, the plain run stays as it is."""
        last = self._last_plain
        if last is None or last[1] is not weights or last[2] != rough or not _are_same(last[0], image):
            last = self._last_plain = image, weights, rough, super().run_plain(image, weights, rough=rough)
        return last[3]

    def align(self, shapes: tuple[Shape, Shape]) -> Alignment:
        """For the cut at ``start``."""
        return self._before(self._start_place, shapes, np.array(True))

    def _before(self, cut: int, shapes: tuple[Shape, Shape], known: np.ndarray) -> Alignment:
        alongs = [along for along, _ in self._timing]
        if shapes[0] != shapes[1] or len(shapes[0]) <= max(alongs):
            raise NothingToCompare("the shape of the output changes with the input")
        graph = self.harness.graph(self.shape)
        spatial = tuple(sorted(alongs)) if graph is None else graph.output_layout.spatial
        return Alignment(shapes, spatial, covered=(known, self._last_allowed(shapes[0]) < cut))

    def aligned(self, runs: Runs) -> Alignment:
        """A NaN or an infinity also spreads through a weight of zero, so it shows no leak."""
        plain, moved = runs.outputs
        known = np.isfinite(plain) & np.isfinite(moved) if plain.shape == moved.shape else np.array(True)
        if known.size and not known.any():
            raise NothingToCompare(
                "no output is finite, as when the model cannot take zeros; give bounds= without them"
            )
        return self._before(self._first_change(runs.scene), (plain.shape, moved.shape), known)

    def judge(self, runs: Runs) -> Mismatch | None:
        """Past the usual tolerance, a gap counts if it follows the change smoothly, as rounding never does."""
        alignment, (plain, moved) = self.aligned(runs), runs.outputs
        compared = alignment.compared
        if np.array_equal(plain[compared], moved[compared]):
            return None
        clear = self.clear_gap(runs, alignment)
        if moved.dtype.kind not in "fc" or runs.scene.dtype.kind not in "fc":
            return clear
        if clear is not None and (not self.harness.is_blind or clear.gap > tolerance(FLOAT32_EPSILON, clear.scale)):
            return clear
        found = clear or self.faint_gap(runs, alignment, largest(plain[compared], moved[compared]))
        if found is None or (self.harness.is_blind and found.gap < _STANDS_OUT * self._smear() * largest(runs.scene)):
            return None
        return found if clear or runs.rough or self._follows_smoothly(runs, found) else None

    def _follows_smoothly(self, runs: Runs, found: Mismatch) -> bool:
        """Whether the widest gap shrinks evenly as the change does."""
        (plain, moved), gaps = runs.inputs, [found.fields[0][found.position]]
        for count in range(1, 4):
            nearer = (plain + (moved - plain) * (1 - count * _CONTROL_STEP)).astype(moved.dtype)
            if (output := self.harness.run(nearer, runs.weights)).shape != found.output.shape:
                return False
            gaps.append(output[found.position] - found.output[found.position])
            steps = np.diff(gaps)
            if not 0 < abs(steps[0]) < found.gap / 2 or not abs(steps[-1] - steps[0]) < count * abs(steps[0]) / 8:
                return False
        return True

    def _smear(self) -> float:
        """How far a change of size 1 moves several earlier outputs at once, as a Fourier transform's rounding does.

        If some of its coefficients are float32, that is as steady as a faint leak. So a function's faint leak counts
        only if it stands out from this. It is measured on a signal that is long enough, if the function takes one.
        """
        harness = self.harness
        if "smear" not in harness.measured:
            least = {
                a: math.ceil(_PROBED_FRAMES * max(s, Fraction(1)))
                for a, (_, s) in zip(self.axes, self._timing, strict=True)
            }
            longer = tuple(max(side, least.get(axis, 0)) for axis, side in enumerate(self.shape))
            harness.measured["smear"] = math.inf
            for shape in dict.fromkeys((longer, self.shape)):
                with suppress(Inconclusive):
                    smears = type(self)(harness, self.relation, shape)._smears()
                    harness.measured["smear"] = max(smears, default=math.inf)
                    break
        return harness.measured["smear"]

    def _smears(self) -> Iterator[float]:
        """For some cuts in an ordinary input, the gap that several moments of the output reach."""
        cuts, scene = self._useful_cuts, self.harness.domain.dense(self.shape)
        for share in np.random.default_rng(0).random(_PROBED_CUTS):
            probe = type(self)(self.harness, self.relation, self.shape, self._position(cuts[int(share * len(cuts))]))
            alignment = probe.aligned(runs := probe.run(scene, {}))
            gaps = np.where(alignment.compared, np.abs(differences(*runs.outputs)), -1)
            by_time = np.sort(gaps.max(tuple(set(range(gaps.ndim)) - set(alignment.spatial))), axis=None)
            if np.count_nonzero(by_time >= 0) >= _SEVERAL:
                yield float(by_time[-_SEVERAL]) / largest(scene)


def _are_same(a: np.ndarray, b: np.ndarray) -> bool:
    return a.dtype == b.dtype and np.array_equal(a, b)
