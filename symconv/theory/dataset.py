"""A user's images and targets, checked, kept exactly, and sorted into batches of one shape."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symconv.errors import SymconvError
from symconv.frontends.model import Model
from symconv.frontends.outputs import lone
from symconv.frontends.recognition import as_model, open_model
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph, Layout

_WHOLE_FLOATS = 2**53  # from here on, floats skip integers


class Batch(NamedTuple):
    """The images of one shape, with their ``numbers`` in the user's list, as (image, channel, *spatial)."""

    graph: Graph
    numbers: np.ndarray
    images: np.ndarray


@dataclass(frozen=True)
class Dataset:
    """``targets`` are those that exist. ``present`` marks them among the outputs of all the batches, flattened."""

    batches: list[Batch]
    targets: np.ndarray
    present: np.ndarray

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(len(b.numbers) * math.prod(b.graph.output_layout.shape) for b in self.batches)])

    def locate(self, rows: np.ndarray) -> Iterable[tuple[Batch, np.ndarray, np.ndarray]]:
        """For rising indices into ``targets``: each batch, with their images in it and flat places in the output."""
        outputs = np.flatnonzero(self.present)[rows]
        pieces = np.split(outputs, np.searchsorted(outputs, self._starts[1:-1]))
        for batch, start, piece in zip(self.batches, self._starts, pieces, strict=False):
            images, places = np.divmod(piece - start, math.prod(batch.graph.output_layout.shape))
            yield batch, images, places


def open_dataset(source: object, images: object, targets: object, usage: Usage) -> tuple[Model, Dataset]:
    """A user's model, and the data as it takes them."""
    if isinstance(images, Sequence) and images and all(isinstance(image, Mapping) for image in images):
        named = [{name: _array(x, f"images[{n}][{name!r}]") for name, x in own.items()} for n, own in enumerate(images)]
        model, _ = open_model(source, {name: x.shape for name, x in named[0].items()}, usage)
        assert model.packing is not None
        arrays = [model.packing.pack(dict(zip(own, _alike(list(own.values())), strict=True))) for own in named]
    else:
        arrays = _listed(images, "images")
        model = as_model(source, usage, arrays[0].shape)
    if symbols := model.size_symbols:
        raise SymconvError(f"the sizes {sorted(map(str, symbols))} are symbols; call model.with_sizes(...) first.")
    return model, _dataset(model, arrays, _listed(targets, "targets"))


def _dataset(model: Model, images: list[np.ndarray], targets: list[np.ndarray]) -> Dataset:
    if len(images) != len(targets):
        raise SymconvError(
            f"images has {len(images)} entries and targets has {len(targets)}; give one target array for each image. "
            "A single image goes in a list too: [image], [target]."
        )
    by_shape: dict[tuple[int, ...], list[int]] = {}
    for number, image in enumerate(images):
        by_shape.setdefault(image.shape, []).append(number)
    graphs = [_graph(model, shape, numbers[0]) for shape, numbers in by_shape.items()]
    pixels = _alike([_stacked([images[n] for n in numbers]) for numbers in by_shape.values()])
    batches, wanted = [], []
    for graph, numbers, stack in zip(graphs, by_shape.values(), pixels, strict=True):
        if _absent(stack).any() or _has_infinity(stack):
            raise SymconvError("images holds NaN or infinity; give finite pixels. Only a target may be NaN.")
        batches.append(Batch(graph, np.array(numbers), _as_tensors(stack, graph.input_layout)))
        stack = _stacked([_fitted(targets[n], graph.output_layout.shape, n) for n in numbers])
        wanted.append(_as_tensors(stack, graph.output_layout).ravel())
    flat = np.concatenate(_alike(wanted))
    present = ~_absent(flat)
    if _has_infinity(flat) or not present.any():
        raise SymconvError("targets holds infinity, or only NaN; give finite numbers, and NaN where there is none.")
    flat = flat if present.all() else flat[present]
    return Dataset(batches, flat.astype(float) if flat.dtype.kind in "biu" else flat, present)


def _graph(model: Model, shape: tuple[int, ...], number: int) -> Graph:
    try:
        if not shape or 0 in shape:
            raise SymconvError("it has no pixels.")
        graphs = model.graphs(shape)
    except SymconvError as error:
        raise SymconvError(f"images[{number}], of shape {shape}, is not one input of the model: {error}") from None
    if not model.is_transparent:
        raise SymconvError("model is a function, whose receptive fields are hidden; give layers, a module or ONNX.")
    if (graph := lone(graphs)).opaque is not None:
        raise SymconvError(
            f"the receptive fields are unknown, because {graph.opaque.origin} {graph.opaque.op.reason}. "  # type: ignore[union-attr]
            "Give the model without that layer."
        )
    return graph


