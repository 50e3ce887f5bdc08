"""Which operands may change places, and a form of the graph in which more of them can."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, reduce
from typing import Any

import sympy as sp

from symconv.graph.nodes import Builder, Graph, Node
from symconv.graph.primitives import Combine, Pad, Pointwise, Primitive, Window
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
    """The same function, written so that its operands look alike; ``graph`` itself if there is nothing to do.

    Inner brackets go, as does the ``0 + x`` that Python's ``sum`` starts with. A run of slices becomes one crop and
    one subsampling.
    """
    readers = Counter(x for node in graph.nodes for x in node.inputs)
    builder = Builder(graph.input.channels, graph.input.sides)
    new, changed = {graph.input: builder.input}, False
    for node in graph.nodes[1:]:
        op, inputs, builder.origin = node.op, [new[x] for x in node.inputs], node.origin
        meaning = _meaning(op, len(inputs)) if isinstance(op, Pointwise) else None
        if meaning == _A and len(inputs) == 1:
            new[node] = inputs[0]
        elif meaning in _associative():
            inputs = [y for x in node.inputs for y in (new[x].inputs if x.op is op and readers[x] == 1 else [new[x]])]
            new[node] = builder.add(_folded(op), *inputs)
            changed |= len(inputs) > 2
        elif not graph.infinite and _is_slice(node):
            source, kept = _slices(node)
            before = tuple(-run[0] for run in kept)
            after = tuple(run[-1] + 1 - side for run, side in zip(kept, source.sides, strict=True))
            steps, ones = tuple(run.step for run in kept), (1,) * graph.ndim
            new[node] = builder.add(Window(ones, steps, ones, "sum"), builder.add(Pad(before, after), new[source]))
            changed = True
        else:
            new[node] = builder.add(op, *inputs)
    return builder.finish(new[graph.output], graph.input_layout, graph.output_layout) if changed else graph


def _is_slice(node: Node) -> bool:
    op = node.op
    if isinstance(op, Window):
        return op.op == "sum" and set(op.size) == {1}
    return isinstance(op, Pad) and max(*op.before, *op.after) <= 0


def _slices(node: Node) -> tuple[Node, list[range]]:
    """The node from which a run of slices starts, and the positions that it keeps along each axis."""
    kept = [range(side) for side in node.sides]
    while _is_slice(node):
        op: Any = node.op
        reads = [range(op.read(j, 0), op.read(j, n), op.read(j, 1) - op.read(j, 0)) for j, n in enumerate(node.sides)]
        kept, node = (
            [own[run.start : run.stop : run.step] for own, run in zip(reads, kept, strict=True)],
            node.inputs[0],
        )
    return node, kept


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
