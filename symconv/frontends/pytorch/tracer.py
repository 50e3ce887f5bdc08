"""Lowers each operator that a module runs on stand-ins."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch._ops import HigherOrderOperator
from torch.overrides import TorchFunctionMode

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.pytorch import rules
from symconv.frontends.pytorch.borrowing import Loan
from symconv.frontends.pytorch.calling import gist
from symconv.frontends.pytorch.constants import Constants
from symconv.frontends.pytorch.counting import Counts
from symconv.frontends.pytorch.operators import COMPOSITE, Mode, Operator, describe, memory_of, replaced, tensors_in
from symconv.frontends.pytorch.origins import Origins
from symconv.frontends.pytorch.standins import UNCERTAIN, Slot, StandIn, Value, hollow
from symconv.graph.nodes import Origin

_READ_NO_NUMBERS = frozenset({
    "zeros_like", "ones_like", "full_like", "empty_like", "new_zeros", "new_ones", "new_full", "new_empty",
    "new_empty_strided", "result_type", "is_same_size", "_has_compatible_shallow_copy_type",
})  # fmt: skip
_META = torch.device("meta")


class Stopped(Exception):
    """The trace cannot go on. ``reason`` follows the layer's name in a sentence."""

    def __init__(self, origin: Origin, reason: str) -> None:
        super().__init__(f"{origin} {reason}")
        self.origin, self.reason = origin, reason


