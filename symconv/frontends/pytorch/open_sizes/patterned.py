"""Tensors that do not depend on the input's values, but have an open side: masks, positions, a slice of a table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import torch

from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.pytorch import rules
from symconv.frontends.pytorch.open_sizes.numbers import wrapped
from symconv.frontends.pytorch.operators import Invocation
from symconv.frontends.pytorch.standins import Contents, View
from symconv.sizes.runs import current_run


class Patterned(torch.Tensor):
    """A tensor without memory whose ``contents`` are a constant with a pattern, until traced values are written."""

    contents: Contents

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def of(contents: Contents, dtype: torch.dtype, device: torch.device) -> Patterned:
        shape = wrapped(contents.shape)
        tensor = torch.Tensor._make_wrapper_subclass(Patterned, shape, (0,) * len(shape), dtype=dtype, device=device)
        torch._C._set_throw_on_mutable_data_ptr(tensor)
        tensor.contents = contents
        return tensor

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        raise SymconvError("this tensor was kept from a trace by symconv and holds no numbers; run the model again.")

    def __repr__(self) -> str:
        return "<a tensor of an open size, traced by symconv>"

    @property
    def is_traced(self) -> bool:
        value = self.contents.read()
        return isinstance(value.real if isinstance(value, T.Complex) else value, T.Traced)

    def frozen(self) -> torch.Tensor:
        return as_real(self.contents.read(), self.dtype, self.device)


def as_real(value: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """A real tensor with the numbers of a constant, which freezes its sizes."""
    parts: Any = (value.real, value.imag) if isinstance(value, T.Complex) else ()
    numbers = parts[0].load() + 1j * parts[1].load() if parts else value.load()
    return torch.from_numpy(np.array(numbers)).to(device, dtype, copy=True)


def unlisted() -> NoReturn:
    """What loading a constant does that has an open side but no pattern."""
    raise current_run().unfollowed("needs the numbers in a map that it pooled from ones")


def _unfollowed(*_: object) -> NoReturn:
    raise current_run().unfollowed("writes in place to memory that another tensor may share")


UNFOLLOWED = View(_unfollowed, _unfollowed)


def view_of(call: Invocation) -> View:
    """How the result of a call follows writes to its first argument, and the other way round."""
    name, settings, rule = call.operator.name, call.args[1:], rules.find(call.operator)
    traced = rule and rule.view(name, settings)

    def either(on_constants: Callable[..., Any] | None, on_traced: Callable[..., Any] | None) -> Callable[..., Any]:
        def step(*values: Any) -> Any:
            try:
                if all(isinstance(value, T.Constant) for value in values) and on_constants:
                    return on_constants(*values, *settings)
                if any(isinstance(value, T.Traced) for value in values) and on_traced:
                    return on_traced(*values)
            except T.Unsupported:
                pass
            return _unfollowed()

        return step

    forms = rules.closed_forms
    take, put = (
        either(forms.FORMS.get(name), traced and traced.take),
        either(forms.PUTS.get(name), traced and traced.put),
    )
    return View(take, put, name, settings)
