"""The rules that carry a channel map through each primitive, by comparing the weights of the two runs."""

import math
from typing import Any

import numpy as np

from symconv.arguments import Whole
from symconv.graph.primitives import Combine, Pointwise, Position, Reduce, Resample, Stencil, Window
from symconv.graph.weights import Known, Weights
from symconv.proofs.checker import lemmas
from symconv.proofs.checker.axis_rules import reads_position
from symconv.proofs.checker.channels import (
    ChannelMap,
    Comparison,
    Mixing,
    comparable,
    is_unsigned,
    permutation,
    spelled_out,
)
from symconv.proofs.checker.facts import Site, Track, aligned_offset, is_aligned
from symconv.proofs.checker.regrouping import exchange_sign
from symconv.proofs.checker.wholes import OwnSymbol

_MOST_EXACT_WEIGHTS = 50_000  # a general matrix is applied in SymPy's numbers, one weight at a time


def infer_channels(site: Site, tracks: tuple[Track, ...]) -> ChannelMap:
    op = site.moved.op
    if isinstance(op, Position):
        return _position(site, tracks)
    if site.setting.turns_kernels:
        # Turning a formula's taps does not turn what it reads off the position.
        if isinstance(op, Window) and any(reads_position(op, j) and site.setting.turns(j) for j in range(len(tracks))):
            site.require(_formula(site, tracks) is None, "formula")
        return None
    match op:
        case Window(op="conv"):
            return _convolution(site)
        case Window(op=Stencil()):
            return _formula(site, tracks)
        case Pointwise():
            channels = _pointwise(site)
            if site.in_place or exchange_sign(op, len(site.pairing)) > 0:
                return channels
            source, signs = spelled_out(channels, site.moved.channels)
            return permutation(source, -signs)
        case Combine():
            return _combine(site)
        case Reduce(op="flatten"):
            return _flatten(site)
        case Reduce(op="bag"):
            site.require(site.inputs[0].channels is None, "channels")
            return None
        case Window(op="max") | Resample(op="max") | Reduce(op="max" | "min"):
            site.require(is_unsigned(site.inputs[0].channels), "signs")
    return site.inputs[0].channels


def _matched(site: Site, comparison: Comparison, kind: str) -> ChannelMap:
    channels = site.guess(comparison)
    return channels if site.require(comparison.allows(channels), kind) else None


def _values(site: Site, moved: Weights, plain: Weights, *, exact: bool = False) -> tuple[np.ndarray, np.ndarray]:
    site.reads_weights |= isinstance(plain, Known) and plain.learned
    return comparable(moved, plain, exact=exact)


def _turned(site: Site, array: np.ndarray) -> np.ndarray:
    """An array of the plain run that ends in the spatial axes, with those in the moved run's order."""
    source = site.setting.turning.source
    lead = array.ndim - len(source)
    return array.transpose(*range(lead), *(lead + axis for axis in source))


