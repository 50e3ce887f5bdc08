"""What layers with a kernel and a bias share."""

from __future__ import annotations

from abc import ABC
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symconv.arguments import Whole, is_sequence, set_fields, wholes
from symconv.errors import SymconvError
from symconv.graph.numbers import as_numbers, has_symbols
from symconv.graph.ties import rearranged
from symconv.graph.weights import Free, Known, Symbolic, Unknown, Values, Weights, reversed_taps
from symconv.layers.base import Layer, child_name
from symconv.layers.framing import PaddingOption, PerAxis, Windowed, WindowFrame, as_mode, channel_count

Arrangement = Callable[[np.ndarray], np.ndarray]


def constants(data: ArrayLike, name: str) -> np.ndarray:
    """A private, read-only copy of a user's weights."""
    array = np.array(as_numbers(data, name))
    if not array.size or not _is_finite(array):
        raise SymconvError(f"{name} is empty or holds NaN or infinity; give finite numbers or SymPy expressions.")
    array.flags.writeable = False
    return array


def _is_finite(array: np.ndarray) -> bool:
    if has_symbols(array):
        return not sp.Tuple(*array.flat).has(sp.oo, -sp.oo, sp.zoo, sp.nan)
    return array.dtype.kind not in "fc" or bool(np.isfinite(array).all())


@lru_cache(maxsize=4096)
def _base(letter: str, layer: str) -> sp.IndexedBase:
    return sp.IndexedBase(f"{letter}_{layer}" if layer else letter)


class Weighted(Windowed, ABC):
    """A layer whose ``weights`` are an array, or ``None`` if unknown, and whose ``bias`` is one, or a bool."""

    weights: np.ndarray | None
    bias: np.ndarray | bool
    in_channels: int
    out_channels: int

    def _configure(
        self,
        size: PerAxis | None,
        weights: ArrayLike | None,
        bias: bool | ArrayLike,
        channels: tuple[int, int],
        stride: PerAxis,
        dilation: PerAxis,
        padding: PaddingOption,
        mode: str,
    ) -> None:
        if size is None:
            raise SymconvError(f"{type(self).__name__} needs a size, such as (3, 3), or weights=.")
        if is_sequence(size) and any(map(is_sequence, size)):
            raise SymconvError(f"size={size!r} is not allowed; use sides such as (3, 3), or give a kernel as weights=.")
        set_fields(
            self,
            frame=WindowFrame.of(size, stride, dilation, padding, as_mode(mode)),
            in_channels=channel_count(channels[0], "in_channels"),
            out_channels=channel_count(channels[1], "out_channels"),
            weights=None if weights is None else constants(weights, "weights"),
        )
        if isinstance(bias, bool | np.bool_) or bias is None:
            set_fields(self, bias=bool(bias))
        else:
            set_fields(self, bias=constants(bias, "bias"))

    @property
    def takes(self) -> int:
        return self.in_channels

    def _channel_axes(self, *counts: int) -> tuple[int, ...]:
        """The leading axes of the weights: a single channel has none."""
        return () if self.in_channels == self.out_channels == 1 else counts

    def _weights_of(
        self,
        name: str,
        stored: tuple[Whole, ...],
        shape: tuple[Whole, ...],
        arrange: Arrangement | None = None,
        flipped: bool = False,
    ) -> Weights:
        """The weights, ``stored`` in one shape and used in another."""
        if self.weights is None:
            return Free(shape, Unknown(child_name(name, "weight"), stored), _base("K", name), arrange, flipped)
        self._check_weights(stored)
        return _arranged(self.weights.reshape(stored), shape, arrange, flipped)

    def _check_weights(self, stored: tuple[Whole, ...]) -> None:
        if self.weights is not None and self.weights.shape not in (stored, (1, 1, *stored)):
            raise SymconvError(
                f"weights has the shape {self.weights.shape}, but {type(self).__name__} ({self.settings()}) with "
                f"in_channels={self.in_channels} and out_channels={self.out_channels} needs {stored}."
            )
        if not isinstance(self.bias, bool) and self.bias.shape not in ((), (self.out_channels,)):
            raise SymconvError(f"bias has the shape {self.bias.shape}; give one number, or one for each out channel.")

    def _bias_of(self, name: str, repeats: int = 1) -> Weights | None:
        """The bias, each channel's used ``repeats`` times in a row."""
        if not isinstance(self.bias, bool):
            own = np.broadcast_to(self.bias, self.out_channels)
            return _arranged(own, (len(own) * repeats,), None if repeats == 1 else partial(np.repeat, repeats=repeats))
        if not self.bias:
            return None
        unknown = Unknown(child_name(name, "bias"), (self.out_channels,) if self.out_channels > 1 else ())
        arrange = None if repeats == 1 else partial(np.repeat, repeats=repeats)
        return Free((self.out_channels * repeats,), unknown, _base("b", name), arrange)

    def bound(self, name: str, values: Values) -> Layer:
        weights = values.get(child_name(name, "weight")) if self.weights is None else _substituted(self.weights, values)
        if isinstance(self.bias, bool):
            bias = values.get(child_name(name, "bias")) if self.bias else None
        else:
            bias = _substituted(self.bias, values)
        return self.but(
            weights=None if weights is None else constants(weights, "weights"),
            bias=self.bias if bias is None else constants(bias, "bias"),
        )


def _arranged(
    stored: np.ndarray, shape: tuple[Whole, ...], arrange: Arrangement | None, flipped: bool = False
) -> Weights:
    def laid_out(array: np.ndarray) -> np.ndarray:
        array = (array if arrange is None else arrange(array)).reshape(shape)
        return reversed_taps(array) if flipped else array

    if has_symbols(stored):
        return Symbolic(laid_out(stored))
    return Known(shape, rearranged(lambda: stored, stored.shape, laid_out, repeats=arrange is not None))


def _substituted(array: np.ndarray, values: Values) -> np.ndarray:
    if not has_symbols(array):
        return array
    return np.array([with_values(entry, values) for entry in array.flat], dtype=object).reshape(array.shape)


def with_values(expression: sp.Expr, values: Values) -> sp.Expr:
    """``expression`` with numbers for those of its symbols that ``values`` names. ``K`` names each entry ``K[a]``."""
    numbers = {symbol: values[str(symbol)] for symbol in expression.free_symbols if str(symbol) in values}
    for entry in expression.atoms(sp.Indexed):
        if (name := str(entry.base)) in values:
            numbers.pop(entry.base.label, None)
            array = np.asarray(values[name])
            if array.ndim != entry.rank or not all(0 <= i < n for i, n in zip(entry.indices, array.shape, strict=True)):
                raise SymconvError(f"{name} has the shape {array.shape}, so it lacks {entry}; name each entry instead.")
            numbers[entry] = array[tuple(map(int, entry.indices))]
    return expression.xreplace({symbol: sp.sympify(np.asarray(value).item()) for symbol, value in numbers.items()})


def kernel_size(
    size: PerAxis | None, weights: ArrayLike | None, has_channel_axes: bool
) -> tuple[PerAxis, tuple[int, int] | None]:
    """The size of a kernel, and the lengths of its two channel axes if ``weights`` has such."""
    if weights is None:
        return size, None
    shape = constants(weights, "weights").shape
    if size is not None:
        has_channel_axes = len(shape) == len(wholes(size, "size", symbolic=True)) + 2
    if has_channel_axes and len(shape) > 2:
        return shape[2:] if size is None else size, (shape[0], shape[1])
    if not shape:
        raise SymconvError(f"weights={weights!r} has no axes; give an array, such as [[{weights!r}]].")
    return shape if size is None else size, None