class Tracer(Mode):
    """``stopped`` and ``rejected`` keep what went wrong, since the model may catch the exception or wrap it."""

    def __init__(self, tracing: T.Tracing, origins: Origins, loan: Loan, device: torch.device) -> None:
        super().__init__()
        self._tracing, self._origins, self._device = tracing, origins, device
        self.constants = Constants(loan)
        self._counts = Counts(self.constants.of)
        self.escapes: list[str] = []
        self.stopped: Stopped | None = None
        self.rejected: tuple[Exception, Origin] | None = None
        # Real tensors into which traced values were written, by their id, and the memory that they own.
        self._adopted: dict[int, tuple[torch.Tensor, Slot]] = {}
        self._adopted_memory: set[int] = set()
        self._depth = 0

    def stop(self, reason: str) -> NoReturn:
        self.stopped = self.stopped or Stopped(self._origins.now(), reason)
        raise self.stopped

    def stand_in(self, value: Value, dtype: torch.dtype, slot: Slot | None = None) -> StandIn:
        return StandIn.of(slot or Slot(self._tracing, value), value.shape, dtype, self._device, self.escapes)

    def is_traced(self, tensor: torch.Tensor) -> bool:
        return type(tensor) is StandIn or (bool(self._adopted) and memory_of(tensor) in self._adopted_memory)

    def value(self, tensor: torch.Tensor) -> Value:
        return self._slot(tensor).read() if self.is_traced(tensor) else self.constants.of(tensor)

    def _slot(self, tensor: torch.Tensor) -> Slot:
        if type(tensor) is StandIn:
            if tensor.escapes is not self.escapes:
                self.stop("keeps a tensor from an earlier call")
            return tensor.slot
        if id(tensor) not in self._adopted:
            self._adopted[id(tensor)] = (tensor, self._adopt(tensor))
        return self._adopted[id(tensor)][1]

    def _adopt(self, tensor: torch.Tensor) -> Slot:
        """A slot for a real tensor, such as the zeros that the model goes on to fill with its result."""
        viewing, memory = self.constants.viewings.get(id(tensor)), memory_of(tensor)
        is_stale = memory in self._adopted_memory
        if viewing is None:
            if is_stale or 0 in [step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]:
                self.stop("writes in place to memory that another tensor shares")
            self._adopted_memory.add(memory)
            return Slot(self._tracing, self.constants.of(tensor))
        parent, rule = self._slot(viewing.args[0]), rules.find(viewing.operator)
        view = UNCERTAIN if rule is None else rule.view(viewing.operator.name, viewing.args[1:])
        slot = Slot(self._tracing, self.constants.of(tensor), parent, view)
        if is_stale:
            slot.outdate()
        return slot

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if isinstance(func, HigherOrderOperator):
            self.stop(f"calls the unsupported operator {func.name()}")
        operator = describe(func)
        if not self._depth:
            self._tracing.graph.origin = self._origins.now(operator, args)
        self._depth += 1
        try:
            return self._dispatch(func, operator, args, kwargs or {})
        except Exception as error:
            if self.rejected is None or error is not self.rejected[0]:
                self.stop(f"fails at {operator.name} under tracing ({gist(error)})")
            raise
        finally:
            self._depth -= 1

    def _dispatch(self, func: Any, operator: Operator, args: tuple, kwargs: dict) -> Any:
        tensors = tensors_in((*args, *kwargs.values()))
        traced = any(map(self.is_traced, tensors))
        if traced and operator.name in _READ_NO_NUMBERS:
            args, traced = replaced(args, hollow), False
        if traced and operator.name.startswith("_assert"):
            return None
        if traced and operator.name in ("gru", "lstm", "rnn_relu", "rnn_tanh"):
            self.stop("is a recurrent layer")  # PyTorch would unroll it, step by step
        if traced and operator.reshapes_in_place:
            return self._reshape_in_place(operator, args)
        if traced and operator.name == "_to_copy":
            return self._convert(func, operator, args[0], kwargs)
        if traced and (rule := rules.find(operator)) is not None:
            return self._lower(func, operator, rule, args, kwargs, tensors)
        if (rewrite := rules.REWRITES.get(operator.name)) is not None and not operator.written:
            with self:
                return rewrite(func, *args, **kwargs)
        if operator.is_composite:
            with self:
                return func._op_dk(COMPOSITE, *args, **kwargs)
        if operator.is_random:
            return self._opaque(func, operator, args, kwargs, f"draws random numbers ({operator.name})")
        if traced and operator.is_pointwise and not operator.written and isinstance(args[0], torch.Tensor):
            return self._lower(func, operator, rules.by_pytorch(func, operator), args, kwargs, tensors)
        if traced:
            return self._opaque(func, operator, args, kwargs, f"calls the unsupported operator {operator.name}")
        if "dtype" in operator.arguments and args:
            size = (
                args[operator.arguments.index("size")]
                if "size" in operator.arguments
                else getattr(args[0], "shape", ())
            )
            limits.refuse_above(limits.ARRAY_VALUES, math.prod(size), "the size of a constant", "Use a smaller shape.")
        result = self.constants.compute(func, operator, args, kwargs)
        self._counts.note(operator, args, kwargs, result)
        return result

    def _lower(
        self, func: Any, operator: Operator, rule: rules.Rule, args: tuple, kwargs: dict, tensors: list[torch.Tensor]
    ) -> Any:
        targets = operator.targets(args, kwargs)
        if targets and not targets[0].numel():
            if "out" in kwargs:
                self.stop(f"resizes a tensor in place ({operator.name})")
            return targets[0]
        options = {name: value for name, value in kwargs.items() if name != "out"}
        try:
            dtype = rule.dtype(args, options, tensors)
            values = replaced(args, self.value)
            if operator.name in ("mul", "div") and [*map(type, values)] == [T.Traced, T.Constant]:
                values = (values[0], self._counts.replayed(args[1], values[0]) or values[1])
            result = rule.lower(*values, **replaced(options, self.value))
            if targets:
                return self._assign(targets, result, dtype, tensors)
        except (T.Unsupported, SymconvError) as error:
            return self._opaque(func, operator, args, kwargs, error)
        if isinstance(result, tuple):
            return tuple(self._result(value, dtype) for value in result)
        if operator.is_view:
            slot = Slot(self._tracing, result, self._slot(args[0]), rule.view(operator.name, args[1:]))
            return self.stand_in(result, dtype, slot)
        return self.stand_in(result, dtype)

    def _convert(self, func: Any, operator: Operator, tensor: torch.Tensor, options: dict) -> StandIn:
        dtype = options.get("dtype") or tensor.dtype
        try:
            return self.stand_in(rules.cast(self.value(tensor), tensor.dtype, dtype), dtype)
        except T.Unsupported as error:
            return self._opaque(func, operator, (tensor,), options, error)

    def _result(self, value: Value | rules.Indices, dtype: torch.dtype) -> StandIn:
        if not isinstance(value, rules.Indices):
            return self.stand_in(value, dtype)
        found = value.found or self._tracing.opaque("returns positions as values", value.like.shape, [value.like])
        found.blocks = value.blocks
        return self.stand_in(found, torch.int64)

    def _assign(
        self, targets: list[torch.Tensor], value: Any, dtype: torch.dtype, read: list[torch.Tensor]
    ) -> torch.Tensor:
        target = targets[0]
        if len(targets) > 1 or value.shape != target.shape:
            raise T.Unsupported("writes a result into a tensor of another shape")
        slot = self._slot(target)
        if any(slot.overlaps(self._slot(tensor)) for tensor in read if self.is_traced(tensor)):
            raise T.Unsupported("writes in place to memory that it is still reading")
        slot.write(rules.cast(value, dtype, target.dtype))
        return target

    def _reshape_in_place(self, operator: Operator, args: tuple) -> torch.Tensor:
        tensor, rule = args[0], rules.find(operator)
        if rule is None or type(tensor) is not StandIn:
            self.stop(f"calls the unsupported operator {operator.name}_")
        value = rule.lower(self.value(tensor), *args[1:])
        tensor.slot = Slot(self._tracing, value, tensor.slot, rule.view(operator.name, args[1:]))
        with torch._C._DisableTorchDispatch():
            return tensor.as_strided_(value.shape, (0,) * value.ndim)

    def _opaque(self, func: Any, operator: Operator, args: tuple, kwargs: dict, cause: Any) -> Any:
        """Results of the shapes that PyTorch gives, about which nothing else is known."""
        shapes = self._shapes(func, operator, args, kwargs, cause)
        reason = f"calls {operator.name}, where {cause}" if isinstance(cause, SymconvError) else cause
        values = [self.value(x) for x in tensors_in((*args, *kwargs.values())) if self.is_traced(x)]
        sources = [value for value in values if isinstance(value, T.Traced)]
        targets = operator.targets(args, kwargs)
        for target in targets:
            self._slot(target).write(self._tracing.opaque(reason, target.shape, sources))

        def unknown(like: torch.Tensor) -> torch.Tensor:
            for target in targets:
                if like is shapes[1][id(target)]:
                    if like.shape != target.shape:
                        self.stop(f"resizes a tensor in place ({operator.name})")
                    return target
            if not like.numel():
                return torch.empty(like.shape, dtype=like.dtype, device=self._device)
            value = self._tracing.opaque(reason, like.shape, sources)
            parent = self._slot(args[0]) if operator.is_view else None
            return self.stand_in(value, like.dtype, Slot(self._tracing, value, parent))

        return replaced(shapes[0], unknown)

    def _shapes(self, func: Any, operator: Operator, args: tuple, kwargs: dict, cause: Any) -> tuple[Any, dict]:
        """The operator's result on the meta device, and the argument there for the id of each tensor."""
        tensors = tensors_in((*args, *kwargs.values()))
        metas = {id(x): torch.empty(x.shape, dtype=x.dtype, device=_META) for x in tensors}
        args, kwargs = replaced((args, kwargs), lambda x: metas[id(x)])
        if "device" in operator.arguments:
            kwargs["device"] = _META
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


