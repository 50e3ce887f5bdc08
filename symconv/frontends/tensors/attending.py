"""The product of attention's weights with its values.

Without a mask every query reads a bag of all keys. With one it reads a band of them, which is the primitive ``Attend``.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from symconv.frontends.tensors.closed_forms import function_of, pattern_of
from symconv.frontends.tensors.elementwise import elementwise
from symconv.frontends.tensors.indexing import expand
from symconv.frontends.tensors.layout import channel_numbers, flatten, moveaxis, picked, reshape, with_shuffle_done
from symconv.frontends.tensors.masks import Reading, is_small, read_mask, sample_of
from symconv.frontends.tensors.values import (
    Constant,
    Parts,
    Scores,
    Traced,
    Unsupported,
    broadcast_shape,
    channel_shape,
    merged,
    spatial_in,
    with_rank,
)
from symconv.frontends.tensors.weighing import Weighing
from symconv.graph.attention import LOW, VAST
from symconv.graph.bands import EVERYTHING
from symconv.graph.functions import Attention, Softmax
from symconv.graph.magnitudes import greatest_score
from symconv.graph.patterns import Applied, Pattern, applied, axes_of, bounds, diagonal_period
from symconv.graph.primitives import Attend, Pointwise

_UNDERFLOW = -750  # the exponential of anything lower is 0, in float64 too


class Overcome(Exception):
    """A mask gives hidden keys the finite ``score``, and other scores may be as large."""

    def __init__(self, score: float) -> None:
        self.score = score


class _Tokens(NamedTuple):
    """Queries, keys and values, each as (*batch, tokens, features), and the parts of the ``batch`` of the result."""

    query: Traced
    key: Traced
    value: Traced
    batch: tuple[Parts, ...]

    @property
    def axes(self) -> tuple[Parts, ...]:
        """Of the result."""
        return *self.batch, self.query.axes[-2], self.value.axes[-1]

    @property
    def counts(self) -> tuple[int, int]:
        return self.query.shape[-2], self.key.shape[-2]


def attend(scores: Scores, shape: tuple[int, ...], value: Traced) -> Traced | None:
    """The product of weights of ``shape`` with ``value``, or ``None`` unless it has a lowering as attention."""
    weighing, batch = Weighing.of(scores), broadcast_shape(scores.query.shape[:-2], scores.key.shape[:-2])
    if weighing is None or broadcast_shape(shape[:-2], value.shape[:-2]) != shape[:-2]:
        return None
    query, key, value = scores.query, moveaxis(scores.key, -1, -2), with_rank(value, len(shape))
    query, key = (key, query) if scores.is_swapped else (query, key)
    for gain in weighing.gains:
        query = elementwise("mul", query, gain.reshape((*batch, 1, 1) if gain.shape[0] > 1 else ()))
    try:
        if batch != shape[:-2]:
            value = reshape(expand(value, (*shape[:-2], 1, 1)), (*batch, *value.shape[-2:]))
        tokens = _lined_up(query, key, value)
        result = tokens and (_masked if weighing.terms or weighing.factors else _in_a_bag)(tokens, weighing)
        return result and reshape(result, (*shape[:-1], value.shape[-1]))
    except Unsupported:
        return None


def _lined_up(query: Traced, key: Traced, value: Traced) -> _Tokens | None:
    query, key, value = (with_rank(x, value.ndim) for x in (query, key, value))
    batch = []
    for options in zip(query.axes[:-2], key.axes[:-2], value.axes[:-2], strict=True):
        batch.append(merged(next(filter(None, options), ())))
        if any(parts and merged(parts) != batch[-1] for parts in options):
            return None
    tokens = _Tokens(query, key, value, tuple(batch))
    held = spatial_in(*tokens.axes)
    is_plain = merged(key.axes[-2]) == merged(value.axes[-2]) and not spatial_in(value.axes[-1])
    return tokens if is_plain and len(set(held)) == len(held) else None


def _in_a_bag(tokens: _Tokens, weighing: Weighing) -> Traced:
    """Keys and values are read in one order, and the sum over them forgets it."""
    # With the tokens last, no channels have to be reordered between a bag and its reader.
    query, (key, value) = tokens.query, (_bag(moveaxis(x, -2, -1)) for x in (tokens.key, tokens.value))
    pairs = (*channel_shape(tokens.axes[:-1]), key.shape[-1])
    softmax = [Softmax((pairs,), math.prod(pairs))] if weighing.has_softmax else []
    steps = (*weighing.steps, *softmax, *weighing.after)
    shapes = (query.channel_shape, key.channel_shape, value.channel_shape)
    function = Attention(shapes, math.prod(channel_shape(tokens.axes)), steps)
    return Traced(query.graph, query.graph.add(Pointwise(function), query.node, key.node, value.node), tokens.axes)


def _bag(x: Traced) -> Traced:
    last = x.axes[-1]
    ordered = (
        *(part for part in last if part.axis is None),
        *sorted((p for p in last if p.axis is not None), key=lambda p: p.order),
    )
    return flatten(Traced(x.graph, x.node, x.with_axis(x.ndim - 1, ordered)), spatial_in(last), ordered=False)


class _Mask(NamedTuple):
    """What a mask comes to: its bands, the ``bias`` that is left within them, and the score ``hiding`` outside."""

    reading: Reading
    bias: Constant | None
    hiding: float = -math.inf


def _masked(tokens: _Tokens, weighing: Weighing) -> Traced | None:
    """The channels within a position may be the pixels of a video's frame, or else finer positions."""
    if result := _in_bands(tokens, weighing):
        return result
    query, key, value = (with_shuffle_done(x, [x.ndim - 2]) for x in tokens[:3])
    finer = None if query is tokens.query else _lined_up(query, key, value)
    return finer and _in_bands(finer, weighing)


