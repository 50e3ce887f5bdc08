"""Notes what a model's code does with the tensors that depend on its input."""

import dis
import traceback
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _pop_mode_temporarily

from symconv.frontends.pytorch.calling import Callee
from symconv.frontends.pytorch.open_sizes.numbers import plain, wrapped
from symconv.frontends.pytorch.open_sizes.pools import as_global_pool
from symconv.frontends.pytorch.open_sizes.type_checks import TypeChecks
from symconv.frontends.pytorch.operators import tensors_in
from symconv.frontends.pytorch.standins import StandIn, is_stand_in
from symconv.frontends.pytorch.tracer import Stopped
from symconv.sizes import at_example, refuse_large_constant

_QUESTIONS = frozenset({"__get__", "size", "dim", "numel"})
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_LITERAL = (bool, int, float, str, type(None), type(...), torch.dtype)


class Witness(TorchFunctionMode):
    """The ``calls`` of one run of a model, with each size as it is at the example, and the ``error`` that ended it.

    It also hands the model its sizes in disguise.
    """

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[object] = []
        self.error: tuple[type, object] | None = None
        self._numbers: dict[int, tuple[int, torch.Tensor]] = {}  # the tensor is kept, so that its id stays its own
        self._met = 0
        self.type_checks = TypeChecks(self.calls)

    @property
    def was_stopped(self) -> bool:
        """Whether the tracer ended the run, and not an error of the model's own."""
        return self.error is not None and self.error[0] is Stopped

    def __torch_function__(
        self, func: Callable, types: Sequence[type], args: Sequence = (), kwargs: dict | None = None
    ) -> object:
        with self.type_checks.watching(False):
            return self._called(func, args, kwargs)

    def _called(self, func: Callable, args: Sequence, kwargs: dict | None) -> object:
        name, is_noted = getattr(func, "__name__", ""), False
        if name not in _QUESTIONS:
            met, entry = self._met, (name, self._token(args), self._token(kwargs or {}))
            if is_noted := self._met > met:
                self.calls.append(entry)
        if (result := as_global_pool(name, args, kwargs or {})) is None:
            result = (_istft if func is torch.istft else func)(*args, **(kwargs or {}))
        if is_noted:
            self._token(result)
        if type(result) is torch.Size:
            return torch.Size(wrapped(plain(result)))
        return wrapped(plain(result)) if type(result) in _SYMBOLIC else result

    def _token(self, value: Any) -> object:
        kind = type(value)
        if is_stand_in(value):
            self._met += 1
            return StandIn, self._numbers.setdefault(id(value), (len(self._numbers), value))[0]
        if kind in _LITERAL:
            return value if value == value else "nan"
        if issubclass(kind, _SYMBOLIC):
            return at_example(plain(value))
        if issubclass(kind, tuple | list):
            return list(map(self._token, value))
        if kind is dict:
            return {name: self._token(item) for name, item in value.items()}
        if kind is slice:
            return slice, self._token((value.start, value.stop, value.step))
        return torch.Tensor if issubclass(kind, torch.Tensor) else kind


def _istft(*args: object, **kwargs: object) -> torch.Tensor:
    """Its schema takes the length as a plain number, so a symbolic one goes past the dispatcher, to the tracer."""
    operator = torch.ops.aten.istft.default
    given = [*args, *(kwargs.get(own.name, own.default_value) for own in operator._schema.arguments[len(args) :])]
    if not any(isinstance(value, torch.SymInt) for value in given):
        return torch.istft(*args, **kwargs)
    given[0] = kwargs.get("input", given[0])
    with _pop_mode_temporarily() as tracer:
        return tracer.__torch_dispatch__(operator, (), tuple(given), {})


def _cause(error: Exception) -> object:
    """The ``raise`` statement that it comes from, as its words may hold a size or its symbol; or else those words."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    is_statement = dis.opname[frame.f_code.co_code[frame.f_lasti]] == "RAISE_VARARGS"
    return (frame.f_code.co_filename, line) if is_statement else str(error)


def witnessed(call: Callee) -> tuple[Callee, list[Witness]]:
    """The same call, and a list that gets a witness for each time that it is traced."""
    witnesses: list[Witness] = []

    def source(*args: object, **kwargs: object) -> object:
        if not any(map(is_stand_in, inputs := (*args, *kwargs.values()))):
            if witnesses and witnesses[-1].was_stopped:  # so nothing is known of the masks that a real run builds
                refuse_large_constant(max((side for x in tensors_in(inputs) for side in x.shape), default=1) ** 2)
            return call.source(*args, **kwargs)
        witnesses.append(witness := Witness())
        try:
            with witness, witness.type_checks.watching():
                return call.source(*args, **kwargs)
        except Exception as error:
            witness.error = type(error), _cause(error)
            raise

    _ = call.binding  # which is read off the source
    watched = copy(call)
    watched.source = source
    return watched, witnesses
