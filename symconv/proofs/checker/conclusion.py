"""Decides whether the fact about the two outputs is what the relation asks for."""

from collections.abc import Container
from enum import Enum, auto
from typing import NamedTuple

import sympy as sp

from symconv.arguments import Whole
from symconv.claims.motions import Edge
from symconv.claims.relations import Kept
from symconv.graph.nodes import Graph
from symconv.graph.spans import Spans, complement, intersection, mapped, mapped_back, merged
from symconv.graph.spoiling import has_gaps, spoiled_spans
from symconv.proofs.checker.channels import is_unsigned, same_map
from symconv.proofs.checker.facts import AxisMap, Fact
from symconv.proofs.checker.faults import Fault, FaultKind
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.offsets import aligned_offset, is_whole, quotient
from symconv.proofs.checker.pixels import covered, inside_margin, is_small, partners

_MAY_BE_SPOILED = (FaultKind.SKEW, FaultKind.BOUNDARY)  # faults of single positions


class Conclusion(NamedTuple):
    """The relation follows if there are no ``faults``, and is worth nothing if it is ``empty``."""

    faults: tuple[Fault, ...]
    empty: bool


class _Overlap(Enum):
    """What a relation compares along one axis."""

    SOMETHING = auto()
    NOTHING = auto()
    ONLY_UNMOVED = auto()  # of the offsets that a symbol stands for, only 0 leaves anything to compare


class _Finding(NamedTuple):
    """What stands in the way along one axis, and what is compared there."""

    fault: FaultKind | None
    overlap: _Overlap = _Overlap.SOMETHING


def conclude(goal: Goal, fact: Fact, spoiling: Container[int] | None = None) -> Conclusion:
    """Hold the ``fact`` about the two outputs against the goal's relation.

    If ``spoiling`` names some axes, no position counts as spoiled along the others, which shows more than is asked.
    At open sizes that is tried first, since asking where the interior ends would split the case.
    """
    if spoiling is None and goal.plain.is_open and goal.relation.region.interior:
        everywhere = conclude(goal, fact, ())
        if not everywhere.faults or any(fault.kind not in _MAY_BE_SPOILED for fault in everywhere.faults):
            return everywhere
    relation, faults = goal.relation, []
    if relation.output_channels == "any":
        channels_fit = is_unsigned(fact.channels)
    else:
        channels_fit = same_map(fact.channels, goal.output_channels)
    if not channels_fit or fact.order is not None:
        faults.append(Fault(goal.moved.output, FaultKind.CHANNELS, final=True))
    if _other_axes(goal.moved) != _other_axes(goal.plain):
        faults.append(Fault(goal.moved.output, FaultKind.SHAPE, final=True))
    findings = _findings(goal, fact, spoiling)
    faults += [Fault(goal.moved.output, kind, axis, final=True) for axis, (kind, _) in enumerate(findings) if kind]
    is_empty = _is_empty(goal, [finding.overlap for finding in findings])
    return Conclusion(tuple(faults), is_empty and bool(faults or not _compares_gaps(goal, fact)))


def _is_empty(goal: Goal, overlaps: list[_Overlap]) -> bool:
    """Whether some axis has nothing to compare, or all axes that slide compare something only if they stay put."""
    sliding = {overlap for overlap, shift in zip(overlaps, goal.shifts, strict=True) if shift != 0}
    return _Overlap.NOTHING in overlaps or sliding == {_Overlap.ONLY_UNMOVED}


def _compares_gaps(goal: Goal, fact: Fact) -> bool:
    """Whether outputs between the taps of a transposed convolution, which read nothing, leave an interior after all."""
    steps = [travel(goal, axis, along) for axis, along in enumerate(fact.maps)]
    if not (_has_gaps(goal) and is_small(goal.plain) and all(isinstance(own, int) for own in steps)):
        return False
    if any(_leaves_the_frame(goal, axis) for axis in range(goal.plain.ndim)):
        return False
    p, q = partners(goal, "output", steps)
    return bool((covered(goal, goal.moved)[*p] & covered(goal, goal.plain)[*q]).any())


def _leaves_the_frame(goal: Goal, axis: int) -> bool:
    """Whether the two inputs share no pixel."""
    shift, side = goal.shifts[axis], goal.plain.input.sides[axis]
    return isinstance(shift, int) and side is not None and not goal.relation.wraps and abs(shift) >= side


def _other_axes(graph: Graph) -> tuple[object, ...]:
    """The output's layout, but for the sides of its spatial axes."""
    layout = graph.output_layout
    return layout.axes, [size for axis, size in enumerate(layout.shape) if axis not in layout.axes]


def _findings(goal: Goal, fact: Fact, spoiling: Container[int] | None) -> list[_Finding]:
    region = goal.relation.region
    if region.kept is not None:
        return [_kept(goal, axis, along, region.kept[axis]) for axis, along in enumerate(fact.maps)]
    if not goal.relation.follows:
        return [_stays(goal, axis, along) for axis, along in enumerate(fact.maps)]
    moved: tuple[Spans, ...] = ((),) * len(fact.maps)
    plain = moved
    if region.interior and not goal.plain.infinite and spoiling != ():
        spoiled = {graph: spoiled_spans(graph, spoiling)[graph.output] for graph in {goal.moved, goal.plain}}
        moved, plain = spoiled[goal.moved], spoiled[goal.plain]
    return [_follows(goal, j, along, (moved[j], plain[goal.turning.source[j]])) for j, along in enumerate(fact.maps)]


