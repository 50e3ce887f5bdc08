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
    has_positions_first,
    leaves_last_axis_alone,
    takes_features_along_last_axis,
    unsettled,
)
from symconv.frontends.empty_outputs import has_empty_output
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
Trace = Callable[["Tracing"], Graphs]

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

    def note_unseen(self, reason: str | Unsupported) -> None:
        """Only the first layer that has no lowering can speak against the axes."""
        self.doubts_axes |= self._sees_all and isinstance(reason, WrongAxes)
        self._sees_all = False

    def opaque(self, reason: str | Unsupported, shape: Sequence[int], inputs: Sequence[Traced] = ()) -> Traced:
        """A tensor of ``shape`` that comes from ``inputs`` in a way that symconv cannot see into."""
        self.note_unseen(reason)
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


def trace_graphs(shape: Shape, usage: Usage, trace: Trace) -> Graphs:
    """Call ``trace`` with the likeliest spatial axes, and with others if the model's own layers disagree."""
    return _traced_with_sizes(shape, usage, trace) if is_open(shape) else _reading(shape, usage, trace).graphs


def _traced_with_sizes(shape: Shape, usage: Usage, trace: Trace) -> Graphs:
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


def _read_as(shape: Shape, spatial: Axes, usage: Usage, trace: Trace) -> _Reading:
    tracing = Tracing(Layout(shape, spatial), usage)
    graphs = trace(tracing)
    is_contradicted = tracing.doubts_axes and any(graph.opaque for graph in graphs.values())
    return _Reading(spatial, graphs, is_contradicted, usage)


def _reading(shape: Shape, usage: Usage, trace: Trace) -> _Reading:
    """The trace with the axes that the model's layers confirm."""
    options = _options(shape, usage)
    usual = reading = _read_as(shape, next(options), usage, trace)
    if usual.is_contradicted:
        others = (_read_as(shape, spatial, usage, trace) for spatial in options)
        found = next((other for other in others if not other.is_contradicted), None)
        reading = found or _as_framed_signal(shape, usual, trace) or usual
    # A claim tells which axes it is about, but the last one may be only its default.
    is_by_default = usage.moved_axes == (-1,) or (usage.moved_axes == () and not usual.is_contradicted)
    if is_by_default and reading.usage.axes is None and (doubt := _doubt(shape, usual, trace)):
        raise doubt
    return reading


def _as_framed_signal(shape: Shape, usual: _Reading, trace: Trace) -> _Reading | None:
    """Once a signal is cut into frames its axis is settled, and windows may slide along the frequencies too."""
    usage, last = usual.usage, len(shape) - 1
    is_signal = last < 3 and usage.packing is None and all(k % len(shape) == last for k in usage.moved_axes or ())
    if is_signal and any(map(frames_last_axis, usual.graphs.values())):
        return _read_as(shape, (last,), replace(usage, axes=(last,)), trace)
    return None


def _doubt(shape: Shape, reading: _Reading, trace: Trace) -> SymconvError | None:
    """The error that asks for the axes, if the channels may just as well come last as where ``reading`` has them."""
    usual, usage, graphs = reading.spatial, reading.usage, reading.graphs.values()
    given = shape if usage.packing is None else usage.packing.shapes[usage.packing.names[0]]
    if usual[0] != 2 or len(given) != len(shape):
        return None
    # Recurrent layers and transformers take (time, batch, features) by default.
    earlier = (0,) if given[1:-1] == (1,) else tuple(axis - 1 for axis in usual)
    has_features_last = any(map(takes_features_along_last_axis, graphs))
    if has_features_last and usage.moved_axes == () and given[1] > 1:
        return unsettled(given, usual, earlier)
    is_suspect = has_features_last or reading.is_contradicted or all(map(leaves_last_axis_alone, graphs))
    if given[earlier[0]] <= _COLOURS or not is_suspect:
        return None
    try:
        packing = usage.packing and usage.packing.with_axes_moved(earlier[0] - usual[0])
        other = _read_as(packing.shape if packing else shape, earlier, replace(usage, packing=packing), trace)
    except SymconvError:  # as when inputs that move together differ along those axes
        return None
    is_possible = not other.is_contradicted and any(map(has_positions_first, other.graphs.values()))
    return unsettled(given, usual, earlier) if is_possible else None
