"""Matches the inputs that a file declares with those that the user moves or holds still."""

from collections.abc import Container, Mapping
from typing import TypeAlias

import numpy as np
import onnx

from symconv.arguments import shape_text
from symconv.errors import CannotRun, SymconvError
from symconv.frontends.model import Shape
from symconv.frontends.onnx.constants import TypedConstant, numpy_dtype
from symconv.frontends.onnx.storage import Storage
from symconv.frontends.usage import Usage

Arrays: TypeAlias = dict[str, np.ndarray]


def declared_sides(value: onnx.ValueInfoProto) -> list[int | str]:
    """The size of each axis, or its name if it is dynamic. Empty if the file does not say."""
    sides = value.type.tensor_type.shape.dim
    return [side.dim_value if side.dim_value > 0 else side.dim_param or "?" for side in sides]


def static_shape(value: onnx.ValueInfoProto) -> Shape | None:
    """The declared shape, unless an axis is dynamic."""
    sides = declared_sides(value)
    sizes = tuple(side for side in sides if isinstance(side, int))
    return sizes if len(sizes) == len(sides) else None


class Signature:
    """The inputs of a file by name: those that are ``held`` still, and the ``dtypes`` and ``sides`` of those that move.

    Those that move are the ones in the usage's packing, or else the one among ``read`` that is left.
    """

    def __init__(self, storage: Storage, usage: Usage, read: Container[str]) -> None:
        declared = {value.name: value for value in storage.proto.graph.input}
        # Old files list their weights among the inputs too.
        names = [name for name in declared if name not in storage.weights]
        self.held = dict(_held(key, value, declared, names) for key, value in (usage.inputs or {}).items())
        self.packing = usage.packing
        free = [name for name in names if name not in self.held]
        moving = [_lone(free, read)] if self.packing is None else _packed(self.packing.names, free, read)
        self.dtypes = {name: _element_dtype(declared[name]) for name in moving}
        self.sides = {name: declared_sides(declared[name]) for name in moving}

    def unpack(self, image: np.ndarray, dtypes: Mapping[str, np.dtype]) -> Arrays:
        """The inputs that move, each in its dtype."""
        arrays = dict.fromkeys(self.dtypes, image) if self.packing is None else self.packing.unpack(image)
        return {name: _converted(name, array, dtypes[name]) for name, array in arrays.items()}

    def resolve_shape(self, shape: Shape | None) -> Shape:
        """``shape`` if it gives each input its number of axes, or else the input's own."""
        if shape is None:
            return self._own_shape() if self.packing is None else self.packing.shape
        for name, given in self._shapes_at(shape).items():
            if (count := len(self.sides[name])) and len(given) != count:
                raise SymconvError(
                    f"shape={given} has {len(given)} axes, but {self._described(name)}. Give all {count}."
                )
        return shape

    def exported_shape(self, shape: Shape) -> Shape:
        """``shape`` with the sizes that the file declares, on the axes that it does not call dynamic."""
        exported = list(shape)
        for name, sides in self.sides.items():
            own = range(len(sides)) if self.packing is None else self.packing.axes[name]
            for axis, place in zip(own, own if self.packing is None else self.packing.spatial, strict=True):
                if sides and isinstance(side := sides[axis], int):
                    exported[place] = side
        return tuple(exported)

    def argument(self, shape: Shape) -> str:
        """How the user would ask for ``shape``."""
        return f"shape={shape if self.packing is None else self.packing.shapes_at(shape)}"

    def _shapes_at(self, shape: Shape) -> Mapping[str, Shape]:
        return dict.fromkeys(self.sides, shape) if self.packing is None else self.packing.shapes_at(shape)

    def _described(self, name: str) -> str:
        return f"its input {name!r} has the shape {shape_text(self.sides[name])}"

    def _own_shape(self) -> Shape:
        ((name, sides),) = self.sides.items()
        if not sides:
            raise SymconvError(f"its input {name!r} has no shape; give shape=, as in (1, 3, 224, 224).")
        shape = tuple(n if isinstance(n, int) else 224 if axis else 1 for axis, n in enumerate(sides))
        if dynamic := [f"{axis} ({side})" for axis, side in enumerate(sides) if isinstance(side, str)]:
            which = f"axis {dynamic[0]} is" if len(dynamic) == 1 else f"axes {', '.join(dynamic)} are"
            raise SymconvError(
                f"{self._described(name)}, where {which} dynamic. Give a size for each, as in shape={shape}."
            )
        return shape


