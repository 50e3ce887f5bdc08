"""Why a relation was not proved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from symconv.claims.relations import Relation
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Join, Reduce, Scan
from symconv.proofs.blame.causes import cause, unseen
from symconv.proofs.blame.cuts import cuts_of
from symconv.proofs.blame.offences import AT_ANY_SIZE, offences
from symconv.proofs.blame.rounding import Forgiven, Pairs, forgiving
from symconv.proofs.checker.conclusion import Conclusion
from symconv.proofs.checker.facts import AxisMap, Fact
from symconv.proofs.checker.faults import Fault, FaultKind
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.replay import Derivation, derive
from symconv.proofs.prover.drafts import with_guesses
from symconv.proofs.prover.exchanging import Exchanges
from symconv.proofs.prover.pairing import in_step
from symconv.rewrites.merging import merged_chunks
from symconv.rewrites.regrouping import regrouped
from symconv.wording import listed


class Charge(NamedTuple):
    """A fault, with the derivation that found it."""

    derivation: Derivation
    fault: Fault

    @property
    def layer(self) -> str | None:
        """The name of the layer at fault, unless the model as a whole is."""
        return None if self.fault.final or self.fault.kind is FaultKind.CENTRE else self.fault.node.origin.name


@dataclass(frozen=True, eq=False)
class Failure:
    """A ``relation`` that was not proved for the model's ``output``, and a ``note`` or a derivation that tells why.

    ``find_derivation`` is called only when the blame is asked for. An ``empty`` relation compares nothing. Once the
    claim is refuted, the charges that were ``upheld`` are those that a result names.
    """

    relation: Relation | None = None
    note: str = ""
    find_derivation: Callable[[], Derivation] | None = None
    empty: bool = False
    output: str = ""
    upheld: tuple[Charge, ...] = ()

    @classmethod
    def of(cls, goal: Goal, first: Derivation | None) -> Failure:
        """For the first goal of a relation. ``first`` is its derivation, if its runs are wired alike."""
        relation = goal.relation
        if first is None:
            both = (_against_itself(goal, graph) for graph in (goal.plain, goal.moved))
            if alone := next((own for own in both if own.faults), None):
                return cls(relation, find_derivation=lambda: alone)
            return cls(relation, "the model is made of other operations at the turned shape.")
        empty = first.conclusion.empty and goal.plain.opaque is None
        return cls(relation, _why_empty(goal) if empty else "", partial(_most_telling, first), empty)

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
    def charges(self) -> tuple[Charge, ...]:
        derivation = self.derivation
        return self.upheld or (() if derivation is None else tuple(Charge(derivation, fault) for fault in self.faults))

    @property
    def offenders(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(charge.layer for charge in self.charges if charge.layer is not None))

    def causes(self, most: int, *, refuted: bool) -> tuple[list[str], tuple[str, ...]]:
        """A sentence on the first fault of each kind, and the names of the offenders that those leave out."""
        firsts: dict[FaultKind, Charge] = {}
        for charge in self.charges:
            firsts.setdefault(charge.fault.kind, charge)
        # An output that moves outweighs whatever else is wrong with an invariance.
        leading = sorted(firsts.values(), key=lambda charge: charge.fault.kind is not FaultKind.MOVES)[:most]
        sentences, named = [cause(*charge, refuted=refuted) for charge in leading], {charge.layer for charge in leading}
        return [self.note, *sentences], tuple(name for name in self.offenders if name not in named)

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


def _why_empty(goal: Goal) -> str:
    region, why, way_out = (
        goal.relation.region,
        "the frames do not overlap",
        "a larger shape, or a smaller shift or margin",
    )
    if region.interior and (node := next((x for x in goal.plain.nodes if isinstance(x.op, Reduce | Scan)), None)):
        why, way_out = (
            f"{node.origin} reads up to the boundary, which spoils every position",
            "margin= in place of interior=",
        )
    elif region.margin:
        why = "the margin leaves no shared position"
    elif region.interior:
        why = "the boundary spoils every shared position"
    return f"there is nothing to compare: {why}. Use {way_out}."


def _against_itself(goal: Goal, graph: Graph) -> Derivation:
    """Held against itself, the trace of one run still shows which layers fail whatever their size."""
    goal = replace(goal, moved=graph, plain=graph)
    derivation = derive(goal, with_guesses(goal, in_step(graph, graph) or ()))
    for step in derivation.steps:
        step.faults[:] = [fault for fault in step.faults if fault.kind in AT_ANY_SIZE]
    nothing_known = [Fact(tuple(map(AxisMap, fact.signs))) for fact in derivation.facts]
    return Derivation(goal, derivation.steps, nothing_known, Conclusion((), empty=False))


def _most_telling(first: Derivation) -> Derivation:
    """Chunks that add up to a whole layer take no blame, nor parts that hold once a turn exchanges their branches."""
    declared = first.goal
    simpler = {graph: _simplified(graph, turns=declared.edge is None) for graph in {declared.moved, declared.plain}}
    goal = replace(declared, moved=simpler[declared.moved], plain=simpler[declared.plain])
    is_merged = goal.plain is not declared.plain and any(isinstance(node.op, Join) for node in declared.plain.nodes)
    may_exchange = goal.edge is None and any(node.inputs[1:] for node in goal.plain.nodes)
    if not (is_merged or may_exchange) or (hints := in_step(goal.moved, goal.plain)) is None:
        return first
    derivation = derive(goal, Exchanges(goal).completed(hints) if may_exchange else with_guesses(goal, hints))
    return first if derivation.holds else derivation


def _simplified(graph: Graph, *, turns: bool) -> Graph:
    """Within each layer, so that none is blamed for a crop of the one before it."""
    flat = regrouped(graph, _ends_of_layers(graph)) if turns else graph
    return merged_chunks(flat, _ends_of_layers(flat))


def _ends_of_layers(graph: Graph) -> set[Node]:
    return {graph.nodes[place] for place in cuts_of(graph)}
