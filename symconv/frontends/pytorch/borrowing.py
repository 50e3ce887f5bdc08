"""Lends the user's module for one call, in eval mode, and then puts back all that the call changed.

A copy would not do: hooks and closures refer to the module itself, and weights are too large to copy.
"""

import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from operator import is_
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from symconv.frontends.pytorch.calling import Call
from symconv.frontends.pytorch.operators import Operator, memory_of, tensors_in
from symconv.frontends.pytorch.randomness import GENERATOR_TYPES, AnyGenerator, RandomState, random_state

# One for all modules, since they share the random generators and may share layers.
_LOCK = threading.RLock()
_PLAIN = frozenset((bool, int, float, str, type(None)))
_LARGEST_ARRAY = 2**16  # values; a larger NumPy array is data, which is too slow to back up for each call


class Loan:
    """What a module and its fixed inputs hold now. Whoever runs operators reports them to ``before`` and ``after``."""

    def __init__(self, call: Call) -> None:
        self._seen: set[int] = set()
        self._empty: list[Any] = []
        self._filled: list[tuple[Any, Any]] = []
        self._tensors: list[tuple[torch.Tensor, torch.Tensor, bool]] = []
        self._arrays: list[tuple[np.ndarray, np.ndarray]] = []
        self._scripted: list[tuple[Any, dict[str, Any]]] = []
        self._backups: dict[int, tuple[Any, Any]] = {}
        self._temporary: set[int] = set()
        self._generators: list[AnyGenerator] = []
        self._device = call.device
        self.is_training = False
        self.holds_tensor_as_array = False
        self._remember([call.module, call.inputs], None)
        self.randomness = self.random_state()

    def random_state(self) -> RandomState:
        return random_state(self._device, self._generators)

    def _remember(self, values: Iterable[Any], package: str | None) -> None:
        """Walk containers, modules, and the helper objects that come from the ``package`` of their module."""
        for value in values:
            if (cls := value.__class__) in _PLAIN:
                continue
            kind = _kind(cls)
            if kind == "container" and not value:
                self._empty.append(value)
            elif kind == "tuple":
                self._remember(value, package)
            elif id(value) not in self._seen:
                self._seen.add(id(value))
                self._remember_one(value, kind, package)

    def _remember_one(self, value: Any, kind: str, package: str | None) -> None:
        if kind == "container":
            is_dict = isinstance(value, dict)
            self._filled.append((value, dict(value) if is_dict else list(value)))
            self._remember(value.values() if is_dict else value, package)
        elif kind == "tensor":
            if value.layout is torch.strided:
                self._tensors.append((value, value.data, value.requires_grad))
                if value.is_leaf and value.grad is not None:
                    self._remember([value.grad], package)
        elif kind == "array":
            self.holds_tensor_as_array |= isinstance(_owner(value), torch.Tensor)
            if value.flags.writeable and value.size <= _LARGEST_ARRAY:
                self._arrays.append((value, value.copy()))
        elif kind in ("module", "script"):
            self._remember([vars(value)], _package(type(value)))
            self.is_training |= getattr(value, "training", False)
            if kind == "script":
                # These live in C++, out of reach of ``vars``.
                held = dict(value.named_buffers(recurse=False))
                if hasattr(value, "training"):
                    held["training"] = value.training
                self._scripted.append((value, held))
                self._remember(value.children(), package)
        elif kind == "generator":
            self._generators.append(value)
        elif isinstance(value, SimpleNamespace) or _package(type(value)) == package:
            self._remember([getattr(value, "__dict__", None)], None)

    def before(self, target: torch.Tensor) -> None:
        """Back up the memory of a tensor that is about to be written, unless this call made it."""
        memory = memory_of(target)
        if memory not in self._temporary and memory not in self._backups and target.layout is torch.strided:
            self._backups[memory] = (target.untyped_storage(), target.untyped_storage().clone())

    def after(self, operator: Operator, result: Any) -> None:
        if operator.name == "lift_fresh":  # it may wrap an array of the user's
            self._temporary.discard(memory_of(result))
        elif not operator.is_view and not operator.written:
            self._temporary.update(map(memory_of, tensors_in([result])))

    def restore(self) -> None:
        for container in filter(None, self._empty):
            container.clear()
        for container, content in self._filled:
            _refill(container, content)
        for module, attributes in self._scripted:
            for name, value in attributes.items():
                setattr(module, name, value)
        for storage, backup in self._backups.values():
            if storage.nbytes() != backup.nbytes():  # as when a quantisation observer sees its first input
                storage.resize_(backup.nbytes())
            storage.copy_(backup)
        for array, backup in self._arrays:
            array[...] = backup
        for tensor, data, requires_grad in self._tensors:
            if tensor.data_ptr() != data.data_ptr() or tensor.shape != data.shape:
                tensor.data = data
            if tensor.requires_grad != requires_grad:
                tensor.requires_grad = requires_grad
        self.randomness.restore()


@cache
def _kind(cls: type) -> str:
    kinds: list[tuple[str, Any]] = [
        ("container", (dict, list, set, deque)),
        ("tuple", tuple),
        ("tensor", torch.Tensor),
        ("array", np.ndarray),
        ("script", torch.jit.ScriptModule),
        ("module", torch.nn.Module),
        ("generator", GENERATOR_TYPES),
    ]
    return next((kind for kind, bases in kinds if issubclass(cls, bases)), "other")


def _owner(array: np.ndarray) -> object:
    """What holds an array's memory."""
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array.base


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _refill(container: Any, content: Any) -> None:
    is_dict = isinstance(container, dict)
    now, then = (container.values(), content.values()) if is_dict else (container, content)
    if len(container) != len(content) or not all(map(is_, now, then)) or (is_dict and list(container) != list(content)):
        container.clear()
        if isinstance(container, dict | set):
            container.update(content)
        else:
            container.extend(content)


@contextmanager
def borrowed(call: Call) -> Iterator[Loan]:
    """Have the module run operator by operator, without gradients, and restore it afterwards."""
    with _LOCK, torch.inference_mode(False), torch.no_grad(), ExitStack() as stack:
        stack.enter_context(torch.jit.optimized_execution(False))
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        loan = Loan(call)
        stack.callback(loan.restore)
        yield loan


def set_eval(module: torch.nn.Module, loan: Loan) -> None:
    """Call it while operators are watched, since some modules rewrite their weights when the mode changes."""
    if loan.is_training:
        with suppress(NotImplementedError):  # an exported program keeps the mode that it was exported in
            module.eval()
