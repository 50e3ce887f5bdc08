"""What a model gives far from an image's content, where all that it reads is zero."""

import sympy as sp

from symconv.errors import SymconvError
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import (
    Broadcast,
    Combine,
    Input,
    Pad,
    Pointwise,
    Reduce,
    Resample,
    Spread,
    Stencil,
    Window,
)


def blank_nodes(graph: Graph) -> set[Node]:
    """The nodes whose background is zero, whatever the unknowns."""
    blank: set[Node] = set()
    for node in graph.nodes:
        if _is_blank(node, [source in blank for source in node.inputs], graph.infinite):
            blank.add(node)
    return blank


def _is_blank(node: Node, inputs: list[bool], infinite: bool) -> bool:
    match op := node.op:
        case Pad():
            return inputs[0] and (infinite or op.mode != "constant" or op.fill == 0)
        case Window(op=Stencil() as stencil):
            return inputs[0] and stencil.expression.xreplace({symbol: sp.S.Zero for symbol, _ in stencil.reads}) == 0
        case Window():
            return inputs[0] and (op.bias is None or bool((op.bias.codes() == 0).all()))
        case Pointwise():
            return (op.keeps_zero and all(inputs)) or (op.parity == "product" and any(inputs))
    return isinstance(op, Input | Spread | Resample | Combine | Broadcast) and all(inputs)


def check_pools_converge(graph: Graph) -> None:
    """Raise if a global pool has no value on the infinite grid."""
    pools = [node for node in graph.nodes if isinstance(node.op, Reduce) and None in node.inputs[0].sides]
    blank = blank_nodes(graph) if pools else set()
    for node in pools:
        if node.op.op == "mean":  # type: ignore[union-attr]
            raise SymconvError(
                f"{node.origin} has no value on the infinite grid: it divides by infinitely many pixels. "
                'Give a shape, or pool by "max" or "sum".'
            )
        if node.op.op == "sum" and node.inputs[0] not in blank:  # type: ignore[union-attr]
            raise SymconvError(
                f"{node.origin} diverges on the infinite grid: a bias, an activation with f(0) != 0 or the position "
                'gives it a background that need not be zero. Give a shape, or pool by "max".'
            )
