"""The tracer for a shape with open sides."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch.utils._pytree import tree_leaves, tree_map

from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.pytorch import rules
from symconv.frontends.pytorch.borrowing import Loan
from symconv.frontends.pytorch.open_sizes import scalars
from symconv.frontends.pytorch.open_sizes.bytecode import may_catch
from symconv.frontends.pytorch.open_sizes.numbers import plain, wrapped
from symconv.frontends.pytorch.open_sizes.patterned import UNFOLLOWED, Patterned, unlisted, view_of
from symconv.frontends.pytorch.open_sizes.scalars import SizeTensor
from symconv.frontends.pytorch.operators import META, Invocation, memory_of, replaced, tensors_in
from symconv.frontends.pytorch.origins import Origins
from symconv.frontends.pytorch.rules.closed_forms import FACTORIES, FORMS, closed_form, kept_by_slice
from symconv.frontends.pytorch.standins import Contents, Value, is_stand_in
from symconv.frontends.pytorch.strides import Order, Strides
from symconv.frontends.pytorch.tracer import Tracer
from symconv.sizes import Size, at_example, is_open
from symconv.sizes.runs import current_run
from symconv.sizes.size import FloatSize

_REAL = (torch.Tensor, torch.nn.Parameter)


class OpenTracer(Tracer):
    """Gives the rules sizes in place of ``SymInt``. Where a layer would be opaque it stops, having no shape for it."""

    def __init__(self, tracing: T.Tracing, origins: Origins, loan: Loan, device: torch.device) -> None:
        super().__init__(tracing, origins, loan, device)
        current_run().locate = lambda: tracing.graph.origin if self.is_lowering else origins.now()
        current_run().may_recover = may_catch
        self._viewed: set[int] = set()  # the memory of real tensors of which views with open sides were taken

    def is_traced(self, tensor: torch.Tensor) -> bool:
        return tensor.is_traced if type(tensor) is Patterned else super().is_traced(tensor)

    def value(self, tensor: torch.Tensor) -> Value | T.Complex:
        return tensor.contents.read() if type(tensor) is Patterned else super().value(tensor)

    def _contents(self, tensor: torch.Tensor) -> Contents:
        return tensor.contents if type(tensor) is Patterned else super()._contents(tensor)

    def _dispatch(self, call: Invocation) -> object:
        if scalars.is_scalar_arithmetic(call) and not any(map(self.is_traced, call.tensors)):
            if (result := scalars.computed(call)) is not None:
                self.constants.note_made(call, result)
                return result
            if call.operator.is_composite:
                return super()._dispatch(call)
        if SizeTensor in map(type, call.tensors):
            if call.operator.written and SizeTensor in map(type, call.targets):
                raise current_run().unfollowed("changes a size in place")
            args, kwargs, tensors = replaced(call[2:], lambda x: x.frozen() if type(x) is SizeTensor else x)
            call = Invocation(call.func, call.operator, args, kwargs, tensors)
        if self._viewed and any(type(x) in _REAL and memory_of(x) in self._viewed for x in call.targets):
            raise current_run().unfollowed("writes in place to a tensor that it has cut to the input's size")
        if (call.operator.name in FORMS or self._reads_no_numbers(call)) and (
            made := self._patterned(call)
        ) is not None:
            return made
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

    def _lower(self, call: Invocation, rule: rules.Rule) -> object:
        return super()._lower(_with_sizes(call), rule)

    def _reads_no_numbers(self, call: Invocation) -> bool:
        return call.operator.name in FACTORIES and not call.operator.written

    def _patterned(self, call: Invocation) -> torch.Tensor | None:
        """The result of an operator on constants that has to do with an open side, if it has a closed form."""
        call, targets = _with_sizes(call), call.targets
        is_factory = self._reads_no_numbers(call)
        numbers = tree_leaves((call.args, call.kwargs, [plain(x.shape) for x in call.tensors if is_factory]))
        is_sized = not {Size, FloatSize, Patterned}.isdisjoint(map(type, numbers))
        if not is_sized or (not is_factory and any(map(self.is_traced, call.tensors))):
            return None
        if any(type(target) is not Patterned for target in targets) or call.operator.reshapes_in_place:
            return None
        args, kwargs = tree_map(_at_example, (call.args, call.kwargs))
        try:
            example = call.func(*args, **kwargs)
        except (RuntimeError, IndexError, ValueError):
            return None
        if not isinstance(example, torch.Tensor) or not example.numel():
            return None
        constant = (lambda x: T.Constant.zeros(plain(x.shape))) if is_factory else self.value
        try:
            value = closed_form(call, example.dtype, constant)
        except T.Misfit as error:
            return self._opaque(call, error)
        if value is None or tuple(map(at_example, value.shape)) != example.shape:
            return None
        # Where it would be empty, or PyTorch would refuse to make it, the case ends.
        return self._made(call, value, example) if all(side > 0 for side in value.shape) else None

    def _window_of_ones(self, call: Invocation) -> torch.Tensor | None:
        """A count of the pixels in each window, which has no pattern. It serves only to be replayed on a traced map."""
        call, rule = _with_sizes(call), rules.find(call.operator)
        if rule is None or type(ones := call.args[0]) is not Patterned or not self._counts.slides_over_ones(call):
            return None
        settings, options = replaced((call.args[1:], call.kwargs), self.value)
        try:
            shape = rule.lowering(ones.dtype)(self._tracing.opaque("", ones.contents.shape), *settings, **options).shape
        except (T.Unsupported, SymconvError):
            return None
        return self._made(call, T.Constant(shape, unlisted, learned=False), ones)

    def _made(self, call: Invocation, value: T.Constant, like: torch.Tensor) -> torch.Tensor:
        self._counts.note(call, result := self._holding(call, value, like))
        return result

    def _holding(self, call: Invocation, value: T.Constant, like: torch.Tensor) -> torch.Tensor:
        if targets := call.targets:
            self._contents(targets[0]).write(value)
            return targets[0]
        if not call.operator.is_view:
            return Patterned.of(Contents(self._tracing, value), like.dtype, like.device)
        if type(parent := call.args[0]) is Patterned:
            return Patterned.of(Contents(self._tracing, value, parent.contents, view_of(call)), like.dtype, like.device)
        self._viewed.add(memory_of(parent))
        held = Contents(self._tracing, self.constants.of(parent))
        return Patterned.of(Contents(self._tracing, value, held, UNFOLLOWED), like.dtype, like.device)

    def _compute(self, call: Invocation) -> object:
        if (made := self._patterned(call)) is not None:
            return made
        if (count := self._window_of_ones(call)) is not None:
            return count
        if Patterned in map(type, (*call.targets, *call.tensors[: call.operator.is_view])):
            raise current_run().unfollowed(f"calls {call.operator.name} on a tensor that it made from the input's size")
        args, kwargs = tree_map(_frozen, plain((call.args, call.kwargs)))
        return super()._compute(
            Invocation(call.func, call.operator, args, kwargs, tensors_in((*args, *kwargs.values())))
        )

    def _strides_of(self, call: Invocation, shape: Sequence[int]) -> Strides:
        """They only tell that a model cannot run, which the ordinary trace at the example does as well."""
        return Order.UNKNOWN

    def _opaque(self, call: Invocation, cause: str | T.Unsupported | SymconvError) -> torch.Tensor:
        if call.operator.name == "slice" and (empty := self._empty_slice(*plain(call.args))) is not None:
            return empty
        if isinstance(cause, SymconvError) and may_catch():  # so it must get the very error that PyTorch raises
            args, kwargs = tree_map(partial(_at_example, device=META), (call.args, call.kwargs))
            self._on_meta_device(
                Invocation(call.func, call.operator, args, kwargs, tensors_in(tree_leaves((args, kwargs)))), cause
            )
        if not isinstance(cause, SymconvError) or may_catch():
            raise current_run().unfollowed(str(cause))
        self.rejected = (cause, self._tracing.graph.origin)
        raise cause

    def _empty_slice(self, x: torch.Tensor, dim: int = 0, *settings: int) -> torch.Tensor | None:
        """The result of a slice, if it keeps nothing."""
        shape = list(plain(x.shape))
        if not -len(shape) <= dim < len(shape) or kept_by_slice(shape[dim], *settings).count:
            return None
        shape[dim] = 0
        if is_open(shape):
            return Patterned.of(Contents(self._tracing, T.Constant.zeros(shape)), x.dtype, x.device)
        return torch.empty(shape, dtype=x.dtype, device=x.device)


def _with_sizes(call: Invocation) -> Invocation:
    return call._replace(args=plain(call.args), kwargs=plain(call.kwargs))


def _at_example(value: object, device: torch.device | None = None) -> object:
    """An argument with which PyTorch tells the dtype of a result, and whether it takes the others."""
    if not isinstance(value, torch.Tensor) or (type(value) in _REAL and not is_stand_in(value)):
        return at_example(value)
    return torch.ones(tuple(map(at_example, plain(value.shape))), dtype=value.dtype, device=device or value.device)


def _frozen(value: object) -> object:
    if type(value) is Patterned:
        return value.frozen()
    return int(value) if type(value) is Size else float(value) if type(value) is FloatSize else value
