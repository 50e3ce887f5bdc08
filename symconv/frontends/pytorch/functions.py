"""Tells a function of tensors from a function of NumPy arrays."""

import inspect
import math
import re
from contextlib import ExitStack, suppress

import torch

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends.function import FunctionModel
from symconv.frontends.model import Model, Shape
from symconv.frontends.pytorch.calling import Callee, owner_of
from symconv.frontends.pytorch.captured import Captured
from symconv.frontends.pytorch.model import TorchModel
from symconv.frontends.pytorch.running import undone

_WRONG_TYPE = re.compile("ndarray|required positional|keyword argument")


def as_function_model(plain: FunctionModel, shape: Shape | None) -> Model:
    """``plain`` itself, unless its function is meant for tensors.

    Whatever takes an array stays a function of arrays, also if it uses PyTorch inside. Only a function whose code
    points to PyTorch, and that does not declare what it takes, is called to find that out.
    """
    function = plain.source
    if _declares_tensors(function):
        return TorchModel(function, plain.usage)
    if not Captured(function).suggests_torch:
        return plain
    if math.prod(shape or ()) > limits.SEARCH_VALUES:  # too large to try, and as a function of arrays to search
        return TorchModel(function, plain.usage)
    error = _failure_on_array(plain, shape)
    if error is None:
        return plain
    try:
        model = TorchModel(function, plain.usage)
        graphs = model.graphs(shape)
    except SymconvError:
        # It took neither, so the likelier kind goes on. A function of arrays may only have rejected the values.
        is_wrong_type = _WRONG_TYPE.search(str(error)) and not isinstance(error, AssertionError | ValueError)
        return TorchModel(function, plain.usage) if is_wrong_type else plain
    # PyTorch's operators raise this once they were given tensors, so the function has made some of the array.
    converted = isinstance(error, RuntimeError) and not _WRONG_TYPE.search(str(error))
    return plain if converted and any(graph.opaque for graph in graphs.values()) else model


def _failure_on_array(plain: FunctionModel, shape: Shape | None) -> Exception | None:
    with ExitStack() as stack:
        with suppress(SymconvError):  # lazy layers, which have no state to keep yet
            stack.enter_context(undone(Callee(plain.source, plain.usage)))
        try:
            plain.try_on(plain.trial_image(shape))
        except Exception as error:
            return error
    return None


def _declares_tensors(function: object) -> bool:
    """Whether it is a module's, was compiled by PyTorch, or has its first parameter annotated as a tensor."""
    is_scripted = isinstance(function, torch.jit.ScriptFunction | torch.ScriptMethod)
    if owner_of(function) is not None or is_scripted or hasattr(function, "_torchdynamo_orig_callable"):
        return True
    try:
        first, *_ = inspect.signature(function).parameters.values()  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return False
    return first.annotation is torch.Tensor or str(first.annotation) == "torch.Tensor"
