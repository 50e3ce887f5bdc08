"""Saves and restores random generators."""

import pickle
import random
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch

GENERATOR_TYPES = (random.Random, np.random.RandomState, np.random.Generator, torch.Generator)


class Generator(NamedTuple):
    """Reads and sets a state, which compares with ``==``."""

    get: Callable[[], Any]
    set: Callable[[Any], Any]


def _of_torch(get: Callable[[], Any], put: Callable[[Any], Any]) -> Generator:
    return Generator(
        lambda: get().numpy().tobytes(), lambda state: put(torch.frombuffer(bytearray(state), dtype=torch.uint8))
    )


def _of_numpy(get: Callable[[], Any], put: Callable[[Any], Any]) -> Generator:
    return Generator(lambda: pickle.dumps(get()), lambda state: put(pickle.loads(state)))


def _held(generator: Any) -> Generator:
    if isinstance(generator, random.Random):
        return Generator(generator.getstate, generator.setstate)
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        return _of_numpy(lambda: bits.state, lambda state: setattr(bits, "state", state))
    return (_of_torch if isinstance(generator, torch.Generator) else _of_numpy)(
        generator.get_state, generator.set_state
    )


class RandomState:
    """The state, as it is now, of the global generators and of those that a module holds."""

    def __init__(self, device: torch.device, held: Iterable[Any]) -> None:
        self._generators = [
            Generator(random.getstate, random.setstate),
            _of_numpy(np.random.get_state, np.random.set_state),
            *map(_held, (torch.default_generator, *held)),
        ]
        if device.type not in ("cpu", "meta"):
            backend = torch.get_device_module(device)
            self._generators.append(
                _of_torch(lambda: backend.get_rng_state(device), lambda state: backend.set_rng_state(state, device))
            )
        self._states = [generator.get() for generator in self._generators]

    def has_moved(self) -> bool:
        return any(g.get() != state for g, state in zip(self._generators, self._states, strict=True))

    def restore(self) -> None:
        for generator, state in zip(self._generators, self._states, strict=True):
            generator.set(state)
