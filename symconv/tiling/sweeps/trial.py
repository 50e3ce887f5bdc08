"""A sweep computes the graph, not the model. So the two are first compared on one small input."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from symconv.errors import SymconvError
from symconv.frontends.model import Model, Outputs
from symconv.graph.nodes import Graph
from symconv.tiling.graphs import input_layout, periods, traced
from symconv.tiling.seams import Reference

_LEAST_SIDE = 8
_ATTEMPTS = 6  # each with sides twice as long
_MOST_PIXELS = 2**20


def output_dtypes(
    model: Model, graphs: Mapping[str, Graph], sweep: Callable[[Mapping[str, Graph], np.ndarray], Outputs] | None
) -> dict[str, np.dtype]:
    """The dtype in which the model returns each output, which a graph does not tell. Raises if the two disagree.

    ``sweep`` computes graphs for an input. Without it, nothing is compared.
    """
    for small in small_graphs(model, graphs):
        try:
            reference = Reference.of(model, noise(input_layout(small).shape, model.dtype))
        except SymconvError:
            continue
        if sweep is not None:
            _compare(model, sweep(small, reference.pixels), reference)
        return {name: output.dtype for name, output in reference.outputs.items()}
    return dict.fromkeys(graphs, np.result_type(model.dtype, np.float32))


def small_graphs(model: Model, graphs: Mapping[str, Graph]) -> Iterator[Mapping[str, Graph]]:
    """Those of the same outputs for small inputs, the smallest first."""
    for shape in _small_shapes(graphs):
        try:
            small = traced(model, shape)
        except SymconvError:
            continue
        if small.keys() == graphs.keys():
            yield small


def _small_shapes(graphs: Mapping[str, Graph]) -> Iterator[tuple[int, ...]]:
    """With the whole image's sides modulo the period, which a model is likeliest to accept."""
    graph, steps = next(iter(graphs.values())), periods(graphs)
    for attempt in range(_ATTEMPTS):
        least = [max(_LEAST_SIDE, 2 * period) << attempt for period in steps]
        sides = tuple(
            min(side, n + (side - n) % period) for side, n, period in zip(graph.input.sides, least, steps, strict=True)
        )
        if math.prod(sides) <= _MOST_PIXELS:
            yield graph.input_layout.resized(sides)


def noise(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Between 0 and 1, which suits pixels, masks and indices alike."""
    values = np.random.default_rng(0).random(shape)
    return (values if dtype.kind == "f" else values.round()).astype(dtype)


def _compare(model: Model, outputs: Outputs, reference: Reference) -> None:
    for name, found in outputs.items():
        if (gap := reference.gap(model, name, (), found)) is not None:
            raise SymconvError(
                f"on a small input the model's output differs by {gap:.3g} from what its trace computes, so a sweep "
                "would not be exact. The model does something that its trace does not show, such as keeping state "
                "between calls. Remove that, or run it on the whole input."
            )
