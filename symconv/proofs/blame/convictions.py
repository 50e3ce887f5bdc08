"""The offenders once a claim is refuted: no longer where a proof stops, but what breaks the claim."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from symconv.claims.motions import AnyOffset, Motion
from symconv.claims.relations import Relation
from symconv.graph.nodes import Node
from symconv.graph.primitives import Window
from symconv.proofs.blame.failure import Charge, Failure
from symconv.proofs.blame.stretches import stretches
from symconv.proofs.blame.suspects import loss
from symconv.proofs.checker.channels import is_unsigned
from symconv.proofs.checker.faults import Fault, FaultKind
from symconv.proofs.checker.replay import Derivation


def further_relations(relations: Sequence[Relation], failure: Failure) -> Iterator[Relation]:
    """Those of a claim that may have other offenders than the refuted one. Of all shifts, one step along each axis."""
    assert failure.derivation is not None and failure.relation is not None
    # Where every turn leaves the shape as it is, what keeps some turns keeps their products.
    is_square, asked = len(set(failure.derivation.goal.plain.input.sides)) == 1, [failure.relation]
    for relation in relations:
        if not isinstance(motion := relation.motion, Motion):
            continue
        offsets = [motion.offsets[axis] for axis in motion.axes]
        if any(isinstance(offset, AnyOffset) for offset in offsets):
            units = ([int(k == axis) for k in range(len(offsets))] for axis, own in enumerate(offsets) if own != 0)
            yield from (unit for unit in map(relation.by, units) if unit != failure.relation)
        elif motion.edge is None and relation not in asked and not (is_square and _is_generated(relation, asked)):
            asked.append(relation)
            yield relation


def _is_generated(relation: Relation, generators: Sequence[Relation]) -> bool:
    motions = (own.motion for own in (relation, *generators) if isinstance(own.motion, Motion))
    wanted, *steps = (tuple(zip(motion.source, motion.signs, strict=True)) for motion in motions)
    found = list(steps)
    for turn in found:
        found += {tuple((turn[k][0], turn[k][1] * sign) for k, sign in step) for step in steps}.difference(found)
    return wanted in found


def convicted(failure: Failure, others: Iterator[Failure]) -> Failure:
    """``failure`` with the charges that stand, and those that ``others`` of the claim's relations add."""
    if (derivation := failure.derivation) is None or derivation.goal.plain.opaque:
        return failure
    charges = _standing(failure)
    if all(charge.layer is None for charge in charges) and FaultKind.MOVES not in failure.kinds:
        # All that is wrong may be the channels' order. Or the counterexample is rarer than the trials could show.
        broken = stretches(failure, {*derivation.goal.moved.nodes}, may_permute=False).broken
        charges = (_observed(derivation, broken[0]),) if broken else failure.charges
    for other in others:
        known = {charge.layer for charge in charges}
        if _compares_something(other) and not known.issuperset(other.offenders):
            charges += tuple(charge for charge in _standing(other) if charge.layer not in known | {None})
    layers = dict.fromkeys(node.origin.name for node in derivation.goal.plain.nodes[1:])
    order: dict[str | None, int] = {name: place for place, name in enumerate(layers)}
    return replace(failure, upheld=tuple(sorted(charges, key=lambda charge: order.get(charge.layer, len(order)))))


def _compares_something(failure: Failure) -> bool:
    """Frames that are one pixel wide share none after a shift, whatever the rules make of the outputs."""
    if failure.derivation is None or failure.empty:
        return False
    goal = failure.derivation.goal
    return not any(shift != 0 and side == 1 for shift, side in zip(goal.shifts, goal.plain.input.sides, strict=True))


def _standing(failure: Failure) -> tuple[Charge, ...]:
    """The charges less those against sound stretches, and one more for each broken layer that the rules overlook."""
    derivation, faults = failure.derivation, [fault for fault in failure.faults if not fault.final]
    assert derivation is not None
    charged = {fault.node for fault in faults if fault.kind is not FaultKind.CENTRE}
    permuting = {fault.node for fault in faults if fault.kind is FaultKind.PERMUTES}
    found = stretches(failure, charged - permuting, may_permute=True)
    cleared = found.sound - permuting
    if permuting:
        cleared |= permuting & stretches(failure, permuting, may_permute=False).sound
    overlooked = [layer for layer in found.broken if charged.isdisjoint(layer) and not _is_excused(failure, layer)]
    kept = (charge for charge in failure.charges if charge.layer is None or charge.fault.node not in cleared)
    return (*kept, *(_observed(derivation, layer) for layer in overlooked))


def _is_excused(failure: Failure, layer: Sequence[Node]) -> bool:
    """Whether the rules know better than a trial of the layer alone."""
    assert failure.derivation is not None
    goal, steps, facts, _ = failure.derivation
    if goal.plain.infinite:  # the whole model sets the centre of a turn, so only that can escape the rules
        return failure.kinds.isdisjoint({FaultKind.CENTRE, FaultKind.STRIDE})
    own = [number for number, step in enumerate(steps) if step.moved in layer]
    if not own or (not goal.relation.follows and layer[-1] is goal.moved.output):
        return True
    if not is_unsigned(facts[own[-1]].channels):  # a later layer undoes the signs
        return True
    kinds = {fault.kind for number in own for fault in steps[number].faults}
    if FaultKind.WEIGHTS in kinds:  # they might match if an earlier layer's filters did, and permuted its channels
        return any(x.channels > 1 for node in layer for x in node.inputs if x not in layer)
    if FaultKind.BRANCHES in kinds:  # no later window parts them again
        return False
    lost = [axis for axis in range(goal.plain.ndim) if loss(steps[own[-1]], facts[own[-1]], axis)]
    return bool(lost) and goal.edge is None and all(_is_regained(failure.derivation, own[-1], axis) for axis in lost)


def _is_regained(derivation: Derivation, number: int, axis: int) -> bool:
    """Whether a later window makes up for a lopsided map, before anything else goes wrong along that axis."""
    for step, fact in zip(derivation.steps[number + 1 :], derivation.facts[number + 1 :], strict=True):
        if any(fault.axis == axis for fault in step.faults):
            return False
        if isinstance(step.moved.op, Window) and loss(step, fact, axis) is None:
            return True
    return False


def _observed(derivation: Derivation, layer: Sequence[Node]) -> Charge:
    return Charge(derivation, Fault(layer[-1], FaultKind.OBSERVED))
