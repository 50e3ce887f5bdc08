"""Calls a module or a function with the tensors that move and the inputs that are held still."""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
import torch

from symconv.errors import SymconvError
from symconv.frontends.outputs import Structure, split_outputs
from symconv.frontends.pytorch.captured import Captured
from symconv.frontends.usage import Usage

_Parameter = inspect.Parameter
_POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)
_ANY_ARGUMENTS = [_Parameter("args", _Parameter.VAR_POSITIONAL), _Parameter("kwargs", _Parameter.VAR_KEYWORD)]

Output: TypeAlias = torch.Tensor | np.ndarray | np.number | int | float


class Binding(NamedTuple):
    """The inputs that are ``held`` still, by name where they have one, and the arguments that are ``positional``."""

    held: dict[int | str, object]
    positional: list[int | str]


class Callee:
    """A callable, ``source``, as a function of the tensors that move.

    ``module`` holds all its state, and gives it its ``dtype`` and ``device``: it is the source itself, the module whose
    method that is, or one made to hold what a function refers to. ``structure`` is that of the last result.
    """

    def __init__(self, source: Callable[..., object], usage: Usage) -> None:
        self.source, self.usage, self.structure = source, usage, Structure.lone()
        self.module = _holder(source)
        self.name = type(self.module).__name__
        self.names: dict[int, str] = {}
        for name, layer in self.module.named_modules():
            self.names[id(layer)] = name
            if isinstance(layer, torch.nn.modules.lazy.LazyModuleMixin) and layer.has_uninitialized_params():
                raise SymconvError(
                    f"{name or self.name} is a lazy layer with no weights yet; call the model once on an input first."
                )
        held = chain(self.module.parameters(), self.module.buffers())
        first = next((tensor for tensor in held if tensor.is_floating_point()), None)
        self.has_weights, like = first is not None, torch.empty(0) if first is None else first
        self.dtype, self.device = like.dtype, like.device
        self.inputs = {key: self._as_input(value) for key, value in (usage.inputs or {}).items()}

    @property
    def usual_dtype(self) -> np.dtype:
        """Of the arrays that stand for tensors of ``dtype``."""
        return np.dtype({torch.float16: np.float16, torch.float64: np.float64}.get(self.dtype, np.float32))

    @property
    def input_dtypes(self) -> list[torch.dtype]:
        """The dtype that was asked for, and then the one that the input is converted to if the model rejects that."""
        asked = self.usage.dtype
        if asked is None or asked == self.usual_dtype or asked.char in "gG" or asked.kind not in "biufc":
            return [self.dtype]
        own = torch.from_numpy(np.empty(0, asked.newbyteorder("="))).dtype
        return [own] if own.is_complex else [own, self.dtype]

    def _as_input(self, value: object) -> object:
        if not isinstance(value, np.ndarray):
            return value
        return torch.tensor(value.copy(), dtype=self.dtype if value.dtype.kind == "f" else None, device=self.device)

    @cached_property
    def binding(self) -> Binding:
        """Find the place of each argument. A lone input that moves takes the first that is not held."""
        parameters = _parameters(self.source)
        places = [parameter.name for parameter in parameters if parameter.kind in _POSITIONAL]
        named = [p for p in parameters if p.kind not in (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)]
        kinds, names = {parameter.kind for parameter in parameters}, [parameter.name for parameter in named]
        title = f"{self.name}.forward" if self.source is self.module else self.name
        held = {
            places[key] if isinstance(key, int) and 0 <= key < len(places) else key: value
            for key, value in self.inputs.items()
        }
        moving = list(self.usage.packing.names) if self.usage.packing else []
        for option, keys in (("inputs", held), ("shape", moving)):
            for key in keys:
                rest = _Parameter.VAR_KEYWORD if isinstance(key, str) else _Parameter.VAR_POSITIONAL
                if key not in names and rest not in kinds:
                    raise SymconvError(f"{option}= names {key!r}, but {title} takes {names}; use one of those.")
        if both := [name for name in moving if name in held]:
            raise SymconvError(f"{both[0]!r} is in both shape= and inputs=; an input either moves or is held still.")
        free = None if moving else next((name for name in places if name not in held), None)
        if not moving and free is None and _Parameter.VAR_POSITIONAL not in kinds:
            raise SymconvError(f"{title} has no argument left for the image; leave one out of inputs=.")
        given = [*moving, *([free] if free else [])]
        missing = [p.name for p in named if p.default is p.empty and p.name not in given and p.name not in held]
        if missing:
            example = ", ".join(f"{name!r}: ..." for name in missing)
            raise SymconvError(
                f"{self.name} takes several inputs, {[*given, *missing]}; give the shapes or images of those that "
                f"move together by name, or hold some still with inputs={{{example}}}."
            )
        positional: list[int | str] = [p.name for p in parameters if p.kind is _Parameter.POSITIONAL_ONLY]
        if not moving:
            positional = [*places[: None if free is None else places.index(free)], ""]
        return Binding(held, [*positional, *sorted(key for key in held if not isinstance(key, str))])

    def __call__(self, moving: Mapping[str, torch.Tensor]) -> object:
        """``moving`` holds the inputs by name; a lone one's is empty."""
        keywords: dict = {**self.binding.held, **moving}
        return self.source(*[keywords.pop(key) for key in self.binding.positional if key in keywords], **keywords)

    def outputs(self, result: object) -> dict[str, Output]:
        """Those of a result that are meant, by name."""
        outputs, self.structure = split_outputs(result, self.usage.output)
        for name, output in outputs.items():
            if not isinstance(output, Output):
                way_out = f" as its output {name!r}; pick others with output=, or" if name else ";"
                raise SymconvError(
                    f"{self.name} returns a {type(output).__name__}{way_out} wrap it so that it returns tensors."
                )
        return outputs

    def rejection(self, shape: tuple[int, ...], error: BaseException, layer: object = None) -> SymconvError:
        """The error for a shape at which the model fails."""
        given = self.usage.packing.shapes_at(shape) if self.usage.packing else tuple(shape)
        return SymconvError(
            f"{self.name} rejects shape={given}{f' at {layer}' if layer else ''}: {gist(error)}. "
            "Give the shape exactly as the model takes it, batch and channels included."
        )