def _kept(goal: Goal, axis: int, along: AxisMap, kept: Kept) -> _Finding:
    """For a span of the moved output that must equal a span of the plain one."""
    own, offset = ((kept.start, kept.stop),), kept.partner - kept.start
    other = ((kept.partner, kept.stop + offset),)
    if merged(own, goal.moved.output.sides[axis]) != own or merged(other, goal.plain.output.sides[axis]) != other:
        return _Finding(FaultKind.SHAPE)
    if along.offset is not None and not (along.sign > 0 and along.covers(offset)):
        return _Finding(FaultKind.SKEW)
    is_unknown = intersection(own, along.unknown[0]) or intersection(other, along.unknown[1])
    return _Finding(FaultKind.BOUNDARY if is_unknown else None)


def _stays(goal: Goal, axis: int, along: AxisMap) -> _Finding:
    """For an output that must stay put."""
    moved, plain, source = goal.moved.output, goal.plain.output, goal.turning.source[axis]
    shift, side, overlap = goal.shifts[axis], goal.plain.input.sides[axis], _Overlap.SOMETHING
    if not isinstance(shift, int):
        overlap = _Overlap.ONLY_UNMOVED if side == 1 else overlap
    elif _leaves_the_frame(goal, axis):
        overlap = _Overlap.NOTHING
    if moved.sides[axis] != plain.sides[axis]:
        return _Finding(FaultKind.SHAPE, overlap)
    is_upright = (source, along.sign) == (axis, 1) or moved.sides[axis] == plain.sides[source] == 1
    if along.offset is not None and not (is_upright and along.covers(0)):
        return _Finding(FaultKind.MOVES, overlap)
    return _Finding(None if along.is_clean else FaultKind.BOUNDARY, overlap)


def travel(goal: Goal, axis: int, along: AxisMap) -> Whole | None:
    """How far the relation moves the output along an axis: the shift over the stride, if there is one."""
    shift, stated = goal.shifts[axis], goal.relation.stride
    if shift == 0 or not goal.plain.output.grid[axis]:
        return 0
    if stated is not None:
        return quotient(shift, stated[axis % len(stated)])
    return None if along.scale is None else quotient(shift * along.scale, 1)


def _follows(goal: Goal, axis: int, along: AxisMap, spoiled: tuple[Spans, Spans]) -> _Finding:
    """For an output that must move as the input does."""
    side, steps = goal.moved.output.sides[axis], travel(goal, axis, along)
    if side != goal.plain.output.sides[goal.turning.source[axis]]:
        return _Finding(FaultKind.SHAPE)
    if steps is None or not is_whole(steps):
        return _Finding(FaultKind.FRACTION)
    if side is None:
        offset = goal.centred_offset(axis, "output") if goal.turning.turns(axis) else -steps
        finding = _Finding(None if offset is not None and along.covers(offset) else FaultKind.SKEW)
    else:
        inside = inside_margin(goal.moved.output, axis, goal.relation.region.margin)
        moved, plain = (intersection(inside, complement(spans, side)) for spans in spoiled)
        by = _by_a_number if isinstance(steps, int) else _by_a_symbol
        finding = by(goal, axis, along, steps, (moved, plain))
    is_backwards = along.offset is not None and along.sign != goal.turning.signs[axis]
    return finding._replace(fault=FaultKind.SKEW) if is_backwards else finding


def _by_a_symbol(goal: Goal, axis: int, along: AxisMap, steps: Whole, rows: tuple[Spans, Spans]) -> _Finding:
    """Any position in the region's ``rows`` may be compared with any other."""
    (moved, plain), side = rows, goal.moved.output.sides[axis]
    overlap = _Overlap.NOTHING
    if plain:
        has_room = plain[-1][1] - plain[0][0] > sp.S(steps).as_content_primitive()[0]
        overlap = _Overlap.SOMETHING if has_room else _Overlap.ONLY_UNMOVED
    if not along.covers(-steps, side if goal.edge is Edge.TORUS else None):
        return _Finding(FaultKind.SKEW, overlap)
    compared = ((0, side),) if _has_gaps(goal) else moved
    return _Finding(FaultKind.BOUNDARY if intersection(compared, sum(along.unknown, ())) else None, overlap)


def _by_a_number(goal: Goal, axis: int, along: AxisMap, steps: int, rows: tuple[Spans, Spans]) -> _Finding:
    """A moved position in the region's ``rows`` is compared with its partner, if that lies in them too."""
    sign, side = goal.turning.signs[axis], goal.moved.output.sides[axis]
    offsets = [aligned_offset(sign, side) - steps]
    if goal.edge is Edge.TORUS:  # a roll is two shifts: of what stays in the frame, and of what wraps around
        offsets = [-steps % side, -steps % side - side]
    fault, overlap = None, _Overlap.NOTHING
    for offset in offsets:
        compared = intersection(rows[0], mapped_back(rows[1], sign, offset, side))
        overlap = _Overlap.SOMETHING if compared else overlap
        if _has_gaps(goal):
            compared = mapped_back(((0, side),), sign, offset, side)
        partners = mapped(compared, sign, offset, side)
        if compared and not along.covers(offset):
            fault = FaultKind.SKEW
        elif intersection(compared, along.unknown[0]) or intersection(partners, along.unknown[1]):
            fault = fault or FaultKind.BOUNDARY
    return _Finding(fault, overlap)


def _has_gaps(goal: Goal) -> bool:
    """Where a transposed convolution steps over pixels, the interior is more than its rows and columns tell."""
    return goal.relation.region.interior and has_gaps(goal.plain)
