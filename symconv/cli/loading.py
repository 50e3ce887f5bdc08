"""Finds the model that the MODEL argument names, and the inputs that are held still."""

import ast
import inspect
import os
import re
import sys
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TypeGuard

from symconv.cli.failures import users_code
from symconv.errors import SymconvError

_REFERENCE = re.compile(r"(?P<module>.+?):(?P<name>[^\W\d][\w.]*)(?P<arguments>\(.*\))?", re.DOTALL)


def load_model(text: str, seed: int = 0, modules: dict[str, ModuleType] | None = None) -> object:
    """The path of an ONNX file, or what ``module:name`` is or builds. ``seed`` fixes PyTorch's initial weights.

    Calls that share ``modules`` run each file once, so that two of its models share their weights.
    """
    text = text.strip()
    if text.lower().endswith(".onnx") or (os.path.isfile(os.path.expanduser(text)) and not text.endswith(".py")):
        return text
    reference = _REFERENCE.fullmatch(text)
    if reference is None:
        example = f"{text}:model" if text.endswith(".py") else "symconv.zoo:unet"
        raise SymconvError(f"{text!r} is neither an ONNX file nor a module and a name in it, such as {example}.")
    modules, key = {} if modules is None else modules, os.path.abspath(reference["module"])
    modules[key] = modules.get(key) or _module(reference["module"])
    found = _attribute(modules[key], reference["name"], text)
    if reference["arguments"]:
        build = _with_arguments(found, reference["arguments"])
    elif _builds_a_model(found):
        build = found
    else:
        return found
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
    with users_code(f"building the model with {text}"):
        return build()


def load_input(text: str) -> object:
    """The array in a ``.npy`` file, or a Python literal, of which a list is an array. Anything else is text."""
    import numpy as np

    with users_code(f"reading {text}"):
        if text.endswith(".npy"):
            return np.load(os.path.expanduser(text), allow_pickle=False)
        try:
            value = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            return text
        return np.array(value) if isinstance(value, list) else value


def _module(name: str) -> ModuleType:
    path = Path(name).expanduser()
    if name.endswith(".py") and not path.is_file():
        raise SymconvError(f"there is no file {name}; check its path.")
    sys.path.insert(0, str(path.resolve().parent) if name.endswith(".py") else os.getcwd())
    with users_code(f"importing {name}"):
        return _run_file(path) if name.endswith(".py") else import_module(name)


def _run_file(path: Path) -> ModuleType:
    # Under a name of its own, so that a file called code.py or signal.py hides no other module.
    spec = spec_from_file_location("symconv_model", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _attribute(found: object, path: str, text: str) -> object:
    for name in path.split("."):
        if not hasattr(found, name):
            close = get_close_matches(name, dir(found), n=1)
            hint = f"did you mean {close[0]!r}?" if close else "check its spelling."
            raise SymconvError(f"{text}: there is no {name!r}; {hint}")
        found = getattr(found, name)
    return found


def _builds_a_model(found: object) -> TypeGuard[Callable[[], object]]:
    """Whether ``found`` is a class or a function that needs no arguments, and so not a function of an array."""
    if not (inspect.isroutine(found) or isinstance(found, partial)):
        return isinstance(found, type)
    try:
        signature = inspect.signature(found)
        signature.bind()
    except (TypeError, ValueError):
        return False
    # A decorator that hides its function's signature leaves (*args, **kwargs).
    return all(parameter.kind is not parameter.VAR_POSITIONAL for parameter in signature.parameters.values())


def _with_arguments(builder: object, text: str) -> Callable[[], object]:
    try:
        match ast.parse(f"f{text}", mode="eval").body:
            case ast.Call(ast.Name(), arguments, keywords) if callable(builder):
                named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
                return partial(builder, *map(ast.literal_eval, arguments), **named)
    except (SyntaxError, ValueError):
        pass
    raise SymconvError(f"cannot call the name with {text}; give a function literal arguments, such as (depth=4).")
