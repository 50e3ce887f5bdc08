"""Which operands may change places. A chain of sums, products, maxima or minima is read as one operation for that."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, reduce

import sympy as sp

from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Combine, Pointwise, Primitive
from symconv.proofs.algebra import follows_by_algebra

_A, _B = sp.symbols("a b")


def exchange_sign(op: Primitive, count: int) -> int:
    """1 if the rules can follow ``op`` with its inputs in any order, -1 if exchanging its two negates it, or 0."""
    if isinstance(op, Pointwise) and op.symbolic is not None and not op.parameters:
        return _exchange_sign(op.symbolic, count)
    return int(isinstance(op, Combine))


@lru_cache(maxsize=256)
def _exchange_sign(function: Callable[..., sp.Expr], count: int) -> int:
    first, second, *rest = values = sp.symbols(f"x:{count}")
    # One exchange and one cycle generate every order.
    value, exchanged, cycled = function(*values), function(second, first, *rest), function(second, *rest, first)
    if follows_by_algebra(exchanged, value) and follows_by_algebra(cycled, value):
        return 1
    return -int(not rest and follows_by_algebra(exchanged, -value))


def regrouped(graph: Graph) -> Graph:
    """The same function without inner brackets, and without the ``0 + x`` that Python's ``sum`` starts with.

    It is ``graph`` itself if there are none.
    """
    readers = Counter(x for node in graph.nodes for x in node.inputs)
    new: dict[Node, Node] = {}
    dropped: set[Node] = set()
    for node in graph.nodes:
        op, inputs = node.op, [new[x] for x in node.inputs]
        meaning = _meaning(op, len(inputs)) if isinstance(op, Pointwise) else None
        if meaning == _A and len(inputs) == 1 and node is not graph.output:
            new[node] = inputs[0]
            continue
        if isinstance(op, Pointwise) and meaning in _associative():
            op, operands = _folded(op), inputs
            inner = [new[x] for x in node.inputs if readers[x] == 1 and x.op is node.op]
            inputs = [y for x in operands for y in (x.inputs if x in inner else [x])]
            dropped.update(inner)
        new[node] = Node(op, tuple(inputs), node.space, node.origin)
    nodes = tuple(node for node in dict.fromkeys(new.values()) if node not in dropped)
    return graph if len(nodes) == len(graph.nodes) else replace(graph, nodes=nodes)


@lru_cache(maxsize=1)
def _associative() -> tuple[sp.Expr, ...]:
    return _A + _B, _A * _B, sp.Max(_A, _B), sp.Min(_A, _B)


@lru_cache(maxsize=256)
def _meaning(op: Pointwise, count: int) -> sp.Expr | None:
    return None if op.symbolic is None or op.parameters or count > 2 else op.symbolic(*(_A, _B)[:count])


@lru_cache(maxsize=256)
def _folded(op: Pointwise) -> Pointwise:
    symbolic = op.symbolic
    assert symbolic is not None
    return replace(op, function=lambda *x: reduce(op.function, x), symbolic=lambda *x: reduce(symbolic, x))
