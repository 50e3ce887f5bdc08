"""Reductions and normalisations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from symconv.frontends import tensors as T
from symconv.frontends.onnx.steps import Disputed, Step, Translation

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


def _reduce(kind: str, step: Step) -> T.Traced:
    x, axes, keep = step.x, step.setting(1, "axes"), step.attribute("keepdims", 1)
    if step.attribute("noop_with_empty_axes") and not axes:
        if kind not in ("Max", "Mean", "Min", "Sum"):
            raise Disputed("reduces over no axes")
        return x
    axes = axes or range(x.ndim)
    result = _REDUCTIONS[kind](x, axes)
    return result if keep else T.squeeze(result, axes)


def _winner(op: Any, step: Step) -> T.Traced:
    step.dtype = np.dtype(np.int64)
    return T.winner(step.x, op, step.attribute("axis", 0), bool(step.attribute("keepdims", 1)))


def _softmax_axes(step: Step) -> Sequence[int]:
    if step.opset >= 13:
        return [step.attribute("axis", -1)]
    return range(step.x.axis(step.attribute("axis", 1)), step.x.ndim)


def _log_softmax(step: Step) -> T.Traced:
    return T.elementwise("sub", step.x, T.log_sum_exp(step.x, _softmax_axes(step)))


def _softmax(step: Step) -> T.Traced:
    axes = _softmax_axes(step)
    return T.softmax(step.x, axes[0]) if len(axes) == 1 else T.elementwise("exp", _log_softmax(step))


def _batch_norm(step: Step) -> T.Traced:
    if step.attribute("training_mode") or len(step.node.output) > 1:
        raise T.Unsupported("uses the statistics of the batch (export the model in eval mode)")
    _, scale, bias, mean, variance = step.inputs
    return T.batch_norm(step.x, mean, variance, scale, bias, step.attribute("epsilon", _EPSILON))


def _group_norm(step: Step) -> T.Traced:
    x, scale, bias = step.x, *step.inputs[1:]
    groups = step.attribute("num_groups", x.shape[1])
    if scale.shape != x.shape[1:2] and step.node.op_type == "GroupNormalization":
        raise Disputed("has one scale for each group")
    return T.group_norm(x, groups, scale, bias, step.attribute("epsilon", _EPSILON))


def _layer_norm(step: Step, *, centre: bool) -> T.Traced:
    axes = range(step.x.axis(step.attribute("axis", -1)), step.x.ndim)
    standard = T.standardize(step.x, axes, step.attribute("epsilon", _EPSILON), centre=centre)
    return T.scale_and_shift(standard, step.inputs[1], step.optional(2))


_DIVIDE_OR_ZERO = T.Function("div or 0", lambda x, size: x / np.where(size == 0, 1, size), scales=True)


def _lp_normalization(step: Step) -> T.Traced:
    size = _REDUCTIONS[f"L{step.attribute('p', 2)}"](step.x, [step.attribute("axis", -1)])
    return T.elementwise(_DIVIDE_OR_ZERO, step.x, size)


def _local_response(step: Step) -> T.Traced:
    x, size = step.x, step.attribute("size")
    alpha, beta, bias = (step.attribute(*entry) for entry in (("alpha", 1e-4), ("beta", 0.75), ("bias", 1.0)))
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
    "GlobalAveragePool": lambda step: T.reduce(step.x, "mean", range(2, step.x.ndim)),
    "GlobalLpPool": lambda step: T.norm(step.x, step.attribute("p", 2), range(2, step.x.ndim)),
    "GlobalMaxPool": lambda step: T.reduce(step.x, "max", range(2, step.x.ndim)),
    "GroupNormalization": _group_norm,
    "InstanceNormalization": _group_norm,
    "LRN": _local_response,
    "LayerNormalization": partial(_layer_norm, centre=True),
    "LogSoftmax": _log_softmax,
    "LpNormalization": _lp_normalization,
    "RMSNormalization": partial(_layer_norm, centre=False),
    "Softmax": _softmax,
}
