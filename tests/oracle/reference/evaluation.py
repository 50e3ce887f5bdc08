"""Run a placed architecture on a batch of shape (batch, channels, *sides), by listing what each pixel reads.

A box is a ``range`` for each axis. On the infinite grid, each layer computes just the box that the next one needs.
"""

from functools import reduce
from types import SimpleNamespace

import numpy as np

from tests.oracle.cases import BANDED, WINDOWED
from tests.oracle.reference import bands
from tests.oracle.reference.maps import ACTIVATIONS, EPSILON, FORMULAS, SLOPE, formula_taps
from tests.oracle.reference.placing import padding, taps
from tests.oracle.reference.weights import norm_groups, norm_numbers, plain

NUMPY = SimpleNamespace(
    relu=lambda x: np.maximum(x, 0),
    leaky=lambda x: np.maximum(x, SLOPE * x),
    abs=np.abs,
    tanh=np.tanh,
    sigmoid=bands.sigmoid,
    maximum=np.maximum,
    alternating=lambda j: 1 - 2 * (j % 2),
)
MERGES = {"add": sum, "multiply": lambda parts: reduce(np.multiply, parts), "concat": lambda p: np.concatenate(p, 1)}
BOUNDARY_RULES = {
    "reflect": lambda index, n: n - 1 - abs(n - 1 - abs(index)),
    "replicate": lambda index, n: index.clip(0, n - 1),
    "circular": lambda index, n: index % n,
}


def box_of(sides):
    return tuple(map(range, sides))


def moved_box(box, offsets):
    return tuple(range(r.start + d, r.stop + d) for r, d in zip(box, offsets, strict=False))


def reframed(x, box, wanted):
    """The part ``wanted`` of an array that lies over ``box`` and is zero elsewhere."""
    out = np.zeros((*x.shape[: -len(box)], *map(len, wanted)), x.dtype)
    both = [range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(box, wanted, strict=True)]

    def within(outer):
        return ..., *(slice(r.start - o.start, r.stop - o.start) for r, o in zip(both, outer, strict=True))

    if all(both):
        out[within(wanted)] = x[within(box)]
    return out


def needed(node, box):
    """The box of its input from which a node computes ``box``."""
    if not node.source.infinite:
        return box_of(node.source.sides)
    if node.branches:
        boxes = [boxes_along(chain, moved_box(box, crop))[0] for chain, crop in node.branches]
        return tuple(range(min(r.start for r in rs), max(r.stop for r in rs)) for rs in zip(*boxes, strict=True))
    if node.layer.kind not in WINDOWED:
        return box
    indices = [taps(node, axis, np.array([r.start, r.stop - 1]))[0] for axis, r in enumerate(box)]
    return tuple(range(index.min(), index.max() + 1) for index in indices)


def boxes_along(nodes, box):
    boxes = [box]
    for node in reversed(nodes):
        boxes.append(needed(node, boxes[-1]))
    return boxes[::-1]


def windows(node, x, box, wanted, mode, outside):
    """The values read, as (batch, channels, taps, positions), and their shares. A tap that reads nothing gives 0."""
    flat, share, beyond = np.zeros((1, 1), int), np.ones((1, 1)), np.zeros((1, 1), bool)

    def spread(old, new, join):
        return join(old[:, None, :, None], new[None, :, None, :]).reshape(len(old) * len(new), -1)

    for axis, (have, want) in enumerate(zip(box, wanted, strict=True)):
        index, part = taps(node, axis, np.arange(want.start, want.stop))
        index = index - have.start
        if mode in BOUNDARY_RULES:
            index = BOUNDARY_RULES[mode](index, len(have))
        flat = spread(flat * len(have), index, np.add)
        share = spread(share, part, np.multiply)
        beyond = spread(beyond, (index < 0) | (index >= len(have)), np.logical_or)
    fills = np.broadcast_to(np.array([outside, 0], x.dtype), (*x.shape[:2], 2))
    values = np.concatenate([x.reshape(*x.shape[:2], -1), fills], 2)
    return values.take(np.where(share == 0, -1, np.where(beyond, -2, flat)), 2), share


def formula_reads(layer, mirrored=None):
    places = np.array(formula_taps(layer))
    if mirrored is not None:
        places[:, mirrored] = layer.size[mirrored] - 1 - places[:, mirrored]
    return np.ravel_multi_index(places.T, layer.size)


def taps_averaged(node, wanted):
    """For each output. Padding counts, but not what ``ceil_mode`` adds past it."""
    layer = node.layer
    if not layer.ceil:
        return np.prod(layer.size)
    counts = [
        (taps(node, axis, np.array(wanted[axis]))[0] < side + padding(layer, axis, side)[1]).sum(0)
        for axis, side in enumerate(node.source.sides)
    ]
    return reduce(np.multiply.outer, counts).ravel()


def normalised(node, x):
    scale, bias, mean, variance = (values.reshape(-1, *[1] * (x.ndim - 2)) for values in norm_numbers(node))
    if node.layer.op == "batch":
        return (x - mean) / np.sqrt(variance + EPSILON) * scale + bias
    rows, axis = (x, 1) if node.layer.op == "layer" else (x.reshape(len(x), norm_groups(node), -1), 2)
    rows = (rows - rows.mean(axis, keepdims=True)) / np.sqrt(rows.var(axis, keepdims=True) + EPSILON)
    return rows.reshape(x.shape) * scale + bias


