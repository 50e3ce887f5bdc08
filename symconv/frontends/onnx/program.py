"""The part of an ONNX model that leads to the outputs that are meant."""

from collections.abc import Sequence

import onnx

from symconv.errors import SymconvError
from symconv.frontends.onnx.nodes import all_nodes, read_within, reads
from symconv.frontends.onnx.origins import layer_names
from symconv.frontends.onnx.signature import Signature
from symconv.frontends.onnx.storage import Storage
from symconv.frontends.outputs import split_outputs
from symconv.frontends.usage import Usage


class Program:
    """The ``nodes`` that, in order, compute ``outputs`` from the inputs that move and from ``constants``.

    ``outputs`` holds the file's declaration for each name that the verbs use, and ``constants`` the weights and the
    inputs that are held still. ``read`` names every value that is used.
    """

    def __init__(self, storage: Storage, usage: Usage) -> None:
        graph = storage.proto.graph
        self.storage = storage
        declared = {value.name: value for value in graph.output}
        returned = graph.output[0] if len(declared) == 1 and usage.output is None else declared
        self.outputs: dict[str, onnx.ValueInfoProto]
        self.outputs, self.structure = split_outputs(returned, usage.output)
        given = {value.name for value in graph.input} | storage.weights.keys()
        self.nodes, self.read = _needed(graph.node, [value.name for value in self.outputs.values()], given)
        if any(isinstance(node.name, bytes) or isinstance(node.op_type, bytes) for node in self.nodes):
            raise SymconvError("it is damaged: the name of a node is not text. Download or export it again.")
        self.signature = Signature(storage, usage, self.read)
        known = storage.weights | self.signature.held
        self.constants = {name: value for name, value in known.items() if name in self.read}
        self.layer_names = layer_names(self.nodes, self.constants)
        self.read.update(name for node in all_nodes(self.nodes) for name in read_within(node))


def _needed(
    nodes: Sequence[onnx.NodeProto], outputs: list[str], given: set[str]
) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes that ``outputs`` depend on, in the file's order as far as that is a valid one, and what they read."""
    maker: dict[str, int] = {}
    for number, node in enumerate(nodes):
        for name in filter(None, node.output[:]):
            if name in maker or name in given:
                raise SymconvError(f"it gives the name {name!r} to two values. Export the model again.")
            maker[name] = number
    sources: dict[int, list[int]] = {}
    read, pending = set(outputs), list(outputs)
    while pending:
        name = pending.pop()
        if name not in maker and name not in given:
            raise SymconvError(f"it reads the value {name!r}, which nothing computes. Export the model again.")
        if name in maker and maker[name] not in sources:
            names = reads(nodes[maker[name]])
            sources[maker[name]] = [maker[source] for source in names if source in maker]
            pending += names
            read.update(names)
    ordered: dict[int, None] = {}
    for number in sorted(sources):
        path = [number]
        while path:
            waiting = next((source for source in sources[path[-1]] if source not in ordered), None)
            if waiting is None:
                ordered[path.pop()] = None
            elif len(path) > len(sources):
                raise SymconvError("its nodes form a cycle. Export the model again.")
            else:
                path.append(waiting)
    return [nodes[number] for number in ordered], read
