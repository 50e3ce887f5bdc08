"""Reductions and normalisations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import Disputed, NodeCall, Translation

_EPSILON = float(np.float32(1e-5))

Reduction = Callable[[T.Traced, Sequence[int]], T.Traced]

_REDUCTIONS: dict[str, Reduction] = {
    "L1": lambda x, axes: T.reduce(T.elementwise("abs", x), "sum", axes),
    "L2": lambda x, axes: T.norm(x, 2, axes),
    "LogSum": lambda x, axes: T.elementwise("log", T.reduce(x, "sum", axes)),
    "LogSumExp": T.log_sum_exp,
    "Max": lambda x, axes: T.reduce(x, "max", axes),
    "Mean": lambda x, axes: T.reduce(x, "mean", axes),
    "Min": lambda x, axes: T.reduce(x, "min", axes),
    "Sum": lambda x, axes: T.reduce(x, "sum", axes),
    "SumSquare": lambda x, axes: T.reduce(T.elementwise("square", x), "sum", axes),
}


def _reduce(kind: str, call: NodeCall) -> T.Traced:
    x, axes, keep = call.x, call.setting(1, "axes"), call.attribute("keepdims", 1)
    if call.attribute("noop_with_empty_axes") and not axes:
        if kind not in ("Max", "Mean", "Min", "Sum"):
            raise Disputed("reduces over no axes")
        return x
    axes = axes or range(x.ndim)
    result = _REDUCTIONS[kind](x, axes)
    return result if keep else T.squeeze(result, axes)


def _winner(op: Literal["argmax", "argmin"], call: NodeCall) -> T.Traced:
    call.dtype = np.dtype(np.int64)
    return T.winner(call.x, op, call.attribute("axis", 0), bool(call.attribute("keepdims", 1)))


def _softmax_axes(call: NodeCall) -> Sequence[int]:
    if call.opset >= 13:
        return [call.attribute("axis", -1)]
    return range(call.x.axis(call.attribute("axis", 1)), call.x.ndim)


def _log_softmax(call: NodeCall) -> T.Traced:
    return T.elementwise("sub", call.x, T.log_sum_exp(call.x, _softmax_axes(call)))


def _softmax(call: NodeCall) -> T.Traced:
    axes = _softmax_axes(call)
    return T.softmax(call.x, axes[0]) if len(axes) == 1 else T.elementwise("exp", _log_softmax(call))


def _batch_norm(call: NodeCall) -> T.Traced:
    if call.attribute("training_mode") or len(call.node.output) > 1:
        raise T.Unsupported("uses the statistics of the batch (export the model in eval mode)")
    _, scale, bias, mean, variance = call.tensors
    operands = call.x, mean, variance, scale, bias, call.attribute("epsilon", _EPSILON)
    # Without "spatial", an old one has statistics for each pixel.
    return T.batch_norm(*operands) if call.attribute("spatial", 1) else T.elementwise("batch_norm", *operands)


def _group_norm(call: NodeCall) -> T.Traced:
    x, scale, bias = call.x, *call.tensors[1:]
    groups = call.attribute("num_groups", x.shape[1])
    if scale.shape != x.shape[1:2] and call.node.op_type == "GroupNormalization":
        raise Disputed("has one scale for each group")
    return T.group_norm(x, groups, scale, bias, call.attribute("epsilon", _EPSILON))


def _layer_norm(call: NodeCall, *, centre: bool) -> T.Traced:
    axes = range(call.x.axis(call.attribute("axis", -1)), call.x.ndim)
    standard = T.standardize(call.x, axes, call.attribute("epsilon", _EPSILON), centre=centre)
    result = T.scale_and_shift(standard, call.tensor(1), call.optional(2))
    if result.shape != call.x.shape:
        raise T.Misfit(f"its scale or bias does not fit a tensor of shape {call.x.shape}")
    return result


def _lp_normalization(call: NodeCall) -> T.Traced:
    size = _REDUCTIONS[f"L{call.attribute('p', 2)}"](call.x, [call.attribute("axis", -1)])
    return T.elementwise("div_or_zero", call.x, size)


def _local_response(call: NodeCall) -> T.Traced:
    x, size = call.x, call.attribute("size")
    alpha, beta, bias = (call.attribute(*entry) for entry in (("alpha", 1e-4), ("beta", 0.75), ("bias", 1.0)))
    idle = [0] * (x.ndim - 2)
    squares = T.pad(T.elementwise("square", x), [(size - 1) // 2, *idle], [size // 2, *idle])
    total = T.slice_axis(squares, 1, 0, x.shape[1])
    for start in range(1, size):
        total = T.elementwise("add", total, T.slice_axis(squares, 1, start, start + x.shape[1]))
    damping = T.elementwise("pow", T.scale_and_shift(total, alpha / size, bias), beta)
    return T.elementwise("div", x, damping)


TRANSLATIONS: dict[str, Translation] = {
    **{f"Reduce{kind}": partial(_reduce, kind) for kind in _REDUCTIONS},
    "ArgMax": partial(_winner, "argmax"),
    "ArgMin": partial(_winner, "argmin"),
    "BatchNormalization": _batch_norm,
    "GlobalAveragePool": lambda call: T.reduce(call.x, "mean", range(2, call.x.ndim)),
    "GlobalLpPool": lambda call: T.norm(call.x, call.attribute("p", 2), range(2, call.x.ndim)),
    "GlobalMaxPool": lambda call: T.reduce(call.x, "max", range(2, call.x.ndim)),
    "GroupNormalization": _group_norm,
    "InstanceNormalization": _group_norm,
    "LRN": _local_response,
    "LayerNormalization": partial(_layer_norm, centre=True),
    "LogSoftmax": _log_softmax,
    "LpNormalization": _lp_normalization,
    "RMSNormalization": partial(_layer_norm, centre=False),
    "Softmax": _softmax,
}
