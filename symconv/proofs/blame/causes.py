"""Says in a user's words why a side condition failed."""

import math
from fractions import Fraction

from symconv.arguments import shape_text
from symconv.claims.motions import Edge
from symconv.graph.nodes import Node
from symconv.graph.primitives import Attend, Join, Opaque, Pad, Position, Primitive, Spread, Window
from symconv.graph.weights import Coordinates
from symconv.proofs.checker.channels import is_unsigned
from symconv.proofs.checker.faults import Fault, FaultKind
from symconv.proofs.checker.replay import Derivation

_OF_A_LAYER = {
    FaultKind.ANISOTROPY: "does not treat alike the axes that {move} exchanges.",
    FaultKind.BACKGROUND: "spreads out a background that is not zero, so the frame's edge shows in its output.",
    FaultKind.BLOCKS: "attends within blocks of {lines}, and {move} does not map them onto each other.",
    FaultKind.BRANCHES: "joins branches that {move} moves differently along the {lines}.",
    FaultKind.CENTRE: "has no pixel grid that {move} about the centre of its windows maps onto itself.",
    FaultKind.CHANNELS: "groups or mixes its channels in a way that does not follow their permutation under {move}.",
    FaultKind.CUT: "drops the part of its response that lies beyond the frame; that part changes as the content moves.",
    FaultKind.DIRECTION: "reads the {lines} on one side otherwise than on the other, and {move} exchanges the sides.",
    FaultKind.FLATTEN: "flattens the grid into channels, which ties each weight after it to one position.",
    FaultKind.FORMULA: "changes under {move}, as far as SymPy can tell.",
    FaultKind.MEMORY: "reads the {lines} all the way to one end, so its output depends on where that end is.",
    FaultKind.OBSERVED: "gives a map that does not follow {move} as the claim asks.",
    FaultKind.PARAMETERS: "has different parameters on channels that {move} exchanges.",
    FaultKind.PATH: "computes something else on the turned shape.",
    FaultKind.SIGNS: "is not linear in channels that {move} negates or mixes.",
    FaultKind.SKEW: "is lopsided along the {lines}: its first and last outputs lie unequally far from the two ends.",
    FaultKind.TABLE: "picks the {lines} that it reads by their position or by the image's size.",
}
_OF_THE_MODEL = {
    FaultKind.BOUNDARY: "the boundary reaches the compared positions.",
    FaultKind.CHANNELS: "the output's channels do not move as the claim states.",
    FaultKind.FRACTION: "the output would have to move by a fraction of a pixel along the {lines}.",
    FaultKind.MOVES: "the output has a grid that moves with the input; only pooling over all of it gives invariance.",
    FaultKind.SHAPE: "the outputs for the plain and the moved input do not have matching shapes.",
    FaultKind.SKEW: "the two outputs do not line up along the {lines}.",
}


def cause(derivation: Derivation, fault: Fault, *, refuted: bool) -> str:
    """A sentence about the fault, which starts with its layer if it has one."""
    goal, op = derivation.goal, fault.node.op
    words = {"move": f"a {goal.relation.symmetry.noun}", "lines": lines_of(goal.plain.ndim, fault.axis)}
    if fault.final:
        return _OF_THE_MODEL[fault.kind].format(**words)
    if isinstance(op, Opaque):
        return unseen(fault.node, refuted=refuted)
    if fault.kind in _OF_A_LAYER:
        subject = "the model" if fault.kind is FaultKind.CENTRE else fault.node.origin
        return f"{subject} {_OF_A_LAYER[fault.kind].format(**words)}"
    return f"{fault.node.origin} {_with_details(derivation, fault, **words)}"


def unseen(node: Node, *, refuted: bool) -> str:
    """A sentence about an opaque node."""
    assert isinstance(node.op, Opaque)
    doubt = "so the fault may lie there or in another layer" if refuted else "which the prover cannot follow"
    return f"{node.origin} {node.op.reason.rstrip('.')}, {doubt}."


def lines_of(ndim: int, axis: int | None) -> str:
    """What the positions along an axis are called."""
    names = {1: ["samples"], 2: ["rows", "columns"], 3: ["slices", "rows", "columns"]}.get(ndim)
    return "grid" if axis is None else names[axis] if names else f"positions of spatial axis {axis}"


