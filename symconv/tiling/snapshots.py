"""Notices that a model has changed since its plan was made."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from itertools import zip_longest

import numpy as np

from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.graph.functions import Function
from symconv.graph.nodes import Graph, Node, Origin
from symconv.graph.weights import Weights, unit_and_copies
from symconv.tiling.graphs import input_layout, nodes_of


@dataclass(frozen=True)
class Snapshot:
    """What a model computed at ``shape``: for each operation, its layer and a checksum that includes the weights."""

    shape: Shape
    operations: tuple[tuple[Origin, int], ...]

    @classmethod
    def of(cls, graphs: Mapping[str, Graph]) -> "Snapshot":
        nodes = nodes_of(graphs)
        numbers = {node: number for number, node in enumerate(nodes)}
        operations = tuple((node.origin, _checksum(node, [numbers[x] for x in node.inputs])) for node in nodes)
        return cls(input_layout(graphs).shape, operations)

    def require_unchanged(self, model: Model) -> None:
        now = Snapshot.of(model.trace_all(self.shape))
        for before, after in zip_longest(self.operations, now.operations):
            if before != after:
                raise SymconvError(
                    f"the weights or settings of {(after or before)[0]} have changed since the plan was made. "
                    "Call plan_tiles again."
                )


def _checksum(node: Node, inputs: list[int]) -> int:
    settings = tuple(getattr(node.op, field.name) for field in fields(node.op))
    return zlib.crc32(repr((inputs, _plain(settings))).encode())


def _plain(value: object) -> object:
    """A form of ``value`` that prints alike in every process."""
    if isinstance(value, Weights):
        return _plain(unit_and_copies(value)[0].codes())
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.hasobject else zlib.crc32(np.ascontiguousarray(value).data)
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.name if isinstance(value, Function) else value
