"""Chooses what becomes of one node: a constant, a translation, or nothing that symconv can see into."""

from typing import Any

import numpy as np
import onnx

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import Call, Disputed, Translation
from symconv.frontends.onnx.constants import Constant
from symconv.frontends.onnx.folding import fold
from symconv.frontends.onnx.operators import (
    bookkeeping,
    indexing,
    layout,
    pointwise,
    products,
    reductions,
    resizing,
    windows,
)
from symconv.frontends.onnx.program import subgraphs
from symconv.frontends.onnx.upgrading import STANDARD_DOMAINS

#: The newest opset whose specification the translations were checked against.
NEWEST_OPSET = 29

TRANSLATIONS: dict[str, Translation] = {
    name: translation
    for module in (bookkeeping, indexing, layout, pointwise, products, reductions, resizing, windows)
    for name, translation in module.TRANSLATIONS.items()
}
_FOR_ANY_DTYPE = {
    *indexing.TRANSLATIONS,
    *layout.TRANSLATIONS,
    *pointwise.FOR_ANY_DTYPE,
    "ArgMax",
    "ArgMin",
    "ReduceMax",
    "ReduceMin",
}
_RANDOM = ("Bernoulli", "Multinomial", "Random")


def translate(call: Call) -> list[Any]:
    """The node's first outputs; there may be fewer than it has. Raises ``Unsupported`` if there are none."""
    node, name = call.node, call.node.op_type
    if node.domain not in STANDARD_DOMAINS:
        raise Disputed(f"is an operator of the domain {node.domain}")
    if name.startswith(_RANDOM):
        raise T.Unsupported("draws random numbers")
    if call.opset > NEWEST_OPSET and not _is_unchanged(name, call.opset):
        raise T.Unsupported(f"has a meaning that may be newer than opset {NEWEST_OPSET}")
    if name == "CastLike" and isinstance(call.inputs[0], Constant):
        value, dtype = call.inputs[0], call.dtypes[1]
        return [Constant.lazy(value.shape, dtype, lambda: value.load().astype(dtype), value.learned)]
    if name not in bookkeeping.TRANSLATIONS:
        if all(value is None or isinstance(value, Constant) for value in call.inputs) and _can_fold(call):
            return fold(call)
        _check_covered(call)
    result = TRANSLATIONS[name](call)
    call.refuse_unread_attributes()
    return result if isinstance(result, list) else [result]


def _is_unchanged(name: str, opset: int) -> bool:
    if opset > onnx.defs.onnx_opset_version() or not onnx.defs.has(name):
        return False
    return onnx.defs.get_schema(name, opset).since_version <= NEWEST_OPSET


def _can_fold(call: Call) -> bool:
    name = call.node.op_type
    return onnx.defs.has(name) and "Sequence" not in name and name != "Dropout" and not subgraphs(call.node)


def _check_covered(call: Call) -> None:
    name, dtype = call.node.op_type, np.dtype(call.dtype)
    if name not in TRANSLATIONS:
        raise T.Unsupported("is an unknown operator")
    if dtype.kind == "f" or pointwise.is_float(dtype) or name in _FOR_ANY_DTYPE:
        return
    if not (name in pointwise.FOR_WIDE_INTEGERS and pointwise.is_wide_integer(dtype)):
        raise T.Unsupported(f"does arithmetic in {dtype}")