def _with_details(derivation: Derivation, fault: Fault, move: str, lines: str) -> str:
    goal, node, op, axis = derivation.goal, fault.node, fault.node.op, fault.axis or 0
    match fault.kind:
        case FaultKind.STRIDE if goal.turning.signs[axis] < 0:
            return _off_centre(fault, move, lines)
        case FaultKind.STRIDE:
            assert isinstance(op, Window)
            step = next(step for step in derivation.steps if step.moved is node)
            move = move.replace("a ", "the ")
            arrives = -(step.inputs[0].maps[axis].offset or 0)
            steps = f"steps {op.stride[axis]} {lines} at a time"
            if isinstance(arrives, int | Fraction):
                return f"{steps}, but {move} reaches it as {arrives}, which is not a multiple of that."
            return f"{steps}, so it keeps only what reaches it as a multiple of that."
        case FaultKind.WEIGHTS:
            assert isinstance(op, Window) and op.weights is not None
            if node.channels == 1:
                kernel = "may have a kernel" if op.weights.unknowns else "has a kernel"
                return f"{kernel} that {move} does not map onto itself."
            filters = "may have filters" if op.weights.unknowns else "has filters"
            return f"{filters} that {move} maps neither onto themselves nor onto each other."
        case FaultKind.POSITION:
            fixed = isinstance(op, Position) and isinstance(op.values, Coordinates)
            return "reads the position." if fixed else f"has values that vary with the position, and {move} moves them."
        case FaultKind.GLOBAL:
            if goal.edge in (Edge.BLANK, Edge.TORUS) or goal.turning.turns(axis):
                return f"reads all {lines} at once, and they do not hold the same values after {move}."
            return f"reads all {lines} at once, so whatever enters or leaves the frame changes its output everywhere."
        case FaultKind.SEAM:
            before, after = (shape_text(x.sides) for x in (node.inputs[0], node))
            return f"turns {before} pixels into {after}, which do not wrap around as the input does."
        case FaultKind.PERMUTES:
            if node.channels == 1:
                return f"changes the sign of its output under {move}."
            facts = (fact for step, fact in zip(derivation.steps, derivation.facts, strict=True) if step.moved is node)
            if not is_unsigned(next(facts).channels):
                return f"negates some of its channels under {move}, and no later layer undoes that."
            if not goal.relation.follows:
                return f"permutes its channels under {move}, and nothing pools over them."
            return f"permutes its channels under {move}, in a way that the claim does not allow for."
    return _padding(op, goal.edge is Edge.BLANK)


def padding_words(op: Pad) -> str:
    """What follows "pads"."""
    if op.mode != "constant":
        return f"in {op.mode} mode"
    return "with zeros" if op.fill == 0 else "its input" if math.isinf(op.fill) else f"with {op.fill:g}"


def _padding(op: Primitive, framed: bool) -> str:
    if isinstance(op, Join):
        return "joins pieces at fixed places, so what lies near a seam is computed otherwise than once it has moved."
    if isinstance(op, Attend):
        return "finds fewer keys near the ends, so what it computes there depends on where the ends are."
    if not isinstance(op, Pad):
        return "carries the effect of earlier padding into the compared positions."
    filler = padding_words(op)
    if framed:
        return f"pads {filler} where a larger frame would hold something else, so the place of the content shows."
    return f"pads {filler}, so what it computes near the edge depends on where the edge is."


def _off_centre(fault: Fault, move: str, lines: str) -> str:
    """Where the windows lie, counted in the layer's own input."""
    node, axis = fault.node, fault.axis or 0
    op, x, before = node.op, node.inputs[0], 0
    assert isinstance(op, Window)
    if x.origin == node.origin and isinstance(x.op, Pad):
        before, x = x.op.before[axis], x.inputs[0]
    if x.sides[axis] is None or isinstance(x.op, Spread):
        return f"samples a grid of {lines} that {move} does not map onto itself."
    count, last = node.sides[axis], x.sides[axis] - 1
    centre = Fraction(op.span(axis) - 1, 2) - before
    if centre.denominator > 1:
        end = op.read(axis, count - 1, op.size[axis] - 1) - before
        return f"covers {lines} {-before}..{end} of 0..{last}, which {move} does not map onto themselves."
    shown = [str(centre + op.read(axis, i)) for i in range(min(count, 5))]
    shown = shown if count <= 5 else [*shown[:3], "...", str(centre + op.read(axis, count - 1))]
    return f"samples {lines} {', '.join(shown)} of 0..{last}, which {move} does not map onto themselves."
