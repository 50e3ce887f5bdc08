"""Copies of a model with other settings or weights. The user's own model is never changed."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
import torch
from torch import nn
from torch.utils._python_dispatch import _disable_current_modes

from symconv.errors import SymconvError
from symconv.frontends.edits import Edit
from symconv.frontends.pytorch.calling import Callee, owner_of
from symconv.frontends.pytorch.rewriting import EditedForward, WindowCall
from symconv.frontends.pytorch.standins import is_stand_in
from symconv.graph.weights import Values

Source = TypeVar("Source", bound=Callable[..., object])
Mapper = Callable[[np.ndarray], np.ndarray]

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_POOLS = (nn.MaxPool1d, nn.MaxPool2d, nn.MaxPool3d, nn.AvgPool1d, nn.AvgPool2d, nn.AvgPool3d)


class FunctionModule(nn.Module):
    """A function of tensors as a module, so that its calls can be edited."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: object, **kwargs: object) -> object:
        return self.function(*args, **kwargs)


def copied(source: Source, *, sharing_weights: bool = False) -> Source:
    """A copy of a module, or of a method along with its module."""
    module = owner_of(source)
    assert module is not None
    memo: dict[int, object] = {}
    if sharing_weights:
        memo |= {id(tensor): tensor for tensor in chain(module.parameters(), module.buffers())}
    for layer in module.modules():
        # What is computed from weights, as by weight_norm, refuses to be copied.
        held = [x for x in chain(vars(layer).values(), layer._buffers.values()) if isinstance(x, torch.Tensor)]
        memo |= {id(x): x.detach().clone() for x in held if not x.is_leaf and id(x) not in memo}
    try:
        return copy.deepcopy(source, memo)
    except Exception as error:
        raise SymconvError(f"the module cannot be copied ({error}).") from error


def with_parameters(source: Source, values: Values) -> Source:
    """A copy with ``values`` for all its parameters."""
    fitted = copied(source)
    module = owner_of(fitted)
    assert module is not None
    for name, parameter in module.named_parameters():
        if np.iscomplexobj(values[name]) and not parameter.is_complex():
            raise SymconvError(f"the data is complex, but the parameter {name!r} is real; use real data.")
        parameter.data = parameter.new_tensor(values[name].astype(complex if parameter.is_complex() else float))
    return fitted


def edited(
    callee: Callee, edits: Mapping[str, Edit], trace: Callable[[Callable[..., object]], object]
) -> Callable[..., object]:
    """A copy with the named layers edited, which shares the weights that stay.

    PyTorch's own layers get new settings where they have them. In any other layer the calls are rewritten, and
    ``trace`` follows the copy once to find them.
    """
    source = callee.source
    if owner_of(source) is None:
        if callee.module._modules:
            raise SymconvError(f"{next(iter(edits), '') or callee.name} cannot be edited in a function; give a module.")
        source = FunctionModule(source)
    source = copied(source, sharing_weights=True)
    module = owner_of(source)
    assert module is not None
    layers = dict(module.named_modules())
    rewritten: dict[str, tuple[EditedForward, list[WindowCall]]] = {}
    for name, edit in edits.items():
        layer = layers.get(name)
        if layer is None or isinstance(layer, torch.jit.ScriptModule):
            raise SymconvError(
                f"{name or callee.name} cannot be edited: it is {'scripted' if name in layers else 'no layer'}."
            )
        if _has_settings(layer, edit):
            _set(layer, edit)
        else:
            forward, calls = rewritten[name] = (EditedForward(layer, edit), [])
            vars(layer)["forward"], forward.observer = forward, partial(_note, calls)
    if rewritten:
        trace(source)
    for name, (forward, calls) in rewritten.items():
        forward.observer = None
        if obstacle := _obstacle(calls, edits[name]):
            raise SymconvError(
                f"{name or callee.name} ({type(forward.layer).__name__}) cannot be edited: it {obstacle}."
            )
        _replace_weights(forward, calls, edits[name])
        if not calls:  # only its own numbers change
            forward.remove()
    for name, edit in edits.items():
        if edit.numbers is not None:
            _set_numbers(layers[name], edit.numbers)
    return source


