"""Pairs the nodes of two runs by their structure alone."""

from collections.abc import Callable
from functools import cache, partial

from symconv.graph.identity import operation_key
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Join, Pad, Pointwise, Window
from symconv.proofs.checker.certificates import Hint, Run
from symconv.proofs.checker.operands import exchange_sign
from symconv.proofs.checker.rules import Pair, only_moves_pixels, premises


class Unpaired(Exception):
    """The other run has nothing that could go with ``node``, which is one of a ``pair`` that should go together."""

    def __init__(self, pair: Pair) -> None:
        self.pair, self.node = pair, pair[1] if pair[1].inputs else pair[0]


def numbered(*graphs: Graph) -> list[dict[Node, int]]:
    """For each graph, the place of each node in it."""
    return [{node: number for number, node in enumerate(graph.nodes)} for graph in graphs]


def in_step(moved: Graph, plain: Graph) -> list[Hint] | None:
    """Each node with the one in the same place, or ``None`` if the graphs are wired differently."""
    wirings = [
        [tuple([numbers[x] for x in node.inputs]) for node in graph.nodes]
        for graph in {moved, plain}
        for numbers in numbered(graph)
    ]
    if wirings[0] != wirings[-1]:
        return None
    return [Hint(number, number, inputs, tuple(range(len(inputs)))) for number, inputs in enumerate(wirings[0])]


def side_by_side(moved: Graph, plain: Graph) -> list[Hint]:
    """For runs that compute alike, but may crop, pad and join in other places. Raises :class:`Unpaired`."""
    own, other = numbered(moved, plain)
    hints: list[Hint] = []
    places: dict[Pair, int] = {}
    pending, recipes = [(moved.output, plain.output)], cache(partial(_recipes, moved, plain))
    while pending:
        a, b = pair = pending[-1]
        alone = _stepping_alone(a, b)
        operands = _operands(a, b, lambda node: recipes()[node]) if alone is None else ()
        needed = premises(a, b, operands, alone)
        if needed is None or (alone is None and type(a.op) is not type(b.op)):
            raise Unpaired(pair)
        if missing := [premise for premise in needed if premise not in places]:
            pending += reversed(missing)
        elif pending.pop() not in places:
            places[pair] = len(hints)
            hints.append(Hint(own[a], other[b], tuple(places[premise] for premise in needed), operands, alone))
    return hints


def _operands(moved: Node, plain: Node, recipe: Callable[[Node], int]) -> tuple[int, ...]:
    """In order, unless the two operands of a sum or the like only fit the other way round."""
    if len(moved.inputs) == len(plain.inputs) == 2 and isinstance(moved.op, Pointwise):
        own, other = ([recipe(x) for x in node.inputs] for node in (moved, plain))
        if own != other and own == other[::-1] and exchange_sign(moved.op, 2) > 0:
            return 1, 0
    return tuple(range(len(moved.inputs)))


def _recipes(*graphs: Graph) -> dict[Node, int]:
    """A number for each node, equal where the same operations lead to it, whatever the order of their operands."""
    found: dict[Node, int] = {}
    for node in (node for graph in graphs for node in graph.nodes):
        inputs = [found[x] for x in node.inputs]
        size = node.op.size if isinstance(node.op, Window) else ()
        found[node] = inputs[-1] if only_moves_pixels(node) else hash((operation_key(node.op), size, *sorted(inputs)))
    return found


def _stepping_alone(moved: Node, plain: Node) -> Run | None:
    """Crops go first, so that the padding behind one meets the other run's."""
    if _is_crop(moved) != _is_crop(plain):
        return Run.MOVED if _is_crop(moved) else Run.PLAIN
    if isinstance(moved.op, Pad) and isinstance(plain.op, Pad) and operation_key(moved.op) != operation_key(plain.op):
        return Run.PLAIN if plain.op.mode == "constant" != moved.op.mode else Run.MOVED
    if type(moved.op) is type(plain.op) and len(moved.inputs) == len(plain.inputs):
        return None
    if isinstance(plain.op, Join) and isinstance(moved.op, Pad):
        return Run.PLAIN
    return next((run for run, node in zip(Run, (moved, plain), strict=True) if only_moves_pixels(node)), None)


def _is_crop(node: Node) -> bool:
    return isinstance(node.op, Pad) and max(*node.op.before, *node.op.after) <= 0
