"""Lowers each operator that a module runs on stand-ins."""

import math
from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import NoReturn, get_args

import torch
from torch._ops import OpOverload

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.pytorch import rules, strides
from symconv.frontends.pytorch.borrowing import Loan
from symconv.frontends.pytorch.calling import gist
from symconv.frontends.pytorch.constants import Constants
from symconv.frontends.pytorch.counting import Counts
from symconv.frontends.pytorch.operators import (
    COMPOSITE,
    META,
    Invocation,
    Mode,
    Operator,
    WouldRaise,
    describe,
    memory_of,
    replaced,
    tensors_in,
)
from symconv.frontends.pytorch.origins import Origins
from symconv.frontends.pytorch.rules.closed_forms import values_made
from symconv.frontends.pytorch.standins import UNCERTAIN, Contents, StandIn, StandIns, hollow, is_stand_in
from symconv.frontends.pytorch.strides import Order, Strides
from symconv.frontends.tensors.scans import RecurrentKind
from symconv.frontends.tensors.values import WrongAxes
from symconv.graph.nodes import Origin
from symconv.sizes import refuse_large_constant
from symconv.sizes.runs import is_in_a_run

_READ_NO_NUMBERS = frozenset({
    "zeros_like", "ones_like", "full_like", "empty_like", "new_zeros", "new_ones", "new_full", "new_empty",
    "new_empty_strided", "result_type", "is_same_size", "_has_compatible_shallow_copy_type",
})  # fmt: skip
_CROSS_DEVICES = frozenset({"copy", "index", "_unsafe_index", "index_put", "_index_put_impl"})
_DEVICE = attrgetter("device")
_RECURRENT = get_args(RecurrentKind)
_GATHERS = frozenset({"index", "_unsafe_index", "index_select"})


@cache
def _plain_rule(operator: Operator) -> rules.Rule | None:
    """The rule for an operator that needs nothing else."""
    is_rewritten = operator.name in rules.REWRITES and not operator.written
    return None if is_rewritten or operator.reshapes_in_place else rules.find(operator)


class Stopped(Exception):
    """The trace cannot go on. ``reason`` follows the layer's name in a sentence.

    If it ``is_error``, the model or PyTorch raised one, as they do for a shape that the model rejects.
    """

    def __init__(self, origin: Origin, reason: str, *, is_error: bool = False) -> None:
        super().__init__(f"{origin} {reason}")
        self.origin, self.reason, self.is_error = origin, reason, is_error


