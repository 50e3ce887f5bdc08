"""The best weights of a model that is linear in them. The model itself is run to find each weight's effect."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sympy as sp

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends.edits import Trainable
from symconv.frontends.model import Model
from symconv.graph.evaluation import evaluate, from_tensor, to_tensor
from symconv.graph.nodes import Graph
from symconv.graph.numbers import as_numbers, exact
from symconv.graph.primitives import Combine, Pointwise, Position
from symconv.graph.weights import Unknown
from symconv.theory.dataset import Dataset
from symconv.theory.labels import is_whole
from symconv.theory.least_squares import Block, least_squares
from symconv.theory.linearity import weighted_nodes
from symconv.theory.sums import as_fractions

_SHORT_BITS = 40  # a float that needs more was probably rounded
_FEW = 64  # this many weights are solved for exactly in no time


class Fit(NamedTuple):
    """A model with the best ``weights``, by name, and their ``loss``: a SymPy rational, or a float for float data."""

    model: object
    weights: dict[str, np.ndarray]
    loss: sp.Rational | float


def best_fit(model: Model, data: Dataset, groups: np.ndarray, *, roughly: bool) -> Fit:
    """With ``roughly``, many weights are solved for in floats."""
    trainable = model.trainable(data.batches[0].graph)
    unknowns = trainable.unknowns
    for batch in data.batches[1:]:
        weighted_nodes(batch.graph, trainable.varies)
    probes, per_position = _probes(data.batches[0].graph, trainable, len(groups))
    count = sum(math.prod(unknown.shape) for unknown in unknowns)

    # One target of each group stands for the rest.
    first = np.sort(np.unique(groups, return_index=True)[1])
    column = np.zeros(groups.max() + 1, int)
    column[groups[first]] = np.arange(len(first))

    def run(probe: slice, value: int | np.ndarray = 1) -> np.ndarray:
        weights = np.zeros(count, np.int64)
        weights[probe] = value
        return _outputs(model.about(trainable.build(_named(weights, unknowns))), data, first)

    table, exactly = _settled(np.array([run(probe) for probe in [slice(0), *probes]]), data.targets)
    if model.runs_own_code:  # what it computes from its parameters alone, such as their squares, is not in the graph
        trial = np.random.default_rng(0).choice([-3, -2, 2, 3], count)
        _check_linear(table.astype(complex), trial, run(slice(count), trial).astype(complex))
    if roughly and exactly and count > _FEW:
        table, exactly = table.astype(float), False
    targets = data.targets if exactly or data.targets.dtype != object else data.targets.astype(float)

    blocks = []
    starts, step = np.array([probe.start for probe in probes], int), np.array(per_position, int)
    for position, rows in _blocks(data, any(per_position)):
        values = table[:, column[groups[rows]]]
        features = values[1:] - values[0]
        used = (features != 0).any(1)
        blocks.append(Block((starts + step * position)[used], features[used], values[0], targets[rows]))
    weights, loss = least_squares(blocks, count, exactly=exactly)
    named = _named(weights, unknowns)
    _check_assumptions(unknowns, named)
    return Fit(trainable.build(named), named, exact(loss) if exactly else loss)


def _probes(graph: Graph, trainable: Trainable, targets: int) -> tuple[list[slice], list[bool]]:
    """The runs of weights that are set to 1 in turn, and whether each run has one weight for each output position."""
    weighted = weighted_nodes(graph, trainable.varies)
    readers = [node for node in graph.nodes if weighted.intersection(node.inputs)]
    stay = all(isinstance(node.op, Pointwise | Combine) for node in readers)
    local = {
        unknown
        for node in weighted
        if stay and isinstance(node.op, Position) and node.sides == graph.output.sides
        for unknown in node.op.values.unknowns
        if unknown.symbol is None
    }
    runs = {unknown: math.prod(graph.output.sides) if unknown in local else 1 for unknown in trainable.unknowns}
    count = sum(math.prod(unknown.shape) // run for unknown, run in runs.items())
    limits.refuse_above(limits.FIT, count, "the number of weights to fit", "Use .bound, or fewer channels.")
    limits.refuse_above(limits.FIT_VALUES, count * targets, "weights times targets", "Use .bound, or fewer images.")
    probes, per_position, start = [], [], 0
    for unknown, run in runs.items():
        stop = start + math.prod(unknown.shape)
        probes += [slice(index, index + run) for index in range(start, stop, run)]
        per_position += [unknown in local] * ((stop - start) // run)
        start = stop
    return probes, per_position


def _named(weights: np.ndarray, unknowns: tuple[Unknown, ...]) -> dict[str, np.ndarray]:
    pieces = np.split(weights, np.cumsum([math.prod(unknown.shape) for unknown in unknowns], dtype=int))
    return {unknown.name: piece.reshape(unknown.shape) for unknown, piece in zip(unknowns, pieces, strict=False)}


def _outputs(model: Model, data: Dataset, rows: np.ndarray) -> np.ndarray:
    """What ``model`` gives at the targets ``rows``."""
    found = []
    for batch, images, places in data.locate(rows):
        graph = model.graph(batch.graph.input_layout.shape)
        assert graph is not None
        numbers, starts = np.unique(images, return_index=True)
        for number, own in zip(numbers, np.split(places, starts[1:]), strict=False):
            image = from_tensor(batch.images[number], graph.input_layout)
            image = image.astype(np.int64) if image.dtype.kind == "f" and is_whole(image) else image
            output = evaluate(graph, image)
            if output.dtype.kind == "f" and image.dtype.kind == "i" and not _is_short(output):
                output = evaluate(graph, image.astype(object))  # a mean of objects is a fraction
            found.append(to_tensor(output, graph.output_layout).ravel()[own])
    return np.concatenate(found)


def _is_short(values: np.ndarray) -> bool:
    """Whether floats are whole multiples of a unit not far below the largest, as halves and quarters are."""
    if not np.isfinite(values).all():
        raise SymconvError("the model gives NaN or infinity on these images, so no weights fit; change the images.")
    return is_whole(np.ldexp(values, _SHORT_BITS - math.frexp(np.abs(values).max())[1]))


def _settled(table: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, bool]:
    """The outputs as floats or exact objects, and whether they are free of rounding."""
    if table.dtype == object and any(
        isinstance(entry, float) and not _is_short(np.array(entry)) for entry in table.flat
    ):
        table = as_numbers(table, "the output")
    if "c" in (table.dtype.kind, targets.dtype.kind):
        return table.astype(complex), False
    if table.dtype == object or (table.dtype.kind == "i" and np.abs(table).max() >= 2**_SHORT_BITS):
        return as_fractions(table.astype(object)), True
    return table.astype(float), _is_short(table.astype(float))


def _blocks(data: Dataset, by_position: bool) -> Iterator[tuple[int, np.ndarray]]:
    """The targets of each output channel, or of each channel and position, with that position."""
    keys, positions = [], 1
    for batch, _, places in data.locate(np.arange(len(data.targets))):
        positions = math.prod(batch.graph.output.sides)
        keys.append(places if by_position else places // positions)
    key = np.concatenate(keys)
    order = np.argsort(key, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(key[order])) + 1):
        yield int(key[rows[0]]) % positions if by_position else 0, rows


def _check_linear(table: np.ndarray, weights: np.ndarray, outputs: np.ndarray) -> None:
    error = table[0] + weights @ (table[1:] - table[0]) - outputs
    if not np.abs(error).max() <= 1e-5 * np.abs(table).sum(0).max():
        raise SymconvError("the module is not linear in its weights, so they cannot be solved for. Use .bound.")


def _check_assumptions(unknowns: tuple[Unknown, ...], values: dict[str, np.ndarray]) -> None:
    for unknown in unknowns:
        if unknown.symbol is not None:
            value = exact(values[unknown.name].item())
            if sp.check_assumptions(value, unknown.symbol) is False:
                raise SymconvError(
                    f"the best fit has {unknown.name} = {value}, which that symbol's assumptions rule out. "
                    "Declare it without them."
                )
