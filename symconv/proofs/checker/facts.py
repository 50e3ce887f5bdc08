"""What a proof knows about each tensor, and the place at which a rule is applied.

A proof follows two runs of the model: the plain one, and the one on the moved input. The fact about a pair of their
tensors is ``moved[c, p] = plain[channels(c), q]``, for all positions p and q that every axis's track pairs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from symconv.arguments import Whole
from symconv.claims.properties import Case, Property
from symconv.graph.background import blank_nodes
from symconv.graph.nodes import Graph, Node
from symconv.graph.spans import Spans
from symconv.proofs.checker.channels import ChannelMap, Comparison
from symconv.proofs.checker.lemmas import Turning
from symconv.proofs.checker.wholes import congruent
from symconv.proofs.steps import Step

Run = tuple[int, int]


class Track(NamedTuple):
    """Pairs p with q if ``q = sign * p + offset`` (mod ``modulus``), both exist, and neither is ``unknown``.

    Without an offset, both tensors are constant along the axis and every p pairs with every q. ``scale`` is this
    tensor's pixels per input pixel. With a ``support``, the two are views of one tensor that extends for ever along
    the axis and is constant outside that run. Fields in pairs are for the moved run, then the plain one.
    """

    offset: Whole | None = None
    modulus: int | None = None
    scale: Whole | None = None
    unknown: tuple[Spans, Spans] = ((), ())
    support: tuple[Run, Run] | None = None

    @property
    def clean(self) -> bool:
        return not (self.unknown[0] or self.unknown[1])

    def covers(self, offset: Whole, modulus: int | None = None) -> bool:
        """Whether the pairs with this offset and modulus are among the track's."""
        if self.offset is None:
            return True
        finer = modulus is None or (self.modulus is not None and modulus % self.modulus == 0)
        return finer and congruent(offset, self.offset, self.modulus)


class Fact(NamedTuple):
    """``signs`` are those of the tracks: the claim's, until a run reverses an axis.

    ``order`` is set for a bag, whose positions were shuffled by those tracks and then made channels.
    """

    tracks: tuple[Track, ...]
    signs: tuple[int, ...]
    channels: ChannelMap = None
    order: tuple[Any, ...] | None = None


@dataclass(frozen=True, eq=False)
class Setting:
    """One case of a claim, in terms of the graphs' spatial axes.

    ``shifts`` are zero for a flip or turn. With ``wraps``, the moved input is a roll of the plain one; with
    ``framed``, both are views of a scene that is zero outside them. With ``turns_kernels``, the moved run has every
    kernel turned as well.
    """

    claim: Property
    case: Case
    moved: Graph
    plain: Graph
    turning: Turning
    shifts: tuple[Whole, ...]
    input_channels: ChannelMap = None
    output_channels: ChannelMap = None
    wraps: bool = False
    framed: bool = False
    turns_kernels: bool = False

    @cached_property
    def blank(self) -> dict[Node, bool]:
        """The plain nodes whose background is zero, and whether training could change that."""
        always = blank_nodes(self.plain, trained=False)
        return {node: node not in always for node in blank_nodes(self.plain)}

    def signed(self, signs: tuple[int, ...]) -> Setting:
        """The setting as it looks from a fact with these ``signs``."""
        return self if signs == self.turning.signs else replace(self, turning=Turning(self.turning.source, signs))

    def partner(self, end: str, position: Any, shifts: Any) -> tuple[Any, ...]:
        """The plain position of the "input" or "output" that a moved one shows, if that end moves by ``shifts``."""
        sides, turning = getattr(self.plain, end).sides, self.turning
        offsets = [aligned_offset(sign, sides[k]) - shift for k, sign, shift in zip(*turning, shifts, strict=True)]
        found = turning.partner(position, offsets)
        return tuple(i % side if self.wraps and side else i for i, side in zip(found, sides, strict=True))

    def turns(self, axis: int) -> bool:
        return (self.turning.source[axis], self.turning.signs[axis]) != (axis, 1)


class Fault(NamedTuple):
    """A side condition that does not hold at a node of the moved run, or, with ``final``, of the conclusion."""

    node: Node
    kind: str
    axis: int | None = None
    final: bool = False


@dataclass(slots=True, eq=False)
class Site:
    """A rule's work on one pair of nodes. Moved input i goes with plain input ``pairing[i]``, by ``inputs[i]``.

    With ``alone``, only the moved (0) or the plain (1) run takes a step, which reverses axes. ``guess`` proposes
    channel maps, with ``renumbers`` even where the identity would do, and ``tracks`` are those proposed for a
    constant; none of them is trusted. The rule notes what it relied on in ``lemmas``, ``conditions`` and
    ``reads_weights``, and what failed in ``faults``.
    """

    setting: Setting
    moved: Node
    plain: Node
    inputs: list[Fact]
    pairing: tuple[int, ...]
    guess: Callable[[Comparison], ChannelMap]
    tracks: tuple[Track, ...] | None = None
    renumbers: bool = False
    alone: int | None = None
    faults: list[Fault] = field(default_factory=list)
    lemmas: list[tuple[str, tuple[Step, ...]]] = field(default_factory=list)
    conditions: list[tuple[Whole, ...]] = field(default_factory=list)
    reads_weights: bool = False

    def require(self, condition: object, kind: str, axis: int | None = None) -> bool:
        if not condition:
            self.faults.append(Fault(self.moved, kind, axis))
        return bool(condition)

    def is_blank(self, node: Node) -> bool:
        """Whether the background of a plain node is zero, which the rule then relies on."""
        self.reads_weights |= self.setting.blank.get(node, False)
        return node in self.setting.blank

    def axes(self, axis: int) -> tuple[tuple[Node, int], tuple[Node, int]]:
        """Each run's node, with the axis that goes with the moved ``axis``."""
        return (self.moved, axis), (self.plain, self.setting.turning.source[axis])

    @property
    def in_place(self) -> bool:
        return self.pairing == tuple(range(len(self.pairing)))

    @property
    def ops(self) -> tuple[Any, Any]:
        return self.moved.op, self.plain.op

    def op_axes(self, axis: int) -> tuple[tuple[Any, int], tuple[Any, int]]:
        return (self.moved.op, axis), (self.plain.op, self.setting.turning.source[axis])

    def input_sides(self, axis: int) -> tuple[Whole, Whole]:
        return self.moved.inputs[0].sides[axis], self.plain.inputs[0].sides[self.setting.turning.source[axis]]


def aligned_offset(sign: int, side: Whole) -> Whole:
    """The offset at which an axis of ``side`` pixels maps onto itself."""
    return side - 1 if sign < 0 and side is not None else 0


def is_aligned(track: Track, sign: int, sides: tuple[Whole, Whole]) -> bool:
    """Whether the track pairs each end of one finite axis with an end of the other."""
    return sides[0] == sides[1] and track.covers(aligned_offset(sign, sides[0]))
