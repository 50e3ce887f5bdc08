"""What an ATen operator's schema tells about it, and the base of the modes that intercept operators."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd

# They update the running statistics, though their schemas do not say so.
_UNDECLARED_WRITERS = ("native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm")


class Mode(TorchDispatchMode):
    """Sees every operator that runs in this thread."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first operator would import the compiler, which takes seconds


def whole_operators() -> Any:
    """A context in which modes see a linear layer as such, and not as views and a product. It turns autograd off."""
    return torch._C._AutoDispatchBelowAutograd()


class Operator(NamedTuple):
    """``name`` is that of the variant that writes nothing, and ``written`` holds places and names of arguments."""

    name: str
    overload: str
    arguments: tuple[str, ...]
    written: tuple[tuple[int, str], ...]
    is_view: bool
    reshapes_in_place: bool
    is_composite: bool
    is_random: bool
    is_pointwise: bool

    def targets(self, args: tuple, kwargs: dict) -> list[torch.Tensor]:
        """The tensors that a call writes to."""
        if not self.written or (self.name in _UNDECLARED_WRITERS and not args[5]):
            return []
        return tensors_in(args[place] if place < len(args) else kwargs.get(name) for place, name in self.written)


@cache
def describe(func: Any) -> Operator:
    schema = func._schema
    name = schema.name.removeprefix("aten::")
    undeclared = ("running_mean", "running_var") if name in _UNDECLARED_WRITERS else ()
    written = tuple(
        (place, argument.name)
        for place, argument in enumerate(schema.arguments)
        if (argument.alias_info is not None and argument.alias_info.is_write) or argument.name in undeclared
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
    )


def tensors_in(values: Iterable[Any]) -> list[torch.Tensor]:
    """The tensors among the arguments or results of an operator, which nest one level at most."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += [item for item in value if isinstance(item, torch.Tensor)]
    return found


def replaced(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Arguments or results with each tensor converted."""
    if isinstance(value, torch.Tensor):
        return convert(value)
    kind = type(value)
    if kind is list or kind is tuple:
        return kind([item if type(item) is int else replaced(item, convert) for item in value])
    if kind is dict:
        return {name: replaced(item, convert) for name, item in value.items()}
    return value


def memory_of(tensor: torch.Tensor) -> int:
    """A number that tensors share if one is a view of the other."""
    return tensor.untyped_storage()._cdata if tensor.layout is torch.strided else id(tensor)


def to_numpy(tensor: torch.Tensor) -> Any:
    """The numbers of a tensor, without a copy where NumPy has its dtype."""
    tensor = tensor.detach().to_dense()
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)
