"""Cumulative sums and recurrent layers."""

from collections.abc import Sequence
from functools import partial
from typing import get_args

import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.operators import Invocation
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.rules.registry import Indices, fixed, rule
from symconv.frontends.tensors.scans import RecurrentKind
from symconv.graph.functions import Accumulation, Recurrent


def _accumulated(op: Accumulation, x: T.Traced, dim: int, **_: object) -> T.Traced:
    return T.accumulate(x, op, dim)


def _with_indices(op: Accumulation, x: T.Traced, dim: int) -> tuple[T.Traced, Indices]:
    values = T.accumulate(x, op, dim)
    return values, Indices(values)


rule("cumsum", dtypes.total)(partial(_accumulated, "sum"))
rule("cumprod")(partial(_accumulated, "prod"))
rule("logcumsumexp")(partial(_accumulated, "logsumexp"))
rule("cummax", dtypes.first)(partial(_with_indices, "max"))
rule("cummin", dtypes.first)(partial(_with_indices, "min"))


def _stepping(call: Invocation) -> torch.dtype:
    dropout, training = call.args[5:7]
    if dropout and training:
        raise T.Unsupported("draws random numbers (dropout between recurrent layers)")
    return dtypes.floating(call)


def _row(x: T.Array, number: int) -> T.Array:
    return T.select(x, 0, number) if isinstance(x, T.Traced) else x.row(number)


def _recurrent(
    kind: RecurrentKind,
    x: T.Array,
    states: T.Array | Sequence[T.Array],
    weights: Sequence[T.Array],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[T.Traced, ...]:
    states, ways = [states] if isinstance(states, T.Traced | T.Constant) else states, 1 + bidirectional
    count, hidden, outputs = len(weights) // (layers * ways), states[-1].shape[-1], states[0].shape[-1]
    if any(state.ndim != 3 or state.shape[0] != layers * ways for state in states) or T.traced(x).ndim != 3:
        raise T.Misfit(f"a state of shape {states[0].shape} does not fit {layers * ways} recurrent layers")
    y, carries = T.traced(x) if batch_first else T.moveaxis(T.traced(x), 0, 1), []
    for layer in range(layers):
        results = []
        for number in range(layer * ways, (layer + 1) * ways):
            own: list[T.Constant | None] = [fixed(array) for array in weights[number * count : (number + 1) * count]]
            own = own if has_biases else [*own[:2], None, None, *own[2:]]
            cell = Recurrent(kind, y.shape[-1], hidden, outputs if own[4:] else 0)
            first = [_row(state, number) for state in states]
            results.append(T.recur(y, cell, own, first, reverse=number % ways == 1))
        y = T.concatenate([steps for steps, _ in results], -1)
        carries += [carry for _, carry in results]
    last = T.split(T.stack(carries, 0), -1, [state.shape[-1] for state in states])
    return y if batch_first else T.moveaxis(y, 0, 1), *last


for _kind in get_args(RecurrentKind):
    rule(f"{_kind}.input", _stepping)(partial(_recurrent, _kind))


@rule("mkldnn_rnn_layer")
def _lstm_layer(
    x: T.Array,
    input_weights: T.Array,
    own_weights: T.Array,
    input_bias: T.Array,
    own_bias: T.Array,
    h: T.Array,
    c: T.Array,
    reverse: bool,
    sizes: Sequence[int],
    mode: int,
    hidden: int,
    layers: int,
    has_biases: bool,
    *_: bool,
) -> tuple[T.Traced | Indices, ...]:
    """One direction of one layer of an LSTM, as exported programs have it. Its steps come first."""
    if mode != 2 or sizes:
        raise T.Unsupported("is a recurrent layer of an unknown kind")
    biases = (fixed(input_bias), fixed(own_bias)) if has_biases else (None, None)
    own = [fixed(input_weights), fixed(own_weights), *biases]
    first = [T.reshaped(state, state.shape[-2:]) for state in (h, c)]
    cell = Recurrent("lstm", x.shape[-1], hidden)
    y, carry = T.recur(T.moveaxis(T.traced(x), 0, 1), cell, own, first, reverse=reverse)
    last = (T.reshape(part, h.shape) for part in T.split(carry, -1, [hidden] * 2))
    return T.moveaxis(y, 0, 1), *last, Indices(carry)
