"""The fields of a geometry along one axis, by following each output pixel back to the inputs that it reads."""

from fractions import Fraction
from math import ceil, floor, lcm

import numpy as np

from tests.oracle.cases import BANDED, WINDOWED
from tests.oracle.reference import bands
from tests.oracle.reference.evaluation import BOUNDARY_RULES
from tests.oracle.reference.maps import formula_taps
from tests.oracle.reference.placing import every_node, taps


def reads(nodes, axis, positions):
    """The input pixels that the outputs at ``positions`` read, with no boundary in the way."""
    for node in reversed(nodes):
        if node.branches:
            positions = np.concatenate([reads(chain, axis, positions + crop[axis]) for chain, crop in node.branches])
        elif node.layer.kind in WINDOWED + BANDED:
            index, share = taps(node, axis, positions)
            positions = index[sliced_taps(node, axis) or share != 0]
        positions = np.unique(positions)
    return positions


def last_reads(nodes, axis, last):
    """The last input that each output reads at this size, given that of each input. The boundary rule counts."""
    for node in nodes:
        layer, outputs = node.layer, np.arange(node.target.sides[axis])
        if node.branches:
            last = np.max([last_reads(chain, axis, last)[outputs + crop[axis]] for chain, crop in node.branches], 0)
        elif layer.kind in BANDED:
            last = np.where(bands.visible(node, axis), last, -np.inf).max(1)
        elif layer.kind in WINDOWED:
            index, share = taps(node, axis, outputs)
            if (mode := "replicate" if layer.kind == "upsample" else layer.mode) in BOUNDARY_RULES:
                index = BOUNDARY_RULES[mode](index, len(last))
            read = np.where((share != 0) & (index >= 0) & (index < len(last)), last.take(index, mode="clip"), -np.inf)
            last = read[sliced_taps(node, axis) or slice(None)].max(0)
    return last


def sliced_taps(node, axis):
    """The taps of a layer that is written with a slice for each, and so as branches."""
    if node.source.sliced and node.layer.kind == "formula":
        return [tap[axis] for tap in formula_taps(node.layer)]
    return list(range(node.layer.size[axis])) if node.source.sliced and node.layer.kind == "local" else []


def stride(nodes, axis):
    return nodes[-1].target.stride[axis] if nodes else Fraction(1)


def lattice(nodes, axis):
    """The least shift that moves every map by whole pixels, every checkerboard by two, and blocks onto blocks."""
    steps = [1]
    for node in every_node(nodes):
        checkered = node.layer.op == "checker" and axis == len(node.target.stride) - 1
        is_along = node.layer.kind == "windows" or axis == node.layer.axis % len(node.target.stride)
        steps.append((node.target.stride[axis] * (1 + checkered) * (node.layer.block if is_along else 1)).numerator)
    return lcm(*steps)


def reads_position(nodes, axis):
    return any(
        node.layer.kind in ("coords", "local")
        or ((node.layer.op == "ramp" or node.layer.flaw == "negated") and axis == len(node.target.stride) - 1)
        for node in every_node(nodes)
    )


def global_layers(nodes):
    return tuple(node.name for node in every_node(nodes) if node.layer.is_global)


def is_cramped(node):
    """Whether a map is so small that what a layer does to it could as well be done to the whole axis.

    A trace at this size cannot tell such a band, window or shuffle from a global layer.
    """
    layer, sides = node.layer, node.source.sides
    if layer.kind in BANDED:
        blocks = 1 + max((count for count in layer.band if count is not None), default=0)
        along = sides if layer.kind == "windows" else [sides[layer.axis]]
        return min(along) <= blocks * layer.block + 2 * (layer.kind != "windows") or min(sides) == 1
    is_reshaped = layer.kind == "spectrum" or layer.style in ("shuffle", "unfold", "einsum")
    return is_reshaped and min(sides + node.target.sides) == 1


def endless_sides(nodes, axis):
    """Whether the reads have no bound before an output, and after it."""
    ends = [bands.ends(node, axis, np.arange(1)) for node in every_node(nodes) if node.layer.kind in BANDED]
    return tuple(any(np.isinf(pair[side]).any() for pair in ends) for side in (0, 1))


