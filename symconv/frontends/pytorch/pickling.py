"""Pickles the modules that refuse to be pickled: scripted and parametrized ones."""

import io
import pickle
import sys
from typing import Any

import torch
from torch.nn.utils import parametrize


def refuses_pickling(module: torch.nn.Module) -> bool:
    return isinstance(module, torch.jit.ScriptModule) or parametrize.is_parametrized(module)


class Pickled:
    """Stands for ``value`` in a pickle, and comes back as that."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __reduce__(self) -> tuple[object, ...]:
        # Schedulers use cloudpickle, which also takes lambdas and local classes.
        base: Any = sys.modules.get("cloudpickle", pickle).Pickler

        class Pickler(base):
            def reducer_override(self, value: object) -> object:
                if isinstance(value, torch.nn.Module) and refuses_pickling(value):
                    return _reduced(value)
                return super().reducer_override(value) if hasattr(base, "reducer_override") else NotImplemented

        file = io.BytesIO()
        Pickler(file).dump(self._value)
        return pickle.loads, (file.getvalue(),)


def _reduced(module: torch.nn.Module) -> tuple[object, ...]:
    if isinstance(module, torch.jit.ScriptModule):
        return _scripted, (module.save_to_buffer(),)
    return object.__new__, (type(module).__bases__[0],), vars(module), None, None, _parametrize


def _scripted(saved: bytes) -> torch.nn.Module:
    return torch.jit.load(io.BytesIO(saved))


def _parametrize(module: torch.nn.Module, state: dict) -> None:
    """Give a module back the class that ``register_parametrization`` made for it."""
    vars(module).update(state)
    parametrize._inject_new_class(module)
    for name in state["_modules"]["parametrizations"]:
        parametrize._inject_property(module, name)
