"""The last resort at a small size: write both sides of a claim out, pixel by pixel, and compare their terms.

It proves what holds only by the interplay of several layers, such as a turn of a row filter and a column filter.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symconv.claims.properties import Invariance
from symconv.graph.boxes import boxes
from symconv.graph.nodes import Graph
from symconv.graph.spans import as_mask
from symconv.graph.spoiling import spoiled_map
from symconv.proofs.checker import term_evaluation
from symconv.proofs.checker.channels import ChannelMap, Mixing, applied, spelled_out
from symconv.proofs.checker.conclusion import conclude, inside_margin, travel
from symconv.proofs.checker.facts import Fact, Setting, Track
from symconv.proofs.checker.terms import Intractable, Terms

_MOST_VALUES = 100_000  # in all feature maps together
_MOST_OFFSETS = 256
_BUDGET = 1_500_000

Pixels = Callable[[tuple[int, ...]], np.ndarray]  # a new array of a given shape
Runner = Callable[[Graph, np.ndarray], np.ndarray]


def holds_written_out(setting: Setting, channels: ChannelMap) -> bool:
    """Whether the moved output equals the plain one, moved, with ``channels`` for a map that the claim allows."""
    if not is_writable(setting, channels):
        return False
    terms = Terms(_BUDGET)
    pairs = compared(setting, partial(term_evaluation.unknown_pixels, terms), partial(term_evaluation.run, terms))
    try:
        return {np.array_equal(moved, applied(channels, plain)) for moved, plain in pairs} == {True}
    except Intractable:
        return False


def is_writable(setting: Setting, channels: ChannelMap) -> bool:
    """Whether the claim is small, and would follow from equal values at the positions that it compares."""
    if Mixing in (type(setting.input_channels), type(channels)) or not all(map(_is_small, _graphs(setting))):
        return False
    count = setting.plain.output.channels
    faults, empty = conclude(setting, Fact(_tracks(setting.plain), setting.turning.signs, channels))
    return sorted(spelled_out(channels, count).source) == list(range(count)) and not faults and not empty


def compared(setting: Setting, pixels: Pixels, run: Runner) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The moved output and the plain one where a writable claim compares them, each as (channels, positions)."""
    tracks, steps = _tracks(setting.plain), _steps(setting)
    if not any(_paired(step, "input", step.shifts)[0].size for step in steps):
        return  # frames that share no pixel show nothing of a symmetry
    here, there = (_covered(setting, graph) for graph in _graphs(setting))
    for step in steps:
        if isinstance(setting.claim, Invariance):
            p = q = np.array(here.nonzero())
        else:
            p, q = _paired(step, "output", [travel(step, axis, track) for axis, track in enumerate(tracks)])
        if (kept := here[*p] & there[*q]).any():
            moved, plain = map(run, _graphs(setting), _frames(step, pixels))
            yield moved[:, *p[:, kept]], plain[:, *q[:, kept]]


def _graphs(setting: Setting) -> tuple[Graph, Graph]:
    return setting.moved, setting.plain


def _is_small(graph: Graph) -> bool:
    if graph.infinite or graph.opaque is not None:
        return False
    return sum(node.channels * math.prod(node.sides) for node in graph.nodes) <= _MOST_VALUES


def _tracks(graph: Graph) -> tuple[Track, ...]:
    """Tracks that pair all positions of the output, with its scale if the branches agree on one."""
    tracks = []
    for axis in range(graph.ndim):
        found = boxes(graph, axis)
        agree = all(len({found[x].stride for x in node.inputs if x in found}) < 2 for node in graph.nodes)
        tracks.append(Track(scale=1 / found[graph.output].stride if agree and graph.output in found else None))
    return tuple(tracks)


def _steps(setting: Setting) -> list[Setting]:
    """The setting itself or, for a claim about every offset, settings from which all the others follow."""
    claim, shifts = setting.claim, setting.shifts
    if all(isinstance(shift, int) for shift in shifts):
        return [setting]
    element: Any = setting.case.element
    if element.offsets or claim.channels or claim.input_channels:
        raise Intractable
    if not (claim.interior or (setting.wraps and claim.margin)):
        # Single steps add up to any offset, since the walk stays among the compared positions.
        units = np.eye(len(shifts), dtype=int).tolist()
        return [replace(setting, shifts=tuple(unit)) for unit, shift in zip(units, shifts, strict=True) if shift != 0]
    runs = [_offsets(setting, axis) if shift != 0 else range(1) for axis, shift in enumerate(shifts)]
    if math.prod(map(len, runs)) > _MOST_OFFSETS:
        raise Intractable
    return [replace(setting, shifts=offsets) for offsets in filter(any, itertools.product(*runs))]


def _offsets(setting: Setting, axis: int) -> range:
    """Past these, rolls repeat, and shifts leave no overlap, since the output moves by at least a pixel for each."""
    side = setting.plain.output.sides[axis]
    return range(math.lcm(side, setting.plain.input.sides[axis])) if setting.wraps else range(1 - side, side)


def _paired(setting: Setting, end: str, shifts: Any) -> tuple[np.ndarray, np.ndarray]:
    """The moved positions of the "input" or "output" that show a plain one, and those, each as (axes, positions)."""
    moved, plain = (getattr(graph, end).sides for graph in _graphs(setting))
    p = np.indices(moved).reshape(len(moved), -1)
    q = np.array(setting.partner(end, p.astype(object), shifts))  # an offset may exceed 64 bits
    inside = ((q >= 0) & (q < np.array(plain)[:, None])).all(0)
    return p[:, inside], q[:, inside].astype(int)


def _frames(setting: Setting, pixels: Pixels) -> tuple[np.ndarray, np.ndarray]:
    """The moved input and the plain one. What only one of them shows is zero if they are framed, or else anything."""
    p, q = _paired(setting, "input", setting.shifts)
    count = setting.plain.input.channels
    moved, plain = (pixels((count, *graph.input.sides)) * int(not setting.framed) for graph in _graphs(setting))
    plain[:, *q] = shared = pixels((count, q.shape[1]))
    moved[:, *p] = applied(setting.input_channels, shared)
    return moved, plain


def _covered(setting: Setting, graph: Graph) -> np.ndarray:
    output, claim = graph.output, setting.claim
    rows = [as_mask(inside_margin(output, axis, claim.margin), side) for axis, side in enumerate(output.sides)]
    mask = np.all(np.meshgrid(*rows, indexing="ij"), axis=0)
    return mask & ~spoiled_map(graph).reshape(output.sides) if claim.interior else mask