def slide(node, x, box, wanted, weights, mirrored):
    layer, batch = node.layer, len(x)
    mode = "replicate" if layer.kind == "upsample" else layer.mode
    read, share = windows(node, x, box, wanted, mode, -np.inf if mode == "ignore" else 0)
    if layer.kind == "upsample":
        return (read * share).sum(2)
    if layer.kind in ("max", "slice"):
        return read.max(2)
    if layer.kind == "avg":
        return read.sum(2) / taps_averaged(node, wanted)
    if layer.kind == "spectrum":
        window = bands.cosine_window(layer.op, layer.size[-1])[:: -1 if mirrored == len(box) - 1 else 1]
        return abs(np.fft.rfft(read * window[:, None], axis=2)) ** 2 / 4
    if layer.kind == "formula":
        j = np.resize(np.array(wanted[-1]), read.shape[-1]) - (node.before[-1] + layer.start) // layer.step(-1)
        return FORMULAS[layer.op]([read[:, :, tap] for tap in formula_reads(layer, mirrored)], j, NUMPY)
    kernel, bias = plain(node, *weights[node.name])
    if mirrored is not None:
        kernel = np.flip(kernel, (2 + mirrored, *[mirrored - len(box)] * (layer.kind == "local")))
    if layer.kind == "local":
        return np.einsum("dckp,bckp->bdp", kernel.reshape(len(kernel), *read.shape[1:]), read) + bias[:, None]
    if layer.kind == "transposed":
        kernel = kernel.swapaxes(0, 1)
    rows = kernel.reshape(layer.groups, len(kernel) // layer.groups, -1)
    out = rows @ read.reshape(batch, layer.groups, -1, read.shape[-1])
    return out.reshape(batch, len(kernel), -1) + bias[:, None]


def through_branches(node, x, box, wanted, run_chain):
    """The result of each branch over ``wanted``. One without a grid broadcasts."""
    for chain, crop in node.branches:
        end = chain[-1].target if chain else node.source
        if not end.sides:
            yield run_chain(chain, x, ()).reshape(*x.shape[:1], -1, *[1] * len(box))
        elif end.infinite:
            part = moved_box(wanted, crop)
            yield run_chain(chain, reframed(x, box, boxes_along(chain, part)[0]), part)
        else:
            yield reframed(run_chain(chain, x, box_of(end.sides)), box_of(end.sides), moved_box(wanted, crop))


def apply(node, x, box, wanted, weights, mirrored):
    layer = node.layer
    if layer.kind in WINDOWED:
        return slide(node, x, box, wanted, weights, mirrored).reshape(len(x), -1, *map(len, wanted))
    if layer.kind in BANDED:
        return bands.apply(node, x)
    if layer.kind == "norm":
        return normalised(node, x)
    if layer.flaw == "negated":
        return ACTIVATIONS[layer.op](x, NUMPY) * np.where(np.array(box[-1]) < layer.cuts(len(box[-1]))[0].stop, -1, 1)
    if layer.kind == "activation":
        return ACTIVATIONS[layer.op](x, NUMPY)
    if layer.kind == "coords":
        grids = np.stack(np.meshgrid(*box, indexing="ij"))
        return np.concatenate([x, np.broadcast_to(grids, (len(x), *grids.shape))], 1)
    if layer.kind == "group_pool":
        return getattr(np, layer.op)(x.reshape(len(x), node.target.channels, -1, *x.shape[2:]), 2)
    if layer.kind == "global":
        return getattr(np, layer.op)(x.reshape(*x.shape[:2], -1), 2)
    parts = through_branches(node, x, box, wanted, lambda chain, y, part: evaluate(chain, y, weights, part, mirrored))
    return MERGES[layer.op](list(parts))


def evaluate(nodes, x, weights, wanted=None, mirrored=None):
    """The output, with every kernel reversed along the axis ``mirrored`` if that is given.

    On the infinite grid, ``x`` lies over ``boxes_along(nodes, wanted)[0]``; a global pool reduces ``wanted``.
    """
    boxes = boxes_along(nodes, box_of(nodes[-1].target.sides) if wanted is None else wanted)
    for node, box, after in zip(nodes, boxes, boxes[1:], strict=False):
        x = apply(node, x, box, after, weights, mirrored)
    return x


def spread_spoiling(nodes, x):
    for node in nodes:
        box, wanted = box_of(node.source.sides), box_of(node.target.sides)
        if node.layer.kind in WINDOWED:
            read, _ = windows(node, x, box, wanted, "zeros", True)
            if node.layer.kind == "formula" and node.source.sliced:
                read = read[:, :, formula_reads(node.layer)]
            x = read.any(2).reshape(1, 1, *node.target.sides)
        elif node.layer.kind in BANDED:
            x = bands.spoiled(node, x)
        elif node.layer.is_global:
            x = np.ones((1, 1, *node.target.sides), bool)
        elif node.branches:
            x = reduce(np.logical_or, through_branches(node, x, box, wanted, lambda c, y, _: spread_spoiling(c, y)))
    return x


def spoiled(nodes, sides):
    """True where an output relies on a boundary rule."""
    return spread_spoiling(nodes, np.zeros((1, 1, *sides), bool))[0, 0]