def _listed(data: object, name: str) -> list[np.ndarray]:
    if isinstance(data, str | bytes | Mapping) or not np.iterable(data):
        raise SymconvError(f"{name} is of type {type(data).__name__}; give a list of arrays, one for each image.")
    if isinstance(data, np.ndarray) and data.ndim > 1:
        arrays = list(_array(data, name))
    else:
        arrays = [_array(entry, f"{name}[{number}]") for number, entry in enumerate(data)]
    if not arrays:
        raise SymconvError(f"{name} is empty; give at least one array.")
    return arrays


def _array(data: object, name: str) -> np.ndarray:
    """Numbers as NumPy's, or as exact objects where those would round. A masked entry or ``None`` becomes NaN."""
    if "torch" in sys.modules and isinstance(data, sys.modules["torch"].Tensor):
        data = (data.double() if data.is_floating_point() else data).numpy(force=True)
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(data.dtype if data.dtype.kind in "fc" else object), math.nan)
    try:
        array = np.asarray(data)
        if array.dtype.kind == "f" and isinstance(data, list | tuple) and (np.abs(array) >= _WHOLE_FLOATS).any():
            array = np.asarray(data, object)
        if array.dtype.kind in "biu" or array.dtype.char in "efdFD":
            return array
        return _exact_objects(array)
    except (TypeError, ValueError, OverflowError, AttributeError):
        raise SymconvError(f"{name} must be a rectangular array of finite integers, fractions or floats.") from None


def _exact_objects(array: np.ndarray) -> np.ndarray:
    def exact(entry: Any) -> Any:
        if entry is None or entry is sp.nan or entry != entry:
            return math.nan
        if isinstance(entry, Integral | np.bool_):
            return int(entry)
        if isinstance(entry, sp.Rational | sp.Float):
            return Fraction(*sp.Rational(entry).as_numer_denom())
        return Fraction(*entry.as_integer_ratio())

    return np.array([exact(entry) for entry in array.flat], object).reshape(array.shape)


def _alike(arrays: list[np.ndarray]) -> list[np.ndarray]:
    """The arrays in one dtype that holds each of their values exactly."""
    kinds = {array.dtype.kind for array in arrays}
    wide = (array for array in arrays if array.dtype.kind in "iu" and array.itemsize == 8)
    if "O" in kinds or any(array.max() >= _WHOLE_FLOATS or array.min() <= -_WHOLE_FLOATS for array in wide):
        if "c" in kinds or (kinds != {"O"} and any(map(_has_infinity, arrays))):
            raise SymconvError("fractions or huge integers stand beside complex or infinite values; use one kind.")
        return [array if array.dtype == object else _exact_objects(array) for array in arrays]
    dtype = complex if "c" in kinds else float if "f" in kinds else np.int64
    return [array.astype(dtype, copy=False) for array in arrays]


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    return np.array(_alike(arrays) if len({array.dtype for array in arrays}) > 1 else arrays)


def _absent(array: np.ndarray) -> np.ndarray:
    return array != array


def _has_infinity(array: np.ndarray) -> bool:
    return array.dtype.kind in "fc" and bool(np.isinf(array).any())


def _fitted(target: np.ndarray, shape: tuple[int, ...], number: int) -> np.ndarray:
    """``target`` in the output's shape, from which it may differ by leading axes of length 1."""
    if target.shape == shape:
        return target
    rank = max(target.ndim, len(shape))
    if (1,) * (rank - target.ndim) + target.shape != (1,) * (rank - len(shape)) + shape:
        raise SymconvError(
            f"targets[{number}] has the shape {target.shape}, but the model's output for images[{number}] has "
            f"{shape}. Give that shape, with NaN where there is no target."
        )
    return target.reshape(shape)


def _as_tensors(stack: np.ndarray, layout: Layout) -> np.ndarray:
    """A stack of the user's arrays as (image, channel, *spatial)."""
    sides = [1 if axis is None else layout.shape[axis] for axis in layout.axes]
    spatial = [axis + 1 for axis in layout.spatial]
    return np.moveaxis(stack, spatial, range(-len(spatial), 0)).reshape(len(stack), -1, *sides)
