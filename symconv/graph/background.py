"""What a model gives far from an image's content, where all that it reads is zero."""

import itertools
import math
from typing import TypeAlias, assert_never

import sympy as sp

from symconv.errors import SymconvError
from symconv.graph.nodes import Graph, Node
from symconv.graph.numbers import exact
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
from symconv.graph.weights import Free, Weights, unit_and_copies

#: A set that holds every value of a background, in any channel and at any position; ``None`` if none is known.
Levels: TypeAlias = frozenset[sp.Expr] | None

_BLANK = frozenset([sp.S.Zero])
_MOST_LEVELS = 4096  # each goes through SymPy


def blank_nodes(graph: Graph, *, trained: bool = True) -> set[Node]:
    """The nodes whose background is zero, whatever the unknowns and, unless ``trained``, whatever the biases."""
    levels: dict[Node, Levels] = {}
    for node in graph.nodes:
        try:
            levels[node] = _levels(node, [levels[source] for source in node.inputs], graph.infinite, trained)
        except (TypeError, ValueError):  # SymPy refuses to compare what is not real, such as 0 / 0
            levels[node] = None
    return {node for node in graph.nodes if levels[node] == _BLANK}


def _levels(node: Node, inputs: list[Levels], infinite: bool, trained: bool) -> Levels:
    is_blank = all(levels == _BLANK for levels in inputs)
    match op := node.op:
        case Pointwise():
            return _mapped(op, inputs)
        case Pad():
            return inputs[0] | {exact(op.fill)} if inputs[0] and op.mode == "constant" and not infinite else inputs[0]
        case Window():
            return inputs[0] if op.op == "max" else _window_of_zeros(op, trained) if is_blank else None
        case Input() | Spread() | Resample() | Combine() | Join():
            return _BLANK if is_blank else None
        case Reduce() | Scan() | Attend() | Broadcast() | Position() | Opaque():
            return None
        case _:
            assert_never(op)


def _window_of_zeros(op: Window, trained: bool) -> Levels:
    if isinstance(op.op, Stencil):
        return _BLANK if op.op.expression.xreplace({symbol: sp.S.Zero for symbol, _ in op.op.reads}) == 0 else None
    return _BLANK if op.bias is None else _bias_levels(op.bias, trained)


def _bias_levels(bias: Weights, trained: bool) -> Levels:
    bias, _ = unit_and_copies(bias)
    if isinstance(bias, Free) or (bias.trained and not trained):
        return None
    return _real({exact(value) for value in set(bias.codes().tolist())})


def _mapped(op: Pointwise, inputs: list[Levels]) -> Levels:
    if op.keeps_zero and all(levels == _BLANK for levels in inputs):
        return _BLANK
    options = [levels or [sp.Dummy()] for levels in inputs]
    if op.symbolic is None or op.parameters or not any(inputs) or math.prod(map(len, options)) > _MOST_LEVELS:
        return None
    return _real({sp.sympify(op.symbolic(*values)).doit() for values in itertools.product(*options)})


def _real(values: set[sp.Expr]) -> Levels:
    return frozenset(values) if all(value.is_real and not value.has(sp.Dummy) for value in values) else None


def check_pools_converge(graph: Graph) -> None:
    """Raise if a global pool has no value on the infinite grid."""
    pools = {node: node.op.op for node in graph.nodes if isinstance(node.op, Reduce) and None in node.inputs[0].sides}
    blank = blank_nodes(graph) if pools else set()
    for node, kind in pools.items():
        if kind == "mean":
            raise SymconvError(
                f"{node.origin} has no value on the infinite grid: it divides by infinitely many pixels. "
                'Give a shape, or pool by "max" or "sum".'
            )
        if kind == "sum" and node.inputs[0] not in blank:
            raise SymconvError(
                f"{node.origin} diverges on the infinite grid: a bias, an activation with f(0) != 0 or the position "
                'gives it a background that need not be zero. Give a shape, or pool by "max".'
            )
