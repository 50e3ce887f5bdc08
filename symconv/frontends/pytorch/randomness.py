"""PyTorch's random generators, and those that a module holds, as :mod:`symconv.randomness` takes them."""

import inspect
import random
from collections.abc import Callable, Iterable
from typing import TypeAlias, get_args

import numpy as np
import torch

from symconv.randomness import NUMPY_GLOBAL, PYTHON_GLOBAL, Generator, RandomState

__all__ = ["GENERATOR_TYPES", "AnyGenerator", "RandomState", "generator_of", "random_state"]

AnyGenerator: TypeAlias = random.Random | np.random.RandomState | np.random.Generator | torch.Generator
GENERATOR_TYPES = get_args(AnyGenerator)


def _of_torch(get: Callable[[], torch.Tensor], put: Callable[[torch.Tensor], object]) -> Generator:
    return Generator(
        lambda: get().numpy().tobytes(), lambda state: put(torch.frombuffer(bytearray(state), dtype=torch.uint8))
    )


def _of(source: AnyGenerator) -> Generator:
    if isinstance(source, torch.Generator):
        return _of_torch(source.get_state, source.set_state)
    return Generator.of(source)


def random_state(device: torch.device, held: Iterable[AnyGenerator]) -> RandomState:
    """A snapshot for a module on ``device`` that holds the generators ``held``."""
    shared = [_of(torch.default_generator)]
    if device.type not in ("cpu", "meta"):
        backend = torch.get_device_module(device)
        shared.append(
            _of_torch(lambda: backend.get_rng_state(device), lambda state: backend.set_rng_state(state, device))
        )
    private = [
        _of(source)
        for source in held
        if source not in (PYTHON_GLOBAL, NUMPY_GLOBAL, torch.default_generator)
        and not isinstance(source, random.SystemRandom)  # it has no state
    ]
    return RandomState(private, shared)


def generator_of(value: object) -> AnyGenerator | None:
    """The generator that ``value`` is, or is a method of."""
    owner = getattr(value, "__self__", None) if inspect.isroutine(value) else value
    return owner if isinstance(owner, GENERATOR_TYPES) else None
