"""The ways in which numbers leave PyTorch without passing an operator."""

from collections.abc import Callable, Sequence

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from symconv.frontends.pytorch.operators import tensors_in
from symconv.frontends.pytorch.standins import StandIn, is_stand_in
from symconv.frontends.pytorch.tracer import Tracer

# After these, something else may read or write the tensor's memory.
_EXPORTS = frozenset({
    "numpy", "tolist", "data_ptr", "untyped_storage", "storage", "_typed_storage", "apply_", "map_", "map2_",
    "backward", "grad", "__array__", "__dlpack__", "__deepcopy__", "__reduce_ex__",
})  # fmt: skip
# A stand-in's strides are not the real ones, so its answer could send the model down another branch.
_LAYOUTS = frozenset({"stride", "storage_offset", "dim_order"})
# A constructor reads each tensor in a list by ``__float__`` or the like, and hides that from dispatch modes.
_CONSTRUCTORS = frozenset({"tensor", "as_tensor", "asarray", "new_tensor", "new"})
_CONVERSIONS = frozenset({"__float__", "__int__", "__index__", "__bool__", "__complex__"})
_WATCHED = _EXPORTS | _LAYOUTS | _CONSTRUCTORS | _CONVERSIONS | {"__set__", "is_contiguous", "__repr__", "__format__"}
_WATCHED |= {"multi_head_attention_forward"}


class Fence(TorchFunctionMode):
    """The function mode of one trace: it stops where a stand-in leaves PyTorch, and notes where a weight does."""

    def __init__(self, tracer: Tracer, is_contiguous: Callable[[], bool]) -> None:
        super().__init__()
        self._tracer, self._is_contiguous = tracer, is_contiguous

    def __torch_function__(
        self, func: Callable, types: Sequence[type], args: Sequence = (), kwargs: dict | None = None
    ) -> object:
        name = getattr(func, "__name__", "")
        if name in _WATCHED and not self._tracer.is_lowering:
            if name == "is_contiguous" and self._tracer.is_traced(args[0]):
                return self._is_contiguous()
            if name in ("__repr__", "__format__"):
                return StandIn.__repr__(args[0]) if is_stand_in(args[0]) else func(*args, **kwargs or {})
            if name == "multi_head_attention_forward":
                self._check_hint(kwargs or {})
            else:
                self._check(func, name, [*args, *(kwargs or {}).values()])
        return func(*args, **kwargs) if kwargs else func(*args)

    def _check_hint(self, options: dict) -> None:
        """Told ``is_causal``, PyTorch's attention layers ignore their mask, except on their fast path for inference."""
        mask: torch.Tensor = options.get("attn_mask")
        if (
            not options.get("is_causal")
            or type(mask) is not torch.Tensor
            or self._tracer.is_traced(mask)
            or mask.is_meta
        ):
            return
        with _disable_current_modes():
            is_causal = torch.equal(mask != 0, torch.ones_like(mask, dtype=torch.bool).triu(1))
        if not is_causal:
            self._tracer.stop("is told is_causal=True beside another mask, on which PyTorch's kernels differ")

    def _check(self, func: Callable, name: str, arguments: list) -> None:
        tracer = self._tracer
        if name in _CONSTRUCTORS:
            arguments = tree_leaves([value for value in arguments if isinstance(value, list | tuple)])
        tensors: list[torch.Tensor] = tensors_in(arguments)
        if any(map(tracer.is_traced, tensors)):
            if name in _LAYOUTS:
                tracer.stop(f"asks how a tensor lies in memory ({name})")
            if name == "__set__":
                tracer.stop(f"sets a tensor's {func.__self__.__name__}")  # type: ignore[attr-defined]
            if name in _EXPORTS:
                tracer.stop(f"takes its values out of PyTorch ({name.strip('_')})")
            tracer.stop("branches on its input or reads a value of it into Python")
        if name in _EXPORTS:
            tracer.constants.export(tensors)
        elif name in _CONSTRUCTORS | _CONVERSIONS:
            tracer.constants.steer(tensors)