def _in_bands(tokens: _Tokens, weighing: Weighing) -> Traced | None:
    graph, rows, columns = tokens.query.graph, merged(tokens.query.axes[-2]), merged(tokens.key.axes[-2])
    if sorted(spatial_in(rows)) != sorted(spatial_in(columns)):
        return None
    mask = (_added if weighing.has_softmax else _multiplied)(weighing, tokens, rows, columns)
    if mask is None or set(mask.reading.bands.values()) == {EVERYTHING}:
        return None
    bias = None if mask.bias is None else _as_pattern(mask.bias, tokens)
    if bias is not None and (len(rows + columns) > 2 or (-3 in axes_of(bias) and spatial_in(*tokens.batch))):
        return None
    heads = channel_shape(tokens.batch)
    nodes = [
        picked(graph, x.node, np.broadcast_to(channel_numbers(x.channel_shape), (*heads, *x.channel_shape[-2:])))
        for x in tokens[:3]
    ]
    bands = tuple(map(mask.reading.bands.get, range(len(nodes[0].sides))))
    sizes = math.prod(heads), tokens.query.shape[-1], tokens.value.shape[-1]
    op = Attend(bands, *sizes, tuple(weighing.steps), weighing.has_softmax, bias, mask.hiding)
    if mask.hiding > VAST:
        if mask.bias is not None or not mask.hiding + 2 * greatest_score(op, *nodes[:2]) < _UNDERFLOW:
            raise Overcome(mask.hiding)
        graph.reads_weights = True
    return Traced(graph, graph.add(op, *nodes), tokens.axes)


def _as_pattern(bias: Constant, tokens: _Tokens) -> Pattern:
    """At a size in numbers a formula is kept only if it has a period, since the table has the model's own rounding."""
    is_table = bias.pattern is not None and is_small(*tokens.counts) and diagonal_period(bias.pattern) is None
    return pattern_of(replace(bias, pattern=None) if is_table else bias)


