"""The figures of every map of a graph along one axis, each worked out when it is first asked for."""

from collections.abc import Callable, Mapping
from functools import cached_property

import sympy as sp

from symconv.arguments import Whole
from symconv.geometry.axes import Axis, from_box, has_symbols, measured, require_formulas
from symconv.geometry.offsets import Range, mirror_offsets
from symconv.graph.boxes import Box, boxes
from symconv.graph.last_reads import LastReads, last_reads
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Attend, Combine, Join, Pad, Scan, Window
from symconv.graph.reach import Reach, reaches, reduced_axes
from symconv.graph.reach.channels import Narrowed, narrowed
from symconv.graph.spans import Spans, complement

Spoiled = Callable[[], Mapping[Node, tuple[Spans, ...]]]  # gives the spoiled rows of every node, once they are needed


def boundary_rules(graph: Graph, axis: int) -> tuple[str, ...]:
    """The modes of the pads that copy input along ``axis``."""
    pads = (node.op for node in graph.nodes if isinstance(node.op, Pad) and node.op.mode != "constant")
    return tuple(dict.fromkeys(op.mode for op in pads if op.before[axis] != 0 or op.after[axis] != 0))


class NumberSurvey:
    """The survey of an axis whose windows and pads have numbers for their sizes."""

    def __init__(self, graph: Graph, axis: int, plain: Mapping[Node, Reach], spoiled: Spoiled) -> None:
        self._graph, self._axis, self._plain, self._spoiled = graph, axis, plain, spoiled
        self._has_size = isinstance(graph.input.sides[axis], int)
        self._measured: dict[int, Axis] = {}  # by the identity of a reach, which many nodes share

    @cached_property
    def _narrowed(self) -> Narrowed:
        return narrowed(self._graph, self._axis, self._plain)

    @cached_property
    def _last_reads(self) -> dict[Node, LastReads]:
        return last_reads(self._graph, self._axis)

    @cached_property
    def _offsets(self) -> dict[Node, Range]:
        return mirror_offsets(self._graph, self._axis) if self._has_size else {}

    @cached_property
    def _copies_input(self) -> bool:
        return bool(boundary_rules(self._graph, self._axis))

    @cached_property
    def _drops_taps(self) -> bool:
        """Whether only some of the pixels that were unfolded into channels are kept."""
        picks = (node for node in self._graph.nodes if isinstance(node.op, Combine) and node.op.members is not None)
        return any(
            isinstance(op := node.inputs[0].op, Window) and op.skips_zeros and node.channels < node.inputs[0].channels
            for node in picks
        )

    @cached_property
    def _behind_global(self) -> set[Node]:
        """The nodes behind a layer that reduces the whole input, or reads up to its end."""
        found: set[Node] = set()
        reduced = reduced_axes(self._graph)
        for node in self._graph.nodes:
            reduces, source = self._axis in reduced.get(node, ()), 0
            if isinstance(op := node.op, Scan | Attend) and node.grid[self._axis] and (band := op.band(self._axis)):
                reduces, source = band.last is None, op.banded[0]
            is_behind = not found.isdisjoint(node.inputs) and not (node.op == Join(self._axis) and self._moves_on(node))
            if is_behind or (reduces and not self._is_excerpt(node.inputs[source])):
                found.add(node)
        return found

    def _moves_on(self, join: Node) -> bool:
        """Whether later pieces of a join read further than the first, as chunks that are each normalised alone do."""
        if not self._has_size:
            return False
        first, *later = (self._last_reads[piece].stored.max() for piece in join.inputs)
        return bool(0 <= first < max(later))

    def _is_excerpt(self, node: Node) -> bool:
        """Whether a map covers at most half of the input, as one chunk or one sample does."""
        inside = measured(self._plain[node])
        if not self._has_size or inside.stride is None or inside.window_span is None:
            return False
        covered = node.sides[self._axis] * inside.stride + inside.window_span - 1
        return 2 * covered <= self._graph.input.sides[self._axis]

    def reach(self, node: Node) -> Reach:
        return self._narrowed.reaches[node]

    def inside(self, node: Node) -> Axis:
        """The figures far from the ends."""
        reach = self.reach(node)
        if id(reach) not in self._measured:
            self._measured[id(reach)] = measured(reach)
        return self._measured[id(reach)]

    def lookahead(self, node: Node) -> int | None:
        reach, inside = self.reach(node), self.inside(node).lookahead
        if not self._has_size or not (self._copies_input or reach.tabled or reach.whole or reach.reads_to_the_end):
            return inside
        if reach.stride is None or node in self._behind_global:
            return None
        found = self._last_reads[node].lookahead(reach.stride)
        # Like the receptive field, it counts the taps that a short input leaves in the padding.
        return max(found.amount if found else 0, 0 if reach.tabled else inside or 0)

    def latency(self, node: Node) -> int | None:
        reach, inside = self.reach(node), self.inside(node).latency
        follows_reach = not (self._copies_input or reach.tabled or reach.whole or reach.reads_to_the_end)
        if not self._has_size or (follows_reach and (inside == 0 or self._has_clean_cycle(node))):
            return inside
        if reach.stride is None or node in self._behind_global:
            return None
        found = self._last_reads[node].latency(reach.stride)
        latency = max(found.amount if found else 0, 0)
        return min(latency, inside) if follows_reach and inside is not None else latency

    def _has_clean_cycle(self, node: Node) -> bool:
        """Whether one whole cycle of positions reads all that it would on the infinite grid."""
        clean = complement(self._spoiled()[node][self._axis], node.sides[self._axis])
        return any(stop - start >= len(self._plain[node].lows) for start, stop in clean)

    def mirror_offsets(self, node: Node) -> Range | None:
        return self._offsets.get(node)

    def upper_bounds(self, node: Node) -> set[str]:
        """The figures of ``node`` that may be larger than what it really reads."""
        reach, found = self.reach(node), set()
        is_loose, is_narrowed = node in self._narrowed.loose, reach != self._plain[node]
        if is_loose or reach.tabled or (reach.whole and node not in self._behind_global):
            inside = self.inside(node)
            found |= {name for name in ("receptive_field", "window_span") if getattr(inside, name) != 1}
            found |= {"context"} if inside.period else set()
        if is_loose or (self._copies_input and (is_narrowed or self._drops_taps)):  # the last reads unite all channels
            found |= {figure.__name__ for figure in (self.lookahead, self.latency) if figure(node)}
        if is_narrowed and reach.period != reach.stride:  # what a shuffle undoes may have been all that had a period
            found.add("period")
        return found


