"""What a Python function refers to, found without calling it: closures, globals, defaults and bound arguments."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np
import torch

from symconv.frontends.pytorch.randomness import AnyGenerator, generator_of

_DEPTH = 5  # references that are followed, one after another
_ITEMS = 64  # of a container
#: Libraries whose insides say nothing about the user's function.
_ARRAY_LIBRARIES = frozenset({"numpy", "scipy", "skimage", "cv2", "PIL", "sympy", "symconv"})
#: Methods that arrays lack, or that take other arguments there.
_TENSOR_METHODS = frozenset(dir(torch.Tensor)) - frozenset(dir(np.ndarray)) | {"size", "transpose", "view", "repeat"}
#: Those that cannot be a function of an array library either.
_ONLY_TENSOR_METHODS = _TENSOR_METHODS.difference(*map(dir, (np.ndarray, np, np.linalg, np.random)))


class Captured:
    """The ``modules``, ``tensors`` and random ``generators`` within reach of a callable, as its code names them."""

    def __init__(self, function: object) -> None:
        self.modules: dict[str, torch.nn.Module] = {}
        self.tensors: dict[str, torch.Tensor] = {}
        self.generators: list[AnyGenerator] = []
        self._libraries: set[str] = set()
        self._words: set[str] = set()
        self._seen: dict[int, object] = {}
        self._visit("", function, _DEPTH)

    @property
    def suggests_torch(self) -> bool:
        """Whether the callable may be meant for tensors."""
        if self.modules or self.tensors or "torch" in self._libraries | self._words:
            return True
        telling = _ONLY_TENSOR_METHODS if self._libraries & _ARRAY_LIBRARIES else _TENSOR_METHODS
        return "dim" in self._words or not self._words.isdisjoint(telling)

    def _visit(self, name: str, value: object, depth: int) -> None:
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, torch.nn.Module):
            self.modules[_unused(name, self.modules)] = value
        elif isinstance(value, torch.Tensor):
            self.tensors[_unused(name, self.tensors)] = value
        elif (generator := generator_of(value)) is not None:
            self.generators.append(generator)
            self._libraries.add(_library(generator))
        elif (library := _library(value)) == "torch" and inspect.ismethod(value):
            self._visit(name, value.__self__, depth)
        elif library == "torch" or library in _ARRAY_LIBRARIES:
            self._libraries.add(library)
        elif depth:
            for inner_name, inner in self._references(name, value):
                self._visit(inner_name, inner, depth - 1)

    def _references(self, name: str, value: object) -> Iterator[tuple[str, object]]:
        if isinstance(value, partial):
            yield from [(name, value.func), *value.keywords.items(), *((name or "model", x) for x in value.args)]
        elif isinstance(value, MethodType):
            yield from [(name, value.__func__), (name, value.__self__)]
        elif isinstance(value, FunctionType):
            self._words.update(_words(value.__code__))
            yield from variables(value)
        elif isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            yield from ((f"{name}.{key}", item) for key, item in list(islice(items, _ITEMS)))
        else:
            if callable(value) and not isinstance(value, type):
                yield name, type(value).__call__
            # Only attributes that some code names, and without running a property.
            own = {} if isinstance(value, ModuleType | type) else vars(type(value))
            attributes = {**own, **getattr(value, "__dict__", {})}
            while named := attributes.keys() & {*self._words, "__wrapped__"}:  # a method may name more of them
                key = min(named)
                yield f"{name}.{key}".lstrip("."), attributes.pop(key)


def variables(function: FunctionType) -> Iterator[tuple[str, object]]:
    """The closure, the defaults and the globals that a function names."""
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            yield name, cell.cell_contents
    yield from zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False)
    yield from (function.__kwdefaults__ or {}).items()
    yield from ((word, function.__globals__[word]) for word in _words(code) if word in function.__globals__)


def _words(code: CodeType) -> Iterator[str]:
    """The globals, attributes and keywords that code names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words(constant)
        elif isinstance(constant, tuple) and any(isinstance(word, str) and word == "dim" for word in constant):
            yield "dim"


def _library(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0]
    owner = value if inspect.isroutine(value) or isinstance(value, type) else type(value)
    return str(getattr(getattr(owner, "__objclass__", owner), "__module__", "")).partition(".")[0]


def _unused(name: str, taken: Mapping[str, object]) -> str:
    name = name or "model"
    return name if name not in taken else f"{name}_{len(taken)}"
