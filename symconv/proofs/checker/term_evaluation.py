"""Runs a graph on an image of terms. What only adds, scales or moves values is left to the evaluator."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias, assert_never

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from symconv.graph import evaluation
from symconv.graph.functions import Mix, Running
from symconv.graph.identity import operation_key
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Stencil,
    Window,
)
from symconv.graph.weights import Free, Weights
from symconv.proofs.checker.term_attention import TermAttention
from symconv.proofs.checker.terms import Intractable, Term, Terms, defined

_OfValues: TypeAlias = Callable[[tuple[object, ...]], Term]


def unknown_pixels(terms: Terms, shape: tuple[int, ...]) -> np.ndarray:
    """An array of atoms that equal no others."""
    return _mapped(terms, shape, lambda _: terms.atom(object()), 0)


def run(terms: Terms, graph: Graph, image: np.ndarray) -> np.ndarray:
    return _coerced(terms, evaluation.run(graph, image, partial(_step, terms)))


def _step(terms: Terms, node: Node, inputs: list[np.ndarray]) -> np.ndarray:
    shape = (node.channels, *node.sides)
    mapped, largest = partial(_mapped, terms, shape), partial(_mapped, terms, shape, terms.largest)
    match op := node.op:
        case Position():
            return _entries(terms, op.values).reshape(shape)
        case Pointwise(mixed_channels=None):
            arrays = _operands(terms, op, inputs)
            return mapped(_function(terms, op, len(arrays)), *arrays)
        case Pointwise(function=Mix() as mix):
            return mix.by(
                partial(_attention(terms).mixed, mix), _operands(terms, op, [_coerced(terms, x) for x in inputs])
            )
        case Attend():
            return _attention(terms).attended(node, op, [_coerced(terms, x) for x in inputs])
        case Window(op=Stencil() as stencil):
            symbols = [*(symbol for symbol, _ in stencil.reads), *stencil.position]
            reads = (evaluation.at_tap(op, inputs[0], tap) for _, tap in stencil.reads)
            return mapped(_substituting(terms, stencil.expression, symbols), *reads, *np.indices(node.sides))
        case Window(op="max"):
            return largest(*(evaluation.at_tap(op, inputs[0], tap) for tap in np.ndindex(*op.size)))
        case Reduce(op="max"):
            rows = np.moveaxis(inputs[0], [axis + 1 for axis in op.axes], range(len(op.axes)))
            return largest(*rows.reshape(-1, *shape))
        case Combine(op="max") if op.members is not None:
            joined = np.concatenate([np.broadcast_to(x, (len(x), *node.sides)) for x in inputs])
            return largest(*joined[op.members].swapaxes(0, 1))
        case Scan(cell=Running("sum")):
            return _linear(terms, node, inputs)
        case Resample(op="max") | Reduce(op="min") | Combine(op="min"):
            raise Intractable
        case Window(op="conv"):
            return _convolved(terms, op, _coerced(terms, inputs[0]), shape)
        case Pad():
            return evaluation.padded(op, inputs[0])
        case Spread() | Window() | Resample() | Combine() | Join() | Reduce() | Broadcast():
            return _linear(terms, node, inputs)
        case Input() | Pointwise() | Scan() | Opaque():
            raise Intractable
    assert_never(op)


def _convolved(terms: Terms, op: Window, x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    assert op.weights is not None
    terms.spend(math.prod(shape) * math.prod(op.weights.shape[1:]))  # before the weights are written out
    reads = np.stack([evaluation.at_tap(op, x, tap) for tap in np.ndindex(*op.size)], 1)
    windows = reads.reshape(op.groups, -1, math.prod(shape[1:]))
    filters = _entries(terms, op.weights).reshape(op.groups, -1, windows.shape[1])
    total = terms.matmul(filters, windows).reshape(shape)
    return total if op.bias is None else total + _entries(terms, op.bias).reshape(-1, *[1] * len(op.size))


def _operands(terms: Terms, op: Pointwise, inputs: list[np.ndarray]) -> list[np.ndarray]:
    column = (-1, *[1] * (inputs[0].ndim - 1))
    return [*inputs, *(_entries(terms, p).reshape(column) for p in op.parameters)]


def _attention(terms: Terms) -> TermAttention:
    return TermAttention(terms, lambda function: _function(terms, Pointwise(function), 1))


def _linear(terms: Terms, node: Node, inputs: list[np.ndarray]) -> np.ndarray:
    # Padding leaves plain numbers, and two floats would round where they meet.
    return evaluation.apply(node, [_coerced(terms, x) for x in inputs], {})


def _mapped(terms: Terms, shape: tuple[int, ...], function: _OfValues, *arrays: np.ndarray | int) -> np.ndarray:
    """``function`` of the values that the arrays hold at each place."""
    terms.spend(math.prod(shape) * len(arrays))
    rows = zip(*(np.broadcast_to(array, shape).ravel().tolist() for array in arrays), strict=True)
    return np.fromiter(map(function, rows), object).reshape(shape)


def _coerced(terms: Terms, array: np.ndarray) -> np.ndarray:
    return _mapped(terms, array.shape, lambda row: terms.coerced(*row), array)


def _entries(terms: Terms, weights: Weights) -> np.ndarray:
    if isinstance(weights, Free):  # by their own names, since a user's symbol may print like one
        return _mapped(terms, weights.shape, lambda code: terms.atom(weights.unknown, code), weights.codes())
    indices = np.indices(weights.shape, sparse=True)
    return _mapped(terms, weights.shape, lambda index: terms.of(weights.entry(index), {}), *indices)


def _function(terms: Terms, op: Pointwise, count: int) -> _OfValues:
    symbols = [sp.Dummy() for _ in range(count)]
    expression = None if op.symbolic is None else defined(op.symbolic, *symbols)
    if expression is None or expression.atoms(AppliedUndef):  # a name alone does not tell functions apart
        return lambda row: terms.atom(operation_key(op), *map(terms.coerced, row))
    return _substituting(terms, expression, symbols)


def _substituting(terms: Terms, expression: sp.Expr, symbols: list[sp.Symbol]) -> _OfValues:
    return lambda row: terms.of(expression, dict(zip(symbols, row, strict=True)))
