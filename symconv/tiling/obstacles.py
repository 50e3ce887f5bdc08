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


def obstacle(graph: Graph, reaches: dict[Node, tuple[Reach, ...]], axis: int) -> SymconvError | None:
    """The error that says why the model cannot be cut along a spatial axis, if it cannot."""
    for node in graph.nodes:
        if found := _fault(node, reaches[node][axis], axis):
            fault, advice = found
            return SymconvError(
                f"no halo is enough along axis {graph.input_layout.spatial[axis]}: {node.origin} {fault}. {advice}."
            )
    return None


def _fault(node: Node, reach: Reach, axis: int) -> tuple[str, str] | None:
    op = node.op
    if isinstance(op, Reduce) and axis in op.axes:
        kind = "attention" if op.op == "bag" else node.origin.kind.lower()
        return "reads the whole image", next(advice for word, advice in _GLOBAL_ADVICE.items() if word in kind)
    if isinstance(op, Pad) and op.mode == "circular" and max(op.before[axis], op.after[axis]) > 0:
        return (
            "pads circularly, so a tile at one edge needs pixels from the other",
            "Use zero, reflect or replicate padding in its place, and wrap the image once with numpy.pad(mode='wrap'); "
            "or give a tile as long as that axis",
        )
    if reach.regular and not reach.whole:
        return None
    if isinstance(op, Position | Window):
        return (
            "reads the position, which each tile would count from its own corner",
            "In its place, give the coordinates as further channels of the input, and use shared weights",
        )
    if isinstance(op, Resample):
        return (
            "samples at places that depend on the input's size, as align_corners=True and uneven resizing do",
            "Use align_corners=False and a whole scale factor in its place, at a shape that every stride divides",
        )
    return "joins maps of different scales", "Resize them to one scale by a whole factor first"
