"""Finds stretches of a model that keep a symmetry as a whole, though the rules fault layers within them.

A blur along the rows and one along the columns are such a stretch under a quarter turn. A stretch lies between two
*cuts*: maps that end a layer, and through which everything before them reaches the output.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, takewhile
from typing import Literal, NamedTuple

import numpy as np

from symconv.claims.motions import Edge
from symconv.claims.relations import EVERYWHERE
from symconv.graph import evaluation
from symconv.graph.nodes import Builder, Graph, Layout, Node
from symconv.graph.primitives import Pad, Spread, Window
from symconv.graph.reach import Reach, reaches
from symconv.graph.spans import as_mask
from symconv.graph.spoiling import spoiled_map
from symconv.proofs.blame.failure import Failure
from symconv.proofs.checker.channels import Permutation, applied, is_unsigned, spelled_out
from symconv.proofs.checker.conclusion import inside_margin
from symconv.proofs.checker.facts import Fact
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.offsets import quotient
from symconv.proofs.prover.exchanging import Exchanges
from symconv.proofs.prover.pairing import in_step
from symconv.rewrites.composing import composed

_MOST_WORK = 2_000_000  # for a model to be run
_TRIALS = 24  # on which a stretch must agree; one that does not nearly always fails the first
_ROUNDING = 1e-12
_ROUNDING_OF_WEIGHTS = 1e-4  # where filters match only up to the rounding of float32
_MOST_NODES = 100  # of a model on the infinite grid whose every stretch is tried
_MOST_COMPOSED = 6  # layers


class Stretches(NamedTuple):
    """The moved run's nodes that are ``sound``, and those between two cuts that were seen to be ``broken``."""

    sound: set[Node]
    broken: list[Sequence[Node]]


def stretches(failure: Failure, suspects: Set[Node], *, may_permute: bool) -> Stretches:
    """It tries hardest to clear ``suspects``. With ``may_permute``, a sound stretch may permute its channels."""
    derivation, found = failure.derivation, Stretches(set(), [])
    assert derivation is not None
    goal, tolerance = derivation.goal, _ROUNDING_OF_WEIGHTS if failure.rounded else _ROUNDING
    has_plain_channels = is_unsigned(goal.input_channels) and is_unsigned(goal.output_channels)
    if not has_plain_channels or in_step(goal.moved, goal.plain) is None:
        return found
    facts = {(step.moved, step.plain): fact for step, fact in zip(derivation.steps, derivation.facts, strict=True)}
    in_order = [facts.get(pair) for pair in zip(goal.moved.nodes, goal.plain.nodes, strict=True)]
    judge = (_Trials if _work(goal.plain) <= _MOST_WORK else _Proofs)(goal, in_order, suspects, may_permute, tolerance)
    nodes, cuts = goal.moved.nodes, _cuts(goal.moved)
    while cuts[1:]:
        start, *cuts = cuts
        # The layer after which the symmetry stays lost is the culprit, even if it would do no harm by itself.
        is_culprit = start and not found.broken and judge.sees_all
        if not is_culprit and (stop := judge.furthest(start, cuts)) is not None:
            found.sound.update(nodes[start + 1 : stop + 1])
            cuts = cuts[cuts.index(stop) :]
        elif judge.sees_all and (not found.broken or judge.fails_alone(start, cuts[0])):
            found.broken.append(nodes[start + 1 : cuts[0] + 1])
    return found


def _work(graph: Graph) -> float:
    """Of one run, in values computed. A convolution's count once more for every 16 products in each."""
    if not all(isinstance(side, int) for node in graph.nodes for side in node.sides):
        return math.inf
    products = {
        node: math.prod(node.op.weights.shape[1:])
        for node in graph.nodes
        if isinstance(node.op, Window) and node.op.weights
    }
    return sum(node.channels * math.prod(node.sides) * (1 + products.get(node, 0) / 16) for node in graph.nodes)


def _cuts(graph: Graph) -> list[int]:
    places = {node: place for place, node in enumerate(graph.nodes)}
    first_reads = [min((places[x] for x in node.inputs), default=place) for node, place in places.items()]
    earliest = list(accumulate(reversed(first_reads), min))[::-1]  # that any node from here on reads
    inner = (
        place
        for place, (node, after) in enumerate(zip(graph.nodes, graph.nodes[1:], strict=False))
        if earliest[place + 1] >= place
        and node.origin.name != after.origin.name
        and node.inputs
        and all(node.grid)
        and not _only_pads(node)
    )
    return [0, *inner, len(graph.nodes) - 1]


def _only_pads(node: Node) -> bool:
    """Whether a layer ends in padding, which is there for the next one to read."""
    return isinstance(node.op, Pad) and any(
        not isinstance(amount, int) or amount > 0 for amount in (*node.op.before, *node.op.after)
    )