def _convolution(site: Site) -> ChannelMap:
    """Each moved filter, written over the plain input's channels, must be a turned plain one."""
    moved, plain = site.ops
    before, setting = site.inputs[0].channels, site.setting
    turned = any(size != 1 and setting.turns(axis) for axis, size in enumerate(moved.size))
    same_filters = moved is plain and before is None and not turned
    if (same_filters and not site.renumbers) or any(fault.kind == "anisotropy" for fault in site.faults):
        return None
    alike = (moved.groups, moved.bias is None) == (plain.groups, plain.bias is None)
    if not site.require(alike and all(isinstance(size, int) for size in moved.size), "weights"):
        return None
    count, width, *_ = shape = moved.weights.shape
    exact = Mixing in (type(before), type(setting.output_channels)) and math.prod(shape) <= _MOST_EXACT_WEIGHTS
    own, other = _values(site, moved.weights, plain.weights, exact=exact)
    other = np.flip(_turned(site, other), tuple(2 + j for j, sign in enumerate(setting.turning.signs) if sign < 0))
    own, groups = own.reshape(moved.groups, count // moved.groups, width, -1), np.arange(moved.groups)
    if isinstance(before, Mixing):
        if not site.require(exact and moved.groups == 1, "signs"):
            return None
        own = before.matrix.T @ own
    elif before is not None:
        source, signs = (values.reshape(-1, width) for values in before)
        groups = source[:, 0] // width
        if not site.require((source // width == groups[:, None]).all(), "channels"):
            return None
        own = np.take_along_axis(own * signs[:, None, :, None], source.argsort(1)[:, None, :, None], 2)
    values = [(own.reshape(count, -1), other.reshape(count, -1))]
    if moved.bias is not None:
        own, other = _values(site, moved.bias, plain.bias, exact=exact)
        values.append((own[:, None], other[:, None]))
    labels = [numbers.repeat(count // moved.groups)[:, None] for numbers in (groups, np.arange(moved.groups))]
    return _matched(site, Comparison(values, (labels[0], labels[1]) if moved.groups > 1 else None, exact), "weights")


def _formula(site: Site, tracks: tuple[Track, ...]) -> ChannelMap:
    moved, plain = site.ops
    before, setting = site.inputs[0].channels, site.setting
    if site.faults or not site.require(not isinstance(before, Mixing), "signs"):
        return None
    source, signs = spelled_out(before, site.moved.channels)
    offsets = []
    for axis, track in enumerate(tracks):
        free = OwnSymbol(f"u_{axis}", integer=True)
        offset: Whole = track.offset
        offsets.append(offset + (track.modulus or 0) * free if reads_position(moved, axis) else free)
        # On the infinite grid, nothing ties the position's origin to the centre of a turn.
        site.require(not (reads_position(moved, axis) and setting.plain.infinite and setting.turns(axis)), "formula")
    stencils, new_signs = (moved.op, plain.op), signs.copy()
    for sign in sorted(set(signs.tolist())):
        found: Any = lemmas.formula_lemma(stencils, moved.size, moved.stride, setting.turning, tuple(offsets), sign)
        if not site.require(found, "formula"):
            return None
        new_signs[signs == sign] = found[0]
        site.lemmas.append(("a formula", found[1]))
    return permutation(source, new_signs)


def _compare_parameters(site: Site, channels: ChannelMap) -> None:
    for pair in zip(*(op.parameters for op in site.ops), strict=True):
        own, other = (values.reshape(-1, 1) for values in _values(site, *pair))
        site.require(Comparison([(own, other)]).allows(channels), "parameters")


def _pointwise(site: Site) -> ChannelMap:
    moved, plain = site.ops
    maps, count = [fact.channels for fact in site.inputs], site.moved.channels
    if not any(maps):
        if moved is not plain:
            _compare_parameters(site, None)
        return None
    if not (
        site.require(not moved.mixed_channels, "channels") and site.require(Mixing not in map(type, maps), "signs")
    ):
        return None
    inputs = [spelled_out(channels, x.channels) for channels, x in zip(maps, site.moved.inputs, strict=True)]
    source = max((channels.source for channels in inputs), key=len)
    site.require(all(len(x.source) == 1 or np.array_equal(x.source, source) for x in inputs), "channels")
    _compare_parameters(site, permutation(source))
    if all(map(is_unsigned, maps)):
        return permutation(source)
    signs = np.array([np.broadcast_to(channels.signs, count) for channels in inputs])
    if moved.parity == "product":
        return permutation(source, signs.prod(0))
    site.require(moved.parity and (signs == signs[0]).all(), "signs")
    return permutation(source, signs[0] if moved.parity == "odd" else 1)


def _combine(site: Site) -> ChannelMap:
    moved, plain = site.ops
    maps = [fact.channels for fact in site.inputs]
    if moved is plain and not any(maps) and site.in_place:
        return None
    if not site.require(Mixing not in map(type, maps), "signs"):
        return None
    starts = np.cumsum([0, *(x.channels for x in site.plain.inputs)])
    inputs = [spelled_out(channels, x.channels) for channels, x in zip(maps, site.moved.inputs, strict=True)]
    source = np.concatenate([x.source + starts[number] for x, number in zip(inputs, site.pairing, strict=True)])
    signs = np.concatenate([x.signs for x in inputs])
    if moved.members is None:
        return permutation(source, signs)
    signs = signs[moved.members]
    site.require((signs == 1).all() or moved.op in ("sum", "mean") or signs.shape[1] == 1, "signs")
    labels = np.sort(source[moved.members], axis=1), np.sort(plain.members, axis=1)
    return _matched(site, Comparison([(signs, np.ones_like(signs))], labels), "channels")


def _flatten(site: Site) -> ChannelMap:
    before, axes = site.inputs[0], site.ops[0].axes
    tracks = [before.tracks[axis] for axis in axes]
    if site.faults or not site.require(all(isinstance(track.offset, int | None) for track in tracks), "flatten"):
        return None
    if not site.require(not isinstance(before.channels, Mixing), "signs"):
        return None
    x, pooled = site.plain.inputs[0], site.ops[1].axes
    places = np.arange(math.prod(x.sides[k] for k in pooled))
    places = _turned(site, places.reshape([side if k in pooled else 1 for k, side in enumerate(x.sides)]))
    for axis, track in zip(axes, tracks, strict=True):
        sign, sides = site.setting.turning.signs[axis], site.input_sides(axis)
        # The track's own offset may be off by its modulus, which need not divide the side of an aligned axis.
        offset: Whole = aligned_offset(sign, sides[0]) if is_aligned(track, sign, sides) else track.offset
        places = places.take(sign * np.arange(sides[0]) + offset, axis, mode="wrap")
    source, signs = spelled_out(before.channels, x.channels)
    return permutation((source[:, None] * places.size + places.ravel()).ravel(), signs.repeat(places.size))


def _position(site: Site, tracks: tuple[Track, ...]) -> ChannelMap:
    """A constant must hold the same values at the positions that its tracks pair."""
    moved, plain = site.ops
    setting = site.setting
    varying = [axis for axis, track in enumerate(tracks) if track.offset is not None]
    if moved is plain and all(not setting.turns(j) and tracks[j].offset == 0 for j in varying):
        return None
    sides = [(site.moved.sides[axis], site.plain.sides[k]) for axis, k in enumerate(setting.turning.source)]
    if setting.turns_kernels and plain.values.learned:
        site.require(all(is_aligned(tracks[j], setting.turning.signs[j], sides[j]) for j in varying), "position")
        return None
    concrete = not setting.plain.infinite and all(isinstance(tracks[axis].offset, int) for axis in varying)
    if site.faults or not site.require(concrete, "position"):
        return None
    own, other = _values(site, moved.values, plain.values)
    other = _turned(site, other)
    for axis in varying:
        offset: Whole = tracks[axis].offset
        partners = setting.turning.signs[axis] * np.arange(sides[axis][0]) + offset
        kept = np.flatnonzero((partners >= 0) & (partners < sides[axis][1]) | bool(tracks[axis].modulus))
        own, other = own.take(kept, axis + 1), other.take(partners[kept], axis + 1, mode="wrap")
    rows = own.reshape(len(own), own.size // len(own)), other.reshape(len(own), own.size // len(own))
    return _matched(site, Comparison([rows]), "position")