class Tracer(Mode):
    """The dispatch mode of one trace: it lowers operators on stand-ins, and lets PyTorch compute the others.

    ``stopped`` and ``rejected`` keep what went wrong, since the model may catch the exception or wrap it. If it
    stopped at operands of two dtypes, ``wanted_dtype`` is the one that the input might have had instead.
    """

    def __init__(self, tracing: T.Tracing, origins: Origins, loan: Loan, device: torch.device) -> None:
        super().__init__()
        self._tracing, self._origins, self._device = tracing, origins, device
        self.constants = Constants(loan, tracing.graph)
        self._counts = Counts(self.constants.of)
        self.stand_ins = StandIns()
        self.stopped: Stopped | None = None
        self.rejected: tuple[Exception, Origin] | None = None
        self.wanted_dtype: torch.dtype | None = None
        # Real tensors into which traced values were written, by their id, and the memory that they own.
        self._adopted: dict[int, tuple[torch.Tensor, Contents]] = {}
        self._adopted_memory: set[int] = set()
        self._depth = 0

    @property
    def is_lowering(self) -> bool:
        """Whether the code that runs now is the tracer's, and not the module's."""
        return self._depth > 0

    def stop(self, reason: str, *, is_error: bool = False) -> NoReturn:
        self.stopped = self.stopped or Stopped(self._origins.now(), reason, is_error=is_error)
        raise self.stopped

    def stand_in(self, value: T.Array, dtype: torch.dtype) -> StandIn:
        """An input of the module."""
        return self.stand_ins.new(Contents(self._tracing, value), Order.CONTIGUOUS, dtype, self._device)

    def is_traced(self, tensor: torch.Tensor) -> bool:
        return is_stand_in(tensor) or (bool(self._adopted) and memory_of(tensor) in self._adopted_memory)

    def value(self, tensor: torch.Tensor) -> T.Array | T.Complex:
        value = self._contents(tensor).read() if self.is_traced(tensor) else self.constants.of(tensor)
        return T.Complex.parted(value) if tensor.dtype.is_complex and not isinstance(value, T.Complex) else value

    def _contents(self, tensor: torch.Tensor) -> Contents:
        if is_stand_in(tensor):
            if tensor.maker is not self.stand_ins:
                self.stop("keeps a tensor from an earlier call")
            return tensor.contents
        if id(tensor) not in self._adopted:
            self._adopted[id(tensor)] = (tensor, self._adopt(tensor))
        return self._adopted[id(tensor)][1]

    def _adopt(self, tensor: torch.Tensor) -> Contents:
        """The contents of a real tensor, such as the zeros that the model goes on to fill with its result."""
        viewing, memory = self.constants.viewings.get(id(tensor)), memory_of(tensor)
        is_stale = memory in self._adopted_memory
        if viewing is None:
            if is_stale or strides.repeats_memory(tensor) or self.constants.is_exported(tensor):
                self.stop("writes in place to memory that another tensor shares")
            self._adopted_memory.add(memory)
            return Contents(self._tracing, self.constants.of(tensor))
        find = rules.complex_rule if tensor.is_complex() and viewing.args[0].is_complex() else rules.find
        parent, rule = self._contents(viewing.args[0]), find(viewing.operator)
        view = UNCERTAIN if rule is None else rule.view(viewing.operator.name, viewing.args[1:])
        contents = Contents(self._tracing, self.constants.of(tensor), parent, view)
        if is_stale:
            contents.outdate()
        return contents

    def __torch_dispatch__(
        self, func: OpOverload, types: object, args: tuple = (), kwargs: dict | None = None
    ) -> object:
        if (operator := describe(func)) is None:
            self.stop(f"calls the unsupported operator {func.name()}")
        kwargs = kwargs or {}
        if not self._depth:
            self._tracing.graph.origin = self._origins.now(operator, args)
        self._depth += 1
        try:
            return self._dispatch(Invocation(func, operator, args, kwargs, tensors_in((*args, *kwargs.values()))))
        except WouldRaise as error:
            self.wanted_dtype = self.wanted_dtype or error.instead
            self.stop(f"calls {operator.name} in a way that PyTorch rejects ({gist(error)})", is_error=True)
        except Exception as error:
            if self.rejected is None or error is not self.rejected[0]:
                self.stop(f"fails at {operator.name} under tracing ({gist(error)})", is_error=True)
            raise
        finally:
            self._depth -= 1

    def _dispatch(self, call: Invocation) -> object:
        func, operator, args, kwargs, tensors = call
        traced = any(map(self.is_traced, tensors))
        if traced and (rule := _plain_rule(operator)) is not None:
            result = self._lower(call, rule)
            if operator.has_statistics and (statistics := operator.statistics(args)):
                self._overwrite(statistics, "reads statistics that it updated from the input", call)
            return result
        if traced and operator.name in _READ_NO_NUMBERS:
            return self._dispatch(Invocation(func, operator, replaced(args, hollow), kwargs, replaced(tensors, hollow)))
        if traced and operator.name.startswith("_assert"):
            return None
        if operator.name in _RECURRENT:  # PyTorch would unroll it, step by step
            if traced:
                self.stop("is a recurrent layer on packed sequences")
            if not tensors[0].numel():
                return self._compute(call)
        if traced and operator.reshapes_in_place:
            return self._reshape_in_place(call)
        if traced and operator.name == "_to_copy":
            return self._convert(call)
        if (rewrite := rules.REWRITES.get(operator.name)) is not None and not operator.written:
            with self:
                return rewrite(func, *args, **kwargs)
        if operator.is_composite:
            with self:
                return func._op_dk(COMPOSITE, *args, **kwargs)
        if operator.is_random:
            return self._opaque(call, f"draws random numbers ({operator.name})")
        if traced and operator.is_pointwise and not operator.written and isinstance(args[0], torch.Tensor):
            return self._lower(call, rules.by_pytorch(func, operator))
        if traced:
            return self._opaque(call, f"calls the unsupported operator {operator.name}")
        return self._compute(call)

    def _compute(self, call: Invocation) -> object:
        if is_in_a_run() and not call.operator.is_view:
            refuse_large_constant(values_made(call), (x.numel() for x in call.tensors if not strides.repeats_memory(x)))
        names, args = call.operator.arguments, call.args
        if "dtype" in names and args:
            size = args[names.index("size")] if "size" in names else getattr(args[0], "shape", ())
            limits.refuse_above(limits.ARRAY_VALUES, math.prod(size), "the size of a constant", "Use a smaller shape.")
        result = self.constants.compute(call)
        self._counts.note(call, result)
        return result

    def _device_of(self, call: Invocation) -> torch.device:
        """The device of the result. Numbers and indices may lie on the CPU, and weights on the meta device."""
        if call.kwargs.get("device") is not None:
            return call.kwargs["device"]
        devices = set(map(_DEVICE, call.tensors))
        if len(devices) == 1:
            return devices.pop()
        if not devices or META in devices:
            return META if devices else self._device
        if call.operator.name in _CROSS_DEVICES:
            return call.tensors[0].device
        devices = {tensor.device for tensor in call.tensors if tensor.ndim or not tensor.is_cpu}
        if len(devices) > 1:
            raise WouldRaise("its tensors are on several devices")
        return devices.pop()

    def _strides_of(self, call: Invocation, shape: Sequence[int]) -> Strides:
        given = [x.strides if is_stand_in(x) else strides.of_real(x) for x in call.tensors]
        if self._adopted and not is_stand_in(call.tensors[0]) and self.is_traced(call.tensors[0]):
            given[0] = Order.UNKNOWN  # ``zeros_like`` would have copied the strides of a real input
        return strides.of_result(call, given, shape)

    def _lower(self, call: Invocation, rule: rules.Rule) -> object:
        operator, args, targets = call.operator, call.args, call.targets
        if targets and not targets[0].numel():
            if "out" in call.kwargs:
                self.stop(f"resizes a tensor in place ({operator.name})")
            return targets[0]
        if operator.name in _GATHERS:
            self.constants.steer(index for index in call.tensors[1:] if not self.is_traced(index))
        device = self._device_of(call)
        try:
            dtype = rule.dtype(call)
            values = replaced(args, self.value)
            if operator.name in ("mul", "div") and [*map(type, values)] == [T.Traced, T.Constant]:
                values = (values[0], self._counts.replayed(args[1], values[0]) or values[1])
            if operator.name == "scaled_dot_product_attention" and call.tensors[-1].dtype is torch.bool:
                values = (*values[:3], T.as_additive(values[3]), *values[4:])
            options = call.kwargs and {k: replaced(x, self.value) for k, x in call.kwargs.items() if k != "out"}
            result = rule.lowering(dtype)(*values, **options)
            if targets:
                return self._assign(call, result, dtype)
        except rules.NotReal as error:
            other = rules.complex_rule(operator)
            return self._opaque(call, error) if other in (None, rule) else self._lower(call, other)
        except (T.Unsupported, SymconvError) as error:
            return self._opaque(call, error)
        if isinstance(result, tuple):
            return tuple(self._one_of_several(value, dtype, device) for value in result)
        if operator.is_view:
            contents = Contents(self._tracing, result, self._contents(args[0]), rule.view(operator.name, args[1:]))
        else:
            contents = Contents(self._tracing, result)
        return self.stand_ins.new(contents, self._strides_of(call, result.shape), dtype, device)

    def _convert(self, call: Invocation) -> object:
        tensor, device = call.args[0], self._device_of(call)
        dtype = call.kwargs.get("dtype") or tensor.dtype
        if device == META and self._device != META:
            self.stop("moves a tensor to the meta device, where it has no numbers")
        try:
            value = rules.cast(self.value(tensor), tensor.dtype, dtype)
        except T.Unsupported as error:
            return self._opaque(call, error)
        return self.stand_ins.new(Contents(self._tracing, value), self._strides_of(call, value.shape), dtype, device)

    def _one_of_several(self, value: T.Array | rules.Indices, dtype: torch.dtype, device: torch.device) -> StandIn:
        if isinstance(value, rules.Indices):
            found = value.found or self._tracing.opaque("returns positions as values", value.like.shape, [value.like])
            value, dtype = found.made_as(value.blocks) if value.blocks else found, torch.int64
        return self.stand_ins.new(Contents(self._tracing, value), Order.UNKNOWN, dtype, device)

    def _assign(self, call: Invocation, value: T.Array, dtype: torch.dtype) -> torch.Tensor:
        target, *others = call.targets
        if others or value.shape != target.shape:
            raise T.Unsupported("writes a result into a tensor of another shape")
        if "out" in call.kwargs and dtype is not torch.bool and any(x.dtype is not target.dtype for x in call.tensors):
            raise T.Unsupported("writes a result into a tensor of another dtype")
        if is_stand_in(target) and strides.repeats_memory(target.strides):
            self.stop("writes in place to a tensor whose entries share memory")
        contents = self._contents(target)
        if any(contents.overlaps(self._contents(x)) for x in call.tensors if x is not target and self.is_traced(x)):
            raise T.Unsupported("writes in place to memory that it is still reading")
        contents.write(rules.cast(value, dtype, target.dtype))
        return target

    def _reshape_in_place(self, call: Invocation) -> torch.Tensor:
        operator, (tensor, *settings), rule = call.operator, call.args, rules.find(call.operator)
        rule = rules.complex_rule(operator) if tensor.is_complex() else rule
        if rule is None or not is_stand_in(tensor):
            self.stop(f"calls the unsupported operator {operator.name}_")
        value = rule.lower(self.value(tensor), *settings)
        tensor.strides = self._strides_of(call, value.shape)
        tensor.contents = Contents(self._tracing, value, tensor.contents, rule.view(operator.name, tuple(settings)))
        with torch._C._DisableTorchDispatch():
            return tensor.as_strided_(value.shape, (0,) * value.ndim)

    def _sources(self, call: Invocation) -> list[T.Traced]:
        values = [self.value(x) for x in call.tensors if self.is_traced(x)]
        parts = (
            part
            for value in values
            for part in ((value.real, value.imag) if isinstance(value, T.Complex) else (value,))
        )
        return [part for part in parts if isinstance(part, T.Traced)]

    def _overwrite(self, targets: list[torch.Tensor], reason: str | T.Unsupported, call: Invocation) -> None:
        """Leave in each target a value about which nothing is known."""
        for target in targets:
            self._contents(target).write(self._tracing.opaque(reason, target.shape, self._sources(call)))

    def _opaque(self, call: Invocation, cause: str | T.Unsupported | SymconvError) -> object:
        """Results of the shapes that PyTorch gives, about which nothing else is known."""
        operator, targets, device = call.operator, call.targets, self._device_of(call)
        result, metas = self._on_meta_device(call, cause)
        if isinstance(cause, SymconvError):  # the meta device checks less than a real one
            self.stop(f"calls {operator.name}, where {cause}")
        sources = self._sources(call)
        self._overwrite(targets, cause, call)

        def unknown(like: torch.Tensor) -> torch.Tensor:
            for target in targets:
                if like is metas[id(target)]:
                    if like.shape != target.shape:
                        self.stop(f"resizes a tensor in place ({operator.name})")
                    return target
            if not like.numel():
                if isinstance(cause, WrongAxes):
                    self._tracing.note_unseen(cause)
                return torch.empty(like.shape, dtype=like.dtype, device=device)
            value = self._tracing.opaque(cause, like.shape, sources)
            parent = self._contents(call.args[0]) if operator.is_view else None
            return self.stand_ins.new(Contents(self._tracing, value, parent), Order.UNKNOWN, like.dtype, device)

        return replaced(result, unknown)

    def _on_meta_device(self, call: Invocation, cause: object) -> tuple[object, dict[int, torch.Tensor]]:
        """The operator's result on the meta device, and the argument there for the id of each tensor."""
        func, operator = call.func, call.operator
        metas = {id(x): torch.empty(x.shape, dtype=x.dtype, device=META) for x in call.tensors}
        args, kwargs = replaced((call.args, call.kwargs), lambda x: metas[id(x)])
        if "device" in operator.arguments:
            kwargs["device"] = META
        if "generator" in kwargs:
            kwargs["generator"] = None
        on_data = "branches on its input or reads a value of it into Python"
        try:
            result = func(*args, **kwargs)
        except Exception as error:
            if isinstance(cause, SymconvError):
                self.rejected = (error, self._tracing.graph.origin)
                raise
            if torch.Tag.data_dependent_output in func.tags:
                self.stop(on_data)
            self.stop(f"calls {operator.name} for a result of unknown shape")
        if not tensors_in([result]) and not operator.written:
            self.stop(f"{on_data} ({operator.name})")
        return result, metas
