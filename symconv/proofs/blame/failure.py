"""Why a relation was not proved."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from symconv.claims.relations import Relation
from symconv.graph.nodes import Node
from symconv.proofs.blame.causes import cause, unseen
from symconv.proofs.blame.offences import offences
from symconv.proofs.blame.rounding import Forgiven, Pairs, forgiving
from symconv.proofs.checker.conclusion import Conclusion
from symconv.proofs.checker.facts import AxisMap, Fact
from symconv.proofs.checker.faults import Fault, FaultKind
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.replay import Derivation, derive
from symconv.proofs.prover.drafts import with_guesses
from symconv.proofs.prover.exchanging import Exchanges
from symconv.proofs.prover.pairing import in_step
from symconv.wording import listed


@dataclass(frozen=True, eq=False)
class Failure:
    """A ``relation`` that was not proved for the model's ``output``, and a ``note`` or a derivation that tells why.

    ``find_derivation`` is called only when the blame is asked for. An ``empty`` relation compares nothing.
    """

    relation: Relation | None = None
    note: str = ""
    find_derivation: Callable[[], Derivation] | None = None
    empty: bool = False
    output: str = ""

    @classmethod
    def of(cls, goals: Sequence[Goal], first: Derivation | None) -> Failure:
        """For the goals of one relation. ``first`` is the derivation of the first, if its runs are wired alike."""
        relation = goals[0].relation
        if first is None:
            if (alone := _against_itself(goals[0])).faults:
                return cls(relation, find_derivation=lambda: alone)
            return cls(relation, "the model is made of other operations at the turned shape.")
        empty = first.conclusion.empty and goals[0].plain.opaque is None
        return cls(relation, _why_empty(relation) * empty, partial(_most_telling, goals, first), empty)

    @property
    def is_located(self) -> bool:
        """Whether it tells at which layers the proof stopped, so that repairs can be looked for."""
        return self.find_derivation is not None

    @property
    def goal(self) -> Goal | None:
        """The goal that failed, if repairs can start from it."""
        return self.derivation.goal if self.derivation and FaultKind.OPAQUE not in self.kinds else None

    @property
    def remarks(self) -> list[tuple[str, str]]:
        """What else is known, each after its label."""
        return []

    @cached_property
    def _forgiven(self) -> Forgiven | None:
        return None if self.find_derivation is None else forgiving(self.find_derivation())

    @property
    def derivation(self) -> Derivation | None:
        """With the faults that are left once rounding is forgiven."""
        return self._forgiven and self._forgiven.derivation

    @property
    def rounding(self) -> dict[str, list[Pairs]]:
        """For each layer whose weights match only up to rounding, those that differ."""
        return {} if self._forgiven is None else self._forgiven.pairs

    @property
    def rounded(self) -> tuple[str, ...]:
        return tuple(self.rounding)

    @cached_property
    def faults(self) -> list[Fault]:
        """One fault of each kind for each layer, the culprit's first."""
        firsts: dict[object, Fault] = {}
        for fault in () if self.derivation is None else offences(self.derivation):
            firsts.setdefault((fault.final or fault.node.origin, fault.kind), fault)
        return list(firsts.values())

    @property
    def kinds(self) -> set[FaultKind]:
        return {fault.kind for fault in self.faults}

    @property
    def offenders(self) -> tuple[str, ...]:
        layers = (fault for fault in self.faults if not fault.final and fault.kind is not FaultKind.CENTRE)
        return tuple(dict.fromkeys(fault.node.origin.name for fault in layers))

    def causes(self, most: int, *, refuted: bool) -> tuple[list[str], tuple[str, ...]]:
        """A sentence on the first fault of each kind, and the names of the offenders that those leave out."""
        if (derivation := self.derivation) is None:
            return [self.note], ()
        first = {fault.kind: fault for fault in reversed(self.faults)}
        # An output that moves outweighs whatever else is wrong with an invariance.
        leading = sorted(first.values(), key=lambda f: (f.kind is not FaultKind.MOVES, self.faults.index(f)))[:most]
        named = {fault.node.origin.name for fault in leading if not fault.final}
        sentences = [self.note, *(cause(derivation, fault, refuted=refuted) for fault in leading)]
        return sentences, tuple(name for name in self.offenders if name not in named)

    def rounding_note(self) -> str:
        return f"the weights of {listed(self.rounded)} match only up to rounding, and a proof compares them exactly."


@dataclass(frozen=True, eq=False)
class Unseen(Failure):
    """The proof stops at an opaque ``node``. ``whose`` goes before the name of its layer."""

    node: Node | None = None
    whose: str = ""

    @property
    def offenders(self) -> tuple[str, ...]:
        return () if self.node is None else (self.node.origin.name,)

    def causes(self, most: int, *, refuted: bool) -> tuple[list[str], tuple[str, ...]]:
        assert self.node is not None
        return [self.whose + unseen(self.node, refuted=refuted)], ()


def _why_empty(relation: Relation) -> str:
    why = "the boundary spoils every shared position" if relation.region.interior else "the frames do not overlap"
    why = "the margin leaves no shared position" if relation.region.margin else why
    return f"there is nothing to compare: {why}. Use a larger shape, or a smaller shift or margin."


def _against_itself(goal: Goal) -> Derivation:
    """Held against itself, the plain trace still shows which layers treat the exchanged axes differently."""
    goal = replace(goal, moved=goal.plain)
    derivation = derive(goal, with_guesses(goal, in_step(goal.plain, goal.plain) or ()))
    for step in derivation.steps:
        step.faults[:] = [fault for fault in step.faults if fault.kind is FaultKind.ANISOTROPY]
    nothing_known = [Fact(tuple(map(AxisMap, fact.signs))) for fact in derivation.facts]
    return Derivation(goal, derivation.steps, nothing_known, Conclusion((), empty=False))


def _most_telling(goals: Sequence[Goal], first: Derivation) -> Derivation:
    """Under a turn, parts that hold once their branches change places take no blame."""
    flattest = next((goal for goal in goals if goal.plain is not goals[0].plain and not goal.rewriting), goals[0])
    has_branches = any(node.inputs[1:] for node in flattest.plain.nodes)
    if flattest.edge is None and has_branches and (hints := in_step(flattest.moved, flattest.plain)):
        derivation = derive(flattest, Exchanges(flattest).completed(hints))
        return first if derivation.holds else derivation
    return first
