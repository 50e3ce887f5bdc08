"""Tells which of the user's layers is running."""

import sys
from collections.abc import Container, Mapping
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


def _words(name: str, value: object) -> str:
    """One setting as it is printed, or nothing."""
    word, usual = _SETTINGS[name]
    if isinstance(value, tuple | list) and value and _NUMBERS.issuperset(map(type, value)):
        value = value[0] if len(set(value)) == 1 else str(tuple(value))
    if not isinstance(value, int | float | str) or value in usual:
        return ""
    return word if value is True else f"{word}{value:g}" if isinstance(value, float) else f"{word}{value}"


def _settings(values: Mapping[str, object]) -> list[str]:
    return [words for name in _SETTINGS if name in values and (words := _words(name, values[name]))]


def _kind(module: torch.nn.Module) -> str:
    original = getattr(module, "original_name", None) if isinstance(module, torch.jit.ScriptModule) else None
    return original or type(module).__name__


def _described(module: torch.nn.Module) -> tuple[str, str] | None:
    """The kind and the settings of a layer without children, unless its operators tell more."""
    settings = _settings(vars(module))
    is_told = settings or type(module).__module__.startswith("torch.nn.")
    return (_kind(module), ", ".join(settings)) if is_told else None


def running_module(ids: Container[int], default: torch.nn.Module) -> torch.nn.Module:
    """The innermost of some modules on Python's stack. Looking there costs less than hooks, and changes nothing."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        if frame.f_code.co_name in ("forward", "_call_impl") and id(own := frame.f_locals.get("self")) in ids:
            return own
        frame = frame.f_back
    return default


class Origins:
    """Describes the running layer of the module ``root``, whose layers have ``names`` by their id."""

    def __init__(self, root: torch.nn.Module, names: dict[int, str]) -> None:
        self._root, self._names = root, names
        self._layers: dict[tuple[object, ...], tuple[str, str] | None] = {}

    def _layer(self, module: torch.nn.Module) -> tuple[str, str] | None:
        """:func:`_described`, once for all layers of one class and settings."""
        key = type(module), *map(vars(module).get, _SETTINGS)
        try:
            return self._layers[key]
        except KeyError:
            is_scripted = isinstance(module, torch.jit.ScriptModule)  # those of all kinds share one class
            return _described(module) if is_scripted else self._layers.setdefault(key, _described(module))
        except TypeError:  # a setting is a list
            return _described(module)

    def now(self, operator: Operator | None = None, args: tuple = ()) -> Origin:
        """The running layer. One with no settings of its own is told by the ``operator`` that it calls."""
        module = running_module(self._names, self._root)
        name = self._names[id(module)]
        if not module._modules and (known := self._layer(module)) is not None:
            return Origin(name, *known)
        kind = _kind(module)
        if operator is None:
            return Origin(name, kind)
        values = dict(zip(operator.arguments, args, strict=False))
        if "conv" in operator.name and "weight" in values:
            values["kernel_size"] = tuple(values["weight"].shape[2:])
        return Origin(name, kind, ", ".join([operator.name.strip("_"), *_settings(values)]))