def _has_settings(layer: nn.Module, edit: Edit) -> bool:
    if "forward" in vars(layer) or edit.leading is not None:
        return False
    if type(layer) in _CONVOLUTIONS:
        return "weight" in layer._parameters
    if type(layer).__module__.startswith("torch.nn.modules") and edit._replace(numbers=None) == Edit():
        return not layer._forward_pre_hooks
    return type(layer) in _POOLS and edit.mode is None


def _set(layer: nn.Module, edit: Edit) -> None:
    settings = vars(layer)
    if edit.mode is not None:
        settings["padding_mode"] = edit.mode
    if edit.size is not None and edit.padding is not None:
        settings.update(kernel_size=edit.size, padding=edit.padding)
    if edit.unpadded:
        settings["padding"] = 0 if isinstance(layer, _POOLS) else (0,) * len(settings["kernel_size"])
    if isinstance(layer, _CONVOLUTIONS):
        if edit.unpadded or edit.padding is not None:
            layer._reversed_padding_repeated_twice = [n for n in reversed(settings["padding"]) for _ in range(2)]
        if edit.kernel is not None:
            layer.weight = nn.Parameter(_mapped(layer.weight, edit.kernel), layer.weight.requires_grad)


def _set_numbers(layer: nn.Module, numbers: Mapper) -> None:
    for name, parameter in list(layer.named_parameters(recurse=False)):
        if parameter.is_floating_point():
            layer._parameters[name] = nn.Parameter(_mapped(parameter, numbers), parameter.requires_grad)
    for name, buffer in list(layer.named_buffers(recurse=False)):
        if buffer.is_floating_point():
            layer._buffers[name] = _mapped(buffer, numbers)


def _note(calls: list[WindowCall], call: WindowCall) -> None:
    """Keep a call with only copies of its weights, which are ``None`` if they depend on the input."""
    weights = {key: call.arguments[key] for key in ("weight", "bias") if call.arguments.get(key) is not None}
    with _disable_current_modes():
        kept = {key: None if is_stand_in(x) else x.detach().clone() for key, x in weights.items()}
    calls.append(call._replace(arguments=kept))


def _obstacle(calls: list[WindowCall], edit: Edit) -> str | None:
    if not calls and edit._replace(numbers=None) != Edit():
        return "calls no convolution, pool or padding"
    if edit.size is not None and (len(calls) > 1 or calls[0].kind in ("pad", "conv_transpose")):
        return "has no single window to resize"
    kernels = [call.arguments["weight"] for call in calls if "weight" in call.arguments]
    if edit.kernel is not None and any(kernel is None for kernel in kernels):
        return "computes a kernel from its input"
    if edit.kernel is not None and edit.size is None and not kernels:
        return "calls no convolution"
    return None


def _replace_weights(forward: EditedForward, calls: list[WindowCall], edit: Edit) -> None:
    """Give the layer a parameter for each weight of its convolutions that the edit changes."""
    for call in (call for call in calls if "weight" in call.arguments):
        names = {}
        for key, old in call.arguments.items():
            kernel = edit.kernel if key == "weight" else None
            if old is not None and (kernel or edit.numbers):
                names[key] = f"edited_{key}_{len(forward.layer._parameters)}"
                # Training it freely would undo whatever its computation ensured, such as a symmetry.
                new = nn.Parameter(_mapped(old, kernel) if kernel else old, requires_grad=False)
                forward.layer.register_parameter(names[key], new)
        forward.weights.append(names)


def _mapped(old: torch.Tensor, mapper: Mapper) -> torch.Tensor:
    numbers = old.detach().to("cpu", torch.promote_types(old.dtype, torch.float32), copy=True).numpy()
    return torch.from_numpy(np.array(mapper(numbers), order="C")).to(old)
