"""Finds the arrays in what a model returns, names them, and puts others back in their places."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from symconv.errors import SymconvError
from symconv.frontends.usage import OutputKey

Path: TypeAlias = tuple[Hashable, ...]
Value = TypeVar("Value")


class _Place(NamedTuple):
    """Where one output stands: the keys that lead to it from what the model returns."""

    path: Path


class _Nest(NamedTuple):
    """A tuple, list, mapping or dataclass of the type ``kind``, without its arrays."""

    kind: type
    items: Mapping[Hashable, _Tree]


#: Text and ``None`` are no outputs, and stand for themselves.
_Tree: TypeAlias = _Place | _Nest | str | None


@dataclass(frozen=True)
class Structure:
    """How the outputs that are meant lie in what a model returns. ``paths`` holds the path for each one's name."""

    tree: _Tree
    paths: Mapping[str, Path]

    @classmethod
    def lone(cls) -> Structure:
        """Of a model that returns one array."""
        return cls(_Place(()), {"": ()})

    def assemble(self, arrays: Mapping[str, object]) -> Any:
        """What the model would return if these were its outputs."""
        return _filled(self.tree, {path: arrays[name] for name, path in self.paths.items()})


_LONE = Structure.lone()


def split_outputs(result: object, output: OutputKey | None) -> tuple[dict[str, Any], Structure]:
    """The outputs that are meant among what a model returned, by name, and how they lie in it.

    ``output`` is an index, key or name, a path of them or, if it is no path, several of them. A name is the path with
    dots between its keys, and that of a lone output is empty.
    """
    if output is None and type(result) is np.ndarray:  # a search asks thousands of times
        return {"": result}, _LONE
    found: dict[Path, object] = {}
    tree = _meant(result, output, found)
    if not found:
        raise SymconvError(f"the model returns {'no array' if output is None else f'no array as {output=}'}.")
    names = [""] if len(found) == 1 else [".".join(map(str, path)) for path in found]
    if len(set(names)) < len(names):
        names = [repr(path) for path in found]
    return dict(zip(names, found.values(), strict=True)), Structure(tree, dict(zip(names, found, strict=True)))


def lone(outputs: Mapping[str, Value]) -> Value:
    """The one value of a mapping by output, for what cannot take several."""
    if len(outputs) != 1:
        keys = [int(name) if name.isdecimal() else name for name in outputs]
        raise SymconvError(f"the model returns {len(outputs)} outputs; pick one with output=, from {keys}.")
    return next(iter(outputs.values()))


def lone_or_all(outputs: Mapping[str, Value]) -> Value | dict[str, Value]:
    """The value of a lone output, whose name is empty, or else all by name."""
    return outputs[""] if "" in outputs else dict(outputs)


def _meant(result: object, output: OutputKey | None, found: dict[Path, object]) -> _Tree:
    keys = [] if output is None else list(output) if isinstance(output, tuple | list) else [output]
    reached = _follow(result, keys)
    if reached.is_there:
        return _tree(reached.value, reached.path, found)
    outermost = _items(result, is_indexed=True)
    if outermost is None:
        if keys == [0]:
            return _tree(result, (), found)
        raise SymconvError(f"{output=} picks from a tuple or dict, but the model returns one array; drop it.")
    each = [_follow(result, [key]) for key in keys]
    if all(own.is_there for own in each):
        kind = tuple if isinstance(result, tuple | list) else dict
        return _Nest(kind, {key: _tree(own.value, own.path, found) for key, own in zip(keys, each, strict=True)})
    choices = list(_items(reached.value, is_indexed=True) or outermost)
    raise SymconvError(f"{output=} is not among the model's outputs; pick one of {choices}.")


class _Reached(NamedTuple):
    """How far some keys lead into a result, and whether that is all the way."""

    value: object
    path: Path
    is_there: bool


def _follow(value: object, keys: Sequence[Hashable], path: Path = ()) -> _Reached:
    if not keys or (items := _items(value, is_indexed=True)) is None:
        return _Reached(value, path, is_there=not keys)
    key, *rest = keys
    if (own := _own_key(items, key)) is not None:
        return _follow(items[own], rest, (*path, own))
    if isinstance(key, str) and "." in key:  # an output's name
        first = next((str(own) for own in items if key.startswith(f"{own}.")), key.partition(".")[0])
        return _follow(value, [first, key[len(first) + 1 :], *rest], path)
    return _Reached(value, path, is_there=False)


def _own_key(items: Mapping[Hashable, object], key: Hashable) -> Hashable | None:
    keys = list(items)
    if named := [own for own in keys if own in (key, str(key))]:
        return named[0]
    if isinstance(key, str) and key.isdecimal() and int(key) in keys:
        return int(key)
    return keys[key] if isinstance(key, int) and -len(keys) <= key < len(keys) else None


def _items(value: object, *, is_indexed: bool = False) -> Mapping[Hashable, object] | None:
    """What a container of outputs holds; ``None`` if ``value`` is none."""
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple | list) and (is_indexed or _holds_outputs(value)):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    return None


def _holds_outputs(sequence: Sequence[object]) -> bool:
    """Whether a sequence is a container of outputs, and not itself an array written as nested lists."""
    if not sequence or (isinstance(sequence, tuple) and any(isinstance(item, tuple | list) for item in sequence)):
        return True
    return any(_is_array(item) or item is None or _items(item) is not None for item in sequence)


def _is_array(item: object) -> bool:
    """A tensor without axes is one, and NumPy's numbers are not."""
    return getattr(item, "ndim", 0) > 0 or hasattr(item, "dim")


def _tree(value: object, path: Path, found: dict[Path, object]) -> _Tree:
    if value is None or isinstance(value, str):
        return value
    if (items := _items(value)) is None:
        found[path] = value
        return _Place(path)
    return _Nest(type(value), {key: _tree(item, (*path, key), found) for key, item in items.items()})


def _filled(tree: _Tree, arrays: Mapping[Path, object]) -> object:
    if isinstance(tree, _Place):
        return arrays[tree.path]
    if not isinstance(tree, _Nest):
        return tree
    kind, items = tree.kind, {key: _filled(item, arrays) for key, item in tree.items.items()}
    if issubclass(kind, tuple | list):
        return getattr(kind, "_make", kind)(list(items.values()))
    if not dataclasses.is_dataclass(kind):
        return OrderedDict(items) if issubclass(kind, OrderedDict) else items
    fields = {str(key): item for key, item in items.items()}
    if issubclass(kind, Mapping):  # as the outputs of transformers and diffusers are
        return kind(**fields)
    record = object.__new__(kind)  # its __init__ has run once already, and may compute with tensors
    for name, item in fields.items():
        object.__setattr__(record, name, item)
    return record
