"""Tensors that do not depend on the input's values, but have an open side: masks, positions, a slice of a table."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

import numpy as np
import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch import rules
from symconv.frontends.pytorch.open_sizes.numbers import wrapped
from symconv.frontends.pytorch.operators import Invocation
from symconv.frontends.pytorch.standins import Contents, Memoryless, Value, View
from symconv.sizes.runs import current_run


class Patterned(Memoryless):
    """A tensor whose ``contents`` are a constant with a pattern, until traced values are written."""

    contents: Contents

    @staticmethod
    def of(contents: Contents, dtype: torch.dtype, device: torch.device) -> Patterned:
        tensor = Patterned.of_shape(wrapped(contents.shape), dtype, device)
        tensor.contents = contents
        return tensor

    def __repr__(self) -> str:
        return "<a tensor of an open size, traced by symconv>"

    @property
    def is_traced(self) -> bool:
        value = self.contents.read()
        return isinstance(value.real if isinstance(value, T.Complex) else value, T.Traced)

    def frozen(self) -> torch.Tensor:
        """A real tensor with its numbers, which freezes its sizes."""
        value = self.contents.read()
        parts = (value.real, value.imag) if isinstance(value, T.Complex) else (value,)
        real, *imaginary = (part.load() for part in parts if isinstance(part, T.Constant))
        numbers = real + 1j * imaginary[0] if imaginary else real
        return torch.from_numpy(np.array(numbers)).to(self.device, self.dtype, copy=True)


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

    def either(
        on_constants: Callable[..., Value] | None, on_traced: Callable[..., Value] | None
    ) -> Callable[..., Value]:
        def step(*values: Value) -> Value:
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
