"""The last resort at a small size: write both sides of a claim out, pixel by pixel, and compare their terms.

It proves what holds only by the interplay of several layers, such as a turn of a row filter and a column filter.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from symconv.claims.properties import Invariance
from symconv.claims.symmetries import Translation
from symconv.graph import evaluation
from symconv.graph.boxes import boxes
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Combine, Pointwise, Position, Reduce, Resample, Stencil, Window
from symconv.graph.spans import as_mask
from symconv.graph.spoiling import spoiled_map
from symconv.graph.weights import Free, Known, Weights
from symconv.proofs.checker.channels import ChannelMap, Mixing, applied
from symconv.proofs.checker.conclusion import inside_margin, other_axes, travel
from symconv.proofs.checker.facts import Setting, Track, aligned_offset
from symconv.proofs.checker.rules import signature
from symconv.proofs.checker.terms import Intractable, Terms
from symconv.proofs.checker.wholes import is_whole

_MOST_VALUES = 100_000  # in all feature maps together
_MOST_OFFSETS = 64
_BUDGET = 1_500_000

Pixel = Callable[[int, tuple[int, ...]], Any]
Runner = Callable[[Graph, np.ndarray], np.ndarray]


def is_small(graph: Graph) -> bool:
    if graph.infinite or graph.opaque is not None:
        return False
    return sum(node.channels * math.prod(node.sides) for node in graph.nodes) <= _MOST_VALUES


def holds_written_out(setting: Setting, channels: ChannelMap) -> bool:
    """Whether the moved output equals the plain one, moved; ``channels`` is the guess for ``channels="any"``."""
    numbers = np.arange(setting.plain.output.channels)[:, None]
    if setting.claim.channels != "any":
        channels = setting.output_channels
    elif isinstance(channels, Mixing) or sorted(applied(channels, numbers + 1)[:, 0]) != list(numbers[:, 0] + 1):
        return False
    terms = Terms(_BUDGET)
    try:
        pairs = list(compared(setting, terms.atom, lambda graph, x: evaluation.run(graph, x, partial(_step, terms))))
        coerced = np.frompyfunc(terms.coerced, 1, 1)
        return bool(pairs) and all(np.array_equal(coerced(a), applied(channels, coerced(b))) for a, b in pairs)
    except Intractable:
        return False


def compared(setting: Setting, pixel: Pixel, run: Runner) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The moved output and the plain one where the claim compares them, as (channels, positions), if it does."""
    moved, plain, claim = setting.moved, setting.plain, setting.claim
    mixes = Mixing in (type(setting.input_channels), type(setting.output_channels))
    if mixes or not (is_small(moved) and is_small(plain)) or other_axes(moved) != other_axes(plain):
        raise Intractable
    for step in _steps(setting):
        frames = _frames(step, pixel)
        own, other = run(moved, frames[0]), run(plain, frames[1])
        if isinstance(claim, Invariance):
            if own.shape != other.shape:
                raise Intractable
            if (
                any(abs(shift) >= side for shift, side in zip(step.shifts, plain.input.sides, strict=True))
                and step.framed
            ):
                continue
            yield own.reshape(len(own), -1), other.reshape(len(other), -1)
            continue
        if step.turning.placed(moved.output.sides) != plain.output.sides:
            raise Intractable
        here, there, offsets = _covered(step, moved), _covered(step, plain), _travel(step)
        places = [(p, _partner(step, p, offsets, plain.output.sides)) for p in np.ndindex(*here.shape) if here[p]]
        places = [(p, q) for p, q in places if _inside(q, there.shape) and there[q]]
        if places:
            a, b = (np.transpose(column) for column in zip(*places, strict=True))
            yield own[:, *a], other[:, *b]


def _steps(setting: Setting) -> list[Setting]:
    """The setting itself or, for a claim about every offset, settings from which all the others follow."""
    claim, element, sides = setting.claim, setting.case.element, setting.plain.input.sides
    if all(isinstance(shift, int) for shift in setting.shifts):
        return [setting]
    if not isinstance(element, Translation) or element.offsets or claim.channels or claim.input_channels:
        raise Intractable
    ranges = [range(1 - n, n) if shift != 0 else [0] for n, shift in zip(sides, setting.shifts, strict=True)]
    # Single steps add up to any offset, as long as the walk stays among the compared positions.
    if not (claim.interior or (setting.wraps and claim.margin)):
        offsets = [tuple(int(k == j) for k in range(len(sides))) for j, run in enumerate(ranges) if len(run) > 1]
    elif math.prod(map(len, ranges)) <= _MOST_OFFSETS:
        offsets = list(filter(any, itertools.product(*ranges)))
    else:
        raise Intractable
    return [replace(setting, shifts=shifts) for shifts in offsets]


def _inside(position: tuple[int, ...], sides: tuple[int, ...]) -> bool:
    return all(0 <= index < side for index, side in zip(position, sides, strict=True))


def _partner(setting: Setting, position: tuple[int, ...], shifts: tuple[int, ...], sides: tuple[int, ...]) -> Any:
    turning = setting.turning
    offsets = [aligned_offset(sign, sides[k]) - shift for k, sign, shift in zip(*turning, shifts, strict=True)]
    partner = turning.partner(position, offsets)
    return tuple(index % side for index, side in zip(partner, sides, strict=True)) if setting.wraps else partner


