"""Tensors without numbers that stand in for activations, and the memory that views of them share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn, Self, TypeAlias, TypeGuard

import torch
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves

from symconv.errors import SymconvError
from symconv.frontends.pytorch.open_sizes.numbers import wrapped
from symconv.frontends.pytorch.overlap import ViewStep, may_overlap
from symconv.frontends.pytorch.strides import Strides
from symconv.frontends.tensors import Array, Complex, Traced, Tracing, Unsupported

Value: TypeAlias = Array | Complex


class View(NamedTuple):
    """How a view and its parent follow each other's writes.

    ``take`` makes the view's value of the parent's, and ``put`` the parent's new value of its old and the view's.
    ``name`` and ``args`` are those of the operator that made the view.
    """

    take: Callable[[Value], Value]
    put: Callable[[Value, Value], Value]
    name: str = ""
    args: tuple = ()


def _unknown(*_: Value) -> NoReturn:
    raise Unsupported("writes in place to memory that another tensor may share")


#: Whether ``reshape`` or ``contiguous`` copies depends on strides, which the graph does not depend on.
UNCERTAIN = View(_unknown, _unknown)


class Contents:
    """The value of one tensor. A write goes up to the owner of the memory, and other views catch up on demand."""

    __slots__ = ("_parent", "_path", "_seen", "_value", "_view", "_writes", "tracing")

    def __init__(self, tracing: Tracing, value: Value, parent: Contents | None = None, view: View = UNCERTAIN) -> None:
        self.tracing, self._value, self._parent, self._view = tracing, value, parent, view
        self._writes: list[int] = [0] if parent is None else parent._writes
        self._seen = self._writes[0]
        self._path: tuple[ViewStep, ...] = () if parent is None else parent._path
        if parent is not None and value is not parent._value:
            self._path += (ViewStep(view.name or str(id(self)), view.args, parent._value.shape),)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._value.shape

    def overlaps(self, other: Contents) -> bool:
        return self._writes is other._writes and may_overlap(self._path, other._path)

    def read(self) -> Value:
        if self._parent is not None and self._seen != self._writes[0]:
            self._value = self._attempt(self._view.take, self._value.shape, self._parent.read())
            self._seen = self._writes[0]
        return self._value

    def outdate(self) -> None:
        """Have the next read take the value from the parent."""
        self._seen = -1

    def write(self, value: Value) -> None:
        if self._parent is None:
            self._writes[0] += 1
        else:
            old = self._parent.read()
            self._parent.write(self._attempt(self._view.put, old.shape, old, value))
        self._value, self._seen = value, self._writes[0]

    def _attempt(self, step: Callable[..., Value], shape: Sequence[int], *values: Value) -> Value:
        try:
            return step(*values)
        except Unsupported as error:
            return self.tracing.opaque(str(error), shape, [value for value in values if isinstance(value, Traced)])


class Memoryless(torch.Tensor):
    """A tensor of a trace that has no memory, so nothing reads it unnoticed. Only the tracer can compute with it."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def of_shape(cls, shape: Sequence[int], dtype: torch.dtype, device: torch.device | str) -> Self:
        tensor = torch.Tensor._make_wrapper_subclass(cls, shape, (0,) * len(shape), dtype=dtype, device=device)
        torch._C._set_throw_on_mutable_data_ptr(tensor)  # or compiled code would follow a null pointer
        return tensor

    @staticmethod
    def __torch_dispatch__(func: OpOverload, types: object, args: tuple = (), kwargs: dict | None = None) -> NoReturn:
        raise SymconvError("this tensor was kept from a trace by symconv and holds no numbers; run the model again.")


class StandIn(Memoryless):
    """A tensor that depends on the input.

    Its strides are zero, so that PyTorch never skips a call of ``contiguous`` unseen. ``strides`` are those that a
    real tensor would have. While the model runs, its class is ``torch.Tensor``, so that code which asks for its type
    takes the usual branch. Hence :func:`is_stand_in`.
    """

    contents: Contents
    strides: Strides
    maker: StandIns

    @staticmethod
    def __torch_dispatch__(func: OpOverload, types: object, args: tuple = (), kwargs: dict | None = None) -> NoReturn:
        for tensor in filter(is_stand_in, tree_leaves((args, kwargs))):
            tensor.maker.escapes.append(str(func))
        Memoryless.__torch_dispatch__(func, types)

    def __repr__(self) -> str:
        return f"<a tensor of shape {tuple(self.shape)}, traced by symconv>"

    def __format__(self, spec: str) -> str:
        return repr(self)


_ESCAPE = StandIn.__torch_dispatch__


def is_stand_in(value: object) -> TypeGuard[StandIn]:
    return getattr(value, "__torch_dispatch__", None) is _ESCAPE


class StandIns:
    """Makes the stand-ins of one trace. ``escapes`` collects the operators that met one where the tracer is not."""

    def __init__(self) -> None:
        self.escapes: list[str] = []
        self._made: list[StandIn] = []

    def new(self, contents: Contents, strides: Strides, dtype: torch.dtype, device: torch.device) -> StandIn:
        shape = wrapped(contents.shape) if contents.tracing.is_open else contents.shape
        tensor = StandIn.of_shape(shape, dtype, device)
        tensor.__dict__ = {"contents": contents, "strides": strides, "maker": self, "__torch_dispatch__": _ESCAPE}
        tensor.__class__ = torch.Tensor
        self._made.append(tensor)
        return tensor

    def unmask(self) -> None:
        """Give them their own class back, so that one which a hook has kept prints as what it is."""
        while self._made:
            self._made.pop().__class__ = StandIn


def hollow(tensor: torch.Tensor) -> torch.Tensor:
    """A real tensor of the same shape and dtype that takes no memory."""
    return torch.zeros((), dtype=tensor.dtype, device=tensor.device).expand(tensor.shape)
