"""Chooses what becomes of one node: a constant, a translation, or nothing that symconv can see into."""

from collections.abc import Sequence

import numpy as np

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import NodeCall, Translation, Value
from symconv.frontends.onnx.closed_forms import closed_form
from symconv.frontends.onnx.constants import TypedConstant
from symconv.frontends.onnx.folding import fold
from symconv.frontends.onnx.nodes import CONTROL_FLOW
from symconv.frontends.onnx.operators import (
    bookkeeping,
    indexing,
    layout,
    pointwise,
    products,
    reductions,
    resizing,
    sequences,
    windows,
)
from symconv.frontends.onnx.validity import refuse_invalid, since_version

#: The newest opset whose specification the translations were checked against.
NEWEST_OPSET = 29

TRANSLATIONS: dict[str, Translation] = {
    name: translation
    for module in (bookkeeping, indexing, layout, pointwise, products, reductions, resizing, sequences, windows)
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
_FIXED = frozenset({TypedConstant, type(None)})
_CRASH_IF_EMPTY = ("GRU", "InstanceNormalization", "LSTM")  # in ONNX Runtime, which ends the interpreter
_RANDOM = ("Bernoulli", "Multinomial", "Random")


def translate(call: NodeCall) -> Sequence[Value]:
    """A standard operator's first outputs, maybe fewer than it has. Raises ``Unsupported`` if there are none."""
    name = call.node.op_type
    if name.startswith(_RANDOM):
        raise T.Unsupported("draws random numbers")
    if call.opset > NEWEST_OPSET and (since_version(name, call.opset) or call.opset) > NEWEST_OPSET:
        raise T.Unsupported(f"has a meaning that may be newer than opset {NEWEST_OPSET}")
    if name in CONTROL_FLOW:
        raise T.Unsupported("is a loop")
    refuse_invalid(call)
    if name in _CRASH_IF_EMPTY and isinstance(x := call.inputs[0], TypedConstant) and 0 in x.shape:
        raise T.Misfit("it is given an empty tensor")
    if name == "CastLike" and isinstance(value := call.inputs[0], TypedConstant):
        if (described := closed_form(call)) is not None:
            return [described]
        dtype = np.dtype(call.dtypes[1])
        return [TypedConstant.lazy(value.shape, dtype, lambda: value.load().astype(dtype), value.learned)]
    if name not in bookkeeping.TRANSLATIONS:
        if _FIXED.issuperset(map(type, call.inputs)) and _can_fold(name):
            return fold(call)
        _check_covered(call)
    try:
        result = TRANSLATIONS[name](call)
    except T.Misfit:
        call.refuse_unread_attributes()  # with that setting, the operands may well fit
        raise
    call.refuse_unread_attributes()
    return [result] if isinstance(result, T.Traced | TypedConstant | tuple) else result


def _can_fold(name: str) -> bool:
    return name != "Dropout" and "Sequence" not in name and "Optional" not in name


def _check_covered(call: NodeCall) -> None:
    name, dtype = call.node.op_type, np.dtype(call.dtype)
    if name not in TRANSLATIONS:
        raise T.Unsupported("is an unknown operator")
    if dtype.kind == "f" or pointwise.is_float(dtype) or name in _FOR_ANY_DTYPE:
        return
    if not (name in pointwise.FOR_WIDE_INTEGERS and pointwise.is_wide_integer(dtype)):
        raise T.Unsupported(f"does arithmetic in {dtype}")
