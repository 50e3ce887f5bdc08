"""The offenders: the layers that would break the claim if all the others were mended."""

from collections.abc import Sequence
from itertools import groupby

from symconv.claims.motions import Edge
from symconv.graph.primitives import Pad
from symconv.proofs.blame.rounding import is_nearly_balanced
from symconv.proofs.blame.suspects import loss, suspects, with_signs_traced
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.axis_rules import infer_axis
from symconv.proofs.checker.facts import AxisMap, Fact
from symconv.proofs.checker.faults import Fault, FaultKind
from symconv.proofs.checker.offsets import aligned_offset, is_whole
from symconv.proofs.checker.replay import Derivation

AT_ANY_SIZE = (
    FaultKind.WEIGHTS,
    FaultKind.PARAMETERS,
    FaultKind.FORMULA,
    FaultKind.SIGNS,
    FaultKind.ANISOTROPY,
    FaultKind.POSITION,
    FaultKind.DIRECTION,
)
# Whether a layer does these depends on what reaches it.
_INHERITED = {FaultKind.STRIDE, FaultKind.SKEW, FaultKind.BOUNDARY, FaultKind.SEAM, FaultKind.TABLE, FaultKind.BRANCHES}


def offences(derivation: Derivation) -> list[Fault]:
    """Faults in the order of the layers, then those of the conclusion that no layer accounts for."""
    goal, _, _, (final, _) = derivation
    lingering = suspects(derivation)
    # A global pool does no harm of its own where a layer before it has disturbed the values that it pools.
    disturbed = {
        fault.axis: number
        for number, fault, _ in sorted(lingering, key=lambda suspect: -suspect.step)
        if goal.edge in (Edge.TORUS, Edge.BLANK) or goal.turning.turns(fault.axis or 0)
    }
    failed = [
        (number, fault, True)
        for number, fault in with_signs_traced(derivation)
        if fault.kind is not FaultKind.GLOBAL or number <= disturbed.get(fault.axis, number)
    ]
    guilty = {fault.node.origin for _, fault, _ in failed}
    charged = sorted([*failed, *(s for s in lingering if s.fault.node.origin not in guilty)], key=lambda s: s[0])
    trial = _Trial(derivation)
    found = [upheld for number, fault, _ in charged if (upheld := trial.upheld(number, fault))]
    found = found or [fault for _, fault, is_first in charged if is_first][:1]
    return found + [fault for fault in final if not found or fault.kind is FaultKind.MOVES]


class _Trial:
    """Judges each layer of a derivation alone, on inputs for which the claim holds."""

    def __init__(self, derivation: Derivation) -> None:
        self._derivation, steps = derivation, derivation.steps
        runs = [list(run) for _, run in groupby(range(len(steps)), lambda number: steps[number].moved.origin)]
        self._layers = {number: run for run in runs for number in run}
        self._readers = {premise: number for number, step in enumerate(steps) for premise in step.hint.premises}
        self._lost_order = False

    def upheld(self, number: int, fault: Fault) -> Fault | None:
        """The fault that the layer of a step has by itself, if any. They must be asked for in order."""
        goal, axis = self._derivation.goal, fault.axis
        if fault.kind is FaultKind.WEIGHTS:
            # Behind filters that do not match, nothing tells how the channels would have changed places.
            step, was_lost, self._lost_order = self._derivation.steps[number], self._lost_order, True
            return None if was_lost and step.moved.inputs[0].channels > 1 and is_nearly_balanced(step) else fault
        if fault.kind not in _INHERITED or axis is None or goal.plain.infinite:
            return fault
        if not goal.turning.turns(axis) and (goal.edge is not Edge.TORUS or fault.kind is FaultKind.STRIDE):
            return fault
        layer = self._layers[number]
        if any(self._alone(both, axis) is None for both in self._with_padding(layer)):
            return None
        return self._alone(layer, axis)

    def _with_padding(self, layer: list[int]) -> list[list[int]]:
        """A layer that only pads is judged with the one that reads it too, which may undo what it does."""
        steps = self._derivation.steps
        pairs = [(self._layers[premise], layer) for premise in steps[layer[0]].hint.premises]
        pairs += [(layer, self._layers[self._readers[layer[-1]]])] if layer[-1] in self._readers else []
        return [first + second for first, second in pairs if all(isinstance(steps[n].moved.op, Pad) for n in first)]

    def _alone(self, numbers: Sequence[int], axis: int) -> Fault | None:
        """How some steps break the claim along an axis, if all that they read is mended."""
        _, steps, facts, _ = self._derivation
        mended: dict[int, Fact] = {}
        since: Fault | None = None
        for number in numbers:
            old = steps[number]
            inputs = [
                mended.get(n) or _with(facts[n], axis, _mended(steps[n], facts[n], axis)) for n in old.hint.premises
            ]
            step = Application(old.goal, old.hint, old.moved, old.plain, inputs, old.guess)
            is_plain = old.hint.alone is None and all(fault.kind in _INHERITED for fault in old.faults) and inputs
            along = infer_axis(step, axis, facts[number].maps[axis].sign) if is_plain else facts[number].maps[axis]
            if step.faults:
                return step.faults[0]
            mended[number] = _with(facts[number], axis, along)
            kind = loss(step, mended[number], axis)
            since = None if kind is None else since or Fault(step.moved, kind, axis)
        return since


def _with(fact: Fact, axis: int, along: AxisMap) -> Fact:
    return fact._replace(maps=(*fact.maps[:axis], along, *fact.maps[axis + 1 :]))


def _mended(step: Application, fact: Fact, axis: int) -> AxisMap:
    """The map after a step, had the claim held there."""
    along, (side, _) = fact.maps[axis], step.sides(axis)
    if along.offset is None or loss(step, fact, axis) is None:
        return along
    if step.goal.turning.turns(axis):
        return AxisMap(along.sign, aligned_offset(along.sign, side), None, along.scale)
    return AxisMap(along.sign, along.offset if is_whole(along.offset) else 0, side, along.scale)
