"""The rules for scans and masked attention, along an axis on which each position reads a band of others."""

import math

import numpy as np

from symconv.arguments import Whole
from symconv.graph.bands import Band
from symconv.graph.functions import Running
from symconv.graph.identity import are_one
from symconv.graph.primitives import Attend, Scan
from symconv.graph.spans import Spans, complement, mapped, merged
from symconv.graph.spoiling import carried
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.channels import ChannelMap, is_unsigned, same_map
from symconv.proofs.checker.facts import AxisMap
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.join_rules import merged_branches
from symconv.proofs.checker.offsets import aligned_offset, congruent


def along_band(step: Application, op: Scan | Attend, axis: int, sign: int) -> AxisMap:
    """The map along any axis. Without a band there, the inputs just meet at each position."""
    bands = op.band(axis), step.counterpart(op).band(step.source(axis))
    if not any(bands):
        return merged_branches(step, axis, sign)._replace(support=None)
    if not step.require(all(bands), FaultKind.ANISOTROPY, axis):
        return AxisMap(sign)
    return _scanned(step, op, axis, sign) if isinstance(op, Scan) else _attended(step, op, axis, sign)


def _scanned(step: Application, op: Scan, axis: int, sign: int) -> AxisMap:
    """Two scans that start at paired positions and run the same way have equal carries, by induction."""
    before, other, sides = step.inputs[0].maps[axis], step.counterpart(op), step.input_sides(axis)
    offset = (sides[1] - 1) * other.reverse - sign * (sides[0] - 1) * op.reverse
    if step.require((op.reverse == other.reverse) == (sign > 0), FaultKind.DIRECTION, axis):
        if not op.final and not before.covers(offset) and _starts_on_blank(step, op, before, sides):
            return before._replace(modulus=None, support=None)
        step.require(before.covers(offset), FaultKind.MEMORY, axis)
    if op.final:
        step.require(sides[0] == sides[1] and before.is_clean, FaultKind.GLOBAL, axis)
        return AxisMap(sign)
    unknown = _carried(step, axis, [fact.maps[axis].unknown for fact in step.inputs])
    # After a fault the rest is judged as if it had not happened, to find the other offenders.
    return AxisMap(sign, before.offset if step.faults else offset, None, before.scale, unknown)


def _starts_on_blank(step: Application, op: Scan, before: AxisMap, sides: tuple[Whole, Whole]) -> bool:
    """Whether a sum meets only zeros before the content, which both frames hold."""
    if op.cell != Running("sum") or len(step.inputs) > 1 or before.support is None or not before.is_clean:
        return False
    is_inside = all(start >= 0 and stop <= side for (start, stop), side in zip(before.support, sides, strict=True))
    return is_inside and step.is_blank(step.plain.inputs[0])


def _attended(step: Application, op: Attend, axis: int, sign: int) -> AxisMap:
    """Paired queries give equal results if their bands hold paired keys, and the same bias for each."""
    k, other, sides = step.source(axis), step.counterpart(op), step.sides(axis)
    keys = step.moved.inputs[1].sides[axis], step.plain.inputs[1].sides[k]
    query, key, value = maps = [fact.maps[axis] for fact in step.inputs]
    bands = [band for band in (op.bands[axis], other.bands[k]) if band]
    is_aligned = query.is_aligned(sides) and key.is_aligned(keys) and value.is_aligned(keys)
    if is_aligned:
        offset, key_offset, modulus = aligned_offset(sign, sides[0]), aligned_offset(sign, keys[0]), None
    else:
        placed = [along.offset for along in (key, value, query) if along.offset is not None] or [0]
        offset, key_offset = placed[-1], placed[0]
        modulus = math.lcm(*(along.modulus or 0 for along in maps), op.period(axis) or 0) or None
        step.require(value.covers(key_offset, modulus), FaultKind.BRANCHES, axis)
    turned, is_level = bands[0].mirrored() if sign < 0 else bands[0], congruent(offset, key_offset)
    fault = FaultKind.DIRECTION if sign < 0 else FaultKind.BLOCKS if is_level else FaultKind.BRANCHES
    step.require(turned.moved(-offset, -key_offset) == bands[1], fault, axis)
    if op.bias is not None:
        period = op.period(axis)
        is_kept = congruent(offset, 0) or (period is not None and congruent(offset, 0, period))
        step.require(sign > 0 and is_level and is_kept, FaultKind.POSITION, axis)
    unknown = _carried(step, axis, [along.unknown for along in maps])
    if not is_aligned and not (step.goal.relation.region.interior and bands[0].is_bounded):
        if isinstance(key_offset, int) and modulus is None:
            runs = [
                [band.readers(*run, side) for run in lone]
                for band, side, lone in zip(bands, sides, _unpaired(sign, key_offset, keys), strict=True)
            ]
        else:
            runs = [list(Band.cut_short(*each)) for each in zip(bands, sides, keys, strict=True)]
        unknown = merged([*unknown[0], *runs[0]], sides[0]), merged([*unknown[1], *runs[1]], sides[1])
        is_lost = any(spans == ((0, side),) for spans, side in zip(unknown, sides, strict=True))
        step.require(bands[0].is_bounded or not is_lost, FaultKind.MEMORY, axis)
    scale = next((along.scale for along in maps if along.scale), None)
    return AxisMap(sign, offset, modulus, scale, unknown)


def _unpaired(sign: int, offset: int, sides: tuple[int, int]) -> tuple[Spans, Spans]:
    """The positions of each run whose partner lies outside the other."""
    moved, plain = (
        mapped(((0, sides[1]),), sign, -sign * offset, sides[0]),
        mapped(((0, sides[0]),), sign, offset, sides[1]),
    )
    return complement(moved, sides[0]), complement(plain, sides[1])


def _carried(step: Application, axis: int, unknown: list[tuple[Spans, Spans]]) -> tuple[Spans, Spans]:
    moved, plain = map(list, zip(*unknown, strict=True))
    return carried(step.moved, axis, moved), carried(step.plain, step.source(axis), plain)


def band_channels(step: Application, op: Scan | Attend) -> ChannelMap:
    """A running sum or the like treats each channel alone. Whatever mixes channels needs them in place."""
    channels = step.inputs[0].channels
    if isinstance(op, Scan) and isinstance(op.cell, Running):
        step.require(all(same_map(fact.channels, channels) for fact in step.inputs), FaultKind.CHANNELS)
        step.require(op.cell.op == "sum" or is_unsigned(channels), FaultKind.SIGNS)
        return channels
    step.require(all(fact.channels is None for fact in step.inputs), FaultKind.CHANNELS)
    for moved, plain in zip(step.moved.weights(), step.plain.weights(), strict=True):
        if not are_one(moved, plain):
            step.require(np.array_equal(*step.values(moved, plain)), FaultKind.PARAMETERS)
    return None
