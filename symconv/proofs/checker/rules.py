"""One step of a proof: from the facts about the inputs of two nodes to the fact about those nodes."""

from dataclasses import replace

from symconv.graph.functions import Attention
from symconv.graph.identity import operation_key
from symconv.graph.nodes import Node
from symconv.graph.primitives import Combine, Join, Opaque, Pad, Pointwise, Reduce
from symconv.proofs.checker import lemmas
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.axis_rules import infer_axis
from symconv.proofs.checker.certificates import Run
from symconv.proofs.checker.channel_rules import infer_channels, shared_channels
from symconv.proofs.checker.facts import AxisMap, Fact
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.checker.join_rules import joined, merged_branches
from symconv.proofs.checker.lemmas import Turning
from symconv.proofs.checker.operands import exchange_sign
from symconv.proofs.checker.table_rules import is_reversal, reversed_alone
from symconv.sizes import structure

Pair = tuple[Node, Node]


def premises(moved: Node, plain: Node, operands: tuple[int, ...], alone: Run | None) -> list[Pair] | None:
    """The pairs of nodes whose facts a step needs, or ``None`` if there is no such step."""
    if alone is not None:
        if not only_moves_pixels(node := (moved, plain)[alone]):
            return None
        return [(x, plain) if alone is Run.MOVED else (moved, x) for x in node.inputs]
    if len(moved.inputs) != len(plain.inputs) or sorted(operands) != list(range(len(plain.inputs))):
        return None
    return [(x, plain.inputs[number]) for x, number in zip(moved.inputs, operands, strict=True)]


def only_moves_pixels(node: Node) -> bool:
    """Whether one run may take this step while the other waits."""
    return isinstance(node.op, Pad | Join) or is_reversal(node)


def infer(step: Application) -> Fact:
    """The fact about the two nodes. It holds if the facts about their inputs do and no fault was noted."""
    op, signs = step.moved.op, _shared_signs(step)
    if step.hint.alone is not None:
        return _infer_alone(step, step.hint.alone, signs)
    is_known = step.require(not isinstance(op, Opaque), FaultKind.OPAQUE)
    if not (is_known and step.require(_is_same_operation(step), FaultKind.PATH)):
        return Fact(tuple(map(AxisMap, signs)))
    if any(fact.order is not None for fact in step.inputs):
        step.require(_ignores_their_order(step), FaultKind.CHANNELS)
    turning = Turning(step.goal.turning.source, signs)
    if isinstance(op, Pointwise | Combine):
        step.lemmas.append(lemmas.lemma("pointwise", turning))
    elif isinstance(op, lemmas.Local) and (kind := lemmas.kind_of(op)) != "formula":  # which has one of its own
        step.lemmas.append(lemmas.lemma(kind, turning))
    maps = tuple([infer_axis(step, axis, sign) for axis, sign in enumerate(signs)])
    order = _order(step, op) if isinstance(op, Reduce) and op.op == "bag" else None
    return Fact(maps, infer_channels(step, maps, turning), order)


def _order(step: Application, op: Reduce) -> tuple[object, ...]:
    """All that decides how the positions in two bags go together."""
    pooled = ((axis, step.inputs[0].maps[axis], step.input_sides(axis)) for axis in op.axes)
    return tuple(structure((axis, *sides, along.sign, along.around(sides))) for axis, along, sides in pooled)


def _ignores_their_order(step: Application) -> bool:
    """Only attention may read bags: as its keys and its values, which were shuffled alike."""
    if not (isinstance(op := step.moved.op, Pointwise) and isinstance(op.function, Attention)):
        return False
    query, key, value = (fact.order for fact in step.inputs)
    return query is None and key == value


def _infer_alone(step: Application, run: Run, signs: tuple[int, ...]) -> Fact:
    """One run joins, pads or reverses, and the other stays where it is."""
    node, before = (step.moved, step.plain)[run], step.inputs[0]
    step.require(all(fact.order is None for fact in step.inputs), FaultKind.CHANNELS)
    if isinstance(op := node.op, Join):
        along = op.axis if run is Run.MOVED else step.goal.turning.source.index(op.axis)
        maps = (joined(step, j, sign) if j == along else merged_branches(step, j, sign) for j, sign in enumerate(signs))
        return Fact(tuple(along._replace(support=None) for along in maps), shared_channels(step))
    if isinstance(op, Pad):
        # The run that waits pads by nothing.
        waiting, nothing = (step.plain, step.moved)[run], (0,) * len(signs)
        idle = Node(replace(op, before=nothing, after=nothing), (waiting,), waiting.space, waiting.origin)
        unsupported = before._replace(maps=tuple(along._replace(support=None) for along in before.maps))
        moved, plain = (node, idle) if run is Run.MOVED else (idle, node)
        both = replace(step, moved=moved, plain=plain, inputs=[unsupported])
        return Fact(tuple(infer_axis(both, axis, sign) for axis, sign in enumerate(signs)), before.channels)
    return before._replace(maps=tuple(reversed_alone(step, axis, run) for axis in range(len(signs))))


def _shared_signs(step: Application) -> tuple[int, ...]:
    """The direction in which the inputs run along each axis. One that is constant there fits either."""
    if not step.inputs:
        return step.goal.turning.signs
    if len(step.inputs) == 1:
        return step.inputs[0].signs
    signs = list(step.inputs[0].signs)
    for axis in range(len(signs)):
        if found := {fact.maps[axis].sign for fact in step.inputs if fact.maps[axis].offset is not None}:
            signs[axis] = found.pop()
            step.require(not found, FaultKind.BRANCHES, axis)
    return tuple(signs)


def _is_same_operation(step: Application) -> bool:
    """Whether the nodes share all but their sizes and weights, which the rules compare."""
    moved, plain = step.moved, step.plain
    if moved is not plain and (operation_key(moved.op), moved.channels) != (operation_key(plain.op), plain.channels):
        return False
    return step.is_in_order or exchange_sign(moved.op, len(step.inputs)) != 0