def extents(nodes, axis):
    """For each output in one period that reads anything: its index, and its first and last input."""
    outputs = range(int(lattice(nodes, axis) / stride(nodes, axis)))
    found = [(i, reads(nodes, axis, np.array([i]))) for i in outputs]
    return [(i, int(read[0]), int(read[-1])) for i, read in found if read.size]


def centres(nodes, axis):
    """Where the centre of output 0 lies in the input: one place for each way through the branches."""
    places = {Fraction(0)}
    for node in reversed(nodes):
        layer, step = node.layer, node.layer.step(axis)
        if node.branches:
            scale = node.target.stride[axis] / node.source.stride[axis]
            places = {
                centre + scale * (place + crop[axis])
                for chain, crop in node.branches
                if crop
                for centre in centres(chain, axis)
                for place in places
            }
        elif layer.kind == "upsample":
            places = {(place + Fraction(1, 2)) / step - Fraction(1, 2) for place in places}
        elif own := sliced_taps(node, axis):
            places = {p * step + layer.gap(axis) * tap - node.before[axis] for p in places for tap in own}
        elif layer.kind in WINDOWED:
            middle = Fraction(layer.span(axis) - 1, 2) - node.before[axis]
            places = {(p - middle) / step if layer.kind == "transposed" else p * step + middle for p in places}
    return places


def upsamples(nodes):
    """Only then may the centre of a flip lie between two outputs."""
    return any(np.less(node.target.stride, node.source.stride).any() for node in every_node(nodes))


def mirror_centres(nodes, axis):
    """The places that a flip of the infinite grid may be about, each as twice (the output's, the input's) centre."""
    spans, (centre, *others) = extents(nodes, axis), centres(nodes, axis)
    step, period = stride(nodes, axis), lattice(nodes, axis)
    own_window = [(2 * i, low + high) for i, low, high in spans[:1]]
    if others:
        return own_window
    pairs = [(t, 2 * centre + step * t) for t in range(0, int(2 * period / step), 1 if upsamples(nodes) else 2)]
    return [(t, int(u)) for t, u in pairs if u.denominator == 1] or own_window


def fields(nodes, axis, side):
    """Those fields that the definitions fix, for the nodes up to the last grid."""
    step, period = stride(nodes, axis), lattice(nodes, axis)
    found = {"stride": step, "period": None if reads_position(nodes, axis) else period}
    no_start, no_end = endless_sides(nodes, axis)
    if global_layers(nodes) or (no_start and no_end):
        found |= {"receptive_field": None, "context": None, "lookahead": None, "latency": None}
    elif spans := extents(nodes, axis):
        found["receptive_field"] = max(high - low + 1 for _, low, high in spans)
        found["context"] = (max(0, *(-low for _, low, _ in spans)), max(0, *(high + 1 - period for *_, high in spans)))
        found["lookahead"] = max(0, *(high - floor(i * step) for i, _, high in spans))
        found["latency"] = max(0, *(high + 1 - ceil((i + 1) * step) for i, _, high in spans))
        if side is not None:
            last = list(enumerate(last_reads(nodes, axis, np.arange(side, dtype=float))))
            found["lookahead"] = max(found["lookahead"], *(high - floor(i * step) for i, high in last))
            found["latency"] = max(0, *(high + 1 - ceil((i + 1) * step) for i, high in last))
        if no_start:
            found |= {"receptive_field": None, "context": (None, found["context"][1])}
        if no_end:
            found |= {
                "receptive_field": None,
                "context": (found["context"][0], None),
                "lookahead": None,
                "latency": None,
            }
    if found["period"] is None:
        found["context"] = None
    if side is None:
        return found | {"mirror_offset": None, "mirror_offset_range": None}
    outputs = nodes[-1].target.sides[axis] if nodes else side
    offsets = [(side - 1 - 2 * centre) / step - (outputs - 1) for centre in centres(nodes, axis)]
    single = offsets[0] if len(offsets) == 1 else None
    return found | {"mirror_offset": single, "mirror_offset_range": (min(offsets), max(offsets))}
