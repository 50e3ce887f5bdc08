"""Finds the views of each node, and builds the graph of the longest ones."""

import math
from typing import NamedTuple

import numpy as np

from symconv.errors import SymconvError
from symconv.graph.nodes import Builder, Graph, Node, Origin
from symconv.graph.primitives import Pad, Window
from symconv.graph.weights import unit_and_copies
from symconv.rewrites.composing.banks import Bank, Inexact, WorkLeft
from symconv.rewrites.composing.operations import summands_of
from symconv.rewrites.composing.views import AxisWindow, ConvView, summed
from symconv.wording import listed

_MOST_VIEWS = 16  # of one node
_MOST_LAYERS = 100  # in one view
_LARGEST_TRIMMED = 20_000  # weights of a lone convolution that is searched for outer taps of zero


class _Choice(NamedTuple):
    """A view, with its bank worked out and its outer taps of zero gone."""

    view: ConvView
    windows: tuple[AxisWindow, ...]
    bank: Bank


def composed(graph: Graph) -> Graph:
    """The same function of finite inputs, with each run of linear layers as one convolution of no idle outer taps."""
    try:
        views, needed = _views(graph), {graph.output}
        choices: dict[Node, _Choice] = {}
        for node in reversed(graph.nodes):
            if node in needed and (choice := _choice(views[node])) is not None:
                choices[node] = choice
                needed.add(choice.view.source)
            elif node in needed:
                needed.update(node.inputs)
    except SymconvError:  # weights that have no numbers, as on PyTorch's meta device
        return graph
    if not choices:
        return graph
    builder = Builder.beside(graph)
    new = {graph.input: builder.input}
    for node in graph.nodes[1:]:
        builder.origin = node.origin
        if node in choices:
            new[node] = _convolved(builder, new[choices[node].view.source], choices[node])
        elif node in needed:
            new[node] = builder.add(node.op, *(new[x] for x in node.inputs))
    return builder.finish(new[graph.output], graph.input_layout, graph.output_layout)


def _views(graph: Graph) -> dict[Node, dict[Node, ConvView]]:
    """For each node its views of other nodes, by their source, the earliest first."""
    found: dict[Node, dict[Node, ConvView]] = {}
    budget, endless, unbounded = WorkLeft(), graph.infinite, _with_infinite_padding(graph)

    def with_itself(node: Node) -> dict[Node, ConvView]:
        return found[node] if node in unbounded else found[node] | {node: ConvView.of_itself(node)}

    for node in graph.nodes:
        views: list[ConvView | None] = []
        if isinstance(node.op, Pad) and (not endless or all(node.grid)):
            views = [view.padded(node.op, endless=endless) for view in with_itself(node.inputs[0]).values()]
        elif (summands := summands_of(node)) is not None:
            first, *others = inputs = [with_itself(x) for x in node.inputs]
            for source in (source for source in first if all(source in other for other in others)):
                terms = [own[source].then(summand, node, budget) for own, summand in zip(inputs, summands, strict=True)]
                views.append(summed(terms, budget))
        kept = [view for view in views if view is not None and len(view.layers) <= _MOST_LAYERS]
        found[node] = {view.source: view for view in kept[-_MOST_VIEWS:]}
    return found


def _with_infinite_padding(graph: Graph) -> set[Node]:
    """The maps that infinite padding reaches before a max pool drops it. On them, even a tap of zero gives NaN."""
    found: set[Node] = set()
    for node in graph.nodes:
        op = node.op
        is_pool = isinstance(op, Window) and op.op == "max"
        if (isinstance(op, Pad) and not math.isfinite(op.fill)) or not (is_pool or found.isdisjoint(node.inputs)):
            found.add(node)
    return found


def _choice(views: dict[Node, ConvView]) -> _Choice | None:
    """The longest view or, if that costs too much, a shorter one that does not part a row filter from its column."""
    for number, view in enumerate(views.values()):
        if not (view.layers[1:] or any(map(_may_have_idle_taps, view.layers))):
            break
        if number == 0 or len({window.size for window in view.windows}) == 1:
            try:
                return _trimmed(view)
            except Inexact:
                continue
    return None


def _may_have_idle_taps(node: Node) -> bool:
    if not isinstance(node.op, Window) or node.op.weights is None or set(node.op.size) == {1}:
        return False
    unit, _ = unit_and_copies(node.op.weights)
    if math.prod(unit.shape) > _LARGEST_TRIMMED:
        return False
    used = unit.codes() != 0
    return not all(used.take(end, axis).any() for axis in range(2, used.ndim) for end in (0, -1))


def _trimmed(view: ConvView) -> _Choice:
    bank, windows, kept = view.bank().without_repeats(), [], []
    used = bank.kernel != 0
    for axis, window in enumerate(view.windows, 3):
        taps = np.flatnonzero(np.moveaxis(used, axis, 0).reshape(window.size, -1).any(1)).tolist()
        first, last = (taps[0], taps[-1]) if taps else ((window.size - 1) // 2, window.size // 2)
        before, after = window.before - first, window.after - (window.size - 1 - last)
        windows.append(AxisWindow(before, after, last + 1 - first, window.stride).extended(0, 0, window.mode))
        kept.append(slice(first, last + 1))
    return _Choice(view, tuple(windows), bank._replace(kernel=bank.kernel[:, :, :, *kept]))


def _convolved(builder: Builder, x: Node, choice: _Choice) -> Node:
    view, windows, bank = choice
    held = [weights for layer in view.layers for weights in layer.weights()]
    builder.reads_weights |= any(weights.trained for weights in held)
    builder.origin = _origin(view.layers)
    modes = list(dict.fromkeys(window.mode for window in windows if window.mode)) or ["constant"]
    for mode in modes:
        own = [window if (window.mode or modes[0]) == mode else AxisWindow() for window in windows]
        if any(window.before or window.after for window in own):
            x = builder.add(Pad(tuple(window.before for window in own), tuple(window.after for window in own), mode), x)
    kernel, bias = bank.weights(learned=any(weights.learned for weights in held))
    strides, groups = tuple(window.stride for window in windows), len(bank.kernel) * bank.copies
    return builder.add(Window(bank.size, strides, (1,) * len(windows), "conv", kernel, bias, groups), x)


def _origin(layers: tuple[Node, ...]) -> Origin:
    """The last of the layers, and which others it stands for."""
    last = layers[-1].origin
    if others := list(dict.fromkeys(layer.origin.name for layer in layers if layer.origin.name != last.name)):
        return last._replace(settings=f"composed with {listed(others)}")
    return last._replace(settings="composed") if layers[1:] else last