def gist(error: BaseException) -> str:
    """The line of an error that tells its cause, which TorchScript puts after a traceback."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1 if "TorchScript" in lines[0] else 0].rstrip(". ")


def owner_of(source: object) -> torch.nn.Module | None:
    """The module that ``source`` is, or is a method of, with or without some arguments given."""
    while isinstance(source, partial):
        source = source.func
    owner = getattr(source, "__self__", None) if inspect.ismethod(source) else source
    return owner if isinstance(owner, torch.nn.Module) else None


def _holder(source: object) -> torch.nn.Module:
    if (owner := owner_of(source)) is not None:
        return owner
    captured = Captured(source)
    while isinstance(source, partial):
        source = source.func
    # Results call a layer by its class.
    name = str(getattr(source, "__name__", type(source).__name__))
    holder = type("function" if name == "<lambda>" else name, (torch.nn.Module,), {})().eval()
    holder._modules.update(captured.modules)
    holder._buffers.update(captured.tensors)
    holder.generators = captured.generators
    return holder


def _parameters(source: Callable[..., object]) -> list[inspect.Parameter]:
    function = source.forward if isinstance(source, torch.nn.Module) else source
    if (schema := getattr(function, "schema", None)) is not None:
        return [
            _Parameter(a.name, _POSITIONAL[1], default=a.default_value if a.has_default_value() else _Parameter.empty)
            for a in schema.arguments
            if a.name != "self"
        ]
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # an operator that is written in C++
        return _ANY_ARGUMENTS
