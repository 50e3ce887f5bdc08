"""The rules that carry a track through each primitive, one axis at a time."""

import math
from typing import Any

import numpy as np

from symconv.graph.nodes import Node
from symconv.graph.primitives import Pad, Position, Reduce, Resample, Spread, Stencil, Table, Window
from symconv.graph.spans import hull_of_readers, intersection, mapped, merged, padding_of
from symconv.graph.spoiling import carried
from symconv.proofs.checker import lemmas
from symconv.proofs.checker.channels import is_unsigned
from symconv.proofs.checker.facts import Site, Track, aligned_offset, is_aligned
from symconv.proofs.checker.wholes import is_whole, quotient


def infer_track(site: Site, axis: int) -> Track:
    op = site.moved.op
    if isinstance(op, Position):
        return _position(site, axis)
    if len(site.inputs) > 1:
        return _join(site, axis)
    track = site.inputs[0].tracks[axis]
    if isinstance(op, Reduce):
        return _reduce(site, axis, track)
    if isinstance(op, Resample):
        return _resample(site, axis, track)
    if not isinstance(op, Pad | Spread | Window) or all(_is_idle(*run) for run in site.op_axes(axis)):
        return track
    if track.offset is None:
        track = Track(aligned_offset(site.setting.turning.signs[axis], site.input_sides(axis)[1]))
    return _pad(site, axis, track) if isinstance(op, Pad) else _slide(site, axis, track)


def _is_idle(op: Any, axis: int) -> bool:
    if isinstance(op, Pad):
        return op.before[axis] == 0 and op.after[axis] == 0
    if isinstance(op, Spread):
        return op.factor[axis] == 1
    return op.size[axis] == 1 and op.stride[axis] == 1 and not reads_position(op, axis)


def reads_position(op: Window, axis: int) -> bool:
    return isinstance(op.op, Stencil) and op.op.expression.has(op.op.position[axis])


def _slide(site: Site, axis: int, track: Track) -> Track:
    """Apply the lemma of a pad, spread or window: its side condition fixes the new offset."""
    _, (plain, k) = runs = site.axes(axis)
    op, plain_op = site.ops
    sign = site.setting.turning.signs[axis]
    values = lemmas.parameters(op, plain_op, axis, k)
    if not site.require(values, "anisotropy", axis):
        return Track(aligned_offset(sign, plain.sides[k]), None, track.scale)
    a, b, c = lemmas.side_condition(type(op).__name__, sign)(*values)
    offset = quotient(a * track.offset - c, b)
    site.conditions.append((a, track.offset, b, offset, c))
    # After a fault the rest is judged as if it had not happened, to find the other offenders.
    if b != 1 and not site.require(is_whole(offset), "stride", axis) and sign < 0:
        offset = aligned_offset(sign, plain.sides[k])
    modulus = track.modulus and a * track.modulus // math.gcd(a * track.modulus, b)
    support: Any = track.support
    if support is not None:
        # Zeros between the pixels of a background, like the position itself, make it vary.
        varies = reads_position(plain_op, axis) if isinstance(op, Window) else isinstance(op, Spread)
        support = tuple(hull_of_readers(own, axis, *run) for own, run in zip(site.ops, support, strict=True))
        support = None if varies and not site.is_blank(plain) else support
    scale = track.scale and quotient(track.scale * a, b)
    unknown = [carried(node, j, [spans]) for (node, j), spans in zip(runs, track.unknown, strict=True)]
    return Track(offset, modulus, scale, (unknown[0], unknown[1]), support)


def _pad(site: Site, axis: int, track: Track) -> Track:
    """Padding is unknown, unless the boundary rule is sure to give both runs the same."""
    sides, sign = site.input_sides(axis), site.setting.turning.signs[axis]
    if sides[0] is None:
        return _slide(site, axis, track)
    op, _ = site.ops
    edges = [padding_of(*run, side) for run, side in zip(site.op_axes(axis), sides, strict=True)]
    aligned = track._replace(offset=aligned_offset(sign, sides[0]), modulus=None)
    if not any(edges):
        return _slide(site, axis, track)
    if op.mode == "constant":
        if is_aligned(track, sign, sides) and (op.fill == 0 or is_unsigned(site.inputs[0].channels)):
            return _slide(site, axis, aligned)
    elif track.clean:
        if lemmas.boundary_wraps(op.mode) and _is_periodic(track, sides):
            return _slide(site, axis, track)
        if is_aligned(track, sign, sides) and (sign > 0 or lemmas.boundary_mirrors(op.mode)):
            return _slide(site, axis, aligned._replace(modulus=sides[0] if lemmas.boundary_wraps(op.mode) else None))
    result = _slide(site, axis, track)
    if result.support is not None and op.mode == "constant" and site.is_blank(site.plain):
        edges = [intersection(edge, (run,)) for edge, run in zip(edges, result.support, strict=True)]
    pairs = zip(site.axes(axis), result.unknown, edges, strict=True)
    moved, plain = (merged(spans + edge, node.sides[k]) for (node, k), spans, edge in pairs)
    return result._replace(unknown=(moved, plain))


def _is_periodic(track: Track, sides: tuple[int, int]) -> bool:
    return sides[0] == sides[1] and track.modulus is not None and sides[0] % track.modulus == 0


