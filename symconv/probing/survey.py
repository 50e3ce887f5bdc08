"""Probes a function along each of its axes."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symconv.counterexamples.guest import as_guest
from symconv.counterexamples.options import SearchOptions
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.geometry.analysis import SampleRate, rate_of_each_axis
from symconv.geometry.measured import MeasuredGeometry, Reads
from symconv.graph.reach.record import End, whole_ends
from symconv.probing.function import ProbedFunction, probed_outputs
from symconv.probing.lines import Line
from symconv.probing.periods import period_of
from symconv.probing.reads import NOTHING, LastReadSearch, reads_to_the_end
from symconv.progress import progress_bar

_LONGEST_SIDE, _MOST_VALUES = 1024, 2**19  # to which an input is lengthened, in search of the end of a reach
_SHORT_SIDE = 64  # up to which a period may be too long to show
_IRREGULAR_INPUTS = 8  # whose outputs are probed where there is no period
_OPENING = 3  # first outputs, through which a boundary rule may read ahead


class _Grid(NamedTuple):
    """How the outputs are spaced along one axis."""

    stride: Fraction | None
    period: int | None = None


def measured_geometries(
    model: Model, shape: Shape | None, values: SearchOptions, sample_rate: SampleRate = None
) -> dict[str, MeasuredGeometry]:
    """The geometry of each output, from runs on inputs of the dtype and bounds in ``values``, in its time."""
    with as_guest() as stack:
        bar = stack.enter_context(progress_bar(unit=" inputs", shown=values.progress))
        found, deadline = {}, time.monotonic() + (values.max_seconds or math.inf)

        def ran() -> None:
            bar.update()
            if time.monotonic() > deadline:
                raise SymconvError("measuring its geometry would take too long; give it more time with max_seconds=.")

        for name, function in probed_outputs(model, shape, values, stack).items():
            rates, function.ran = rate_of_each_axis(sample_rate, len(function.spatial)), ran
            function.check_repeats()
            reads = _survey(function)
            given = function.shape if model.packing is None else model.packing.shapes_at(function.shape)
            found[name] = MeasuredGeometry(given, function.spatial, reads, rates, function.domain.dtype, function.runs)
        return found


def _survey(function: ProbedFunction) -> list[Reads]:
    whole = [Line(function, number, function.shape, function.output_shape) for number in range(len(function.spatial))]
    narrow = [line.narrowed() for line in whole]
    found = _along_each(narrow)
    # A footprint that does not fit across the lanes may leave nothing of the image.
    fields = [reads.inside.receptive_field for reads in found]
    is_cramped = any(
        side < function.shape[axis] and field is not None and not 0 < 2 * field <= side
        for line in narrow
        for axis, side, field in zip(function.spatial, np.take(line.shape, function.spatial), fields, strict=True)
    )
    return _along_each(whole) if is_cramped else found


def _along_each(lines: list[Line]) -> list[Reads]:
    grids = list(map(_grid_of, lines))
    pairs = list(zip(lines, grids, strict=True))
    uneven = {line.along for line, grid in pairs if grid.period is None and line.along is not None}
    return [_reads_along(replace(line, uneven=tuple(uneven - {line.along})), grid) for line, grid in pairs]


def _grid_of(line: Line) -> _Grid:
    """Where the sizes tell no stride, it is their ratio, or the plain number near it if the rest is a crop."""
    if line.along is None:
        return _Grid(None)
    ratio = Fraction(line.side, line.outputs)
    plain = [Fraction(n) if ratio >= 1 else Fraction(1, n) for n in _neighbours(max(ratio, 1 / ratio))]
    strides = [slope] if (slope := line.function.slopes[line.number]) else list(dict.fromkeys([ratio, *plain]))
    grids = (_Grid(stride, period_of(line, stride)) for stride in strides)
    return next((grid for grid in grids if grid.period), _Grid(strides[0]))


def _neighbours(number: Fraction) -> tuple[int, int]:
    return math.floor(number), math.ceil(number)


def _reads_along(given: Line, grid: _Grid) -> Reads:
    line, endless = _with_room(given)
    if grid.period is None and grid.stride is not None:
        longer = given.lengthened(4) if line is given and given.side <= _SHORT_SIDE else line
        if longer is not None and longer is not given and (period := period_of(longer, grid.stride)):
            line, grid = longer, _Grid(grid.stride, period)
    if all(endless) and grid.period is None and given.function.slopes[given.number] is None:
        grid = _Grid(None)  # the ratio of the sizes means nothing, as for a histogram
    outputs = _probed_outputs(line, grid)
    lows, highs = _ends_read_by(line, outputs, endless)
    found = Reads(given.side, given.outputs, *grid, int(outputs[0]), whole_ends(lows), whole_ends(highs))
    return replace(found, opening=_opening(given, found))


def _ends_read_by(line: Line, outputs: np.ndarray, endless: tuple[bool, bool]) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last read of each output, as a ``Reach`` has them."""
    highs, lows = np.full(len(outputs), math.inf), np.full(len(outputs), -math.inf)
    if not endless[0]:
        highs = _last_reads(line, outputs)
    if not endless[1]:
        lows = line.side - 1 - _last_reads(_mirrored(line), line.outputs - 1 - outputs[::-1])[::-1]
    # What is seen from one side alone is one read.
    highs = np.where(highs == -math.inf, np.where(np.isfinite(lows), lows, highs), highs)
    lows = np.where(highs == -math.inf, math.inf, np.minimum(lows, highs))
    # Only a rare texture may have shown that it goes on to the end.
    is_long = highs - lows > line.side // 4
    return (
        np.where(is_long & (line.side - 1 - lows >= line.far_end), -math.inf, lows),
        np.where(is_long & (highs >= line.far_end), math.inf, highs),
    )