class FormulaSurvey:
    """The survey of an axis with symbols among its sizes. It cannot tell what a boundary rule reads."""

    def __init__(self, graph: Graph, axis: int, found: Mapping[Node, Box]) -> None:
        self._side, self._axis, self._boxes = graph.input.sides[axis], axis, found

    def inside(self, node: Node) -> Axis:
        return from_box(self._boxes[node])

    def lookahead(self, node: Node) -> Whole:
        return self.inside(node).lookahead

    def latency(self, node: Node) -> Whole:
        return self.inside(node).latency

    def mirror_offsets(self, node: Node) -> Range | None:
        if self._side is None:
            return None
        offset = sp.expand(self._boxes[node].mirror_offset(self._side, node.sides[self._axis]))
        return Range(offset, offset)

    def upper_bounds(self, node: Node) -> set[str]:
        return set()


def surveys(graph: Graph, spoiled: Spoiled) -> list[NumberSurvey] | list[FormulaSurvey]:
    """A survey of each spatial axis."""
    axes = range(graph.ndim)
    if has_symbols(graph):
        by_axis = [boxes(graph, axis) for axis in axes]
        require_formulas(graph, by_axis)
        return [FormulaSurvey(graph, axis, by_axis[axis]) for axis in axes]
    found = reaches(graph)
    return [NumberSurvey(graph, axis, {node: own[axis] for node, own in found.items()}, spoiled) for axis in axes]