def _excerpt(graph: Graph, start: int, stop: int) -> Graph:
    """The nodes after one cut and up to another, as a model."""
    first = graph.nodes[start]
    builder = Builder(first.channels, first.sides)
    copies = {first: builder.input}
    for node in graph.nodes[start + 1 : stop + 1]:
        copies[node] = builder.add(node.op, *(copies[x] for x in node.inputs))
    last, axes = graph.nodes[stop], tuple(range(1, graph.ndim + 1))
    return builder.finish(copies[last], *(Layout((end.channels, *end.sides), axes) for end in (first, last)))


@dataclass
class _Judge(ABC):
    """Nodes are given by their places in the graph. ``facts`` are those that the rules found, faults aside."""

    goal: Goal
    facts: Sequence[Fact | None]
    suspects: Set[Node]
    may_permute: bool
    tolerance: float

    @property
    def sees_all(self) -> bool:
        """Whether it tries every stretch."""
        return True

    @abstractmethod
    def furthest(self, start: int, stops: list[int]) -> int | None:
        """The last of ``stops`` up to which the stretch from ``start`` keeps the symmetry."""

    def fails_alone(self, start: int, stop: int) -> bool:
        """Whether a stretch was seen to break the symmetry. That is more than a proof that fails can tell."""
        return False

    def order(self, place: int) -> Permutation | None:
        """How a map's channels change places. A change of sign is an offence, so it is left out."""
        channels = fact.channels if (fact := self.facts[place]) and (self.may_permute or not place) else None
        return channels if isinstance(channels, Permutation) and is_unsigned(channels) else None


class _Proofs(_Judge):
    """For a turn of a model that is too large to run, or has no size: proves a stretch as a model of its own."""

    @property
    def sees_all(self) -> bool:
        return self.goal.plain.infinite and self.goal.edge is None and len(self.goal.plain.nodes) <= _MOST_NODES

    def furthest(self, start: int, stops: list[int]) -> int | None:
        if self.goal.edge is not None:
            return None
        if not self.sees_all:  # the rules have judged all but runs of linear layers
            run = takewhile(lambda node: isinstance(node.op, Pad | Spread | Window), self.goal.moved.nodes[start + 1 :])
            end = start + len(list(run))
            stops = [stop for stop in stops if stop <= end][1:_MOST_COMPOSED]
        return next((stop for stop in reversed(stops) if self._is_proved(start, stop)), None)

    def _is_proved(self, start: int, stop: int) -> bool:
        channels: Literal["any"] | None = "any" if self.may_permute else None
        relation = replace(self.goal.relation, follows=True, output_channels=channels, region=EVERYWHERE)
        declared = [_excerpt(graph, start, stop) for graph in (self.goal.moved, self.goal.plain)]
        for moved, plain in (declared, map(composed, declared)):
            goal = Goal(relation, moved, plain, self.goal.turning, self.goal.shifts, None, self.order(start))
            if Exchanges(goal).proof() is not None:
                return True
        return False


class _Trials(_Judge):
    """For a small model: runs a stretch on random maps."""

    def furthest(self, start: int, stops: list[int]) -> int | None:
        for seed in range(min(_TRIALS, 2 + int(_MOST_WORK / _work(self.goal.plain)))):
            try:
                with np.errstate(all="ignore"):
                    stops = list(self._agreeing(start, stops, seed))
            except Exception:  # a user's formula can fail on arrays in any way
                return None
            if not stops or self.suspects.isdisjoint(self.goal.moved.nodes[start + 1 : stops[-1] + 1]):
                break
        return max(stops, default=None)

    def fails_alone(self, start: int, stop: int) -> bool:
        return not self.goal.relation.region.margin and (start, stop) in self._disagreeing

    @cached_property
    def _disagreeing(self) -> set[tuple[int, int]]:
        return set()

    def _agreeing(self, start: int, stops: list[int], seed: int) -> Iterator[int]:
        """The stops at which the two runs agree, for one random map at ``start``."""
        goal, first, random = self.goal, self.goal.plain.nodes[start], np.random.default_rng(seed)
        if (shifts := self._shifts(start)) is None or (start and goal.edge is Edge.BLANK):
            return
        plain = (
            _random_map(random, (first.channels, *first.sides))
            if seed
            else random.normal(size=(first.channels, *first.sides))
        )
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
        orders = [None, *known[-1:]]
        gaps = (abs(actual - applied(order, expected)).max() for order in orders)
        if actual.size and min(gaps) > self.tolerance * abs(expected).max():
            self._disagreeing.add((start, stop))
        return bool(actual.size) and (start, stop) not in self._disagreeing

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
        array = np.flip(
            turning.transposed(array), [k - len(shifts) for k, sign in enumerate(turning.signs) if sign < 0]
        )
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
                masks[-1] &= ~spoiled_map(_excerpt(graph, start, stop)).reshape(node.sides)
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
