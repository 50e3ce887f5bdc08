"""Which primitives are linear, and the bank of filters that each applies to each of its inputs."""

import math
from collections.abc import Callable, Collection
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np
import sympy as sp

from symconv.graph.functions import SymbolicForm
from symconv.graph.nodes import Node
from symconv.graph.numbers import exact
from symconv.graph.primitives import Combine, Pointwise, Stencil, Window
from symconv.graph.weights import Known, Symbolic, Weights, one_block, unit_and_copies
from symconv.rewrites.composing.banks import Bank, WorkLeft

Coefficients: TypeAlias = dict[sp.Expr, sp.Expr]  # of each variable, and of 1


class Summand(NamedTuple):
    """What a linear node does to one of its inputs, before it adds them all up."""

    bank: Callable[[WorkLeft], Bank]
    has_bias: Callable[[], bool]


def _never() -> bool:
    return False


def summands_of(node: Node) -> list[Summand] | None:
    """One for each input, or ``None`` unless the node is linear, up to a bias, with numbers or symbols as weights."""
    op = node.op
    if not isinstance(op, Window | Pointwise | Combine) or any(x.grid != node.grid for x in node.inputs):
        return None
    if isinstance(op, Pointwise):
        summands = _of_a_function(node, op)
    else:
        summands = _of_a_window(node, op) if isinstance(op, Window) else _of_a_combination(node, op)
    return (
        summands
        if summands and all(isinstance(unit_and_copies(w)[0], Known | Symbolic) for w in node.weights())
        else None
    )


def _of_a_window(node: Node, op: Window) -> list[Summand] | None:
    if not all(type(number) is int for number in (*op.size, *op.stride, *op.dilation)) or op.op == "max":
        return None
    if op.op == "conv":
        return [Summand(partial(_convolution, op), lambda: op.bias is not None and bool((_unit(op.bias) != 0).any()))]
    if not isinstance(op.op, Stencil):
        share = sp.Rational(1, math.prod(op.size) if op.op == "mean" else 1)
        return [Summand(lambda budget: _each_alone(np.broadcast_to(share, op.size), 0, node.channels, budget), _never)]
    taps = dict(op.op.reads)
    if (found := _affine(op.op.expression, taps)) is None or op.op.expression.has(*op.op.position):
        return None
    bias = found.pop(sp.S.One, 0)

    def bank(budget: WorkLeft) -> Bank:
        budget.spend(math.prod(op.size), 0)
        kernel = np.zeros(op.size, object)
        for symbol, coefficient in found.items():
            kernel[taps[symbol]] += coefficient
        return _each_alone(kernel, bias, node.channels, budget)

    return [Summand(bank, lambda: bias != 0)]


def _each_alone(kernel: np.ndarray, bias: object, channels: int, budget: WorkLeft) -> Bank:
    return Bank.of(kernel[None, None, None], np.full((1, 1), bias, object), channels, budget)


def _unit(weights: Weights) -> np.ndarray:
    return unit_and_copies(weights)[0].codes()


def _convolution(op: Window, budget: WorkLeft) -> Bank:
    copies = op.copies
    weights, groups = one_block(op.weights, copies), op.groups // copies
    budget.spend(math.prod(weights.shape), 0)
    kernel = weights.codes().reshape(groups, -1, *weights.shape[1:])
    bias = np.zeros(weights.shape[0], int) if op.bias is None else one_block(op.bias, copies).codes()
    return Bank.of(kernel, bias.reshape(groups, -1), copies, budget)


def _of_a_function(node: Node, op: Pointwise) -> list[Summand] | None:
    if op.symbolic is None or op.mixed_channels or any(x.channels != node.channels for x in node.inputs):
        return None
    if (found := _coefficients(op.symbolic, len(node.inputs), len(op.parameters))) is None:
        return None
    *factors, bias = found
    copies = math.gcd(node.channels, *(unit_and_copies(own)[1] for own in op.parameters))

    def column(factor: tuple[sp.Expr, int | None]) -> np.ndarray:
        number, place = factor
        values = [1] * (node.channels // copies) if place is None else one_block(op.parameters[place], copies).codes()
        return np.array(values, object) if number == 1 else np.fromiter((number * exact(x) for x in values), object)

    def bank(number: int, budget: WorkLeft) -> Bank:
        budget.spend(node.channels // copies, 0)
        kernel = column(factors[number]).reshape(-1, *[1] * (2 + len(node.sides)))
        return Bank.of(kernel, column(bias if number == 0 else (sp.S.Zero, None))[:, None], copies, budget)

    others = (Summand(partial(bank, number), _never) for number in range(1, len(factors)))
    return [Summand(partial(bank, 0), lambda: bias[0] != 0), *others]


@lru_cache(maxsize=256)
def _coefficients(function: SymbolicForm, inputs: int, parameters: int) -> list[tuple[sp.Expr, int | None]] | None:
    """Of each input and then of 1, each as a rational times one parameter at most, which is given by its place."""
    variables, constants = sp.symbols(f"x:{inputs}", cls=sp.Dummy), sp.symbols(f"p:{parameters}", cls=sp.Dummy)
    if (found := _affine(sp.sympify(function(*variables, *constants)), variables)) is None:
        return None
    places = {sp.S.One: None} | {constant: place for place, constant in enumerate(constants)}
    pairs = [found.get(variable, sp.S.Zero).as_coeff_Mul() for variable in (*variables, sp.S.One)]
    return [(n, places[rest]) for n, rest in pairs] if all(n.is_Rational and x in places for n, x in pairs) else None


def _affine(expression: sp.Expr, variables: Collection[sp.Expr]) -> Coefficients | None:
    """Nothing is multiplied out, so ``None`` may also mean that terms of higher degree cancel."""
    if expression in variables:
        return {expression: sp.S.One}
    if not expression.has(*variables):
        return None if expression.has(sp.Float, sp.nan, sp.oo, -sp.oo, sp.zoo) else {sp.S.One: expression}
    if not (expression.is_Add or expression.is_Mul):
        return None
    terms = [found for argument in expression.args if (found := _affine(argument, variables)) is not None]
    varying = [term for term in terms if set(term) != {sp.S.One}]
    if len(terms) < len(expression.args) or (expression.is_Mul and len(varying) > 1):
        return None
    if expression.is_Add:
        return {key: sp.Add(*(term.get(key, 0) for term in terms)) for key in set().union(*terms)}
    factor = sp.Mul(*(term[sp.S.One] for term in terms if term is not varying[0]))
    return {key: factor * value for key, value in varying[0].items()}


def _of_a_combination(node: Node, op: Combine) -> list[Summand] | None:
    members = np.arange(node.channels)[:, None] if op.members is None else op.members
    if op.op in ("max", "min") and members.shape[1] > 1:
        return None

    def bank(start: int, count: int, budget: WorkLeft) -> Bank:
        budget.spend(node.channels * count, members.size * count)
        kernel = (members[..., None] == np.arange(start, start + count)).sum(1)
        own = Bank.of(kernel.reshape(1, *kernel.shape, *[1] * len(node.sides)), np.zeros((1, len(kernel))), 1, budget)
        return own._replace(denominator=members.shape[1] if op.op == "mean" else 1)

    starts = np.cumsum([0, *(x.channels for x in node.inputs)]).tolist()
    return [Summand(partial(bank, start, x.channels), _never) for start, x in zip(starts, node.inputs, strict=False)]
