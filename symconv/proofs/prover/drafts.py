"""Fills in the guesses of a certificate, by applying the rules as it goes."""

from collections.abc import Sequence

import numpy as np

from symconv.graph.nodes import Node
from symconv.graph.primitives import Combine, Position, Reduce, Stencil, Window
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.certificates import Hint
from symconv.proofs.checker.channels import (
    ChannelMap,
    Comparison,
    first_block,
    in_blocks,
    is_unsigned,
    permutation,
    spelled_out,
)
from symconv.proofs.checker.facts import Fact
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.rules import infer
from symconv.proofs.prover.matching import match


class Draft:
    """A certificate in the making. Where filters repeat, it permutes each run of channels by ``pattern``."""

    def __init__(self, goal: Goal, pattern: np.ndarray | None = None) -> None:
        self.goal, self._pattern = goal, pattern
        self.steps: list[Application] = []
        self.facts: list[Fact] = []
        self.last_comparison: Comparison | None = None
        self._first_facts: dict[Node, Fact] = {}
        self._readers = {x: node for node in goal.moved.nodes for x in node.inputs if node.inputs[1:]}

    @property
    def hints(self) -> list[Hint]:
        return [step.hint for step in self.steps]

    def tried(self, hint: Hint) -> tuple[Application, Fact]:
        """What the rule makes of a hint, once that has its guesses."""
        moved, plain = self.goal.moved.nodes[hint.moved], self.goal.plain.nodes[hint.plain]
        self.last_comparison = None
        # A guess in the hint has the rule compare filters even where the identity would do.
        asked = None if self._pattern is None else permutation(self._pattern)
        beside = self._fact_beside(moved)
        # A constant has to move as the tensor that it meets does, and so have repeated channels, as in a softmax.
        copied = [beside.channels] if beside and beside.channels and isinstance(moved.op, Combine) else []
        copied = [joint] if (joint := self._joint_order(moved)) else copied
        maps = beside.maps if beside and isinstance(moved.op, Position) else None
        hint = hint._replace(maps=maps, channels=next(iter(copied), asked))

        def guess(comparison: Comparison) -> ChannelMap:
            self.last_comparison = comparison
            channels = match(comparison, [*copied, *self._likely(len(comparison.values[0][0]))])
            step.hint = hint._replace(channels=channels)
            return channels

        step = Application(self.goal, hint, moved, plain, [self.facts[number] for number in hint.premises], guess)
        fact = infer(step)
        if self.last_comparison is None:
            step.hint = hint._replace(channels=None)
        return step, fact

    def keep(self, step: Application, fact: Fact) -> None:
        self.steps.append(step)
        self.facts.append(fact)
        self._first_facts.setdefault(step.moved, fact)

    def _likely(self, count: int) -> list[ChannelMap]:
        likely = [first_block(self.goal.output_channels, count)]
        if self._pattern is not None:
            likely.append(in_blocks(permutation(self._pattern), count // len(self._pattern) or 1))
        return [channels for channels in likely if channels]

    def _joint_order(self, node: Node) -> ChannelMap:
        """For repeats that meet, as in an outer product. Each alone could change places in many ways."""
        meeting = self._readers[node].inputs if node in self._readers else ()
        moved, plain = [], []
        for x in meeting:
            members = x.op.members if isinstance(x.op, Combine) and len(x.inputs) == 1 else None
            if members is None or members.shape != (node.channels, 1) or x.inputs[0] not in self._first_facts:
                return None
            if not is_unsigned(before := self._first_facts[x.inputs[0]].channels):
                return None
            moved.append(spelled_out(before, x.inputs[0].channels).source[members])
            plain.append(members)
        alike = np.ones((node.channels, 1))
        return match(Comparison([(alike, alike)], (np.hstack(moved), np.hstack(plain)))) if meeting else None

    def _fact_beside(self, node: Node) -> Fact | None:
        """About a tensor that ``node`` is combined with."""
        beside = self._readers[node].inputs if node in self._readers else ()
        known = (x for x in beside if x is not node and x in self._first_facts and not isinstance(x.op, Position))
        return next((self._first_facts[x] for x in known), None)


def with_guesses(goal: Goal, hints: Sequence[Hint]) -> Sequence[Hint]:
    """The hints with the guesses that they need. Most shifts need none."""
    turns = any(map(goal.turning.turns, range(goal.plain.ndim))) and not goal.turns_kernels
    if not (turns or goal.input_channels or any(_tells_positions(node) for node in goal.moved.nodes)):
        return hints
    draft = Draft(goal)
    for hint in hints:
        draft.keep(*draft.tried(hint))
        if draft.steps[-1].faults and goal.plain.is_open:  # the checker stops there too
            break
    return draft.hints


def _tells_positions(node: Node) -> bool:
    """Whether a shift may change a node's channels."""
    op = node.op
    is_formula = isinstance(op, Window) and isinstance(op.op, Stencil)
    return is_formula or isinstance(op, Position) or (isinstance(op, Reduce) and op.op == "flatten")
