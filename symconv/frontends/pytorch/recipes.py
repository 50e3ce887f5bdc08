"""Notes how a module computes its weights from its parameters, so that a proof can tell which are tied."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from symconv.frontends.pytorch.operators import Invocation, memory_of, replaced, tensors_in
from symconv.graph.ties import Algebra, Handles, Load, Recipe, Untied

Arguments = dict[str, Any]  # of an operator by name, with handles for its floating tensors

_MOVES = frozenset({
    "cat", "clone", "constant_pad_nd", "diag_embed", "flip", "neg", "pixel_shuffle", "pixel_unshuffle",
    "reflection_pad1d", "reflection_pad2d", "reflection_pad3d", "repeat", "replication_pad1d", "replication_pad2d",
    "replication_pad3d", "roll", "rot90", "stack", "tril", "triu", "zero",
})  # fmt: skip
#: These also move entries, as the arguments that are named here tell them to.
_INDEXED = {
    "_unsafe_index": "indices", "gather": "index", "index": "indices", "index_copy": "index", "index_put": "indices",
    "_index_put_impl": "indices", "index_select": "index", "masked_fill": "mask", "take": "index", "where": "condition",
}  # fmt: skip
_POOLS = frozenset({"amax", "amin", "linalg_vector_norm", "logsumexp", "norm", "prod", "std", "var"})
_RESIZE = frozenset({"resize", "resize_as", "set"})


def _axes(given: Arguments) -> list[int]:
    dim = given.get("dim")
    return [dim] if isinstance(dim, int) else list(dim or range(given["self"].ndim))


def _operand(algebra: Algebra, value: Handles | float) -> Handles:
    return value if isinstance(value, np.ndarray) else algebra.numbers(value)


def _sum(algebra: Algebra, given: Arguments, first: str, second: str, sign: int) -> Handles:
    other = _operand(algebra, given[second])
    if given.get("alpha", 1) != 1:
        other = algebra.multiply(other, algebra.numbers(given["alpha"]))
    return algebra.add(_operand(algebra, given[first]), sign * other)


def _quotient(algebra: Algebra, given: Arguments) -> Handles:
    operands = (_operand(algebra, given[name]) for name in ("self", "other"))
    mode = given.get("rounding_mode")
    return algebra.apply(("div", mode), *operands) if mode else algebra.divide(*operands)


def _softmax(algebra: Algebra, given: Arguments) -> Handles:
    return algebra.apply("softmax", given["self"], algebra.pool("softmax", given["self"], _axes(given)))


def _weight_norm(algebra: Algebra, given: Arguments) -> Handles:
    v = given["v"]
    others = [axis for axis in range(v.ndim) if axis != given.get("dim", 0)]
    return algebra.multiply(v, algebra.divide(given["g"], algebra.pool("length", v, others)))


_ARITHMETIC: dict[str, Callable[[Algebra, Arguments], Handles]] = {
    "add": partial(_sum, first="self", second="other", sign=1),
    "sub": partial(_sum, first="self", second="other", sign=-1),
    "rsub": partial(_sum, first="other", second="self", sign=-1),
    "mul": lambda algebra, given: algebra.multiply(*(_operand(algebra, given[name]) for name in ("self", "other"))),
    "div": _quotient,
    "sum": lambda algebra, given: algebra.sum(given["self"], _axes(given)),
    "mean": lambda algebra, given: algebra.mean(given["self"], _axes(given)),
    "mm": lambda algebra, given: algebra.matmul(given["self"], given["mat2"]),
    "bmm": lambda algebra, given: algebra.matmul(given["self"], given["mat2"]),
    "maximum": lambda algebra, given: algebra.apply("max", given["self"], given["other"], commutes=True),
    "minimum": lambda algebra, given: algebra.apply("min", given["self"], given["other"], commutes=True),
    "_to_copy": lambda _, given: given["self"],
    "copy": lambda _, given: np.broadcast_to(given["src"], given["self"].shape),
    "fill": lambda algebra, given: np.broadcast_to(_operand(algebra, given["value"]), given["self"].shape),
    "_softmax": _softmax,
    "_weight_norm_interface": _weight_norm,
}


def _settings(given: Arguments, *skipped: str) -> Hashable:
    """All that tells two calls of one operator apart, but for the values of their tensors."""
    return tuple(
        (name, None if isinstance(value, np.ndarray) else repr(value))
        for name, value in given.items()
        if name not in skipped
    )


def _length(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().nbytes() // tensor.element_size()


def _view(tensor: torch.Tensor) -> Callable[[Handles], torch.Tensor]:
    """Picks a tensor's entries out of those of its memory."""
    place = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    return lambda memory: torch.from_numpy(memory).as_strided(*place)


