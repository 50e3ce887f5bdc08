"""Proposes changed copies of the model."""

import itertools
import math
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import sympy as sp

from symconv.claims.groups import Group, as_group
from symconv.claims.motions import Edge
from symconv.claims.symmetries import Turn
from symconv.frontends.edits import Edit
from symconv.graph.nodes import Node
from symconv.graph.numbers import divided
from symconv.graph.primitives import Pad, Window
from symconv.graph.weights import unit_and_copies
from symconv.layers.base import Layer
from symconv.layers.convolutions import Conv, ConvTranspose
from symconv.layers.framing import per_axis_text
from symconv.layers.group_convolutions import symmetric_kernel
from symconv.layers.pools import GlobalPool
from symconv.layers.structure import Sequential
from symconv.proofs.attempt import Success, attempt_relation
from symconv.proofs.blame.failure import Failure
from symconv.proofs.blame.rounding import Pairs, Snap
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.question import Question
from symconv.repairs.changes import Change, Unproved
from symconv.wording import listed

_MOST_NEW_SYMBOLS = 20_000
_MOST_REFITTED = 16
_WEIGHTS_PER_OPERATION = 5000  # that are edited in the time that it takes to trace one


def _mean(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Added in sorted order, so that taps which a symmetry exchanges round alike."""
    stack = np.stack(arrays)
    stack = stack.astype(object) if stack.dtype.kind == "i" else stack
    return divided(sum(stack if stack.dtype == object else np.sort(stack, axis=0)), len(arrays))  # type: ignore[arg-type]


def _edited(unproved: Unproved, edits: Mapping[str, Edit]) -> Question:
    return unproved.question._replace(model=unproved.question.model.edited(edits))


def _spend_on_weights(unproved: Unproved, names: Container[str]) -> None:
    nodes = (node for node in unproved.goal.plain.nodes if node.origin.name in names)
    count = sum(math.prod(unit_and_copies(weights)[0].shape) for node in nodes for weights in node.weights())
    unproved.effort.spend(count / _WEIGHTS_PER_OPERATION)


def snapped_weights(unproved: Unproved) -> Iterator[Change]:
    """Weights that match up to rounding, made equal."""
    if not unproved.failure.rounded:
        return
    _spend_on_weights(unproved, unproved.failure.rounded)
    pairs: dict[str, list[Pairs]] = {}
    for part in unproved.question.per_output().values():
        for relation in part.relations():
            outcome = attempt_relation(part, relation)
            for name, found in outcome.rounding.items() if isinstance(outcome, Failure) else ():
                pairs.setdefault(name, []).extend(found)
    edits = {name: Edit(numbers=Snap(found)) for name, found in pairs.items()}
    words = f"with the weights of {listed(list(pairs))} snapped to each other, which moves them only by rounding"
    yield Change("rounding", words, _edited(unproved, edits))


def symmetric_kernels(unproved: Unproved) -> Iterator[Change]:
    """Every kernel averaged over the group, or, if its weights are unknown, the most general symmetric one."""
    if not unproved.is_turn or not unproved.fails_by(FaultKind.WEIGHTS) or unproved.fails_by(FaultKind.ANISOTROPY):
        return
    graph, symmetry = unproved.goal.plain, unproved.claim.symmetry
    group, layout = (
        as_group(symmetry if symmetry.elements()[1:] else unproved.goal.relation.symmetry),
        graph.input_layout,
    )
    axes = tuple(layout.axes.index(axis) - graph.ndim for axis in group.locate(len(layout.shape), layout.spatial))
    turns = [Turn(matrix, axes=axes) for matrix in group.matrices]
    kernels = [
        (node.origin.name, node.op.size)
        for node in graph.nodes
        if isinstance(node.op, Window) and node.op.weights and node.op.weights.learned and max(node.op.size) > 1
    ]
    # The element that failed may be a flip, which an oblong kernel does not stop.
    if any(g(np.empty(size, bool)).shape != size for size in {size for _, size in kernels} for g in turns):
        return
    names = [name for name, _ in kernels]
    _spend_on_weights(unproved, names)
    question = _edited(unproved, dict.fromkeys(names, Edit(kernel=lambda k: _mean([g(k) for g in turns]))))
    if graph.unknowns and isinstance(source := question.model.source, Layer):
        layers = source.rebuilt(partial(_with_symmetric_unknowns, group.on(axes)))
        question = question._replace(model=question.model.about(layers))
    if names:
        yield Change("kernel", f"with the kernel{'s' * (len(names) > 1)} of {listed(names)} made symmetric", question)


def _with_symmetric_unknowns(group: Group, name: str, layer: Layer) -> Layer:
    if not isinstance(layer, Conv | ConvTranspose) or layer.weights is not None:
        return layer
    channels = layer.stored_shape[: -len(layer.size)]
    if np.prod(layer.stored_shape) > _MOST_NEW_SYMBOLS:
        return layer
    orbits = symmetric_kernel(layer.size, group)
    prefix = "_".join(["", *name.split(".")]) if name else ""
    weights = [
        sp.Symbol(f"{orbit}{prefix}{''.join(f'_{k}' for k in index)}")
        for index in np.ndindex(*channels)
        for orbit in orbits.flat
    ]
    return layer.but(weights=np.array(weights).reshape(layer.stored_shape))


def other_padding(unproved: Unproved) -> Iterator[Change]:
    """Circular padding for what wraps around or stays in the frame, and none for a shift over a scene."""
    if unproved.is_turn or not unproved.fails_by(FaultKind.BOUNDARY, FaultKind.CUT):
        return
    pads = (node for node in unproved.goal.plain.nodes if isinstance(node.op, Pad) and _pads(node.op))
    if not (names := list(dict.fromkeys(node.origin.name for node in pads))):
        return
    if unproved.goal.edge is Edge.SCENE:
        edit, words = Edit(unpadded=True), f"without the padding of {listed(names)}"
    else:
        edit, words = Edit(mode="circular"), f"with circular padding in {listed(names)}"
    yield Change("padding", words, _edited(unproved, dict.fromkeys(names, edit)))


def _pads(op: Pad) -> bool:
    return max(*op.before, *op.after) > 0


def _pad_before(window: Node) -> Pad | None:
    x = window.inputs[0]
    return x.op if isinstance(x.op, Pad) and x.origin == window.origin and _pads(x.op) else None


def fitting_windows(unproved: Unproved) -> Iterator[Change]:
    """Layer by layer, a padding or a kernel one tap wider with which the windows overhang both ends equally."""
    if unproved.goal.plain.infinite or not unproved.is_turn or unproved.failure.rounded:
        return
    if unproved.fails_by(FaultKind.WEIGHTS):
        return
    axes, question = unproved.moving_axes(), unproved.question
    words: dict[str, str] = {}
    outcome: Success | Failure = unproved.failure
    while isinstance(outcome, Failure) and outcome.derivation and len(words) < _MOST_REFITTED:
        origin = next((f.node.origin for f in outcome.faults if f.kind in (FaultKind.STRIDE, FaultKind.SKEW)), None)
        nodes = outcome.derivation.goal.plain.nodes
        window = next((node for node in nodes if node.origin == origin and isinstance(node.op, Window)), None)
        edit = _fitted(window, axes) if window else None
        if window is None or edit is None or edit.size is None or edit.padding is None or window.origin.name in words:
            break
        question = question._replace(model=question.model.edited({window.origin.name: edit}))
        words[window.origin.name] = f"kernel {per_axis_text(edit.size)} and padding {per_axis_text(edit.padding)}"
        outcome = unproved.tried(question)
    if len(words) > 2:
        yield Change("window", f"with a wider kernel or other padding in {listed(list(words))}", question)
    elif words:
        parts = (f"{text} in {listed([name])}" if name else text for name, text in words.items())
        yield Change("window", f"with {'; '.join(parts)}", question)


def _fitted(window: Node, axes: list[int]) -> Edit | None:
    """The change that keeps the output's size if one does, and else the least."""
    op, pad = window.op, _pad_before(window)
    assert isinstance(op, Window)
    x = window.inputs[0].inputs[0] if pad else window.inputs[0]
    growth, padding = [0] * len(op.size), list(pad.before if pad else [0] * len(op.size))
    for axis in axes:
        options = []
        for extra, amount in itertools.product(
            (0, 1), range(max(0, padding[axis] - 1), padding[axis] + op.stride[axis] + 1)
        ):
            room = x.sides[axis] + 2 * amount - op.span(axis) - extra * op.dilation[axis]
            if room >= 0 and room % op.stride[axis] == 0 and 2 * amount <= op.span(axis) + extra:
                resized = room // op.stride[axis] + 1 != window.sides[axis]
                options.append((resized, extra, abs(amount - padding[axis]), amount))
        if not options:
            return None
        _, growth[axis], _, padding[axis] = min(options)
    size = tuple(taps + extra for taps, extra in zip(op.size, growth, strict=True))
    if size == op.size and pad and tuple(padding) == pad.before == pad.after:
        return None
    return Edit(padding=tuple(padding), size=size, kernel=partial(_widened, growth))


def _widened(growth: list[int], kernel: np.ndarray) -> np.ndarray:
    """The mean of the kernel's places in the larger window, which is as symmetric as the kernel was."""
    lead = [(0, 0)] * (kernel.ndim - len(growth))
    places = itertools.product(*({(0, extra), (extra, 0)} for extra in growth))
    return _mean([np.pad(kernel, [*lead, *place]) for place in places])


def pooled(unproved: Unproved) -> Iterator[Change]:
    model = unproved.question.model
    if unproved.fails_by(FaultKind.MOVES) and not model.runs_own_code:
        layers = model.source.layers if isinstance(model.source, Sequential) else (model.source,)
        question = unproved.question._replace(model=model.about(Sequential(*layers, GlobalPool())))
        yield Change("pool", 'with GlobalPool("max") at the end', question)
