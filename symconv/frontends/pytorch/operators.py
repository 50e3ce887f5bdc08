"""What an ATen operator's schema tells about it, and the base of the modes that intercept operators."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd

META = torch.device("meta")
_SETTINGS = frozenset((int, float, bool, type(None)))  # most arguments, and quicker to tell than a tensor
_TENSORS = frozenset((torch.Tensor, torch.nn.Parameter))

# They update the running statistics that they are given, though their schemas do not say so.
_UPDATE_STATISTICS = frozenset({
    "batch_norm", "instance_norm", "native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm",
    "batch_norm_update_stats", "batch_norm_gather_stats", "batch_norm_gather_stats_with_counts",
})  # fmt: skip


class WouldRaise(Exception):
    """PyTorch would raise at this call. ``instead`` is a dtype that it would take for the operand that it rejects."""

    def __init__(self, cause: Exception | str, instead: torch.dtype | None = None) -> None:
        super().__init__(str(cause))
        self.instead = instead


class Mode(TorchDispatchMode):
    """Sees every operator that runs in this thread."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first operator would import the compiler, which takes seconds


def whole_operators() -> AbstractContextManager:
    """A context in which modes see a linear layer as such, and not as views and a product. It turns autograd off."""
    return torch._C._AutoDispatchBelowAutograd()


@dataclass(frozen=True, slots=True, eq=False)
class Operator:
    """The facts about one overload of an ATen operator.

    ``name`` is that of the variant that writes nothing. ``written`` holds the places and names of the arguments that
    it says it writes to. A composite operator is one that PyTorch computes by calling others.
    A norm ``has_statistics`` that it may update, and ``training_place`` is that of the argument that tells it to.
    """

    name: str
    overload: str
    arguments: tuple[str, ...]
    written: tuple[tuple[int, str], ...]
    is_view: bool
    reshapes_in_place: bool
    is_composite: bool
    is_random: bool
    is_pointwise: bool
    reads_into_python: bool
    has_statistics: bool
    training_place: int | None

    def targets(self, args: tuple, kwargs: dict) -> list[torch.Tensor]:
        """The tensors that a call writes to. A composite operator leaves its statistics to its parts."""
        if not self.written:
            return self.statistics(args) if self.has_statistics and not self.is_composite else []
        return tensors_in(args[place] if place < len(args) else kwargs.get(name) for place, name in self.written)

    def statistics(self, args: tuple) -> list[torch.Tensor]:
        """The running statistics that a call of a norm updates."""
        if self.training_place is not None and not args[self.training_place]:
            return []
        return tensors_in(args[self.arguments.index(name)] for name in ("running_mean", "running_var"))


class Invocation(NamedTuple):
    """One call of an operator. ``tensors`` are those among its arguments, in order."""

    func: OpOverload
    operator: Operator
    args: tuple
    kwargs: dict[str, Any]
    tensors: list[torch.Tensor]

    @property
    def targets(self) -> list[torch.Tensor]:
        return self.operator.targets(self.args, self.kwargs)


@cache
def describe(func: OpOverload | HigherOrderOperator) -> Operator | None:
    """``None`` for an operator that takes functions, such as ``torch.cond``."""
    if isinstance(func, HigherOrderOperator):
        return None
    schema = func._schema
    name = schema.name.removeprefix("aten::")
    written = tuple(
        (place, argument.name)
        for place, argument in enumerate(schema.arguments)
        if argument.alias_info is not None and argument.alias_info.is_write
    )
    if written and name.endswith("__"):
        name = name.replace("__i", "__")
    elif written:
        name = name.removesuffix("_")
    return Operator(
        name,
        schema.overload_name,
        tuple(argument.name for argument in schema.arguments),
        written,
        is_view=name == "_unsafe_view" or (not written and any(r.alias_info is not None for r in schema.returns)),
        reshapes_in_place=torch.Tag.inplace_view in func.tags,
        is_composite=torch._C._dispatch_has_kernel(func.name())
        and torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), COMPOSITE),
        is_random=torch.Tag.nondeterministic_seeded in func.tags,
        is_pointwise=torch.Tag.pointwise in func.tags and [str(r.type) for r in schema.returns] == ["Tensor"],
        reads_into_python=torch.Tag.data_dependent_output in func.tags or torch.Tag.dynamic_output_shape in func.tags,
        has_statistics=name in _UPDATE_STATISTICS,
        training_place=next(
            (n for n, a in enumerate(schema.arguments) if a.name in ("training", "use_input_stats")), None
        ),
    )


def tensors_in(values: Iterable[object]) -> list[torch.Tensor]:
    """The tensors among the arguments or results of an operator, which nest one level at most."""
    found = []
    for value in values:
        if (kind := type(value)) in _SETTINGS:
            continue
        if issubclass(kind, torch.Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)) and not _SETTINGS.issuperset(map(type, value)):
            found += [item for item in value if isinstance(item, torch.Tensor)]
    return found


def replaced(value: Any, convert: Callable[[torch.Tensor], object]) -> Any:
    """Arguments or results with each tensor converted."""
    kind = type(value)
    if kind is list or kind is tuple:
        items = list(value)
        for place, item in enumerate(value):
            if type(item) in _TENSORS:
                items[place] = convert(item)
            elif not (type(item) in _SETTINGS or (type(item) is list and _SETTINGS.issuperset(map(type, item)))):
                items[place] = replaced(item, convert)
        return kind(items)
    if kind is dict:
        return {name: replaced(item, convert) for name, item in value.items()}
    return convert(value) if isinstance(value, torch.Tensor) else value


def memory_of(tensor: torch.Tensor) -> int:
    """A number that tensors share if one is a view of the other."""
    return tensor.untyped_storage()._cdata if tensor.layout is torch.strided else id(tensor)


def to_numpy(tensor: torch.Tensor) -> np.ndarray:
    """The numbers of a tensor, without a copy where NumPy has its dtype."""
    tensor = tensor.detach().to_dense()
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)
