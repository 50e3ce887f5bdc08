"""The layers behind which no halo is enough."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import assert_never

from symconv.errors import SymconvError
from symconv.graph.nodes import Graph, Node, Origin
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Window,
)
from symconv.graph.reach import reaches
from symconv.wording import listed


class NoTiles(SymconvError):
    """Independent tiles of the user's own model cannot be exact."""


class HaloObstacle(Enum):
    """Why a layer needs more than a halo, as the words that follow its name."""

    READS_ALL = "reads the whole image"
    REMEMBERS = "reads all the way to one end of the axis"
    READS_POSITION = "reads the position, which each tile would count from its own corner"
    READS_SIZE = "samples at places that depend on the size, as align_corners=True, uneven resizing and flips do"
    WRAPS = "pads circularly, so a tile at one edge needs pixels from the other"
    JOINS = "lays maps end to end"
    MIXES_SCALES = "joins maps of different scales"


def refuse_obstacles(graphs: Iterable[Graph], cut_axes: Sequence[int]) -> None:
    """Raise, naming them all, if some layers keep the spatial axes ``cut_axes``, or else any, from being cut."""
    reasons = [
        (node.origin, obstacle.value)
        for graph in graphs
        for obstacle, node in _obstacles(graph, cut_axes or range(graph.ndim))
        if cut_axes or obstacle is not HaloObstacle.WRAPS
    ]
    if reasons:
        raise NoTiles(f"no halo is enough: {layers_and_reasons(reasons)}.")


def layers_and_reasons(reasons: Iterable[tuple[Origin, str]]) -> str:
    """A clause for each reason, which names the layers that have it."""
    layers: dict[str, dict[str, None]] = {}
    for origin, reason in reasons:
        layers.setdefault(reason, {})[str(origin)] = None
    clauses = []
    for reason, (first, *others) in layers.items():
        also = f", and so {'do' if others[1:] else 'does'} {listed(others, most=4)}" if others else ""
        clauses.append(f"{first} {reason}{also}")
    return "; ".join(clauses)


def _obstacles(graph: Graph, cut_axes: Sequence[int]) -> Iterator[tuple[HaloObstacle, Node]]:
    for axis in cut_axes:
        own = [(kind, node) for node in graph.nodes if (kind := _obstacle(node, axis))]
        yield from own
        if not own and not (found := reaches(graph))[graph.output][axis].regular:
            node = next(node for node in graph.nodes if not found[node][axis].regular)
            yield HaloObstacle.READS_POSITION if isinstance(node.op, Window) else HaloObstacle.MIXES_SCALES, node


def _obstacle(node: Node, axis: int) -> HaloObstacle | None:
    match op := node.op:
        case Reduce():
            return HaloObstacle.READS_ALL if axis in op.axes else None
        case Scan() | Attend():
            if (band := op.band(axis)) and not band.is_bounded:
                return HaloObstacle.REMEMBERS if any(band) else HaloObstacle.READS_ALL
            return HaloObstacle.READS_POSITION if isinstance(op, Attend) and op.period(axis) is None else None
        case Position():
            return HaloObstacle.READS_POSITION if node.grid[axis] else None
        case Resample():
            return None if op.tables[axis] is None else HaloObstacle.READS_SIZE
        case Pad():
            return HaloObstacle.WRAPS if op.mode == "circular" and max(op.before[axis], op.after[axis]) > 0 else None
        case Join():
            return HaloObstacle.JOINS if op.axis == axis else None
        case Input() | Spread() | Window() | Pointwise() | Combine() | Broadcast() | Opaque():
            return None
        case _:
            assert_never(op)
