"""What ONNX's nodes hold and read, with their branches and loops."""

from collections.abc import Iterator, Sequence

import onnx

STANDARD_DOMAINS = ("", "ai.onnx")
CONTROL_FLOW = ("If", "Loop", "Scan", "SequenceMap")


def is_standard(node: onnx.NodeProto) -> bool:
    return node.domain in STANDARD_DOMAINS


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    if node.op_type not in CONTROL_FLOW and not node.domain:
        return []
    return [attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH]


def all_nodes(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """These nodes and those of their branches and loops."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def read_within(node: onnx.NodeProto) -> Iterator[str]:
    """The values that a node's own branches and loops read or return."""
    for graph in subgraphs(node):
        yield from (name for inner in graph.node for name in inner.input if name)
        yield from (value.name for value in graph.output)


def reads(node: onnx.NodeProto) -> list[str]:
    """The values that a node reads, with those that its branches and loops take from outside."""
    names = [name for name in node.input[:] if name]  # a slice is quicker than protobuf's iterator
    for graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [*(name for inner in graph.node for name in reads(inner)), *(value.name for value in graph.output)]
        names += [name for name in used if name not in own]
    return names


def inner_tensors(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    """The tensors that nodes hold themselves."""
    for node in all_nodes(nodes):
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        yield from (tensor for graph in subgraphs(node) for tensor in graph.initializer)
