"""The layers behind which no halo is enough, and what to use in their place."""

from symconv.errors import SymconvError
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Pad, Position, Reduce, Resample, Window
from symconv.graph.reach import Reach

_GLOBAL_ADVICE = {
    "norm": "Use batch norm with stored statistics in its place, or a norm over the channels of each pixel",
    "attention": "Use attention within windows, or a convolution, in its place",
    "": "Use a pool over a window in its place (for a norm, stored statistics), or tile the part before it",
}
_READS_POSITION = (
    "reads the position, which each tile would count from its own corner. "
    "Use shared weights in its place, and give the coordinates as further channels of the input"
)


def refuse_obstacles(graph: Graph, axis: int, *, is_cut: bool) -> None:
    """Raise if a layer reads all of a spatial axis, its positions or its size, or wraps around where it ``is_cut``."""
    for node in graph.nodes:
        op = node.op
        if isinstance(op, Reduce) and axis in op.axes:
            kind = "attention" if op.op == "bag" else node.origin.kind.lower()
            advice = next(advice for word, advice in _GLOBAL_ADVICE.items() if word in kind)
            fault = f"reads the whole image. {advice}"
        elif isinstance(op, Position) and node.grid[axis]:
            fault = _READS_POSITION
        elif isinstance(op, Resample) and op.tables[axis]:
            fault = (
                "samples at places that depend on the input's size, as align_corners=True, uneven resizing and "
                "flips do. Use align_corners=False and a whole scale factor in its place, at a shape that every "
                "stride divides; flip outside the model"
            )
        elif is_cut and isinstance(op, Pad) and op.mode == "circular" and max(op.before[axis], op.after[axis]) > 0:
            fault = (
                "pads circularly, so a tile at one edge needs pixels from the other. Use another mode in its place, "
                "and wrap the image once with numpy.pad(mode='wrap'); or give a tile as long as that axis"
            )
        else:
            continue
        raise _no_halo(graph, node, axis, fault)


def lost_period(graph: Graph, reaches: dict[Node, tuple[Reach, ...]], axis: int) -> SymconvError:
    """The error for a model that has none of those obstacles, and yet no period along ``axis``."""
    node = next(node for node in graph.nodes if not reaches[node][axis].regular)
    scales = "joins maps of different scales. Resize them to one scale by a whole factor first"
    return _no_halo(graph, node, axis, _READS_POSITION if isinstance(node.op, Window) else scales)


def _no_halo(graph: Graph, node: Node, axis: int, fault: str) -> SymconvError:
    return SymconvError(f"no halo is enough along axis {graph.input_layout.spatial[axis]}: {node.origin} {fault}.")
