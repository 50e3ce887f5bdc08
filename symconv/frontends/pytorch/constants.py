"""The real tensors of a trace: weights, and whatever the model computes without its input."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from symconv.errors import SymconvError
from symconv.frontends.pytorch.borrowing import Loan
from symconv.frontends.pytorch.operators import Operator, memory_of, tensors_in, to_numpy
from symconv.frontends.tensors import Constant


class _Reference:
    """Reads a tensor's numbers on demand."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor

    def __call__(self) -> np.ndarray:
        if self.tensor.is_meta:
            raise SymconvError("the model's weights are on the meta device, so they have no values; load them first.")
        with _disable_current_modes():
            array = to_numpy(self.tensor)
        return array.astype(np.int64) if array.dtype.kind in "biu" else array


class Viewing(NamedTuple):
    """Tells that ``view`` came from ``operator(*args)``."""

    view: torch.Tensor
    operator: Operator
    args: tuple


class Constants:
    """Runs operators on real tensors, and knows which of the results training cannot change."""

    def __init__(self, loan: Loan) -> None:
        self._loan = loan
        self._fixed: set[int] = set()
        self._written: set[int] = set()
        self._references: defaultdict[int, list[_Reference]] = defaultdict(list)
        self.viewings: dict[int, Viewing] = {}

    def of(self, tensor: torch.Tensor) -> Constant:
        """The numbers that ``tensor`` holds now."""
        memory, reference = memory_of(tensor), _Reference(tensor.data)
        self._references[memory].append(reference)
        if memory in self._fixed and tensor.layout is torch.strided and not tensor.untyped_storage().resizable():
            self._copy_out(memory)  # it is shared with NumPy, whose writes no operator sees
        return Constant(tuple(tensor.shape), reference, learned=memory not in self._fixed)

    def compute(self, func: Any, operator: Operator, args: tuple, kwargs: dict) -> Any:
        targets = operator.targets(args, kwargs)
        for target in targets:
            self._loan.before(target)
            self._written.add(memory_of(target))
            self._copy_out(memory_of(target))
        result = func(*args, **kwargs)
        self._loan.after(operator, result)
        if operator.reshapes_in_place:
            self.viewings.clear()
        if operator.name == "lift_fresh":
            self._fixed.add(memory_of(result))
        elif operator.is_view:
            if isinstance(result, torch.Tensor) and result is not args[0]:
                self.viewings[id(result)] = Viewing(result, operator, args)
        else:
            if "empty" in operator.name:
                result.zero_()  # so that what it happens to hold cannot reach the graph
            made = set(map(memory_of, tensors_in([result, targets])))
            shape_only = operator.name.startswith("new_") or operator.name.endswith("_like")
            if not shape_only and any(memory_of(x) not in self._fixed for x in tensors_in((*args, *kwargs.values()))):
                self._fixed -= made
            elif not targets:
                self._fixed |= made
        return result

    def _copy_out(self, memory: int) -> None:
        for reference in self._references.pop(memory, ()):
            with _disable_current_modes():
                reference.tensor = reference.tensor.clone()

    def outlast_the_loan(self) -> None:
        """Keep what the trace read from memory that is about to be restored."""
        for memory in self._written:
            self._copy_out(memory)
