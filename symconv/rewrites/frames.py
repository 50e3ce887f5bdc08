"""Keeps a single frame on its grid, while a model that runs frame by frame has squeezed that axis away::

y[:, 0] ─► linear ─► unsqueeze        is        y ─► linear
"""

from symconv.graph.nodes import Builder, Graph, Node
from symconv.graph.primitives import Broadcast, Combine, Pointwise, Reduce, Window
from symconv.sizes import all_equal


def with_frames_on_grid(graph: Graph) -> Graph:
    """The same graph, in which no axis of one pixel is collapsed only to be brought back."""
    if not any(isinstance(node.op, Broadcast) for node in graph.nodes):
        return graph
    builder = Builder.beside(graph)
    made, unsqueezed = {graph.input: builder.input}, dict[Node, Node]()
    for node in graph.nodes[1:]:
        builder.origin, op = node.origin, node.op
        frames = [unsqueezed[x] for x in node.inputs if x in unsqueezed]
        is_alike = all_equal([frame.sides for frame in frames])
        if isinstance(op, Broadcast) and frames and frames[0].space == node.space:
            made[node] = frames[0]
            continue
        made[node] = builder.add(op, *(made[x] for x in node.inputs))
        if isinstance(op, Reduce) and op.op == "sum" and node.inputs[0].sides == node.sides:
            unsqueezed[node] = made[node.inputs[0]]
        elif isinstance(op, Pointwise | Combine | Window) and len(frames) == len(node.inputs) and is_alike:
            unsqueezed[node] = builder.add(op, *frames)
    return builder.finish(made[graph.output], graph.input_layout, graph.output_layout)
