"""The tracer for a shape with open sides."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map

from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.pytorch import rules
from symconv.frontends.pytorch.borrowing import Loan
from symconv.frontends.pytorch.open_sizes import scalars
from symconv.frontends.pytorch.open_sizes.numbers import plain, wrapped
from symconv.frontends.pytorch.open_sizes.scalars import SizeTensor
from symconv.frontends.pytorch.operators import Invocation, replaced
from symconv.frontends.pytorch.origins import Origins
from symconv.frontends.pytorch.strides import Order, Strides
from symconv.frontends.pytorch.tracer import Tracer
from symconv.sizes import Size
from symconv.sizes.runs import current_run
from symconv.sizes.size import FloatSize


class OpenTracer(Tracer):
    """Gives the rules sizes in place of ``SymInt``. Where a layer would be opaque it stops, having no shape for it."""

    def __init__(self, tracing: T.Tracing, origins: Origins, loan: Loan, device: torch.device) -> None:
        super().__init__(tracing, origins, loan, device)
        current_run().locate = lambda: tracing.graph.origin if self.is_lowering else origins.now()

    def _dispatch(self, call: Invocation) -> Any:
        if scalars.is_scalar_arithmetic(call) and not any(map(self.is_traced, call.tensors)):
            if (result := scalars.computed(call)) is not None:
                return result
            if call.operator.is_composite:
                return super()._dispatch(call)
        if SizeTensor in map(type, call.tensors):
            if call.operator.written and SizeTensor in map(type, call.targets):
                raise current_run().unfollowed("changes a size in place")
            args, kwargs, tensors = replaced(call[2:], lambda x: x.frozen() if type(x) is SizeTensor else x)
            call = Invocation(call.func, call.operator, args, kwargs, tensors)
        if call.operator.overload == "vec" and "upsample" in call.operator.name:
            return self._resize(call)
        return super()._dispatch(call)

    def _resize(self, call: Invocation) -> torch.Tensor:
        """PyTorch's own code for these overloads takes only numbers."""
        x, sizes, *settings, scales = plain(call.args)
        if sizes is None:
            sizes = [math.trunc(side * scale) for side, scale in zip(plain(x.shape)[2:], scales, strict=True)]
        with self:
            return call.func.overloadpacket.default(x, wrapped(tuple(sizes)), *settings, *(scales or ()))

    def _lower(self, call: Invocation, rule: rules.Rule) -> Any:
        return super()._lower(call._replace(args=plain(call.args), kwargs=plain(call.kwargs)), rule)

    def _compute(self, call: Invocation) -> Any:
        args, kwargs = tree_map(_frozen, plain((call.args, call.kwargs)))
        return super()._compute(call._replace(args=args, kwargs=kwargs))

    def _strides_of(self, call: Invocation, shape: Sequence[int]) -> Strides:
        """They only tell that a model cannot run, which the ordinary trace at the example does as well."""
        return Order.UNKNOWN

    def _opaque(self, call: Invocation, cause: str | T.Unsupported | SymconvError) -> Any:
        if not isinstance(cause, SymconvError):
            raise current_run().unfollowed(str(cause))
        self.rejected = (cause, self._tracing.graph.origin)
        raise cause


def _frozen(value: Any) -> Any:
    return int(value) if type(value) is Size else float(value) if type(value) is FloatSize else value
