"""Finds the steps of a derivation after which a claim stays lost.

Padding and lopsided windows are no faults in themselves, since a later layer may undo or crop what they did. They
count from the layer after which the claim never holds again.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from symconv.claims.motions import Edge
from symconv.graph.nodes import Node
from symconv.graph.primitives import Attend, Join, Pad, Position, Spread
from symconv.graph.spans import intersection, padding_of
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.axis_rules import pooling_domain
from symconv.proofs.checker.channels import is_unsigned
from symconv.proofs.checker.facts import Fact
from symconv.proofs.checker.faults import Fault, FaultKind
from symconv.proofs.checker.pixels import inside_margin
from symconv.proofs.checker.replay import Derivation
from symconv.proofs.checker.rules import infer
from symconv.proofs.prover.matching import match


class Suspect(NamedTuple):
    """A fault at the step numbered ``step``, which ``is_first`` if the claim still held at its inputs."""

    step: int
    fault: Fault
    is_first: bool


def suspects(derivation: Derivation) -> list[Suspect]:
    goal, steps, _, (final, _) = derivation
    last, found = [len(steps) - 1], []
    starts = [number for step in steps if step.faults for number in step.hint.premises]
    for axis in () if goal.plain.infinite else range(goal.plain.ndim):
        at_end = any(fault.axis == axis and fault.kind is not FaultKind.MOVES for fault in final)
        for number, kind, is_first in losing(derivation, starts + last if at_end else starts, partial(loss, axis=axis)):
            node = steps[number].moved
            pads = _has_boundary(node, axis)
            is_tried_alone = goal.turning.turns(axis) or goal.edge is Edge.TORUS
            if is_first or is_tried_alone or (kind is FaultKind.BOUNDARY and pads):
                found.append(Suspect(number, Fault(node, kind, axis), is_first))
    if any(fault.kind is FaultKind.CHANNELS for fault in final):
        for number, kind, is_first in losing(derivation, last, _permutes):
            if is_first:
                found.append(Suspect(number, Fault(steps[number].moved, kind), is_first))
    return found


def _has_boundary(node: Node, axis: int) -> bool:
    if isinstance(node.op, Attend):
        return node.op.band(axis) is not None
    if isinstance(node.op, Join):
        return node.op.axis == axis
    return isinstance(node.op, Pad) and bool(padding_of(node.op, axis, node.inputs[0].sides[axis]))


def losing(
    derivation: Derivation, starts: list[int], lost: Callable[[Application, Fact], FaultKind | None]
) -> Iterator[tuple[int, FaultKind, bool]]:
    """The steps from which the claim stays lost up to a start, how, and whether it still held at their inputs."""
    goal, steps, facts, _ = derivation
    readers = {premise: step for step in steps for premise in step.hint.premises}

    @cache
    def kind_at(number: int) -> FaultKind | None:
        return lost(steps[number], facts[number])

    def before(number: int) -> Iterator[int]:
        """The steps before it at which the claim is lost. That it holds in the middle of a layer does not count."""
        pending = list(steps[number].hint.premises)
        for earlier in pending:
            if kind_at(earlier):
                yield earlier
            elif is_halfway(steps[earlier].moved, readers[earlier].moved, steps[number].moved):
                pending += steps[earlier].hint.premises

    def is_halfway(node: Node, reader: Node, later: Node) -> bool:
        """A layer may pad before it reads, or work on blocks, of which a margin hides more than of pixels."""
        if isinstance(node.op, Pad | Spread):
            return node.origin == reader.origin
        return bool(goal.relation.region.margin) and node.origin.name == later.origin.name and node.sides != later.sides

    reached = set(starts)
    for number in reversed(range(len(steps))):
        if number in reached and (kind := kind_at(number)):
            reached.update(earlier := list(before(number)))
            yield number, kind, not earlier


def with_signs_traced(derivation: Derivation) -> Iterator[tuple[int, Fault]]:
    """The faults of each step. Where negated channels make one fail, the layer that negated them is at fault."""
    goal, steps, _, _ = derivation
    is_meant = not (is_unsigned(goal.input_channels) and is_unsigned(goal.output_channels))
    for number, step in enumerate(steps):
        if is_meant or not step.faults or all(is_unsigned(fact.channels) for fact in step.inputs):
            yield from ((number, fault) for fault in step.faults)
            continue
        inputs = [fact if is_unsigned(fact.channels) else fact._replace(channels=None) for fact in step.inputs]
        alone = Application(goal, step.hint, step.moved, step.plain, inputs, match)
        infer(alone)
        if any(fault.axis is None for fault in step.faults):
            sources = losing(derivation, list(step.hint.premises), _negates)
            yield from ((first, Fault(steps[first].moved, kind)) for first, kind, is_first in sources if is_first)
        yield from ((number, fault) for fault in alone.faults if fault.kind in {own.kind for own in step.faults})


def _negates(step: Application, fact: Fact) -> FaultKind | None:
    return None if is_unsigned(fact.channels) else FaultKind.PERMUTES


def _permutes(step: Application, fact: Fact) -> FaultKind | None:
    is_allowed = is_unsigned(fact.channels) if step.goal.relation.output_channels == "any" else fact.channels is None
    return None if is_allowed else FaultKind.PERMUTES


def loss(step: Application, fact: Fact, axis: int) -> FaultKind | None:
    """How the claim fails along an axis if the model is cut off after a step."""
    goal, along, sides = step.goal, fact.maps[axis], step.sides(axis)
    if along.offset is None or isinstance(step.moved.op, Position):
        return None
    compared = inside_margin(step.moved, axis, goal.relation.region.margin)
    if any(intersection(spans, compared) for spans in along.unknown):
        return FaultKind.BOUNDARY
    keeps_values = pooling_domain(along._replace(unknown=((), ())), sides)
    if goal.turning.turns(axis):
        return None if (along.is_aligned(sides) if goal.relation.follows else keeps_values) else FaultKind.SKEW
    if keeps_values or goal.edge not in (Edge.TORUS, Edge.BLANK):
        return None
    if goal.edge is Edge.BLANK:
        return FaultKind.CUT if along.support else FaultKind.BACKGROUND
    return None if isinstance(step.moved.op, Pad) and step.moved.op.mode == "circular" else FaultKind.SEAM
