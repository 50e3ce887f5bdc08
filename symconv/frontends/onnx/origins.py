"""Recovers the names of the user's modules from what exporters leave on nodes."""

import re
from collections.abc import Container, Sequence

import onnx

_QUOTED = re.compile(r"'([^']*)'")
_LATER_CALL = re.compile(r"_\d+$")


def layer_names(nodes: Sequence[onnx.NodeProto], weights: Container[str]) -> list[str]:
    """For each node, its module as in ``named_modules()`` where that was recorded, and else the node's own name."""
    scopes = [_scope_in_name(node.name) for node in nodes]
    # The TorchScript exporter calls the second run of "relu" "relu_1". A module of that name has weights of its own.
    work = [(node.op_type, *(name for name in node.input[:] if name in weights)) for node in nodes]
    done = set(zip(scopes, work, strict=True))
    names = []
    for node, scope, step in zip(nodes, scopes, work, strict=True):
        first_call = scope and _LATER_CALL.sub("", scope)
        module = _scope_in_metadata(node, step[1:]) or (first_call if (first_call, step) in done else scope)
        names.append(module or node.name or node.output[0])
    return names


def _scope_in_metadata(node: onnx.NodeProto, weights: Sequence[str]) -> str:
    """The dynamo exporter lists the enclosing modules, and then the operator."""
    module = operator = ""
    for entry in node.metadata_props[:]:
        if entry.key == "pkg.torch.onnx.name_scopes":
            *_, module, operator = "", "", *_QUOTED.findall(str(entry.value))
    # A convolution with its batch norm folded in has the norm's scopes or none, but it keeps its weights' name.
    is_fused = node.op_type.startswith("Conv") and "conv" not in operator and not node.name.startswith("/")
    return weights[0].removesuffix(".weight") if is_fused and weights and weights[0].endswith(".weight") else module


def _scope_in_name(name: str) -> str:
    """The TorchScript exporter writes "/layer1/layer1.0/conv1/Conv": a numbered child repeats its parent."""
    parts: list[str] = []
    for part in name.split("/")[1:-1] if name.startswith("/") else ():
        if parts and part.startswith(parts[-1] + "."):
            parts.pop()
        parts.append(part)
    return ".".join(parts)
