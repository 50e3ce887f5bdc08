"""The real tensors of a trace: weights, and whatever the model computes without its input."""

import weakref
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from symconv.errors import SymconvError
from symconv.frontends.pytorch import recipes
from symconv.frontends.pytorch.borrowing import Loan
from symconv.frontends.pytorch.operators import Invocation, Operator, memory_of, tensors_in, to_numpy
from symconv.frontends.pytorch.rules.closed_forms import FACTORIES, closed_form
from symconv.frontends.pytorch.zeros import makes_zeros, zeros_made_by
from symconv.frontends.tensors import Constant, Misfit
from symconv.graph.nodes import Builder
from symconv.graph.patterns import Pattern
from symconv.graph.ties import Recipe, Tracked


class _Reference(Tracked):
    """Reads a tensor's numbers on demand. ``memory`` is the recipe of all its memory, if the call wrote that."""

    __slots__ = ("_as_found", "_memory", "tensor")

    def __init__(self, tensor: torch.Tensor, memory: Recipe | None) -> None:
        self.tensor = self._as_found = tensor
        self._memory = memory

    def recipe(self) -> Recipe:
        return recipes.of_tensor(self._as_found, self._memory)

    def __call__(self) -> np.ndarray:
        if self.tensor.is_meta:
            raise SymconvError("the model's weights are on the meta device, so they have no values; load them first.")
        with _disable_current_modes():
            array = to_numpy(self.tensor)
        return array.astype(np.int64) if array.dtype.kind in "biu" else array


class Viewing(NamedTuple):
    """How a real tensor was made: ``view`` came from ``operator(*args)``."""

    view: torch.Tensor
    operator: Operator
    args: tuple


