"""Lends the user's module for one call, in eval mode, and then puts back all that the call changed.

A copy would not do: hooks and closures refer to the module itself, and weights are too large to copy.
"""

import sys
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from operator import is_
from types import FunctionType, SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import torch

from symconv.frontends.pytorch.calling import Callee
from symconv.frontends.pytorch.captured import variables
from symconv.frontends.pytorch.operators import Operator, memory_of, tensors_in
from symconv.frontends.pytorch.randomness import GENERATOR_TYPES, AnyGenerator, RandomState, generator_of, random_state

# One for all modules, since they share the random generators and may share layers.
_LOCK = threading.RLock()
_PLAIN = frozenset((bool, int, float, str, type(None)))
_CONTAINERS = frozenset((dict, OrderedDict, list, set))
_LARGEST_ARRAY = 2**16  # values; a larger NumPy array is data, which is too slow to back up for each call


Container: TypeAlias = dict | list | set | deque


class Loan:
    """A snapshot of all that a module and its fixed inputs hold, which ``restore`` puts back.

    The numbers in a tensor are backed up only when they are about to be written. So whoever runs operators reports
    each to ``before`` and ``after``.
    """

    def __init__(self, callee: Callee) -> None:
        self._seen: set[int] = set()
        self._empty: list[Container] = []
        self._dicts: list[tuple[dict, dict]] = []
        self._collections: list[tuple[list | set | deque, list]] = []
        self._tensors: list[tuple[torch.Tensor, torch.Tensor, bool]] = []
        self._arrays: list[tuple[np.ndarray, np.ndarray]] = []
        self._scripted: list[tuple[torch.jit.ScriptModule, dict[str, object]]] = []
        self._backups: dict[int, tuple[torch.UntypedStorage, torch.UntypedStorage]] = {}
        self._temporary: set[int] = set()
        self._generators: list[AnyGenerator] = []
        self._device = callee.device
        self.is_training = False
        self.holds_tensor_as_array = False
        self._remember([callee.module, callee.inputs], None)
        self._randomness: RandomState | None = self.random_state()

    def memory_of_parameters(self) -> set[int]:
        return {memory_of(data) for x, data, grad in self._tensors if grad or isinstance(x, torch.nn.Parameter)}

    def random_state(self) -> RandomState:
        return random_state(self._device, self._generators)

    def has_drawn(self) -> bool:
        """Whether a generator has moved. Ask once the call is over, since if none has, none is restored."""
        if self._randomness is not None and not self._randomness.has_moved():
            self._randomness = None
        return self._randomness is not None

    def _remember(self, values: Iterable[object], package: str | None) -> None:
        """Walk containers, modules, and the helper objects that come from the ``package`` of their module."""
        for value in values:
            cls: type = value.__class__
            if cls in _PLAIN:
                continue
            if cls in _CONTAINERS and not value:  # as most of a module's many tables of hooks are
                self._empty.append(value)  # type: ignore[arg-type]
            elif cls is tuple:
                self._remember(value, package)  # type: ignore[arg-type]
            elif id(value) not in self._seen:
                self._seen.add(id(value))
                _rememberer(cls)(self, value, package)

    def _remember_dict(self, value: dict, package: str | None) -> None:
        self._dicts.append((value, content := dict(value)))
        self._remember(content.values(), package)

    def _remember_collection(self, value: list | set | deque, package: str | None) -> None:
        self._collections.append((value, content := list(value)))
        self._remember(content, package)

    def _remember_tensor(self, tensor: torch.Tensor, package: str | None) -> None:
        if tensor.layout is torch.strided:
            self._tensors.append((tensor, tensor.data, tensor.requires_grad))
            if tensor.is_leaf and tensor.grad is not None:
                self._remember([tensor.grad], package)

    def _remember_array(self, array: np.ndarray, package: str | None) -> None:
        self.holds_tensor_as_array |= isinstance(_owner(array), torch.Tensor)
        if array.flags.writeable and array.size <= _LARGEST_ARRAY:
            self._arrays.append((array, array.copy()))

    def _remember_module(self, module: torch.nn.Module, package: str | None) -> None:
        self._remember_dict(vars(module), _package(type(module)))
        self.is_training |= getattr(module, "training", False)
        if id(type(module)) not in self._seen:
            self._seen.add(id(type(module)))
            own = (cls for cls in type(module).__mro__ if _package(cls) not in ("torch", "builtins"))
            self._remember([x for cls in own for x in vars(cls).values() if type(x) is FunctionType], package)

    def _remember_scripted(self, module: torch.jit.ScriptModule, package: str | None) -> None:
        """Its buffers, mode and layers live in C++, out of reach of ``vars``."""
        self._remember_module(module, package)
        held: dict[str, object] = dict(module.named_buffers(recurse=False))
        if hasattr(module, "training"):
            held["training"] = module.training
        self._scripted.append((module, held))
        self._remember(module.children(), package)

    def _remember_generator(self, generator: AnyGenerator, package: str | None) -> None:
        self._generators.append(generator)

    def _remember_function(self, function: FunctionType, package: str | None) -> None:
        """Of what it refers to, only random generators are the model's to restore."""
        self._remember([generator_of(value) for _, value in variables(function)], package)

    def _remember_helper(self, helper: object, package: str | None) -> None:
        if (generator := generator_of(helper)) is not None:
            self._remember([generator], package)
        elif isinstance(helper, SimpleNamespace) or _package(type(helper)) == package:
            self._remember([getattr(helper, "__dict__", None)], None)

    def before(self, target: torch.Tensor) -> None:
        """Back up the memory of a tensor that is about to be written, unless this call made it."""
        memory = memory_of(target)
        if memory not in self._temporary and memory not in self._backups and target.layout is torch.strided:
            self._backups[memory] = (target.untyped_storage(), target.untyped_storage().clone())

    def after(self, operator: Operator, result: object) -> None:
        if operator.name == "lift_fresh":  # it may wrap an array of the user's
            self._temporary.discard(memory_of(result))
        elif not operator.is_view and not operator.written:
            self._temporary.update(map(memory_of, tensors_in([result])))

    def restore(self) -> None:
        for container in filter(None, self._empty):
            container.clear()
        for mapping, entries in self._dicts:
            if [*mapping] != [*entries] or not all(map(is_, mapping.values(), entries.values())):
                mapping.clear()
                mapping.update(entries)
        for collection, items in self._collections:
            if len(collection) != len(items) or not all(map(is_, collection, items)):
                collection.clear()
                (collection.update if isinstance(collection, set) else collection.extend)(items)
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
        if self._randomness is not None:
            self._randomness.restore()


