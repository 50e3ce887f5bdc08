"""Rewrites a model with local functions, or of an opset older than ONNX Runtime runs, as a plain modern one."""

import onnx
from onnx import helper, inliner, version_converter

from symconv.errors import SymconvError

STANDARD_DOMAINS = ("", "ai.onnx")
_OLDEST_OPSET = 7  # the first that ONNX Runtime runs, and the first to broadcast as NumPy does


def standard_opset(proto: onnx.ModelProto) -> int:
    versions = [entry.version for entry in proto.opset_import if entry.domain in STANDARD_DOMAINS]
    return max(versions, default=_OLDEST_OPSET)


def upgraded(proto: onnx.ModelProto) -> onnx.ModelProto:
    """``proto`` itself, or a rewritten copy."""
    try:
        if proto.functions:
            proto = inliner.inline_local_functions(proto)
        if standard_opset(proto) < _OLDEST_OPSET:
            proto = version_converter.convert_version(_with_trailing_broadcasts(proto), _OLDEST_OPSET)
    except (KeyError, RuntimeError, ValueError, onnx.checker.ValidationError, version_converter.ConvertError) as error:
        raise SymconvError(f"onnx cannot bring it up to date ({error}). Export the model again.") from None
    return proto


def _with_trailing_broadcasts(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Old operators line their second operand up at an ``axis``, which onnx's converter takes to be the first."""
    proto = onnx.shape_inference.infer_shapes(proto)
    graph, nodes = proto.graph, []
    types = {value.name: value.type.tensor_type for value in (*graph.input, *graph.value_info)}
    ranks = {name: len(tensor.shape.dim) for name, tensor in types.items() if tensor.HasField("shape")}
    ranks.update((tensor.name, len(tensor.dims)) for tensor in graph.initializer)
    for node in graph.node:
        attributes = {attribute.name: attribute for attribute in node.attribute}
        if "broadcast" in attributes and "axis" in attributes:
            rank, own = ranks[node.input[0]], ranks[node.input[1]]
            if axes := list(range(own, rank - attributes["axis"].i % rank)):
                nodes.append(helper.make_node("Unsqueeze", [node.input[1]], [f"{node.output[0]} operand"], axes=axes))
                node.input[1] = nodes[-1].output[0]
            node.attribute.remove(attributes["axis"])
        nodes.append(node)
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    return proto
