"""Writes sums, products and slices in one form, in which more branches look alike."""

from collections import Counter
from collections.abc import Container
from functools import lru_cache

import sympy as sp

from symconv.graph.functions import Folded
from symconv.graph.identity import operation_key
from symconv.graph.nodes import Builder, Graph, Node
from symconv.graph.primitives import Pad, Pointwise, Window

_A, _B = sp.symbols("a b", cls=sp.Dummy)


def regrouped(graph: Graph, ends: Container[Node] = ()) -> Graph:
    """The same function, written so that its operands look alike; ``graph`` itself if there is nothing to do.

    Inner brackets go, as does the ``0 + x`` that Python's ``sum`` starts with. A run of slices becomes one crop and
    one subsampling; it reaches back no further than to one of ``ends``.
    """
    readers = Counter(x for node in graph.nodes for x in node.inputs)
    builder = Builder.beside(graph)
    new, changed = {graph.input: builder.input}, False
    for node in graph.nodes[1:]:
        op, inputs, builder.origin = node.op, [new[x] for x in node.inputs], node.origin
        meaning = _meaning(op, len(inputs)) if isinstance(op, Pointwise) else None
        if meaning == _A and len(inputs) == 1:
            new[node] = inputs[0]
        elif isinstance(op, Pointwise) and meaning in _associative():
            brackets = [x for x in node.inputs if readers[x] == 1 and operation_key(x.op) == operation_key(op)]
            inputs = [y for x in node.inputs for y in (new[x].inputs if x in brackets else [new[x]])]
            new[node] = builder.add(Pointwise(Folded(op.function)), *inputs)
            changed |= len(inputs) > 2
        elif not (graph.infinite or graph.is_open) and _is_slice(node):
            source, kept = _slices(node, ends)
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


def _slices(node: Node, ends: Container[Node]) -> tuple[Node, list[range]]:
    """The node from which a run of slices starts, and the positions that it keeps along each axis."""
    kept, last = [range(side) for side in node.sides], node
    while _is_slice(node) and (node is last or node not in ends):
        op = node.op
        assert isinstance(op, Pad | Window)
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