def _added(weighing: Weighing, tokens: _Tokens, rows: Parts, columns: Parts) -> _Mask | None:
    """The mask among the terms that are added to the scores before a softmax."""
    lows = [_least(term, tokens) for term in weighing.terms]
    limit = VAST if min(lows, default=0) <= VAST else LOW
    masks = [term for term, low in zip(weighing.terms, lows, strict=True) if low <= limit]
    if not masks or weighing.fill > limit:
        return None
    total = reduce(partial(function_of, "add"), masks)
    pure = (
        total if total.pattern is None or is_small(*tokens.counts) else replace(total, pattern=_hiding(total.pattern))
    )
    is_visible = function_of("logical_not", function_of("le", pure, limit))
    if (reading := read_mask(is_visible, rows, columns)) is None:
        return None
    values = sample_of(pure, *tokens.counts).values
    hiding = max(weighing.fill, float(values.max(where=values <= limit, initial=-math.inf)))
    # A query that sees no key gets NaN or, with a finite mask, the mean of all values.
    if not reading.sees_some_key and not (weighing.zeroes_nan and hiding == -math.inf):
        return None
    for factor in weighing.factors:
        if sample_of(function_of("logical_and", is_visible, function_of("ne", factor, 1)), *tokens.counts).values.any():
            return None
    tokens.query.graph.reads_weights |= any(x.is_trainable for x in (*masks, *weighing.factors))
    is_plain = reading.is_exact and pure.pattern is total.pattern and not values[~(values <= limit)].any()
    rest = [term for term in weighing.terms if not (is_plain and term in masks)]
    return _Mask(reading, reduce(partial(function_of, "add"), rest) if rest else None, hiding)


def _least(term: Constant, tokens: _Tokens) -> float:
    if term.pattern is not None and not is_small(*tokens.counts):
        return bounds(term.pattern).low
    return float(np.fmin.reduce(term.load(), None))


def _hiding(pattern: Pattern) -> Pattern:
    """``pattern`` without the parts that are too small to hide a key, such as a bias; itself if it has none."""
    if isinstance(pattern, Applied) and pattern.name in ("add", "where"):
        return _within(pattern, _hiding)
    low, high = bounds(pattern)
    return 0 if low < high and max(-low, high) < -VAST * 1e-10 else pattern


def _zeroing(pattern: Pattern) -> Pattern:
    """``pattern`` with 1 in place of each factor that decays; itself if it has none. It has no other zeros."""
    if isinstance(pattern, Applied) and pattern.name in ("mul", "where"):
        return _within(pattern, _zeroing)
    return 1 if isinstance(pattern, Applied) and pattern.name in ("exp", "pow") else pattern


def _within(pattern: Applied, change: Callable[[Pattern], Pattern]) -> Pattern:
    """After a ``change`` to each operand but a test."""
    tests = pattern.operands[: pattern.name == "where"]
    operands = (*tests, *map(change, pattern.operands[len(tests) :]))
    return pattern if all(map(operator.is_, operands, pattern.operands)) else applied(pattern.name, *operands)


def _multiplied(weighing: Weighing, tokens: _Tokens, rows: Parts, columns: Parts) -> _Mask | None:
    """The mask among the factors of scores that meet no softmax, as in linear attention."""
    total = reduce(partial(function_of, "mul"), weighing.factors)
    pure = (
        total if total.pattern is None or is_small(*tokens.counts) else replace(total, pattern=_zeroing(total.pattern))
    )
    if (reading := read_mask(function_of("ne", pure, 0), rows, columns)) is None:
        return None
    tokens.query.graph.reads_weights |= total.is_trainable
    is_plain = reading.is_exact and pure.pattern is total.pattern
    is_plain = is_plain and bool(np.isin(sample_of(total, *tokens.counts).values, (0, 1)).all())
    return _Mask(reading, None if is_plain else total)