def _held(
    key: int | str, value: object, declared: Mapping[str, onnx.ValueInfoProto], names: list[str]
) -> tuple[str, TypedConstant]:
    name = names[key] if isinstance(key, int) and 0 <= key < len(names) else key
    if not isinstance(name, str) or name not in declared:
        raise SymconvError(f"inputs= names {key!r}, which is not among its inputs; use one of {names}.")
    tensor, dtype = declared[name].type.tensor_type, _element_dtype(declared[name])
    try:
        array = np.asarray(value).astype(dtype)
    except (TypeError, ValueError, RuntimeError) as error:
        raise SymconvError(f"inputs[{key!r}] must be an array of {dtype}: {error}.") from None
    if tensor.HasField("shape") and array.ndim != len(tensor.shape.dim):
        if array.size != 1 or any(side.dim_value > 1 for side in tensor.shape.dim):
            raise SymconvError(f"inputs[{key!r}] has {array.ndim} axes; give an array with {len(tensor.shape.dim)}.")
        array = array.reshape([1] * len(tensor.shape.dim))
    return name, TypedConstant.known(array)


def _lone(free: list[str], read: Container[str]) -> str:
    names = [name for name in free if name in read] or free
    if not names:
        raise SymconvError("it has no input left for the image; leave that one out of inputs=.")
    if len(names) > 1:
        moving = ", ".join(f"{name!r}: shape" for name in names)
        held = ", ".join(f"{name!r}: array" for name in names[1:])
        raise SymconvError(
            f"it has {len(names)} inputs, {names}. Move them together, as in shape={{{moving}}}, "
            f"or hold all but the image still, as in inputs={{{held}}}."
        )
    return names[0]


def _packed(given: tuple[str, ...], free: list[str], read: Container[str]) -> list[str]:
    if unknown := [name for name in given if name not in free]:
        raise SymconvError(f"shape= names {unknown[0]!r}, which is not among its free inputs; use those of {free}.")
    if missing := [name for name in free if name in read and name not in given]:
        raise SymconvError(f"it also takes {missing}. Name each in shape= if it moves, or in inputs= to hold it still.")
    return list(given)


def _element_dtype(value: onnx.ValueInfoProto) -> np.dtype:
    if not value.type.HasField("tensor_type") or value.type.tensor_type.elem_type == onnx.TensorProto.STRING:
        raise SymconvError(f"its input {value.name!r} is not a tensor of numbers. Export a model that takes one.")
    return numpy_dtype(value.type.tensor_type.elem_type)


def _converted(name: str, array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """``array`` in the dtype that the file takes. That may round, but not wrap or cut: no trace would show it."""
    if array.dtype.kind not in "biufO" + dtype.kind:
        raise SymconvError(f"its input {name!r} takes {dtype}, not {array.dtype}; give an array of real numbers.")
    with np.errstate(all="ignore"):
        converted = np.ascontiguousarray(array, dtype)
    if dtype.kind in "biu" and not np.can_cast(array.dtype, dtype) and not np.array_equal(converted, array):
        # No fault of the model's, so a proof stands without its trial on random numbers.
        raise CannotRun(
            f"its input {name!r} takes {dtype}, which cannot hold these {array.dtype} values; give {dtype} values."
        )
    return converted