def _frames(setting: Setting, pixel: Pixel) -> tuple[np.ndarray, np.ndarray]:
    """The moved input and the plain one."""
    sides, channels = setting.plain.input.sides, range(setting.plain.input.channels)

    def shown(channel: int, q: tuple[int, ...]) -> Any:
        lands = tuple(index + shift for index, shift in zip(q, setting.shifts, strict=True))
        return pixel(channel, q) if not setting.framed or (_inside(q, sides) and _inside(lands, sides)) else 0

    partners = [_partner(setting, p, setting.shifts, sides) for p in np.ndindex(*setting.moved.input.sides)]
    moved, plain = (np.array([[shown(c, q) for q in at] for c in channels]) for at in (partners, [*np.ndindex(*sides)]))
    return applied(setting.input_channels, moved).reshape(-1, *setting.moved.input.sides), plain.reshape(-1, *sides)


def _covered(setting: Setting, graph: Graph) -> np.ndarray:
    output, claim = graph.output, setting.claim
    rows = [as_mask(inside_margin(output, axis, claim.margin), side) for axis, side in enumerate(output.sides)]
    mask = np.all(np.meshgrid(*rows, indexing="ij"), axis=0)
    return mask & ~spoiled_map(graph).reshape(output.sides) if claim.interior else mask


def _travel(setting: Setting) -> tuple[int, ...]:
    found = [boxes(setting.plain, axis).get(setting.plain.output) for axis in range(setting.plain.ndim)]
    steps: Any = tuple(travel(setting, axis, Track(scale=box and 1 / box.stride)) for axis, box in enumerate(found))
    if not all(step is not None and is_whole(step) for step in steps):
        raise Intractable
    return steps


def _step(terms: Terms, node: Node, inputs: list[np.ndarray]) -> np.ndarray:
    """A node's tensor of terms. What only adds, scales or moves values is left to the evaluator."""
    op: Any = node.op
    inputs = [x.astype(object) for x in inputs]
    shape = (node.channels, *node.sides)

    def mapped(function: Callable[..., Any], *arrays: Any) -> np.ndarray:
        values = zip(*(np.broadcast_to(array, shape).ravel().tolist() for array in arrays), strict=True)
        return np.fromiter((function(*row) for row in values), object).reshape(shape)

    def entries(weights: Weights) -> np.ndarray:
        if isinstance(weights, Free):  # by their own names, since a user's symbol may print like one
            values = (terms.atom(weights.unknown, code) for code in weights.codes().ravel().tolist())
        else:
            values = (terms.of(weights.entry(index), {}) for index in np.ndindex(*weights.shape))
        return np.fromiter(values, object).reshape(weights.shape)

    match op:
        case Position():
            return entries(op.values).reshape(shape)
        case Pointwise(mixed_channels=None):
            arrays = [*inputs, *(entries(p).reshape(-1, *[1] * len(node.sides)) for p in op.parameters)]
            symbols = [sp.Dummy() for _ in arrays]
            expression = op.symbolic and sp.sympify(op.symbolic(*symbols))
            if expression is None or expression.atoms(AppliedUndef):  # a name alone does not tell functions apart
                return mapped(lambda *row: terms.atom(signature(op), *map(terms.coerced, row)), *arrays)
            return mapped(lambda *row: terms.of(expression, dict(zip(symbols, row, strict=True))), *arrays)
        case Window(op=Stencil() as stencil):
            symbols = [*(symbol for symbol, _ in stencil.reads), *stencil.position]
            arrays = [*(evaluation.at_tap(op, inputs[0], tap) for _, tap in stencil.reads), *np.indices(node.sides)]
            return mapped(lambda *row: terms.of(stencil.expression, dict(zip(symbols, row, strict=True))), *arrays)
        case Window(op="max"):
            taps = (evaluation.at_tap(op, inputs[0], tap) for tap in np.ndindex(*op.size))
            return mapped(lambda *row: terms.largest(row), *taps)
        case Reduce(op="max"):
            rows = np.moveaxis(inputs[0], [axis + 1 for axis in op.axes], range(len(op.axes)))
            return mapped(lambda *row: terms.largest(row), *rows.reshape(-1, *shape))
        case Combine(op="max") if op.members is not None:
            joined = np.concatenate([np.broadcast_to(x, (len(x), *node.sides)) for x in inputs])
            return mapped(lambda *row: terms.largest(row), *joined[op.members].swapaxes(0, 1))
        case Pointwise() | Resample(op="max") | Reduce(op="min") | Combine(op="min"):
            raise Intractable
        case Window(op="conv"):
            op = replace(op, weights=Known.of(entries(op.weights)), bias=op.bias and Known.of(entries(op.bias)))
    if isinstance(op, Window | Resample | Reduce | Combine):
        inputs = [np.frompyfunc(terms.coerced, 1, 1)(x) for x in inputs]  # so that no two floats ever meet
    return evaluation.apply(replace(node, op=op), inputs, {})
