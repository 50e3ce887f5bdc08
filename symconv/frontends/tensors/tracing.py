"""One trace of a model: its input, what cannot be seen into, its output, and the choice of spatial axes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

from symconv.errors import SymconvError
from symconv.frontends.axes import (
    Axes,
    Shape,
    candidates,
    frames_last_axis,
    moves_along,
    slides_along_last_axis,
    takes_features_along_last_axis,
    unsettled,
)
from symconv.frontends.tensors.indexing import split
from symconv.frontends.tensors.layout import is_tidy, permute, reshape, tidied
from symconv.frontends.tensors.values import (
    InputBuilder,
    Part,
    Parts,
    Traced,
    Unsupported,
    WrongAxes,
    channels,
    spatial_in,
)
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph, Layout
from symconv.graph.primitives import Opaque, Space
from symconv.sizes import Size, at_example, is_open
from symconv.sizes.runs import Exemption, current_run
from symconv.sizes.stops import Unfollowed

Graphs = Mapping[str, Graph]

RETURNS_NOTHING = "returns an empty tensor"  # the reason why such an output is opaque
_COLOURS = 4  # so few entries are channels, however a model reorders them


class Tracing:
    """A trace in progress. Set ``graph.origin`` to each layer before lowering it."""

    def __init__(self, layout: Layout, usage: Usage = Usage()) -> None:  # noqa: B008
        self.graph = InputBuilder(layout, stated=usage.axes is not None)
        self._packing, self.is_open = usage.packing, self.graph.is_open
        self.input = Traced(self.graph, self.graph.input, _parts(layout.shape, layout.spatial))
        self.doubts_axes = False
        self._sees_all = True

    def unpacked(self) -> dict[str, Traced]:
        """The inputs that ``input`` holds, by name; a lone one's is empty."""
        if self._packing is None:
            return {"": self.input}
        arranging = SimpleNamespace(permute=permute, reshape=reshape, split=split)
        return self._packing.unpack_by(arranging, self.input, self.input.shape)

    def opaque(self, reason: str | Unsupported, shape: Sequence[int], inputs: Sequence[Traced] = ()) -> Traced:
        """A tensor of ``shape`` that comes from ``inputs`` in a way that symconv cannot see into."""
        self.doubts_axes |= self._sees_all and isinstance(reason, WrongAxes)
        self._sees_all = False
        shape = tuple(shape)
        like = next((x for x in inputs if x.shape == shape and is_tidy(x)), None)
        return self._opaque(str(reason), _parts(shape, self._likely_axes(shape)) if like is None else like.axes, inputs)

    def _opaque(self, reason: str, axes: Sequence[Parts], inputs: Sequence[Traced]) -> Traced:
        sides = {part.axis: part.size for parts in axes for part in parts}
        spatial = range(len(self.graph.input.sides))
        count = math.prod(part.size for parts in axes for part in parts if part.axis is None)
        space = Space(count, tuple(sides.get(k, 1) for k in spatial), tuple(k in sides for k in spatial))
        node = self.graph.add(Opaque(space, reason), *(x.node for x in inputs or [self.input]))
        return Traced(self.graph, node, axes)

    def _likely_axes(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Where an array of unknown make probably has its spatial axes."""
        layout, sides = self.graph.layout, self.graph.input.sides
        if len(shape) == len(layout.shape):
            return layout.spatial
        is_map = len(shape) > max(2, len(sides)) or shape[-len(sides) :] == sides
        return tuple(range(len(shape) - len(sides), len(shape))) if is_map else ()

    def finish(self, output: Traced) -> Graph:
        """The graph that computes ``output``. Call it once for each output: the graphs share their nodes."""
        try:
            output = tidied(output)
        except Unsupported as error:
            output = self._opaque(str(error), _parts(output.shape, self._likely_axes(output.shape)), [output])
        places = {k: axis for axis, parts in enumerate(output.axes) for k in spatial_in(parts)}
        layout = Layout(output.shape, tuple(places.get(k) for k in range(len(output.node.sides))))
        return self.graph.finish(output.node, self.graph.layout, layout)


def _parts(shape: Sequence[int], spatial: Sequence[int]) -> list[Parts]:
    return [
        (Part(size, spatial.index(axis)),) if axis in spatial else channels(size) for axis, size in enumerate(shape)
    ]


def trace_graphs(shape: Shape, usage: Usage, trace: Callable[[Tracing], Graphs]) -> Graphs:
    """Call ``trace`` with the likeliest spatial axes, and with others if the model's own layers disagree."""
    return _traced_with_sizes(shape, usage, trace) if is_open(shape) else _reading(shape, usage, trace).graphs


def _traced_with_sizes(shape: Shape, usage: Usage, trace: Callable[[Tracing], Graphs]) -> Graphs:
    """For a shape with open sides. An ordinary trace at the run's example settles the axes, and confirms a refusal."""
    try:
        ordinary = _reading(tuple(map(at_example, shape)), usage, trace)
    except SymconvError:
        opened = {axis for axis, side in enumerate(shape) if isinstance(side, Size)}
        usual, *others = _options(shape, usage)
        likely = (axes for axes in (usual, *others) if len(axes) == len(usual) and opened.issubset(axes))
        with _excusing_empty_maps():
            return trace(Tracing(Layout(shape, next(likely, usual)), usage))
    tracing = Tracing(Layout(shape, ordinary.spatial), ordinary.usage)  # an open axis of channels is the user's error
    with _excusing_empty_maps() if has_empty_output(ordinary.graphs) else nullcontext():
        try:
            graphs = trace(tracing)
        except SymconvError as error:
            raise Unfollowed(f"the model can be traced at one size, but not with that left open ({error})") from None
    if any(graph.opaque for graph in ordinary.graphs.values()) and not any(graph.opaque for graph in graphs.values()):
        raise Unfollowed("the model cannot be seen into at some sizes")
    return graphs


def has_empty_output(graphs: Graphs) -> bool:
    return any(
        isinstance(op := graph.output.op, Opaque) and (op.reason == RETURNS_NOTHING or 0 in graph.output_layout.shape)
        for graph in graphs.values()
    )


@contextmanager
def _excusing_empty_maps() -> Iterator[None]:
    """Leave out the sizes at which a crop has left nothing. It is for a model that gives no output at the example."""
    run = current_run()
    try:
        yield
    except Unfollowed:
        if not run.has_empty_map:
            raise
    if run.has_empty_map:
        run.leave_out(Exemption.NARROW)


class _Reading(NamedTuple):
    """A trace under ``usage`` that takes the axes ``spatial`` for positions, and whether that left a layer opaque."""

    spatial: Axes
    graphs: Graphs
    is_contradicted: bool
    usage: Usage


def _options(shape: Shape, usage: Usage) -> Iterator[Axes]:
    return candidates(shape, usage) if usage.packing is None else iter([usage.packing.spatial])


def _reading(shape: Shape, usage: Usage, trace: Callable[[Tracing], Graphs]) -> _Reading:
    def read_as(spatial: Axes, usage: Usage = usage) -> _Reading:
        tracing = Tracing(Layout(shape, spatial), usage)
        graphs = trace(tracing)
        is_contradicted = tracing.doubts_axes and any(graph.opaque for graph in graphs.values())
        return _Reading(spatial, graphs, is_contradicted, usage)

    options = _options(shape, usage)
    usual = read_as(next(options))
    if usual.is_contradicted:
        if found := next((reading for reading in map(read_as, options) if not reading.is_contradicted), None):
            return found
        # Once a signal is cut into frames its axis is settled, and windows may slide along the frequencies too.
        is_signal = (
            len(shape) <= 3
            and usage.packing is None
            and all(axis % len(shape) == len(shape) - 1 for axis in usage.moved_axes or ())
        )
        is_framed = is_signal and any(map(frames_last_axis, usual.graphs.values()))
        return read_as(last := (len(shape) - 1,), replace(usage, axes=last)) if is_framed else usual
    is_told = usage.axes is not None or usage.moved_axes != ()  # a claim tells which axes it is about
    if is_told or usual.spatial[0] != 2 or shape[1] == 1:
        return usual
    return _settled(shape, usual, read_as if usage.packing is None else None)


def _settled(shape: Shape, usual: _Reading, read_as: Callable[[Axes], _Reading] | None) -> _Reading:
    """``usual``, which has the channels first, unless the model may just as well have them last."""
    channels_last = tuple(axis - 1 for axis in usual.spatial)
    if any(map(takes_features_along_last_axis, usual.graphs.values())):
        raise unsettled(shape, usual.spatial, channels_last)
    if read_as is not None and shape[1] > _COLOURS and not any(map(slides_along_last_axis, usual.graphs.values())):
        other = read_as(channels_last)
        if not other.is_contradicted and any(moves_along(graph, 0) for graph in other.graphs.values()):
            raise unsettled(shape, usual.spatial, channels_last)
    return usual
