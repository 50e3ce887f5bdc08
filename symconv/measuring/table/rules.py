"""Asks the checker's rules how each inner map moves, and what each layer breaks by itself. Nothing here is a proof."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from symconv.claims.motions import Edge
from symconv.graph.nodes import Graph, Node
from symconv.measuring.changes import Move
from symconv.measuring.expectations import Pose
from symconv.measuring.grids import Grid
from symconv.proofs.blame.rounding import nearest_filters
from symconv.proofs.blame.suspects import losing
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.channels import ChannelMap, Comparison, applied, is_unsigned, same_map
from symconv.proofs.checker.conclusion import Conclusion
from symconv.proofs.checker.facts import AxisMap, Fact
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.offsets import aligned_offset, quotient
from symconv.proofs.checker.replay import Derivation
from symconv.proofs.checker.rules import infer
from symconv.proofs.prover.drafts import with_guesses
from symconv.proofs.prover.matching import match
from symconv.proofs.prover.pairing import in_step
from symconv.rewrites.programs import GraphProgram

_NEAR = 0.25  # of their norm: filters that differ by less are taken to change places


@dataclass(slots=True, eq=False)
class _Near(Application):
    """An application that notes a fault where filters only nearly change places, but goes on as if they did."""

    def matched(self, comparison: Comparison, kind: FaultKind) -> ChannelMap:
        if self.allows(comparison, channels := self.guess(comparison)):
            return channels
        if (channels := match(comparison)) is not None and self.allows(comparison, channels):
            return channels
        self.require(False, kind)
        moved, plain = comparison.values[0]
        if moved.dtype.kind != "f" or plain.dtype.kind != "f" or moved.shape != plain.shape:
            return None
        # One filter without a likeness spares a large trained layer the full comparison.
        one = moved[len(moved) // 2]
        if abs(plain @ one).max() < (1 - _NEAR) * (one @ one):
            return None
        channels = nearest_filters(comparison)
        gap, gap_in_place = (float(np.linalg.norm(moved - applied(own, plain))) for own in (channels, None))
        return channels if gap < _NEAR * min(float(np.linalg.norm(moved)), gap_in_place) else None


def _applied(old: Application, inputs: list[Fact]) -> tuple[Application, Fact]:
    step = _Near(old.goal, old.hint, old.moved, old.plain, inputs, old.guess)
    return step, infer(step)


class Rules:
    """The rules on the graphs of the two runs under a ``move``. All is asked by the nodes of the ``plain`` one.

    A map moves as the input does, at its own stride. Where the rules find that it lies off centre under a turn, or
    that its channels change places, it does that too, unless the claim is lost with it. ``output`` is ``None`` if the
    graphs stop short of the model's.
    """

    def __init__(self, move: Move, plain: Graph, moved: Graph, output: Node | None) -> None:
        # Both frames are cut from a scene, also under an invariance.
        edge = Edge.SCENE if move.motion.edge is Edge.BLANK else move.motion.edge
        relation = replace(move.relation, motion=move.motion._replace(edge=edge))
        self._move, self._output = move, output
        self._goal = goal = Goal.of(relation if output else replace(relation, output_channels=None), moved, plain)
        steps, facts = list[Application](), list[Fact]()
        for hint in with_guesses(goal, in_step(moved, plain) or ()):
            nodes = moved.nodes[hint.moved], plain.nodes[hint.plain]
            asked = Application(goal, hint, *nodes, [], partial(_guessed, hint.channels))
            step, fact = _applied(asked, [facts[number] for number in hint.premises])
            steps.append(step)
            facts.append(fact)
        self._steps = dict(zip(plain.nodes, steps, strict=True))
        self._facts = dict(zip(plain.nodes, facts, strict=True))
        derivation, last = Derivation(goal, steps, facts, Conclusion((), empty=False)), [len(steps) - 1]
        failing = (step for step in steps if any(fault.axis is not None for fault in step.faults))
        starts = [number for step in failing for number in step.hint.premises] + last
        self._skewed = {plain.nodes[n] for n, *_ in losing(derivation, starts * (edge is None), _skew)}
        is_lost = output is not None and self.channels(output) is None
        self._permuted = {plain.nodes[n] for n, *_ in losing(derivation, last * is_lost, _permutation)}

    def channels(self, node: Node) -> ChannelMap:
        found = self._facts[node].channels
        if node is not self._output:
            return None if node in self._permuted else found
        is_allowed = self._goal.relation.output_channels == "any" and is_unsigned(found)
        return found if is_allowed else self._goal.output_channels

    def pose(self, node: Node, grid: Grid) -> Pose:
        if node is self._output:
            return self._move.pose(grid) if self._goal.relation.follows else Pose.still(len(grid.sides))
        # A map that was padded is longer than the ring.
        moving = (number for number, shift in enumerate(self._goal.shifts) if shift and grid.axes[number] is not None)
        ring = self._goal.plain.input.sides
        pose = self._move.pose(grid, wraps=all((grid.sides[k] - 1) * grid.stride(k) < ring[k] for k in moving))
        if node in self._skewed or self._goal.edge is not None:
            return pose
        return pose._replace(offsets=tuple(map(_off_centre, self._facts[node].maps, self._steps[node].moved.sides)))

    def _fact(self, node: Node, pose: Pose) -> Fact:
        """What holds of a map that takes its ``pose``."""
        maps, found, moved = [], self._facts[node], self._steps[node].moved
        for axis, (sign, slide) in enumerate(zip(pose.orientation.signs, pose.offsets, strict=True)):
            offset = quotient(aligned_offset(sign, moved.sides[axis]) - sign * slide, 1)
            modulus = moved.sides[axis] if pose.wraps and slide else None
            maps.append(AxisMap(sign, offset, modulus, found.maps[axis].scale) if moved.grid[axis] else AxisMap(sign))
        return Fact(tuple(maps), self.channels(node), found.order)

    def alone(self, program: GraphProgram, poses: Mapping[Node, Pose]) -> tuple[list[FaultKind], dict[Node, Fact]]:
        """The faults of a layer whose inputs take their ``poses``, and what is then known of its outputs."""
        facts, kinds = {x: self._fact(x, poses[x]) for x in program.inputs}, list[FaultKind]()
        for node in program.computed:
            step, facts[node] = _applied(self._steps[node], [facts[x] for x in node.inputs])
            kinds += [fault.kind for fault in step.faults]
        shortfalls = [kind for x in program.outputs for kind in self._shortfalls(x, facts[x], poses[x])]
        # After a fault, the rules only guess where the output lies.
        kinds += [kind for kind in shortfalls if not kinds or kind in (FaultKind.BOUNDARY, FaultKind.MOVES)]
        return kinds, {node: facts[node] for node in program.outputs}

    def _shortfalls(self, node: Node, fact: Fact, pose: Pose) -> Iterator[FaultKind]:
        """How a ``fact`` says less than that the map takes its ``pose``."""
        wanted = self._fact(node, pose)
        if not same_map(fact.channels, wanted.channels):
            yield FaultKind.PERMUTES
        for found, along in zip(fact.maps, wanted.maps, strict=True):
            is_constant = along.offset is None or found.offset is None
            is_in_place = is_constant or (found.sign == along.sign and found.covers(along.offset, along.modulus))
            if not is_in_place and node is self._output and not self._goal.relation.follows:
                yield FaultKind.MOVES
            elif not is_in_place:
                yield FaultKind.SEAM if pose.wraps else FaultKind.SKEW
            elif not found.is_clean:
                yield FaultKind.BOUNDARY


def _guessed(channels: ChannelMap, _: Comparison) -> ChannelMap:
    return channels


def _off_centre(along: AxisMap, side: int) -> Fraction:
    """How far a turned map slides."""
    return Fraction(0 if along.offset is None else along.sign * (aligned_offset(along.sign, side) - along.offset))


def _skew(step: Application, fact: Fact) -> FaultKind | None:
    return FaultKind.SKEW if any(map(_off_centre, fact.maps, step.moved.sides)) else None


def _permutation(step: Application, fact: Fact) -> FaultKind | None:
    return None if fact.channels is None else FaultKind.PERMUTES
