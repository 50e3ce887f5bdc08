"""The graphs that a plan rests on, and the sizes to suggest if the model rejects the one that was asked for."""

from collections.abc import Iterator, Mapping

from symconv.arguments import shape_text
from symconv.errors import SymconvError
from symconv.frontends.axes import candidates
from symconv.frontends.model import Model, Shape
from symconv.geometry.features import transparent_graph
from symconv.graph.nodes import Graph, Layout, Node
from symconv.rewrites.flips import without_undone_flips
from symconv.tiling.cuts import round_up
from symconv.tiling.sweeps import pace
from symconv.wording import joined

_LARGEST_MULTIPLE = 2**9
_FARTHEST = 32  # pixels added one by one, where no multiple will do


def traced(model: Model, shape: Shape) -> dict[str, Graph]:
    """The graph of each output, if symconv can see into all of them."""
    if model.size_symbols:
        raise SymconvError("the model's sizes are symbols; give them numbers with model.with_sizes({symbol: number}).")
    outputs = model.outputs(shape) if model.is_transparent else {"": model}
    return {name: without_undone_flips(transparent_graph(output, shape)) for name, output in outputs.items()}


def nodes_of(graphs: Mapping[str, Graph]) -> list[Node]:
    """Each once, with the input first."""
    return list(dict.fromkeys(node for graph in graphs.values() for node in graph.nodes))


def input_layout(graphs: Mapping[str, Graph]) -> Layout:
    return next(iter(graphs.values())).input_layout


def periods(graphs: Mapping[str, Graph]) -> tuple[int, ...]:
    """For each axis, after how many input pixels the strides repeat."""
    nodes = nodes_of(graphs)
    return tuple(pace.period(pace.regular_rates(nodes, axis).values()) for axis in range(len(nodes[0].sides)))


def require_accepted(model: Model, shape: Shape) -> None:
    """Raise if the model rejects ``shape``, with the nearest shapes that it takes."""
    try:
        model.graphs(shape)
    except SymconvError as error:
        if not (nearest := _nearest(model, shape)):
            raise
        texts = [shape_text(one) if model.packing is None else f"({model.packing.text(one)})" for one in nearest]
        raise SymconvError(
            f"{error} The nearest that it takes, in steps of its period, {'are' if texts[1:] else 'is'} "
            f"{joined(texts)}; crop or pad the input to that."
        ) from error


def _nearest(model: Model, shape: Shape) -> list[Shape]:
    """From any shape that it takes, the model's period leads to those just below and above."""
    axes = next(candidates(shape, model.usage), ()) if model.packing is None else model.packing.spatial
    guesses = dict.fromkeys(map(Layout(shape, axes).resized, _guesses([shape[axis] for axis in axes])))
    graphs = next(filter(None, (_graphs_at(model, guess) for guess in guesses if guess != shape)), None)
    if graphs is None:
        return []
    layout = input_layout(graphs)
    lattice = [
        (shape[axis], layout.shape[axis], step) for axis, step in zip(layout.spatial, periods(graphs), strict=True)
    ]
    below = layout.resized(tuple(side - (side - taken) % step for side, taken, step in lattice))
    above = layout.resized(tuple(side + (taken - side) % step for side, taken, step in lattice))
    return [one for one in dict.fromkeys([below, above]) if min(one) > 0 and _graphs_at(model, one)] or [layout.shape]


def _guesses(sides: list[int]) -> Iterator[tuple[int, ...]]:
    for power in range(1, _LARGEST_MULTIPLE.bit_length()):
        yield tuple(round_up(side, 2**power) for side in sides)
    for extra in range(_FARTHEST):
        yield (max(sides, default=0) + extra,) * len(sides)


def _graphs_at(model: Model, shape: Shape) -> Mapping[str, Graph] | None:
    try:
        graphs = model.trace_all(shape)
    except SymconvError:
        return None
    return None if any(graph.opaque for graph in graphs.values()) else graphs
