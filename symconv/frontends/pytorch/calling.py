"""Calls a module with the image and the fixed inputs, and picks the output."""

import dataclasses
import inspect
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import torch

from symconv.errors import SymconvError
from symconv.frontends.function import pick_output

_Parameter = inspect.Parameter
_POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)


class Call:
    """A module as a function of one tensor, which has the module's ``dtype`` and ``device``."""

    def __init__(self, module: torch.nn.Module, output: Any, inputs: Mapping[Any, Any]) -> None:
        self.module, self.name, self._output = module, type(module).__name__, output
        self.names: dict[int, str] = {}
        for name, layer in module.named_modules():
            self.names[id(layer)] = name
            if isinstance(layer, torch.nn.modules.lazy.LazyModuleMixin) and layer.has_uninitialized_params():
                raise SymconvError(
                    f"{name or self.name} is a lazy layer with no weights yet; call the model once on an input first."
                )
        held = chain(module.parameters(), module.buffers())
        first = next((tensor for tensor in held if tensor.is_floating_point()), None)
        self.has_weights, like = first is not None, torch.empty(0) if first is None else first
        self.dtype, self.device = like.dtype, like.device
        self.inputs = {key: self._as_input(value) for key, value in inputs.items()}
        self._before, self._after, self._keywords = self._bound(self.inputs)

    def _as_input(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        return torch.tensor(value.copy(), dtype=self.dtype if value.dtype.kind == "f" else None, device=self.device)

    def _bound(self, inputs: dict[Any, Any]) -> tuple[list[Any], list[Any], dict[str, Any]]:
        """The arguments before the image, after it, and by keyword. The image is the first that is not fixed."""
        parameters = _parameters(self.module)
        places = [parameter.name for parameter in parameters if parameter.kind in _POSITIONAL]
        named = [p for p in parameters if p.kind not in (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)]
        kinds, names = {parameter.kind for parameter in parameters}, [parameter.name for parameter in named]
        fixed = {
            places[key] if isinstance(key, int) and 0 <= key < len(places) else key: value
            for key, value in inputs.items()
        }
        for key in fixed:
            if (
                key not in names
                and (_Parameter.VAR_KEYWORD if isinstance(key, str) else _Parameter.VAR_POSITIONAL) not in kinds
            ):
                raise SymconvError(f"inputs= names {key!r}, but {self.name}.forward takes {names}; use one of those.")
        free = next((name for name in places if name not in fixed), None)
        if free is None and _Parameter.VAR_POSITIONAL not in kinds:
            raise SymconvError(f"{self.name}.forward has no argument left for the image; leave one out of inputs=.")
        missing = [p.name for p in named if p.default is p.empty and p.name != free and p.name not in fixed]
        if missing:
            example = ", ".join(f"{name!r}: ..." for name in missing)
            raise SymconvError(
                f"{self.name} takes several inputs, {[free, *missing]}; fix all but one with inputs={{{example}}}."
            )
        before = [fixed.pop(name) for name in places[: None if free is None else places.index(free)]]
        after = [fixed.pop(key) for key in sorted(key for key in fixed if not isinstance(key, str))]
        return before, after, fixed

    def __call__(self, image: torch.Tensor) -> Any:
        return self.module(*self._before, image, *self._after, **self._keywords)

    def pick(self, result: Any) -> Any:
        if dataclasses.is_dataclass(result) and not isinstance(result, Mapping):
            result = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
        picked = pick_output(result, self._output)
        if not isinstance(picked, torch.Tensor | np.ndarray | np.number | int | float):
            raise SymconvError(f"{self.name} returns a {type(picked).__name__}; wrap it so that it returns a tensor.")
        return picked

    def rejection(self, shape: tuple[int, ...], error: BaseException, layer: object = None) -> SymconvError:
        """The error for a shape at which the module fails."""
        return SymconvError(
            f"{self.name} rejects shape={tuple(shape)}{f' at {layer}' if layer else ''}: {gist(error)}. "
            "Give the shape exactly as the model takes it, batch and channels included."
        )


def gist(error: BaseException) -> str:
    """The line of an error that tells its cause, which TorchScript puts after a traceback."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1 if "TorchScript" in lines[0] else 0].rstrip(". ")


def _parameters(module: torch.nn.Module) -> list[inspect.Parameter]:
    schema = getattr(module.forward, "schema", None)
    if schema is None:
        return list(inspect.signature(module.forward).parameters.values())
    return [
        _Parameter(a.name, _POSITIONAL[1], default=a.default_value if a.has_default_value() else _Parameter.empty)
        for a in schema.arguments[1:]
    ]
