"""Sizes, padding and crops of each layer, at one input size or on the infinite grid."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

import numpy as np

from tests.oracle.cases import BANDED, WEIGHTED, WINDOWED, Layer
from tests.oracle.reference import bands, turns
from tests.oracle.reference.maps import formula_first


class Misfit(Exception):
    """The architecture does not run at this size."""


@dataclass(frozen=True)
class Map:
    channels: int
    sides: tuple  # empty without a grid; on the infinite grid, how far each side is from input / stride
    stride: tuple
    infinite: bool
    cropped: bool = False  # whether it is on a branch that will be cropped
    sliced: bool = False  # whether formulas are slices, which read just their taps; a Formula's window is their box


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    layer: Layer
    source: Map
    target: Map
    before: tuple = ()
    branches: tuple = ()  # of (nodes, pixels cropped before each axis)


def require(condition):
    if not condition:
        raise Misfit


def padding(layer, axis, side=None):
    span, step = layer.span(axis), layer.step(axis)
    if layer.kind == "formula":
        return -(step * formula_first(layer, axis) + layer.start), 0
    if layer.padding == "same":
        total = max(span - (step if side is None else (side - 1) % step + 1), 0)
        return total // 2, total - total // 2
    named = {"valid": (0, 0), "full": (span - 1, span - 1)}
    return named[layer.padding] if layer.padding in named else layer.padding[axis]


def taps(node, axis, positions):
    """For each tap and output: the index read, ignoring the boundary, and its share (0 if it reads nothing)."""
    layer, step = node.layer, node.layer.step(axis)
    if layer.kind in BANDED:
        return bands.taps(node, axis, positions)
    if layer.kind == "upsample":
        if layer.op == "nearest":
            return positions[None] // step, np.ones((1, len(positions)))
        low, rest = np.divmod(2 * positions + 1 - step, 2 * step)
        return np.stack([low, low + 1]), np.stack([2 * step - rest, rest]) / (2 * step)
    offsets = layer.gap(axis) * np.arange(layer.size[axis])[:, None] - node.before[axis]
    if layer.kind == "transposed":
        index, rest = np.divmod(positions - offsets, step)
        return index, 1.0 * (rest == 0)
    index = step * positions + offsets
    return index, np.ones(index.shape)


def window_axis(layer, axis, source):
    """The padding before, the output's side and the factor in the stride."""
    side, step = source.sides[axis], layer.step(axis)
    if layer.kind == "upsample":
        return 0, side * step, Fraction(1, step)
    before, after = padding(layer, axis, None if source.infinite else side)
    if layer.kind == "transposed":
        return before, (side - 1) * step + layer.span(axis) - before - after, Fraction(1, step)
    if layer.kind == "formula" and source.infinite and not source.cropped:  # it keeps the index that it was written in
        return -layer.start, Fraction(side + before - layer.span(axis), step) + 1, step
    room = side + before + after - layer.span(axis)
    if source.infinite:
        return before, Fraction(side, step) if layer.padding == "same" else Fraction(room, step) + 1, step
    require(max(before, after) <= {"reflect": side - 1, "circular": side}.get(layer.mode, np.inf))
    if layer.ceil:  # one more window, if it starts in the input or in the padding before it
        require(before == after <= layer.size[axis] // 2 and layer.span(axis) <= side)
        return before, min(-(-room // step), (side + before - 1) // step) + 1, step
    return before, room // step + 1, step


def orientations(layer, ndim):
    return len(turns.closure(layer.group, ndim)) if layer.group else 1


def channels_after(layer, channels, ndim):
    count = orientations(layer, ndim)
    require(channels % (layer.groups * (1 if layer.kind == "lift" else count)) == 0)
    if layer.kind in WEIGHTED:
        return layer.filters * layer.groups * count
    if layer.kind == "spectrum":
        return channels * (layer.size[-1] // 2 + 1)
    if layer.op in bands.GATES:
        return layer.filters * (1 + (layer.band == (None, None)))
    return channels + ndim if layer.kind == "coords" else channels // count


def place_window(name, layer, source):
    ndim = len(source.sides)
    before, sides, factors = zip(*(window_axis(layer, axis, source) for axis in range(ndim)), strict=True)
    require(source.infinite or min(sides) > 0)
    require(not (source.infinite and layer.kind == "local"))
    if layer.group or layer.tied:
        for matrix in turns.closure(layer.group or layer.tied, ndim):
            require(all(layer.size[axis] == k for k, (axis, _) in zip(layer.size, turns.sources(matrix), strict=True)))
    stride = tuple(s * f for s, f in zip(source.stride, factors, strict=True))
    target = replace(source, channels=channels_after(layer, source.channels, ndim), sides=sides, stride=stride)
    node = Node(name, layer, source, target, before)
    require(not layer.ceil or (layer.mode == ("ignore" if layer.kind == "max" else "zeros") and not layer.dilation))
    if layer.mode == "ignore" and not source.infinite:
        for axis in range(ndim):  # a window of nothing but padding has no maximum
            index, _ = taps(node, axis, np.arange(sides[axis]))
            require(((index >= 0) & (index < source.sides[axis])).any(0).all())
    return node


def place_parallel(name, layer, source):
    start = replace(source, cropped=source.cropped or layer.crop)
    chains = [place_chain(branch, start, f"{name}.{i}.") for i, branch in enumerate(layer.branches)]
    ends = [chain[-1].target if chain else source for chain in chains]
    grids = [end for end in ends if end.sides]
    require(grids and len({end.stride for end in grids}) == 1)
    require(len(grids) == len(ends) or (layer.op != "concat" and not source.infinite))
    require(layer.op == "concat" or len({end.channels for end in ends}) == 1)
    require(layer.crop or source.infinite or len({end.sides for end in grids}) == 1)
    sides = tuple(map(min, zip(*(end.sides for end in grids), strict=True)))
    crops = [tuple((n - m) // 2 * layer.crop for n, m in zip(end.sides, sides, strict=False)) for end in ends]
    channels = sum(end.channels for end in ends) if layer.op == "concat" else ends[0].channels
    target = replace(source, channels=channels, sides=sides, stride=grids[0].stride)
    return Node(name, layer, source, target, branches=tuple(zip(chains, crops, strict=True)))


def place_layer(name, layer, source):
    require(source.sides or layer.kind == "activation")
    if layer.kind in WINDOWED:
        return place_window(name, layer, source)
    if layer.kind == "parallel":
        return place_parallel(name, layer, source)
    if layer.kind == "windows":
        require(all(side % layer.block == 0 for side in source.sides))
    if layer.kind == "gate":
        require(source.sides[-1] % layer.block == 0)
    if layer.kind == "norm":  # a norm of one value is a constant
        require({"layer": source.channels, "batch": 2}.get(layer.op, max(source.sides)) > 1)
    channels = channels_after(layer, source.channels, len(source.stride))
    sides = () if layer.kind == "global" else source.sides
    return Node(name, layer, source, replace(source, channels=channels, sides=sides))


def place_chain(layers, source, prefix=""):
    nodes = []
    for i, layer in enumerate(layers):
        nodes.append(place_layer(f"{prefix}{i}", layer, nodes[-1].target if nodes else source))
    return tuple(nodes)


def entrance(channels, sides):
    return Map(channels, tuple(n or 0 for n in sides), (Fraction(1),) * len(sides), sides[0] is None)


@lru_cache(64)
def place(case, sides=None):
    source = entrance(case.channels, sides or case.sides)
    return place_chain(case.layers, replace(source, sliced=case.front_end != "layers"))


def fits(case, sides=None):
    try:
        return bool(place(case, sides))
    except Misfit:
        return False


def every_node(nodes):
    for node in nodes:
        yield node
        for chain, _ in node.branches:
            yield from every_node(chain)


def trunk(nodes):
    """The nodes up to the last map that has a grid."""
    return tuple(node for node in nodes if node.target.sides)
