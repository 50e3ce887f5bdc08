"""Rewrites a model with local functions, or of an opset older than ONNX Runtime runs, as a plain modern one."""

import onnx
from onnx import helper, inliner, version_converter

from symconv.errors import SymconvError
from symconv.frontends.onnx.nodes import STANDARD_DOMAINS, all_nodes

_OLDEST_OPSET = 7  # the first that ONNX Runtime runs, and the first to broadcast as NumPy does


def standard_opsets(proto: onnx.ModelProto) -> tuple[int, ...]:
    """The versions of the standard operators that a model imports: nearly always one."""
    return tuple(sorted({entry.version for entry in proto.opset_import if entry.domain in STANDARD_DOMAINS}))


def upgraded(proto: onnx.ModelProto) -> onnx.ModelProto:
    """``proto`` itself, or a rewritten copy."""
    try:
        if proto.functions:
            proto = _inlined(proto)
        if max(standard_opsets(proto), default=_OLDEST_OPSET) < _OLDEST_OPSET:
            proto = version_converter.convert_version(_with_trailing_broadcasts(proto), _OLDEST_OPSET)
    except (KeyError, RuntimeError, ValueError, onnx.checker.ValidationError, version_converter.ConvertError) as error:
        raise SymconvError(f"onnx cannot bring it up to date ({error}). Export the model again.") from None
    return proto


def _inlined(original: onnx.ModelProto) -> onnx.ModelProto:
    """onnx's inliner ignores the defaults of attributes, so each call gets them first.

    Callers are inlined before what they call, since only then is it known which attributes they pass on.
    """
    defaults = {(f.domain, f.name, f.overload): f.attribute_proto for f in original.functions}
    if not any(defaults.values()):
        return inliner.inline_local_functions(original)
    proto = onnx.ModelProto()
    proto.CopyFrom(original)
    callees: dict[tuple[str, str], set[tuple[str, str]]] = {}
    for function in original.functions:
        called = ((node.domain, node.op_type) for node in all_nodes(function.node))
        callees.setdefault((function.domain, function.name), set()).update(called)
    while outermost := callees.keys() - set().union(*callees.values()):
        for node in all_nodes(proto.graph.node):
            given = {attribute.name for attribute in node.attribute}
            offered = defaults.get((node.domain, node.op_type, node.overload), ())
            node.attribute.extend(attribute for attribute in offered if attribute.name not in given)
        proto = inliner.inline_selected_functions(proto, sorted(outermost))
        callees = {name: called for name, called in callees.items() if name not in outermost}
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