def _mirrored(line: Line) -> Line:
    return replace(line, backwards=True)


def _with_room(given: Line) -> tuple[Line, tuple[bool, bool]]:
    """The line, lengthened if its reach has an end only then, and whether no end is seen after and before."""

    def endless(line: Line) -> tuple[bool, bool]:
        back = _mirrored(line)
        return reads_to_the_end(line, back), reads_to_the_end(back, line)

    best = given, endless(given)
    line = given
    while any(best[1]) and line.side < _LONGEST_SIDE and 4 * math.prod(line.shape) <= _MOST_VALUES:
        if (longer := line.lengthened(4)) is None:
            break
        line = longer
        if sum(ends := endless(line)) < sum(best[1]):
            best = line, ends
    return best


def _probed_outputs(line: Line, grid: _Grid) -> np.ndarray:
    """One cycle in the middle, or a few outputs there."""
    if grid.stride is not None and grid.period is not None:
        count = int(grid.period / grid.stride)
        return np.arange(count) + min(line.outputs // 2, line.outputs - count) // count * count
    count = max(min(math.ceil(_IRREGULAR_INPUTS / (grid.stride or 1)), line.outputs // 8), 1)
    return np.arange(count) + line.outputs // 2 - count // 2


def _last_reads(line: Line, outputs: np.ndarray) -> np.ndarray:
    reads = LastReadSearch(line, outputs)
    return np.where(reads.found == NOTHING, -math.inf, math.inf if reads.fade_away else reads.found)


def _opening(line: Line, inside: Reads) -> tuple[End, ...]:
    """The last reads of the first outputs, where they pass those that the latency inside allows."""
    if inside.stride is None or (latency := inside.inside.latency) is None:
        return ()
    outputs = np.arange(min(_OPENING, line.outputs))
    allowed = np.array([math.ceil((i + 1) * inside.stride) - 1 + latency for i in outputs.tolist()])
    found = LastReadSearch(line, outputs, allowed).found
    return whole_ends(np.where(found > allowed, found, -math.inf))