class Fence(TorchFunctionMode):
    """Stops a trace whose values leave PyTorch by a way that no operator sees."""

    _EXITS = frozenset({
        "numpy", "tolist", "data_ptr", "untyped_storage", "storage", "_typed_storage", "apply_", "map_", "map2_",
        "backward", "grad", "__array__", "__dlpack__", "__deepcopy__", "__reduce_ex__", "__set__",
    })  # fmt: skip
    # A stand-in's strides are not the real ones, so its answer could send the model down another branch.
    _LAYOUTS = frozenset({"is_contiguous", "stride", "storage_offset", "dim_order"})

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self._tracer = tracer

    def __torch_function__(self, func: Any, types: Any, args: Sequence = (), kwargs: dict | None = None) -> Any:
        name = getattr(func, "__name__", "")
        is_watched = (name in self._EXITS or name in self._LAYOUTS) and not self._tracer._depth
        if is_watched and any(map(self._tracer.is_traced, tensors_in(args))):
            if name in self._LAYOUTS:
                self._tracer.stop(f"asks how a tensor lies in memory ({name})")
            if name == "__set__":
                self._tracer.stop(f"sets a tensor's {func.__self__.__name__}")
            self._tracer.stop(f"takes its values out of PyTorch ({name.strip('_')})")
        return func(*args, **(kwargs or {}))
