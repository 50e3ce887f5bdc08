"""Sizes as PyTorch's symbolic numbers."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType
from typing import Any

import torch

from symconv.frontends.pytorch.open_sizes.bytecode import only_reports
from symconv.sizes import Size, at_example, larger, smaller
from symconv.sizes.arithmetic import indicator
from symconv.sizes.size import FloatSize, unwrapped

#: Is told the frame whose code is about to force a size to a number, or to branch on something like its parity.
BEFORE_FORCING: ContextVar[Callable[[FrameType], None]] = ContextVar("before forcing", default=lambda frame: None)


def _as_float(number: float) -> float | FloatSize:
    if isinstance(number, Size):
        return FloatSize.of(number)
    return number if isinstance(number, FloatSize) else float(number)


def _computing(function: Any) -> Callable[..., SymNode]:
    return lambda *nodes: SymNode(function(*(node.value for node in nodes)))


def _asking(function: Any) -> Callable[..., SymNode]:
    return lambda *nodes: SymNode(_Question(lambda: function(*(node.value for node in nodes))))


class _Question:
    """A comparison that is made only once its answer is needed: PyTorch poses many that it never reads."""

    def __init__(self, answer: Callable[[], object]) -> None:
        self._answer = answer

    def __bool__(self) -> bool:
        return bool(self._answer())


class SymNode:
    """What a ``SymInt``, ``SymFloat`` or ``SymBool`` hands its arithmetic to. PyTorch fixes the names."""

    def __init__(self, value: Any) -> None:
        self.value = value

    add, sub, mul, mod, neg, pos, abs = map(
        _computing, (operator.add, operator.sub, operator.mul, operator.mod, operator.neg, operator.pos, operator.abs)
    )
    floordiv = int_floordiv = _computing(operator.floordiv)
    truediv = int_truediv = float_truediv = _computing(operator.truediv)
    pow = float_pow = pow_by_natural = _computing(operator.pow)
    floor, ceil, trunc, sym_float = map(_computing, (math.floor, math.ceil, math.trunc, _as_float))
    sym_max, sym_min, clone = map(_computing, (larger, smaller, lambda value: value))
    eq, ne, lt, le, gt, ge = map(
        _asking, (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
    )
    sym_and, sym_or, sym_not = map(_asking, (lambda a, b: a and b, lambda a, b: a or b, operator.not_))

    def wrap_int(self, value: float) -> SymNode:
        return SymNode(value)

    wrap_float = wrap_bool = wrap_int

    def is_bool(self) -> bool:
        return isinstance(self.value, bool | _Question)

    def is_float(self) -> bool:
        return isinstance(self.value, float | FloatSize)

    def is_int(self) -> bool:
        return not (self.is_bool() or self.is_float())

    def is_nested_int(self) -> bool:
        return False

    is_constant = is_nested_int

    def has_hint(self) -> bool:
        return True

    def maybe_as_int(self) -> int | None:
        return self.value if type(self.value) is int else None

    def guard_int(self, *place: object) -> int:
        return int(self.value)

    def guard_float(self, *place: object) -> float:
        return float(self.value)

    def guard_bool(self, *place: object) -> bool:
        return bool(self.value)

    int_ = guard_int
    bool_ = expect_true = guard_size_oblivious = guard_or_false = guard_or_true = guard_bool

    def statically_known_true(self, *place: object) -> bool:
        """It only ever allows a short cut."""
        return self.value is True

    def str(self) -> object:
        return repr(self.value)

    _graph_repr = str


def plain(value: Any) -> Any:
    """Arguments of an operator, with sizes in place of symbolic numbers."""
    kind = type(value)
    if kind is list or kind is tuple or kind is torch.Size:
        return (list if kind is list else tuple)(map(plain, value))
    if kind is dict:
        return {name: plain(item) for name, item in value.items()}
    if issubclass(kind, torch.SymBool):
        return bool(value)
    return value.node.value if issubclass(kind, torch.SymInt | torch.SymFloat) else value


def wrapped(value: Any) -> Any:
    """The inverse of :func:`plain`, for a number or a tuple of them."""
    kind = type(value)
    if kind is tuple:
        return tuple(map(wrapped, value))
    return OpenInt(SymNode(value)) if kind is Size else OpenFloat(SymNode(value)) if kind is FloatSize else value


class _Disguised:
    """What makes a symbolic number pass for a plain one of the type ``kind`` in a model's code."""

    node: SymNode
    kind: type

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """``isinstance`` asks this too, so the model takes the branch that it takes for a plain number."""
        return self.kind

    def _plainly(self) -> object:
        """For a text. In one that is only shown to people, the example may stand for every size."""
        return at_example(self.node.value) if only_reports(sys._getframe(2)) else self.kind(self.node.value)

    def __repr__(self) -> str:
        return repr(self._plainly())

    def __format__(self, spec: str) -> str:
        return format(self._plainly(), spec)

    def __hash__(self) -> int:
        raise TypeError("it uses the size as a key")  # at this, einops leaves its cache aside

    def __getattr__(self, name: str) -> object:
        getattr(self.kind, name)  # one that plain numbers lack freezes nothing
        return getattr(self.kind(self.node.value), name)

    def __array__(self, *arguments: object, **options: object) -> object:
        return self.node.value.__array__(*arguments, **options)

    def __deepcopy__(self, memo: object) -> _Disguised:
        return self

    def __copy__(self) -> _Disguised:
        return self


def _delegating(name: str) -> Callable[..., object]:
    def method(self: _Disguised, *others: object) -> object:
        value, operands = self.node.value, plain(others)
        if any(isinstance(other, torch.Tensor) for other in others) or not hasattr(value, name):
            return NotImplemented
        if name in ("__int__", "__float__") or _asks_a_parity(name, value, *operands):
            BEFORE_FORCING.get()(sys._getframe(1))
        return wrapped(getattr(value, name)(*operands))

    return method


def _asks_a_parity(name: str, value: object, other: object = 0, *_: object) -> bool:
    if name not in _TESTS or type(value) is not Size or type(other) not in (int, Size):
        return False
    return indicator(_TESTS[name], value - other) is not None


_TESTS = {f"__{name}__": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_TESTS["__bool__"] = operator.ne
_BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "divmod", "pow", "and", "or", "xor", "lshift", "rshift"]
_OTHERS = ["eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert", "floor", "ceil", "trunc", "round"]
for _name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHERS, "bool", "int", "float"):
    setattr(_Disguised, f"__{_name}__", _delegating(f"__{_name}__"))


class OpenInt(_Disguised, torch.SymInt):
    """A size, as a model sees it."""

    kind = int


class OpenFloat(_Disguised, torch.SymFloat):
    """A float that a model computed from a size."""

    kind = float


for _kind in (torch.SymInt, torch.SymFloat):
    unwrapped.register(_kind, plain)
