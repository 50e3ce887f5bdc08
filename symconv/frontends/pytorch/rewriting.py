"""A layer's ``forward`` with other padding or other kernels in the calls that it makes."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, NamedTuple

import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from symconv.frontends.edits import Edit
from symconv.frontends.pytorch.origins import running_module

#: The arguments of each kind of call that can be edited, in their order.
_ARGUMENTS = {
    "conv": ("input", "weight", "bias", "stride", "padding", "dilation", "groups"),
    "conv_transpose": ("input", "weight", "bias", "stride", "padding", "output_padding", "groups", "dilation"),
    "max_pool": ("input", "kernel_size", "stride", "padding", "dilation", "ceil_mode"),
    "avg_pool": ("input", "kernel_size", "stride", "padding", "ceil_mode", "count_include_pad", "divisor_override"),
    "pad": ("input", "pad", "mode", "value"),
}
_MODES = {"zeros": "constant"}  # as F.pad calls them
_NAME = re.compile(rf"({'|'.join(_ARGUMENTS)})(?:(\d)d)?")


class WindowCall(NamedTuple):
    """A call that pads or slides a window along ``ndim`` axes. ``kind`` is its name without those."""

    kind: str
    ndim: int
    arguments: dict[str, Any]

    def per_axis(self, name: str, default: int) -> tuple[int, ...]:
        value = self.arguments.get(name, default)
        entries = (value,) if isinstance(value, int) else tuple(value)
        return entries * self.ndim if len(entries) == 1 else entries

    @property
    def spans(self) -> list[int]:
        """Of a convolution's window."""
        sizes = self.arguments["weight"].shape[2:]
        return [(size - 1) * step + 1 for size, step in zip(sizes, self.per_axis("dilation", 1), strict=True)]

    @property
    def margins(self) -> list[tuple[int, int]]:
        """Its padding before and after each axis."""
        if self.arguments.get("padding") == "same":
            return [((span - 1) // 2, span // 2) for span in self.spans]
        amounts = (0,) * self.ndim if self.arguments.get("padding") == "valid" else self.per_axis("padding", 0)
        return [(amount, amount) for amount in amounts]


class EditedForward:
    """Takes the place of ``layer.forward``. For each convolution in turn, ``weights`` names the
    parameters that replace its arguments.

    While ``observer`` is set, that is told of each call, and nothing is edited.
    """

    def __init__(self, layer: torch.nn.Module, edit: Edit) -> None:
        self.layer, self.edit = layer, edit._replace(kernel=None, numbers=None)
        self.weights: list[dict[str, str]] = []
        self.observer: Callable[[WindowCall], None] | None = None
        self._earlier = vars(layer).get("forward")

    @property
    def __wrapped__(self) -> Callable[..., object]:
        return self._earlier or MethodType(type(self.layer).forward, self.layer)

    def remove(self) -> None:
        """Give the layer its earlier ``forward`` back."""
        if self._earlier is None:
            del self.layer.forward
        else:
            self.layer.forward = self._earlier

    def __call__(self, *args: object, **kwargs: object) -> object:
        with _Rewriting(self):
            return self.__wrapped__(*args, **kwargs)


class _Rewriting(TorchFunctionMode):
    """Edits the calls that one run of a layer makes itself, and leaves those of its children alone."""

    def __init__(self, forward: EditedForward) -> None:
        super().__init__()
        self._forward, self._weights = forward, iter(forward.weights)
        self._layers = set(map(id, forward.layer.modules()))

    def __torch_function__(
        self, func: Callable, types: object, args: Sequence = (), kwargs: dict | None = None
    ) -> object:
        name = _NAME.fullmatch(getattr(func, "__name__", ""))
        if name is None or running_module(self._layers, self._forward.layer) is not self._forward.layer:
            return func(*args, **kwargs or {})
        arguments = {**dict(zip(_ARGUMENTS[name[1]], args, strict=False)), **(kwargs or {})}
        call = WindowCall(name[1], int(name[2] or 0), arguments)
        if self._forward.observer is not None:
            self._forward.observer(call)
            return func(*args, **kwargs or {})
        if "weight" in arguments:
            arguments |= {key: getattr(self._forward.layer, own) for key, own in next(self._weights, {}).items()}
        if (axis := self._forward.edit.leading) is not None:
            return _with_leading_padding(func, call, axis)
        return func(**arguments | _changes(call, self._forward.edit))


def _changes(call: WindowCall, edit: Edit) -> dict[str, object]:
    """The arguments that an edit replaces."""
    if call.kind == "pad":
        if edit.unpadded:
            return {"pad": [min(amount, 0) for amount in call.arguments["pad"]]}
        return {} if edit.mode is None else _padding_changes(call, edit.mode)
    if call.kind == "conv_transpose":
        return _transposed_changes(call, edit)
    changes: dict[str, object] = {}
    if edit.size is not None and edit.padding is not None:
        changes["padding"] = edit.padding
        if "kernel_size" in call.arguments:
            changes |= {
                "kernel_size": edit.size,
                "stride": call.arguments.get("stride") or call.arguments["kernel_size"],
            }
        call = call._replace(arguments=call.arguments | changes)
    if edit.unpadded:
        return changes | {"padding": 0}
    if edit.mode is not None and any(map(any, call.margins)):
        return changes | {"input": _padded(call.arguments["input"], call.margins, edit.mode), "padding": 0}
    return changes


def _with_leading_padding(func: Callable[..., torch.Tensor], call: WindowCall, axis: int) -> torch.Tensor:
    """The call, with all its padding along one axis before the start. Its output keeps its size."""
    arguments, place = call.arguments, 2 * (-axis - 1)
    if call.kind == "pad":
        amounts = list(arguments["pad"])
        if min(pair := amounts[place : place + 2], default=-1) >= 0:
            amounts[place : place + 2] = sum(pair), 0
        return func(**arguments | {"pad": amounts})
    if -axis > call.ndim or not any(call.margins[axis]):
        return func(**arguments)
    (before, after), margins = call.margins[axis], call.margins
    if call.kind == "conv_transpose":  # whose padding crops the output
        margins[axis] = 0, 0
        output = func(**arguments | {"padding": [amount for amount, _ in margins]})
        return output.narrow(axis, 0, output.shape[axis] - before - after)
    margins[axis] = before + after, 0
    fill = -torch.inf if call.kind == "max_pool" else 0
    padded = F.pad(arguments["input"], [amount for margin in reversed(margins) for amount in margin], value=fill)
    return func(**arguments | {"input": padded, "padding": 0})


def _padding_changes(call: WindowCall, mode: str) -> dict[str, object]:
    """PyTorch takes a mode only for amounts that cover all axes but the batch and channels."""
    amounts, count = list(call.arguments["pad"]), 2 * (call.arguments["input"].ndim - 2)
    if any(amounts[count:]):
        return {}
    return {"pad": (amounts + [0] * count)[:count], "mode": _MODES.get(mode, mode), "value": None}


def _transposed_changes(call: WindowCall, edit: Edit) -> dict[str, object]:
    """A transposed convolution's padding crops its output; what it pads with are the inputs past the ends."""
    strides, crops = call.per_axis("stride", 1), call.per_axis("padding", 0)
    if edit.unpadded:
        overlaps = [max(span - stride, 0) for span, stride in zip(call.spans, strides, strict=True)]
        return {"padding": overlaps, "output_padding": 0}
    if edit.mode is None:
        return {}
    reaches = [
        max(span - 1 - crop + extra, 0) // stride
        for span, crop, extra, stride in zip(
            call.spans, crops, call.per_axis("output_padding", 0), strides, strict=True
        )
    ]
    return {
        "input": _padded(call.arguments["input"], [(reach, reach) for reach in reaches], edit.mode),
        "padding": [crop + reach * stride for crop, reach, stride in zip(crops, reaches, strides, strict=True)],
    }


def _padded(x: torch.Tensor, margins: Sequence[tuple[int, int]], mode: str) -> torch.Tensor:
    return F.pad(x, [amount for margin in reversed(margins) for amount in margin], _MODES.get(mode, mode))
