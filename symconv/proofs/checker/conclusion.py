"""Decides whether the fact about the two outputs is what the claim asks for."""

from typing import NamedTuple

from symconv.arguments import Whole
from symconv.claims.properties import Invariance
from symconv.claims.symmetries import Roll
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Spread
from symconv.graph.spans import Spans, complement, intersection, mapped, merged
from symconv.graph.spoiling import spoiled_spans
from symconv.proofs.checker.channels import is_unsigned, same_map
from symconv.proofs.checker.facts import Fact, Fault, Setting, Track, aligned_offset
from symconv.proofs.checker.rules import centred_offset
from symconv.proofs.checker.wholes import is_whole, quotient


class Conclusion(NamedTuple):
    """The claim follows if there are no ``faults``, and is worth nothing if it is ``empty``."""

    faults: list[Fault]
    empty: bool


def conclude(setting: Setting, fact: Fact) -> Conclusion:
    moved, plain, claim = setting.moved, setting.plain, setting.claim
    problems: list[tuple[str, int | None]] = []
    allowed = (
        is_unsigned(fact.channels) if claim.channels == "any" else same_map(fact.channels, setting.output_channels)
    )
    if not allowed or fact.order is not None:
        problems.append(("channels", None))
    if _other_axes(moved) != _other_axes(plain):
        problems.append(("shape", None))
    spoiled = {g: spoiled_spans(g)[g.output] for g in {moved, plain} if claim.interior and not plain.infinite}
    empty, moving = False, []
    for axis, track in enumerate(fact.tracks):
        if isinstance(claim, Invariance):
            problem = _invariance(setting.signed(fact.signs), axis, track)
            shift, side = setting.shifts[axis], plain.input.sides[axis]
            framed = side and isinstance(shift, int) and not isinstance(setting.case.element, Roll)
            empty |= bool(framed and abs(shift) >= side)
            moving += [None if side == 1 and not isinstance(shift, int) else True] if shift != 0 else []
        else:
            source = setting.turning.source[axis]
            hidden = (spoiled[moved][axis], spoiled[plain][source]) if spoiled else ((), ())
            problem, compares = _equivariance(setting, axis, track, hidden)
            if track.offset is not None and fact.signs[axis] != setting.turning.signs[axis]:
                problem = "skew"
            empty |= compares is False
            moving += [compares] if setting.shifts[axis] != 0 else []
        problems += [(problem, axis)] if problem else []
    return Conclusion(
        [Fault(moved.output, kind, axis, final=True) for kind, axis in problems], empty or set(moving) == {None}
    )


def _other_axes(graph: Graph) -> tuple[object, ...]:
    """The output's layout, but for the sides of its spatial axes."""
    layout = graph.output_layout
    return layout.axes, [size for axis, size in enumerate(layout.shape) if axis not in layout.axes]


def _invariance(setting: Setting, axis: int, track: Track) -> str | None:
    moved, plain = setting.moved.output, setting.plain.output
    if moved.sides[axis] != plain.sides[axis]:
        return "shape"
    single = moved.sides[axis] == plain.sides[setting.turning.source[axis]] == 1
    if track.offset is not None and not (track.covers(0) and (single or not setting.turns(axis))):
        return "moves"
    return None if track.clean else "boundary"


def travel(setting: Setting, axis: int, track: Track) -> Whole | None:
    """How far the claim moves the output along an axis: the shift over the stride, if there is one."""
    shift, stated = setting.shifts[axis], setting.claim.stride
    if shift == 0 or not setting.plain.output.grid[axis]:
        return 0
    if stated is not None:
        return quotient(shift, stated[axis % len(stated)])
    return None if track.scale is None else quotient(shift * track.scale, 1)


def _equivariance(
    setting: Setting, axis: int, track: Track, spoiled: tuple[Spans, Spans]
) -> tuple[str | None, bool | None]:
    """What stands in the way along one axis, and whether anything is compared there (``None``: only at offset 0)."""
    sign, claim = setting.turning.signs[axis], setting.claim
    side, steps = setting.moved.output.sides[axis], travel(setting, axis, track)
    if side != setting.plain.output.sides[setting.turning.source[axis]]:
        return "shape", True
    if steps is None or not is_whole(steps):
        return "fraction", True
    if side is None:
        offset = centred_offset(setting, axis, "output") if setting.turns(axis) else -steps
        return None if offset is not None and track.covers(offset) else "skew", True
    framed = inside_margin(setting.moved.output, axis, claim.margin)
    moved, plain = (intersection(framed, complement(spans, side)) for spans in spoiled)
    unknown, rolls = track.unknown, isinstance(setting.case.element, Roll)
    if not isinstance(steps, int):
        least_step = steps.as_content_primitive()[0]
        compares = (bool(plain[-1][1] - plain[0][0] > least_step) or None) if plain else False
        if not track.covers(-steps, side if rolls else None):
            return "skew", compares
        return "boundary" if intersection(moved, unknown[0] + unknown[1]) else None, compares
    # Where a transposed convolution steps over pixels, the interior is more than its rows and columns tell. Those
    # further positions read no padding, so by induction over the layers they agree wherever the track pairs them.
    gaps = claim.interior and any(isinstance(node.op, Spread) and node.op.gaps for node in setting.plain.nodes)
    problem, compares = None, False
    for offset in (-steps % side, -steps % side - side) if rolls else (aligned_offset(sign, side) - steps,):
        compared = intersection(moved, mapped(plain, sign, -sign * offset, side))
        compares |= bool(compared)
        if (compared or (gaps and abs(offset) < side)) and not track.covers(offset):
            problem = "skew"
        elif intersection(compared, unknown[0]) or intersection(mapped(compared, sign, offset, side), unknown[1]):
            problem = problem or "boundary"
    return problem, compares


def inside_margin(node: Node, axis: int, margin: int) -> Spans:
    side = node.sides[axis]
    return merged([(margin, side - margin)], side) if node.grid[axis] else ((0, 1),)
