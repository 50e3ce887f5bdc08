"""Tells which of the user's layers is running."""

import sys
from collections.abc import Mapping
from functools import lru_cache
from types import FrameType

import torch

from symconv.frontends.pytorch.operators import Operator
from symconv.graph.nodes import Origin

#: For each setting worth printing, its word and the values that go without saying.
_SETTINGS: dict[str, tuple[str, tuple[object, ...]]] = {
    "kernel_size": ("kernel ", ()),
    "stride": ("stride ", (1,)),
    "padding": ("padding ", (0,)),
    "dilation": ("dilation ", (1,)),
    "padding_mode": ("", ("zeros",)),
    "scale_factor": ("scale ", ()),
    "upscale_factor": ("scale ", ()),
    "mode": ("", (0, 1, 2)),
    "ceil_mode": ("ceil_mode", (False,)),
    "align_corners": ("align_corners", (False,)),
}
_NUMBERS = frozenset((int, float))


@lru_cache(maxsize=1024, typed=True)
def _words(name: str, value: float | str | tuple) -> str:
    """One setting as it is printed, or nothing."""
    word, usual = _SETTINGS[name]
    if isinstance(value, tuple):
        value = value[0] if len(set(value)) == 1 else str(value)
    if value in usual:
        return ""
    return word if value is True else f"{word}{value:g}" if isinstance(value, float) else f"{word}{value}"


def _settings(values: Mapping[str, object]) -> list[str]:
    found = []
    for name in filter(values.__contains__, _SETTINGS):
        value = values[name]
        if isinstance(value, (tuple, list)) and value and _NUMBERS.issuperset(map(type, value)):
            found.append(_words(name, tuple(value)))
        elif isinstance(value, (int, float, str)):
            found.append(_words(name, value))
    return list(filter(None, found))


class Origins:
    """Finds the innermost module on Python's stack, which costs less than hooks and changes nothing."""

    def __init__(self, root: torch.nn.Module, names: dict[int, str]) -> None:
        self._root, self._names = root, names
        self._layers: dict[int, Origin] = {}

    def _module(self, frame: FrameType | None) -> torch.nn.Module:
        while frame is not None:
            if (
                frame.f_code.co_name in ("forward", "_call_impl")
                and id(own := frame.f_locals.get("self")) in self._names
            ):
                return own
            frame = frame.f_back
        return self._root

    def now(self, operator: Operator | None = None, args: tuple = ()) -> Origin:
        """The running layer. One with no settings of its own is told by the ``operator`` that it calls."""
        module = self._module(sys._getframe(1))
        if id(module) in self._layers:
            return self._layers[id(module)]
        name, kind = (
            self._names[id(module)],
            getattr(module, "original_name", None) if isinstance(module, torch.jit.ScriptModule) else None,
        )
        kind = kind or type(module).__name__
        if not module._modules:
            settings = _settings(vars(module))
            if settings or type(module).__module__.startswith("torch.nn."):
                return self._layers.setdefault(id(module), Origin(name, kind, ", ".join(settings)))
        if operator is None:
            return Origin(name, kind)
        values = dict(zip(operator.arguments, args, strict=False))
        if "conv" in operator.name and "weight" in values:
            values["kernel_size"] = tuple(values["weight"].shape[2:])
        return Origin(name, kind, ", ".join([operator.name.strip("_"), *_settings(values)]))
