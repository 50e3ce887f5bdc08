"""The last resort at a small size: write both sides of a claim out, pixel by pixel, and compare their terms.

It proves what neither the rules nor the rewrites see: a maximum of overlapping maxima, a sum after a full convolution,
pooled coordinates, or a window that is wider than the image.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from symconv.claims.motions import AnyOffset, Edge
from symconv.graph.boxes import boxes
from symconv.graph.nodes import Graph
from symconv.proofs.checker import term_evaluation
from symconv.proofs.checker.channels import ChannelMap, Mixing, applied, spelled_out
from symconv.proofs.checker.conclusion import conclude, travel
from symconv.proofs.checker.facts import AxisMap, Fact
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.pixels import covered, is_small, partners
from symconv.proofs.checker.terms import Intractable, Terms

_MOST_OFFSETS = 256
_BUDGET = 1_500_000  # operations on coefficients for all of a claim's relations: a second or two

Pixels = Callable[[tuple[int, ...]], np.ndarray]  # a new array of a given shape
Runner = Callable[[Graph, np.ndarray], np.ndarray]


def holds_written_out(goal: Goal, channels: ChannelMap, relations: int = 1) -> bool:
    """Whether the moved output equals the plain one, moved, with ``channels`` for a map that the claim allows."""
    if not is_writable(goal, channels):
        return False
    terms = Terms(_BUDGET // relations)
    pairs = compared(goal, partial(term_evaluation.unknown_pixels, terms), partial(term_evaluation.run, terms))
    try:
        answers = {np.array_equal(moved, applied(channels, plain)) for moved, plain in pairs}
        terms.spend(0)  # arithmetic that gave up left wrong terms
        return answers == {True}
    except Intractable:
        return False


def is_writable(goal: Goal, channels: ChannelMap) -> bool:
    """Whether the claim is small, and would follow from equal values at the positions that it compares."""
    if Mixing in (type(goal.input_channels), type(channels)) or not all(map(is_small, _graphs(goal))):
        return False
    count = goal.plain.output.channels
    faults, empty = conclude(goal, Fact(_maps(goal), channels))
    return spelled_out(channels, count).is_valid(count) and not faults and not empty


def compared(goal: Goal, pixels: Pixels, run: Runner) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The moved output and the plain one where a writable claim compares them, each as (channels, positions)."""
    maps, steps = _maps(goal), _steps(goal)
    if not any(partners(step, "input", step.shifts)[0].size for step in steps):
        return  # frames that share no pixel show nothing of a symmetry
    here, there = (covered(goal, graph) for graph in _graphs(goal))
    for step in steps:
        if not goal.relation.follows:
            p = q = np.array(here.nonzero())
        else:
            p, q = partners(step, "output", [travel(step, axis, along) for axis, along in enumerate(maps)])
        if (kept := here[*p] & there[*q]).any():
            moved, plain = map(run, _graphs(goal), _frames(step, pixels))
            yield moved[:, *p[:, kept]], plain[:, *q[:, kept]]


def _graphs(goal: Goal) -> tuple[Graph, Graph]:
    return goal.moved, goal.plain


def _maps(goal: Goal) -> tuple[AxisMap, ...]:
    """Axis maps that pair all positions of the output, with its scale if the branches agree on one."""
    graph, maps = goal.plain, []
    for axis, sign in enumerate(goal.turning.signs):
        found = boxes(graph, axis)
        agree = all(len({found[x].stride for x in node.inputs if x in found}) < 2 for node in graph.nodes)
        maps.append(AxisMap(sign, scale=1 / found[graph.output].stride if agree and graph.output in found else None))
    return tuple(maps)


def _steps(goal: Goal) -> list[Goal]:
    """The goal itself or, for a claim about every offset, goals from which all the others follow."""
    relation, shifts, wraps = goal.relation, goal.shifts, goal.edge is Edge.TORUS
    if all(isinstance(shift, int) for shift in shifts):
        return [goal]
    is_every_offset = all(shift == 0 or isinstance(shift, AnyOffset) for shift in shifts)
    if not is_every_offset or relation.output_channels or relation.input_channels:
        raise Intractable
    if not (relation.region.interior or (wraps and relation.region.margin)):
        # Single steps add up to any offset, since the walk stays among the compared positions.
        units = np.eye(len(shifts), dtype=int).tolist()
        return [replace(goal, shifts=tuple(unit)) for unit, shift in zip(units, shifts, strict=True) if shift != 0]
    runs = [_offsets(goal, axis) if shift != 0 else range(1) for axis, shift in enumerate(shifts)]
    if math.prod(map(len, runs)) > _MOST_OFFSETS:
        raise Intractable
    return [replace(goal, shifts=offsets) for offsets in filter(any, itertools.product(*runs))]


def _offsets(goal: Goal, axis: int) -> range:
    """Past these, rolls repeat, and shifts leave no overlap, since the output moves by at least a pixel for each."""
    side = goal.plain.output.sides[axis]
    return range(math.lcm(side, goal.plain.input.sides[axis])) if goal.edge is Edge.TORUS else range(1 - side, side)


def _frames(goal: Goal, pixels: Pixels) -> tuple[np.ndarray, np.ndarray]:
    """The moved input and the plain one. What only one of them shows is zero or anything, as the edge says."""
    p, q = partners(goal, "input", goal.shifts)
    count = goal.plain.input.channels
    moved, plain = (pixels((count, *graph.input.sides)) for graph in _graphs(goal))
    if goal.edge is Edge.BLANK:
        moved, plain = moved * 0, plain * 0
    plain[:, *q] = shared = pixels((count, q.shape[1]))
    moved[:, *p] = applied(goal.input_channels, shared)
    return moved, plain
