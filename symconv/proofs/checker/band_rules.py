"""The rules for scans and masked attention, along an axis on which each position reads a band of others."""

import math
from collections.abc import Sequence

import numpy as np

from symconv.graph.bands import Band
from symconv.graph.functions import Running
from symconv.graph.identity import are_one
from symconv.graph.primitives import Attend, Scan
from symconv.graph.spans import complement, mapped, mapped_back, merged
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.channels import ChannelMap, is_unsigned, same_map
from symconv.proofs.checker.facts import AxisMap, Span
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
    start, plain_start = sides[0] - 1 if op.reverse else 0, sides[1] - 1 if other.reverse else 0
    offset = plain_start - sign * start
    if step.require((op.reverse == other.reverse) == (sign > 0), FaultKind.DIRECTION, axis):
        step.require(before.covers(offset), FaultKind.MEMORY, axis)
    if op.final:
        step.require(sides[0] == sides[1] and before.is_clean, FaultKind.GLOBAL, axis)
        return AxisMap(sign)
    unknown = step.carried(axis, [fact.maps[axis] for fact in step.inputs])
    # After a fault the rest is judged as if it had not happened, to find the other offenders.
    return AxisMap(sign, before.offset if step.faults else offset, None, before.scale, unknown)


def _attended(step: Application, op: Attend, axis: int, sign: int) -> AxisMap:
    """Paired queries give equal results if their bands hold paired keys, and the same bias for each."""
    band, other = op.bands[axis], step.counterpart(op).bands[step.source(axis)]
    assert band is not None and other is not None
    query, key, value = maps = [fact.maps[axis] for fact in step.inputs]
    sides, key_sides = step.sides(axis), step.input_sides(axis, 1)
    is_aligned = query.is_aligned(sides) and key.is_aligned(key_sides) and value.is_aligned(key_sides)
    if is_aligned:
        offset, key_offset, modulus = aligned_offset(sign, sides[0]), aligned_offset(sign, key_sides[0]), None
    else:  # an input that is constant along the axis takes the offset of another
        placed = [along.offset for along in (key, value, query) if along.offset is not None] or [0]
        offset, key_offset = placed[-1], placed[0]
        modulus = math.lcm(*(along.modulus or 0 for along in maps), op.period(axis) or 0) or None
        step.require(value.covers(key_offset, modulus), FaultKind.BRANCHES, axis)
    is_level = congruent(offset, key_offset)
    fault = FaultKind.DIRECTION if sign < 0 else FaultKind.BLOCKS if is_level else FaultKind.BRANCHES
    step.require((band.mirrored() if sign < 0 else band).moved(-offset, -key_offset) == other, fault, axis)
    if op.bias is not None:
        step.require(sign > 0 and is_level and congruent(offset, 0, op.period(axis)), FaultKind.POSITION, axis)
    unknown = step.carried(axis, maps)
    # In the interior, no fact speaks of a query whose band is cut short.
    if not is_aligned and not (step.goal.relation.region.interior and band.is_bounded):
        lone = _missing_keys((band, other), AxisMap(sign, key_offset, modulus), sides, key_sides)
        unknown = merged([*unknown[0], *lone[0]], sides[0]), merged([*unknown[1], *lone[1]], sides[1])
        is_lost = any(spans == ((0, side),) for spans, side in zip(unknown, sides, strict=True))
        step.require(band.is_bounded or not is_lost, FaultKind.MEMORY, axis)
    return AxisMap(sign, offset, modulus, next((along.scale for along in maps if along.scale), None), unknown)


def _missing_keys(
    bands: tuple[Band, Band], keys: AxisMap, sides: tuple[int, int], key_sides: tuple[int, int]
) -> list[Sequence[Span]]:
    """For each run, the queries that may see a key whose partner the other run lacks."""
    if not isinstance(keys.offset, int) or keys.modulus is not None:
        return [band.cut_short(side, count) for band, side, count in zip(bands, sides, key_sides, strict=True)]
    partnered = (
        mapped_back(((0, key_sides[1]),), keys.sign, keys.offset, key_sides[0]),
        mapped(((0, key_sides[0]),), keys.sign, keys.offset, key_sides[1]),
    )
    return [
        [band.readers(*run, side) for run in complement(own, count)]
        for band, side, count, own in zip(bands, sides, key_sides, partnered, strict=True)
    ]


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
