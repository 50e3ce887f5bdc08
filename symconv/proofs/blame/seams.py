"""Says where and why two models may differ: above all, a tiler or a streamer and the whole model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from symconv.graph import lowerings
from symconv.graph.functions import Slot
from symconv.graph.identity import operation_key
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Combine, Join, Pad, Pointwise, Reduce, Spread, Window
from symconv.graph.spans import Spans, intersection, mapped, merged, pieces_of
from symconv.proofs.blame.causes import lines_of, padding_words
from symconv.proofs.blame.failure import Failure
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.certificates import Run
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.replay import Derivation
from symconv.rewrites.programs import GraphProgram
from symconv.rewrites.ranges import ranges_read
from symconv.sizes import is_open
from symconv.wording import joined, samples_text

_RUNS_SHOWN, _PIECES_MEASURED = 3, 4

_BLENDING = {lowerings.pointwise(name, Slot.INPUT, Slot.INPUT).function for name in ("add", "mul", "div")}

_BY_KIND = {
    FaultKind.WEIGHTS: "has other weights than {other}.",
    FaultKind.PARAMETERS: "has other parameters than {other}.",
    FaultKind.ANISOTROPY: "has another window or other axes than {other}.",
    FaultKind.BRANCHES: "joins maps that lie otherwise against each other than for {other}.",
    FaultKind.POSITION: "has other values at these positions than {other}.",
    FaultKind.TABLE: "picks the {lines} that it reads by the size of its input, and so others than {other}.",
    FaultKind.GLOBAL: "reads all {lines} at once, and is not given the same ones as {other}.",
    FaultKind.MEMORY: "remembers all that came before, and does not start where {other} does.",
    FaultKind.BLOCKS: "cuts the {lines} into blocks at other places than {other}.",
}


class Reason(NamedTuple):
    """A sentence on why two models may differ, and the layer that it is about."""

    sentence: str
    node: Node | None = None


@dataclass(frozen=True, eq=False)
class Disagreement(Failure):
    """Two models that were not proved equal: by the derivation that ``followed`` both, or else for a ``reason``."""

    followed: Derivation | None = None
    reason: Reason | None = None

    @property
    def is_located(self) -> bool:
        return True

    @cached_property
    def _reasons(self) -> list[Reason]:
        return [self.reason or Reason(self.note)] if self.followed is None else list(_reasons(self.followed))

    @property
    def offenders(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(node.origin.name for _, node in self._reasons if node is not None))

    def causes(self, most: int, *, refuted: bool) -> tuple[list[str], tuple[str, ...]]:
        return list(dict.fromkeys(sentence for sentence, _ in self._reasons))[:most], ()

    @property
    def remarks(self) -> list[tuple[str, str]]:
        derivation = self.followed
        if derivation is None or any(fault.kind is not FaultKind.BOUNDARY for fault in derivation.faults):
            return []
        ndim, last = derivation.goal.plain.ndim, len(derivation.steps) - 1
        rows = [(axis, _in_doubt(derivation, last, axis)) for axis in range(ndim)]
        places = [f"{lines_of(ndim, axis)} {_runs_text(spans)}" for axis, spans in rows if spans]
        return [("Where", f"the outputs are proved equal outside {', and '.join(places)}.")]


def unpaired(goal: Goal, moved: Node, plain: Node) -> Reason:
    """For the two nodes at which the pairing of the models stopped."""
    tiles = _blended(moved, plain)
    axis, middle = goal.plain.ndim - 1, goal.plain.output.sides[-1]
    if len(tiles) < 2 or not isinstance(middle, int):
        return unlike(moved, plain)
    rim = max(_halo(goal.plain, goal.plain.output, axis, range(middle // 2, middle // 2 + 1), 0, goal.plain) or [0])
    return Reason(
        f"{moved.origin} blends {len(tiles)} overlapping tiles, which the prover does not follow. An output reads "
        f"{samples_text(rim, ndim=goal.plain.ndim)} around itself, so that much of a tile's rim must have no weight.",
        moved,
    )


def _blended(moved: Node, plain: Node) -> list[Node]:
    """The results of the layer ``plain`` of which ``moved`` is a weighted mean."""
    seen, pending, tiles, has_weights = {moved}, [moved], [], False
    while pending:
        op = (node := pending.pop()).op
        if node.origin.kind == plain.origin.kind and operation_key(op) == operation_key(plain.op):
            tiles.append(node)
        elif isinstance(op, Pad | Join) or (isinstance(op, Pointwise) and op.function in _BLENDING):
            has_weights |= isinstance(op, Pointwise) and op.function != lowerings.ADD.function
            pending += set(node.inputs) - seen
            seen.update(node.inputs)
    return tiles if has_weights else []


def unlike(moved: Node, plain: Node) -> Reason:
    """For two nodes that should go together, but do different things."""
    if not moved.inputs or not plain.inputs:
        node, lacking = (moved, "other") if moved.inputs else (plain, "first")
        return Reason(f"the {lacking} model has no step that goes with {node.origin}.", node)
    if moved.origin.kind == plain.origin.kind == "input":
        return Reason("the two models do not read the same ones of their inputs.")
    return Reason(f"{moved.origin} is not made of the same operations and constants as {_other(plain)}.", moved)


def _other(node: Node) -> str:
    return f"the other model's {node.origin}"


def _runs_text(spans: Spans) -> str:
    shown = [f"{start}..{stop - 1}" if stop - start > 1 else str(start) for start, stop in spans]
    more = len(shown) - _RUNS_SHOWN
    return joined(shown if more < 2 else [*shown[:_RUNS_SHOWN], f"{more} more runs"])


def _reasons(derivation: Derivation) -> Iterator[Reason]:
    goal, faulty = derivation.goal, next((step for step in derivation.steps if step.faults), None)
    if faulty is not None:
        yield _fault(faulty)
    for fault in derivation.conclusion.faults:
        if fault.axis is not None and (halo := _short_halo(goal.moved, goal.plain, fault.axis)):
            yield Reason(halo)
        elif fault.axis is not None and (halo := _short_halo(goal.plain, goal.moved, fault.axis)):
            yield Reason(f"in the other model, {halo}")
        if faulty is not None:
            continue
        if fault.axis is None or fault.kind not in (FaultKind.SKEW, FaultKind.BOUNDARY):
            yield Reason("the two outputs hold their values in different orders.")
        elif fault.kind is FaultKind.SKEW:
            offset = derivation.facts[-1].maps[fault.axis].offset
            yield Reason(f"the output shows what the other has {_distance(offset, goal.plain.ndim)}.")
        else:
            yield _source_of_doubt(derivation, fault.axis)


def _distance(offset: object, ndim: int) -> str:
    if not isinstance(offset, int):
        return "at other positions"
    return f"{samples_text(abs(offset), ndim=ndim)} {'later' if offset > 0 else 'earlier'}"


def _fault(step: Application) -> Reason:
    (node, kind, axis, _), ndim = step.faults[0], step.goal.plain.ndim
    if kind is FaultKind.STRIDE and isinstance(node.op, Window) and axis is not None:
        start, stride = step.inputs[0].maps[axis].offset, node.op.stride[axis]
        return Reason(
            f"{node.origin} steps {stride} {lines_of(ndim, axis)} at a time, but its input starts at {start} of the "
            "other model's, which is not a multiple of that.",
            node,
        )
    if isinstance(node.op, Reduce) and isinstance(step.plain.op, Reduce) and node.op.op == step.plain.op.op == "bag":
        kind, axis = FaultKind.GLOBAL, node.op.axes[-1]  # attention to more keys, or to fewer
    if kind not in _BY_KIND:
        return unlike(node, step.plain)
    return Reason(f"{node.origin} {_BY_KIND[kind].format(other=_other(step.plain), lines=lines_of(ndim, axis))}", node)


# ---- where a difference at the output comes from


def _in_doubt(derivation: Derivation, number: int, axis: int) -> Spans:
    """The moved positions after a step that have a partner, and may differ from it."""
    along, (side, plain_side) = derivation.facts[number].maps[axis], derivation.steps[number].sides(axis)
    if not isinstance(along.offset, int):
        return ()
    own = intersection(along.unknown[0], mapped(((0, plain_side),), 1, -along.offset, side))
    return merged(own + mapped(along.unknown[1], 1, -along.offset, side), side)


def _source_of_doubt(derivation: Derivation, axis: int) -> Reason:
    """Follows the middle of the first run that is in doubt back to the step that made it so."""
    number = len(derivation.steps) - 1
    runs = _in_doubt(derivation, number, axis)
    while runs:
        step, position = derivation.steps[number], (runs[0][0] + runs[0][1] - 1) // 2
        here = range(position, position + 1)
        reads = [here] * len(step.inputs) if step.hint.alone is Run.PLAIN else ranges_read(step.moved, axis, here)
        if isinstance(op := step.moved.op, Spread) and step.hint.alone is None:  # a zero goes with the pixel before it
            reads = [range(position // op.factor[axis], position // op.factor[axis] + 1)]
        found = (
            (premise, intersection(_in_doubt(derivation, premise, axis), ((read.start, read.stop),)))
            for premise, read in zip(step.hint.premises, reads, strict=True)
        )
        if (earlier := next((pair for pair in found if pair[1]), None)) is None:
            return _made_doubtful(derivation, number, axis, position)
        number, runs = earlier
    return Reason("the boundary reaches some outputs in one model only.")


def _made_doubtful(derivation: Derivation, number: int, axis: int, position: int) -> Reason:
    step, offset = derivation.steps[number], derivation.facts[number].maps[axis].offset or 0
    moved, plain, ndim = step.moved, step.plain, derivation.goal.plain.ndim
    if isinstance(moved.op, Join) and moved.op.axis == axis and step.hint.alone is not Run.PLAIN:
        start, fact = max(
            (
                (start, fact)
                for (_, start), fact in zip(pieces_of(moved), step.inputs, strict=True)
                if start <= position
            ),
            key=lambda pair: pair[0],
        )
        if slip := (fact.maps[axis].offset or 0) - start - offset:
            return Reason(f"{moved.origin} joins a piece that holds what belongs {_distance(slip, ndim)}.", moved)
    own, other = _padding_at(moved, axis, position), _padding_at(plain, axis, position + offset)
    values = "real samples" if ndim == 1 else "real pixels"
    if own is not None and other is not None and padding_words(own) == padding_words(other):
        return Reason(f"{moved.origin} pads as {_other(plain)} does, but the proof cannot pair their padding.", moved)
    if own is not None:
        theirs = f"pads {padding_words(other)}" if other else f"has {values}"
        return Reason(f"{moved.origin} pads {padding_words(own)} where the other model {theirs}.", moved)
    if other is not None:
        return Reason(f"{_other(plain)} pads {padding_words(other)} where this model has values of its own.", plain)
    return Reason(f"{moved.origin} is not given all that {_other(plain)} reads.", moved)


def _padding_at(node: Node, axis: int, position: int) -> Pad | None:
    if isinstance(op := node.op, Pad) and not 0 <= op.read(axis, position) < node.inputs[0].sides[axis]:
        return op
    return None


# ---- the halo of a tile


def _short_halo(moved: Graph, plain: Graph, axis: int) -> str | None:
    """How much the pieces of the output read around their cores, if that is less than the other model does."""
    if (join := _last_join(moved.output, axis)) is None or is_open(moved.input.sides):
        return None
    pieces, short = list(pieces_of(join)), list[tuple[tuple[int, ...], tuple[int, ...]]]()
    for piece, start in pieces[:_PIECES_MEASURED] + pieces[_PIECES_MEASURED:][-1:]:
        core = range(start, start + piece.sides[axis])
        given, needed = _halo(moved, piece, axis, core, start, plain), _halo(plain, plain.output, axis, core, 0, plain)
        if given and needed and (given[0] < needed[0] or given[1] < needed[1]):
            short.append((given, needed))
    if not short:
        return None
    # At the image's edge a tile needs nothing, and one that was pushed back inside has more than enough.
    needs = [max(needed[side] for _, needed in short) for side in (0, 1)]
    has = [
        min((own[side] for own, needed in short if own[side] < needed[side]), default=needs[side]) for side in (0, 1)
    ]
    return _halo_text(has, needs, plain.ndim)


def _halo(graph: Graph, node: Node, axis: int, core: range, start: int, plain: Graph) -> tuple[int, ...]:
    """How much is read before and after a ``core`` of the output, for a node that lies from ``start`` on in it."""
    stride = Fraction(plain.input.sides[axis], plain.output.sides[axis])
    if not (run := _read(graph, node, axis, range(core.start - start, core.stop - start))):
        return ()
    return max(math.floor(core.start * stride) - run.start, 0), max(run.stop - math.ceil(core.stop * stride), 0)


def _halo_text(has: Sequence[int], needs: Sequence[int], ndim: int) -> str:
    short = [side for side in (0, 1) if has[side] < needs[side]]
    is_even = len({(has[side], needs[side]) for side in short}) == 1
    start = f"each {'chunk' if ndim == 1 else 'tile'} reads {samples_text(has[short[0]], ndim=ndim)}"
    if not is_even:
        return f"{start} before its core and {has[1]} after, and {needs[0]} and {needs[1]} are needed."
    where = "around" if short[1:] else ("before", "after")[short[0]]
    return f"{start} {where} its core, and {needs[short[0]]} {'is' if needs[short[0]] == 1 else 'are'} needed."


def _last_join(node: Node, axis: int) -> Node | None:
    """The join along ``axis`` that makes ``node``, in the first band of any other."""
    while isinstance(node.op, Join | Pointwise | Combine):
        if isinstance(node.op, Join) and node.op.axis == axis:
            return node
        node = node.inputs[0]
    return None


def _read(graph: Graph, node: Node, axis: int, positions: range) -> range | None:
    """The run of the input that some positions of a node depend on."""
    runs = {node: positions}
    for reader in reversed(GraphProgram((graph.input,), (node,)).computed):
        reads = ranges_read(reader, axis, runs[reader]) if reader in runs else ()
        for source, run in zip(reader.inputs, reads, strict=False):
            if run:
                known = runs.get(source, run)
                runs[source] = range(min(known.start, run.start), max(known.stop, run.stop))
    return runs.get(graph.input)
