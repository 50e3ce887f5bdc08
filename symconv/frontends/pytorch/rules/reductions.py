"""Reductions and normalisations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.rules.registry import Indices, rule

Dims = int | Sequence[int] | None
Affine = T.Array | None
Extreme = Literal["max", "min"]


def _over(
    lower: Callable[..., T.Traced], x: T.Traced, dim: Dims = None, keepdim: bool = False, **_: object
) -> T.Traced:
    """Reduce by ``lower(x, axes)``, which keeps the axes. No axes mean all."""
    named = [dim] if isinstance(dim, int) else dim
    axes = list(named if named and x.ndim else range(x.ndim))
    if len({x.axis(axis) for axis in axes}) < len(axes):
        raise T.Misfit(f"an axis is named twice in {tuple(axes)}")
    result = lower(x, axes)
    return result if keepdim else T.squeeze(result, axes)


def _by(op: Literal["sum", "mean"] | Extreme) -> Callable[..., T.Traced]:
    return partial(_over, lambda x, axes: T.reduce(x, op, axes))


rule("sum", dtypes.total)(_by("sum"))
rule("mean")(_by("mean"))
rule("amax max.", dtypes.first)(_by("max"))
rule("amin min.", dtypes.first)(_by("min"))
rule("logsumexp")(partial(_over, T.log_sum_exp))


def _quantify(op: Extreme, x: T.Traced, dim: Dims = None, keepdim: bool = False) -> T.Traced:
    """Unlike other reductions, ``any`` and ``all`` take an empty list for no axes."""
    return x if dim in ([], ()) else _by(op)(x, dim, keepdim)


rule("any", dtypes.truths)(partial(_quantify, "max"))
rule("all", dtypes.truths)(partial(_quantify, "min"))


def _extreme(op: Extreme, x: T.Traced, dim: int, keepdim: bool = False) -> tuple[T.Traced, Indices]:
    values = _by(op)(x, dim, keepdim)
    return values, Indices(values, None if T.holds_space(x, dim) else _winner(op, x, dim, keepdim))


def _winner(op: Extreme, x: T.Traced, dim: int | None = None, keepdim: bool = False) -> T.Traced:
    if dim is None:
        raise T.Unsupported("returns a position as a value")
    return T.winner(x, "argmax" if op == "max" else "argmin", dim, keepdim)


for _op in ("max", "min"):
    rule(f"{_op}.dim", dtypes.first)(partial(_extreme, _op))
    rule(f"arg{_op}", dtypes.positions)(partial(_winner, _op))


@rule("var.correction")
def _variance(x: T.Traced, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> T.Traced:
    return _over(lambda x, axes: T.variance(x, axes, 1 if correction is None else correction), x, dim, keepdim)


@rule("std.correction")
def _deviation(x: T.Traced, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> T.Traced:
    return T.elementwise("sqrt", _variance(x, dim, correction, keepdim))


def _with_mean(
    spread: Callable[..., T.Traced], x: T.Traced, dim: Dims = None, **options: object
) -> tuple[T.Traced, T.Traced]:
    return spread(x, dim, **options), _by("mean")(x, dim, **options)


rule("var_mean.correction")(partial(_with_mean, _variance))
rule("std_mean.correction")(partial(_with_mean, _deviation))


@rule("linalg_vector_norm norm")
def _norm(x: T.Traced, order: float | None = 2, dim: Dims = None, keepdim: bool = False, **_: object) -> T.Traced:
    return _over(lambda x, axes: T.norm(x, 2 if order is None else order, axes), x, dim, keepdim)


rule("softmax _softmax")(lambda x, dim, *_, **__: T.softmax(x, dim))
rule("log_softmax _log_softmax")(lambda x, dim, *_, **__: T.log_softmax(x, dim))


rule("_safe_softmax")(lambda x, dim, *_, **__: T.softmax(x, dim, is_safe=True))


@rule("batch_norm", dtypes.normalizing)
def _batch_norm(
    x: T.Array,
    weight: Affine,
    bias: Affine,
    mean: T.Array,
    var: T.Array,
    training: bool,
    _: float,
    eps: float,
    *__: object,
) -> T.Traced:
    if not training:
        return T.batch_norm(T.traced(x), mean, var, weight, bias, eps)
    x = T.standardize(T.traced(x), [0, *range(2, x.ndim)], eps)
    return T.batch_norm(x, 0, 1, weight, bias, 0)


@rule("instance_norm", dtypes.normalizing)
def _instance_norm(
    x: T.Array, weight: Affine, bias: Affine, mean: T.Array, var: T.Array, own: bool, _: float, eps: float, *__: object
) -> T.Traced:
    if own:
        return T.group_norm(T.traced(x), x.shape[1], weight, bias, eps)
    return T.batch_norm(T.traced(x), mean, var, weight, bias, eps)


@rule("group_norm", dtypes.normalizing)
def _group_norm(
    x: T.Array, groups: int, weight: Affine = None, bias: Affine = None, eps: float = 1e-5, *_: object
) -> T.Traced:
    return T.group_norm(T.traced(x), groups, weight, bias, eps)


def _trailing(x: T.Array, shape: Sequence[int]) -> range:
    if T.traced(x).shape[-len(shape) :] != tuple(shape):
        raise T.Misfit(f"a norm over {tuple(shape)} is given a tensor of shape {x.shape}")
    return range(-len(shape), 0)


@rule("layer_norm", dtypes.normalizing)
def _layer_norm(
    x: T.Array, shape: Sequence[int], weight: Affine = None, bias: Affine = None, eps: float = 1e-5, *_: object
) -> T.Traced:
    return T.layer_norm(T.traced(x), len(_trailing(x, shape)), weight, bias, eps)


@rule("rms_norm", dtypes.first_of(), is_typed=True)
def _rms_norm(
    dtype: torch.dtype, x: T.Array, shape: Sequence[int], weight: Affine = None, eps: float | None = None
) -> T.Traced:
    if eps is None:  # the rounding of the dtype that it computes in
        eps = torch.finfo(torch.promote_types(dtype, torch.float32)).eps
    return T.scale_and_shift(T.standardize(T.traced(x), _trailing(x, shape), eps, centre=False), weight, None)