def _is_followed(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and tensor.layout is torch.strided and not tensor.is_neg()


def _by_torch(compute: Callable[..., Handles]) -> Callable[..., Handles]:
    def make(*arguments: object) -> Handles:
        try:
            with _disable_current_modes():
                return compute(*arguments)
        except RuntimeError as error:  # an operator that takes no whole numbers, say
            raise Untied from error

    return make


def _parameter(tensor: torch.Tensor) -> Recipe:
    """For all the memory of a tensor that no operator is known to have written. It keeps that memory's number taken."""
    return Recipe(lambda algebra: algebra.parameter((memory_of(tensor), tensor.dtype), _length(tensor)), ties=False)


def of_tensor(tensor: torch.Tensor, written: Recipe | None) -> Recipe:
    """Of a tensor that training may change, given the recipe of its memory if that was ``written``."""
    if not _is_followed(tensor):
        return _unknown(*tensor.shape)
    view, memory = _view(tensor), written or _parameter(tensor)
    return Recipe(_by_torch(lambda _, handles: view(handles).numpy()), (memory,), memory.ties or 0 in tensor.stride())


def _unknown(*shape: int) -> Recipe:
    return Recipe(lambda algebra: algebra.unknowns(*shape), ties=False)


def _fixed(load: Load) -> Recipe:
    return Recipe(lambda algebra: algebra.numbers(load()))


class Recipes:
    """The recipe of each piece of memory that the call wrote from its weights, entry by entry, so views need none.

    ``snapshot`` keeps the present numbers of a tensor. Those of which ``is_weight`` is false are taken as they are,
    and so is a mask of zeros and ones that multiplies something, unless it ``is_trainable``.
    """

    def __init__(
        self,
        snapshot: Callable[[torch.Tensor], Load],
        is_weight: Callable[[torch.Tensor], bool],
        is_trainable: Callable[[torch.Tensor], bool],
    ) -> None:
        self._snapshot, self._may_be_weight, self._is_trainable = snapshot, is_weight, is_trainable
        self._from_integers: dict[int, torch.Tensor] = {}  # floats that the call made without reading a weight
        self._written: dict[int, tuple[torch.Tensor, Recipe]] = {}  # the tensor keeps its memory's number taken

    def _is_weight(self, tensor: torch.Tensor) -> bool:
        memory = memory_of(tensor)
        return self._may_be_weight(tensor) and (memory in self._written or memory not in self._from_integers)

    def of_memory(self, tensor: torch.Tensor) -> Recipe | None:
        """``None`` for memory that holds what it did before the call, or what an unknown operator left in it."""
        if not self._written or (found := self._written.get(memory_of(tensor))) is None:
            return None
        return found[1] if found[0].dtype is tensor.dtype else _unknown(_length(tensor))

    def noting(self, call: Invocation) -> Callable[[object], None] | None:
        """Call it before the operator runs, and what it returns on the result."""
        operator, targets = call.operator, call.targets
        is_idle = operator.is_view or (operator.reshapes_in_place and operator.name not in _RESIZE)
        if is_idle:
            return None
        if not any(map(self._is_weight, call.tensors)):
            reads_integers = any(not x.is_floating_point() or self._may_be_weight(x) for x in call.tensors)
            return self._note_settled if reads_integers and not targets else None
        value = self._value(call) if len(targets) <= 1 and "out" not in call.kwargs else None
        if targets and (value is None or not _is_followed(targets[0]) or targets[0] is not call.args[0]):
            return lambda _: self._forget(targets)
        if value is None:
            return None
        return partial(self._write, value, self._before(targets[0]) if targets else None)

    def _note_settled(self, result: object) -> None:
        self._from_integers |= {memory_of(x): x.data for x in tensors_in([result]) if _is_followed(x)}

    def _forget(self, targets: list[torch.Tensor]) -> None:
        for target in filter(lambda tensor: tensor.layout is torch.strided, targets):
            self._written[memory_of(target)] = target.data, _unknown(_length(target))

    def _write(self, value: Recipe, before: Recipe | None, result: object) -> None:
        tensor = next(iter(tensors_in([result])), None)
        if tensor is None or not _is_followed(tensor):
            return
        view, shape = _view(tensor), tuple(tensor.shape)

        def make(_: Algebra, handles: Handles, memory: Handles) -> Handles:
            memory = memory.copy()
            view(memory).copy_(torch.from_numpy(handles.reshape(shape).copy()))
            return memory

        recipe = Recipe(_by_torch(make), (value, before or _unknown(_length(tensor))))
        self._written[memory_of(tensor)] = tensor.data, recipe

    def _before(self, tensor: torch.Tensor) -> Recipe:
        """Of all the memory of a tensor."""
        if (recipe := self.of_memory(tensor)) is not None:
            return recipe
        if self._is_weight(tensor):
            return _parameter(tensor.data)
        return _fixed(self._snapshot(tensor.as_strided((_length(tensor),), (1,), 0)))

    def _operand(self, tensor: torch.Tensor, *, may_mask: bool) -> Recipe:
        if not self._is_weight(tensor):
            return _fixed(self._snapshot(tensor))
        recipe = of_tensor(tensor.data, written := self.of_memory(tensor))
        if not may_mask or written is not None or self._is_trainable(tensor):
            return recipe
        load = self._snapshot(tensor)
        return Recipe(lambda algebra, own: algebra.numbers(load()) if _is_mask(load()) else own, (recipe,))

    def _value(self, call: Invocation) -> Recipe | None:
        """Of the operator's first result."""
        name, func = call.operator.name, call.func
        given = dict(zip(call.operator.arguments, call.args, strict=False)) | call.kwargs
        indices = tensors_in([given.get(_INDEXED.get(name, ""))])
        if name in _MOVES or name in _INDEXED:
            adds = given.get("accumulate") or not isinstance(given.get("value", 0), int | float) or given.get("value")
            if adds or any(map(self._is_weight, indices)):
                return None
        elif not (name in _ARITHMETIC or name in _POOLS or call.operator.is_pointwise):
            return None
        numbers = {id(index): (self._snapshot(index), index.dtype) for index in indices}
        operands = {id(x): self._operand(x, may_mask=name == "mul") for x in call.tensors if id(x) not in numbers}
        # The recipe must not keep the tensors alive.
        arguments, is_move = replaced((call.args, call.kwargs), _Place), name in _MOVES or name in _INDEXED
        names, keys = call.operator.arguments, list(operands)

        def make(algebra: Algebra, *handles: Handles) -> Handles:
            values: dict[int, Handles | torch.Tensor] = dict(zip(keys, handles, strict=True))
            if is_move:
                values = {key: torch.from_numpy(own.copy()) for key, own in values.items()}
                values |= {key: torch.from_numpy(load().copy()).to(dtype) for key, (load, dtype) in numbers.items()}
            args, kwargs = _filled(arguments, values)
            if is_move:
                return func(*args, **kwargs).numpy()
            given = dict(zip(names, args, strict=False)) | kwargs
            if name in _ARITHMETIC:
                return _ARITHMETIC[name](algebra, given)
            if name in _POOLS:
                return algebra.pool((name, _settings(given, "dim", "keepdim")), given["self"], _axes(given))
            tensors = (value for value in given.values() if isinstance(value, np.ndarray))
            return algebra.apply((name, _settings(given)), *tensors)

        return Recipe(_by_torch(make), tuple(operands.values()))


class _Place:
    """Stands for a tensor among the arguments of an operator."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.key = id(tensor)


def _filled(value: Any, values: Mapping[int, object]) -> Any:
    if isinstance(value, list | tuple):
        return [_filled(item, values) for item in value]
    if isinstance(value, dict):
        return {name: _filled(item, values) for name, item in value.items()}
    return values[value.key] if isinstance(value, _Place) else value


def _is_mask(numbers: np.ndarray) -> bool:
    return np.array_equal(np.unique(numbers), [0, 1])