def pooling_domain(track: Track, sign: int, sides: tuple[int, int]) -> str | None:
    """Why both runs hold the same values along a whole axis, if they do: the domain of the pooling lemma."""
    if sides[0] != sides[1] or not track.clean:
        return None
    if sides[0] is None:
        return "infinite"
    if is_aligned(track, sign, sides):
        return "interval"
    # With the content in both frames, what leaves at one end and what enters at the other are both background.
    inside = track.support is not None and all(start >= 0 and stop <= sides[0] for start, stop in track.support)
    return "torus" if inside or _is_periodic(track, sides) else None


def _reduce(site: Site, axis: int, track: Track) -> Track:
    pooled = [k in op.axes for op, k in site.op_axes(axis)]
    if not any(pooled):
        return track
    sign = site.setting.turning.signs[axis]
    domain = pooling_domain(track, sign, site.input_sides(axis))
    if site.require(all(pooled), "anisotropy", axis) and site.require(domain, "global", axis):
        reduction = "max" if site.ops[0].op in ("max", "min") else "sum"
        if domain == "infinite" and reduction == "sum":
            site.require(site.is_blank(site.plain.inputs[0]), "background", axis)
        site.lemmas.append(("a whole axis", lemmas.pooling_lemma(reduction, sign, domain)))
    return Track()


def _resample(site: Site, axis: int, track: Track) -> Track:
    moved, plain = (op.tables[k] for op, k in site.op_axes(axis))
    if moved is None and plain is None:
        return track
    sides, sign = site.input_sides(axis), site.setting.turning.signs[axis]
    if not site.require(moved and plain, "anisotropy", axis):
        return Track()
    same = (moved is plain and sign > 0) or _entries(moved, sign, sides[0]) == _entries(plain, 1, sides[1])
    site.require(is_aligned(track, sign, sides) and same, "table", axis)
    unknown = [carried(node, k, [spans]) for (node, k), spans in zip(site.axes(axis), track.unknown, strict=True)]
    scale = track.scale and quotient(track.scale, plain.stride)
    return Track(aligned_offset(sign, len(plain.reads)), None, scale, (unknown[0], unknown[1]))


def _entries(table: Table, sign: int, side: int) -> list[list[tuple[int, float]]]:
    """The pixels and weights of each output, with both axes reversed if ``sign`` is -1."""
    reads = sign * table.reads + aligned_offset(sign, side)
    rows = zip(reads[::sign].tolist(), table.weights[::sign].tolist(), strict=True)
    return [sorted(entry for entry in zip(*row, strict=True) if entry[1]) for row in rows]


def is_reversal(node: Node) -> bool:
    """Whether all that a node does is to reverse some axes."""
    return isinstance(node.op, Resample) and all(
        table is None or (np.array_equal(table.reads, np.arange(side)[::-1, None]) and (table.weights == 1).all())
        for table, side in zip(node.op.tables, node.inputs[0].sides, strict=True)
    )


def reversed_track(site: Site, axis: int, run: int) -> tuple[Track, int]:
    """The track and its sign after one run, the moved (0) or the plain (1), has reversed some axes."""
    track, sign = site.inputs[0].tracks[axis], site.inputs[0].signs[axis]
    op, k = site.op_axes(axis)[run]
    if op.tables[k] is None or track.offset is None:
        return track, sign
    side, unknown = len(op.tables[k].reads), list(track.unknown)
    unknown[run] = mapped(unknown[run], -1, side - 1, side)
    offset = side - 1 - track.offset if run else track.offset + sign * (side - 1)
    return Track(offset, track.modulus, track.scale, (unknown[0], unknown[1])), -sign


def _position(site: Site, axis: int) -> Track:
    """The track that was guessed. The rule for channels compares the values along it."""
    (moved, _), (plain, k) = site.axes(axis)
    site.require(moved.grid[axis] == plain.grid[k], "position", axis)
    if not moved.grid[axis]:
        return Track()
    guess = site.tracks[axis] if site.tracks else Track()
    if guess.offset is None:
        return Track(aligned_offset(site.setting.turning.signs[axis], plain.sides[k]))
    return Track(guess.offset, guess.modulus if moved.sides[axis] == plain.sides[k] == guess.modulus else None)


def _join(site: Site, axis: int) -> Track:
    """Keep the pairs that every input has."""
    tracks = [fact.tracks[axis] for fact in site.inputs]
    placed = [track for track in tracks if track.offset is not None]
    if not placed:
        return Track()
    modulus = math.lcm(*(track.modulus or 0 for track in placed)) or None
    offset = max(placed, key=lambda track: track.modulus or math.inf).offset
    site.require(all(track.covers(offset, modulus) for track in placed), "branches", axis)
    scales = {track.scale for track in placed} - {None}
    scale = scales.pop() if len(scales) == 1 else None
    plain_order = [tracks[site.pairing.index(number)] for number in range(len(tracks))]
    unknown = (
        carried(site.moved, axis, [track.unknown[0] for track in tracks]),
        carried(site.plain, site.setting.turning.source[axis], [track.unknown[1] for track in plain_order]),
    )
    supports: Any = [track.support for track in placed]
    support: Any = None
    if all(supports):
        support = tuple((min(a for a, _ in runs), max(b for _, b in runs)) for runs in zip(*supports, strict=True))
    return Track(offset, modulus, scale, unknown, support)
