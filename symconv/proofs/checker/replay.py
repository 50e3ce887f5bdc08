"""The checker's entrance. It replays a certificate through the rules, and takes nothing in it on trust."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias, assert_never

from symconv.claims.motions import Cut, Motion
from symconv.errors import SymconvError
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.certificates import ByReads, ByRules, ByWritingOut, Certificate, Hint, Method
from symconv.proofs.checker.channels import ChannelMap
from symconv.proofs.checker.conclusion import Conclusion, conclude
from symconv.proofs.checker.facts import Fact
from symconv.proofs.checker.faults import Fault
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.lags import Lags, Timeline, is_within
from symconv.proofs.checker.rules import infer, premises
from symconv.proofs.checker.writing_out import holds_written_out


class Rejected(SymconvError):
    """A certificate does not prove what it was given for."""

    def __str__(self) -> str:
        return f"the proof does not hold: {self.args[0]}."


class Derivation(NamedTuple):
    """What the rules made of some hints: an application and a fact for each. The last is about the two outputs."""

    goal: Goal
    steps: list[Application]
    facts: list[Fact]
    conclusion: Conclusion

    @property
    def hints(self) -> tuple[Hint, ...]:
        return tuple(step.hint for step in self.steps)

    @property
    def faults(self) -> list[Fault]:
        return [*(fault for step in self.steps for fault in step.faults), *self.conclusion.faults]

    @property
    def holds(self) -> bool:
        return not self.faults and not self.conclusion.empty

    @property
    def channels(self) -> ChannelMap:
        return self.facts[-1].channels

    @property
    def reads_weights(self) -> bool:
        """Whether it rests on the numbers in trainable weights."""
        return self.goal.reads_weights or any(step.reads_weights for step in self.steps)


class WrittenOut(NamedTuple):
    """A goal whose two sides have the same terms, once the output's ``channels`` have moved."""

    goal: Goal
    channels: ChannelMap

    @property
    def reads_weights(self) -> bool:
        nodes = (*self.goal.moved.nodes, *self.goal.plain.nodes)
        return self.goal.reads_weights or any(weights.trained for node in nodes for weights in node.weights())


class Bounded(NamedTuple):
    """A timeline whose output reads no further ahead than the claim allows, by the ``lags`` that ``method`` gave."""

    timeline: Timeline
    method: Method
    lags: Lags

    @property
    def goal(self) -> Goal:
        return self.timeline.goal

    @property
    def channels(self) -> ChannelMap:
        return None

    @property
    def reads_weights(self) -> bool:
        return self.timeline.reads_weights


Argument: TypeAlias = Bounded | Derivation | WrittenOut
Checked: TypeAlias = tuple[Certificate, Argument]


def check(goals: Iterable[Goal], certificate: Certificate) -> Argument:
    """Raise :class:`Rejected` unless the certificate proves one of the ``goals`` of a relation."""
    match certificate:
        case ByRules(number, hints):
            derivation = derive(_numbered(goals, number), hints)
            for fault in derivation.faults:
                raise Rejected("what it shows is not what the claim says" if fault.final else _failing(fault))
            if derivation.conclusion.empty:
                raise Rejected("the claim compares nothing")
            return derivation
        case ByWritingOut(channels, relations):
            goal = _numbered(goals, 0)
            if not isinstance(goal.relation.motion, Motion) or not holds_written_out(goal, channels, relations):
                raise Rejected("the two sides differ when they are written out")
            return WrittenOut(goal, channels)
        case ByReads(method, zeros):
            goal = _numbered(goals, 0)
            if not isinstance(goal.relation.motion, Cut) or goal.plain.opaque:
                raise Rejected("it is about another kind of claim, or about a layer that cannot be seen into")
            return bounded(Timeline(goal, zeros), method)
    assert_never(certificate)


def bounded(timeline: Timeline, method: Method) -> Bounded:
    """Raise :class:`Rejected` unless ``method`` shows that the output keeps to its latency."""
    output, latency = timeline.graph.output, timeline.cut.latency
    if method not in timeline.methods or not all(output.grid[axis] for axis in timeline.axes):
        raise Rejected("its method does not apply")
    if not is_within((lags := timeline.lags(method))(output), latency):
        raise Rejected("the output may read further ahead than the claim allows")
    if timeline.is_empty():
        raise Rejected("the claim compares nothing")
    return Bounded(timeline, method, lags)


def _failing(fault: Fault) -> str:
    return f"a side condition fails at {fault.node.origin}"


def _numbered(goals: Iterable[Goal], number: int) -> Goal:
    if (goal := next(islice(goals, number, None), None)) is None:
        raise Rejected("it is about another kind of claim")
    return goal


def derive(goal: Goal, hints: Sequence[Hint]) -> Derivation:
    """Apply the rules as the hints say, going on past faults. Raises if the hints do not lead to the outputs."""
    if isinstance(goal.relation.motion, Cut):
        raise Rejected("the rules pair equal values, and the inputs of this claim differ")
    steps: list[Application] = []
    facts: list[Fact] = []
    for hint in hints:
        try:
            moved, plain = goal.moved.nodes[hint.moved], goal.plain.nodes[hint.plain]
            given = [(steps[number].moved, steps[number].plain) for number in hint.premises]
        except IndexError:
            raise Rejected("it names a layer that is not there") from None
        if given != premises(moved, plain, hint.operands, hint.alone):
            raise Rejected(f"{moved.origin} has other inputs")
        inputs = [facts[number] for number in hint.premises]
        steps.append(Application(goal, hint, moved, plain, inputs, hint.guess))
        facts.append(infer(steps[-1]))
        if steps[-1].faults and goal.plain.is_open:  # each later comparison of sizes would only split a lost case
            return Derivation(goal, steps, facts, Conclusion((), empty=False))
    if not steps or (steps[-1].moved, steps[-1].plain) != (goal.moved.output, goal.plain.output):
        raise Rejected("it stops short of the output")
    return Derivation(goal, steps, facts, conclude(goal, facts[-1]))
