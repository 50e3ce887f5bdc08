"""Proposes changed copies of the model."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symconv.claims.groups import Group, as_group
from symconv.claims.properties import Invariance
from symconv.claims.symmetries import Orthogonal, Turn
from symconv.graph.nodes import Node
from symconv.graph.numbers import divided
from symconv.graph.primitives import Pad, Window
from symconv.layers.base import Layer
from symconv.layers.convolutions import Conv, ConvTranspose
from symconv.layers.framing import per_axis_text
from symconv.layers.group_convolutions import symmetric_kernel
from symconv.layers.pools import GlobalPool
from symconv.layers.structure import Sequential
from symconv.proofs.attempt import Failure, Success, attempt
from symconv.proofs.checker.facts import Setting
from symconv.proofs.question import Question
from symconv.repairs.changes import Change, moving_axes
from symconv.repairs.editing import Edit, edited
from symconv.wording import listed

_MOST_NEW_SYMBOLS = 20_000
_MOST_REFITTED = 16


def _mean(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Added in sorted order, so that taps which a symmetry exchanges round alike."""
    stack = np.stack(arrays)
    stack = stack.astype(object) if stack.dtype.kind == "i" else stack
    return divided(sum(stack if stack.dtype == object else np.sort(stack, axis=0)), len(arrays))  # type: ignore[arg-type]


def symmetric_kernels(question: Question, setting: Setting, kinds: set[str], failure: Failure) -> Iterator[Change]:
    """Every kernel averaged over the group, or, if its weights are unknown, the most general symmetric one."""
    if "weights" not in kinds or "anisotropy" in kinds or not isinstance(setting.case.element, Orthogonal):
        return
    graph, layout = setting.plain, setting.plain.input_layout
    group = as_group(question.claim.symmetry if len(question.claim.symmetry.elements()) > 1 else setting.case.element)
    axes = tuple(layout.axes.index(axis) - graph.ndim for axis in group.locate(len(layout.shape), layout.spatial))
    turns = [Turn(matrix, axes=axes) for matrix in group.matrices]
    names = [
        node.origin.name
        for node in graph.nodes
        if isinstance(node.op, Window) and node.op.weights and node.op.weights.learned and max(node.op.size) > 1
    ]
    model = edited(question.model.source, dict.fromkeys(names, Edit(kernel=lambda k: _mean([g(k) for g in turns]))))
    if isinstance(model, Layer):
        model = model.rebuilt(partial(_with_symmetric_unknowns, group.on(axes)))
    if names:
        yield Change(
            "kernel",
            f"with the kernel{'s' * (len(names) > 1)} of {listed(names)} made symmetric",
            question.about(model),
        )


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


def other_padding(question: Question, setting: Setting, kinds: set[str], failure: Failure) -> Iterator[Change]:
    """Circular padding for what wraps around or stays in the frame, and none for a shift over a scene."""
    if not kinds & {"boundary", "cut"} or isinstance(setting.case.element, Orthogonal):
        return
    source = question.model.source
    pads: dict[str, Any] = {
        node.inputs[0].origin.name: node.op
        for node in setting.plain.nodes
        if isinstance(node.op, Window) and _pad_before(node) is not None
    }
    if not pads:
        return
    if setting.wraps or setting.framed:
        model = edited(source, dict.fromkeys(pads, Edit(mode="circular")))
        yield Change("padding", f"with circular padding in {listed(list(pads))}", question.about(model))
    else:
        model = edited(source, {name: Edit(padding=(0,) * len(op.size), size=op.size) for name, op in pads.items()})
        yield Change("padding", f"without the padding of {listed(list(pads))}", question.about(model))


def _pad_before(window: Node) -> Pad | None:
    x = window.inputs[0]
    return x.op if isinstance(x.op, Pad) and x.origin == window.origin and max(*x.op.before, *x.op.after) > 0 else None


def fitting_windows(question: Question, setting: Setting, kinds: set[str], failure: Failure) -> Iterator[Change]:
    """Layer by layer, a padding or a kernel one tap wider with which the windows overhang both ends equally."""
    if setting.plain.infinite or not isinstance(setting.case.element, Orthogonal) or "weights" in kinds:
        return
    axes = moving_axes(question, setting)
    words: dict[str, str] = {}
    outcome: Success | Failure = failure
    while isinstance(outcome, Failure) and outcome.derivation and len(words) < _MOST_REFITTED:
        origin = next((fault.node.origin for fault in outcome.faults if fault.kind in ("stride", "skew")), None)
        nodes = outcome.derivation.setting.plain.nodes
        window = next((node for node in nodes if node.origin == origin and isinstance(node.op, Window)), None)
        edit = _fitted(window, axes) if window else None
        if window is None or edit is None or edit.size is None or edit.padding is None or window.origin.name in words:
            break
        question = question.about(edited(question.model.source, {window.origin.name: edit}))
        words[window.origin.name] = f"kernel {per_axis_text(edit.size)} and padding {per_axis_text(edit.padding)}"
        outcome = attempt(question)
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


def pooled(question: Question, setting: Setting, kinds: set[str], failure: Failure) -> Iterator[Change]:
    source = question.model.source
    if "moves" in kinds and isinstance(source, Layer) and isinstance(question.claim, Invariance):
        layers = source.layers if isinstance(source, Sequential) else (source,)
        yield Change("pool", 'with GlobalPool("max") at the end', question.about(Sequential(*layers, GlobalPool())))