class Constants:
    """Runs operators on real tensors, and knows which of the results training cannot change.

    Once a weight is read into Python or used as an index, any number and any branch may have come from it. Then
    ``graph.reads_weights`` is set, since the trace holds only for the present weights.
    """

    def __init__(self, loan: Loan, graph: Builder) -> None:
        self._loan, self._graph = loan, graph
        self._fixed: set[int] = set()  # memory that the call filled without reading what the module holds
        self._from_weights: set[int] = set()
        self._from_integers: set[int] = set()  # computed from no other numbers of the module's, as a padding is
        self._exported: set[int] = set()  # memory that an array may read or write, unseen by any operator
        self._written: set[int] = set()
        self._references: defaultdict[int, list[_Reference]] = defaultdict(list)
        self._patterns: defaultdict[int, dict[int, tuple[weakref.ref, Pattern]]] = defaultdict(dict)  # by memory and id
        self.viewings: dict[int, Viewing] = {}
        self._recipes = recipes.Recipes(lambda tensor: self.of(tensor).load, self._is_weight, self._is_trainable)
        graph.reads_weights = loan.holds_tensor_as_array

    def of(self, tensor: torch.Tensor) -> Constant:
        """The numbers that ``tensor`` holds now."""
        memory, shape = memory_of(tensor), (*tensor.shape,)
        reference = _Reference(tensor.data, self._recipes.of_memory(tensor))
        self._references[memory].append(reference)
        if memory in self._exported:
            self._copy_out(memory)
        learned = memory not in self._fixed
        is_buffer = learned and len(shape) > 1 and not self._is_trainable(tensor)
        pattern = self._pattern_of(tensor, memory) if self._patterns else None
        return Constant(shape, reference, learned, pattern, is_buffer)

    @cached_property
    def _trainable(self) -> set[int]:
        """The memory of parameters, and of what was computed from them."""
        return self._loan.memory_of_parameters()

    def _is_trainable(self, tensor: torch.Tensor) -> bool:
        return isinstance(tensor, torch.nn.Parameter) or tensor.requires_grad or memory_of(tensor) in self._trainable

    def _pattern_of(self, tensor: torch.Tensor, memory: int) -> Pattern | None:
        if memory not in self._patterns or memory in self._exported:
            return None
        reference, pattern = self._patterns[memory].get(id(tensor), (lambda: None, None))
        return pattern if reference() is tensor else None

    def describe(self, tensor: torch.Tensor, value: object) -> None:
        """Take note that ``tensor`` holds ``value``, for the sake of its pattern."""
        if isinstance(value, Constant) and value.pattern is not None and value.shape == tensor.shape:
            self._patterns[memory_of(tensor)][id(tensor)] = weakref.ref(tensor), value.pattern

    def _closed_form(self, call: Invocation, result: object) -> object:
        if not isinstance(result, torch.Tensor) or not result.numel() or result.is_meta or result.is_complex():
            return None
        has_pattern = (self._pattern_of(x, memory_of(x)) is not None for x in call.tensors)
        if call.operator.name in ("all", "any") or not (call.operator.name in FACTORIES or any(has_pattern)):
            return None
        with suppress(Misfit):  # PyTorch has its own error for that
            return closed_form(call, result.dtype, self._described)
        return None

    def _described(self, tensor: torch.Tensor) -> Constant:
        """By its pattern if it has one, which keeps no hold on its memory."""
        pattern = self._pattern_of(tensor, memory_of(tensor))
        return self.of(tensor) if pattern is None else Constant.of_pattern(tensor.shape, pattern)

    def _is_weight(self, tensor: torch.Tensor) -> bool:
        """Integers that the module holds, such as indices and flags, are part of its architecture."""
        memory = memory_of(tensor)
        is_continuous = tensor.is_floating_point() or tensor.is_complex()
        if memory in self._fixed or memory in self._from_integers:
            return False
        return is_continuous or memory in self._from_weights

    def steer(self, tensors: Iterable[torch.Tensor]) -> None:
        """Take note that the numbers in ``tensors`` may decide what the module does next."""
        self._graph.reads_weights |= any(map(self._is_weight, tensors))

    def export(self, tensors: list[torch.Tensor]) -> None:
        """Take note that ``tensors`` leave PyTorch, as by ``numpy()``."""
        self.steer(tensors)
        for memory in map(memory_of, tensors):
            self._exported.add(memory)
            self._copy_out(memory)

    def is_exported(self, tensor: torch.Tensor) -> bool:
        return memory_of(tensor) in self._exported

    def compute(self, call: Invocation) -> object:
        """The result of an operator on real tensors."""
        operator, targets, note = call.operator, call.targets, self._recipes.noting(call)
        written = self._closed_form(call, targets[0]) if len(targets) == 1 and not operator.reshapes_in_place else None
        is_trainable = any(map(self._is_trainable, call.tensors))
        for target in targets:
            self._patterns.pop(memory_of(target), None)
            self._loan.before(target)
            self._written.add(memory_of(target))
            self._copy_out(memory_of(target))
        if operator.reads_into_python:
            self.steer(call.tensors[1:] if operator.name == "index" else call.tensors)
        result = zeros_made_by(call) if makes_zeros(call) else call.func(*call.args, **call.kwargs)
        self._loan.after(operator, result)
        if note is not None:
            note(result)
        if operator.reshapes_in_place:
            self.viewings.clear()
        if operator.name == "lift_fresh":
            if result.layout is torch.strided and not result.untyped_storage().resizable():
                self._exported.add(memory_of(result))
            self._from_integers.discard(memory_of(result))
            (self._fixed.discard if self._graph.reads_weights else self._fixed.add)(memory_of(result))
        elif not operator.is_view:
            self._note_sources(call, set(map(memory_of, tensors_in([result, targets]))))
        elif isinstance(result, torch.Tensor) and result is not call.args[0]:
            self.viewings[id(result)] = Viewing(result, operator, call.args)
        if is_trainable:
            self._trainable.update(map(memory_of, tensors_in([result, targets])))
        self.describe(*((targets[0], written) if targets else (result, self._closed_form(call, result))))
        return result

    def note_made(self, call: Invocation, result: object) -> None:
        """Take note of a result that was computed elsewhere. Its memory may be where a weight once lay."""
        self._note_sources(call, set(map(memory_of, tensors_in([result]))))

    def _note_sources(self, call: Invocation, made: set[int]) -> None:
        reads_shape_only = call.operator.name.startswith("new_") or call.operator.name.endswith("_like")
        held = [] if reads_shape_only else [x for x in call.tensors if memory_of(x) not in self._fixed]
        reads_weights = any(map(self._is_weight, held))
        if not call.targets:  # new memory may have the number of some that was freed
            self._from_weights -= made
            self._exported -= made
        if reads_weights:
            self._from_weights |= made
            self._from_integers -= made
        elif not call.targets:
            self._from_integers |= made
        if held:
            self._fixed -= made
        elif not call.targets:
            self._fixed |= made

    def _copy_out(self, memory: int) -> None:
        for reference in self._references.pop(memory, ()):
            with _disable_current_modes():
                reference.tensor = reference.tensor.clone()

    def outlast_the_loan(self) -> None:
        """Keep what the trace read from memory that is about to be restored."""
        for memory in self._written:
            self._copy_out(memory)
