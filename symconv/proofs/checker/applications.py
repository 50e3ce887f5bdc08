"""One use of a rule: what it is given, and what it notes down."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import starmap, zip_longest
from typing import TypeVar

import numpy as np

from symconv.arguments import Whole
from symconv.graph.identity import are_one
from symconv.graph.nodes import Node
from symconv.graph.primitives import Pointwise
from symconv.graph.spans import Spans
from symconv.graph.spoiling import carried
from symconv.graph.weights import Weights
from symconv.proofs.checker.certificates import Hint
from symconv.proofs.checker.channels import ChannelMap, Comparison, comparable, tied
from symconv.proofs.checker.facts import AxisMap, Fact
from symconv.proofs.checker.faults import Fault, FaultKind
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.lemmas import Lemma

_Op = TypeVar("_Op")


@dataclass(slots=True, eq=False)
class Application:
    """A rule at work on a node of each run, given the facts about their ``inputs``.

    ``guess`` proposes a channel map for a comparison of weights; in a replay it reads the ``hint``. The rule notes
    what it relied on in ``lemmas`` and ``reads_weights``, and what failed in ``faults``. With
    ``by_ties``, it compares how weights are made from their parameters, and not their numbers.
    """

    goal: Goal
    hint: Hint
    moved: Node
    plain: Node
    inputs: list[Fact]
    guess: Callable[[Comparison], ChannelMap]
    faults: list[Fault] = field(default_factory=list)
    lemmas: list[Lemma] = field(default_factory=list)
    reads_weights: bool = False
    by_ties: bool = False

    def require(self, condition: object, kind: FaultKind, axis: int | None = None) -> bool:
        """Note a fault unless a side condition holds. The rule goes on, so that the blame finds every offender."""
        if not condition:
            self.faults.append(Fault(self.moved, kind, axis))
        return bool(condition)

    def counterpart(self, op: _Op) -> _Op:
        """The plain run's primitive, which is of the kind of the moved run's ``op``."""
        assert isinstance(self.plain.op, type(op))
        return self.plain.op

    def values(self, moved: Weights, plain: Weights, *, exact: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Weights of the two runs to compare, on which the rule then relies."""
        if self.by_ties and not exact and (codes := tied(moved, plain)) is not None:
            return codes
        self.reads_weights |= moved.trained or plain.trained
        return comparable(moved, plain, exact=exact)

    def matched(self, comparison: Comparison, kind: FaultKind) -> ChannelMap:
        """The channel map that was guessed, which the comparison must allow."""
        channels = self.guess(comparison)
        return channels if self.require(self.allows(comparison, channels), kind) else None

    def allows(self, comparison: Comparison, channels: ChannelMap) -> bool:
        """Whether the weights of the two runs are equal under a channel map."""
        return comparison.allows(channels)

    def compare_parameters(self, op: Pointwise, maps: Iterable[ChannelMap]) -> None:
        """Each parameter of the moved run's ``op`` must be the plain one, with its entries moved by one of ``maps``."""
        for moved, plain, channels in zip(op.parameters, self.counterpart(op).parameters, maps, strict=False):
            own, other = (values.reshape(-1, 1) for values in self.values(moved, plain))
            self.require(self.allows(Comparison([(own, other)]), channels), FaultKind.PARAMETERS)

    def is_blank(self, node: Node) -> bool:
        """Whether the background of a plain node is zero, which the rule then relies on."""
        self.reads_weights |= self.goal.blank.get(node, False)
        return node in self.goal.blank

    @property
    def shares_weights(self) -> bool:
        """Whether the two nodes use the very same weights, whose numbers then play no part."""
        if self.moved.op is self.plain.op:
            return True
        return all(starmap(are_one, zip_longest(self.moved.weights(), self.plain.weights())))

    @property
    def is_in_order(self) -> bool:
        """Whether each input goes with the other run's input in the same place."""
        return self.hint.operands == tuple(range(len(self.hint.operands)))

    def carried(self, axis: int, maps: Sequence[AxisMap]) -> tuple[Spans, Spans]:
        """The positions of each run that read one which is unknown, by the ``maps`` of the inputs along ``axis``."""
        moved, plain = [along.unknown[0] for along in maps], [along.unknown[1] for along in maps]
        return carried(self.moved, axis, moved), carried(self.plain, self.source(axis), plain)

    def source(self, axis: int) -> int:
        """The plain run's axis that goes with the moved run's ``axis``."""
        return self.goal.turning.source[axis]

    def sides(self, axis: int) -> tuple[Whole, Whole]:
        """Of the moved node along ``axis``, and of the plain one along the axis that goes with it."""
        return self.moved.sides[axis], self.plain.sides[self.source(axis)]

    def input_sides(self, axis: int, number: int = 0) -> tuple[Whole, Whole]:
        """As :meth:`sides`, for one of their inputs."""
        return self.moved.inputs[number].sides[axis], self.plain.inputs[number].sides[self.source(axis)]
