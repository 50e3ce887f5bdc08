"""Proposes what makes a model causal: the least latency, or other padding."""

from collections.abc import Iterator

from symconv.frontends.edits import Edit
from symconv.graph.nodes import Node
from symconv.graph.primitives import Pad, Spread, Window
from symconv.proofs.attempt import Success
from symconv.proofs.blame.failure import Failure
from symconv.proofs.blame.leaks import Leak
from symconv.proofs.question import Question
from symconv.repairs.changes import Change, Unproved
from symconv.wording import listed


def least_latency(unproved: Unproved) -> Iterator[Change]:
    """What this length needs, and what any length does if that is more."""
    here, anywhere = (_with_least_latency(unproved, at_any_length=flag) for flag in (False, True))
    if here is not None and anywhere is not None and here.claim != anywhere.claim:
        yield Change("claim", here.claim.describe(None, "at this length"), here)
    if (question := anywhere or here) is not None:
        yield Change("claim", "", question)


def _with_least_latency(unproved: Unproved, *, at_any_length: bool) -> Question | None:
    """The most that any output needs."""
    question = unproved.question
    outcome: Success | Failure | None = unproved.failure
    while isinstance(outcome, Leak):
        least = outcome.least_latency(at_any_length=at_any_length)
        if least is None or least <= (question.claim.latency or 0):
            return None
        question = question._replace(claim=question.claim.but(latency=least))
        outcome = unproved.tried(question) if question.graphs.keys() != {""} else None
    return question


def constant_padding(unproved: Unproved) -> Iterator[Change]:
    """Zeros, or copies of the first sample, where the boundary rule reads ahead."""
    axes = _time_axes(unproved)
    pads = ((node, node.op) for node in _nodes(unproved) if isinstance(node.op, Pad))
    reading = (node for node, op in pads if op.mode != "constant" and any(op.before[axis] for axis in axes))
    modes = {node.origin.name: node.op.mode for node in reading if isinstance(node.op, Pad)}
    for mode, words in (("zeros", "zero"), ("replicate", "replicate")):
        if names := [name for name, own in modes.items() if own != mode]:
            edited = unproved.question.model.edited(dict.fromkeys(names, Edit(mode=mode)))
            yield Change(
                "padding", f"with {words} padding in {listed(names)}", unproved.question._replace(model=edited)
            )


def leading_padding(unproved: Unproved) -> Iterator[Change]:
    """All padding before the start, so that each window ends where it was centred."""
    (axis, *others), nodes = _time_axes(unproved), _nodes(unproved)
    windows = {node.origin for node in nodes if isinstance(node.op, Window) and node.op.size[axis] > 1}
    names = [node.origin.name for node in nodes if _looks_past_the_end(node, axis, is_window=node.origin in windows)]
    if names and not others:
        names, edit = list(dict.fromkeys(names)), Edit(leading=axis - unproved.goal.plain.ndim)
        edited = unproved.question.model.edited(dict.fromkeys(names, edit))
        words = f"with all the padding of {listed(names)} put before the start"
        yield Change("padding", words, unproved.question._replace(model=edited))


def _looks_past_the_end(node: Node, axis: int, *, is_window: bool) -> bool:
    """Whether it pads after the end, or crops the start of a transposed convolution's output."""
    if isinstance(node.op, Spread):
        return is_window and node.op.factor[axis] > 1
    return isinstance(node.op, Pad) and node.op.after[axis] > 0 and node.op.before[axis] >= 0


def _time_axes(unproved: Unproved) -> tuple[int, ...]:
    return tuple(map(unproved.goal.plain.input_layout.spatial.index, unproved.goal.relation.motion.axes))


def _nodes(unproved: Unproved) -> list[Node]:
    """Those of all outputs."""
    return list(dict.fromkeys(node for graph in unproved.question.graphs.values() for node in graph.nodes))
