"""Pairs nodes where more may change places than channels.

A turn may exchange branches, as it does the two gradients of an edge detector; an image with its own reversal, as in
averaging over flips; the pieces of a join; or channels that are copies of each other.
"""

import numpy as np

from symconv.graph.identity import operation_key
from symconv.graph.nodes import Node
from symconv.graph.primitives import Join, Window
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.certificates import Hint, Run
from symconv.proofs.checker.channels import Comparison, Mixing, in_blocks, permutation, spelled_out
from symconv.proofs.checker.conclusion import conclude
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.operands import exchange_sign
from symconv.proofs.checker.rules import Pair, premises
from symconv.proofs.checker.table_rules import is_reversal
from symconv.proofs.prover.drafts import Draft
from symconv.proofs.prover.matching import wanted_order
from symconv.proofs.prover.pairing import numbered

_MOST_PAIRS_PER_NODE = 16
_MOST_KERNELS_REORDERED = 2**16  # each is looked up in Python


class Exchanges:
    """Every pair of nodes of a goal at which a rule applies without a fault.

    Among several ways to pair a node's inputs, it prefers facts that run in the direction of the goal's turn or,
    unless ``turned``, in no other direction than before.
    """

    def __init__(self, goal: Goal, pattern: np.ndarray | None = None, *, turned: bool = True) -> None:
        self._goal, self._turned, self._draft = goal, turned, Draft(goal, pattern)
        self._numbers = numbered(goal.moved, goal.plain)
        self._places: dict[Pair, int] = {}
        self._mismatch: tuple[Application, Comparison] | None = None
        for pair in sorted(_candidates(goal), key=self._numbers_of):
            if (hint := self._hint_for(pair)) is not None:
                self._try(pair, hint)

    def proof(self) -> list[Hint] | None:
        """Hints that prove the goal, if these do."""
        last = self._places.get((self._goal.moved.output, self._goal.plain.output))
        if last is not None and not conclude(self._goal, self._draft.facts[last]).faults:
            return self._needed(last)
        return None

    def second_try(self) -> "Exchanges | None":
        """With the order of repeated filters that a failing convolution asks for, or against a reversal."""
        pattern, reverses = self._wanted_pattern(), any(map(is_reversal, self._goal.plain.nodes))
        return Exchanges(self._goal, pattern, turned=not reverses) if reverses or pattern is not None else None

    def completed(self, in_step: list[Hint]) -> list[Hint]:
        """Hints for the blame: these where they hold, and else those ``in_step``, whatever their faults."""
        pairs = list(zip(self._goal.moved.nodes, self._goal.plain.nodes, strict=True))
        for pair, hint in zip(pairs, in_step, strict=True):
            if pair not in self._places:
                given = tuple(self._places[pairs[number]] for number in hint.premises)
                self._draft.keep(*self._draft.tried(hint._replace(premises=given)))
                self._places[pair] = len(self._draft.steps) - 1
        return self._needed(self._places[pairs[-1]])

    def _numbers_of(self, pair: Pair) -> tuple[int, int]:
        return self._numbers[0][pair[0]], self._numbers[1][pair[1]]

    def _hint_for(self, pair: Pair) -> Hint | None:
        moved, plain = pair
        alone = _reversing_run(pair)
        operands: list[int] = []
        for number, x in enumerate(moved.inputs if alone is None else ()):
            free = [k for k in _options(moved, number) if k not in operands and (x, plain.inputs[k]) in self._places]
            if isinstance(moved.op, Join):
                operands += free[-1:] if self._goal.turning.signs[moved.op.axis] < 0 else free[:1]
            else:
                operands += sorted(free, key=lambda k: self._misfit((x, plain.inputs[k])) if free[1:] else 0)[:1]
        needed = premises(moved, plain, tuple(operands), alone)
        if needed is None or not all(premise in self._places for premise in needed):
            return None
        return Hint(*self._numbers_of(pair), tuple(self._places[x] for x in needed), tuple(operands), alone)

    def _try(self, pair: Pair, hint: Hint) -> None:
        step, fact = self._draft.tried(hint)
        if not step.faults:
            self._places[pair] = len(self._draft.steps)
            self._draft.keep(step, fact)
        elif (
            self._draft.last_comparison and step.moved.origin == step.plain.origin and isinstance(step.moved.op, Window)
        ):
            self._mismatch = self._mismatch or (step, self._draft.last_comparison)

    def _misfit(self, pair: Pair) -> int:
        """How far the fact about a pair is from pairing end with end, in the direction that is preferred."""
        step, fact = self._draft.steps[self._places[pair]], self._draft.facts[self._places[pair]]
        signs = self._goal.turning.signs if self._turned else (1,) * len(fact.maps)
        misaligned = sum(not along.is_aligned(step.sides(axis)) for axis, along in enumerate(fact.maps))
        return misaligned + sum(own != wanted for own, wanted in zip(fact.signs, signs, strict=True))

    def _needed(self, last: int) -> list[Hint]:
        """The hints that the one numbered ``last`` rests on."""
        hints, needed = self._draft.hints, {last}
        for number in reversed(range(last + 1)):
            needed.update(hints[number].premises if number in needed else ())
        places = {number: place for place, number in enumerate(sorted(needed))}
        return [hints[n]._replace(premises=tuple(places[x] for x in hints[n].premises)) for n in places]

    def _wanted_pattern(self) -> np.ndarray | None:
        """The shortest run of the permutation that a convolution which failed, or else the claim, would have needed."""
        wanted = self._goal.output_channels
        if self._mismatch is not None:
            step, comparison = self._mismatch
            assert isinstance(step.moved.op, Window) and step.moved.op.weights is not None
            before, width = step.inputs[0].channels, step.moved.op.weights.shape[1]
            is_large = width * len(comparison.values[0][0]) > _MOST_KERNELS_REORDERED
            if comparison.labels is not None or isinstance(before, Mixing) or is_large:
                return None
            order = wanted_order(comparison, width)
            wanted = order and permutation(order.source[spelled_out(before, width).source[:width] % width])
        if wanted is None or isinstance(wanted, Mixing):
            return None
        count = len(wanted.source)
        for length in (length for length in range(1, count + 1) if count % length == 0):
            run = wanted.source[:length]
            if np.array_equal(spelled_out(in_blocks(permutation(run), count // length), count).source, wanted.source):
                return run
        return None


def may_exchange(goal: Goal) -> bool:
    """Whether the goal turns anything, or the model reverses anything."""
    return any(map(goal.turning.turns, range(goal.plain.ndim))) or any(map(is_reversal, goal.plain.nodes))


def _reversing_run(pair: Pair) -> Run | None:
    return next((run for run, node in zip(Run, pair, strict=True) if is_reversal(node)), None)


def _options(node: Node, number: int) -> list[int]:
    """The plain inputs that a moved input may go with, its own place first."""
    count = len(node.inputs)
    if isinstance(node.op, Join):
        return [number, count - 1 - number]
    movable = 1 < count <= _MOST_PAIRS_PER_NODE and exchange_sign(node.op, count)
    return [number, *(other for other in range(count) if movable and other != number)]


def _candidates(goal: Goal) -> set[Pair]:
    """The pairs of like nodes that the outputs may need, or none if they are too many."""
    pending = [(goal.moved.output, goal.plain.output)]
    seen: set[Pair] = set()
    found: set[Pair] = set()
    while pending and len(found) <= _MOST_PAIRS_PER_NODE * len(goal.plain.nodes):
        moved, plain = pair = pending.pop()
        if pair in seen:
            continue
        seen.add(pair)
        if (alone := _reversing_run(pair)) is not None:
            pending += premises(moved, plain, (), alone) or ()
        elif len({(operation_key(node.op), node.channels, len(node.inputs)) for node in pair}) == 1:
            pending += [(x, plain.inputs[k]) for number, x in enumerate(moved.inputs) for k in _options(moved, number)]
        else:
            continue
        found.add(pair)
    return set() if pending else found
