"""The global random generators of Python and NumPy, which all threads share.

Rewinding one would hand another thread the same numbers twice, so :class:`RandomState` rewinds them only in a program
of one thread. Elsewhere they move on, as after a plain call of the model. That one has moved does not tell which
thread drew from it; :func:`watch_draws` finds that out.
"""

import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType, SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.random import mtrand

_Result = TypeVar("_Result")

#: The objects behind the functions of ``random`` and ``numpy.random``.
PYTHON_GLOBAL: random.Random = random.random.__self__  # type: ignore[attr-defined]
NUMPY_GLOBAL: np.random.RandomState = np.random.random.__self__  # type: ignore[attr-defined]

_WATCHING = threading.RLock()


class Generator(NamedTuple):
    """A random generator of any library, as two functions that get and set a state which compares with ``==``."""

    get: Callable[[], Any]
    set: Callable[[Any], object]

    @classmethod
    def of(cls, source: random.Random | np.random.RandomState | np.random.Generator) -> "Generator":
        if isinstance(source, random.Random):
            return cls(source.getstate, source.setstate)
        if isinstance(source, np.random.RandomState):
            return cls(
                lambda: pickle.dumps(source.get_state(legacy=False)), lambda s: source.set_state(pickle.loads(s))
            )
        bits = source.bit_generator
        return cls(lambda: pickle.dumps(bits.state), lambda state: setattr(bits, "state", pickle.loads(state)))


_GLOBALS = (Generator.of(PYTHON_GLOBAL), Generator.of(NUMPY_GLOBAL))


def is_alone() -> bool:
    """Whether the program has no thread but this one, apart from the watchdog that a progress bar leaves behind."""
    return sum(not type(thread).__module__.startswith("tqdm.") for thread in threading.enumerate()) == 1


class RandomState:
    """A snapshot of the generators that only this thread can draw from.

    Those are the ``private`` ones, such as a model holds. In a program of one thread they are also the global ones:
    Python's, NumPy's, and a framework's that are given as ``shared``.
    """

    def __init__(self, private: Iterable[Generator] = (), shared: Iterable[Generator] = ()) -> None:
        self._private = [(generator, generator.get()) for generator in private]
        self._shared = [(generator, generator.get()) for generator in (*_GLOBALS, *shared)] if is_alone() else []

    def _own(self) -> list[tuple[Generator, object]]:
        return self._private + self._shared if is_alone() else self._private

    def has_moved(self) -> bool:
        return any(generator.get() != state for generator, state in self._own())

    def restore(self) -> None:
        for generator, state in self._own():
            generator.set(state)


def watch_draws(call: Callable[[], _Result]) -> tuple[_Result, bool]:
    """The result of ``call``, and whether it drew from Python's or NumPy's global generator in this thread.

    If one of them moves while other threads are alive, the call is made a second time, under a watch that is slow.
    """
    before = [generator.get() for generator in _GLOBALS]
    was_alone, result = is_alone(), call()
    moved = [generator.get() != state for generator, state in zip(_GLOBALS, before, strict=True)]
    if not any(moved) or (was_alone and is_alone()):
        return result, any(moved)
    drawers: set[int] = set()
    with _WATCHING, _noting_numpy_draws(drawers), _noting_python_draws(drawers):
        return call(), threading.get_ident() in drawers


@contextmanager
def _noting_python_draws(drawers: set[int]) -> Iterator[None]:
    """Every function of ``random`` ends in a C method of the generator, and a thread's profiler sees such calls."""

    def note(frame: FrameType, event: str, callee: object) -> None:
        is_method = event == "c_call" and getattr(callee, "__self__", None) is PYTHON_GLOBAL
        if is_method and frame.f_code.co_name not in ("getstate", "setstate"):
            drawers.add(threading.get_ident())

    if sys.getprofile() is not None:  # the user's profiler stays, so a draw cannot be ruled out
        drawers.add(threading.get_ident())
        yield
        return
    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(None)


class _NotingLock:
    """A lock that notes each thread that takes it."""

    def __init__(self, lock: AbstractContextManager, takers: set[int]) -> None:
        self._lock, self._takers = lock, takers

    def __enter__(self) -> None:
        if sys._getframe(1).f_globals is not globals():  # a snapshot takes the lock too
            self._takers.add(threading.get_ident())
        self._lock.__enter__()

    def __exit__(self, *_: object) -> None:
        self._lock.__exit__(None, None, None)


@contextmanager
def _noting_numpy_draws(drawers: set[int]) -> Iterator[None]:
    """A profiler does not see NumPy's functions, but each of them takes the generator's lock."""
    _set_numpy_lock(_NotingLock(NUMPY_GLOBAL._bit_generator.lock, drawers))
    try:
        yield
    finally:
        _set_numpy_lock(NUMPY_GLOBAL._bit_generator.lock)


def _set_numpy_lock(lock: AbstractContextManager) -> None:
    """The global generator takes its lock from its bit generator, and keeps its state."""
    bits = NUMPY_GLOBAL._bit_generator
    with bits.lock:
        state = NUMPY_GLOBAL.get_state(legacy=False)
        mtrand.set_bit_generator(SimpleNamespace(capsule=bits.capsule, lock=lock))  # type: ignore[arg-type]
        NUMPY_GLOBAL._bit_generator = bits
        NUMPY_GLOBAL.set_state(state)  # the spare normal number was dropped
