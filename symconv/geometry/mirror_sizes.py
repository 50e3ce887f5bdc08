"""The input sizes at which flipping the input equals flipping the kernels. Each is traced before it is claimed."""

from __future__ import annotations

import math
import pickle
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

from symconv import limits
from symconv.arguments import whole
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.geometry.axes import measured
from symconv.geometry.features import feature_graph
from symconv.graph.boxes import boxes
from symconv.graph.nodes import Graph, Layout, Node
from symconv.graph.reach import Reach, reaches

_FEWEST_TRIED = 8  # a short period is traced several times over, to see that the answers do repeat
_LONG_TABLE = 2**14  # positions of a resized map, past which a trace is slow and two periods must do
_MOST_TRIED = 128  # of a longer period, only the likely sizes are traced

Sides = tuple[int, ...]


class Resizer:
    """Traces a model at other sizes than that of ``graph``, and keeps what each trace says of flips."""

    def __init__(self, model: Model, graph: Graph) -> None:
        self._model: Model | None = model
        self._given = graph
        self._answers: dict[Sides, tuple[bool, ...] | None] = {}

    def __getstate__(self) -> dict[str, object]:
        """The answers so far, and the model if it can be pickled. The traces stay behind."""
        try:
            model = pickle.dumps(self._model)
        except Exception:  # a user's model may raise anything
            model = pickle.dumps(None)
        return {"layout": self.layout, "_answers": self._answers, "_model": model}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _model=pickle.loads(state["_model"]))

    @cached_property
    def features(self) -> Graph:
        return feature_graph(self.graph)

    @cached_property
    def reaches(self) -> dict[Node, tuple[Reach, ...]]:
        return reaches(self.features)

    @cached_property
    def layout(self) -> Layout:
        """Of the input at the analysed size."""
        return self.graph.input_layout

    @property
    def sides(self) -> Sides:
        return tuple(self.layout.shape[axis] for axis in self.layout.spatial)

    @cached_property
    def graph(self) -> Graph:
        """The model at a size that it takes: the user's, if one was given in numbers."""
        if all(isinstance(side, int) for side in self._given.input.sides):
            return self._given
        found = [reach for axes in reaches(self._given).values() for reach in axes if reach.lows]
        least = max(measured(reach).window_span or 0 for reach in found)
        period = max(math.ceil(reach.pixels) for reach in found)
        start = -(-2 * least // period) * period
        for side in range(start, start + period):
            if graph := self._traced(self._given.input_layout.resized((side,) * self._given.ndim)):
                return graph
        raise SymconvError("mirror_sizes needs a size that the model takes; give analyze() a shape.")

    def _traced(self, shape: Shape) -> Graph | None:
        if self._model is None:
            raise SymconvError(
                f"shape={shape} needs a trace, but the model could not be pickled with this geometry; analyze it again."
            )
        try:
            return self._model.trace(shape)
        except SymconvError:
            return None

    def mirrors(self, sides: Sides) -> tuple[bool, ...] | None:
        """For each axis, whether the model mirrors at this size; ``None`` if it rejects the size."""
        from symconv.proofs.mirroring import mirrors

        if sides not in self._answers:
            graph = self.graph if sides == self.sides else self._traced(self.layout.resized(sides))
            if graph is None or graph.opaque or graph.input_layout.axes != self.layout.axes:
                self._answers[sides] = None
            else:
                features = feature_graph(graph)
                self._answers[sides] = tuple(mirrors(features, axis) for axis in range(graph.ndim))
        return self._answers[sides]


class _Pattern(NamedTuple):
    """The sizes that were ``tried`` and those that ``work``; they repeat after ``modulus`` if that is not None."""

    tried: list[int]
    work: list[int]
    modulus: int | None


class MirrorSizes:
    """The sizes along one axis at which flipping the input equals flipping the kernels.

    ``n in sizes`` traces the model at that size, and is false if the model rejects it. The printed rule, such as
    "n = 1 (mod 32)", sums up one period of sizes from the analysed one upwards.
    """

    def __init__(self, resizer: Resizer, axis: int) -> None:
        self._resizer, self._axis = resizer, axis

    def __getstate__(self) -> dict[str, object]:
        self.trace_for_printing()
        return vars(self)

    def trace_for_printing(self) -> None:
        """Trace the sizes that a printout needs, while the model is at hand."""
        str(self)
        self.nearest()

    @property
    def analysed(self) -> int:
        """The size that the geometry was found at."""
        return self._resizer.sides[self._axis]

    def __contains__(self, size: object) -> bool:
        if not isinstance(size, Integral) or not 1 <= int(size) <= limits.SIDE:
            return False
        return self._works(int(size), together=False)

    def _works(self, size: int, *, together: bool) -> bool:
        """The other axes stay or grow as much, as the model allows. ``together``, one trace serves them all."""
        sides = self._resizer.sides
        alone = tuple(size if axis == self._axis else side for axis, side in enumerate(sides))
        all_axes = tuple(max(1, side + size - self.analysed) for side in sides)
        first, second = (all_axes, alone) if together else (alone, all_axes)
        answers = self._resizer.mirrors(first) or self._resizer.mirrors(second)
        return bool(answers and answers[self._axis])

    @cached_property
    def _pattern(self) -> _Pattern:
        graph, axis, side = self._resizer.features, self._axis, self.analysed
        by_node = self._resizer.reaches
        placed = {node: axes[axis] for node, axes in by_node.items() if axes[axis].lows and axes[axis].regular}
        period = math.lcm(*(int(reach.pixels) for reach in placed.values()))
        if period > _MOST_TRIED:
            found = boxes(graph, axis)
            coarsest = max((node for node in placed if node in found), key=lambda node: placed[node].stride or 0)
            box = found[coarsest]
            centred = side - int(box.mirror_offset(side, coarsest.sides[axis]) * box.stride)
            tried = sorted({side + (size - side) % period for size in (side, centred, 0, 1)})
            tried += [size + period for size in tried]
        else:
            is_costly = any(
                reach.tabled and len(reach.lows) > _LONG_TABLE for axes in by_node.values() for reach in axes
            )
            periods = 1 if period > _FEWEST_TRIED else 2 if is_costly else max(2, _FEWEST_TRIED // period)
            tried = list(range(side, side + period * periods))
        work = [size for size in tried if self._works(size, together=True)]
        if not work and period <= _MOST_TRIED:
            # A dense head takes a narrow range of sizes, which may lie below.
            below = range(max(1, side - period), side)
            work = [size for size in below if self._works(size, together=True)]
            return _Pattern([*below, *tried] if work else tried, work, None)
        if work and not self._works(work[-1] + period, together=True):
            return _Pattern(tried, work, None)
        for modulus in (d for d in range(1, period + 1) if period % d == 0 and (d == period or period <= _MOST_TRIED)):
            remainders = {size % modulus for size in work}
            if work == [size for size in tried if size % modulus in remainders]:
                return _Pattern(tried, work, modulus)
        return _Pattern(tried, work, None)

    def nearest(self, size: int | None = None) -> tuple[int, ...]:
        """The closest working size below ``size`` and the closest above it, as far as there are any.

        ``size`` defaults to the analysed one, and is itself the answer if it works.
        """
        size = self.analysed if size is None else whole(size, "size", least=1)
        if size in self:
            return (size,)
        tried, work, modulus = self._pattern
        reach = 2 * (modulus or len(tried))
        remainders = {n % (modulus or 1) for n in work}
        found = []
        for sizes in (range(size - 1, size - reach - 1, -1), range(size + 1, size + reach + 1)):
            found.append(next((n for n in sizes if n % (modulus or 1) in remainders and n in self), None))
        return tuple(n for n in found if n is not None)

    def __str__(self) -> str:
        tried, work, modulus = self._pattern
        complete = len(tried) == tried[-1] - tried[0] + 1
        among = f"from {tried[0]} to {tried[-1]}" if complete else f"among {', '.join(map(str, tried))}"
        if not work:
            return f"no n {among}"
        if modulus is None:
            return f"n = {', '.join(map(str, work))} (of the sizes {among})"
        if modulus == 1:
            return "every n"
        remainders = ", ".join(map(str, sorted({size % modulus for size in work})))
        return f"n = {remainders} (mod {modulus})" + ("" if complete else ", and perhaps others")

    __repr__ = __str__
