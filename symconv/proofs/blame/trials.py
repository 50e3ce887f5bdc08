"""Runs the stretches of a small model on random maps, to see which of them keep a symmetry."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce

import numpy as np

from symconv.claims.motions import Edge
from symconv.graph import evaluation
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Window
from symconv.graph.reach import Reach, reaches
from symconv.graph.spans import as_mask
from symconv.graph.spoiling import spoiled_map
from symconv.proofs.blame.cuts import Judge, excerpt
from symconv.proofs.checker.channels import applied, spelled_out
from symconv.proofs.checker.offsets import quotient
from symconv.proofs.checker.pixels import inside_margin

MOST_WORK = 2_000_000  # for a model to be run
_TRIALS = 24  # on which a stretch must agree; one that does not nearly always fails the first


def work(graph: Graph) -> float:
    """Of one run, in values computed. A convolution's count once more for every 16 products in each."""
    if not all(isinstance(side, int) for node in graph.nodes for side in node.sides):
        return math.inf
    products = {
        node: math.prod(node.op.weights.shape[1:])
        for node in graph.nodes
        if isinstance(node.op, Window) and node.op.weights
    }
    return sum(node.channels * math.prod(node.sides) * (1 + products.get(node, 0) / 16) for node in graph.nodes)


class Trials(Judge):
    """The judge of a model whose :func:`work` is at most ``MOST_WORK``."""

    def furthest(self, start: int, stops: list[int]) -> int | None:
        for seed in range(min(_TRIALS, 2 + int(MOST_WORK / work(self.goal.plain)))):
            try:
                with np.errstate(all="ignore"):
                    stops = list(self._agreeing(start, stops, seed))
            except Exception:  # a user's formula can fail on arrays in any way
                return None
            if not stops or self.suspects.isdisjoint(self.goal.moved.nodes[start + 1 : stops[-1] + 1]):
                break
        return max(stops, default=None)

    def fails(self, start: int, stop: int) -> bool:
        """A margin may hide what a later stretch does to its edge."""
        return not (start and self.goal.relation.region.margin) and (start, stop) in self._disagreeing

    @cached_property
    def _disagreeing(self) -> set[tuple[int, int]]:
        return set()

    def _agreeing(self, start: int, stops: list[int], seed: int) -> Iterator[int]:
        """The stops at which the two runs agree, for one random map at ``start``."""
        goal, first, random = self.goal, self.goal.plain.nodes[start], np.random.default_rng(seed)
        if (shifts := self._shifts(start)) is None or (start and goal.edge is Edge.BLANK):
            return
        shape = first.channels, *first.sides
        plain = _random_map(random, shape) if seed else random.normal(size=shape)
        if goal.edge is Edge.BLANK:
            plain *= np.flip(self._moved(np.ones(first.sides, bool), shifts))
        moved = self._moved(plain[spelled_out(self.order(start), len(plain)).source], shifts)
        if goal.edge is Edge.SCENE:
            moved = np.where(self._moved(np.ones(first.sides, bool), shifts), moved, _random_map(random, moved.shape))
        if moved.shape[1:] != goal.moved.nodes[start].sides:
            return
        weights = {u.name: random.normal(size=u.shape) for graph in (goal.moved, goal.plain) for u in graph.unknowns}
        runs = [
            _run(graph.nodes[start : stops[-1] + 1], x, weights)
            for graph, x in ((goal.moved, moved), (goal.plain, plain))
        ]
        yield from (stop for stop in stops if self._agree(runs[0][stop - start], runs[1][stop - start], start, stop))

    def _agree(self, moved: np.ndarray, plain: np.ndarray, start: int, stop: int) -> bool:
        if self.goal.edge is Edge.BLANK:  # the same values, wherever they lie
            actual, expected = (np.sort(x.reshape(len(x), -1)) for x in (moved, plain))
        elif (shifts := self._shifts(stop)) is None or (expected := self._moved(plain, shifts)).shape != moved.shape:
            self._disagreeing.add((start, stop))
            return False
        else:
            compared = self._compared(start, stop, shifts)
            actual, expected = moved[:, compared], expected[:, compared]
        # A fault makes the rules lose the order of the channels, which may then still be the last that they knew.
        known = [own for own in map(self.order, range(start, stop + 1)) if own and len(own.source) == len(plain)]
        if not (actual.size and np.isfinite(actual).all() and np.isfinite(expected).all()):
            return False
        gap = min(abs(actual - applied(order, expected)).max() for order in (None, *known[-1:]))
        if gap > self.tolerance * max(abs(expected).max(), 1):
            self._disagreeing.add((start, stop))
        return (start, stop) not in self._disagreeing

    def _shifts(self, place: int) -> tuple[int, ...] | None:
        """How far a map moves, if that is by whole pixels."""
        node, found = self.goal.plain.nodes[place], []
        for axis, shift in enumerate(self.goal.shifts):
            stride = self._reaches[node][axis].stride if shift != 0 and node.grid[axis] else 1
            if stride is None or not isinstance(steps := quotient(shift if node.grid[axis] else 0, stride), int):
                return None
            found.append(steps)
        return tuple(found)

    @cached_property
    def _reaches(self) -> Mapping[Node, Sequence[Reach]]:
        return reaches(self.goal.plain)

    def _moved(self, array: np.ndarray, shifts: tuple[int, ...]) -> np.ndarray:
        """The trailing axes turned or shifted. Unless they wrap around, zeros enter."""
        turning = self.goal.turning
        backwards = tuple(axis for axis, sign in enumerate(turning.signs, -len(shifts)) if sign < 0)
        array = np.flip(turning.transposed(array), backwards)
        for axis, shift in enumerate(shifts, -len(shifts)):
            array = np.roll(array, shift, axis)
            if shift and self.goal.edge is not Edge.TORUS:
                np.moveaxis(array, axis, 0)[slice(shift) if shift > 0 else slice(shift, None)] = 0
        return array

    def _compared(self, start: int, stop: int, shifts: tuple[int, ...]) -> np.ndarray:
        """A margin counts from the model's input, so it excuses nothing in a later stretch."""
        goal, region, masks = self.goal, self.goal.relation.region, []
        for graph in (goal.moved, goal.plain):
            node, margin = graph.nodes[stop], 0 if start else region.margin
            rows = [as_mask(inside_margin(node, axis, margin), side) for axis, side in enumerate(node.sides)]
            masks.append(reduce(np.logical_and.outer, rows))
            if region.interior:
                masks[-1] &= ~spoiled_map(excerpt(graph, start, stop)).reshape(node.sides)
        return masks[0] & self._moved(masks[1], shifts)


def _random_map(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Of varied scale, level and sparseness, since a ReLU or a maximum can hide a difference on any one kind."""
    values = random.normal(random.choice([0, 0, 1, -1]), 1, shape) * random.choice([1, 0.2, 4])
    return values * (random.random(shape) < random.choice([1, 1, 0.5, 0.1]))


def _run(nodes: Sequence[Node], tensor: np.ndarray, weights: dict[str, np.ndarray]) -> list[np.ndarray]:
    """The value of each node, if ``tensor`` is that of the first."""
    values = {nodes[0]: tensor}
    for node in nodes[1:]:
        values[node] = evaluation.apply(node, [values[x] for x in node.inputs], weights)
    return list(values.values())