@cache
def _rememberer(cls: type) -> Callable[[Loan, Any, str | None], None]:
    """The method that remembers an object of a class. Testing each object would be slower."""
    methods: dict[type | tuple[type, ...], Callable[[Loan, Any, str | None], None]] = {
        dict: Loan._remember_dict,
        (list, set, deque): Loan._remember_collection,
        tuple: Loan._remember,
        torch.Tensor: Loan._remember_tensor,
        np.ndarray: Loan._remember_array,
        torch.jit.ScriptModule: Loan._remember_scripted,
        torch.nn.Module: Loan._remember_module,
        GENERATOR_TYPES: Loan._remember_generator,
        FunctionType: Loan._remember_function,
    }
    return next((method for bases, method in methods.items() if issubclass(cls, bases)), Loan._remember_helper)


def _owner(array: np.ndarray) -> object:
    """What holds an array's memory."""
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array.base


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]


@contextmanager
def borrowed(callee: Callee) -> Iterator[Loan]:
    """Have the module run operator by operator, without gradients, and restore it afterwards."""
    with _LOCK, torch.inference_mode(False), torch.no_grad(), ExitStack() as stack:
        stack.enter_context(torch.jit.optimized_execution(False))
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        loan = Loan(callee)
        stack.callback(loan.restore)
        yield loan


def set_eval(module: torch.nn.Module, loan: Loan) -> None:
    """Call it while operators are watched, since some modules rewrite their weights when the mode changes."""
    if loan.is_training:
        with suppress(NotImplementedError):  # an exported program keeps the mode that it was exported in
            module.eval()
