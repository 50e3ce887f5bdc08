"""One step of a proof: from the facts about a pair of nodes' inputs to the fact about the pair."""

from typing import Any

import numpy as np

from symconv.graph.centres import mirror_centres
from symconv.graph.nodes import Node
from symconv.graph.primitives import Combine, Input, Opaque, Pad, Pointwise, Reduce, Resample, Spread, Stencil, Window
from symconv.proofs.checker import lemmas
from symconv.proofs.checker.axis_rules import infer_track, is_reversal, reversed_track
from symconv.proofs.checker.channel_rules import infer_channels
from symconv.proofs.checker.facts import Fact, Setting, Site, Track, aligned_offset
from symconv.proofs.checker.regrouping import exchange_sign
from symconv.proofs.checker.wholes import is_whole, quotient


def premises(moved: Node, plain: Node, pairing: tuple[int, ...], alone: int | None) -> list[tuple[Node, Node]] | None:
    """The pairs of nodes whose facts a step needs, or ``None`` if there is no such step."""
    if alone is not None:
        if not is_reversal(plain if alone else moved):
            return None
        return [(moved, plain.inputs[0]) if alone else (moved.inputs[0], plain)]
    if len(moved.inputs) != len(plain.inputs) or sorted(pairing) != list(range(len(plain.inputs))):
        return None
    return [(x, plain.inputs[number]) for x, number in zip(moved.inputs, pairing, strict=True)]


def infer(site: Site) -> Fact:
    """The fact about the site's nodes. It holds if the facts about their inputs do and no fault was noted."""
    op, axes = site.moved.op, range(site.setting.plain.ndim)
    if site.alone is not None:
        tracks, signs = zip(*(reversed_track(site, axis, site.alone) for axis in axes), strict=True)
        site.setting = site.setting.signed(signs)
        return site.inputs[0]._replace(tracks=tracks, signs=signs)
    if site.inputs:
        site.setting = site.setting.signed(_shared_signs(site) if site.inputs[1:] else site.inputs[0].signs)
    turning = site.setting.turning
    if not (site.require(not isinstance(op, Opaque), "opaque") and site.require(_corresponds(site), "path")):
        return Fact((Track(),) * len(axes), turning.signs)
    if isinstance(op, Input):
        return Fact(tuple(_input_track(site, axis) for axis in axes), turning.signs, site.setting.input_channels)
    if orders := {fact.order for fact in site.inputs} - {None}:
        site.require(len(orders) == 1 and isinstance(op, Pointwise) and op.mixed_channels, "channels")
    if isinstance(op, Pointwise | Combine):
        site.lemmas.append(("pointwise", lemmas.lemma("pointwise", turning)))
    elif isinstance(op, Pad | Spread | Window) and not isinstance(getattr(op, "op", None), Stencil):
        site.lemmas.append((lemmas.kind_of(op), lemmas.lemma(lemmas.kind_of(op), turning)))
    tracks = tuple([infer_track(site, axis) for axis in axes])
    order = None
    if isinstance(op, Reduce) and op.op == "bag":
        order = tuple((j, site.input_sides(j), turning.signs[j], site.inputs[0].tracks[j].offset) for j in op.axes)
    return Fact(tracks, turning.signs, infer_channels(site, tracks), order)


def _shared_signs(site: Site) -> tuple[int, ...]:
    """The direction in which the inputs run along each axis. One that is constant there fits either."""
    signs = list(site.inputs[0].signs)
    for axis in range(len(signs)):
        if found := {fact.signs[axis] for fact in site.inputs if fact.tracks[axis].offset is not None}:
            signs[axis] = found.pop()
            site.require(not found, "branches", axis)
    return tuple(signs)


def signature(op: Any) -> tuple[Any, ...]:
    """What two primitives must share, beyond the sizes and weights that the rules compare."""
    match op:
        case Pad():
            return Pad, op.mode, op.fill
        case Pointwise():
            # Two functions of a user's can print alike.
            return Pointwise, op.name, op.symbolic, len(op.parameters), op.mixed_channels
        case Window(op=Stencil()):
            return Window, Stencil
        case Combine():
            return Combine, op.op, np.asarray(op.members).shape
        case Window() | Resample() | Reduce():
            return type(op), op.op
    return (type(op),)


def _corresponds(site: Site) -> bool:
    moved, plain = site.moved, site.plain
    if moved is not plain and (signature(moved.op), moved.channels) != (signature(plain.op), plain.channels):
        return False
    return site.in_place or exchange_sign(moved.op, len(site.pairing)) != 0


def _input_track(site: Site, axis: int) -> Track:
    """What the claim says of the two inputs."""
    setting = site.setting
    side, shift = site.moved.sides[axis], setting.shifts[axis]
    if setting.turns(axis):
        offset = aligned_offset(setting.turning.signs[axis], side) if side else centred_offset(setting, axis, "input")
        return Track(offset if site.require(offset is not None, "centre", axis) else 0, None, 1)
    modulus = side if setting.wraps and shift != 0 else None
    return Track(-shift, modulus, 1, support=((0, side), (0, side)) if setting.framed else None)


def centred_offset(setting: Setting, axis: int, end: str) -> Any:
    """The offset of a turn at the "input" or "output" on the infinite grid, if it takes pixels to pixels."""
    own, other = (mirror_centres(setting.plain, k) for k in (axis, setting.turning.source[axis]))
    if own is None or other is None:
        return None
    offset = quotient(getattr(other, end) - setting.turning.signs[axis] * getattr(own, end), 2)
    return offset if is_whole(offset) else None
