"""Which runtime sweeps a model, and how much memory it takes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from symconv.frontends.model import Model
from symconv.graph.nodes import Graph
from symconv.graph.primitives import Window
from symconv.graph.weights import unit_and_copies
from symconv.runtimes import Runtime, runtime_for
from symconv.runtimes.exact import NumpyRuntime
from symconv.tiling.graphs import nodes_of

_SESSION_COPIES = 7  # of the weights in ONNX Runtime: loaded, in two sessions, and four while a third is made
_KERNEL_BYTES = 10**5  # of the code that oneDNN compiles for each shape of convolution
_SHAPES = 4  # that one layer meets, from the first strip to the last
_MOST_KERNELS = 1024  # that it keeps


class Appetite(NamedTuple):
    """Bytes for a value, copies of the weights, and whether the zeros of a transposed convolution are written out.

    A model that ``is_exact`` is swept in NumPy, where whole numbers do not round. ``code`` is the bytes of the
    kernels that the runtime compiles. One that ``unfolds`` copies each window of a convolution.
    """

    itemsize: int
    weight_copies: int
    writes_zeros: bool
    is_exact: bool = False
    code: int = 0
    unfolds: bool = False

    @classmethod
    def of(cls, model: Model, graphs: Mapping[str, Graph]) -> "Appetite":
        if not model.runs_own_code or (model.dtype.kind in "biu" and not _has_floating_weights(graphs)):
            return cls(8, 0, writes_zeros=True, is_exact=True)
        itemsize = 8 if model.dtype == np.float64 else 4
        if model.device is not None:
            return cls(itemsize, 1, writes_zeros=False, code=_KERNEL_BYTES * _kernels(graphs), unfolds=itemsize == 8)
        return cls(itemsize, _SESSION_COPIES, writes_zeros=itemsize == 8)

    def runtime(self, model: Model) -> Runtime:
        return NumpyRuntime() if self.is_exact else runtime_for(model)


def _kernels(graphs: Mapping[str, Graph]) -> int:
    windows = ((node.op, node) for node in nodes_of(graphs) if isinstance(node.op, Window))
    kinds = {(op.size, op.dilation, node.inputs[0].space, node.space) for op, node in windows}
    return min(_SHAPES * len(kinds), _MOST_KERNELS)


def _has_floating_weights(graphs: Mapping[str, Graph]) -> bool:
    weights = (own for node in nodes_of(graphs) for own in node.weights())
    return any(unit_and_copies(own)[0].array({}).dtype.kind == "f" for own in weights)
