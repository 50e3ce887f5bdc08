"""Tells whether a graph is linear in its unknown weights."""

from collections.abc import Callable

import sympy as sp

from symconv.errors import SymconvError
from symconv.graph.functions import Running
from symconv.graph.nodes import Graph, Node, stencil_unknowns
from symconv.graph.primitives import Attend, Pointwise, Scan, Stencil, Window
from symconv.graph.weights import Symbolic, Weights


def weighted_nodes(graph: Graph, varies: Callable[[Weights], bool]) -> set[Node]:
    """The nodes that depend on the unknowns. Raises unless each is linear in them, but for a constant term."""
    weighted: set[Node] = set()
    for node in graph.nodes:
        fed = [source in weighted for source in node.inputs]
        if not _is_linear(node, fed, varies):
            raise SymconvError(
                f"the model is not linear in its weights from {node.origin} on, so they cannot be solved for. "
                "Use .bound, which holds for any model."
            )
        stencil = isinstance(node.op, Window) and isinstance(node.op.op, Stencil) and stencil_unknowns(node.op.op)
        if any(fed) or stencil or any(map(varies, node.weights())):
            weighted.add(node)
    return weighted


def _is_linear(node: Node, fed: list[bool], varies: Callable[[Weights], bool]) -> bool:
    for weights in node.weights():
        if isinstance(weights, Symbolic) and not all(_affine(e, e.free_symbols) for e in weights.expressions.flat):
            return False
    match op := node.op:
        case Window(op=Stencil() as stencil):
            reads = {symbol for symbol, _ in stencil.reads if fed[0]}
            return _affine(stencil.expression, reads | {unknown.symbol for unknown in stencil_unknowns(stencil)})
        case Window(op="conv", weights=kernel) if kernel is not None:
            return not (fed[0] and varies(kernel))
        case Scan(cell=Running("sum")):
            return True
        case Scan() | Attend():
            return not any(fed) and not any(map(varies, node.weights()))
        case Pointwise(symbolic=symbolic):
            varying = [*fed, *map(varies, op.parameters)]
            symbols = [sp.Dummy() for _ in varying]
            variables = {symbol for symbol, does in zip(symbols, varying, strict=True) if does}
            return not variables or (symbolic is not None and _affine(symbolic(*symbols), variables))
    return not any(fed) or getattr(op, "op", None) not in ("max", "min")


def _affine(expression: sp.Expr, variables: set[sp.Symbol]) -> bool:
    """Whether the expression has degree 1 at most in ``variables``, together."""
    if not expression.has(*variables) or expression in variables:
        return True
    if isinstance(expression, sp.Piecewise):
        return all(_affine(value, variables) and not test.has(*variables) for value, test in expression.args)
    if expression.is_Mul and sum(factor.has(*variables) for factor in expression.args) > 1:
        return False
    return (expression.is_Add or expression.is_Mul) and all(_affine(part, variables) for part in expression.args)
