"""One step of a proof: from the facts about a pair of nodes' inputs to the fact about the pair."""

import itertools
from typing import Any

import sympy as sp

from symconv.graph.centres import mirror_centres
from symconv.graph.primitives import Combine, Input, Opaque, Pad, Pointwise, Reduce, Resample, Spread, Stencil, Window
from symconv.graph.weights import Known
from symconv.proofs.algebra import follows_by_algebra
from symconv.proofs.checker import lemmas
from symconv.proofs.checker.axis_rules import infer_track
from symconv.proofs.checker.channel_rules import infer_channels
from symconv.proofs.checker.facts import Fact, Setting, Site, Track, aligned_offset
from symconv.proofs.checker.wholes import is_whole, quotient


def infer(site: Site) -> Fact:
    """The fact about the site's nodes. It holds if the facts about their inputs do and no fault was noted."""
    op, turning = site.moved.op, site.setting.turning
    axes = range(len(turning.source))
    if not (site.require(not isinstance(op, Opaque), "opaque") and site.require(_corresponds(site), "path")):
        return Fact((Track(),) * len(axes))
    if isinstance(op, Input):
        return Fact(tuple(_input_track(site, axis) for axis in axes), site.setting.input_channels)
    if orders := {fact.order for fact in site.inputs} - {None}:
        site.require(len(orders) == 1 and isinstance(op, Pointwise) and op.mixed_channels, "channels")
    if isinstance(op, Pointwise | Combine):
        site.lemmas.append(("pointwise", lemmas.lemma("pointwise", turning)))
    elif isinstance(op, Pad | Spread | Window) and not isinstance(getattr(op, "op", None), Stencil):
        site.lemmas.append((lemmas.kind_of(op), lemmas.lemma(lemmas.kind_of(op), turning)))
    tracks = tuple([infer_track(site, axis) for axis in axes])
    if site.setting.framed and isinstance(op, Window) and isinstance(op.bias, Known):
        site.reads_weights |= op.bias.learned and site.moved in site.setting.blank
    order = None
    if isinstance(op, Reduce) and op.op == "bag":
        order = tuple((axis, site.inputs[0].tracks[axis].offset) for axis in op.axes)
    return Fact(tracks, infer_channels(site, tracks), order)


def signature(op: Any) -> tuple[Any, ...]:
    """What two primitives must share, beyond the sizes and weights that the rules compare."""
    match op:
        case Pad():
            return Pad, op.mode, op.fill
        case Pointwise():
            return Pointwise, op.name, len(op.parameters), op.mixed_channels
        case Window(op=Stencil()):
            return Window, Stencil
        case Window() | Resample() | Combine() | Reduce():
            return type(op), op.op
    return (type(op),)


def _corresponds(site: Site) -> bool:
    moved, plain = site.moved, site.plain
    if moved is not plain and (signature(moved.op), moved.channels) != (signature(plain.op), plain.channels):
        return False
    return site.pairing == tuple(range(len(site.pairing))) or takes_any_order(moved.op, len(site.pairing))


def takes_any_order(op: Any, count: int) -> bool:
    """Whether the rules can follow a primitive whose inputs change places."""
    if not isinstance(op, Pointwise) or op.symbolic is None or op.parameters:
        return isinstance(op, Combine)
    values = sp.symbols(f"x:{count}")
    return all(
        follows_by_algebra(op.symbolic(*values), op.symbolic(*order)) for order in itertools.permutations(values)
    )


def _input_track(site: Site, axis: int) -> Track:
    """What the claim says of the two inputs."""
    setting = site.setting
    side, shift = site.moved.sides[axis], setting.shifts[axis]
    if setting.turns(axis):
        offset = aligned_offset(setting.turning.signs[axis], side) if side else centred_offset(setting, axis, "input")
        return Track(offset if site.require(offset is not None, "centre", axis) else 0, None, 1)
    if shift == 0 or (side and setting.wraps and is_whole(quotient(shift, side))):
        return Track(0, None, 1)
    if side and setting.framed:
        lead, trail = (max(0, shift), max(0, -shift)) if isinstance(shift, int) else (0, 0)
        return Track(-shift, None, 1, support=((lead, side - trail), (trail, side - lead)))
    return Track(-shift, side if setting.wraps else None, 1)


def centred_offset(setting: Setting, axis: int, end: str) -> Any:
    """The offset of a turn at the "input" or "output" on the infinite grid, if it takes pixels to pixels."""
    own, other = (mirror_centres(setting.plain, k) for k in (axis, setting.turning.source[axis]))
    if own is None or other is None:
        return None
    offset = quotient(getattr(other, end) - setting.turning.signs[axis] * getattr(own, end), 2)
    return offset if is_whole(offset) else None
